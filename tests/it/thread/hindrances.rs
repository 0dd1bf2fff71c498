//! What `/crew merge` does not go past.

use super::following::{GREEN, on_autopilot, opened};
use super::{mend, quick_fix};
use crate::support::host::Kind;
use crate::support::model::Script;
use crate::support::reply::{Hold, report_done, verdict};
use crate::support::scenario::{Running, Scenario};
use crate::support::util::holds;

on_each_forge!(a_maintainer_overrules_only_what_the_card_lists);
on_one_forge!(the_gates_judge_the_result_of_the_merge);

const MENDED: (&str, &str) = ("add.py", "def add(a, b):\n    return a + b\n");

fn test_of(call: &str, expected: u32) -> String {
    format!(
        "import unittest\nfrom add import add\n\nclass More(unittest.TestCase):\n    def test(self):\n        assert {call} == {expected}\n"
    )
}

async fn a_maintainer_overrules_only_what_the_card_lists(kind: Kind) {
    let Running { repo, .. } = &Scenario::new(kind, []).start().await;
    let (pull, head) = repo.propose("theirs", &[MENDED]).await;
    pull.say(&repo.developer, "/crew review").await;
    repo.report_check(&head, "lint", "failure", "").await;
    repo.request_changes(&repo.owner, pull.id.number, "Not like this.", &[]).await;
    pull.label(&repo.developer, "crew:hold").await;

    pull.comment(&repo.maintainer, "/crew merge").await;

    let objection = format!("{} has asked for changes", repo.owner.login);
    holds(&pull.card().await, &["`lint` has not passed", &objection, "This is on hold", "/crew approve a101"]);
    repo.report_check(&head, "build", "pending", "").await;
    repo.request_changes(&repo.owner, pull.id.number, "It also deletes data.", &[]).await;
    let refusal = pull.say(&repo.maintainer, "/crew approve a101").await;
    holds(&refusal, &[&objection]);
    assert!(refusal.contains("`build` has not ended") && !refusal.contains("lint"), "{refusal}");

    // A second request takes the first one's place.
    for _ in 0..2 {
        pull.comment(&repo.maintainer, "/crew merge").await;
        pull.card().await;
    }
    pull.reply_containing("Withdrawn").await;
    assert!(!pull.say(&repo.developer, "/crew approve a301").await.contains("Merged"));
    assert!(!repo.pull_request().await.merged);
    holds(&pull.say(&repo.maintainer, "/crew approve a301").await, &["Merged"]);
}

async fn the_gates_judge_the_result_of_the_merge(kind: Kind) {
    let Running { repo, .. } = &on_autopilot(kind, quick_fix()).start().await;
    let (old, pull) = opened(repo).await;
    repo.push("trunk", &[("test_more.py", &test_of("add(3, 1)", 2))]).await;

    pull.comment(&repo.maintainer, "/crew merge").await;

    holds(&pull.reply_containing("Nothing was merged").await, &["not together with", "test_more.More.test"]);
    assert_eq!(repo.statuses(&old.head).await, GREEN);

    repo.push("trunk", &[("test_more.py", &test_of("add(3, 0)", 3))]).await;
    pull.comment(&repo.developer, "/crew merge").await;
    pull.card().await;
    pull.comment(&repo.maintainer, "/crew approve a201").await;
    holds(&pull.reply_containing("**Merged").await, &[&repo.maintainer.login]);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_hold_on_its_issue_counts_and_a_rewritten_target_or_a_finished_merge_is_noticed() {
    let Running { repo, .. } = &on_autopilot(Kind::Github, quick_fix()).start().await;
    repo.push("trunk", &[("prod.env", "to be purged")]).await;
    let (old, pull) = opened(repo).await;
    let issue = repo.thread(1, false);
    issue.label(&repo.developer, "crew:hold").await;
    issue.settle().await;
    pull.comment(&repo.maintainer, "/crew merge").await;
    holds(&pull.card().await, &["Its issue, #1, is on hold"]);

    repo.drop_the_last_commit("trunk").await;
    holds(&pull.say(&repo.maintainer, "/crew approve a101").await, &["`trunk` has been rewritten"]);

    // As a forge leaves it that was cut off in the middle of a merge.
    repo.fake().world().git(0, &["update-ref", "refs/heads/trunk", &old.head]).unwrap();
    pull.comment(&repo.maintainer, "/crew merge").await;
    pull.card().await;
    holds(&pull.say(&repo.maintainer, "/crew approve a201").await, &["Merged", "still shows this as open"]);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_stack_is_named_with_the_branch_that_it_would_land_in() {
    let Running { repo, .. } = &Scenario::new(Kind::Github, []).start().await;
    let (lower, _) = repo.propose("lower", &[MENDED]).await;
    repo.push("upper", &[("NOTES.md", "x")]).await;
    let upper = repo.thread(repo.open_pull_into(&repo.developer, "upper", "lower").await, true);
    let at = repo.fake().at(upper.id);
    repo.fake().world().topic_mut(at).pull.as_mut().unwrap().stack = Some("trunk".into());
    upper.say(&repo.developer, "/crew review").await;

    upper.comment(&repo.developer, "/crew merge").await;

    holds(&upper.card().await, &[&format!("open work, #{}", lower.id.number), "into `trunk`", "**A maintainer**"]);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn an_objection_stands_until_a_review_lifts_it_and_a_skipped_review_is_named() {
    let script = Script::new(quick_fix()).reviewer(|request| match request.text().contains("WIPE_ALL") {
        true => verdict("changes_requested", "It wipes all data."),
        false => verdict("approved", "It adds."),
    });
    let scenario = on_autopilot(Kind::Github, script).configure("limits.runs_per_thread = 4");
    let Running { repo, .. } = &scenario.start().await;
    let (old, pull) = opened(repo).await;
    let push = async |files, qa| {
        let head = repo.push_to(&repo.developer, old.number, files).await;
        repo.checks_become(&head, [qa, "crew/security: success"]).await;
        pull.reply_containing(&format!("The gates on `{}`", &head[..10])).await
    };

    push(&[("wipe.txt", "WIPE_ALL")], "crew/qa: failure").await;
    // Half of the thread's runs are used up, so no model reads these.
    holds(&push(&[("wipe.txt", "")], "crew/qa: failure").await, &["review's objection stands"]);
    holds(&pull.say(&repo.developer, "/crew review").await, &["`crew/qa` passed"]);
    push(&[("NOTES.md", "x")], "crew/qa: success").await;

    pull.comment(&repo.maintainer, "/crew merge").await;
    holds(&pull.card().await, &["No model has reviewed this commit"]);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn publishing_and_merging_do_not_wait_for_a_worker() {
    let hold = Hold::default();
    let held = report_done().held(&hold);
    let script = Script::from_fn(move |request| match request.turn() {
        0 => mend(),
        _ if request.text().contains("the slow one") => held.clone(),
        _ => report_done(),
    });
    let script = script.reviewer(|_| verdict("approved", "It adds."));
    let Running { repo, .. } = &Scenario::new(Kind::Gitlab, script).configure("workers = 1").start().await;
    let issue = repo.start_fix().await;
    issue.card().await;
    repo.open_issue(&repo.developer, "the slow one", "/crew fix").await;
    hold.reached().await;

    holds(&issue.approve(&repo.developer).await, &["ready for your review"]);
    let pull = repo.thread(repo.pull_request().await.number, true);
    holds(&pull.say(&repo.maintainer, "/crew merge").await, &["Merged"]);
}
