//! Budgets that runs share, and the report of what was spent.

use futures_util::future::join_all;
use insta::assert_snapshot;
use regex::Regex;
use serde_json::json;

use super::quick_fix;
use crate::support::bot::Database;
use crate::support::desk::Desk;
use crate::support::model::Script;
use crate::support::reply::{Hold, read};
use crate::support::util::{holds, until};

/// Every call reserves one cent and costs one cent, so a single call too many shows.
const A_CENT_A_CALL: &str =
    "providers.scripted.models.coder = { input_usd_per_mtok = 0, output_usd_per_mtok = 100, max_output_tokens = 100 }";

async fn endless(settings: &str, hold: &Hold) -> Desk {
    let hold = hold.clone();
    let mut desk =
        Desk::new(Script::from_fn(move |request| read(&format!("{}.txt", request.turn())).held(&hold))).await;
    desk.project.commit(&[(".crew/config.toml", &format!("test = 'sh test.sh'\n{settings}"))]);
    desk.bot.configure(A_CENT_A_CALL);
    desk
}

/// Each run is a process of its own, as replicas are.
async fn sixteen_runs_never_spend_above_their_repositorys_budget(database: Database) {
    let hold = Hold::default();
    let mut desk = endless("budgets.day_usd = 0.41", &hold).await;
    desk.bot.use_database(database).await;
    desk.bot.runs().await;
    let race = async {
        let all_call = async || Some(desk.model.bodies().len()).filter(|count| *count == 16).ok_or_else(String::new);
        until("sixteen calls at once", all_call).await;
        hold.release();
    };

    let (outputs, ()) = tokio::join!(join_all((0..16).map(|_| desk.run(&["--autopilot"]))), race);

    outputs.iter().for_each(|output| output.says(1, &["the repository's budget for today, $0.41, only $0.00 is left"]));
    assert_eq!(desk.model.bodies().len(), 41);
    assert_eq!(outputs.iter().map(|it| it.last_json()["cost_micros"].as_u64().unwrap()).sum::<u64>(), 410_000);
    assert_eq!(desk.bot.cli(&["report", "spend", "--json"]).await.last_json()["cost_micros"], 410_000);
    let warnings = |percent| outputs.iter().filter(|it| it.stderr.contains(percent)).count();
    assert!(warnings("! 70% of") <= 1 && warnings("! 90% of") <= 1);
}

#[tokio::test]
async fn sixteen_runs_never_spend_above_their_repositorys_budget_on_sqlite() {
    sixteen_runs_never_spend_above_their_repositorys_budget(Database::Sqlite).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn sixteen_runs_never_spend_above_their_repositorys_budget_on_postgres() {
    sixteen_runs_never_spend_above_their_repositorys_budget(Database::Postgres).await;
}

#[tokio::test]
async fn the_tightest_budget_holds_and_warns_twice() {
    let hold = Hold::default();
    hold.release();
    for (repository, operator, name) in [
        ("budget_usd = 0.1\nbudgets.day_usd = 9", "", "this task's budget"),
        ("budgets.run_usd = 0.1", "", "the whole run's budget"),
        ("areas.development.month_usd = 0.1\nareas.qa.day_usd = 0", "", "this month's development budget"),
        ("", "budgets.max_repository_month_usd = 0.1", "the repository's budget for this month"),
        ("", "budgets.day_usd = 0.1", "the installation's budget for today"),
    ] {
        let mut desk = endless(repository, &hold).await;
        desk.bot.configure(operator);

        let output = desk.run(&["--autopilot"]).await;

        output.says(1, &[&format!("70% of {name} is spent: $0.07"), &format!("90% of {name} is spent: $0.09")]);
        // The last tenth of a task's own budget is the review's.
        let calls = if name == "this task's budget" { 9 } else { 10 };
        assert_eq!((desk.model.bodies().len(), output.stderr.matches("% of").count()), (calls, 2));
    }
    let mut desk = endless("budgets.day_usd = 9", &hold).await;
    desk.bot.configure("budgets.max_repository_day_usd = 1");
    desk.run(&["--autopilot"]).await.says(2, &["$9.00 is above this installation's `max_repository_day_usd`"]);
}

#[tokio::test]
async fn a_call_that_a_crash_cut_short_is_charged_at_its_reservation() {
    let hold = Hold::default();
    let desk = endless("budgets.day_usd = 0.03", &hold).await;
    let mut first = desk.bot.command(&desk.arguments(&["--autopilot"])).spawn().unwrap();
    hold.reached().await;
    first.kill().await.unwrap();
    hold.release();
    desk.bot.cli(&["report", "spend"]).await.says(0, &["Calls that have not ended hold $0.01 more."]);

    desk.resume(&[]).await.says(1, &["only $0.00 is left"]);

    let spent = desk.bot.cli(&["report", "spend", "--json"]).await.last_json();
    assert_eq!([&spent["calls"], &spent["cost_micros"], &spent["reserved_micros"]], [3, 30_000, 0]);
    assert_eq!(desk.model.bodies().len(), 3);
}

#[tokio::test]
async fn the_report_keeps_each_calls_own_price_in_every_form() {
    let mut desk = Desk::new(quick_fix()).await;
    desk.bot.cli(&["report", "spend"]).await.says(0, &["No model was called"]);
    desk.fix().await;
    desk.bot.configure("providers.scripted.models.coder.input_usd_per_mtok = 30");
    desk.bot.env("USER", "=cmd,\"x\"");
    desk.fix().await;
    let report = async |options: &[&str]| desk.bot.cli(&[&["report", "spend"], options].concat()).await;

    let (table, csv) = (report(&["--by", "Agent,model"]).await, report(&["--by", "person", "--csv"]).await);

    let both = format!("{}\n{}", table.stdout, csv.stdout);
    assert_snapshot!(Regex::new(r"\d{4}-\d\d-\d\d").unwrap().replace_all(&both, "DAY"));
    let rows = report(&["--by", "repository,day,provider", "--json"]).await.json_lines();
    holds(rows[0]["repository"].as_str().unwrap(), &[desk.repo()]);
    assert_eq!(
        (rows.len(), &rows[0]["provider"], &rows[0]["cost_micros"]),
        (1, &json!("scripted"), &json!(3 * 4500 + 3 * 31_500))
    );
    desk.bot.cli(&["log", "--rebuild"]).await.says(0, &[]);
    assert_eq!(report(&["--by", "repository,day,provider", "--json"]).await.json_lines(), rows);
    assert_eq!(report(&["--from", "2020-01-01", "--to", "2020-12-31", "--json"]).await.stdout, "");
    report(&["--from", "2999-01-01"]).await.says(2, &["--from is after"]);
    report(&["--to", "2026-02-30"]).await.says(2, &["--to"]);
}
