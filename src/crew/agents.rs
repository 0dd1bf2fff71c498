//! What each agent is given: its prompt, its tools and its cap.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::domain::chat::ToolSpec;
use crate::domain::event::Agent;
use crate::domain::settings::Limits;

#[derive(Deserialize)]
struct Catalog {
    tool: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    agents: Vec<Agent>,
    #[serde(flatten)]
    spec: ToolSpec,
}

static CATALOG: LazyLock<Catalog> =
    LazyLock::new(|| toml::from_str(include_str!("../../templates/prompts/tools.toml")).expect("tools.toml is valid"));

impl Agent {
    pub fn name(self) -> &'static str {
        match self {
            Self::Developer => "developer",
            Self::Reviewer => "reviewer",
            Self::Auditor => "auditor",
            Self::QaLead => "qa_lead",
            Self::Guide => "guide",
        }
    }

    /// What people and the other agents call it.
    pub fn title(self) -> &'static str {
        match self {
            Self::Auditor => "performance and security reviewer",
            Self::QaLead => "QA lead",
            Self::Developer | Self::Reviewer | Self::Guide => self.name(),
        }
    }

    /// It works in a checkout of the candidate that is thrown away.
    pub fn reviews(self) -> bool {
        matches!(self, Self::Reviewer | Self::Auditor | Self::QaLead)
    }

    pub fn tools(self) -> Vec<&'static ToolSpec> {
        CATALOG.tool.iter().filter(|entry| entry.agents.contains(&self)).map(|entry| &entry.spec).collect()
    }

    pub fn tool_names(self) -> Vec<&'static str> {
        self.tools().into_iter().map(|tool| tool.name.as_str()).collect()
    }

    /// The most model calls that it may make.
    pub fn cap(self, limits: &Limits) -> u32 {
        match self {
            Self::Developer | Self::Reviewer | Self::Auditor | Self::QaLead => limits.iterations,
            Self::Guide => limits.other_iterations,
        }
    }
}
