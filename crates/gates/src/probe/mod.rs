//! Makes the probe of the red/green proof: the change's tree with its source put back as the base has it.

mod assertions;
pub(crate) mod code;
pub(crate) mod definitions;
mod doubts;
mod files;
mod inline;
pub(crate) mod language;
pub(crate) mod lexer;
mod pairing;
pub(crate) mod roles;
mod skips;
mod suite;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

use self::code::Code;
use self::doubts::TestFileVersions;
use self::files::ChangedFile;
use self::language::{Language, is_among};
use self::lexer::TokenKind;
use self::roles::FileRole;
pub use self::roles::{is_code_under_test, is_source};
use self::suite::TestFile;
use super::Change;
use forgecrew_domain::gate::proof::Probe;
use forgecrew_domain::gate::{Finding, Gate, Patterns};
use forgecrew_domain::ids::CommitId;
use forgecrew_git::{Entry, Mode, NewCommit, Result, TreeEdit};

/// Makes the probe. Also returns packs of the objects that this has added to the mirror.
pub fn make(change: &Change, base: &CommitId, gate: &Gate) -> Result<(Probe, Vec<Vec<u8>>)> {
    let files = files::read(change, &Patterns::new(&gate.paths))?;
    let mut probe = describe(&files, base);
    if !probe.changes_code {
        return Ok((probe, Vec::new()));
    }
    let mirror = &change.mirror;
    let (tree, pack) = mirror.edit_tree(&change.tree, &putting_source_back(&files)?)?;
    probe.commit = mirror.commit(&NewCommit {
        tree: &tree,
        parents: std::slice::from_ref(base),
        name: "forgecrew",
        email: "forgecrew@localhost",
        second: 0,
        message: "The base's code with the change's tests",
    })?;
    let packs = vec![pack, mirror.pack_commit(&probe.commit)?];
    Ok((probe, packs))
}

/// The tests that the change deletes or skips, as far as its text shows.
pub fn removed_tests(change: &Change, proof_gate: &Gate) -> Result<Vec<Finding>> {
    let files = files::read(change, &Patterns::new(&proof_gate.paths))?;
    let mut versions = Vec::new();
    for file in &files {
        // No runner's report will say whether such a file was a test or a helper, so its loss must not pass unsaid.
        let may_hold_tests = file.role == FileRole::TestCode && !definitions::can_read(file.path);
        let of_file = versions_of(file).into_iter();
        versions.extend(of_file.map(|it| TestFileVersions { is_test_file: it.is_test_file || may_hold_tests, ..it }));
    }
    let (_, mut doubts) = doubts::compare(&versions, &names_gone_from_source(&files));
    doubts.retain(|doubt| is_among(&doubt.rule, "deleted skipped"));
    Ok(doubts)
}

fn describe(files: &[ChangedFile], base: &CommitId) -> Probe {
    let mut probe = Probe {
        commit: base.clone(),
        changes_code: false,
        changes_tests: false,
        changes_data: files.iter().any(|file| file.role == FileRole::Data),
        changes_comments: false,
        changes_fixtures: false,
        tests: Vec::new(),
        test_files: Vec::new(),
        doubts: Vec::new(),
    };
    let mut versions = Vec::new();
    let mut examples = Vec::new();
    for file in files {
        if file.role == FileRole::Source {
            let [old, new] = file.sources().map(|source| Code::read(source, file.language()));
            let differs = file.has_changed_as_a_file() || !old.is_same_as(&new);
            probe.changes_code |= differs;
            probe.changes_comments |= !differs && !non_blank_lines(old.source).eq(non_blank_lines(new.source));
            examples.extend(doubts::examples(file.change));
        }
        let of_file = versions_of(file);
        if let Some(tests) = of_file.first() {
            describe_tests(file, tests, &mut probe);
        }
        versions.extend(of_file);
    }
    probe.changes_comments &= !probe.changes_code;
    let (tests, mut doubts) = doubts::compare(&versions, &names_gone_from_source(files));
    doubts.extend(examples);
    Probe { tests, doubts, ..probe }
}

fn non_blank_lines(source: &str) -> impl Iterator<Item = &str> {
    source.lines().filter(|line| !line.trim().is_empty())
}

