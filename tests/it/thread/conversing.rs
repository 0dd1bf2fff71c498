//! How people steer a plan: with messages, with its cards, and in its backlog's issues.

use serde_json::json;

use super::planning::{AUTOPILOT_BY_TASK, issue_titled, see_it_through};
use crate::support::crew::{Crew, GROWN, IDEA, brief};
use crate::support::host::Kind;
use crate::support::model::{Model, Request};
use crate::support::reply::{Hold, ask_user, call, report_blocked, say};
use crate::support::scenario::{Running, Scenario};
use crate::support::util::{holds, until};

fn last_to(model: &Model, agent: &str) -> Request {
    model.requests().into_iter().rfind(|it| it.agent() == agent).unwrap()
}

#[tokio::test]
async fn messages_that_come_mid_turn_are_read_together_unless_they_are_deleted() {
    let hold = Hold::default();
    let held = hold.clone();
    let script = Crew::new().but(move |request, usual| match request.turn() {
        0 => Some(call("search", json!({ "pattern": "bill" })).held(&held)),
        1 => Some(say("Noted, @everyone.")),
        _ => Some(usual),
    });
    let Running { repo, model, bot: _bot } = &Scenario::new(Kind::Gitlab, script).project(&[]).start().await;
    let issue = repo.open_issue(&repo.developer, "Split bills", IDEA).await;
    issue.comment(&repo.developer, "/crew plan").await;
    hold.reached().await;
    let mut comments = Vec::new();
    for number in 1..=12 {
        comments.push(issue.comment(&repo.developer, &format!("Message {number}.")).await);
    }
    issue.comment(&repo.viewer, "Message from outside.").await;
    holds(&issue.say(&repo.developer, "/crew fix").await, &["already on it"]);
    repo.edit_comment(&repo.developer, issue.id, comments[1].id, None).await;
    hold.release();

    holds(&issue.reply_containing("at most 10 messages").await, &["Message 12."]);
    holds(&issue.reply_containing("**The creative:**").await, &["Noted"]);
    issue.card().await;
    let told = model.requests()[1].last();
    let read: Vec<_> = told.lines().filter_map(|line| line.strip_prefix("Message ")).collect();
    assert_eq!(read, [1, 3, 4, 5, 6, 7, 8, 9, 10, 11].map(|number| format!("{number}.")));
    assert!(repo.fake().bots_texts().iter().all(|text| !text.contains("@everyone")));
}

#[tokio::test]
async fn agents_correct_their_work_and_call_on_each_other() {
    let crew = Crew::grown(&[(1, "core", &[]), (2, "cli", &[])]);
    let (backlog, architecture, appsec) = (crew.backlog(), crew.architecture(), Hold::default());
    let (held, hand_over) =
        (appsec.clone(), |to: &str, note: &str| call("hand_over", json!({ "to": to, "note": note })));
    let script = crew.but(move |request, usual| {
        Some(match (request.agent().as_str(), request.turn()) {
            ("creative", 1) => call("reply", json!({ "text": "Because of refunds." })),
            ("creative", 2) => {
                let mut brief = brief();
                brief["rules"][2]["text"] = "A bill of nothing is refused.".into();
                call("submit_brief", brief)
            }
            ("product owner", 0) => hand_over("reviewer", "Look."),
            ("product owner", 1) => hand_over("UX designer", "Draw it.").and(hand_over("ux_designer", "Draw two screens.")),
            ("product owner", 2) => call("write_backlog", json!({ "epics": backlog["epics"], "stories": [backlog["stories"][0]] })),
            ("product owner", 4) => call("keep", json!({})),
            ("UX designer", _) => {
                let screen = |id, to| json!({ "id": id, "title": "<script>", "elements": [{ "kind": "button", "label": "Go", "goes_to": to }] });
                call("submit_prototype", json!({ "title": "Bills", "screens": [screen("bill", "shares"), screen("shares", "bill")] }))
            }
            ("architect", 0) => hand_over("staff_engineer", "Cents or floats?"),
            ("architect", _) => call("submit_architecture", architecture.clone()),
            ("staff engineer", _) => {
                let options = ["Cents", "Floats"].map(|name| json!({ "name": name, "pros": "Simple.", "cons": "Limited." }));
                let rfc = json!({ "title": "Money", "problem": "Drift.", "options": options, "recommendation": "Cents", "why": "Exact." });
                call("submit_rfcs", json!({ "rfcs": [rfc] }))
            }
            ("appsec engineer", 0) if request.last().contains("need a threat model") => ask_user("Is it public?").and(usual).held(&held),
            ("appsec engineer", _) => say("Thank you."),
            ("dev lead", 1) => say("Yes, appsec's finding is covered."),
            _ => usual,
        })
    });
    let Running { repo, model, bot } = &Scenario::new(Kind::Github, script).project(&GROWN).start().await;
    let (issue, by) = (repo.open_issue(&repo.developer, "Split bills", IDEA).await, &repo.developer);
    holds(&issue.say(by, "/crew to architect hello").await, &["No plan is under way"]);
    issue.comment(by, "/crew plan").await;
    issue.card().await;
    holds(&issue.say(by, "/crew to tester hello").await, &["`dev_lead`"]);
    holds(&issue.say(by, "Why R3?").await, &["**The creative:**", "Because of refunds."]);
    issue.comment(by, "Refuse zero instead.").await;
    holds(&issue.card().await, &["version 2", "A bill of nothing", "/crew approve a2"]);
    issue.reply_containing("Withdrawn: confirm the need").await;
    holds(&issue.say(by, "/crew approve a1").await, &["`a1` is not waiting"]);
    issue.comment(by, "/crew approve").await;

    holds(&issue.reply_containing("The UX designer** has").await, &["“Go” opens &lt;script>", "href=\"#shares\""]);
    issue.card().await;
    holds(
        &last_to(model, "product owner").text(),
        &["yours only to: creative, ux_designer", "<prototype>", "covers R2, R3 yet"],
    );
    let asked = last_to(model, "UX designer").text();
    assert!(asked.contains("Draw two screens.") && !asked.contains("Draw it."));
    issue.comment(by, "/crew deny a3 Are you sure?").await;
    holds(&issue.card().await, &["/crew approve a4"]);
    holds(&last_to(model, "product owner").last(), &["Are you sure?", "was not approved"]);
    issue.comment(by, "/crew approve a4").await;

    // The plan is ready for approval while appsec has not said a word.
    holds(&issue.card().await, &["carry out the plan"]);
    issue.reply_containing("**Recommended: Cents.**").await;
    holds(&last_to(model, "architect").last(), &["<rfcs>", "The staff engineer hands over"]);
    appsec.release();
    issue.reply_containing("finds 1 threat").await;
    issue.reply_containing("Nothing waits for this").await;
    holds(&issue.say(by, "/crew to appsec It is private.").await, &["Thank you."]);
    holds(&issue.say(by, "Is that threat covered?").await, &["**The dev lead:**"]);
    holds(&last_to(model, "dev lead").last(), &["Take only digits.", "It is private."]);

    let steps: Vec<_> = bot.log_of(&bot.runs().await[0]).await.into_iter().map(|it| it["step"].clone()).collect();
    let count = |step: &str| steps.iter().filter(|it| *it == step).count();
    assert_eq!((count("handoff_superseded"), count("handoff_offered")), (1, count("handoff_accepted") + 1));
    assert!(repo.pull_requests().await.is_empty());
}

