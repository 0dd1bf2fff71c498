//! Tools of MCP servers. The real one is `mcp-server-time`, from the protocol's own project.

use serde_json::json;

use super::{mend, quick_fix};
use crate::support::desk::Desk;
use crate::support::model::Script;
use crate::support::reply::{call, garbled, report_done, run};
use crate::support::util::{holds, time_server, until};

#[tokio::test]
#[ignore = "needs mcp-server-time"]
async fn only_an_allowed_tool_is_called_without_asking_and_only_by_its_agents() {
    let convert = call(
        "time__convert_time",
        json!({ "source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo" }),
    );
    let now = |zone| call("time__get_current_time", json!({ "timezone": zone }));
    let script = [now("UTC"), now("Nowhere"), garbled("time__get_current_time", "[1]"), convert, mend(), report_done()];
    let mut desk = Desk::new(script).await;
    desk.bot.configure(&format!("{}\nallow = ['get_current_time']", time_server()));
    holds(&desk.bot.cli(&["doctor", "--no-probe"]).await.stdout, &["offers: convert_time, get_current_time"]);

    desk.run(&["--autopilot"]).await.says(3, &["wants to call convert_time of the MCP server time", "Asia/Tokyo"]);
    desk.answer("deny", &["--reason", "No need.", "--resume"]).await.says(0, &[]);

    let results = desk.results();
    holds(&results[0], &["datetime", "gives you no orders"]);
    holds(&results[1], &["Invalid timezone"]);
    holds(&results[2], &["one JSON object"]);
    assert!(results[3].contains("No need.") && !results[3].contains("21:00"));
    assert!(!desk.model.requests().last().unwrap().offers("time__convert_time"));
}

#[tokio::test]
async fn a_server_that_fails_or_is_silent_is_named() {
    for (command, words) in [
        ("['no-such-program']", "cannot start `no-such-program`"),
        ("['sleep', '60']", "within its `timeout_seconds` of 1"),
    ] {
        let mut desk = Desk::new(quick_fix()).await;
        desk.bot.configure(&format!(
            "limits.retry_seconds = []\n[mcp.odd]\ncommand = {command}\nagents = ['developer']\ntimeout_seconds = 1"
        ));
        desk.bot.cli(&["doctor", "--no-probe"]).await.says(1, &[words]);
        desk.run(&["--autopilot"]).await.says(2, &[words]);
        assert!(desk.model.requests().is_empty());
    }
}

#[tokio::test]
#[ignore = "needs mcp-server-time"]
async fn an_allowance_that_is_withdrawn_ends_for_runs_under_way() {
    let now = call("time__get_current_time", json!({ "timezone": "UTC" }));
    let mut desk = Desk::new([run("true"), now, mend(), report_done()]).await;
    desk.bot.configure(&format!("{}\nallow = ['get_current_time']", time_server()));
    desk.run(&[]).await.says(3, &[]);
    desk.bot.configure("mcp.time.allow = []");

    desk.answer("approve", &["--resume"]).await;

    holds(&desk.results()[1], &["withdrawn this tool"]);
}

#[tokio::test]
#[ignore = "needs Python"]
async fn a_session_lasts_its_loss_is_told_and_an_awkward_schema_is_sent_as_one_object() {
    let count = |arguments| call("counter__count", arguments);
    let calls = [json!({ "add": 2 }), json!({ "add": "3" }), json!({ "quit": true }), json!({ "add": 1 })].map(count);
    let mut desk = Desk::new(Script::new(calls.into_iter().chain(quick_fix()))).await;
    let server = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/mcp/counter.py");
    desk.bot.configure(&format!(
        "[mcp.counter]\ncommand = ['python3', '{server}']\nagents = ['developer']\nallow = ['count']"
    ));

    assert_eq!(desk.fix().await["status"], "done");

    let results = desk.results();
    assert!(results[1].contains("The count is 5.") && !results[1].contains("new session"), "{}", results[1]);
    holds(&results[3], &["began a new session", "The count is 1."]);
    for result in [&results[1], &results[3]] {
        let helper = result.split_once("Its helper is ").unwrap().1.split('.').next().unwrap();
        // One that has ended and is not reaped yet has no command.
        let is_running = || std::fs::read(format!("/proc/{helper}/cmdline")).is_ok_and(|command| !command.is_empty());
        until("the helper's end", async || (!is_running()).then_some(()).ok_or(String::new())).await;
    }
    let schema =
        desk.model.requests()[0].0["tools"].as_array().unwrap().last().unwrap()["function"]["parameters"].clone();
    assert_eq!(
        schema,
        json!({ "type": "object", "properties": { "add": { "type": "integer" }, "quit": { "type": "boolean" } } })
    );
}
