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
        // The signed commit has to have the very same message, so not even a byte order mark may be dropped.
        let message = String::from_utf8_lossy(&commit.message);
        let new = json!({ "message": message, "tree": commit.tree, "parents": commit.parents });
        let made: Value = self.api.in_repo(repo).call(purpose, Method::POST, "git/commits").json(new).read().await?;
        if made["verification"]["verified"] != true {
            let remedy = "It signs for an App. With a person's token, use `ssh_key_file` under `[commits]` instead.";
            return Err(self.api.attempt(purpose).refused("it made the commit unsigned", remedy));
        }
        let call = self.api.in_repo(repo).call(purpose, Method::PATCH, &format!("git/{reference}"));
        call.json(json!({ "sha": made["sha"], "force": true })).done().await
    }

    async fn delete(&self, repo: &RepoId, reference: &str) -> Result<()> {
        let call =
            self.api.in_repo(repo).call(format!("delete `{reference}`"), Method::DELETE, &format!("git/{reference}"));
        call.tolerate(&[404, 422]).done().await
    }
}
