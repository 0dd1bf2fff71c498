//! Fetching into the mirror and pushing from it, over HTTP or to a repository on disk.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::Path;

use git2::{AutotagOption, Commit, ErrorCode, FetchOptions, Oid, PushOptions, Reference, RemoteCallbacks, Repository};
use sha2::{Digest, Sha256};

use super::mirror::{find_commit, oid, replace_file};
use super::{Mirror, Remote, RepoError, Result, Source, Tags, history, local, recent, smart_http, tags};
use forgecrew_domain::ids::{CommitId, TreeId};
use forgecrew_domain::text::single_spaced;

impl Remote {
    /// `None` for a server.
    pub fn path(&self) -> Option<&Path> {
        let is_http = ["http://", "https://"].iter().any(|scheme| self.url.to_ascii_lowercase().starts_with(scheme));
        (!is_http).then(|| Path::new(&self.url))
    }
}

impl Mirror {
    /// Fetches a full reference name, or `HEAD`. From a path, only the last few commits are copied.
    pub fn fetch(&self, remote: &Remote, reference: &str) -> Result<CommitId> {
        check_name(reference)?;
        let commit = match remote.path() {
            Some(path) => {
                let source = local::open(path)?;
                position(&source, reference)?.map(|id| self.copy_from(&source, id)).transpose()?
            }
            None => self.download(&remote.clone().into(), reference)?,
        };
        let missing = || RepoError::NoSuchReference { url: remote.url.clone(), reference: reference.to_owned() };
        commit.map(CommitId::new).ok_or_else(missing)
    }

    /// `None` if there is no such branch.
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
        check_name(reference)?;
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
        let gone = || RepoError::CommitGone { url: remote.url.clone(), commit: commit.clone() };
        self.has_commit(commit).then_some(()).ok_or_else(gone)
    }

    fn copy_from(&self, source: &Repository, id: Oid) -> Result<Oid> {
        let commit = source.find_object(id, None)?.peel_to_commit()?;
        let objects = recent::select(source, &commit, &Tags::default())?.objects(source, &commit)?;
        history::copy(source, &self.repository()?, objects)?;
        Ok(commit.id())
    }

    /// Fetches a reference, a pattern of them or a commit's id, and all tags. `None` if the server has no such reference.
    pub(crate) fn download(&self, source: &Source, wanted: &str) -> Result<Option<Oid>> {
        let repository = self.repository()?;
        let _lock = self.lock_references().map_err(RepoError::io(&self.dir))?;
        // This writes no reference, so these targets are only for the form's sake.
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
        let kept = self.dir.join("refs").join(hex::encode(Sha256::digest(wanted)));
        replace_file(&kept, format!("{commit}\n").as_bytes())?;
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

    /// Moves `branch` forward from `expected` to `commit`, or creates it if `expected` is `None`.
    /// A branch that is at `commit` already counts as pushed, so a push can be repeated.
    pub fn push(&self, remote: &Remote, branch: &str, commit: &CommitId, expected: Option<&CommitId>) -> Result<()> {
        self.push_reference(remote, &format!("refs/heads/{branch}"), commit, expected)
    }

    /// The same for a full reference name.
    pub fn push_reference(
        &self,
        remote: &Remote,
        reference: &str,
        commit: &CommitId,
        expected: Option<&CommitId>,
    ) -> Result<()> {
        check_name(reference)?;
        let branch = reference.strip_prefix("refs/heads/").unwrap_or(reference);
        let mirror = self.repository()?;
        let expected = expected.map(|id| oid(id.as_str())).transpose()?;
        let push = Push { mirror: &mirror, branch, reference, commit: find_commit(&mirror, commit)?, expected };
        // A forge may refuse a commit whose LFS objects it lacks.
        self.upload_lfs_objects(remote, &TreeId::new(push.commit.tree_id()))?;
        match remote.path() {
            Some(path) => push.to_disk(&local::open(path)?),
            None => push.to_server(remote),
        }
    }
}

struct Push<'a> {
    mirror: &'a Repository,
    branch: &'a str,
    reference: &'a str,
    commit: Commit<'a>,
    expected: Option<Oid>,
}

