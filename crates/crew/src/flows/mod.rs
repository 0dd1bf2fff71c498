//! The kinds of run. Each has a folder with its spec, its state, its story, its messages and its tests.
//! Code outside those folders asks the spec, and not the kind.

pub mod ask;
pub mod chore;
pub mod find_commands;
pub mod fix;
pub mod learn;
pub mod listen;
pub mod plan;
pub mod review;

use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::{Prepared, RunKind, RunStart};
use forgecrew_domain::text::Text;
use forgecrew_domain::write::Write;

use crate::agent::Conversation;
use crate::agent::context::{PromptFacts, Prompts};
use crate::gating::Change;
use crate::run::Approvals;
use crate::run::notices::{self, CommentKind, EndingPost, StatusEdit};
use crate::run::view::Phase;
use crate::step::{Stage, Step};
use crate::{Event, Run};

/// What the rest of the program needs to know about a kind of run.
/// It has no default, so a new kind has to answer each question.
#[derive(Debug)]
pub struct FlowSpec {
    /// Its agents only read, so it needs no sandbox.
    pub only_reads: bool,
    /// It studies runs that are over.
    pub is_retrospective: bool,
    /// A thread has at most one such run under way, and that can go on after a stop.
    pub holds_the_thread: bool,
    /// People's comments and answers reach it while it is under way.
    pub takes_comments: bool,
    pub opens_pull_requests: bool,
    /// Its agents go on while a card or a question waits.
    pub works_while_it_waits: bool,
    pub speaks_in_its_thread: bool,
    /// With no thread, it still has something for a repository on disk, such as checks.
    /// A terminal shows the log itself.
    pub writes_to_a_local_repository: bool,
    /// It can have a card beside that of the thread's fix, plan or review.
    pub works_on_the_side: bool,
    pub runs_the_gates: bool,
    /// Its agents are only the gates' reviewers, and the other gates run without them.
    pub can_do_without_a_model: bool,
    pub follows_its_thread: FollowsItsThread,
    pub counts_towards_the_cap: CountsTowardsTheCap,
}

/// For how long a run is told that its thread has been closed, reopened or put on hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FollowsItsThread {
    Always,
    UntilDone,
    WhileUnderWay,
    Never,
}

/// The operator's cap on a thread's runs guards against spend.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CountsTowardsTheCap {
    Always,
    OnceItHasSpent,
    Never,
}

impl FlowSpec {
    pub fn of(kind: RunKind) -> &'static Self {
        match kind {
            RunKind::Ask => &ask::SPEC,
            RunKind::Listen => &listen::SPEC,
            RunKind::Fix => &fix::SPEC,
            RunKind::Review => &review::SPEC,
            RunKind::Chore => &chore::SPEC,
            RunKind::FindCommands => &find_commands::SPEC,
            RunKind::Plan => &plan::SPEC,
            RunKind::ThreatModel => &plan::THREAT_MODEL_SPEC,
            RunKind::Reflect | RunKind::Learn => &learn::SPEC,
        }
    }
}

macro_rules! flow_states {
    ($($kind:ident($state:ty)),* $(,)?) => {
        /// The part of a run's state that only its kind has.
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub enum FlowState {
            $( $kind(Box<$state>), )*
        }

        impl FlowState {
            pub(crate) fn new(start: &RunStart) -> Self {
                match start.kind {
                    $( RunKind::$kind => Self::$kind(Box::new(<$state>::new(start))), )*
                }
            }

            pub(crate) fn as_flow(&self) -> &dyn Flow {
                match self {
                    $( Self::$kind(state) => &**state, )*
                }
            }

            pub(crate) fn as_flow_mut(&mut self) -> &mut dyn Flow {
                match self {
                    $( Self::$kind(state) => &mut **state, )*
                }
            }
        }
    };
}

flow_states! {
    Ask(ask::AskState),
    Listen(listen::ListenState),
    Fix(fix::FixState),
    Review(review::ReviewState),
    Chore(chore::ChoreState),
    FindCommands(find_commands::FindCommandsState),
    Plan(plan::PlanState),
    ThreatModel(plan::PlanState),
    Reflect(learn::ReflectState),
    Learn(learn::LearnState),
}

/// What a kind of run does. Its state implements this.
pub(crate) trait Flow {
    /// Reads from top to bottom as what the run does.
    /// It breaks with the next step, and the run is done when it goes on.
    fn story(&self, run: &Run) -> Stage;

    fn phase(&self, run: &Run, prepared: &Prepared) -> Phase;

    /// All agents that may work in the run. The first does the main work.
    fn agents(&self, run: &Run) -> Vec<Agent>;

    /// `None` for an agent that is not this flow's own.
    /// Reviewers belong to the gates, and the setup engineer to `command_search`.
    fn prompts(&self, agent: Agent, facts: &PromptFacts) -> Option<Prompts>;

    /// The conversations of its own agents.
    fn conversations(&self) -> Vec<&Conversation>;
    fn conversations_mut(&mut self) -> Vec<&mut Conversation>;
    fn add_conversation(&mut self, conversation: Conversation);

    /// The files that it works on or judges, if it has any.
    fn change(&self) -> Option<&Change>;
    fn change_mut(&mut self) -> Option<&mut Change>;

    /// `None` if the event does not change the status comment. `run` has the event applied.
    fn status_edit(&self, run: &Run, event: &Event) -> Option<StatusEdit>;

    /// `None` if its end is not worth a comment.
    fn ending_post(&self, run: &Run) -> Option<EndingPost>;

    /// Sees every event before it is folded, for what the events of other families mean to this flow.
    fn observe(&mut self, _event: &Event, _approvals: &Approvals) {}

    /// What an event causes on the forge, besides what it does in any run. `run` has the event applied.
    fn writes_after(&self, _run: &Run, _event: &Event) -> Vec<Write> {
        Vec::new()
    }

    fn comment(&self, run: &Run, kind: CommentKind) -> Text {
        notices::usual_comment(run, kind)
    }

    fn waits_for_people(&self, run: &Run) -> bool {
        run.is_waiting()
    }

    fn next_after_the_end(&self, _run: &Run) -> Step {
        Step::Finish
    }
}
