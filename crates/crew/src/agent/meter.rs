//! What a run's events add to the ledger of spend, and whether its own budget covers a call.

use std::ops::ControlFlow::Continue;

use forgecrew_domain::budget::{
    BudgetUsage, Reservation, SHORTEST_REPLY_TOKENS, Scope, Shortfall, reserve, shortened_to,
};
use forgecrew_domain::chat::Model;
use forgecrew_domain::gate::GateKind;
use forgecrew_domain::ledger::{BillingInfo, Charge, LedgerLine, Payer};
use forgecrew_domain::money::Micros;
use forgecrew_domain::roles;
use forgecrew_domain::roles::Agent;

use super::{AgentEvent, compaction, router};
use crate::event::{LifecycleEvent, SpendEvent};
use crate::step::{Stage, record};
use crate::{Event, Run};

/// A part of the budget that a developer leaves for the review: these tokens at the reviewer's prices.
struct ReviewReserve {
    input_tokens: u64,
    output_tokens: u64,
    at_most_one_dollar_in: u64,
}

const FOR_A_WHOLE_REVIEW: ReviewReserve =
    ReviewReserve { input_tokens: 100_000, output_tokens: 16_000, at_most_one_dollar_in: 10 };
const FOR_ITS_FIRST_CALL: ReviewReserve =
    ReviewReserve { input_tokens: 16_000, output_tokens: SHORTEST_REPLY_TOKENS, at_most_one_dollar_in: 3 };

/// A call that the task's own budget covers.
#[derive(Debug)]
pub struct ModelCall {
    pub agent: Agent,
    pub purpose: CallPurpose,
    /// The model as it is used for this call, in which its reply may have to be shorter than usual.
    pub model: Model,
    pub reservation: Reservation,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallPurpose {
    Turn,
    /// The call goes to the router, on the agent's behalf.
    Routing,
    /// The agent writes down what it has learned, before a compaction.
    Summary,
}

impl ModelCall {
    /// With a reply that is as short as it has to be for `left` to cover it.
    pub(super) fn within(
        left: Micros,
        agent: Agent,
        purpose: CallPurpose,
        model: Model,
        input_tokens: u64,
    ) -> Result<Self, Shortfall> {
        let model = shortened_to(left, model, input_tokens);
        let reservation = reserve(&model, input_tokens, Micros(0), left)?;
        Ok(Self { agent, purpose, model, reservation })
    }

    /// The same call with a shorter reply, for a budget that does not cover it as it is.
    pub fn shortened_to(&self, left: Micros) -> Option<Self> {
        Self::within(left, self.agent, self.purpose, self.model.clone(), self.reservation.input_tokens()).ok()
    }

    /// What is recorded before the call is made.
    pub fn intent(&self, run: &Run, day: String) -> Event {
        let billing = BillingInfo {
            model: self.model.to_string(),
            price: self.model.price,
            day,
            person: run.asker().into(),
            routes: self.purpose == CallPurpose::Routing,
        };
        SpendEvent::ModelRequested { agent: self.agent, reserved_micros: self.reservation.amount(), billing }.into()
    }

