//! The built-in secret scan: what a change adds that has the shape of a secret.

use crate::domain::change::{FileChange, Finding};
use crate::domain::secrets::Scrubber;

/// The secrets on added lines, with their line numbers in the new file.
pub fn scan(files: &[FileChange], scrubber: &Scrubber) -> Vec<Finding> {
    files.iter().flat_map(|file| scan_file(file, scrubber)).collect()
}

fn scan_file(file: &FileChange, scrubber: &Scrubber) -> Vec<Finding> {
    let (text, added) = new_side(&file.patch);
    let findings = scrubber.find(&text).into_iter().filter_map(|found| {
        let line = added.get(added.partition_point(|line| line.end <= found.range.start))?;
        let finding = Finding { path: file.path.clone(), line: line.number, kind: found.kind.into() };
        (line.start < found.range.end).then_some(finding)
    });
    findings.collect()
}

struct AddedLine {
    number: u64,
    start: usize,
    end: usize,
}

/// What a patch shows of the new file, and where the added lines lie in that. The context is kept
/// because a replaced private key leaves its header unchanged.
fn new_side(patch: &str) -> (String, Vec<AddedLine>) {
    let mut text = String::new();
    let mut added = Vec::new();
    let mut next_number = None;
    for line in patch.split_inclusive('\n') {
        if line.starts_with("@@") {
            next_number = line.split_once('+').and_then(|(_, new)| new.split([',', ' ']).next()?.parse().ok());
        } else if line.starts_with("diff ") {
            next_number = None;
        } else if let (Some(number), Some(content)) = (next_number, line.strip_prefix(['+', ' '])) {
            if line.starts_with('+') {
                added.push(AddedLine { number, start: text.len(), end: text.len() + content.len() });
            }
            text.push_str(content);
            next_number = number.checked_add(1);
        }
    }
    (text, added)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::change::FileStatus;
    use crate::domain::secrets::tests::{key_edge, random};

    #[track_caller]
    fn check(hunks: &str, expected: &[(u64, &str)]) {
        let hunks = hunks.replace("TOKEN", &format!("ghp_{}", random(36)));
        let patch = format!("diff --git a/f b/f\n--- a/f\n+++ b/f\n{hunks}").into();
        let file =
            FileChange { path: "f".into(), from: None, status: FileStatus::Modified, added: 0, removed: 0, patch };
        let findings = scan(&[file], &Scrubber::default());
        assert_eq!(findings.iter().map(|found| (found.line, found.kind.as_str())).collect::<Vec<_>>(), expected);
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
