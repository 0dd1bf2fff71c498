//! What `forgecrew eval` needs of git: trees from an archive, a patch or past commits, and a branch to start from.

use std::io::Read;
use std::path::{Component, Path, PathBuf};

use git2::{Commit, Diff, Repository};

use super::{find_tree, oid};
use crate::{Entry, Mirror, Mode, RepoError, Result, TreeEdit, local};
use forgecrew_domain::ids::{CommitId, TreeId};

const MAX_UNPACKED_BYTES: u64 = 512 << 20;

/// A commit of the first-parent history.
pub struct Past {
    pub commit: CommitId,
    pub parent: CommitId,
    pub message: String,
    pub paths: Vec<String>,
}

/// Returns those of HEAD's last `depth` commits whose message is `wanted`, the newest first.
///
/// The message of a merge includes that of the commit that it merges.
pub fn past_in(folder: &Path, depth: usize, wanted: impl Fn(&str) -> bool) -> Result<Vec<Past>> {
    let repository = local::open(folder)?;
    let commits = std::iter::successors(Some(repository.head()?.peel_to_commit()?), |commit| commit.parent(0).ok());
    let text = |commit: &Commit| String::from_utf8_lossy(commit.message_bytes()).trim().to_owned();
    let mut all = Vec::new();
    for commit in commits.take(depth) {
        let mut message = text(&commit);
        if let Ok(merged) = commit.parent(1) {
            message = format!("{message}\n\n{}", text(&merged));
        }
        if wanted(&message)
            && let Ok(parent) = commit.parent(0)
        {
            [&parent, &commit].into_iter().try_for_each(|it| crate::partial_clone::complete(&repository, it.id()))?;
            let paths = paths_between(&repository, &parent, &commit)?;
            all.push(Past { commit: CommitId::new(commit.id()), parent: CommitId::new(parent.id()), message, paths });
        }
    }
    Ok(all)
}

fn paths_between(repository: &Repository, old: &Commit, new: &Commit) -> Result<Vec<String>> {
    let diff = repository.diff_tree_to_tree(Some(&old.tree()?), Some(&new.tree()?), None)?;
    Ok(diff.deltas().filter_map(|it| Some(it.new_file().path()?.to_string_lossy().into_owned())).collect())
}

impl Mirror {
    /// Makes a tree of what a `.tar.gz` has in its one top folder. No name from the archive is used as a path on disk.
    pub fn unpack(&self, archive: &[u8]) -> Result<TreeId> {
        let mut edit = TreeEdit::default();
        let mut read = || {
            for file in tar::Archive::new(flate2::read::GzDecoder::new(archive).take(MAX_UNPACKED_BYTES)).entries()? {
                let mut file = file?;
                let mut content = Vec::new();
                let path: PathBuf = file.path()?.components().filter(|it| *it != Component::CurDir).skip(1).collect();
                let mode = match file.header().entry_type() {
                    tar::EntryType::Symlink => Mode::Link,
                    tar::EntryType::Regular if file.header().mode()? & 0o100 != 0 => Mode::Executable,
                    tar::EntryType::Regular => Mode::File,
                    _ => continue,
                };
                content.extend(file.link_name_bytes().iter().flat_map(|it| it.iter()));
                file.read_to_end(&mut content)?;
                if path.file_name().is_some() && !path.iter().any(|part| part == ".git") {
                    edit.entries.push((path, Some(Entry::hash(mode, &content).map_err(std::io::Error::other)?)));
                    edit.blobs.push(content);
                }
            }
            std::io::Result::Ok(())
        };
        read().map_err(|error| {
            RepoError::Git(format!(
                "the archive is damaged, or holds more than {} MiB: {error}",
                MAX_UNPACKED_BYTES >> 20
            ))
        })?;
        Ok(self.edit_tree(&self.empty_tree()?, &edit)?.0)
    }

    pub fn patched(&self, tree: &TreeId, patch: &str) -> Result<TreeId> {
        let repository = self.repository()?;
        let mut index =
            repository.apply_to_tree(&find_tree(&repository, tree)?, &Diff::from_buffer(patch.as_bytes())?, None)?;
        Ok(TreeId::new(index.write_tree_to(&repository)?))
    }

    /// Returns the tree `onto`, in which each path that is `taken` is as in `from`, or absent if `from` lacks it.
    pub fn overlaid(&self, onto: &TreeId, from: &TreeId, taken: impl Fn(&str) -> bool) -> Result<TreeId> {
        let old = self.entries(onto)?;
        let new = self.entries(from)?;
        let paths = new.keys().chain(old.keys().filter(|path| !new.contains_key(*path)));
        let changed = paths.filter(|path| old.get(*path) != new.get(*path) && taken(&path.to_string_lossy()));
        let entries = changed.map(|path| (path.clone(), new.get(path).copied())).collect();
        Ok(self.edit_tree(onto, &TreeEdit { entries, blobs: Vec::new() })?.0)
    }

    /// Makes this commit the one that a run on this repository starts from.
    pub fn set_head(&self, commit: &CommitId) -> Result<()> {
        self.repository()?.reference("refs/heads/main", oid(commit.as_str())?, true, "")?;
        Ok(())
    }
}
