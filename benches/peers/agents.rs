//! The time to the first request, and from one request to the next, with a model that answers at once.

use std::time::{Duration, Instant};

use serde_json::json;
use tokio::process::Command;

use crate::bot::Home;
use crate::model::{Model, true_command};
use crate::project::{Project, SHELL};
use crate::{at_most, millis, percentile, show, until};

const ROUNDS: usize = 3;
const COMPARED: usize = 50;
const LONG: usize = 510;

/// The time to the first request, and each step's.
async fn time(model: &Model, mut command: Command, home: &Home, steps: usize) -> (f64, Vec<f64>) {
    let (began, mut child) = (Instant::now(), command.spawn().unwrap());
    until(async || {
        assert!(child.try_wait().unwrap().is_none(), "{}", home.log());
        model.arrivals().len() > steps
    })
    .await;
    child.kill().await.unwrap();
    let arrivals = model.arrivals();
    (millis(began, arrivals[0]), arrivals.windows(2).take(steps).map(|pair| millis(pair[0], pair[1])).collect())
}

async fn theirs(project: &Project) -> (f64, Vec<f64>) {
    let model = Model::start(Duration::ZERO, |number| ("bash", json!({ "command": format!("true {number}") }))).await;
    let home = Home::new(&model.url, "");
    let mut command = home.peer("mini-swe-agent", "mini");
    command.current_dir(project.path()).args(["--task", "Idle", "--model", "openai/m", "--yolo", "--exit-immediately"]);
    command.envs([("OPENAI_API_BASE", &model.url), ("OPENAI_BASE_URL", &model.url)]);
    command.envs([
        ("OPENAI_API_KEY", "made-up"),
        ("MSWEA_CONFIGURED", "true"),
        ("MSWEA_COST_TRACKING", "ignore_errors"),
    ]);
    time(&model, command, &home, COMPARED).await
}

async fn ours(project: &Project, sandbox: &str, steps: usize) -> (f64, Vec<f64>) {
    let model = Model::start(Duration::ZERO, true_command).await;
    let home = Home::new(&model.url, "limits.iterations = 1000");
    let mut command = home.forgecrew();
    command.args(["run", "Idle", "--sandbox", sandbox, "--autopilot", "--repo"]).arg(project.path());
    time(&model, command, &home, steps).await
}

fn medians(rounds: &[(f64, Vec<f64>)]) -> [f64; 2] {
    let (starts, steps): (Vec<_>, Vec<_>) = rounds.iter().cloned().unzip();
    [starts, steps.concat()].map(|times| percentile(&times, 50))
}

pub(crate) async fn measure() {
    let (project, mut rounds) = (Project::new(SHELL), <[Vec<_>; 3]>::default());
    for _ in 0..ROUNDS {
        rounds[0].push(theirs(&project).await);
        rounds[1].push(ours(&project, "none", COMPARED).await);
        rounds[2].push(ours(&project, "bubblewrap", COMPARED).await);
    }
    let [[their_start, their_step], [start, step], [confined_start, confined_step]] = rounds.map(|it| medians(&it));
    show("mini-swe-agent: a step, ms", their_step);
    at_most("a step, ms", step, their_step / 2.0);
    show("  in bubblewrap", confined_step);
    let (_, steps) = ours(&project, "none", LONG).await;
    let [early, late] = [10, 500].map(|step| percentile(&steps[step - 5..=step + 5], 50));
    at_most("  step 500", late, 2.0 * early);
    show("mini-swe-agent: to the first request, ms", their_start);
    at_most("to the first request, ms", start, their_start / 20.0);
    show("  in bubblewrap", confined_start);
}
