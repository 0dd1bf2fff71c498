//! Someone's own machine: a repository on disk, the binary, and a scripted model.

use serde_json::Value;

use super::bot::{Bot, Output};
use super::model::{Model, Script};
use super::project::{Files, Project, SHELL};

pub(crate) struct Desk {
    pub project: Project,
    pub bot: Bot,
    pub model: Model,
}

impl Desk {
    /// With the shell project, and no sandbox, so that it works on any machine.
    pub(crate) async fn new(script: impl Into<Script>) -> Self {
        Self::with(SHELL, script).await
    }

    pub(crate) async fn with(files: Files<'_>, script: impl Into<Script>) -> Self {
        let model = Model::start(script).await;
        let mut bot = Bot::new(&model);
        bot.env("USER", "dev");
        bot.configure("sandbox.kind = \"none\"");
        Self { project: Project::new(files), bot, model }
    }

    pub(crate) fn repo(&self) -> &str {
        self.project.path().to_str().unwrap()
    }

    pub(crate) fn arguments<'a>(&'a self, options: &[&'a str]) -> Vec<&'a str> {
        [&["run", "add() subtracts", "--repo", self.repo(), "--json"], options].concat()
    }

    pub(crate) async fn run(&self, options: &[&str]) -> Output {
        self.bot.cli(&self.arguments(options)).await
    }

    /// Runs on autopilot, and gives the last line.
    pub(crate) async fn fix(&self) -> Value {
        self.run(&["--autopilot"]).await.last_json()
    }

    /// Goes on with the newest run.
    pub(crate) async fn resume(&self, options: &[&str]) -> Output {
        let run = self.bot.run_id().await;
        self.bot.cli(&[&["run", "--resume", &run, "--json"], options].concat()).await
    }

    /// `approve` or `deny` for the newest run.
    pub(crate) async fn answer(&self, verb: &str, options: &[&str]) -> Output {
        let run = self.bot.run_id().await;
        self.bot.cli(&[&[verb, &run], options].concat()).await
    }

    pub(crate) fn branches(&self) -> Vec<String> {
        self.project.git(&["branch", "--list", "crew/*", "--format=%(refname:short)"]).lines().map(Into::into).collect()
    }

    /// What the developer was told last, in each of its requests after the first.
    pub(crate) fn results(&self) -> Vec<String> {
        self.model.requests().iter().filter(|request| !request.is_review()).skip(1).map(|it| it.last()).collect()
    }
}
