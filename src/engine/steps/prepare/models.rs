//! Finds the models and the MCP tools of a run's agents.

use forgecrew_config::{Config, OwnerConfig};
use forgecrew_crew::Run;
use forgecrew_crew::agent::router;
use forgecrew_domain::agent_models::{AgentModels, ChoiceLevel, Preferences, effort, model_choice};
use forgecrew_domain::chat::Model;
use forgecrew_domain::failure::{Diagnosis, Origin};
use forgecrew_domain::mcp::McpTool;
use forgecrew_tools::mcp::Server;
use futures_util::future::try_join_all;

use crate::engine::{Engine, StepError};

/// The first agent's model, and the others.
pub(super) async fn of_the_agents(
    engine: &Engine,
    run: &Run,
    of_the_repository: &Preferences,
    owner: Option<&OwnerConfig>,
) -> Result<(Option<Model>, AgentModels), StepError> {
    let Engine { models, config, .. } = engine;
    let catalog = engine.store.catalog().await?;
    let of_the_operator = config.models_for(owner);
    let is_allowed = |model: &Model| run.start.repo.is_local() || config.allows(owner, &model.to_string());
    let mut all = Vec::new();
    for agent in run.agents() {
        let choice = model_choice(agent, run.overrides.model.as_deref(), of_the_repository, &of_the_operator);
        // Whoever is at the terminal is the operator.
        let is_the_operators = choice.level == ChoiceLevel::Run && run.start.repo.is_local();
        let model =
            if is_the_operators { models.choose(choice.name, &catalog) } else { models.resolve(choice, &catalog) };
        let origin = if choice.by_repository { Origin::Policy } else { Origin::Infra };
        let model = model.map_err(|error| StepError::fatal(origin, error))?;
        if !is_allowed(&model) {
            return Err(StepError::fatal(Origin::Policy, not_for_this_repository(&model.to_string())));
        }
        all.push((
            agent,
            models.with_effort(model, effort(agent, &of_the_repository.efforts, &of_the_operator.efforts)),
        ));
    }
    let first = all.first().map(|(_, model)| model.clone());
    all.retain(|(_, model)| Some(model) != first.as_ref());
    for model in first.iter().chain(all.iter().map(|(_, model)| model)) {
        if let Some(Diagnosis::Warning { problem, remedy }) = model.doubt() {
            tracing::warn!(run = %run.start.run, "{problem} {remedy}");
        }
    }

    let named_by = |key: &str, name: &Option<String>| {
        let model = name.as_deref().map(|name| models.choose(Some(name), &catalog)).transpose();
        model.map_err(|error| {
            StepError::fatal(Origin::Infra, format!("`{key}` in forgecrew.toml cannot be used: {error}"))
        })
    };
    let router = named_by("router_model", &config.router_model)?
        .filter(is_allowed)
        .map(|model| models.with_least_effort(model).with_a_reply_of_at_most(router::MOST_OUTPUT_TOKENS));
    let effort_of_all = of_the_repository.efforts.of_all.or(of_the_operator.efforts.of_all);
    let fallback = named_by("fallback_model", &config.fallback_model_for(owner))?
        .map(|model| models.with_effort(model, effort_of_all));
    Ok((first, AgentModels { others: all, fallback, router }))
}

pub(crate) fn not_for_this_repository(model: &str) -> String {
    format!(
        "The operator has not given this repository the provider of `{model}`. `/crew model` lists what it can use."
    )
}

/// A plan's agents share one card, which is the plan's own, so they get only the tools that need none.
pub(super) async fn mcp_tools(config: &Config, run: &Run) -> Result<Vec<McpTool>, StepError> {
    let agents = run.agents();
    let servers = config.mcp.iter().filter(|(_, server)| server.agents.iter().any(|agent| agents.contains(agent)));
    let listings =
        try_join_all(servers.map(|(name, config)| async move { Server { name, config }.tools().await })).await;
    let tools = listings.map_err(StepError::transient)?.concat();
    Ok(tools.into_iter().filter(|tool| tool.allowed || run.plan().is_none()).collect())
}