impl Push<'_> {
    /// Whether there is anything to do, given where the branch was found.
    fn is_needed(&self, found: Option<Oid>) -> Result<bool> {
        if found == Some(self.commit.id()) {
            return Ok(false);
        }
        if found != self.expected {
            return Err(RepoError::BranchMoved { branch: self.branch.to_owned(), found: found.map(CommitId::new) });
        }
        let is_ancestor = |id| history::ancestry(self.mirror, &self.commit, |_| true).any(|commit| commit.id() == id);
        if !found.is_none_or(is_ancestor) {
            return Err(self.rejected("it would drop commits that are on the branch"));
        }
        Ok(true)
    }

    fn rejected(&self, reason: impl Into<String>) -> RepoError {
        RepoError::Rejected { branch: self.branch.to_owned(), reason: reason.into() }
    }

    fn to_server(&self, remote: &Remote) -> Result<()> {
        let called_off = Cell::new(None);
        let refusal = Cell::new(None);
        let messages = RefCell::new(Vec::new());

        let mut callbacks = RemoteCallbacks::new();
        // The server is sent the old commit that is seen here, and compares it again as it writes.
        callbacks.push_negotiation(|updates| {
            match self.is_needed(updates.first().map(|update| update.src()).filter(|id| !id.is_zero())) {
                Ok(true) => return Ok(()),
                outcome => called_off.set(Some(outcome.map(drop))),
            }
            Err(git2::Error::from_str("the push was called off"))
        });
        callbacks.sideband_progress(|message| {
            messages.borrow_mut().extend_from_slice(message);
            true
        });
        callbacks.push_update_reference(|_, status| {
            refusal.set(status.map(str::to_owned));
            Ok(())
        });
        let sent = smart_http::with_source(&remote.clone().into(), || {
            let refspec = format!("{}:{}", self.commit.id(), self.reference);
            let mut server = self.mirror.remote_anonymous(&remote.url)?;
            server.push(&[refspec], Some(PushOptions::new().remote_callbacks(callbacks)))
        });

        called_off.take().unwrap_or(sent.map(drop))?;
        let Some(status) = refusal.take() else { return Ok(()) };
        // The status is as terse as "hook declined", and the hook has printed why.
        let messages = single_spaced(&String::from_utf8_lossy(&messages.take()));
        Err(self.rejected(if messages.is_empty() { status } else { format!("{status} ({messages})") }))
    }

    fn to_disk(&self, target: &Repository) -> Result<()> {
        if !self.is_needed(position(target, self.reference)?)? {
            return Ok(());
        }
        if is_checked_out(target, self.reference)? {
            return Err(self.rejected("the branch is checked out; switch to another branch and try again"));
        }
        let odb = target.odb()?;
        let mut objects = BTreeSet::new();
        for commit in history::ancestry(self.mirror, &self.commit, |id| !odb.exists(id)) {
            if commit.parent_ids().any(|id| !odb.exists(id) && self.mirror.find_commit(id).is_err()) {
                return Err(self.rejected("the repository no longer has the history that the work is based on"));
            }
            let known = commit.parent(0).and_then(|parent| parent.tree()).ok();
            objects.extend(history::objects_of(self.mirror, &commit, known.as_ref())?);
        }
        history::copy(self.mirror, target, objects)?;

        let note = "forgecrew: publish";
        match self.expected {
            Some(old) => target.reference_matching(self.reference, self.commit.id(), true, old, note),
            None => target.reference(self.reference, self.commit.id(), false, note),
        }
        .map_err(|error| match error.code() {
            ErrorCode::Locked => {
                let lock = target.commondir().join(format!("{}.lock", self.reference));
                self.rejected(format!("the branch is locked; if no git is running, delete {}", lock.display()))
            }
            _ => self.rejected(error.message()),
        })?;
        Ok(())
    }
}

/// Moving a branch under any work tree would make that tree look as if it undid the change.
fn is_checked_out(repository: &Repository, reference: &str) -> Result<bool> {
    let common = repository.commondir();
    let linked = fs::read_dir(common.join("worktrees")).into_iter().flatten().flatten().map(|entry| entry.path());
    let main = (!Repository::open(common)?.is_bare()).then(|| common.to_owned());
    let mut heads = linked.chain(main).filter_map(|dir| fs::read_to_string(dir.join("HEAD")).ok());
    Ok(heads.any(|head| head.trim_end().strip_prefix("ref: ") == Some(reference)))
}

fn position(repository: &Repository, reference: &str) -> Result<Option<Oid>> {
    match repository.refname_to_id(reference) {
        Err(error) if error.code() == ErrorCode::NotFound => Ok(None),
        id => Ok(Some(id?)),
    }
}

/// A valid name has no `:` or `*`, so it cannot change the meaning of a refspec.
fn check_name(reference: &str) -> Result<()> {
    let valid = !reference.contains('\0') && Reference::is_valid_name(reference);
    valid.then_some(()).ok_or_else(|| RepoError::BadName(reference.to_owned()))
}
