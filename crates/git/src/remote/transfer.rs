//! Moving a run's code to another mirror and back, as packs.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::Component;

use git2::ObjectType;
use serde::{Deserialize, Serialize};

use super::lfs::Pointer;
use super::mirror::{find_commit, find_tree, oid, replace_file};
use super::paths::is_git_name;
use super::{Mirror, RepoError, Result, Tags, history, recent};
use forgecrew_domain::ids::{CommitId, TreeId};

/// Before compression. A larger file has a pack of its own.
const PACK_BYTES: usize = 16 << 20;
/// In a receiving mirror: the last base that it was sent.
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
pub struct Lacks {
    base: bool,
    trees: Vec<TreeId>,
    history: HashSet<String>,
    lfs_objects: BTreeSet<Pointer>,
    /// A base that it has from before.
    known: Option<CommitId>,
}

impl Manifest {
    pub fn lfs_objects_among(&self, lacks: &Lacks) -> Vec<Pointer> {
        self.lfs_objects.intersection(&lacks.lfs_objects).copied().collect()
    }
}

/// The objects of one pack.
pub struct Parcel(BTreeSet<git2::Oid>);

impl Mirror {
    pub fn manifest(&self, base: &CommitId, trees: Vec<TreeId>) -> Result<Manifest> {
        let (repository, tags) = (self.repository()?, self.tags().unwrap_or_default());
        let recent = recent::select(&repository, &find_commit(&repository, base)?, &tags)?;
        let ancestors = recent.ancestors.iter().map(|(commit, _)| commit);
        let history = ancestors.chain(recent.tags.iter().flat_map(|tag| &tag.objects)).map(ToString::to_string);
        let mut lfs_objects = BTreeSet::new();
        for tree in trees.iter().filter(|_| self.dir.join("lfs").exists()) {
            let pointers = self.lfs_files(&self.entries(tree)?)?.into_iter().map(|(_, pointer)| pointer);
            lfs_objects.extend(pointers.filter(|pointer| self.has_lfs_object(pointer)));
        }
        Ok(Manifest { base: base.clone(), trees, history: history.collect(), tags, lfs_objects })
    }

    /// On the receiving side. The manifest's tags become this mirror's.
    pub fn survey(&self, manifest: Manifest) -> Result<Lacks> {
        let Manifest { base, mut trees, mut history, tags, mut lfs_objects } = manifest;
        let (repository, last_base) = (self.repository()?, self.dir.join(LAST_BASE));
        let odb = repository.odb()?;
        trees.retain(|tree| !self.has_tree(tree));
        history.retain(|id| !oid(id).is_ok_and(|id| odb.exists(id)));
        lfs_objects.retain(|pointer| !self.has_lfs_object(pointer));
        let known = fs::read_to_string(&last_base).ok().map(CommitId::new).filter(|known| self.has_commit(known));
        replace_file(&last_base, base.as_str().as_bytes())?;
        self.set_tags(&tags)?;
        Ok(Lacks { base: !self.has_commit(&base), trees, history: history.into_iter().collect(), lfs_objects, known })
    }

    /// Trees and commits come last and together, so a mirror that has one has all that it names.
    /// Nothing beyond the manifest is packed, since this mirror also holds what the other has no business with.
    pub fn parcels(&self, manifest: &Manifest, lacks: &Lacks) -> Result<Vec<Parcel>> {
        let repository = self.repository()?;
        let (odb, base) = (repository.odb()?, find_commit(&repository, &manifest.base)?);
        let mut objects = BTreeSet::new();
        if lacks.base {
            objects = history::objects_of(&repository, &base, None)?;
        }
        if !lacks.history.is_empty() {
            let recent = recent::select(&repository, &base, &manifest.tags)?;
            let is_lacking = |id: &git2::Oid| lacks.history.contains(&id.to_string());
            objects.extend(recent.ancestors.iter().filter(|(commit, _)| is_lacking(commit)).flat_map(|(_, its)| its));
            objects.extend(recent.tags.iter().flat_map(|tag| &tag.objects).filter(|id| is_lacking(id)));
        }
        let known = lacks.known.as_ref().filter(|_| !objects.is_empty());
        if let Some(known) = known.and_then(|known| find_commit(&repository, known).ok()) {
            objects = &objects - &history::objects_of(&repository, &known, None)?;
        }
        for tree in manifest.trees.iter().filter(|tree| lacks.trees.contains(tree)) {
            let tree = find_tree(&repository, tree)?.id();
            objects.extend(history::objects_beyond(&repository, tree, Some(base.tree_id()))?);
        }
        let (mut parcels, mut last, mut bytes) = (Vec::new(), BTreeSet::new(), usize::MAX);
        for id in objects {
            let (size, ObjectType::Blob) = odb.read_header(id)? else {
                last.insert(id);
                continue;
            };
            bytes = bytes.saturating_add(size);
            if bytes > PACK_BYTES {
                parcels.push(BTreeSet::new());
                bytes = size;
            }
            parcels.last_mut().expect("the first file starts a parcel").insert(id);
        }
        if !last.is_empty() {
            last.extend(parcels.pop().unwrap_or_default());
            parcels.push(last);
        }
        Ok(parcels.into_iter().map(Parcel).collect())
    }

    pub fn pack(&self, parcel: &Parcel) -> Result<Vec<u8>> {
        history::plain_pack(&self.repository()?, &parcel.0)
    }

    /// Takes a tree that was made elsewhere, if it is whole and names nothing that a checkout would refuse.
    pub fn receive(&self, pack: &[u8], tree: &TreeId, before: &TreeId) -> Result<()> {
        self.import(pack)?;
        let repository = self.repository()?;
        let [new, old] = [tree, before].map(|tree| find_tree(&repository, tree).map(|tree| tree.id()));
        let odb = repository.odb()?;
        history::objects_beyond(&repository, new?, Some(old?))?
            .into_iter()
            .try_for_each(|id| odb.read_header(id).map(drop))?;
        let is_plain = |part: Component| matches!(part, Component::Normal(name) if !is_git_name(name));
        match self.entries(tree)?.into_keys().find(|path| !path.components().all(is_plain)) {
            Some(path) => Err(RepoError::BadName(path.display().to_string())),
            None => Ok(()),
        }
    }
}
