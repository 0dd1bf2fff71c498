//! Finding repositories on Gitea, and reaching their code.

use async_trait::async_trait;
use axum::http::Method;

use super::Gitea;
use super::api::GiteaApi;
use super::wire::{GiteaBranch, GiteaRepo};
use crate::{Listing, Repositories, Repository, Result};
use forgecrew_domain::decoding::lossy_text_of;
use forgecrew_domain::ids::RepoId;
use forgecrew_git::Remote;

#[async_trait]
impl Repositories for Gitea {
    async fn repositories(&self) -> Result<Vec<Listing>> {
        let repos: Vec<GiteaRepo> = self.api.get("list the bot's repositories", "user/repos").list().await?;
        Ok(repos.iter().filter(|repo| repo.permissions.push && !repo.archived).map(GiteaRepo::listing).collect())
    }

    async fn repository(&self, repo: &RepoId) -> Result<Repository> {
        let found = self.locate(repo).await?;
        let is_archived = found.archived;
        if found.empty
            && let Some(default_branch) = default_branch_from_git(&self.api, &found).await?
        {
            return Ok(Repository { name: found.full_name, default_branch, empty: false, is_archived });
        }
        Ok(Repository { name: found.full_name, default_branch: found.default_branch, empty: found.empty, is_archived })
    }

    async fn remote(&self, repo: &RepoId) -> Result<Remote> {
        // Gitea's own `clone_url` is its public address, which the bot may not be able to reach.
        let url = format!("{}/{}.git", self.api.url, self.locate(repo).await?.full_name);
        // With a token for a password, the user name is not looked at.
        Ok(Remote { url, login: Some(("forgecrew".into(), self.api.token.clone())) })
    }

    async fn is_protected(&self, repo: &RepoId, branch: &str) -> Result<bool> {
        Ok(self.branch(&self.locate(repo).await?, branch).await?.protected)
    }

    /// A token's scopes on Gitea do not depend on the path.
    async fn check_push(&self, _: &RepoId, _paths: &[String]) -> Result<()> {
        Ok(())
    }
}

impl Gitea {
    pub(super) async fn branch(&self, repo: &GiteaRepo, name: &str) -> Result<GiteaBranch> {
        self.api.get(format!("read the branch `{name}`"), &repo.path(&format!("branches/{name}"))).read().await
    }
}

/// Gives what will be the default branch of a repository that the API calls empty, or `None` if it has no branch
/// indeed. Gitea takes in a push in the background, and its API calls a repository empty until it has. Git knows at
/// once.
async fn default_branch_from_git(api: &GiteaApi, repo: &GiteaRepo) -> Result<Option<String>> {
    let call = api.call_outside_the_api("list the branches", Method::GET, &format!("{}.git/info/refs", repo.full_name));
    let advertised = call.query("service", "git-upload-pack").bytes().await?;
    let advertised = lossy_text_of(&advertised);
    // A line is a commit and a reference. The first goes on, after a NUL, with the server's capabilities.
    let branches: Vec<&str> =
        advertised.lines().filter_map(|line| Some(line.split('\0').next()?.split_once(" refs/heads/")?.1)).collect();
    // Gitea makes the first branch that is pushed the default, whatever the setting was.
    let default = branches.iter().find(|branch| **branch == repo.default_branch).or(branches.first());
    Ok(default.map(|branch| (*branch).to_owned()))
}
