//! `forgecrew doctor`: checks each thing that a run needs, and names the remedy for what is wrong.

use anyhow::Result;
use console::style;

use super::{Exit, Installation, env, print};
use crate::domain::failure::Diagnosis;
use crate::domain::outgoing::for_terminal;
use crate::domain::text::sentence;
use crate::forge;
use crate::sandbox::Sandboxes;

pub async fn main(installation: Installation) -> Result<Exit> {
    let config = &installation.config;
    let sandboxes = Sandboxes::new(installation.data_dir.join("sites"), config.sandbox.clone());
    let mut sound = show("Database", &database(&installation).await)?;
    sound &= show("Model", &installation.models().diagnose().await)?;
    sound &= show("Sandbox", &sandboxes.diagnose(config.sandbox.kind).await)?;
    for (name, settings) in &config.forges {
        let found = match forge::connect(name, settings, &env) {
            Ok(forge) => forge.diagnose().await,
            Err(error) => vec![broken(error)],
        };
        sound &= show(&format!("Forge {name}"), &found)?;
    }
    if config.forges.is_empty() {
        show(
            "Forges",
            &[Diagnosis::Good("None is configured. `run` needs none; `serve` needs a [forges.NAME].".into())],
        )?;
    }
    Ok(if sound { Exit::Done } else { Exit::Failed })
}

async fn database(installation: &Installation) -> Vec<Diagnosis> {
    let checked = async {
        let store = installation.store().await?;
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
fn show(heading: &str, found: &[Diagnosis]) -> Result<bool> {
    print(style(heading).bold())?;
    for diagnosis in found {
        let (mark, text, remedy) = match diagnosis {
            Diagnosis::Good(text) => (style("✓").green(), text, ""),
            Diagnosis::Warning { problem, remedy } => (style("!").yellow(), problem, remedy.as_str()),
            Diagnosis::Broken { problem, remedy } => (style("✗").red(), problem, remedy.as_str()),
        };
        print(format!("  {mark} {}", for_terminal(&sentence(text))))?;
        if !remedy.is_empty() {
            print(format!("    {}", for_terminal(&sentence(remedy))))?;
        }
    }
    Ok(!found.iter().any(|diagnosis| matches!(diagnosis, Diagnosis::Broken { .. })))
}
