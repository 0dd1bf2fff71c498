//! Searches a repository's index, after bringing it up to date.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

use serde::Serialize;
use tokio::sync::Notify;

use super::embedding::{Embedder, Lexical, failed};
use super::footing::config_in;
use super::sites::Sites;
use super::tasks::needs;
use super::{Engine, StepError};
use crate::knowledge::{self, Meaning, Shelving, Skipped, Watcher};
use forgecrew_crew::{Run, results};
use forgecrew_domain::budget::Limit;
use forgecrew_domain::event::{Event};
use forgecrew_domain::roles::Agent;
use forgecrew_domain::ids::{RepoKey, RunId, ThreadId, TreeId};
use forgecrew_domain::knowledge::{self as known, Hit, HitId, SearchEvent};
use forgecrew_domain::learning::RecalledPassage;
use forgecrew_forge::ForgeError;
use forgecrew_git::resolve_in;
use forgecrew_store::{LogId, StoreError};

pub(super) const HITS_FOR_AN_AGENT: usize = 5;

pub struct Query<'a> {
    pub repo: &'a RepoKey,
    pub text: &'a str,
    pub by: &'a str,
    /// What it has said itself is no news to it.
    pub run: Option<&'a RunId>,
    /// The default branch's files, if the mirror has them already.
    pub tree: Option<&'a TreeId>,
    pub most: usize,
    /// Set where someone waits for all the vectors. Otherwise many new ones are left to the server's loop.
    pub watcher: Option<Watcher<'a>>,
}

#[derive(Serialize)]
pub struct Found {
    pub hits: Vec<(HitId, Hit)>,
    /// Why it went by words alone.
    pub lexical: Option<Lexical>,
    pub skipped: Vec<Skipped>,
}

/// The repositories whose index may be behind. Each search catches up as well, so a crash loses nothing here.
#[derive(Default)]
pub(super) struct Stale {
    repos: Mutex<HashSet<RepoKey>>,
    bell: Notify,
}

impl Stale {
    pub fn add(&self, repo: &RepoKey) {
        self.repos.lock().unwrap_or_else(PoisonError::into_inner).insert(repo.clone());
        self.bell.notify_one();
    }

