//! The events of a run that are worth a line in the server's log.

use forgecrew_crew::event::{ApprovalEvent, LifecycleEvent, SandboxEvent, SpendEvent, ThreadEvent};
use forgecrew_crew::{Event, Run};
use forgecrew_domain::budget::Shortfall;
use forgecrew_domain::failure::Origin;
use forgecrew_domain::run::Ending;

pub(crate) fn log_event(run: &Run, event: &Event) {
    let id = &run.start.run;
    let stall = run.sandbox.stall.as_ref();
    match event {
        Event::Approval(ApprovalEvent::ActionAsked { id: action, .. }) => {
            tracing::info!(run = %id, %action, "waiting for an approval")
        }
        Event::Thread(ThreadEvent::QuestionAsked { .. }) => tracing::info!(run = %id, "waiting for an answer"),
        Event::Lifecycle(LifecycleEvent::Interrupted { crashed: true }) => {
            tracing::warn!(run = %id, "taken over from a worker that died")
        }
        Event::Sandbox(SandboxEvent::Stalled { reason, .. }) if stall.is_some_and(|stall| stall.is_news) => {
            tracing::info!(run = %id, obstacle = ?reason, "waiting for its sandbox");
        }
        Event::Lifecycle(LifecycleEvent::Paused { seconds }) if stall.is_none() => {
            let outage = run.lifecycle.outage.as_ref().map(|outage| &outage.message);
            tracing::warn!(run = %id, ?outage, "paused for {seconds} s");
        }
        Event::Spend(SpendEvent::FellBack { from, to, has_refused }) => {
            let cause = if *has_refused { "has refused" } else { "is down" };
            tracing::warn!(run = %id, "{from} {cause}, and {to} takes over");
        }
        Event::Spend(SpendEvent::BudgetWarned { usage, percent }) => {
            tracing::warn!(run = %id, budget = usage.scope.name(), "{percent}% of {} is spent", usage.limit);
        }
        Event::Spend(SpendEvent::BudgetReached(Shortfall { usage, .. })) => {
            tracing::warn!(run = %id, budget = usage.scope.name(), "paused, with {} of {} spent", usage.spent, usage.limit);
        }
        Event::Lifecycle(LifecycleEvent::RunEnded(Ending::Failed { origin: Origin::Infra, reason })) => {
            tracing::error!(run = %id, "failed: {reason}")
        }
        Event::Lifecycle(LifecycleEvent::RunEnded(_)) => {
            tracing::info!(run = %id, status = ?run.status(), cost = %run.spend.spent, "ended")
        }
        _ => {}
    }
}
