//! What the status page and the metrics read across repositories. Each is one query, however many there are.

use serde::{Deserialize, Serialize};
use sqlx::any::{AnyArguments, AnyRow};
use sqlx::query::Query;
use sqlx::{Any, Row, query, query_as};

use super::runs::summary_from_row;
use super::{Result, Store, Tx, from_column, json_rows, to_column};
use forgecrew_domain::budget::Limit;
use forgecrew_domain::ids::{RepoId, RepoKey, RunId, ThreadId};
use forgecrew_domain::money::Micros;
use forgecrew_domain::run::{Outline, RunKind, RunStatus, RunSummary, Wait};

/// The repositories that someone may see.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Visibility {
    /// Every repository, and confidential runs too.
    All,
    /// These repositories, each as `forge:id`.
    Only(Vec<String>),
}

impl Visibility {
    pub fn has(&self, repo: &RepoKey) -> bool {
        match self {
            Self::All => true,
            Self::Only(repos) => repos.contains(&repo.to_string()),
        }
    }
}

#[derive(Default)]
pub struct Filter<'a> {
    pub run: Option<&'a str>,
    pub status: Option<RunStatus>,
    /// Also lists those that are done and have an open pull request, whatever `status` is.
    pub with_open_pull_requests: bool,
    pub kind: Option<RunKind>,
    /// Unless this is empty, only these runs are listed.
    pub among: &'a [RunId],
    /// The repository is given as `forge:id`.
    pub repo: Option<&'a str>,
    /// Only runs that are older than this run are listed.
    pub before: Option<&'a str>,
}

pub struct Listed {
    pub summary: RunSummary,
    pub name: String,
    pub waits: Option<Wait>,
    /// The address of the card or the question that waits, once it has been posted.
    pub url: Option<String>,
}

pub struct Repository {
    pub key: RepoKey,
    pub name: String,
    /// The limits are those that the repository's newest run read from its settings.
    pub limits: Vec<Limit>,
}

pub struct Spent {
    pub day: String,
    pub repo: String,
    pub agent: String,
    pub cost: Micros,
}

pub struct Queued {
    pub queue: String,
    pub repo: RepoKey,
    pub thread: ThreadId,
    pub state: String,
    pub attempts: i64,
    pub error: Option<String>,
    pub age_seconds: i64,
}

/// Puts a condition between two parts of a query: that the repository is one that `Store::query_visible` binds.
macro_rules! where_visible {
    ($before:literal, $repo:literal, $after:literal) => {
        concat!($before, " ($1 = 1 OR ", $repo, " IN (SELECT value ->> 0 FROM {rows})) ", $after)
    };
}

