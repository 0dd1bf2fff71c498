//! What `forgecrew doctor` checks on GitLab, and what `forgecrew connect` adds there.

use std::collections::BTreeSet;

use gitlab::api::personal_access_tokens::PersonalAccessTokenSelf;
use gitlab::api::projects::hooks::{CreateHook, EditHook, Hooks};
use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::Gitlab;
use crate::signature::SIGNING_PREFIX;
use crate::{Connected, Forge, ForgeError, Listing, Result, add_labels, rest};
use forgecrew_domain::failure::Diagnosis;
use forgecrew_domain::ids::RepoId;
use forgecrew_domain::people::Role;

const MOST_PROJECTS: usize = 20;
const WARN_SECONDS: i64 = 14 * 24 * 3600;
const TRIGGERS: [&str; 5] =
    ["issues_events", "confidential_issues_events", "merge_requests_events", "note_events", "confidential_note_events"];

/// Without them, failing checks and conflicts are found by polling.
const FURTHER_TRIGGERS: [&str; 2] = ["push_events", "pipeline_events"];

#[derive(Deserialize)]
struct Hook {
    id: u64,
    url: String,
    alert_status: Option<String>,
    signing_token_present: Option<bool>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

impl Gitlab {
    pub(super) async fn check(&self, found: &mut Vec<Diagnosis>) -> Result<()> {
        found.push(self.check_token().await?);
        let mut groups = BTreeSet::new();
        for project in self.repositories().await?.iter().take(MOST_PROJECTS) {
            if self.webhook_secret.is_some() {
                found.push(self.check_webhook(project).await?);
            }
            groups.extend(self.group_without_the_bot(&project.id).await?);
        }
        for group in groups {
            found.push(Diagnosis::Warning {
                problem: format!(
                    "The bot is no member of the group {group}, so people who come through a private group that is \
                     invited there count as viewers."
                ),
                remedy: "If there are any, use an access token of that group, or add the bot's account to it.".into(),
            });
        }
        Ok(())
    }

    async fn check_token(&self) -> Result<Diagnosis> {
        #[derive(Deserialize)]
        struct Token {
            scopes: Vec<String>,
            /// Such as 2031-01-31, which sorts as text.
            expires_at: Option<String>,
        }

        let call = self.api.call("read the token's scopes", PersonalAccessTokenSelf::builder().build())?;
        let Token { scopes, expires_at } = call.read().await?;
        if !scopes.iter().any(|scope| scope == "api") {
            let remedy = "Make a new token with that scope.".into();
            return Ok(Diagnosis::Broken { problem: "The token lacks the scope `api`.".into(), remedy });
        }
        let token = format!("The token of `{}` at {}", self.account().await?.login, self.api.url);
        let soon = rest::timestamp(Timestamp::now().as_second() + WARN_SECONDS).to_string();
        Ok(match expires_at.filter(|day| *day < soon) {
            Some(day) => {
                Diagnosis::Warning { problem: format!("{token} expires on {day}."), remedy: "Rotate it.".into() }
            }
            None => Diagnosis::Good(format!("{token} has the scope that it needs.")),
        })
    }

    async fn check_webhook(&self, Listing { id, name }: &Listing) -> Result<Diagnosis> {
        let hooks = match self.hooks(id).await {
            Err(ForgeError::Refused(_)) => {
                return Ok(Diagnosis::Good(format!(
                    "The bot can write to {name}. Its webhook is not checked, as only a Maintainer can see it; `connect` adds it."
                )));
            }
            hooks => hooks?,
        };
        let remedy = format!("Run `forgecrew connect {name} --url URL`.");
        let Some(hook) = hooks.iter().find(|hook| hook.url.ends_with(&format!("/webhooks/{}", self.api.name))) else {
            return Ok(Diagnosis::Warning {
                problem: format!("{name} has no webhook for the bot, unless its group has."),
                remedy,
            });
        };
        let missing: Vec<_> =
            TRIGGERS.into_iter().filter(|name| hook.rest.get(*name) != Some(&Value::Bool(true))).collect();
        Ok(match hook.alert_status.as_deref() {
            Some("disabled" | "temporarily_disabled") => Diagnosis::Broken {
                problem: format!("GitLab has disabled the webhook of {name}, after failed deliveries."),
                remedy: "With `serve` running, send a test from the project's Settings > Webhooks.".into(),
            },
            _ if missing.is_empty() => Diagnosis::Good(format!("The bot can write to {name}, which has a webhook.")),
            _ => Diagnosis::Broken { problem: format!("The webhook of {name} lacks {}.", missing.join(", ")), remedy },
        })
    }

    pub(super) async fn set_up(&self, name: &str, webhook: Option<&str>) -> Result<Connected> {
        let purpose = format!("connect {name}");
        let refuse = |cause: &str, remedy: &str| Err(self.api.attempt(&purpose).refused(cause, remedy));
        if let Diagnosis::Broken { .. } = self.check_token().await? {
            return refuse("the token lacks the scope `api`", "Make a new token with that scope.");
        }
        let (repo, webhook) =
            (self.project(&RepoId::new(name)).await?.listing(), webhook.zip(self.webhook_secret.as_ref()));
        match self.role(&repo.id, &self.account().await?).await? {
            Role::Viewer => {
                return refuse("the token's user cannot push there", "Add it to the project as a Developer.");
            }
            Role::Developer if webhook.is_some() => {
                let remedy = "Run this once with a Maintainer's token, named by --token-env.";
                return refuse("only a Maintainer can add webhooks", remedy);
            }
            _ => {}
        }

        let mut new_webhook = None;
        if let Some((url, secret)) = webhook {
            new_webhook = Some(self.set_webhook(&repo.id, url, secret).await?);
        }
        let new_labels = add_labels(self, &repo.id).await?;
        Ok(Connected { repo, new_webhook, new_labels })
    }

    /// Whether it is new.
    async fn set_webhook(&self, repo: &RepoId, url: &str, secret: &SecretString) -> Result<bool> {
        const PURPOSE: &str = "set the webhook";
        let (project, secret) = (repo.as_str(), secret.expose_secret());
        let known = self.hooks(repo).await?.into_iter().find(|hook| hook.url == url);
        let call = match &known {
            Some(hook) => {
                self.api.call(PURPOSE, EditHook::builder().project(project).hook_id(hook.id).url(url).build())?
            }
            None => self.api.call(PURPOSE, CreateHook::builder().project(project).url(url).build())?,
        };
        let signals = secret.starts_with(SIGNING_PREFIX);
        let call = call.field(if signals { "signing_token" } else { "token" }, secret);
        let hook: Hook = TRIGGERS
            .iter()
            .chain(&FURTHER_TRIGGERS)
            .fold(call, |call, trigger| call.field(trigger, "true"))
            .read()
            .await?;
        if signals && hook.signing_token_present != Some(true) {
            let remedy =
                format!("Use a webhook secret that does not start with `{SIGNING_PREFIX}`, and run this again.");
            return Err(self.api.attempt(PURPOSE).refused("this server ignores signing tokens", &remedy));
        }
        Ok(known.is_none())
    }

    async fn hooks(&self, repo: &RepoId) -> Result<Vec<Hook>> {
        self.api.call("list the webhooks", Hooks::builder().project(repo.as_str()).build())?.list().await
    }
}
