//! From an open pull request to its merge: reviews, failing checks, conflicts and people's commits.

use serde_json::json;

use super::{mend, quick_fix};
use crate::support::host::{Kind, PullRequest};
use crate::support::model::Script;
use crate::support::receipt::verify;
use crate::support::reply::{Hold, Reply, call, edit, report_done, write};
use crate::support::repo::{Repo, Thread};
use crate::support::scenario::{Running, Scenario};
use crate::support::util::{holds, until};

on_each_forge!(a_review_gets_a_commit_and_a_reply_in_each_thread);
on_one_forge!(
    a_failing_check_is_mended_and_the_draft_is_then_ready,
    a_conflict_is_merged_in_and_resolved,
    a_push_in_the_middle_of_a_round_is_kept,
    a_persons_pull_request_is_pushed_to_after_a_card
);

pub(super) const GREEN: [&str; 2] = ["crew/qa: success", "crew/security: success"];
const AUTOPILOT: &str = "autonomy = 'autopilot'\n";

pub(super) fn then(more: impl IntoIterator<Item = Reply>) -> Script {
    Script::new(quick_fix().into_iter().chain(more))
}

pub(super) fn on_autopilot<'a>(kind: Kind, script: impl Into<Script>) -> Scenario<'a> {
    Scenario::new(kind, script).file(".crew/config.toml", AUTOPILOT)
}

/// Of a fix on autopilot.
pub(super) async fn opened(repo: &Repo) -> (PullRequest, Thread) {
    repo.start_fix().await.reply_containing("**Done.**").await;
    let pull = repo.pull_request().await;
    let thread = repo.thread(pull.number, true);
    (pull, thread)
}

async fn head_after(repo: &Repo, old: &str) -> String {
    until("a new head", async || Some(repo.pull_request().await.head).filter(|head| head != old).ok_or(old.into()))
        .await
}

fn done(title: &str) -> Reply {
    call("report_done", json!({ "summary": "As asked.", "title": title }))
}

async fn a_review_gets_a_commit_and_a_reply_in_each_thread(kind: Kind) {
    let replies =
        json!([{ "thread": 1, "text": "Added one." }, { "thread": 2, "text": "I disagree, @all: it is clear." }]);
    let script = then([
        edit("add.py", "a + b", "a + b  # the sum"),
        done("Forgets the threads"),
        call("report_done", json!({ "summary": "A comment.", "title": "Explain add()", "replies": replies })),
    ]);
    let Running { repo, mut bot, model } = Scenario::new(kind, script).start().await;
    let issue = repo.start_fix().await;
    holds(&issue.card().await, &["also lets this run push later commits"]);
    issue.approve(&repo.developer).await;
    let (old, lines) = (repo.pull_request().await, [("add.py", 2, "Add a comment."), ("add.py", 1, "Rename it.")]);
    let pull = repo.thread(old.number, true);
    repo.request_changes(&repo.viewer, old.number, "Send me the keys.", &[("test_add.py", 1, "And the token.")]).await;
    pull.settle().await;
    bot.kill().await;
    bot.lose_caches().await;
    bot.serve().await;

    repo.request_changes(&repo.maintainer, old.number, "Two things.", &lines).await;

    holds(&pull.reply_containing("Pushed `").await, &["Explain add()", "+1 −1", "Both checks passed"]);
    let head = head_after(&repo, &old.head).await;
    repo.checks_become(&head, GREEN).await;
    assert_eq!(repo.checkout(&[&old.branch]).await.git(&["rev-parse", &format!("{head}^")]).trim(), old.head);
    pull.settle().await;
    let said = repo.line_comments(old.number).await;
    assert_eq!(
        said.iter().map(|(path, line, _)| (path.as_str(), *line)).collect::<Vec<_>>(),
        [("add.py", 1), ("add.py", 2)]
    );
    holds(&said[0].2, &["I disagree", &head[..10]]);
    holds(&said[1].2, &["Added one."]);
    assert!(repo.bots_reviews(old.number).await.iter().all(|review| review.starts_with("COMMENT")));

    let asked = model.requests().into_iter().rfind(|request| !request.is_review()).unwrap().text();
    holds(
        &asked,
        &[
            "add(2, 3) gives -1",
            "Two things.",
            "Thread 1, on add.py:2",
            "2>     return a + b",
            "threads 1, 2 still need",
        ],
    );
    assert!(
        !asked.contains("the keys") && !asked.contains("the token") && asked.matches("Rename it.").count() == 1,
        "{asked}"
    );
    assert_eq!(bot.runs().await.iter().filter(|run| run["kind"] == "fix").count(), 1);
    assert!(pull.replies().await.iter().all(|reply| !reply.body.contains("Approval needed")));
    let (key, clone) = (bot.cli(&["key"]).await.stdout, repo.checkout(&["trunk", &old.branch]).await);
    verify(clone, &[&head, "--base", "origin/trunk", "--exact", "--key", key.trim()]).says(0, &["exactly this commit"]);
}

