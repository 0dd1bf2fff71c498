//! Which model each agent gets.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::chat::Model;
use super::effort::Effort;
use super::event::Agent;
use super::plan::roles;

/// What one settings file says. Each is `provider/name`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Preferences {
    pub model: Option<String>,
    pub agents: BTreeMap<&'static str, String>,
    pub areas: BTreeMap<&'static str, String>,
    pub efforts: Efforts,
}

/// What one settings file says of how hard models think.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Efforts {
    pub of_all: Option<Effort>,
    pub agents: BTreeMap<&'static str, Effort>,
    pub areas: BTreeMap<&'static str, Effort>,
}

/// The places count in the same order as for a model. `None` is the model's default.
pub fn effort(agent: Agent, repo: &Efforts, operator: &Efforts) -> Option<Effort> {
    let own = |file: &Efforts| file.agents.get(roles::of(agent).name).copied();
    let areas = |file: &Efforts| file.areas.get(roles::area(agent)?).copied();
    [own(repo), own(operator), areas(repo), areas(operator), repo.of_all, operator.of_all].into_iter().flatten().next()
}

/// The places where a model can be named. The first that names one wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ChoiceLevel {
    Run,
    Agent,
    Area,
    Repository,
    Installation,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct ModelChoice<'a> {
    /// `None` is the installation's default.
    pub name: Option<&'a str>,
    pub level: ChoiceLevel,
    /// Then it has to be enabled.
    pub by_repository: bool,
}

pub fn model_choice<'a>(
    agent: Agent,
    run: Option<&'a str>,
    repo: &'a Preferences,
    operator: &'a Preferences,
) -> ModelChoice<'a> {
    let own = |file: &'a Preferences| file.agents.get(roles::of(agent).name).map(String::as_str);
    let areas = |file: &'a Preferences| file.areas.get(roles::area(agent)?).map(String::as_str);
    let places = [
        (run, ChoiceLevel::Run, false),
        (own(repo), ChoiceLevel::Agent, true),
        (own(operator), ChoiceLevel::Agent, false),
        (areas(repo), ChoiceLevel::Area, true),
        (areas(operator), ChoiceLevel::Area, false),
        (repo.model.as_deref(), ChoiceLevel::Repository, true),
    ];
    let (name, level, by_repository) =
        places.into_iter().find(|(name, ..)| name.is_some()).unwrap_or((None, ChoiceLevel::Installation, false));
    ModelChoice { name, level, by_repository }
}

/// A run's models besides that of its first agent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct AgentModels {
    pub others: Vec<(Agent, Model)>,
    pub fallback: Option<Model>,
    pub router: Option<Model>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_place_gives_way_to_the_next_only_when_it_is_silent() {
        let file = |name: &str| Preferences {
            model: Some(name.into()),
            agents: [("reviewer", format!("{name} agent"))].into(),
            areas: [("qa", format!("{name} area"))].into(),
            efforts: Efforts::default(),
        };
        let (mut repo, mut operator) = (file("repo"), file("operator"));
        let name =
            |run, repo: &_, operator: &_| model_choice(Agent::Reviewer, run, repo, operator).name.map(String::from);
        assert_eq!(model_choice(Agent::Guide, None, &repo, &operator).level, ChoiceLevel::Repository);
        assert_eq!(name(Some("run"), &repo, &operator).unwrap(), "run");
        assert_eq!(name(None, &repo, &operator).unwrap(), "repo agent");
        repo.agents.clear();
        assert_eq!(name(None, &repo, &operator).unwrap(), "operator agent");
        operator.agents.clear();
        assert_eq!(name(None, &repo, &operator).unwrap(), "repo area");
        repo.areas.clear();
        assert_eq!(name(None, &repo, &operator).unwrap(), "operator area");
        operator.areas.clear();
        assert_eq!(name(None, &repo, &operator).unwrap(), "repo");
        repo.model = None;
        assert_eq!(name(None, &repo, &operator), None);
    }

    #[test]
    fn the_effort_of_an_agent_beats_that_of_its_area_and_that_the_one_of_all() {
        let operator =
            Efforts { of_all: Some(Effort::Low), agents: [("auditor", Effort::Max)].into(), ..Efforts::default() };
        let repo = Efforts { areas: [("qa", Effort::Medium)].into(), ..Efforts::default() };
        let efforts = [Agent::Auditor, Agent::Reviewer, Agent::Developer].map(|agent| effort(agent, &repo, &operator));
        assert_eq!(efforts, [Effort::Max, Effort::Medium, Effort::Low].map(Some));
        assert_eq!(effort(Agent::Developer, &repo, &Efforts::default()), None);
    }
}