fn describe_tests(file: &ChangedFile, versions: &TestFileVersions, probe: &mut Probe) {
    let TestFileVersions { old, new, is_test_file, is_in_probe, .. } = versions;
    let is_inline = file.role == FileRole::Source;
    let differs = !old.code.is_same_as(&new.code) || (!is_inline && file.has_changed_as_a_file());
    if !differs || !is_in_probe {
        return;
    }
    probe.changes_tests = true;
    let is_readable = definitions::can_read(file.path);
    // In a language that we cannot read, a file may as well hold tests as help them.
    let may_hold_tests = *is_test_file || is_inline || (file.role == FileRole::TestCode && !is_readable);
    probe.changes_fixtures |= !is_test_file && !is_inline;
    if may_hold_tests && !new.code.tokens.is_empty() && (!is_readable || new.has_other_support_than(old)) {
        probe.test_files.push(file.path.to_owned());
    }
}

/// The tests of a file that the probe can take, and then those that are woven into Rust code.
fn versions_of<'a>(file: &'a ChangedFile) -> Vec<TestFileVersions<'a>> {
    let path = file.path;
    let language = file.language();
    let is_rust_source = file.role == FileRole::Source && language == Language::Rust;
    if !is_rust_source && !matches!(file.role, FileRole::TestCode | FileRole::Fixture) {
        return Vec::new();
    }
    let [mut old, mut new] = file.tests().map(|source| TestFile::read(source, language));
    if file.role == FileRole::Fixture {
        // What looks like a test there is some test's input.
        old.tests.clear();
        new.tests.clear();
    }
    let has_tests = |suite: &TestFile| {
        let has_groups = language == Language::JavaScript && suite.code.has(suite.code.all(), "describe it");
        has_groups || !suite.tests.is_empty()
    };
    let is_test_file =
        file.role == FileRole::TestCode && (roles::is_named_as_test(path) || has_tests(&old) || has_tests(&new));
    let mut versions =
        vec![TestFileVersions { path, old, new, is_test_file, is_in_probe: !is_rust_source || file.old.is_some() }];
    if is_rust_source {
        let [old, new] = file.sources().map(|source| TestFile::read(source, language));
        if !old.tests.is_empty() || !new.tests.is_empty() {
            versions.push(TestFileVersions { path, old, new, is_test_file: false, is_in_probe: false });
        }
    }
    versions
}

/// The words that the source had and no longer has. A test that stops using one has only followed a rename.
fn names_gone_from_source(files: &[ChangedFile]) -> HashSet<String> {
    let mut old_names = HashSet::new();
    let mut new_names = HashSet::new();
    for file in files {
        for (source, names) in file.sources().into_iter().zip([&mut old_names, &mut new_names]) {
            let tokens = Code::read(source, file.language()).tokens;
            names.extend(tokens.iter().filter(|token| token.kind == TokenKind::Word).map(|token| token.text));
        }
    }
    old_names.difference(&new_names).map(|name| (*name).to_owned()).collect()
}

fn putting_source_back(files: &[ChangedFile]) -> Result<TreeEdit> {
    let mut edit = TreeEdit::default();
    let sources = || files.iter().filter(|file| file.role == FileRole::Source);
    let restored: HashSet<_> = sources().filter_map(|file| Some(file.old.as_ref()?.path)).collect();
    for file in sources() {
        if file.new.is_some() && !restored.contains(file.path) {
            edit.entries.push((file.path.into(), None));
        }
        let Some(old) = &file.old else { continue };
        let entry = match &file.new {
            // The change's `.gitmodules` no longer says where it comes from.
            None if old.entry.mode == Mode::Submodule => continue,
            Some(new) if new.tests.trim() != old.tests.trim() => {
                let content = format!("{}\n\n{}\n", old.source.trim_end(), new.tests.trim()).into_bytes();
                let entry = Entry::hash(old.entry.mode, &content)?;
                edit.blobs.push(content);
                entry
            }
            _ => old.entry,
        };
        edit.entries.push((old.path.into(), Some(entry)));
    }
    Ok(edit)
}
