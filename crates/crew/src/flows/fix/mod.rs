//! The `fix` flow: set up, let the developer work, put its commit through the gates, publish it.
//! Each round on its pull request goes the same way. Start reading at `story.rs`.

pub mod description;
mod events;
pub mod inbox;
pub mod messages;
pub mod naming;
pub(crate) mod notices;
mod publishing;
pub(crate) mod rounds;
pub(crate) mod stacking;
mod state;
mod story;
#[cfg(test)]
mod tests;
pub(crate) mod view;

use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::Prepared;
use forgecrew_domain::write::Write;

pub use self::events::FixEvent;
pub use self::state::{Corrections, Draft, FixState, Published, PullRequest, Rounds};
use self::story::Fix;
use super::{CountsTowardsTheCap, Flow, FlowSpec, FollowsItsThread};
use crate::agent::Conversation;
use crate::agent::context::{PromptFacts, Prompts};
use crate::gating::{self, BaseTests, Change, Gating, panel};
use crate::run::Approvals;
use crate::run::notices::{EndingPost, StatusEdit};
use crate::run::view::Phase;
use crate::step::{Stage, Step, prepare};
use crate::{Event, Run};

pub(super) static SPEC: FlowSpec = FlowSpec {
    only_reads: false,
    is_retrospective: false,
    holds_the_thread: true,
    takes_comments: true,
    opens_pull_requests: true,
    works_while_it_waits: false,
    speaks_in_its_thread: true,
    writes_to_a_local_repository: true,
    works_on_the_side: false,
    runs_the_gates: true,
    can_do_without_a_model: false,
    follows_its_thread: FollowsItsThread::Always,
    counts_towards_the_cap: CountsTowardsTheCap::Always,
};

impl Flow for FixState {
    fn story(&self, run: &Run) -> Stage {
        rounds::begin(run, self)?;
        let prepared = prepare(run)?;
        Fix { run, prepared, state: self }.story()
    }

    fn phase(&self, run: &Run, prepared: &Prepared) -> Phase {
        if self.rounds.must_gather {
            return Phase::Preparing;
        }
        if let Some(candidate) = &self.change.candidate {
            return Gating { run, prepared, candidate }.phase();
        }
        if gating::is_setting_up(run, prepared) {
            return Phase::SettingUp;
        }
        if self.is_time_to_test_the_base(run, prepared) { Phase::TestingTheBase } else { Phase::Developing }
    }

    fn agents(&self, run: &Run) -> Vec<Agent> {
        [run.author()].into_iter().chain(panel::REVIEWERS).chain([Agent::SetupEngineer]).collect()
    }

    fn prompts(&self, agent: Agent, facts: &PromptFacts) -> Option<Prompts> {
        match agent {
            Agent::Developer => Some(Prompts::new(messages::DeveloperSystem(facts), messages::DeveloperTask(facts))),
            Agent::InfraEngineer => {
                Some(Prompts::new(messages::InfraEngineerSystem(facts), messages::InfraEngineerTask(facts)))
            }
            Agent::AcceptanceTester => {
                Some(Prompts::new(messages::AcceptanceTesterSystem(facts), messages::AcceptanceTesterTask(facts)))
            }
            _ => None,
        }
    }

    fn conversations(&self) -> Vec<&Conversation> {
        Vec::from_iter(&self.draft.developer)
    }

    fn conversations_mut(&mut self) -> Vec<&mut Conversation> {
        Vec::from_iter(&mut self.draft.developer)
    }

    fn add_conversation(&mut self, conversation: Conversation) {
        self.draft.developer = Some(conversation);
        // Its first prompt tells of the round.
        self.rounds.progress.is_briefed = true;
    }

    fn change(&self) -> Option<&Change> {
        Some(&self.change)
    }

    fn change_mut(&mut self) -> Option<&mut Change> {
        Some(&mut self.change)
    }

    fn status_edit(&self, run: &Run, event: &Event) -> Option<StatusEdit> {
        notices::status_edit(run, self, event)
    }

    fn ending_post(&self, run: &Run) -> Option<EndingPost> {
        notices::ending_post(run, self)
    }

    fn observe(&mut self, event: &Event, approvals: &Approvals) {
        events::observe(self, event, approvals);
    }

    fn writes_after(&self, run: &Run, event: &Event) -> Vec<Write> {
        notices::writes_after(run, self, event)
    }

    fn next_after_the_end(&self, run: &Run) -> Step {
        rounds::after_the_end(run, self)
    }
}

impl FixState {
    /// In a monorepo it is not known yet which suites will matter.
    fn is_time_to_test_the_base(&self, run: &Run, prepared: &Prepared) -> bool {
        self.change.base_tests == BaseTests::NotStarted && !prepared.settings.is_a_monorepo() && run.can_test_the_base()
    }
}
