//! What signing and verifying a receipt need from git. `Provenance` never writes to the repository that it reads.

pub(crate) mod notes;
pub(crate) mod signing;

use std::path::Path;

use git2::{DiffFile, DiffOptions, ErrorCode, FileMode, Patch, Repository, RepositoryOpenFlags, Signature, Sort, Tree};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use self::notes::Note;
use crate::mirror::{find_commit, find_tree, oid};
use crate::{Mirror, RepoError, Result, is_binary, prepare_libgit2};
use forgecrew_domain::ids::{CommitId, TreeId};

// These are part of the receipt's format: other values give other digests.
const CONTEXT_LINES: u32 = 3;
const MAX_TEXT_BYTES: usize = 4 << 20;
const MAX_HUNKS: usize = 1000;

pub struct Provenance(Repository);

#[derive(Clone, Debug)]
pub struct Commit {
    pub id: CommitId,
    pub tree: TreeId,
    /// The parents that the commit names, whether or not a shallow clone has them.
    pub parents: Vec<CommitId>,
    pub author: Identity,
    pub committer: Identity,
    pub message: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub name: String,
    pub email: String,
}

impl Mirror {
    pub fn provenance(&self) -> Result<Provenance> {
        Ok(Provenance(self.repository()?))
    }
}

impl Provenance {
    /// Opens the repository that `dir` is in.
    pub fn open(dir: &Path) -> Result<Self> {
        prepare_libgit2()?;
        if !dir.is_dir() {
            return Err(RepoError::NoFolder(dir.to_owned()));
        }
        let dir = dir.canonicalize().map_err(RepoError::io(dir))?;
        let repository = Repository::open_ext(&dir, RepositoryOpenFlags::empty(), [""; 0])
            .map_err(crate::local::cannot_be_opened(&dir))?;
        // The objects of a trial merge stay in memory.
        repository.odb()?.add_new_mempack_backend(i32::from(i16::MAX))?;
        Ok(Self(repository))
    }

    pub fn is_shallow(&self) -> bool {
        self.0.is_shallow()
    }

    /// Finds the commit that a person means by `name`. A CI checkout often has a branch only as `origin/NAME`.
    pub fn resolve(&self, name: &str) -> Option<CommitId> {
        let find = |name: &str| self.0.revparse_single(name).and_then(|found| found.peel_to_commit()).ok();
        find(name).or_else(|| find(&format!("refs/remotes/origin/{name}"))).map(|commit| CommitId::new(commit.id()))
    }

    pub fn has(&self, commit: &CommitId) -> bool {
        find_commit(&self.0, commit).is_ok()
    }

    pub fn commit(&self, id: &CommitId) -> Result<Commit> {
        let commit = find_commit(&self.0, id)?;
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let identity = |who: Signature| Identity { name: text(who.name_bytes()), email: text(who.email_bytes()) };
        // libgit2 hides the parents of the commit at which a shallow clone ends.
        let header = text(commit.raw_header_bytes());
        let parents = header.lines().skip(1).map_while(|line| line.strip_prefix("parent ")).map(CommitId::new);
        Ok(Commit {
            id: id.clone(),
            tree: TreeId::new(commit.tree_id()),
            parents: parents.collect(),
            author: identity(commit.author()),
            committer: identity(commit.committer()),
            message: commit.message_raw_bytes().to_vec(),
        })
    }

    /// Returns the commits of `base..head`, children first, or `None` if a shallow clone may lack some of them.
    pub fn range(&self, base: &CommitId, head: &CommitId) -> Result<Option<Vec<Commit>>> {
        let mut walk = self.0.revwalk()?;
        walk.set_sorting(Sort::TOPOLOGICAL)?;
        walk.push(oid(head.as_str())?)?;
        walk.hide(oid(base.as_str())?)?;
        let mut commits = Vec::new();
        for id in walk {
            let commit = self.commit(&CommitId::new(id?))?;
            if find_commit(&self.0, &commit.id)?.parent_count() < commit.parents.len() {
                return Ok(None);
            }
            commits.push(commit);
        }
        Ok(Some(commits))
    }

    /// Whether a commit has two parents, and exactly the tree that merging them gives.
    pub fn is_plain_merge(&self, commit: &Commit) -> Result<bool> {
        let [ours, theirs] = commit.parents.as_slice() else { return Ok(false) };
        let (Ok(ours), Ok(theirs)) = (find_commit(&self.0, ours), find_commit(&self.0, theirs)) else {
            return Ok(false);
        };
        let mut merged = self.0.merge_commits(&ours, &theirs, None)?;
        Ok(!merged.has_conflicts() && TreeId::new(merged.write_tree_to(&self.0)?) == commit.tree)
    }

