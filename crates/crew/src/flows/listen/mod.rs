//! The `listen` flow: the guide reads one message in plain words. It answers, or names the work that the writer asks
//! for. That work is then asked for in the writer's name, and is checked as their command would be.

#[cfg(test)]
mod tests;

use forgecrew_domain::gate::review::stated;
use forgecrew_domain::listening::{PlainMessage, UnderstoodRequest};
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::{Ending, Prepared, RunStart};
use forgecrew_domain::text::{headline, single_spaced};
use forgecrew_domain::write::Write;

use super::{CountsTowardsTheCap, Flow, FlowSpec, FollowsItsThread};
use crate::agent::Conversation;
use crate::agent::context::{PromptFacts, Prompts};
use crate::agent::tools::{self, StartWork, Tool};
use crate::agent::turns::{HandIn, let_it_work};
use crate::event::LifecycleEvent;
use crate::gating::Change;
use crate::run::notices::{self, CommentKind, EndingPost, StatusEdit};
use crate::run::view::Phase;
use crate::step::{Effect, Stage, perform, prepare, record, report_a_bug};
use crate::{Event, Run};

const LONGEST_MEANING: usize = 600;

pub(super) static SPEC: FlowSpec = FlowSpec {
    only_reads: true,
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
    // Messages have a cap of their own, so that talking never uses up a thread's runs.
    counts_towards_the_cap: CountsTowardsTheCap::Never,
};

crate::messages! {
    pub(crate) struct ListenerSystem<'a> = "prompts/listener#system" (&'a PromptFacts<'a> = crate::testing::samples::facts_of_a_listener());
    pub(crate) struct ListenerTask<'a> = "prompts/listener#task" (&'a PromptFacts<'a> = crate::testing::samples::facts_of_a_listener());
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ListenState {
    guide: Option<Conversation>,
}

impl ListenState {
    pub(super) fn new(_: &RunStart) -> Self {
        Self { guide: None }
    }

    /// One message may hold a question and a request, so both calls of the guide's last turn count.
    fn answer_and_hand_over(&self, message: &PlainMessage) -> Stage {
        let mut answer = None;
        let mut request = None;
        for open in self.guide.iter().flat_map(|guide| &guide.open_calls) {
            match tools::understood(Agent::Guide, &open.call) {
                Some(Tool::ReportDone(report)) => answer = Some(report.summary.into()),
                Some(Tool::StartWork(StartWork { work, meaning })) => {
                    let meaning = stated(meaning).map(|text| headline(&single_spaced(&text), LONGEST_MEANING).into());
                    request = Some(Box::new(UnderstoodRequest { message: message.clone(), work, meaning }));
                }
                _ => {}
            }
        }
        match request {
            Some(request) => perform(Effect::HandOver { request, answer }),
            None => record(LifecycleEvent::RunEnded(Ending::Done { answer })),
        }
    }
}

impl Flow for ListenState {
    fn story(&self, run: &Run) -> Stage {
        let Some(message) = &run.start.message else { return report_a_bug(run) };
        let prepared = prepare(run)?;
        // Where it may stay out, a plain reply could be the reason why it does.
        if let Some(answer) = self.guide.as_ref().and_then(Conversation::plain_reply)
            && message.is_addressed
        {
            return record(LifecycleEvent::answered(answer.clone()));
        }
        match let_it_work(run, prepared, Agent::Guide)? {
            HandIn::Report(_) | HandIn::Request => self.answer_and_hand_over(message),
            HandIn::Nothing => record(LifecycleEvent::done()),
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
        Some(Prompts::new(ListenerSystem(facts), ListenerTask(facts)))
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
        let is_on_a_line = run.start.message.as_ref()?.anchor.is_some();
        if is_on_a_line || !has_something_to_say(run) {
            return None;
        }
        Some(EndingPost { key: format!("end:{}", run.start.run), notifies: true })
    }

    /// A message on a line is answered there.
    fn writes_after(&self, run: &Run, event: &Event) -> Vec<Write> {
        let has_just_ended = matches!(event, Event::Lifecycle(LifecycleEvent::RunEnded(_)));
        match run.start.message.as_ref().and_then(|message| message.anchor.clone()) {
            Some(anchor) if has_just_ended && has_something_to_say(run) => {
                let text = self.comment(run, CommentKind::Ending);
                vec![Write::LineReply { key: format!("end:{}", run.start.run), anchor, text }]
            }
            _ => Vec::new(),
        }
    }
}

/// Work that it has handed over speaks for itself.
fn has_something_to_say(run: &Run) -> bool {
    run.lifecycle.ending != Some(Ending::Done { answer: None })
}
