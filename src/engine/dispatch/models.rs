//! `/crew model`, and the option `model=`.

use serde_json::json;

use super::{Dispatch, Effects, mail};
use crate::engine::{StepError, load_known};
use forgecrew_domain::agent_models::model_choice;
use forgecrew_domain::people::Role;
use forgecrew_domain::roles::{self, ROLES};
use forgecrew_domain::run::{Input, Overrides};
use forgecrew_domain::text::sentence;

const MOST_SHOWN: usize = 30;

impl Dispatch<'_, '_> {
    pub(super) async fn show_models(&self) -> Result<Effects, StepError> {
        let engine = self.engine;
        let (settings, catalog) =
            (engine.settings_or_defaults(&self.reader.address.repo).await?, engine.store.catalog().await?);
        let run = match self.current() {
            Some(run) => Some(load_known(&engine.store, &run.run).await?),
            None => None,
        };
        let mut groups: Vec<(_, Vec<_>)> = Vec::new();
        for agent in ROLES.iter().map(|role| role.agent) {
            let chosen = run.as_ref().and_then(|run| run.overrides.model.as_deref());
            let model_choice = model_choice(agent, chosen, &settings.models, &engine.config.models);
            let model = engine.model(model_choice, &catalog).ok();
            let area =
                roles::area(agent).filter(|_| model_choice.level == forgecrew_domain::agent_models::ChoiceLevel::Area);
            let facts = json!({ "winner": model_choice, "area": area, "model": model.as_ref().map(ToString::to_string), "price": model.map(|it| it.price) });
            match groups.iter_mut().find(|(same, _)| *same == facts) {
                Some((_, agents)) => agents.push(agent),
                None => groups.push((facts, vec![agent])),
            }
        }
        groups.sort_by_key(|(_, agents)| agents.len());
        let note = |model: &String| catalog.iter().find(|it| it.model == *model).map(|it| it.note.clone());
        let enabled = engine.models.enabled(&catalog);
        let shown: Vec<_> =
            enabled.iter().take(MOST_SHOWN).map(|model| json!({ "model": model, "note": note(model) })).collect();
        let facts = json!({
            "groups": groups,
            "enabled": shown,
            "more": enabled.len() - shown.len(),
            "fallback": engine.config.fallback_model,
            "fallen": run.map(|run| run.models_down),
        });
        Ok(self.spend("models", facts))
    }

    pub(super) async fn choose_model(&self, name: &str) -> Result<Effects, StepError> {
        if let Some(refusal) = self.refuse_model(Some(name), Role::Maintainer).await? {
            return Ok(refusal);
        }
        let Some(run) = self.current() else { return Ok(self.spend("no_run_for_a_model", json!({ "model": name }))) };
        let overrides = Overrides { model: Some(name.into()), ..Overrides::default() };
        let chosen = mail(run, [Input::Choose { by: self.event.sender.login.clone(), overrides }]);
        let facts = json!({ "model": name, "run": run.run, "status": run.status });
        Ok(Effects { mail: chosen.mail, ..self.spend("model_chosen", facts) })
    }

    pub(super) async fn refuse_model(&self, name: Option<&str>, role: Role) -> Result<Option<Effects>, StepError> {
        let Some(name) = name else { return Ok(None) };
        if role < Role::Maintainer {
            return Ok(Some(self.reply("not_allowed", json!({ "needed": Role::Maintainer }))));
        }
        let chosen = self.engine.models.choose_enabled(name, &self.engine.store.catalog().await?);
        Ok(chosen.err().map(|error| self.spend("model_refused", json!({ "why": sentence(&error.to_string()) }))))
    }
}
