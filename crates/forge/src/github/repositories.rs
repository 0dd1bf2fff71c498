//! Finding repositories on GitHub, and reaching their code.

use async_trait::async_trait;
use serde::Deserialize;

use super::Github;
use super::api::tokens::GIT_USER;
use super::api::{GithubAuth, permission_remedy};
use super::wire::GithubRepo;
use crate::{Listing, Repositories, Repository, Result};
use forgecrew_domain::ids::RepoId;
use forgecrew_git::Remote;

#[async_trait]
impl Repositories for Github {
    async fn repositories(&self) -> Result<Vec<Listing>> {
        let (repos, failure) = self.api.writable_repos().await?;
        if let Some(error) = failure {
            tracing::warn!(forge = self.api.name, "{error}");
        }
        Ok(repos.iter().filter(|repo| !repo.archived).map(GithubRepo::listing).collect())
    }

    async fn repository(&self, repo: &RepoId) -> Result<Repository> {
        let (GithubRepo { full_name, default_branch, archived, .. }, _) = self.api.look_up(repo).await?;
        Ok(Repository { name: full_name, default_branch, empty: false, is_archived: archived })
    }

    async fn remote(&self, repo: &RepoId) -> Result<Remote> {
        let location = self.api.locate(repo).await?;
        let url = format!("{}/{}.git", self.api.urls.web, location.name);
        let token = match (&self.api.auth, &location.scope) {
            (GithubAuth::App(app), Some(scope)) => {
                let minted = app.tokens.get(&self.api, scope).await?;
                minted.wait_until_git_knows_it(&self.api.name, &url).await;
                Some(minted.token)
            }
            (GithubAuth::Token(token), _) => Some(token.clone()),
            _ => None,
        };
        Ok(Remote { url, login: token.map(|token| (GIT_USER.into(), token)) })
    }

    /// A protection rule and a ruleset both count.
    async fn is_protected(&self, repo: &RepoId, branch: &str) -> Result<bool> {
        #[derive(Deserialize)]
        struct BranchProtection {
            protected: bool,
        }
        let call = self.api.in_repo(repo).get(format!("read the branch `{branch}`"), "branches").part(branch);
        Ok(call.read::<BranchProtection>().await?.protected)
    }

    async fn check_push(&self, repo: &RepoId, paths: &[String]) -> Result<()> {
        let Some(path) = paths.iter().find(|path| path.starts_with(".github/workflows/")) else { return Ok(()) };
        if self.may_change_workflows(repo).await? {
            return Ok(());
        }
        let remedy = match self.api.app() {
            Some(_) => permission_remedy("workflows=write"),
            None => "Give the token the scope `workflow`.".into(),
        };
        let purpose = format!("push a change to `{path}`");
        Err(self.api.attempt(&purpose).refused("the bot may not change workflows", &remedy))
    }
}

impl Github {
    /// Says whether the bot may change workflows. Where that cannot be told beforehand, the answer is yes.
    async fn may_change_workflows(&self, repo: &RepoId) -> Result<bool> {
        let Some((app, scope)) = self.api.app().zip(self.api.locate(repo).await?.scope) else {
            let user = self.api.ourselves().get("read the token's scopes", "user").send().await?;
            // Only a classic token names its scopes.
            let scopes = user.header("x-oauth-scopes");
            return Ok(scopes.is_none_or(|scopes| scopes.split(", ").any(|scope| scope == "workflow")));
        };
        // A token keeps the permissions that it was minted with.
        app.tokens.forget(&scope);
        let minted = app.tokens.get(&self.api, &scope).await?;
        Ok(minted.permissions.get("workflows").is_some_and(|level| level == "write"))
    }
}
