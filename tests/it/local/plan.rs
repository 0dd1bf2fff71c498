//! `run --plan`.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::bot::Output;
use crate::support::crew::{Crew, GROWN, IDEA, TEST};
use crate::support::desk::Desk;
use crate::support::reply::{Hold, call, report_blocked, report_done, write};
use crate::support::terminal::Terminal;
use crate::support::util::holds;

async fn start(desk: &Desk, options: &[&str]) -> Output {
    desk.bot.cli(&[&["run", IDEA, "--plan", "--repo", desk.repo(), "--json"], options].concat()).await
}

/// Answers and approves as a script would, by the plan's id alone. Gives the last line, and the cards on the way.
async fn see_it_through(desk: &Desk, mut last: Output) -> (Value, Vec<String>) {
    let mut cards = Vec::new();
    while last.code == Some(3) {
        let line = last.last_json();
        let mut resume = vec!["run", "--resume", line["run"].as_str().unwrap(), "--json"];
        match line["action"].as_str() {
            Some(action) => {
                desk.bot.cli(&["approve", resume[2], action]).await.says(0, &["Approved"]);
                cards.push(last.stderr);
            }
            None => resume.extend(["--say", "The last one pays it."]),
        }
        last = desk.bot.cli(&resume).await;
    }
    (last.last_json(), cards)
}

#[tokio::test]
async fn an_idea_becomes_a_branch_of_an_empty_repository() {
    let desk = Desk::with(&[], Crew::new().script()).await;
    let (done, cards) = see_it_through(&desk, start(&desk, &["--autopilot"]).await).await;

    assert_eq!((&done["status"], &done["cost_micros"]), (&"done".into(), &json!(desk.model.requests().len() * 4500)));
    assert_eq!(cards.len(), 3);
    holds(
        &cards.concat(),
        &["R3  A negative bill", "S2  See the shares", "T4  Write t4 (cli, after T2, T3)", "! S1, high:"],
    );
    assert_eq!(
        desk.project.git(&["status", "--porcelain=v2", "--branch"]),
        "# branch.oid (initial)\n# branch.head trunk\n"
    );

    // What is written from the log is what was published.
    desk.project.git(&["checkout", done["branch"].as_str().unwrap()]);
    std::fs::remove_dir_all(desk.project.path().join("docs")).unwrap();
    desk.bot
        .cli(&["documents", done["run"].as_str().unwrap(), "--repo", desk.repo()])
        .await
        .says(0, &["architecture.md"]);
    assert_eq!(desk.project.git(&["status", "--porcelain"]), "");
    let tested = std::process::Command::new("sh").arg("test.sh").current_dir(desk.project.path()).output().unwrap();
    assert!(tested.status.success() && tested.stdout.ends_with(b"1..6\n"), "{tested:?}");
    desk.bot.cli(&["log", done["run"].as_str().unwrap()]).await.says(0, &["handoff_offered creative to product_owner"]);
    desk.bot.cli(&["log", "--verify"]).await.says(0, &["every chain is whole"]);
}

