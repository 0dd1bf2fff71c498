//! Finds chunks by their terms and by their vectors, and logs what was searched for.

use std::collections::HashMap;

use serde_json::{Value, json};
use sqlx::{query_as, query_scalar};

use super::index::{index_key, sketch};
use super::{Chunk, LogId, Result, Store, Tx, json_rows};
use forgecrew_domain::ids::RepoKey;
use forgecrew_domain::knowledge::{HitId, SearchEvent};

/// So many of the nearest sketches have their whole vectors compared.
const NEAREST_SKETCHES: i64 = 500;

impl Store {
    /// Counts the chunks that have each of these terms. A term that none has is left out.
    pub async fn frequencies(&self, repo: &RepoKey, terms: &[String]) -> Result<HashMap<String, i64>> {
        let select = self
            .dialect
            .sql("SELECT term, chunks FROM terms WHERE shelf = $1 AND term IN (SELECT value ->> 0 FROM {rows})");
        let select = query_as(select).bind(index_key(repo)).bind(json_rows(terms.iter().map(|term| [term])));
        Ok(select.fetch_all(&self.reader).await?.into_iter().collect())
    }

    /// Returns the ids and terms of chunks that fit `wanted`, which is terms with `|` or `&` between them.
    pub async fn matching(&self, repo: &RepoKey, wanted: &str, most: i64) -> Result<Vec<(i64, String)>> {
        let select = "SELECT id, terms FROM chunks WHERE shelf || '' = $1 AND {matching} LIMIT $3";
        Ok(query_as(self.dialect.sql(select))
            .bind(index_key(repo))
            .bind(wanted)
            .bind(most)
            .fetch_all(&self.reader)
            .await?)
    }

    /// Lists the chunks whose sketches are the nearest. Their vectors probably are too, but in another order.
    pub async fn near(&self, repo: &RepoKey, vector: &[f32]) -> Result<Vec<i64>> {
        let select = "SELECT id FROM sketches WHERE shelf = $1 AND sketch IS NOT NULL ORDER BY {hamming}, id LIMIT $2";
        Ok(query_scalar(self.dialect.sql(select))
            .bind(index_key(repo))
            .bind(NEAREST_SKETCHES)
            .bind(sketch(vector))
            .fetch_all(&self.reader)
            .await?)
    }

    /// Returns each chunk's cosine similarity to the vector, which is 0 where it cannot be computed.
    pub async fn cosines(&self, vector: &[f32], ids: &[i64]) -> Result<HashMap<i64, f64>> {
        let select = "SELECT id, {cosine} FROM vectors WHERE id IN (SELECT CAST(value ->> 0 AS BIGINT) FROM {rows})";
        let select = query_as(self.dialect.sql(select))
            .bind(json!(vector).to_string())
            .bind(json_rows(ids.iter().map(|id| [id])));
        let found: Vec<(i64, Option<f64>)> = select.fetch_all(&self.reader).await?;
        let similarity = |distance: Option<f64>| match distance {
            Some(distance) if distance.is_finite() => 1.0 - distance,
            _ => 0.0,
        };
        Ok(found.into_iter().map(|(id, distance)| (id, similarity(distance))).collect())
    }

    pub async fn chunks(&self, repo: &RepoKey, ids: &[i64]) -> Result<Vec<Chunk>> {
        let select = "SELECT id, terms, body FROM chunks WHERE shelf || '' = $1 AND id IN (SELECT CAST(value ->> 0 AS BIGINT) FROM {rows}) ORDER BY id";
        let select =
            query_as(self.dialect.sql(select)).bind(index_key(repo)).bind(json_rows(ids.iter().map(|id| [id])));
        let found: Vec<(i64, String, String)> = select.fetch_all(&self.reader).await?;
        found
            .into_iter()
            .map(|(id, terms, body)| Ok(Chunk { id, terms, passage: serde_json::from_str(&body)? }))
            .collect()
    }

    /// Whether a logged search had a result of this rank.
    pub async fn has_hit(&self, repo: &RepoKey, hit: HitId) -> Result<bool> {
        let select = query_scalar("SELECT body FROM events WHERE log = $1 AND seq = $2")
            .bind(LogId::searches(repo).0)
            .bind(hit.search);
        let body: Option<String> = select.fetch_optional(&self.reader).await?;
        let body: Value = serde_json::from_str(body.as_deref().unwrap_or("null"))?;
        Ok(body["event"]["hits"][hit.rank.wrapping_sub(1)].is_array())
    }
}

impl Tx<'_> {
    /// Returns the event's number in the repository's log of searches.
    pub async fn log_search(&mut self, repo: &RepoKey, event: SearchEvent) -> Result<i64> {
        let log = LogId::searches(repo);
        self.append(&log, &[event]).await?;
        Ok(self.lock_log(&log).await?.0)
    }
}
