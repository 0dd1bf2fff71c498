//! Commands on self-hosted runners.

use std::fs;
use std::process::Command;

use insta::assert_snapshot;
use regex::Regex;

use super::quick_fix;
use super::sandboxed::*;
use crate::support::afar::{Machine, PROGRAM, Runner};
use crate::support::bot::Database;
use crate::support::host::Kind;
use crate::support::model::Script;
use crate::support::scenario::{Running, Scenario};
use crate::support::util::{holds, http, steady, until};

fn on_runners<'a>(kind: Kind, script: impl Into<Script>) -> Scenario<'a> {
    Scenario::new(kind, script).configure("sandbox.kind = 'runner'")
}

#[tokio::test]
#[ignore = "needs Gitea, bubblewrap, socat and user namespaces"]
async fn a_fix_goes_through_a_runner_in_a_network_of_its_own() {
    let settings = "setup = 'echo made > ~/by-setup'\ntest = 'cat ~/by-setup && python3 -m unittest'\nenvironment.labels = ['GPU']";
    let Running { repo, mut bot, model } =
        on_runners(Kind::Gitea, prying()).file(".crew/config.toml", settings).start().await;
    bot.leave_without_sandboxes();
    bot.restart().await;
    let mut runner =
        Runner::new(&repo.name().await, &["--name=desk", "--label=gpu", "--sandbox=bubblewrap", "--mirror=."]);
    let issue = repo.start_fix().await;
    let mut seen = vec![issue.reply_containing("Waiting for a runner").await];
    let (run, name) = (bot.run_id().await, repo.name().await);
    let copy = runner.machine.path(&format!("{name}/crew-1-add-subtracts-{run}"));
    fs::create_dir_all(&copy).unwrap();
    fs::write(copy.join("my-notes"), "mine").unwrap();

    runner.start_apart(&bot);
    holds(&issue.say(&repo.developer, &runner.words().await).await, &["takes a maintainer"]);
    seen.push(runner.pair(&repo, &issue).await);

    ends_in_a_pull_request(&repo, &issue).await;
    found_nothing(&model);
    runner.machine.prints("finished work is in").await;
    holds(&fs::read_to_string(copy.join("add.py")).unwrap(), &["a + b"]);
    assert!(copy.join("my-notes").exists());
    assert_eq!(fs::read_dir(bot.data_dir().join("sites")).unwrap().count(), 0, "the server has made a workspace");
    for secret in ["WORK_TOKEN", "WORK_SECRET", "MODEL_KEY"].map(|name| bot.variable(name)) {
        assert_eq!(
            Command::new("grep")
                .args(["-rqF", "-D", "skip", secret])
                .arg(runner.machine.home.path())
                .status()
                .unwrap()
                .code(),
            Some(1)
        );
    }
    let key: serde_json::Value = serde_json::from_slice(&fs::read(runner.base().join("device.json")).unwrap()).unwrap();
    assert!(!bot.has_stored(key["key"].as_str().unwrap()));

    for words in [&runner.words().await, "/crew runner", "/crew env"] {
        seen.push(issue.say(&repo.maintainer, words).await);
    }
    let id = bot.cli(&["runners", "--json"]).await.last_json()["id"].as_str().unwrap().to_owned();
    let seen = seen.join("\n\n==========\n\n").replace(&id, "ID").replace(std::env::consts::ARCH, "ARCH");
    assert_snapshot!(steady(&seen, &run));
    bot.cli(&["doctor"]).await.says(0, &["Paired: 1. Online: 1", "`desk` cannot limit CPU"]);
    runner.machine.kill().await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL and bubblewrap"]
async fn slow_a_killed_runners_work_goes_on_with_another() {
    let Running { repo, bot, model } =
        on_runners(Kind::Github, interrupted()).database(Database::Postgres).start().await;
    let target = repo.name().await;
    let [mut first, mut second] =
        ["--name=first", "--name=second"].map(|name| Runner::new(&target, &[name, "--sandbox=bubblewrap"]));
    let issue = repo.open_issue(&repo.developer, "add() subtracts", "").await;
    first.start(&bot);
    first.pair(&repo, &issue).await;
    issue.comment(&repo.developer, "/crew fix").await;
    command_has_begun(&bot, &first.base().join("sites")).await;

    first.machine.kill().await;

    issue.reply_containing("No runner is online that has `bubblewrap`").await;
    second.start(&bot);
    second.pair(&repo, &issue).await;
    ends_in_a_pull_request(&repo, &issue).await;
    lost_only_that_command(&model);
    let names: Vec<_> = bot.events("sandbox_ready").await.iter().map(|event| event["runner"]["name"].clone()).collect();
    assert_eq!(names, ["first", "second"]);
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn slow_a_restarted_runner_and_a_restarted_server_go_on_without_a_new_pairing() {
    let settings = with_the_image("");
    let Running { repo, mut bot, model } =
        on_runners(Kind::Gitlab, interrupted()).file(".crew/config.toml", &settings).start().await;
    let (mut runner, issue) = (Runner::new(&repo.name().await, &[]), repo.start_fix().await);
    runner.start(&bot);
    runner.words().await;
    issue.comment(&repo.maintainer, &runner.words().await.to_lowercase()).await;
    command_has_begun(&bot, &runner.base().join("sites")).await;

    runner.machine.kill().await;
    runner.start(&bot);
    issue.reply_containing("Approval needed").await;
    bot.restart().await;

    ends_in_a_pull_request(&repo, &issue).await;
    lost_only_that_command(&model);
    runner.machine.prints("connected again").await;
    runner.machine.terminate().await;
    assert_eq!(bot.cli(&["runners", "--json"]).await.last_json()["state"], "offline");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_revoked_runner_is_cut_off_mid_command_and_the_run_is_converted_back() {
    let Running { repo, bot, model } = Scenario::new(Kind::Github, interrupted()).configure("[runners]").start().await;
    let (mut runner, issue) = (
        Runner::new(&repo.name().await, &["--name=desk", "--sandbox=bubblewrap"]),
        repo.open_issue(&repo.developer, "add()", "").await,
    );
    runner.start(&bot);
    holds(&runner.pair(&repo, &issue).await, &["only after `/crew env mode runner`"]);
    holds(&issue.say(&repo.maintainer, "/crew env mode runner").await, &["is now `runner`"]);
    issue.comment(&repo.developer, "/crew fix").await;
    command_has_begun(&bot, &runner.base().join("sites")).await;
    let key: serde_json::Value = serde_json::from_slice(&fs::read(runner.base().join("device.json")).unwrap()).unwrap();

    bot.cli(&["runners", "revoke", "desk"]).await.says(0, &["is cut off"]);

    runner.machine.ends(2, &["revoked"]).await;
    for folder in ["mirrors", "sites"] {
        assert_eq!(fs::read_dir(runner.base().join(folder)).unwrap().count(), 0, "{folder}");
    }
    let asked = http().get(format!("{}/runners/calls/1", bot.url())).bearer_auth(key["key"].as_str().unwrap());
    assert_eq!(asked.send().await.unwrap().status(), 410);
    bot.cli(&["runners"]).await.says(0, &["desk", "revoked"]);
    issue.reply_containing("This repository has no runner").await;
    holds(&issue.say(&repo.maintainer, "/crew env mode host").await, &["is now `host`"]);
    ends_in_a_pull_request(&repo, &issue).await;
    lost_only_that_command(&model);
    bot.cli(&["log", "--verify"]).await.says(0, &["every chain is whole"]);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_runner_serves_what_it_was_granted_while_its_person_is_a_maintainer() {
    let Running { repo, bot, model } = on_runners(Kind::Gitlab, quick_fix()).start().await;
    let other = crate::support::repo::Repo::on(repo.fake().neighbour(), crate::support::project::PYTHON).await;
    other.add_webhook(&bot.webhook_url(), bot.variable("WORK_SECRET")).await;
    let (mut runner, issue) = (
        Runner::new(&repo.name().await, &["--name=desk", "--sandbox=bubblewrap"]),
        repo.open_issue(&repo.developer, "add()", "").await,
    );
    runner.start(&bot);
    let elsewhere = other.start_fix().await;
    elsewhere.reply_containing("This repository has no runner").await;
    holds(&elsewhere.say(&other.maintainer, &runner.words().await).await, &["meant for another repository"]);
    runner.pair(&repo, &issue).await;

    holds(&elsewhere.say(&other.maintainer, "/crew runner grant desk").await, &["You have paired no runner"]);
    holds(&issue.say(&repo.owner, "/crew runner remove desk").await, &["no longer serves"]);
    holds(&issue.say(&repo.maintainer, "/crew runner grant DESK").await, &["now serves"]);

    repo.demote(&repo.maintainer).await;
    issue.comment(&repo.developer, "/crew fix").await;
    issue.reply_containing("This repository has no runner").await;
    assert!(model.requests().is_empty() && !runner.base().join("mirrors").exists());
    assert_eq!(bot.cli(&["runners", "--json"]).await.last_json()["serves"], serde_json::json!([]));
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_runner_keeps_its_owners_limits() {
    let Running { repo, bot, .. } = &on_runners(Kind::Github, quick_fix()).start().await;
    let (mut runner, issue) = (Runner::new(&repo.name().await, &["--sandbox=bubblewrap"]), repo.start_fix().await);
    fs::write(runner.machine.path("forgecrew.toml"), "sandbox.max_cpus = 1").unwrap();
    runner.start(bot);
    issue.comment(&repo.maintainer, &runner.words().await).await;
    issue.reply_containing("`cpus` is 2, and must be from 0.01 to 1").await;
    until("it to tidy up", async || {
        fs::read_dir(runner.base().join("sites")).unwrap().next().is_none().then_some(()).ok_or(String::new())
    })
    .await;
}

#[tokio::test]
async fn a_runner_refuses_what_would_endanger_its_machine_and_prints_its_unit() {
    let mut machine = Machine::new();
    let (nowhere, home) = ("--server=http://127.0.0.1:9", machine.home.path().display().to_string());
    let cases: [(&[&str], _); 6] = [
        (&[], "Say with --server"),
        (&["--server=http://192.0.2.1", "--systemd"], "--allow-http"),
        (&[nowhere, "--base", &home], "holds other files"),
        (&[nowhere, "--sandbox=none"], "auto, bubblewrap or docker"),
        (&[nowhere, "--label=a b"], "a name has"),
        (&[nowhere, "--job=r1"], "FORGECREW_ID_TOKEN is not set"),
    ];
    for (options, words) in cases {
        machine.start(machine.command(PROGRAM).arg("runner").args(options));
        machine.ends(2, &[words]).await;
    }

    machine.start(machine.command(PROGRAM).args([
        "runner",
        nowhere,
        "--systemd",
        "--label=gpu",
        "--base=/srv/my \"50%\" $base",
    ]));
    machine.ends(0, &["[Install]"]).await;
    let start = Regex::new("ExecStart=\\S+ (.*)").unwrap().captures(&machine.log()).unwrap()[1].to_owned();
    assert_eq!(start, r#"runner --server=http://127.0.0.1:9 "--base=/srv/my \"50%%\" $$base" --label=gpu"#);
}
