//! `forgecrew serve`, a Gitea repository and a scripted model, wired together.

use super::bot::{Bot, Database};
use super::gitea::{EVENTS, Repo, SCOPES};
use super::model::{Model, Script};
use super::project::{Files, PYTHON};
use super::util::unique;
use super::wire::{Tap, tapped};

/// By default, the Python project, SQLite and bubblewrap.
pub struct Scenario<'a> {
    script: Script,
    files: Vec<(&'a str, &'a str)>,
    database: Database,
    settings: Vec<&'a str>,
    tap: Option<Tap>,
    webhook: Option<String>,
}

/// Dropping `bot` kills it, so borrow this where a pattern leaves `bot` out.
pub struct Running {
    pub repo: Repo,
    pub bot: Bot,
    pub model: Model,
}

impl<'a> Scenario<'a> {
    pub fn new(script: impl Into<Script>) -> Self {
        let (script, files) = (script.into(), PYTHON.to_vec());
        Self { script, files, database: Database::Sqlite, settings: Vec::new(), tap: None, webhook: None }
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

    /// The bot's requests to the forge and the model pass by `tap`.
    pub fn tapped(self, tap: Tap) -> Self {
        Self { tap: Some(tap), ..self }
    }

    /// The forge's deliveries go there, and not to the bot.
    pub fn webhook(self, url: String) -> Self {
        Self { webhook: Some(url), ..self }
    }

    pub async fn start(self) -> Running {
        let (mut model, repo) = (Model::start(self.script).await, Repo::new(&self.files).await);
        let mut url = repo.site.url.clone();
        if let Some(tap) = self.tap {
            (url, model.base_url) = (tapped(&url, tap.clone()).await, tapped(&model.base_url, tap).await);
        }
        let (token, webhook_secret) = (repo.bot.token(SCOPES).await, unique() + &unique());
        let mut bot = Bot::new(&model);
        bot.env("WORK_TOKEN", &token);
        bot.env("WORK_SECRET", &webhook_secret);
        bot.configure(&format!(
            r#"
            sandbox.kind = "bubblewrap"
            [forges.work]
            kind = "gitea"
            url = "{url}"
            token_env = "WORK_TOKEN"
            webhook_secret_env = "WORK_SECRET"
            "#
        ));
        bot.use_database(self.database).await;
        for lines in self.settings {
            bot.configure(lines);
        }
        bot.serve().await;
        repo.add_webhook(&self.webhook.unwrap_or_else(|| bot.webhook_url()), &webhook_secret, EVENTS).await;
        Running { repo, bot, model }
    }
}
