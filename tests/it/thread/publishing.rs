//! What is pushed is what a card has shown, on the target as it is then.

use super::following::{GREEN, on_autopilot, then};
use super::quick_fix;
use crate::support::host::Kind;
use crate::support::reply::{edit, report_done, write};
use crate::support::scenario::{Running, Scenario};
use crate::support::util::holds;

on_each_forge!(a_renamed_target_needs_no_second_card);
on_one_forge!(a_purged_commit_is_not_brought_back, a_commit_that_is_purged_after_the_push_is_named_and_never_merged);

async fn a_purged_commit_is_not_brought_back(kind: Kind) {
    let Running { repo, bot, .. } = &Scenario::new(kind, quick_fix()).start().await;
    repo.push("trunk", &[("prod.env", "to be purged")]).await;
    let issue = repo.start_fix().await;
    issue.card().await;
    repo.drop_the_last_commit("trunk").await;

    issue.comment(&repo.developer, "/crew approve").await;

    holds(&issue.card().await, &["The history of `trunk` has been rewritten", "1 file"]);
    assert_eq!(repo.branches().await, ["trunk"]);
    bot.lose_caches().await;
    issue.approve(&repo.developer).await;
    let pull = repo.pull_request().await;
    let parent = repo.checkout(&[&pull.branch]).await.git(&["rev-parse", &format!("{}^", pull.head)]);
    assert_eq!(parent, repo.clone.git(&["rev-parse", "HEAD"]));
    assert!(!repo.tree(&pull.branch).await.contains("prod.env"));
    repo.checks_become(&pull.head, GREEN).await;
}

async fn a_renamed_target_needs_no_second_card(kind: Kind) {
    let Running { repo, .. } = &Scenario::new(kind, quick_fix()).start().await;
    let issue = repo.start_fix().await;
    let card = issue.card().await;
    repo.rename_the_default_branch("trunk", "main").await;

    holds(&issue.approve(&repo.developer).await, &["ready for your review"]);

    let pull = repo.pull_request().await;
    assert!(pull.base == "main" && card.contains(&pull.head[..10]));
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn work_is_carried_over_changed_workflows_and_the_developer_hears_of_a_conflict() {
    const WORKFLOW: &str = ".github/workflows/ci.yml";
    let resolved = "def add(a, b):\n    return int(a + b)\n";
    let script = then([report_done(), write("add.py", resolved), report_done()]);
    let Running { repo, model, .. } = &Scenario::new(Kind::Github, script).file(WORKFLOW, "on: push").start().await;
    let issue = repo.start_fix().await;
    issue.card().await;
    repo.push("trunk", &[(WORKFLOW, "on: [push]"), ("add.py", "def add(a, b):\n    return int(a - b)\n")]).await;

    issue.comment(&repo.developer, "/crew approve").await;

    holds(&issue.card().await, &["The workflows of `trunk` have changed"]);
    let told = model.requests().into_iter().rfind(|request| !request.is_review()).unwrap().text();
    holds(&told, &["These files conflict:\n<files>\nadd.py", "Resolve the conflicts"]);
    issue.approve(&repo.developer).await;
    assert_eq!(repo.file(&repo.pull_request().await.branch, "add.py").await, resolved);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_round_that_nobody_asked_for_has_a_card_once_it_leaves_the_approved_files() {
    let script = then([edit("add.py", "def", "# Adds.\ndef"), report_done(), write("deploy.sh", "env"), report_done()]);
    let Running { repo, .. } = &Scenario::new(Kind::Gitlab, script).start().await;
    let issue = repo.start_fix().await;
    issue.card().await;
    issue.approve(&repo.developer).await;
    let first = repo.pull_request().await;
    let pull = repo.thread(first.number, true);

    repo.report_check(&first.head, "lint", "failure", "add.py: no comment").await;
    pull.reply_containing("Pushed `").await;
    let second = repo.pull_request().await;
    repo.report_check(&second.head, "lint", "failure", "Add a script.").await;

    holds(&pull.card().await, &["with no person asking for it", "deploy.sh"]);
    assert_eq!(repo.pull_request().await.head, second.head);
}

async fn a_commit_that_is_purged_after_the_push_is_named_and_never_merged(kind: Kind) {
    let Running { repo, model, .. } = &on_autopilot(kind, quick_fix()).start().await;
    repo.push("trunk", &[("prod.env", "to be purged")]).await;
    repo.start_fix().await.reply_containing("ready for your review").await;
    let opened = repo.pull_request().await;
    let (pull, calls) = (repo.thread(opened.number, true), model.requests().len());
    repo.drop_the_last_commit("trunk").await;

    repo.report_check(&opened.head, "lint", "failure", "").await;

    pull.reply_containing("which this branch still holds").await;
    repo.checks_become(&opened.head, [GREEN[0], "crew/security: failure", "lint: failure"]).await;
    assert_eq!(model.requests().len(), calls, "a round has begun");
    pull.comment(&repo.developer, "/crew review").await;
    repo.report_check(&opened.head, "lint", "success", "").await;
    repo.checks_become(&opened.head, [GREEN[0], GREEN[1], "lint: success"]).await;
    pull.comment(&repo.maintainer, "/crew merge").await;
    pull.reply_containing("would bring back commits that it has dropped").await;
    assert!(!repo.tree("trunk").await.contains("prod.env"));
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn work_that_was_denied_or_never_shown_does_not_ride_along_with_a_round_that_is_asked_for() {
    for refusal in ["/crew deny", "/crew stop"] {
        let script = then([write("deploy.sh", "env"), report_done(), edit("add.py", "a + b", "b + a"), report_done()]);
        let Running { repo, .. } = &Scenario::new(Kind::Github, script).start().await;
        let issue = repo.start_fix().await;
        issue.card().await;
        issue.approve(&repo.developer).await;
        let first = repo.pull_request().await;
        let pull = repo.thread(first.number, true);
        repo.report_check(&first.head, "lint", "failure", "Add a script.").await;
        pull.card().await;
        pull.say(&repo.developer, refusal).await;

        pull.comment(&repo.developer, "/crew fix Swap the operands.").await;

        holds(&pull.card().await, &["deploy.sh", "b + a"]);
        assert_eq!(repo.pull_request().await.head, first.head);
    }
}
