//! Limits on the size of a tree or a file. A few kilobytes of trees that share their folders can stand for billions of
//! paths.

use std::collections::HashMap;

use git2::{Commit, Oid, Repository, Tree};

use super::{find_commit, find_tree, is_tree};
use crate::{RepoError, Result};
use forgecrew_domain::ids::{CommitId, TreeId};

pub(crate) const MAX_PATHS: usize = 2_000_000;
pub(crate) const MAX_DEPTH: usize = 128;
pub(crate) const MAX_FILE_BYTES: usize = 1 << 30;

/// Finds a tree that will be walked whole, and refuses one that is too large for that.
pub(crate) fn tree<'r>(repository: &'r Repository, id: &TreeId) -> Result<Tree<'r>> {
    let tree = find_tree(repository, id)?;
    measure(repository, tree.id(), 1, &mut HashMap::new()).map(|_| tree)
}

/// Finds a commit, and refuses one whose tree is too large to be walked whole.
pub(crate) fn commit<'r>(repository: &'r Repository, id: &CommitId) -> Result<Commit<'r>> {
    let commit = find_commit(repository, id)?;
    measure(repository, commit.tree_id(), 1, &mut HashMap::new()).map(|_| commit)
}

#[derive(Clone, Copy)]
struct TreeSize {
    paths: usize,
    levels: usize,
}

/// Measures the folder `id`, which lies at `level`. Each distinct folder is read once, and remembered in `known`.
fn measure(repository: &Repository, id: Oid, level: usize, known: &mut HashMap<Oid, TreeSize>) -> Result<TreeSize> {
    let mut size = known.get(&id).copied().unwrap_or(TreeSize { paths: 0, levels: 1 });
    if level <= MAX_DEPTH && !known.contains_key(&id) {
        let tree = repository.find_tree(id)?;
        size.paths = tree.len();
        for folder in tree.iter().filter(is_tree) {
            let below = measure(repository, folder.id(), level + 1, known)?;
            size.paths += below.paths;
            size.levels = size.levels.max(below.levels + 1);
        }
        known.insert(id, size);
    }
    if size.paths > MAX_PATHS || level + size.levels - 1 > MAX_DEPTH {
        return Err(RepoError::TreeTooLarge);
    }
    Ok(size)
}

/// Reads a blob. Its size is checked first, so that one that is too large is never loaded.
pub(crate) fn file(repository: &Repository, id: Oid, max_bytes: usize, path: &str) -> Result<Vec<u8>> {
    let objects = repository.odb()?;
    let (size, _) = objects.read_header(id)?;
    if size > max_bytes {
        return Err(RepoError::FileTooLarge { path: path.into(), size, most: max_bytes });
    }
    Ok(objects.read(id)?.data().to_vec())
}
