//! The mirrors of a repository's submodules, and the record of which of them each run may use.
//!
//! Each source has a mirror of its own, so naming a commit's id leads to nothing that came from another source.

use std::fs;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use super::{find_commit, find_tree, oid, replace_file};
use crate::checkout::gitmodules::Declaration;
use crate::{Mirror, RepoError, Result, Source, local};
use forgecrew_domain::checkout::Supplies;
use forgecrew_domain::environment::Segment;
use forgecrew_domain::ids::{CommitId, TreeId};

const RECORDS: &str = "supplies";
/// A record is written before each workspace, so an older one is of a run that was never cleared.
const MAX_RECORD_AGE: Duration = Duration::from_secs(7 * 24 * 3600);

impl Mirror {
    pub fn submodule(&self, store: &Segment) -> Result<Self> {
        Self::open(&self.dir.join("modules").join(store.as_str()))
    }

    /// Returns the commit of the submodule that a tree has at `path`.
    pub fn submodule_commit(&self, tree: &TreeId, path: &str) -> Option<CommitId> {
        let repository = self.repository().ok()?;
        let entry = find_tree(&repository, tree).ok()?.get_path(Path::new(path)).ok()?;
        if entry.kind() != Some(git2::ObjectType::Commit) {
            return None;
        }
        Some(CommitId::new(entry.id()))
    }

    /// Always asks the source, so that it fails for whoever has no access now, whatever the mirror has from before.
    pub fn fetch_as_submodule(&self, source: &Source, commit: &CommitId) -> Result<()> {
        if source.remote.path().is_some() {
            self.fetch_commit(&source.remote, "HEAD", commit)?;
            return self.fetch_tags(&source.remote, commit).map(drop);
        }
        self.download(source, "HEAD")?;
        if !self.has_commit(commit) {
            self.download(source, "refs/heads/*")?;
        }
        if !self.has_commit(commit)
            && let Err(error) = self.download(source, commit.as_str())
            && error.is_transient()
        {
            return Err(error);
        }
        if !self.has_commit(commit) {
            return Err(RepoError::NoSuchCommit { url: source.remote.url.clone(), commit: commit.clone() });
        }
        Ok(())
    }

    /// Returns the submodules and LFS files that a run gets for this tree, or empty lists if nothing was recorded.
    pub fn supplies(&self, run: &Segment, tree: &TreeId) -> Supplies {
        self.record_of(run, tree).ok().and_then(|path| read_record(&path)).unwrap_or_default()
    }

    /// Returns what was recorded for each of the run's trees.
    pub fn earlier_supplies(&self, run: &Segment) -> Vec<Supplies> {
        let records = fs::read_dir(self.dir.join(RECORDS).join(run.as_str())).into_iter().flatten().flatten();
        records.filter_map(|record| read_record(&record.path())).collect()
    }

    pub fn record_supplies(&self, run: &Segment, tree: &TreeId, supplies: &Supplies) -> Result<()> {
        let record = self.record_of(run, tree)?;
        if *supplies == Supplies::default() && !record.exists() {
            return Ok(());
        }
        for other in fs::read_dir(self.dir.join(RECORDS)).into_iter().flatten().flatten() {
            let age = other.metadata().and_then(|it| it.modified()).ok().and_then(|at| at.elapsed().ok());
            if age > Some(MAX_RECORD_AGE) {
                fs::remove_dir_all(other.path()).ok();
            }
        }
        replace_file(&record, &serde_json::to_vec(supplies).map_err(|error| RepoError::Git(error.to_string()))?)
    }

    /// Removes a run's records from the mirror at `dir`, if there is one, so that its next round is judged anew.
    pub fn forget_supplies(dir: &Path, run: &Segment) {
        // What cannot be removed now is removed by `record_supplies` once it is old.
        fs::remove_dir_all(dir.join(RECORDS).join(run.as_str())).ok();
    }

    fn record_of(&self, run: &Segment, tree: &TreeId) -> Result<PathBuf> {
        Ok(self.dir.join(RECORDS).join(run.as_str()).join(oid(tree.as_str())?.to_string()))
    }
}

fn read_record(path: &Path) -> Option<Supplies> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

/// Finds where the checkout in `folder` keeps its own copy of a submodule, if that has the commit.
pub fn submodule_in(folder: &Path, declaration: &Declaration, commit: &CommitId) -> Option<PathBuf> {
    let checkout = local::open(folder).ok()?;
    let in_git_dir =
        [checkout.path(), checkout.commondir()].map(|git_dir| (git_dir.join("modules"), &declaration.name));
    let embedded = checkout.workdir().map(|top| (top.to_owned(), &declaration.path));
    in_git_dir.into_iter().chain(embedded).find_map(|(root, name)| {
        // The name and the path are the change's to choose, and so are the links in the work tree.
        if !Path::new(name).components().all(|part| matches!(part, Component::Normal(_))) {
            return None;
        }
        let real_root = root.canonicalize().ok()?;
        let found = root.join(name).canonicalize().ok()?;
        if !found.starts_with(real_root) {
            return None;
        }
        find_commit(&local::open(&found).ok()?, commit).ok()?;
        Some(found)
    })
}

/// Returns the URL of a checkout's `origin`, from which git resolves relative ones.
pub fn origin_of(folder: &Path) -> Option<String> {
    local::open(folder).ok()?.config().ok()?.get_string("remote.origin.url").ok()
}
