//! The built-in secret scan: what any commit of a change adds that has the shape of a secret.

use std::collections::HashSet;

use super::Change;
use forgecrew_domain::change::FileChange;
use forgecrew_domain::check::Level;
use forgecrew_domain::gate::{Finding, Scan};
use forgecrew_domain::ids::{CommitId, TreeId};
use forgecrew_domain::secrets::{ASSIGNED, Scrubber, rule_of};
use forgecrew_git::lfs::Pointer;
use forgecrew_git::{Mirror, Result};

struct Secret {
    kind: &'static str,
    value: String,
    /// The file that holds the secret, or `None` if a commit's message does.
    path: Option<String>,
    line: Option<u64>,
}

/// Scans the change as a whole, and each of its `commits`. A commit whose parents the mirror lacks is passed over.
pub fn scan(change: &Change, commits: &[CommitId], scrubber: &Scrubber) -> Result<Scan> {
    let mut found: Vec<_> = added(change, scrubber)?.into_iter().map(|secret| (secret, None)).collect();
    for commit in commits {
        found.extend(added_by_commit(change, commit, scrubber)?.into_iter().map(|secret| (secret, Some(commit))));
    }
    if found.is_empty() {
        return Ok(Scan::default());
    }

    // A secret that is only moved, or is on a line that is edited, was public before.
    let flagged = found.iter().filter_map(|(secret, _)| secret.path.as_deref());
    let mut public = HashSet::new();
    for path in change.files.iter().filter_map(FileChange::old_path).chain(flagged).collect::<HashSet<_>>() {
        let old = printable(&change.mirror, &change.base, path)?;
        public.extend(scrubber.find(&old).into_iter().map(|found| without_whitespace(&old[found.range])));
    }

    let mut scan = Scan::default();
    let mut seen = HashSet::new();
    for (Secret { kind, value, path, line }, commit) in found {
        // In a lock file, such a value is the checksum of a package that is named like a secret.
        let is_a_checksum = kind == ASSIGNED && path.as_deref().is_some_and(is_a_lock_file);
        if is_a_checksum || !seen.insert((path.clone(), value.clone())) {
            continue;
        }
        if public.contains(&value) {
            scan.inherited += 1;
            continue;
        }
        let rule = rule_of(kind);
        let message = if path.is_some() { kind.into() } else { format!("{kind} in the commit's message") };
        let finding = Finding::new(&rule, Level::Failure, path.as_deref(), line, &value, &message);
        scan.findings.push(Finding { commit: commit.cloned(), ..finding });
    }
    Ok(scan)
}

fn is_a_lock_file(path: &str) -> bool {
    [".lock", "-lock.json", "-lock.yaml", ".lock.json", "go.sum", ".resolved"].iter().any(|end| path.ends_with(end))
}

/// The secrets in a commit's message and in what it adds. A merge adds only what none of its parents has.
fn added_by_commit(whole: &Change, commit: &CommitId, scrubber: &Scrubber) -> Result<Vec<Secret>> {
    let mirror = &whole.mirror;
    let tree = mirror.tree_of(commit)?;
    let mut secrets: Option<Vec<Secret>> = None;
    for parent in mirror.parents(commit)? {
        if secrets.as_ref().is_some_and(Vec::is_empty) {
            break;
        }
        let more = match mirror.tree_of(&parent) {
            Ok(base) if (&base, &tree) != (&whole.base, &whole.tree) => {
                added(&Change::read(mirror.clone(), base, tree.clone())?, scrubber)?
            }
            _ => Vec::new(),
        };
        match &mut secrets {
            Some(secrets) => {
                let values: HashSet<_> = more.iter().map(|it| &it.value).collect();
                secrets.retain(|secret| values.contains(&secret.value));
            }
            None => secrets = Some(more),
        }
    }
    let in_message = secrets_in(&mirror.message(commit)?, None, scrubber);
    Ok(secrets.into_iter().flatten().chain(in_message).collect())
}

fn added(change: &Change, scrubber: &Scrubber) -> Result<Vec<Secret>> {
    let mut secrets = Vec::new();
    for file in &change.files {
        secrets.extend(on_added_lines(file, scrubber));
        if file.old_path() != Some(&file.path) {
            secrets.extend(secrets_in(&file.path, Some(&scrubber.all(&file.path).into_owned()), scrubber));
        }
        // A binary file's lines may be shown, but a NUL byte in the middle would hide a secret there.
        if file.is_binary() {
            let content = printable(&change.mirror, &change.tree, &file.path)?;
            secrets.extend(secrets_in(&content, Some(&file.path), scrubber));
        }
    }
    Ok(secrets)
}

