//! Moving a run's code to another mirror and back, as packs.

use std::collections::BTreeSet;
use std::path::Component;

use git2::ObjectType;

use super::mirror::{find_commit, find_tree};
use super::paths::is_git_name;
use super::{Mirror, RepoError, Result, history};
use crate::domain::ids::{CommitId, TreeId};

/// Before compression. A larger file has a pack of its own.
const PACK_BYTES: usize = 16 << 20;

/// What another mirror needs for one workspace.
pub struct Wanted<'a> {
    pub base: &'a CommitId,
    pub lacks_base: bool,
    pub trees: &'a [TreeId],
    /// A base that it was sent before.
    pub known: Option<&'a CommitId>,
}

/// The objects of one pack.
pub struct Parcel(BTreeSet<git2::Oid>);

impl Mirror {
    /// Trees and commits come last and together, so a mirror that has one has all that it names.
    pub fn parcels(&self, wanted: &Wanted) -> Result<Vec<Parcel>> {
        let repository = self.repository()?;
        let (odb, base) = (repository.odb()?, find_commit(&repository, wanted.base)?);
        let mut objects = BTreeSet::new();
        if wanted.lacks_base {
            objects = history::recent(&repository, &base)?.objects;
            if let Some(known) = wanted.known.and_then(|known| find_commit(&repository, known).ok()) {
                objects = &objects - &history::objects_of(&repository, &known, None)?;
            }
        }
        for tree in wanted.trees {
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
