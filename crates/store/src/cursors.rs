//! How far each repository has been read by polling. Times are seconds since 1970.

use sqlx::{query, query_as};

use super::{Result, Store, Tx};
use forgecrew_domain::ids::RepoKey;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cursor {
    /// Nothing before this is ever read.
    pub first: i64,
    /// The last poll that succeeded began at this time.
    pub last: Option<i64>,
}

impl Store {
    pub async fn cursor(&self, repo: &RepoKey) -> Result<Option<Cursor>> {
        let select = query_as("SELECT began, read_to FROM cursors WHERE forge = $1 AND repo = $2");
        let row = select.bind(&repo.forge).bind(repo.id.as_str()).fetch_optional(&self.reader).await?;
        Ok(row.map(|(first, last)| Cursor { first, last }))
    }

    pub async fn move_cursor(&self, repo: &RepoKey, first: i64, last: i64) -> Result<()> {
        let upsert = "INSERT INTO cursors (forge, repo, began, read_to) VALUES ($1, $2, $3, $4)
            ON CONFLICT (forge, repo) DO UPDATE SET began = $3, read_to = $4";
        query(upsert).bind(&repo.forge).bind(repo.id.as_str()).bind(first).bind(last).execute(&self.writer).await?;
        Ok(())
    }
}

impl Tx<'_> {
    /// Gives a repository a cursor, unless it has one.
    pub async fn start_cursor(&mut self, repo: &RepoKey, first: i64) -> Result<()> {
        let insert = query("INSERT INTO cursors (forge, repo, began) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING");
        insert.bind(&repo.forge).bind(repo.id.as_str()).bind(first).execute(&mut *self.sql).await?;
        Ok(())
    }

    /// Gives a repository a cursor that starts at the forge's last poll, unless it has one.
    /// A webhook may have been lost before the first one that arrived for the repository.
    pub async fn start_cursor_with_the_forges(&mut self, repo: &RepoKey) -> Result<()> {
        let insert = "INSERT INTO cursors (forge, repo, began)
            SELECT forge, $2, COALESCE(read_to, began) FROM cursors WHERE forge = $1 AND repo = '' ON CONFLICT DO NOTHING";
        query(insert).bind(&repo.forge).bind(repo.id.as_str()).execute(&mut *self.sql).await?;
        Ok(())
    }

    pub async fn drop_cursor(&mut self, repo: &RepoKey) -> Result<()> {
        let delete = query("DELETE FROM cursors WHERE forge = $1 AND repo = $2");
        delete.bind(&repo.forge).bind(repo.id.as_str()).execute(&mut *self.sql).await?;
        Ok(())
    }
}
