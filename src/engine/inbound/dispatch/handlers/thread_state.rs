//! Tells a thread's runs how it stands now, whatever the order in which its events came.

use forgecrew_crew::commands::replies;
use forgecrew_crew::{FlowSpec, Run};
use forgecrew_domain::command::LABEL_HOLD;
use forgecrew_domain::follow::Openness;
use forgecrew_domain::run::{Input, RunKind};
use forgecrew_store::Address;

use super::follow_up::and_a_poll_of_the_pull_request;
use super::plan::owning_plan;
use crate::engine::StepError;
use crate::engine::inbound::dispatch::context::DispatchContext;
use crate::engine::inbound::dispatch::effects::Effects;
use crate::engine::repositories::forges::unauthorised_lifter;

pub(super) async fn tell_the_runs(context: &DispatchContext<'_>) -> Result<Effects, StepError> {
    let Address { repo, thread } = context.address;
    let mut effects = Effects::default();
    let plan = owning_plan(context).await?;
    if plan.is_none() && context.runs.following_the_thread().next().is_none() {
        return Ok(effects);
    }
    let mut state = context.thread().await?.state_as(*thread);
    if !state.held
        && is_known_as_held(context, plan.as_ref()).await?
        && let Some(lifter) = unauthorised_lifter(context.forge, &repo.id, *thread).await?
    {
        state.held = true;
        context.forge.set_label(&repo.id, *thread, LABEL_HOLD, true).await?;
        effects = context.reply(replies::HoldStays { by: &lifter.login });
    }

    if let Some(plan) = plan {
        let number = thread.number();
        let news = [
            Input::Backlog { number, open: state.state == Openness::Open },
            Input::BacklogHeld { number, held: state.held },
        ];
        effects = effects.and_mail_to(&plan.start.run, news);
    }
    for summary in context.runs.following_the_thread() {
        // A merge queue's commit is another than the pull request's.
        let is_for_the_queue =
            summary.kind == RunKind::Review && context.load_run(&summary.run).await?.start.task.queued;
        if !is_for_the_queue {
            effects.mail.push((summary.run.clone(), Input::Thread(state)));
        }
    }
    Ok(and_a_poll_of_the_pull_request(context, effects))
}

/// By one of the thread's own runs, or by the plan whose issue it is.
async fn is_known_as_held(context: &DispatchContext<'_>, plan: Option<&Run>) -> Result<bool, StepError> {
    let thread = context.address.thread;
    if plan
        .and_then(Run::plan)
        .and_then(|plan| plan.issues.numbered(thread.number()))
        .is_some_and(|(_, issue)| issue.is_held)
    {
        return Ok(true);
    }
    let tells_of_a_hold = |input: &Input| matches!(input, Input::Thread(state) if state.thread == thread && state.held);
    for summary in context.runs.all().filter(|run| FlowSpec::of(run.kind).takes_comments) {
        // The run may not have read its mail yet.
        let has_it_in_its_inbox =
            context.engine.store.inbox(&summary.run).await?.iter().any(|mail| tells_of_a_hold(&mail.input));
        if has_it_in_its_inbox || context.load_run(&summary.run).await?.thread.state_of(thread).held {
            return Ok(true);
        }
    }
    Ok(false)
}
