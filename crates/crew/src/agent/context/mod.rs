//! An agent's context, in fixed layers with a budget each: its role, the repository's instructions, a map of the files, and the task.

mod facts;
mod file_map;

use forgecrew_domain::chat::Model;
use forgecrew_domain::language::Language;
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::{Prepared, UserComment};
use forgecrew_domain::settings::Settings;
use forgecrew_domain::text::Text;

pub use self::facts::PromptFacts;
pub use self::file_map::file_map;
use super::{AgentEvent, messages};
use crate::gating::panel;
use crate::step::{Stage, record, report_a_bug};
use crate::{Render, Run};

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
    let prompts = panel::prompts(agent, &facts).or_else(|| run.flow().prompts(agent, &facts));
    let Some(Prompts { mut system, task }) = prompts else { return report_a_bug(run) };
    if let Some(chosen) = run.language() {
        system = format!("{system}\n\n{}", language(chosen)).into();
    }
    record(AgentEvent::AgentStarted { agent, system, task })
}

pub(crate) fn language(language: &Language) -> Text {
    messages::WriteInLanguage { tag: language, name: language.name() }.render()
}

/// People's comments from the given one on, as an agent reads them. Empty if there are none.
pub(crate) fn comments(run: &Run, from: usize, model: Option<&Model>) -> Text {
    // GitLab tells of a comment on a line as of any other, and the round's briefing has those.
    let on_lines: Vec<_> =
        run.round().iter().flat_map(|round| &round.discussions).flat_map(|it| &it.comments).collect();
    let is_on_a_line =
        |comment: &UserComment| on_lines.iter().any(|other| other.from == comment.from && other.text == comment.text);
    let comments = run.thread.comments[from..].iter().filter(|received| !is_on_a_line(&received.comment)).collect();
    messages::Comments { comments, room: COMMENTS.bytes(model) }.render()
}
