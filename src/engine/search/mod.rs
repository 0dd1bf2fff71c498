//! Searches a repository's index, after bringing it up to date.

mod embedding;

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use forgecrew_config::Config;
use forgecrew_crew::Run;
use forgecrew_domain::budget::Limit;
use forgecrew_domain::ids::{RepoKey, RunId, TreeId};
use forgecrew_domain::knowledge::{Hit, HitId, SearchEvent};
use forgecrew_domain::roles::Agent;
use forgecrew_domain::secrets::Scrubber;
use forgecrew_llm::Models;
use forgecrew_plumbing::lock;
use forgecrew_store::{LogId, Store, StoreError};
use serde::Serialize;
use tokio::sync::Notify;

use self::embedding::{Embedder, failed};
use super::StepError;
use super::repositories::Repositories;
use super::repositories::forges::is_readable_by_members;
use super::runtime::budgets::Budgets;
use crate::knowledge;
use crate::knowledge::{IndexUpdate, Meaning, Skipped, Watcher};

pub(crate) use self::embedding::Lexical;

const HITS_FOR_AN_AGENT: usize = 5;
const NOBODY_WATCHES: Watcher<'static> = &|_, _, _| ();

pub struct Search {
    store: Arc<Store>,
    config: Arc<Config>,
    models: Arc<Models>,
    repositories: Repositories,
    budgets: Budgets,
    scrubber: Scrubber,
    /// The repositories whose index may be behind. Each search catches up as well, so a crash loses nothing here.
    stale: Mutex<HashSet<RepoKey>>,
    has_gone_stale: Notify,
}

pub struct Query<'a> {
    pub repo: &'a RepoKey,
    pub text: &'a str,
    pub by: &'a str,
    /// The run that asks. What it has said itself is no news to it.
    pub run: Option<&'a RunId>,
    /// The default branch's files, if the mirror has them already.
    pub tree: Option<&'a TreeId>,
    pub most: usize,
    /// Set where someone waits for all the vectors. Otherwise many new ones are left to the server's loop.
    pub watcher: Option<Watcher<'a>>,
}

#[derive(Serialize)]
pub struct SearchResult {
    pub hits: Vec<(HitId, Hit)>,
    /// Why the search went by words alone.
    pub lexical: Option<Lexical>,
    pub skipped: Vec<Skipped>,
}

impl Search {
    pub fn new(
        store: &Arc<Store>,
        config: &Arc<Config>,
        models: &Arc<Models>,
        repositories: &Repositories,
        budgets: &Budgets,
        scrubber: &Scrubber,
    ) -> Self {
        Self {
            store: store.clone(),
            config: config.clone(),
            models: models.clone(),
            repositories: repositories.clone(),
            budgets: budgets.clone(),
            scrubber: scrubber.clone(),
            stale: Mutex::default(),
            has_gone_stale: Notify::new(),
        }
    }

    pub async fn find(&self, query: Query<'_>) -> Result<SearchResult, StepError> {
        let Query { repo, text, by, run, tree, most, watcher } = query;
        let (skipped, budgets) = self.update_index(repo, tree, run, watcher.unwrap_or(NOBODY_WATCHES)).await?;
        let text = self.scrubber.known(text);
        let mut embedded = match Embedder::new(self, repo, by, budgets).await? {
            Ok(embedder) => embedder.for_a_search(&text, watcher).await?,
            Err(why) => Err(why),
        };
        if matches!(embedded, Err(Lexical::Unfinished)) {
            self.mark_as_stale(repo);
        }

        let meaning =
            embedded.as_ref().ok().map(|(_, vector)| Meaning { vector, weight: self.config.search.vector_weight });
        let ranked = match knowledge::find(&self.store, repo, &text, meaning).await {
            Err(StoreError::Database(error)) if embedded.is_ok() && error.as_database_error().is_some() => {
                embedded = Err(failed(format!(
                    "the vectors cannot be compared ({error}); pgvector has to be 0.7 or later, and `log --rebuild` \
                     follows a model that has changed under its name"
                )));
                knowledge::find(&self.store, repo, &text, None).await?
            }
            ranked => ranked?,
        };
        let mut hits = Vec::new();
        for hit in ranked {
            let is_news = run.is_none() || hit.passage.run.as_ref() != run;
            if hits.len() < most
                && is_news
                && is_readable_by_members(&self.repositories.forges, repo, hit.passage.thread).await?
            {
                hits.push(hit);
            }
        }

        let vector_weight = if embedded.is_ok() { self.config.search.vector_weight } else { 0.0 };
        let searched = SearchEvent::Searched {
            query: text.as_ref().into(),
            by: by.into(),
            run: run.cloned(),
            model: embedded.as_ref().ok().map(|(model, _)| model.clone()),
            lexical_weight: 1.0 - vector_weight,
            vector_weight,
            hits: hits.iter().map(|hit| (hit.passage.place(), hit.score)).collect(),
        };
        let mut tx = self.store.begin().await?;
        let search = tx.log_search(repo, searched).await?;
        tx.commit().await?;
        Ok(SearchResult {
            hits: (1..).map(|rank| HitId { search, rank }).zip(hits).collect(),
            lexical: embedded.err(),
            skipped,
        })
    }

