//! `forgecrew redact`: erases a secret that someone pasted.

use std::io::{self, IsTerminal};

use anyhow::{Result, ensure};
use serde_json::json;

use super::{Exit, Installation, print, tell};
use crate::crew::templates::render;

/// Anything shorter would turn up in text where it is no secret.
const SHORTEST: usize = 8;

#[derive(clap::Args)]
pub struct Args {
    /// The text to erase [default: read from standard input, which keeps it out of the shell's history]
    secret: Option<String>,
}

pub async fn main(installation: Installation, args: Args) -> Result<Exit> {
    let secret = match args.secret {
        Some(secret) => secret,
        None if io::stdin().is_terminal() => {
            tell("The secret to erase (it is not shown):");
            console::Term::stderr().read_secure_line()?
        }
        None => io::read_to_string(io::stdin())?,
    };
    let secret = secret.trim_start_matches('\u{feff}').trim().replace("\r\n", "\n");
    ensure!(
        secret.len() >= SHORTEST,
        "Give at least {SHORTEST} characters: erasing cannot be undone, and less would hit other text too."
    );
    let erased = installation.store().await?.redact(&secret).await?;
    let logs: Vec<_> = erased.logs.iter().map(ToString::to_string).collect();
    print(render("terminal/run#redacted", json!({ "texts": erased.texts, "logs": logs })))?;
    Ok(Exit::Done)
}
