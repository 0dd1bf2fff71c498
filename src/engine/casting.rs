//! Finds the models and the MCP tools of a run's agents.

use futures_util::future::try_join_all;

use super::{Engine, StepError};
use forgecrew_config::ConfigError;
use forgecrew_crew::{Run, router};
use forgecrew_domain::agent_models::{AgentModels, ChoiceLevel, ModelChoice, Preferences, effort, model_choice};
use forgecrew_domain::catalog::Listing;
use forgecrew_domain::chat::Model;
use forgecrew_domain::failure::{Diagnosis, Origin};
use forgecrew_domain::mcp::McpTool;
use forgecrew_tools::mcp::Server;

impl Engine {
    /// The first agent's model, and the others.
    pub(super) async fn agent_models(
        &self,
        run: &Run,
        repo: &Preferences,
    ) -> Result<(Option<Model>, AgentModels), StepError> {
        let (catalog, mut all) = (self.store.catalog().await?, Vec::new());
        for agent in run.agents() {
            let model_choice = model_choice(agent, run.overrides.model.as_deref(), repo, &self.config.models);
            // Whoever is at the terminal is the operator.
            let is_the_operators = model_choice.level == ChoiceLevel::Run && run.start.repo.is_local();
            let model = if is_the_operators {
                self.models.choose(model_choice.name, &catalog)
            } else {
                self.model(model_choice, &catalog)
            };
            let origin = if model_choice.by_repository { Origin::Policy } else { Origin::Infra };
            let model = model.map_err(|error| StepError::fatal(origin, error))?;
            all.push((
                agent,
                self.models.with_effort(model, effort(agent, &repo.efforts, &self.config.models.efforts)),
            ));
        }
        let first = all.first().map(|(_, model)| model.clone());
        all.retain(|(_, model)| Some(model) != first.as_ref());
        for model in first.iter().chain(all.iter().map(|(_, model)| model)) {
            if let Some(Diagnosis::Warning { problem, remedy }) = model.doubt() {
                tracing::warn!(run = %run.start.run, "{problem} {remedy}");
            }
        }
        let named = |key, name: &Option<String>| {
            let model = name.as_deref().map(|name| self.models.choose(Some(name), &catalog)).transpose();
            model.map_err(|error| {
                StepError::fatal(Origin::Infra, format!("`{key}` in forgecrew.toml cannot be used: {error}"))
            })
        };
        let brief = |it: Model| self.models.with_least_effort(it).with_a_reply_of_at_most(router::MOST_OUTPUT_TOKENS);
        let router = named("router_model", &self.config.router_model)?.map(brief);
        let of_all = repo.efforts.of_all.or(self.config.models.efforts.of_all);
        let fallback =
            named("fallback_model", &self.config.fallback_model)?.map(|it| self.models.with_effort(it, of_all));
        Ok((first, AgentModels { others: all, fallback, router }))
    }

    /// What a repository or a thread names has to be enabled.
    pub(super) fn model(&self, model_choice: ModelChoice<'_>, catalog: &[Listing]) -> Result<Model, ConfigError> {
        match model_choice.name {
            Some(name) if model_choice.by_repository || model_choice.level == ChoiceLevel::Run => {
                self.models.choose_enabled(name, catalog)
            }
            name => self.models.choose(name, catalog),
        }
    }

    /// A plan's agents share one card, which is the plan's own, so they get only the tools that need none.
    pub(super) async fn mcp_tools(&self, run: &Run) -> Result<Vec<McpTool>, StepError> {
        let agents = run.agents();
        let servers = self.config.mcp.iter().filter(|(_, config)| config.agents.iter().any(|it| agents.contains(it)));
        let listings =
            try_join_all(servers.map(|(name, config)| async move { Server { name, config }.tools().await })).await;
        let tools = listings.map_err(|message| StepError::Transient { message, retry_after: None })?.concat();
        Ok(tools.into_iter().filter(|tool| tool.allowed || !run.has_desks()).collect())
    }
}