    pub async fn find_for_an_agent(
        &self,
        run: &Run,
        agent: Agent,
        text: &str,
        tree: Option<&TreeId>,
    ) -> Result<SearchResult, StepError> {
        let start = &run.start;
        // On disk there is no server's loop to leave the vectors to.
        let watcher = if start.repo.is_local() { Some(NOBODY_WATCHES) } else { None };
        self.find(Query {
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

    /// One for each text, or `None` if the embedding model cannot be used.
    pub async fn vectors_for(
        &self,
        run: &Run,
        texts: &[String],
        budgets: &[Limit],
    ) -> Result<Option<Vec<Vec<f32>>>, StepError> {
        let Ok(embedder) = Embedder::new(self, &run.start.repo, run.asker(), budgets.to_vec()).await? else {
            return Ok(None);
        };
        let texts: Vec<_> = texts.iter().map(|text| self.scrubber.known(text)).collect();
        Ok(embedder.embed(&Vec::from_iter(texts.iter().map(AsRef::as_ref))).await?.ok())
    }

    /// Keeps what comes from runs whose thread the repository's members can still read. Each id begins with its run's.
    pub async fn keep_the_readable<T>(
        &self,
        repo: &RepoKey,
        all: &mut Vec<T>,
        id_of: fn(&T) -> &str,
    ) -> Result<(), StepError> {
        let run_of = |item: &T| RunId::new(id_of(item).split(['/', ':']).next().unwrap_or_default());
        for run in all.iter().map(run_of).collect::<HashSet<_>>() {
            let thread = self.store.run(&run).await?.map(|summary| summary.thread);
            if !is_readable_by_members(&self.repositories.forges, repo, thread).await? {
                all.retain(|item| run_of(item) != run);
            }
        }
        Ok(())
    }

    /// Says whether there is such a hit.
    pub async fn vote(&self, repo: &RepoKey, hit: HitId, useful: bool, by: &str) -> Result<bool, StoreError> {
        if !self.store.has_hit(repo, hit).await? {
            return Ok(false);
        }
        let mut tx = self.store.begin().await?;
        tx.log_search(repo, SearchEvent::Voted { hit, useful, by: by.into() }).await?;
        tx.commit().await?;
        Ok(true)
    }

    pub fn mark_as_stale(&self, repo: &RepoKey) {
        lock(&self.stale).insert(repo.clone());
        self.has_gone_stale.notify_one();
    }

    pub async fn index_forever(&self) {
        loop {
            self.has_gone_stale.notified().await;
            let stale = std::mem::take(&mut *lock(&self.stale));
            for repo in stale {
                if let Err(error) = self.catch_up_if_ever_searched(&repo).await {
                    tracing::warn!(%repo, "its index is behind until the next search: {error}");
                }
            }
        }
    }

    async fn catch_up_if_ever_searched(&self, repo: &RepoKey) -> Result<(), StepError> {
        if self.store.index_stats(repo).await?.is_none() {
            return Ok(());
        }
        let (_, budgets) = self.update_index(repo, None, None, NOBODY_WATCHES).await?;
        if let Ok(embedder) = Embedder::new(self, repo, "", budgets).await? {
            embedder.fill(NOBODY_WATCHES).await?.ok();
        }
        tracing::debug!(%repo, "indexed");
        Ok(())
    }

    /// Gives the files that were passed over this time, and the repository's budgets.
    async fn update_index(
        &self,
        repo: &RepoKey,
        tree: Option<&TreeId>,
        run: Option<&RunId>,
        watcher: Watcher<'_>,
    ) -> Result<(Vec<Skipped>, Vec<Limit>), StepError> {
        let mirror = self.repositories.mirror(repo).await?;
        let tree = match tree {
            Some(tree) => tree.clone(),
            None => self.default_tree(repo).await?,
        };
        let update = IndexUpdate { store: &self.store, repo, scrubber: &self.scrubber, watcher };
        let mut skipped = knowledge::update_documents::<StepError>(&update, &mirror, &tree).await?;
        let folders = forgecrew_domain::knowledge::folders(self.store.events(&LogId::repo(repo)).await?);
        skipped.extend(knowledge::update_folders(&update, &folders).await?);
        knowledge::update_runs(&self.store, repo, run).await?;

        let is_paid_for = self.config.search.model.is_some();
        Ok((
            skipped,
            if is_paid_for { self.repositories.settings_in(repo, &mirror, &tree).await?.budgets } else { Vec::new() },
        ))
    }

    async fn default_tree(&self, repo: &RepoKey) -> Result<TreeId, StepError> {
        let repository = self.repositories.forges.of(repo)?.repository(&repo.id).await?;
        let branches = self.repositories.branches(repo).await?;
        let mirror = &branches.mirror;
        // Copying a commit from disk reads each of its files.
        if repo.is_local()
            && let Ok(head) = forgecrew_git::resolve_in(repo.id.as_str().as_ref(), "HEAD")
            && mirror.has_commit(&head)
        {
            return Ok(mirror.tree_of(&head)?);
        }
        let tip = if repository.empty { None } else { branches.tip(&repository.default_branch).await? };
        Ok(tip.map_or_else(|| mirror.empty_tree(), |tip| mirror.tree_of(&tip))?)
    }
}
