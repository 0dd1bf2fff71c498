//! Receipts on a forge: when they are pushed, and what happens if that goes wrong.

use std::fs;

use serde_json::json;
use tokio::sync::mpsc::{self, UnboundedReceiver};

use super::reviews::{MENDED, approving, leak};
use super::{mend, quick_fix};
use crate::support::host::Kind;
use crate::support::receipt::{note, statement, verify};
use crate::support::reply::{report_done, run};
use crate::support::scenario::{Running, Scenario};
use crate::support::util::holds;
use crate::support::wire::Passing;

on_each_forge!(the_receipt_is_there_before_the_branch_and_verifies_after_the_merge);
on_one_forge!(
    a_lost_race_keeps_both_notes_and_a_crash_adds_no_second_receipt,
    a_persons_pull_request_that_passes_gets_a_receipt
);

/// Holds up the bot's next push, before the forge has it or after.
async fn next_push(tap: &mut UnboundedReceiver<Passing>, served: bool) -> Passing {
    loop {
        match tap.recv().await.unwrap() {
            passing if passing.line.ends_with("/git-receive-pack") && passing.served == served => return passing,
            passing => passing.let_through(),
        }
    }
}

const AUTOPILOT: (&str, &str) = (".crew/config.toml", "autonomy = 'autopilot'");

async fn the_receipt_is_there_before_the_branch_and_verifies_after_the_merge(kind: Kind) {
    let (tap, mut tapped) = mpsc::unbounded_channel();
    let Running { repo, bot, .. } = &Scenario::new(kind, quick_fix()).tapped(tap).start().await;
    let approval = async {
        let issue = repo.start_fix().await;
        issue.card().await;
        issue.comment(&repo.maintainer, "/crew approve").await;
        issue
    };
    let (issue, pushed) = tokio::join!(approval, next_push(&mut tapped, true));
    assert_eq!(repo.branches().await, ["trunk"]);
    assert_eq!(repo.checkout(&[]).await.git(&["notes", "--ref=crew", "list"]).lines().count(), 1);
    tapped.close();
    std::iter::from_fn(|| tapped.try_recv().ok()).chain([pushed]).for_each(Passing::let_through);

    let pull = repo.pull_request().await;
    let base = repo.checkout(&["trunk"]).await.git(&["rev-parse", "origin/trunk"]);
    repo.merge(pull.number).await;

    let (clone, key) = (repo.checkout(&["trunk"]).await, bot.cli(&["key"]).await.stdout);
    let verified = verify(clone, &["origin/trunk", "--base", base.trim(), "--all", "--exact", "--key", &key]);
    verified.says(0, &["exactly this commit", &format!("publish (a1), by {} as maintainer", repo.maintainer.login)]);
    let predicate = &statement(&note(clone, &pull.head))["predicate"];
    assert_eq!(predicate["thread"], json!({ "kind": "issue", "number": issue.id.number }));
    assert_eq!(predicate["requester"], json!({ "login": repo.developer.login, "role": "developer" }));
    assert_eq!(predicate["change"]["author"]["name"], repo.bot.login);
    holds(predicate["repository"].as_str().unwrap(), &[&repo.name().await]);
}

async fn a_lost_race_keeps_both_notes_and_a_crash_adds_no_second_receipt(kind: Kind) {
    let (tap, mut tapped) = mpsc::unbounded_channel();
    let scenario = Scenario::new(kind, quick_fix()).file(AUTOPILOT.0, AUTOPILOT.1).tapped(tap);
    let Running { repo, mut bot, .. } = scenario.start().await;

    let (_, late) = tokio::join!(repo.start_fix(), next_push(&mut tapped, false));
    repo.push_note("Someone else's").await;
    late.let_through();
    next_push(&mut tapped, true).await.let_through();
    let unanswered = next_push(&mut tapped, true).await;
    assert_eq!(repo.branches().await, ["trunk"]);
    bot.kill().await;
    drop((unanswered, tapped));
    bot.lose_caches().await;
    bot.serve().await;

    let pull = repo.pull_request().await;
    let (clone, key) = (repo.checkout(&[&pull.branch]).await, bot.cli(&["key"]).await.stdout);
    assert_eq!(note(clone, "HEAD"), "Someone else's\n");
    assert_eq!(note(clone, &pull.head).lines().count(), 1);
    assert_eq!(clone.git(&["rev-list", "--count", "refs/notes/crew"]), "2\n");
    verify(clone, &[&pull.head, "--key", &key]).says(0, &["exactly this commit", "autopilot was on"]);
}

async fn a_persons_pull_request_that_passes_gets_a_receipt(kind: Kind) {
    let Running { repo, bot, .. } = &Scenario::new(kind, approving()).start().await;
    let (good, passed) = repo.propose("good", &[MENDED]).await;
    let (bad, failed) = repo.propose("bad", &[("settings.py", &leak())]).await;

    holds(&good.say(&repo.developer, "/crew review").await, &["It has a signed receipt"]);
    assert!(!bad.say(&repo.developer, "/crew review").await.contains("receipt"));

    let (clone, key) = (repo.checkout(&[]).await, bot.cli(&["key"]).await.stdout);
    verify(clone, &[&passed, "--key", &key]).says(0, &["exactly this commit", "proof passed"]);
    verify(clone, &[&failed, "--key", &key]).says(1, &[]);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_forge_that_refuses_notes_still_gets_the_pull_request() {
    let Running { repo, .. } = &Scenario::new(Kind::Gitlab, quick_fix()).file(AUTOPILOT.0, AUTOPILOT.1).start().await;
    let hook = repo.fake().world().git_dir(repo.fake().project).join("hooks/pre-receive");
    fs::write(hook, "#!/bin/sh\ngrep -q refs/notes/ || exit 0\necho 'only branches here'; exit 1\n").unwrap();

    let issue = repo.start_fix().await;

    repo.pull_request().await;
    holds(&issue.reply_containing("receipt could not be stored").await, &["refs/notes/crew", "only branches here"]);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_confidential_issues_receipt_has_no_free_text() {
    let script = [mend(), run("echo overflow"), report_done()];
    let Running { repo, bot, .. } = &Scenario::new(Kind::Gitlab, script).start().await;
    let issue = repo.open_issue(&repo.developer, "An overflow in login", "").await;
    let at = repo.fake().at(issue.id);
    repo.fake().world().topic_mut(at).confidential = true;
    issue.comment(&repo.developer, "/crew fix").await;
    issue.card().await;

    issue.comment(&repo.developer, "/crew approve").await;

    let pull = repo.pull_request().await;
    let (clone, key) = (repo.checkout(&[&pull.branch]).await, bot.cli(&["key"]).await.stdout);
    let statement = statement(&note(clone, &pull.head)).to_string();
    for words in ["overflow", "unittest", "what the task asks", "Make add() add"] {
        assert!(!statement.contains(words), "{words:?} is in {statement}");
    }
    verify(clone, &[&pull.head, "--key", &key]).says(0, &["(confidential)", "review passed"]);
}
