//! Keeps each repository's index: its sources, their chunks, and the chunks' vectors.
//!
//! The table `shelves` has one row for each index, and the column `shelf` of any table holds an index's key.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::json;
use sqlx::{AnyExecutor, Executor, query, query_as, query_scalar};

use super::{Dialect, Result, Store, Tx, json_rows};
use forgecrew_domain::ids::{RepoId, RepoKey, RunId};
use forgecrew_domain::knowledge::{Graph, Passage};

/// The sources that are the default branch's files have names that begin with this.
pub const DOCUMENTS: &str = "doc/";

#[derive(Debug, Default)]
pub struct IndexStats {
    /// The tree whose documents are all in the index. It is empty while they are being replaced.
    pub tree: String,
    /// The model that made the vectors.
    pub model: String,
    pub chunks: i64,
    /// The number of terms in all chunks together.
    pub length: i64,
}

#[derive(Default)]
pub struct Source {
    pub name: String,
    /// The stamp changes with the source's content. It is `None` if the source is gone.
    pub stamp: Option<String>,
    pub chunks: Vec<Chunk>,
    pub graph: Graph,
}

pub struct Chunk {
    /// A chunk keeps its id, and with it its vector, for as long as its words stay the same.
    pub id: i64,
    /// The terms are separated by spaces.
    pub terms: String,
    pub passage: Passage,
}

/// Chunks with their sources, by id: SQLite's full-text index takes rows far more quickly when they are in order.
type NewChunks<'a> = BTreeMap<i64, (&'a Source, &'a Chunk)>;

/// How the counts of an index change when chunks are replaced.
#[derive(Default)]
struct TermChanges<'a> {
    chunks_by_term: BTreeMap<&'a str, i64>,
    length: i64,
}

impl<'a> TermChanges<'a> {
    /// `change` is 1 for a chunk that is added, and -1 for one that is removed.
    fn count_chunk(&mut self, terms: &'a str, change: i64) {
        self.length += change * terms.split_whitespace().count() as i64;
        let distinct: HashSet<_> = terms.split_whitespace().collect();
        for term in distinct {
            *self.chunks_by_term.entry(term).or_default() += change;
        }
    }
}

pub(crate) fn index_key(repo: &RepoKey) -> String {
    repo.segment().as_str().into()
}

impl Store {
    pub async fn index_stats(&self, repo: &RepoKey) -> Result<Option<IndexStats>> {
        let select = query_as("SELECT tree, model, chunks, length FROM shelves WHERE shelf = $1").bind(index_key(repo));
        let row = select.fetch_optional(&self.reader).await?;
        Ok(row.map(|(tree, model, chunks, length)| IndexStats { tree, model, chunks, length }))
    }

    /// Lists the repositories that have an index.
    pub async fn indexed_repositories(&self) -> Result<Vec<RepoKey>> {
        let rows: Vec<(String, String)> = query_as("SELECT forge, repo FROM shelves").fetch_all(&self.reader).await?;
        Ok(rows.into_iter().map(|(forge, id)| RepoKey { forge, id: RepoId::new(id) }).collect())
    }

    /// Returns the stamps of the sources whose name begins with `prefix`, by name.
    pub async fn stamps(&self, repo: &RepoKey, prefix: &str) -> Result<HashMap<String, String>> {
        stamps_in(&self.reader, repo, prefix).await
    }

    /// Lists the repository's runs whose log has grown since it was last indexed.
    pub async fn unindexed_runs(&self, repo: &RepoKey) -> Result<Vec<RunId>> {
        let select = query_scalar(
            "SELECT run FROM runs JOIN logs ON log = 'run/' || run LEFT JOIN sources ON shelf = $1 AND source = log
             WHERE forge = $2 AND repo = $3 AND COALESCE(stamp, '') <> CAST(seq AS TEXT) ORDER BY runs.id",
        );
        let runs: Vec<String> =
            select.bind(index_key(repo)).bind(&repo.forge).bind(repo.id.as_str()).fetch_all(&self.reader).await?;
        Ok(runs.into_iter().map(RunId::new).collect())
    }

