//! `forgecrew connect`: adds the webhook and the labels to a repository.

use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde_json::json;

use super::forges::repository_name;
use super::{Exit, Installation, env, print};
use crate::engine::Forges;
use forgecrew_config::Access;
use forgecrew_crew::templates::render;
use forgecrew_domain::ids::RepoKey;
use forgecrew_domain::outgoing::for_terminal;
use forgecrew_forge::ForgeError;

#[derive(clap::Args)]
pub struct Args {
    /// The repository, such as group/app, or its address
    repository: String,
    /// Which [forges.NAME] it is on [default: the only one]
    #[arg(long, value_name = "NAME")]
    forge: Option<String>,
    /// Where the forge can reach `serve`, such as https://crew.example.com; not needed when polling
    #[arg(long, value_name = "URL", value_parser = address)]
    url: Option<reqwest::Url>,
    /// Use the token in this variable, and not the bot's, which may lack the right to add webhooks
    #[arg(long, value_name = "VARIABLE")]
    token_env: Option<String>,
}

pub async fn main(mut installation: Installation, args: Args) -> Result<Exit> {
    let store = installation.store().await?;
    installation.load_stored_apps(&store).await?;
    let (name, config) = installation.choose_forge(args.forge.as_ref())?;
    let mut config = config.clone();
    let whose_token =
        args.token_env.as_ref().map_or("", |_| "\nThe token was the one that --token-env names, not the bot's.");
    if let Some(variable) = args.token_env {
        ensure!(
            env(&variable).is_some_and(|token| !token.trim().is_empty()),
            "--token-env names no environment variable that is set. Export the token of someone who may add webhooks, and give that variable's name."
        );
        config.access = Access::Token { variable };
    }
    let connection = installation.connection(name, &config)?;
    let (repository, polls) = (repository_name(&args.repository, &connection)?, connection.webhook_secret.is_none());
    let has_own_webhook = !matches!(config.access, Access::Token { .. });
    ensure!(
        !has_own_webhook || args.url.is_none(),
        "An App has one webhook for all its repositories, which is set in its settings on GitHub. Leave out --url."
    );
    ensure!(
        polls || has_own_webhook || args.url.is_some(),
        "Say with --url where the forge can reach `serve`. With no such address, remove `webhook_secret_env` from [forges.{name}], and it is polled."
    );
    ensure!(
        !polls || args.url.is_none(),
        "A webhook needs a secret. Add `webhook_secret_env` to [forges.{name}], or leave out --url."
    );
    let route = format!("/webhooks/{name}");
    let webhook = args.url.map(|url| format!("{}{route}", url.as_str().trim_end_matches('/').trim_end_matches(&route)));

    let forge = forgecrew_forge::open(config.kind, connection)?;
    let engine = installation.engine(installation.models(), Forges::from([(name.clone(), forge.clone())])).await?;
    ensure!(
        engine.serves(name, &repository).await?,
        "`{repository}` would not be served. Add it to `allow` of [forges.{name}] first."
    );
    let connected = forge.connect(&repository, webhook.as_deref()).await.map_err(|error| match error {
        ForgeError::Refused(message) => ForgeError::Refused(message + whose_token),
        other => other,
    })?;
    let mut tx = store.begin().await?;
    tx.start_cursor(&RepoKey { forge: name.clone(), id: connected.repo.id }, Timestamp::now().as_second()).await?;
    tx.commit().await?;

    let facts = json!({
        "name": connected.repo.name,
        "webhook": webhook,
        "new_webhook": connected.new_webhook,
        "labels": connected.new_labels,
        "polls": polls.then(|| engine.poll_interval(name, forge.as_ref()).as_secs()),
    });
    print(for_terminal(&render("terminal/connect", facts)))?;
    Ok(Exit::Done)
}

fn address(text: &str) -> Result<reqwest::Url, &'static str> {
    let url = reqwest::Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or("it must start with http:// or https://")
}
