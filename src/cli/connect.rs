//! `forgecrew connect`: adds the webhook and the labels to a repository.

use anyhow::{Result, ensure};
use jiff::Timestamp;

use super::forges::{repository_name, single_forge};
use super::messages::RepositoryConnected;
use super::{Exit, Installation, env, print};
use forgecrew_config::Access;
use forgecrew_crew::Render;
use forgecrew_domain::ids::RepoKey;
use forgecrew_domain::outgoing::for_terminal;
use forgecrew_forge::ForgeError;

#[derive(clap::Args)]
pub(super) struct Args {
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

pub(super) async fn main(mut installation: Installation, args: Args) -> Result<Exit> {
    let store = installation.store().await?;
    installation.load_stored_apps(&store).await?;
    let (name, config) = installation.choose_forge(args.forge.as_ref())?;
    let mut config = config.clone();
    let whose_token =
        if args.token_env.is_some() { "\nThe token was the one that --token-env names, not the bot's." } else { "" };
    if let Some(variable) = args.token_env {
        ensure!(
            env(&variable).is_some_and(|token| !token.trim().is_empty()),
            "--token-env names no environment variable that is set. Export the token of someone who may add webhooks, and give that variable's name."
        );
        config.access = Access::Token { variable };
    }
    let connection = installation.connection(name, &config)?;
    let repository = repository_name(&args.repository, &connection)?;
    let polls = connection.webhook_secret.is_none();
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
    let engine = installation.engine(installation.models(), single_forge(name, forge.clone())).await?;
    ensure!(
        engine.intake.serves(name, &repository).await?,
        "`{repository}` would not be served. Add it to `allow` of [forges.{name}] first."
    );
    let connected =
        forge.require_admin()?.connect(&repository, webhook.as_deref()).await.map_err(|error| match error {
            ForgeError::Refused(message) => ForgeError::Refused(message + whose_token),
            other => other,
        })?;
    let mut tx = store.begin().await?;
    tx.start_cursor(&RepoKey { forge: name.clone(), id: connected.repo.id }, Timestamp::now().as_second()).await?;
    tx.commit().await?;

    let message = RepositoryConnected {
        name: &connected.repo.name,
        webhook: webhook.as_deref(),
        new_webhook: connected.new_webhook,
        labels: &connected.new_labels,
        poll_seconds: if polls { Some(engine.intake.poll_interval(name, forge.as_ref()).as_secs()) } else { None },
    };
    print(for_terminal(&message.render()))?;
    Ok(Exit::Done)
}

fn address(text: &str) -> Result<reqwest::Url, &'static str> {
    let url = reqwest::Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or("it must start with http:// or https://")
}
