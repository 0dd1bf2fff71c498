//! What `forgecrew connect` adds on Gitea.

use axum::http::Method;
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;

use super::diagnose;
use crate::abilities::admin::add_missing_labels;
use crate::gitea::Gitea;
use crate::gitea::api::GiteaApi;
use crate::gitea::people::roles::GRANT_ADMIN;
use crate::gitea::wire::{GiteaHook, GiteaRepo, GiteaUser};
use crate::{Connected, Result};
use forgecrew_domain::failure::Diagnosis;

/// A webhook needs these events. Each has its name in the API, and its name on the settings page.
pub(super) const EVENTS: [(&str, &str); 10] = [
    ("issues", "Issues"),
    ("issue_label", "Issue Labeled"),
    ("issue_comment", "Issue Comment"),
    ("pull_request", "Pull Request"),
    ("pull_request_label", "Pull Request Labeled"),
    ("pull_request_comment", "Pull Request Comment"),
    ("pull_request_review", "Pull Request Reviewed"),
    ("pull_request_sync", "Pull Request Synchronized"),
    ("push", "Push"),
    ("status", "Status"),
];

/// Without these events, an assignment of the bot is found only by catching up.
const FURTHER_EVENTS: [&str; 2] = ["issue_assign", "pull_request_assign"];

pub(super) async fn run(gitea: &Gitea, name: &str, webhook: Option<(&str, &SecretString)>) -> Result<Connected> {
    let api = &gitea.api;
    let purpose = format!("connect {name}");
    let user: GiteaUser = api.get(&purpose, "user").read().await?;
    if let Diagnosis::Broken { problem, remedy } = diagnose::check_scopes(api, &user.login).await? {
        return Err(api.attempt(&purpose).refused(problem.trim_end_matches('.'), &remedy));
    }
    let call = api.get(&purpose, &format!("repos/{name}"));
    let repo: GiteaRepo = call.if_missing("Check its name, and add the bot to it as an Administrator.").read().await?;
    if !repo.permissions.admin {
        return Err(api.attempt(&purpose).refused(&format!("`{}` is no admin there", user.login), GRANT_ADMIN));
    }

    let mut new_webhook = None;
    if let Some((url, secret)) = webhook {
        new_webhook = Some(set_webhook(api, &purpose, &repo, url, secret).await?);
    }

    let new_labels = add_missing_labels(gitea, &repo.listing().id).await?;
    Ok(Connected { repo: repo.listing(), new_webhook, new_labels })
}

/// Adds the webhook in place of any to the same address, and says whether there was none.
async fn set_webhook(
    api: &GiteaApi,
    purpose: &str,
    repo: &GiteaRepo,
    url: &str,
    secret: &SecretString,
) -> Result<bool> {
    let hooks: Vec<GiteaHook> = api.get(purpose, &repo.path("hooks")).list().await?;
    let old: Vec<_> = hooks.iter().filter(|hook| hook.config.get("url").is_some_and(|known| known == url)).collect();
    let events = EVENTS.into_iter().map(|(event, _)| match event {
        // Without `_only`, each of these two would stand for all the events of its kind.
        "issues" => "issues_only",
        "pull_request" => "pull_request_only",
        other => other,
    });
    let events: Vec<&str> = events.chain(FURTHER_EVENTS).collect();
    let config = json!({ "url": url, "content_type": "json", "secret": secret.expose_secret() });
    let hook = json!({ "type": "gitea", "active": true, "events": events, "config": config });
    // An edit cannot change the secret. While there are two webhooks, an event that comes twice counts once.
    api.call(purpose, Method::POST, &repo.path("hooks")).json(hook).done().await?;
    for hook in &old {
        api.call(purpose, Method::DELETE, &repo.path(&format!("hooks/{}", hook.id))).done().await?;
    }
    Ok(old.is_empty())
}
