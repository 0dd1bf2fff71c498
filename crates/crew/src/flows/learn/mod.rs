//! The `reflect` and `learn` flows. Neither agent changes anything: each hands in what a person then decides on, and
//! nothing that it cannot point to in a log.

pub mod following;
pub mod messages;
mod proposing;
mod reflecting;
pub mod signals;
#[cfg(test)]
mod tests;

use forgecrew_domain::ids::RunId;
use forgecrew_domain::learning::{Hypothesis, Proposal, guidance_file};
use forgecrew_domain::roles;
use forgecrew_domain::roles::Agent;
use forgecrew_domain::text::Text;
use serde::{Deserialize, Serialize};

pub use self::proposing::LearnState;
pub use self::reflecting::ReflectState;
use super::{CountsTowardsTheCap, FlowSpec, FlowState, FollowsItsThread};
use crate::agent::AgentEvent;
use crate::agent::results::success;
use crate::run::notices::{self, CommentKind, EndingPost};
use crate::run::view::RunView;
use crate::step::{Stage, record, record_all};
use crate::{Render, Run};

pub(super) static SPEC: FlowSpec = FlowSpec {
    only_reads: true,
    is_retrospective: true,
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
    counts_towards_the_cap: CountsTowardsTheCap::OnceItHasSpent,
};

const LONGEST_SENTENCE: usize = 500;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum LearnEvent {
    Hypothesised { hypotheses: Vec<Hypothesis> },
    Proposed(Proposal),
}

impl LearnEvent {
    pub(crate) fn apply_to(self, run: &mut Run) {
        match (self, &mut run.flow) {
            (Self::Hypothesised { hypotheses }, FlowState::Reflect(state)) => state.hypotheses = Some(hypotheses),
            (Self::Proposed(proposal), FlowState::Learn(state)) => state.proposal = Some(proposal),
            _ => {}
        }
    }
}

impl Run {
    /// What the psychologist has handed in.
    pub fn hypotheses(&self) -> Option<&[Hypothesis]> {
        let FlowState::Reflect(state) = &self.flow else { return None };
        state.hypotheses.as_deref()
    }

    /// What anamnesis has handed in.
    pub fn proposal(&self) -> Option<&Proposal> {
        let FlowState::Learn(state) = &self.flow else { return None };
        state.proposal.as_ref()
    }
}

/// The agents that can be given instructions by anamnesis.
pub(crate) fn teachable_agents() -> Vec<Agent> {
    let all = roles::ROLES.iter().map(|role| role.agent);
    all.filter(|agent| !matches!(agent, Agent::Psychologist | Agent::Anamnesis)).collect()
}

/// Records what the agent handed in, or else tells it what is wrong with that.
fn take_or_refuse(agent: Agent, validated: Result<LearnEvent, Text>) -> Stage {
    match validated {
        Ok(event) => record_all([event.into(), success(agent, messages::Taken)]),
        Err(output) => record(AgentEvent::ToolFinished { agent, output, is_error: true }),
    }
}

/// On one line, so that it cannot pass for more than one item of a list.
fn one_sentence(field: &str, text: &str) -> Result<Text, Text> {
    let words: Vec<_> =
        text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty()).collect();
    let text = words.join(" ");
    match text.chars().count() {
        1..=LONGEST_SENTENCE => Ok(text.into()),
        _ => Err(messages::BadLength { field, most: LONGEST_SENTENCE }.render()),
    }
}

fn one_of(agents: &[Agent], name: &str) -> Result<Agent, Text> {
    roles::named(name).filter(|agent| agents.contains(agent)).ok_or_else(|| messages::NoSuchAgent { agents }.render())
}

/// When nobody has asked, a retrospective speaks only if it has found something.
fn ending_post(run: &Run, has_found_something: bool, would_be_silent: bool) -> Option<EndingPost> {
    if would_be_silent && !has_found_something {
        return None;
    }
    Some(EndingPost { key: format!("end:{}", run.start.run), notifies: !run.start.task.automatic })
}

fn comment(run: &Run, kind: CommentKind) -> Text {
    match kind {
        CommentKind::Card if run.proposal().is_some() => {
            messages::ProposalCard(RunView::of(run)).render_in(run.locale())
        }
        CommentKind::Ending => messages::EndingComment(RunView::of(run)).render_in(run.locale()),
        CommentKind::Card | CommentKind::Status => notices::usual_comment(run, kind),
    }
}

/// What a retrospective has found, as the templates read it.
#[derive(Serialize)]
pub struct LearningView<'a> {
    subject: Option<&'a RunId>,
    is_deep: bool,
    hypotheses: Option<&'a [Hypothesis]>,
    /// The events that the hypotheses point to.
    cited: Vec<&'a (i64, Text)>,
    proposal: Option<&'a Proposal>,
    /// The file to which the proposal adds a line.
    file: Option<String>,
}

impl<'a> LearningView<'a> {
    pub(crate) fn of(run: &'a Run) -> Option<Self> {
        if !run.spec().is_retrospective {
            return None;
        }
        let digest = run.prepared.as_ref().and_then(|prepared| prepared.memory.run_digest.as_ref());
        let is_cited = |number: &i64| run.hypotheses().into_iter().flatten().any(|it| it.events.contains(number));
        Some(Self {
            subject: run.start.subject.as_ref(),
            is_deep: digest.is_some_and(|digest| digest.is_deep),
            hypotheses: run.hypotheses(),
            cited: digest
                .into_iter()
                .flat_map(|digest| &digest.events)
                .filter(|(number, _)| is_cited(number))
                .collect(),
            proposal: run.proposal(),
            file: run.proposal().map(|proposal| guidance_file(proposal.agent.name())),
        })
    }
}
