//! CI jobs as runners: the shipped workflow under `act`, and GitLab's template in a shell.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::sandboxed::*;
use crate::support::afar::{Machine, PROGRAM};
use crate::support::host::Kind;
use crate::support::oidc::{Issuer, REQUEST_TOKEN};
use crate::support::project::Project;
use crate::support::repo::Repo;
use crate::support::scenario::{Running, Scenario};
use crate::support::util::{holds, until};

const WORKFLOW: &str = include_str!("../../../templates/workflows/crew-runner.yml");
const GITLAB_TEMPLATE: &str = include_str!("../../../templates/gitlab-runner.yml");

async fn setting(kind: Kind) -> (Running, Issuer) {
    let (issuer, job) = (Issuer::start().await, if kind == Kind::Gitlab { "crew-runner" } else { "crew-runner.yml" });
    let settings = format!("environment.job = '{job}'");
    let scenario = Scenario::new(kind, prying()).file(".crew/config.toml", &settings);
    let mut running = scenario.file(".github/workflows/crew-runner.yml", WORKFLOW).start().await;
    let Running { repo, bot, .. } = &mut running;
    bot.configure(&format!(
        "sandbox.kind = 'runner'\nrunners.url = '{}'\nforges.work.oidc_issuer = '{}'",
        bot.url(),
        issuer.url
    ));
    bot.restart().await;
    let (id, by, name) = (repo.id().to_string(), repo.bot.id.to_string(), repo.name().await);
    *issuer.claims.lock().unwrap() = match kind {
        Kind::Gitlab => {
            repo.push(job, &[]).await;
            json!({ "project_id": id, "user_id": by, "pipeline_source": "api", "ref": job, "ref_type": "branch", "ref_protected": "true" })
        }
        _ => json!({
            "repository_id": id, "repository": name, "actor_id": by, "event_name": "workflow_dispatch", "ref": "refs/heads/trunk",
            "workflow_ref": format!("{name}/.github/workflows/{job}@refs/heads/trunk"),
        }),
    };
    (running, issuer)
}

fn jobs(repo: &Repo) -> Vec<(String, String)> {
    repo.fake().world().projects[repo.fake().project].jobs.clone()
}

/// The run that the first job is for.
async fn started(repo: &Repo) -> String {
    until("a job", async || jobs(repo).first().map(|(_, run)| run.clone()).ok_or(String::new())).await
}

async fn is_refused(server: &str, run: &str, token: &str, words: &str) {
    let mut machine = Machine::new();
    let mut command = machine.command(PROGRAM);
    machine.start(
        command
            .args(["runner", "--sandbox=bubblewrap", "--server", server, "--job", run])
            .env("FORGECREW_ID_TOKEN", token),
    );
    machine.ends(2, &[words]).await;
}

