//! What a run's agents are given: their models and their tools.

use super::{InFlight, Run};
use crate::agents::AgentTools;
use forgecrew_domain::budget::Scope;
use forgecrew_domain::chat::{Model, Picture, Request, ToolSpec};
use forgecrew_domain::event::Agent;
use forgecrew_domain::ledger::BillingInfo;
use forgecrew_domain::mcp::McpTool;
use forgecrew_domain::money::Micros;
use forgecrew_domain::plan::roles;
use forgecrew_domain::run::{RunKind, RunStatus};
use forgecrew_domain::text::Text;

/// With the review that follows them, tests that take this long outlast a cache of five minutes.
const SLOW_TESTS_MILLIS: u64 = 150_000;

impl Run {
    /// All that may work in it, the first one first.
    pub fn agents(&self) -> Vec<Agent> {
        let reviewers = [Agent::Reviewer, Agent::QaLead, Agent::Auditor];
        match self.start.kind {
            RunKind::Ask => vec![Agent::Guide],
            RunKind::Fix => [self.author()].into_iter().chain(reviewers).collect(),
            RunKind::Review => reviewers.into(),
            RunKind::Plan => roles::planners().map(|role| role.agent).collect(),
            RunKind::ThreatModel => vec![Agent::Appsec],
            RunKind::Reflect => vec![Agent::Psychologist],
            RunKind::Learn => vec![Agent::Anamnesis],
            RunKind::Chore => Vec::new(),
        }
    }

    pub fn model_of(&self, agent: Agent) -> Option<&Model> {
        let settings = &self.prepared.as_ref()?.settings;
        let own = settings.model_of(agent)?;
        Some(
            settings
                .agent_models
                .fallback
                .as_ref()
                .filter(|_| self.models_down.contains(&own.to_string()))
                .unwrap_or(own),
        )
    }

    pub fn router(&self) -> Option<&Model> {
        self.prepared.as_ref()?.settings.agent_models.router.as_ref()
    }

    pub fn mcp_tools(&self, agent: Agent) -> impl Iterator<Item = &McpTool> {
        self.prepared.iter().flat_map(|it| &it.settings.mcp).filter(move |tool| tool.agents.contains(&agent))
    }

    /// Whether one of the agent's calls to this MCP server has had an answer, as far as it remembers.
    pub fn has_used(&self, agent: Agent, server: &str) -> bool {
        let names: Vec<_> = self.mcp_tools(agent).filter(|tool| tool.server == server).map(McpTool::name).collect();
        let mut passed = self.conversation(agent).into_iter().flat_map(|it| it.calls_that_passed());
        passed.any(|call| names.iter().any(|name| *name == *call.name))
    }

    /// Its model, with a cache that outlasts the tests if those are slow.
    pub fn model_for_a_call(&self, agent: Agent) -> Option<Model> {
        let candidates = self.candidate.iter().chain(&self.earlier).filter_map(|candidate| candidate.tests.as_ref());
        let are_slow = self.baseline.iter().chain(candidates).any(|tests| tests.outcome.millis >= SLOW_TESTS_MILLIS);
        let model = self.model_of(agent)?.clone();
        Some(if are_slow { model.with_a_lasting_cache() } else { model })
    }

    pub fn tools(&self, agent: Agent) -> Vec<ToolSpec> {
        let memory = self.prepared.as_ref().map(|it| &it.memory);
        // A light look is at the log alone.
        let is_light = memory.and_then(|it| it.case.as_ref()).is_some_and(|case| !case.is_deep);
        let has_plans = || {
            memory
                .iter()
                .flat_map(|it| &it.repo_history)
                .flat_map(|it| &it.observations)
                .any(|it| it.parallelism.is_some())
        };
        let own = agent.tools().into_iter().filter(|tool| match tool.name.as_str() {
            "propose_parallelism" => has_plans(),
            name => !is_light || name == "submit_hypotheses",
        });
        let own = own.cloned().map(|mut tool| {
            if self.pull_template().is_none()
                && let Some(arguments) = tool.parameters["properties"].as_object_mut()
            {
                arguments.remove("template");
            }
            tool
        });
        own.chain(self.mcp_tools(agent).map(McpTool::spec)).collect()
    }

    pub fn request<'a>(&'a self, agent: Agent, model: &'a Model, tools: &'a [ToolSpec]) -> Option<Request<'a>> {
        let conversation = self.conversation(agent)?;
        Some(Request {
            model,
            agent: agent.name(),
            system: &conversation.system,
            tools,
            allowed_tools: conversation.allowed_tools.as_deref(),
            messages: &conversation.messages,
            pictures: self.pictures_for(agent),
        })
    }

    pub fn pictures_for(&self, agent: Agent) -> &[Picture] {
        let sees = self.model_of(agent).is_some_and(|model| model.vision);
        self.pictures.as_ref().filter(|_| sees).map_or(&[], |(all, _)| all)
    }

    /// The repository's, in a run that may open a pull request.
    pub fn pull_template(&self) -> Option<&Text> {
        let opens_one = !self.start.repo.is_local() && self.start.kind == RunKind::Fix;
        self.prepared.as_ref()?.pull_template.as_ref().filter(|_| opens_one)
    }

    /// Whose call is under way, and what it has reserved.
    pub fn call_in_flight(&self) -> Option<(Agent, Micros, &BillingInfo)> {
        let Some(InFlight::Model { agent, reserved, billing }) = &self.in_flight else { return None };
        Some((*agent, *reserved, billing.as_ref()?))
    }

    /// The budget that has ended it for now.
    pub fn paused_by(&self) -> Option<&Scope> {
        self.shortfall.as_ref().filter(|_| self.status() == RunStatus::Blocked).map(|it| &it.usage.scope)
    }
}
