//! Each mistake gets one message, with the place and the remedy, before anything is spent or stored.

use std::fs;
use std::process::Command;

use super::quick_fix;
use crate::support::desk::Desk;
use crate::support::project::SHELL;
use crate::support::util::holds;

#[tokio::test]
async fn mistakes_in_the_operators_settings() {
    let desk = Desk::new([]).await;
    for (settings, words) in [
        ("modle = \"a/b\"", &["forgecrew.toml", "line 1", "`model`"][..]),
        ("[sandbox]\nkind = \"dokcer\"", &["line 2", "`docker`"]),
        ("workers = \"two\"", &["line 1", "workers"]),
        ("model = ", &["forgecrew.toml", "line 1"]),
        ("", &["ANTHROPIC_API_KEY"]),
    ] {
        fs::write(desk.bot.config_file(), settings).unwrap();
        desk.run(&[]).await.says(2, words);
    }
    assert!(desk.bot.runs().await.is_empty());
}

#[tokio::test]
async fn mistakes_about_the_repository_or_the_task() {
    let desk = Desk::with(&[], []).await;
    desk.bot.cli(&["run", "Fix it"]).await.says(2, &["not in a git repository", "git init"]);
    desk.run(&[]).await.says(2, &["no commits"]);
    desk.project.commit(&[("notes.txt", "")]);
    desk.run(&[]).await.says(2, &["No test command", "--test"]);
    desk.project.commit(&[(".crew/config.toml", "test = \"true\"\nautonomy = \"yolo\"")]);
    desk.run(&[]).await.says(2, &[".crew/config.toml", "line 2", "autopilot"]);
    desk.project.commit(SHELL);
    desk.bot.cli(&["run", " ", "--repo", desk.repo()]).await.says(2, &["The task is empty"]);
    desk.run(&["--budget", "lots"]).await.says(2, &["amount in dollars"]);
    desk.bot.cli(&["run", "--resume", "nope"]).await.says(2, &["no run `nope`", "forgecrew runs"]);
    desk.bot.cli(&["rnus"]).await.says(2, &["runs"]);
    assert!(desk.bot.runs().await.is_empty());
}

#[tokio::test]
async fn a_repositorys_own_forgecrew_toml_is_not_taken_for_the_operators() {
    let desk = Desk::with(&[SHELL, &[("forgecrew.toml", "sandbox.kind = \"none\"")]].concat(), []).await;
    let mut command = Command::new(env!("CARGO_BIN_EXE_forgecrew"));
    let output = command.env_clear().current_dir(desk.repo()).args(["run", "Fix it"]).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    holds(&String::from_utf8_lossy(&output.stderr), &["part of this git repository", "--config forgecrew.toml"]);
}

#[tokio::test]
async fn no_silent_fallback() {
    let mut desk = Desk::new(quick_fix()).await;
    desk.run(&["--model", "scripted/unpriced"]).await.says(2, &["unpriced", "input_usd_per_mtok"]);

    desk.bot.leave_without_sandboxes();
    desk.run(&["--sandbox", "auto"]).await.says(2, &["bubblewrap", "Docker", "--sandbox none"]);
    desk.run(&["--sandbox", "bubblewrap"]).await.says(2, &["bwrap"]);

    desk.bot.configure("providers.scripted.api_key_env = \"UNSET_KEY\"");
    desk.run(&[]).await.says(2, &["UNSET_KEY"]);
    desk.bot.cli(&["doctor"]).await.says(1, &["✗", "UNSET_KEY"]);
    assert!(desk.model.requests().is_empty() && desk.bot.runs().await.is_empty());
}

#[tokio::test]
async fn an_unreachable_model_fails_the_run_and_loses_nothing() {
    let mut desk = Desk::new(quick_fix()).await;
    // Only `serve` would listen there.
    let (closed, right) = (desk.bot.url(), desk.model.base_url.clone());
    desk.bot.configure(&format!("providers.scripted.base_url = \"{closed}/v1\"\nlimits.retry_seconds = [1, 600]"));

    desk.run(&["--autopilot"]).await.says(1, &["origin infra", &closed, "base_url", "run --resume"]);

    desk.bot.configure(&format!("providers.scripted.base_url = \"{right}\""));
    assert_eq!(desk.resume(&[]).await.last_json()["status"], "done");
}

#[tokio::test]
async fn serve_refuses_to_start_without_what_it_needs() {
    let mut desk = Desk::new([]).await;
    let (url, serve) = (desk.bot.url(), ["serve", "--listen", "127.0.0.1:0"]);
    desk.bot.configure(&format!(
        "forges.work = {{ kind = 'gitea', url = '{url}', token_env = 'T', webhook_secret_env = 'S' }}"
    ));
    desk.bot.cli(&serve).await.says(2, &["for local runs only"]);
    desk.bot.configure("sandbox.kind = 'auto'");
    desk.bot.cli(&serve).await.says(2, &["variable T is not set", "access token"]);
}
