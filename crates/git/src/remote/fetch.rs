//! Fetches into the mirror, over HTTP or from a repository on disk.

use std::fs::{self, File};
use std::io::ErrorKind;

use git2::{AutotagOption, FetchOptions, Oid, Repository};
use sha2::{Digest, Sha256};

use super::{check_reference_name, reference_target, smart_http};
use crate::history::{recent, tags};
use crate::mirror::{objects, oid, replace_file};
use crate::{Mirror, Remote, RepoError, Result, Source, Tags, local, partial_clone};
use forgecrew_domain::ids::CommitId;

impl Mirror {
    /// Fetches a full reference name, or `HEAD`. From a path, only the last few commits are copied.
    pub fn fetch(&self, remote: &Remote, reference: &str) -> Result<CommitId> {
        check_reference_name(reference)?;
        let commit = match remote.path() {
            Some(path) => {
                let source = local::open(path)?;
                reference_target(&source, reference)?.map(|id| self.copy_from(&source, id)).transpose()?
            }
            None => self.download(&remote.clone().into(), reference)?,
        };
        let missing = || RepoError::NoSuchReference { url: remote.url.clone(), reference: reference.to_owned() };
        commit.map(CommitId::new).ok_or_else(missing)
    }

    /// Returns `None` if there is no such branch.
    pub fn fetch_branch(&self, remote: &Remote, branch: &str) -> Result<Option<CommitId>> {
        match self.fetch(remote, &format!("refs/heads/{branch}")) {
            Err(RepoError::NoSuchReference { .. }) => Ok(None),
            commit => commit.map(Some),
        }
    }

    /// Makes sure that the mirror has a commit at which `reference` once stood.
    pub fn fetch_commit(&self, remote: &Remote, reference: &str, commit: &CommitId) -> Result<()> {
        if self.has_commit(commit) {
            return Ok(());
        }
        check_reference_name(reference)?;
        let id = oid(commit.as_str())?;
        if let Some(path) = remote.path() {
            let source = local::open(path)?;
            if source.odb()?.exists(id) {
                self.copy_from(&source, id)?;
            }
        } else {
            self.download(&remote.clone().into(), reference)?;
            // After a forced push only the commit's id leads to it, and a server may refuse to be asked so.
            if !self.has_commit(commit)
                && let Err(error) = self.download(&remote.clone().into(), commit.as_str())
                && error.is_transient()
            {
                return Err(error);
            }
        }
        if !self.has_commit(commit) {
            return Err(RepoError::CommitGone { url: remote.url.clone(), commit: commit.clone() });
        }
        Ok(())
    }

    fn copy_from(&self, source: &Repository, id: Oid) -> Result<Oid> {
        let commit = source.find_object(id, None)?.peel_to_commit()?;
        partial_clone::complete(source, commit.id())?;
        let objects = recent::select(source, &commit, &Tags::default())?.objects(source, &commit)?;
        objects::copy(source, &self.repository()?, objects)?;
        Ok(commit.id())
    }

    /// Fetches a reference, a pattern of them or a commit's id, and all tags.
    ///
    /// Returns `None` if the server has no such reference.
    pub(crate) fn download(&self, source: &Source, wanted: &str) -> Result<Option<Oid>> {
        let repository = self.repository()?;
        let _lock = self.lock_references().map_err(RepoError::io(&self.dir))?;
        // This writes no reference, but a refspec must name a target all the same.
        let target = if wanted.ends_with('*') { "refs/incoming/*" } else { "refs/incoming" };
        let refspecs = [format!("+{wanted}:{target}"), format!("+{0}*:{0}*", tags::PREFIX)];
        let offered = smart_http::with_source(source, || {
            let mut options = FetchOptions::new();
            options.download_tags(AutotagOption::None);
            repository.remote_anonymous(&source.remote.url)?.download(&refspecs, Some(&mut options))
        })?;
        let named = offered.iter().find(|(name, _)| name == wanted).map(|(_, id)| *id);
        self.set_tags(&Tags::new(offered, &self.dir))?;
        let Some(id) = named.or(oid(wanted).ok()) else { return Ok(None) };
        let commit = repository.find_object(id, None)?.peel_to_commit()?.id();
        // The next fetch tells the server of this commit. Hashed names cannot clash as `a` and `a/b` do.
        let reference_file = self.dir.join("refs").join(hex::encode(Sha256::digest(wanted)));
        replace_file(&reference_file, format!("{commit}\n").as_bytes())?;
        Ok(Some(commit))
    }

    /// The kernel frees this lock when its holder dies, so whatever its next holder finds is stale.
    fn lock_references(&self) -> std::io::Result<File> {
        let lock = File::create(self.dir.join("fetching"))?;
        lock.lock()?;
        for stale in ["shallow.lock", "packed-refs.lock"] {
            match fs::remove_file(self.dir.join(stale)) {
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
        Ok(lock)
    }
}
