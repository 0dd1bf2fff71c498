//! From an idea to a working repository.

use std::collections::{BTreeMap, HashSet};

use insta::assert_snapshot;
use regex::Regex;
use serde_json::Value;
use tokio::sync::mpsc;

use crate::support::bot::{Bot, Database};
use crate::support::crew::{Crew, GROWN, IDEA, Task};
use crate::support::host::{Issue, Kind, Number};
use crate::support::reply::{Hold, report_blocked};
use crate::support::repo::{Repo, Thread};
use crate::support::scenario::{Running, Scenario};
use crate::support::util::{holds, steady, until};
use crate::support::wire::{catcher, redeliver};

pub(super) const AUTOPILOT: &str = "test = 'sh test.sh'\nautonomy = 'autopilot'\n[plan]\npromotion = 'automatic'\n";
pub(super) const AUTOPILOT_BY_TASK: &str =
    "test = 'sh test.sh'\nautonomy = 'autopilot'\n[plan]\npromotion = 'automatic'\ndelivery = 'task'\n";

/// Answers the creative, and gives the three approvals.
async fn plan_it(repo: &Repo) -> Thread {
    let issue = repo.open_issue(&repo.developer, "Split bills", IDEA).await;
    issue.label(&repo.developer, "crew:plan").await;
    issue.reply_containing("Who pays the odd cent?").await;
    issue.reply_containing("### The creative has a question").await;
    issue.comment(&repo.developer, "The last one pays it.").await;
    for (by, id) in [(&repo.developer, "a1"), (&repo.developer, "a2"), (&repo.maintainer, "a3")] {
        holds(&issue.card().await, &[&format!("/crew approve {id}")]);
        if id == "a3" {
            issue.reply_containing("finds 1 threat").await;
            holds(&issue.say(&repo.developer, "/crew approve a3").await, &["takes a maintainer"]);
            assert!(repo.branches().await.is_empty() && repo.issues().await.len() == 3);
        }
        issue.comment(by, &format!("/crew approve {id}")).await;
    }
    issue
}

/// Approves the card of each of the plan's children from the plan's own issue, and merges each pull request, until the
/// plan's thread has these words.
pub(super) async fn see_it_through(repo: &Repo, plan: &Thread, words: &str) -> String {
    let (mut answered, mut merged) = (HashSet::new(), HashSet::new());
    let card_to_answer = Regex::new(r"to answer the card of #(\d+): `(/crew approve a\d+)`").unwrap();
    loop {
        // Each step has the whole of a test's patience.
        let end = until(words, async || {
            let replies = plan.replies().await;
            if let Some(found) = replies.iter().find(|reply| reply.body.contains(words)) {
                return Ok(Some(found.text()));
            }
            for pull in repo.pull_requests().await.into_iter().filter(|pull| !pull.merged) {
                if merged.insert(pull.number) {
                    repo.merge(pull.number).await;
                    return Ok(None);
                }
            }
            for found in replies.iter().take(1).flat_map(|overview| card_to_answer.captures_iter(&overview.body)) {
                let its_own = repo.thread(found[1].parse().unwrap(), false).replies().await;
                let mut cards = replies.iter().chain(&its_own).filter(|it| it.body.starts_with("### Approval needed"));
                if cards.any(|card| card.body.contains(&found[2])) && answered.insert(found[2].to_owned()) {
                    plan.comment(&repo.maintainer, &found[2]).await;
                    return Ok(None);
                }
            }
            Err(replies.iter().map(|it| format!("---\n{:.3000}\n", it.body)).collect())
        });
        if let Some(end) = end.await {
            return end;
        }
    }
}

pub(super) async fn issue_titled(repo: &Repo, title: &str) -> Thread {
    let find = async || repo.issues().await.into_iter().find(|it| it.title == title).ok_or_else(String::new);
    repo.thread(until(title, find).await.number, false)
}

