//! What the gates can find out about a commit with no model.

pub mod ignored;
pub mod migrations;
pub mod probe;
pub mod reports;
pub mod runners;
mod sarif;
pub mod secrets;
pub mod steering;
pub mod suppressions;
#[cfg(test)]
mod testing;

use std::path::PathBuf;

use forgecrew_domain::change::FileChange;
use forgecrew_domain::decoding::lossy_text_of;
use forgecrew_domain::gate::{Gate, GateKind, Patterns};
use forgecrew_domain::ids::TreeId;
use forgecrew_git::{Mirror, Result, TreeEdit};

/// A commit's tree, its base's, and how they differ. Reading from it blocks on the disk.
#[derive(Clone)]
pub struct Change {
    pub mirror: Mirror,
    pub base: TreeId,
    pub tree: TreeId,
    pub files: Vec<FileChange>,
}

impl Change {
    pub fn read(mirror: Mirror, base: TreeId, tree: TreeId) -> Result<Self> {
        Ok(Self { files: mirror.changes(&base, &tree)?, mirror, base, tree })
    }

    /// The file's text in the base, which is empty if the base does not have the file.
    fn before(&self, file: &FileChange) -> Result<String> {
        file.old_path().map_or(Ok(String::new()), |path| text(&self.mirror, &self.base, path))
    }

    fn after(&self, file: &FileChange) -> Result<String> {
        text(&self.mirror, &self.tree, &file.path)
    }
}

fn text(mirror: &Mirror, tree: &TreeId, path: &str) -> Result<String> {
    Ok(lossy_text_of(&mirror.bytes(tree, path)?).into_owned())
}

/// Refuses an allowance for a rule that a built-in gate does not have, which would never match.
pub fn check_allowances(gate: &Gate) -> std::result::Result<(), String> {
    let mut known: Vec<_> = match gate.kind {
        GateKind::Secrets => forgecrew_domain::secrets::rules().collect(),
        GateKind::Migrations => migrations::rules().collect(),
        _ => return Ok(()),
    };
    known.dedup();
    let mut rules = gate.allow.iter().filter_map(|allowance| allowance.rule.as_ref());
    match rules.find(|rule| !known.iter().any(|known| known.eq_ignore_ascii_case(rule))) {
        Some(rule) => Err(format!(
            "`allow` under `[gates.{}]` names the rule `{rule}`, which there is not. The rules are: {}.",
            gate.name,
            known.join(", ")
        )),
        None => Ok(()),
    }
}

/// Makes a copy of `tree` in which the files that match `patterns`, and `.crew/`, are as the tree `trusted` has them.
/// Those that `trusted` lacks are removed.
pub fn with_trusted_files(mirror: &Mirror, tree: &TreeId, trusted: &TreeId, patterns: &[String]) -> Result<TreeId> {
    let patterns = Patterns::new(&[patterns, &["/.crew/".into()]].concat());
    let is_trusted = |path: &PathBuf| patterns.matches(&path.to_string_lossy());
    let in_tree = mirror.entries(tree)?;
    let in_trusted = mirror.entries(trusted)?;
    let removed = in_tree.into_keys().filter(|path| is_trusted(path) && !in_trusted.contains_key(path));
    let taken =
        in_trusted.iter().filter(|(path, _)| is_trusted(path)).map(|(path, entry)| (path.clone(), Some(*entry)));
    let entries = taken.chain(removed.map(|path| (path, None))).collect();
    Ok(mirror.edit_tree(tree, &TreeEdit { entries, blobs: Vec::new() })?.0)
}
