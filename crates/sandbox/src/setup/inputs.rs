//! What a result of `setup` rests on, and so whether it holds for another tree.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::watch::Reads;
use forgecrew_domain::dependencies::{is_manifest, is_named_by, is_own_manifest};
use forgecrew_domain::gate::proof::is_documentation;
use forgecrew_domain::ids::TreeId;
use forgecrew_domain::text::Text;
use forgecrew_git::{Entry, Mirror, RepoError};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Inputs {
    /// The tree on which the commands ran.
    pub tree: TreeId,
    pub commands: Vec<Text>,
    /// What the commands read, or `None` if they may have read anything.
    pub reads: Option<Reads>,
}

/// The files in which a tree differs from the one of a result, as far as that result rests on them.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct ChangedInputs {
    /// These say what is to be installed, so only `setup` with the network can follow them.
    pub manifests: Vec<String>,
    /// These were built or copied.
    pub sources: Vec<String>,
}

impl ChangedInputs {
    pub(crate) fn is_empty(&self) -> bool {
        self.manifests.is_empty() && self.sources.is_empty()
    }
}

impl Inputs {
    /// Finds the files of `tree` that the result rests on, and that have changed. This blocks.
    pub(crate) fn changed_in(&self, mirror: &Mirror, tree: &TreeId) -> Result<ChangedInputs, RepoError> {
        if *tree == self.tree {
            return Ok(ChangedInputs::default());
        }
        Ok(self.compare(&files_of(mirror, &self.tree)?, &files_of(mirror, tree)?))
    }

    fn compare<T: PartialEq>(&self, old: &BTreeMap<String, T>, new: &BTreeMap<String, T>) -> ChangedInputs {
        let folders_of_the_old: BTreeSet<&str> = old.keys().flat_map(|path| folders_above(path)).collect();
        let copied_folders = self.folders_whose_files_were_taken(old);
        let mut changed = ChangedInputs::default();
        for path in old.keys().chain(new.keys().filter(|path| !old.contains_key(*path))) {
            if old.get(path) == new.get(path) {
                continue;
            }
            let was_read = if old.contains_key(path) {
                self.has_opened(path)
            } else {
                let nearest = folders_above(path).find(|folder| folders_of_the_old.contains(folder));
                self.has_opened(path) || copied_folders.contains(nearest.unwrap_or_default())
            };
            let may_list_packages = is_manifest(path) || (path.ends_with(".txt") && !is_documentation(path));
            if is_own_manifest(path) || (may_list_packages && was_read && old.contains_key(path)) {
                changed.manifests.push(path.clone());
            } else if was_read {
                changed.sources.push(path.clone());
            }
        }
        changed
    }

    /// A submodule counts as opened if one of its files was.
    pub(crate) fn has_opened(&self, path: &str) -> bool {
        let Some(Reads { opened, .. }) = &self.reads else { return true };
        let within = format!("{path}/");
        opened.contains(path)
            || folders_above(path).any(|folder| opened.contains(folder))
            || opened.range(within.clone()..).next().is_some_and(|next| next.starts_with(&within))
    }

    /// Finds the folders in which a new file would have been read as well. Nearly every installer lists the root, so a
    /// folder counts only if the commands also opened a file in it that they had no other reason to know of.
    fn folders_whose_files_were_taken<'a, T>(&self, old: &'a BTreeMap<String, T>) -> BTreeSet<&'a str> {
        let Some(reads) = &self.reads else { return BTreeSet::new() };
        let was_found_by_listing = |path: &&String| {
            let is_hidden = path.rsplit('/').next().is_some_and(|name| name.starts_with('.'));
            reads.opened.contains(*path)
                && !(is_hidden || is_manifest(path) || is_documentation(path) || is_named_by(&self.commands, path))
        };
        let taken = old.keys().filter(was_found_by_listing);
        taken.flat_map(|path| folders_above(path).take_while(|folder| reads.listed.contains(*folder))).collect()
    }

    /// Returns the folders of the Python projects whose manifests were opened.
    pub(crate) fn python_projects(&self) -> BTreeSet<&str> {
        let opened = self.reads.iter().flat_map(|reads| &reads.opened);
        let files = opened.map(|path| path.rsplit_once('/').unwrap_or((".", path)));
        files.filter(|(_, name)| ["pyproject.toml", "setup.py"].contains(name)).map(|(folder, _)| folder).collect()
    }
}

pub(crate) fn files_of(mirror: &Mirror, tree: &TreeId) -> Result<BTreeMap<String, Entry>, RepoError> {
    Ok(mirror.entries(tree)?.into_iter().map(|(path, entry)| (path.to_string_lossy().into_owned(), entry)).collect())
}

/// Yields the nearest folder first, and the root, which is empty, last.
fn folders_above(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices('/').map(|(slash, _)| &path[..slash]).chain([""])
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILES: &str = "package.json README.md install.sh deps.txt src/a.js src/deep/b.js test/a.js vendor \
                         docs/requirements.txt";

    /// Says what a change to `path` calls for, after these reads.
    fn check(opened: &str, listed: &str, path: &str) -> &'static str {
        let words = |text: &str| text.split(' ').map(|word| word.replace("ROOT", "")).collect();
        let reads =
            if opened == "anything" { None } else { Some(Reads { opened: words(opened), listed: words(listed) }) };
        let inputs = Inputs { tree: TreeId::new("old"), commands: vec!["sh ./install.sh".into()], reads };
        let old: BTreeMap<_, _> = FILES.split(' ').map(|path| (path.to_owned(), 1)).collect();
        let mut new = old.clone();
        match path.strip_prefix("delete ") {
            Some(path) => new.remove(path),
            None => new.insert(path.into(), 2),
        };
        match inputs.compare(&old, &new) {
            changed if changed.is_empty() => "nothing",
            changed if changed.manifests.is_empty() => "a replay",
            _ => "the network",
        }
    }

    #[test]
    fn a_result_rests_on_the_manifests_and_on_what_was_read() {
        let installs = ("package.json README.md install.sh", "ROOT src test");
        let copies = ("install.sh src/a.js src/deep/b.js", "src src/deep");
        let cases = [
            (installs, "package.json", "the network"),
            (installs, "package-lock.json", "the network"),
            (installs, "src/a.js", "nothing"),
            (installs, "new.js", "nothing"),
            (installs, "test/new.js", "nothing"),
            (installs, "install.sh", "a replay"),
            (installs, "docs/requirements.txt", "nothing"),
            (("docs/requirements.txt", "none"), "docs/requirements.txt", "the network"),
            (("deps.txt", "none"), "deps.txt", "the network"),
            (copies, "src/a.js", "a replay"),
            (copies, "delete src/deep/b.js", "a replay"),
            (copies, "src/new.js", "a replay"),
            (copies, "src/new/c.js", "a replay"),
            (copies, "test/new.js", "nothing"),
            (("src/a.js", "none"), "src/new.js", "nothing"),
            (("src", "none"), "src/deep/new.js", "a replay"),
            (("vendor/lib.c", "none"), "vendor", "a replay"),
            (("anything", ""), "test/new.js", "a replay"),
        ];
        for ((opened, listed), path, expected) in cases {
            assert_eq!(check(opened, listed, path), expected, "{path} after {opened}");
        }
    }
}
