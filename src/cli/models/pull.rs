//! `forgecrew models pull`.

use anyhow::{Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};

use crate::cli::{Exit, prompt, say, tell};
use crate::engine::Engine;
use forgecrew_config::ServiceKind;
use forgecrew_domain::outgoing::for_terminal;
use forgecrew_domain::text::{headline, sentence};
use forgecrew_llm::Pulled;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Such as ollama/qwen3:8b, or ollama/hf.co/USER/REPOSITORY:Q4_K_M for a GGUF file on Hugging Face
    #[arg(value_name = "PROVIDER/NAME")]
    model: String,
    /// Do not ask first
    #[arg(long)]
    yes: bool,
}

pub(super) async fn main(engine: &Engine, args: Args) -> Result<Exit> {
    let full_name = engine.models.full_name(&args.model)?;
    let (provider, name) = full_name.split_once('/').unwrap_or_default();
    let service = engine.models.service(provider)?.1;
    ensure!(
        service.kind == ServiceKind::Ollama,
        "`{provider}` is no Ollama. Put its provider's name first, as in ollama/qwen3:8b."
    );
    ensure!(name.bytes().all(|byte| byte.is_ascii_graphic()), "A model's name is one word of ASCII characters.");
    if !args.yes {
        ensure!(
            prompt::has_a_person(),
            "A pull can take many gigabytes, and nobody is here to confirm it. Give --yes."
        );
        let question =
            format!("Have Ollama at {} download {name}? That can take many gigabytes. [y/N]", service.base_url);
        if !prompt::line(&question).await?.is_some_and(|word| ["y", "yes"].contains(&word.to_lowercase().as_str())) {
            tell("Nothing was pulled.");
            return Ok(Exit::Failed);
        }
    }

    let style = ProgressStyle::with_template("{wide_bar:.cyan} {bytes}/{total_bytes}, {eta} left")?;
    let bar = ProgressBar::no_length().with_style(style);
    let mut stage = String::new();
    let show = |Pulled { status, completed, total }: Pulled| {
        if stage != status {
            stage = status.into();
            bar.suspend(|| tell(&for_terminal(&headline(status, 100))));
            bar.reset();
        }
        if total > 0 {
            bar.set_length(total);
            bar.set_position(completed);
        }
    };
    let pulled = engine.models.pull(provider, name, show).await;
    bar.finish_and_clear();
    if let Err(error) = pulled {
        tell(&for_terminal(&sentence(&error.to_string())));
        return Ok(Exit::Failed);
    }
    super::sync(engine, provider).await?;
    say(&format!("Pulled. To let repositories choose it: forgecrew models enable {full_name}"))?;
    Ok(Exit::Done)
}