    /// Replaces what the index and the graph hold of these sources.
    pub async fn index_sources(&self, repo: &RepoKey, sources: &[Source]) -> Result<()> {
        let index = index_key(repo);
        let mut tx = self.begin().await?;
        tx.lock_index(repo).await?;
        let names = json_rows(sources.iter().map(|source| [&source.name]));
        let select = "SELECT id, terms FROM chunks WHERE shelf = $1 AND source IN (SELECT value ->> 0 FROM {rows})";
        let old: Vec<(i64, String)> =
            query_as(self.dialect.sql(select)).bind(&index).bind(&names).fetch_all(&mut *tx.sql).await?;
        let mut new = NewChunks::new();
        for source in sources {
            new.extend(source.chunks.iter().map(|chunk| (chunk.id, (source, chunk))));
        }

        let mut changes = TermChanges::default();
        for (_, terms) in &old {
            changes.count_chunk(terms, -1);
        }
        for (_, chunk) in new.values() {
            changes.count_chunk(&chunk.terms, 1);
        }

        let gone = old.iter().map(|(id, _)| *id).filter(|id| !new.contains_key(id));
        tx.delete_chunks(&index, gone.collect()).await?;
        tx.replace_stamps(&index, sources, &names).await?;
        tx.upsert_chunks(&index, &new).await?;
        tx.update_term_counts(&index, &changes).await?;
        tx.replace_graph(&index, sources, &names).await?;

        // A tree that is half in must not pass for the one before it.
        let changes_documents = sources.iter().any(|source| source.name.starts_with(DOCUMENTS));
        let tree = if changes_documents { Some("") } else { None };
        query(
            "UPDATE shelves SET chunks = chunks + $2, length = length + $3, tree = COALESCE($4, tree) WHERE shelf = $1",
        )
        .bind(&index)
        .bind(new.len() as i64 - old.len() as i64)
        .bind(changes.length)
        .bind(tree)
        .execute(&mut *tx.sql)
        .await?;
        tx.commit().await
    }

    /// Notes that the documents are this tree's, unless someone has meanwhile put in those of another.
    pub async fn mark_tree(&self, repo: &RepoKey, tree: &str, stamps: &HashMap<String, String>) -> Result<()> {
        let mut tx = self.begin().await?;
        tx.lock_index(repo).await?;
        if stamps_in(&mut *tx.sql, repo, DOCUMENTS).await? == *stamps {
            query("UPDATE shelves SET tree = $2 WHERE shelf = $1")
                .bind(index_key(repo))
                .bind(tree)
                .execute(&mut *tx.sql)
                .await?;
        }
        tx.commit().await
    }

    /// Empties every index and graph. Each is made again at its next use.
    pub async fn clear_indexes(&self) -> Result<()> {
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
            let install = "SELECT 1 FROM pg_advisory_xact_lock(hashtext('forgecrew pgvector'));
                CREATE EXTENSION IF NOT EXISTS vector";
            tx.sql.execute(install).await?;
        }
        if tx.lock_index(repo).await? != model {
            query("UPDATE sketches SET sketch = NULL WHERE shelf = $1")
                .bind(index_key(repo))
                .execute(&mut *tx.sql)
                .await?;
            query("UPDATE shelves SET model = $2 WHERE shelf = $1")
                .bind(index_key(repo))
                .bind(model)
                .execute(&mut *tx.sql)
                .await?;
        }
        tx.commit().await
    }

    /// Lists the chunks that have no vector.
    pub async fn unembedded(&self, repo: &RepoKey) -> Result<Vec<i64>> {
        let select = query_scalar("SELECT id FROM sketches WHERE shelf = $1 AND sketch IS NULL ORDER BY id");
        Ok(select.bind(index_key(repo)).fetch_all(&self.reader).await?)
    }
}

