//! `forgecrew serve`, a Gitea repository and a scripted model, wired together.

use super::bot::{Bot, Database};
use super::gitea::{EVENTS, Repo, SCOPES};
use super::model::{Model, Script};
use super::project::{Files, PYTHON};
use super::util::unique;

/// By default, the Python project, SQLite and bubblewrap.
pub struct Scenario<'a> {
    script: Script,
    files: Vec<(&'a str, &'a str)>,
    database: Database,
    settings: Vec<&'a str>,
}

pub struct Running {
    pub repo: Repo,
    pub bot: Bot,
    pub model: Model,
    /// The bot's on Gitea.
    pub token: String,
    /// Signs what is sent to `/webhooks/work`.
    pub webhook_secret: String,
}

impl<'a> Scenario<'a> {
    pub fn new(script: impl Into<Script>) -> Self {
        Self { script: script.into(), files: PYTHON.to_vec(), database: Database::Sqlite, settings: Vec::new() }
    }

    /// In place of the Python project.
    pub fn project(self, files: Files<'a>) -> Self {
        Self { files: files.to_vec(), ..self }
    }

    /// Adds a file to the project, or replaces one.
    pub fn file(mut self, path: &'a str, content: &'a str) -> Self {
        self.files.push((path, content));
        self
    }

    pub fn database(self, database: Database) -> Self {
        Self { database, ..self }
    }

    /// Lines for `forgecrew.toml`.
    pub fn configure(mut self, lines: &'a str) -> Self {
        self.settings.push(lines);
        self
    }

    pub async fn start(self) -> Running {
        let (model, repo) = (Model::start(self.script).await, Repo::new(&self.files).await);
        let (token, webhook_secret) = (repo.bot.token(SCOPES).await, unique() + &unique());
        let mut bot = Bot::new(&model);
        bot.env("WORK_TOKEN", &token);
        bot.env("WORK_SECRET", &webhook_secret);
        bot.configure(&format!(
            r#"
            sandbox.kind = "bubblewrap"
            [forges.work]
            kind = "gitea"
            url = "{}"
            token_env = "WORK_TOKEN"
            webhook_secret_env = "WORK_SECRET"
            "#,
            repo.site.url
        ));
        bot.use_database(self.database).await;
        for lines in self.settings {
            bot.configure(lines);
        }
        bot.serve().await;
        repo.add_webhook(&format!("{}/webhooks/work", bot.url()), &webhook_secret, EVENTS).await;
        Running { repo, bot, model, token, webhook_secret }
    }
}
