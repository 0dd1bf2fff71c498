//! Which model each agent gets.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::chat::Model;
use crate::effort::Effort;
use crate::roles;
use crate::roles::Agent;

/// The models that one settings file names, each as `provider/name`: for all agents, by agent, and by area.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Preferences {
    pub model: Option<String>,
    pub agents: BTreeMap<&'static str, String>,
    pub areas: BTreeMap<&'static str, String>,
    pub efforts: Efforts,
}

/// The reasoning efforts that one settings file names: for all agents, by agent, and by area.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Efforts {
    pub of_all: Option<Effort>,
    pub agents: BTreeMap<&'static str, Effort>,
    pub areas: BTreeMap<&'static str, Effort>,
}

/// How hard an agent's model should think. The setting for the agent beats the one for its area, which beats the
/// general one. At each level the repository beats the operator. `None` leaves the model's default.
pub fn effort(agent: Agent, repo: &Efforts, operator: &Efforts) -> Option<Effort> {
    let for_agent = |file: &Efforts| file.agents.get(roles::of(agent).name).copied();
    let for_area = |file: &Efforts| file.areas.get(roles::area(agent)?).copied();
    for_agent(repo)
        .or(for_agent(operator))
        .or(for_area(repo))
        .or(for_area(operator))
        .or(repo.of_all)
        .or(operator.of_all)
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

/// The model that an agent gets, and where that was decided.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct ModelChoice<'a> {
    /// The model's name, or `None` for the installation's default.
    pub name: Option<&'a str>,
    pub level: ChoiceLevel,
    /// The repository's settings made the choice, so the model has to be one that the operator has enabled.
    pub by_repository: bool,
}

/// Chooses an agent's model. `run` is the model that a person named for this run, if any.
pub fn model_choice<'a>(
    agent: Agent,
    run: Option<&'a str>,
    repo: &'a Preferences,
    operator: &'a Preferences,
) -> ModelChoice<'a> {
    let for_agent = |file: &'a Preferences| file.agents.get(roles::of(agent).name).map(String::as_str);
    let for_area = |file: &'a Preferences| file.areas.get(roles::area(agent)?).map(String::as_str);
    let candidates = [
        ModelChoice { name: run, level: ChoiceLevel::Run, by_repository: false },
        ModelChoice { name: for_agent(repo), level: ChoiceLevel::Agent, by_repository: true },
        ModelChoice { name: for_agent(operator), level: ChoiceLevel::Agent, by_repository: false },
        ModelChoice { name: for_area(repo), level: ChoiceLevel::Area, by_repository: true },
        ModelChoice { name: for_area(operator), level: ChoiceLevel::Area, by_repository: false },
        ModelChoice { name: repo.model.as_deref(), level: ChoiceLevel::Repository, by_repository: true },
    ];
    let default =
        ModelChoice { name: operator.model.as_deref(), level: ChoiceLevel::Installation, by_repository: false };
    candidates.into_iter().find(|choice| choice.name.is_some()).unwrap_or(default)
}

/// The models that a run uses besides the model of its first agent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct AgentModels {
    pub others: Vec<(Agent, Model)>,
    /// Takes over when an agent's model is down or refuses to answer.
    pub fallback: Option<Model>,
    /// Chooses which tools an agent is offered in its next step.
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
        assert_eq!(name(None, &repo, &operator).unwrap(), "operator");
        operator.model = None;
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
