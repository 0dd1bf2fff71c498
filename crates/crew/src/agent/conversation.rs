//! One agent's side of a run: its messages, its open tool calls and the counters that bound it.

use std::collections::VecDeque;

use forgecrew_domain::chat::{Message, Stop, ToolCall, Usage};
use forgecrew_domain::event::{ParsedToolCall, Turn};
use forgecrew_domain::roles::Agent;
use forgecrew_domain::text::Text;

use super::context::BYTES_PER_TOKEN;
use super::tools::{self, Tool};

/// What a provider may add around each message and call, in tokens.
const FRAMING: u64 = 16;
/// Providers add a few hundred tokens of their own to explain tools.
const EXPLANATION_OF_TOOLS: u64 = 512;
/// How far back a repeated call is looked for, which catches short cycles as well.
const RECENT_CALLS: usize = 12;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Conversation {
    pub agent: Agent,
    pub system: Text,
    /// The first is the task. The list only grows, except when it is compacted, so providers can cache it.
    pub messages: Vec<Message>,
    pub open_calls: VecDeque<ParsedToolCall>,
    /// Why the last reply ended, while it has no calls and has not been answered.
    pub unanswered: Option<Stop>,
    /// What the agent must be told before its next turn.
    pub notes: Vec<Note>,
    /// How many of the run's comments it has been shown.
    pub comments_read: usize,
    pub iterations: u32,
    /// Replies in a row that called no tool.
    pub idle_turns: u32,
    /// How often the last call has lately been made with the same result.
    pub repeats: usize,
    recent_calls: VecDeque<FinishedCall>,
    /// Whether a command has run since the workspace was made, and so may have left ignored files.
    pub has_run_commands: bool,
    pub size: ContextSize,
    /// `None` until the router has had its say on the next step.
    pub routing: Option<Routing>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct FinishedCall {
    tool: Text,
    arguments: Text,
    output: Text,
}

/// How much of the model's window a conversation fills, and what has been done about that.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ContextSize {
    /// The tokens that the provider last counted.
    counted_tokens: u64,
    bytes_added_since: u64,
    /// The provider said that the context is too long.
    pub overflowed: bool,
    /// What the agent last wrote down before its older turns were removed.
    pub summary: Option<Text>,
    /// It has been asked for that since the last compaction, whatever came of it.
    pub was_asked_for_a_summary: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Routing {
    /// `None` offers all tools.
    pub allowed_tools: Option<Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Note {
    WorkspaceRestored { lost_changes: bool },
    Retried { by: String },
    CommentLeftOut { from: String },
    Repeating,
    Language,
    BaseFails,
    CommandsChanged,
    LittleBudgetLeft { percent_spent: u8 },
}

impl ContextSize {
    /// No request can have more input tokens than this: a token is at least a byte.
    pub fn most_tokens(&self) -> u64 {
        self.counted_tokens.saturating_add(self.bytes_added_since)
    }

    pub fn likely_tokens(&self) -> u64 {
        self.counted_tokens.saturating_add(self.bytes_added_since / BYTES_PER_TOKEN)
    }
}

impl Conversation {
    /// An agent is warned at this many repeats of one call, and stopped at twice as many.
    pub const REPEATS_TO_WARN: usize = 3;

    pub(crate) fn new(agent: Agent, system: Text, task: Text, comments_read: usize) -> Self {
        let mut conversation = Self {
            agent,
            system,
            messages: vec![Message::User(task)],
            open_calls: VecDeque::new(),
            unanswered: None,
            notes: Vec::new(),
            comments_read,
            iterations: 0,
            idle_turns: 0,
            repeats: 0,
            recent_calls: VecDeque::new(),
            has_run_commands: false,
            size: ContextSize::default(),
            routing: None,
        };
        conversation.forget_count();
        conversation
    }

    pub(crate) fn was_just_told(&self) -> bool {
        matches!(self.messages.last(), Some(Message::User(_)))
    }

    pub fn was_just_sent_back(&self) -> bool {
        self.recent_calls.back().is_some_and(|call| call.tool.as_str() == tools::REPORT_DONE)
    }

    /// The text of its last reply, if that is complete, says something, and calls no tool.
    pub(crate) fn plain_reply(&self) -> Option<&Text> {
        match (self.unanswered, self.messages.last()) {
            (Some(Stop::Complete), Some(Message::Assistant { text, .. }))
                if text.chars().any(char::is_alphanumeric) =>
            {
                Some(text)
            }
            _ => None,
        }
    }

    /// The calls that ended well, as far as it still remembers them.
    pub(crate) fn calls_that_passed(&self) -> Vec<&ToolCall> {
        let mut calls_of_the_turn: &[ToolCall] = &[];
        let mut passed = Vec::new();
        for message in &self.messages {
            match message {
                Message::Assistant { calls, .. } => calls_of_the_turn = calls,
                Message::ToolResult { call: id, is_error: false, .. } => {
                    passed.extend(calls_of_the_turn.iter().find(|call| call.id == *id));
                }
                Message::ToolResult { .. } | Message::User(_) => {}
            }
        }
        passed
    }

    pub(crate) fn commands_that_passed(&self) -> Vec<String> {
        let command_of = |call| match tools::understood(self.agent, call)? {
            Tool::RunCommand(arguments) => Some(arguments.command),
            _ => None,
        };
        self.calls_that_passed().into_iter().filter_map(command_of).collect()
    }

    pub(crate) fn note_once(&mut self, note: Note) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    pub(super) fn told(&mut self, text: Text) {
        self.notes.clear();
        self.unanswered = None;
        self.push(Message::User(text));
    }

    pub(super) fn routed(&mut self, allowed_tools: Option<Vec<String>>) {
        self.routing = Some(Routing { allowed_tools });
    }

    pub(super) fn replied(&mut self, turn: Turn, usage: Option<Usage>) {
        self.iterations += 1;
        self.routing = None;
        if turn.calls.is_empty() {
            self.idle_turns += 1;
            self.unanswered = Some(turn.stop);
        } else {
            self.idle_turns = 0;
            self.unanswered = None;
        }
        let input_tokens = usage.map_or(0, |usage| usage.prompt_tokens());
        if input_tokens > 0 {
            self.size.counted_tokens = input_tokens;
            self.size.bytes_added_since = 0;
        }
        self.push(Message::Assistant {
            text: turn.text,
            calls: turn.calls.iter().map(|made| made.call.clone()).collect(),
            reasoning: turn.reasoning,
        });
        // Its reasoning comes back as input, of which the message may hold only a summary.
        self.size.bytes_added_since = self.size.bytes_added_since.max(usage.map_or(0, |usage| usage.output));
        self.open_calls = turn.calls.into();
    }

    pub(super) fn finished_call(&mut self, output: Text, is_error: bool) {
        let Some(ParsedToolCall { call, .. }) = self.open_calls.pop_front() else { return };
        let finished = FinishedCall { tool: call.name, arguments: call.arguments, output: output.clone() };
        self.repeats = 1 + self.recent_calls.iter().filter(|earlier| **earlier == finished).count();
        if self.repeats == Self::REPEATS_TO_WARN {
            self.note_once(Note::Repeating);
        }
        if self.recent_calls.len() == RECENT_CALLS {
            self.recent_calls.pop_front();
        }
        self.recent_calls.push_back(finished);
        self.push(Message::ToolResult { call: call.id, output, is_error });
    }

    /// After the files have changed, the same call is a new experiment.
    pub(crate) fn made_progress(&mut self) {
        self.recent_calls.clear();
        self.repeats = 0;
    }

    pub(super) fn compacted(&mut self, dropped: usize, digest: Text) {
        self.messages.splice(1..(1 + dropped).min(self.messages.len()), [Message::User(digest)]);
        self.size.overflowed = false;
        self.size.was_asked_for_a_summary = false;
        self.forget_count();
    }

    pub(super) fn summarised(&mut self, summary: Option<Text>) {
        if summary.is_some() {
            self.size.summary = summary;
        }
        self.size.was_asked_for_a_summary = true;
    }

    pub(super) fn drop_reasoning(&mut self) {
        for message in &mut self.messages {
            if let Message::Assistant { reasoning, .. } = message {
                *reasoning = None;
            }
        }
    }

    /// Gives the agent all its turns again.
    pub(crate) fn begin_anew(&mut self) {
        self.iterations = 0;
        self.idle_turns = 0;
        self.size.overflowed = false;
        self.made_progress();
    }

    pub(crate) fn retried(&mut self, by: &str) {
        self.begin_anew();
        self.notes.push(Note::Retried { by: by.to_owned() });
    }

    /// Goes back to counting bytes, as when the provider's last count no longer holds.
    pub(crate) fn forget_count(&mut self) {
        let fixed = self.system.len() as u64 + tools::bytes_of_all(self.agent) + EXPLANATION_OF_TOOLS;
        self.size.bytes_added_since = fixed + self.messages.iter().map(bytes_of).sum::<u64>();
        self.size.counted_tokens = 0;
    }

    fn push(&mut self, message: Message) {
        self.size.bytes_added_since += bytes_of(&message);
        self.messages.push(message);
    }
}

/// With room for its framing.
pub(super) fn bytes_of(message: &Message) -> u64 {
    let content = match message {
        Message::User(text) => text.len() as u64,
        Message::ToolResult { call, output, .. } => (call.len() + output.len()) as u64,
        Message::Assistant { text, calls, reasoning } => {
            let calls =
                calls.iter().map(|call| FRAMING + (call.id.len() + call.name.len() + call.arguments.len()) as u64);
            (text.len() + reasoning.as_ref().map_or(0, |it| it.json.len())) as u64 + calls.sum::<u64>()
        }
    };
    FRAMING + content
}
