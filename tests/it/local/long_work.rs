//! What lets an agent work for long: turns, money, time-outs, saved output and the cache.

use serde_json::json;

use super::{mend, quick_fix};
use crate::support::desk::Desk;
use crate::support::model::{Request, Script};
use crate::support::reply::{call, http_error, read, report_done, run, verdict, write};
use crate::support::thinking;
use crate::support::util::{holds, unique};

const IN_ANTHROPICS_DIALECT: &str = "providers.scripted.dialect = 'messages'";

#[tokio::test]
async fn a_command_takes_a_time_out_and_output_that_was_cut_can_be_read_again() {
    let script = Script::from_fn(|request| match request.turn() {
        _ if request.is_review() => verdict("approved", "Right."),
        0 => call("run", json!({ "command": "echo begun; sleep 600", "timeout_seconds": "1" })),
        1 => run("seq 30000 | sed \"s/$/ isn't short/\""),
        2 => {
            let said = request.last();
            let file = said.split_once("All of it is in ").unwrap().1.split_once(". ").unwrap().0;
            run(&format!("sed -n 15000p {file}; wc -l <{file}"))
        }
        _ => mend().and(report_done()),
    });
    let desk = Desk::new(script).await;

    assert_eq!(desk.fix().await["status"], "done");

    let results = desk.results();
    holds(&results[0], &["Killed at the time limit of 1 seconds.", "begun"]);
    assert!(results[1].len() < 33_000 && results[1].contains("30000 isn't") && !results[1].contains("15000 isn't"));
    holds(&results[2], &["15000 isn't short\n30000"]);
}

#[tokio::test]
async fn work_that_is_sent_back_gets_fresh_turns() {
    let mut desk =
        Desk::new([read("add.sh"), write("notes", "x").and(report_done()), read("add.sh"), mend().and(report_done())])
            .await;
    desk.bot.configure("limits.iterations = 2");
    assert_eq!(desk.fix().await["status"], "done");
}

#[tokio::test]
async fn near_the_budget_replies_get_shorter_and_the_review_is_still_paid_for() {
    let limit = |request: &Request| request.0["max_tokens"].as_u64().unwrap();
    let mut desk = Desk::new(quick_fix()).await;
    desk.bot.configure("providers.scripted.models.coder.max_output_tokens = 64000");

    desk.run(&["--autopilot", "--budget", "0.50"]).await.says(0, &[]);

    // $0.50 buys 33,333 tokens, of which the developer leaves a tenth.
    let (reviews, turns): (Vec<_>, Vec<_>) = desk.model.requests().into_iter().partition(Request::is_review);
    assert!(turns.iter().all(|it| (20_000..30_000).contains(&limit(it))) && limit(&reviews[0]) > limit(&turns[0]));
}

#[tokio::test]
async fn an_agent_gets_its_own_effort() {
    let mut desk = Desk::new(quick_fix()).await;
    desk.bot.configure("effort = 'low'");
    desk.project.commit(&[(".crew/config.toml", "test = 'sh test.sh'\r\n[agents.reviewer]\r\neffort = 'XHigh'\r\n")]);

    desk.fix().await;

    for request in desk.model.requests() {
        assert_eq!(request.0["reasoning_effort"], if request.is_review() { "xhigh" } else { "low" });
    }
}

#[tokio::test]
async fn reasoning_that_the_provider_refuses_is_dropped_and_the_work_goes_on() {
    let script = Script::from_fn(|request| match request.turn() {
        _ if request.is_review() => verdict("approved", "Right."),
        0 => mend(),
        1 if !thinking::blocks(&request.0).is_empty() => http_error(400, "Invalid `signature` in `thinking` block"),
        _ => report_done(),
    });
    let mut desk = Desk::new(script).await;
    desk.bot.configure(IN_ANTHROPICS_DIALECT);

    assert_eq!(desk.fix().await["status"], "done");

    let failures = desk.bot.events("model_failed").await;
    assert_eq!(failures.len(), 1);
    holds(&failures[0].to_string(), &["stale_reasoning", "\"cost_micros\":0"]);
}

#[tokio::test]
async fn a_refusal_for_safety_ends_the_run_at_once_unless_there_is_a_fallback() {
    for has_a_fallback in [false, true] {
        let script = Script::from_fn(|request| match request.model() {
            "coder" => http_error(400, "Flagged under the cyber_policy."),
            _ if request.is_review() => verdict("approved", "Right."),
            _ => mend().and(report_done()),
        });
        let mut desk = Desk::new(script).await;
        if has_a_fallback {
            desk.bot.add_model("spare");
            desk.bot.configure("fallback_model = 'scripted/spare'");
        }

        let ended = desk.fix().await;

        assert_eq!(desk.model.requests().iter().filter(|it| it.model() == "coder").count(), 1);
        match has_a_fallback {
            true => assert_eq!(ended["status"], "done"),
            false => {
                holds(&ended.to_string(), &["for reasons of safety", "cyber_policy", "`fallback_model`", "\"model\""])
            }
        }
    }
}

#[tokio::test]
async fn a_key_that_a_command_has_printed_reaches_neither_the_model_nor_the_log() {
    let key = format!("made-up-{}", unique());
    let mut desk = Desk::new(Script::new([read("notes")].into_iter().chain(quick_fix()))).await;
    desk.project.commit(&[("notes", &key)]);
    let provider = format!("kind = 'openai'\nbase_url = '{}'\napi_key_command = 'echo {key}'", desk.model.base_url);
    let model = "{ input_usd_per_mtok = 1, output_usd_per_mtok = 1 }";
    desk.bot.configure(&format!("model = 'cloud/coder'\n[providers.cloud]\n{provider}\nmodels.coder = {model}"));

    desk.run(&["--autopilot"]).await.says(0, &["How much cloud/coder holds is not known"]);

    assert_eq!(desk.results()[0], "1\t[redacted]");
    assert!(!json!(desk.bot.events("tool_finished").await).to_string().contains(&key));
}

#[tokio::test]
async fn a_hit_in_a_very_long_line_is_shown_and_neighbours_share_their_lines() {
    let search = call("search", json!({ "pattern": "needle", "context": 1 }));
    let desk = Desk::new(Script::new([search].into_iter().chain(quick_fix()))).await;
    desk.project.commit(&[("data", &format!("above\n{} the needle\nneedle\nbelow\nfar\n", "x".repeat(9000)))]);

    desk.fix().await;

    let found = &desk.results()[0];
    holds(found, &["x the needle\ndata:3\n1\tabove\n", "3\tneedle\n4\tbelow"]);
    assert!(found.matches("3\tneedle").count() == 1 && !found.contains("far"), "{found}");
}
