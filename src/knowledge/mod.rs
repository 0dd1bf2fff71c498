//! What a repository knows: an index of its documents and its logs, the graph of why its files are as they are, and
//! what else is read from earlier runs.
//!
//! Nothing here calls a model. The engine does, for the vectors.

mod documents;
mod graph;
mod measures;
mod messages;
mod passages;
mod rank;
mod run_history;
mod threads;

use std::collections::HashMap;
use std::hash::Hasher;

use serde::Serialize;

pub(crate) use self::documents::{IndexUpdate, Skipped, Stage, Watcher, update_documents, update_folders};
pub(crate) use self::measures::{Measures, measure};
pub(crate) use self::rank::{Meaning, find};
pub(crate) use self::run_history::{repo_history, run_digest, skills};
use forgecrew_crew::{Event, Run};
use forgecrew_domain::ids::{RepoKey, RunId};
use forgecrew_domain::knowledge::{Node, Passage};
use forgecrew_domain::terms::terms;
use forgecrew_store::{Chunk, Entry, LogId, Result, Source, Store, StoreError};

const RUNS_AT_ONCE: usize = 20;
const MOST_PULLS: usize = 10;

/// Takes in what the repository's runs have logged since the last time.
/// A run that searches leaves its own log out, which has always grown.
pub(crate) async fn update_runs(store: &Store, repo: &RepoKey, except: Option<&RunId>) -> Result<()> {
    let mut all = store.unindexed_runs(repo).await?;
    all.retain(|run| Some(run) != except);
    for runs in all.chunks(RUNS_AT_ONCE) {
        let mut sources = Vec::new();
        for log in runs.iter().map(LogId::run) {
            match store.entries(&log, i64::MAX).await {
                Err(error @ StoreError::Damaged(_)) => tracing::warn!("{log} is not indexed: {error}"),
                entries => sources.extend(source_of_run(repo, log.to_string(), &entries?)),
            }
        }
        store.index_sources(repo, &sources).await?;
    }
    Ok(())
}

/// Indexes the new events of every repository that has an index.
pub(crate) async fn update_all_runs(store: &Store) -> Result<()> {
    for repo in store.indexed_repositories().await? {
        update_runs(store, &repo, None).await?;
    }
    Ok(())
}

fn source_of_run(repo: &RepoKey, name: String, log: &[Entry<Event>]) -> Option<Source> {
    let run = Run::fold(log.iter().map(|entry| entry.event.clone()))?;
    let chunks = chunks(repo, &name, threads::passages(&run));
    let graph = graph::of(&run, log);
    Some(Source { name, stamp: Some(log.last()?.seq.to_string()), chunks, graph })
}

#[derive(Serialize)]
pub(crate) struct Lineage {
    pub pull: Node,
    pub reasons: Vec<Node>,
}

/// The newest pull requests that changed a file or a folder, and how many older ones there are.
pub(crate) async fn why(store: &Store, repo: &RepoKey, path: &str) -> Result<(Vec<Lineage>, usize)> {
    update_runs(store, repo, None).await?;
    let path = path.trim().replace('\\', "/").replace('\0', "");
    let path: String = path.split('/').filter(|part| !["", "."].contains(part)).flat_map(|part| [part, "/"]).collect();
    let pulls = store.changers(repo, &path).await?;
    let mut lineages = Vec::new();
    let older = pulls.len().saturating_sub(MOST_PULLS);
    for pull in pulls.into_iter().rev().take(MOST_PULLS) {
        lineages.push(Lineage { reasons: store.reasons(repo, &pull.id).await?, pull });
    }
    Ok((lineages, older))
}

/// A chunk's id follows from its text, so a passage that has not changed keeps its id.
fn chunks(repo: &RepoKey, source: &str, passages: Vec<Passage>) -> Vec<Chunk> {
    let mut repeats = HashMap::<u64, u64>::new();
    let chunk = |passage: Passage| {
        let words = words_of(&passage);
        let first = digest(&[&repo.to_string(), source, &words]);
        let repeat = repeats.entry(first).and_modify(|count| *count += 1).or_default();
        Chunk { id: ((first >> 2) + *repeat) as i64, terms: keys(repo, &words).join(" "), passage }
    };
    passages.into_iter().map(chunk).collect()
}

/// The text that is indexed for a passage: its file's name, its title and its own text.
pub(crate) fn words_of(passage: &Passage) -> String {
    let file = if passage.run.is_none() { passage.path.rsplit('/').next().unwrap_or_default() } else { "" };
    format!("{}: {}\n{}", file.split('.').next().unwrap_or_default(), passage.title, passage.text)
}

/// A text's terms as the database has them: plain ASCII, whatever the script or the query, and each repository's own.
fn keys(repo: &RepoKey, text: &str) -> Vec<String> {
    let repo = repo.to_string();
    terms(text).iter().map(|term| format!("{:010x}", digest(&[term, &repo]) >> 24)).collect()
}

fn digest(parts: &[&str]) -> u64 {
    let mut hasher = fnv::FnvHasher::default();
    for part in parts {
        hasher.write(part.as_bytes());
        hasher.write_u8(0);
    }
    hasher.finish()
}
