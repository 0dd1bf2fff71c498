//! Turns a stored delivery into its effects: a new run, mail for a run, or a reply.
//! The effects of each thing that a person said are stored in one transaction, with a note that it has counted.

mod context;
mod effects;
mod handlers;
mod line_comments;
mod reader;
mod triggers;

use std::time::Duration;

use forgecrew_crew::commands::replies;
use forgecrew_domain::ids::{RunId, ThreadId};
use forgecrew_domain::run::{Input, RunKind};
use forgecrew_domain::text::sentence;
use forgecrew_forge::{ForgeEvent, ForgeEventKind, Review};
use forgecrew_store::{Address, Job, Queue};

use self::context::DispatchContext;
use self::effects::Effects;
use self::reader::ThreadReader;
use self::triggers::{Trigger, TriggerKind};
use super::intake::is_only_a_hint;
use crate::engine::{Engine, StepError};

/// How soon a delivery that has been put off is dealt with again.
const PUT_OFF_FOR: Duration = Duration::from_secs(1);

/// What is to be stored with the end of a delivery's job.
#[derive(Default)]
struct Remainder {
    mail: Vec<(RunId, Input)>,
    is_put_off: bool,
}

pub(crate) async fn dispatch(engine: &Engine, job: &Job) -> Result<(), StepError> {
    let event: ForgeEvent = job.payload()?;
    let repo = &job.address.repo;
    let has_lost_access = matches!(event.what, ForgeEventKind::Access { granted: false, .. });
    let is_served = !has_lost_access && engine.intake.serves(&repo.forge, &event.repo.name).await?;
    let mut remainder = Remainder::default();
    if has_lost_access {
        tracing::info!(repo = event.repo.name, "the bot has lost access; its runs there are stopped");
        let unfinished = engine.store.unfinished_runs(repo).await?;
        remainder
            .mail
            .extend(unfinished.into_iter().map(|run| (run.run, Input::Stop { by: event.sender.login.clone() })));
    } else if is_served {
        remainder = handle_event(engine, &job.address, &event).await?;
    // A warning for each push and each check would bury those for what somebody asked.
    } else if !is_only_a_hint(&event) {
        tracing::warn!(repo = event.repo.name, "ignored: to serve it, add it to `allow` of [forges.{}]", repo.forge);
    }

    let mut tx = engine.store.begin().await?;
    for (run, input) in &remainder.mail {
        tx.send(run, input).await?;
    }
    if remainder.is_put_off {
        tx.enqueue_after(PUT_OFF_FOR, Queue::Deliveries, &job.address, "", &event).await?;
    }
    if has_lost_access {
        tx.drop_cursor(repo).await?;
    } else if is_served {
        tx.start_cursor_with_the_forges(repo).await?;
    }
    tx.finish(job).await?;
    Ok(engine.wakeups.commit(tx).await?)
}

async fn handle_event(engine: &Engine, address: &Address, event: &ForgeEvent) -> Result<Remainder, StepError> {
    let repo = &address.repo;
    let mut to_poll = Vec::new();
    let mut to_wake = Vec::new();
    let mut is_put_off = false;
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
            is_put_off = handle_what_was_said(engine, &reader, event).await?;
        }
    }
    let polls = to_poll.into_iter().map(|run| (run.run, Input::PollPullRequest { routine: false }));
    Ok(Remainder { mail: polls.chain(to_wake.into_iter().map(|run| (run.run, Input::Wake))).collect(), is_put_off })
}

/// Says whether some of it has been put off.
async fn handle_what_was_said(
    engine: &Engine,
    reader: &ThreadReader<'_>,
    event: &ForgeEvent,
) -> Result<bool, StepError> {
    let mut is_put_off = false;
    let repeated_review = repeated_review_behind(reader, event).await?;
    let event = repeated_review.as_ref().unwrap_or(event);
    let on_lines = line_comments::behind(engine, reader, event).await?;
    if !on_lines.holds_the_delivered_one {
        for mut trigger in triggers::in_event(reader, event).await? {
            if let TriggerKind::Comment(words) = &mut trigger.kind {
                words.comes_with_lines = matches!(event.what, ForgeEventKind::Reviewed(_))
                    && on_lines.new.iter().any(|(on_a_line, _)| on_a_line.sender == event.sender);
            }
            is_put_off |= handle_trigger(engine, reader, event, &trigger).await?;
        }
    }
    for (event, trigger) in &on_lines.new {
        is_put_off |= handle_trigger(engine, reader, event, trigger).await?;
    }
    Ok(is_put_off)
}

/// The review that the sender has just submitted, if its own delivery has been taken for that of an earlier one.
async fn repeated_review_behind(
    reader: &ThreadReader<'_>,
    event: &ForgeEvent,
) -> Result<Option<ForgeEvent>, StepError> {
    let (ForgeEventKind::LinesTouched { .. }, ThreadId::Pull(pull)) = (&event.what, event.thread) else {
        return Ok(None);
    };
    if !reader.forge.capabilities().delivers_reviews_with_no_id || event.sender.id == reader.bot.id {
        return Ok(None);
    }
    let reviews = reader.forge.reviews(&event.repo.id, pull).await?;
    let newest = reviews.into_iter().rfind(|review| review.author.id == event.sender.id);
    let repeated = newest.filter(Review::repeats_an_earlier_one);
    Ok(repeated.map(|review| ForgeEvent { what: ForgeEventKind::Reviewed(review), ..event.clone() }))
}

/// Says whether it has been put off.
async fn handle_trigger(
    engine: &Engine,
    reader: &ThreadReader<'_>,
    event: &ForgeEvent,
    trigger: &Trigger,
) -> Result<bool, StepError> {
    let context = DispatchContext::load(engine, reader, event, trigger).await?;
    let mut effects = match Box::pin(handlers::effects_of(&context)).await {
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
    if effects.is_put_off {
        effects.store_only_the_updates(&context).await?;
        return Ok(true);
    }
    handlers::listening::say_what_was_understood(&context, &mut effects);
    handlers::long_comments::say_what_is_cut(&context, &mut effects).await?;
    handlers::settings::language::offer_to_switch(&context, &mut effects);
    effects.store(&context).await?;
    Ok(false)
}
