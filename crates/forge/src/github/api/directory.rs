//! Which name each repository has now, and which installation it belongs to. State is keyed by id, but
//! the API takes names, and a freed name can be taken by another repository.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use serde::Deserialize;

use super::tokens::TokenScope;
use super::{GithubApi, Identity};
use crate::github::wire::{GithubRepo, Installation};
use crate::{ForgeError, Listing, Result};
use forgecrew_domain::ids::RepoId;

/// How long a name is used before GitHub is asked whether it is still that repository's.
const TRUSTED_FOR: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub(crate) struct RepoLocation {
    pub name: String,
    /// There is no scope under a plain token.
    pub scope: Option<TokenScope>,
    confirmed: Option<Instant>,
}

#[derive(Default)]
pub(crate) struct RepoDirectory(Mutex<HashMap<RepoId, RepoLocation>>);

impl RepoDirectory {
    /// Records what a webhook says. A delivery may be late, so only a name that we knew stays confirmed.
    pub(crate) fn record_unconfirmed(&self, repo: &Listing, installation: Option<u64>) {
        let mut locations = self.locations();
        let location = RepoLocation::new(repo, installation, None);
        if locations.get(&repo.id).is_none_or(|known| (&known.name, &known.scope) != (&location.name, &location.scope))
        {
            locations.insert(repo.id.clone(), location);
        }
    }

    pub(crate) fn confirm(&self, repo: &Listing, installation: Option<u64>) {
        self.locations().insert(repo.id.clone(), RepoLocation::new(repo, installation, Some(Instant::now())));
    }

    pub(crate) fn mark_unconfirmed(&self, repo: &RepoId) {
        self.locations().entry(repo.clone()).and_modify(|location| location.confirmed = None);
    }

    pub(crate) fn remove(&self, repo: &RepoId) {
        self.locations().remove(repo);
    }

    pub(crate) fn repos_of(&self, installation: u64) -> Vec<Listing> {
        let locations = self.locations();
        let ours = locations.iter().filter(|(_, location)| location.installation() == Some(installation));
        ours.map(|(id, location)| Listing { id: id.clone(), name: location.name.clone() }).collect()
    }

    fn get(&self, repo: &RepoId) -> Option<RepoLocation> {
        self.locations().get(repo).cloned()
    }

    fn locations(&self) -> MutexGuard<'_, HashMap<RepoId, RepoLocation>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl RepoLocation {
    fn new(repo: &Listing, installation: Option<u64>, confirmed: Option<Instant>) -> Self {
        let scope = installation.map(|installation| TokenScope { installation, repo: Some(repo.id.clone()) });
        Self { name: repo.name.clone(), scope, confirmed }
    }

    fn installation(&self) -> Option<u64> {
        self.scope.as_ref().map(|scope| scope.installation)
    }
}

impl GithubApi {
    pub(crate) fn locate<'a>(&'a self, repo: &'a RepoId) -> BoxFuture<'a, Result<RepoLocation>> {
        Box::pin(async move {
            match self.directory.get(repo) {
                Some(location) if location.confirmed.is_some_and(|at| at.elapsed() < TRUSTED_FOR) => Ok(location),
                _ => Ok(self.look_up(repo).await?.1),
            }
        })
    }

    /// Asks GitHub for the repository as it is now.
    pub(crate) async fn look_up(&self, id: &RepoId) -> Result<(GithubRepo, RepoLocation)> {
        let purpose = format!("find the repository with the id {id}");
        if let Some(location) = self.directory.get(id) {
            let who = location.scope.clone().map_or(Identity::Ourselves, Identity::Installation);
            let call = self.acting_as(who).get(&purpose, &format!("repos/{}", location.name)).tolerate(&[301, 404]);
            if let Some(repo) = call.read_if_there::<GithubRepo>().await?.filter(|repo| repo.listing().id == *id) {
                self.directory.confirm(&repo.listing(), location.installation());
                return Ok((repo, location));
            }
            self.directory.remove(id);
        }
        let (repos, failure) = self.writable_repos().await?;
        let found = repos.into_iter().find(|repo| repo.listing().id == *id).zip(self.directory.get(id));
        if let Some(found) = found {
            return Ok(found);
        }
        if let Some(failure @ ForgeError::Unavailable { .. }) = failure {
            return Err(failure);
        }
        let remedy =
            if self.app().is_some() { "Install the App on it." } else { "Give the token's user write access." };
        Err(self.attempt(&purpose).missing("the bot has no access to it", remedy))
    }

    pub(crate) async fn installations(&self) -> Result<Vec<Installation>> {
        self.ourselves().get("list the App's installations", "app/installations").list().await
    }

    /// Lists every repository that the bot can write to. An installation that cannot be read does not hide the others,
    /// and the last such failure comes with them.
    pub(crate) async fn writable_repos(&self) -> Result<(Vec<GithubRepo>, Option<ForgeError>)> {
        #[derive(Deserialize)]
        struct RepositoryPage {
            repositories: Vec<GithubRepo>,
        }

        const PURPOSE: &str = "list the bot's repositories";
        if self.app().is_none() {
            let mut repos: Vec<GithubRepo> = self.ourselves().get(PURPOSE, "user/repos").list().await?;
            repos.retain(|repo| repo.permissions.as_ref().is_some_and(|rights| rights.push));
            for repo in &repos {
                self.directory.confirm(&repo.listing(), None);
            }
            return Ok((repos, None));
        }
        let mut all = Vec::new();
        let mut failure = None;
        for Installation { id, .. } in self.installations().await?.into_iter().filter(|it| it.suspended_at.is_none()) {
            let who = Identity::Installation(TokenScope { installation: id, repo: None });
            let call = self.acting_as(who).get(PURPOSE, "installation/repositories");
            match call.pages(|page: RepositoryPage| page.repositories, |_| false).await {
                Ok(repos) => {
                    for repo in &repos {
                        self.directory.confirm(&repo.listing(), Some(id));
                    }
                    all.extend(repos);
                }
                Err(error) => failure = Some(error),
            }
        }
        Ok((all, failure))
    }
}
