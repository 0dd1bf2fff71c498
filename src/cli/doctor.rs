//! `forgecrew doctor`: checks each thing that a run needs, and names the remedy for what is wrong.

use std::path::PathBuf;

use anyhow::Result;
use console::style;

use super::{Exit, Installation, inert, local_user, print};
use crate::engine::Forges;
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
pub struct Args {
    /// Do not make the small, metered call that proves that each model in use calls tools
    #[arg(long)]
    no_probe: bool,
    /// Instead, rehearse a run in this repository, with no model: environment, services, setup, tests, hooks and signing
    #[arg(long, value_name = "DIR", conflicts_with = "no_probe")]
    repo: Option<PathBuf>,
    /// With --repo: auto, bubblewrap, docker, or none
    #[arg(long, value_name = "KIND", requires = "repo")]
    sandbox: Option<SandboxKind>,
    /// Print the JSON Schema of .crew/config.toml, for editors
    #[arg(long, conflicts_with_all = ["repo", "no_probe"])]
    schema: bool,
}

pub async fn main(mut installation: Installation, args: Args) -> Result<Exit> {
    if args.schema {
        print(SCHEMA.trim_end())?;
        return Ok(Exit::Done);
    }
    if let Some(folder) = &args.repo {
        return super::rehearse::main(installation, folder, args.sandbox).await;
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

/// The default model, and every other that the operator's file puts to use.
async fn models(installation: &Installation, has_database: bool, probes: bool) -> Result<Vec<Diagnosis>> {
    let (models, mut found) = (installation.models(), Vec::new());
    let (mut engine, mut catalog) = (None, Vec::new());
    if has_database {
        catalog =
            engine.insert(installation.engine(installation.models(), Forges::new()).await?).store.catalog().await?;
    }
    for (place, name) in models.in_use().into_iter().enumerate() {
        let model = match models.choose(name, &catalog) {
            Ok(model) => model,
            Err(error) => {
                let problem = name
                    .filter(|_| place > 0)
                    .map_or("No model can be used.".into(), |name| format!("{name} cannot be used."));
                found.push(Diagnosis::Broken { problem, remedy: error.to_string() });
                continue;
            }
        };
        let subject = format!("{} {model}", if place == 0 { "The model is" } else { "Also in use is" });
        if models.service(&model.provider).is_err() {
            found.push(Diagnosis::Good(format!("{subject}, which replays recorded replies.")));
            continue;
        }
        let (input, output) = (model.price.input, model.price.output);
        found.push(Diagnosis::Good(format!("{subject}, at {input} in and {output} out for a million tokens.")));
        found.extend(model.doubt());
        found.push(models.diagnose(&model.provider, Some(&model.name)).await);
        let answers = !matches!(found.last(), Some(Diagnosis::Broken { .. }));
        let only_routes = place > 0 && name == installation.config.router_model.as_deref();
        if let Some(engine) = engine.as_ref().filter(|_| probes && answers && !only_routes) {
            found.push(engine.probe(&model, Capability::Tools, &local_user().login).await?);
        }
    }
    match (installation.config.search.model.as_deref().map(|name| models.choose(Some(name), &catalog)), engine) {
        (Some(Err(error)), _) => {
            found.push(Diagnosis::Broken {
                problem: "The model for searches cannot be used.".into(),
                remedy: error.to_string(),
            });
        }
        (Some(Ok(model)), Some(engine)) if probes => {
            found.push(engine.probe(&model, Capability::Embeddings, &local_user().login).await?)
        }
        _ => {}
    }
    Ok(found)
}

/// Whether they are there. Only a `setup` can tell whether a registry takes its own.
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
    let mut found = forge.diagnose().await;
    let Ok(repos) = forge.repositories().await else { return Ok(found) };
    let engine = installation.engine(installation.models(), Forges::from([(name.to_owned(), forge.clone())])).await?;
    let mut ignored = Vec::new();
    for repo in &repos {
        let is_heard = if forge.capabilities().takes_webhooks {
            engine.serves(name, &repo.name).await
        } else {
            engine.polls(name, repo).await
        };
        if !is_heard? {
            ignored.push(repo.name.as_str());
        }
    }
    let how = if forge.capabilities().takes_webhooks {
        "It takes webhooks, and catches up"
    } else {
        "It has no webhook secret, and is polled"
    };
    let (every, served) = (engine.poll_interval(name, forge.as_ref()).as_secs(), repos.len() - ignored.len());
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
        let (name, folder) = (store.name(), installation.data_dir.display());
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

/// For an error that names its own remedy.
fn broken(error: impl ToString) -> Diagnosis {
    Diagnosis::Broken { problem: error.to_string(), remedy: String::new() }
}

/// Whether nothing is broken.
pub fn show(heading: &str, found: &[Diagnosis]) -> Result<bool> {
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