impl Store {
    /// Binds `$1` to whether all repositories are visible, and `$2` to the list of those that are.
    fn query_visible(&self, visibility: &Visibility, sql: &'static str) -> Query<'static, Any, AnyArguments> {
        let repos = if let Visibility::Only(repos) = visibility { repos.as_slice() } else { &[] };
        let rows = json_rows(repos.iter().map(|repo| [repo]));
        query(self.dialect.sql(sql)).bind(i64::from(*visibility == Visibility::All)).bind(rows)
    }

    /// Lists the visible runs that pass the filter, the newest first.
    pub async fn listed(&self, visibility: &Visibility, filter: &Filter<'_>, most: usize) -> Result<Vec<Listed>> {
        let select = where_visible!(
            "SELECT runs.*, posts.url FROM runs LEFT JOIN posts ON posts.forge = runs.forge AND posts.key = runs.post WHERE",
            "runs.forge || ':' || repo",
            "AND ($1 = 1 OR confidential = 0) AND $3 IN ('', run) AND ($4 IN ('', status) OR (status = $10 AND watched IS NOT NULL))
             AND $8 IN ('', kind) AND ($9 = '' OR $9 LIKE '%,' || run || ',%') AND $5 IN ('', runs.forge || ':' || repo)
             AND ($6 = '' OR id < (SELECT id FROM runs WHERE run = $6)) ORDER BY id DESC LIMIT $7"
        );
        let status = filter.status.map(to_column);
        let mut select = self.query_visible(visibility, select);
        for condition in [filter.run, status.as_deref(), filter.repo, filter.before] {
            select = select.bind(condition.unwrap_or_default());
        }
        let listed = |row: &AnyRow| {
            let optional = |column| row.try_get::<Option<String>, _>(column);
            Ok(Listed {
                summary: summary_from_row(row)?,
                name: optional("name")?.unwrap_or_default(),
                waits: optional("waits")?.map(from_column).transpose()?,
                url: optional("url")?,
            })
        };
        let among: String = filter.among.iter().map(|run| format!(",{run},")).collect();
        let done = if filter.with_open_pull_requests { to_column(RunStatus::Done) } else { String::new() };
        let select =
            select.bind(most as i64).bind(filter.kind.map(to_column).unwrap_or_default()).bind(among).bind(done);
        select.fetch_all(&self.reader).await?.iter().map(listed).collect()
    }

    /// Lists the visible repositories in which a run has read the settings, by name.
    pub async fn repositories(&self, visibility: &Visibility) -> Result<Vec<Repository>> {
        let select = where_visible!(
            "SELECT forge, repo, name, limits FROM runs WHERE id IN (SELECT MAX(id) FROM runs WHERE limits IS NOT NULL AND",
            "forge || ':' || repo",
            "GROUP BY forge, repo) ORDER BY name"
        );
        let repository = |row: &AnyRow| {
            let limits = serde_json::from_str(&row.try_get::<String, _>("limits")?)?;
            Ok(Repository { key: repo_key(row)?, name: row.try_get("name")?, limits })
        };
        self.query_visible(visibility, select).fetch_all(&self.reader).await?.iter().map(repository).collect()
    }

    /// Sums the spend of each day, visible repository and agent, from the day `first` on.
    pub async fn spent(&self, visibility: &Visibility, first: &str) -> Result<Vec<Spent>> {
        let select = where_visible!(
            "SELECT day, repo, agent, CAST(SUM(cost) AS BIGINT) AS cost FROM spend WHERE",
            "repo",
            "AND day >= $3 AND cost > 0 GROUP BY day, repo, agent"
        );
        let spent = |row: &AnyRow| {
            let cost = Micros(row.try_get::<i64, _>("cost")? as u64);
            Ok(Spent { day: row.try_get("day")?, repo: row.try_get("repo")?, agent: row.try_get("agent")?, cost })
        };
        self.query_visible(visibility, select).bind(first).fetch_all(&self.reader).await?.iter().map(spent).collect()
    }

    /// Lists what `/crew budget` has set in that month: the repository, `Scope::key` and the amount.
    pub async fn raises_in(&self, month: &str) -> Result<Vec<(String, String, i64)>> {
        let select = query_as("SELECT repo, key, amount FROM raises WHERE key LIKE $1").bind(format!("%/{month}%"));
        Ok(select.fetch_all(&self.reader).await?)
    }

    /// Lists the jobs of visible repositories: first those with an error, and then the newest.
    pub async fn queued(&self, visibility: &Visibility, most: usize) -> Result<Vec<Queued>> {
        let select = where_visible!(
            "SELECT queue, forge, repo, thread, attempts, error, ({now} - stored) / 1000 AS age, CASE WHEN due IS NULL THEN 'given_up'
             WHEN error IS NOT NULL THEN 'retrying' ELSE 'queued' END AS state FROM jobs WHERE",
            "forge || ':' || repo",
            "ORDER BY error IS NULL, id DESC LIMIT $3"
        );
        let queued = |row: &AnyRow| {
            Ok(Queued {
                queue: row.try_get("queue")?,
                repo: repo_key(row)?,
                thread: from_column(row.try_get("thread")?)?,
                state: row.try_get("state")?,
                attempts: row.try_get("attempts")?,
                error: row.try_get("error")?,
                age_seconds: row.try_get::<Option<i64>, _>("age")?.unwrap_or_default(),
            })
        };
        self.query_visible(visibility, select)
            .bind(most as i64)
            .fetch_all(&self.reader)
            .await?
            .iter()
            .map(queued)
            .collect()
    }

    /// Measures the runs and the queues. Each gauge has a name, one label, and a count or an age in seconds.
    pub async fn gauges(&self) -> Result<Vec<(String, String, i64)>> {
        let select = "SELECT 'runs', status, COUNT(*) FROM runs GROUP BY status
            UNION ALL SELECT 'queue_depth', 'runs', COUNT(*) FROM runs WHERE due <= {now} AND forge <> 'local'
            UNION ALL SELECT 'queue_age_seconds', 'runs', COALESCE({now} - MIN(due), 0) / 1000 FROM runs WHERE due <= {now} AND forge <> 'local'
            UNION ALL SELECT 'queue_depth', queue, COUNT(*) FROM jobs WHERE due IS NOT NULL GROUP BY queue
            UNION ALL SELECT 'queue_age_seconds', queue, COALESCE({now} - MIN(stored), 0) / 1000 FROM jobs
                WHERE due <= {now} OR due IS NOT NULL AND attempts > 0 GROUP BY queue
            UNION ALL SELECT 'jobs_given_up', queue, COUNT(*) FROM jobs WHERE due IS NULL GROUP BY queue";
        Ok(query_as(self.dialect.sql(select)).fetch_all(&self.reader).await?)
    }
}

impl Tx<'_> {
    pub async fn outline(&mut self, run: &RunId, outline: &Outline) -> Result<()> {
        let update =
            query("UPDATE runs SET name = $2, confidential = $3, waits = $4, post = $5, limits = $6 WHERE run = $1");
        update
            .bind(run.as_str())
            .bind(&outline.name)
            .bind(i64::from(outline.confidential))
            .bind(outline.waits.map(to_column))
            .bind(outline.post.clone())
            .bind(outline.limits.as_ref().map(serde_json::to_string).transpose()?)
            .execute(&mut *self.sql)
            .await?;
        Ok(())
    }
}

fn repo_key(row: &AnyRow) -> Result<RepoKey> {
    Ok(RepoKey { forge: row.try_get("forge")?, id: RepoId::new(row.try_get::<String, _>("repo")?) })
}
