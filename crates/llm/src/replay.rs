//! The `replay` provider, which gives recorded replies. It keeps no state: the request alone picks
//! the reply, so a run that restarts gets the same ones.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::failure;
use forgecrew_config::{ConfigError, listed, read_text};
use forgecrew_domain::chat::{Message, Model, ModelError, Reply, Request, Stop, ToolCall};
use forgecrew_domain::decoding::lossy_text_of;
use forgecrew_domain::roles::ROLES;

const MAX_BYTES: usize = 16 * 1024 * 1024;

pub(crate) struct RecordedReplies {
    origin: String,
    lines: Vec<RecordedReply>,
}

#[derive(Deserialize)]
// An error in a file quotes `expecting`, so that does not follow the Rust name.
#[serde(deny_unknown_fields, expecting = "struct Line")]
struct RecordedReply {
    agent: String,
    /// The first user message has to contain this text.
    #[serde(default)]
    when: String,
    #[serde(default)]
    text: String,
    #[serde(default)]
    calls: Vec<RecordedCall>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "struct Call")]
struct RecordedCall {
    name: String,
    #[serde(default)]
    arguments: Map<String, Value>,
}

pub(crate) fn model(provider: &str, name: &str) -> Model {
    let provider = provider.into();
    let name = name.into();
    Model { provider, name, context_tokens: 1_000_000, max_output_tokens: 16_000, ..Model::default() }
}

impl RecordedReplies {
    pub(crate) fn load(file: &Path) -> Result<Self, ConfigError> {
        Self::parse(&read_text(file, MAX_BYTES)?, &file.display().to_string())
    }

    pub(crate) fn parse(jsonl: &str, origin: &str) -> Result<Self, ConfigError> {
        let jsonl = lossy_text_of(jsonl.as_bytes());
        let numbered = jsonl.lines().zip(1..);
        let lines = numbered.filter(|(text, _)| !text.trim().is_empty()).map(|(text, number)| {
            RecordedReply::parse(text).map_err(|problem| {
                let remedy = "each line is one JSON object with `agent`, and `text` or `calls`";
                ConfigError::new(format!("{origin}, line {number}: {problem}; {remedy}"))
            })
        });
        Ok(Self { origin: origin.into(), lines: lines.collect::<Result<_, _>>()? })
    }

    pub(crate) fn reply(&self, request: Request) -> Result<Reply, ModelError> {
        let agent = request.agent;
        let mut messages = request.messages.iter();
        let given = messages.clone().filter(|message| matches!(message, Message::Assistant { .. })).count();
        let opening =
            messages.find_map(|message| if let Message::User(text) = message { Some(text.as_str()) } else { None });

        let mut lines =
            self.lines.iter().filter(|line| line.agent == agent && opening.unwrap_or("").contains(&line.when));
        let line = lines.nth(given).ok_or_else(|| {
            failure::rejected(format!(
                "The recorded replies in {} have run out: the {agent} needs reply {}. Add it, or use a live model.",
                self.origin,
                given + 1
            ))
        })?;
        let calls = line.calls.iter().enumerate().map(|(position, call)| ToolCall {
            id: format!("replay_{given}_{position}"),
            name: call.name.as_str().into(),
            arguments: Value::Object(call.arguments.clone()).to_string().into(),
        });
        Ok(Reply {
            text: line.text.as_str().into(),
            calls: calls.collect(),
            stop: Stop::Complete,
            usage: None,
            reasoning: None,
        })
    }
}

impl RecordedReply {
    fn parse(text: &str) -> Result<Self, String> {
        let mut line: Self = serde_json::from_str(text).map_err(|error| error.to_string().replace(" line 1 ", " "))?;
        line.agent.make_ascii_lowercase();
        let names = || ROLES.iter().map(|role| role.name);
        if !names().any(|name| name == line.agent) {
            return Err(format!("`agent` must be one of {}", listed(names())));
        }
        Ok(line)
    }
}