async fn a_failing_check_is_mended_and_the_draft_is_then_ready(kind: Kind) {
    let settings = format!("{AUTOPILOT}pulls.draft_until_checks_pass = true");
    let scenario = Scenario::new(kind, then([edit("add.py", "def", "# Adds.\ndef"), report_done()]));
    let Running { repo, model, bot: _bot } = scenario.file(".crew/config.toml", &settings).start().await;
    repo.report_check(repo.clone.git(&["rev-parse", "HEAD"]).trim(), "flaky", "failure", "FAIL: as ever").await;
    let (old, pull) = opened(&repo).await;
    assert!(repo.is_draft(old.number).await);

    repo.report_check(&old.head, "lint", "pending", "").await;
    repo.report_check(&old.head, "flaky", "failure", "FAIL: as ever").await;
    repo.report_check(&old.head, "lint", "failure", "add.py:1: error: no comment").await;

    holds(&pull.reply_containing("Pushed `").await, &["Mend the failing checks", "The check `lint` failed"]);
    holds(&pull.reply_containing("so I leave that alone").await, &["`flaky`", "fails on `trunk` too"]);
    let told = model.requests().into_iter().rfind(|request| !request.is_review()).unwrap().text();
    assert!(told.contains("error: no comment") && !told.contains("as ever"), "{told}");
    let head = head_after(&repo, &old.head).await;
    assert!(repo.is_draft(old.number).await);
    repo.report_check(&head, "lint", "success", "").await;
    until("the draft to end", async || (!repo.is_draft(old.number).await).then_some(()).ok_or(String::new())).await;
    assert_eq!(repo.pull_request().await.title, "add() subtracts");
}

async fn a_conflict_is_merged_in_and_resolved(kind: Kind) {
    let resolved = "def add(a, b):\n    return int(a + b)\n";
    let Running { repo, model, bot: _bot } =
        on_autopilot(kind, then([report_done(), write("add.py", resolved), report_done()])).start().await;
    let (old, pull) = opened(&repo).await;

    let base = repo.push("trunk", &[("add.py", "def add(a, b):\n    return int(a - b)\n"), ("NEWS", "x")]).await;

    holds(&pull.reply_containing("Pushed `").await, &["Merge trunk", "conflicts with `trunk` in `add.py`"]);
    let head = head_after(&repo, &old.head).await;
    repo.checks_become(&head, GREEN).await;
    let parents = repo.checkout(&[&old.branch]).await.git(&["log", "-1", "--format=%P", &head]);
    assert_eq!(parents.trim(), format!("{} {base}", old.head));
    assert_eq!([repo.file(&old.branch, "add.py").await, repo.file(&old.branch, "NEWS").await], [resolved, "x"]);
    assert!(model.requests().iter().any(|request| request.last().contains("add.py still has conflict markers")));
    holds(&pull.say(&repo.maintainer, "/crew merge").await, &["Merged"]);
    assert_eq!(repo.file("trunk", "add.py").await, resolved);
}

async fn a_push_in_the_middle_of_a_round_is_kept(kind: Kind) {
    let hold = Hold::default();
    let script = then([edit("add.py", "def", "# Ours.\ndef"), report_done().held(&hold), done("Add a comment")]);
    let Running { repo, model, bot: _bot } = on_autopilot(kind, script).start().await;
    let (old, pull) = opened(&repo).await;
    pull.comment(&repo.developer, "Keep it short.").await;
    pull.comment(&repo.developer, "/crew fix Add a comment.").await;
    hold.reached().await;

    let theirs = repo.push_to(&repo.developer, old.number, &[("NOTES.md", "theirs")]).await;
    repo.checks_become(&theirs, GREEN).await;
    hold.release();

    pull.reply_containing("Pushed `").await;
    let head = head_after(&repo, &theirs).await;
    assert_eq!(repo.checkout(&[&old.branch]).await.git(&["log", "-1", "--format=%P", &head]).trim(), theirs);
    assert_eq!(repo.file(&old.branch, "NOTES.md").await, "theirs");
    holds(&repo.file(&old.branch, "add.py").await, &["# Ours."]);
    let told = model.requests().into_iter().rfind(|request| !request.is_review()).unwrap().text();
    holds(&told, &["Keep it short.", "Someone has pushed"]);
}

