//! Who looks at a change, and what each of them says.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::Finding;
use super::proof::is_documentation;
use crate::change::FileChange;
use crate::check::Level;
use crate::environment::in_workspace;
use crate::plan::Coverage;
use crate::roles::Agent;
use crate::text::{Text, clip, regex};
use crate::tool::ReviewFinding;

/// Up to this many changed lines and files of code, one reviewer is enough.
const MAX_LINES_OF_SMALL_CHANGE: u64 = 100;
const MAX_FILES_OF_SMALL_CHANGE: usize = 5;

/// The rule of a reviewer's finding that bears on security.
pub const SECURITY_RULE: &str = "security";

const MAX_FINDINGS: usize = 50;
const MAX_FINDING_BYTES: usize = 2000;

/// The topics that call for the performance and security reviewer, each with the pattern of a changed line about it.
const CONCERNS: &[(&str, &str)] = &[
    (
        "credentials or permissions",
        r"(?i)password|passwd|authenticat|authoriz|\bjwt\b|\bcsrf|\bcors\b|is_admin|set-cookie",
    ),
    ("cryptography", r"(?i)\b(?:hmac|encrypt|decrypt|bcrypt|hashlib|cipher)|verify ?= ?false|InsecureSkipVerify"),
    (
        "running commands or code",
        concat!(
            r"\bsubprocess\.|\bos\.(?:system|popen)\(|(?:^|[^.\w])(?:eval|exec)\(",
            r"|Command::new|child_process|exec\.Command|ProcessBuilder",
        ),
    ),
    ("SQL", r"\b(?:SELECT .* FROM|INSERT INTO|UPDATE \S+ SET|DELETE FROM) |\bcursor\.execute"),
    ("untrusted data", r"pickle\.load|yaml\.load\(|[iI]nnerHTML|mark_safe|ObjectInputStream|\.extractall\("),
    ("unsafe memory", r"\bunsafe (?:\{|fn|impl)|\b(?:memcpy|strcpy|sprintf|malloc)\("),
    ("concurrency", r"\b(?:Mutex|RwLock|Semaphore|ThreadPool\w*)\b|\bthreading\.|\bspawn\(|\bgo func\("),
];

static CONCERN_PATTERNS: LazyLock<Vec<Regex>> =
    LazyLock::new(|| CONCERNS.iter().map(|(_, pattern)| regex(pattern)).collect());

/// A sensitive topic that a change touches, and the first file in which it does.
#[derive(Debug, Serialize)]
pub struct Concern<'a> {
    pub topic: &'static str,
    pub path: &'a str,
}

/// How thorough a review a change's code needs. Tests, documents and lock files do not count.
pub struct ReviewNeeds<'a> {
    /// One reviewer is enough, unless there are concerns.
    pub is_small: bool,
    pub concerns: Vec<Concern<'a>>,
}

impl<'a> ReviewNeeds<'a> {
    pub fn of(files: &'a [FileChange], is_test: impl Fn(&str) -> bool) -> Self {
        let is_code =
            |file: &&FileChange| !is_test(&file.path) && !is_documentation(&file.path) && !is_lock_file(&file.path);
        let code: Vec<_> = files.iter().filter(is_code).collect();
        let mut concerns = Vec::new();
        for (&(topic, _), pattern) in CONCERNS.iter().zip(CONCERN_PATTERNS.iter()) {
            let touches_topic =
                |file: &FileChange| file.lines().any(|line| line.is_changed() && pattern.is_match(line.text));
            if let Some(file) = code.iter().find(|file| touches_topic(file)) {
                concerns.push(Concern { topic, path: &file.path });
            }
        }
        let lines: u64 = code.iter().map(|file| file.added + file.removed).sum();
        let is_small = lines <= MAX_LINES_OF_SMALL_CHANGE && code.len() <= MAX_FILES_OF_SMALL_CHANGE;
        Self { is_small, concerns }
    }
}

fn is_lock_file(path: &str) -> bool {
    [".lock", "-lock.json", "-lock.yaml", "go.sum"].iter().any(|end| path.ends_with(end))
}

/// The QA lead's instructions to the reviewers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestPlan {
    /// What the reviewers should try. It is empty if the lead wrote nothing.
    pub cases: Text,
    /// What the lead wants the performance and security reviewer to look at.
    pub concerns: Option<Text>,
}

/// What came of one reviewer's part in the review of a change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Delegation {
    pub agent: Agent,
    #[serde(flatten)]
    pub state: Delegated,
}

/// A reviewer has given its verdict, has failed to give one, or was not needed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum Delegated {
    Completed(Opinion),
    Failed { reason: Text },
    Dispensed { reason: Text },
}

/// A reviewing agent's verdict on a change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Opinion {
    pub approved: bool,
    pub summary: Text,
    /// The findings, or `None` if the agent gave no list, not even an empty one.
    pub findings: Option<Vec<Finding>>,
    /// Why no test can fail before this change.
    pub no_test_reason: Option<Text>,
    /// For a plan's task: the test that the reviewer names for each of the task's rules.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<Coverage>,
}

impl Opinion {
    pub fn new(
        approved: bool,
        summary: String,
        findings: Option<Vec<ReviewFinding>>,
        no_test_reason: Option<String>,
    ) -> Self {
        let finding = |written| finding_from(written, approved);
        Self {
            approved,
            summary: summary.into(),
            findings: findings.map(|findings| findings.into_iter().take(MAX_FINDINGS).map(finding).collect()),
            no_test_reason: stated(no_test_reason),
            rules: Vec::new(),
        }
    }
}

/// A finding that does not say whether it blocks does so unless the reviewer has `approved` the change.
fn finding_from(written: ReviewFinding, approved: bool) -> Finding {
    let ReviewFinding { path, line, message, suggestion, same_as, blocking, security } = written;
    let level = if blocking.unwrap_or(!approved) { Level::Failure } else { Level::Note };
    let rule = if security == Some(true) { SECURITY_RULE } else { "" };
    let message = clip(message.trim(), MAX_FINDING_BYTES);
    let path = in_workspace(path.as_deref().unwrap_or_default()).trim_start_matches("./");
    let mut finding = if path.is_empty() {
        Finding::new(rule, level, None, None, &message, &message)
    } else {
        Finding::new(rule, level, Some(path), line, &message, &message)
    };
    // A model words the same finding differently each time.
    let has_the_form_of_an_id =
        |id: &&str| id.len() == finding.id.len() && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    if let Some(id) = same_as.as_deref().map(str::trim).filter(has_the_form_of_an_id) {
        finding.id = id.into();
    }
    if finding.line.is_some() {
        let fits = |code: &String| !code.trim().is_empty() && code.len() <= MAX_FINDING_BYTES;
        finding.suggestion = suggestion.filter(fits).map(|code| code.trim_end().into());
    }
    finding
}

/// The value of an optional argument, unless the model has only filled it with a word such as "N/A".
pub fn stated(text: Option<String>) -> Option<Text> {
    let is_filler = |text: &str| {
        ["", "n/a", "na", "no", "none", "null", "nothing"].contains(&text.trim_matches([' ', '\n', '.', '-']))
    };
    text.filter(|text| !is_filler(&text.to_ascii_lowercase())).map(Text::from)
}
