//! `/crew env`: shows the environment, or starts the chore that changes it.

use serde_json::json;

use super::{Dispatch, Effects};
use crate::engine::StepError;
use forgecrew_domain::chore::Chore;
use forgecrew_domain::command::EnvironmentCommand;
use forgecrew_domain::environment::Mode;

impl Dispatch<'_, '_> {
    pub(super) async fn about_the_environment(&mut self, wish: &EnvironmentCommand) -> Result<Effects, StepError> {
        let (engine, repo) = (self.engine, &self.reader.address.repo);
        let (environment_state, operator) = (engine.environment_state(repo).await?, &engine.config.sandbox);
        let (now, modes) = (engine.mode(&environment_state, None), operator.modes());
        let reply = |name, facts| Ok(self.reply_from("environment", name, facts));
        match wish {
            EnvironmentCommand::Show => {
                let others: Vec<_> = modes.iter().filter(|mode| **mode != now).collect();
                let sights = engine.observe(repo, &environment_state).await?;
                reply(
                    "show",
                    json!({ "life": environment_state, "mode": now, "lacks": operator.lacks(now), "others": others, "sights": sights }),
                )
            }
            EnvironmentCommand::Start => self.start_chore(Chore::StartEnvironment, "Start the environment").await,
            EnvironmentCommand::Stop => self.start_chore(Chore::StopEnvironment, "Stop the environment").await,
            EnvironmentCommand::Discard => self.start_chore(Chore::DiscardEnvironment, "Discard the environment").await,
            EnvironmentCommand::Mode(typed) => match typed.parse::<Mode>().ok() {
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
}
