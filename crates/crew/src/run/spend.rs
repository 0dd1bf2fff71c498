//! What a run has spent on models, and what keeps it from spending more.

use forgecrew_domain::budget::{BudgetUsage, Scope, Shortfall};
use forgecrew_domain::ledger::BillingInfo;
use forgecrew_domain::money::Micros;
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::RunStatus;
use serde::{Deserialize, Serialize};

use super::{InFlight, Run};
use crate::agent::{Conversation, Note};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Spend {
    pub spent: Micros,
    /// How many replies models have given to its agents.
    pub replies: u32,
    /// Why the next call cannot be made.
    pub shortfall: Option<Shortfall>,
    /// The task's budget when it was last warned of, and the percentage of that warning.
    pub(crate) last_warning: Option<(Micros, u8)>,
    /// The models that the fallback stands in for.
    pub models_down: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum SpendEvent {
    /// The intent to call a model, which is committed before the call.
    ModelRequested {
        agent: Agent,
        reserved_micros: Micros,
        #[serde(rename = "ticket")]
        billing: BillingInfo,
    },
    /// The fallback takes the place of a model that is down or has refused, until the settings are read again.
    FellBack {
        from: String,
        to: String,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        has_refused: bool,
    },
    BudgetWarned {
        #[serde(flatten)]
        usage: BudgetUsage,
        percent: u8,
    },
    BudgetReached(Shortfall),
}

impl SpendEvent {
    pub(crate) fn apply_to(self, run: &mut Run) {
        match self {
            Self::ModelRequested { agent, reserved_micros, billing } => {
                run.lifecycle.in_flight = Some(InFlight::Model { agent, reserved: reserved_micros, billing });
            }
            Self::FellBack { from, .. } => {
                run.spend.models_down.push(from);
                run.lifecycle.outage = None;
                run.for_each_conversation(Conversation::forget_count);
            }
            Self::BudgetWarned { usage, percent } if usage.scope == Scope::Task => {
                run.spend.last_warning = Some((usage.limit, percent));
                if run.candidate().is_none() {
                    run.with_lead(|lead| lead.notes.push(Note::LittleBudgetLeft { percent_spent: percent }));
                }
            }
            Self::BudgetWarned { .. } => {}
            Self::BudgetReached(shortfall) => run.spend.shortfall = Some(shortfall),
        }
    }
}

impl Spend {
    pub(crate) fn charge(&mut self, cost: Micros) {
        self.spent = self.spent + cost;
    }
}

impl Run {
    /// Whose call is under way, and what it has reserved.
    pub fn call_in_flight(&self) -> Option<(Agent, Micros, &BillingInfo)> {
        let Some(InFlight::Model { agent, reserved, billing }) = &self.lifecycle.in_flight else { return None };
        Some((*agent, *reserved, billing))
    }

    /// The budget that has ended it for now.
    pub fn paused_by(&self) -> Option<&Scope> {
        if self.status() != RunStatus::Blocked {
            return None;
        }
        Some(&self.spend.shortfall.as_ref()?.usage.scope)
    }
}
