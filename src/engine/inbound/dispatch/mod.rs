//! Turns a stored delivery into its effects: a new run, mail for a run, or a reply. The effects of each thing that a person said are
//! stored in one transaction, with a note that it has counted.

mod context;
mod effects;
mod handlers;
mod line_comments;
mod reader;
mod triggers;

use forgecrew_crew::commands::replies;
use forgecrew_domain::ids::{RunId, ThreadId};
use forgecrew_domain::run::{Input, RunKind};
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
    let mut to_wake = Vec::new();
    match &event.what {
        ForgeEventKind::Access { .. } => tracing::info!(repo = event.repo.name, "the bot has been given access"),
        ForgeEventKind::Checked { commit, .. } => {
            to_poll = engine.store.watching(&repo.forge, Some(&repo.id)).await?;
            to_poll.retain(|run| run.watched.as_ref() == Some(commit));
            // A merge may be waiting for this check.
            to_wake = engine.store.unfinished_runs(repo).await?;
            to_wake.retain(|run| run.kind == RunKind::Chore && matches!(run.thread, ThreadId::Pull(_)));
        }
        ForgeEventKind::BranchMoved { .. } => {
            to_poll = engine.store.watching(&repo.forge, Some(&repo.id)).await?;
            engine.search.mark_as_stale(repo);
        }
        _ => {
            let reader = ThreadReader::new(engine.forges.of(repo)?, address).await?;
            handle_what_was_said(engine, &reader, event).await?;
        }
    }
    let polls = to_poll.into_iter().map(|run| (run.run, Input::PollPullRequest { routine: false }));
    Ok(polls.chain(to_wake.into_iter().map(|run| (run.run, Input::Wake))).collect())
}

async fn handle_what_was_said(engine: &Engine, reader: &ThreadReader<'_>, event: &ForgeEvent) -> Result<(), StepError> {
    let on_lines = line_comments::behind(engine, reader, event).await?;
    if !on_lines.holds_the_delivered_one {
        for mut trigger in triggers::in_event(reader, event).await? {
            if let TriggerKind::Comment(words) = &mut trigger.kind {
                words.comes_with_lines = matches!(event.what, ForgeEventKind::Reviewed(_))
                    && on_lines.new.iter().any(|(on_a_line, _)| on_a_line.sender == event.sender);
            }
            handle_trigger(engine, reader, event, &trigger).await?;
        }
    }
    for (event, trigger) in &on_lines.new {
        handle_trigger(engine, reader, event, trigger).await?;
    }
    Ok(())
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
    handlers::listening::say_what_was_understood(&context, &mut effects);
    handlers::language::offer_to_switch(&context, &mut effects);
    Ok(effects.store(&context).await?)
}
