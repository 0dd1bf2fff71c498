//! `/crew env` and `/crew runner`: what a repository's commands run in, and on which machines.

use forgecrew_crew::commands::replies;
use forgecrew_domain::chore::Chore;
use forgecrew_domain::command::{EnvironmentCommand, RunnerCommand};
use forgecrew_domain::environment::Mode;
use forgecrew_store::Runner;

use crate::engine::inbound::dispatch::context::DispatchContext;
use crate::engine::inbound::dispatch::effects::{Effects, Update};
use crate::engine::inbound::dispatch::handlers::messages;
use crate::engine::inbound::dispatch::handlers::starts::start_a_chore;
use crate::engine::{Engine, StepError};

pub(crate) async fn handle(context: &DispatchContext<'_>, command: &EnvironmentCommand) -> Result<Effects, StepError> {
    let environments = &context.engine.environments;
    let operator = &context.engine.config.sandbox;
    let state = environments.state(context.repo()).await?;
    let mode = environments.mode(&state, None);
    match command {
        EnvironmentCommand::Show => {
            let others = operator.modes().into_iter().filter(|other| *other != mode).collect();
            let observed = environments.observe(context.repo(), &state).await?;
            Ok(context.reply(messages::EnvironmentShown { state, mode, lacks: operator.lacks(mode), others, observed }))
        }
        EnvironmentCommand::Start => start_a_chore(context, Chore::StartEnvironment, "Start the environment").await,
        EnvironmentCommand::Stop => start_a_chore(context, Chore::StopEnvironment, "Stop the environment").await,
        EnvironmentCommand::Discard => {
            start_a_chore(context, Chore::DiscardEnvironment, "Discard the environment").await
        }
        EnvironmentCommand::Mode(typed) => match typed.parse::<Mode>().ok() {
            Some(wanted) if wanted == mode => Ok(context.reply(replies::SameMode { mode })),
            Some(wanted) if operator.modes().contains(&wanted) => match environments.run_at_work(context.repo()).await?
            {
                Some(run) => Ok(context.reply(replies::AgentAtWork { run: &run })),
                None => {
                    start_a_chore(context, Chore::Convert { mode: wanted }, &format!("Convert to the mode {typed}"))
                        .await
                }
            },
            known => Ok(context.reply(replies::NoSuchMode {
                mode: typed,
                lacks: known.and_then(|mode| operator.lacks(mode)),
                modes: &operator.modes(),
            })),
        },
    }
}

/// A pairing code may be public: it works only in the repository that its runner named, and the key
/// stays on the runner.
pub(crate) async fn handle_runners(
    context: &DispatchContext<'_>,
    command: &RunnerCommand,
) -> Result<Effects, StepError> {
    let Engine { store, config, environments, .. } = context.engine;
    let repo = context.repo();
    let repo_name = &context.event.repo.name;
    if config.sandbox.runners.is_none() {
        return Ok(context.reply(replies::NoRunners));
    }
    let mode = environments.mode(&environments.state(repo).await?, None);
    let serving = store.runners_of(repo).await?.into_iter().map(|(runner, _)| runner);
    let grant = |runner: Runner| {
        context
            .reply(messages::RunnerGranted { runner: runner.clone(), by: &context.login(), mode })
            .and_update(Update::GrantRunner(runner))
    };
    let is_the_senders = |runner: &Runner| {
        !runner.revoked
            && runner
                .owner
                .as_ref()
                .is_some_and(|(forge, owner)| *forge == repo.forge && owner.id == context.event.sender.id)
    };
    Ok(match command {
        RunnerCommand::List => context.reply(messages::RunnersListed { runners: serving.collect(), mode }),
        RunnerCommand::Pair { code } => match store.runner_with_code(code).await? {
            Some(runner) if runner.target.eq_ignore_ascii_case(repo_name) => grant(runner),
            Some(_) => context.reply(replies::CodeOfAnotherRepository { repo: repo_name }),
            None => context.reply(replies::NoSuchCode),
        },
        RunnerCommand::Grant { name } => {
            match the_one_named(name, store.runners().await?.into_iter().filter(is_the_senders)) {
                Ok(runner) => grant(runner),
                Err(several) => context.reply(messages::NoSuchRunner { name, several, is_grant: true }),
            }
        }
        RunnerCommand::Remove { name } => match the_one_named(name, serving) {
            Ok(runner) => context
                .reply(messages::RunnerWithdrawn { runner: runner.clone() })
                .and_update(Update::WithdrawRunner(runner)),
            Err(several) => context.reply(messages::NoSuchRunner { name, several, is_grant: false }),
        },
    })
}

/// Unless exactly one has the name, this gives all that do.
fn the_one_named(name: &str, runners: impl Iterator<Item = Runner>) -> Result<Runner, Vec<Runner>> {
    let named: Vec<_> = runners.filter(|runner| runner.goes_by(name)).collect();
    <[Runner; 1]>::try_from(named).map(|[runner]| runner)
}
