//! What `forgecrew doctor` checks on Gitea, and what `forgecrew connect` and `init` set up there.

mod connect;
mod diagnose;

use async_trait::async_trait;
use axum::http::Method;
use serde_json::json;

use super::Gitea;
use super::wire::{GiteaLabel, GiteaRepo};
use crate::{Admin, Connected, Listing, Result};
use forgecrew_domain::command::{LABEL_COLOUR, LABELS};
use forgecrew_domain::failure::Diagnosis;
use forgecrew_domain::ids::RepoId;

#[async_trait]
impl Admin for Gitea {
    async fn diagnose(&self) -> Vec<Diagnosis> {
        diagnose::run(&self.api, self.webhook_secret.is_some()).await
    }

    async fn connect(&self, name: &str, webhook: Option<&str>) -> Result<Connected> {
        connect::run(self, name, webhook.zip(self.webhook_secret.as_ref())).await
    }

    async fn create_repository(&self, full_name: &str) -> Result<Listing> {
        let (owner, name) = full_name.split_once('/').unwrap_or_default();
        let is_own = self.bot_account().await?.login.eq_ignore_ascii_case(owner);
        let path = if is_own { "user/repos".into() } else { format!("orgs/{owner}/repos") };
        let purpose = format!("create {full_name}");
        let new = json!({ "name": name, "private": true, "default_branch": "main" });
        let call = self
            .api
            .call(&purpose, Method::POST, &path)
            .json(new)
            .if_missing("The bot creates repositories for itself, and in organizations.")
            .if_unscoped("That takes a token with `write:user` or, in an organization, `write:organization` too.")
            .if_forbidden("Add the bot to a team that may create repositories.");
        Ok(call.read::<GiteaRepo>().await?.listing())
    }

    async fn protect(&self, repo: &RepoId, branch: &str) -> Result<()> {
        let path = self.locate(repo).await?.path("branch_protections");
        let rule = json!({ "rule_name": branch, "enable_push": false });
        self.api.call(format!("protect `{branch}`"), Method::POST, &path).json(rule).done().await
    }

    async fn missing_labels(&self, repo: &RepoId) -> Result<Vec<(&'static str, &'static str)>> {
        let known: Vec<GiteaLabel> =
            self.api.get("list the labels", &self.locate(repo).await?.path("labels")).list().await?;
        Ok(LABELS.into_iter().filter(|(name, _)| !known.iter().any(|label| label.name == *name)).collect())
    }

    async fn create_label(&self, repo: &RepoId, name: &str, description: &str) -> Result<()> {
        let label = json!({ "name": name, "description": description, "color": LABEL_COLOUR });
        let path = self.locate(repo).await?.path("labels");
        self.api.call(format!("add the label `{name}`"), Method::POST, &path).json(label).done().await
    }
}
