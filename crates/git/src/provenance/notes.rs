//! The git notes in `refs/notes/crew`. libgit2's own notes work only through a local reference, and
//! load a note of any size.

use std::collections::HashSet;
use std::fs::File;
use std::time::Duration;

use git2::build::TreeUpdateBuilder;
use git2::{FileMode, ObjectType, Oid, Repository, Signature, Tree};

use super::Identity;
use crate::mirror::{find_commit, is_tree};
use crate::{Mirror, Remote, RepoError, Result};
use forgecrew_domain::ids::CommitId;
use forgecrew_plumbing::random;

pub(crate) const REFERENCE: &str = "refs/notes/crew";
const MAX_NOTE_BYTES: usize = 4 << 20;
const MAX_TRIES: usize = 8;
const RETRY_PAUSE: Duration = Duration::from_millis(400);

pub enum Note {
    Read(Vec<u8>),
    TooLarge { bytes: usize },
}

impl Mirror {
    /// Adds a line to a commit's note on the remote, unless the note has one that `is_same`.
    /// It fails with `BranchMoved` if other writers won every race.
    pub fn add_note(
        &self,
        remote: &Remote,
        commit: &CommitId,
        line: &str,
        by: &Identity,
        is_same: impl Fn(&[u8]) -> bool,
    ) -> Result<()> {
        // The runs that share this mirror take turns, so that only other machines can race.
        let turn_lock = File::create(self.dir.join("noting")).map_err(RepoError::io(&self.dir))?;
        turn_lock.lock().map_err(RepoError::io(&self.dir))?;
        let mut seen = Vec::new();
        loop {
            let tip = match self.fetch(remote, REFERENCE) {
                Err(RepoError::NoSuchReference { .. }) => None,
                tip => Some(tip?),
            };
            let Some(new) = with_line(&self.repository()?, tip.as_ref(), commit, line, by, &is_same)? else {
                return Ok(());
            };
            // A server reports a lost race in the same words as a refusal. Only a refusal comes twice for the same tip.
            match self.push_reference(remote, REFERENCE, &new, tip.as_ref()) {
                Err(error @ RepoError::Rejected { .. }) if seen.last() == Some(&tip) => return Err(error),
                Err(RepoError::Rejected { .. } | RepoError::BranchMoved { .. }) => {}
                outcome => return outcome,
            }
            if seen.len() + 1 == MAX_TRIES {
                return Err(RepoError::BranchMoved { branch: REFERENCE.into(), found: tip });
            }
            seen.push(tip);
            std::thread::sleep(random::jitter(RETRY_PAUSE));
        }
    }
}

/// Makes the commit of notes that follows `tip`. Returns `None` if there is nothing to add.
fn with_line(
    repository: &Repository,
    tip: Option<&CommitId>,
    commit: &CommitId,
    line: &str,
    by: &Identity,
    is_same: impl Fn(&[u8]) -> bool,
) -> Result<Option<CommitId>> {
    let tip = tip.map(|tip| find_commit(repository, tip)).transpose()?;
    let notes = match &tip {
        Some(tip) => tip.tree()?,
        None => repository.find_tree(repository.treebuilder(None)?.write()?)?,
    };
    let (path, old) = locate(repository, &notes, commit)?;
    let mut note = match old.map(|id| read(repository, id)).transpose()? {
        None => Vec::new(),
        Some(Note::Read(note)) if note.split(|byte| *byte == b'\n').any(is_same) => return Ok(None),
        Some(Note::Read(note)) => note,
        Some(Note::TooLarge { .. }) => return Err(no_room(commit)),
    };
    if note.last().is_some_and(|byte| *byte != b'\n') {
        note.push(b'\n');
    }
    note.extend(line.bytes().chain([b'\n']));
    if note.len() > MAX_NOTE_BYTES {
        return Err(no_room(commit));
    }
    let tree = TreeUpdateBuilder::new()
        .upsert(path, repository.blob(&note)?, FileMode::Blob)
        .create_updated(repository, &notes)?;
    let author = Signature::now(&by.name, &by.email)?;
    let message = format!("Add a receipt for {commit}\n");
    let parents: Vec<_> = tip.iter().collect();
    let new = repository.commit(None, &author, &author, &message, &repository.find_tree(tree)?, &parents)?;
    Ok(Some(CommitId::new(new)))
}

