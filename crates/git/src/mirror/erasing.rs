//! Takes a secret out of a run's stored packs, and out of the files that the run goes on with.

use std::collections::BTreeSet;
use std::path::Path;

use git2::Oid;
use regex::bytes::Regex;

use super::{objects, oid};
use crate::{Entry, Mirror, RepoError, Result, TreeEdit, lfs};
use forgecrew_domain::ids::{CommitId, TreeId};
use forgecrew_domain::secrets::REDACTED;

/// Erases one secret from the packs of one run, and remembers which objects held it.
pub struct Eraser {
    secret: Regex,
    dropped: BTreeSet<Oid>,
}

impl Eraser {
    /// `forms` are the ways in which the secret may be written.
    pub fn new(forms: &[String]) -> Result<Self> {
        let pattern = forms.iter().map(|form| regex::escape(form)).collect::<Vec<_>>().join("|");
        let secret = Regex::new(&pattern).map_err(|_| RepoError::Git("the text to erase is too long".into()))?;
        Ok(Self { secret, dropped: BTreeSet::new() })
    }

    /// Returns the pack without the objects that hold the secret, or `None` if no object does.
    ///
    /// The pack is unpacked within `scratch`, which must be a private folder.
    pub fn clean(&mut self, pack: &[u8], scratch: &Path) -> Result<Option<Vec<u8>>> {
        let folder = tempfile::tempdir_in(scratch).map_err(RepoError::io(scratch))?;
        let repository = Mirror::open(folder.path())?.repository()?;
        let (lfs_objects, pack) = lfs::detach(pack)?;
        objects::unpack(&repository, pack)?;
        let database = repository.odb()?;
        let mut all = Vec::new();
        database.foreach(|id| {
            all.push(*id);
            true
        })?;
        let mut kept = BTreeSet::new();
        for id in &all {
            if self.secret.is_match(database.read(*id)?.data()) {
                self.dropped.insert(*id);
            } else {
                kept.insert(*id);
            }
        }
        let clean = lfs_objects.iter().filter(|content| !self.secret.is_match(content));
        let clean: Vec<_> = clean.map(|content| content.to_vec()).collect();
        if kept.len() == all.len() && clean.len() == lfs_objects.len() {
            return Ok(None);
        }
        Ok(Some(lfs::attach(&clean, objects::plain_pack(&repository, &kept)?)))
    }

    pub fn has_dropped(&self, commit: &CommitId) -> bool {
        oid(commit.as_str()).is_ok_and(|id| self.dropped.contains(&id))
    }

    /// Returns the tree with `[redacted]` in the files that were dropped, and a pack of what is new in it.
    pub fn redact_tree(&self, mirror: &Mirror, tree: &TreeId) -> Result<(TreeId, Vec<u8>)> {
        let repository = mirror.repository()?;
        let mut edit = TreeEdit::default();
        for (path, entry) in mirror.entries(tree)?.into_iter().filter(|(_, entry)| self.dropped.contains(&entry.id)) {
            let old = repository.find_blob(entry.id)?;
            let content = self.secret.replace_all(old.content(), REDACTED.as_bytes()).into_owned();
            edit.entries.push((path, Some(Entry::hash(entry.mode, &content)?)));
            edit.blobs.push(content);
        }
        mirror.edit_tree(tree, &edit)
    }
}
