//! What `forgecrew doctor` checks on GitLab, and what `forgecrew connect` and `init` set up there.

use std::collections::BTreeSet;

use async_trait::async_trait;
use axum::http::Method;
use gitlab::api::personal_access_tokens::PersonalAccessTokenSelf;
use gitlab::api::projects::hooks::{CreateHook, EditHook, Hooks};
use gitlab::api::projects::labels::{CreateLabel, Labels};
use jiff::Timestamp;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::Gitlab;
use super::people::MAINTAINER;
use super::wire::{GitlabLabel, GitlabProject};
use crate::abilities::admin::add_missing_labels;
use crate::signature::SIGNING_PREFIX;
use crate::{Admin, Connected, ForgeError, Listing, People, Repositories, Result, rest};
use forgecrew_domain::command::{LABEL_COLOUR, LABELS};
use forgecrew_domain::failure::Diagnosis;
use forgecrew_domain::ids::RepoId;
use forgecrew_domain::people::Role;

const MOST_PROJECTS: usize = 20;
/// `doctor` warns of a token that expires within this time.
const WARN_SECONDS: i64 = 14 * 24 * 3600;
const TRIGGERS: [&str; 5] =
    ["issues_events", "confidential_issues_events", "merge_requests_events", "note_events", "confidential_note_events"];
/// Without these triggers, failing checks and conflicts are found only by polling.
const FURTHER_TRIGGERS: [&str; 2] = ["push_events", "pipeline_events"];

#[derive(Deserialize)]
struct GitlabHook {
    id: u64,
    url: String,
    alert_status: Option<String>,
    signing_token_present: Option<bool>,
    #[serde(flatten)]
    other_fields: Map<String, Value>,
}

#[async_trait]
impl Admin for Gitlab {
    async fn diagnose(&self) -> Vec<Diagnosis> {
        let mut found = Vec::new();
        if let Err(error) = self.check(&mut found).await {
            found.push(Diagnosis::Broken { problem: error.to_string(), remedy: "See docs/gitlab.md.".into() });
        }
        found
    }

