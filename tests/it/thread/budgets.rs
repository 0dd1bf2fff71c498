//! Budgets, as a thread meets them.

use insta::assert_snapshot;

use super::planning::{AUTOPILOT, see_it_through};
use super::{mend, quick_fix};
use crate::support::crew::{Crew, GROWN, IDEA};
use crate::support::host::Kind;
use crate::support::model::Script;
use crate::support::reply::{read, report_done};
use crate::support::scenario::{Running, Scenario};
use crate::support::util::{holds, steady};

const A_DIME_A_CALL: &str =
    "providers.scripted.models.coder = { input_usd_per_mtok = 0, output_usd_per_mtok = 1000, max_output_tokens = 100 }";

#[tokio::test]
#[ignore = "needs Gitea and bubblewrap"]
async fn a_run_pauses_with_its_work_and_only_a_maintainer_resumes_it_within_the_maximum() {
    let reading = (0..9).map(|turn| read(&format!("{turn}.txt")));
    let script = Script::new([mend()].into_iter().chain(reading).chain([report_done()]));
    let scenario = Scenario::new(Kind::Gitea, script).configure(A_DIME_A_CALL).configure("max_budget_usd = 8");
    let Running { repo, bot, model } = &scenario.start().await;
    let (issue, developer) = (repo.open_issue(&repo.developer, "add() subtracts", "").await, &repo.developer);
    holds(&issue.say(developer, "/crew fix budget=6").await, &["above $5.00 takes a maintainer"]);
    holds(&issue.say(developer, "/crew fix budget=lots").await, &["couldn't read an option"]);

    issue.comment(developer, "/crew fix Budget=$1").await;
    issue.reply_containing("The run is paused").await;

    assert_eq!(model.requests().len(), 9, "the tenth dime is kept for the review");
    holds(&issue.say(developer, "/crew budget 2").await, &["takes a maintainer"]);
    holds(&issue.say(&repo.maintainer, "/crew budget 9").await, &["allows at most $8.00"]);
    holds(&issue.say(developer, "/crew budget people").await, &["takes an owner"]);
    holds(&issue.say(&repo.owner, "/crew budget people").await, &["| $0.90 | $0.90 | 9 |"]);
    holds(&issue.say(&repo.maintainer, "/crew budget").await, &["Nothing that you asked for"]);
    issue.say(developer, "/crew budget").await;
    let thread: Vec<_> = issue.replies().await.iter().map(|it| it.text()).collect();
    assert_snapshot!(steady(&thread.join("\n\n---\n\n"), &bot.run_id().await));

    holds(&issue.say(&repo.maintainer, "/crew budget 2").await, &["to $2.00. The run that it had paused goes on."]);
    holds(&issue.card().await, &["+    return a + b"]);
    assert_eq!(model.requests().len(), 12);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn raising_the_repositorys_budget_resumes_all_that_it_paused() {
    let scenario = Scenario::new(Kind::Github, quick_fix()).file(".crew/config.toml", "budgets.day_usd = 0.1");
    let Running { repo, model, bot: _bot } =
        &scenario.configure(A_DIME_A_CALL).configure("budgets.month_usd = 0.75").start().await;
    let issues = [repo.start_fix().await, repo.start_fix().await];
    for issue in &issues {
        holds(&issue.reply_containing("The run is paused").await, &["the repository's budget for today"]);
    }
    assert_eq!(model.requests().len(), 1);

    holds(&issues[0].say(&repo.maintainer, "/crew budget 5").await, &["The 2 runs that it had paused go on."]);

    for issue in &issues {
        issue.card().await;
    }
    let third = repo.start_fix().await;
    let pause = third.reply_containing("The run is paused").await;
    assert!(pause.contains("the installation's budget for this month") && !pause.contains("0.75"), "{pause}");
    holds(&third.say(&repo.maintainer, "/crew budget 50").await, &["only the operator"]);
    assert_eq!(model.requests().len(), 7);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_budget_in_a_plans_thread_raises_the_one_that_paused_its_tasks() {
    let settings = format!("areas.development.day_usd = 0.1\n{AUTOPILOT}");
    let scenario =
        Scenario::new(Kind::Gitlab, Crew::grown(&[(1, "core", &[]), (2, "cli", &[1])]).script()).project(&GROWN);
    let Running { repo, bot: _bot, .. } =
        &scenario.file(".crew/config.toml", &settings).configure(A_DIME_A_CALL).start().await;
    let (plan, by) = (repo.open_issue(&repo.developer, "Split bills", IDEA).await, &repo.maintainer);
    plan.comment(by, "/crew plan").await;
    for id in ["a1", "a2"] {
        plan.card().await;
        plan.comment(by, &format!("/crew approve {id}")).await;
    }
    plan.reply_containing("Of today's development budget").await;

    plan.comment(by, "/crew budget 3").await;

    plan.reply_containing("I have set today's development budget to $3.00. The run that it had paused goes on.").await;
    see_it_through(repo, &plan, "has been carried out").await;
}
