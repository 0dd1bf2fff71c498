//! What a run's events add to the ledger of spend, and whether its own budget covers a call.

use super::{Run, Step, compaction, router};
use forgecrew_domain::budget::{
    BudgetUsage, Reservation, SHORTEST_REPLY_TOKENS, Scope, Shortfall, reserve, shortened_to,
};
use forgecrew_domain::chat::Model;
use forgecrew_domain::event::{Agent, Event};
use forgecrew_domain::gate::GateKind;
use forgecrew_domain::ledger::{BillingInfo, Charge, LedgerLine, Payer};
use forgecrew_domain::money::Micros;
use forgecrew_domain::plan::roles;
use forgecrew_domain::run::RunKind;

/// What a developer leaves of its budget for the review: so many tokens in and out, at the reviewer's prices, and at most
/// such a part of the budget. It is the more of what a whole review needs, and what its first call does.
const FOR_A_WHOLE_REVIEW: (u64, u64, u64) = (100_000, 16_000, 10);
const FOR_ITS_FIRST_CALL: (u64, u64, u64) = (16_000, SHORTEST_REPLY_TOKENS, 3);

/// A call that the task's own budget covers.
#[derive(Debug)]
pub struct ModelCall {
    pub agent: Agent,
    pub purpose: CallPurpose,
    /// As it is used for this call, in which its reply may have to be shorter than usual.
    pub model: Model,
    pub reservation: Reservation,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallPurpose {
    Turn,
    /// It goes to the router, on the agent's behalf.
    Routing,
    /// The agent writes down what it has learned, before a compaction.
    Summary,
}

impl ModelCall {
    /// With a reply that is as short as it has to be for `left` to cover it.
    pub fn within(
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

    /// The same call, for a budget that does not cover it as it is.
    pub fn shortened_to(&self, left: Micros) -> Option<Self> {
        Self::within(left, self.agent, self.purpose, self.model.clone(), self.reservation.input_tokens()).ok()
    }

    /// What is recorded in its place, if a budget does not cover it.
    pub fn given_up(&self, shortfall: Shortfall) -> Event {
        match self.purpose {
            CallPurpose::Turn => Event::BudgetReached(shortfall),
            CallPurpose::Routing => router::skipped(self.agent),
            CallPurpose::Summary => compaction::no_summary(self.agent),
        }
    }

    pub fn billing(&self, run: &Run, day: String) -> BillingInfo {
        let (model, routes) = (&self.model, self.purpose == CallPurpose::Routing);
        BillingInfo { model: model.to_string(), price: model.price, day, person: run.asker().into(), routes }
    }
}

/// The next step of an agent that is ready for its model.
pub(crate) fn call(run: &Run, agent: Agent, model: Model, input_tokens: u64, budget: Micros) -> Step {
    let usage = BudgetUsage { scope: Scope::Task, limit: budget, spent: run.spent };
    let is_news = |percent: &u8| run.warned.is_none_or(|(limit, warned)| limit != budget || warned < *percent);
    let call = ModelCall::within(left_for(run, agent, budget), agent, CallPurpose::Turn, model, input_tokens);
    match (call, usage.warning().filter(is_news)) {
        (_, Some(percent)) if usage.left().0 > 0 => Step::Record(vec![Event::BudgetWarned { usage, percent }]),
        (Err(Shortfall { needed, .. }), _) => {
            let kept_for_the_review = Some(kept_for_the_review(run, agent, budget)).filter(|_| needed <= usage.left());
            Step::Record(vec![Event::BudgetReached(Shortfall { usage, needed, kept_for_the_review })])
        }
        (Ok(call), _) => Step::CallModel(call),
    }
}

/// What this agent may still spend of the task's budget.
pub(crate) fn left_for(run: &Run, agent: Agent, budget: Micros) -> Micros {
    Micros(budget.0.saturating_sub((run.spent + kept_for_the_review(run, agent, budget)).0))
}

/// Work that cannot be reviewed cannot be published, so all that it had cost would be lost.
fn kept_for_the_review(run: &Run, agent: Agent, budget: Micros) -> Micros {
    let has_a_review = run.prepared.iter().flat_map(|it| &it.settings.gates).any(|gate| gate.kind == GateKind::Review);
    let reviewer =
        run.model_of(Agent::Reviewer).filter(|_| has_a_review && agent.develops() && run.start.kind == RunKind::Fix);
    let Some(model) = reviewer else { return Micros(0) };
    let cost = |(input, output, share): (u64, u64, u64)| {
        model.price.worst_case(input, output.min(model.max_output_tokens)).min(Micros(budget.0 / share))
    };
    cost(FOR_A_WHOLE_REVIEW).max(cost(FOR_ITS_FIRST_CALL))
}

/// `run` does not have the event applied yet.
pub fn line(run: &Run, event: &Event) -> Option<LedgerLine> {
    if let Event::ModelRequested { agent, reserved_micros, billing } = event {
        return Some(LedgerLine::Held(payer(run, *agent, billing.as_ref()?), *reserved_micros));
    }
    let (agent, reserved, billing) = run.call_in_flight()?;
    let (cost, usage) = match event {
        Event::ModelReplied { cost_micros, usage, .. }
        | Event::Routed { cost_micros, usage, .. }
        | Event::Summarised { cost_micros, usage, .. } => (*cost_micros, *usage),
        Event::ModelFailed { cost_micros, .. } => (*cost_micros, None),
        Event::Interrupted { .. } | Event::StepFailed { .. } | Event::RunEnded(_) => (reserved, None),
        _ => return None,
    };
    Some(LedgerLine::Settled(payer(run, agent, billing), Charge::new(reserved, cost, usage)))
}

/// All the lines of a log. Each event comes with its day, for calls from before there were tickets.
pub fn lines(log: impl IntoIterator<Item = (String, Event)>) -> Vec<LedgerLine> {
    let mut log = log.into_iter();
    let Some(mut run) = Run::fold(log.next().map(|(_, first)| first)) else { return Vec::new() };
    let (mut lines, mut is_old) = (Vec::new(), false);
    for (day, mut event) in log {
        if let Event::ModelRequested { agent, billing: own, .. } = &mut event {
            is_old = own.is_none();
            let billing = |model: &Model| BillingInfo {
                model: model.to_string(),
                price: model.price,
                day,
                person: run.asker().into(),
                routes: false,
            };
            *own = own.take().or_else(|| run.model_of(*agent).map(billing));
        }
        lines.extend(line(&run, &event));
        run.apply(event);
    }
    // The worker that finds such a call cut short has no ticket to settle it with.
    lines.extend(line(&run, &Event::Interrupted { crashed: true }).filter(|_| is_old));
    lines
}

fn payer(run: &Run, agent: Agent, billing: &BillingInfo) -> Payer {
    let name = run.prepared.as_ref().map(|it| it.name.clone()).filter(|name| !name.is_empty());
    Payer {
        run: run.start.run.clone(),
        root: run.root().clone(),
        repo: run.start.repo.to_string(),
        name: name.unwrap_or_default(),
        agent: if billing.routes { router::NAME } else { agent.name() }.into(),
        area: roles::area(agent).unwrap_or_default().into(),
        model: billing.model.clone(),
        person: billing.person.clone(),
        day: billing.day.clone(),
    }
}