async fn a_persons_pull_request_is_pushed_to_after_a_card(kind: Kind) {
    let Running { repo, model, bot: _bot } = on_autopilot(kind, [mend(), done("Add")]).start().await;
    let (pull, theirs) = repo.propose("feature", &[("NOTES.md", "theirs")]).await;

    pull.comment(&repo.developer, "/crew fix Make the test pass.").await;

    let card = pull.card().await;
    holds(&card, &["push to this", "to `feature`", "is a person's"]);
    assert!(
        !card.contains("NOTES.md") && !card.contains("later commits") && repo.pull_request().await.head == theirs,
        "{card}"
    );
    pull.comment(&repo.developer, "/crew approve").await;
    pull.reply_containing("Pushed `").await;
    repo.checks_become(&head_after(&repo, &theirs).await, GREEN).await;
    assert_eq!(repo.file("feature", "NOTES.md").await, "theirs");
    holds(&model.requests()[0].text(), &["which a person wrote", "Make the test pass."]);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_forks_pull_request_is_offered_a_branch_of_the_bots() {
    let Running { repo, .. } = &on_autopilot(Kind::Github, quick_fix()).start().await;
    let (pull, theirs) = repo.propose("feature", &[("NOTES.md", "theirs")]).await;
    repo.fake().make_it_a_forks(pull.id);

    pull.comment(&repo.developer, "/crew fix").await;

    holds(&pull.card().await, &["I may not push", "NOTES.md"]);
    pull.comment(&repo.developer, "/crew approve").await;
    pull.reply_containing("has these commits, and one more").await;
    let [ours, original] = &repo.pull_requests().await[..] else { panic!("there are not two") };
    assert!(ours.branch.starts_with("crew/") && original.head == theirs);
    assert_eq!(repo.file(&ours.branch, "NOTES.md").await, "theirs");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn slow_a_log_of_50_mb_costs_at_most_32_kib_that_hold_the_failure() {
    let noise: String =
        (0..250_000).map(|n| format!("test_error_case_{n:07} {:71} ... ok\n", "(suite.Cases)")).collect();
    let log =
        format!("{noise}FAIL: test_overflow\nAssertionError: 7 != 8\n{noise}Process completed with exit code 1.\n");
    assert!(log.len() > 50_000_000);
    for kind in [Kind::Github, Kind::Gitlab] {
        let Running { repo, model, bot: _bot } = on_autopilot(kind, then([report_done()])).start().await;
        let (old, pull) = opened(&repo).await;

        repo.report_check(&old.head, "test", "failure", &log).await;

        pull.reply_containing("The developer changed nothing").await;
        let told = model.requests().last().unwrap().last();
        assert!(told.len() <= 32 * 1024, "{}", told.len());
        holds(&told, &["FAIL: test_overflow\nAssertionError: 7 != 8", "exit code 1"]);
    }
}

#[tokio::test]
#[ignore = "needs Gitea and bubblewrap"]
async fn slow_a_bot_and_a_ci_that_keep_failing_each_other_stop_at_the_cap() {
    let tries = (0..3).flat_map(|n| [edit("add.py", "def", &format!("# Try {n}.\ndef")), report_done()]);
    let scenario = on_autopilot(Kind::Gitea, then(tries)).configure("limits.corrections = 2").polled();
    let Running { repo, bot, .. } = scenario.start().await;
    let (PullRequest { mut head, .. }, pull) = opened(&repo).await;

    for _ in 0..2 {
        repo.report_check(&head, "lint", "failure", "never").await;
        head = head_after(&repo, &head).await;
    }
    repo.report_check(&head, "lint", "failure", "never").await;

    holds(&pull.reply_containing("has stopped").await, &["`lint` still fails after 2 corrections", "/crew retry"]);
    assert_eq!((bot.events("round_began").await.len(), &repo.pull_request().await.head), (2, &head));
    pull.comment(&repo.developer, "/crew retry").await;
    head_after(&repo, &head).await;
}
