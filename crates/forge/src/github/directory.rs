//! Which name each repository has now, and which installation it belongs to. State is keyed by id, but
//! the API takes names, and a freed name can be taken by another repository.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use axum::http::Method;
use futures_util::future::BoxFuture;
use serde::Deserialize;

use super::api::{Api, Who};
use super::tokens::Scope;
use super::wire::{Installation, Repo};
use crate::{ForgeError, Listing, Result};
use forgecrew_domain::ids::RepoId;

/// How long a name is used before GitHub is asked whether it is still that repository's.
const TRUSTED_FOR: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Place {
    pub name: String,
    /// `None` under a plain token.
    pub scope: Option<Scope>,
    confirmed: Option<Instant>,
}

#[derive(Default)]
pub struct Directory(Mutex<HashMap<RepoId, Place>>);

impl Directory {
    /// What a webhook says. It may be late, so only a name that we knew stays confirmed.
    pub fn hear(&self, repo: &Listing, installation: Option<u64>) {
        let mut places = self.places();
        let place = Place::new(repo, installation, None);
        if places.get(&repo.id).is_none_or(|known| (&known.name, &known.scope) != (&place.name, &place.scope)) {
            places.insert(repo.id.clone(), place);
        }
    }

    pub fn confirm(&self, repo: &Listing, installation: Option<u64>) {
        self.places().insert(repo.id.clone(), Place::new(repo, installation, Some(Instant::now())));
    }

    pub fn doubt(&self, repo: &RepoId) {
        self.places().entry(repo.clone()).and_modify(|place| place.confirmed = None);
    }

    pub fn remove(&self, repo: &RepoId) {
        self.places().remove(repo);
    }

    pub fn of(&self, installation: u64) -> Vec<Listing> {
        let places = self.places();
        let ours = places.iter().filter(|(_, place)| place.installation() == Some(installation));
        ours.map(|(id, place)| Listing { id: id.clone(), name: place.name.clone() }).collect()
    }

    fn get(&self, repo: &RepoId) -> Option<Place> {
        self.places().get(repo).cloned()
    }

    fn places(&self) -> MutexGuard<'_, HashMap<RepoId, Place>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Place {
    fn new(repo: &Listing, installation: Option<u64>, confirmed: Option<Instant>) -> Self {
        let scope = installation.map(|installation| Scope { installation, repo: Some(repo.id.clone()) });
        Self { name: repo.name.clone(), scope, confirmed }
    }

    fn installation(&self) -> Option<u64> {
        self.scope.as_ref().map(|scope| scope.installation)
    }
}

impl Api {
    pub fn locate<'a>(&'a self, repo: &'a RepoId) -> BoxFuture<'a, Result<Place>> {
        Box::pin(async move {
            match self.directory.get(repo) {
                Some(place) if place.confirmed.is_some_and(|at| at.elapsed() < TRUSTED_FOR) => Ok(place),
                _ => Ok(self.look_up(repo).await?.1),
            }
        })
    }

    /// The repository as it is now.
    pub async fn look_up(&self, id: &RepoId) -> Result<(Repo, Place)> {
        let purpose = format!("find the repository with the id {id}");
        if let Some(place) = self.directory.get(id) {
            let who = place.scope.clone().map_or(Who::Ourselves, Who::Installation);
            let call = self.call(who, Method::GET, &format!("repos/{}", place.name), &purpose).expect(&[301, 404]);
            if let Some(repo) = call.read_if_there::<Repo>().await?.filter(|repo| repo.listing().id == *id) {
                self.directory.confirm(&repo.listing(), place.installation());
                return Ok((repo, place));
            }
            self.directory.remove(id);
        }
        let (repos, failure) = self.survey().await?;
        let found = repos.into_iter().find(|repo| repo.listing().id == *id).zip(self.directory.get(id));
        let remedy =
            if self.app().is_some() { "Install the App on it." } else { "Give the token's user write access." };
        let missing = || self.attempt(&purpose).missing("the bot has no access to it", remedy);
        found.ok_or_else(|| failure.filter(|it| matches!(it, ForgeError::Unavailable { .. })).unwrap_or_else(missing))
    }

    pub async fn installations(&self) -> Result<Vec<Installation>> {
        self.call(Who::Ourselves, Method::GET, "app/installations", "list the App's installations").list().await
    }

    /// Every repository that the bot can write to. An installation that cannot be read does not hide the
    /// others, and the last such failure comes with them.
    pub async fn survey(&self) -> Result<(Vec<Repo>, Option<ForgeError>)> {
        #[derive(Deserialize)]
        struct Page {
            repositories: Vec<Repo>,
        }

        const PURPOSE: &str = "list the bot's repositories";
        if self.app().is_none() {
            let mut repos: Vec<Repo> = self.call(Who::Ourselves, Method::GET, "user/repos", PURPOSE).list().await?;
            repos.retain(|repo| repo.permissions.as_ref().is_some_and(|rights| rights.push));
            repos.iter().for_each(|repo| self.directory.confirm(&repo.listing(), None));
            return Ok((repos, None));
        }
        let (mut all, mut failure) = (Vec::new(), None);
        for Installation { id, .. } in self.installations().await?.into_iter().filter(|it| it.suspended_at.is_none()) {
            let who = Who::Installation(Scope { installation: id, repo: None });
            let call = self.call(who, Method::GET, "installation/repositories", PURPOSE);
            match call.pages(|page: Page| page.repositories, |_| false).await {
                Ok(repos) => {
                    repos.iter().for_each(|repo| self.directory.confirm(&repo.listing(), Some(id)));
                    all.extend(repos);
                }
                Err(error) => failure = Some(error),
            }
        }
        Ok((all, failure))
    }
}
