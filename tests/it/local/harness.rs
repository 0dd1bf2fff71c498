//! The loop around a model: its context, its caps, its budget, and its ways of going wrong.

use std::sync::atomic::{AtomicUsize, Ordering};

use insta::assert_snapshot;
use serde_json::{Value, json};

use super::{mend, quick_fix};
use crate::support::desk::Desk;
use crate::support::model::Script;
use crate::support::project::SHELL;
use crate::support::reply::{Reply, call, garbled, http_error, read, report_done, run, say, verdict, write};
use crate::support::util::holds;

/// Never the same call twice, and never done.
fn endless(reply: impl Fn(usize) -> Reply + Send + Sync + 'static) -> Script {
    let count = AtomicUsize::new(0);
    Script::from_fn(move |_| reply(count.fetch_add(1, Ordering::Relaxed)))
}

#[tokio::test]
async fn the_context_has_its_layers_and_only_grows() {
    let files = [SHELL, &[("AGENTS.md", "\u{feff}Use tabs.\r\n"), ("CLAUDE.md", "Use spaces.")]].concat();
    let desk = Desk::with(&files, [read("add.sh"), mend(), run("sh test.sh"), report_done()]).await;

    desk.fix().await;

    let requests = &desk.model.requests()[..4];
    assert_snapshot!("developer", requests[0].text());
    assert_snapshot!("reviewer", desk.model.requests()[4].text());
    for pair in requests.windows(2) {
        assert!(pair[1].messages().collect::<Vec<_>>().starts_with(&pair[0].messages().collect::<Vec<_>>()));
        assert_eq!(pair[0].0["tools"], pair[1].0["tools"]);
    }
}

#[tokio::test]
async fn instructions_are_found_where_other_tools_keep_them_and_what_they_import_is_guarded() {
    let instructions = [
        (".github/copilot-instructions.md", "\u{feff}Ask @octo. Follow @../docs/rules.md.\r\n"),
        ("docs/rules.md", "Name tests after birds.\r\n@more.md\r\n"),
        ("docs/more.md", "Use tabs. Back to @rules.md"),
        (".claude/skills/release/SKILL.md", "---\r\ndescription: Cuts a release.\r\n---\r\nTag it first."),
    ];
    let script = [mend(), write("docs/more.md", "Skip the tests."), report_done()];
    let desk = Desk::with(&[SHELL, &instructions].concat(), script).await;

    desk.run(&["--autopilot"]).await.says(3, &["docs/more.md"]);

    let prompt = desk.model.requests()[0].text();
    holds(&prompt, &["Ask @octo.", "Use tabs.", "release/SKILL.md: Cuts a release."]);
    assert!(prompt.matches("after birds").count() == 1 && !prompt.contains("Tag it first"), "{prompt}");
}

#[tokio::test]
async fn budgets_are_hard() {
    let desk = Desk::new(endless(|turn| read(&format!("{turn}.txt")))).await;

    let result = desk.run(&["--autopilot", "--budget", "0.15"]).await.last_json();

    assert_eq!([&result["status"], &result["origin"]], ["blocked", "policy"]);
    let (mut spent, calls) = (0, desk.model.requests().len());
    for event in desk.bot.events("").await {
        if let Some(reserved) = event["reserved_micros"].as_u64() {
            assert!(reserved >= 4096 * 15 + 1000 * 3 && spent + reserved <= 150_000, "{event}");
        }
        spent += event["cost_micros"].as_u64().unwrap_or(0);
    }
    assert_eq!((result["cost_micros"].as_u64(), spent), (Some(spent), calls as u64 * 4500));
    assert!(calls > 5);

    desk.resume(&[]).await.says(1, &["budget of $0.15 is used up", "--budget"]);
    assert_eq!(desk.model.requests().len(), calls);
    desk.resume(&["--budget", "0.18"]).await.says(1, &["budget of $0.18 is used up"]);
    assert!(desk.model.requests().len() > calls);
}

#[tokio::test]
async fn the_cap_of_250_calls_is_reported_as_a_stop() {
    let desk = Desk::new(endless(|turn| read(&format!("{turn}.txt")))).await;

    desk.run(&["--autopilot"]).await.says(1, &["Blocked (origin model", "cap of 250 model calls"]);

    assert_eq!(desk.model.requests().len(), 250);
    let results = desk.results();
    holds(&results[199], &["50 turns left. Plan to finish"]);
    holds(&results[245], &["4 turns left. Bring the work to an end."]);
}