/// Nothing is there twice, and the default branch works by its own instructions.
async fn check(repo: &Repo, plan: &Thread) {
    let is_closed = |it: &Issue| !it.is_open || it.number == plan.id.number;
    let issues = until("the backlog to be closed", async || match repo.issues().await {
        issues if issues.iter().all(is_closed) => Ok(issues),
        issues => Err(format!("{issues:#?}")),
    });
    let titles: Vec<_> = issues.await.into_iter().map(|it| it.title).collect();
    let tasks = ["Write t1", "Write t2", "Write t3", "Write t4"];
    assert_eq!(titles, [&["Split bills", "Split a bill", "See the shares"], &tasks[..], &["Bills"]].concat());
    assert_eq!(repo.pull_requests().await.iter().map(|pull| pull.merged).collect::<Vec<_>>(), [true]);
    let replies = plan.replies().await;
    assert_eq!(replies.iter().map(|it| it.body.lines().last()).collect::<HashSet<_>>().len(), replies.len());

    let clone = repo.checkout(&["trunk"]).await;
    clone.git(&["checkout", "origin/trunk"]);
    let tested = std::process::Command::new("sh").arg("test.sh").current_dir(clone.path()).output().unwrap();
    assert!(tested.status.success() && tested.stdout.ends_with(b"1..6\n"), "{tested:?}");
}

async fn an_idea_becomes_a_working_repository(kind: Kind) {
    let holds_up = [Hold::default(), Hold::default()];
    let held = holds_up.clone();
    let script = Crew::new().but(move |request, usual| Some(usual.held(held.get(request.task()? - 1)?)));
    let Running { repo, bot, model } = &Scenario::new(kind, script).project(&[]).start().await;
    let plan = plan_it(repo).await;

    holds(
        &issue_titled(repo, "Write t4").await.say(&repo.developer, "/crew fix").await,
        &["belongs to the plan in #1"],
    );
    for hold in &holds_up {
        hold.reached().await;
    }
    holds_up.iter().for_each(Hold::release);
    holds(&plan.card().await, &["Write t4", "2 of 2 criteria hold"]);
    assert_eq!(repo.branches().await, ["trunk"]);
    let end = see_it_through(repo, &plan, "has been carried out").await;

    holds(&end, &["2 of 3 rules", "**R3** (no test of it has passed)", "> Run `sh test.sh`."]);
    check(repo, &plan).await;
    for issue in repo.issues().await.iter().filter(|it| it.number != plan.id.number && it.title != "Write t4") {
        assert!(repo.thread(issue.number, false).replies().await.is_empty(), "{}", issue.title);
    }
    holds(
        &repo.file("trunk", ".crew/config.toml").await,
        &["test = \"sh test.sh\"", "# image = \"debian:12\"", "memory_mib = 512"],
    );
    holds(&repo.file("trunk", "docs/plans/decisions.md").await, &["Whole cents", "The last one pays it."]);
    holds(&repo.pull_requests().await[0].body, &["Write t3", "✅ **S2.1** See the shares works.", "`checks_t3`"]);
    for agent in ["developer", "reviewer"] {
        let seen = model.requests().into_iter().find(|it| it.agent() == agent && it.task() == Some(3)).unwrap().text();
        let plans = [
            "As a diner",
            "R1: The shares add up",
            "t1: prints 1",
            "Count cents.",
            "The last one pays it.",
            "only digits",
            "must not break:\n- R2",
        ];
        holds(&seen, &plans);
    }
    if kind == Kind::Gitea {
        plan.reply_containing("✅ **Done**").await;
        let thread: Vec<_> = plan.replies().await.iter().map(|it| it.text()).filter(|it| !it.contains("🛡️")).collect();
        let run = bot.runs().await[0]["run"].as_str().unwrap().to_owned();
        // Two tasks are built at once, and either may be stacked first.
        let either = Regex::new(r"\*\*Write t[12]\*\*: Adds t[12]").unwrap();
        let text = steady(&thread.join("\n\n-----\n\n"), &run);
        let text = text.replace(&repo.pull_requests().await[0].branch, "BRANCH");
        assert_snapshot!("thread", either.replace_all(&text, "**Write tN**: Adds tN"));
    } else {
        let world = repo.fake().world();
        let parents: Vec<_> =
            world.projects[0].topics.iter().filter(|it| it.pull.is_none()).map(|it| it.parent).collect();
        assert_eq!(parents, [0, 1, 1, 2, 3, 2, 3, 1]);
        let backlog = || world.projects[0].topics.iter().filter(|it| it.pull.is_none()).skip(1);
        assert!(world.projects[0].milestones.len() == 1 && backlog().all(|it| it.milestone == Some(1)));
        let waiting = backlog().filter(|it| !it.blockers.is_empty()).map(|it| (it.number, it.blockers.clone()));
        assert_eq!(Vec::from_iter(waiting), [(6, vec![4]), (7, vec![5, 6])]);
        println!("{kind:?} writes: {}", world.requests.iter().filter(|it| it.method != "GET").count());
    }
}

