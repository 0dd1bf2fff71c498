//! The tracked files of a repository or of one of its folders, and a way to read them.

use std::collections::BTreeSet;

/// This many files of one kind are enough to tell a project's style.
pub(super) const MAX_SAMPLED_FILES: usize = 200;

pub(super) struct RepoFiles<'a> {
    /// From `folder` on.
    files: BTreeSet<&'a str>,
    /// Empty, or with its last `/`.
    folder: String,
    read: &'a dyn Fn(&str) -> Option<String>,
}

impl<'a> RepoFiles<'a> {
    pub(super) fn new(files: &'a [String], read: &'a dyn Fn(&str) -> Option<String>) -> Self {
        Self { files: files.iter().map(String::as_str).collect(), folder: String::new(), read }
    }

    /// As if the repository were this folder of it.
    pub(super) fn within(&self, folder: &str) -> Self {
        let start = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let files = self.paths().filter_map(|path| path.strip_prefix(start.as_str())).collect();
        Self { files, folder: format!("{}{start}", self.folder), read: self.read }
    }

    pub(super) fn without<'f>(&self, folders: impl Iterator<Item = &'f str>) -> Self {
        let starts: Vec<_> = folders.map(|folder| format!("{folder}/")).collect();
        let files = self.paths().filter(|path| !starts.iter().any(|start| path.starts_with(start))).collect();
        Self { files, folder: self.folder.clone(), read: self.read }
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &'a str> {
        self.files.iter().copied()
    }

    /// The path as it is from the top of the repository.
    /// The texts of the files that say what the repository's CI runs.
    pub(super) fn ci_workflows(&self) -> impl Iterator<Item = String> {
        let folders = [".github/workflows/", ".gitea/workflows/"];
        let is_ci = move |path: &&str| *path == ".gitlab-ci.yml" || folders.iter().any(|it| path.starts_with(it));
        self.paths().filter(is_ci).take(MAX_SAMPLED_FILES).filter_map(|path| self.text(path))
    }

    pub(super) fn full_path(&self, path: &str) -> String {
        format!("{}{path}", self.folder)
    }

    pub(super) fn has(&self, path: &str) -> bool {
        self.files.contains(path)
    }

    pub(super) fn has_any_starting(&self, start: &str) -> bool {
        self.files.range(start..).next().is_some_and(|path| path.starts_with(start))
    }

    pub(super) fn text(&self, path: &str) -> Option<String> {
        if !self.has(path) {
            return None;
        }
        (self.read)(&self.full_path(path))
    }

    pub(super) fn mentions(&self, path: &str, words: &str) -> bool {
        self.text(path).is_some_and(|text| text.contains(words))
    }

    /// The table is empty if the file is missing or broken. That is no error, since fixing the file may be the task.
    pub(super) fn toml(&self, path: &str) -> toml::Table {
        self.text(path).and_then(|text| text.parse().ok()).unwrap_or_default()
    }

    /// `null` if the file is missing or broken.
    pub(super) fn json(&self, path: &str) -> serde_json::Value {
        self.text(path).and_then(|text| text.parse().ok()).unwrap_or_default()
    }
}
