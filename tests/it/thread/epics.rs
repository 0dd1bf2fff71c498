//! A plan's tasks come together, and its product is used, before anyone is asked.

use serde_json::json;

use super::planning::{AUTOPILOT, issue_titled, see_it_through};
use crate::support::crew::{Crew, GROWN, IDEA, WALK};
use crate::support::host::Kind;
use crate::support::model::{Request, Script};
use crate::support::reply::{Hold, ask_user, call, report_done, run, write};
use crate::support::repo::{Repo, Thread};
use crate::support::scenario::{Running, Scenario};
use crate::support::util::holds;

const SUPERVISED: &str = "test = 'sh test.sh'\n[plan]\npromotion = 'automatic'\n";

async fn with_the_settings(settings: &str, script: Script, further_files: &[(&str, &str)]) -> Running {
    let files = [&GROWN[..], further_files].concat();
    Scenario::new(Kind::Gitlab, script).project(&files).file(".crew/config.toml", settings).start().await
}

async fn approved_plan(repo: &Repo, title: &str) -> Thread {
    let plan = repo.open_issue(&repo.developer, title, &format!("{IDEA}\n\n/crew plan")).await;
    for id in ["a1", "a2"] {
        holds(&plan.card().await, &[id]);
        plan.comment(&repo.maintainer, &format!("/crew approve {id}")).await;
    }
    plan
}

