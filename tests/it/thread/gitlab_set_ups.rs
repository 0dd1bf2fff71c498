//! GitLab projects with pipelines, service accounts and groups.

use super::following::{on_autopilot, opened};
use super::quick_fix;
use crate::support::fake::gitlab::pipelines::{self, Pipeline};
use crate::support::fake::world::DEVELOPER;
use crate::support::host::{Kind, Person};
use crate::support::scenario::{Running, Scenario};
use crate::support::util::holds;

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn the_gates_wait_for_the_merge_requests_pipeline() {
    let Running { repo, .. } = &on_autopilot(Kind::Gitlab, quick_fix()).start().await;
    let earlier = Pipeline { commit: "ab".repeat(20), source: "merge_request_event", ..Pipeline::default() };
    pipelines::add(&mut repo.fake().world(), 0, earlier);
    repo.fake().world().quirks.runs_merge_request_pipelines = true;

    let (pull, _) = opened(repo).await;

    let world = repo.fake().world();
    let [_, its_own] = &world.projects[0].pipelines[..] else { panic!("an external pipeline was made") };
    let checks = world.checks(0, &pull.head);
    assert_eq!([checks["crew/qa"].suite, checks["crew/security"].suite], [its_own.id; 2]);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_service_account_is_not_heard_and_approves_nothing() {
    let settings = "autonomy = 'autopilot'\npulls.independent_approval = true";
    let scenario = Scenario::new(Kind::Gitlab, quick_fix()).file(".crew/config.toml", settings);
    let Running { repo, bot, model } = scenario.start().await;
    let id = repo.fake().world().sign_up("renovate".into());
    repo.fake().world().projects[0].members.insert(id, DEVELOPER);
    repo.fake().world().quirks.service_accounts.insert(id);
    let renovate = Person { id, login: "renovate".into() };
    let issue = repo.open_issue(&repo.developer, "add() subtracts", "").await;
    issue.comment(&renovate, "From a dependency's changelog.").await;
    issue.comment(&renovate, "/crew ask").await;

    issue.comment(&repo.developer, "/crew fix").await;

    issue.reply_containing("**Done.**").await;
    assert!(bot.runs().await.len() == 1 && !model.requests()[0].text().contains("dependency's changelog"));
    let pull = repo.thread(repo.pull_request().await.number, true);
    repo.review(&renovate, pull.id, "").await;
    holds(&pull.say(&repo.maintainer, "/crew merge").await, &["wants an approving review"]);
}

#[tokio::test]
async fn someone_whose_role_gitlab_may_hide_is_not_told_that_they_lack_it() {
    let Running { repo, bot, .. } = Scenario::new(Kind::Gitlab, []).start().await;
    repo.fake().world().quirks.bot_is_in_the_group = Some(false);
    repo.fake().world().quirks.invited_members.insert(repo.developer.id);
    let issue = repo.open_issue(&repo.developer, "A bug", "").await;

    holds(&issue.say(&repo.developer, "/crew stop").await, &["I cannot see that you have a role", "private group"]);
    holds(&issue.say(&repo.viewer, "/crew stop").await, &["takes write access"]);
    holds(&bot.cli(&["doctor"]).await.stdout, &["The bot is no member of the group"]);

    repo.fake().world().quirks.bot_is_in_the_group = Some(true);
    holds(&issue.say(&repo.developer, "/crew stop").await, &["not working on anything"]);
    assert!(!bot.cli(&["doctor"]).await.stdout.contains("no member of the group"));
}
