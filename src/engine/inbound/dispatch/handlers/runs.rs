//! What is said to a thread's runs: comments, `/crew stop`, `status`, `retry` and `autopilot`.

use std::collections::BTreeSet;

use forgecrew_crew::Run;
use forgecrew_crew::commands::replies;
use forgecrew_crew::commands::thread_runs::can_go_on;
use forgecrew_crew::run::notices;
use forgecrew_domain::closing::issues_closed_by;
use forgecrew_domain::follow::{Openness, ThreadState};
use forgecrew_domain::ids::ThreadId;
use forgecrew_domain::outgoing::visible;
use forgecrew_domain::people::Role;
use forgecrew_domain::run::{Input, Overrides, RunKind, RunStatus, RunSummary, UserComment};
use forgecrew_store::Address;

use super::{follow_up, plan};
use crate::engine::StepError;
use crate::engine::inbound::dispatch::context::DispatchContext;
use crate::engine::inbound::dispatch::effects::Effects;
use crate::engine::runtime::logs::runs_in;

/// A review that is at work on a pull request gets the comment, and so does the fix that may go on there.
pub(super) async fn pass_on(context: &DispatchContext<'_>, body: &str, url: &str) -> Result<Effects, StepError> {
    let mut readers = Vec::from_iter(context.runs.reader_of_comments());
    for fix in context.runs.author().into_iter().chain(context.runs.fixes_under_way()) {
        if !readers.contains(&fix) {
            readers.push(fix);
        }
    }
    readers.extend(context.runs.fix_that_has_only_answered());
    let mut effects = Effects::default();
    for reader in readers {
        if reader.kind == RunKind::Plan {
            return plan::write_to(context, &reader.run, None, body, url).await;
        }
        let mut inputs = context.reader.inputs_of(&context.event.sender, body, url).await?;
        if context.sender().await?.role >= Role::Developer {
            let mut left_out = context.load_run(&reader.run).await?.thread.excluded_comments;
            left_out.retain(|comment| !body.contains(&comment.url));
            inputs.splice(..0, context.reader.no_longer_left_out(&left_out, context.trigger.at, None).await?);
        }
        effects = effects.and_mail_to(&reader.run, inputs);
    }
    Ok(effects)
}

/// The comments from outside the team that a command brings into a run: the reporter's, those with a 👍,
/// and those it links to.
pub(super) async fn comments_brought_in(
    context: &DispatchContext<'_>,
    run: &Run,
    text: &str,
) -> Result<Vec<Input>, StepError> {
    let mut left_out = run.thread.excluded_comments.clone();
    left_out.retain(|comment| !text.contains(&comment.url));
    let reporter = if left_out.is_empty() { None } else { Some(context.thread().await?.author) };
    let mut inputs = context.reader.no_longer_left_out(&left_out, context.trigger.at, reporter.as_ref()).await?;
    inputs.extend(context.reader.included_by(&context.login(), text).await?);
    Ok(inputs)
}

/// On an issue, it also stops what is under way on the pull request that has come of it.
pub(super) async fn stop(context: &DispatchContext<'_>) -> Result<Effects, StepError> {
    // The run that has read "please stop" may not have ended yet.
    let is_the_messenger = |run: &&RunSummary| run.kind == RunKind::Listen && context.trigger.understood.is_some();
    let mut to_stop: BTreeSet<_> =
        context.runs.under_way().filter(|run| !is_the_messenger(run)).map(|run| run.run.clone()).collect();
    let mut stopped_elsewhere = None;
    for thread in pull_requests_of_the_issue(context).await? {
        let there = runs_in(&context.engine.store, &Address { repo: context.repo().clone(), thread }).await?;
        for run in there.under_way() {
            to_stop.insert(run.run.clone());
            stopped_elsewhere = Some(thread.number());
        }
    }
    let reply = match stopped_elsewhere {
        Some(number) => context.reply(replies::StoppedElsewhere { number, pull_sign: context.markup().pull_sign() }),
        None if to_stop.is_empty() => context.reply(replies::NothingToStop),
        None => Effects::default(),
    };
    Ok(Effects { mail: to_stop.into_iter().map(|run| (run, Input::Stop { by: context.login() })).collect(), ..reply })
}

