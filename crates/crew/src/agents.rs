//! What each agent is given: its prompt, its tools and its cap.

use std::sync::LazyLock;

use serde::Deserialize;

use forgecrew_domain::chat::ToolSpec;
use forgecrew_domain::event::Agent;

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

static CATALOG: LazyLock<Catalog> = LazyLock::new(|| read(include_str!("../../../templates/prompts/tools.toml")));
static FOR_PLANS: LazyLock<Catalog> =
    LazyLock::new(|| read(include_str!("../../../templates/prompts/plan_tools.toml")));

fn read(catalog: &str) -> Catalog {
    toml::from_str(catalog).expect("the tools' files are valid")
}

pub trait AgentTools {
    fn tools(self) -> Vec<&'static ToolSpec>;
    fn tool_names(self) -> Vec<&'static str>;
}

impl AgentTools for Agent {
    fn tools(self) -> Vec<&'static ToolSpec> {
        let own = if self.plans() { FOR_PLANS.tool.as_slice() } else { &[] };
        own.iter().chain(&CATALOG.tool).filter(|entry| entry.agents.contains(&self)).map(|entry| &entry.spec).collect()
    }

    fn tool_names(self) -> Vec<&'static str> {
        self.tools().into_iter().map(|tool| tool.name.as_str()).collect()
    }
}
