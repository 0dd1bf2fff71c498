//! Folders' own instructions for agents. Each is told when the agent first comes upon its folder.

use serde_json::json;

use super::context::INSTRUCTIONS;
use super::conversation::Conversation;
use super::templates::render;
use forgecrew_domain::chat::{Message, Model, ToolCall};
use forgecrew_domain::environment::in_workspace;
use forgecrew_domain::run::{Instructions, Prepared};
use forgecrew_domain::text::Text;
use forgecrew_domain::tool::{FileTool, Tool};

/// Those that apply to any of these paths, outer ones first.
pub fn notes(prepared: &Prepared, paths: &[String], model: Option<&Model>) -> Vec<Text> {
    let applies = |it: &&Instructions| {
        paths.iter().any(|path| format!("{}/", in_workspace(path).trim_start_matches("./")).starts_with(it.folder()))
    };
    let facts = |it: &Instructions| json!({ "it": it, "folder": it.folder(), "room": INSTRUCTIONS.bytes(model) / 2 });
    prepared.nested.iter().filter(applies).map(|it| render("prompts/notes#folder", facts(it))).collect()
}

/// Those that its last calls came upon, unless it still has them before it.
pub fn news(prepared: &Prepared, conversation: &Conversation, model: Option<&Model>) -> Vec<Text> {
    let turn = conversation.messages.iter().rev().find(|it| !matches!(it, Message::ToolResult { .. }));
    let Some(Message::Assistant { calls, .. }) = turn.filter(|_| !prepared.nested.is_empty()) else {
        return Vec::new();
    };
    let mut notes = notes(prepared, &calls.iter().flat_map(paths).collect::<Vec<_>>(), model);
    notes.retain(|note| {
        !conversation.messages.iter().any(|it| matches!(it, Message::User(said) if said.contains(note.as_str())))
    });
    notes
}

/// Of a command, any word may be one.
fn paths(call: &ToolCall) -> Vec<String> {
    match Tool::parse(&call.name, &call.arguments) {
        Ok(Tool::File(
            FileTool::ReadFile { path, .. } | FileTool::WriteFile { path, .. } | FileTool::EditFile { path, .. },
        )) => vec![path],
        Ok(Tool::Run { command, .. }) => {
            command.split(|c: char| c.is_whitespace() || "\"'=;&|<>()".contains(c)).map(Into::into).collect()
        }
        _ => Vec::new(),
    }
}
