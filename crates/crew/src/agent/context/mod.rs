//! An agent's context, in fixed layers with a budget each: its role, the repository's instructions, a
//! map of the files, and the task.

mod facts;
mod file_map;

use forgecrew_domain::chat::Model;
use forgecrew_domain::follow::{FollowUpReason, Round};
use forgecrew_domain::language::Language;
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::{Prepared, UserComment};
use forgecrew_domain::settings::Settings;
use forgecrew_domain::text::Text;
use forgecrew_domain::thread_context::ThreadContext;

pub use self::facts::PromptFacts;
pub use self::file_map::file_map;
use super::{AgentEvent, messages};
use crate::gating::panel;
use crate::run::ReceivedComment;
use crate::step::{Stage, record, report_a_bug};
use crate::{Render, Run, command_search};

/// Low for prose and about right for code, so that estimates err on the safe side.
pub(crate) const BYTES_PER_TOKEN: u64 = 3;

/// A part of the context, with the room that it may take.
#[derive(Clone, Copy)]
pub(crate) struct Layer {
    one_byte_in: u64,
    most_bytes: u64,
}

pub(crate) const INSTRUCTIONS: Layer = Layer { one_byte_in: 10, most_bytes: 32_000 };
const MAP: Layer = Layer { one_byte_in: 20, most_bytes: 12_000 };
const ISSUE: Layer = Layer { one_byte_in: 8, most_bytes: 64_000 };
pub(crate) const COMMENTS: Layer = Layer { one_byte_in: 12, most_bytes: 32_000 };
const TEST_OUTPUT: Layer = Layer { one_byte_in: 24, most_bytes: 6_000 };
pub(crate) const ARTIFACT: Layer = Layer { one_byte_in: 6, most_bytes: 80_000 };
pub(crate) const DIFF: Layer = Layer { one_byte_in: 5, most_bytes: 120_000 };
pub(crate) const DIGEST: Layer = Layer { one_byte_in: 12, most_bytes: 12_000 };
/// With the names of the checks, this stays under 32 KiB.
const CI_LOGS: Layer = Layer { one_byte_in: 8, most_bytes: 26_000 };

impl Layer {
    pub(crate) fn bytes<'a>(self, model: impl Into<Option<&'a Model>>) -> usize {
        let window_bytes = model.into().map_or(u64::MAX, window).saturating_mul(BYTES_PER_TOKEN);
        (window_bytes / self.one_byte_in).min(self.most_bytes) as usize
    }
}

/// The tokens that a request may have.
pub(crate) fn window(model: &Model) -> u64 {
    model.context_tokens.saturating_sub(model.max_output_tokens).max(model.context_tokens / 4)
}

/// The bytes that one tool result may have.
pub fn output_limit(settings: &Settings) -> usize {
    Layer { one_byte_in: 6, most_bytes: settings.limits.output_bytes as u64 }.bytes(settings.narrowest_model())
}

/// The bytes that the logs of a round's failed checks may have together.
pub fn log_room(settings: &Settings) -> usize {
    CI_LOGS.bytes(settings.narrowest_model())
}

/// What an agent's conversation begins with.
pub(crate) struct Prompts {
    pub system: Text,
    pub task: Text,
}

impl Prompts {
    pub(crate) fn new(system: impl Render, task: impl Render) -> Self {
        Self { system: system.render(), task: task.render() }
    }
}

pub(crate) fn start<T>(agent: Agent, run: &Run, prepared: &Prepared) -> Stage<T> {
    let facts = PromptFacts::of(agent, run, prepared);
    let prompts = if agent == Agent::SetupEngineer {
        Some(command_search::prompts(run, prepared, &facts))
    } else {
        panel::prompts(agent, &facts).or_else(|| run.flow().prompts(agent, &facts))
    };
    let Some(Prompts { mut system, task }) = prompts else { return report_a_bug(run) };
    if let Some(chosen) = run.language() {
        system = format!("{system}\n\n{}", language(chosen)).into();
    }
    record(AgentEvent::AgentStarted { agent, system, task })
}

pub(crate) fn language(language: &Language) -> Text {
    messages::WriteInLanguage { tag: language, name: language.name() }.render()
}

/// These of the run's comments, as an agent reads them. Empty if there are none.
pub(crate) fn comments(run: &Run, received: &[ReceivedComment], model: Option<&Model>) -> Text {
    let is_new =
        |received: &&ReceivedComment| !run.round().is_some_and(|round| is_in_the_briefing(round, &received.comment));
    messages::Comments { comments: received.iter().filter(is_new).collect(), room: COMMENTS.bytes(model) }.render()
}

/// Those of these comments that the agent may read. The setup engineer reads only the team's.
pub(crate) fn comments_for(agent: Agent, run: &Run, received: &[ReceivedComment]) -> Text {
    let may_read = |received: &&ReceivedComment| agent != Agent::SetupEngineer || !received.comment.is_from_outside();
    let readable: Vec<_> = received.iter().filter(may_read).cloned().collect();
    comments(run, &readable, run.model_of(agent))
}

/// A comment that has started a round is one of its reasons too.
fn is_in_the_briefing(round: &Round, comment: &UserComment) -> bool {
    round.reasons.iter().any(|reason| match reason {
        FollowUpReason::Asked { by, text, .. } => *by == comment.from && text.starts_with(comment.text.as_str()),
        _ => false,
    })
}

/// What else has been said and found in the thread, without what a round's briefing has. Empty if there is nothing.
pub(crate) fn about_the_thread(run: &Run, agent: Agent) -> Text {
    let Some(prepared) = &run.prepared else { return Text::default() };
    let mut thread = prepared.thread.clone();
    if let Some(round) = run.round() {
        thread.failures.clear();
        thread.reviews.retain(|review| !is_in_the_briefing(round, review));
        thread.discussions.retain(|it| round.discussions.iter().all(|numbered| numbered.anchor != it.anchor));
    }
    if run.holds_new_comments_back() {
        // A reviewer still has to say which findings hold.
        let findings = if agent.reviews() { thread.findings } else { Vec::new() };
        thread = ThreadContext { findings, ..ThreadContext::default() };
    }
    let model = run.model_of(agent);
    let about = messages::AboutTheThread {
        thread,
        pull: run.start.markup.pull(),
        is_reviewer: agent.reviews(),
        room: COMMENTS.bytes(model) / 2,
        room_for_the_diff: DIFF.bytes(model),
    };
    about.render().trim().into()
}

/// The bytes that a diff may have in the context of a thread.
pub fn diff_room(settings: &Settings) -> usize {
    DIFF.bytes(settings.narrowest_model())
}

/// The bytes that one comment may have. With no settings, it is the most that any model gets.
pub fn comment_room(settings: Option<&Settings>) -> usize {
    COMMENTS.bytes(settings.and_then(Settings::narrowest_model))
}
