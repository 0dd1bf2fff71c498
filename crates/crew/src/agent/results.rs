//! Tool results, as the model reads them.

use forgecrew_domain::action::CommandOutcome;
use forgecrew_domain::learning::RecalledPassage;
use forgecrew_domain::roles::Agent;
use forgecrew_domain::settings::Settings;

use super::context::output_limit;
use super::{AgentEvent, messages};
use crate::{Event, Render};

pub fn success(agent: Agent, output: impl Render) -> Event {
    result(agent, output, false)
}

/// A call that was not carried out, or work that was not accepted.
pub fn refusal(agent: Agent, why: impl Render) -> Event {
    result(agent, why, true)
}

fn result(agent: Agent, output: impl Render, is_error: bool) -> Event {
    AgentEvent::ToolFinished { agent, output: output.render(), is_error }.into()
}

/// `seconds` is the time that the agent gave the command.
pub fn command(agent: Agent, outcome: &CommandOutcome, seconds: Option<u64>, settings: &Settings) -> Event {
    let seconds = seconds.unwrap_or(settings.limits.command_seconds);
    result(
        agent,
        messages::CommandResult { outcome, resources: settings.confinement.resources, seconds },
        !outcome.succeeded(),
    )
}

pub(crate) fn setup(agent: Agent, outcome: &CommandOutcome, settings: &Settings) -> Event {
    result(agent, messages::SetupResult { outcome, room: output_limit(settings) }, !outcome.succeeded())
}

/// `answer` is what an MCP server said and whether that was an error, or else why it said nothing.
pub fn mcp(
    agent: Agent,
    server: &str,
    answer: Result<(String, bool), String>,
    has_lost_a_session: bool,
    settings: &Settings,
) -> Event {
    let room = output_limit(settings);
    match answer {
        Ok((output, is_error)) => {
            result(agent, messages::McpResult { server, output, room, has_lost_a_session }, is_error)
        }
        Err(problem) => refusal(agent, messages::McpFailed { problem, room }),
    }
}

/// What a search of the index found.
pub fn recalled(agent: Agent, passages: &[RecalledPassage], is_lexical: bool, settings: &Settings) -> Event {
    success(agent, messages::PassagesFound { passages, is_lexical, room: output_limit(settings) })
}
