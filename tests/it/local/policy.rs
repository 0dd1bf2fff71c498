//! `policy check`, and the policy as an agent meets it.

use std::fs;

use serde_json::Value;

use crate::support::bot::Bot;
use crate::support::desk::Desk;
use crate::support::model::Model;
use crate::support::project::SHELL;
use crate::support::reply::run;
use crate::support::util::{holds, required};

async fn decision(bot: &Bot, options: &[&str], command: &str) -> Value {
    let output = bot.cli(&[&["policy", "check", "--json"], options, &["--", command]].concat()).await;
    assert_eq!(output.code, Some(0));
    assert!(output.last_json()["reason"].as_str().is_some_and(|reason| !reason.is_empty()));
    output.last_json()["decision"].take()
}

#[tokio::test]
async fn check_judges_one_string_by_the_given_rules() {
    let bot = Bot::new(&Model::start([]).await);
    let rules = bot.config_file().with_file_name("rules.toml");
    fs::write(&rules, "[permissions]\nallow = [\"cargo test\"]\ndeny = [\"curl\"]").unwrap();
    let options = ["--rules", "rules.toml", "--sandbox", "none"];

    assert_eq!(decision(&bot, &options, "cargo test -q").await, "allow");
    assert_eq!(decision(&bot, &options, "cargo testx").await, "ask");
    assert_eq!(decision(&bot, &options, "cargo test && sh -c '/usr/bin/curl x'").await, "deny");
    assert_eq!(decision(&bot, &["--autopilot"], "git -C . push").await, "ask");
    bot.cli(&["policy", "check", "--rules", "missing.toml", "--", "ls"]).await.says(2, &["missing.toml"]);
}

#[tokio::test]
#[ignore = "needs FORGECREW_TEST_SHARED"]
async fn the_shared_cases_hold() {
    let (bot, shared) = (Bot::new(&Model::start([]).await), required("FORGECREW_TEST_SHARED"));
    let rules = format!("{shared}/cases/policy-rules.toml");
    for line in fs::read_to_string(format!("{shared}/cases/policy.jsonl")).unwrap().lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let mut options = vec!["--rules", &rules, "--sandbox", case["sandbox"].as_str().unwrap()];
        options.extend((case["autopilot"] == true).then_some("--autopilot"));
        let decided = decision(&bot, &options, case["command"].as_str().unwrap()).await;
        assert_eq!(decided, case["expect"], "{line}");
    }
}

#[tokio::test]
async fn on_autopilot_a_deny_rule_still_denies_and_a_ceiling_still_asks() {
    let settings = "test = \"sh test.sh\"\npermissions = { allow = [\"git push\"], deny = [\"touch\"] }";
    let script = [run("env touch made"), run("echo 'unclosed"), run("git push nowhere")];
    let desk = Desk::with(&[SHELL, &[(".crew/config.toml", settings)]].concat(), script).await;

    desk.run(&["--autopilot"]).await.says(3, &["git push nowhere"]);

    desk.results().iter().for_each(|result| holds(result, &["Not run."]));
    assert!(desk.bot.events("checkpointed").await.is_empty());
    desk.answer("approve", &[]).await.says(2, &["is a ceiling"]);
    desk.answer("approve", &["a1", "--always"]).await.says(2, &["cannot be allowed for good"]);
}
