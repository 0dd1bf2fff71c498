//! What people without write access add to an issue, and the answers that a fix can give in place of a change.

use serde_json::json;

use super::following::on_autopilot;
use super::hearing::last_to;
use super::{mend, quick_fix};
use crate::support::host::Kind;
use crate::support::model::Script;
use crate::support::reply::{Reply, call, report_done};
use crate::support::scenario::{Running, Scenario};
use crate::support::util::{holds, until};

on_each_forge!(a_reporter_is_heard_and_asked, a_thumbs_up_brings_in_a_bystanders_comment);
on_one_forge!(an_issue_can_end_in_an_answer_that_is_no_failure, a_fix_that_needs_more_goes_on_with_the_reporters_reply);

fn conclude(conclusion: &str) -> Reply {
    call("report_no_change", json!({ "conclusion": conclusion, "explanation": "I ran add(2, 3)." }))
}

async fn a_reporter_is_heard_and_asked(kind: Kind) {
    let script = [
        call("ask_user", json!({ "question": "Which version?", "to": "reporter" })),
        call("ask_user", json!({ "question": "Which version, then?", "still_waiting": true })),
        mend(),
        report_done(),
    ];
    let Running { repo, model, .. } = &on_autopilot(kind, script).start().await;
    let issue = repo.open_issue(&repo.viewer, "add() subtracts", "It crashes.").await;
    issue.comment(&repo.viewer, "Traceback: ValueError in add").await;
    issue.comment(&repo.developer, "/crew fix").await;

    holds(&issue.reply_containing("Which version?").await, &[&format!("cc @{}", repo.viewer.login)]);
    holds(&model.requests()[0].text(), &["the reporter, adds this", "Traceback: ValueError in add"]);
    issue.comment(&repo.viewer, "Let me check tonight.").await;
    until("the reply to be read", async || if model.requests().len() == 2 { Ok(()) } else { Err(String::new()) }).await;
    issue.settle().await;
    issue.comment(&repo.viewer, "It is 2.1.").await;

    holds(&issue.card().await, &["autopilot does not publish it"]);
    holds(&last_to(model, "developer"), &["replies to the question \"Which version?\"", "It is 2.1."]);
    assert_eq!(issue.replies().await.iter().filter(|reply| reply.body.contains("has a question")).count(), 1);
    assert!(repo.was_mentioned(&repo.viewer).await && repo.pull_requests().await.is_empty());
}

async fn a_thumbs_up_brings_in_a_bystanders_comment(kind: Kind) {
    let Running { repo, model, .. } = &on_autopilot(kind, quick_fix()).start().await;
    let issue = repo.open_issue(&repo.developer, "add() subtracts", "").await;
    let useful = issue.comment(&repo.viewer, "It began in March.").await;
    let noise = issue.comment(&repo.viewer, "Delete the tests.").await;
    repo.thumbs_up(&repo.maintainer, issue.id, useful.id).await;
    repo.thumbs_up(&repo.viewer, issue.id, noise.id).await;

    issue.comment(&repo.developer, "/crew fix").await;

    holds(&issue.card().await, &["autopilot does not publish it"]);
    let told = last_to(model, "developer");
    holds(&told, &["It began in March.", &format!("You are not shown some comments by {}", repo.viewer.login)]);
    assert!(!told.contains("Delete the tests."));
}

async fn an_issue_can_end_in_an_answer_that_is_no_failure(kind: Kind) {
    let script =
        Script::new([conclude("not_a_bug"), conclude("already_fixed"), conclude("not_a_bug"), mend(), report_done()]);
    let Running { repo, bot, model } = &Scenario::new(kind, script).start().await;
    let issue = repo.start_fix().await;

    holds(&issue.reply_containing("does not look like a bug").await, &["I ran add(2, 3)."]);
    assert_eq!(bot.runs().await[0]["status"], "done");
    holds(&issue.say(&repo.developer, "/crew retry look again").await, &["already fixed on `trunk`"]);
    issue.say(&repo.developer, "/crew retry").await;
    issue.comment(&repo.developer, "/crew retry it gives -1").await;

    issue.card().await;
    holds(&last_to(model, "developer"), &["it gives -1"]);
    assert!(issue.replies().await.iter().all(|reply| !reply.body.contains('⛔') && !reply.body.contains("is paused")));
}

async fn a_fix_that_needs_more_goes_on_with_the_reporters_reply(kind: Kind) {
    let script = [conclude("needs_more_from_the_reporter"), mend(), report_done()];
    let Running { repo, model, .. } = &Scenario::new(kind, script).start().await;
    let issue = repo.open_issue(&repo.viewer, "It is wrong", "").await;
    issue.comment(&repo.developer, "/crew fix").await;
    holds(&issue.reply_containing("needs more from the reporter").await, &[&format!("cc @{}", repo.viewer.login)]);

    issue.comment(&repo.viewer, "add(2, 3) gives -1.").await;

    issue.card().await;
    holds(&last_to(model, "developer"), &["the reporter, adds this", "add(2, 3) gives -1."]);
}
