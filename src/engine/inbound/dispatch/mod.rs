//! Turns a stored delivery into its effects: a new run, mail for a run, or a reply. The effects of each thing that a person said are
//! stored in one transaction, with a note that it has counted.

mod context;
mod effects;
mod handlers;
mod reader;
mod triggers;

use forgecrew_crew::commands::replies;
use forgecrew_domain::ids::RunId;
use forgecrew_domain::run::Input;
use forgecrew_domain::text::sentence;
use forgecrew_forge::{ForgeEvent, ForgeEventKind};
use forgecrew_store::{Address, Job};

use self::context::DispatchContext;
use self::effects::Effects;
use self::reader::ThreadReader;
use self::triggers::{Trigger, TriggerKind};
use super::intake::is_only_a_hint;
use crate::engine::{Engine, StepError};

pub(crate) async fn dispatch(engine: &Engine, job: &Job) -> Result<(), StepError> {
    let event: ForgeEvent = job.payload()?;
    let repo = &job.address.repo;
    let has_lost_access = matches!(event.what, ForgeEventKind::Access { granted: false, .. });
    let is_served = !has_lost_access && engine.intake.serves(&repo.forge, &event.repo.name).await?;
    let mut mail = Vec::new();
    if has_lost_access {
        tracing::info!(repo = event.repo.name, "the bot has lost access; its runs there are stopped");
        let unfinished = engine.store.unfinished_runs(repo).await?;
        mail.extend(unfinished.into_iter().map(|run| (run.run, Input::Stop { by: event.sender.login.clone() })));
    } else if is_served {
        mail = handle_event(engine, &job.address, &event).await?;
    // A warning for each push and each check would bury those for what somebody asked.
    } else if !is_only_a_hint(&event) {
        tracing::warn!(repo = event.repo.name, "ignored: to serve it, add it to `allow` of [forges.{}]", repo.forge);
    }

    let mut tx = engine.store.begin().await?;
    for (run, input) in &mail {
        tx.send(run, input).await?;
    }
    if has_lost_access {
        tx.drop_cursor(repo).await?;
    } else if is_served {
        tx.start_cursor_with_the_forges(repo).await?;
    }
    tx.finish(job).await?;
    Ok(engine.wakeups.commit(tx).await?)
}

/// Gives the mail that is to be stored with the end of the job.
async fn handle_event(
    engine: &Engine,
    address: &Address,
    event: &ForgeEvent,
) -> Result<Vec<(RunId, Input)>, StepError> {
    let repo = &address.repo;
    let mut to_poll = Vec::new();
    match &event.what {
        ForgeEventKind::Access { .. } => tracing::info!(repo = event.repo.name, "the bot has been given access"),
        ForgeEventKind::Checked { commit, .. } => {
            to_poll = engine.store.watching(&repo.forge, Some(&repo.id)).await?;
            to_poll.retain(|run| run.watched.as_ref() == Some(commit));
        }
        ForgeEventKind::BranchMoved { .. } => {
            to_poll = engine.store.watching(&repo.forge, Some(&repo.id)).await?;
            engine.search.mark_as_stale(repo);
        }
        _ => {
            let reader = ThreadReader::new(engine.forges.of(repo)?, address).await?;
            for trigger in triggers::in_event(&reader, event).await? {
                handle_trigger(engine, &reader, event, &trigger).await?;
            }
        }
    }
    Ok(to_poll.into_iter().map(|run| (run.run, Input::PollPullRequest { routine: false })).collect())
}

async fn handle_trigger(
    engine: &Engine,
    reader: &ThreadReader<'_>,
    event: &ForgeEvent,
    trigger: &Trigger,
) -> Result<(), StepError> {
    let context = DispatchContext::load(engine, reader, event, trigger).await?;
    let mut effects = match handlers::effects_of(&context).await {
        Err(error @ StepError::Fatal { .. }) => {
            tracing::error!(repo = event.repo.name, thread = %context.address.thread, "{error}");
            // Nobody has spoken to the bot with these.
            if matches!(trigger.kind, TriggerKind::ThreadStateChanged | TriggerKind::Merged) {
                Effects::default()
            } else {
                context.reply(replies::Trouble { message: sentence(&error.to_string()) })
            }
        }
        effects => effects?,
    };
    handlers::language::offer_to_switch(&context, &mut effects);
    Ok(effects.store(&context).await?)
}
