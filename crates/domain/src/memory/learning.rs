//! What the crew learns from its own runs, and how that reaches later prompts.
//!
//! Two agents do the learning. The *psychologist* looks at one finished run, and offers hypotheses about what went
//! wrong. *Anamnesis* looks across runs, and proposes a change to an agent's instructions.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::event::RepoEvent;
use crate::ids::RunId;
use crate::knowledge::{NodeKind, Passage};
use crate::money::Micros;
use crate::plan::Product;
use crate::roles::Agent;
use crate::text::Text;

/// How long the page that shows a person's skill profile stays open.
pub const PAGE_MINUTES: i64 = 15;
/// How many accepted lessons an agent's prompt holds. The newest ones are taken.
pub const MOST_LESSONS: usize = 20;

/// A repository's `[learning]`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct LearningRules {
    /// The psychologist and anamnesis start by themselves after a setback.
    pub automatic: bool,
    /// The budget for one run of the psychologist.
    pub psychologist: Micros,
    /// The budget for one run of anamnesis.
    pub anamnesis: Micros,
    /// A run that cost this much is studied in depth.
    pub deep_from: Micros,
}

impl Default for LearningRules {
    fn default() -> Self {
        Self {
            automatic: false,
            psychologist: Micros(1_000_000),
            anamnesis: Micros(1_000_000),
            deep_from: Micros(1_000_000),
        }
    }
}

/// What a run's agents are told of the repository's past.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    /// Each agent's instructions from `.crew/agents/`.
    pub guidance: Vec<(Agent, Text)>,
    pub lessons: Vec<Lesson>,
    /// For a question: the passages that a search of the index has found.
    pub recalled: Vec<RecalledPassage>,
    /// For a plan: the rules and stories of the repository's other plans.
    pub known: Vec<KnownItem>,
    /// For a plan: what those have built.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub product: Option<Product>,
    /// For the psychologist: the run that it looks at.
    #[serde(rename = "case")]
    pub run_digest: Option<RunDigest>,
    /// For anamnesis: what earlier runs show, or `None` if there is nothing to learn from.
    #[serde(rename = "dossier")]
    pub repo_history: Option<RepoHistory>,
}

/// The path of the file that holds a repository's instructions for one agent.
pub fn guidance_file(agent_name: &str) -> String {
    format!(".crew/agents/{agent_name}.md")
}

/// A search hit, as it is put into an agent's prompt.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecalledPassage {
    /// How the agent should cite the passage.
    pub place: String,
    pub title: Text,
    pub text: Text,
}

impl From<&Passage> for RecalledPassage {
    fn from(passage: &Passage) -> Self {
        Self { place: passage.place(), title: passage.title.as_str().into(), text: passage.text.as_str().into() }
    }
}

/// A rule or a story of another plan, with the number of its issue if it has one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KnownItem {
    pub kind: NodeKind,
    pub name: String,
    pub text: Text,
    pub number: Option<u64>,
}

/// A finished run, as the psychologist is shown it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunDigest {
    pub run: RunId,
    pub cost: Micros,
    pub is_deep: bool,
    /// The agents that worked in the run.
    pub agents: Vec<Agent>,
    /// The events worth looking at, each with its number in the log. There are none if nothing went wrong.
    pub events: Vec<(i64, Text)>,
}

/// The psychologist's guess at why an agent went wrong, with advice for that agent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hypothesis {
    /// The psychologist's run and a number, such as `k3x9a2bc-1`.
    pub id: String,
    pub agent: Agent,
    pub claim: Text,
    pub advice: Text,
    /// The numbers of the events that support the claim.
    pub events: Vec<i64>,
}

/// A hypothesis that a person has accepted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lesson {
    pub id: String,
    pub agent: Agent,
    pub advice: Text,
    pub by: String,
}

/// The lessons that have been accepted and not dismissed since, the oldest first.
pub fn lessons(log: impl IntoIterator<Item = RepoEvent>) -> Vec<Lesson> {
    let mut lessons: Vec<Lesson> = Vec::new();
    for event in log {
        match event {
            RepoEvent::LessonAccepted(accepted) => {
                lessons.retain(|lesson| lesson.id != accepted.id);
                lessons.push(accepted);
            }
            RepoEvent::HypothesisDismissed { id, .. } => lessons.retain(|lesson| lesson.id != id),
            _ => {}
        }
    }
    lessons
}

/// The kinds of event from which anamnesis can learn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Signal {
    /// A person sent work back, and said why.
    Correction,
    /// A gate sent work back.
    Rejection,
    /// An agent got nowhere.
    Loop,
    Cancellation,
    /// A person approved a command or an execution plan.
    Approval,
}

/// One event of an earlier run that anamnesis may learn from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Observation {
    /// `RUN:SEQ`, which names the event.
    pub id: String,
    pub run: RunId,
    /// The run's issue or pull request, written so that the forge links it.
    pub number: Option<String>,
    #[serde(rename = "sign")]
    pub signal: Signal,
    /// The change that the run was working on.
    pub about: Text,
    pub text: Text,
    /// For an approved plan: how many developers it allowed at once.
    pub parallelism: Option<u32>,
}

/// What anamnesis is shown of a repository's earlier runs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RepoHistory {
    #[serde(rename = "clues")]
    pub observations: Vec<Observation>,
    /// The proposals that anamnesis has made before, whether or not they were taken up.
    pub earlier: Vec<Proposal>,
}

impl RepoHistory {
    /// Whether there is something new to learn: the observations come from at least two runs, and the id of one of them
    /// is not among those `seen` before.
    pub fn has_news(&self, seen: &HashSet<String>) -> bool {
        self.observations.iter().any(|it| it.run != self.observations[0].run)
            && self.observations.iter().any(|it| !seen.contains(&it.id))
    }
}

/// A line that anamnesis proposes to add to an agent's instructions, with the evidence for it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proposal {
    pub agent: Agent,
    pub instruction: Text,
    pub why: Text,
    #[serde(rename = "clues")]
    pub observations: Vec<Observation>,
    /// The number of developers at once, if that is what the instruction is about.
    pub parallelism: Option<u32>,
}

/// What a person asks for with `/crew profile`, about the private profile of their skills.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Profile {
    /// Asks how to see the profile.
    Ask,
    On,
    Erase,
    /// Shows the profile on the status page that displays this code.
    Show {
        code: String,
    },
}

/// The closed list of skills, each with the endings of the paths that show it.
const SKILLS: [(&str, &str); 12] = [
    ("Rust", ".rs"),
    ("Python", ".py .pyi"),
    ("JavaScript and TypeScript", ".js .jsx .mjs .ts .tsx .vue .svelte"),
    ("Go", ".go"),
    ("Java and Kotlin", ".java .kt .kts"),
    ("C and C++", ".c .h .cc .cpp .hpp"),
    ("Ruby", ".rb"),
    ("Shell", ".sh .bash"),
    ("SQL", ".sql"),
    ("HTML and CSS", ".html .css .scss"),
    ("Documentation", ".md .rst .adoc"),
    ("Infrastructure", ".yml .yaml .tf dockerfile containerfile"),
];

/// The skill that working on a file shows, going by its name.
pub fn skill_of(path: &str) -> Option<&'static str> {
    let path = path.to_lowercase();
    SKILLS.iter().find(|(_, endings)| endings.split(' ').any(|it| path.ends_with(it))).map(|(skill, _)| *skill)
}