#[tokio::test]
async fn a_plan_on_disk_survives_a_kill_at_each_agent() {
    let agents = [
        "creative",
        "product owner",
        "architect",
        "infra lead",
        "dev lead",
        "appsec engineer",
        "developer",
        "reviewer",
        "infra engineer",
        "acceptance tester",
    ];
    let stops: Vec<_> = agents.iter().map(|_| Hold::default()).collect();
    let held = stops.clone();
    let script = Crew::new()
        .but(move |request, usual| Some(usual.held(&held[agents.iter().position(|it| *it == request.agent())?])));
    let desk = Desk::with(&[], script).await;
    let killed = async |work: std::pin::Pin<&mut dyn Future<Output = ()>>, stop: &Hold| {
        tokio::select! {
            () = work => panic!("it ended early"),
            () = stop.reached() => {}
        }
    };
    killed(std::pin::pin!(async { drop(start(&desk, &["--autopilot"]).await) }), &stops[0]).await;
    let plan = desk.bot.runs().await[0]["run"].as_str().unwrap().to_owned();
    let go_on = async || {
        // A killed process takes a moment to let go of its lock.
        loop {
            match desk.bot.cli(&["run", "--resume", &plan, "--json"]).await {
                busy if busy.stderr.contains("Another forgecrew") => {
                    tokio::time::sleep(Duration::from_millis(50)).await
                }
                output => return see_it_through(&desk, output).await.0,
            }
        }
    };
    for pair in stops.windows(2) {
        pair[0].release();
        killed(std::pin::pin!(async { drop(go_on().await) }), &pair[1]).await;
    }
    stops[agents.len() - 1].release();

    let done = go_on().await;
    assert_eq!((&done["status"], desk.bot.runs().await.len()), (&"done".into(), 10));
    holds(&desk.project.tree(done["branch"].as_str().unwrap()), &["src/t4.sh", "README.md"]);
}

#[tokio::test]
async fn a_bad_artifact_is_refused_with_the_choices_until_the_cap_says_what_is_missing() {
    let crew = Crew::new();
    let (mut cyclic, mut homeless) = (crew.architecture(), crew.plan());
    cyclic["modules"][1]["uses"] = json!(["cli"]);
    homeless["tasks"][1]["module"].take();
    let script = crew.but(move |request, _| match (request.agent().as_str(), request.turn()) {
        ("creative", 1) => {
            Some(call("submit_brief", json!({ "title": " ", "need": "X", "rules": [{ "id": "1", "text": 2 }] })))
        }
        ("architect", 0) => Some(call("submit_architecture", cyclic.clone())),
        ("infra lead", 0) => {
            Some(call("elect_image", json!({ "image": "alpine:3", "why": "Small.", "pull_request": "All." })))
        }
        ("dev lead", 0..3) => Some(call("submit_plan", homeless.clone())),
        _ => None,
    });
    let mut desk = Desk::with(&[], script).await;
    desk.bot.configure("limits.other_iterations = 3");
    let (end, _) = see_it_through(&desk, start(&desk, &[]).await).await;

    let told: String = desk.model.requests().iter().map(|it| it.last() + "\n").collect();
    holds(
        &told,
        &["missing properties 'title'", "At 'rules/0/id'", "At 'rules/0/text': want string", "cycle: cli → core → cli"],
    );
    holds(&told, &["You elect `alpine:3`, which is no candidate. Choose from: `debian:12`, `debian:13`."]);
    assert_eq!((&end["status"], &end["origin"]), (&"blocked".into(), &"model".into()));
    let missing = [
        "cap of 3",
        "Still missing from the dev lead: the execution plan.",
        "T2 has no module. Choose from `cli`, `core`.",
    ];
    holds(end["reason"].as_str().unwrap(), &missing);
    assert!(desk.branches().is_empty());

    let again = desk.bot.cli(&["run", "--resume", end["run"].as_str().unwrap(), "--json"]).await;
    again.says(3, &["Carry out this plan?"]);
    desk.bot.cli(&["deny", end["run"].as_str().unwrap(), "--resume"]).await.says(1, &["did not approve the plan"]);
    assert!(desk.branches().is_empty() && desk.bot.runs().await.iter().all(|it| it["kind"] != "fix"));
}