/// Without its zero bytes, a binary file shows its strings, those in UTF-16 included.
fn printable(mirror: &Mirror, tree: &TreeId, path: &str) -> Result<String> {
    let mut content = mirror.bytes(tree, path)?;
    if let Some(pointer) = Pointer::parse(&content) {
        content = mirror.lfs_object(&pointer)?.unwrap_or(content);
    }
    content.retain(|byte| *byte != 0);
    Ok(String::from_utf8_lossy(&content).into_owned())
}

/// Secrets are compared without whitespace, because a private key is the same with other line ends.
fn without_whitespace(secret: &str) -> String {
    secret.split_whitespace().collect()
}

fn secrets_in(text: &str, path: Option<&String>, scrubber: &Scrubber) -> Vec<Secret> {
    let found = scrubber.find(text).into_iter();
    found
        .map(|it| Secret { kind: it.kind, value: without_whitespace(&text[it.range]), path: path.cloned(), line: None })
        .collect()
}

fn on_added_lines(file: &FileChange, scrubber: &Scrubber) -> Vec<Secret> {
    let (text, added) = new_side(file);
    let secrets = scrubber.find(&text).into_iter().filter_map(|found| {
        let line = added.get(added.partition_point(|line| line.end <= found.range.start))?;
        let is_added = line.start < found.range.end;
        if !is_added {
            return None;
        }
        let value = without_whitespace(&text[found.range]);
        Some(Secret { kind: found.kind, value, path: Some(file.path.clone()), line: Some(line.number) })
    });
    secrets.collect()
}

struct AddedLine {
    number: u64,
    start: usize,
    end: usize,
}

/// What a patch shows of the new file, and where the added lines lie in that. The context is kept
/// because a replaced private key leaves its header unchanged.
fn new_side(file: &FileChange) -> (String, Vec<AddedLine>) {
    let mut text = String::new();
    let mut added = Vec::new();
    for line in file.lines().filter(|line| line.sign != '-') {
        let start = text.len();
        text.extend([line.text, "\n"]);
        if line.sign == '+' {
            added.push(AddedLine { number: line.number, start, end: text.len() });
        }
    }
    (text, added)
}

#[cfg(test)]
mod tests {
    use super::*;
    use forgecrew_domain::change::FileStatus;
    use forgecrew_domain::testing::{key_edge, random};

    #[track_caller]
    fn check(hunks: &str, expected: &[(u64, &str)]) {
        let hunks = hunks.replace("TOKEN", &format!("ghp_{}", random(36)));
        let patch = format!("diff --git a/f b/f\n--- a/f\n+++ b/f\n{hunks}").into();
        let file =
            FileChange { path: "f".into(), from: None, status: FileStatus::Modified, added: 0, removed: 0, patch };
        let findings = on_added_lines(&file, &Scrubber::default());
        assert_eq!(findings.iter().map(|found| (found.line.unwrap(), found.kind)).collect::<Vec<_>>(), expected);
    }

    #[test]
    fn only_added_lines_count() {
        check("@@ -1,3 +1,3 @@\n TOKEN\n-TOKEN\n+clean\n TOKEN\n", &[]);
    }

    #[test]
    fn lines_are_numbered_as_in_the_new_file() {
        check("@@ -0,0 +1 @@\n+TOKEN\n\\ No newline at end of file\n", &[(1, "GitHub token")]);
        check(
            "@@ -1,2 +1,2 @@\n-a\n+token = 'TOKEN'\r\n b\n@@ -30,2 +40,3 @@ a + b\n c\n-d\n+e\n+++ TOKEN\n",
            &[(1, "GitHub token"), (42, "GitHub token")],
        );
    }

    #[test]
    fn a_private_key_is_one_finding_even_under_an_old_header() {
        let (begin, body, end) = (key_edge("BEGIN"), random(64), key_edge("END"));
        check(&format!("@@ -0,0 +1,4 @@\n+{begin}\n+{body}\n+{body}\n+{end}\n"), &[(1, "private key")]);
        check(&format!("@@ -1,3 +1,3 @@\n {begin}\n-old\n+{body}\n {end}\n"), &[(2, "private key")]);
    }
}
