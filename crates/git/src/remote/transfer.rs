//! Moving a run's code to another mirror and back, as packs.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::Component;

use git2::{ObjectType, Odb};
use serde::{Deserialize, Serialize};

use crate::history::recent;
use crate::lfs::Pointer;
use crate::mirror::{find_commit, find_tree, objects, oid, replace_file};
use crate::paths::is_git_name;
use crate::{Mirror, RepoError, Result, Tags};
use forgecrew_domain::ids::{CommitId, TreeId};

/// A pack holds files of this many bytes, before compression. A larger file has a pack of its own.
const PACK_BYTES: usize = 16 << 20;
/// This file of a receiving mirror names the last base that it was sent.
const LAST_BASE: &str = "last-base";

/// What another mirror needs for some workspaces.
#[derive(Clone, Serialize, Deserialize)]
pub struct Manifest {
    base: CommitId,
    trees: Vec<TreeId>,
    /// The base's ancestors that a workspace gets, and their tag objects.
    history: Vec<String>,
    tags: Tags,
    lfs_objects: BTreeSet<Pointer>,
}

/// The part of a manifest that a mirror does not have.
#[derive(Serialize, Deserialize)]
pub struct MissingObjects {
    base: bool,
    trees: Vec<TreeId>,
    history: HashSet<String>,
    lfs_objects: BTreeSet<Pointer>,
    /// An earlier base that the mirror has, whose objects need not be sent again.
    known: Option<CommitId>,
}

impl Manifest {
    pub fn lfs_objects_among(&self, missing: &MissingObjects) -> Vec<Pointer> {
        self.lfs_objects.intersection(&missing.lfs_objects).copied().collect()
    }
}

/// The objects of one pack.
pub struct PlannedPack(BTreeSet<git2::Oid>);

impl Mirror {
    pub fn manifest(&self, base: &CommitId, trees: Vec<TreeId>) -> Result<Manifest> {
        let repository = self.repository()?;
        let tags = self.tags().unwrap_or_default();
        let recent = recent::select(&repository, &find_commit(&repository, base)?, &tags)?;
        let ancestors = recent.ancestors.iter().map(|(commit, _)| commit);
        let history = ancestors.chain(recent.tags.iter().flat_map(|tag| &tag.objects)).map(ToString::to_string);
        let mut lfs_objects = BTreeSet::new();
        if self.dir.join("lfs").exists() {
            for tree in &trees {
                let pointers = self.lfs_files(&self.entries(tree)?)?.into_iter().map(|(_, pointer)| pointer);
                lfs_objects.extend(pointers.filter(|pointer| self.has_lfs_object(pointer)));
            }
        }
        Ok(Manifest { base: base.clone(), trees, history: history.collect(), tags, lfs_objects })
    }

    /// Tells the sender what of a manifest this mirror lacks. The manifest's tags become this mirror's.
    pub fn find_missing(&self, manifest: Manifest) -> Result<MissingObjects> {
        let Manifest { base, mut trees, mut history, tags, mut lfs_objects } = manifest;
        let repository = self.repository()?;
        let last_base = self.dir.join(LAST_BASE);
        let odb = repository.odb()?;
        trees.retain(|tree| !self.has_tree(tree));
        history.retain(|id| !oid(id).is_ok_and(|id| odb.exists(id)));
        lfs_objects.retain(|pointer| !self.has_lfs_object(pointer));
        let known = fs::read_to_string(&last_base).ok().map(CommitId::new).filter(|known| self.has_commit(known));
        replace_file(&last_base, base.as_str().as_bytes())?;
        self.set_tags(&tags)?;
        Ok(MissingObjects {
            base: !self.has_commit(&base),
            trees,
            history: history.into_iter().collect(),
            lfs_objects,
            known,
        })
    }

    /// Divides the missing objects into packs.
    ///
    /// Nothing beyond the manifest is packed, since this mirror also holds code that the other is not meant to see.
    pub fn plan_packs(&self, manifest: &Manifest, missing: &MissingObjects) -> Result<Vec<PlannedPack>> {
        let repository = self.repository()?;
        let odb = repository.odb()?;
        let base = find_commit(&repository, &manifest.base)?;
        let mut objects = BTreeSet::new();
        if missing.base {
            objects = objects::objects_of(&repository, &base, None)?;
        }
        if !missing.history.is_empty() {
            let recent = recent::select(&repository, &base, &manifest.tags)?;
            let is_lacking = |id: &git2::Oid| missing.history.contains(&id.to_string());
            objects.extend(recent.ancestors.iter().filter(|(commit, _)| is_lacking(commit)).flat_map(|(_, its)| its));
            objects.extend(recent.tags.iter().flat_map(|tag| &tag.objects).filter(|id| is_lacking(id)));
        }
        if !objects.is_empty()
            && let Some(known) = &missing.known
            && let Ok(known) = find_commit(&repository, known)
        {
            objects = &objects - &objects::objects_of(&repository, &known, None)?;
        }
        for tree in manifest.trees.iter().filter(|tree| missing.trees.contains(tree)) {
            let tree = find_tree(&repository, tree)?.id();
            objects.extend(objects::objects_beyond(&repository, tree, Some(base.tree_id()))?);
        }
        divide_into_packs(&odb, objects)
    }

    pub fn pack(&self, planned: &PlannedPack) -> Result<Vec<u8>> {
        objects::plain_pack(&self.repository()?, &planned.0)
    }

    /// Takes a tree that was made elsewhere, if it is whole and names nothing that a checkout would refuse.
    pub fn receive(&self, pack: &[u8], tree: &TreeId, before: &TreeId) -> Result<()> {
        self.import(pack)?;
        let repository = self.repository()?;
        let [new, old] = [tree, before].map(|tree| find_tree(&repository, tree).map(|tree| tree.id()));
        let odb = repository.odb()?;
        objects::objects_beyond(&repository, new?, Some(old?))?
            .into_iter()
            .try_for_each(|id| odb.read_header(id).map(drop))?;
        let is_plain = |part: Component| matches!(part, Component::Normal(name) if !is_git_name(name));
        match self.entries(tree)?.into_keys().find(|path| !path.components().all(is_plain)) {
            Some(path) => Err(RepoError::BadName(path.display().to_string())),
            None => Ok(()),
        }
    }
}

/// Trees and commits go into the last pack, so a mirror that has one of them has all that it names.
fn divide_into_packs(odb: &Odb, objects: BTreeSet<git2::Oid>) -> Result<Vec<PlannedPack>> {
    let mut packs = Vec::new();
    let mut last = BTreeSet::new();
    let mut bytes = usize::MAX;
    for id in objects {
        let (size, ObjectType::Blob) = odb.read_header(id)? else {
            last.insert(id);
            continue;
        };
        bytes = bytes.saturating_add(size);
        if bytes > PACK_BYTES {
            packs.push(BTreeSet::new());
            bytes = size;
        }
        packs.last_mut().expect("the first file starts a pack").insert(id);
    }
    if !last.is_empty() {
        last.extend(packs.pop().unwrap_or_default());
        packs.push(last);
    }
    Ok(packs.into_iter().map(PlannedPack).collect())
}
