//! GitHub, as an App or with a plain token. `docs/github.md` tells an operator how to set it up.

mod admin;
mod api;
mod checks;
mod ci_jobs;
mod issues;
pub mod manifest;
mod people;
mod polling;
mod pulls;
mod repositories;
mod reviews;
mod signer;
mod threads;
mod upkeep;
pub(crate) mod urls;
mod webhooks;
mod wire;

use std::time::Duration;

use secrecy::SecretString;
use tokio::sync::OnceCell;

use self::api::GithubApi;
use self::wire::GithubApp;
use crate::{Admin, Capabilities, CiJobs, Connection, Forge, Result, Signer};
use forgecrew_config::ConfigError;
use forgecrew_domain::outgoing::MarkupDialect;
use forgecrew_domain::people::Account;

/// This is the limit of a check run's summary. A comment may have one byte more.
const TEXT_LIMIT: usize = 65_535;
/// An installation has 500 writes an hour for all its runs.
const PROGRESS_DELAY: Duration = Duration::from_secs(600);

pub struct Github {
    api: GithubApi,
    webhook_secret: Option<SecretString>,
    app: OnceCell<GithubApp>,
    bot: OnceCell<Account>,
}

impl Github {
    pub fn new(connection: Connection) -> std::result::Result<Self, ConfigError> {
        let Connection { name, url, credentials, webhook_secret } = connection;
        let api = GithubApi::new(&name, &url, Some(credentials))?;
        Ok(Self { api, webhook_secret, app: OnceCell::new(), bot: OnceCell::new() })
    }

    async fn app(&self) -> Result<&GithubApp> {
        self.app.get_or_try_init(|| self.api.ourselves().get("read the App", "app").read()).await
    }
}

impl Forge for Github {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            markup: MarkupDialect::Github,
            text_limit: TEXT_LIMIT,
            progress_delay: PROGRESS_DELAY,
            takes_webhooks: self.webhook_secret.is_some(),
            may_list_labels_late: true,
            delivers_reviews_with_no_id: false,
            annotates: self.api.app().is_some(),
            mixes_in_line_comments: false,
            checks_need_the_pull: false,
        }
    }

    fn admin(&self) -> Option<&dyn Admin> {
        Some(self)
    }

    fn ci_jobs(&self) -> Option<&dyn CiJobs> {
        Some(self)
    }

    fn signer(&self) -> Option<&dyn Signer> {
        Some(self)
    }
}
