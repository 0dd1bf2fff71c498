//! The `reflect` flow: the psychologist looks at one finished run.

use std::collections::BTreeSet;
use std::ops::ControlFlow::Continue;

use forgecrew_domain::learning::{Hypothesis, RunDigest};
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::{Prepared, RunStart};
use forgecrew_domain::text::Text;

use super::{LearnEvent, messages, one_of, one_sentence, take_or_refuse};
use crate::agent::Conversation;
use crate::agent::context::{PromptFacts, Prompts};
use crate::agent::tools::HypothesisArguments;
use crate::agent::turns::{HandIn, let_it_work};
use crate::flows::Flow;
use crate::gating::Change;
use crate::run::notices::{self, CommentKind, EndingPost, StatusEdit};
use crate::run::view::Phase;
use crate::step::{Stage, prepare};
use crate::{Event, Render, Run};

const MOST_HYPOTHESES: usize = 3;
const MOST_UNKNOWN_EVENTS_NAMED: usize = 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReflectState {
    psychologist: Option<Conversation>,
    pub(super) hypotheses: Option<Vec<Hypothesis>>,
}

impl ReflectState {
    pub(crate) fn new(_: &RunStart) -> Self {
        Self { psychologist: None, hypotheses: None }
    }
}

impl Flow for ReflectState {
    fn story(&self, run: &Run) -> Stage {
        let prepared = prepare(run)?;
        let Some(digest) = &prepared.memory.run_digest else { return Continue(()) };
        if digest.events.is_empty() || self.hypotheses.is_some() {
            return Continue(());
        }
        match let_it_work(run, prepared, Agent::Psychologist)? {
            HandIn::Hypotheses(written) => take_or_refuse(Agent::Psychologist, validate(run, digest, written)),
            other => other.end_the_run(run),
        }
    }

    fn phase(&self, _: &Run, _: &Prepared) -> Phase {
        Phase::LookingBack
    }

    fn agents(&self, _: &Run) -> Vec<Agent> {
        vec![Agent::Psychologist]
    }

    fn prompts(&self, _: Agent, facts: &PromptFacts) -> Option<Prompts> {
        Some(Prompts::new(messages::PsychologistSystem(facts), messages::PsychologistTask(facts)))
    }

    fn conversations(&self) -> Vec<&Conversation> {
        Vec::from_iter(&self.psychologist)
    }

    fn conversations_mut(&mut self) -> Vec<&mut Conversation> {
        Vec::from_iter(&mut self.psychologist)
    }

    fn add_conversation(&mut self, conversation: Conversation) {
        self.psychologist = Some(conversation);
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
        let has_found_something = self.hypotheses.as_ref().is_some_and(|all| !all.is_empty());
        super::ending_post(run, has_found_something, run.start.task.automatic)
    }

    fn comment(&self, run: &Run, kind: CommentKind) -> Text {
        super::comment(run, kind)
    }
}

fn validate(run: &Run, digest: &RunDigest, written: Vec<HypothesisArguments>) -> Result<LearnEvent, Text> {
    if written.len() > MOST_HYPOTHESES {
        return Err(messages::TooManyHypotheses { most: MOST_HYPOTHESES }.render());
    }
    let mut hypotheses = Vec::new();
    for (number, hypothesis) in (1..).zip(written) {
        let events = Vec::from_iter(BTreeSet::from_iter(hypothesis.events));
        let is_unknown = |event: &i64| digest.events.iter().all(|(known, _)| known != event);
        let unknown: Vec<_> = events.iter().copied().filter(is_unknown).take(MOST_UNKNOWN_EVENTS_NAMED).collect();
        if events.is_empty() || !unknown.is_empty() {
            return Err(messages::NoSuchEvent { number, unknown }.render());
        }
        hypotheses.push(Hypothesis {
            id: format!("{}-{number}", run.start.run),
            agent: one_of(&digest.agents, &hypothesis.agent)?,
            claim: one_sentence("claim", &hypothesis.claim)?,
            advice: one_sentence("advice", &hypothesis.advice)?,
            events,
        });
    }
    Ok(LearnEvent::Hypothesised { hypotheses })
}