fn no_room(commit: &CommitId) -> RepoError {
    let reason = format!("the note of {commit} would have more than {} MiB; remove it", MAX_NOTE_BYTES >> 20);
    RepoError::Rejected { branch: REFERENCE.into(), reason }
}

/// Finds where a commit's note is, or else where it belongs. Git splits the id into as many folders as it sees fit.
fn locate(repository: &Repository, notes: &Tree, commit: &CommitId) -> Result<(String, Option<Oid>)> {
    let mut tree = notes.clone();
    let mut folders = String::new();
    let mut rest = commit.as_str();
    loop {
        if let Some(note) = tree.get_name(rest).filter(|entry| entry.kind() == Some(ObjectType::Blob)) {
            return Ok((folders + rest, Some(note.id())));
        }
        let Some((folder, below)) = rest.split_at_checked(2) else { return Ok((commit.to_string(), None)) };
        let found = tree.get_name(folder).filter(is_tree).map(|entry| entry.id());
        match found {
            Some(id) => {
                tree = repository.find_tree(id)?;
                folders = format!("{folders}{folder}/");
                rest = below;
            }
            // One level of folders keeps the trees small that each new note rewrites.
            None if folders.is_empty() => return Ok((format!("{folder}/{below}"), None)),
            None => return Ok((folders + rest, None)),
        }
    }
}

pub(crate) fn find(repository: &Repository, notes: &Tree, commit: &CommitId) -> Result<Option<Note>> {
    locate(repository, notes, commit)?.1.map(|id| read(repository, id)).transpose()
}

/// Visits each distinct note once, however often the trees name it.
pub(crate) fn each(repository: &Repository, notes: &Tree, mut visit: impl FnMut(Note)) -> Result<()> {
    let mut pending = vec![notes.id()];
    let mut seen = HashSet::new();
    while let Some(tree) = pending.pop() {
        for entry in repository.find_tree(tree)?.iter().filter(|entry| seen.insert(entry.id())) {
            match entry.kind() {
                Some(ObjectType::Tree) => pending.push(entry.id()),
                Some(ObjectType::Blob) => visit(read(repository, entry.id())?),
                _ => {}
            }
        }
    }
    Ok(())
}

fn read(repository: &Repository, id: Oid) -> Result<Note> {
    let (bytes, _) = repository.odb()?.read_header(id)?;
    if bytes > MAX_NOTE_BYTES {
        return Ok(Note::TooLarge { bytes });
    }
    Ok(Note::Read(repository.find_blob(id)?.content().to_vec()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Project;

    fn add(mirror: &Mirror, project: &Project, commit: &CommitId, line: &str) -> Result<()> {
        let by = Identity { name: "bot".into(), email: "bot@example.test".into() };
        mirror.add_note(&project.remote(), commit, line, &by, |old| old == line.as_bytes())
    }

    #[test]
    fn writers_that_race_lose_no_line_and_repeat_none() {
        let project = Project::new("touch a");
        let commit = project.head().0;
        std::thread::scope(|scope| {
            for name in ["a", "b", "c", "a"].into_iter().enumerate() {
                let project = &project;
                let commit = &commit;
                let mirror = Mirror::open(&project.temp.path().join(name.0.to_string())).unwrap();
                scope.spawn(move || add(&mirror, project, commit, name.1).unwrap());
            }
        });
        assert_eq!(project.sh("git notes --ref=crew show | sort; git fsck --no-dangling"), "a\nb\nc");
    }

    #[test]
    fn a_note_that_git_wrote_is_added_to_where_it_is() {
        let project = Project::new("touch a");
        let commit = project.head().0;
        project.sh("git notes --ref=crew add -C $(printf theirs | git hash-object -w --stdin)");

        add(&project.mirror, &project, &commit, "ours").unwrap();

        assert_eq!(project.sh("git ls-tree -r --name-only refs/notes/crew"), commit.as_str());
        assert_eq!(project.sh("git notes --ref=crew show"), "theirs\nours");
        let refused = add(&project.mirror, &project, &commit, &"x".repeat(MAX_NOTE_BYTES)).unwrap_err();
        assert!(refused.to_string().contains("more than 4 MiB"), "{refused}");
    }
}
