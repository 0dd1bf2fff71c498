//! Follows the test commands through the base's Makefiles, package scripts and scripts, to the tools that they start.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::keys::scripts_of;
use super::recipes::Recipes;
use crate::probe::code::Code;
use crate::probe::definitions;
use crate::probe::language::{Language, extension, file_name, folder_of, is_among};
use crate::probe::roles::is_named_as_test;
use forgecrew_domain::text::regex;
use forgecrew_git::{Entry, Result};

/// After such a word, and its options, comes a file that is run.
static INTERPRETER: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"^(?:\.|source|exec|env|time|then|do|else|if|!|run|(?:ba|da|z)?sh|shell",
        r"|\$?\{?(?i:python)[\d.]*\}?|node|tsx|ruby|perl)$",
    ))
});
static OWN_FOLDER: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"\$\(dirname "?\$\{?(?:0|BASH_SOURCE)[^)]*\)|\$\{0%/\*\}"#));
static TOOLING: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?i)(?:^|/)(?:\.?ci|scripts?|tools?|hack|tests?)/|(?:^|/)run"));
/// Bounds the work on commands that call each other without end.
const MAX_TEXTS: usize = 500;

type Reader<'a> = &'a dyn Fn(&str) -> Result<String>;

/// The files, tools and folders that the test commands lead to.
#[derive(Default)]
pub(crate) struct TestCommandReach {
    /// The Makefiles and scripts that are run, and the names under which a new file would be run in their place.
    pub files: BTreeSet<String>,
    /// The words given to a package manager, among which are the names of scripts.
    pub script_names: BTreeSet<String>,
    words: BTreeSet<String>,
    working_folders: BTreeSet<String>,
    /// Every argument, read as a path.
    arguments: BTreeSet<String>,
}

/// Shell commands that are yet to be read.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct PendingCommands {
    text: String,
    working_folder: String,
    /// The path of the script that the commands are from, if any.
    script: Option<String>,
}

struct Search<'a> {
    reach: TestCommandReach,
    pending: Vec<PendingCommands>,
    base: &'a BTreeMap<PathBuf, Entry>,
    read: Reader<'a>,
}

impl TestCommandReach {
    pub(crate) fn of(commands: &[&str], base: &BTreeMap<PathBuf, Entry>, read: Reader) -> Result<Self> {
        let mut search = Search { reach: Self::default(), pending: Vec::new(), base, read };
        for command in commands {
            search.add_commands((*command).to_owned(), "");
        }
        let mut seen = BTreeSet::new();
        while let Some(commands) = search.pending.pop() {
            if seen.len() < MAX_TEXTS && seen.insert(commands.clone()) {
                search.follow(&commands)?;
            }
        }
        Ok(search.reach)
    }

    /// Whether one of these tools, given with spaces between them, is named on the way.
    pub(crate) fn uses(&self, tools: &str) -> bool {
        tools.split(' ').any(|tool| self.words.contains(tool))
    }

    pub(crate) fn starts_in(&self, folder: &str) -> bool {
        self.working_folders.contains(folder)
    }

    /// Whether a command starts in this folder or below it, or is given a path there.
    pub(crate) fn passes_through(&self, folder: &str) -> bool {
        self.working_folders.iter().chain(&self.arguments).any(|path| Path::new(path).starts_with(folder))
    }
}

