//! What is said to a thread's runs: comments, `/crew stop`, `status` and `retry`.

use forgecrew_crew::commands::replies;
use forgecrew_crew::run::notices;
use forgecrew_domain::follow::{Openness, ThreadState};
use forgecrew_domain::ids::ThreadId;
use forgecrew_domain::run::{Input, Overrides, RunKind, RunStatus};

use super::plan;
use crate::engine::StepError;
use crate::engine::inbound::dispatch::context::DispatchContext;
use crate::engine::inbound::dispatch::effects::Effects;

pub(super) async fn pass_on(context: &DispatchContext<'_>, body: &str, url: &str) -> Result<Effects, StepError> {
    let Some(reader) = context.runs.reader_of_comments() else { return Ok(Effects::default()) };
    if reader.kind == RunKind::Plan {
        return plan::write_to(context, &reader.run, None, body, url).await;
    }
    Ok(Effects::mail_to(&reader.run, context.reader.inputs_of(&context.event.sender, body, url).await?))
}

pub(super) fn stop(context: &DispatchContext<'_>) -> Effects {
    let mail: Vec<_> =
        context.runs.under_way().map(|run| (run.run.clone(), Input::Stop { by: context.login() })).collect();
    if mail.is_empty() { context.reply(replies::NoRun) } else { Effects { mail, ..Effects::default() } }
}

pub(super) async fn show_the_status(context: &DispatchContext<'_>) -> Result<Effects, StepError> {
    let Some(summary) = context.runs.shown_in_the_status() else { return Ok(context.reply(replies::NoRun)) };
    let run = context.load_run(&summary.run).await?;
    let mut effects = context.reply_with(notices::status(&run));
    // This puts back a card that was deleted, or that could not be posted.
    if run.approvals.open_card().is_some() {
        effects.writes.extend(notices::card(&run));
    }
    Ok(effects)
}

pub(super) async fn retry(context: &DispatchContext<'_>) -> Result<Effects, StepError> {
    let retry = Input::Retry { by: context.login(), overrides: Overrides::default() };
    let Some(holder) = context.runs.holder().filter(|run| run.status != RunStatus::Done) else {
        return Ok(context.reply(replies::NothingToRetry));
    };
    if !holder.status.has_ended() {
        if context.load_run(&holder.run).await?.plan().is_some_and(|plan| plan.has_blocked_jobs()) {
            return Ok(Effects::mail_to(&holder.run, [retry]));
        }
        return Ok(context.reply(replies::Busy { run: &holder.run, passed_on: false }));
    }

    let repo = &context.repo().id;
    let subject = holder.pull.map_or(holder.thread, ThreadId::Pull);
    let state = context.forge.thread(repo, subject).await?.state_as(subject);
    if state.state != Openness::Open {
        match subject {
            ThreadId::Issue(number) => context.forge.reopen(repo, number).await?,
            ThreadId::Pull(_) => return Ok(context.reply(replies::Closed)),
        }
    }
    Ok(Effects::mail_to(&holder.run, [Input::Thread(ThreadState { state: Openness::Open, ..state }), retry]))
}
