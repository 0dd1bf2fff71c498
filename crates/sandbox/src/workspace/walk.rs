//! Decides which files of a workspace belong to the project, and finds them.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::ffi::OsStr;
use std::ops::Bound;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cap_std::fs::FileType;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::access::WorkspaceRoot;
use super::{ExclusionReason, MAX_FILE_BYTES, Result, WorkspaceError};
use forgecrew_domain::decoding::bytes_without_bom;
use forgecrew_git::paths::is_git_name;

/// Tools leave these behind, and they are left out whether or not a project ignores them. Only a leading `*` works.
const CACHES_AND_PACKAGES: [&str; 14] = [
    "__pycache__",
    "*.pyc",
    "*.egg-info",
    ".coverage",
    ".eggs",
    ".hypothesis",
    ".mypy_cache",
    ".nox",
    ".pytest_cache",
    ".ruff_cache",
    ".tox",
    "node_modules",
    ".gradle",
    ".DS_Store",
];
/// Files that mark their folder as a cache or a virtual environment.
const MARKER_FILES: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];

const MAX_IGNORED_FILES: usize = 2_000;
/// The search for ignored files looks at no more than this many entries of ignored folders.
const MAX_IGNORED_ENTRIES: usize = 20_000;

#[derive(Default)]
pub(crate) struct Selection {
    /// These belong to the project whatever the rules say.
    pub tracked: BTreeSet<PathBuf>,
    pub submodules: BTreeSet<PathBuf>,
    pub made_by_setup: BTreeSet<PathBuf>,
    /// Each folder's `.gitignore` with its bytes: compiling it costs more than a small project's walk.
    compiled: HashMap<PathBuf, (Vec<u8>, Arc<Gitignore>)>,
}

/// What a folder passes on to its entries.
#[derive(Clone, Default)]
struct Scope {
    /// The `.gitignore` files that apply, outermost first, each with its folder.
    ignores: Vec<(PathBuf, Arc<Gitignore>)>,
    exclusion: Option<ExclusionReason>,
}

impl Selection {
    /// Lists the project's files, links and submodules, in order. No link is followed.
    pub(crate) fn walk(&mut self, root: &WorkspaceRoot) -> Result<Vec<(PathBuf, FileType)>> {
        let mut found = Vec::new();
        let mut pending = vec![(PathBuf::new(), Scope::default())];
        while let Some((folder, mut scope)) = pending.pop() {
            let children = match root.children(&folder) {
                Err(WorkspaceError::NotFound(_) | WorkspaceError::BelowFile(_)) => continue,
                // Like git, pass over a folder that cannot be read, unless that would delete something.
                Err(_) if !self.tracks_within(&folder) => continue,
                children => children?,
            };
            if children.iter().any(|(name, kind)| name == ".gitignore" && kind.is_file()) {
                self.enter(root, &folder, &mut scope);
            }
            for (name, kind) in children.into_iter().filter(|(name, _)| !is_git_name(name)) {
                let path = folder.join(name);
                if kind.is_dir() && !self.submodules.contains(&path) {
                    let exclusion = self.exclusion_in_scope(root, &scope, &path, true);
                    if exclusion.is_none() || self.tracks_within(&path) {
                        pending.push((path, Scope { ignores: scope.ignores.clone(), exclusion }));
                    }
                } else if (kind.is_file() || kind.is_symlink() || kind.is_dir())
                    && (self.tracked.contains(&path) || self.exclusion_in_scope(root, &scope, &path, false).is_none())
                {
                    found.push((path, kind));
                }
            }
        }
        found.sort_by(|(a, _), (b, _)| a.cmp(b));
        Ok(found)
    }

    /// Lists the files and links that a walk leaves out only because of a `.gitignore`, the shallowest first.
    pub(crate) fn ignored(&mut self, root: &WorkspaceRoot) -> Vec<PathBuf> {
        let mut found = Vec::new();
        let mut looked_at = 0;
        let mut pending = VecDeque::from([(PathBuf::new(), Scope::default())]);
        while let Some((folder, mut scope)) = pending.pop_front() {
            if scope.exclusion.is_some() && looked_at >= MAX_IGNORED_ENTRIES {
                continue;
            }
            let children = root.children(&folder).unwrap_or_default();
            if scope.exclusion.is_some() {
                looked_at += children.len();
            } else if children.iter().any(|(name, kind)| name == ".gitignore" && kind.is_file()) {
                self.enter(root, &folder, &mut scope);
            }
            for (name, kind) in children.into_iter().filter(|(name, _)| !is_git_name(name)) {
                let path = folder.join(name);
                if self.submodules.contains(&path)
                    || self.made_by_setup.contains(&path)
                    || self.is_left_by_a_tool(root, &path, kind.is_dir())
                {
                    continue;
                }
                let exclusion = self.exclusion_in_scope(root, &scope, &path, kind.is_dir());
                if kind.is_dir() {
                    pending.push_back((path, Scope { ignores: scope.ignores.clone(), exclusion }));
                } else if exclusion.is_some() && (kind.is_file() || kind.is_symlink()) && !self.tracked.contains(&path)
                {
                    found.push(path);
                    if found.len() == MAX_IGNORED_FILES {
                        return found;
                    }
                }
            }
        }
        found
    }

