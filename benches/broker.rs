//! A command through the broker beside `docker exec`, and the start of a second task on a prepared environment.
//!
//! It needs Docker, and FORGECREW_TEST_IMAGE to name an image that has `sh`.

use forgecrew_testkit::project;

use std::process::{ExitCode, Stdio};
use std::time::{Duration, Instant};

use axum::body::Bytes;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::process::Command;
use tokio::sync::{mpsc, oneshot};

const COMMANDS: usize = 100;
const TASKS: usize = 6;
const MOST_RATIO: f64 = 1.2;
const MOST_START_MILLIS: f64 = 2000.0;
const TOKEN: &str = "made-up-token-0123456789-abcdefghij";
/// About as many files as a Python environment with pytest has.
const SETUP: &str = "mkdir deps; for n in $(seq 2000); do printf '%8000s' > deps/$n; done";

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let image = std::env::var("FORGECREW_TEST_IMAGE").expect("FORGECREW_TEST_IMAGE names an image");
    let (project, home) =
        (project::Project::new(project::SHELL), tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
    project.commit(&[(".crew/config.toml", &format!("test = 'sh test.sh'\nimage = '{image}'\nsetup = {SETUP:?}"))]);
    let ((model, mut requests), [server, broker, forge]) =
        (instant_model().await, [free().await, free().await, free().await]);
    let settings = format!(
        "broker.url = 'http://{broker}'\nforges.none = {{ kind = 'gitea', url = 'http://{forge}', token_env = 'FORGECREW_BROKER_TOKEN' }}\n\
         [providers.instant]\nkind = 'openai'\nbase_url = '{model}'\nmodels.m = {{ input_usd_per_mtok = 0, output_usd_per_mtok = 0 }}"
    );
    std::fs::write(home.path().join("forgecrew.toml"), settings).unwrap();
    let start = |arguments: &[&str]| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_forgecrew"));
        command.env_clear().env("FORGECREW_BROKER_TOKEN", TOKEN).current_dir(home.path()).kill_on_drop(true);
        command.stdout(Stdio::null()).stderr(Stdio::null()).arg("--data-dir=.").args(arguments).spawn().unwrap()
    };
    let _serve = start(&["serve", "--listen", &server]);
    let _broker =
        start(&["broker", "--listen", &broker, "--server", &format!("http://{server}"), "--managed-root=sites"]);

    let (mut starts, mut ours, mut theirs) = (Vec::new(), Vec::new(), Vec::new());
    for task in 0..TASKS {
        let began = Instant::now();
        let mut run = start(&["run", "Idle", "--repo", project.path().to_str().unwrap()]);
        let mut next = async || {
            tokio::time::timeout(Duration::from_secs(120), requests.recv()).await.expect("the run is stuck").unwrap()
        };
        next().await.send(("run", json!({ "command": "test -f deps/2000" }))).unwrap();
        let waiting = next().await;
        starts.push(millis(began));
        if task == 0 {
            let mut sites = std::fs::read_dir(home.path().join("sites")).unwrap().map(|it| it.unwrap().path());
            let site = sites.find(|site| site.to_str().unwrap().ends_with("-work")).unwrap();
            let container = docker(&[
                "ps",
                "--quiet",
                &format!("--filter=label=forgecrew.site={}", site.canonicalize().unwrap().display()),
            ])
            .await;
            let exec = json!({ "id": site.file_name().unwrap().to_str(), "command": "true", "seconds": 60, "output_bytes": 1000 });
            let http = reqwest::Client::builder().no_proxy().build().unwrap();
            for _ in 0..COMMANDS {
                let began = Instant::now();
                let answer =
                    http.post(format!("http://{broker}/exec")).bearer_auth(TOKEN).json(&exec).send().await.unwrap();
                assert_eq!(answer.text().await.unwrap(), r#"{"exit":{"code":0},"output":""}"#);
                ours.push(millis(began));
                let began = Instant::now();
                docker(&["exec", container.trim(), "true"]).await;
                theirs.push(millis(began));
            }
        }
        waiting.send(("report_blocked", json!({ "reason": "Enough." }))).unwrap();
        run.wait().await.unwrap();
    }

    let [ours, theirs, later] = [&ours, &theirs, &starts[1..]].map(median);
    println!(
        "a command, median   broker {ours:.1} ms, docker exec {theirs:.1} ms: {:.2} times (at most {MOST_RATIO})",
        ours / theirs
    );
    println!(
        "to a first result   first task {:.0} ms, later ones {later:.0} ms (at most {MOST_START_MILLIS})",
        starts[0]
    );
    ExitCode::from(u8::from(ours > MOST_RATIO * theirs || later > MOST_START_MILLIS))
}

type Call = (&'static str, serde_json::Value);

/// Each request shows up as a place to send its one tool call.
async fn instant_model() -> (String, mpsc::UnboundedReceiver<oneshot::Sender<Call>>) {
    let (arrive, requests) = mpsc::unbounded_channel();
    let answer = async move |_request: Bytes| {
        let (send, call) = oneshot::channel::<Call>();
        arrive.send(send).unwrap();
        let (name, arguments) = call.await.unwrap();
        let call = json!({ "index": 0, "id": "c", "function": { "name": name, "arguments": arguments.to_string() } });
        let chunk = json!({ "choices": [{ "delta": { "tool_calls": [call] }, "finish_reason": "tool_calls" }] });
        ([("content-type", "text/event-stream")], format!("data: {chunk}\n\ndata: [DONE]\n\n"))
    };
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    tokio::spawn(async { axum::serve(listener, axum::Router::new().fallback(answer)).await });
    (url, requests)
}

async fn free() -> String {
    TcpListener::bind("127.0.0.1:0").await.unwrap().local_addr().unwrap().to_string()
}

async fn docker(arguments: &[&str]) -> String {
    let output = Command::new("docker").args(arguments).output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn millis(since: Instant) -> f64 {
    since.elapsed().as_secs_f64() * 1000.0
}

fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[sorted.len() / 2]
}
