//! Makes the probe of the red/green proof: the base's code with the change's tests.

mod definitions;
mod doubts;
mod inline;

use std::path::PathBuf;

use self::doubts::Versions;
use super::Change;
use crate::domain::change::{FileChange, FileStatus};
use crate::domain::gate::proof::{Probe, is_documentation};
use crate::domain::gate::{Gate, Patterns};
use crate::domain::ids::CommitId;
use crate::repo::{Entry, Mode, NewCommit, Result, TreeEdit};

/// The starts of paths whose effect no test of the repository can show.
const BEYOND_TESTS: [&str; 5] = [".crew/", ".github/", ".gitea/", ".gitlab", ".gitignore"];

/// The probe, and packs of the objects that it added to the mirror.
pub fn make(change: &Change, base: &CommitId, gate: &Gate) -> Result<(Probe, Vec<Vec<u8>>)> {
    let (mirror, patterns) = (&change.mirror, Patterns::new(&gate.paths));
    let entries = mirror.entries(&change.tree)?;
    let (mut edit, mut versions, mut changes_code) = (TreeEdit::default(), Vec::new(), false);
    for file in &change.files {
        let read = |is_taken| {
            Ok::<_, crate::repo::RepoError>(Versions {
                file,
                old: change.before(file)?,
                new: change.after(file)?,
                is_test_file: is_taken,
                is_taken,
            })
        };
        if patterns.matches(&file.path) {
            let path = PathBuf::from(&file.path);
            edit.entries.extend(file.from.iter().filter(|from| patterns.matches(from)).map(|from| (from.into(), None)));
            edit.entries.push((path.clone(), entries.get(&path).copied()));
            versions.push(read(true)?);
        } else if file.path.ends_with(".rs") {
            let mut both = read(false)?;
            changes_code |= take_inline_tests(&mut both, &mut edit)?;
            versions.push(both);
        } else {
            changes_code |= !is_documentation(&file.path) && !BEYOND_TESTS.iter().any(|it| file.path.starts_with(it));
            // It may be a test that was moved to where no runner finds it.
            if file.from.as_ref().is_some_and(|from| patterns.matches(from)) {
                versions.push(Versions { new: String::new(), ..read(true)? });
            }
        }
    }

    let (tests, mut doubts) = doubts::compare(&versions);
    doubts.extend(change.files.iter().filter(|file| !patterns.matches(&file.path)).filter_map(doubts::examples));
    let changes_tests = !edit.entries.is_empty();
    let mut probe = Probe { commit: base.clone(), changes_code, changes_tests, tests, doubts };
    if !(changes_tests && changes_code) {
        return Ok((probe, Vec::new()));
    }
    let (tree, pack) = mirror.edit_tree(&change.base, &edit)?;
    let (name, email, message) = ("forgecrew", "forgecrew@localhost", "The base's code with the change's tests");
    probe.commit = mirror.commit(&NewCommit {
        tree: &tree,
        parents: std::slice::from_ref(base),
        name,
        email,
        second: 0,
        message,
    })?;
    let packs = vec![pack, mirror.pack_commit(&probe.commit)?];
    Ok((probe, packs))
}

/// Puts a Rust file's test modules, as the change has them, under its code as the base has it.
/// Returns whether the code has changed.
fn take_inline_tests(versions: &mut Versions, edit: &mut TreeEdit) -> Result<bool> {
    let ((old_code, old_tests), (new_code, new_tests)) = (inline::split(&versions.old), inline::split(&versions.new));
    let FileChange { status, .. } = versions.file;
    versions.is_taken = *status != FileStatus::Added;
    if let Some(path) = versions.file.old_path().filter(|_| old_tests != new_tests && *status != FileStatus::Deleted) {
        let content = format!("{old_code}\n{new_tests}").into_bytes();
        edit.entries.push((path.into(), Some(Entry::hash(Mode::File, &content)?)));
        edit.blobs.push(content);
    }
    Ok(*status != FileStatus::Modified || old_code.trim_end() != new_code.trim_end())
}
