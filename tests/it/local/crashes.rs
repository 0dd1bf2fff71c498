//! A local run whose process dies, or is interrupted.

use std::path::Path;
use std::process::Stdio;

use rustix::process::Signal;
use tempfile::TempDir;
use tokio::process::Child;

use super::mend;
use crate::support::bot::signal;
use crate::support::desk::Desk;
use crate::support::reply::{Hold, report_done, run};
use crate::support::util::{holds, until};

fn spawn(desk: &Desk, arguments: &[&str]) -> Child {
    desk.bot.command(arguments).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

async fn appears(file: &Path) {
    until("the command to begin", async || file.exists().then_some(()).ok_or(String::new())).await;
}

#[tokio::test]
async fn an_interrupted_command_is_not_run_again_and_recorded_edits_are_kept() {
    let outside = TempDir::new().unwrap();
    let count = outside.path().join("count");
    let command = format!("touch half-done; echo once >> {}; sleep 500", count.display());
    let desk = Desk::new([mend(), run("echo kept > kept.txt"), run(&command), report_done()]).await;
    let mut first = spawn(&desk, &desk.arguments(&["--autopilot"]));
    appears(&count).await;
    desk.resume(&["--budget", "9"]).await.says(2, &["Another forgecrew is working on run"]);

    first.kill().await.unwrap();
    desk.bot.lose_caches().await;
    desk.resume(&[]).await.says(0, &["died mid-step"]);

    assert_eq!(std::fs::read_to_string(count).unwrap(), "once\n");
    assert!(desk.bot.events("retry_requested").await.is_empty());
    assert_eq!(desk.model.requests().len(), 5);
    holds(&desk.model.requests()[3].text(), &["Outcome unknown"]);
    let tree = desk.project.tree(&desk.branches()[0]);
    assert!(tree.contains("kept.txt") && !tree.contains("half-done"), "{tree}");
}

#[tokio::test]
async fn three_deaths_at_one_step_fail_the_run_and_each_costs_its_reservation() {
    let desk = Desk::new([mend().held(&Hold::default())]).await;
    for deaths in 1..=3 {
        let mut process = match deaths {
            1 => spawn(&desk, &desk.arguments(&["--autopilot"])),
            _ => spawn(&desk, &["run", "--resume", &desk.bot.run_id().await]),
        };
        until("the call", async || (desk.model.requests().len() == deaths).then_some(()).ok_or(String::new())).await;
        process.kill().await.unwrap();
    }

    let ended = desk.resume(&[]).await;

    ended.says(1, &["origin infra", "killed 3 times"]);
    let reserved = desk.bot.events("model_requested").await.into_iter().map(|it| it["reserved_micros"].as_u64());
    assert_eq!(ended.last_json()["cost_micros"].as_u64(), reserved.sum());
}

#[tokio::test]
async fn ctrl_c_stops_the_run_and_it_can_go_on() {
    let hold = Hold::default();
    let desk = Desk::new([mend(), report_done().held(&hold)]).await;
    let mut process = spawn(&desk, &desk.arguments(&["--autopilot"]));
    hold.reached().await;

    signal(&process, Signal::INT);

    assert_eq!(process.wait().await.unwrap().code(), Some(1));
    hold.release();
    assert_eq!(desk.resume(&[]).await.last_json()["status"], "done");
}
