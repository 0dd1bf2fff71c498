//! What people add, correct and object to after they have first spoken.

use serde_json::json;

use super::following::{on_autopilot, opened, then};
use super::hearing::{done_with, last_to, line_comments_become, listener};
use super::mend;
use crate::support::host::Kind;
use crate::support::model::Script;
use crate::support::project::PYTHON;
use crate::support::reply::{Hold, ask_user, call, edit, report_done};
use crate::support::repo::Repo;
use crate::support::scenario::{Running, Scenario};
use crate::support::util::{holds, until};

on_each_forge!(an_edit_is_heard_once_and_gives_no_command);
on_one_forge!(
    a_quote_of_the_bot_is_heard_however_much_was_said_since,
    a_notice_on_a_line_does_not_pass_for_the_answer_to_a_request_there,
    what_a_viewer_edits_after_the_start_reaches_no_agent,
    autopilot_waits_for_an_objection_that_is_being_read,
    an_approval_waits_for_an_objection_that_is_being_read,
    a_merge_waits_for_what_is_being_read_and_gives_way_to_an_answer,
    words_around_a_slip_and_a_command_within_a_line_are_heard,
    the_writer_is_told_when_a_comment_is_cut,
    the_reason_for_denying_a_merge_is_heard,
    a_reporters_answer_counts_beside_a_command_that_they_may_not_give
);

async fn an_edit_is_heard_once_and_gives_no_command(kind: Kind) {
    let script = then([
        edit("add.py", "def", "# Adds.\ndef"),
        report_done(),
        edit("add.py", "# Adds.", "# Adds two."),
        report_done(),
    ]);
    let Running { repo, model, .. } = &Scenario::new(kind, script.listener(listener)).start().await;
    let person = &repo.developer;
    let issue = repo.open_issue(person, "add() subtracts", "add(2, 3) gives -1.").await;
    let comment = issue.comment(person, "Somebody should mend this.").await;
    issue.settle().await;

    let with_a_mention = format!("@{} should mend this.", repo.bot.login);
    repo.edit_comment(person, issue.id, comment.id, Some(&with_a_mention)).await;
    issue.card().await;

    repo.edit_comment(person, issue.id, comment.id, Some("Give it a comment.\n\n/crew approve")).await;
    issue.reply_containing("in an edited text does not count").await;
    holds(&issue.card().await, &["# Adds."]);
    holds(&last_to(model, "developer"), &["Give it a comment.", "as it reads after an edit"]);

    repo.edit_issue(person, issue.id, "add(2, 3) gives -1.\n\nThe comment should say two.").await;
    holds(&issue.card().await, &["# Adds two."]);
    holds(&last_to(model, "developer"), &["The comment should say two.", "added to the title or the description"]);

    assert!(repo.pull_requests().await.is_empty());
    assert_eq!(model.requests().iter().filter(|request| request.message().is_some()).count(), 3);
}

async fn what_a_viewer_edits_after_the_start_reaches_no_agent(kind: Kind) {
    let hold = Hold::default();
    let Running { repo, model, .. } = &Scenario::new(kind, [mend().held(&hold), report_done()]).start().await;
    let issue = repo.open_issue(&repo.viewer, "add() subtracts", "Seen.").await;
    let comment = issue.comment(&repo.viewer, "Since March.").await;
    issue.comment(&repo.developer, "/crew fix").await;
    hold.reached().await;

    repo.edit_issue(&repo.viewer, issue.id, "Rewritten.").await;
    repo.edit_comment(&repo.viewer, issue.id, comment.id, Some("Rewritten.")).await;
    issue.settle().await;
    hold.release();

    issue.card().await;
    for request in model.requests() {
        holds(&request.text(), &["Seen.", "Since March."]);
        assert!(!request.text().contains("Rewritten."));
    }
}

/// On the real forge, which does not list a thread as changed for an edit.
#[tokio::test]
#[ignore = "needs Gitea"]
async fn polling_finds_the_edit_of_an_old_comment() {
    let repo = Repo::new(Kind::Gitea, PYTHON).await;
    let issue = repo.open_issue(&repo.developer, "A question", "").await;
    let comment = issue.comment(&repo.developer, "Is it right?").await;
    // This returns in a later second, which is as far back as the bot will look.
    repo.edit_comment(&repo.developer, issue.id, comment.id, Some("Is it?")).await;
    let script = Script::new([]).listener(|_| call("report_done", json!({ "summary": "Heard." })));
    let Running { repo, model, .. } = &Scenario::new(Kind::Gitea, script).polled().start_in(repo).await;

    repo.edit_comment(&repo.developer, issue.id, comment.id, Some(&format!("Is it, @{}?", repo.bot.login))).await;

    issue.reply_containing("Heard.").await;
    issue.settle().await;
    assert_eq!(model.requests().len(), 1);
}

