//! Gitea, through its REST API and its webhooks. `docs/gitea.md` tells an operator how to set it up.

mod admin;
mod api;
mod checks;
mod issues;
mod people;
mod polling;
mod pulls;
mod repositories;
mod reviews;
#[cfg(test)]
mod tests;
mod threads;
mod upkeep;
mod webhooks;
mod wire;

use std::time::Duration;

use secrecy::SecretString;
use tokio::sync::OnceCell;

use self::api::GiteaApi;
use self::wire::{GiteaRepo, GiteaUser};
use crate::{Admin, Capabilities, CiJobs, Forge, Result, Signer};
use forgecrew_domain::ids::RepoId;
use forgecrew_domain::outgoing::MarkupDialect;
use forgecrew_domain::people::Account;

/// Gitea has no limit of its own. This is GitHub's, and already more than anyone reads in a thread.
const TEXT_LIMIT: usize = 65_536;
const PROGRESS_DELAY: Duration = Duration::from_secs(5);

pub(crate) struct Gitea {
    api: GiteaApi,
    webhook_secret: Option<SecretString>,
    bot: OnceCell<Account>,
}

impl Gitea {
    pub(crate) fn new(name: &str, url: &str, token: SecretString, webhook_secret: Option<SecretString>) -> Self {
        Self { api: GiteaApi::new(name, url, token), webhook_secret, bot: OnceCell::new() }
    }

    /// Finds a repository's present name, which the API takes. It is never cached: a freed name can be taken by another
    /// repository at once, and no answer would show that we had written to that one.
    async fn locate(&self, repo: &RepoId) -> Result<GiteaRepo> {
        self.api.get(format!("find the repository with the id {repo}"), &format!("repositories/{repo}")).read().await
    }

    async fn bot_account(&self) -> Result<Account> {
        let read = || async { Ok(self.api.get("read the bot's account", "user").read::<GiteaUser>().await?.into()) };
        self.bot.get_or_try_init(read).await.cloned()
    }
}

impl Forge for Gitea {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            markup: MarkupDialect::Github,
            text_limit: TEXT_LIMIT,
            progress_delay: PROGRESS_DELAY,
            takes_webhooks: self.webhook_secret.is_some(),
            may_list_labels_late: false,
            delivers_reviews_with_no_id: true,
            annotates: false,
            mixes_in_line_comments: true,
            checks_need_the_pull: false,
        }
    }

    fn admin(&self) -> Option<&dyn Admin> {
        Some(self)
    }

    fn ci_jobs(&self) -> Option<&dyn CiJobs> {
        None
    }

    fn signer(&self) -> Option<&dyn Signer> {
        None
    }
}
