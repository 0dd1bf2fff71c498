//! `forgecrew models`: the catalog.

mod list;
mod pull;

use anyhow::{Result, bail, ensure};

use super::{Exit, Installation, doctor, local_user, say, tell};
use crate::engine::Engine;
use crate::engine::admin::model_check::check_model;
use crate::engine::repositories::forges::Forges;
use forgecrew_config::{may_be_secret, nearest};
use forgecrew_domain::catalog::{Capability, Listing};
use forgecrew_domain::failure::Diagnosis;
use forgecrew_domain::outgoing::for_terminal;
use forgecrew_domain::text::{sentence, single_spaced};
use forgecrew_llm::Models;

const LONGEST_NOTE: usize = 200;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub(super) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    list: list::Args,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the enabled models (the default)
    List(list::Args),
    /// Ask providers which models they have; new ones arrive disabled
    Sync {
        /// [default: all that have a key or a table]
        provider: Option<String>,
    },
    /// Let repositories choose a model
    Enable(Named),
    /// Take that back; runs that use it go on
    Disable(Named),
    /// Say what a model is for; repositories see this in `/crew model`
    Note {
        #[command(flatten)]
        named: Named,
        /// An empty text removes the note
        text: String,
    },
    /// Prove with one small, metered call that a model calls tools
    Probe {
        #[command(flatten)]
        named: Named,
        /// Prove that it gives embeddings instead
        #[arg(long)]
        embeddings: bool,
    },
    /// Download a model into Ollama
    Pull(pull::Args),
}

#[derive(clap::Args)]
struct Named {
    #[arg(value_name = "PROVIDER/NAME")]
    model: String,
}

pub(super) async fn main(installation: Installation, args: Args) -> Result<Exit> {
    let engine = installation.engine(installation.models(), Forges::default()).await?;
    let Engine { store, models, .. } = &engine;
    let catalog = store.catalog().await?;
    let known = |named: Named| name_in_the_catalog(models, &catalog, &named.model);
    match args.command.unwrap_or(Command::List(args.list)) {
        Command::List(args) => list::main(models, &catalog, args)?,
        Command::Sync { provider } => return sync_all(&engine, provider).await,
        Command::Enable(named) => {
            let name = known(named)?;
            let price = models.describe(&name, &catalog)?.price;
            store.enable_model(&name, true).await?;
            say(&format!("Enabled {name}, at {} in and {} out for a million tokens.", price.input, price.output))?;
            if catalog.iter().any(|it| it.model == name && it.vanished) {
                say("Its provider no longer lists it, so calls may fail.")?;
            }
        }
        Command::Disable(named) => {
            let name = known(named)?;
            ensure!(
                !models.configured().contains(&name),
                "{name} is enabled as the default, or because forgecrew.toml names it. Change that first."
            );
            store.enable_model(&name, false).await?;
            say(&format!("Disabled {name}. Runs that use it now go on with it."))?;
        }
        Command::Note { named, text } => {
            let name = known(named)?;
            let text = single_spaced(&text);
            ensure!(text.chars().count() <= LONGEST_NOTE, "A note has at most {LONGEST_NOTE} characters. Shorten it.");
            store.note_model(&name, &text).await?;
            say(&format!("{} the note on {name}.", if text.is_empty() { "Removed" } else { "Saved" }))?;
        }
        Command::Probe { named, embeddings } => {
            let model = models.choose(Some(&known(named)?), &catalog)?;
            let capability = if embeddings { Capability::Embeddings } else { Capability::Tools };
            let found = check_model(&engine, &model, capability, &local_user().login).await?;
            let has_passed = matches!(found, Diagnosis::Good(_));
            doctor::show(&model.to_string(), &[found])?;
            return Ok(if has_passed { Exit::Done } else { Exit::Failed });
        }
        Command::Pull(args) => return pull::main(&engine, args).await,
    }
    Ok(Exit::Done)
}

/// Gives the catalog's spelling of a name that was typed, perhaps in another case or without Ollama's `:latest`.
fn name_in_the_catalog(models: &Models, catalog: &[Listing], typed: &str) -> Result<String> {
    let name = models.full_name(typed)?;
    let all = models.all(catalog);
    for spelling in [name.clone(), format!("{name}:latest")] {
        if let Some(found) = all.get(&spelling).or_else(|| all.iter().find(|it| it.eq_ignore_ascii_case(&spelling))) {
            return Ok(found.clone());
        }
    }
    ensure!(!may_be_secret(&name), "The catalog has no model of that name.");
    match nearest(&name, all.iter().map(String::as_str)) {
        Some(near) => bail!("The catalog has no {name}. Did you mean {near}?"),
        None => bail!("The catalog has no {name}. Run `forgecrew models sync`, or give it a table in forgecrew.toml."),
    }
}

async fn sync_all(engine: &Engine, only: Option<String>) -> Result<Exit> {
    let providers: Vec<_> = match &only {
        Some(typed) => vec![engine.models.service(typed)?.0],
        None => engine.models.services().map(|(name, _)| name).collect(),
    };
    ensure!(!providers.is_empty(), "No provider has a key or a table. Name one, as in `forgecrew models sync ollama`.");
    let mut exit = Exit::Done;
    for provider in providers {
        if !sync(engine, provider).await? {
            exit = Exit::Failed;
        }
    }
    Ok(exit)
}

/// Whether the provider answered. If not, what is known of its models stands.
async fn sync(engine: &Engine, provider: &str) -> Result<bool> {
    let offers = match engine.models.offers(provider).await {
        Ok(offers) => offers,
        Err(error) => {
            tell(&for_terminal(&format!("{provider}: not synced. {}", sentence(&error.to_string()))));
            return Ok(false);
        }
    };
    let catalog = engine.store.catalog().await?;
    let prefix = format!("{provider}/");
    let before = catalog.iter().filter(|it| it.offer.is_some() && !it.vanished);
    let (kept, gone): (Vec<_>, Vec<_>) =
        before.filter_map(|it| it.model.strip_prefix(&prefix)).partition(|name| offers.contains_key(*name));
    engine.store.sync_catalog(provider, &offers).await?;
    say(&format!("{provider}: {} listed, {} new, {} gone.", offers.len(), offers.len() - kept.len(), gone.len()))?;
    let enabled = engine.models.enabled(&catalog);
    for name in gone.iter().map(|name| format!("{prefix}{name}")).filter(|name| enabled.contains(name)) {
        say(&format!("  {name} is enabled, and no longer listed."))?;
    }
    Ok(true)
}
