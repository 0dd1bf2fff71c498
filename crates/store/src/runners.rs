//! Runners: their keys, who paired them, and the repositories that they serve.

use std::time::Duration;

use serde::Serialize;
use sqlx::any::AnyRow;
use sqlx::{Row, query, query_as, query_scalar};

use super::{Result, Store, Tx, millis};
use forgecrew_domain::event::{InstallationEvent, RepoEvent, RunnerRef};
use forgecrew_domain::ids::{AccountId, RepoId, RepoKey, RunId};
use forgecrew_domain::people::Account;
use forgecrew_plumbing::random;

/// Anyone who can reach the server can ask for a pairing code, so only this many runners may wait with one.
const MOST_UNPAIRED: i64 = 100;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Runner {
    pub id: String,
    pub name: String,
    /// The runner's labels and capabilities.
    pub offers: Vec<String>,
    /// The pairing code is set only while the runner waits to be paired.
    #[serde(skip)]
    pub code: Option<String>,
    /// The repository in which the pairing code can be used.
    #[serde(skip)]
    pub target: String,
    /// The name of a forge, and the account there that paired the runner.
    pub owner: Option<(String, Account)>,
    /// If the runner is a CI job, this is the one run that it serves.
    pub run: Option<RunId>,
    /// The session is new with each start of the runner's process.
    #[serde(skip)]
    pub session: String,
    #[serde(skip)]
    pub silence: Duration,
    pub online: bool,
    pub revoked: bool,
}

impl Runner {
    /// A runner that has been silent for this long is taken to be gone.
    pub const SILENCE: Duration = Duration::from_secs(15);
    pub const CODE_LASTS: Duration = Duration::from_secs(600);

    pub fn named(&self) -> RunnerRef {
        RunnerRef { id: self.id.clone(), name: self.name.clone() }
    }

    /// Whether a person who types this means this runner.
    pub fn goes_by(&self, id_or_name: &str) -> bool {
        [&self.id, &self.name].iter().any(|own| own.eq_ignore_ascii_case(id_or_name))
    }
}

/// What a runner says of itself when it starts. `key` is a hash.
pub struct Introduction<'a> {
    pub key: &'a str,
    pub name: &'a str,
    pub offers: &'a [String],
    pub target: &'a str,
    pub session: &'a str,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grant {
    pub runner: String,
    pub repo: RepoKey,
    /// The name that the repository had when it was granted.
    pub name: String,
    pub verified: Option<String>,
}

macro_rules! select_runners {
    ($rest:literal) => {
        concat!("SELECT *, {now} - seen AS silence FROM runners WHERE (expires IS NULL OR expires > {now}) ", $rest)
    };
}

impl Store {
    /// Lists the runners, except those that wait to be paired.
    pub async fn runners(&self) -> Result<Vec<Runner>> {
        let select = query(self.dialect.sql(select_runners!("AND account IS NOT NULL ORDER BY name, id")));
        select.fetch_all(&self.reader).await?.iter().map(runner_from_row).collect()
    }

    pub async fn runner(&self, id: &str) -> Result<Option<Runner>> {
        self.one_runner(select_runners!("AND id = $1"), id).await
    }

    pub async fn runner_with_key(&self, key: &str) -> Result<Option<Runner>> {
        self.one_runner(select_runners!("AND key = $1"), key).await
    }

    pub async fn runner_with_code(&self, code: &str) -> Result<Option<Runner>> {
        self.one_runner(select_runners!("AND code = $1"), code).await
    }

    async fn one_runner(&self, sql: &'static str, value: &str) -> Result<Option<Runner>> {
        query(self.dialect.sql(sql))
            .bind(value)
            .fetch_optional(&self.reader)
            .await?
            .as_ref()
            .map(runner_from_row)
            .transpose()
    }

    pub async fn grants(&self) -> Result<Vec<Grant>> {
        let select = query_as("SELECT runner, forge, repo, name, verified FROM grants ORDER BY name");
        let grant = |(runner, forge, repo, name, verified): (_, _, String, _, _)| Grant {
            runner,
            repo: RepoKey { forge, id: RepoId::new(repo) },
            name,
            verified,
        };
        Ok(select.fetch_all(&self.reader).await?.into_iter().map(grant).collect())
    }

