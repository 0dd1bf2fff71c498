//! Commands through a real broker and real Docker.

use std::fs;

use insta::assert_snapshot;

use super::sandboxed::*;
use super::{quick_fix, story};
use crate::support::afar::{Broker, Machine, PROGRAM, containers_in};
use crate::support::bot::Bot;
use crate::support::host::Kind;
use crate::support::model::Script;
use crate::support::scenario::{Running, Scenario};
use crate::support::util::{holds, required, steady, until};

/// The base's tests run beside the developer, in a container of their own.
async fn only_the_command_is_at_work(bot: &Bot) {
    let sites = bot.data_dir().join("sites");
    command_has_begun(bot, &sites).await;
    until("the base's tests to end", async || {
        let has_a_result = fs::read_dir(bot.data_dir().join("test-results")).unwrap().next().is_some();
        (has_a_result && containers_in(&sites).await == ["running"]).then_some(()).ok_or(String::new())
    })
    .await;
}

/// The bot cannot reach Docker itself. The broker is not started yet.
async fn setting(kind: Kind, script: impl Into<Script>, file: (&str, &str)) -> (Running, Broker) {
    let broker = Broker::new();
    let mut running = Scenario::new(kind, script).file(file.0, file.1).configure(&broker.settings()).start().await;
    running.bot.env("DOCKER_HOST", &format!("unix://{}", broker.machine.path("no-engine.sock").display()));
    running.bot.restart().await;
    (running, broker)
}

#[tokio::test]
#[ignore = "needs Gitea and Docker"]
async fn a_fix_waits_for_the_broker_and_goes_through_it() {
    let devcontainer = format!("// ours\n{{ \"image\": \"{}\", }}", required("FORGECREW_TEST_IMAGE"));
    let (Running { repo, bot, model }, mut broker) =
        setting(Kind::Gitea, prying(), (".devcontainer.json", &devcontainer)).await;
    let issue = repo.start_fix().await;
    let waiting = issue.reply_containing("Waiting for the broker").await;
    let down = issue.say(&repo.developer, "/crew env").await;
    assert!(model.requests().is_empty());
    let run = bot.run_id().await;

    broker.start(&bot).await;

    ends_in_a_pull_request(&repo, &issue).await;
    found_nothing(&model);
    let sites = bot.data_dir().join("sites");
    assert_eq!((containers_in(&sites).await, fs::read_dir(sites).unwrap().count()), (Vec::new(), 0));
    let seen = [waiting, down, issue.say(&repo.developer, "/crew env").await];
    assert_snapshot!(steady(&seen.join("\n\n==========\n\n"), &run));
    bot.cli(&["doctor"]).await.says(0, &["The broker answers", "Modes offered: container, mounted. "]);
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn slow_killing_the_broker_mid_command_loses_no_work() {
    let (Running { repo, bot, model }, mut broker) =
        setting(Kind::Github, interrupted(), (".crew/config.toml", &with_the_image(""))).await;
    broker.start(&bot).await;
    let (issue, sites) = (repo.start_fix().await, bot.data_dir().join("sites"));
    only_the_command_is_at_work(&bot).await;
    holds(&issue.say(&repo.maintainer, "/crew env mode mounted").await, &["an agent is at work"]);

    broker.machine.kill().await;

    until("its container to end", async || {
        (containers_in(&sites).await == ["exited"]).then_some(()).ok_or(String::new())
    })
    .await;
    issue.reply_containing("Waiting for the broker").await;
    broker.start(&bot).await;
    ends_in_a_pull_request(&repo, &issue).await;
    lost_only_that_command(&model);
    assert_eq!(containers_in(&sites).await, [""; 0]);
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn slow_a_stopped_run_is_converted_to_the_operators_folder_with_its_work() {
    let (Running { repo, bot, model }, mut broker) =
        setting(Kind::Gitlab, interrupted(), (".crew/config.toml", &with_the_image(""))).await;
    fs::create_dir(broker.mounted().join("notes-of-the-operator")).unwrap();
    broker.start(&bot).await;
    let issue = repo.start_fix().await;
    only_the_command_is_at_work(&bot).await;
    holds(&issue.say(&repo.developer, "/crew env").await, &["| Running | 1 container running"]);

    holds(&issue.say(&repo.developer, "/crew env stop").await, &["is stopped"]);
    issue.reply_containing("Waiting for the environment").await;
    holds(&issue.say(&repo.developer, "/crew env").await, &["| Stopped by developer", "0 containers running"]);
    holds(&issue.say(&repo.maintainer, "/crew env mode Mounted").await, &["mode is now `mounted`"]);
    assert_eq!(containers_in(&bot.data_dir()).await, [""; 0]);
    holds(&issue.say(&repo.developer, "/crew env start").await, &["is running"]);

    ends_in_a_pull_request(&repo, &issue).await;
    lost_only_that_command(&model);
    holds(&issue.say(&repo.developer, "/crew env").await, &["**Mode:** `mounted`"]);
    let left: Vec<_> = fs::read_dir(broker.mounted()).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    assert_eq!(left, ["notes-of-the-operator"]);
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn slow_an_image_is_proposed_on_a_card_and_not_touched_before() {
    let (Running { repo, bot, model }, mut broker) = setting(Kind::Github, quick_fix(), ("README", "")).await;
    broker.start(&bot).await;
    let issue = repo.start_fix().await;
    assert_snapshot!(steady(&issue.card().await, &bot.run_id().await));
    assert!(model.requests().is_empty() && !broker.machine.log().contains("site="));

    issue.comment(&repo.developer, "/crew deny").await;
    issue.reply_containing("did not approve the proposed image").await;
    repo.push("trunk", &[(".crew/config.toml", &with_the_image(""))]).await;
    issue.comment(&repo.developer, "/crew retry").await;
    ends_in_a_pull_request(&repo, &issue).await;
}

#[tokio::test]
#[ignore = "needs Gitea and Docker"]
async fn slow_the_whole_story_passes_with_the_operators_image() {
    let mut broker = Broker::new();
    let image = format!("sandbox.image = '{}'", required("FORGECREW_TEST_IMAGE"));
    let Running { repo, bot, .. } =
        &Scenario::new(Kind::Gitea, story::script()).configure(&broker.settings()).configure(&image).start().await;
    broker.start(bot).await;
    story::check(repo, &story::play(repo).await.0).await;
}

#[tokio::test]
async fn the_broker_does_not_start_with_a_weak_token_or_with_no_root() {
    let strong = "made-up-0123456789-abcdefghijklmnop";
    for (token, words) in [
        (None, "FORGECREW_BROKER_TOKEN is not set"),
        (Some("hunter2"), "too weak"),
        (Some(strong), "Give --managed-root"),
    ] {
        let mut machine = Machine::new();
        let mut command = machine.command(PROGRAM);
        machine.start(
            command
                .args(["broker", "--listen=127.0.0.1:0", "--server=http://127.0.0.1:9"])
                .envs(token.map(|it| ("FORGECREW_BROKER_TOKEN", it))),
        );
        machine.ends(2, &[words]).await;
    }
}
