//! Sorts a change's files by what they are for, and reads those that are code.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::code::Code;
use super::inline;
use super::language::{Language, extension, file_name, folder_of};
use super::roles::FileRole;
use crate::{Change, text};
use forgecrew_domain::change::FileChange;
use forgecrew_domain::gate::Patterns;
use forgecrew_domain::ids::TreeId;
use forgecrew_git::{Entry, Mirror, Mode, Result};

/// A file on one side of the change.
pub(crate) struct FileVersion<'a> {
    pub path: &'a str,
    pub entry: Entry,
    /// The code that the probe puts back. It is empty unless the file is source.
    pub source: String,
    /// The tests: all of a test file, or the inline tests of a Rust file.
    pub tests: String,
    role: FileRole,
}

/// A file before and after the change. At least one of the two is there. A file that has moved to another role or
/// language counts as one that is deleted and one that is added.
pub(crate) struct ChangedFile<'a> {
    pub change: &'a FileChange,
    pub path: &'a str,
    pub role: FileRole,
    pub old: Option<FileVersion<'a>>,
    pub new: Option<FileVersion<'a>>,
}

impl ChangedFile<'_> {
    pub(crate) fn language(&self) -> Language {
        let texts = [self.sources(), self.tests()].concat();
        let is_shell =
            |text: &&str| text.lines().next().is_some_and(|line| line.starts_with("#!") && line.ends_with("sh"));
        if extension(self.path).is_empty() && texts.iter().any(is_shell) {
            Language::Shell
        } else {
            Language::of(self.path)
        }
    }

    /// The file's code before and after the change.
    pub(crate) fn sources(&self) -> [&str; 2] {
        [&self.old, &self.new].map(|side| side.as_ref().map_or("", |side| side.source.as_str()))
    }

    /// The file's tests before and after the change.
    pub(crate) fn tests(&self) -> [&str; 2] {
        [&self.old, &self.new].map(|side| side.as_ref().map_or("", |side| side.tests.as_str()))
    }

    /// Whether the file is new, gone, moved, or of another mode, or has changed in a way that its text does not show.
    pub(crate) fn has_changed_as_a_file(&self) -> bool {
        let (Some(old), Some(new)) = (&self.old, &self.new) else { return true };
        let reads_the_same = old.source == new.source && old.tests == new.tests;
        old.path != new.path || old.entry.mode != new.entry.mode || new.entry.mode == Mode::Link || reads_the_same
    }
}

pub(crate) fn read<'a>(change: &'a Change, tests: &Patterns) -> Result<Vec<ChangedFile<'a>>> {
    let base = Tree::open(&change.mirror, &change.base)?;
    let tree = Tree::open(&change.mirror, &change.tree)?;
    let mut files = Vec::new();
    for file in &change.files {
        let old = file.old_path().map_or(Ok(None), |path| base.side(path, tests))?;
        let new = tree.side(&file.path, tests)?;
        let kind = |side: &Option<FileVersion>| side.as_ref().map(|side| (side.role, Language::of(side.path)));
        let pairs = if kind(&old) == kind(&new) { vec![(old, new)] } else { vec![(old, None), (None, new)] };
        for (old, new) in pairs {
            if let Some(&FileVersion { path, role, .. }) = new.as_ref().or(old.as_ref()) {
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

    fn side(&self, path: &'a str, patterns: &Patterns) -> Result<Option<FileVersion<'a>>> {
        let Some(&entry) = self.entries.get(Path::new(path)) else { return Ok(None) };
        let is_script = extension(path).is_empty() && self.mirror.bytes(self.id, path)?.starts_with(b"#!");
        let is_rust = Language::of(path) == Language::Rust;
        let mut role = FileRole::of(path, is_script, patterns);
        if entry.mode == Mode::Submodule {
            role = FileRole::of_submodule(path, patterns);
        } else if role == FileRole::Source && is_rust && self.is_module_of_tests(path)? {
            role = FileRole::TestCode;
        }
        let content = || text(self.mirror, self.id, path);
        let (source, tests) = match role {
            FileRole::Source if is_rust => inline::split(&content()?),
            FileRole::Source => (content()?, String::new()),
            FileRole::TestCode => (String::new(), content()?),
            FileRole::Fixture if Language::of(path) != Language::Unknown => (String::new(), content()?),
            FileRole::Fixture | FileRole::Data | FileRole::BeyondTests => Default::default(),
        };
        Ok(Some(FileVersion { path, entry, source, tests, role }))
    }

    /// Whether a Rust file's parent declares it under `#[cfg(test)]`.
    fn is_module_of_tests(&self, path: &str) -> Result<bool> {
        let module = path.strip_suffix("/mod.rs").or(path.strip_suffix(".rs")).unwrap_or(path);
        let folder = folder_of(module);
        let declaration = format!("mod {} ;", file_name(module));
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
