//! `runs`, `log` and `redact`.

use sqlx::{AssertSqlSafe, Connection, SqliteConnection};

use super::{mend, quick_fix};
use crate::support::desk::Desk;
use crate::support::reply::{report_done, run};
use crate::support::util::holds;

async fn tamper(desk: &Desk, sql: &str) {
    let url = format!("sqlite://{}", desk.bot.data_dir().join("forgecrew.db").display());
    let mut database = SqliteConnection::connect(&url).await.unwrap();
    assert!(sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut database).await.unwrap().rows_affected() > 0);
    database.close().await.unwrap();
}

#[tokio::test]
async fn the_log_is_the_truth() {
    let desk = Desk::new(quick_fix()).await;
    desk.fix().await;
    desk.run(&[]).await;
    let (runs, events) = (desk.bot.runs().await, desk.bot.events("").await);
    assert!(events.iter().zip(1..).all(|(event, seq)| event["seq"] == seq && event["type"].is_string()));
    desk.bot.cli(&["log", &desk.bot.run_id().await]).await.says(0, &["run_started", "action_asked"]);
    desk.bot.cli(&["runs"]).await.says(0, &["done", "waiting", "add() subtracts"]);

    tamper(&desk, "DELETE FROM runs").await;
    desk.bot.cli(&["log", "--rebuild"]).await.says(0, &["2"]);
    assert_eq!(desk.bot.runs().await, runs);
    desk.answer("approve", &["--resume"]).await.says(0, &["Done"]);
    assert!(desk.bot.events("").await.starts_with(&events));
    desk.bot.cli(&["log", "--verify"]).await.says(0, &["every chain is whole"]);

    tamper(&desk, r#"UPDATE events SET body = replace(body, '"cost_micros":4500', '"cost_micros":1')"#).await;
    let verified = desk.bot.cli(&["log", "--verify", "--json"]).await;
    assert_eq!(verified.code, Some(1));
    let faults: Vec<_> =
        verified.json_lines().iter().filter_map(|log| log["fault"].as_str().map(String::from)).collect();
    assert_eq!(faults.len(), 2);
    holds(&faults[0], &["has been changed"]);
}

#[tokio::test]
async fn redact_erases_a_pasted_secret_and_the_run_goes_on() {
    let secret = "correct \"horse\" battery";
    let desk = Desk::new([run(&format!("echo '{secret}'")), mend(), report_done()]).await;
    let task = format!("The password is {secret}");
    desk.bot.cli(&["run", &task, "--repo", desk.repo()]).await.says(3, &["echo"]);
    assert!(desk.bot.has_stored("battery"));

    desk.bot.cli(&["redact", "horse"]).await.says(2, &["at least 8 characters"]);
    desk.bot.cli(&["redact", secret]).await.says(0, &["Erased from", "revoke it too"]);

    assert!(!desk.bot.has_stored("battery"));
    desk.bot.cli(&["log", "--verify"]).await.says(0, &["every chain is whole"]);
    desk.answer("approve", &["--resume"]).await.says(3, &["Ready to create the branch"]);
    holds(&desk.model.requests()[1].text(), &["The password is [redacted]"]);
}
