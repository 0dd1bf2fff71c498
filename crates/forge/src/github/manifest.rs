//! Making the App: what it asks for, and trading GitHub's one-time code for its credentials.

use axum::http::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::api::GithubApi;
use super::urls::GithubUrls;
use super::webhooks::{FURTHER_EVENTS, THREAD_EVENTS};
use crate::{ForgeError, Result};

#[derive(Serialize)]
pub struct Permission {
    pub name: &'static str,
    pub level: &'static str,
    pub used_for: &'static str,
}

/// `workflows` is left out, so that by default the App cannot change what runs with a repository's secrets.
pub const PERMISSIONS: [Permission; 8] = [
    Permission { name: "metadata", level: "read", used_for: "people's roles" },
    Permission { name: "contents", level: "write", used_for: "fetching the code, and pushing approved branches" },
    Permission { name: "issues", level: "write", used_for: "comments, reactions and labels" },
    Permission { name: "pull_requests", level: "write", used_for: "opening pull requests, and commenting on them" },
    Permission { name: "checks", level: "write", used_for: "the gates' checks" },
    Permission { name: "statuses", level: "read", used_for: "seeing which of the repository's own checks fail" },
    Permission { name: "actions", level: "read", used_for: "reading the logs of those that fail" },
    Permission { name: "merge_queues", level: "read", used_for: "hearing when a merge queue needs those checks" },
];

/// An App that GitHub has just made.
#[derive(Serialize, Deserialize)]
pub struct NewApp {
    pub id: u64,
    pub pem: String,
    pub webhook_secret: Option<String>,
    /// The address of the App's page.
    pub html_url: String,
    /// The address of GitHub's front page. We add it to what GitHub answers.
    #[serde(default)]
    pub site: String,
}

/// Gives the address to which the browser posts the manifest.
pub fn form_url(url: &str, organization: Option<&str>, state: &str) -> String {
    let owner = organization.map(|name| format!("/organizations/{name}")).unwrap_or_default();
    format!("{}{owner}/settings/apps/new?state={state}", GithubUrls::new(url).web)
}

/// With no `webhook`, the App gets no deliveries and is polled.
pub fn manifest(name: &str, homepage: &str, redirect: &str, webhook: Option<&str>) -> Value {
    let permissions: Map<_, _> = PERMISSIONS.iter().map(|it| (it.name.to_owned(), it.level.into())).collect();
    let mut manifest = json!({
        "name": name,
        "url": homepage,
        "description": "Turns issues into tested pull requests.",
        "redirect_url": redirect,
        "public": false,
        "default_permissions": permissions,
    });
    if let Some(url) = webhook {
        manifest["hook_attributes"] = json!({ "url": url, "active": true });
        manifest["default_events"] = THREAD_EVENTS.into_iter().chain(FURTHER_EVENTS).collect();
    }
    manifest
}

pub async fn convert(name: &str, url: &str, code: &str) -> Result<NewApp> {
    let api = GithubApi::new(name, url, None).map_err(|error| ForgeError::Refused(error.to_string()))?;
    let call = api.ourselves().call("fetch the new App's credentials", Method::POST, "app-manifests");
    Ok(NewApp { site: api.urls.web.clone(), ..call.secret_part(code).part("conversions").read().await? })
}
