//! The gates on a commit that is on the forge already.

use insta::assert_snapshot;

use crate::support::host::Kind;
use crate::support::model::Script;
use crate::support::reply::{http_error, verdict};
use crate::support::scenario::{Running, Scenario};
use crate::support::util::{holds, steady};

on_each_forge!(
    a_pull_request_gets_both_checks_and_a_verdict,
    new_dependencies_wait_for_an_approving_review_of_that_commit,
    a_gate_that_could_not_run_has_failed,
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
    assert_eq!(repo.statuses(&commit).await, ["crew/qa: pending", "crew/security: success"]);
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
