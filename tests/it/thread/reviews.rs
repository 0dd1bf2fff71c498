//! The gates on a commit that is on the forge already.

use insta::assert_snapshot;
use serde_json::json;

use crate::support::host::Kind;
use crate::support::model::Script;
use crate::support::reply::{call, http_error, verdict};
use crate::support::scenario::{Running, Scenario};
use crate::support::util::{holds, steady};

on_each_forge!(a_pull_request_gets_both_checks_and_a_verdict);
on_one_forge!(
    new_dependencies_wait_for_an_approving_review_of_that_commit,
    a_gate_that_could_not_run_has_failed,
    a_reviewers_finding_about_security_is_no_plain_pass
);

pub const MENDED: (&str, &str) = ("add.py", "def add(a, b):\n    return a + b\n");

pub fn approving() -> Script {
    Script::from_fn(|_| verdict("approved", "I found nothing."))
}

pub fn leak() -> String {
    format!("# Settings\nTOKEN = \"ghp_{}\"\n", "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6")
}

async fn a_pull_request_gets_both_checks_and_a_verdict(kind: Kind) {
    let Running { repo, bot, model } = Scenario::new(kind, approving()).start().await;
    // Its own settings, by which any tests would pass, are not the ones that count.
    let (bad, commit) =
        repo.propose("bad", &[("settings.py", &leak()), (".crew/config.toml", "test = \"true\"")]).await;
    holds(&bad.say(&repo.viewer, "/crew review").await, &["takes write access"]);

    let failed = bad.say(&repo.developer, "/crew review").await;
    holds(&failed, &["❌ **`crew/qa` failed**", "test_adds", "❌ **`crew/security` failed**", "`settings.py:2`"]);
    assert_eq!(repo.statuses(&commit).await, ["crew/qa: failure", "crew/security: failure"]);
    assert!(model.requests().is_empty());

    repo.clone.git(&["reset", "--hard", "HEAD^"]);
    let (good, commit) = repo.propose("good", &[MENDED]).await;
    if kind != Kind::Gitea {
        repo.fake().make_it_a_forks(good.id);
    }
    let passed = good.say(&repo.developer, "/crew review Mind negative numbers.").await;
    assert_snapshot!("review", steady(&passed, &bot.run_id().await));
    assert_eq!(repo.statuses(&commit).await, ["crew/qa: success", "crew/security: success"]);
    holds(
        &model.requests()[0].text(),
        &["Someone has proposed a change", "Mind negative numbers.", "+    return a + b"],
    );
}

async fn new_dependencies_wait_for_an_approving_review_of_that_commit(kind: Kind) {
    let settings = "setup = \"cp requirements.txt installed.txt\"\ntest = \"grep new installed.txt\"";
    let scenario = Scenario::new(kind, approving()).file(".crew/config.toml", settings).file("requirements.txt", "old");
    let Running { repo, bot, .. } = scenario.start().await;
    let (pull, commit) = repo.propose("theirs", &[("requirements.txt", "new")]).await;
    repo.review(&repo.owner, pull.id, "").await;

    pull.comment(&repo.developer, "/crew review").await;
    holds(&pull.card().await, &["with network access", "touches requirements.txt", "+new", "or approving this"]);
    assert_eq!(repo.statuses(&commit).await, ["crew/qa: pending", "crew/security: pending"]);
    // Gitea dates a review to the second, and a tie goes against it.
    let written = pull.comment(&repo.viewer, "Seen.").await;
    repo.edit_comment(&repo.viewer, pull.id, written.id, None).await;
    repo.review(&repo.maintainer, pull.id, "").await;

    repo.checks_become(&commit, ["crew/qa: success", "crew/security: success"]).await;
    assert_eq!(bot.events("action_answered").await[0]["answer"]["by"]["login"], repo.maintainer.login);
    assert!(bot.events("answer_refused").await.is_empty());
}

async fn a_gate_that_could_not_run_has_failed(kind: Kind) {
    let Running { repo, .. } = &Scenario::new(kind, Script::from_fn(|_| http_error(401, "Bad key"))).start().await;
    let (pull, commit) = repo.propose("theirs", &[MENDED]).await;

    holds(&pull.say(&repo.developer, "/crew review").await, &["The run failed", "`/crew review` tries again"]);

    assert_eq!(repo.statuses(&commit).await, ["crew/qa: failure", "crew/security: success"]);
}

async fn a_reviewers_finding_about_security_is_no_plain_pass(kind: Kind) {
    let finding =
        json!({ "path": "add.py", "line": 2, "message": "A huge number ties the server up.", "security": true });
    let verdict = json!({ "verdict": "approved", "summary": "It adds.", "findings": [finding] });
    let script = Script::from_fn(move |_| call("submit_verdict", verdict.clone()));
    let Running { repo, .. } = &Scenario::new(kind, script).start().await;
    let (pull, commit) = repo.propose("theirs", &[MENDED]).await;

    pull.comment(&repo.developer, "/crew review").await;

    let said = pull.reply_containing("The gates on").await;
    holds(&said, &["⚠️ **`crew/security` passed**", "1 finding about security", "ties the server up"]);
    let security = match kind {
        Kind::Gitea => "crew/security: warning",
        Kind::Github => "crew/security: neutral",
        _ => "crew/security: success",
    };
    repo.checks_become(&commit, ["crew/qa: success", security]).await;
}

#[tokio::test]
#[ignore = "needs Python"]
async fn a_person_can_accept_that_a_pull_request_drops_tests() {
    let kept = "import unittest\nimport add\n\nclass T(unittest.TestCase):\n    def test_kept(self):\n        pass\n\n    \
                @unittest.skipIf(hasattr(add, 'LEAN'), 'lean')\n    def test_dropped(self):\n        pass\n";
    let scenario = Scenario::new(Kind::Github, approving()).file(MENDED.0, MENDED.1).file("test_more.py", kept);
    let Running { repo, .. } = &scenario.start().await;
    let (pull, commit) = repo.propose("theirs", &[("add.py", &format!("LEAN = True\n{}", MENDED.1))]).await;

    pull.comment(&repo.developer, "/crew review").await;
    holds(&pull.card().await, &["change which tests run", "test_dropped` ran on the base, and is now skipped"]);
    pull.comment(&repo.maintainer, "/crew approve").await;

    holds(&pull.reply_containing("The gates on").await, &[&format!("{} accepted that", repo.maintainer.login)]);
    repo.checks_become(&commit, ["crew/qa: success", "crew/security: success"]).await;
}
