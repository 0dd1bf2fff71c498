//! Keeps a change from switching a security scanner off with a comment of its own.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::Change;
use forgecrew_domain::ids::TreeId;
use forgecrew_git::{Entry, Result, TreeEdit};

/// Matches the suppression comments of Trivy, Semgrep, Bandit, gosec, gitleaks, Checkov, detect-secrets, Sonar and
/// CodeQL.
static MARK: LazyLock<Regex> = LazyLock::new(|| {
    let marks = r"(?:trivy|tfsec):ignore|nosem(?:grep)?|nosec|gitleaks:allow|checkov:skip|allowlist secret|nosonar";
    Regex::new(&format!(r"(?i-u)\b(?:{marks})\b|\b(?:codeql|lgtm) ?\[")).expect("the pattern is valid")
});

/// The change's tree, with each mark made harmless that stands on a line which the change adds.
pub fn without_added(change: &Change) -> Result<TreeId> {
    let mirror = &change.mirror;
    let mut edit = TreeEdit::default();
    let entries = mirror.entries(&change.tree)?;
    for file in &change.files {
        let marked = file.lines().filter(|line| line.sign == '+' && MARK.is_match(line.text.as_bytes()));
        let marked: HashSet<_> = marked.map(|line| line.number).collect();
        if marked.is_empty() {
            continue;
        }
        let Some(old) = entries.get(std::path::Path::new(&file.path)) else { continue };
        let mut content = Vec::new();
        for (number, line) in (1..).zip(mirror.bytes(&change.tree, &file.path)?.split_inclusive(|byte| *byte == b'\n'))
        {
            if marked.contains(&number) {
                content.extend(MARK.replace_all(line, &b"unsuppressed"[..]).iter());
            } else {
                content.extend(line);
            }
        }
        edit.entries.push((file.path.as_str().into(), Some(Entry::hash(old.mode, &content)?)));
        edit.blobs.push(content);
    }
    Ok(mirror.edit_tree(&change.tree, &edit)?.0)
}
