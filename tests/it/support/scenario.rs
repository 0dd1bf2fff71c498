//! `forgecrew serve`, a repository on a forge and a scripted model, wired together.

use std::fs;

use super::bot::{Bot, Database};
use super::host::{Access, Kind};
use super::model::{Model, Script};
use super::project::{Files, PYTHON};
use super::repo::Repo;
use super::util::{required, unique};
use super::wire::{Tap, tapped};

/// By default, the Python project, SQLite and bubblewrap.
pub(crate) struct Scenario<'a> {
    kind: Kind,
    script: Script,
    files: Vec<(&'a str, &'a str)>,
    database: Database,
    settings: Vec<&'a str>,
    tap: Option<Tap>,
    webhook: Webhook,
}

enum Webhook {
    ToTheBot,
    To(String),
    /// The bot has a secret, and the repository no webhook yet.
    Unset,
    /// The bot has no secret.
    Never,
}

/// Dropping `bot` kills it, so borrow this where a pattern leaves `bot` out.
pub(crate) struct Running {
    pub repo: Repo,
    pub bot: Bot,
    pub model: Model,
}

impl<'a> Scenario<'a> {
    pub(crate) fn new(kind: Kind, script: impl Into<Script>) -> Self {
        let (script, files, database) = (script.into(), PYTHON.to_vec(), Database::Sqlite);
        Self { kind, script, files, database, settings: Vec::new(), tap: None, webhook: Webhook::ToTheBot }
    }

    /// In place of the Python project.
    pub(crate) fn project(self, files: Files<'a>) -> Self {
        Self { files: files.to_vec(), ..self }
    }

    /// Adds a file to the project, or replaces one.
    pub(crate) fn file(mut self, path: &'a str, content: &'a str) -> Self {
        self.files.push((path, content));
        self
    }

    pub(crate) fn database(self, database: Database) -> Self {
        Self { database, ..self }
    }

    /// Lines for `forgecrew.toml`, where the forge is `work`.
    pub(crate) fn configure(mut self, lines: &'a str) -> Self {
        self.settings.push(lines);
        self
    }

    /// The bot's requests to the forge and the model pass by `tap`.
    pub(crate) fn tapped(self, tap: Tap) -> Self {
        Self { tap: Some(tap), ..self }
    }

    /// The forge's deliveries go there, and not to the bot.
    pub(crate) fn webhook(self, url: String) -> Self {
        Self { webhook: Webhook::To(url), ..self }
    }

    pub(crate) fn unconnected(self) -> Self {
        Self { webhook: Webhook::Unset, ..self }
    }

    pub(crate) fn polled(self) -> Self {
        Self { webhook: Webhook::Never, ..self }.configure("forges.work.poll_seconds = 1")
    }

    pub(crate) async fn start(self) -> Running {
        let repo = Repo::new(self.kind, &self.files).await;
        self.start_in(repo).await
    }

    pub(crate) async fn start_in(self, repo: Repo) -> Running {
        let mut model = Model::start(self.script).await;
        let mut url = repo.url();
        if let Some(tap) = self.tap {
            (url, model.base_url) = (tapped(&url, tap.clone()).await, tapped(&model.base_url, tap).await);
        }
        let (mut bot, secret) = (Bot::new(&model), unique() + &unique());
        let kind = format!("{:?}", self.kind).replace("Token", "");
        bot.configure(&format!("sandbox.kind = 'bubblewrap'\nforges.work = {{ kind = '{kind}', url = '{url}' }}"));
        match repo.access().await {
            Access::Token(token) => {
                bot.env("WORK_TOKEN", &token);
                bot.configure("forges.work.token_env = 'WORK_TOKEN'");
            }
            Access::App { id, pem } => {
                fs::write(bot.config_file().with_file_name("app.pem"), pem).unwrap();
                bot.configure(&format!("forges.work = {{ app_id = {id}, private_key_file = 'app.pem' }}"));
            }
        }
        if !matches!(self.webhook, Webhook::Never) {
            bot.env("WORK_SECRET", &secret);
            bot.configure("forges.work.webhook_secret_env = 'WORK_SECRET'");
        }
        bot.env("FORGECREW_BROKER_TOKEN", &format!("made-up-{}{}{}", unique(), unique(), unique()));
        bot.configure("drain_seconds = 0");
        // The system's Python starts in half the time that a version manager's takes.
        bot.env("PATH", &format!("/usr/local/bin:/usr/bin:{}", required("PATH")));
        bot.use_database(self.database).await;
        for lines in self.settings {
            bot.configure(lines);
        }
        bot.serve().await;
        match self.webhook {
            Webhook::ToTheBot => repo.add_webhook(&bot.webhook_url(), &secret).await,
            Webhook::To(url) => repo.add_webhook(&url, &secret).await,
            Webhook::Unset | Webhook::Never => {}
        }
        Running { repo, bot, model }
    }
}
