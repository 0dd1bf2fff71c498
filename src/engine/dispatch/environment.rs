//! `/crew env`: shows the environment, or starts the chore that changes it.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{Dispatch, Effects};
use crate::domain::chore::Chore;
use crate::domain::command::Env;
use crate::domain::environment::{Environment, Life, Mode};
use crate::engine::{StepError, new_run_id};
use crate::sandbox::{SandboxError, Sight};

const LONGEST_LOOK: Duration = Duration::from_secs(10);

impl Dispatch<'_, '_> {
    pub(super) async fn about_the_environment(&mut self, wish: &Env) -> Result<Effects, StepError> {
        let (engine, repo) = (self.engine, &self.reader.address.repo);
        let (life, operator) = (engine.life(repo).await?, &engine.config.sandbox);
        let (now, modes) = (engine.mode(&life, None), operator.modes());
        let reply = |name, facts| Ok(self.reply_from("environment", name, facts));
        match wish {
            Env::Show => {
                let others: Vec<_> = modes.iter().filter(|mode| **mode != now).collect();
                let sights = self.observe(&life).await?;
                reply(
                    "show",
                    json!({ "life": life, "mode": now, "lacks": operator.lacks(now), "others": others, "sights": sights }),
                )
            }
            Env::Start => self.start_chore(Chore::StartEnvironment, "Start the environment").await,
            Env::Stop => self.start_chore(Chore::StopEnvironment, "Stop the environment").await,
            Env::Discard => self.start_chore(Chore::DiscardEnvironment, "Discard the environment").await,
            Env::Mode(typed) => match typed.parse::<Mode>().ok() {
                Some(mode) if mode == now => reply("same_mode", json!({ "mode": mode })),
                Some(mode) if modes.contains(&mode) => match engine.agent_at_work(repo).await? {
                    Some(run) => reply("at_work", json!({ "run": run })),
                    None => self.start_chore(Chore::Convert { mode }, &format!("Convert to the mode {typed}")).await,
                },
                known => {
                    let lacks = known.and_then(|mode| operator.lacks(mode));
                    reply("no_such_mode", json!({ "mode": typed, "lacks": lacks, "modes": modes }))
                }
            },
        }
    }

    /// What the engine, or each runner that is online, says now.
    async fn observe(&self, life: &Life) -> Result<Vec<Value>, StepError> {
        let (engine, repo) = (self.engine, &self.reader.address.repo);
        Ok(match life.record.as_ref().map(|record| &record.environment) {
            None => Vec::new(),
            Some(Environment::Runner { .. }) => {
                let online = engine.store.runners_of(repo).await?.into_iter().filter(|(runner, _)| runner.online);
                let links: Vec<_> = online.map(|(runner, _)| engine.link(runner, repo, &new_run_id())).collect();
                join_all(links.iter().map(|link| look(Some(&link.runner.name), link.observe()))).await
            }
            Some(environment) => vec![look(None, engine.sandboxes.observe(&repo.segment(), environment)).await],
        })
    }
}

async fn look(runner: Option<&str>, sight: impl Future<Output = Result<Sight, SandboxError>>) -> Value {
    match timeout(LONGEST_LOOK, sight).await {
        Ok(Ok(sight)) => json!({ "runner": runner, "sight": sight }),
        Ok(Err(error)) => json!({ "runner": runner, "trouble": error.to_string() }),
        Err(_) => json!({ "runner": runner, "trouble": "No answer came in time." }),
    }
}
