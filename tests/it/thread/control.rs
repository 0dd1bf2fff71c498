//! Who can pause the crew in a thread, and what ends its work there.

use std::rc::Rc;

use reqwest::Method;
use serde_json::Value;

use super::{mend, quick_fix};
use crate::support::gitea;
use crate::support::host::Kind;
use crate::support::project::PYTHON;
use crate::support::reply::{Hold, ask_user, report_done};
use crate::support::repo::Repo;
use crate::support::scenario::{Running, Scenario};
use crate::support::util::{holds, until};

on_each_forge!(lifting_a_hold_takes_write_access);
on_one_forge!(a_locked_thread_stops_the_spending);

async fn lifting_a_hold_takes_write_access(kind: Kind) {
    let Running { repo, mut bot, model } = Scenario::new(kind, quick_fix()).polled().start().await;
    let issue = repo.open_issue(&repo.maintainer, "add() subtracts", "").await;
    issue.label(&repo.maintainer, "crew:hold").await;
    issue.comment(&repo.maintainer, "/crew fix").await;
    issue.reply_containing("On hold").await;
    bot.kill().await;
    repo.label(&repo.developer, issue.id, "crew:hold", false).await;
    repo.demote(&repo.developer).await;

    bot.serve().await;

    holds(&issue.reply_containing("The hold stays").await, &[&repo.developer.login]);
    assert!(issue.labels().await.contains(&"crew:hold".into()) && model.requests().is_empty());
    repo.label(&repo.maintainer, issue.id, "crew:hold", false).await;
    issue.card().await;
}

async fn a_locked_thread_stops_the_spending(kind: Kind) {
    let Running { repo, model, .. } = &Scenario::new(kind, [ask_user("Which sign?"), mend()]).start().await;
    let issue = repo.start_fix().await;
    issue.reply_containing("Which sign?").await;
    repo.lock(issue.id.number).await;

    issue.comment(&repo.owner, "Plus.").await;

    issue.reply_containing("The thread is locked").await;
    assert_eq!(model.requests().len(), 1);
}

#[tokio::test]
#[ignore = "needs Gitea and bubblewrap"]
async fn a_deleted_thread_stops_the_spending() {
    let (hold, on_gitea) = (Hold::default(), Rc::new(gitea::Repo::new(PYTHON).await));
    let repo = Repo::on_gitea(on_gitea.clone(), PYTHON).await;
    let Running { repo, mut bot, model } =
        Scenario::new(Kind::Gitea, [mend(), report_done().held(&hold)]).start_in(repo).await;
    let issue = repo.start_fix().await;
    hold.reached().await;
    on_gitea.owner.call(Method::DELETE, &format!("/issues/{}", issue.id.number), Value::Null).await;

    bot.restart().await;

    until("its end", async || bot.events("run_ended").await.pop().ok_or(String::new())).await;
    holds(&bot.events("run_ended").await[0].to_string(), &["deleted or moved"]);
    assert_eq!(model.requests().len(), 2);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_label_counts_though_github_lists_it_late() {
    let Running { repo, .. } = &Scenario::new(Kind::Github, super::quick_fix()).start().await;
    let issue = repo.open_issue(&repo.developer, "add() subtracts", "").await;
    issue.settle().await;
    repo.fake().world().quirks.late_events = 2;

    issue.label(&repo.developer, "crew").await;

    issue.card().await;
}