    /// Says why a walk would not find this file, or returns `None` if it would.
    pub(crate) fn exclusion(&mut self, root: &WorkspaceRoot, file: &Path) -> Option<ExclusionReason> {
        if self.tracked.contains(file) {
            return None;
        }
        let mut scope = Scope::default();
        let mut path = PathBuf::new();
        for name in file {
            if self.submodules.contains(&path) {
                return Some(ExclusionReason::InSubmodule);
            }
            if root.kind(&path.join(".gitignore")).is_ok_and(|kind| kind.is_file()) {
                self.enter(root, &path, &mut scope);
            }
            path.push(name);
            scope.exclusion = self.exclusion_in_scope(root, &scope, &path, path != file);
        }
        scope.exclusion
    }

    /// Writes our own rules as the content of `.git/info/exclude`, so that the agent's git leaves out the same files.
    pub(crate) fn exclude_file(&self) -> Vec<u8> {
        let mut lines = format!("{}\n", CACHES_AND_PACKAGES.join("\n")).into_bytes();
        for path in &self.made_by_setup {
            lines.push(b'/');
            for byte in path.as_os_str().as_bytes() {
                match byte {
                    b'\n' | b'\r' => lines.push(b'?'),
                    b'*' | b'?' | b'[' | b'\\' | b' ' => lines.extend([b'\\', *byte]),
                    _ => lines.push(*byte),
                }
            }
            lines.push(b'\n');
        }
        lines
    }

    fn exclusion_in_scope(
        &self,
        root: &WorkspaceRoot,
        scope: &Scope,
        path: &Path,
        is_folder: bool,
    ) -> Option<ExclusionReason> {
        if scope.exclusion.is_some() {
            return scope.exclusion;
        }
        let rule = scope.ignores.iter().rev().find_map(|(folder, rules)| {
            Some(rules.matched(path.strip_prefix(folder).ok()?, is_folder)).filter(|rule| !rule.is_none())
        });
        if rule.is_some_and(|rule| rule.is_ignore()) {
            Some(ExclusionReason::Ignored)
        } else if self.made_by_setup.contains(path) {
            Some(ExclusionReason::MadeBySetup)
        } else if self.is_left_by_a_tool(root, path, is_folder) {
            Some(ExclusionReason::CacheOrPackages)
        } else {
            None
        }
    }

    fn is_left_by_a_tool(&self, root: &WorkspaceRoot, path: &Path, is_folder: bool) -> bool {
        let is_marked = || is_folder && MARKER_FILES.iter().any(|marker| root.dir.exists(path.join(marker)));
        !self.tracks_within(path) && (path.file_name().is_some_and(is_cache_or_packages) || is_marked())
    }

    fn tracks_within(&self, folder: &Path) -> bool {
        let mut from_folder = self.tracked.range::<Path, _>((Bound::Included(folder), Bound::Unbounded));
        from_folder.next().is_some_and(|path| path.starts_with(folder))
    }

    /// Adds the folder's `.gitignore` to the scope.
    fn enter(&mut self, root: &WorkspaceRoot, folder: &Path, scope: &mut Scope) {
        let Ok(source) = root.read(&folder.join(".gitignore"), MAX_FILE_BYTES) else { return };
        let rules = match self.compiled.get(folder) {
            Some((cached, rules)) if *cached == source => rules.clone(),
            _ => {
                let rules = Arc::new(compile(&source));
                self.compiled.insert(folder.to_owned(), (source, rules.clone()));
                rules
            }
        };
        scope.ignores.push((folder.to_owned(), rules));
    }
}

fn is_cache_or_packages(name: &OsStr) -> bool {
    CACHES_AND_PACKAGES.iter().any(|pattern| match pattern.strip_prefix('*') {
        Some(ending) => name.as_bytes().ends_with(ending.as_bytes()),
        None => name == *pattern,
    })
}

fn compile(source: &[u8]) -> Gitignore {
    let mut builder = GitignoreBuilder::new(".");
    // Git does not decode UTF-16 here, so `decoding`, which does, would apply rules that git ignores.
    for line in String::from_utf8_lossy(bytes_without_bom(source)).lines() {
        // To git a brace is a plain character, and a line that is no pattern matches nothing.
        let _ = builder.add_line(None, &line.replace('{', "[{]").replace('}', "[}]"));
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}
