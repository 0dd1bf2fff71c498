//! GitHub signs a commit that a bot makes through the API, provided that it names no author and no committer.

use async_trait::async_trait;
use axum::http::Method;
use serde_json::{Value, json};

use super::Github;
use crate::{Result, Signer};
use forgecrew_domain::ids::RepoId;
use forgecrew_git::Commit;

#[async_trait]
impl Signer for Github {
    async fn sign(&self, repo: &RepoId, reference: &str, commit: &Commit) -> Result<()> {
        let purpose = "have a commit signed";
        let new = json!({ "message": String::from_utf8_lossy(&commit.message), "tree": commit.tree, "parents": commit.parents });
        let made: Value = self.api.write(repo, Method::POST, "git/commits", purpose).json(new).read().await?;
        if made["verification"]["verified"] != true {
            let remedy = "It signs for an App. With a person's token, use `ssh_key_file` under `[commits]` instead.";
            return Err(self.api.attempt(purpose).refused("it made the commit unsigned", remedy));
        }
        let call = self.api.write(repo, Method::PATCH, &format!("git/{reference}"), purpose);
        call.json(json!({ "sha": made["sha"], "force": true })).done().await
    }

    async fn delete(&self, repo: &RepoId, reference: &str) -> Result<()> {
        let call = self.api.write(repo, Method::DELETE, &format!("git/{reference}"), format!("delete `{reference}`"));
        call.expect(&[404, 422]).done().await
    }
}
