//! Requests from workers to runners. They pass through the database, so a runner may talk to any replica.

use sqlx::{query, query_scalar};

use super::{Result, Runner, Store};
use forgecrew_domain::ids::{RepoKey, RunId};

#[derive(Debug, PartialEq, Eq)]
pub enum RunnerCall {
    Open,
    Answered(Vec<u8>),
    CalledOff,
}

impl Store {
    /// Returns the id of the new call, or `None` if the runner does not serve the repository.
    ///
    /// A run asks one thing at a time, so any call that it has left open is a dead worker's, and is called off.
    pub async fn place_call(
        &self,
        runner: &Runner,
        repo: &RepoKey,
        run: &RunId,
        request: Vec<u8>,
    ) -> Result<Option<i64>> {
        let mut tx = self.begin().await?;
        query("DELETE FROM calls WHERE run = $1").bind(run.as_str()).execute(&mut *tx.sql).await?;
        let insert = "INSERT INTO calls (runner, session, run, request)
            SELECT runner, $4, $5, $6 FROM grants WHERE runner = $1 AND forge = $2 AND repo = $3 RETURNING id";
        let insert =
            query_scalar(insert).bind(&runner.id).bind(&repo.forge).bind(repo.id.as_str()).bind(&runner.session);
        let id = insert.bind(run.as_str()).bind(request).fetch_optional(&mut *tx.sql).await?;
        tx.commit().await?;
        Ok(id)
    }

    pub async fn call(&self, id: i64) -> Result<RunnerCall> {
        let select = query_scalar("SELECT reply FROM calls WHERE id = $1").bind(id);
        let row: Option<Option<Vec<u8>>> = select.fetch_optional(&self.reader).await?;
        Ok(match row {
            None => RunnerCall::CalledOff,
            Some(None) => RunnerCall::Open,
            Some(Some(reply)) => RunnerCall::Answered(reply),
        })
    }

    pub async fn end_call(&self, id: i64) -> Result<()> {
        query("DELETE FROM calls WHERE id = $1").bind(id).execute(&self.writer).await?;
        Ok(())
    }

    /// Lists the calls that a runner has not answered, the oldest first.
    pub async fn open_calls(&self, runner: &Runner) -> Result<Vec<i64>> {
        let select =
            query_scalar("SELECT id FROM calls WHERE runner = $1 AND session = $2 AND reply IS NULL ORDER BY id");
        Ok(select.bind(&runner.id).bind(&runner.session).fetch_all(&self.reader).await?)
    }

    pub async fn request(&self, runner: &Runner, id: i64) -> Result<Option<Vec<u8>>> {
        let select = query_scalar("SELECT request FROM calls WHERE id = $1 AND runner = $2");
        Ok(select.bind(id).bind(&runner.id).fetch_optional(&self.reader).await?)
    }

    pub async fn answer_call(&self, runner: &Runner, id: i64, reply: Vec<u8>) -> Result<()> {
        let update = query("UPDATE calls SET reply = $3 WHERE id = $1 AND runner = $2 AND reply IS NULL");
        update.bind(id).bind(&runner.id).bind(reply).execute(&self.writer).await?;
        Ok(())
    }

    /// Removes the calls that dead workers have left.
    pub async fn sweep_calls(&self) -> Result<()> {
        let delete = "DELETE FROM calls WHERE run IN (SELECT run FROM runs WHERE holder IS NULL)";
        query(delete).execute(&self.writer).await?;
        Ok(())
    }
}