    /// Lists the runners that were granted a repository, each with the environment that it has been verified for.
    pub async fn runners_of(&self, repo: &RepoKey) -> Result<Vec<(Runner, Option<String>)>> {
        let select = "SELECT runners.*, {now} - seen AS silence, verified FROM runners JOIN grants ON runner = id
            WHERE grants.forge = $1 AND repo = $2 ORDER BY runners.name, id";
        let rows = query(self.dialect.sql(select)).bind(&repo.forge).bind(repo.id.as_str()).fetch_all(&self.reader);
        rows.await?.iter().map(|row| Ok((runner_from_row(row)?, row.try_get("verified")?))).collect()
    }

    pub async fn verify_runner(&self, runner: &str, repo: &RepoKey, environment: &str) -> Result<()> {
        let update = query("UPDATE grants SET verified = $4 WHERE runner = $1 AND forge = $2 AND repo = $3");
        update.bind(runner).bind(&repo.forge).bind(repo.id.as_str()).bind(environment).execute(&self.writer).await?;
        Ok(())
    }

    pub async fn forget_verifications(&self, repo: &RepoKey) -> Result<()> {
        let update = query("UPDATE grants SET verified = NULL WHERE forge = $1 AND repo = $2");
        update.bind(&repo.forge).bind(repo.id.as_str()).execute(&self.writer).await?;
        Ok(())
    }
}