impl Tx<'_> {
    /// Locks a repository's index, which is made if there is none. Returns the model of its vectors.
    async fn lock_index(&mut self, repo: &RepoKey) -> Result<String> {
        let upsert = "INSERT INTO shelves (shelf, forge, repo) VALUES ($1, $2, $3) ON CONFLICT (shelf) DO UPDATE SET forge = $2 RETURNING model";
        Ok(query_scalar(upsert)
            .bind(index_key(repo))
            .bind(&repo.forge)
            .bind(repo.id.as_str())
            .fetch_one(&mut *self.sql)
            .await?)
    }

    /// Runs a statement whose `$1` is the key of an index and whose `{rows}` are `rows`, unless there are none.
    pub(crate) async fn for_rows(&mut self, sql: &'static str, index: &str, rows: &str) -> Result<()> {
        if rows != "[]" {
            query(self.store.dialect.sql(sql)).bind(index).bind(rows).execute(&mut *self.sql).await?;
        }
        Ok(())
    }

    async fn delete_chunks(&mut self, index: &str, ids: Vec<i64>) -> Result<()> {
        let ids = json_rows(ids.iter().map(|id| [id]));
        // Appending an empty string to a column keeps the planner from its index, so rows are found by their ids.
        for delete in [
            "DELETE FROM vectors WHERE $1 <> '' AND id IN (SELECT CAST(value ->> 0 AS BIGINT) FROM {rows})",
            "DELETE FROM sketches WHERE shelf || '' = $1 AND id IN (SELECT CAST(value ->> 0 AS BIGINT) FROM {rows})",
            "DELETE FROM chunks WHERE shelf || '' = $1 AND id IN (SELECT CAST(value ->> 0 AS BIGINT) FROM {rows})",
        ] {
            self.for_rows(delete, index, &ids).await?;
        }
        Ok(())
    }

    async fn replace_stamps(&mut self, index: &str, sources: &[Source], names: &str) -> Result<()> {
        let delete = "DELETE FROM sources WHERE shelf = $1 AND source IN (SELECT value ->> 0 FROM {rows})";
        self.for_rows(delete, index, names).await?;
        let stamps = json_rows(sources.iter().filter_map(|source| Some([&source.name, source.stamp.as_ref()?])));
        let insert = "INSERT INTO sources (shelf, source, stamp) SELECT $1, value ->> 0, value ->> 1 FROM {rows}";
        self.for_rows(insert, index, &stamps).await
    }

    /// A chunk that is new gets an empty sketch, which marks it as having no vector yet.
    async fn upsert_chunks(&mut self, index: &str, chunks: &NewChunks<'_>) -> Result<()> {
        let rows = json_rows(
            chunks
                .values()
                .map(|(source, chunk)| (chunk.id, &source.name, &chunk.terms, json!(chunk.passage).to_string())),
        );
        let upsert = "INSERT INTO chunks (id, shelf, source, terms, body)
            SELECT CAST(value ->> 0 AS BIGINT), $1, value ->> 1, value ->> 2, value ->> 3 FROM {rows}
            WHERE true ON CONFLICT (id) DO UPDATE SET body = excluded.body";
        self.for_rows(upsert, index, &rows).await?;
        let ids = json_rows(chunks.keys().map(|id| [id]));
        let insert = "INSERT INTO sketches (id, shelf) SELECT CAST(value ->> 0 AS BIGINT), $1 FROM {rows}
            WHERE true ON CONFLICT DO NOTHING";
        self.for_rows(insert, index, &ids).await
    }

    async fn update_term_counts(&mut self, index: &str, changes: &TermChanges<'_>) -> Result<()> {
        let rows = json_rows(changes.chunks_by_term.iter().filter(|(_, change)| **change != 0));
        let upsert =
            "INSERT INTO terms (shelf, term, chunks) SELECT $1, value ->> 0, CAST(value ->> 1 AS BIGINT) FROM {rows}
            WHERE true ON CONFLICT (shelf, term) DO UPDATE SET chunks = terms.chunks + excluded.chunks";
        self.for_rows(upsert, index, &rows).await?;
        let delete = "DELETE FROM terms WHERE shelf = $1 AND chunks = 0 AND term IN (SELECT value ->> 0 FROM {rows})";
        self.for_rows(delete, index, &rows).await
    }

    /// Stores the vectors of the chunks that still exist, unless the model has changed meanwhile.
    pub async fn store_vectors(&mut self, repo: &RepoKey, model: &str, vectors: &[(i64, Vec<f32>)]) -> Result<()> {
        if self.lock_index(repo).await? != model {
            return Ok(());
        }
        let sketches = "UPDATE sketches SET sketch = {row_sketch} FROM {rows} WHERE sketches.id = CAST(value ->> 0 AS BIGINT) AND shelf || '' = $1";
        self.for_rows(sketches, &index_key(repo), &json_rows(vectors.iter().map(|(id, vector)| (id, sketch(vector)))))
            .await?;
        let upsert = "INSERT INTO vectors (id, vector) SELECT sketches.id, {row_vector} FROM {rows} CROSS JOIN sketches
            WHERE sketches.id = CAST(value ->> 0 AS BIGINT) AND shelf || '' = $1 ON CONFLICT (id) DO UPDATE SET vector = excluded.vector";
        self.for_rows(upsert, &index_key(repo), &json_rows(vectors)).await
    }
}

async fn stamps_in(executor: impl AnyExecutor<'_>, repo: &RepoKey, prefix: &str) -> Result<HashMap<String, String>> {
    let select = query_as("SELECT source, stamp FROM sources WHERE shelf = $1 AND substr(source, 1, length($2)) = $2");
    Ok(select.bind(index_key(repo)).bind(prefix).fetch_all(executor).await?.into_iter().collect())
}

/// A vector's sketch has one bit for the sign of each number, and is written in hexadecimal.
pub(crate) fn sketch(vector: &[f32]) -> String {
    let signs = |numbers: &[f32]| numbers.iter().fold(0, |bits, number| bits << 1 | u8::from(*number > 0.0));
    hex::encode(vector.chunks(8).map(signs).collect::<Vec<u8>>())
}
