//! One suite, on both databases.

mod jobs;
mod logs;
mod runs;

use sqlx::{AssertSqlSafe, Connection, PgConnection, raw_sql};
use tempfile::TempDir;

use super::*;
use forgecrew_crew::event::{Event, LifecycleEvent};
use forgecrew_domain::ids::{RepoId, RepoKey, RunId, ThreadId};
use forgecrew_domain::money::Micros;
use forgecrew_domain::run::{Outline, RunKind, RunStatus, RunSummary};
use forgecrew_plumbing::random;

const FORGE: &str = "work";
const KNOWN_SECRET: &str = "the-installations-own-token";

/// Makes each `async fn(TestDatabase)` a test on SQLite and a test on PostgreSQL.
macro_rules! on_both {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            #[tokio::test]
            async fn sqlite() {
                super::$name(super::TestDatabase::sqlite()).await;
            }

            #[tokio::test]
            #[ignore = "needs PostgreSQL"]
            async fn postgres() {
                super::$name(super::TestDatabase::postgres().await).await;
            }
        }
    )*};
}
use on_both;

/// An empty database, which any number of processes can open.
struct TestDatabase {
    folder: TempDir,
    url: Option<SecretString>,
}

impl TestDatabase {
    fn sqlite() -> Self {
        Self { folder: TempDir::new().unwrap(), url: None }
    }

    async fn postgres() -> Self {
        let server = std::env::var("FORGECREW_TEST_POSTGRES").expect("this test needs FORGECREW_TEST_POSTGRES");
        let name = format!("store_{}", random::id(10));
        let mut connection = PgConnection::connect(&server).await.unwrap();
        raw_sql(AssertSqlSafe(format!("CREATE DATABASE {name}"))).execute(&mut connection).await.unwrap();
        let mut url = reqwest::Url::parse(&server).unwrap();
        url.set_path(&name);
        Self { url: Some(url.as_str().into()), ..Self::sqlite() }
    }

    async fn open(&self) -> Store {
        self.open_with(Duration::from_secs(600)).await.unwrap()
    }

    async fn open_with(&self, lease: Duration) -> Result<Store> {
        Store::open(self.folder.path(), self.url.as_ref(), Scrubber::new([KNOWN_SECRET.into()]), lease).await
    }
}

fn address(issue: u64) -> Address {
    Address { repo: RepoKey { forge: FORGE.into(), id: RepoId::new(1) }, thread: ThreadId::Issue(issue) }
}

fn event_with(text: &str) -> Event {
    LifecycleEvent::StepFailed { message: text.into(), retry_after_seconds: None }.into()
}

fn outline() -> Outline {
    Outline { name: "owner/app".into(), confidential: false, waits: None, post: None, limits: None }
}

async fn new_run(store: &Store, events: &[Event]) -> RunSummary {
    let Address { repo, thread } = address(1);
    let summary = RunSummary {
        run: RunId::new(random::id(8)),
        kind: RunKind::Fix,
        repo,
        thread,
        status: RunStatus::Running,
        cost: Micros(0),
        branch: None,
        pull: None,
        watched: None,
    };
    let mut tx = store.begin().await.unwrap();
    tx.create_run(&summary, &outline(), events).await.unwrap();
    tx.commit().await.unwrap();
    summary
}

async fn execute(store: &Store, sql: &str) {
    raw_sql(AssertSqlSafe(sql)).execute(&store.writer).await.unwrap();
}