#[tokio::test]
#[ignore = "needs Gitea and bubblewrap"]
async fn slow_an_idea_becomes_a_working_repository_on_gitea() {
    an_idea_becomes_a_working_repository(Kind::Gitea).await;
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn slow_an_idea_becomes_a_working_repository_on_gitlab() {
    an_idea_becomes_a_working_repository(Kind::Gitlab).await;
}

/// The bot keeps to GitHub's 80 writes a minute, so this mostly waits.
#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn slow_an_idea_becomes_a_working_repository_on_github() {
    an_idea_becomes_a_working_repository(Kind::Github).await;
}

/// It is killed before or after each issue is opened, and at every few other writes, calls to the model included.
async fn survives(kind: Kind, database: Database, first: usize) {
    let ((tap, mut tapped), (webhook, caught)) = (mpsc::unbounded_channel(), catcher().await);
    let scenario = Scenario::new(kind, Crew::new().script()).project(&[]).database(database);
    let Running { repo, mut bot, .. } = scenario.tapped(tap).webhook(webhook).start().await;
    let (url, mut kills, mut opened, mut moments) = (bot.webhook_url(), BTreeMap::new(), 0, [first; 2]);
    let killing = async {
        let mut interrupted = Vec::new();
        while let Some(passing) = tapped.recv().await {
            let opens = passing.line.starts_with("POST") && passing.line.ends_with("/issues");
            opened += usize::from(opens);
            let moment = &mut moments[usize::from(passing.line.ends_with("/completions"))];
            *moment += 1;
            // For each issue: before the request, after it, and not at the try that follows.
            let is_due = if opens { opened % 3 != 2 && (opened == 1 || passing.served) } else { *moment % 13 == 0 };
            // The writes that each start sends side by side may be just as many as lie between two kills, and would
            // then never end.
            let is_stuck = is_due && !opens && interrupted.ends_with(&[passing.line.clone(), passing.line.clone()]);
            if is_stuck {
                interrupted.clear();
            }
            if !is_due || is_stuck || has_died_twice(&bot).await {
                passing.let_through();
                continue;
            }
            interrupted.push(passing.line.clone());
            *kills.entry(passing.line.rsplit('/').next().unwrap().replace(char::is_numeric, "")).or_insert(0) += 1;
            bot.kill().await;
            bot.lose_caches().await;
            // Each start counts its writes from nought, so dozens of starts in a minute would pass GitHub's limit.
            if kind == Kind::Github {
                tokio::time::sleep(std::time::Duration::from_secs(3)).await;
            }
            bot.serve().await;
        }
    };
    let playing = async {
        let plan = plan_it(&repo).await;
        see_it_through(&repo, &plan, "has been carried out").await;
        check(&repo, &plan).await;
    };
    tokio::select! {
        () = playing => {}
        _ = async { tokio::join!(killing, redeliver(caught, url)) } => unreachable!(),
    }
    println!("{kind:?}, {database:?}: {kills:?}");
    assert!(kills["issues"] >= 4 && kills["completions"] >= 2 && kills.values().sum::<usize>() >= 20, "{kills:?}");
}

/// A third death at one step would rightly fail a run.
async fn has_died_twice(bot: &Bot) -> bool {
    for run in bot.runs().await.iter().filter(|run| run["status"] != "done") {
        let log = bot.log_of(run).await;
        let is_attempt = |it: &&Value| {
            ["interrupted", "action_allowed", "model_requested", "workspace_restored"]
                .contains(&it["type"].as_str().unwrap())
                || it["step"] == "child_changed"
                || it["step"] == "issue_toggled"
                || it["type"] == "agent_told"
        };
        if log.iter().rev().take_while(is_attempt).filter(|it| it["type"] == "interrupted").count()
            > usize::from(run["kind"] == "plan")
        {
            return true;
        }
    }
    false
}