fn is_a_repair(request: &Request) -> bool {
    request.text().contains("This task is F1,")
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn tasks_that_break_together_and_a_story_that_does_not_work_never_reach_a_card() {
    let second_task = Hold::default();
    let held = second_task.clone();
    // T1 renames what T2 begins to use. Each passes alone.
    let script = Crew::grown(&[(1, "core", &[]), (2, "cli", &[])]).but(move |request, usual| {
        let uses = |name: &str| write("tests/total.sh", &format!(". ./src/sum.sh\n{name}\n"));
        let was_repaired = request.text().contains("Last tried with the result failed");
        Some(match (request.agent().as_str(), request.task(), request.turn()) {
            ("developer", Some(1), 0) => usual.and(write("src/sum.sh", "total() { true; }\n")),
            ("developer", Some(2), 0) => usual.and(uses("add_up")),
            ("developer", Some(2), 1) => usual.held(&held),
            ("developer", Some(2), 2) => uses("total"),
            ("developer", None, 0) if is_a_repair(request) => Crew::work_on(9, &[]),
            ("acceptance tester", _, 0) if !was_repaired => run("sh test.sh"),
            ("acceptance tester", _, 1) if !was_repaired => Crew::report_of_a_walk(request, "failed"),
            ("developer", None, 0) => Crew::work_on(8, &[]),
            _ => usual,
        })
    });
    let Running { repo, model, mut bot } =
        with_the_settings(SUPERVISED, script, &[("src/sum.sh", "add_up() { true; }\n")]).await;
    let plan = approved_plan(&repo, "Split bills").await;
    second_task.reached().await;
    plan.reply_containing("1 of 2 tasks built").await;
    // The stack is on no branch, and has to outlast its mirror.
    bot.kill().await;
    bot.lose_caches().await;
    bot.serve().await;
    second_task.release();

    let card = plan.card().await;

    holds(&card, &["Write t1", "Write t2", "Make “Split a bill” work", "2 of 2 criteria hold"]);
    let told =
        model.requests().into_iter().find(|it| it.task() == Some(2) && it.agent() == "developer" && it.turn() == 2);
    holds(&told.unwrap().last(), &["tests/total.sh"]);
    holds(&model.requests().into_iter().find(is_a_repair).unwrap().text(), &["There is no such command."]);
    for (title, label) in [("Split a bill", "crew:story"), ("Write t1", "crew:task"), ("Bills", "crew:epic")] {
        assert_eq!(issue_titled(&repo, title).await.labels().await, [label]);
    }
    assert_eq!(repo.branches().await, ["trunk"]);

    plan.comment(&repo.developer, "/crew approve all").await;
    let pull = repo.pull_request().await;
    plan.reply_containing("to review and merge").await;
    holds(&plan.say(&repo.maintainer, "/crew merge").await, &[&format!("in !{}", pull.number)]);
    let clone = repo.checkout(&["trunk", &pull.branch]).await;
    let subjects = clone.git(&["log", "--reverse", "--format=%s", &format!("origin/trunk..origin/{}", pull.branch)]);
    holds(&subjects, &["Add the plan's documents\nWrite t1\nWrite t2\nMake “", "Test the stories again"]);
    holds(&repo.file(&pull.branch, "tests/total.sh").await, &["total"]);
    holds(&repo.file(&pull.branch, WALK).await, &["walks"]);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn slow_a_tasks_question_is_answered_in_the_plans_issue_and_a_second_plan_amends_the_first() {
    let crew = Crew::grown(&[(1, "core", &[]), (2, "cli", &[1])]);
    let later = Crew::grown(&[(3, "core", &[]), (4, "cli", &[3])]);
    let (mut backlog, execution) = (later.backlog(), later.plan());
    (backlog["stories"][0]["rules"], backlog["stories"][1]["rules"]) = (json!(["R4"]), json!(["R4"]));
    let script = crew.but(move |request, usual| {
        let is_later = request.text().contains("Split by weight");
        let rule = json!({ "id": "R4", "text": "Who eats more pays more.", "replaces": "R1" });
        Some(match (request.agent().as_str(), request.task(), request.turn()) {
            ("developer", Some(1), 0) => ask_user("Which shell?"),
            ("developer", Some(1), 1) => Crew::work_on(1, &[]),
            ("developer", Some(1), _) => report_done(),
            ("creative", ..) if is_later => {
                call("submit_brief", json!({ "title": "Split by weight", "need": "Fairness.", "rules": [rule] }))
            }
            ("product owner", ..) if is_later => call("write_backlog", backlog.clone()),
            ("dev lead", ..) if is_later => call("submit_plan", execution.clone()),
            ("reviewer", Some(task), _) if is_later => {
                let rules =
                    json!([{ "rule": "R4", "path": format!("tests/t{task}.sh"), "test": format!("checks_t{task}") }]);
                call("submit_verdict", json!({ "verdict": "approved", "summary": "It works.", "rules": rules }))
            }
            _ => usual,
        })
    });
    let Running { repo, model, bot } =
        &with_the_settings(AUTOPILOT, script, &[("docs/plans/brief.md", "Ours.\n")]).await;
    let first = approved_plan(repo, "Split bills").await;
    holds(&first.reply_containing("### The developer has a question").await, &["For **Write t1**"]);
    first.comment(&repo.developer, "Any POSIX shell.").await;
    see_it_through(repo, &first, "has been carried out").await;
    holds(&repo.file("trunk", "docs/plans/decisions.md").await, &["Which shell?", "Any POSIX shell."]);

    let second = approved_plan(repo, "Split by weight").await;
    see_it_through(repo, &second, "has been carried out").await;

    let architect = model.requests().into_iter().rfind(|it| it.agent() == "architect").unwrap();
    holds(&architect.text(), &["Earlier plans have built", "Count cents.", "Take only digits."]);
    let rules = repo.file("trunk", "docs/plans/rules.md").await;
    holds(&rules, &["**R2** Each share", "**R4** Who eats more", "R1, replaced by R4"]);
    assert_eq!(repo.file("trunk", "docs/plans/brief.md").await, "Ours.\n");
    let clone = repo.checkout(&["trunk"]).await;
    assert_eq!(clone.git(&["ls-tree", "-r", "--name-only", "origin/trunk"]).matches("architecture.md").count(), 1);
    holds(&bot.cli(&["report"]).await.stdout, &["Split by weight", "2 of 2", "1 of 1"]);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn neither_an_approval_nor_a_merge_overtakes_words_to_the_planners() {
    let hold = Hold::default();
    let held = hold.clone();
    let script = Crew::grown(&[(1, "core", &[]), (2, "cli", &[])]).but(move |request, _| {
        request.last().contains("Wait for").then(|| call("reply", json!({ "text": "I cannot." })).held(&held))
    });
    let Running { repo, bot: _bot, .. } = &with_the_settings(SUPERVISED, script, &[]).await;
    let plan = approved_plan(repo, "Split bills").await;
    plan.card().await;

    holds(&plan.say(&repo.developer, "/crew approve all\nWait for the release.").await, &["Not approved"]);
    hold.release();
    plan.reply_containing("I cannot.").await;
    assert!(repo.pull_requests().await.is_empty());
    plan.comment(&repo.developer, "Nice work, thanks!\n/crew approve all").await;

    let opened = repo.pull_request().await;
    plan.reply_containing("to review and merge").await;
    let pull = repo.thread(opened.number, true);
    repo.report_check(&opened.head, "lint", "pending", "").await;
    holds(&pull.say(&repo.maintainer, "/crew merge when green").await, &["I will merge"]);
    issue_titled(repo, "Split a bill").await.comment(&repo.developer, "Wait for the name.").await;
    pull.reply_containing("The merge is called off").await;
}
