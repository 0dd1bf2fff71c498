//! No push, merge or verdict overtakes what may be an objection.

use serde_json::json;

use super::following::{on_autopilot, opened, then};
use super::hearing::{last_to, listener};
use super::mend;
use crate::support::host::Kind;
use crate::support::model::Script;
use crate::support::reply::{Hold, call, edit, report_done, verdict};
use crate::support::scenario::{Running, Scenario};
use crate::support::util::{holds, until};

on_one_forge!(
    a_denial_holds_back_a_round_that_nobody_asked_for_and_on_the_issue_a_merge,
    a_denial_takes_back_an_approval_that_a_hold_has_kept_from_taking_effect,
    a_merge_gives_way_to_the_answer_to_its_own_condition_and_to_words_on_the_issue_that_it_closes,
    a_question_beside_a_stop_is_answered,
    an_approval_that_came_before_the_answer_does_not_count,
    reviews_of_a_persons_pull_request_take_the_card_back,
    a_label_that_denies_holds_autopilot_and_a_merge_back,
    autopilot_reads_a_command_that_was_refused,
    a_committer_who_may_not_turn_autopilot_off_gets_a_card,
    a_verdict_on_a_report_waits_for_the_guide,
    a_stop_on_an_issue_calls_off_the_merge_of_a_persons_pull_request_that_closes_it,
    a_fix_and_a_review_side_by_side_both_hear_a_comment
);

async fn an_approval_that_came_before_the_answer_does_not_count(kind: Kind) {
    for words in [&["/crew approve\n\nOnly if it is fast. Is it?"][..], &["/crew ask Is it fast?", "/crew approve"]] {
        let hold = Hold::default();
        let held = hold.clone();
        let answer = || call("report_done", json!({ "summary": "It is slow." }));
        let for_a_question = hold.clone();
        let script = Script::from_fn(move |request| match (request.agent().as_str(), request.turn()) {
            ("guide", _) => answer().held(&for_a_question),
            (_, 0) => mend(),
            _ => report_done(),
        });
        let script = script.reviewer(|_| verdict("approved", "Fine.")).listener(move |_| answer().held(&held));
        let Running { repo, .. } = &Scenario::new(kind, script).start().await;
        let issue = repo.start_fix().await;
        issue.card().await;
        for comment in words {
            issue.comment(&repo.developer, comment).await;
        }
        hold.reached().await;
        issue.settle().await;
        hold.release();

        issue.reply_containing("Not approved: that came before my reply").await;
        assert!(repo.pull_requests().await.is_empty());
        issue.approve(&repo.developer).await;
    }
}

async fn reviews_of_a_persons_pull_request_take_the_card_back(kind: Kind) {
    let explain = |old: &str, new: &str| [edit("add.py", old, new), report_done()];
    let script = then([explain("def", "# Adds.\ndef"), explain("# Adds.", "# Adds two.")].into_iter().flatten());
    let Running { repo, .. } = &Scenario::new(kind, script.listener(listener)).start().await;
    let (pull, _) = repo.propose("feature", &[("NOTES.md", "theirs")]).await;
    pull.comment(&repo.developer, "/crew fix Make the test pass.").await;
    pull.card().await;

    repo.request_changes(&repo.maintainer, pull.id.number, "The crew's commit needs a comment.", &[]).await;
    holds(&pull.card().await, &["# Adds."]);

    repo.comment_on_line(&repo.maintainer, pull.id.number, "NOTES.md", 1, "Its comment should say two.").await;
    holds(&pull.card().await, &["# Adds two."]);
}

async fn a_label_that_denies_holds_autopilot_and_a_merge_back(kind: Kind) {
    let hold = Hold::default();
    let Running { repo, .. } = &on_autopilot(kind, [mend().held(&hold), report_done()]).start().await;
    let issue = repo.start_fix().await;
    hold.reached().await;
    issue.label(&repo.developer, "crew:deny").await;
    issue.settle().await;
    hold.release();

    holds(&issue.card().await, &["may mean that this should wait"]);
    issue.approve(&repo.developer).await;

    let opened = repo.pull_request().await;
    let pull = repo.thread(opened.number, true);
    repo.report_check(&opened.head, "lint", "pending", "").await;
    holds(&pull.say(&repo.maintainer, "/crew merge when green").await, &["I will merge"]);
    pull.label(&repo.developer, "crew:deny").await;
    pull.reply_containing("The merge is called off").await;
}

