//! What a repository's index and graph hold, and the log of their use.

use serde::{Deserialize, Serialize};

use crate::event::RepoEvent;
use crate::ids::{RunId, ThreadId};
use crate::ledger::{Charge, Payer};
use crate::money::Micros;
use crate::terms::terms;
use crate::text::{Text, headline, single_spaced};

/// The unit of search: a few paragraphs of a file or a thread, and where they come from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Passage {
    /// A file's path, or else `issue/N`, `pull/N` or `run/ID`.
    pub path: String,
    /// The first and the last line, if the passage is from a file.
    pub lines: Option<(u64, u64)>,
    /// The run whose log the passage comes from, if it does.
    pub run: Option<RunId>,
    pub thread: Option<ThreadId>,
    /// The address of the comment that the passage comes from, if it does.
    pub url: Option<String>,
    /// The headings above the passage, or else a few words on what it is.
    pub title: String,
    pub text: String,
}

impl Passage {
    /// How the passage is cited: as `path:first-last`, or by a comment's address.
    pub fn place(&self) -> String {
        match (self.lines, &self.url) {
            (Some((first, last)), _) if first == last => format!("{}:{first}", self.path),
            (Some((first, last)), _) => format!("{}:{first}-{last}", self.path),
            (None, url) => url.clone().unwrap_or_else(|| self.path.clone()),
        }
    }

    /// A one-line preview, which starts at the line that has the most of the query's words.
    pub fn excerpt(&self, query: &str) -> String {
        let query_terms = terms(query);
        let repeats_title = |line: &str| self.title.ends_with(line.trim_matches(['#', '=', ' ']));
        let lines: Vec<_> = self.text.lines().filter(|line| !repeats_title(line)).collect();
        let count_shared_terms = |line: &str| {
            let line_terms = terms(line);
            query_terms.iter().filter(|term| line_terms.contains(term)).count()
        };
        // Of equally good lines `max_by_key` takes the last, so going backwards gives the first.
        let best = (0..lines.len()).rev().max_by_key(|index| count_shared_terms(lines[*index])).unwrap_or(0);
        let text = if lines.is_empty() { self.text.clone() } else { lines[best..].join(" ") };
        headline(&single_spaced(&text), 160)
    }
}

/// The most bytes that a query may have.
pub const LONGEST_QUERY: usize = 2000;

/// The folders that are attached to a repository's index.
pub fn folders(log: impl IntoIterator<Item = RepoEvent>) -> Vec<String> {
    let mut folders = Vec::new();
    for event in log {
        if let RepoEvent::FolderAttached { path, attached, .. } = event {
            folders.retain(|folder| *folder != path);
            if attached {
                folders.push(path);
            }
        }
    }
    folders
}

/// How well a passage fits a query: in all, by its words, and by its embedding. Each number is from 0 to 1, relative to
/// the other candidates of the same search.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Score {
    pub score: f64,
    pub lexical: f64,
    pub vector: Option<f64>,
}

/// A passage that a search has found.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Hit {
    #[serde(flatten)]
    pub passage: Passage,
    #[serde(flatten)]
    pub score: Score,
}

/// Identifies a hit so that people can vote on it. `12.3` is the third hit of the search that is event 12 of its log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HitId {
    pub search: i64,
    pub rank: usize,
}

impl std::fmt::Display for HitId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}.{}", self.search, self.rank)
    }
}

impl std::str::FromStr for HitId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let read = |(search, rank): (&str, &str)| Some(Self { search: search.parse().ok()?, rank: rank.parse().ok()? });
        text.trim().trim_matches(['[', ']', '`']).split_once('.').and_then(read).ok_or("give a hit's id, such as 12.3")
    }
}

/// An event of a repository's log of searches.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum SearchEvent {
    Searched {
        query: Text,
        by: String,
        run: Option<RunId>,
        /// The embedding model, or `None` if the search went by words alone.
        model: Option<String>,
        lexical_weight: f64,
        vector_weight: f64,
        /// The citation and the score of each hit.
        hits: Vec<(String, Score)>,
    },
    Voted {
        hit: HitId,
        useful: bool,
        by: String,
    },
    /// Money was set aside for a call to the embedding model.
    Reserved {
        payer: Box<Payer>,
        amount: Micros,
    },
    /// A call to the embedding model has ended, and this is what it cost.
    Embedded {
        payer: Box<Payer>,
        charge: Charge,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NodeKind {
    Pull,
    Task,
    Story,
    Rule,
    Module,
    Plan,
    Decision,
    Handoff,
    Hypothesis,
}

/// An item in the graph that records why a repository's code is as it is, which `/crew why` reads.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Node {
    /// The id has the form `RUN/NAME`. A hypothesis keeps its own id.
    pub id: String,
    pub kind: NodeKind,
    /// A short name such as `R2`. A decision is named by its subject, a pull request by its branch, and a hypothesis by
    /// its agent.
    pub name: String,
    pub text: String,
    /// The number of the item's issue or pull request.
    pub number: Option<u64>,
    /// Who made the decision.
    pub by: Option<String>,
    /// When the decision was made, or the pull request merged.
    pub at: Option<String>,
}

/// What an edge of the graph means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Relation {
    /// From a merged pull request to a path.
    Changes,
    /// From work to its reason: a task, story, rule, module, plan or decision.
    RestsOn,
    /// From a handoff to its plan, or from a hypothesis to the work that it is about.
    Concerns,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub edges: Vec<(String, Relation, String)>,
}