#[tokio::test]
#[ignore = "needs Gitea and bubblewrap"]
async fn slow_a_persons_edit_close_and_stop_are_respected() {
    let crew = Crew::grown(&[(1, "core", &[]), (3, "core", &[1]), (5, "core", &[1]), (2, "cli", &[1])]);
    let (mut corrected, hold) = (crew.backlog(), Hold::default());
    for story in [0, 1] {
        corrected["stories"][story]["acceptance"] = json!(["It is quick."]);
    }
    let held = hold.clone();
    let script = crew.but(move |request, usual| match (request.agent().as_str(), request.turn()) {
        ("product owner", 1) => Some(call("write_backlog", corrected.clone())),
        ("architect" | "dev lead", 1) => Some(call("keep", json!({}))),
        ("developer", _) if request.task() == Some(1) => Some(usual.held(&held)),
        _ => None,
    });
    let scenario = Scenario::new(Kind::Gitea, script).project(&GROWN).file(".crew/config.toml", AUTOPILOT_BY_TASK);
    let Running { repo, model, bot } = &scenario.start().await;
    let (plan, by) = (repo.open_issue(&repo.developer, "Split bills", IDEA).await, &repo.maintainer);
    plan.comment(by, "/crew plan").await;
    plan.card().await;
    plan.comment(by, "/crew approve").await;
    holds(&plan.card().await, &["carry out the plan", "lets autopilot open each"]);
    plan.reply_containing("finds 1 threat").await;
    holds(&last_to(model, "architect").text(), &["has code already", "tests/: smoke.sh"]);
    assert!(model.requests().iter().all(|it| it.agent() != "infra lead"));

    // A correction rewrites the story that is still the crew's, and only comments on the other.
    let (edited, untouched) = (issue_titled(repo, "Split a bill").await, issue_titled(repo, "See the shares").await);
    repo.edit_issue(by, edited.id, "Split it by weight.").await;
    plan.comment(by, "/crew to product owner: make it quick").await;
    holds(&plan.card().await, &["/crew approve a3"]);
    holds(&edited.reply_containing("has corrected this").await, &["It is quick."]);
    let bodies: Vec<_> = repo.issues().await.into_iter().map(|it| it.body).collect();
    assert!(bodies[1] == "Split it by weight." && bodies[2].contains("It is quick."));
    holds(&last_to(model, "dev lead").last(), &["edited the issue of S1", "Split it by weight."]);
    plan.comment(by, "/crew approve a3").await;

    hold.reached().await;
    repo.edit_issue(by, issue_titled(repo, "Write t3").await.id, "Print it in words too.").await;
    repo.set_issue_open(by, issue_titled(repo, "Write t5").await.id.number, false).await;
    repo.set_issue_open(by, untouched.id.number, false).await;
    plan.comment(by, "/crew stop").await;
    plan.reply_containing("The plan has stopped").await;
    issue_titled(repo, "Write t1").await.reply_containing("Its plan stopped it").await;
    hold.release();
    until("all runs to end", async || {
        bot.runs().await.iter().all(|it| it["status"] != "running").then_some(()).ok_or(String::new())
    })
    .await;
    assert_eq!(bot.runs().await.iter().filter(|it| it["kind"] == "fix").count(), 2);

    plan.comment(by, "/crew retry").await;
    holds(
        &see_it_through(repo, &plan, "has been carried out").await,
        &["3 pull requests merged, 2 dropped", "**R2** (no open story)"],
    );
    holds(&last_to(model, "developer").text(), &["Print it in words too.", "Split it by weight."]);
    assert!(model.requests().iter().all(|it| ![Some(2), Some(5)].contains(&it.task())));
}

