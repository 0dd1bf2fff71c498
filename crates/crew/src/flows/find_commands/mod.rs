//! The `find_commands` flow: the search for a repository's commands with no fix around it, for `init` and
//! `doctor --repo`. Its tests are those of `command_search`.

use std::ops::ControlFlow::Continue;

use forgecrew_domain::failure::Origin;
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::{Prepared, RunStart};
use forgecrew_domain::write::Write;

use super::{CountsTowardsTheCap, Flow, FlowSpec, FollowsItsThread};
use crate::agent::Conversation;
use crate::agent::context::{PromptFacts, Prompts};
use crate::command_search::{self, messages};
use crate::event::AgentEvent;
use crate::gating::Change;
use crate::run::notices::{self, EndingPost, StatusEdit};
use crate::run::view::Phase;
use crate::step::{Stage, prepare, record};
use crate::{Event, Render, Run};

pub(super) static SPEC: FlowSpec = FlowSpec {
    only_reads: false,
    is_retrospective: false,
    holds_the_thread: false,
    takes_comments: false,
    opens_pull_requests: false,
    works_while_it_waits: false,
    speaks_in_its_thread: true,
    writes_to_a_local_repository: false,
    works_on_the_side: true,
    runs_the_gates: false,
    can_do_without_a_model: false,
    follows_its_thread: FollowsItsThread::Never,
    counts_towards_the_cap: CountsTowardsTheCap::Always,
};

/// All of its state is in `Run::command_search`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FindCommandsState;

impl FindCommandsState {
    pub(super) fn new(_: &RunStart) -> Self {
        Self
    }
}

impl Flow for FindCommandsState {
    fn story(&self, run: &Run) -> Stage {
        if run.command_search.is_over {
            return Continue(());
        }
        command_search::search_if_needed(run, prepare(run)?)?;
        record(run.blocked(Origin::Code, messages::NothingToFind))
    }

    fn phase(&self, _: &Run, _: &Prepared) -> Phase {
        Phase::FindingCommands
    }

    fn agents(&self, _: &Run) -> Vec<Agent> {
        vec![Agent::SetupEngineer]
    }

    fn prompts(&self, _: Agent, _: &PromptFacts) -> Option<Prompts> {
        None
    }

    fn conversations(&self) -> Vec<&Conversation> {
        Vec::new()
    }

    fn conversations_mut(&mut self) -> Vec<&mut Conversation> {
        Vec::new()
    }

    fn add_conversation(&mut self, _: Conversation) {}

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

    fn writes_after(&self, run: &Run, event: &Event) -> Vec<Write> {
        let Event::Agent(AgentEvent::AgentStarted { .. }) = event else { return Vec::new() };
        vec![Write::comment(format!("search:{}", run.start.run), messages::SearchBegan.render_in(run.locale()), None)]
    }
}
