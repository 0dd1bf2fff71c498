//! What an agent has to hear before its next turn.

use forgecrew_domain::chat::{Message, Model, ToolCall};
use forgecrew_domain::environment::in_workspace;
use forgecrew_domain::language::Language;
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::{Instructions, Prepared};
use forgecrew_domain::text::Text;

use super::context::{self, INSTRUCTIONS};
use super::tools::{self, Tool};
use super::{AgentEvent, Conversation, Note, messages};
use crate::command_search::messages::CommandsChanged;
use crate::gating::view::BaselineView;
use crate::{Event, Render, Run};

/// The agent is told when this many of its turns are left, and before that when this part of them is.
const LAST_TURNS: u32 = 4;
const EARLY_WARNING_SHARE: u32 = 5;

/// The events that tell it all of that in one message. Empty if there is nothing.
pub(super) fn for_the_agent(run: &Run, prepared: &Prepared, conversation: &Conversation) -> Vec<Event> {
    let agent = conversation.agent;
    let model = run.model_of(agent);
    let mut parts = Vec::new();
    if let Some(stop) = conversation.unanswered {
        parts.push(messages::ReplyHadNoCall { stop, agent, reviews: agent.reviews(), plans: agent.plans() }.render());
    }
    parts.extend(conversation.notes.iter().map(|note| text_of(note, run, prepared)));
    parts.extend(instructions_of_new_folders(prepared, conversation, model));
    let readable = run.comments_for_agents();
    let has_unread_comments = conversation.comments_read < readable.len();
    if has_unread_comments {
        let comments = context::comments_for(agent, run, &readable[conversation.comments_read..]);
        if !comments.trim().is_empty() {
            parts.push(comments);
        }
    }
    let cap = agent.cap(&prepared.settings.limits);
    let left = cap - conversation.iterations;
    if [LAST_TURNS, LAST_TURNS.max(cap / EARLY_WARNING_SHARE)].contains(&left) && !conversation.was_just_told() {
        parts.push(messages::FewTurnsLeft { left, are_the_last: left == LAST_TURNS }.render());
    }

    let mut events = Vec::new();
    if !parts.is_empty() {
        let text = parts.iter().map(Text::as_str).collect::<Vec<_>>().join("\n\n").into();
        events.push(AgentEvent::AgentTold { agent, text }.into());
    }
    if has_unread_comments {
        events.push(AgentEvent::CommentsRead { agent, count: readable.len() }.into());
    }
    events
}

fn text_of(note: &Note, run: &Run, prepared: &Prepared) -> Text {
    match note {
        Note::WorkspaceRestored { lost_changes } => {
            messages::WorkspaceWasRestored { lost_changes: *lost_changes }.render()
        }
        Note::Retried { by } => messages::RunWasRetried { by }.render(),
        Note::BaseFails => {
            messages::BaseFails { baseline: BaselineView::of(run), room: context::output_limit(&prepared.settings) / 4 }
                .render()
        }
        Note::CommandsChanged => CommandsChanged { settings: &prepared.settings }.render(),
        Note::LittleBudgetLeft { percent_spent } => messages::LittleBudgetLeft { percent: *percent_spent }.render(),
        Note::CommentLeftOut { from } => messages::CommentsLeftOut { writers: vec![from] }.render(),
        Note::Repeating => messages::StopRepeating.render(),
        Note::Language => context::language(run.language().unwrap_or(&Language::english())),
    }
}

/// The instructions of the folders that hold any of these paths, outer ones first.
pub(super) fn instructions_of_folders(prepared: &Prepared, paths: &[String], model: Option<&Model>) -> Vec<Text> {
    let applies = |instructions: &&Instructions| {
        paths
            .iter()
            .any(|path| format!("{}/", in_workspace(path).trim_start_matches("./")).starts_with(instructions.folder()))
    };
    let room = INSTRUCTIONS.bytes(model) / 2;
    let render = |instructions: &Instructions| {
        messages::FolderInstructions { instructions, folder: instructions.folder(), room }.render()
    };
    prepared.nested.iter().filter(applies).map(render).collect()
}

/// For the folders that its last calls came upon, unless it still has their instructions before it.
fn instructions_of_new_folders(prepared: &Prepared, conversation: &Conversation, model: Option<&Model>) -> Vec<Text> {
    if prepared.nested.is_empty() {
        return Vec::new();
    }
    let last_turn = conversation.messages.iter().rev().find(|message| !matches!(message, Message::ToolResult { .. }));
    let Some(Message::Assistant { calls, .. }) = last_turn else { return Vec::new() };
    let paths: Vec<_> = calls.iter().flat_map(|call| paths_in(conversation.agent, call)).collect();
    let mut notes = instructions_of_folders(prepared, &paths, model);
    notes.retain(|note| {
        !conversation.messages.iter().any(|it| matches!(it, Message::User(said) if said.contains(note.as_str())))
    });
    notes
}

fn paths_in(agent: Agent, call: &ToolCall) -> Vec<String> {
    match tools::understood(agent, call) {
        Some(Tool::File(tool)) => Vec::from_iter(tool.file().map(Into::into)),
        // Any word of a command may be a path.
        Some(Tool::RunCommand(arguments)) => {
            arguments.command.split(|c: char| c.is_whitespace() || "\"'=;&|<>()".contains(c)).map(Into::into).collect()
        }
        _ => Vec::new(),
    }
}
