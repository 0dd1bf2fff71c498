//! One agent's side of a run: its messages, its open tool calls and the counters that bound it.

use std::collections::VecDeque;

use crate::agents::AgentTools;
use forgecrew_domain::chat::{Message, Stop, ToolCall, ToolSpec, Usage};
use forgecrew_domain::event::{Agent, ParsedToolCall, Turn};
use forgecrew_domain::text::Text;

/// What a provider may add around each message and call, in tokens.
const FRAMING: u64 = 16;
/// How far back a repeated call is looked for, which catches short cycles as well.
const RECENT_CALLS: usize = 12;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Conversation {
    pub agent: Agent,
    pub system: Text,
    /// The first is the task. It only grows, except when compacted, so providers can cache it.
    pub messages: Vec<Message>,
    pub open_calls: VecDeque<ParsedToolCall>,
    /// Why the last reply ended, while it has no calls and has not been answered.
    pub unanswered: Option<Stop>,
    /// What it must be told before its next turn.
    pub notes: Vec<Note>,
    /// How many of the run's remarks it has been shown.
    pub comments_read: usize,
    pub iterations: u32,
    /// Replies in a row that called no tool.
    pub idle_turns: u32,
    /// How often the last call has lately been made with the same result.
    pub repeats: usize,
    recent: VecDeque<(Text, Text, Text)>,
    /// Whether a command has run since the workspace was made, and so may have left ignored files.
    pub has_run_commands: bool,
    /// The provider said that the context is too long.
    pub overflowed: bool,
    /// What it last wrote down before its older turns were removed.
    pub summary: Option<Text>,
    /// It has been asked for that since the last compaction, whatever came of it.
    pub was_asked_for_a_summary: bool,
    /// The router has had its say on the next step, and may have narrowed the tools to these.
    pub is_routed: bool,
    pub allowed_tools: Option<Vec<String>>,
    /// The tokens that the provider last counted, and the bytes added since.
    counted: u64,
    uncounted: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Note {
    WorkspaceRestored { lost_changes: bool },
    Retried { by: String },
    Repeating,
    Language,
    BaseFails,
    LittleBudgetLeft { percent_spent: u8 },
}

impl Conversation {
    /// An agent is warned at this many repeats of one call, and stopped at twice as many.
    pub const REPEATS_TO_WARN: usize = 3;

    pub fn new(agent: Agent, system: Text, task: Text, comments_read: usize) -> Self {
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
            recent: VecDeque::new(),
            has_run_commands: false,
            overflowed: false,
            summary: None,
            was_asked_for_a_summary: false,
            is_routed: false,
            allowed_tools: None,
            counted: 0,
            uncounted: 0,
        };
        conversation.forget_count();
        conversation
    }

    /// No request can have more input tokens than this: a token is at least a byte.
    pub fn most_tokens(&self) -> u64 {
        self.counted.saturating_add(self.uncounted)
    }

    pub fn likely_tokens(&self) -> u64 {
        self.counted.saturating_add(self.uncounted / super::context::BYTES_PER_TOKEN)
    }

    pub fn was_just_told(&self) -> bool {
        matches!(self.messages.last(), Some(Message::User(_)))
    }

    pub fn was_just_sent_back(&self) -> bool {
        self.recent.back().is_some_and(|(tool, ..)| tool.as_str() == "report_done")
    }

    /// Those that ended well, as far as it still remembers them.
    pub fn calls_that_passed(&self) -> Vec<&ToolCall> {
        let (mut calls, mut passed) = (&[][..], Vec::new());
        for message in &self.messages {
            match message {
                Message::Assistant { calls: made, .. } => calls = made.as_slice(),
                Message::ToolResult { call: id, is_error: false, .. } => {
                    passed.extend(calls.iter().find(|call| call.id == *id));
                }
                _ => {}
            }
        }
        passed
    }

    pub fn commands_that_passed(&self) -> Vec<String> {
        let command = |call: &ToolCall| {
            let arguments: serde_json::Value = call.arguments.parse().ok().filter(|_| call.name.as_str() == "run")?;
            Some(arguments["command"].as_str()?.to_owned())
        };
        self.calls_that_passed().into_iter().filter_map(command).collect()
    }

    pub fn told(&mut self, text: Text) {
        self.notes.clear();
        self.unanswered = None;
        self.push(Message::User(text));
    }

    pub fn replied(&mut self, turn: Turn, usage: Option<Usage>) {
        self.iterations += 1;
        (self.is_routed, self.allowed_tools) = (false, None);
        self.idle_turns = if turn.calls.is_empty() { self.idle_turns + 1 } else { 0 };
        self.unanswered = turn.calls.is_empty().then_some(turn.stop);
        let input = usage.map_or(0, |usage| usage.prompt_tokens());
        if input > 0 {
            (self.counted, self.uncounted) = (input, 0);
        }
        self.push(Message::Assistant {
            text: turn.text,
            calls: turn.calls.iter().map(|made| made.call.clone()).collect(),
            reasoning: turn.reasoning,
        });
        // Its reasoning comes back as input, of which the message may hold only a summary.
        self.uncounted = self.uncounted.max(usage.map_or(0, |usage| usage.output));
        self.open_calls = turn.calls.into();
    }

    pub fn finished_call(&mut self, output: Text, is_error: bool) {
        let Some(ParsedToolCall { call, .. }) = self.open_calls.pop_front() else { return };
        let made = (call.name, call.arguments, output.clone());
        self.repeats = 1 + self.recent.iter().filter(|earlier| **earlier == made).count();
        if self.repeats == Self::REPEATS_TO_WARN && !self.notes.contains(&Note::Repeating) {
            self.notes.push(Note::Repeating);
        }
        if self.recent.len() == RECENT_CALLS {
            self.recent.pop_front();
        }
        self.recent.push_back(made);
        self.push(Message::ToolResult { call: call.id, output, is_error });
    }

    /// After the files have changed, the same call is a new experiment.
    pub fn made_progress(&mut self) {
        self.recent.clear();
        self.repeats = 0;
    }

    pub fn compacted(&mut self, dropped: usize, digest: Text) {
        self.messages.splice(1..(1 + dropped).min(self.messages.len()), [Message::User(digest)]);
        (self.overflowed, self.was_asked_for_a_summary) = (false, false);
        self.forget_count();
    }

    pub fn summarised(&mut self, summary: Option<Text>) {
        self.summary = summary.or(self.summary.take());
        self.was_asked_for_a_summary = true;
    }

    pub fn drop_reasoning(&mut self) {
        for message in &mut self.messages {
            if let Message::Assistant { reasoning, .. } = message {
                *reasoning = None;
            }
        }
    }

    pub fn begin_anew(&mut self) {
        (self.iterations, self.idle_turns, self.overflowed) = (0, 0, false);
        self.made_progress();
    }

    pub fn retried(&mut self, by: &str) {
        self.begin_anew();
        self.notes.push(Note::Retried { by: by.to_owned() });
    }

    fn push(&mut self, message: Message) {
        self.uncounted += size(&message);
        self.messages.push(message);
    }

    pub fn forget_count(&mut self) {
        let fixed = self.system.len() as u64 + self.agent.tools().into_iter().map(ToolSpec::bytes).sum::<u64>();
        // Providers add a few hundred tokens of their own to explain tools.
        self.uncounted = fixed + 32 * FRAMING + self.messages.iter().map(size).sum::<u64>();
        self.counted = 0;
    }
}

/// A message's bytes, with room for its framing.
pub fn size(message: &Message) -> u64 {
    FRAMING
        + match message {
            Message::User(text) => text.len() as u64,
            Message::ToolResult { call, output, .. } => (call.len() + output.len()) as u64,
            Message::Assistant { text, calls, reasoning } => {
                let calls =
                    calls.iter().map(|call| FRAMING + (call.id.len() + call.name.len() + call.arguments.len()) as u64);
                (text.len() + reasoning.as_ref().map_or(0, |it| it.json.len())) as u64 + calls.sum::<u64>()
            }
        }
}