    /// What is recorded in its place, if a budget does not cover it.
    pub fn given_up(&self, shortfall: Shortfall) -> Event {
        match self.purpose {
            CallPurpose::Turn => SpendEvent::BudgetReached(shortfall).into(),
            CallPurpose::Routing => router::skipped(self.agent).into(),
            CallPurpose::Summary => compaction::no_summary(self.agent).into(),
        }
    }
}

/// Goes on with the agent's next call, once any warning that is due has been given.
pub(super) fn call_within_the_budget(
    run: &Run,
    agent: Agent,
    model: Model,
    input_tokens: u64,
    budget: Micros,
) -> Stage<ModelCall> {
    let usage = BudgetUsage { scope: Scope::Task, limit: budget, spent: run.spend.spent };
    if let Some(percent) = usage.warning()
        && run.spend.last_warning.is_none_or(|(limit, warned)| limit != budget || warned < percent)
        && usage.left() > Micros(0)
    {
        return record(SpendEvent::BudgetWarned { usage, percent });
    }
    match ModelCall::within(left_for(run, agent, budget), agent, CallPurpose::Turn, model, input_tokens) {
        Ok(call) => Continue(call),
        Err(Shortfall { needed, .. }) => {
            // The reserve is worth a word only if it is what stands in the way.
            let kept_for_the_review =
                if needed <= usage.left() { Some(kept_for_the_review(run, agent, budget)) } else { None };
            record(SpendEvent::BudgetReached(Shortfall { usage, needed, kept_for_the_review }))
        }
    }
}

/// What this agent may still spend of the task's budget.
pub(super) fn left_for(run: &Run, agent: Agent, budget: Micros) -> Micros {
    Micros(budget.0.saturating_sub((run.spend.spent + kept_for_the_review(run, agent, budget)).0))
}

/// Work that cannot be reviewed cannot be published, so all that it had cost would be lost.
fn kept_for_the_review(run: &Run, agent: Agent, budget: Micros) -> Micros {
    let has_a_review = run.prepared.iter().flat_map(|it| &it.settings.gates).any(|gate| gate.kind == GateKind::Review);
    let Some(model) = run.model_of(Agent::Reviewer) else { return Micros(0) };
    if !has_a_review || !agent.develops() {
        return Micros(0);
    }
    let cost = |reserve: ReviewReserve| {
        let at_most = Micros(budget.0 / reserve.at_most_one_dollar_in);
        model.price.worst_case(reserve.input_tokens, reserve.output_tokens.min(model.max_output_tokens)).min(at_most)
    };
    cost(FOR_A_WHOLE_REVIEW).max(cost(FOR_ITS_FIRST_CALL))
}

/// `run` does not have the event applied yet.
pub fn line(run: &Run, event: &Event) -> Option<LedgerLine> {
    if let Event::Spend(SpendEvent::ModelRequested { agent, reserved_micros, billing }) = event {
        return Some(LedgerLine::Held(payer(run, *agent, billing), *reserved_micros));
    }
    let (agent, reserved, billing) = run.call_in_flight()?;
    let charge = match event {
        Event::Agent(
            AgentEvent::ModelReplied { cost_micros, usage, .. }
            | AgentEvent::Routed { cost_micros, usage, .. }
            | AgentEvent::Summarised { cost_micros, usage, .. },
        ) => Charge::new(reserved, *cost_micros, *usage),
        Event::Agent(AgentEvent::ModelFailed { cost_micros, .. }) => Charge::new(reserved, *cost_micros, None),
        Event::Lifecycle(
            LifecycleEvent::Interrupted { .. } | LifecycleEvent::StepFailed { .. } | LifecycleEvent::RunEnded(_),
        ) => Charge::new(reserved, reserved, None),
        _ => return None,
    };
    Some(LedgerLine::Settled(payer(run, agent, billing), charge))
}

/// All the lines of a log.
pub fn lines(log: impl IntoIterator<Item = Event>) -> Vec<LedgerLine> {
    let mut log = log.into_iter();
    let Some(mut run) = Run::fold(log.next()) else { return Vec::new() };
    let mut lines = Vec::new();
    for event in log {
        lines.extend(line(&run, &event));
        run.apply(event);
    }
    lines
}

fn payer(run: &Run, agent: Agent, billing: &BillingInfo) -> Payer {
    Payer {
        run: run.start.run.clone(),
        root: run.root().clone(),
        repo: run.start.repo.to_string(),
        name: run.prepared.as_ref().map(|prepared| prepared.name.clone()).unwrap_or_default(),
        agent: if billing.routes { router::NAME } else { agent.name() }.into(),
        area: roles::area(agent).unwrap_or_default().into(),
        model: billing.model.clone(),
        person: billing.person.clone(),
        day: billing.day.clone(),
    }
}