#[tokio::test]
#[ignore = "needs act and bubblewrap"]
async fn slow_a_fix_goes_through_the_action() {
    let (Running { repo, bot, model }, issuer) = setting(Kind::Github).await;
    let issue = repo.start_fix().await;
    issue.reply_containing("Give the App the permission `actions=write`").await;
    {
        let mut world = repo.fake().world();
        world.projects[0].installation.as_mut().unwrap().permissions.insert("actions".into(), "write".into());
        world.tokens.clear();
    }
    issue.comment(&repo.developer, "/crew retry").await;
    let run = started(&repo).await;
    issue.reply_containing("Waiting for a CI job").await;

    let forger = Issuer::start().await;
    let sign = |mut changes: Value| {
        changes.as_object_mut().unwrap().entry("aud").or_insert(bot.url().into());
        issuer.sign(changes)
    };
    let fork = format!("{}/.github/workflows/other.yml@refs/heads/trunk", repo.name().await);
    for (token, words) in [
        ("no.token.at-all".into(), "not accepted"),
        (forger.sign(json!({ "iss": issuer.url, "aud": bot.url() })), "InvalidSignature"),
        (sign(json!({ "aud": "https://other.test" })), "InvalidAudience"),
        (sign(json!({ "iss": forger.url })), "InvalidIssuer"),
        (sign(json!({ "exp": 1000 })), "Expired"),
        (sign(json!({ "repository_id": "1" })), "another repository"),
        (sign(json!({ "actor_id": repo.developer.id.to_string() })), "not started by the bot"),
        (sign(json!({ "event_name": "pull_request" })), "not started by the bot"),
        (sign(json!({ "ref": "refs/heads/feature" })), "not the one that `job` names"),
        (sign(json!({ "workflow_ref": fork })), "not the one that `job` names"),
    ] {
        is_refused(&bot.url(), &run, &token, words).await;
    }
    is_refused(&bot.url(), "another", &sign(json!({})), "not waiting for a job").await;
    assert!(model.requests().is_empty());

    let (mut machine, checkout) = (Machine::new(), Project::new(&[("README", "")]));
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    fs::create_dir(machine.path("action")).unwrap();
    assert!(
        machine
            .command("cp")
            .arg("-r")
            .args(["actions", "Cargo.toml"].map(|it| root.join(it)))
            .arg("action")
            .status()
            .await
            .unwrap()
            .success()
    );
    fs::write(machine.path("workflow.yml"), format!("{WORKFLOW}          binary: {PROGRAM}\n")).unwrap();
    let mut act = machine.command("act");
    act.current_dir(checkout.path()).env("ACT_DISABLE_VERSION_CHECK", "1");
    act.args(["workflow_dispatch", "--platform", "ubuntu-latest=-self-hosted", "--container-daemon-socket", "-"]);
    act.args(["--no-cache-server", "--action-offline-mode", "--artifact-server-addr", "127.0.0.1"]);
    act.arg("--workflows").arg(machine.path("workflow.yml"));
    act.arg(format!("--local-repository=OWNER/forgecrew@v1={}", machine.path("action").display()));
    act.args([format!("--input=run={run}"), format!("--var=CREW_SERVER={}", bot.url())]);
    act.args([
        format!("--env=GITHUB_SERVER_URL={}", repo.url()),
        format!("--env=ACTIONS_ID_TOKEN_REQUEST_URL={}/token?api-version=2.0", issuer.url),
    ]);
    machine.start(act.arg(format!("--env=ACTIONS_ID_TOKEN_REQUEST_TOKEN={REQUEST_TOKEN}")));

    machine.ends(0, &["is connected"]).await;
    ends_in_a_pull_request(&repo, &issue).await;
    found_nothing(&model);
    assert_eq!(jobs(&repo), [("crew-runner.yml".into(), run)]);
    assert_eq!(bot.cli(&["runners", "--json"]).await.stdout, "");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_fix_goes_through_gitlabs_template_and_a_token_works_once() {
    let (Running { repo, bot, model }, issuer) = setting(Kind::Gitlab).await;
    let issue = repo.start_fix().await;
    let run = started(&repo).await;
    let unguarded = issuer.sign(json!({ "aud": bot.url(), "ref_protected": "false" }));
    is_refused(&bot.url(), &run, &unguarded, "a protected one").await;

    let script = GITLAB_TEMPLATE.split_once("  script:\n").unwrap().1.replace("    - |\n", "");
    let (mut machine, token) = (Machine::new(), issuer.sign(json!({ "aud": bot.url() })));
    let mut shell = machine.command("sh");
    shell.args(["-ec", &script]).env("TMPDIR", machine.home.path()).env("FORGECREW_SERVER", bot.url());
    shell.envs([
        ("FORGECREW_RUN", &*run),
        ("FORGECREW_ID_TOKEN", &token),
        ("FORGECREW_BINARY", PROGRAM),
        ("FORGECREW_SANDBOX", "bubblewrap"),
    ]);
    machine.start(&mut shell);
    machine.ends(0, &["is connected"]).await;
    ends_in_a_pull_request(&repo, &issue).await;
    found_nothing(&model);

    let again = repo.start_fix().await;
    holds(&again.reply_containing("Waiting for a CI job").await, &["`crew-runner`"]);
    is_refused(&bot.url(), &bot.run_id().await, &token, "has been used").await;
}
