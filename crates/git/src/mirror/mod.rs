//! The bot's own bare copy of a repository, which no sandbox sees.
//!
//! It is a cache that only grows. Git adds an object or a pack by renaming a finished file, so
//! readers and writers need no lock and a crash leaves nothing half-written in use.

pub(crate) mod bounds;
pub(crate) mod erasing;
pub(crate) mod eval;
mod merge;
pub(crate) mod objects;
pub(crate) mod submodules;
pub(crate) mod tree;

use std::fs;
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use git2::{ObjectType, Oid, Repository, Signature, Time};

use crate::{RepoError, Result, prepare_libgit2};
use forgecrew_domain::ids::{CommitId, TreeId};

#[derive(Clone, Debug)]
pub struct Mirror {
    pub(crate) dir: PathBuf,
}

/// Everything that goes into a commit's id.
pub struct NewCommit<'a> {
    pub tree: &'a TreeId,
    pub parents: &'a [CommitId],
    pub name: &'a str,
    pub email: &'a str,
    pub second: i64,
    pub message: &'a str,
}

impl Mirror {
    /// Creates the mirror if it is missing, and completes it if a crash left it half-made.
    pub fn open(dir: &Path) -> Result<Self> {
        let mirror = Self { dir: dir.to_owned() };
        mirror.repository()?;
        Ok(mirror)
    }

    pub(crate) fn repository(&self) -> Result<Repository> {
        prepare_libgit2()?;
        if let Ok(repository) = Repository::open_bare(&self.dir) {
            return Ok(repository);
        }
        // The folder of all mirrors may have been deleted too, as a cache.
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.dir).map_err(RepoError::io(&self.dir))?;
        create_repository_files(&self.dir, "[core]\n\tbare = true\n", "ref: refs/heads/main\n")?;
        Ok(Repository::open_bare(&self.dir)?)
    }

    /// Whether the mirror has the commit and its tree.
    pub fn has_commit(&self, commit: &CommitId) -> bool {
        self.tree_of(commit).is_ok_and(|tree| self.has_tree(&tree))
    }

    pub fn has_tree(&self, tree: &TreeId) -> bool {
        self.repository().is_ok_and(|repository| find_tree(&repository, tree).is_ok())
    }

    pub fn tree_of(&self, commit: &CommitId) -> Result<TreeId> {
        Ok(TreeId::new(find_commit(&self.repository()?, commit)?.tree_id()))
    }

    /// The same arguments always give the same commit.
    pub fn commit(&self, new: &NewCommit) -> Result<CommitId> {
        let repository = self.repository()?;
        let author = Signature::new(&header_field(new.name), &header_field(new.email), &Time::new(new.second, 0))?;
        let message = format!("{}\n", new.message.replace('\0', "").trim_end());
        let parents = new.parents.iter().map(|parent| find_commit(&repository, parent)).collect::<Result<Vec<_>>>()?;
        let tree = find_tree(&repository, new.tree)?;
        let parents = parents.iter().collect::<Vec<_>>();
        Ok(CommitId::new(repository.commit(None, &author, &author, &message, &tree, &parents)?))
    }

    pub fn empty_tree(&self) -> Result<TreeId> {
        Ok(TreeId::new(self.repository()?.treebuilder(None)?.write()?))
    }

    /// Makes the commit that stands in for the base of an empty repository. It is always the same, and is never pushed.
    pub fn void_commit(&self) -> Result<CommitId> {
        let tree = &self.empty_tree()?;
        let name = "forgecrew";
        let message = "No commits yet";
        self.commit(&NewCommit { tree, parents: &[], name, email: "forgecrew@noreply.invalid", second: 0, message })
    }

    /// Packs the commit object alone, without its tree or its parent.
    pub fn pack_commit(&self, commit: &CommitId) -> Result<Vec<u8>> {
        objects::pack(&self.repository()?, [oid(commit.as_str())?])
    }

    /// Adds a pack's objects, and the LFS objects that are attached to it. Importing a pack again changes nothing.
    pub fn import(&self, pack: &[u8]) -> Result<()> {
        let (lfs_objects, pack) = crate::lfs::detach(pack)?;
        lfs_objects.into_iter().try_for_each(|content| self.add_lfs_object(content).map(drop))?;
        objects::unpack(&self.repository()?, pack)
    }
}

/// Makes an empty repository. libgit2's own way takes lock files, which a crash would leave behind.
pub(crate) fn create_repository_files(dir: &Path, config: &str, head: &str) -> Result<()> {
    for folder in ["objects/info", "objects/pack", "refs/heads", "info"] {
        fs::create_dir_all(dir.join(folder)).map_err(RepoError::io(dir))?;
    }
    // HEAD comes last, because it is what makes the folder a repository.
    replace_file(&dir.join("config"), config.as_bytes())?;
    replace_file(&dir.join("HEAD"), head.as_bytes())
}

/// Replaces a file so that a reader sees the old file or the new one, and never a part.
pub(crate) fn replace_file(path: &Path, content: &[u8]) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    let write = || {
        fs::create_dir_all(folder)?;
        // Git takes no file with this ending for a reference.
        let mut file = tempfile::Builder::new().suffix(".lock").make_in(folder, |path| fs::File::create_new(path))?;
        file.write_all(content)?;
        file.persist(path)?;
        Ok(())
    };
    write().map_err(RepoError::io(path))
}

/// Drops what would end a name or an address early in a commit's header.
fn header_field(text: &str) -> String {
    text.replace(|c: char| c.is_control() || c == '<' || c == '>', "")
}

/// Refuses abbreviated ids, which libgit2 would pad with zeros.
pub(crate) fn oid(id: &str) -> Result<Oid> {
    let bytes = hex::decode(id).ok();
    bytes.and_then(|bytes| Oid::from_bytes(&bytes).ok()).ok_or_else(|| RepoError::BadName(id.to_owned()))
}

pub(crate) fn find_commit<'r>(repository: &'r Repository, commit: &CommitId) -> Result<git2::Commit<'r>> {
    Ok(repository.find_commit(oid(commit.as_str())?)?)
}

pub(crate) fn find_tree<'r>(repository: &'r Repository, tree: &TreeId) -> Result<git2::Tree<'r>> {
    Ok(repository.find_tree(oid(tree.as_str())?)?)
}

pub(crate) fn is_tree(entry: &git2::TreeEntry) -> bool {
    entry.kind() == Some(ObjectType::Tree)
}
