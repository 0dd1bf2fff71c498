//! What is said to a fix that has stopped or has a pull request.

use forgecrew_crew::commands::replies;
use forgecrew_domain::event::RepoEvent;
use forgecrew_domain::follow::{FollowUpReason, Openness};
use forgecrew_domain::outgoing::visible;
use forgecrew_domain::people::Role;
use forgecrew_domain::run::{Input, RunKind};

use super::starts;
use crate::engine::StepError;
use crate::engine::inbound::dispatch::context::DispatchContext;
use crate::engine::inbound::dispatch::effects::Effects;
use crate::engine::runtime::logs::breaker_of;

pub(super) async fn fix(context: &DispatchContext<'_>, text: &str) -> Result<Effects, StepError> {
    let Some(author) = context.runs.author() else { return starts::start(context, RunKind::Fix, text, None).await };
    let thread = context.thread().await?;
    if !thread.is_open() {
        return Ok(context.reply(replies::Closed));
    }
    let by = context.login();
    let mut inputs = context.reader.included_by(&by, text).await?;
    inputs.push(Input::Thread(thread.state_as(context.address.thread)));
    inputs.push(Input::FollowUp(FollowUpReason::Asked { by, text: visible(text), by_review: false }));
    let reply = if author.status.has_ended() {
        Effects::default()
    } else {
        context.reply(replies::NextInLine { run: &author.run })
    };
    Ok(reply.and_mail_to(&author.run, inputs))
}

/// Only on the crew's own pull request. On a person's, a review is for them.
pub(super) async fn make_the_requested_changes(
    context: &DispatchContext<'_>,
    text: &str,
) -> Result<Effects, StepError> {
    let Some(author) = context.runs.watching_author() else { return Ok(Effects::default()) };
    if context.sender().await?.role < Role::Developer {
        return Ok(Effects::default());
    }
    let reason = FollowUpReason::Asked { by: context.login(), text: visible(text), by_review: true };
    Ok(Effects::mail_to(&author.run, [Input::FollowUp(reason)]))
}

pub(super) async fn offer_unfinished_work(context: &DispatchContext<'_>) -> Result<Effects, StepError> {
    if let Some(holder) = context.runs.holder() {
        let run = context.load_run(&holder.run).await?;
        if run.openness() != Openness::Open {
            return Ok(context.reply(replies::Closed));
        }
        if run.can_be_salvaged() && holder.status.has_ended() {
            return Ok(Effects::mail_to(&holder.run, [Input::Salvage { by: context.login() }]));
        }
    }
    Ok(context.reply(replies::NothingToPublish))
}

pub(super) async fn rearm(context: &DispatchContext<'_>) -> Result<Effects, StepError> {
    let store = &context.engine.store;
    let repo = context.repo();
    let was_paused = breaker_of(store, repo).await?.is_paused();
    let mut effects = context.reply(replies::Rearmed { was_paused });
    if was_paused {
        effects.repo_events.push(RepoEvent::Rearmed { by: context.login() });
        let watching = store.watching(&repo.forge, Some(&repo.id)).await?;
        effects.mail.extend(watching.into_iter().map(|run| (run.run, Input::PollPullRequest { routine: true })));
    }
    Ok(effects)
}

/// Has the fix whose pull request this is ask the forge how that stands.
pub(super) fn and_a_poll_of_the_pull_request(context: &DispatchContext<'_>, effects: Effects) -> Effects {
    match context.runs.watching_author() {
        Some(author) => effects.and_mail_to(&author.run, [Input::PollPullRequest { routine: true }]),
        None => effects,
    }
}
