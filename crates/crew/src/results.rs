//! Tool results, as the model reads them.

use serde_json::{Value, json};

use super::templates::render;
use forgecrew_domain::action::CommandOutcome;
use forgecrew_domain::event::{Agent, Event};
use forgecrew_domain::learning::RecalledPassage;
use forgecrew_domain::settings::Settings;

/// `seconds` is the time that the agent gave it.
pub fn command(agent: Agent, outcome: &CommandOutcome, seconds: Option<u64>, settings: &Settings) -> Event {
    ran(agent, "command", outcome, seconds, settings)
}

pub fn setup(agent: Agent, outcome: &CommandOutcome, settings: &Settings) -> Event {
    ran(agent, "setup", outcome, None, settings)
}

fn ran(agent: Agent, note: &str, outcome: &CommandOutcome, seconds: Option<u64>, settings: &Settings) -> Event {
    let facts = json!({
        "outcome": outcome,
        "resources": settings.confinement.resources,
        "seconds": seconds.unwrap_or(settings.limits.command_seconds),
        "room": super::output_limit(settings),
    });
    Event::ToolFinished {
        agent,
        output: render(&format!("prompts/notes#{note}"), facts),
        is_error: !outcome.succeeded(),
    }
}

/// A call that was not carried out, or work that was not accepted.
pub fn refusal(agent: Agent, note: &str, facts: Value) -> Event {
    Event::ToolFinished { agent, output: render(&format!("prompts/notes#{note}"), facts), is_error: true }
}

/// What an MCP server said and whether that was an error, or else why it said nothing.
pub fn mcp(
    agent: Agent,
    server: &str,
    answer: Result<(String, bool), String>,
    has_lost_a_session: bool,
    settings: &Settings,
) -> Event {
    let room = super::output_limit(settings);
    match answer {
        Ok((output, is_error)) => {
            let facts =
                json!({ "server": server, "output": output, "room": room, "has_lost_a_session": has_lost_a_session });
            let output = render("prompts/notes#mcp", facts);
            Event::ToolFinished { agent, output, is_error }
        }
        Err(problem) => refusal(agent, "mcp_failed", json!({ "problem": problem, "room": room })),
    }
}

/// What a search of the index found.
pub fn recalled(agent: Agent, passages: &[RecalledPassage], is_lexical: bool, settings: &Settings) -> Event {
    let facts = json!({ "passages": passages, "is_lexical": is_lexical, "room": super::output_limit(settings) });
    Event::ToolFinished { agent, output: render("prompts/notes#recalled", facts), is_error: false }
}
