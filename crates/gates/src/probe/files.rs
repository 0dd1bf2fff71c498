//! Sorts a change's files by what they are for, and reads those that are code.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::code::Code;
use super::inline;
use super::language::{Language, extension, file_name, folder_of};
use super::roles::Role;
use crate::{Change, text};
use forgecrew_domain::change::FileChange;
use forgecrew_domain::gate::Patterns;
use forgecrew_domain::ids::TreeId;
use forgecrew_git::{Entry, Mirror, Mode, Result};

/// A file on one side of the change.
pub struct Side<'a> {
    pub path: &'a str,
    pub entry: Entry,
    /// What the probe puts back: empty unless the file is source.
    pub source: String,
    /// All of a test file, and the inline tests of a Rust file.
    pub tests: String,
    role: Role,
}

/// At least one side is there. A file that has moved to another role or language is two of these.
pub struct ChangedFile<'a> {
    pub change: &'a FileChange,
    pub path: &'a str,
    pub role: Role,
    pub old: Option<Side<'a>>,
    pub new: Option<Side<'a>>,
}

impl ChangedFile<'_> {
    pub fn language(&self) -> Language {
        let texts = [self.sources(), self.tests()].concat();
        let is_shell =
            |text: &&str| text.lines().next().is_some_and(|line| line.starts_with("#!") && line.ends_with("sh"));
        if extension(self.path).is_empty() && texts.iter().any(is_shell) {
            Language::Shell
        } else {
            Language::of(self.path)
        }
    }

    /// Before and after.
    pub fn sources(&self) -> [&str; 2] {
        [&self.old, &self.new].map(|side| side.as_ref().map_or("", |side| side.source.as_str()))
    }

    /// Before and after.
    pub fn tests(&self) -> [&str; 2] {
        [&self.old, &self.new].map(|side| side.as_ref().map_or("", |side| side.tests.as_str()))
    }

    /// Whether it is new, gone, moved, or of another mode, or has changed in a way that its text does not show.
    pub fn has_changed_as_a_file(&self) -> bool {
        let (Some(old), Some(new)) = (&self.old, &self.new) else { return true };
        let reads_the_same = old.source == new.source && old.tests == new.tests;
        old.path != new.path || old.entry.mode != new.entry.mode || new.entry.mode == Mode::Link || reads_the_same
    }
}

pub fn read<'a>(change: &'a Change, tests: &Patterns) -> Result<Vec<ChangedFile<'a>>> {
    let (base, tree) = (Tree::open(&change.mirror, &change.base)?, Tree::open(&change.mirror, &change.tree)?);
    let mut files = Vec::new();
    for file in &change.files {
        let old = file.old_path().map_or(Ok(None), |path| base.side(path, tests))?;
        let new = tree.side(&file.path, tests)?;
        let kind = |side: &Option<Side>| side.as_ref().map(|side| (side.role, Language::of(side.path)));
        let pairs = if kind(&old) == kind(&new) { vec![(old, new)] } else { vec![(old, None), (None, new)] };
        for (old, new) in pairs {
            if let Some(&Side { path, role, .. }) = new.as_ref().or(old.as_ref()) {
                files.push(ChangedFile { change: file, path, role, old, new });
            }
        }
    }
    Ok(files)
}

struct Tree<'a> {
    mirror: &'a Mirror,
    id: &'a TreeId,
    entries: BTreeMap<PathBuf, Entry>,
}

impl<'a> Tree<'a> {
    fn open(mirror: &'a Mirror, id: &'a TreeId) -> Result<Self> {
        Ok(Self { mirror, id, entries: mirror.entries(id)? })
    }

    fn side(&self, path: &'a str, patterns: &Patterns) -> Result<Option<Side<'a>>> {
        let Some(&entry) = self.entries.get(Path::new(path)) else { return Ok(None) };
        let is_script = extension(path).is_empty() && self.mirror.bytes(self.id, path)?.starts_with(b"#!");
        let is_rust = Language::of(path) == Language::Rust;
        let role = match Role::of(path, is_script, patterns) {
            _ if entry.mode == Mode::Submodule => Role::of_submodule(path, patterns),
            Role::Source if is_rust && self.is_module_of_tests(path)? => Role::TestCode,
            role => role,
        };
        let content = || text(self.mirror, self.id, path);
        let (source, tests) = match role {
            Role::Source if is_rust => inline::split(&content()?),
            Role::Source => (content()?, String::new()),
            Role::TestCode => (String::new(), content()?),
            Role::Fixture if Language::of(path) != Language::Unknown => (String::new(), content()?),
            Role::Fixture | Role::Data | Role::BeyondTests => Default::default(),
        };
        Ok(Some(Side { path, entry, source, tests, role }))
    }

    /// Whether a Rust file's parent declares it under `#[cfg(test)]`.
    fn is_module_of_tests(&self, path: &str) -> Result<bool> {
        let module = path.strip_suffix("/mod.rs").or(path.strip_suffix(".rs")).unwrap_or(path);
        let (folder, declaration) = (folder_of(module), format!("mod {} ;", file_name(module)));
        for parent in [".rs", "/mod.rs", "/lib.rs", "/main.rs"].map(|end| format!("{folder}{end}")) {
            if parent != path && self.entries.contains_key(Path::new(&parent)) {
                let (_, tests) = inline::split(&text(self.mirror, self.id, &parent)?);
                let code = Code::read(&tests, Language::Rust);
                if code.outermost(code.all()).any(|at| code.reads(at, &declaration)) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}