impl Search<'_> {
    fn add_commands(&mut self, text: String, working_folder: &str) {
        self.pending.push(PendingCommands { text, working_folder: working_folder.to_owned(), script: None });
    }

    fn has(&self, path: &str) -> bool {
        self.base.contains_key(Path::new(path))
    }

    fn follow(&mut self, commands: &PendingCommands) -> Result<()> {
        let script = commands.script.as_deref();
        let own_folder = format!("/{}", script.map_or("", folder_of));
        let text = OWN_FOLDER.replace_all(&commands.text, regex::NoExpand(&own_folder)).replace(['"', '\''], "");
        let text = text.replace("\r\n", "\n").replace("\\\n", " ");
        let mut folder = commands.working_folder.clone();
        self.reach.working_folders.insert(folder.clone());
        for line in text.lines().filter(|line| !line.trim_start().starts_with('#')) {
            for command in line.split([';', '&', '|', '(', ')', '`']) {
                let words: Vec<_> = command.split_whitespace().collect();
                match words[..] {
                    ["echo" | "printf", ..] => {}
                    ["cd", to, ..] => {
                        folder = joined(&folder, to);
                        self.reach.working_folders.insert(folder.clone());
                    }
                    // A `cd` may have ended with its subshell or its line, so both folders count.
                    _ => {
                        for folder in BTreeSet::from([&folder, &commands.working_folder]) {
                            self.follow_command(&words, folder, script)?;
                        }
                    }
                }
            }
        }
        Ok(())
    }

    fn follow_command(&mut self, words: &[&str], folder: &str, script: Option<&str>) -> Result<()> {
        let option = |names: &str| option_value(words, names);
        let folder = joined(folder, option("-C --directory --prefix --dir --cwd").unwrap_or_default());
        self.reach.working_folders.insert(folder.clone());
        if let Some(settings) = option("-c --config --config-file --rcfile").map(|file| joined(&folder, file))
            && self.has(&settings)
            && words.iter().any(|word| is_among(file_name(word), "pytest jest vitest mocha tox phpunit playwright"))
            && !is_among(file_name(&settings), "pyproject.toml setup.cfg tox.ini pytest.ini package.json")
        {
            self.reach.files.insert(settings);
        }
        let mut is_run = true;
        for (at, word) in words.iter().enumerate() {
            self.note_words(word);
            self.reach.arguments.insert(joined(&folder, word));
            let rest = &words[at + 1..];
            match file_name(word) {
                "make" | "gmake" => {
                    let names = option("-f --file --makefile").unwrap_or("GNUmakefile makefile Makefile");
                    self.follow_recipes(names, &folder, rest)?;
                }
                "just" => {
                    let names = option("-f --justfile").unwrap_or("justfile Justfile .justfile");
                    self.follow_recipes(names, &folder, rest)?;
                }
                "npm" | "pnpm" | "yarn" | "bun" => self.follow_package_scripts(&folder, rest)?,
                _ => {
                    if is_run {
                        let previous = at.checked_sub(1).map_or("", |index| words[index]);
                        self.follow_program(word, previous, &folder, script)?;
                    }
                }
            }
            is_run = INTERPRETER.is_match(file_name(word)) || (is_run && (word.starts_with('-') || word.contains('=')));
        }
        Ok(())
    }

    /// Follows a word that names something to run. `previous` is the word before it, or else empty.
    fn follow_program(&mut self, word: &str, previous: &str, folder: &str, script: Option<&str>) -> Result<()> {
        if previous == "-m" {
            let module = joined(folder, &word.replace('.', "/"));
            self.follow_script(&format!("{module}.py"), folder, script)?;
            return self.follow_script(&format!("{module}/__main__.py"), folder, script);
        }
        let mut path = word;
        // What a variable holds is not known: it is as a rule the script's folder, or the root.
        if let Some((_, after_variable)) = word.strip_prefix('$').and_then(|word| word.split_once('/')) {
            self.follow_script(&joined(script.map_or("", folder_of), after_variable), folder, script)?;
            path = after_variable;
        }
        let is_sourced = is_among(previous, ". source");
        let caller = if script.is_none() && is_sourced { Some("") } else { script };
        self.follow_script(&joined(folder, path), folder, caller)
    }

    fn note_words(&mut self, text: &str) {
        let text = text.replace("py.test", "pytest");
        self.reach.words.extend(text.split(|it: char| !it.is_alphanumeric()).map(str::to_owned));
    }

    /// Follows a call of make or just. `names` are the file names that the tool looks for, in its order.
    fn follow_recipes(&mut self, names: &str, folder: &str, arguments: &[&str]) -> Result<()> {
        let mut pending = Vec::new();
        for path in names.split(' ').map(|name| joined(folder, name)) {
            self.reach.files.insert(path.clone());
            if self.has(&path) {
                pending.push(path);
                break;
            }
        }
        let mut recipes = Recipes::default();
        let mut seen = BTreeSet::new();
        while let Some(path) = pending.pop() {
            if !seen.insert(path.clone()) {
                continue;
            }
            for included in recipes.add(&(self.read)(&path)?).iter().map(|file| joined(folder, file)) {
                match included.split_once('*') {
                    Some((start, end)) => {
                        let paths = self.base.keys().filter_map(|path| path.to_str());
                        pending
                            .extend(paths.filter(|it| it.starts_with(start) && it.ends_with(end)).map(str::to_owned));
                    }
                    None => pending.push(included),
                }
            }
        }
        self.reach.files.extend(seen);
        for commands in recipes.reached_by(arguments).into_values() {
            self.add_commands(commands, folder);
        }
        Ok(())
    }

    fn follow_package_scripts(&mut self, folder: &str, arguments: &[&str]) -> Result<()> {
        let arguments: Vec<_> = arguments.iter().map(|word| if *word == "t" { "test" } else { word }).collect();
        self.reach.script_names.extend(arguments.iter().map(|word| (*word).to_owned()));
        let scripts = scripts_of(&(self.read)(&joined(folder, "package.json"))?);
        for commands in scripts.reached_by(&arguments).into_values() {
            self.add_commands(commands, folder);
        }
        Ok(())
    }

    /// `caller` is the script that runs this one. It is empty where a command loads this one with `.`.
    fn follow_script(&mut self, path: &str, folder: &str, caller: Option<&str>) -> Result<()> {
        if !self.has(path) || self.reach.files.contains(path) {
            return Ok(());
        }
        let is_test = |path: &str| is_named_as_test(path) && !file_name(path).starts_with("run");
        // What a script runs or loads is the code under test unless its place says otherwise, and may be just a test.
        let is_under_test = caller.is_some() && !TOOLING.is_match(path);
        if is_under_test || (caller.is_some() && is_test(path)) {
            return Ok(());
        }
        let text = (self.read)(path)?;
        let language = Language::of(path);
        let is_script = is_among(&extension(path), "sh bash zsh py js mjs cjs ts rb pl") || text.starts_with("#!");
        if !is_script || !definitions::find(&Code::read(&text, language)).is_empty() {
            return Ok(());
        }
        self.reach.files.insert(path.to_owned());
        if matches!(language, Language::Shell | Language::Unknown) {
            self.pending.push(PendingCommands {
                text,
                working_folder: folder.to_owned(),
                script: Some(path.to_owned()),
            });
        } else {
            self.note_words(&text);
        }
        Ok(())
    }
}

/// The value of the first option with one of these `names`, as in `-C lib` or else `--directory=lib`.
fn option_value<'a>(words: &[&'a str], names: &str) -> Option<&'a str> {
    if let Some(pair) = words.windows(2).find(|pair| is_among(pair[0], names)) {
        return Some(pair[1]);
    }
    let (_, value) = words.iter().filter_map(|word| word.split_once('=')).find(|(name, _)| is_among(name, names))?;
    Some(value)
}

/// Resolves `path` from `folder` to a path from the root of the repository, which a leading `/` stands for.
fn joined(folder: &str, path: &str) -> String {
    let start = if path.starts_with('/') { "" } else { folder };
    let mut parts = Vec::new();
    for part in start.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." => {
                parts.pop();
            }
            _ => parts.push(part),
        }
    }
    parts.join("/")
}