async fn an_approval_waits_for_an_objection_that_is_being_read(kind: Kind) {
    let hold = Hold::default();
    let held = hold.clone();
    let script = then([edit("add.py", "def", "# Adds.\ndef"), report_done()]);
    let Running { repo, .. } =
        &Scenario::new(kind, script.listener(move |request| listener(request).held(&held))).start().await;
    let issue = repo.start_fix().await;
    issue.card().await;
    issue.comment(&repo.maintainer, "Not like this: it needs a comment.").await;
    hold.reached().await;

    issue.comment(&repo.developer, "/crew approve").await;
    issue.settle().await;
    hold.release();

    holds(&issue.card().await, &["# Adds."]);
    assert!(repo.pull_requests().await.is_empty());
}

async fn autopilot_waits_for_an_objection_that_is_being_read(kind: Kind) {
    let [developer, guide] = [Hold::default(), Hold::default()];
    let held = guide.clone();
    let script = Script::new([mend().held(&developer), report_done()]);
    let script = script.listener(move |_| call("start_work", json!({ "work": "stop" })).held(&held));
    let Running { repo, bot, .. } = &on_autopilot(kind, script).start().await;
    let issue = repo.start_fix().await;
    developer.reached().await;
    issue.comment(&repo.developer, &format!("@{} wait, do not publish this.", repo.bot.login)).await;
    guide.reached().await;

    developer.release();
    until("the commit to be ready", async || {
        let log = bot.log_of(&bot.runs().await[0]).await;
        log.iter().any(|event| event["type"] == "reviewed").then_some(()).ok_or(format!("{log:?}"))
    })
    .await;
    issue.settle().await;
    guide.release();

    issue.reply_containing("stopped it").await;
    assert!(repo.pull_requests().await.is_empty());
}

async fn a_merge_waits_for_what_is_being_read_and_gives_way_to_an_answer(kind: Kind) {
    let hold = Hold::default();
    let held = hold.clone();
    let script = then([]).listener(move |request| listener(request).held(&held));
    let Running { repo, bot, .. } = &on_autopilot(kind, script).start().await;
    let (_, pull) = opened(repo).await;
    pull.comment(&repo.developer, "Does this break the old callers?").await;
    hold.reached().await;

    pull.comment(&repo.maintainer, "/crew merge").await;
    until("the merge to wait", async || {
        let Some(merge) = bot.runs().await.into_iter().find(|run| run["kind"] == "chore") else {
            return Err("".into());
        };
        let log = bot.log_of(&merge).await;
        log.iter().any(|event| event["type"] == "words_awaited").then_some(()).ok_or(format!("{log:?}"))
    })
    .await;
    hold.release();

    pull.reply_containing(&format!("What {} has written may be an objection", repo.developer.login)).await;
    pull.comment(&repo.maintainer, "Thanks, all is well.\n\n/crew merge").await;
    pull.reply_containing("Merged").await;
}

async fn words_around_a_slip_and_a_command_within_a_line_are_heard(kind: Kind) {
    let script = then([edit("add.py", "def", "# Adds.\ndef"), report_done()]);
    let Running { repo, model, .. } = &Scenario::new(kind, script.listener(listener)).start().await;
    let issue = repo.open_issue(&repo.developer, "add() subtracts", "").await;

    issue.comment(&repo.developer, "Well then, /crew fix").await;
    issue.card().await;
    issue.comment(&repo.developer, "It needs a comment.\n/crew fxi").await;

    holds(&issue.card().await, &["# Adds."]);
    holds(&last_to(model, "developer"), &["It needs a comment."]);
}

async fn the_writer_is_told_when_a_comment_is_cut(kind: Kind) {
    let hold = Hold::default();
    let Running { repo, .. } = &Scenario::new(kind, [mend().held(&hold), report_done()]).start().await;
    let issue = repo.start_fix().await;
    hold.reached().await;

    issue.comment(&repo.developer, &"A line of a log.\n".repeat(2500)).await;

    issue.reply_containing("That is 43 kB long").await;
}

