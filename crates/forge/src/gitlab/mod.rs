//! GitLab, hosted or self-managed, on any tier. `docs/gitlab.md` tells an operator how to set it up.

mod admin;
mod api;
mod checks;
mod ci_jobs;
mod issues;
mod people;
mod polling;
mod pulls;
mod repositories;
mod reviews;
mod system_notes;
mod threads;
mod upkeep;
mod webhooks;
mod wire;

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use gitlab::api::projects::Project;
use gitlab::api::users::CurrentUser;
use secrecy::SecretString;
use tokio::sync::OnceCell;

use self::api::GitlabApi;
use self::wire::{GitlabProject, account};
use crate::{Admin, Capabilities, CiJobs, Forge, Result, Signer};
use forgecrew_config::ConfigError;
use forgecrew_domain::ids::{AccountId, RepoId};
use forgecrew_domain::outgoing::MarkupDialect;
use forgecrew_domain::people::Account;

const TEXT_LIMIT: usize = 1_000_000;
const PROGRESS_DELAY: Duration = Duration::from_secs(15);

pub(crate) struct Gitlab {
    api: GitlabApi,
    webhook_secret: Option<SecretString>,
    bot: OnceCell<Account>,
    is_bot_by_account: Mutex<HashMap<AccountId, bool>>,
}

impl Gitlab {
    pub(crate) fn new(
        name: &str,
        url: &str,
        token: SecretString,
        webhook_secret: Option<SecretString>,
    ) -> std::result::Result<Self, ConfigError> {
        Ok(Self {
            api: GitlabApi::new(name, url, token)?,
            webhook_secret,
            bot: OnceCell::new(),
            is_bot_by_account: Mutex::default(),
        })
    }

    async fn bot_account(&self) -> Result<Account> {
        let read = || async {
            Ok(account(Some(
                self.api.endpoint("read the bot's account", CurrentUser::builder().build())?.read().await?,
            )))
        };
        self.bot.get_or_try_init(read).await.cloned()
    }

    async fn project(&self, repo: &RepoId) -> Result<GitlabProject> {
        let endpoint = Project::builder().project(repo.as_str()).build();
        self.api.endpoint(format!("find the project {repo}"), endpoint)?.read().await
    }
}

impl Forge for Gitlab {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            markup: MarkupDialect::Gitlab,
            text_limit: TEXT_LIMIT,
            progress_delay: PROGRESS_DELAY,
            takes_webhooks: self.webhook_secret.is_some(),
            may_list_labels_late: false,
            delivers_reviews_with_no_id: false,
            annotates: false,
            mixes_in_line_comments: true,
            checks_need_the_pull: true,
        }
    }

    fn admin(&self) -> Option<&dyn Admin> {
        Some(self)
    }

    fn ci_jobs(&self) -> Option<&dyn CiJobs> {
        Some(self)
    }

    fn signer(&self) -> Option<&dyn Signer> {
        None
    }
}

/// Gives one of our ids as the number that GitLab knows it by, or 0, which names nothing.
fn number(id: impl ToString) -> u64 {
    id.to_string().parse().unwrap_or_default()
}
