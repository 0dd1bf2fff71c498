//! How large a tree or a file may be. A few kilobytes of trees that share their folders can stand for billions of paths.

use std::collections::HashMap;

use git2::{Commit, Oid, Repository, Tree};

use super::mirror::{find_commit, find_tree, is_tree};
use super::{RepoError, Result};
use forgecrew_domain::ids::{CommitId, TreeId};

pub const MOST_PATHS: usize = 2_000_000;
pub const DEEPEST: usize = 128;
pub const MOST_FILE_BYTES: usize = 1 << 30;

/// For a tree that will be walked whole.
pub fn tree<'r>(repository: &'r Repository, id: &TreeId) -> Result<Tree<'r>> {
    let tree = find_tree(repository, id)?;
    measure(repository, tree.id(), 1, &mut HashMap::new()).map(|_| tree)
}

pub fn commit<'r>(repository: &'r Repository, id: &CommitId) -> Result<Commit<'r>> {
    let commit = find_commit(repository, id)?;
    measure(repository, commit.tree_id(), 1, &mut HashMap::new()).map(|_| commit)
}

/// Its paths and its levels. Each distinct folder is read once.
fn measure(
    repository: &Repository,
    id: Oid,
    level: usize,
    known: &mut HashMap<Oid, (usize, usize)>,
) -> Result<(usize, usize)> {
    let (mut paths, mut levels) = known.get(&id).copied().unwrap_or((0, 1));
    if level <= DEEPEST && !known.contains_key(&id) {
        let tree = repository.find_tree(id)?;
        paths = tree.len();
        for folder in tree.iter().filter(is_tree) {
            let below = measure(repository, folder.id(), level + 1, known)?;
            (paths, levels) = (paths + below.0, levels.max(below.1 + 1));
        }
        known.insert(id, (paths, levels));
    }
    if paths > MOST_PATHS || level + levels - 1 > DEEPEST { Err(RepoError::TreeTooLarge) } else { Ok((paths, levels)) }
}

/// Its size is looked at before it is loaded.
pub fn file(repository: &Repository, id: Oid, most: usize, path: &str) -> Result<Vec<u8>> {
    let objects = repository.odb()?;
    match objects.read_header(id)?.0 {
        size if size > most => Err(RepoError::FileTooLarge { path: path.into(), size, most }),
        _ => Ok(objects.read(id)?.data().to_vec()),
    }
}
