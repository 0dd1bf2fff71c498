//! The settings of a run, as recorded in its log when they were read.

use serde::{Deserialize, Serialize};

use super::agent_models::AgentModels;
use super::branches::BranchPolicy;
use super::budget::Limit;
use super::change::FileChange;
use super::chat::Model;
use super::dependencies::is_in_a_side_folder;
use super::environment::{Confinement, Environment, Source};
use super::follow::PullRules;
use super::gate::Gate;
use super::gate::proof::is_documentation;
use super::language::Language;
use super::learning::LearningRules;
use super::mcp::McpTool;
use super::money::Micros;
use super::plan::PlanRules;
use super::projects::{Formatter, Project, Projects, Suite};
use super::source_language::SourceLanguage;
use super::style::Style;
use super::text::Text;
use crate::roles::Agent;

/// All the settings that a run works by: the repository's and the operator's, with the choices made for this run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings {
    /// The model of the run's first agent. `None` leaves only the gates that need no model.
    pub model: Option<Model>,
    #[serde(default)]
    #[serde(rename = "cast")]
    pub agent_models: AgentModels,
    /// The most that this run may spend, without its children.
    pub budget: Micros,
    /// The repository's limits on the spending that this run shares with others.
    #[serde(default)]
    pub budgets: Vec<Limit>,
    #[serde(default)]
    pub mcp: Vec<McpTool>,
    #[serde(default)]
    pub language: Option<Language>,
    pub autopilot: bool,
    pub test: Option<Text>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub projects: Vec<Project>,
    /// The languages that a detected `test` is for.
    /// Empty where a person has chosen the command, or it may run anything.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tested_languages: Vec<SourceLanguage>,
    /// Patterns of the files in which `test` writes its report.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub test_report: Vec<String>,
    /// No person has chosen the commands, so the setup engineer may look for others if they do not work.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub may_search_for_commands: bool,
    /// The test commands were detected, so nobody has vouched that they run any test.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_detected_tests: bool,
    pub setup: Vec<Text>,
    #[serde(default)]
    pub build: Vec<Text>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub formatters: Vec<Formatter>,
    #[serde(default)]
    pub style: Style,
    /// What the run's commands run in, or `None` for a run that executes nothing.
    pub environment: Option<Environment>,
    #[serde(default)]
    pub confinement: Confinement,
    #[serde(default)]
    pub source: Source,
    pub rules: Rules,
    /// The gates that are not turned off, in the order in which they run.
    pub gates: Vec<Gate>,
    pub receipts: bool,
    #[serde(default)]
    pub branches: BranchPolicy,
    #[serde(default)]
    pub pulls: PullRules,
    #[serde(default)]
    pub plan: PlanRules,
    #[serde(default)]
    pub learning: LearningRules,
    pub limits: Limits,
}

impl Settings {
    pub fn has_tests(&self) -> bool {
        self.test.is_some() || self.projects.iter().any(|project| project.test.is_some())
    }

    /// Whether it is the change alone that decides which suites run.
    pub fn is_a_monorepo(&self) -> bool {
        self.projects.iter().any(|project| !project.is_a_side_project)
    }

    /// Whether this is a file that no suite is for, and that a suite could be for.
    pub fn leaves_untested(&self, path: &str) -> bool {
        let projects = Projects::new(&self.projects);
        let owners = projects.owners(path);
        if is_documentation(path) || owners.iter().any(|owner| projects.tested().contains(owner)) {
            return false;
        }
        let language = if is_in_a_side_folder(path) { None } else { SourceLanguage::of(path) };
        match self.test {
            None => !owners.is_empty() || language.is_some(),
            Some(_) => {
                language.is_some_and(|it| !self.tested_languages.is_empty() && !self.tested_languages.contains(&it))
            }
        }
    }

    /// Whether workspaces need more than their files.
    pub fn has_setup_or_build(&self) -> bool {
        !self.setup.is_empty() || !self.build.is_empty()
    }

    pub fn report_patterns(&self, suite: &Suite) -> &[String] {
        let project = self.projects.iter().find(|project| Some(&project.name) == suite.project.as_ref());
        project.map_or(&self.test_report, |project| &project.test_report)
    }

    /// The test suites that a change to these files has to pass.
    pub fn suites(&self, files: &[FileChange]) -> Vec<Suite> {
        Projects::new(&self.projects).suites(self.test.as_ref(), files.iter().flat_map(FileChange::paths))
    }

    pub fn model_of(&self, agent: Agent) -> Option<&Model> {
        let own = self.agent_models.others.iter().find(|(other, _)| *other == agent);
        own.map(|(_, model)| model).or(self.model.as_ref())
    }

    /// The run's model with the smallest context. What several agents are shown has to fit it.
    pub fn narrowest_model(&self) -> Option<&Model> {
        let others = self.agent_models.others.iter().map(|(_, model)| model);
        self.model.iter().chain(others).min_by_key(|model| model.context_tokens)
    }
}

/// A repository's `[permissions]` for shell commands. Each rule is a prefix of words, such as `cargo test`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rules {
    pub allow: Vec<String>,
    pub ask: Vec<String>,
    pub deny: Vec<String>,
}

/// The operator's `[limits]`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// The most model calls for a developer, and for each review.
    pub iterations: u32,
    /// The most model calls for any other agent.
    pub other_iterations: u32,
    /// How often one gate may send the work back, and how often failing checks or conflicts are fixed unasked.
    pub corrections: u32,
    pub command_seconds: u64,
    pub output_bytes: usize,
    pub runs_per_thread: u32,
    /// The waits between tries when a provider or a forge is down.
    pub retry_seconds: Vec<u64>,
    /// How long a card or a question goes unanswered before people are reminded, and again before the run is parked.
    pub recall_seconds: u64,
}

impl Limits {
    /// The highest `output_bytes`, to which brokers and runners hold a server too.
    pub const MOST_OUTPUT_BYTES: usize = 16 << 20;
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            iterations: 250,
            other_iterations: 14,
            corrections: 3,
            command_seconds: 600,
            output_bytes: 32 * 1024,
            runs_per_thread: 20,
            retry_seconds: vec![1, 4, 60, 180, 600],
            recall_seconds: 24 * 3600,
        }
    }
}