async fn autopilot_reads_a_command_that_was_refused(kind: Kind) {
    let hold = Hold::default();
    let asking = call("report_done", json!({ "summary": "Done.", "ask_before_pushing": true }));
    let Running { repo, model, .. } = &on_autopilot(kind, [mend().held(&hold), asking]).start().await;
    let issue = repo.start_fix().await;
    hold.reached().await;
    holds(&issue.say(&repo.developer, "/crew fix base=release not into trunk").await, &["`base=`"]);
    hold.release();

    issue.card().await;
    holds(&last_to(model, "developer"), &["not into trunk"]);
}

async fn a_committer_who_may_not_turn_autopilot_off_gets_a_card(kind: Kind) {
    let hold = Hold::default();
    let Running { repo, .. } = &on_autopilot(kind, [mend().held(&hold), report_done()]).start().await;
    let issue = repo.start_fix().await;
    hold.reached().await;
    holds(&issue.say(&repo.developer, "/crew autopilot off").await, &["takes a maintainer"]);
    hold.release();

    holds(&issue.card().await, &["may mean that this should wait"]);
}

async fn a_verdict_on_a_report_waits_for_the_guide(kind: Kind) {
    let [developer, guide] = [Hold::default(), Hold::default()];
    let held = guide.clone();
    let verdict = call("report_no_change", json!({ "conclusion": "not_a_bug", "explanation": "It is meant." }));
    let script = Script::new([verdict.held(&developer), mend(), report_done()]);
    let script = script.listener(move |request| listener(request).held(&held));
    let Running { repo, bot, .. } = &Scenario::new(kind, script).start().await;
    let issue = repo.start_fix().await;
    developer.reached().await;
    issue.comment(&repo.developer, &format!("@{} we have promised to mend this.", repo.bot.login)).await;
    guide.reached().await;

    developer.release();
    until("the developer's verdict", async || {
        let fix = bot.runs().await.into_iter().find(|run| run["kind"] == "fix").unwrap();
        let log = json!(bot.log_of(&fix).await).to_string();
        log.contains("not_a_bug").then_some(()).ok_or(log)
    })
    .await;
    issue.settle().await;
    guide.release();

    issue.card().await;
    assert!(issue.replies().await.iter().all(|reply| !reply.body.contains("It is meant.")));
}

async fn a_stop_on_an_issue_calls_off_the_merge_of_a_persons_pull_request_that_closes_it(kind: Kind) {
    let Running { repo, .. } = &Scenario::new(kind, Script::new([])).start().await;
    let issue = repo.open_issue(&repo.developer, "add() subtracts", "").await;
    let (pull, head) = repo.propose("theirs", &[("add.py", "def add(a, b):\n    return a + b\n")]).await;
    repo.edit_issue(&repo.developer, pull.id, &format!("Closes #{}", issue.id.number)).await;
    pull.say(&repo.developer, "/crew review").await;
    repo.report_check(&head, "lint", "pending", "").await;
    holds(&pull.say(&repo.maintainer, "/crew merge when green").await, &["I will merge"]);

    issue.comment(&repo.developer, "/crew stop").await;

    pull.reply_containing("The merge is called off").await;
}

async fn a_fix_and_a_review_side_by_side_both_hear_a_comment(kind: Kind) {
    let [developer, reviewer] = [Hold::default(), Hold::default()];
    let held = reviewer.clone();
    let script = Script::new([mend().held(&developer), report_done()]);
    let script = script.reviewer(move |_| verdict("approved", "Fine.").held(&held));
    let Running { repo, model, .. } = &Scenario::new(kind, script).start().await;
    let (pull, _) = repo.propose("theirs", &[("NOTES.md", "theirs")]).await;
    pull.comment(&repo.developer, "/crew fix Make the test pass.").await;
    developer.reached().await;
    pull.comment(&repo.developer, "/crew review").await;

    pull.comment(&repo.developer, "Leave the README alone.").await;
    pull.settle().await;
    developer.release();
    reviewer.release();

    pull.card().await;
    holds(&last_to(model, "developer"), &["Leave the README alone."]);
}

