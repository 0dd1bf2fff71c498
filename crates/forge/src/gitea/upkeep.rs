//! Looking after the bot's own pull requests on Gitea.

use async_trait::async_trait;
use axum::http::Method;
use serde::Deserialize;
use serde_json::json;

use super::Gitea;
use super::wire::{GiteaBranch, GiteaPull};
use crate::{PullUpkeep, Result};
use forgecrew_domain::ids::RepoId;
use forgecrew_domain::outgoing::Outgoing;

#[derive(Deserialize)]
struct UpdateRule {
    rule_name: String,
    block_on_outdated_branch: bool,
}

#[async_trait]
impl PullUpkeep for Gitea {
    async fn edit_description(&self, repo: &RepoId, pull: u64, body: &Outgoing) -> Result<()> {
        let path = self.locate(repo).await?.path(&format!("pulls/{pull}"));
        let call = self.api.call(format!("edit the description of pull/{pull}"), Method::PATCH, &path);
        call.json(json!({ "body": body.as_str() })).done().await
    }

    async fn request_review(&self, repo: &RepoId, pull: u64, login: &str) -> Result<()> {
        let path = self.locate(repo).await?.path(&format!("pulls/{pull}/requested_reviewers"));
        let call = self.api.call(format!("ask for a review of pull/{pull}"), Method::POST, &path);
        call.json(json!({ "reviewers": [login] })).done().await
    }

    /// Gitea shows the rules of a branch only to an admin.
    async fn needs_an_update(&self, repo: &RepoId, _pull: u64, target: &str) -> Result<bool> {
        const PURPOSE: &str = "read the rules of a branch";
        let repo = self.locate(repo).await?;
        if !repo.permissions.admin {
            return Ok(false);
        }
        let branch: GiteaBranch = self.api.get(PURPOSE, &repo.path(&format!("branches/{target}"))).read().await?;
        if branch.effective_branch_protection_name.is_empty() {
            return Ok(false);
        }
        // A rule's name may hold a `/`, so it is looked for in the list.
        let rules: Vec<UpdateRule> = self.api.get(PURPOSE, &repo.path("branch_protections")).read().await?;
        Ok(rules
            .iter()
            .any(|rule| rule.rule_name == branch.effective_branch_protection_name && rule.block_on_outdated_branch))
    }

    async fn delete_branch(&self, repo: &RepoId, branch: &str) -> Result<()> {
        let repo = self.locate(repo).await?;
        let listing = self.api.get("list the pull requests", &repo.path("pulls")).query("state", "open");
        if listing.list::<GiteaPull>().await?.iter().any(|pull| pull.base.label == branch) {
            return Ok(());
        }
        let path = repo.path(&format!("branches/{branch}"));
        self.api.call(format!("delete the branch `{branch}`"), Method::DELETE, &path).tolerate(&[404]).done().await
    }
}
