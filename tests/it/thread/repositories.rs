//! Repositories that are not as tidy as the story's.

use reqwest::Method;
use serde_json::json;

use super::{mend, quick_fix};
use crate::support::model::Script;
use crate::support::reply::{Hold, report_done, say};
use crate::support::scenario::{Running, Scenario};
use crate::support::util::holds;

#[tokio::test]
#[ignore = "needs Gitea and bubblewrap"]
async fn broken_settings_are_reported_and_a_retry_reads_them_again() {
    let scenario = Scenario::new(quick_fix()).file(".crew/config.toml", "[permissions]\ndney = [\"curl\"]\n");
    let Running { repo, model, .. } = &scenario.start().await;
    let issue = repo.start_fix().await;

    holds(&issue.reply_containing("The run failed").await, &["origin `code`", ".crew/config.toml", "dney", "`deny`"]);
    assert!(model.requests().is_empty());

    repo.push("trunk", &[(".crew/config.toml", "\u{feff}[permissions]\r\ndeny = [\"curl\"]\r\n")]).await;
    issue.comment(&repo.developer, "/crew retry").await;
    issue.card().await;
}

#[tokio::test]
#[ignore = "needs Gitea"]
async fn an_empty_repository_is_named_as_such() {
    let Running { repo, .. } = &Scenario::new([]).project(&[]).start().await;
    holds(&repo.start_fix().await.reply_containing("The run failed").await, &["has no commits yet"]);
}

#[tokio::test]
#[ignore = "needs Gitea and bubblewrap"]
async fn a_run_goes_on_through_a_rename_and_onto_a_branch_with_an_odd_name() {
    let (hold, branch) = (Hold::default(), "fix/größe#2@(x)");
    let Running { repo, bot, .. } = Scenario::new([mend().held(&hold), report_done()]).start().await;
    repo.push(branch, &[("only-here.txt", "x")]).await;
    repo.owner.call(Method::PATCH, "", json!({ "default_branch": branch })).await;
    let issue = repo.start_fix().await;
    hold.reached().await;

    repo.owner.call(Method::PATCH, "", json!({ "name": "renamed" })).await;
    hold.release();
    issue.card().await;
    issue.comment(&repo.developer, "/crew approve").await;

    let pull = repo.pull_request().await;
    assert_eq!(pull.base, branch);
    assert_eq!(bot.runs().await[0]["repo"], repo.id.to_string());
    holds(&repo.tree(&pull.branch).await, &["only-here.txt"]);
}

#[tokio::test]
#[ignore = "needs Gitea and bubblewrap"]
async fn doctor_passes_a_sound_set_up_and_names_a_missing_right() {
    let script = Script::from_fn(|_| say("ok"));
    let Running { repo, bot, .. } = Scenario::new(script).start().await;
    bot.cli(&["doctor"]).await.says(0, &["Database", "Model", "Sandbox", "Forge work"]);

    let path = format!("/collaborators/{}", repo.bot.login);
    repo.owner.call(Method::PUT, &path, json!({ "permission": "write" })).await;
    bot.cli(&["doctor"]).await.says(1, &["✗", "Administrator"]);
    holds(&repo.start_fix().await.next_reply().await, &["origin `infra`", "admin"]);
}
