//! What release 5835b97 stored must still open, and the runs that it left unfinished must go on.
//!
//! `tests/released/5835b97/README.md` describes the recording. These tests hold how runs end, and not the wording
//! or the events on the way, which a later version is free to change.

mod event_types;
mod history;
mod on_a_forge;
mod on_disk;
mod recording;
mod script;

use self::recording::Source;
use crate::support::bot::Database;
use crate::support::model::Model;

async fn it_opens_and_its_local_runs_go_on(source: Source, database: Database) {
    let model = Model::start(script::crew()).await;
    let bot = recording::open(source, database, &model).await;

    history::lists_the_runs_as_the_release_did(&bot).await;
    // This takes a process for each run, so it is done once for each source and for each database.
    if matches!((source, database), (Source::DataFolder, Database::Sqlite) | (Source::Backup, Database::Postgres)) {
        history::shows_the_log_of_every_run(&bot).await;
    }
    history::holds_every_released_event(&bot).await;

    let finished = on_disk::finish_every_run(&bot).await;

    history::folds_to_the_same_runs(&bot, &finished).await;
    bot.cli(&["log", "--verify"]).await.says(0, &[]);
}

#[tokio::test]
async fn the_data_folder_on_sqlite() {
    it_opens_and_its_local_runs_go_on(Source::DataFolder, Database::Sqlite).await;
}

#[tokio::test]
#[ignore = "needs half a minute"]
async fn slow_the_backup_on_sqlite() {
    it_opens_and_its_local_runs_go_on(Source::Backup, Database::Sqlite).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn slow_the_data_folder_on_postgres() {
    it_opens_and_its_local_runs_go_on(Source::DataFolder, Database::Postgres).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_backup_on_postgres() {
    it_opens_and_its_local_runs_go_on(Source::Backup, Database::Postgres).await;
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_card_on_a_forge_is_answered_on_sqlite() {
    on_a_forge::the_card_leads_to_a_pull_request(Source::DataFolder, Database::Sqlite).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL and bubblewrap"]
async fn a_card_on_a_forge_is_answered_on_postgres() {
    on_a_forge::the_card_leads_to_a_pull_request(Source::Backup, Database::Postgres).await;
}
