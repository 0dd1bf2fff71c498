//! Carries out an agent's calls to the tools that need IO.

use forgecrew_crew::agent::context::output_limit;
use forgecrew_crew::agent::messages::{McpToolWithdrawn, NoSuchPicture, PictureIsShown};
use forgecrew_crew::agent::results;
use forgecrew_crew::event::{AgentEvent, ChangeEvent, ThreadEvent};
use forgecrew_crew::{Event, Run};
use forgecrew_domain::chat::Picture;
use forgecrew_domain::learning::RecalledPassage;
use forgecrew_domain::policy::Permit;
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::Prepared;
use forgecrew_domain::text::sentence;
use forgecrew_domain::tool::FileTool;
use forgecrew_sandbox::SandboxedWorkspace;
use forgecrew_sandbox::workspace::{Content, WorkspaceError};
use forgecrew_tools::mcp::Server;

use super::prepare::pictures;
use super::{Outcome, StepContext, expected};
use crate::engine::StepError;
use crate::engine::sandboxes::requests::open_for_an_agent;

pub(super) async fn open_workspace(step: &mut StepContext<'_>, agent: Agent) -> Result<Outcome, StepError> {
    open_for_an_agent(step, agent).await?;
    let has_lost_files = step.run.conversation(agent).is_some_and(|conversation| conversation.has_run_commands)
        || has_unsaved_changes(step.run);
    Ok(if has_lost_files { Outcome::of(AgentEvent::WorkspaceRestored { agent }) } else { Outcome::default() })
}

pub(super) async fn use_files(step: &mut StepContext<'_>, agent: Agent, tool: &FileTool) -> Result<Outcome, StepError> {
    let workspace = expected(step.workspaces.of(agent, step.run))?;
    let output = forgecrew_tools::perform(workspace.workspace(), tool, output_limit(&step.prepared.settings)).await;
    workspace.workspace().check()?;
    let result = AgentEvent::ToolFinished { agent, output: output.text.into(), is_error: output.is_error };
    if tool.writes() {
        with_a_checkpoint(step.run, step.prepared, workspace, result.into()).await
    } else {
        Ok(Outcome::of(result))
    }
}

pub(super) async fn look_at(step: &mut StepContext<'_>, agent: Agent, path: &str) -> Result<Outcome, StepError> {
    let workspace = expected(step.workspaces.of(agent, step.run))?.workspace();
    let picture = match workspace.read(path).await {
        Ok(Content::File(bytes)) if bytes.len() <= Picture::MOST_BYTES => pictures::picture_of(path, &bytes),
        _ => None,
    };
    workspace.check()?;
    let Some(picture) = picture else { return Ok(Outcome::of(results::refusal(agent, NoSuchPicture))) };
    let shown = ThreadEvent::PicturesFetched { pictures: vec![picture], left_out: Vec::new() };
    Ok(Outcome::of(shown).and(results::success(agent, PictureIsShown)))
}

pub(super) async fn run_a_command(
    step: &mut StepContext<'_>,
    agent: Agent,
    permit: &Permit,
    seconds: Option<u64>,
) -> Result<Outcome, StepError> {
    let settings = &step.prepared.settings;
    let workspace = expected(step.workspaces.of(agent, step.run))?;
    let result = results::command(agent, &workspace.exec(permit, output_limit(settings)).await?, seconds, settings);
    if agent.develops() {
        with_a_checkpoint(step.run, step.prepared, workspace, result).await
    } else {
        Ok(Outcome::of(result))
    }
}

pub(super) async fn recall(step: &mut StepContext<'_>, agent: Agent, query: &str) -> Result<Outcome, StepError> {
    let StepContext { engine, run, prepared, .. } = *step;
    // A forge's default branch may have moved on, and other runs share the index.
    // So only a run on disk names its own files.
    let mut tree = None;
    if run.start.repo.is_local() {
        step.mirror().await?;
        tree = Some(&prepared.trusted.tree);
    }
    let found = engine.search.find_for_an_agent(run, agent, query, tree).await?;
    let passages: Vec<_> = found.hits.iter().map(|(_, hit)| RecalledPassage::from(&hit.passage)).collect();
    Ok(Outcome::of(results::recalled(agent, &passages, found.lexical.is_some(), &prepared.settings)))
}

pub(super) async fn call_an_mcp_tool(
    step: &mut StepContext<'_>,
    agent: Agent,
    server: &str,
    tool: &str,
    arguments: &str,
    needs_no_card: bool,
) -> Result<Outcome, StepError> {
    // The run has its tools from the settings of the day on which it began.
    let Some(config) = step.engine.config.mcp.get(server).filter(|config| config.offers(agent, tool, needs_no_card))
    else {
        return Ok(Outcome::of(results::refusal(agent, McpToolWithdrawn)));
    };
    let key = (agent.name(), server.to_owned());
    let mut session = step.workspaces.mcp_sessions.remove(&key).filter(|session| !session.is_closed());
    let has_lost_a_session = session.is_none() && step.run.has_used(agent, server);
    let answer = Server { name: server, config }.call(&mut session, tool, arguments).await;
    step.workspaces.mcp_sessions.extend(session.map(|session| (key, session)));
    Ok(Outcome::of(results::mcp(agent, server, answer, has_lost_a_session, &step.prepared.settings)))
}

fn has_unsaved_changes(run: &Run) -> bool {
    run.change().is_some_and(|change| change.unsaved.is_some())
}

/// A tool's result, together with whatever it changed in the workspace.
async fn with_a_checkpoint(
    run: &Run,
    prepared: &Prepared,
    workspace: &SandboxedWorkspace,
    mut result: Event,
) -> Result<Outcome, StepError> {
    match workspace.workspace().checkpoint().await {
        Ok(Some(new)) => {
            Ok(Outcome::of(ChangeEvent::Checkpointed { tree: new.tree }).and(result).with_packs(vec![new.pack]))
        }
        // What could not be saved is gone again.
        Ok(None) if has_unsaved_changes(run) => {
            let tree = run.checkpoint().unwrap_or(&prepared.base.tree).clone();
            Ok(Outcome::of(ChangeEvent::Checkpointed { tree }).and(result))
        }
        Ok(None) => Ok(Outcome::of(result)),
        Err(error @ (WorkspaceError::TooLarge { .. } | WorkspaceError::Io { .. })) => {
            let reason = sentence(&error.to_string());
            if let Event::Agent(AgentEvent::ToolFinished { output, is_error, .. }) = &mut result {
                *output = format!("{output}\n\n{reason}").into();
                *is_error = true;
            }
            Ok(Outcome::of(ChangeEvent::CheckpointFailed { reason: reason.into() }).and(result))
        }
        Err(error) => Err(error.into()),
    }
}