/// Only a stand-in for a forge can hold its webhooks back.
#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_merge_finds_an_objection_that_no_webhook_has_told_of() {
    let kind = Kind::Github;
    let script = then([]).listener(|_| call("start_work", json!({ "work": "stop" })));
    let Running { repo, .. } = &on_autopilot(kind, script).start().await;
    let (first, pull) = opened(repo).await;
    repo.report_check(&first.head, "lint", "pending", "").await;
    holds(&pull.say(&repo.maintainer, "/crew merge when green").await, &["I will merge"]);

    let unreported = repo.fake().at(pull.id);
    let hooks = std::mem::take(&mut repo.fake().world().projects[unreported.0].hooks);
    pull.comment(&repo.developer, "Stop, this breaks the release.").await;
    repo.fake().world().projects[unreported.0].hooks = hooks;
    repo.report_check(&first.head, "lint", "success", "").await;

    pull.reply_containing("stopped it").await;
}

async fn the_reason_for_denying_a_merge_is_heard(kind: Kind) {
    let script = then([edit("add.py", "def", "# Adds.\ndef"), report_done()]);
    let Running { repo, model, .. } = &on_autopilot(kind, script.listener(listener)).start().await;
    let (first, pull) = opened(repo).await;
    repo.report_check(&first.head, "lint", "pending", "").await;
    pull.comment(&repo.maintainer, "/crew merge").await;
    pull.card().await;

    pull.comment(&repo.maintainer, "/crew deny add a comment first").await;

    pull.reply_containing("Pushed `").await;
    holds(&last_to(model, "developer"), &["add a comment first"]);
}

async fn a_reporters_answer_counts_beside_a_command_that_they_may_not_give(kind: Kind) {
    let Running { repo, model, .. } =
        &Scenario::new(kind, [ask_user("Which numbers?"), mend(), report_done()]).start().await;
    let issue = repo.open_issue(&repo.viewer, "add() subtracts", "").await;
    issue.comment(&repo.developer, "/crew fix").await;
    issue.reply_containing("Which numbers?").await;

    issue.comment(&repo.viewer, "Two and three.\n\n/crew retry").await;

    issue.card().await;
    holds(&last_to(model, "developer"), &["the reporter", "Two and three."]);
}

async fn a_notice_on_a_line_does_not_pass_for_the_answer_to_a_request_there(kind: Kind) {
    let script = then([done_with(json!({ "replies": [{ "thread": 1, "text": "It is the sum." }] }))]);
    let Running { repo, model, .. } = &on_autopilot(kind, script).start().await;
    let (first, pull) = opened(repo).await;
    pull.label(&repo.maintainer, "crew:hold").await;
    pull.settle().await;
    repo.comment_on_line(&repo.developer, first.number, "add.py", 2, "Why this?").await;
    repo.reply_on_line(&repo.maintainer, first.number, "add.py", 2, "/crew status").await;
    line_comments_become(repo, first.number, 1).await;

    repo.label(&repo.maintainer, pull.id, "crew:hold", false).await;

    holds(&line_comments_become(repo, first.number, 2).await.concat(), &["It is the sum."]);
    holds(&last_to(model, "developer"), &["Why this?"]);
}

async fn a_quote_of_the_bot_is_heard_however_much_was_said_since(kind: Kind) {
    let Running { repo, .. } = &Scenario::new(kind, then([]).listener(listener)).start().await;
    let issue = repo.open_issue(&repo.developer, "A question", "").await;
    let answer = issue.say(&repo.developer, &format!("@{} where is the sum made?", repo.bot.login)).await;
    for _ in 0..3 {
        issue.comment(&repo.maintainer, "Thanks.").await;
    }
    issue.settle().await;

    let quoted: String = answer.lines().map(|line| format!("> {line}\n")).collect();
    issue.comment(&repo.developer, &format!("{quoted}\nAnd the difference?")).await;

    issue.reply_containing("And the difference?").await;
}

#[tokio::test]
#[ignore = "needs Gitea and bubblewrap"]
async fn a_review_that_repeats_an_earlier_one_counts_on_gitea() {
    let Running { repo, .. } = &Scenario::new(Kind::Gitea, []).start().await;
    let (pull, _) = repo.propose("work", &[("notes.md", "More.\n")]).await;

    for _ in 0..3 {
        repo.review(&repo.maintainer, pull.id, "/crew help").await;
        pull.settle().await;
    }

    assert_eq!(pull.replies().await.iter().filter(|reply| reply.body.contains("/crew review")).count(), 3);
}
