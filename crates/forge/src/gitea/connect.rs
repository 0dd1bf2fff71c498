//! What `forgecrew connect` adds on Gitea.

use reqwest::Method;
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;

use super::roles::GRANT_ADMIN;
use super::{Gitea, diagnose, wire};
use crate::{Connected, Result, add_labels};
use forgecrew_domain::failure::Diagnosis;

/// Those that a webhook needs, as the API names them and as the settings page does.
pub const EVENTS: [(&str, &str); 10] = [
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

/// Without them, that the bot was assigned is found only by catching up.
const FURTHER_EVENTS: [&str; 2] = ["issue_assign", "pull_request_assign"];

pub async fn run(gitea: &Gitea, name: &str, webhook: Option<(&str, &SecretString)>) -> Result<Connected> {
    let (api, purpose) = (&gitea.api, format!("connect {name}"));
    let user: wire::User = api.get(&purpose, "user").read().await?;
    if let Diagnosis::Broken { problem, remedy } = diagnose::scopes(api, &user.login).await? {
        return Err(api.attempt(&purpose).refused(problem.trim_end_matches('.'), &remedy));
    }
    let call = api.get(&purpose, &format!("repos/{name}"));
    let repo: wire::Repo = call.if_missing("Check its name, and add the bot to it as an Administrator.").read().await?;
    if !repo.permissions.admin {
        return Err(api.attempt(&purpose).refused(&format!("`{}` is no admin there", user.login), GRANT_ADMIN));
    }

    let mut new_webhook = None;
    if let Some((url, secret)) = webhook {
        let hooks: Vec<wire::Hook> = api.get(&purpose, &repo.path("hooks")).list().await?;
        let old: Vec<_> =
            hooks.iter().filter(|hook| hook.config.get("url").is_some_and(|known| known == url)).collect();
        let config = json!({ "url": url, "content_type": "json", "secret": secret.expose_secret() });
        // Without `_only`, the first of each kind would stand for all its events.
        let events =
            EVENTS.map(|(it, _)| format!("{it}{}", if matches!(it, "issues" | "pull_request") { "_only" } else { "" }));
        let events: Vec<&str> = events.iter().map(String::as_str).chain(FURTHER_EVENTS).collect();
        let hook = json!({ "type": "gitea", "active": true, "events": events, "config": config });
        // An edit cannot change the secret. While there are two, an event that comes twice counts once.
        api.post(&purpose, &repo.path("hooks"), hook).done().await?;
        for hook in &old {
            api.call(&purpose, Method::DELETE, &repo.path(&format!("hooks/{}", hook.id))).done().await?;
        }
        new_webhook = Some(old.is_empty());
    }

    let new_labels = add_labels(gitea, &repo.listing().id).await?;
    Ok(Connected { repo: repo.listing(), new_webhook, new_labels })
}
