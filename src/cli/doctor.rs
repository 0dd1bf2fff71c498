//! `forgecrew doctor`: checks each thing that a run needs, and names the remedy for what is wrong.

use std::path::PathBuf;

use anyhow::Result;
use console::style;

use super::forges::single_forge;
use super::{Exit, Installation, inert, local_user, print};
use crate::engine::admin::model_check::check_model;
use crate::engine::repositories::forges::Forges;
use forgecrew_config::{Config, ForgeConfig, SCHEMA, SandboxKind};
use forgecrew_domain::catalog::Capability;
use forgecrew_domain::failure::Diagnosis;
use forgecrew_domain::mcp::McpTool;
use forgecrew_domain::outgoing::for_terminal;
use forgecrew_domain::text::{headline, sentence};
use forgecrew_git::CommitKey;
use forgecrew_sandbox::Sandboxes;
use forgecrew_tools::mcp::Server;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Do not make the small, metered call that proves that each model in use calls tools
    #[arg(long)]
    no_probe: bool,
    /// Instead, rehearse a run in this repository, with no model: environment, services, setup, tests,
    /// hooks and signing
    #[arg(long, value_name = "DIR", conflicts_with = "no_probe")]
    repo: Option<PathBuf>,
    /// With --repo: auto, bubblewrap, docker, or none
    #[arg(long, value_name = "KIND", requires = "repo")]
    sandbox: Option<SandboxKind>,
    /// With --repo: if the detected commands do not work or name no tests, have an agent find some that do.
    /// This calls a model
    #[arg(long, requires = "repo")]
    agent: bool,
    /// Print the JSON Schema of .crew/config.toml, for editors
    #[arg(long, conflicts_with_all = ["repo", "no_probe"])]
    schema: bool,
}

pub(super) async fn main(mut installation: Installation, args: Args) -> Result<Exit> {
    if args.schema {
        print(SCHEMA.trim_end())?;
        return Ok(Exit::Done);
    }
    if let Some(folder) = &args.repo {
        return super::dry_run::main(installation, folder, args.sandbox, args.agent).await;
    }
    let has_database = show("Database", &database(&mut installation).await)?;
    let mut sound = has_database;
    let config = &installation.config;
    let sandboxes = Sandboxes::new(installation.data_dir.join("sites"), config.sandbox.clone());
    sound &= show("Model", &models(&installation, has_database, !args.no_probe).await?)?;
    for (name, config) in &config.mcp {
        let names = |tools: Vec<McpTool>| tools.iter().map(|it| it.tool.to_string()).collect::<Vec<_>>().join(", ");
        let tools = Server { name, config }.tools().await;
        let found =
            tools.map_or_else(broken, |tools| Diagnosis::Good(format!("It answers, and offers: {}", names(tools))));
        sound &= show(&format!("MCP server {name}"), &[found])?;
    }
    let found = sandboxes.diagnose().await;
    if !found.is_empty() {
        sound &= show("Sandbox", &found)?;
    }
    let found = secrets(config);
    if !found.is_empty() {
        sound &= show("Registries and signing", &found)?;
    }
    if config.sandbox.runners.is_some() && has_database {
        show("Runners", &super::runners::diagnose(&installation.store().await?).await?)?;
    }
    for (name, settings) in &config.forges {
        let found = forge(&installation, name, settings).await.unwrap_or_else(|error| vec![broken(error)]);
        sound &= show(&format!("Forge {name}"), &found)?;
    }
    // Without the database, there may be a stored App that we cannot see.
    if config.forges.is_empty() && has_database {
        show(
            "Forges",
            &[Diagnosis::Good("None is configured. `run` needs none; `serve` offers to make a GitHub App.".into())],
        )?;
    }
    Ok(if sound { Exit::Done } else { Exit::Failed })
}

/// Checks the default model, and every other that the operator's file puts to use.
async fn models(installation: &Installation, has_database: bool, probes: bool) -> Result<Vec<Diagnosis>> {
    let models = installation.models();
    let mut found = Vec::new();
    let mut engine = None;
    let mut catalog = Vec::new();
    if has_database {
        let opened = installation.engine(installation.models(), Forges::default()).await?;
        catalog = opened.store.catalog().await?;
        engine = Some(opened);
    }
    let probing_engine = if probes { engine.as_ref() } else { None };
    for (position, name) in models.in_use().into_iter().enumerate() {
        let is_default = position == 0;
        let model = match models.choose(name, &catalog) {
            Ok(model) => model,
            Err(error) => {
                let problem = match name {
                    Some(name) if !is_default => format!("{name} cannot be used."),
                    _ => "No model can be used.".into(),
                };
                found.push(Diagnosis::Broken { problem, remedy: error.to_string() });
                continue;
            }
        };
        let subject = format!("{} {model}", if is_default { "The model is" } else { "Also in use is" });
        if models.service(&model.provider).is_err() {
            found.push(Diagnosis::Good(format!("{subject}, which replays recorded replies.")));
            continue;
        }
        let input = model.price.input;
        let output = model.price.output;
        found.push(Diagnosis::Good(format!("{subject}, at {input} in and {output} out for a million tokens.")));
        found.extend(model.doubt());
        found.push(models.diagnose(&model.provider, Some(&model.name)).await);
        let answers = !matches!(found.last(), Some(Diagnosis::Broken { .. }));
        let only_routes = !is_default && name == installation.config.router_model.as_deref();
        if let Some(engine) = probing_engine
            && answers
            && !only_routes
        {
            found.push(check_model(engine, &model, Capability::Tools, &local_user().login).await?);
        }
    }
    if let Some(name) = &installation.config.search.model {
        match (models.choose(Some(name), &catalog), probing_engine) {
            (Err(error), _) => {
                let problem = "The model for searches cannot be used.".into();
                found.push(Diagnosis::Broken { problem, remedy: error.to_string() });
            }
            (Ok(model), Some(engine)) => {
                found.push(check_model(engine, &model, Capability::Embeddings, &local_user().login).await?)
            }
            (Ok(_), None) => {}
        }
    }
    Ok(found)
}

