//! Keeps each repository's index: its sources, their chunks, and the chunks' vectors.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Serialize;
use serde_json::json;
use sqlx::{AnyExecutor, Executor, query, query_as, query_scalar};

use super::{Dialect, Result, Store, Tx};
use forgecrew_domain::ids::{RepoId, RepoKey, RunId};
use forgecrew_domain::knowledge::{Graph, Passage};

/// How the sources begin that are the default branch's files.
pub const DOCUMENTS: &str = "doc/";

#[derive(Debug, Default)]
pub struct IndexStats {
    /// The one whose documents are all in.
    pub tree: String,
    pub model: String,
    /// How many, and how many terms they have together.
    pub chunks: i64,
    pub length: i64,
}

#[derive(Default)]
pub struct Source {
    pub name: String,
    /// `None` if it is gone.
    pub stamp: Option<String>,
    pub chunks: Vec<Chunk>,
    pub graph: Graph,
}

pub struct Chunk {
    /// It stays the same for as long as its words do, and so does its vector.
    pub id: i64,
    /// With a space between them.
    pub terms: String,
    pub passage: Passage,
}

pub(crate) fn key(repo: &RepoKey) -> String {
    repo.segment().as_str().into()
}

impl Store {
    pub async fn shelf(&self, repo: &RepoKey) -> Result<Option<IndexStats>> {
        let select = query_as("SELECT tree, model, chunks, length FROM shelves WHERE shelf = $1").bind(key(repo));
        let row = select.fetch_optional(&self.reader).await?;
        Ok(row.map(|(tree, model, chunks, length)| IndexStats { tree, model, chunks, length }))
    }

    /// The repositories that have an index.
    pub async fn shelves(&self) -> Result<Vec<RepoKey>> {
        let rows: Vec<(String, String)> = query_as("SELECT forge, repo FROM shelves").fetch_all(&self.reader).await?;
        Ok(rows.into_iter().map(|(forge, id)| RepoKey { forge, id: RepoId::new(id) }).collect())
    }

    /// Of the sources whose name begins so.
    pub async fn stamps(&self, repo: &RepoKey, prefix: &str) -> Result<HashMap<String, String>> {
        stamps_in(&self.reader, repo, prefix).await
    }

    /// The repository's runs whose log has grown since it was taken in.
    pub async fn unshelved_runs(&self, repo: &RepoKey) -> Result<Vec<RunId>> {
        let select = query_scalar(
            "SELECT run FROM runs JOIN logs ON log = 'run/' || run LEFT JOIN sources ON shelf = $1 AND source = log
             WHERE forge = $2 AND repo = $3 AND COALESCE(stamp, '') <> CAST(seq AS TEXT) ORDER BY runs.id",
        );
        let runs: Vec<String> =
            select.bind(key(repo)).bind(&repo.forge).bind(repo.id.as_str()).fetch_all(&self.reader).await?;
        Ok(runs.into_iter().map(RunId::new).collect())
    }