#[tokio::test]
async fn a_scaffold_that_fails_goes_to_a_developer_and_then_needs_an_approval_of_its_own() {
    let crew = Crew { tasks: vec![(1, "core", &[]), (2, "cli", &[])], ..Crew::new() };
    let mut plan = crew.plan();
    plan["scaffold"]["files"][0]["text"] = "echo 'FAILED: no runner'; exit 1\n".into();
    let script = crew.but(move |request, _| match (request.agent().as_str(), request.task(), request.turn()) {
        ("dev lead", ..) => Some(call("submit_plan", plan.clone())),
        ("developer", None, 0) => Some(write("test.sh", TEST)),
        ("developer", None, _) => Some(report_done()),
        ("reviewer", Some(1), 0) => Some(call("submit_verdict", json!({ "verdict": "approved", "summary": "Fine." }))),
        ("infra engineer", _, 1) => {
            Some(call("report_done", json!({ "summary": "Runs.", "tried": ["docker build ."] })))
        }
        _ => None,
    });
    let desk = Desk::with(&[], script).await;
    let (done, cards) = see_it_through(&desk, start(&desk, &["--autopilot"]).await).await;

    assert_eq!((&done["status"], cards.len()), (&"done".into(), 4));
    holds(&cards[3], &["always needs a maintainer's approval: `.crew/config.toml`"]);
    let told: String = desk.model.requests().iter().map(|it| it.last() + "\n").collect();
    holds(&told, &["FAILED: no runner", "`rules` has no entry for R1", "that you have not run with success"]);
}

#[tokio::test]
async fn a_small_feature_is_planned_at_a_terminal_and_a_blocked_task_holds_up_only_its_own() {
    let script = Crew::grown(&[(1, "core", &[]), (3, "core", &[1]), (2, "cli", &[])]).but(|request, _| {
        match (request.agent().as_str(), request.task(), request.turn()) {
            ("developer", Some(1), 0) => Some(report_blocked("Which shell?")),
            ("developer", Some(1), 1) => Some(Crew::work_on(1, &[])),
            _ => None,
        }
    });
    let desk = Desk::with(&GROWN, script).await;
    let mut terminal =
        Terminal::start(desk.bot.command(&["run", IDEA, "--plan", "--autopilot", "--repo", desk.repo()]));
    for question in ["Is this the need?", "Are these stories ready?", "Carry out this plan?"] {
        terminal.shows_in_turn(question, "[l]ater:").await;
        terminal.type_line("y");
    }
    for words in ["T2 is done", "T1 is blocked", "Which shell?", "To go on:"] {
        terminal.shows(words).await;
    }

    let runs = desk.bot.runs().await;
    let blocked = runs.iter().find(|it| it["title"] == "Write t1").unwrap()["run"].as_str().unwrap();
    let done = desk.bot.cli(&["run", "--resume", blocked, "--say", "POSIX.", "--json"]).await.last_json();
    assert_eq!((&done["status"], &done["run"]), (&"done".into(), &runs[0]["run"]));
    holds(&desk.project.tree(done["branch"].as_str().unwrap()), &["src/t1.sh", "src/t2.sh", "src/t3.sh", "brief.md"]);
    assert!(desk.model.requests().iter().any(|it| it.text().contains("POSIX.")));
}

#[tokio::test]
async fn the_dev_lead_can_replace_a_scaffold_whose_test_command_is_wrong() {
    let crew = Crew { tasks: vec![(1, "core", &[]), (2, "cli", &[])], ..Crew::new() };
    let mut plan = crew.plan();
    plan["scaffold"]["test"] = "no-such-shell test.sh".into();
    let script = crew.but(move |request, _| match (request.agent().as_str(), request.task(), request.turn()) {
        ("dev lead", _, 0) => Some(call("submit_plan", plan.clone())),
        ("developer", None, _) => Some(report_blocked("That shell is not installed.")),
        _ => None,
    });
    let desk = Desk::with(&[], script).await;
    let (stuck, _) = see_it_through(&desk, start(&desk, &["--autopilot"]).await).await;
    assert_eq!(stuck["status"], "blocked");

    let again = desk.bot.cli(&["run", "--resume", stuck["run"].as_str().unwrap(), "--say", "Use sh.", "--json"]).await;
    let (done, cards) = see_it_through(&desk, again).await;

    holds(&cards[0], &["with the test command `sh test.sh`"]);
    assert_eq!((&done["status"], cards.len()), (&"done".into(), 1));
    holds(
        &desk.model.requests().iter().rfind(|it| it.agent() == "dev lead").unwrap().last(),
        &["not installed", "Use sh."],
    );
}