/// Checks only that the secrets can be read. It takes a `setup` to tell whether a registry accepts its secret.
fn secrets(config: &Config) -> Vec<Diagnosis> {
    let registries = config.sandbox.registries.iter().map(|(name, registry)| match registry.secrets(&super::env) {
        Ok(_) => Diagnosis::Good(format!("The registry `{name}` has its secret. `doctor --repo DIR` tries it")),
        Err(error) => broken(format!("The registry `{name}` cannot be used: {error}")),
    });
    let key = config.commits.ssh_key().transpose().map(|text| match text.as_ref().map(CommitKey::read) {
        Ok(Ok(key)) => Diagnosis::Good(format!("Commits are signed with {}", key.fingerprint())),
        Ok(Err(problem)) => broken(format!("`ssh_key_file` under `[commits]` {problem}")),
        Err(error) => broken(error),
    });
    registries.chain(key).collect()
}

async fn forge(installation: &Installation, name: &str, settings: &ForgeConfig) -> Result<Vec<Diagnosis>> {
    let forge = forgecrew_forge::open(settings.kind, installation.connection(name, settings)?)?;
    let mut found = forge.require_admin()?.diagnose().await;
    let Ok(repos) = forge.repositories().await else { return Ok(found) };
    let engine = installation.engine(installation.models(), single_forge(name, forge.clone())).await?;
    let mut ignored = Vec::new();
    for repo in &repos {
        let is_served = if forge.capabilities().takes_webhooks {
            engine.intake.serves(name, &repo.name).await
        } else {
            engine.intake.polls(name, repo).await
        };
        if !is_served? {
            ignored.push(repo.name.as_str());
        }
    }
    let how = if forge.capabilities().takes_webhooks {
        "It takes webhooks, and catches up"
    } else {
        "It has no webhook secret, and is polled"
    };
    let every = engine.intake.poll_interval(name, forge.as_ref()).as_secs();
    let served = repos.len() - ignored.len();
    found.push(Diagnosis::Good(format!("{how} every {every} s. Repositories served: {served}")));
    if !ignored.is_empty() {
        found.push(Diagnosis::Warning {
            problem: format!("The bot has access to these, and ignores them: {}", headline(&ignored.join(", "), 400)),
            remedy: format!("To serve one, add it to `allow` of [forges.{name}]."),
        });
    }
    Ok(found)
}

async fn database(installation: &mut Installation) -> Vec<Diagnosis> {
    let checked = async {
        let store = installation.store().await?;
        installation.load_stored_keys(&store).await?;
        installation.load_stored_apps(&store).await?;
        let name = store.name();
        let folder = installation.data_dir.display();
        let mut found = vec![Diagnosis::Good(format!("{name} is up to date. The data folder is {folder}"))];
        if let abandoned @ [newest, ..] = store.abandoned_jobs().await?.as_slice() {
            found.push(Diagnosis::Warning {
                problem: format!(
                    "Deliveries or writes that a forge refused: {}. The newest: {newest}",
                    abandoned.len()
                ),
                remedy: "Mend that, then write `/crew status` in the threads that are waiting.".into(),
            });
        }
        anyhow::Ok(found)
    };
    checked.await.unwrap_or_else(|error| vec![broken(error)])
}

/// The remedy is left empty, because these errors name their own.
fn broken(error: impl ToString) -> Diagnosis {
    Diagnosis::Broken { problem: error.to_string(), remedy: String::new() }
}

/// Prints one section, and returns whether nothing in it is broken.
pub(super) fn show(heading: &str, found: &[Diagnosis]) -> Result<bool> {
    print(style(heading).bold())?;
    for diagnosis in found {
        let (mark, text, remedy) = match diagnosis {
            Diagnosis::Good(text) => (style("✓").green(), text, ""),
            Diagnosis::Warning { problem, remedy } => (style("!").yellow(), problem, remedy.as_str()),
            Diagnosis::Broken { problem, remedy } => (style("✗").red(), problem, remedy.as_str()),
        };
        let indented = |text| inert(&for_terminal(&sentence(text)).replace('\n', "\n    "));
        print(format!("  {mark} {}", indented(text)))?;
        if !remedy.is_empty() {
            print(format!("    {}", indented(remedy)))?;
        }
    }
    Ok(!found.iter().any(|diagnosis| matches!(diagnosis, Diagnosis::Broken { .. })))
}
