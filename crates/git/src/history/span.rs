//! Which commits a change consists of, also in a clone that has only part of its history.

use std::collections::{HashSet, VecDeque};
use std::path::Path;

use git2::{Commit, ErrorCode, Oid, Repository, Sort};

use crate::mirror::tree::MAX_READ_BYTES;
use crate::mirror::{bounds, find_commit, oid};
use crate::{Mirror, Remote, RepoError, Result, local, partial_clone};
use forgecrew_domain::decoding::text_of;
use forgecrew_domain::ids::CommitId;
use forgecrew_domain::run::History;

const MAX_COMMITS: usize = 2000;

pub struct Span {
    /// Where the change left its target or, if a shallow clone does not show that, the target itself.
    pub base: CommitId,
    pub history: History,
}

impl Mirror {
    /// Returns `None` if the two commits share no history.
    pub fn span(&self, target: &CommitId, head: &CommitId) -> Result<Option<Span>> {
        span(&self.repository()?, oid(target.as_str())?, oid(head.as_str())?)
    }

    /// From a path, a fetch brings only the last few commits. This brings the rest of a change's, and their parents.
    pub fn fetch_history(&self, remote: &Remote, history: &History) -> Result<()> {
        for commit in history.commits.iter().rev() {
            self.fetch_commit(remote, "HEAD", commit)?;
            for parent in self.parents(commit)? {
                match self.fetch_commit(remote, "HEAD", &parent) {
                    Err(RepoError::CommitGone { .. }) if history.is_cut => {}
                    fetched => fetched?,
                }
            }
        }
        Ok(())
    }

    /// Returns the parents that the commit names, whether or not the mirror has them.
    pub fn parents(&self, commit: &CommitId) -> Result<Vec<CommitId>> {
        Ok(named_parents(&find_commit(&self.repository()?, commit)?).into_iter().map(CommitId::new).collect())
    }

    pub fn message(&self, commit: &CommitId) -> Result<String> {
        Ok(String::from_utf8_lossy(find_commit(&self.repository()?, commit)?.message_bytes()).into_owned())
    }
}

/// Works like `Mirror::span`, in the repository at `folder`.
pub fn span_in(folder: &Path, target: &CommitId, head: &CommitId) -> Result<Option<Span>> {
    span(&local::open(folder)?, oid(target.as_str())?, oid(head.as_str())?)
}

/// Finds the commit that a person means by `name`. A CI checkout often has a branch only as `origin/NAME`.
pub fn resolve_in(folder: &Path, name: &str) -> Result<CommitId> {
    let repository = local::open(folder)?;
    Ok(CommitId::new(resolve(&repository, name)?.id()))
}

pub fn message_in(folder: &Path, commit: &CommitId) -> Result<String> {
    Ok(String::from_utf8_lossy(find_commit(&local::open(folder)?, commit)?.message_bytes()).into_owned())
}

/// Reads a commit's file as text, in the repository at `folder`. Returns `None` if there is no such file.
pub fn read_in(folder: &Path, commit: &CommitId, path: &str) -> Result<Option<String>> {
    let repository = local::open(folder)?;
    partial_clone::complete(&repository, oid(commit.as_str())?)?;
    let Ok(entry) = find_commit(&repository, commit)?.tree()?.get_path(path.as_ref()) else { return Ok(None) };
    let bytes = bounds::file(&repository, entry.id(), MAX_READ_BYTES, path)?;
    Ok(Some(text_of(&bytes).ok_or_else(|| RepoError::NotText(path.into()))?.into_owned()))
}

pub(crate) fn resolve<'r>(repository: &'r Repository, name: &str) -> Result<Commit<'r>> {
    let find = |name: &str| repository.revparse_single(name).and_then(|found| found.peel_to_commit());
    find(name)
        .or_else(|_| find(&format!("refs/remotes/origin/{name}")))
        .map_err(|_| RepoError::UnknownRevision { name: name.to_owned(), is_shallow: repository.is_shallow() })
}

pub(crate) fn span(repository: &Repository, target: Oid, head: Oid) -> Result<Option<Span>> {
    if repository.is_shallow() {
        return shallow_span(repository, target, head).map(Some);
    }
    let base = match repository.merge_base(target, head) {
        Err(error) if error.code() == ErrorCode::NotFound => return Ok(None),
        base => base?,
    };
    let mut walk = repository.revwalk()?;
    walk.set_sorting(Sort::TOPOLOGICAL)?;
    walk.push(head)?;
    walk.hide(target)?;
    let newest_first = walk.take(MAX_COMMITS + 1).collect::<std::result::Result<_, _>>()?;
    Ok(Some(Span { base: CommitId::new(base), history: history(newest_first, false)? }))
}

/// git hides a parent of the commit at which a fetch stopped, even if another fetch has brought it.
fn shallow_span(repository: &Repository, target: Oid, head: Oid) -> Result<Span> {
    let (old, _) = walk(repository, target, &HashSet::new());
    let (new, ends) = walk(repository, head, &old.iter().copied().collect());
    Ok(match old.iter().find(|id| ends.contains(id)) {
        Some(base) => {
            Span { base: CommitId::new(base), history: history(new, ends.iter().any(|end| !old.contains(end)))? }
        }
        None => Span { base: CommitId::new(target), history: History { commits: Vec::new(), is_cut: true } },
    })
}

/// Returns the commits from `tip` on, nearest first, and those at which the walk ended as they are `known` or missing.
fn walk(repository: &Repository, tip: Oid, known: &HashSet<Oid>) -> (Vec<Oid>, HashSet<Oid>) {
    let mut found = Vec::new();
    let mut ends = HashSet::new();
    let mut seen = HashSet::from([tip]);
    let mut queue = VecDeque::from([tip]);
    while let Some(id) = queue.pop_front() {
        match repository.find_commit(id) {
            Ok(commit) if !known.contains(&id) => {
                found.push(id);
                queue.extend(named_parents(&commit).into_iter().filter(|parent| seen.insert(*parent)));
            }
            _ => {
                ends.insert(id);
            }
        }
    }
    (found, ends)
}

pub(crate) fn named_parents(commit: &Commit) -> Vec<Oid> {
    let header = String::from_utf8_lossy(commit.raw_header_bytes());
    header.lines().filter_map(|line| oid(line.strip_prefix("parent ")?).ok()).collect()
}

fn history(newest_first: Vec<Oid>, is_cut: bool) -> Result<History> {
    if newest_first.len() > MAX_COMMITS {
        return Err(RepoError::TooManyCommits(MAX_COMMITS));
    }
    Ok(History { commits: newest_first.into_iter().rev().map(CommitId::new).collect(), is_cut })
}
