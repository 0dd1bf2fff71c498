//! A backup of a server that is at work.

use super::quick_fix;
use crate::support::bot::Database;
use crate::support::host::Kind;
use crate::support::scenario::{Running, Scenario};
use crate::support::util::{holds, unique};

async fn a_card_can_be_answered_after_a_restore(from: Database, to: Database) {
    let Running { repo, mut bot, .. } = Scenario::new(Kind::Gitea, quick_fix()).database(from).polled().start().await;
    bot.kill().await;
    bot.env("FORGECREW_SECRET_KEY", &[unique(), unique(), unique(), unique()].concat());
    bot.serve().await;
    let issue = repo.start_fix().await;
    issue.card().await;
    let mut others = Vec::new();
    for _ in 0..3 {
        others.push(repo.start_fix().await);
    }
    others[0].reply_containing("").await;
    let file = bot.config_file().with_file_name("crew.backup").display().to_string();

    bot.cli(&["backup", &file]).await.says(0, &["Backed up"]);
    bot.kill().await;
    let mut new = bot.twin();
    new.use_database(to).await;
    new.cli(&["restore", &file]).await.says(0, &["Restored"]);

    assert!(new.runs().await.iter().any(|run| run["status"] == "running"), "it was not at work");
    new.serve().await;
    issue.comment(&repo.maintainer, "/crew approve").await;
    holds(&issue.reply_containing("ready for your review").await, &["`crew/qa` passed", "`crew/security` passed"]);
    assert!(repo.file(&repo.pull_request().await.branch, "add.py").await.contains("a + b"));
    for other in others {
        other.card().await;
    }
    new.cli(&["log", "--verify"]).await.says(0, &[]);
}

#[tokio::test]
#[ignore = "needs Gitea and bubblewrap"]
async fn slow_from_sqlite_to_sqlite() {
    a_card_can_be_answered_after_a_restore(Database::Sqlite, Database::Sqlite).await;
}

#[tokio::test]
#[ignore = "needs Gitea, PostgreSQL and bubblewrap"]
async fn slow_from_sqlite_to_postgres() {
    a_card_can_be_answered_after_a_restore(Database::Sqlite, Database::Postgres).await;
}

#[tokio::test]
#[ignore = "needs Gitea, PostgreSQL and bubblewrap"]
async fn slow_from_postgres_to_postgres() {
    a_card_can_be_answered_after_a_restore(Database::Postgres, Database::Postgres).await;
}
