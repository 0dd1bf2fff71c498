//! The `reflect` and `learn` flows. Neither agent changes anything: each hands in what a person then decides on, and
//! nothing that it cannot point to in a log.

pub mod signals;

use std::collections::BTreeSet;
use std::ops::ControlFlow::{Break, Continue};

use serde_json::{Value, json};

use super::harness::{self, Progress};
use super::stages::{self, Stage, record};
use super::templates::render;
use super::{Run, Step};
use forgecrew_domain::action::Action;
use forgecrew_domain::chore::Chore;
use forgecrew_domain::event::{Agent, Event};
use forgecrew_domain::learning::{Hypothesis, Proposal, RepoHistory, RunDigest};
use forgecrew_domain::plan::{USUAL_PARALLELISM, roles};
use forgecrew_domain::run::{Ending, Prepared, RunKind};
use forgecrew_domain::terms::Gist;
use forgecrew_domain::text::Text;
use forgecrew_domain::tool::{HypothesisArguments, ProposalArguments, Tool};

const MOST_HYPOTHESES: usize = 3;
const LONGEST_SENTENCE: usize = 500;
const MOST_DEVELOPERS: u32 = 8;

pub fn next(run: &Run, prepared: &Prepared) -> Step {
    stages::step_of(if run.start.kind == RunKind::Reflect { reflect(run, prepared) } else { learn(run, prepared) })
}

fn reflect(run: &Run, prepared: &Prepared) -> Stage {
    let case = prepared.memory.case.as_ref().filter(|it| !it.events.is_empty() && run.hypotheses.is_none());
    let (agent, Some(case)) = (Agent::Psychologist, case) else { return Continue(()) };
    match harness::next(run, prepared, agent) {
        Progress::Finding(Tool::SubmitHypotheses { hypotheses }) => {
            hand_in(agent, vet_hypotheses(run, case, hypotheses).map(|hypotheses| Event::Hypothesised { hypotheses }))
        }
        progress => Break(progress.into_step(run)),
    }
}

fn learn(run: &Run, prepared: &Prepared) -> Stage {
    if let Some(proposal) = &run.proposal {
        let action = Action::Chore { chore: Chore::Instruct(proposal.clone().into()) };
        // A refusal is as good an end as a pull request.
        return if run.is_chore_done || run.denial_of(&action).is_some() {
            Continue(())
        } else {
            Break(Step::Act(action))
        };
    }
    let repo_history = prepared.memory.repo_history.as_ref();
    let (agent, Some(repo_history)) = (Agent::Anamnesis, repo_history) else { return Continue(()) };
    match harness::next(run, prepared, agent) {
        Progress::Finding(Tool::Propose(draft)) => {
            hand_in(agent, vet_proposal(prepared, repo_history, draft).map(Event::Proposed))
        }
        Progress::Done { summary, .. } => record([Event::RunEnded(Ending::Done { answer: Some(summary.into()) })]),
        progress => Break(progress.into_step(run)),
    }
}

fn hand_in(agent: Agent, vetted: Result<Event, Text>) -> Stage {
    match vetted {
        Ok(event) => record([event, Event::ToolFinished { agent, output: note("taken", json!({})), is_error: false }]),
        Err(output) => record([Event::ToolFinished { agent, output, is_error: true }]),
    }
}

fn note(name: &str, facts: Value) -> Text {
    render(&format!("prompts/learning#{name}"), facts)
}

/// On one line, so that it cannot pass for more than one item of a list.
fn sentence(field: &str, text: &str) -> Result<Text, Text> {
    let text = text
        .split(|c: char| c.is_whitespace() || c.is_control())
        .filter(|it| !it.is_empty())
        .collect::<Vec<_>>()
        .join(" ");
    match text.chars().count() {
        1..=LONGEST_SENTENCE => Ok(text.into()),
        _ => Err(note("bad_length", json!({ "field": field, "most": LONGEST_SENTENCE }))),
    }
}

fn one_of(agents: &[Agent], name: &str) -> Result<Agent, Text> {
    roles::named(name)
        .filter(|it| agents.contains(it))
        .ok_or_else(|| note("no_such_agent", json!({ "agents": agents })))
}

fn vet_hypotheses(run: &Run, case: &RunDigest, guesses: Vec<HypothesisArguments>) -> Result<Vec<Hypothesis>, Text> {
    if guesses.len() > MOST_HYPOTHESES {
        return Err(note("too_many", json!({ "most": MOST_HYPOTHESES })));
    }
    let validate = |(number, guess): (usize, HypothesisArguments)| {
        let events = Vec::from_iter(BTreeSet::from_iter(guess.events));
        let unknown: Vec<_> =
            events.iter().filter(|it| case.events.iter().all(|(seq, _)| seq != *it)).take(20).collect();
        if events.is_empty() || !unknown.is_empty() {
            return Err(note("no_such_event", json!({ "number": number, "unknown": unknown })));
        }
        Ok(Hypothesis {
            id: format!("{}-{number}", run.start.run),
            agent: one_of(&case.agents, &guess.agent)?,
            claim: sentence("claim", &guess.claim)?,
            advice: sentence("advice", &guess.advice)?,
            events,
        })
    };
    (1..).zip(guesses).map(validate).collect()
}

fn vet_proposal(prepared: &Prepared, repo_history: &RepoHistory, draft: ProposalArguments) -> Result<Proposal, Text> {
    let cited = BTreeSet::from_iter(draft.observations.iter().map(|id| id.trim().trim_matches(['[', ']'])));
    let observations: Vec<_> =
        repo_history.observations.iter().filter(|it| cited.contains(it.id.as_str())).cloned().collect();
    if observations.len() < cited.len() || BTreeSet::from_iter(observations.iter().map(|it| &it.run)).len() < 2 {
        return Err(note("bad_clues", json!({})));
    }
    let (agent, instruction) = match draft.developers {
        Some(developers) => {
            let had: Option<Vec<_>> = observations.iter().map(|it| it.parallelism).collect();
            let had = had.map(|all| all.into_iter().fold(USUAL_PARALLELISM, u32::max));
            if !had.is_some_and(|had| (had + 1..=MOST_DEVELOPERS).contains(&developers)) {
                return Err(note("bad_parallelism", json!({ "had": had, "most": MOST_DEVELOPERS })));
            }
            (Agent::DevLead, note("parallelism", json!({ "developers": developers })))
        }
        None => (
            one_of(&taught(), &draft.agent.unwrap_or_default())?,
            sentence("instruction", &draft.instruction.unwrap_or_default())?,
        ),
    };
    let gist = Gist::of(&instruction);
    let is_the_same = |it: &Proposal| match draft.developers {
        Some(_) => it.parallelism == draft.developers,
        None => gist.is_like(&Gist::of(&it.instruction)),
    };
    let mut in_its_file =
        prepared.memory.guidance.iter().filter(|(it, _)| *it == agent).flat_map(|(_, text)| text.lines());
    if repo_history.earlier.iter().any(is_the_same)
        || (draft.developers.is_none() && in_its_file.any(|it| gist.is_like(&Gist::of(it))))
    {
        return Err(note("repeated", json!({})));
    }
    Ok(Proposal { agent, instruction, why: sentence("why", &draft.why)?, observations, parallelism: draft.developers })
}

/// The agents that can be given instructions by anamnesis.
pub fn taught() -> Vec<Agent> {
    roles::ROLES
        .iter()
        .map(|role| role.agent)
        .filter(|it| !matches!(it, Agent::Psychologist | Agent::Anamnesis))
        .collect()
}