#[tokio::test]
#[ignore = "needs Gitea, PostgreSQL and bubblewrap"]
async fn slow_a_plan_survives_kills_on_gitea() {
    survives(Kind::Gitea, Database::Postgres, 0).await;
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn slow_a_plan_survives_kills_on_github_and_gitlab() {
    survives(Kind::Github, Database::Sqlite, 4).await;
    survives(Kind::Gitlab, Database::Sqlite, 8).await;
}

#[tokio::test]
#[ignore = "needs Gitea, PostgreSQL and bubblewrap"]
async fn slow_twenty_tasks_on_four_workers() {
    const MODULES: [&str; 5] = ["core", "cli", "web", "store", "mail"];
    let after = |number| -> &[usize] {
        match number {
            6..=9 => &[1],
            10 => &[3],
            11 => &[10, 2],
            16 => &[6, 12],
            20 => &[16, 19],
            _ => &[],
        }
    };
    let tasks: Vec<Task> = (1..=20).map(|number| (number, MODULES[number % 5], after(number))).collect();
    let script = Crew { parallelism: 3, ..Crew::grown(&tasks) }.but(|request, _| {
        let gives_up = request.task() == Some(3) && request.agent() == "developer";
        match request.turn() {
            0 if gives_up => Some(report_blocked("It cannot be done.")),
            1 if gives_up => Some(Crew::work_on(3, &[])),
            _ => None,
        }
    });
    let scenario = Scenario::new(Kind::Gitea, script).project(&GROWN).file(".crew/config.toml", AUTOPILOT_BY_TASK);
    let Running { repo, bot, .. } = &scenario.database(Database::Postgres).configure("workers = 4").start().await;
    let plan = repo.open_issue(&repo.developer, "Split bills", &format!("{IDEA}\n\n/crew plan")).await;
    for id in ["a1", "a2"] {
        let card = plan.card().await;
        assert_eq!(card.contains("more than the usual 2"), id == "a2");
        plan.reply_containing(if id == "a2" { "finds 1 threat" } else { "" }).await;
        plan.comment(&repo.maintainer, &format!("/crew approve {id}")).await;
    }

    // All but the blocked task and the two that depend on it.
    holds(&see_it_through(repo, &plan, "18 of 21 pull requests merged").await, &["It cannot be done."]);
    let started =
        async || bot.log_of(&bot.runs().await[0]).await.into_iter().filter(|it| it["step"] == "child_started");
    assert!(started().await.all(|it| it["job"] != "T10" && it["job"] != "T11"));
    plan.comment(&repo.developer, "/crew retry").await;
    holds(&see_it_through(repo, &plan, "has been carried out").await, &["21 pull requests merged"]);

    // From the children's own logs, and not from what the plan believes.
    let mut spans = BTreeMap::new();
    for run in bot.runs().await.iter().filter(|run| run["title"].as_str().unwrap().starts_with("Write t")) {
        let log = bot.log_of(run).await;
        let at = |fits: &dyn Fn(&Value) -> bool| -> Vec<jiff::Timestamp> {
            log.iter().filter(|it| fits(it)).map(|it| it["at"].as_str().unwrap().parse().unwrap()).collect()
        };
        let starts = at(&|it| it["type"] == "run_started" || it["type"] == "retry_requested");
        let at_work: Vec<_> = starts.into_iter().zip(at(&|it| it["type"] == "run_ended")).collect();
        let (number, merged) =
            (run["title"].as_str().unwrap()[7..].parse::<usize>().unwrap(), at(&|it| it["state"] == "merged")[0]);
        assert!(spans.insert(number, (at_work, merged)).is_none(), "T{number} was claimed twice");
        assert_eq!(log.iter().filter(|it| it["type"] == "published").count(), 1);
    }
    assert_eq!(spans.len(), 20);
    let mut most = 0;
    for (number, module, after) in &tasks {
        for (start, _) in &spans[number].0 {
            assert!(after.iter().all(|it| spans[it].1 <= *start), "T{number} started early");
            let is_at_work = |it: &&Task| spans[&it.0].0.iter().any(|(from, to)| from <= start && start < to);
            assert_eq!(tasks.iter().filter(is_at_work).filter(|it| it.1 == *module).count(), 1);
            most = most.max(tasks.iter().filter(is_at_work).count());
        }
    }
    assert_eq!(most, 3);
    assert!(repo.labels(Number { number: plan.id.number, is_pull: false }).await.is_empty());
}