/// On an issue, the merges that are under way on the pull requests that have come of it.
pub(super) async fn chores_on_its_pull_requests(context: &DispatchContext<'_>) -> Result<Vec<RunSummary>, StepError> {
    let mut chores = Vec::new();
    for thread in pull_requests_of_the_issue(context).await? {
        let there = runs_in(&context.engine.store, &Address { repo: context.repo().clone(), thread }).await?;
        chores.extend(there.chores_under_way().cloned());
    }
    Ok(chores)
}

/// The crew's own, and each with a waiting merge that says that it closes the issue.
async fn pull_requests_of_the_issue(context: &DispatchContext<'_>) -> Result<Vec<ThreadId>, StepError> {
    let ThreadId::Issue(issue) = context.address.thread else { return Ok(Vec::new()) };
    let mut pulls =
        Vec::from_iter(context.runs.fix_with_an_open_pull_request().and_then(|fix| fix.pull).map(ThreadId::Pull));
    for run in context.engine.store.unfinished_runs(context.repo()).await? {
        if run.kind == RunKind::Chore && matches!(run.thread, ThreadId::Pull(_)) && !pulls.contains(&run.thread) {
            let description = context.forge.thread(&context.repo().id, run.thread).await?.body;
            if issues_closed_by(&description).contains(&issue) {
                pulls.push(run.thread);
            }
        }
    }
    Ok(pulls)
}

pub(super) async fn set_autopilot(context: &DispatchContext<'_>, is_on: bool) -> Result<Effects, StepError> {
    let Some(holder) = context.runs.holder().filter(|run| can_go_on(run)) else {
        return Ok(context.reply(replies::NoRunForAutopilot));
    };
    let has_a_card = context.load_run(&holder.run).await?.approvals.open_card().is_some();
    let overrides = Overrides { autopilot_in_the_thread: Some(is_on), ..Overrides::default() };
    let choice = Input::Choose { by: context.login(), overrides };
    Ok(context.reply(replies::AutopilotSet { is_on, has_a_card }).and_mail_to(&holder.run, [choice]))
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

/// A hint for a fix that has not stopped is a request to it all the same.
pub(super) async fn retry(context: &DispatchContext<'_>, hint: &str) -> Result<Effects, StepError> {
    let Some(holder) = context.runs.holder() else { return Ok(context.reply(replies::NothingToRetry)) };
    let run = context.load_run(&holder.run).await?;
    let can_take_a_hint = run.fix().is_some() && can_go_on(holder);
    if !run.can_be_retried() && can_take_a_hint && !hint.is_empty() {
        return follow_up::ask_for_more(context, &run, hint).await;
    }

    let mut inputs = comments_brought_in(context, &run, hint).await?;
    let words = visible(hint);
    let has_a_hint = !words.is_empty();
    if has_a_hint && !follow_up::is_about_to_read_the_message(context, &run) {
        inputs.push(Input::Comment(UserComment::new(context.login(), words)));
    }
    let retry = Input::Retry { by: context.login(), overrides: Overrides::default() };
    if !run.has_ended() {
        if run.plan().is_some_and(|plan| plan.has_blocked_jobs()) {
            return Ok(retry_the_blocked_jobs(&run, inputs, retry));
        }
        return Ok(context.reply(replies::Busy { passed_on: has_a_hint }).and_mail_to(&holder.run, inputs));
    }
    if !run.can_be_retried() {
        return Ok(context.reply(replies::NothingToRetry));
    }

    let repo = &context.repo().id;
    let subject = holder.pull.map_or(holder.thread, ThreadId::Pull);
    let state = context.forge.thread(repo, subject).await?.state_as(subject);
    if state.state != Openness::Open {
        match subject {
            // Someone may have closed it while the guide was reading.
            ThreadId::Issue(number) if context.trigger.understood.is_none() => {
                context.forge.reopen(repo, number).await?
            }
            _ => return Ok(context.reply(replies::Closed::as_it_is(state.state))),
        }
    }
    inputs.extend([Input::Thread(ThreadState { state: Openness::Open, ..state }), retry]);
    Ok(Effects::mail_to(&holder.run, inputs))
}

/// The hint is for the developers that are stuck, and not for the planners.
fn retry_the_blocked_jobs(run: &Run, hints: Vec<Input>, retry: Input) -> Effects {
    let children = run.plan().into_iter().flat_map(|plan| &plan.children).map(|child| &child.news);
    let mut effects = Effects::default();
    for child in children.filter(|child| matches!(child.status, RunStatus::Blocked | RunStatus::Failed)) {
        effects = effects.and_mail_to(&child.run, hints.clone());
    }
    effects.and_mail_to(&run.start.run, [retry])
}
