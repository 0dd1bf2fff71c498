//! What the crew does for its pull request besides writing it, and how a thread chooses its base and its autopilot.

use serde_json::json;

use super::following::{GREEN, on_autopilot, opened, then};
use super::{mend, quick_fix};
use crate::support::host::Kind;
use crate::support::model::Script;
use crate::support::reply::{Hold, call, edit, http_error, report_blocked, report_done};
use crate::support::scenario::{Running, Scenario};
use crate::support::util::{holds, until};

on_each_forge!(from_the_request_for_a_review_to_the_deleted_branch);
on_one_forge!(
    a_merge_when_green_is_for_one_commit_and_takes_a_maintainer,
    a_merge_that_waits_goes_over_no_request_and_no_message_that_could_not_be_read,
    a_word_on_a_line_of_a_persons_pull_request_calls_off_a_merge_that_waits,
    a_command_that_may_mean_wait_calls_off_a_merge_that_waits,
    autopilot_publishes_nothing_while_a_mention_is_unread,
    a_description_that_a_person_has_edited_is_left_alone,
    a_thread_turns_autopilot_on_and_off,
    a_fix_goes_into_the_base_that_was_named
);

async fn from_the_request_for_a_review_to_the_deleted_branch(kind: Kind) {
    let Running { repo, model, .. } = &on_autopilot(kind, quick_fix()).start().await;
    repo.empower_the_bot().await;
    repo.require_updates("trunk").await;
    let (first, pull) = opened(repo).await;
    pull.settle().await;
    assert_eq!(repo.requested_reviewers(first.number).await, [repo.developer.login.as_str()]);
    let [status] = repo.thread(1, false).replies().await.try_into().unwrap();
    holds(&status.text(), &["ready for your review", "The evidence on commit", "**tests**"]);
    assert!(repo.link_of_the_check(&first.head).await.is_none_or(|link| link == status.url));

    repo.push("trunk", &[("NEWS", "x")]).await;
    holds(&pull.reply_containing("Pushed `").await, &["Merge trunk", "It was behind `trunk`"]);
    assert_eq!(model.requests().iter().filter(|request| !request.is_review()).count(), 2);
    holds(&pull.say(&repo.developer, "/crew update").await, &["has all of its target branch already"]);

    let head = repo.pull_request().await.head;
    repo.checks_become(&head, GREEN).await;
    repo.report_check(&head, "lint", "pending", "").await;
    holds(&pull.say(&repo.maintainer, "/crew merge squash when green").await, &["I will merge"]);
    assert!(!repo.pull_request().await.merged);
    repo.report_check(&head, "lint", "success", "").await;
    pull.reply_containing("**Merged").await;
    holds(&repo.message("trunk").await, &[&format!("\n\nCo-authored-by: {} <", repo.developer.login)]);
    until("the branch to go", async || {
        Some(repo.branches().await).filter(|all| all == &["trunk"]).ok_or(String::new())
    })
    .await;
}

async fn a_merge_when_green_is_for_one_commit_and_takes_a_maintainer(kind: Kind) {
    let Running { repo, .. } = &on_autopilot(kind, quick_fix()).start().await;
    let (first, pull) = opened(repo).await;
    repo.report_check(&first.head, "lint", "pending", "").await;
    holds(&pull.say(&repo.developer, "/crew merge when green").await, &["takes a maintainer"]);
    holds(&pull.say(&repo.maintainer, "/crew merge when green").await, &["I will merge"]);

    let theirs = repo.push_to(&repo.developer, first.number, &[("NOTES.md", "theirs")]).await;
    repo.checks_become(&theirs, GREEN).await;
    repo.report_check(&theirs, "lint", "success", "").await;

    pull.reply_containing("Nothing was merged").await;
    assert!(!repo.pull_request().await.merged);
}

async fn a_description_that_a_person_has_edited_is_left_alone(kind: Kind) {
    let describe = |text: &str| call("report_done", json!({ "summary": "As asked.", "description": text }));
    let script = then([describe("It adds now."), edit("add.py", "def", "# Adds.\ndef"), describe("It is explained.")]);
    let Running { repo, .. } = &on_autopilot(kind, script).start().await;
    let (first, pull) = opened(repo).await;
    pull.comment(&repo.developer, "/crew fix the description is unclear").await;
    pull.reply_containing("written the description anew").await;
    let described = repo.pull_request().await;
    assert_eq!(described.head, first.head);
    holds(&described.body, &["It adds now.", "`crew/qa` passed"]);

    let edited = format!("Wait for the release.\n\n{}", described.body);
    repo.edit_description(&repo.maintainer, first.number, &edited).await;
    pull.comment(&repo.developer, "/crew fix add a comment").await;

    pull.reply_containing("Pushed `").await;
    pull.settle().await;
    assert_eq!(repo.pull_request().await.body, edited);
}

