//! Reaches the repositories on the forges: their mirrors, their settings, their branches and their pull requests.

pub(crate) mod branches;
pub(crate) mod forges;
pub(crate) mod merge_blockers;
pub(crate) mod pull_requests;
pub(crate) mod settings;
pub(crate) mod signing;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use forgecrew_config::{Config, RepoConfig};
use forgecrew_domain::branches::BranchPolicy;
use forgecrew_domain::ids::RepoKey;
use forgecrew_git::{Mirror, Remote};
use forgecrew_plumbing::blocking;
use forgecrew_store::Store;

use self::branches::Branches;
use self::forges::Forges;
use self::signing::{Author, commit_key};
use super::StepError;

#[derive(Clone)]
pub struct Repositories {
    store: Arc<Store>,
    config: Arc<Config>,
    pub forges: Forges,
    /// Has a folder for each repository's mirror. They are caches.
    pub mirrors: PathBuf,
}

impl Repositories {
    pub fn new(store: &Arc<Store>, config: &Arc<Config>, forges: &Forges, data_dir: &Path) -> Self {
        Self { store: store.clone(), config: config.clone(), forges: forges.clone(), mirrors: data_dir.join("mirrors") }
    }

    pub fn mirror_folder(&self, repo: &RepoKey) -> PathBuf {
        self.mirrors.join(repo.segment().as_str())
    }

    pub async fn mirror(&self, repo: &RepoKey) -> Result<Mirror, StepError> {
        let folder = self.mirror_folder(repo);
        Ok(blocking(move || Mirror::open(&folder)).await?)
    }

    pub async fn remote(&self, repo: &RepoKey) -> Result<Remote, StepError> {
        Ok(self.forges.of(repo)?.remote(&repo.id).await?)
    }

    pub async fn branches(&self, repo: &RepoKey) -> Result<Branches, StepError> {
        Ok(Branches {
            mirror: self.mirror(repo).await?,
            remote: self.remote(repo).await?,
            is_local: repo.is_local(),
            author: self.author(repo).await?,
        })
    }

    /// A repository's settings as its default branch has them now, and that branch's name.
    pub async fn settings(&self, repo: &RepoKey) -> Result<(RepoConfig, String), StepError> {
        let branch = self.forges.of(repo)?.repository(&repo.id).await?.default_branch;
        let reference = format!("refs/heads/{branch}");
        let mirror = self.mirror(repo).await?;
        let remote = self.remote(repo).await?;
        let fetching = mirror.clone();
        let tree = blocking(move || fetching.tree_of(&fetching.fetch(&remote, &reference)?)).await?;
        let settings = self.settings_in(repo, &mirror, &tree).await?;
        self.store.remember_language(repo, settings.language.as_ref()).await?;
        Ok((settings, branch))
    }

    /// For a repository that may have no commits yet.
    pub async fn settings_or_defaults(&self, repo: &RepoKey) -> Result<RepoConfig, StepError> {
        if self.forges.of(repo)?.repository(&repo.id).await?.empty {
            return Ok(RepoConfig::default());
        }
        Ok(self.settings(repo).await?.0)
    }

    /// The policy's permanent branches count as protected, whether or not the forge protects them.
    pub async fn is_protected(
        &self,
        repo: &RepoKey,
        branch: &str,
        policy: BranchPolicy,
        default_branch: &str,
    ) -> Result<bool, StepError> {
        Ok(policy.permanent(default_branch).contains(&branch)
            || self.forges.of(repo)?.is_protected(&repo.id, branch).await?)
    }

    /// The bot, as the author of commits in this repository.
    pub async fn author(&self, repo: &RepoKey) -> Result<Author, StepError> {
        let forge = self.forges.of(repo)?;
        let bot = forge.bot(&repo.id).await?;
        let email = self.config.commits.email.clone().unwrap_or_else(|| forge.email(&bot));
        Ok(Author { name: bot.login, email, key: commit_key(&self.config)?, at: None })
    }
}
