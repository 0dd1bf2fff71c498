//! The main job: an issue, a rejection, a correction, one approval, and a pull request.

use insta::assert_snapshot;
use serde_json::json;

use super::{mend, quick_fix};
use crate::support::bot::Database;
use crate::support::host::{Kind, PullRequest};
use crate::support::model::{Request, Script};
use crate::support::project::{PYTHON, Project};
use crate::support::reply::{call, edit, report_done, run, verdict, write};
use crate::support::repo::{Repo, Thread};
use crate::support::scenario::{Running, Scenario};
use crate::support::util::{holds, required, steady};

on_each_forge!(on_sqlite);
on_one_forge!(
    a_claim_of_success_over_failing_tests_gets_no_pull_request,
    tests_that_fail_with_and_without_the_change_are_put_to_a_person,
    autopilot_publishes_unasked_but_not_a_viewers_issue
);

const NEW_TEST: &str = "import unittest\n\nfrom add import add\n\n\n\
    class NegativeTest(unittest.TestCase):\n    def test_negative(self):\n        self.assertEqual(add(-1, -2), -3)\n";
/// The model calls of the story: three by the developer, a review, two more, and a review.
pub(super) const CALLS: usize = 7;

pub(super) fn script() -> Script {
    let done = json!({ "title": "Make add() add", "summary": "`add()` subtracted. It now adds, with a test." });
    Script::new([
        mend(),
        run("python3 -m unittest"),
        report_done(),
        write("test_negative.py", NEW_TEST),
        call("report_done", done),
    ])
    .reviewer(|request| match request.text().contains("NegativeTest") {
        true => verdict("approved", "The sign is right, and both cases are tested."),
        false => verdict("changes_requested", "Nothing tests negative numbers."),
    })
}

/// Which of the story's model calls this is, from 0.
pub(super) fn place_of(request: &Request) -> usize {
    match (request.is_review(), request.turn()) {
        (true, _) if request.text().contains("NegativeTest") => 6,
        (true, _) => 3,
        (false, turn) => turn + usize::from(turn >= 3),
    }
}

/// The people's part. Gives the card as it was while it waited.
pub(super) async fn play(repo: &Repo) -> (Thread, String) {
    let issue = repo.start_fix().await;
    let card = issue.card().await;

    issue.comment(&repo.viewer, "/crew approve").await;
    let refusal = issue.reply_containing("still waiting").await;
    assert_eq!(refusal, "Approving this takes write access, so it is still waiting.");
    assert!(repo.pull_requests().await.is_empty());
    assert_eq!(repo.branches().await, ["trunk"]);

    issue.comment(&repo.developer, "/crew approve").await;
    issue.reply_containing("ready for your review").await;
    // A write that is made twice has shown by the time that a later one has gone out.
    issue.settle().await;
    (issue, card)
}

/// What must be on the forge at the end, whatever happened on the way.
pub(super) async fn check(repo: &Repo, issue: &Thread) -> PullRequest {
    let [pull] = repo.pull_requests().await.try_into().unwrap();
    assert!(!pull.merged);
    assert_eq!(pull.base, "trunk");
    assert_eq!(repo.statuses(&pull.head).await, ["crew/qa: success", "crew/security: success"]);

    let expected = Project::new(PYTHON);
    assert_eq!(repo.tree("trunk").await, expected.tree("HEAD"));
    expected.commit(&[("add.py", "def add(a, b):\n    return a + b\n"), ("test_negative.py", NEW_TEST)]);
    assert_eq!(repo.tree(&pull.branch).await, expected.tree("HEAD"));

    let replies: Vec<_> = issue.replies().await.iter().map(|reply| reply.text()).collect();
    assert_eq!(replies.len(), 4, "{replies:#?}");
    for (reply, words) in replies.iter().zip(["ready for your review", "Approved by", "still waiting"]) {
        holds(reply, &[words]);
    }
    pull
}

