//! forgecrew's own time for one agent step, with a model that answers at once and a command that does nothing.
//!
//! A step is the time from one model request's arrival to the next one's: reading the reply, the policy,
//! starting the command, the checkpoint, and every commit to disk.

#[allow(dead_code)]
#[path = "../tests/it/support/project.rs"]
mod project;

use std::process::{ExitCode, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use axum::body::Bytes;
use serde_json::json;

const STEPS: usize = 510;
const MOST_MILLIS: f64 = 15.0;
const MOST_GROWTH: f64 = 2.0;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let arrivals = Arc::new(Mutex::new(Vec::new()));
    let base_url = instant_model(arrivals.clone()).await;
    let (project, home) =
        (project::Project::new(project::SHELL), tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
    let settings = format!(
        "limits.iterations = {STEPS}\n[providers.instant]\nkind = 'openai'\nbase_url = '{base_url}'\n\
         models.m = {{ input_usd_per_mtok = 0, output_usd_per_mtok = 0, context_tokens = 1000000 }}"
    );
    std::fs::write(home.path().join("forgecrew.toml"), settings).unwrap();

    let mut run = tokio::process::Command::new(env!("CARGO_BIN_EXE_forgecrew"));
    run.env_clear().env("HOME", home.path()).current_dir(home.path()).stdout(Stdio::null()).stderr(Stdio::null());
    run.args(["run", "Idle", "--sandbox", "none", "--autopilot", "--repo"]).arg(project.path()).status().await.unwrap();

    let arrivals = arrivals.lock().unwrap();
    assert_eq!(arrivals.len(), STEPS, "the run ended early");
    let millis: Vec<f64> = arrivals.windows(2).map(|pair| (pair[1] - pair[0]).as_secs_f64() * 1000.0).collect();
    let mean = millis.iter().sum::<f64>() / millis.len() as f64;
    let [early, late] = [10, 500].map(|step| median(&millis[step - 5..=step + 5]));
    println!("all steps       mean {mean:5.1} ms, median {:.1} ms (at most {MOST_MILLIS})", median(&millis));
    println!("around step 10  median {early:.1} ms");
    println!("around step 500 median {late:.1} ms, {:.2} times step 10 (at most {MOST_GROWTH})", late / early);
    ExitCode::from(u8::from(mean.max(late) > MOST_MILLIS || late > MOST_GROWTH * early))
}

async fn instant_model(arrivals: Arc<Mutex<Vec<Instant>>>) -> String {
    let answer = async move |_request: Bytes| {
        let mut arrivals = arrivals.lock().unwrap();
        arrivals.push(Instant::now());
        // The same call over and over would be stopped as a loop.
        let arguments = json!({ "command": format!("true {}", arrivals.len()) }).to_string();
        let call = json!({ "index": 0, "id": "c", "function": { "name": "run", "arguments": arguments } });
        let chunk = json!({ "choices": [{ "delta": { "tool_calls": [call] }, "finish_reason": "tool_calls" }] });
        ([("content-type", "text/event-stream")], format!("data: {chunk}\n\ndata: [DONE]\n\n"))
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    tokio::spawn(async { axum::serve(listener, axum::Router::new().fallback(answer)).await });
    url
}

fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[sorted.len() / 2]
}
