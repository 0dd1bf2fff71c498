//! What happens in an agent's conversation.

use forgecrew_domain::action::Action;
use forgecrew_domain::chat::{Cause, ModelError, ModelErrorKind, Usage};
use forgecrew_domain::event::Turn;
use forgecrew_domain::money::Micros;
use forgecrew_domain::roles::Agent;
use forgecrew_domain::text::Text;
use serde::{Deserialize, Serialize};

use super::{Conversation, Note};
use crate::run::{InFlight, Run};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum AgentEvent {
    AgentStarted {
        agent: Agent,
        system: Text,
        task: Text,
    },
    AgentTold {
        agent: Agent,
        text: Text,
    },
    /// The agent has now been shown the first `count` comments.
    #[serde(rename = "remarks_read")]
    CommentsRead {
        agent: Agent,
        count: usize,
    },
    ModelReplied {
        agent: Agent,
        turn: Turn,
        usage: Option<Usage>,
        cost_micros: Micros,
        /// Set where the cost is the provider's own figure.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        billed_micros: Option<Micros>,
    },
    ModelFailed {
        agent: Agent,
        error: ModelError,
        cost_micros: Micros,
    },
    /// The router's choice for the agent's next step. With no `allowed_tools` it made none, and all tools are offered.
    Routed {
        agent: Agent,
        #[serde(rename = "menu")]
        allowed_tools: Option<Vec<String>>,
        /// Why the router's call failed.
        cause: Option<Cause>,
        usage: Option<Usage>,
        cost_micros: Micros,
    },
    /// What the agent has written down before a compaction. `None` if its call gave nothing, or was not covered.
    Summarised {
        agent: Agent,
        summary: Option<Text>,
        usage: Option<Usage>,
        cost_micros: Micros,
    },
    /// The `dropped` messages after the task give way to `digest`.
    Compacted {
        agent: Agent,
        dropped: usize,
        digest: Text,
    },
    /// The result of the agent's oldest open tool call.
    ToolFinished {
        agent: Agent,
        output: Text,
        is_error: bool,
    },
    /// The agent's workspace was made anew from the last checkpoint.
    WorkspaceRestored {
        agent: Agent,
    },
}

impl AgentEvent {
    pub(crate) fn apply_to(self, run: &mut Run) {
        match self {
            Self::AgentStarted { agent, system, task } => {
                let conversation = Conversation::new(agent, system, task, run.comments_for_agents().len());
                if agent.reviews() {
                    run.with_candidate(|candidate| candidate.panel.reviewers.push(conversation));
                } else if agent == Agent::SetupEngineer {
                    run.command_search.engineer = Some(conversation);
                } else {
                    run.flow.as_flow_mut().add_conversation(conversation);
                }
            }
            Self::AgentTold { agent, text } => run.with_conversation(agent, |it| it.told(text)),
            Self::CommentsRead { agent, count } => run.with_conversation(agent, |it| it.comments_read = count),
            Self::ModelReplied { agent, turn, usage, cost_micros, .. } => {
                run.step_ended();
                run.spend.charge(cost_micros);
                run.spend.replies += 1;
                run.with_conversation(agent, |it| it.replied(turn, usage));
            }
            Self::ModelFailed { agent, error, cost_micros } => {
                settle_a_side_call(run, cost_micros);
                on_model_failed(run, agent, error);
            }
            Self::Routed { agent, allowed_tools, cost_micros, .. } => {
                settle_a_side_call(run, cost_micros);
                run.with_conversation(agent, |it| it.routed(allowed_tools));
            }
            Self::Summarised { agent, summary, cost_micros, .. } => {
                settle_a_side_call(run, cost_micros);
                run.with_conversation(agent, |it| it.summarised(summary));
            }
            Self::Compacted { agent, dropped, digest } => {
                run.with_conversation(agent, |it| it.compacted(dropped, digest))
            }
            Self::ToolFinished { agent, output, is_error } => on_tool_finished(run, agent, output, is_error),
            Self::WorkspaceRestored { agent } => {
                let change = if agent == Agent::SetupEngineer { None } else { run.change_mut() };
                let lost_changes = change.and_then(|change| change.unsaved.take()).is_some();
                run.with_conversation(agent, |conversation| {
                    conversation.has_run_commands = false;
                    conversation.notes.push(Note::WorkspaceRestored { lost_changes });
                });
            }
        }
    }
}

/// For a call that gave the agent no turn. Its model may still be down, so an outage goes on counting.
fn settle_a_side_call(run: &mut Run, cost: Micros) {
    run.lifecycle.in_flight = None;
    run.spend.charge(cost);
}

fn on_model_failed(run: &mut Run, agent: Agent, error: ModelError) {
    match error.kind {
        ModelErrorKind::Unavailable => {
            let model = run.model_of(agent).map(ToString::to_string);
            let outage = run.lifecycle.count_a_failure(model, error.message, error.retry_after_seconds);
            outage.is_only_busy = matches!(error.cause, Cause::Overloaded | Cause::RateLimited);
        }
        ModelErrorKind::Overflow => run.with_conversation(agent, |it| it.size.overflowed = true),
        ModelErrorKind::StaleReasoning => run.with_conversation(agent, Conversation::drop_reasoning),
        ModelErrorKind::Rejected => {
            // A picture may be what the provider will not take, so a retry goes without.
            if error.cause == Cause::Other
                && let Some(pictures) = &mut run.thread.pictures
            {
                pictures.shown.clear();
            }
        }
    }
}

fn on_tool_finished(run: &mut Run, agent: Agent, output: Text, is_error: bool) {
    let was_a_command = matches!(run.lifecycle.in_flight, Some(InFlight::Action(Action::Command { .. })));
    run.action_ended();
    run.thread.question = None;
    run.sandbox.setup_outcome = None;
    run.lifecycle.is_outcome_unknown = false;
    if agent == Agent::QaLead {
        run.with_candidate(|candidate| candidate.panel.briefed = candidate.panel.plan.is_some());
    }
    run.with_conversation(agent, |conversation| {
        conversation.has_run_commands |= was_a_command;
        conversation.finished_call(output, is_error);
    });
}