    async fn connect(&self, name: &str, webhook: Option<&str>) -> Result<Connected> {
        let purpose = format!("connect {name}");
        let refuse = |cause: &str, remedy: &str| Err(self.api.attempt(&purpose).refused(cause, remedy));
        if let Diagnosis::Broken { .. } = self.check_token().await? {
            return refuse("the token lacks the scope `api`", "Make a new token with that scope.");
        }
        let repo = self.project(&RepoId::new(name)).await?.listing();
        let webhook = webhook.zip(self.webhook_secret.as_ref());
        match self.role(&repo.id, &self.bot_account().await?).await? {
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
        let new_labels = add_missing_labels(self, &repo.id).await?;
        Ok(Connected { repo, new_webhook, new_labels })
    }

    async fn create_repository(&self, full_name: &str) -> Result<Listing> {
        #[derive(Deserialize)]
        struct NamespaceId {
            id: u64,
        }
        let purpose = format!("create {full_name}");
        let (group, name) = full_name.rsplit_once('/').unwrap_or_default();
        let found = self.api.get(&purpose, &format!("namespaces/{}", utf8_percent_encode(group, NON_ALPHANUMERIC)))?;
        let missing = || self.api.attempt(&purpose).missing("the bot is in no such group", "Add it there.");
        let NamespaceId { id } = found.tolerate(&[404]).read_if_there().await?.ok_or_else(missing)?;
        let call = self.api.call(&purpose, Method::POST, "projects")?.field("namespace_id", &id.to_string());
        Ok(call.field("path", name).field("visibility", "private").read::<GitlabProject>().await?.listing())
    }

    /// Nobody may push, and Maintainers may merge.
    async fn protect(&self, repo: &RepoId, branch: &str) -> Result<()> {
        let purpose = format!("protect `{branch}`");
        let path = format!("projects/{repo}/protected_branches");
        let call = self.api.call(&purpose, Method::POST, &path)?.field("name", branch);
        let call = call.field("push_access_level", "0").field("merge_access_level", &MAINTAINER.to_string());
        if call.tolerate(&[403]).send().await?.status == 403 {
            return Err(self.api.attempt(&purpose).refused("the bot is no Maintainer there", ""));
        }
        Ok(())
    }

    async fn missing_labels(&self, repo: &RepoId) -> Result<Vec<(&'static str, &'static str)>> {
        let known: Vec<GitlabLabel> =
            self.api.endpoint("list the labels", Labels::builder().project(repo.as_str()).build())?.list().await?;
        Ok(LABELS.into_iter().filter(|(name, _)| !known.iter().any(|label| label.name == *name)).collect())
    }

    async fn create_label(&self, repo: &RepoId, name: &str, description: &str) -> Result<()> {
        let label = CreateLabel::builder()
            .project(repo.as_str())
            .name(name)
            .description(description)
            .color(LABEL_COLOUR)
            .build();
        self.api.endpoint(format!("add the label `{name}`"), label)?.done().await
    }
}

impl Gitlab {
    async fn check(&self, found: &mut Vec<Diagnosis>) -> Result<()> {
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
        struct TokenDetails {
            scopes: Vec<String>,
            /// The day is written as 2031-01-31, which sorts as text.
            expires_at: Option<String>,
        }

        let call = self.api.endpoint("read the token's scopes", PersonalAccessTokenSelf::builder().build())?;
        let TokenDetails { scopes, expires_at } = call.read().await?;
        if !scopes.iter().any(|scope| scope == "api") {
            let remedy = "Make a new token with that scope.".into();
            return Ok(Diagnosis::Broken { problem: "The token lacks the scope `api`.".into(), remedy });
        }
        let token = format!("The token of `{}` at {}", self.bot_account().await?.login, self.api.url);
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
                    "The bot can write to {name}. Its webhook is not checked, as only a Maintainer can see it; \
                     `connect` adds it."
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
        if matches!(hook.alert_status.as_deref(), Some("disabled" | "temporarily_disabled")) {
            return Ok(Diagnosis::Broken {
                problem: format!("GitLab has disabled the webhook of {name}, after failed deliveries."),
                remedy: "With `serve` running, send a test from the project's Settings > Webhooks.".into(),
            });
        }
        let missing: Vec<_> =
            TRIGGERS.into_iter().filter(|name| hook.other_fields.get(*name) != Some(&Value::Bool(true))).collect();
        if missing.is_empty() {
            return Ok(Diagnosis::Good(format!("The bot can write to {name}, which has a webhook.")));
        }
        Ok(Diagnosis::Broken { problem: format!("The webhook of {name} lacks {}.", missing.join(", ")), remedy })
    }

    /// Adds the webhook or brings it up to date, and says whether it is new.
    async fn set_webhook(&self, repo: &RepoId, url: &str, secret: &SecretString) -> Result<bool> {
        const PURPOSE: &str = "set the webhook";
        let project = repo.as_str();
        let secret = secret.expose_secret();
        let known = self.hooks(repo).await?.into_iter().find(|hook| hook.url == url);
        let call = match &known {
            Some(hook) => {
                self.api.endpoint(PURPOSE, EditHook::builder().project(project).hook_id(hook.id).url(url).build())?
            }
            None => self.api.endpoint(PURPOSE, CreateHook::builder().project(project).url(url).build())?,
        };
        let is_a_signing_token = secret.starts_with(SIGNING_PREFIX);
        let mut call = call.field(if is_a_signing_token { "signing_token" } else { "token" }, secret);
        for trigger in TRIGGERS.iter().chain(&FURTHER_TRIGGERS) {
            call = call.field(trigger, "true");
        }
        let hook: GitlabHook = call.read().await?;
        if is_a_signing_token && hook.signing_token_present != Some(true) {
            let remedy =
                format!("Use a webhook secret that does not start with `{SIGNING_PREFIX}`, and run this again.");
            return Err(self.api.attempt(PURPOSE).refused("this server ignores signing tokens", &remedy));
        }
        Ok(known.is_none())
    }

    async fn hooks(&self, repo: &RepoId) -> Result<Vec<GitlabHook>> {
        self.api.endpoint("list the webhooks", Hooks::builder().project(repo.as_str()).build())?.list().await
    }
}
