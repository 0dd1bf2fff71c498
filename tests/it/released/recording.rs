//! The files of the recording, and installations that are made from them.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;
use serde_json::Value;

use crate::support::bot::{Bot, Database};
use crate::support::model::Model;
use crate::support::project::Project;

#[derive(Clone, Copy)]
pub(super) enum Source {
    DataFolder,
    Backup,
}

pub(super) fn file(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released/5835b97").join(name)
}

pub(super) fn json_lines(name: &str) -> Vec<Value> {
    let text = fs::read_to_string(file(name)).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// What the release printed for `runs --json`.
pub(super) fn runs() -> Vec<Value> {
    json_lines("runs.jsonl")
}

pub(super) fn run_titled(title: &str) -> String {
    let run = runs().into_iter().find(|run| run["title"] == title).expect(title);
    run["run"].as_str().unwrap().to_owned()
}

/// The repository of the unfinished runs.
pub(super) fn repository() -> Project {
    let project = Project::new(&[]);
    project.git(&["pull", file("app.bundle").to_str().unwrap(), "trunk"]);
    project
}

/// The current program, on what the release stored.
pub(super) async fn open(source: Source, database: Database, model: &Model) -> Bot {
    let mut bot = Bot::new(model);
    bot.env("USER", "dev");
    bot.configure("sandbox.kind = 'none'");
    match (source, database) {
        (Source::Backup, _) => restore(bot, &file("crew.backup"), database).await,
        (Source::DataFolder, Database::Sqlite) => {
            unpack_the_data_folder(&bot);
            bot
        }
        // The folder's database is SQLite, and a backup is an operator's way from there to PostgreSQL.
        (Source::DataFolder, Database::Postgres) => {
            unpack_the_data_folder(&bot);
            let backup = back_up(&bot).await;
            restore(bot.twin(), &backup, database).await
        }
    }
}

/// Gives the file, which lasts as long as `bot`.
pub(super) async fn back_up(bot: &Bot) -> PathBuf {
    let backup = bot.config_file().with_file_name("current.backup");
    bot.cli(&["backup", backup.to_str().unwrap(), "--with-key"]).await.says(0, &[]);
    backup
}

fn unpack_the_data_folder(bot: &Bot) {
    let packed = File::open(file("data.tar.gz")).unwrap();
    tar::Archive::new(GzDecoder::new(packed)).unpack(bot.data_dir()).unwrap();
}

async fn restore(mut bot: Bot, backup: &Path, database: Database) -> Bot {
    bot.use_database(database).await;
    bot.cli(&["restore", backup.to_str().unwrap()]).await.says(0, &[]);
    bot
}
