//! The `learn` flow: anamnesis looks across runs, and proposes one more line for an agent's instructions.

use std::collections::BTreeSet;
use std::ops::ControlFlow::{Break, Continue};

use forgecrew_domain::action::Action;
use forgecrew_domain::chore::Chore;
use forgecrew_domain::learning::{Observation, Proposal, RepoHistory};
use forgecrew_domain::plan::USUAL_PARALLELISM;
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::{Prepared, RunStart, RunStatus};
use forgecrew_domain::terms::Gist;
use forgecrew_domain::text::Text;

use super::{LearnEvent, messages, one_of, one_sentence, take_or_refuse, teachable_agents};
use crate::agent::Conversation;
use crate::agent::context::{PromptFacts, Prompts};
use crate::agent::tools::{ProposalArguments, ProposedChange};
use crate::agent::turns::{HandIn, let_it_work};
use crate::event::LifecycleEvent;
use crate::flows::Flow;
use crate::flows::chore::ChoreProgress;
use crate::gating::Change;
use crate::run::notices::{self, CommentKind, EndingPost, StatusEdit};
use crate::run::view::Phase;
use crate::step::{Stage, Step, prepare, record};
use crate::{Event, Render, Run};

const MOST_DEVELOPERS: u32 = 8;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LearnState {
    anamnesis: Option<Conversation>,
    pub(super) proposal: Option<Proposal>,
    pub(crate) pull_request: ChoreProgress,
}

impl LearnState {
    pub(crate) fn new(_: &RunStart) -> Self {
        Self { anamnesis: None, proposal: None, pull_request: ChoreProgress::default() }
    }

    fn offer(&self, run: &Run, proposal: &Proposal) -> Stage {
        let action = Action::Chore { chore: Chore::Instruct(proposal.clone().into()) };
        // A refusal is as good an end as a pull request.
        if self.pull_request.is_done || run.approvals.denial_of(&action).is_some() {
            return Continue(());
        }
        Break(Step::Act(action))
    }
}

impl Flow for LearnState {
    fn story(&self, run: &Run) -> Stage {
        let prepared = prepare(run)?;
        if let Some(proposal) = &self.proposal {
            return self.offer(run, proposal);
        }
        let Some(history) = &prepared.memory.repo_history else { return Continue(()) };
        match let_it_work(run, prepared, Agent::Anamnesis)? {
            HandIn::Proposal(written) => {
                take_or_refuse(Agent::Anamnesis, validate(prepared, history, written).map(LearnEvent::Proposed))
            }
            HandIn::Report(report) => record(LifecycleEvent::answered(report.summary.into())),
            other => other.end_the_run(run),
        }
    }

    fn phase(&self, _: &Run, _: &Prepared) -> Phase {
        Phase::LookingBack
    }

    fn agents(&self, _: &Run) -> Vec<Agent> {
        vec![Agent::Anamnesis]
    }

    fn prompts(&self, _: Agent, facts: &PromptFacts) -> Option<Prompts> {
        Some(Prompts::new(messages::AnamnesisSystem(facts), messages::AnamnesisTask(facts)))
    }

    fn conversations(&self) -> Vec<&Conversation> {
        Vec::from_iter(&self.anamnesis)
    }

    fn conversations_mut(&mut self) -> Vec<&mut Conversation> {
        Vec::from_iter(&mut self.anamnesis)
    }

    fn add_conversation(&mut self, conversation: Conversation) {
        self.anamnesis = Some(conversation);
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
        // A refused proposal's card says enough.
        let would_be_silent =
            if self.proposal.is_some() { run.status() == RunStatus::Done } else { run.start.task.automatic };
        super::ending_post(run, self.pull_request.report.is_some(), would_be_silent)
    }

    fn comment(&self, run: &Run, kind: CommentKind) -> Text {
        super::comment(run, kind)
    }
}

fn validate(prepared: &Prepared, history: &RepoHistory, written: ProposalArguments) -> Result<Proposal, Text> {
    let observations = cited_observations(history, &written.observations)?;
    let (agent, instruction, parallelism) = match written.change {
        ProposedChange::Parallelism { developers } => {
            check_parallelism(developers, &observations)?;
            if history.earlier.iter().any(|earlier| earlier.parallelism == Some(developers)) {
                return Err(messages::ProposedBefore.render());
            }
            (Agent::DevLead, messages::ParallelismInstruction { developers }.render(), Some(developers))
        }
        ProposedChange::Instruction { agent, instruction } => {
            let agent = one_of(&teachable_agents(), &agent)?;
            let instruction = one_sentence("instruction", &instruction)?;
            if is_known(&instruction, agent, prepared, history) {
                return Err(messages::ProposedBefore.render());
            }
            (agent, instruction, None)
        }
    };
    Ok(Proposal { agent, instruction, why: one_sentence("why", &written.why)?, observations, parallelism })
}

/// All have to exist, and to come from two runs or more.
fn cited_observations(history: &RepoHistory, ids: &[String]) -> Result<Vec<Observation>, Text> {
    let cited = BTreeSet::from_iter(ids.iter().map(|id| id.trim().trim_matches(['[', ']'])));
    let observations: Vec<_> =
        history.observations.iter().filter(|it| cited.contains(it.id.as_str())).cloned().collect();
    let runs = BTreeSet::from_iter(observations.iter().map(|it| &it.run));
    if observations.len() < cited.len() || runs.len() < 2 {
        return Err(messages::BadObservations.render());
    }
    Ok(observations)
}

/// It has to be more than any of the cited plans had.
fn check_parallelism(developers: u32, observations: &[Observation]) -> Result<(), Text> {
    let of_each_plan: Option<Vec<_>> = observations.iter().map(|it| it.parallelism).collect();
    let had = of_each_plan.map(|all| all.into_iter().fold(USUAL_PARALLELISM, u32::max));
    if had.is_some_and(|had| (had + 1..=MOST_DEVELOPERS).contains(&developers)) {
        return Ok(());
    }
    Err(messages::BadParallelism { had, most: MOST_DEVELOPERS }.render())
}

/// Whether much the same has been proposed before, or stands in the agent's file.
fn is_known(instruction: &str, agent: Agent, prepared: &Prepared, history: &RepoHistory) -> bool {
    let gist = Gist::of(instruction);
    let in_its_file =
        prepared.memory.guidance.iter().filter(|(owner, _)| *owner == agent).flat_map(|(_, text)| text.lines());
    let proposed = history.earlier.iter().map(|earlier| earlier.instruction.as_str());
    proposed.chain(in_its_file).any(|known| gist.is_like(&Gist::of(known)))
}
