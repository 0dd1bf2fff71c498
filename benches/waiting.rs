//! How long a fix waits for a slow suite, with a model that answers at once. It needs bubblewrap and Python.

#[allow(dead_code)]
#[path = "peers/model.rs"]
mod model;
use forgecrew_testkit::project;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tokio::process::Command;

const MOST_FOR_THE_FIX: f64 = 1.5;
const MOST_FOR_THE_FIRST_CALL: f64 = 0.25;
/// It keeps a core busy, so that two runs at once compete as they would in a real project.
const SLOW_SUITE: &str = "import unittest\nfrom add import add\n\n\nclass Slow(unittest.TestCase):\n    \
    def test_many_sums(self):\n        for number in range(150_000_000):\n            self.assertEqual(add(number, 0), number)\n";
const NEW_TEST: &str = "import unittest\nfrom add import add\n\n\nclass Sum(unittest.TestCase):\n    \
    def test_adds(self):\n        self.assertEqual(add(2, 3), 5)\n";

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let project =
        project::Project::new(&[("add.py", "def add(a, b):\n    return a - b\n"), ("test_slow.py", SLOW_SUITE)]);
    let home = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let command = |program: &str| {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", "/usr/bin:/bin").env("HOME", home.path()).current_dir(project.path());
        command
    };

    let started = Instant::now();
    let alone = command("python3").args(["-B", "-m", "unittest"]).output().await.unwrap();
    let suite = started.elapsed().as_secs_f64();
    assert!(alone.status.success(), "{alone:?}");

    let model = model::Model::start(Duration::ZERO, reply).await;
    let settings = home.path().join("settings.toml");
    let prices = "models.m = { input_usd_per_mtok = 1, output_usd_per_mtok = 1, context_tokens = 100000 }";
    std::fs::write(&settings, format!("[providers.m]\nkind = 'openai'\nbase_url = '{}'\n{prices}", model.url)).unwrap();
    let mut fix = command(env!("CARGO_BIN_EXE_forgecrew"));
    fix.arg("--config").arg(&settings).args(["run", "add() subtracts", "--autopilot", "--sandbox", "bubblewrap"]);

    let started = Instant::now();
    let fixed = fix.output().await.unwrap();
    let whole = started.elapsed().as_secs_f64() / suite;
    assert!(fixed.status.success(), "{fixed:?}");
    assert!(String::from_utf8_lossy(&fixed.stderr).contains("1 test fails without the change"), "{fixed:?}");
    let first_call = (model.arrivals()[0] - started).as_secs_f64() / suite;

    println!("One run of the suite  {suite:.1} s");
    println!("A proved fix          {whole:.2} times that (at most {MOST_FOR_THE_FIX})");
    println!("The first model call  {first_call:.3} times that (at most {MOST_FOR_THE_FIRST_CALL})");
    ExitCode::from(u8::from(whole > MOST_FOR_THE_FIX || first_call > MOST_FOR_THE_FIRST_CALL))
}

fn reply(number: usize) -> (&'static str, Value) {
    match number {
        0 => ("write_file", json!({ "path": "test_add.py", "content": NEW_TEST })),
        1 => ("edit_file", json!({ "path": "add.py", "old": "a - b", "new": "a + b" })),
        2 => ("report_done", json!({ "summary": "It adds." })),
        _ => ("submit_verdict", json!({ "verdict": "approved", "summary": "It does." })),
    }
}

async fn serve(router: axum::Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    url
}
