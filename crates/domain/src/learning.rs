//! What the crew learns from its own runs, and how that reaches later prompts.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::event::{Agent, RepoEvent};
use super::ids::RunId;
use super::knowledge::{NodeKind, Passage};
use super::money::Micros;
use super::text::Text;

/// How long a profile's page stays open.
pub const PAGE_MINUTES: i64 = 15;
/// Of one agent's accepted lessons, the newest so many are in its prompt.
pub const MOST_LESSONS: usize = 20;

/// A repository's `[learning]`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct LearningRules {
    /// Both agents start by themselves after a setback.
    pub automatic: bool,
    /// For one run of each.
    pub psychologist: Micros,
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
    /// From `.crew/agents/`.
    pub guidance: Vec<(Agent, Text)>,
    pub lessons: Vec<Lesson>,
    /// What the index has on a question.
    pub recalled: Vec<RecalledPassage>,
    /// For a plan: the rules and stories of the others.
    pub known: Vec<KnownItem>,
    pub case: Option<RunDigest>,
    /// `None` if there is nothing to learn from.
    #[serde(rename = "dossier")]
    pub repo_history: Option<RepoHistory>,
}

pub fn guidance_file(agent_name: &str) -> String {
    format!(".crew/agents/{agent_name}.md")
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecalledPassage {
    /// As it is to be cited.
    pub place: String,
    pub title: Text,
    pub text: Text,
}

impl From<&Passage> for RecalledPassage {
    fn from(it: &Passage) -> Self {
        Self { place: it.place(), title: it.title.as_str().into(), text: it.text.as_str().into() }
    }
}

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
    /// Those that worked in it.
    pub agents: Vec<Agent>,
    /// Each with its number in the log. Empty if nothing went wrong.
    pub events: Vec<(i64, Text)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hypothesis {
    /// The psychologist's run and a number, such as `k3x9a2bc-1`.
    pub id: String,
    pub agent: Agent,
    pub claim: Text,
    pub advice: Text,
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

/// The oldest first.
pub fn lessons(log: impl IntoIterator<Item = RepoEvent>) -> Vec<Lesson> {
    let mut all: Vec<Lesson> = Vec::new();
    for event in log {
        if let RepoEvent::LessonAccepted(Lesson { id, .. }) | RepoEvent::HypothesisDismissed { id, .. } = &event {
            all.retain(|it| it.id != *id);
        }
        if let RepoEvent::LessonAccepted(lesson) = event {
            all.push(lesson);
        }
    }
    all
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Signal {
    /// A person sent work back, and said why.
    Correction,
    /// A gate did.
    Rejection,
    /// An agent got nowhere.
    Loop,
    Cancellation,
    /// Of a command, or of an execution plan.
    Approval,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Observation {
    /// `RUN:SEQ`, which names the event.
    pub id: String,
    pub run: RunId,
    /// Its issue or pull request, as the forge links it.
    pub number: Option<String>,
    pub sign: Signal,
    /// The change that was at hand.
    pub about: Text,
    pub text: Text,
    /// The developers that an approved plan had at once.
    pub parallelism: Option<u32>,
}

/// What anamnesis is shown.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RepoHistory {
    #[serde(rename = "clues")]
    pub observations: Vec<Observation>,
    /// Whatever became of them.
    pub earlier: Vec<Proposal>,
}

impl RepoHistory {
    /// Two runs have clues, and one of those is not among the ids that have been `seen`.
    pub fn has_news(&self, seen: &HashSet<String>) -> bool {
        self.observations.iter().any(|it| it.run != self.observations[0].run)
            && self.observations.iter().any(|it| !seen.contains(&it.id))
    }
}

/// One more line for an agent's file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proposal {
    pub agent: Agent,
    pub instruction: Text,
    pub why: Text,
    #[serde(rename = "clues")]
    pub observations: Vec<Observation>,
    /// Set where the instruction is to have so many developers at once.
    pub parallelism: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Profile {
    Ask,
    On,
    Erase,
    /// On the page that displays this code.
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

pub fn skill_of(path: &str) -> Option<&'static str> {
    let path = path.to_lowercase();
    SKILLS.iter().find(|(_, endings)| endings.split(' ').any(|it| path.ends_with(it))).map(|(skill, _)| *skill)
}
