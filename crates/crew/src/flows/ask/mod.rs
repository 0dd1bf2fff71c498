//! The `ask` flow: the guide reads the code and answers. It has no tool that changes anything.

#[cfg(test)]
mod tests;

use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::{Prepared, RunStart};

use super::{CountsTowardsTheCap, Flow, FlowSpec, FollowsItsThread};
use crate::agent::Conversation;
use crate::agent::context::{PromptFacts, Prompts};
use crate::agent::turns::{HandIn, let_it_work};
use crate::event::LifecycleEvent;
use crate::gating::Change;
use crate::run::notices::{self, EndingPost, StatusEdit};
use crate::run::view::Phase;
use crate::step::{Stage, prepare, record};
use crate::{Event, Run};

pub(super) static SPEC: FlowSpec = FlowSpec {
    only_reads: true,
    is_retrospective: false,
    holds_the_thread: false,
    takes_comments: false,
    opens_pull_requests: false,
    works_while_it_waits: false,
    speaks_in_its_thread: true,
    writes_to_a_local_repository: true,
    works_on_the_side: true,
    runs_the_gates: false,
    can_do_without_a_model: false,
    follows_its_thread: FollowsItsThread::Never,
    counts_towards_the_cap: CountsTowardsTheCap::Always,
};

crate::messages! {
    pub(crate) struct GuideSystem<'a> = "prompts/guide#system" (&'a PromptFacts<'a>);
    pub(crate) struct GuideTask<'a> = "prompts/guide#task" (&'a PromptFacts<'a>);
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AskState {
    guide: Option<Conversation>,
}

impl AskState {
    pub(super) fn new(_: &RunStart) -> Self {
        Self { guide: None }
    }
}

impl Flow for AskState {
    fn story(&self, run: &Run) -> Stage {
        let prepared = prepare(run)?;
        // A plain reply is as good an answer as a `report_done`.
        if let Some(answer) = self.guide.as_ref().and_then(Conversation::plain_reply) {
            return record(LifecycleEvent::answered(answer.clone()));
        }
        match let_it_work(run, prepared, Agent::Guide)? {
            HandIn::Report(report) => record(LifecycleEvent::answered(report.summary.into())),
            other => other.end_the_run(run),
        }
    }

    fn phase(&self, _: &Run, _: &Prepared) -> Phase {
        Phase::Answering
    }

    fn agents(&self, _: &Run) -> Vec<Agent> {
        vec![Agent::Guide]
    }

    fn prompts(&self, _: Agent, facts: &PromptFacts) -> Option<Prompts> {
        Some(Prompts::new(GuideSystem(facts), GuideTask(facts)))
    }

    fn conversations(&self) -> Vec<&Conversation> {
        Vec::from_iter(&self.guide)
    }

    fn conversations_mut(&mut self) -> Vec<&mut Conversation> {
        Vec::from_iter(&mut self.guide)
    }

    fn add_conversation(&mut self, conversation: Conversation) {
        self.guide = Some(conversation);
    }

    fn change(&self) -> Option<&Change> {
        None
    }

    fn change_mut(&mut self) -> Option<&mut Change> {
        None
    }

    fn status_edit(&self, run: &Run, event: &Event) -> Option<StatusEdit> {
        notices::status_edit_for_a_stall(run, event)
    }

    fn ending_post(&self, run: &Run) -> Option<EndingPost> {
        notices::usual_ending_post(run)
    }
}