async fn from_an_issue_to_a_gated_pull_request(scenario: Scenario<'_>) {
    let Running { repo, bot, model } = scenario.start().await;
    let (issue, card) = play(&repo).await;
    let pull = check(&repo, &issue).await;

    assert_eq!(model.requests().iter().map(place_of).collect::<Vec<_>>(), Vec::from_iter(0..CALLS));
    assert_eq!(bot.events("action_asked").await.len(), 1);
    let signed = repo.message(&pull.branch).await;
    assert!(signed.starts_with(&format!("{} <", repo.bot.login)), "{signed}");
    let (id, login) = (repo.developer.id, &repo.developer.login);
    let address = match repo.kind {
        Kind::Gitea => format!("{login}@noreply"),
        Kind::Gitlab => format!("{id}-{login}@users.noreply"),
        Kind::Github | Kind::GithubToken => format!("{id}+{login}@users.noreply"),
    };
    assert!(signed.ends_with(&format!("\n\nCo-authored-by: {login} <{address}.127.0.0.1>\n\n")), "{signed:?}");
    bot.cli(&["log", "--verify"]).await.says(0, &["every chain is whole"]);
    assert!(issue.labels().await.is_empty());

    let replies = issue.replies().await;
    let seen = [card, replies[0].text(), replies[1].text(), format!("{}\n\n{}", pull.title, pull.body)];
    let name = if repo.kind == Kind::Gitlab { "story_on_gitlab" } else { "story" };
    assert_snapshot!(name, steady(&seen.join("\n\n==========\n\n"), &bot.run_id().await));
}

async fn on_sqlite(kind: Kind) {
    from_an_issue_to_a_gated_pull_request(Scenario::new(kind, script())).await;
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn with_a_plain_github_token() {
    on_sqlite(Kind::GithubToken).await;
}

#[tokio::test]
#[ignore = "needs Gitea, PostgreSQL and bubblewrap"]
async fn on_postgres() {
    from_an_issue_to_a_gated_pull_request(Scenario::new(Kind::Gitea, script()).database(Database::Postgres)).await;
}

#[tokio::test]
#[ignore = "needs Gitea and Docker"]
async fn in_docker() {
    let sandbox = format!("[sandbox]\nkind = \"docker\"\nimage = \"{}\"", required("FORGECREW_TEST_IMAGE"));
    from_an_issue_to_a_gated_pull_request(Scenario::new(Kind::Gitea, script()).configure(&sandbox)).await;
}

async fn a_claim_of_success_over_failing_tests_gets_no_pull_request(kind: Kind) {
    let script = [edit("add.py", "a + b", "a * b"), report_done(), report_done(), report_done(), report_done()];
    let scenario = Scenario::new(kind, script).file("add.py", "def add(a, b):\n    return a + b\n");
    let Running { repo, model, .. } = &scenario.file(".crew/config.toml", "autonomy = \"autopilot\"").start().await;

    let ending = repo.start_fix().await.reply_containing("The run has stopped").await;

    holds(&ending, &["origin `model`", "rejected the work 4 times", "1 test failed"]);
    assert!(repo.pull_requests().await.is_empty());
    assert_eq!(repo.branches().await, ["trunk"]);
    assert!(!model.requests().iter().any(Request::is_review));
}

async fn tests_that_fail_with_and_without_the_change_are_put_to_a_person(kind: Kind) {
    // What it would run after the old failure is never reached, so the two cannot be compared by name.
    let broken = "import unittest\n\nclass Old(unittest.TestCase):\n    def test_old(self):\n        self.fail()\n";
    let scenario = Scenario::new(kind, [mend(), report_done(), report_done()]).file("test_old.py", broken);
    let scenario = scenario.file(".crew/config.toml", "test = 'python3 -m unittest --failfast test_old test_add'");
    let Running { repo, model, .. } = &scenario.start().await;
    let issue = repo.start_fix().await;

    holds(&issue.card().await, &["go on with failing tests", "the change may not be at fault"]);
    holds(&model.requests().last().unwrap().text(), &["without the change too", "test_old"]);
    issue.comment(&repo.developer, "/crew approve a1").await;
    holds(&issue.card().await, &["Approval needed: open a", "❌ **`crew/qa` failed**", "accepted that"]);
    issue.comment(&repo.developer, "/crew approve a2").await;

    let pull = repo.pull_request().await;
    if kind == Kind::Gitlab {
        // There they join the merge request's pipeline, and so come just after it.
        repo.checks_become(&pull.head, ["crew/qa: failure", "crew/security: success"]).await;
    }
    assert_eq!(repo.statuses(&pull.head).await, ["crew/qa: failure", "crew/security: success"]);
}

async fn autopilot_publishes_unasked_but_not_a_viewers_issue(kind: Kind) {
    let scenario = Scenario::new(kind, quick_fix()).file(".crew/config.toml", "autonomy = \"autopilot\"");
    let Running { repo, .. } = &scenario.start().await;

    repo.start_fix().await;
    holds(&repo.pull_request().await.body, &["published on autopilot"]);

    let issue = repo.open_issue(&repo.viewer, "add() subtracts", "").await;
    issue.comment(&repo.developer, "/crew fix").await;
    holds(&issue.card().await, &["Someone without write access wrote this task"]);
    assert_eq!(repo.pull_requests().await.len(), 1);
}