#[tokio::test]
#[ignore = "needs Gitea and bubblewrap"]
async fn slow_a_plan_under_way_outlasts_holds_second_thoughts_and_talk() {
    let crew = Crew { parallelism: 1, ..Crew::grown(&[(1, "core", &[]), (3, "core", &[]), (2, "cli", &[])]) };
    let (mut corrected, first, study) = (crew.backlog(), Hold::default(), Hold::default());
    corrected["stories"][1]["tasks"][0]["detail"] = "Print it in bold.".into();
    let (held, studying) = (first.clone(), study.clone());
    let script = crew.but(move |request, usual| match (request.agent().as_str(), request.turn()) {
        ("product owner", 1) => Some(call("write_backlog", corrected.clone())),
        ("dev lead", 1) => Some(report_blocked("I cannot say.")),
        ("architect", 1) | ("dev lead", 2) => Some(call("keep", json!({}))),
        ("appsec engineer", _) => Some(usual.held(&studying)),
        ("developer", _) if request.task() == Some(1) => Some(usual.held(&held)),
        _ => None,
    });
    let settings = format!("budget_usd = 20\n{AUTOPILOT_BY_TASK}");
    let scenario = Scenario::new(Kind::Gitea, script).project(&GROWN).file(".crew/config.toml", &settings);
    let Running { repo, model, bot } = &scenario.configure("workers = 4").start().await;
    let (plan, by) = (repo.open_issue(&repo.developer, "Split bills", IDEA).await, &repo.maintainer);
    plan.comment(by, "/crew plan").await;
    for id in ["a1", "a2"] {
        plan.card().await;
        plan.comment(by, &format!("/crew approve {id}")).await;
    }
    first.reached().await;
    holds(&plan.say(by, "When is it ready?").await, &["**The dev lead:**", "I cannot say."]);

    let (story, t1) = (issue_titled(repo, "See the shares").await, issue_titled(repo, "Write t1").await);
    let (t2, t3) = (issue_titled(repo, "Write t2").await, issue_titled(repo, "Write t3").await);
    t3.label(by, "crew:hold").await;
    repo.set_issue_open(by, story.id.number, false).await;
    plan.comment(by, "/crew to product owner: make it bold").await;
    holds(&plan.card().await, &["/crew approve a3"]);
    holds(&last_to(model, "dev lead").last(), &["tasks have changed since your plan"]);
    let is_open = async |number| repo.issues().await.iter().any(|it| it.number == number && it.is_open);
    until("T2 to be closed", async || (!is_open(t2.id.number).await).then_some(()).ok_or(String::new())).await;
    plan.comment(by, "/crew approve a3").await;
    let is_approved = async || {
        plan.replies().await.iter().any(|it| it.body.contains("Approved by") && it.body.contains("what changes"))
    };
    until("the new plan to be approved", async || is_approved().await.then_some(()).ok_or(String::new())).await;

    plan.comment(by, "/crew stop").await;
    t1.reply_containing("Its plan stopped it").await;
    holds(&t1.say(by, "/crew fix").await, &["belongs to the plan", "`/crew retry` goes on"]);
    holds(&t3.say(by, "/crew fix").await, &["belongs to the plan"]);
    repo.set_issue_open(by, story.id.number, true).await;
    story.settle().await;
    [first, study].iter().for_each(Hold::release);
    plan.comment(&repo.developer, "/crew retry").await;

    holds(&see_it_through(repo, &plan, "3 of 4 pull requests merged").await, &["On hold", "to lift the hold in"]);
    plan.reply_containing("finds 1 threat").await;
    holds(&model.requests().iter().find(|it| it.task() == Some(2)).unwrap().text(), &["Print it in bold."]);
    assert!(model.requests().iter().all(|it| it.task() != Some(3)));
    let runs = bot.runs().await;
    let log = bot.log_of(runs.iter().find(|it| it["title"] == "Write t1").unwrap()).await;
    assert_eq!(log.iter().rfind(|it| it["type"] == "prepared").unwrap()["settings"]["budget"], 2_000_000);
    repo.label(by, t3.id, "crew:hold", false).await;
    see_it_through(repo, &plan, "has been carried out").await;
}
