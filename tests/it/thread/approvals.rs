//! Cards, and who can answer them how.

use super::{mend, quick_fix};
use crate::support::host::Kind;
use crate::support::model::Script;
use crate::support::reply::{Hold, edit, report_blocked, report_done, run, write};
use crate::support::scenario::{Running, Scenario};
use crate::support::util::{holds, until};

on_each_forge!(labels_start_a_fix_and_approve_it);
on_one_forge!(
    an_approval_covers_what_its_card_showed,
    a_ceiling_takes_a_maintainer_who_names_it_even_on_autopilot,
    a_denial_sends_the_work_back_with_its_reason_or_else_ends_the_run,
    always_saves_a_rule_that_can_be_seen_and_revoked
);

const ASKS_FOR_PIP: &str = "[permissions]\nask = [\"python3 -m pip\", \"git log\"]";

async fn an_approval_covers_what_its_card_showed(kind: Kind) {
    let hold = Hold::default();
    let script = [run("git log -1").held(&hold), run("git log -2"), report_blocked("Enough.")];
    let Running { repo, bot, .. } = Scenario::new(kind, script).file(".crew/config.toml", ASKS_FOR_PIP).start().await;
    let issue = repo.start_fix().await;
    hold.reached().await;

    issue.comment(&repo.developer, "/crew approve").await;
    issue.settle().await;
    hold.release();
    holds(&issue.card().await, &["git log -1", "/crew approve a1"]);
    issue.reply_containing("Nothing is waiting").await;

    // A role is read when its holder approves, and not when the run began.
    repo.demote(&repo.developer).await;
    holds(&issue.say(&repo.developer, "/crew approve a1").await, &["takes write access"]);

    issue.comment(&repo.maintainer, "/crew approve a1").await;
    holds(&issue.card().await, &["git log -2", "/crew approve a2"]);
    holds(&issue.say(&repo.maintainer, "/crew approve a1").await, &["`a1` is not waiting"]);

    let allowed = bot.events("action_allowed").await;
    let commands = allowed.iter().filter(|event| event["action"]["kind"] == "command");
    assert_eq!(commands.map(|event| &event["action"]["command"]).collect::<Vec<_>>(), ["git log -1"]);
}

async fn labels_start_a_fix_and_approve_it(kind: Kind) {
    let Running { repo, bot, .. } = Scenario::new(kind, quick_fix()).start().await;
    let issue = repo.open_issue(&repo.viewer, "add() subtracts", "").await;

    issue.label(&repo.developer, "crew").await;
    issue.card().await;
    let is_waiting = async || Some(issue.labels().await).filter(|labels| labels.contains(&"crew:waiting".into()));
    until("the waiting label", async || is_waiting().await.ok_or(String::new())).await;
    issue.label(&repo.developer, "crew:approve").await;

    issue.reply_containing("ready for your review").await;
    issue.settle().await;
    assert_eq!(issue.labels().await, ["crew"]);

    repo.label(&repo.developer, issue.id, "crew", false).await;
    issue.settle().await;
    assert_eq!(bot.runs().await.len(), 1);
}

async fn a_ceiling_takes_a_maintainer_who_names_it_even_on_autopilot(kind: Kind) {
    let script = [mend(), write(".gitea/workflows/ci.yml", "on: push\n"), report_done()];
    let scenario = Scenario::new(kind, script).file(".crew/config.toml", "autonomy = \"autopilot\"");
    let Running { repo, .. } = &scenario.start().await;
    let issue = repo.start_fix().await;
    holds(&issue.card().await, &["always needs a maintainer's approval", ".gitea/workflows/ci.yml"]);

    holds(&issue.say(&repo.developer, "/crew approve a1").await, &["takes a maintainer"]);
    holds(&issue.say(&repo.maintainer, "/crew approve").await, &["needs an approval that names it"]);
    holds(&issue.say(&repo.maintainer, "/crew approve a1 always").await, &["cannot be allowed for good"]);
    issue.label(&repo.maintainer, "crew:approve").await;
    holds(&issue.next_reply().await, &["needs an approval that names it"]);
    assert_eq!(repo.branches().await, ["trunk"]);

    issue.comment(&repo.maintainer, "/crew approve a1").await;
    holds(&repo.pull_request().await.body, &[&format!("{} approved publishing it", repo.maintainer.login)]);
}

async fn a_denial_sends_the_work_back_with_its_reason_or_else_ends_the_run(kind: Kind) {
    let script = [mend(), report_done(), edit("add.py", "a + b", "b + a"), report_done()];
    let Running { repo, model, .. } = &Scenario::new(kind, script).start().await;
    let issue = repo.start_fix().await;
    issue.card().await;

    issue.comment(&repo.developer, "/crew deny a1 Put b first.").await;
    holds(&issue.card().await, &["b + a"]);
    assert!(model.requests().iter().any(|request| request.last().contains("Put b first.")));

    issue.label(&repo.developer, "crew:deny").await;
    holds(&issue.reply_containing("The run has stopped").await, &["did not approve publishing"]);
    assert_eq!(repo.branches().await, ["trunk"]);
}

async fn always_saves_a_rule_that_can_be_seen_and_revoked(kind: Kind) {
    let script = Script::new([run("git log -1"), run("git log --oneline"), report_blocked("Enough.")]);
    let Running { repo, bot, .. } = Scenario::new(kind, script).file(".crew/config.toml", ASKS_FOR_PIP).start().await;
    let issue = repo.start_fix().await;
    holds(&issue.card().await, &["also allows `git log` in this repository"]);

    issue.comment(&repo.developer, "/crew approve a1 always").await;
    issue.reply_containing("The run has stopped").await;
    assert_eq!(bot.events("action_asked").await.len(), 1);
    holds(&issue.say(&repo.viewer, "/crew rules").await, &[&format!("`git log`, by {}", repo.developer.login)]);

    holds(&issue.say(&repo.viewer, "/crew revoke git log").await, &["takes write access"]);
    holds(&issue.say(&repo.developer, "/crew revoke git log").await, &["no longer allowed"]);
    holds(&repo.start_fix().await.card().await, &["git log -1"]);
}