    /// Puts these in the place of what they were.
    pub async fn shelve(&self, repo: &RepoKey, sources: &[Source]) -> Result<()> {
        let (mut tx, shelf) = (self.begin().await?, &key(repo));
        tx.lock_shelf(repo).await?;
        let names = rows(sources.iter().map(|source| [&source.name]));
        let select = "SELECT id, terms FROM chunks WHERE shelf = $1 AND source IN (SELECT value ->> 0 FROM {rows})";
        let old: Vec<(i64, String)> =
            query_as(self.dialect.sql(select)).bind(shelf).bind(&names).fetch_all(&mut *tx.sql).await?;
        // SQLite's full-text index takes rows in order far more quickly.
        let new: BTreeMap<_, _> =
            sources.iter().flat_map(|source| source.chunks.iter().map(move |it| (it.id, (source, it)))).collect();

        let (mut counts, mut length) = (BTreeMap::<&str, i64>::new(), 0);
        let changes = old.iter().map(|(_, terms)| (terms, -1)).chain(new.values().map(|(_, it)| (&it.terms, 1)));
        for (terms, change) in changes {
            length += change * terms.split_whitespace().count() as i64;
            HashSet::<&str>::from_iter(terms.split_whitespace())
                .into_iter()
                .for_each(|it| *counts.entry(it).or_default() += change);
        }
        let counts = rows(counts.into_iter().filter(|(_, change)| *change != 0));
        let gone = rows(old.iter().filter(|(id, _)| !new.contains_key(id)).map(|(id, _)| [id]));
        let chunks =
            rows(new.values().map(|(source, it)| (it.id, &source.name, &it.terms, json!(it.passage).to_string())));
        let stamps = rows(sources.iter().filter_map(|source| Some([&source.name, source.stamp.as_ref()?])));
        tx.drop_vectors(shelf, &gone).await?;
        for (sql, rows) in [
            ("DELETE FROM sketches WHERE shelf || '' = $1 AND id IN (SELECT CAST(value ->> 0 AS BIGINT) FROM {rows})", &gone),
            ("DELETE FROM chunks WHERE shelf || '' = $1 AND id IN (SELECT CAST(value ->> 0 AS BIGINT) FROM {rows})", &gone),
            ("DELETE FROM sources WHERE shelf = $1 AND source IN (SELECT value ->> 0 FROM {rows})", &names),
            ("INSERT INTO sources (shelf, source, stamp) SELECT $1, value ->> 0, value ->> 1 FROM {rows}", &stamps),
            (
                "INSERT INTO chunks (id, shelf, source, terms, body)
                 SELECT CAST(value ->> 0 AS BIGINT), $1, value ->> 1, value ->> 2, value ->> 3 FROM {rows}
                 WHERE true ON CONFLICT (id) DO UPDATE SET body = excluded.body",
                &chunks,
            ),
            (
                "INSERT INTO sketches (id, shelf) SELECT CAST(value ->> 0 AS BIGINT), $1 FROM {rows} WHERE true ON CONFLICT DO NOTHING",
                &rows(new.keys().map(|id| [id])),
            ),
            (
                "INSERT INTO terms (shelf, term, chunks) SELECT $1, value ->> 0, CAST(value ->> 1 AS BIGINT) FROM {rows}
                 WHERE true ON CONFLICT (shelf, term) DO UPDATE SET chunks = terms.chunks + excluded.chunks",
                &counts,
            ),
            ("DELETE FROM terms WHERE shelf = $1 AND chunks = 0 AND term IN (SELECT value ->> 0 FROM {rows})", &counts),
        ] {
            tx.for_rows(sql, shelf, rows).await?;
        }
        tx.graph_anew(shelf, sources, &names).await?;
        // A tree that is half in must not pass for the one before it.
        let tree = sources.iter().any(|it| it.name.starts_with(DOCUMENTS)).then_some("");
        let update = query(
            "UPDATE shelves SET chunks = chunks + $2, length = length + $3, tree = COALESCE($4, tree) WHERE shelf = $1",
        );
        update
            .bind(shelf)
            .bind(new.len() as i64 - old.len() as i64)
            .bind(length)
            .bind(tree)
            .execute(&mut *tx.sql)
            .await?;
        tx.commit().await
    }

    /// Notes that the documents are this tree's, unless someone has meanwhile put in those of another.
    pub async fn mark_tree(&self, repo: &RepoKey, tree: &str, stamps: &HashMap<String, String>) -> Result<()> {
        let mut tx = self.begin().await?;
        tx.lock_shelf(repo).await?;
        if stamps_in(&mut *tx.sql, repo, DOCUMENTS).await? == *stamps {
            query("UPDATE shelves SET tree = $2 WHERE shelf = $1")
                .bind(key(repo))
                .bind(tree)
                .execute(&mut *tx.sql)
                .await?;
        }
        tx.commit().await
    }

    /// Empties every index and graph. Each is made again at its next use.
    pub async fn clear_shelves(&self) -> Result<()> {
        let mut tx = self.begin().await?;
        let all = "UPDATE shelves SET tree = '', chunks = 0, length = 0; DELETE FROM sources; DELETE FROM chunks; DELETE FROM terms;
            DELETE FROM sketches; DELETE FROM vectors; DELETE FROM nodes; DELETE FROM edges";
        tx.sql.execute(all).await?;
        tx.commit().await
    }

