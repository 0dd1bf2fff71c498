//! Who reviews a change, and how their verdicts become one.

use serde_json::{Value, json};

use super::{MENDED, with_model};
use crate::support::bot::Output;
use crate::support::desk::Desk;
use crate::support::model::{Request, Script};
use crate::support::reply::{Reply, call, edit, report_done, run, say, verdict, write};
use crate::support::util::holds;

const RISKY: (&str, &str) = ("run.py", "import os\nos.system(input())\n");

fn is_auditor(request: &Request) -> bool {
    request.text().starts_with("You are the performance and security reviewer")
}

/// The lead hands over a plan, and then gives this verdict.
fn panel(lead: &'static str, auditor: Reply) -> Script {
    Script::from_fn(move |request| match (request.offers("delegate"), request.turn()) {
        (true, 0) => call("delegate", json!({ "plan": "Add two negative numbers." })),
        (true, _) => verdict(lead, "All told."),
        _ if is_auditor(request) => auditor.clone(),
        _ => verdict("approved", "The plan holds."),
    })
}

fn delegations(output: &Output) -> Vec<String> {
    let words = |it: &Value| format!("{} {}", it["agent"].as_str().unwrap(), it["state"].as_str().unwrap());
    output.last_json()["delegations"].as_array().unwrap().iter().map(words).collect()
}

#[tokio::test]
async fn a_small_change_gets_one_reviewer() {
    let desk = with_model(panel("approved", say(""))).await;

    let output = desk.propose(&[MENDED]).await;

    assert_eq!(delegations(&output), ["reviewer completed", "auditor dispensed"]);
    assert_eq!((output.code, desk.model.requests().len()), (Some(0), 1));
}

#[tokio::test]
async fn a_large_change_gets_a_plan_and_no_auditor_without_a_concern() {
    let desk = with_model(panel("approved", say(""))).await;

    let output = desk.propose(&[MENDED, ("table.sh", &"true\n".repeat(200))]).await;

    assert_eq!(delegations(&output), ["reviewer completed", "auditor dispensed"]);
    holds(&output.last_json()["delegations"][1]["reason"].to_string(), &["raise a concern"]);
    let requests = desk.model.requests();
    holds(&requests[1].text(), &["Add two negative numbers."]);
    holds(&requests[2].last(), &["The plan holds."]);
}

#[tokio::test]
async fn a_risky_line_brings_in_the_auditor_whose_finding_lands_on_it() {
    let findings = json!([{ "path": "./run.py", "line": 2, "message": "Input reaches a shell." }]);
    let objection = json!({ "verdict": "changes_requested", "summary": "Unsafe.", "findings": findings });
    let desk = with_model(panel("changes_requested", call("submit_verdict", objection))).await;

    let output = desk.propose(&[MENDED, RISKY]).await;

    output.says(1, &["The QA lead asks for changes", "run.py:2: Input reaches a shell.", "QA lead\n  submit_verdict"]);
    assert_eq!(delegations(&output), ["reviewer completed", "auditor completed"]);
    holds(&desk.model.requests().last().unwrap().last(), &["The plan holds.", "Input reaches a shell."]);
}

#[tokio::test]
async fn a_reviewer_that_gets_stuck_is_recorded_as_failed() {
    let desk = with_model(panel("approved", say("Hmm."))).await;

    let output = desk.propose(&[MENDED, RISKY]).await;

    output.says(0, &["did not finish"]);
    assert_eq!(delegations(&output), ["reviewer completed", "auditor failed"]);
    assert_eq!(output.verdict("review"), "warned: approved");
}

#[tokio::test]
async fn with_no_sandbox_and_nobody_to_ask_a_reviewer_does_without_commands() {
    let script = Script::from_fn(|it| if it.turn() == 0 { run("touch ran") } else { verdict("approved", "Read it.") });
    let desk = with_model(script).await;

    desk.propose(&[MENDED]).await.says(0, &["Passed"]);

    holds(&desk.model.requests()[1].last(), &["Nobody is here to approve"]);
}

#[tokio::test]
async fn a_question_for_a_person_costs_no_correction_and_both_agents_hear_the_answer() {
    let script =
        Script::new([edit("add.sh", "a - b", "a + b"), report_done(), write("NEWS", "It adds."), report_done()])
            .reviewer(|request| match request.turn() {
                _ if request.text().contains("+++ b/NEWS") => verdict("approved", "It is announced."),
                0 => verdict("needs_user_decision", "Should this be announced?"),
                _ => verdict("changes_requested", "Announce it."),
            });
    let mut desk = Desk::new(script).await;
    desk.bot.configure("limits.corrections = 1");

    let waiting = desk.run(&["--autopilot"]).await;
    waiting.says(3, &["Should this be announced?"]);
    desk.resume(&["--say", "Yes, in NEWS."]).await.says(0, &[]);

    assert_eq!(desk.bot.events("rejected").await.len(), 1);
    let heard = desk.model.requests().into_iter().filter(|it| it.text().contains("Yes, in NEWS."));
    assert_eq!(heard.map(|it| it.is_review()).collect::<Vec<_>>(), [true, false, false, true]);
}
