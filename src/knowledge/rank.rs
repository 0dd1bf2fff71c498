//! Ranks passages by their words (BM25) and by their meaning. The database only finds the candidates, so both databases
//! give the same order, and no repository's words weigh on another's.

use std::collections::{HashMap, HashSet};

use super::keys;
use forgecrew_domain::ids::RepoKey;
use forgecrew_domain::knowledge::{Hit, Passage, Score};
use forgecrew_store::{Result, Store};

/// The most chunks that are scored by their words. The query's rarest terms choose them.
const CANDIDATES: i64 = 1500;
/// Each of the two rankings gives this many chunks to the final one.
const FINALISTS: usize = 60;
const MOST_OF_ONE_PLACE: usize = 2;
/// BM25's usual constants.
const SATURATION: f64 = 1.2;
const LENGTH_WEIGHT: f64 = 0.75;

#[derive(Clone, Copy)]
pub(crate) struct Meaning<'a> {
    pub vector: &'a [f32],
    /// The share of the score, from 0 to 1, that meaning gives. Words give the rest.
    pub weight: f64,
}

/// The best hit comes first.
pub(crate) async fn find(store: &Store, repo: &RepoKey, query: &str, meaning: Option<Meaning<'_>>) -> Result<Vec<Hit>> {
    let stats = store.index_stats(repo).await?.unwrap_or_default();
    let mut terms = Vec::from_iter(store.frequencies(repo, &keys(repo, query)).await?);
    terms.sort_by(|one, other| (one.1, &one.0).cmp(&(other.1, &other.0)));
    let count = stats.chunks as f64;
    let usual_length = stats.length as f64 / count;
    let bm25 = |chunk_terms: &str| -> f64 {
        let chunk_terms: Vec<_> = chunk_terms.split(' ').collect();
        let damping = SATURATION * (1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * chunk_terms.len() as f64 / usual_length);
        let part = |(term, chunks): &(String, i64)| {
            let times = chunk_terms.iter().filter(|it| *it == term).count() as f64;
            let chunks = *chunks as f64;
            (1.0 + (count - chunks + 0.5) / (chunks + 0.5)).ln() * times / (times + damping)
        };
        terms.iter().map(part).sum()
    };

    let near =
        async { if let Some(meaning) = meaning { store.near(repo, meaning.vector).await } else { Ok(Vec::new()) } };
    let (near, candidates) = tokio::try_join!(near, candidates(store, repo, &terms, stats.chunks))?;
    let mut ids = best(candidates.iter().map(|(id, chunk_terms)| (*id, bm25(chunk_terms))));
    let mut cosines = HashMap::new();
    if let Some(meaning) = meaning {
        cosines = store.cosines(meaning.vector, &[near, ids.clone()].concat()).await?;
        ids.extend(best(cosines.iter().map(|(id, cosine)| (*id, *cosine))));
    }
    let finalists = store.chunks(repo, &ids).await?.into_iter().map(|chunk| Finalist {
        bm25: bm25(&chunk.terms),
        cosine: cosines.get(&chunk.id).copied(),
        passage: chunk.passage,
    });
    let hits = blend_scores(finalists.collect(), meaning.map_or(0.0, |meaning| meaning.weight));
    Ok(without_repeats(hits))
}

struct Finalist {
    bm25: f64,
    cosine: Option<f64>,
    passage: Passage,
}

/// Scales both scores to the range from 0 to 1, and sorts by their weighted sum.
fn blend_scores(finalists: Vec<Finalist>, weight: f64) -> Vec<Hit> {
    let top_bm25 = finalists.iter().map(|finalist| finalist.bm25).fold(f64::MIN_POSITIVE, f64::max);
    let cosines = || finalists.iter().filter_map(|finalist| finalist.cosine);
    let low = cosines().fold(1.0, f64::min);
    let high = cosines().fold(-1.0, f64::max);
    let mut hits = Vec::new();
    for Finalist { bm25, cosine, passage } in finalists {
        let lexical = bm25 / top_bm25;
        let vector = cosine.map(|cosine| if high > low { (cosine - low) / (high - low) } else { 1.0 });
        let score = round((1.0 - weight) * lexical + weight * vector.unwrap_or(0.0));
        hits.push(Hit { passage, score: Score { score, lexical: round(lexical), vector: vector.map(round) } });
    }
    hits.sort_by(|one, other| {
        let place = |hit: &Hit| (hit.passage.path.clone(), hit.passage.lines);
        other.score.score.total_cmp(&one.score.score).then_with(|| place(one).cmp(&place(other)))
    });
    hits
}

/// Each run in a thread has read the same comments, so one text can be in the index many times.
fn without_repeats(mut hits: Vec<Hit>) -> Vec<Hit> {
    let mut texts = HashSet::new();
    let mut hits_by_path = HashMap::<String, usize>::new();
    hits.retain(|Hit { passage, .. }| {
        if !texts.insert(passage.text.clone()) {
            return false;
        }
        let count = hits_by_path.entry(passage.path.clone()).or_default();
        *count += 1;
        *count <= MOST_OF_ONE_PLACE
    });
    hits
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
    let mut found = HashMap::new();
    let mut tried = HashSet::from([String::new()]);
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
