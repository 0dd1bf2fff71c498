//! Makes the vectors of a repository's passages and queries. Each call is reserved and metered like any other.

use forgecrew_domain::budget::{Limit, Scope, reserve};
use forgecrew_domain::chat::{Model, ModelError, ModelErrorKind};
use forgecrew_domain::ids::{RepoKey, RunId};
use forgecrew_domain::knowledge::SearchEvent;
use forgecrew_domain::ledger::{Charge, LedgerLine, Payer};
use forgecrew_domain::money::Micros;
use forgecrew_llm::Metered;
use forgecrew_plumbing::random;
use forgecrew_store::{Result, StoreError};
use serde::Serialize;

use super::Search;
use crate::engine::runtime::budgets::today;
use crate::knowledge::{Stage, Watcher, words_of};

const NAME: &str = "search";
const AT_ONCE: usize = 32;
/// A search that nobody watches makes this many vectors itself.
const WORTH_THE_WAIT: usize = 4 * AT_ONCE;
/// Below this, a text that the model finds too long is not the trouble.
const SHORTEST_CUT: usize = 64;

/// Why a search goes by words alone.
#[derive(Debug, Serialize)]
#[serde(tag = "why", content = "problem", rename_all = "snake_case")]
pub enum Lexical {
    NoModel,
    Unfinished,
    Failed(String),
}

type Tried<T> = Result<std::result::Result<T, Lexical>>;

pub(super) struct Embedder<'a> {
    search: &'a Search,
    repo: &'a RepoKey,
    by: &'a str,
    budgets: Vec<Limit>,
    model: Model,
}

pub(super) fn failed(problem: impl ToString) -> Lexical {
    tracing::warn!("searches go by words alone: {}", problem.to_string());
    Lexical::Failed(problem.to_string())
}

impl<'a> Embedder<'a> {
    pub(super) async fn new(search: &'a Search, repo: &'a RepoKey, by: &'a str, budgets: Vec<Limit>) -> Tried<Self> {
        let store = &search.store;
        let Some(name) = &search.config.search.model else {
            return Ok(Err(Lexical::NoModel));
        };
        let model = match search.models.choose(Some(name), &store.catalog().await?) {
            Ok(model) => Model { max_output_tokens: 0, ..model },
            Err(error) => return Ok(Err(failed(error))),
        };
        if store.index_stats(repo).await?.is_none_or(|stats| stats.model != model.to_string()) {
            match store.embed_with(repo, &model.to_string()).await {
                Err(StoreError::Database(error)) if error.as_database_error().is_some() => {
                    return Ok(Err(failed(format!("the database lacks pgvector, or may not create it ({error})"))));
                }
                changed => changed?,
            }
        }
        Ok(Ok(Self { search, repo, by, budgets, model }))
    }

    /// The model's name and the query's vector, once every passage has its own.
    pub(super) async fn for_a_search(&self, query: &str, watcher: Option<Watcher<'_>>) -> Tried<(String, Vec<f32>)> {
        if watcher.is_none() && self.search.store.unembedded(self.repo).await?.len() > WORTH_THE_WAIT {
            return Ok(Err(Lexical::Unfinished));
        }
        if let Err(why) = self.fill(watcher.unwrap_or(&|_, _, _| ())).await? {
            return Ok(Err(why));
        }
        Ok(self.embed(&[query]).await?.map(|mut vectors| (self.model.to_string(), vectors.remove(0))))
    }

    /// What is done is kept, batch by batch.
    pub(super) async fn fill(&self, watcher: Watcher<'_>) -> Tried<()> {
        let store = &self.search.store;
        let all = store.unembedded(self.repo).await?;
        for (done, ids) in (0..).step_by(AT_ONCE).zip(all.chunks(AT_ONCE)) {
            watcher(Stage::Embedding, done, all.len());
            let (ids, texts): (Vec<_>, Vec<_>) =
                store.chunks(self.repo, ids).await?.iter().map(|it| (it.id, words_of(&it.passage))).unzip();
            if ids.is_empty() {
                continue;
            }
            let vectors = match self.embed(&texts.iter().map(String::as_str).collect::<Vec<_>>()).await? {
                Ok(vectors) => vectors,
                Err(why) => return Ok(Err(why)),
            };
            let mut tx = store.begin().await?;
            tx.store_vectors(self.repo, &self.model.to_string(), &ids.into_iter().zip(vectors).collect::<Vec<_>>())
                .await?;
            tx.commit().await?;
        }
        Ok(Ok(()))
    }

    /// A text that is too long for the model is found by halving the batch, and is then cut until it fits.
    pub(super) async fn embed(&self, texts: &[&str]) -> Tried<Vec<Vec<f32>>> {
        let mut pending: Vec<_> = texts.chunks(AT_ONCE).rev().map(<[_]>::to_vec).collect();
        let mut vectors = Vec::new();
        while let Some(texts) = pending.pop() {
            let Some(result) = self.call(&texts).await? else {
                return Ok(Err(failed("a budget of the repository or the installation does not cover the embeddings")));
            };
            match (result, &texts[..]) {
                (Ok(made), _) => vectors.extend(made),
                (Err(error), [text]) if error.kind == ModelErrorKind::Overflow && text.len() > SHORTEST_CUT => {
                    pending.push(vec![&text[..text.floor_char_boundary(text.len() * 2 / 3)]]);
                }
                (Err(error), [_, _, ..]) if error.kind == ModelErrorKind::Overflow => {
                    pending.extend(texts.chunks(texts.len().div_ceil(2)).rev().map(<[_]>::to_vec));
                }
                (Err(error), _) => return Ok(Err(failed(error.message))),
            }
        }
        Ok(Ok(vectors))
    }

    /// `None` if a budget does not cover it.
    async fn call(&self, texts: &[&str]) -> Result<Option<std::result::Result<Vec<Vec<f32>>, ModelError>>> {
        let search = self.search;
        let run = RunId::new(format!("{NAME}-{}", random::id(8)));
        let payer = Payer {
            root: run.clone(),
            run,
            repo: self.repo.to_string(),
            name: String::new(),
            agent: NAME.into(),
            area: String::new(),
            model: self.model.to_string(),
            person: self.by.into(),
            day: today(),
        };
        // A token is at least a byte, and a model adds a few of its own.
        let tokens = texts.iter().map(|text| text.len() as u64 + 8).sum();
        let Ok(reservation) = reserve(&self.model, tokens, Micros(0), Micros(u64::MAX)) else { return Ok(None) };
        let reserved = reservation.amount();
        let scopes = Scope::shared(None).into_iter().filter(|it| *it != Scope::Run);
        if reserved.0 > 0 {
            let Some(mut tx) = search.budgets.hold(&payer, scopes.collect(), &self.budgets, reserved).await? else {
                return Ok(None);
            };
            tx.log_search(self.repo, SearchEvent::Reserved { payer: payer.clone().into(), amount: reserved }).await?;
            tx.commit().await?;
        }
        let Metered { result, usage, cost, .. } = search.models.embed(reservation, &self.model, texts).await;
        let mut tx = search.store.begin().await?;
        let charge = Charge::new(reserved, cost, usage);
        tx.log_search(self.repo, SearchEvent::Embedded { payer: payer.clone().into(), charge }).await?;
        tx.meter(&[LedgerLine::Settled(payer, charge)]).await?;
        tx.commit().await.map(|()| Some(result))
    }
}
