//! `forgecrew runners`: the operator lists runners, and revokes their keys.

use anyhow::{Result, bail};
use serde_json::json;

use super::{Exit, Installation, print, say, tell};
use forgecrew_domain::failure::Diagnosis;
use forgecrew_domain::outgoing::for_terminal;
use forgecrew_sandbox::runner::Capability;
use forgecrew_store::{Runner, Store};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub(super) struct Args {
    /// One line of JSON for each
    #[arg(long)]
    json: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Cut a runner off at once, and for good
    Revoke {
        /// Its id, or its name
        runner: String,
    },
}

pub(super) async fn main(installation: Installation, args: Args) -> Result<Exit> {
    let store = installation.store().await?;
    match args.command {
        Some(Command::Revoke { runner }) => revoke(&store, runner.trim()).await?,
        None => list(&store, args.json).await?,
    }
    Ok(Exit::Done)
}

async fn list(store: &Store, as_json: bool) -> Result<()> {
    let runners = store.runners().await?;
    let grants = store.grants().await?;
    let row = |[id, name, state, by, repos, offers]: [&str; 6]| {
        print(for_terminal(&format!("{id:6}  {name:16}  {state:7}  {by:16}  {repos:24}  {offers}")))
    };
    if !as_json {
        if runners.is_empty() {
            tell("No runner has been paired. `forgecrew runner --server URL` on its machine starts that.");
        } else {
            row(["ID", "NAME", "STATE", "PAIRED BY", "SERVES", "OFFERS"])?;
        }
    }
    for it in runners {
        let repos: Vec<_> =
            grants.iter().filter(|grant| grant.runner == it.id).map(|grant| grant.name.as_str()).collect();
        let (forge, by) = it.owner.as_ref().map_or(("", ""), |(forge, account)| (forge, &account.login));
        if as_json {
            print(json!({
                "id": it.id, "name": it.name, "state": state(&it), "forge": forge, "paired_by": by, "serves": repos,
                "offers": it.offers, "run": it.run,
            }))?;
        } else {
            row([&it.id, &it.name, state(&it), by, &repos.join(","), &it.offers.join(",")])?;
        }
    }
    Ok(())
}

fn state(runner: &Runner) -> &'static str {
    if runner.revoked {
        "revoked"
    } else if runner.online {
        "online"
    } else {
        "offline"
    }
}

async fn revoke(store: &Store, word: &str) -> Result<()> {
    let mut found = store.runners().await?;
    found.retain(|runner| runner.goes_by(word) && !runner.revoked);
    let runner = match found.as_slice() {
        [runner] => runner,
        [] => bail!("No runner `{word}` has a key that works. `forgecrew runners` lists them."),
        _ => bail!("Several runners are called `{word}`. Give the id of one, which `forgecrew runners` shows."),
    };
    let mut tx = store.begin().await?;
    tx.revoke_runner(runner).await?;
    tx.commit().await?;
    Ok(say(&format!(
        "{} ({}) is cut off. Its runs go on with another runner, or wait for one.",
        runner.name, runner.id
    ))?)
}

pub(super) async fn diagnose(store: &Store) -> Result<Vec<Diagnosis>> {
    let mut runners = store.runners().await?;
    runners.retain(|runner| !runner.revoked);
    let online = runners.iter().filter(|runner| runner.online).count();
    let unlimited = runners
        .iter()
        .filter(|it| it.offers.iter().any(|offer| offer == Capability::Bubblewrap.name()))
        .map(|it| Diagnosis::Warning {
            problem: format!(
                "`{}` cannot limit CPU, memory or processes for a repository that names no image",
                it.name
            ),
            remedy: "Start it with `--sandbox docker`, or limit it as a whole with systemd's MemoryMax and TasksMax."
                .into(),
        });
    Ok([Diagnosis::Good(format!("Paired: {}. Online: {online}", runners.len()))].into_iter().chain(unlimited).collect())
}