    /// From now on the repository's vectors are this model's. PostgreSQL refuses if it cannot have pgvector.
    pub async fn embed_with(&self, repo: &RepoKey, model: &str) -> Result<()> {
        let mut tx = self.begin().await?;
        if self.dialect == Dialect::Postgres {
            tx.sql.execute("SELECT 1 FROM pg_advisory_xact_lock(hashtext('forgecrew pgvector')); CREATE EXTENSION IF NOT EXISTS vector").await?;
        }
        if tx.lock_shelf(repo).await? != model {
            query("UPDATE sketches SET sketch = NULL WHERE shelf = $1").bind(key(repo)).execute(&mut *tx.sql).await?;
            query("UPDATE shelves SET model = $2 WHERE shelf = $1")
                .bind(key(repo))
                .bind(model)
                .execute(&mut *tx.sql)
                .await?;
        }
        tx.commit().await
    }

    /// The chunks that have no vector.
    pub async fn unembedded(&self, repo: &RepoKey) -> Result<Vec<i64>> {
        let select = query_scalar("SELECT id FROM sketches WHERE shelf = $1 AND sketch IS NULL ORDER BY id");
        Ok(select.bind(key(repo)).fetch_all(&self.reader).await?)
    }
}

impl Tx<'_> {
    /// Gives the model of its vectors.
    async fn lock_shelf(&mut self, repo: &RepoKey) -> Result<String> {
        let upsert = "INSERT INTO shelves (shelf, forge, repo) VALUES ($1, $2, $3) ON CONFLICT (shelf) DO UPDATE SET forge = $2 RETURNING model";
        Ok(query_scalar(upsert)
            .bind(key(repo))
            .bind(&repo.forge)
            .bind(repo.id.as_str())
            .fetch_one(&mut *self.sql)
            .await?)
    }

    pub(crate) async fn for_rows(&mut self, sql: &'static str, shelf: &str, rows: &str) -> Result<()> {
        if rows != "[]" {
            query(self.store.dialect.sql(sql)).bind(shelf).bind(rows).execute(&mut *self.sql).await?;
        }
        Ok(())
    }

    async fn drop_vectors(&mut self, shelf: &str, ids: &str) -> Result<()> {
        self.for_rows(
            "DELETE FROM vectors WHERE $1 <> '' AND id IN (SELECT CAST(value ->> 0 AS BIGINT) FROM {rows})",
            shelf,
            ids,
        )
        .await
    }

    /// Those of chunks that have gone meanwhile are dropped, and all if the model has changed.
    pub async fn store_vectors(&mut self, repo: &RepoKey, model: &str, vectors: &[(i64, Vec<f32>)]) -> Result<()> {
        if self.lock_shelf(repo).await? != model {
            return Ok(());
        }
        let sketches = "UPDATE sketches SET sketch = {row_sketch} FROM {rows} WHERE sketches.id = CAST(value ->> 0 AS BIGINT) AND shelf || '' = $1";
        self.for_rows(sketches, &key(repo), &rows(vectors.iter().map(|(id, vector)| (id, sketch(vector))))).await?;
        let upsert = "INSERT INTO vectors (id, vector) SELECT sketches.id, {row_vector} FROM {rows} CROSS JOIN sketches
            WHERE sketches.id = CAST(value ->> 0 AS BIGINT) AND shelf || '' = $1 ON CONFLICT (id) DO UPDATE SET vector = excluded.vector";
        self.for_rows(upsert, &key(repo), &rows(vectors)).await
    }
}

async fn stamps_in(executor: impl AnyExecutor<'_>, repo: &RepoKey, prefix: &str) -> Result<HashMap<String, String>> {
    let select = query_as("SELECT source, stamp FROM sources WHERE shelf = $1 AND substr(source, 1, length($2)) = $2");
    Ok(select.bind(key(repo)).bind(prefix).fetch_all(executor).await?.into_iter().collect())
}

/// For `{rows}`.
pub(crate) fn rows(all: impl IntoIterator<Item = impl Serialize>) -> String {
    serde_json::to_string(&Vec::from_iter(all)).expect("rows are lists of numbers and strings")
}

/// A bit for the sign of each number, in hexadecimal.
pub(crate) fn sketch(vector: &[f32]) -> String {
    hex::encode(Vec::from_iter(
        vector.chunks(8).map(|eight| eight.iter().fold(0, |bits, it| bits << 1 | u8::from(*it > 0.0))),
    ))
}
