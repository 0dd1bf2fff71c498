//! What a repository's index and graph hold, and the log of their use.

use serde::{Deserialize, Serialize};

use super::event::RepoEvent;
use super::ids::{RunId, ThreadId};
use super::ledger::{Charge, Payer};
use super::money::Micros;
use super::terms::terms;
use super::text::{Text, headline, single_spaced};

/// A few paragraphs, and where they stand.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Passage {
    /// A file's, or else `issue/N`, `pull/N` or `run/ID`.
    pub path: String,
    /// The first and the last, in a file.
    pub lines: Option<(u64, u64)>,
    /// Whose log it is from, and in which thread that was said.
    pub run: Option<RunId>,
    pub thread: Option<ThreadId>,
    /// Of a comment.
    pub url: Option<String>,
    /// The headings above it, or what it is.
    pub title: String,
    pub text: String,
}

impl Passage {
    /// How it is cited: `path:first-last`, or a comment's address.
    pub fn place(&self) -> String {
        match (self.lines, &self.url) {
            (Some((first, last)), _) if first == last => format!("{}:{first}", self.path),
            (Some((first, last)), _) => format!("{}:{first}-{last}", self.path),
            (None, url) => url.clone().unwrap_or_else(|| self.path.clone()),
        }
    }

    /// A sentence's worth on one line, from the line that has the most of the query's words.
    pub fn excerpt(&self, query: &str) -> String {
        let (wanted, lines) = (
            terms(query),
            Vec::from_iter(self.text.lines().filter(|line| !self.title.ends_with(line.trim_matches(['#', '=', ' '])))),
        );
        let shared = |line: &str| {
            let has = terms(line);
            wanted.iter().filter(|it| has.contains(it)).count()
        };
        let best = (0..lines.len()).rev().max_by_key(|at| shared(lines[*at])).unwrap_or(0);
        let text = if lines.is_empty() { self.text.clone() } else { lines[best..].join(" ") };
        headline(&single_spaced(&text), 160)
    }
}

/// The most bytes that a query may have.
pub const LONGEST_QUERY: usize = 2000;

/// The folders that are attached to a repository's index.
pub fn folders(log: impl IntoIterator<Item = RepoEvent>) -> Vec<String> {
    let mut all = Vec::new();
    for event in log {
        if let RepoEvent::FolderAttached { path, attached, .. } = event {
            all.retain(|it| *it != path);
            all.extend(attached.then_some(path));
        }
    }
    all
}

/// Each part is from 0 to 1, among one search's candidates.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Score {
    pub score: f64,
    pub lexical: f64,
    pub vector: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Hit {
    #[serde(flatten)]
    pub passage: Passage,
    #[serde(flatten)]
    pub score: Score,
}

/// Written `12.3`: the third hit of the search that is event 12 of its log.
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
        /// `None` if it went by words alone.
        model: Option<String>,
        lexical_weight: f64,
        vector_weight: f64,
        /// Each as it is cited.
        hits: Vec<(String, Score)>,
    },
    Voted {
        hit: HitId,
        useful: bool,
        by: String,
    },
    Reserved {
        payer: Box<Payer>,
        amount: Micros,
    },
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

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Node {
    /// `RUN/NAME`, or for a hypothesis its own.
    pub id: String,
    pub kind: NodeKind,
    /// Such as `R2`. For a decision, what was decided on; for a pull request, its branch; for a hypothesis, its agent.
    pub name: String,
    pub text: String,
    /// Of its issue or pull request.
    pub number: Option<u64>,
    /// Who decided, and when that or the merge was.
    pub by: Option<String>,
    pub at: Option<String>,
}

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