impl Tx<'_> {
    pub async fn has_room_for_a_runner(&mut self) -> Result<bool> {
        query(self.store.dialect.sql("DELETE FROM runners WHERE expires <= {now}")).execute(&mut *self.sql).await?;
        let waiting: i64 =
            query_scalar("SELECT COUNT(*) FROM runners WHERE account IS NULL").fetch_one(&mut *self.sql).await?;
        Ok(waiting < MOST_UNPAIRED)
    }

    /// Adds a runner that waits to be paired.
    pub async fn add_runner(&mut self, new: &Introduction<'_>) -> Result<RunnerRef> {
        let insert = "INSERT INTO runners (id, key, name, offers, code, expires, session, target, seen)
            VALUES ($1, $2, $3, $4, $5, {now} + $6, $7, $8, 0)";
        let id = random::id(6);
        let insert =
            query(self.store.dialect.sql(insert)).bind(&id).bind(new.key).bind(new.name).bind(new.offers.join(" "));
        insert
            .bind(random::id(8))
            .bind(millis(Runner::CODE_LASTS))
            .bind(new.session)
            .bind(new.target)
            .execute(&mut *self.sql)
            .await?;
        Ok(RunnerRef { id, name: new.name.into() })
    }

    pub async fn reintroduce_runner(&mut self, again: &Introduction<'_>) -> Result<()> {
        let update =
            query("UPDATE runners SET name = $2, offers = $3, session = $4, target = $5, seen = 0 WHERE key = $1");
        let update = update.bind(again.key).bind(again.name).bind(again.offers.join(" ")).bind(again.session);
        update.bind(again.target).execute(&mut *self.sql).await?;
        Ok(())
    }

    /// Returns false if the pairing code has been used meanwhile. With `run`, the runner is that run's CI job.
    pub async fn pair_runner(
        &mut self,
        runner: &RunnerRef,
        forge: &str,
        by: &Account,
        run: Option<&RunId>,
    ) -> Result<bool> {
        let update = "UPDATE runners SET code = NULL, expires = NULL, forge = $2, account = $3, login = $4, run = $5
            WHERE id = $1 AND account IS NULL";
        let update = query(update).bind(&runner.id).bind(forge).bind(by.id.as_str()).bind(&by.login);
        let is_paired = update.bind(run.map(RunId::to_string)).execute(&mut *self.sql).await?.rows_affected() == 1;
        if is_paired && run.is_none() {
            let event =
                InstallationEvent::RunnerPaired { runner: runner.clone(), forge: forge.into(), by: by.login.clone() };
            self.append_for_the_installation(&[event]).await?;
        }
        Ok(is_paired)
    }

    /// Lets a runner serve a repository. `by` is `None` for a CI job, which is recorded in its run's log instead.
    pub async fn grant(&mut self, runner: &RunnerRef, repo: &RepoKey, name: &str, by: Option<&str>) -> Result<()> {
        let insert =
            query("INSERT INTO grants (runner, forge, repo, name) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING");
        insert.bind(&runner.id).bind(&repo.forge).bind(repo.id.as_str()).bind(name).execute(&mut *self.sql).await?;
        let Some(by) = by else { return Ok(()) };
        self.append_for_repo(repo, &[RepoEvent::RunnerGranted { runner: runner.clone(), by: by.into() }]).await
    }

    /// Takes a grant back, and calls off what the runner is doing for that repository.
    pub async fn withdraw(&mut self, runner: &RunnerRef, repo: &RepoKey, by: Option<&str>) -> Result<()> {
        let delete = |sql: &'static str| query(sql).bind(&runner.id).bind(&repo.forge).bind(repo.id.as_str());
        let calls =
            "DELETE FROM calls WHERE runner = $1 AND run IN (SELECT run FROM runs WHERE forge = $2 AND repo = $3)";
        delete(calls).execute(&mut *self.sql).await?;
        let grant = "DELETE FROM grants WHERE runner = $1 AND forge = $2 AND repo = $3";
        if delete(grant).execute(&mut *self.sql).await?.rows_affected() == 0 {
            return Ok(());
        }
        let event = RepoEvent::RunnerWithdrawn { runner: runner.clone(), by: by.map(Into::into) };
        self.append_for_repo(repo, &[event]).await
    }

    /// A CI job is forgotten. Any other runner stays on the list, and its key never works again.
    pub async fn revoke_runner(&mut self, runner: &Runner) -> Result<()> {
        for delete in ["DELETE FROM calls WHERE runner = $1", "DELETE FROM grants WHERE runner = $1"] {
            query(delete).bind(&runner.id).execute(&mut *self.sql).await?;
        }
        if runner.run.is_some() {
            query("DELETE FROM runners WHERE id = $1").bind(&runner.id).execute(&mut *self.sql).await?;
            return Ok(());
        }
        query("UPDATE runners SET revoked = 1 WHERE id = $1").bind(&runner.id).execute(&mut *self.sql).await?;
        self.append_for_the_installation(&[InstallationEvent::RunnerRevoked { runner: runner.named() }]).await
    }

    /// Records that a runner has just been heard from, or that it has left and its session is over.
    pub async fn see_runner(&mut self, id: &str, is_there: bool) -> Result<()> {
        let update = if is_there {
            "UPDATE runners SET seen = {now} WHERE id = $1 AND session <> ''"
        } else {
            "UPDATE runners SET seen = 0, session = '' WHERE id = $1"
        };
        query(self.store.dialect.sql(update)).bind(id).execute(&mut *self.sql).await?;
        Ok(())
    }
}

fn runner_from_row(row: &AnyRow) -> Result<Runner> {
    let optional = |column| row.try_get::<Option<String>, _>(column);
    let silence = Duration::from_millis(row.try_get::<i64, _>("silence")?.max(0).unsigned_abs());
    let revoked = row.try_get::<i64, _>("revoked")? != 0;
    let account =
        optional("account")?.zip(optional("login")?).map(|(id, login)| Account { id: AccountId::new(id), login });
    Ok(Runner {
        id: row.try_get("id")?,
        name: row.try_get("name")?,
        offers: row.try_get::<String, _>("offers")?.split_whitespace().map(Into::into).collect(),
        code: optional("code")?,
        target: row.try_get("target")?,
        owner: optional("forge")?.zip(account),
        run: optional("run")?.map(RunId::new),
        session: row.try_get("session")?,
        online: !revoked && silence < Runner::SILENCE,
        silence,
        revoked,
    })
}