async fn a_merge_gives_way_to_the_answer_to_its_own_condition_and_to_words_on_the_issue_that_it_closes(kind: Kind) {
    let hold = Hold::default();
    let held = hold.clone();
    let script = Script::new([]).listener(move |request| {
        let answer = call("report_done", json!({ "summary": "Not yet." }));
        if request.text().contains("which waits for you") { answer } else { answer.held(&held) }
    });
    let Running { repo, bot, .. } = &Scenario::new(kind, script).start().await;
    let issue = repo.open_issue(&repo.developer, "add() subtracts", "").await;
    let (pull, _) = repo.propose("theirs", &[("add.py", "def add(a, b):\n    return a + b\n")]).await;
    repo.edit_issue(&repo.developer, pull.id, &format!("Closes #{} and closes #99", issue.id.number)).await;
    pull.say(&repo.developer, "/crew review").await;
    let refusals_become = async |count: usize| {
        until("the merge to be called off", async || {
            let replies = Vec::from_iter(pull.replies().await.into_iter().map(|reply| reply.body));
            let refusals = replies.iter().filter(|body| body.contains("Nothing was merged")).count();
            (refusals == count).then_some(()).ok_or(replies.join("\n"))
        })
        .await
    };

    pull.comment(&repo.maintainer, "/crew merge\nbut only once it is approved").await;
    refusals_become(1).await;

    issue.comment(&repo.developer, &format!("@{} is that the right mend?", repo.bot.login)).await;
    hold.reached().await;
    pull.comment(&repo.maintainer, "/crew merge").await;
    until("the second merge to begin", async || {
        let merges = bot.runs().await.into_iter().filter(|run| run["kind"] == "chore").count();
        (merges == 2).then_some(()).ok_or_else(String::new)
    })
    .await;
    hold.release();
    refusals_become(2).await;
}

async fn a_question_beside_a_stop_is_answered(kind: Kind) {
    let hold = Hold::default();
    let script =
        Script::new([mend().held(&hold)]).listener(|_| call("report_done", json!({ "summary": "It subtracts." })));
    let Running { repo, .. } = &Scenario::new(kind, script).start().await;
    let issue = repo.start_fix().await;
    hold.reached().await;

    issue.comment(&repo.developer, &format!("/crew stop\n\nI take it. @{} what does it do now?", repo.bot.login)).await;

    issue.reply_containing("The run has stopped").await;
    issue.reply_containing("It subtracts.").await;
}

async fn a_denial_takes_back_an_approval_that_a_hold_has_kept_from_taking_effect(kind: Kind) {
    let script = Script::new([mend(), report_done(), edit("add.py", "def", "# Adds.\ndef"), report_done()]);
    let Running { repo, model, .. } = &Scenario::new(kind, script).start().await;
    let issue = repo.start_fix().await;
    issue.card().await;
    let approve_and_deny = async |denial: &str| {
        issue.label(&repo.maintainer, "crew:hold").await;
        issue.settle().await;
        issue.comment(&repo.developer, "/crew approve").await;
        issue.comment(&repo.developer, denial).await;
        issue.settle().await;
        repo.label(&repo.maintainer, issue.id, "crew:hold", false).await;
    };

    approve_and_deny("It needs a comment.\n\n/crew deny").await;
    holds(&issue.card().await, &["# Adds."]);
    assert!(model.requests().iter().any(|request| request.last().contains("It needs a comment.")));

    approve_and_deny("/crew deny").await;
    issue.reply_containing("The run has stopped").await;
    assert!(repo.pull_requests().await.is_empty());
}

async fn a_denial_holds_back_a_round_that_nobody_asked_for_and_on_the_issue_a_merge(kind: Kind) {
    let hold = Hold::default();
    let script = then([edit("add.py", "def", "# Adds.\ndef").held(&hold), report_done()]);
    let Running { repo, .. } = &on_autopilot(kind, script).start().await;
    let (first, pull) = opened(repo).await;
    repo.report_check(&first.head, "lint", "pending", "").await;
    holds(&pull.say(&repo.maintainer, "/crew merge when green").await, &["I will merge"]);
    repo.thread(1, false).comment(&repo.developer, "/crew deny").await;
    pull.reply_containing("The merge is called off").await;

    repo.report_check(&first.head, "lint", "failure", "No comment.").await;
    hold.reached().await;
    pull.comment(&repo.developer, "/crew deny").await;
    pull.comment(&repo.developer, "/crew help").await;
    pull.reply_containing("/crew review").await;
    hold.release();

    holds(&pull.card().await, &["may mean that this should wait"]);
}
