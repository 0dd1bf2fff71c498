//! What a run's agents are given: their models and their tools.

use forgecrew_domain::chat::{Cause, Model, ModelError, ModelErrorKind, Picture, Request, ToolSpec};
use forgecrew_domain::failure::Origin;
use forgecrew_domain::mcp::McpTool;
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::Ending;
use forgecrew_domain::run::RunKind;
use forgecrew_domain::text::sentence;

use super::tools;
use crate::event::{LifecycleEvent, SpendEvent};
use crate::{Event, Run};

/// With the review that follows them, tests that take this long outlast a cache of five minutes.
const SLOW_TESTS_MILLIS: u64 = 150_000;

impl Run {
    pub fn model_of(&self, agent: Agent) -> Option<&Model> {
        let settings = &self.prepared.as_ref()?.settings;
        let own = settings.model_of(agent)?;
        match &settings.agent_models.fallback {
            Some(fallback) if self.spend.models_down.contains(&own.to_string()) => Some(fallback),
            _ => Some(own),
        }
    }

    /// The name of the fallback, unless that is this model itself.
    pub fn fallback_for(&self, model: &str) -> Option<String> {
        let fallback = self.prepared.as_ref()?.settings.agent_models.fallback.as_ref()?.to_string();
        if fallback == model { None } else { Some(fallback) }
    }

    /// What follows a failed call to this model. `None` for an error after which the call is made again.
    pub fn after_a_model_error(&self, model: &Model, error: &ModelError) -> Option<Event> {
        let fail = |origin| {
            Some(LifecycleEvent::RunEnded(Ending::Failed { origin, reason: sentence(&error.message).into() }).into())
        };
        if error.cause != Cause::Refused {
            return if error.kind == ModelErrorKind::Rejected { fail(Origin::Infra) } else { None };
        }
        let from = model.to_string();
        match self.fallback_for(&from) {
            Some(to) => Some(SpendEvent::FellBack { from, to, has_refused: true }.into()),
            None => fail(Origin::Model),
        }
    }

    /// The agent's model, with a cache that outlasts the tests if those are slow.
    pub fn model_for_a_call(&self, agent: Agent) -> Option<Model> {
        let model = self.model_of(agent)?.clone();
        let mut test_runs = self.change().into_iter().flat_map(|change| change.test_runs());
        if test_runs.any(|tests| tests.outcome.millis >= SLOW_TESTS_MILLIS) {
            return Some(model.with_a_lasting_cache());
        }
        Some(model)
    }

    pub fn router(&self) -> Option<&Model> {
        self.prepared.as_ref()?.settings.agent_models.router.as_ref()
    }

    pub fn mcp_tools(&self, agent: Agent) -> impl Iterator<Item = &McpTool> {
        // Reading a message puts up no card.
        let may_ask = self.start.kind != RunKind::Listen;
        let all = self.prepared.iter().flat_map(|it| &it.settings.mcp);
        all.filter(move |tool| tool.agents.contains(&agent) && (tool.allowed || may_ask))
    }

    /// Whether one of the agent's calls to this MCP server has had an answer, as far as it remembers.
    pub fn has_used(&self, agent: Agent, server: &str) -> bool {
        let names: Vec<_> = self.mcp_tools(agent).filter(|tool| tool.server == server).map(McpTool::name).collect();
        let mut passed = self.conversation(agent).into_iter().flat_map(|it| it.calls_that_passed());
        passed.any(|call| names.iter().any(|name| *name == *call.name))
    }

    /// The tools that the agent is offered in this run.
    pub fn tools(&self, agent: Agent) -> Vec<ToolSpec> {
        let offered = tools::of(agent).filter(|tool| (tool.is_offered)(self));
        let mut specs: Vec<_> = offered.map(|tool| tool.spec.clone()).collect();
        if self.pull_template().is_none() {
            for arguments in specs.iter_mut().filter_map(|spec| spec.parameters["properties"].as_object_mut()) {
                arguments.remove("template");
            }
        }
        specs.extend(self.mcp_tools(agent).map(McpTool::spec));
        specs
    }

    pub fn request<'a>(&'a self, agent: Agent, model: &'a Model, tools: &'a [ToolSpec]) -> Option<Request<'a>> {
        let conversation = self.conversation(agent)?;
        Some(Request {
            model,
            agent: agent.name(),
            system: &conversation.system,
            tools,
            allowed_tools: conversation.routing.as_ref().and_then(|routing| routing.allowed_tools.as_deref()),
            messages: &conversation.messages,
            pictures: self.pictures_for(agent),
        })
    }

    pub fn pictures_for(&self, agent: Agent) -> &[Picture] {
        match &self.thread.pictures {
            _ if agent == Agent::SetupEngineer => &[],
            // What the tester has last looked at is only one of its screenshots, and says nothing to others.
            _ if self.author() == Agent::AcceptanceTester && agent != Agent::AcceptanceTester => &[],
            Some(pictures) if self.model_of(agent).is_some_and(|model| model.vision) => &pictures.shown,
            _ => &[],
        }
    }
}
