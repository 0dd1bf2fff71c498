//! Looking after a repository on Gitea.

use async_trait::async_trait;
use serde_json::json;

use super::{Gitea, readers, wire};
use crate::{Listing, Reading, Result, Upkeep};
use forgecrew_domain::checkout::Readers;
use forgecrew_domain::command::{LABEL_COLOUR, LABELS};
use forgecrew_domain::ids::RepoId;

impl Gitea {
    pub(super) async fn branch(&self, repo: &wire::Repo, name: &str) -> Result<wire::Branch> {
        self.api.get(&format!("read the branch `{name}`"), &repo.path(&format!("branches/{name}"))).read().await
    }
}

#[async_trait]
impl Upkeep for Gitea {
    async fn readers(&self, name: &str, reading: Reading) -> Result<Option<(RepoId, Readers)>> {
        readers::read(&self.api, name, reading).await
    }

    async fn is_protected(&self, repo: &RepoId, branch: &str) -> Result<bool> {
        Ok(self.branch(&self.locate(repo).await?, branch).await?.protected)
    }

    async fn protect(&self, repo: &RepoId, branch: &str) -> Result<()> {
        let (path, rule) =
            (self.locate(repo).await?.path("branch_protections"), json!({ "rule_name": branch, "enable_push": false }));
        self.api.post(&format!("protect `{branch}`"), &path, rule).done().await
    }

    async fn missing_labels(&self, repo: &RepoId) -> Result<Vec<(&'static str, &'static str)>> {
        let known: Vec<wire::Label> =
            self.api.get("list the labels", &self.locate(repo).await?.path("labels")).list().await?;
        Ok(LABELS.into_iter().filter(|(name, _)| !known.iter().any(|label| label.name == *name)).collect())
    }

    async fn create_label(&self, repo: &RepoId, name: &str, description: &str) -> Result<()> {
        let label = json!({ "name": name, "description": description, "color": LABEL_COLOUR });
        self.api.post(&format!("add the label `{name}`"), &self.locate(repo).await?.path("labels"), label).done().await
    }

    async fn create_repository(&self, full_name: &str) -> Result<Listing> {
        let (owner, name) = full_name.split_once('/').unwrap_or_default();
        let is_own = self.account().await?.login.eq_ignore_ascii_case(owner);
        let path = if is_own { "user/repos".into() } else { format!("orgs/{owner}/repos") };
        let (purpose, new) =
            (format!("create {full_name}"), json!({ "name": name, "private": true, "default_branch": "main" }));
        let call = self
            .api
            .post(&purpose, &path, new)
            .if_missing("The bot creates repositories for itself, and in organizations.");
        let call =
            call.if_unscoped("That takes a token with `write:user` or, in an organization, `write:organization` too.");
        Ok(call
            .if_forbidden("Add the bot to a team that may create repositories.")
            .read::<wire::Repo>()
            .await?
            .listing())
    }
}
