//! Merges in the mirror. A conflict does not stop one: it is left in the tree, for the developer to resolve.

use std::collections::BTreeSet;

use git2::{FileMode, Index, IndexConflict, IndexEntry, MergeFileInput, MergeFileOptions, Repository};

use super::{bounds, find_tree, objects, oid};
use crate::{Mirror, Result, is_binary};
use forgecrew_domain::ids::{CommitId, TreeId};

/// The bits of an index entry's flags that say which side of a conflict it is.
const STAGE: u16 = 0x3000;

pub struct Merged {
    pub tree: TreeId,
    pub conflicts: Vec<String>,
    /// A pack of the objects that neither side has.
    pub pack: Vec<u8>,
}

impl Mirror {
    pub fn conflict(&self, ours: &CommitId, theirs: &CommitId) -> Result<bool> {
        let repository = self.repository()?;
        let ours = bounds::commit(&repository, ours)?;
        let theirs = bounds::commit(&repository, theirs)?;
        Ok(repository.merge_commits(&ours, &theirs, None)?.has_conflicts())
    }

    /// Whether `commit` is `tip`, or one of its ancestors.
    pub fn is_within(&self, commit: &CommitId, tip: &CommitId) -> Result<bool> {
        Ok(commit == tip || self.repository()?.graph_descendant_of(oid(tip.as_str())?, oid(commit.as_str())?)?)
    }

    /// `labels` name the two sides in the markers.
    pub fn merge(&self, ours: &CommitId, theirs: &CommitId, labels: [&str; 2]) -> Result<Merged> {
        let repository = self.repository()?;
        let ours = bounds::commit(&repository, ours)?;
        let theirs = bounds::commit(&repository, theirs)?;
        write_merged_tree(
            &repository,
            repository.merge_commits(&ours, &theirs, None)?,
            [ours.tree_id(), theirs.tree_id()],
            labels,
        )
    }

    /// Packs all that `tree` has beyond `known`, for a run that can no longer count on the other side of a merge.
    pub fn pack_beyond(&self, tree: &TreeId, known: &TreeId) -> Result<Vec<u8>> {
        let repository = self.repository()?;
        let objects = objects::objects_beyond(&repository, oid(tree.as_str())?, Some(oid(known.as_str())?))?;
        objects::pack(&repository, objects)
    }

    /// Whether two trees differ in this file or folder.
    pub fn differ_at(&self, path: &str, one: &TreeId, other: &TreeId) -> Result<bool> {
        let repository = self.repository()?;
        let id_in = |tree| find_tree(&repository, tree).map(|tree| tree.get_path(path.as_ref()).ok().map(|it| it.id()));
        Ok(id_in(one)? != id_in(other)?)
    }

    /// Makes on `onto` the changes that lead from `from` to `to`.
    pub fn carry(&self, from: &TreeId, to: &TreeId, onto: &TreeId, labels: [&str; 2]) -> Result<Merged> {
        let repository = self.repository()?;
        let [from, to, onto] =
            [find_tree(&repository, from)?, find_tree(&repository, to)?, find_tree(&repository, onto)?];
        write_merged_tree(&repository, repository.merge_trees(&from, &to, &onto, None)?, [to.id(), onto.id()], labels)
    }
}

fn write_merged_tree(
    repository: &Repository,
    mut index: Index,
    sides: [git2::Oid; 2],
    labels: [&str; 2],
) -> Result<Merged> {
    let found = index.conflicts()?.collect::<std::result::Result<Vec<_>, _>>()?;
    let entries: Vec<_> = index.iter().filter(|entry| entry.flags & STAGE == 0).collect();
    index.clear()?;
    let mut conflicts = BTreeSet::new();
    let mut conflicted_entries = Vec::new();
    for conflict in found {
        let all = [&conflict.ancestor, &conflict.our, &conflict.their].into_iter().flatten();
        conflicts.extend(all.map(|entry| String::from_utf8_lossy(&entry.path).into_owned()));
        conflicted_entries.extend(with_conflict_markers(repository, conflict, labels)?);
    }
    // Where a file and a folder claim one name, the later entry wins, and the folder's have no conflict.
    conflicted_entries.iter().chain(&entries).try_for_each(|entry| index.add(entry))?;
    let tree = index.write_tree_to(repository)?;
    let [ours, theirs] = sides.map(|side| objects::objects_beyond(repository, tree, Some(side)));
    let pack = objects::pack(repository, ours?.intersection(&theirs?).copied())?;
    Ok(Merged { tree: TreeId::new(tree), conflicts: conflicts.into_iter().collect(), pack })
}

/// Returns an entry with both texts between conflict markers or, unless both sides are text, the side that has a file.
fn with_conflict_markers(
    repository: &Repository,
    conflict: IndexConflict,
    labels: [&str; 2],
) -> Result<Option<IndexEntry>> {
    let text = |entry: &Option<IndexEntry>| {
        let is_file = |it: &&IndexEntry| [FileMode::Blob, FileMode::BlobExecutable].map(u32::from).contains(&it.mode);
        let blob = repository.find_blob(entry.as_ref().filter(is_file)?.id).ok()?;
        Some(blob.content().to_vec()).filter(|content| !is_binary(content))
    };
    let old = text(&conflict.ancestor).unwrap_or_default();
    let ours = text(&conflict.our);
    let theirs = text(&conflict.their);
    let Some(mut entry) = conflict.our.or(conflict.their) else { return Ok(None) };
    entry.flags &= !STAGE;
    if let Some((ours, theirs)) = ours.zip(theirs) {
        let [old, ours, theirs] = [&old, &ours, &theirs].map(|content| {
            let mut input = MergeFileInput::new();
            input.content(content);
            input
        });
        let mut options = MergeFileOptions::new();
        options.our_label(labels[0]).their_label(labels[1]);
        entry.id = repository.blob(git2::merge_file(&old, &ours, &theirs, Some(&mut options))?.content())?;
    }
    Ok(Some(entry))
}

#[cfg(test)]
mod tests {
    use crate::testing::Project;

    #[test]
    fn every_kind_of_conflict_leaves_a_tree_to_work_on() {
        let project = Project::new("seq 9 > list; echo a > gone; printf 'a\\0' > image; seq 20 > calm");
        project.commit(
            "git branch other; sed -i 's/5/ours/' list; rm gone; printf 'b\\0' > image; echo o > both; \
             echo f > name; sed -i 1d calm",
        );
        let ours = project.head().0;
        project.commit(
            "git checkout -q other; sed -i 's/5/theirs/' list; echo b > gone; printf 'c\\0' > image; \
             echo t > both; mkdir name; touch name/in; sed -i '$d' calm",
        );
        let theirs = project.head().0;
        let mirror = &project.mirror;

        let merged = mirror.merge(&ours, &theirs, ["mine", "trunk"]).unwrap();

        assert!(mirror.conflict(&ours, &theirs).unwrap() && !mirror.is_within(&ours, &theirs).unwrap());
        assert_eq!(merged.conflicts, ["both", "gone", "image", "list", "name"]);
        let read = |path| mirror.read(&merged.tree, path).unwrap().unwrap();
        assert!(read("list").contains("4\n<<<<<<< mine\nours\n=======\ntheirs\n>>>>>>> trunk\n6"));
        assert_eq!([read("gone"), read("name/in")], ["b\n", ""]);
        assert_eq!(mirror.bytes(&merged.tree, "image").unwrap(), b"b\0");
        assert!(read("calm").starts_with("2\n") && read("calm").ends_with("19\n") && read("both").contains("====="));
    }
}
