//! Finding projects on GitLab, and reaching their code.

use async_trait::async_trait;
use gitlab::api::common::AccessLevel;
use gitlab::api::projects::Projects;
use gitlab::api::projects::repository::branches::Branch;
use serde::Deserialize;

use super::Gitlab;
use super::wire::GitlabProject;
use crate::{Listing, Repositories, Repository, Result};
use forgecrew_domain::ids::RepoId;
use forgecrew_git::Remote;

#[async_trait]
impl Repositories for Gitlab {
    async fn repositories(&self) -> Result<Vec<Listing>> {
        let listing = Projects::builder().min_access_level(AccessLevel::Developer).archived(false).simple(true).build();
        let projects: Vec<GitlabProject> = self.api.endpoint("list the bot's projects", listing)?.list().await?;
        Ok(projects.iter().map(GitlabProject::listing).collect())
    }

    async fn repository(&self, repo: &RepoId) -> Result<Repository> {
        let GitlabProject { path_with_namespace: name, default_branch, empty_repo, archived, .. } =
            self.project(repo).await?;
        Ok(Repository {
            is_archived: archived == Some(true),
            name,
            empty: empty_repo || default_branch.is_none(),
            default_branch: default_branch.unwrap_or_default(),
        })
    }

    async fn remote(&self, repo: &RepoId) -> Result<Remote> {
        let url = format!("{}/{}.git", self.api.url, self.project(repo).await?.path_with_namespace);
        Ok(Remote { url, login: Some(("forgecrew".into(), self.api.token.clone())) })
    }

    async fn is_protected(&self, repo: &RepoId, branch: &str) -> Result<bool> {
        #[derive(Deserialize)]
        struct BranchState {
            protected: bool,
        }
        let endpoint = Branch::builder().project(repo.as_str()).branch(branch).build();
        Ok(self.api.endpoint(format!("read the branch `{branch}`"), endpoint)?.read::<BranchState>().await?.protected)
    }

    /// GitLab has no permission for single paths that could be read beforehand.
    async fn check_push(&self, _: &RepoId, _paths: &[String]) -> Result<()> {
        Ok(())
    }
}
