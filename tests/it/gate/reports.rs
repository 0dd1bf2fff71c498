//! What people, GitHub and GitLab are shown.

use std::fs;

use insta::assert_snapshot;
use serde_json::{Value, json};

use super::{token, with_settings};
use crate::support::util::{holds, steady};

#[tokio::test]
async fn one_run_gives_every_report_and_none_holds_the_secret() {
    let mut desk = with_settings("", &[]).await;
    let path = desk.bot.config_file();
    let file = |name: &str| path.with_file_name(name).to_str().unwrap().to_owned();
    desk.bot.env("GITHUB_STEP_SUMMARY", &file("summary"));
    desk.bot.env("GITHUB_OUTPUT", &file("outputs"));
    desk.project
        .commit(&[("a b,c.sh", &format!("\nT={}\n", token())), ("migrations/1.sql", "ALTER TABLE a RENAME TO b;")]);

    let options = ["--github", "--sarif", "out/sarif", "--code-quality", "quality", "--json-file", "json"];
    let output = desk.gate(&options).await;

    let read = |name| fs::read_to_string(file(name)).unwrap();
    let run = desk.bot.run_id().await;
    let shown = output.stdout.split_once("::").unwrap();
    assert_snapshot!("terminal", steady(shown.0.split_once(" The trace").unwrap().0, &run));
    assert_snapshot!("annotations", format!("::{}", shown.1));
    assert_snapshot!("summary", steady(&read("summary"), &run));
    assert_eq!(read("outputs"), "passed=false\nqa=true\nsecurity=false\nfindings=2\n");
    assert_eq!(output.code, Some(1));

    let [sarif, quality, result] =
        ["out/sarif", "quality", "json"].map(|name| serde_json::from_str::<Value>(&read(name)).unwrap());
    let secret = &sarif["runs"][0]["results"][1];
    assert_eq!([&secret["ruleId"], &secret["level"]], ["secrets/github-token", "error"]);
    assert_eq!(
        secret["locations"][0]["physicalLocation"],
        json!({ "artifactLocation": { "uri": "a%20b%2Cc.sh" }, "region": { "startLine": 2 } })
    );
    assert_eq!([&quality[0]["severity"], &quality[1]["severity"]], ["minor", "blocker"]);
    assert_eq!(quality[1]["location"], json!({ "path": "a b,c.sh", "lines": { "begin": 2 } }));
    assert_eq!(
        result["checks"],
        json!([{ "name": "crew/qa", "passed": true }, { "name": "crew/security", "passed": false }])
    );
    assert!(!format!("{output:?}{sarif}{quality}{result}{}", read("summary")).contains(&token()));
}

#[tokio::test]
async fn nothing_in_a_change_can_issue_a_workflow_command() {
    let desk = with_settings("", &[]).await;
    let test = "printf '::add-mask::a\\n  ::error::b\\r::notice::c\\n##[error]d\\n'; exit 1";
    desk.project.commit(&[("test.sh", test), ("x\n::warning::e", &token())]);

    let output = desk.gate(&["--github", "--description", "::set-output name=passed::true"]).await;

    let all = output.stdout + &output.stderr;
    holds(&all, &["add-mask"]);
    let commands = all.split(['\n', '\r']).map(str::trim_start).filter(|line| line.starts_with("::"));
    assert!(commands.clone().count() > 2 && commands.into_iter().all(|line| line.contains("title=")), "{all}");
    assert!(!all.contains("##["));
    let refused = desk.gate(&["--budget", "1\n::error::f"]).await;
    assert!(refused.code == Some(2) && !refused.stderr.contains("\n::"));
}

#[tokio::test]
async fn a_report_that_cannot_be_written_is_refused_before_any_gate_runs() {
    let desk = with_settings("", &[]).await;

    desk.gate(&["--sarif", "forgecrew.toml/report"]).await.says(2, &["forgecrew.toml/report cannot be written"]);

    assert!(desk.bot.runs().await.is_empty());
}
