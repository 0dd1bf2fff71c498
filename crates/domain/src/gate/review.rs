//! Who looks at a change, and what each of them says.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::Finding;
use super::proof::is_documentation;
use crate::change::FileChange;
use crate::check::Level;
use crate::environment::in_workspace;
use crate::event::Agent;
use crate::plan::Coverage;
use crate::text::{Text, clip};
use crate::tool::ReviewFinding;

/// Up to this many changed lines and files of code, one reviewer is enough.
const SMALL: (u64, usize) = (100, 5);

/// The rule of a reviewer's finding that bears on security.
pub const SECURITY_RULE: &str = "security";

const MOST_REMARKS: usize = 50;
const REMARK_BYTES: usize = 2000;

/// What calls for the performance and security reviewer, and how it shows on a changed line.
const CONCERNS: &[(&str, &str)] = &[
    (
        "credentials or permissions",
        r"(?i)password|passwd|authenticat|authoriz|\bjwt\b|\bcsrf|\bcors\b|is_admin|set-cookie",
    ),
    ("cryptography", r"(?i)\b(?:hmac|encrypt|decrypt|bcrypt|hashlib|cipher)|verify ?= ?false|InsecureSkipVerify"),
    (
        "running commands or code",
        r"\bsubprocess\.|\bos\.(?:system|popen)\(|(?:^|[^.\w])(?:eval|exec)\(|Command::new|child_process|exec\.Command|ProcessBuilder",
    ),
    ("SQL", r"\b(?:SELECT .* FROM|INSERT INTO|UPDATE \S+ SET|DELETE FROM) |\bcursor\.execute"),
    ("untrusted data", r"pickle\.load|yaml\.load\(|[iI]nnerHTML|mark_safe|ObjectInputStream|\.extractall\("),
    ("unsafe memory", r"\bunsafe (?:\{|fn|impl)|\b(?:memcpy|strcpy|sprintf|malloc)\("),
    ("concurrency", r"\b(?:Mutex|RwLock|Semaphore|ThreadPool\w*)\b|\bthreading\.|\bspawn\(|\bgo func\("),
];

static SIGNS: LazyLock<Vec<Regex>> =
    LazyLock::new(|| CONCERNS.iter().map(|(_, sign)| Regex::new(sign).expect("the pattern is valid")).collect());

#[derive(Debug, Serialize)]
pub struct Concern<'a> {
    pub topic: &'static str,
    pub path: &'a str,
}

/// What a change's code asks of the review. Tests and documents do not count.
pub struct ReviewNeeds<'a> {
    pub is_small: bool,
    pub concerns: Vec<Concern<'a>>,
}

impl<'a> ReviewNeeds<'a> {
    pub fn of(files: &'a [FileChange], is_test: impl Fn(&str) -> bool) -> Self {
        let is_code =
            |file: &&FileChange| !is_test(&file.path) && !is_documentation(&file.path) && !is_lock(&file.path);
        let code: Vec<_> = files.iter().filter(is_code).collect();
        let concern = |(&(topic, _), sign): (&(&'static str, &str), &Regex)| {
            let file =
                code.iter().find(|file| file.lines().any(|line| line.is_changed() && sign.is_match(line.text)))?;
            Some(Concern { topic, path: &file.path })
        };
        let concerns: Vec<_> = CONCERNS.iter().zip(SIGNS.iter()).filter_map(concern).collect();
        let lines: u64 = code.iter().map(|file| file.added + file.removed).sum();
        Self { is_small: concerns.is_empty() && lines <= SMALL.0 && code.len() <= SMALL.1, concerns }
    }
}

fn is_lock(path: &str) -> bool {
    [".lock", "-lock.json", "-lock.yaml", "go.sum"].iter().any(|end| path.ends_with(end))
}

/// The QA lead's instructions to the reviewers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestPlan {
    /// Empty if the lead wrote none.
    pub cases: Text,
    /// What the lead wants the performance and security reviewer to look at.
    pub concerns: Option<Text>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Delegation {
    pub agent: Agent,
    #[serde(flatten)]
    pub state: Delegated,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum Delegated {
    Completed(Opinion),
    Failed { reason: Text },
    Dispensed { reason: Text },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Opinion {
    pub approved: bool,
    pub summary: Text,
    /// `None` if the agent gave no list, not even an empty one.
    pub findings: Option<Vec<Finding>>,
    /// Why no test can fail before this change.
    pub no_test_reason: Option<Text>,
    /// For a plan's task: the test that it names for each rule.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<Coverage>,
}

impl Opinion {
    pub fn new(
        approved: bool,
        summary: String,
        remarks: Option<Vec<ReviewFinding>>,
        no_test_reason: Option<String>,
    ) -> Self {
        let finding = |ReviewFinding { path, line, message, blocking, security }| {
            let level = if blocking.unwrap_or(!approved) { Level::Failure } else { Level::Note };
            let path = path.as_deref().map(|path: &str| in_workspace(path).trim_start_matches("./"));
            let (path, message) = (path.filter(|path| !path.is_empty()), clip(str::trim(&message), REMARK_BYTES));
            let rule = if security == Some(true) { SECURITY_RULE } else { "" };
            Finding::new(rule, level, path, path.and(line), &message, &message)
        };
        Self {
            approved,
            summary: summary.into(),
            findings: remarks.map(|remarks| remarks.into_iter().take(MOST_REMARKS).map(finding).collect()),
            no_test_reason: stated(no_test_reason),
            rules: Vec::new(),
        }
    }
}

/// Models fill optional arguments with words such as "N/A".
pub fn stated(text: Option<String>) -> Option<Text> {
    let is_filler = |text: &str| {
        ["", "n/a", "na", "no", "none", "null", "nothing"].contains(&text.trim_matches([' ', '\n', '.', '-']))
    };
    text.filter(|text| !is_filler(&text.to_ascii_lowercase())).map(Text::from)
}
