//! Reads `.gitattributes` files, and says how each path is converted between the repository and a workspace.
//!
//! libgit2 can look attributes up too, but it asks the disk anew for each path, and knows no quoted patterns.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use forgecrew_domain::decoding::bytes_without_bom;
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use regex::Regex;

use super::conversion::{Conversion, LineEndings};
use crate::{Entry, Mirror, Mode, Result};

pub const FILE_NAME: &str = ".gitattributes";
/// Git passes over longer lines.
const MAX_LINE_BYTES: usize = 2047;

/// Splits a line into its pattern, which may be in quotes, and the rest of it.
static LINE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"^(?:"((?:[^"\\]|\\.)*)"|([^ \t]+))(.*)$"#).expect("the pattern is valid"));
static ESCAPE: LazyLock<regex::bytes::Regex> =
    LazyLock::new(|| regex::bytes::Regex::new(r"\\([0-3][0-7]{2}|.)").expect("the pattern is valid"));

#[derive(Clone, Debug, PartialEq)]
enum AttributeState {
    Set,
    Unset,
    Unspecified,
    Value(String),
}

type Assignments = Vec<(String, AttributeState)>;

/// The lines of one `.gitattributes` file.
struct AttributeRules {
    patterns: GlobSet,
    /// The assignments of each line, in the order of `patterns`.
    assignments: Vec<Assignments>,
}

#[derive(Default)]
pub struct Attributes {
    by_folder: HashMap<PathBuf, AttributeRules>,
    macros: HashMap<String, Assignments>,
}

impl Mirror {
    /// Reads all `.gitattributes` files among a tree's entries.
    pub fn attributes(&self, entries: &BTreeMap<PathBuf, Entry>) -> Result<Attributes> {
        let content_of = self.contents()?;
        let mut attributes = Attributes::default();
        for (path, entry) in entries {
            if path.ends_with(FILE_NAME) && matches!(entry.mode, Mode::File | Mode::Executable) {
                attributes.add(path, &content_of(path, entry)?);
            }
        }
        Ok(attributes)
    }
}

impl Attributes {
    /// Adds the `.gitattributes` file that is at `path`.
    pub fn add(&mut self, path: &Path, content: &[u8]) {
        let folder = path.parent().unwrap_or(Path::new(""));
        let binary = || parse_assignments("-diff -merge -text");
        self.macros.entry("binary".into()).or_insert_with(binary);

        let mut patterns = GlobSetBuilder::new();
        let mut all_assignments = Vec::new();
        // Git does not decode UTF-16 here, so `decoding`, which does, would apply rules that git ignores.
        for line in String::from_utf8_lossy(bytes_without_bom(content)).lines().map(str::trim) {
            if line.starts_with('#') || line.len() > MAX_LINE_BYTES {
                continue;
            }
            let Some(parts) = LINE.captures(line) else { continue };
            let pattern = match parts.get(1) {
                Some(quoted) => unquote(quoted.as_str()),
                None => parts[2].to_owned(),
            };
            let assignments = parse_assignments(&parts[3]);
            if let Some(name) = pattern.strip_prefix("[attr]") {
                if folder.as_os_str().is_empty() {
                    self.macros.insert(name.to_owned(), assignments);
                }
            } else if let Some(glob) = glob_of(&pattern) {
                patterns.add(glob);
                all_assignments.push(assignments);
            }
        }
        let rules = AttributeRules { patterns: patterns.build().unwrap_or_default(), assignments: all_assignments };
        self.by_folder.insert(folder.to_owned(), rules);
    }

    pub fn conversion(&self, path: &Path) -> Conversion {
        if self.by_folder.is_empty() {
            return Conversion::default();
        }
        let states = self.states(path);
        let value = |name: &str| match states.get(name) {
            Some(AttributeState::Value(value)) => Some(value.as_str()),
            _ => None,
        };
        // `crlf` is the older name of `text`.
        let declared = line_endings(states.get("text").copied()).or(line_endings(states.get("crlf").copied()));
        let line_endings = match (declared, value("eol")) {
            (Some(declared), _) => declared,
            (None, Some("lf" | "crlf")) => LineEndings::Text,
            (None, _) => LineEndings::Kept,
        };
        Conversion {
            line_endings,
            checks_out_crlf: value("eol") == Some("crlf"),
            expands_ident: states.get("ident") == Some(&&AttributeState::Set),
            encoding: value("working-tree-encoding").map(str::to_owned),
            is_lfs: value("filter") == Some("lfs"),
        }
    }

    /// The nearest folder's last line wins, so the lines are read backwards and an attribute keeps its first state.
    fn states(&self, path: &Path) -> HashMap<&str, &AttributeState> {
        let mut states = HashMap::new();
        for folder in path.ancestors().skip(1) {
            let (Some(rules), Ok(within)) = (self.by_folder.get(folder), path.strip_prefix(folder)) else { continue };
            for line in rules.patterns.matches(within).into_iter().rev() {
                let mut pending: Vec<_> = rules.assignments[line].iter().collect();
                while let Some((name, state)) = pending.pop() {
                    if states.contains_key(name.as_str()) {
                        continue;
                    }
                    states.insert(name.as_str(), state);
                    if *state == AttributeState::Set {
                        pending.extend(self.macros.get(name).into_iter().flatten());
                    }
                }
            }
        }
        states
    }
}

fn line_endings(state: Option<&AttributeState>) -> Option<LineEndings> {
    match state? {
        AttributeState::Set => Some(LineEndings::Text),
        AttributeState::Unset => Some(LineEndings::Kept),
        AttributeState::Value(value) if value == "input" => Some(LineEndings::Text),
        AttributeState::Value(value) if value == "auto" => Some(LineEndings::Auto),
        AttributeState::Value(_) | AttributeState::Unspecified => None,
    }
}

fn parse_assignments(words: &str) -> Assignments {
    let parse = |word: &str| {
        if let Some(name) = word.strip_prefix('-') {
            (name.to_owned(), AttributeState::Unset)
        } else if let Some(name) = word.strip_prefix('!') {
            (name.to_owned(), AttributeState::Unspecified)
        } else if let Some((name, value)) = word.split_once('=') {
            (name.to_owned(), AttributeState::Value(value.to_owned()))
        } else {
            (word.to_owned(), AttributeState::Set)
        }
    };
    words.split_ascii_whitespace().map(parse).collect()
}

/// Undoes the escapes of a string in C.
fn unquote(quoted: &str) -> String {
    let bytes = ESCAPE.replace_all(quoted.as_bytes(), |escape: &regex::bytes::Captures| match &escape[1] {
        b"t" => b"\t".to_vec(),
        b"n" => b"\n".to_vec(),
        digits @ [b'0'..=b'3', _, _] => vec![digits.iter().fold(0, |byte, digit| byte * 8 + (digit - b'0'))],
        other => other.to_vec(),
    });
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Returns `None` for a pattern that matches no file: a negated one, a folder's, or a broken one.
fn glob_of(pattern: &str) -> Option<globset::Glob> {
    if pattern.starts_with('!') || pattern.ends_with('/') {
        return None;
    }
    let mut glob = if pattern.contains('/') {
        pattern.strip_prefix('/').unwrap_or(pattern).to_owned()
    } else {
        format!("**/{pattern}")
    };
    // To git a brace is a plain character. `git lfs track` writes a space as a class, which globset does not know.
    let classes = [("[:space:]", " \t"), ("[:digit:]", "0-9"), ("[:lower:]", "a-z"), ("[:upper:]", "A-Z")];
    let others = [("[:alpha:]", "a-zA-Z"), ("[:alnum:]", "a-zA-Z0-9"), ("{", "[{]"), ("}", "[}]")];
    for (git, globset) in classes.into_iter().chain(others) {
        glob = glob.replace(git, globset);
    }
    GlobBuilder::new(&glob).literal_separator(true).backslash_escape(true).build().ok()
}