async fn a_thread_turns_autopilot_on_and_off(kind: Kind) {
    for (settings, choice) in [("autonomy = 'supervised'", "on"), ("autonomy = 'autopilot'", "off")] {
        let hold = Hold::default();
        let scenario = Scenario::new(kind, [mend().held(&hold), report_done()]).file(".crew/config.toml", settings);
        let Running { repo, .. } = &scenario.start().await;
        let issue = repo.start_fix().await;
        hold.reached().await;

        holds(&issue.say(&repo.developer, &format!("/crew autopilot {choice}")).await, &["takes a maintainer"]);
        holds(
            &issue.say(&repo.maintainer, &format!("/crew autopilot {choice}")).await,
            &[&format!("Autopilot is {choice}")],
        );
        hold.release();

        if choice == "on" {
            holds(&repo.pull_request().await.body, &["published on autopilot"]);
        } else {
            issue.card().await;
            assert!(repo.pull_requests().await.is_empty());
        }
    }
}

async fn a_fix_goes_into_the_base_that_was_named(kind: Kind) {
    let Running { repo, .. } = &on_autopilot(kind, quick_fix()).start().await;
    repo.push("release/1.x", &[("VERSION", "1")]).await;
    let issue = repo.open_issue(&repo.developer, "add() subtracts", "").await;
    holds(&issue.say(&repo.developer, "/crew fix base=release/2.x").await, &["There is no branch `release/2.x`"]);

    issue.comment(&repo.developer, "/crew fix base=release/1.x").await;

    let pull = repo.pull_request().await;
    assert_eq!([pull.base, repo.file(&pull.branch, "VERSION").await], ["release/1.x", "1"]);
}

async fn a_merge_that_waits_goes_over_no_request_and_no_message_that_could_not_be_read(kind: Kind) {
    for words in ["/crew fix is it right?", "Wait, not yet."] {
        let hold = Hold::default();
        let held = hold.clone();
        let script = then([report_done().held(&hold)]);
        let script = script.listener(move |_| http_error(401, "Bad key").held(&held));
        let Running { repo, bot, .. } = &on_autopilot(kind, script).start().await;
        let (first, pull) = opened(repo).await;
        repo.report_check(&first.head, "lint", "pending", "").await;
        holds(&pull.say(&repo.maintainer, "/crew merge when green").await, &["I will merge"]);
        pull.comment(&repo.developer, words).await;
        hold.reached().await;

        repo.report_check(&first.head, "lint", "success", "").await;
        pull.say(&repo.developer, "/crew help").await;
        hold.release();

        let is_the_merge_alone = async || {
            let under_way =
                bot.runs().await.into_iter().filter(|run| ["running", "waiting"].iter().any(|it| run["status"] == *it));
            if under_way.into_iter().all(|run| run["kind"] == "chore") { Ok(()) } else { Err(String::new()) }
        };
        until("the words to be dealt with", is_the_merge_alone).await;
        // News of a check has the merge look again.
        repo.report_check(&first.head, "docs", "success", "").await;
        holds(&pull.reply_containing("Nothing was merged").await, &["may be an objection"]);
        assert!(!repo.pull_request().await.merged);
    }
}

async fn a_word_on_a_line_of_a_persons_pull_request_calls_off_a_merge_that_waits(kind: Kind) {
    let script = Script::new([]).listener(|_| call("start_work", json!({ "work": "stop" })));
    let Running { repo, .. } = &Scenario::new(kind, script).start().await;
    let (pull, head) = repo.propose("theirs", &[("add.py", "def add(a, b):\n    return a + b\n")]).await;
    pull.say(&repo.developer, "/crew review").await;
    repo.report_check(&head, "lint", "pending", "").await;
    holds(&pull.say(&repo.maintainer, "/crew merge when green").await, &["I will merge"]);

    repo.comment_on_line(&repo.developer, pull.id.number, "add.py", 2, "Do not merge it with this.").await;

    pull.reply_containing("The merge is called off").await;
}

async fn a_command_that_may_mean_wait_calls_off_a_merge_that_waits(kind: Kind) {
    let Running { repo, .. } = &on_autopilot(kind, quick_fix()).start().await;
    let (first, pull) = opened(repo).await;
    repo.report_check(&first.head, "lint", "pending", "").await;
    for (earlier, words) in ["/crew cancel", "/crew deny not yet"].into_iter().enumerate() {
        holds(&pull.say(&repo.maintainer, "/crew merge when green").await, &["I will merge"]);

        pull.comment(&repo.developer, words).await;

        let is_called_off = async || {
            let count = pull.replies().await.iter().filter(|it| it.body.contains("The merge is called off")).count();
            if count > earlier { Ok(()) } else { Err(words.into()) }
        };
        until("the merge to be called off", is_called_off).await;
    }
}

async fn autopilot_publishes_nothing_while_a_mention_is_unread(kind: Kind) {
    let (developers_call, guides_call) = (Hold::default(), Hold::default());
    let script = Script::new([mend(), report_done().held(&developers_call), report_blocked("I was told to wait.")]);
    let script = script.listener(move |_| call("stay_out", json!({})).held(&guides_call));
    let Running { repo, model, .. } = &on_autopilot(kind, script).start().await;
    let issue = repo.start_fix().await;
    developers_call.reached().await;

    issue.comment(&repo.developer, &format!("@{} do not publish this", repo.bot.login)).await;
    issue.settle().await;
    developers_call.release();

    issue.reply_containing("I was told to wait.").await;
    holds(&super::hearing::last_to(model, "developer"), &["do not publish this"]);
    assert!(repo.pull_requests().await.is_empty());
}
