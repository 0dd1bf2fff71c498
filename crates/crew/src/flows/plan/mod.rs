//! The `plan` flow, and the threat model that appsec writes beside it. The planners take turns in one thread, each in a
//! session of its own. Which stage the plan is in follows from the artifacts alone, so a correction to any of them
//! leads through the later stages again.

pub mod amendments;
pub mod children;
pub mod documents;
mod epics;
mod events;
pub(crate) mod inbox;
pub mod messages;
pub mod near_duplicates;
mod notices;
mod planners;
mod schedule;
mod state;
mod story;
pub mod summary;
#[cfg(test)]
mod tests;
mod tracing;
pub mod view;

use forgecrew_domain::knowledge::NodeKind;
use forgecrew_domain::roles;
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::{Prepared, RunKind, RunStatus};
use forgecrew_domain::text::Text;
use forgecrew_domain::write::Write;

pub use self::events::PlanEvent;
pub(crate) use self::planners::reminder;
pub use self::state::{Approved, Child, Handoff, Issue, PendingArtifact, PlanState, PlannerQuestion};
use self::story::Plan;
use super::{CountsTowardsTheCap, Flow, FlowSpec, FollowsItsThread};
use crate::agent::Conversation;
use crate::agent::context::{PromptFacts, Prompts};
use crate::gating::Change;
use crate::run::Approvals;
use crate::run::notices::{self as common_notices, CommentKind, EndingPost, StatusEdit};
use crate::run::view::Phase;
use crate::step::{Stage, prepare};
use crate::{Event, Run};

pub(super) static SPEC: FlowSpec = FlowSpec {
    only_reads: true,
    is_retrospective: false,
    holds_the_thread: true,
    takes_comments: true,
    opens_pull_requests: false,
    works_while_it_waits: true,
    speaks_in_its_thread: true,
    writes_to_a_local_repository: false,
    works_on_the_side: false,
    runs_the_gates: false,
    can_do_without_a_model: false,
    follows_its_thread: FollowsItsThread::UntilDone,
    counts_towards_the_cap: CountsTowardsTheCap::Always,
};

/// Appsec speaks, and is spoken to, through its plan.
pub(super) static THREAT_MODEL_SPEC: FlowSpec = FlowSpec {
    holds_the_thread: false,
    takes_comments: false,
    speaks_in_its_thread: false,
    follows_its_thread: FollowsItsThread::Never,
    counts_towards_the_cap: CountsTowardsTheCap::Never,
    ..SPEC
};

/// A question to the forge or to the embedding model, which changes nothing there.
#[derive(Clone, Copy, Debug)]
pub enum PlanQuery {
    /// Find the unread messages whose comments have been deleted.
    CheckMessages,
    /// Find what people have done to the stories' issues.
    ReadStories,
    /// Find the rules, or the stories, that mean much the same as another.
    CompareByMeaning(NodeKind),
}

fn is_a_threat_model(run: &Run) -> bool {
    run.start.kind == RunKind::ThreatModel
}

impl Flow for PlanState {
    fn story(&self, run: &Run) -> Stage {
        let plan = Plan { run, prepared: prepare(run)?, state: self };
        if is_a_threat_model(run) { plan.model_the_threats() } else { plan.story() }
    }

    fn phase(&self, _: &Run, _: &Prepared) -> Phase {
        Phase::Planning
    }

    fn agents(&self, run: &Run) -> Vec<Agent> {
        if is_a_threat_model(run) { vec![Agent::Appsec] } else { roles::planners().map(|role| role.agent).collect() }
    }

    fn prompts(&self, _: Agent, facts: &PromptFacts) -> Option<Prompts> {
        Some(Prompts::new(messages::PlannerSystem(facts), messages::PlannerTask(facts)))
    }

    fn conversations(&self) -> Vec<&Conversation> {
        self.planners.sessions.iter().map(|session| &session.conversation).collect()
    }

    fn conversations_mut(&mut self) -> Vec<&mut Conversation> {
        self.planners.sessions.iter_mut().map(|session| &mut session.conversation).collect()
    }

    fn add_conversation(&mut self, conversation: Conversation) {
        self.planners.sessions.push(state::PlannerSession::new(conversation));
    }

    fn change(&self) -> Option<&Change> {
        None
    }

    fn change_mut(&mut self) -> Option<&mut Change> {
        None
    }

    fn status_edit(&self, _: &Run, event: &Event) -> Option<StatusEdit> {
        notices::status_edit(self, event)
    }

    fn ending_post(&self, run: &Run) -> Option<EndingPost> {
        let usual = common_notices::usual_ending_post(run)?;
        // A plan that goes on after its end ends again, with a new comment if it has built anything more.
        // A stop leaves the comment that says how to run the product.
        let key = match run.status() {
            RunStatus::Done if self.approvals > 1 => format!("{}:{}", usual.key, self.approvals),
            RunStatus::Blocked | RunStatus::Failed if self.approvals > 0 => {
                format!("{}:{}:stopped", usual.key, self.approvals)
            }
            _ => usual.key,
        };
        Some(EndingPost { key, ..usual })
    }

    fn observe(&mut self, event: &Event, _: &Approvals) {
        events::observe(self, event);
    }

    fn writes_after(&self, run: &Run, event: &Event) -> Vec<Write> {
        match event {
            Event::Plan(event) => notices::writes_after(run, self, event),
            _ => Vec::new(),
        }
    }

    fn comment(&self, run: &Run, kind: CommentKind) -> Text {
        if is_a_threat_model(run) {
            common_notices::usual_comment(run, kind)
        } else {
            notices::comment(run, self, kind)
        }
    }

    fn waits_for_people(&self, run: &Run) -> bool {
        if self.is_busy() || run.lifecycle.outage.is_some() {
            return false;
        }
        // With no task at work, those that are left wait for people.
        run.is_waiting() || self.approved.is_some()
    }
}
