//! Pushes from the mirror, over HTTP or to a repository on disk.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::fs;

use git2::{Commit, ErrorCode, Oid, PushOptions, RemoteCallbacks, Repository};

use super::{check_reference_name, reference_target, smart_http};
use crate::mirror::{find_commit, objects, oid};
use crate::{Mirror, Remote, RepoError, Result, local};
use forgecrew_domain::ids::{CommitId, TreeId};
use forgecrew_domain::text::single_spaced;

impl Mirror {
    /// Moves `branch` forward from `expected` to `commit`, or creates it if `expected` is `None`.
    /// A branch that is at `commit` already counts as pushed, so a push can be repeated.
    pub fn push(&self, remote: &Remote, branch: &str, commit: &CommitId, expected: Option<&CommitId>) -> Result<()> {
        self.push_reference(remote, &format!("refs/heads/{branch}"), commit, expected)
    }

    /// Works like `push`, but takes a full reference name.
    pub fn push_reference(
        &self,
        remote: &Remote,
        reference: &str,
        commit: &CommitId,
        expected: Option<&CommitId>,
    ) -> Result<()> {
        check_reference_name(reference)?;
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
    /// Decides from where the branch was `found` whether there is anything to push, and fails if the push is not safe.
    fn is_needed(&self, found: Option<Oid>) -> Result<bool> {
        if found == Some(self.commit.id()) {
            return Ok(false);
        }
        if found != self.expected {
            return Err(RepoError::BranchMoved { branch: self.branch.to_owned(), found: found.map(CommitId::new) });
        }
        let is_ancestor = |id| objects::ancestry(self.mirror, &self.commit, |_| true).any(|commit| commit.id() == id);
        if !found.is_none_or(is_ancestor) {
            return Err(self.rejected("it would drop commits that are on the branch"));
        }
        Ok(true)
    }

    fn rejected(&self, reason: impl Into<String>) -> RepoError {
        RepoError::Rejected { branch: self.branch.to_owned(), reason: reason.into() }
    }

    fn to_server(&self, remote: &Remote) -> Result<()> {
        let early_outcome = Cell::new(None);
        let refusal = Cell::new(None);
        let messages = RefCell::new(Vec::new());

        let mut callbacks = RemoteCallbacks::new();
        // The server is sent the old commit that is seen here, and compares it again as it writes.
        callbacks.push_negotiation(|updates| {
            match self.is_needed(updates.first().map(|update| update.src()).filter(|id| !id.is_zero())) {
                Ok(true) => return Ok(()),
                outcome => early_outcome.set(Some(outcome.map(drop))),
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

        early_outcome.take().unwrap_or(sent.map(drop))?;
        let Some(status) = refusal.take() else { return Ok(()) };
        // The status is as terse as "hook declined", and the hook has printed why.
        let messages = single_spaced(&String::from_utf8_lossy(&messages.take()));
        Err(self.rejected(if messages.is_empty() { status } else { format!("{status} ({messages})") }))
    }

    fn to_disk(&self, target: &Repository) -> Result<()> {
        if !self.is_needed(reference_target(target, self.reference)?)? {
            return Ok(());
        }
        if is_checked_out(target, self.reference)? {
            return Err(self.rejected("the branch is checked out; switch to another branch and try again"));
        }
        let odb = target.odb()?;
        let mut objects = BTreeSet::new();
        for commit in objects::ancestry(self.mirror, &self.commit, |id| !odb.exists(id)) {
            if commit.parent_ids().any(|id| !odb.exists(id) && self.mirror.find_commit(id).is_err()) {
                return Err(self.rejected("the repository no longer has the history that the work is based on"));
            }
            let known = commit.parent(0).and_then(|parent| parent.tree()).ok();
            objects.extend(objects::objects_of(self.mirror, &commit, known.as_ref())?);
        }
        objects::copy(self.mirror, target, objects)?;

        let reflog_message = "forgecrew: publish";
        let updated = match self.expected {
            Some(old) => target.reference_matching(self.reference, self.commit.id(), true, old, reflog_message),
            None => target.reference(self.reference, self.commit.id(), false, reflog_message),
        };
        updated.map_err(|error| match error.code() {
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
    let worktrees = fs::read_dir(common.join("worktrees")).into_iter().flatten().flatten();
    let mut git_dirs: Vec<_> = worktrees.map(|entry| entry.path()).collect();
    if !Repository::open(common)?.is_bare() {
        git_dirs.push(common.to_owned());
    }
    let mut heads = git_dirs.iter().filter_map(|dir| fs::read_to_string(dir.join("HEAD")).ok());
    Ok(heads.any(|head| head.trim_end().strip_prefix("ref: ") == Some(reference)))
}
