//! Ranks passages by their words (BM25) and by their meaning. The database only finds the candidates, so both databases give
//! the same order, and no repository's words weigh on another's.

use std::collections::{HashMap, HashSet};

use super::keys;
use forgecrew_domain::ids::RepoKey;
use forgecrew_domain::knowledge::{Hit, Score};
use forgecrew_store::{Result, Store};

/// The most chunks that are scored by their words. The query's rarest terms choose them.
const CANDIDATES: i64 = 1500;
/// From each of the two rankings.
const FINALISTS: usize = 60;
const MOST_OF_ONE_PLACE: usize = 2;
/// BM25's usual constants.
const SATURATION: f64 = 1.2;
const LENGTH_WEIGHT: f64 = 0.75;

#[derive(Clone, Copy)]
pub struct Meaning<'a> {
    pub vector: &'a [f32],
    /// From 0 to 1. The words have the rest.
    pub weight: f64,
}

/// The best first.
pub async fn find(store: &Store, repo: &RepoKey, query: &str, meaning: Option<Meaning<'_>>) -> Result<Vec<Hit>> {
    let shelf = store.shelf(repo).await?.unwrap_or_default();
    let mut terms = Vec::from_iter(store.frequencies(repo, &keys(repo, query)).await?);
    terms.sort_by(|one, other| (one.1, &one.0).cmp(&(other.1, &other.0)));
    let (count, usual_length) = (shelf.chunks as f64, shelf.length as f64 / shelf.chunks as f64);
    let bm25 = |has: &str| -> f64 {
        let has: Vec<_> = has.split(' ').collect();
        let damping = SATURATION * (1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * has.len() as f64 / usual_length);
        let part = |(term, chunks): &(String, i64)| {
            let (times, chunks) = (has.iter().filter(|it| *it == term).count() as f64, *chunks as f64);
            (1.0 + (count - chunks + 0.5) / (chunks + 0.5)).ln() * times / (times + damping)
        };
        terms.iter().map(part).sum()
    };

    let near =
        async { if let Some(meaning) = meaning { store.near(repo, meaning.vector).await } else { Ok(Vec::new()) } };
    let (near, candidates) = tokio::try_join!(near, candidates(store, repo, &terms, shelf.chunks))?;
    let mut ids = best(candidates.iter().map(|(id, has)| (*id, bm25(has))));
    let mut cosines = HashMap::new();
    if let Some(meaning) = meaning {
        cosines = store.cosines(meaning.vector, &[near, ids.clone()].concat()).await?;
        ids.extend(best(cosines.iter().map(|(id, cosine)| (*id, *cosine))));
    }
    let finalists: Vec<_> = store
        .chunks(repo, &ids)
        .await?
        .into_iter()
        .map(|it| (bm25(&it.terms), cosines.get(&it.id), it.passage))
        .collect();

    let top = finalists.iter().map(|it| it.0).fold(f64::MIN_POSITIVE, f64::max);
    let (low, high) =
        finalists.iter().flat_map(|it| it.1).fold((1.0_f64, -1.0_f64), |(low, high), it| (low.min(*it), high.max(*it)));
    let weight = meaning.map_or(0.0, |it| it.weight);
    let hit = |(words, cosine, passage): (f64, Option<&f64>, _)| {
        let (lexical, vector) =
            (words / top, cosine.map(|it| if high > low { (it - low) / (high - low) } else { 1.0 }));
        let score = round((1.0 - weight) * lexical + weight * vector.unwrap_or(0.0));
        Hit { passage, score: Score { score, lexical: round(lexical), vector: vector.map(round) } }
    };
    let mut hits: Vec<_> = finalists.into_iter().map(hit).collect();
    hits.sort_by(|one, other| {
        let place = |it: &Hit| (it.passage.path.clone(), it.passage.lines);
        other.score.score.total_cmp(&one.score.score).then_with(|| place(one).cmp(&place(other)))
    });
    // Each run in a thread has read the same comments.
    let (mut said, mut places) = (HashSet::new(), HashMap::new());
    hits.retain(|Hit { passage: it, .. }| {
        said.insert(it.text.clone())
            && *places.entry(it.path.clone()).and_modify(|count| *count += 1).or_insert(1) <= MOST_OF_ONE_PLACE
    });
    Ok(hits)
}

/// `terms` are the rarest first, each with how many chunks have it.
async fn candidates(store: &Store, repo: &RepoKey, terms: &[(String, i64)], all: i64) -> Result<HashMap<i64, String>> {
    let mut sum = 0;
    let is_rare = |(_, chunks): &&(String, i64)| {
        sum += chunks;
        sum.min(all) <= CANDIDATES
    };
    let (rare, common) = terms.split_at(terms.iter().take_while(is_rare).count());
    let join =
        |terms: &[(String, i64)], with| terms.iter().map(|(term, _)| term.as_str()).collect::<Vec<_>>().join(with);
    // Chunks without a rare term have their chance if they have several of the others.
    let narrowing = [common.len(), 2, 1].into_iter().filter_map(|count| Some(join(common.get(..count)?, " & ")));
    let (mut found, mut tried) = (HashMap::new(), HashSet::from([String::new()]));
    for wanted in [join(rare, " | ")].into_iter().chain(narrowing) {
        let room = (CANDIDATES - found.len() as i64).max(if tried.len() < 3 { CANDIDATES / 5 } else { 0 });
        if room > 0 && tried.insert(wanted.clone()) {
            found.extend(store.matching(repo, &wanted, room).await?);
        }
    }
    Ok(found)
}

fn best(scored: impl Iterator<Item = (i64, f64)>) -> Vec<i64> {
    let mut all: Vec<_> = scored.collect();
    all.sort_by(|one, other| other.1.total_cmp(&one.1).then(one.0.cmp(&other.0)));
    all.into_iter().take(FINALISTS).map(|(id, _)| id).collect()
}

fn round(score: f64) -> f64 {
    (score * 1000.0).round() / 1000.0
}