    async fn take(&self) -> HashSet<RepoKey> {
        self.bell.notified().await;
        std::mem::take(&mut self.repos.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Engine {
    pub async fn search(&self, query: Query<'_>) -> Result<Found, StepError> {
        let Query { repo, text, by, run, tree, most, watcher } = query;
        let (skipped, budgets) = self.update_index(repo, tree, run, watcher.unwrap_or(&|_, _, _| ())).await?;
        let text = self.scrubber.known(text);
        let embedded = match Embedder::new(self, repo, by, budgets).await? {
            Ok(embedder) => embedder.for_a_search(&text, watcher).await?,
            Err(why) => Err(why),
        };
        if matches!(embedded, Err(Lexical::Unfinished)) {
            self.stale.add(repo);
        }
        let vector_weight = self.config.search.vector_weight;
        let meaning = embedded.as_ref().ok().map(|(_, vector)| Meaning { vector, weight: vector_weight });
        let (ranked, embedded) = match knowledge::find(&self.store, repo, &text, meaning).await {
            Err(StoreError::Database(error)) if embedded.is_ok() && error.as_database_error().is_some() => {
                let remedy = "pgvector has to be 0.7 or later, and `log --rebuild` follows a model that has changed under its name";
                let why = failed(format!("the vectors cannot be compared ({error}); {remedy}"));
                (knowledge::find(&self.store, repo, &text, None).await?, Err(why))
            }
            ranked => (ranked?, embedded),
        };
        let (weight, mut hits) = (if embedded.is_ok() { vector_weight } else { 0.0 }, Vec::new());
        for hit in ranked {
            let is_news = run.is_none() || hit.passage.run.as_ref() != run;
            if hits.len() < most && is_news && self.is_still_open(repo, hit.passage.thread).await? {
                hits.push(hit);
            }
        }
        let searched = SearchEvent::Searched {
            query: text.as_ref().into(),
            by: by.into(),
            run: run.cloned(),
            model: embedded.as_ref().ok().map(|(model, _)| model.clone()),
            lexical_weight: 1.0 - weight,
            vector_weight: weight,
            hits: hits.iter().map(|hit| (hit.passage.place(), hit.score)).collect(),
        };
        let mut tx = self.store.begin().await?;
        let search = tx.log_search(repo, searched).await?;
        tx.commit().await?;
        Ok(Found {
            hits: (1..).map(|rank| HitId { search, rank }).zip(hits).collect(),
            lexical: embedded.err(),
            skipped,
        })
    }

    /// A thread may have been made confidential, or deleted, since its run last looked.
    pub(super) async fn is_still_open(&self, repo: &RepoKey, thread: Option<ThreadId>) -> Result<bool, StepError> {
        let Some(thread) = thread else { return Ok(true) };
        let forge = self.forge(repo)?;
        let is_confidential = async {
            if !repo.is_local() {
                forge.thread(&repo.id, thread).await?;
            }
            forge.is_confidential(&repo.id, thread).await
        };
        match is_confidential.await {
            Err(ForgeError::NotFound(_) | ForgeError::Refused(_)) => Ok(false),
            is_confidential => Ok(!is_confidential?),
        }
    }

    /// Keeps what comes from runs whose thread is still open. Each `id` begins with its run's.
    pub(super) async fn keep_the_open<T>(
        &self,
        repo: &RepoKey,
        all: &mut Vec<T>,
        id: fn(&T) -> &str,
    ) -> Result<(), StepError> {
        let run_of = |it: &T| RunId::new(id(it).split(['/', ':']).next().unwrap_or_default());
        for run in all.iter().map(run_of).collect::<HashSet<_>>() {
            if !self.is_still_open(repo, self.store.run(&run).await?.map(|it| it.thread)).await? {
                all.retain(|it| run_of(it) != run);
            }
        }
        Ok(())
    }

    /// Whether there is such a hit.
    pub async fn vote(&self, repo: &RepoKey, hit: HitId, useful: bool, by: &str) -> forgecrew_store::Result<bool> {
        if !self.store.has_hit(repo, hit).await? {
            return Ok(false);
        }
        let mut tx = self.store.begin().await?;
        tx.log_search(repo, SearchEvent::Voted { hit, useful, by: by.into() }).await?;
        tx.commit().await.map(|()| true)
    }

    pub(super) async fn recall(
        &self,
        run: &Run,
        sites: &mut Sites,
        agent: Agent,
        text: &str,
    ) -> Result<Event, StepError> {
        let prepared = needs(run.prepared.as_ref())?;
        // A forge's default branch may have moved on, and other runs share the index.
        let tree = Some(&prepared.trusted.tree).filter(|_| run.start.repo.is_local());
        if tree.is_some() {
            self.mirror(run, prepared, sites).await?;
        }
        let found = self.search_for(run, agent, text, tree).await?;
        let passages: Vec<_> = found.hits.iter().map(|(_, hit)| RecalledPassage::from(&hit.passage)).collect();
        Ok(results::recalled(agent, &passages, found.lexical.is_some(), &prepared.settings))
    }

    pub(super) async fn search_for(
        &self,
        run: &Run,
        agent: Agent,
        text: &str,
        tree: Option<&TreeId>,
    ) -> Result<Found, StepError> {
        let (start, unwatched) = (&run.start, |_, _, _| ());
        // There is no loop to leave the vectors to.
        let watcher = start.repo.is_local().then_some(&unwatched as Watcher);
        self.search(Query {
            repo: &start.repo,
            text,
            by: agent.name(),
            run: Some(&start.run),
            tree,
            most: HITS_FOR_AN_AGENT,
            watcher,
        })
        .await
    }

    /// Gives the files that were passed over this time, and the repository's budgets.
    async fn update_index(
        &self,
        repo: &RepoKey,
        tree: Option<&TreeId>,
        run: Option<&RunId>,
        watcher: Watcher<'_>,
    ) -> Result<(Vec<Skipped>, Vec<Limit>), StepError> {
        let mirror = self.open_mirror(repo).await?;
        let tree = match tree {
            Some(tree) => tree.clone(),
            None => self.default_tree(repo).await?,
        };
        let to = Shelving { store: &self.store, repo, scrubber: &self.scrubber, watcher };
        let mut skipped = knowledge::update_documents::<StepError>(&to, &mirror, &tree).await?;
        skipped.extend(
            knowledge::update_folders(&to, &known::folders(self.store.events(&LogId::repo(repo)).await?)).await?,
        );
        knowledge::update_runs(&self.store, repo, run).await?;
        let is_paid_for = self.config.search.model.is_some();
        Ok((skipped, if is_paid_for { config_in(&mirror, &tree)?.budgets } else { Vec::new() }))
    }

    async fn default_tree(&self, repo: &RepoKey) -> Result<TreeId, StepError> {
        let (about, git) = (self.forge(repo)?.repository(&repo.id).await?, self.git(repo).await?);
        // Copying a commit from disk takes a look at each of its files.
        let at_hand = repo.is_local().then(|| resolve_in(repo.id.as_str().as_ref(), "HEAD").ok()).flatten();
        let tip = match at_hand.filter(|head| git.mirror.has_commit(head)) {
            None if !about.empty => git.tip(&about.default_branch).await?,
            tip => tip,
        };
        Ok(tip.map_or_else(|| git.mirror.empty_tree(), |tip| git.mirror.tree_of(&tip))?)
    }

    /// After a push, for the repositories that have been searched before.
    pub(super) async fn keep_indexing(&self) {
        let catch_up = async |repo: &RepoKey| {
            if self.store.shelf(repo).await?.is_some() {
                let (_, budgets) = self.update_index(repo, None, None, &|_, _, _| ()).await?;
                if let Ok(embedder) = Embedder::new(self, repo, "", budgets).await? {
                    embedder.fill(&|_, _, _| ()).await?.ok();
                }
                tracing::debug!(%repo, "indexed");
            }
            Ok::<_, StepError>(())
        };
        loop {
            for repo in self.stale.take().await {
                if let Err(error) = catch_up(&repo).await {
                    tracing::warn!(%repo, "its index is behind until the next search: {error}");
                }
            }
        }
    }
}