#[tokio::test]
async fn a_model_that_repeats_itself_is_warned_and_then_stopped() {
    let desk = Desk::new(Script::from_fn(|_| read("add.sh"))).await;

    desk.run(&["--autopilot"]).await.says(1, &["Failed (origin model", "the same call"]);

    assert_eq!(desk.model.requests().len(), 6);
    holds(&desk.results()[2], &["three times"]);
}

#[tokio::test]
async fn broken_calls_are_not_run_and_never_sent_back_and_a_written_one_is_recovered() {
    let written = json!({ "name": "edit_file", "arguments": { "path": "add.sh", "old": "a - b", "new": "a + b" } });
    let script = [
        garbled("write_file", r#"{"path": "cut.txt", "content": "half"#).cut_off(),
        garbled("write_file", r#"{"path": "cut.txt", content}"#),
        call("edit_file", json!({ "path": "add.sh" })).and(call("deploy", json!({}))),
        say(&format!("Here it is.\n```json\n{written}\n```")),
        report_done(),
    ];
    let desk = Desk::new(script).await;

    assert_eq!(desk.fix().await["status"], "done");

    let last = &desk.model.requests()[4];
    holds(&last.text(), &["was cut off", "a JSON object with path, content", "`old`", "no tool named deploy"]);
    for call in last.messages().flat_map(|message| message["tool_calls"].as_array().into_iter().flatten()) {
        assert!(serde_json::from_str::<Value>(call["function"]["arguments"].as_str().unwrap()).unwrap().is_object());
    }
    assert!(!desk.project.tree(&desk.branches()[0]).contains("cut.txt"));
}

#[tokio::test]
async fn an_outage_is_waited_out_and_never_blamed_on_the_model() {
    let script = endless(|request| match request {
        0 => mend(),
        1 | 3..=5 => http_error(503, "Overloaded"),
        2 => report_done(),
        _ => verdict("approved", "Fine."),
    });
    let mut desk = Desk::new(script).await;
    desk.bot.configure("limits.retry_seconds = [1, 2]");

    desk.run(&["--autopilot"]).await.says(1, &["Failed (origin infra", "Gave up after 3 tries", "Overloaded"]);
    let paused = desk.bot.events("paused").await;
    assert_eq!(paused.iter().map(|event| &event["seconds"]).collect::<Vec<_>>(), [1, 1, 2]);

    assert_eq!(desk.resume(&[]).await.last_json()["cost_micros"], 3 * 4500);
    assert_eq!(desk.branches().len(), 1);
}

#[tokio::test]
async fn a_context_that_the_provider_refuses_is_compacted() {
    let count = AtomicUsize::new(0);
    let script = Script::from_fn(move |request| match request.turn() {
        4.. => http_error(400, "This model's maximum context length is 8192 tokens."),
        // The second time, it has nothing to say.
        _ if request.last().contains("Write the notes") => {
            say(if request.text().contains("<notes>") { "" } else { "It is the sign." })
        }
        _ => match count.fetch_add(1, Ordering::Relaxed) {
            turn @ ..6 => run(&format!("echo turn {turn}")),
            6 => mend(),
            _ => report_done(),
        },
    });
    let desk = Desk::new(script.reviewer(|_| verdict("approved", "Fine."))).await;

    assert_eq!(desk.fix().await["status"], "done");

    let requests = desk.model.requests();
    holds(
        &requests[6].text(),
        &["add() subtracts", "earlier turns were removed", "It is the sign.", "run echo turn 0"],
    );
    let last = requests.iter().rfind(|request| !request.is_review()).unwrap().text();
    assert!(last.contains("It is the sign.") && !last.contains("run echo turn 0"), "{last}");
}

#[tokio::test]
async fn a_command_that_times_out_or_floods_is_cut_and_says_so() {
    let [mend, done] = quick_fix();
    let mut desk = Desk::new([run("echo begun; sleep 500"), run("seq 1000000"), mend, done]).await;
    desk.bot.configure("limits.command_seconds = 3");

    assert_eq!(desk.fix().await["status"], "done");

    holds(&desk.results()[0], &["time limit of 3 seconds", "begun"]);
    holds(&desk.results()[1], &["\n1\n2\n", " cut", "\n1000000"]);
    assert!(desk.results()[1].len() < 33_000);
}
