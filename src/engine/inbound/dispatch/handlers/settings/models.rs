//! `/crew model`, and the option `model=`.

use forgecrew_crew::commands::replies;
use forgecrew_crew::commands::replies::{EnabledModel, ModelOfAgents};
use forgecrew_domain::agent_models::{ChoiceLevel, model_choice};
use forgecrew_domain::people::Role;
use forgecrew_domain::roles;
use forgecrew_domain::roles::{Agent, ROLES};
use forgecrew_domain::run::{Input, Overrides};
use forgecrew_domain::text::sentence;

use crate::engine::StepError;
use crate::engine::inbound::dispatch::context::DispatchContext;
use crate::engine::inbound::dispatch::effects::Effects;
use crate::engine::steps::prepare::models::not_for_this_repository;

const MOST_SHOWN: usize = 30;

pub(crate) async fn show(context: &DispatchContext<'_>) -> Result<Effects, StepError> {
    let engine = context.engine;
    let settings = engine.repositories.settings_or_defaults(context.repo()).await?;
    let catalog = engine.store.catalog().await?;
    let run = context.current_run().await?;
    let chosen_for_the_run = run.as_ref().and_then(|run| run.overrides.model.as_deref());

    let owner = engine.config.owner_of(&context.repo().forge, &context.event.repo.name);
    let of_the_operator = engine.config.models_for(owner);
    let fallback = engine.config.fallback_model_for(owner);
    let mut groups: Vec<(ModelOfAgents, Vec<Agent>)> = Vec::new();
    for agent in ROLES.iter().map(|role| role.agent) {
        let choice = model_choice(agent, chosen_for_the_run, &settings.models, &of_the_operator);
        let model = engine.models.resolve(choice, &catalog).ok();
        let area = if choice.level == ChoiceLevel::Area { roles::area(agent) } else { None };
        let of_the_agent = ModelOfAgents {
            choice,
            area,
            model: model.as_ref().map(ToString::to_string),
            price: model.map(|model| model.price),
        };
        match groups.iter_mut().find(|(of_the_group, _)| *of_the_group == of_the_agent) {
            Some((_, agents)) => agents.push(agent),
            None => groups.push((of_the_agent, vec![agent])),
        }
    }
    groups.sort_by_key(|(_, agents)| agents.len());

    let mut enabled = engine.models.enabled(&catalog);
    enabled.retain(|model| engine.config.allows(owner, model));
    let note_on =
        |model: &str| catalog.iter().find(|listing| listing.model == model).map(|listing| listing.note.as_str());
    Ok(context.reply(replies::ModelsInUse {
        groups,
        enabled: enabled.iter().take(MOST_SHOWN).map(|model| EnabledModel { model, note: note_on(model) }).collect(),
        more: enabled.len().saturating_sub(MOST_SHOWN),
        fallback: fallback.as_deref(),
        models_down: run.as_ref().map(|run| run.spend.models_down.as_slice()),
    }))
}

pub(crate) async fn choose(context: &DispatchContext<'_>, model: &str) -> Result<Effects, StepError> {
    if let Some(refusal) = refusal_of(context, model, Role::Maintainer).await? {
        return Ok(refusal);
    }
    let Some(run) = context.runs.current() else { return Ok(context.reply(replies::NoRunForAModel { model })) };
    let choice = Input::Choose {
        by: context.login(),
        overrides: Overrides { model: Some(model.into()), ..Overrides::default() },
    };
    Ok(context.reply(replies::ModelChosen { model, status: run.status }).and_mail_to(&run.run, [choice]))
}

pub(crate) async fn refusal_of(
    context: &DispatchContext<'_>,
    model: &str,
    role: Role,
) -> Result<Option<Effects>, StepError> {
    if role < Role::Maintainer {
        return Ok(Some(context.reply(replies::NotAllowed { needed: Role::Maintainer })));
    }
    let config = &context.engine.config;
    if !config.allows(config.owner_of(&context.repo().forge, &context.event.repo.name), model) {
        return Ok(Some(context.reply(replies::ModelRefused { why: not_for_this_repository(model) })));
    }
    let chosen = context.engine.models.choose_enabled(model, &context.engine.store.catalog().await?);
    Ok(chosen.err().map(|error| context.reply(replies::ModelRefused { why: sentence(&error.to_string()) })))
}
