//! Reads files of named commands, and tells which of them a call leads to.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

use forgecrew_domain::text::regex;

static VARIABLE: LazyLock<Regex> = LazyLock::new(|| regex(r"^(?:export |override )?([\w.-]+) *[:?+!]*=(.*)"));
static RULE: LazyLock<Regex> = LazyLock::new(|| regex(r"^@?([^:#]+):(.*)"));
static INCLUDE: LazyLock<Regex> = LazyLock::new(|| regex(r"^(?:[-s]?include|import\??) +(.*)"));
static USE_OF_VARIABLE: LazyLock<Regex> = LazyLock::new(|| regex(r"\$[({]([\w.-]+)[)}]|\{\{ *([\w-]+) *\}\}"));

/// The rules of a Makefile or a justfile, or the scripts of a `package.json`.
#[derive(Default)]
pub(crate) struct Recipes {
    /// Each name's prerequisites and commands.
    pub by_name: BTreeMap<String, String>,
    variables: BTreeMap<String, String>,
    first: Option<String>,
}

impl Recipes {
    pub(crate) fn of(by_name: BTreeMap<String, String>) -> Self {
        Self { by_name, ..Self::default() }
    }

    /// Adds a Makefile's rules or a justfile's, and returns the files that it includes.
    pub(crate) fn add(&mut self, source: &str) -> Vec<String> {
        let mut included = Vec::new();
        let mut names = Vec::new();
        let source = source.replace("\r\n", "\n").replace("\\\n", " ");
        for line in source.lines().filter(|line| !line.trim_start().starts_with('#')) {
            let mut commands = line;
            if let Some(found) = INCLUDE.captures(line.trim_start_matches(' ')) {
                let files = self.expanded(&found[1]);
                included.extend(files.split_whitespace().map(|file| file.trim_matches(['"', '\'']).to_owned()));
                continue;
            } else if line.starts_with([' ', '\t']) {
                commands = line.trim_start().trim_start_matches(['@', '-', '+']);
            } else if let Some(found) = VARIABLE.captures(line) {
                self.variables.insert(found[1].to_owned(), found[2].trim().trim_matches(['"', '\'']).to_owned());
                continue;
            } else if let Some(found) = RULE.captures(line) {
                names = found[1].split_whitespace().filter(|name| !name.starts_with('.')).map(str::to_owned).collect();
                self.first = self.first.take().or(names.first().cloned());
                commands = found.get(2).map_or("", |rest| rest.as_str());
            }
            for name in &names {
                self.by_name.entry(name.clone()).or_default().extend([commands, "\n"]);
            }
        }
        included
    }

    /// The recipes that these words name, or else the first, and those that they name in turn.
    pub(crate) fn reached_by(&self, words: &[&str]) -> BTreeMap<&str, String> {
        let mut pending: Vec<String> = words.iter().map(|word| (*word).to_owned()).collect();
        if !pending.iter().any(|word| self.by_name.contains_key(word)) {
            pending.extend(self.first.clone());
        }
        let mut reached = BTreeMap::new();
        let mut seen = BTreeSet::new();
        while let Some(word) = pending.pop() {
            if !seen.insert(word.clone()) {
                continue;
            }
            // npm runs these around a script, and npm-run-all takes patterns such as `test:*`.
            for name in [format!("pre{word}"), format!("post{word}")] {
                if self.by_name.contains_key(&name) {
                    pending.push(name);
                }
            }
            if let Some(start) = word.strip_suffix('*').filter(|start| start.ends_with(':')) {
                pending.extend(self.by_name.keys().filter(|name| name.starts_with(start)).cloned());
            }
            if let Some((name, commands)) = self.by_name.get_key_value(&word) {
                let commands = self.expanded(commands);
                let words = commands.split(|it: char| it.is_whitespace() || "\"';&|()".contains(it));
                pending.extend(words.map(|word| word.trim_start_matches("npm:").to_owned()));
                reached.insert(name.as_str(), commands);
            }
        }
        reached
    }

    /// Fills the file's own variables in, two levels deep.
    fn expanded(&self, text: &str) -> String {
        let fill = |found: &regex::Captures| {
            let name = found.get(1).or(found.get(2)).map_or("", |name| name.as_str());
            match self.variables.get(name) {
                // A long value is a list of files, and no command.
                Some(value) if value.len() <= 200 => value.clone(),
                _ => name.to_lowercase(),
            }
        };
        let once = USE_OF_VARIABLE.replace_all(text, fill);
        USE_OF_VARIABLE.replace_all(&once, fill).into_owned()
    }
}