    /// A SHA-256 of the difference between two trees that a rebase keeps and a changed byte does not.
    /// git's own patch id would not do: it ignores white space.
    pub fn change_digest(&self, from: &TreeId, to: &TreeId) -> Result<String> {
        let from = find_tree(&self.0, from)?;
        let to = find_tree(&self.0, to)?;
        let mut options = DiffOptions::new();
        let diff = self.0.diff_tree_to_tree(Some(&from), Some(&to), Some(options.include_typechange(true)))?;
        let mut digest = FieldHasher::default();
        for delta in diff.deltas() {
            let old = delta.old_file();
            let new = delta.new_file();
            digest.add(b'F', new.path_bytes().unwrap_or_default());
            digest.add(b'M', format!("{:o} {:o}", u32::from(old.mode()), u32::from(new.mode())));
            let texts = self.text(&old)?.zip(self.text(&new)?);
            let patch = texts.as_ref().map(|(old, new)| patch(old, new)).transpose()?;
            match patch.filter(|patch| patch.num_hunks() <= MAX_HUNKS).zip(texts.as_ref()) {
                Some((patch, (old, _))) => add_hunks(&mut digest, old, &patch)?,
                None => digest.add(b'O', format!("{} {}", old.id(), new.id())),
            }
        }
        Ok(hex::encode(digest.0.finalize()))
    }

    /// Returns a file's content, or `None` if git does not merge such a file line by line.
    fn text(&self, file: &DiffFile) -> Result<Option<Vec<u8>>> {
        let is_file = matches!(file.mode(), FileMode::Blob | FileMode::BlobExecutable);
        if !is_file || self.0.odb()?.read_header(file.id())?.0 > MAX_TEXT_BYTES {
            return Ok(None);
        }
        Ok(Some(self.0.find_blob(file.id())?.content().to_vec()).filter(|content| !is_binary(content)))
    }

    pub fn has_notes(&self) -> Result<bool> {
        Ok(self.notes()?.is_some())
    }

    pub fn note(&self, commit: &CommitId) -> Result<Option<Note>> {
        self.notes()?.map_or(Ok(None), |tree| notes::find(&self.0, &tree, commit))
    }

    pub fn each_note(&self, visit: impl FnMut(Note)) -> Result<()> {
        self.notes()?.map_or(Ok(()), |tree| notes::each(&self.0, &tree, visit))
    }

    fn notes(&self) -> Result<Option<Tree<'_>>> {
        let unusable = |error: git2::Error| {
            RepoError::Git(format!("{} holds no notes ({}); fetch it again", notes::REFERENCE, error.message()))
        };
        match self.0.find_reference(notes::REFERENCE) {
            Err(error) if error.code() == ErrorCode::NotFound => Ok(None),
            reference => reference.and_then(|it| it.peel_to_tree()).map(Some).map_err(unusable),
        }
    }
}

/// Hashes each value with a tag and its length, so that none can pass for part of another.
#[derive(Default)]
struct FieldHasher(Sha256);

impl FieldHasher {
    fn add(&mut self, tag: u8, value: impl AsRef<[u8]>) {
        self.0.update([tag]);
        self.0.update((value.as_ref().len() as u64).to_be_bytes());
        self.0.update(value);
    }
}

fn patch<'a>(old: &'a [u8], new: &'a [u8]) -> Result<Patch<'a>> {
    let mut options = DiffOptions::new();
    Ok(Patch::from_buffers(old, None, new, None, Some(options.force_text(true).context_lines(CONTEXT_LINES)))?)
}

/// Line numbers change in a rebase, so a hunk is placed by its context, and by how often that occurs above it.
fn add_hunks(digest: &mut FieldHasher, old: &[u8], patch: &Patch) -> Result<()> {
    let lines: Vec<_> = old.split_inclusive(|byte| *byte == b'\n').collect();
    for index in 0..patch.num_hunks() {
        let (hunk, count) = patch.hunk(index)?;
        let start = hunk.old_start().saturating_sub(1) as usize;
        let old_lines = &lines[start..start + hunk.old_lines() as usize];
        let earlier_occurrences = (0..start).filter(|earlier| lines[*earlier..].starts_with(old_lines)).count();
        digest.add(b'H', earlier_occurrences.to_string());
        for line in 0..count {
            let line = patch.line_in_hunk(index, line)?;
            digest.add(line.origin() as u8, line.content());
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Project;

    #[test]
    fn a_file_with_too_many_hunks_is_known_only_on_its_own_base() {
        let project = Project::new("");
        let digest = |hunks: usize, first_line: &str| {
            project.commit(&format!("(echo {first_line}; seq {hunks}0) > list"));
            let before = project.head().1;
            project.commit("sed -i 's/0$/zero/' list");
            let after = project.head().1;
            project.mirror.provenance().unwrap().change_digest(&before, &after).unwrap()
        };
        assert_eq!(digest(MAX_HUNKS, "a"), digest(MAX_HUNKS, "b"));
        assert_ne!(digest(MAX_HUNKS + 1, "a"), digest(MAX_HUNKS + 1, "b"));
    }
}
