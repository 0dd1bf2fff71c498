//! Holding, closing and reopening work, and what is done when it is stuck or unanswered.

use super::following::{on_autopilot, opened, then};
use super::mend;
use crate::support::bot::Bot;
use crate::support::host::Kind;
use crate::support::model::Script;
use crate::support::reply::{Hold, ask_user, edit, report_blocked, report_done, verdict};
use crate::support::scenario::{Running, Scenario};
use crate::support::util::{holds, until};

on_one_forge!(a_hold_pauses_a_close_stops_and_a_retry_reopens, unfinished_work_becomes_a_draft_that_can_be_finished);

async fn sandboxes_are_freed(bot: &Bot) {
    let first = || std::fs::read_dir(bot.data_dir().join("sites")).unwrap().next();
    until("no site to be left", async || first().map_or(Ok(()), |left| Err(format!("{left:?}")))).await;
}

async fn a_hold_pauses_a_close_stops_and_a_retry_reopens(kind: Kind) {
    let hold = Hold::default();
    let Running { repo, model, bot: _bot } = on_autopilot(kind, [mend(), report_done().held(&hold)]).start().await;
    let issue = repo.open_issue(&repo.developer, "add() subtracts", "").await;
    issue.label(&repo.developer, "crew:hold").await;
    issue.comment(&repo.developer, "/crew fix").await;
    issue.reply_containing("On hold").await;
    issue.settle().await;
    assert!(model.requests().is_empty());

    repo.label(&repo.developer, issue.id, "crew:hold", false).await;
    hold.reached().await;
    repo.set_issue_open(&repo.developer, issue.id.number, false).await;

    holds(&issue.reply_containing("The issue was closed").await, &["reopens the issue"]);
    hold.release();
    issue.comment(&repo.developer, "/crew retry").await;
    issue.reply_containing("ready for your review").await;
    assert!(repo.is_open(issue.id.number).await);
    assert_eq!(model.requests().iter().filter(|request| !request.is_review() && request.turn() == 0).count(), 1);
}

async fn unfinished_work_becomes_a_draft_that_can_be_finished(kind: Kind) {
    let script = [edit("add.py", "def", "# Begun.\ndef"), report_blocked("Which sign?"), mend(), report_done()];
    let Running { repo, .. } = &on_autopilot(kind, script).start().await;
    let issue = repo.start_fix().await;
    holds(&issue.reply_containing("Which sign?").await, &["/crew publish"]);

    issue.comment(&repo.developer, "/crew publish").await;

    holds(&issue.card().await, &["open a draft", "has not passed the gates", "did not finish"]);
    issue.comment(&repo.developer, "/crew approve").await;
    issue.reply_containing("a draft of the unfinished work").await;
    let draft = repo.pull_request().await;
    assert!(repo.is_draft(draft.number).await);
    repo.checks_become(&draft.head, ["crew/qa: failure", "crew/security: success"]).await;
    let pull = repo.thread(draft.number, true);
    pull.comment(&repo.developer, "/crew fix Plus.").await;
    holds(&pull.reply_containing("Pushed `").await, &["Both checks passed"]);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_merge_ends_a_round_and_frees_its_sandbox() {
    let hold = Hold::default();
    let script = then([edit("add.py", "def", "# More.\ndef"), report_done().held(&hold)]);
    let Running { repo, bot, .. } = on_autopilot(Kind::Github, script).start().await;
    let (old, pull) = opened(&repo).await;
    pull.comment(&repo.developer, "/crew fix").await;
    hold.reached().await;
    holds(&pull.say(&repo.maintainer, "/crew merge").await, &["still at work"]);

    repo.merge(old.number).await;

    pull.reply_containing("is merged**, so the run has ended").await;
    sandboxes_are_freed(&bot).await;
    assert_eq!(bot.runs().await[0]["status"], "done");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn three_blocked_tasks_pause_automatic_work_until_it_is_rearmed() {
    let script = Script::from_fn(|request| match request.turn() {
        _ if request.is_review() => verdict("approved", "Fine."),
        _ if request.text().contains("Impossible") => report_blocked("It is."),
        0 => mend(),
        _ => report_done(),
    });
    let Running { repo, bot, .. } = on_autopilot(Kind::Github, script).start().await;
    let (old, pull) = opened(&repo).await;
    for words in ["has stopped", "has stopped", "Automatic work in this repository is paused"] {
        let issue = repo.open_issue(&repo.developer, "Impossible", "").await;
        issue.comment(&repo.developer, "/crew fix").await;
        issue.reply_containing(words).await;
    }

    repo.report_check(&old.head, "lint", "failure", "FAIL").await;

    pull.reply_containing("automatic work is paused").await;
    assert_eq!(bot.runs().await[0]["status"], "done");
    holds(&pull.say(&repo.developer, "/crew rearm").await, &["goes on"]);
    pull.reply_containing("The developer changed nothing").await;
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn an_unanswered_card_is_recalled_once_then_parked_and_a_late_answer_works() {
    let scenario = Scenario::new(Kind::Gitlab, [mend(), ask_user("Which sign?"), report_done()]);
    let Running { repo, bot, .. } = scenario.configure("limits.recall_seconds = 1").start().await;
    let issue = repo.start_fix().await;

    issue.reply_containing("question above is still waiting").await;
    issue.reply_containing("**Parked**").await;
    sandboxes_are_freed(&bot).await;
    issue.comment(&repo.developer, "Plus.").await;
    issue.reply_containing("`a1` above is still waiting").await;
    issue.reply_containing("answers `a1`").await;

    holds(&issue.approve(&repo.developer).await, &["ready for your review"]);
    assert_eq!(issue.replies().await.iter().filter(|reply| reply.body.contains("still waiting")).count(), 2);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_run_is_stopped_at_a_card_and_again_at_a_question() {
    let Running { repo, .. } = &Scenario::new(Kind::Github, then([ask_user("Which hint?")])).start().await;
    let issue = repo.start_fix().await;
    issue.card().await;
    holds(&issue.say(&repo.developer, "/crew stop").await, &["has stopped"]);
    issue.comment(&repo.developer, "A hint.").await;
    issue.comment(&repo.developer, "/crew retry").await;
    issue.reply_containing("has a question").await;

    holds(&issue.say(&repo.developer, "/crew stop").await, &["has stopped"]);
}
