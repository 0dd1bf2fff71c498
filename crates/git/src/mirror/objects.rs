//! Picks objects out of one repository and packs them for another. Any of it may meet the end of a
//! shallow history, which libgit2's own walk takes for corruption.

use std::collections::{BTreeSet, VecDeque};
use std::io::{Read, Write};

use flate2::Compression;
use flate2::bufread::ZlibEncoder;
use git2::{Buf, Commit, ObjectType, Oid, Repository, Tree};
use sha1::{Digest, Sha1};

use super::is_tree;
use crate::{RepoError, Result};

/// Yields `tip`, then the ancestors that the repository has, nearest first, as far as they are `wanted`.
pub(crate) fn ancestry<'r>(
    repository: &'r Repository,
    tip: &Commit,
    wanted: impl Fn(Oid) -> bool,
) -> impl Iterator<Item = Commit<'r>> {
    let mut queue = VecDeque::from([tip.id()]);
    let mut seen = BTreeSet::new();
    std::iter::from_fn(move || {
        while let Some(id) = queue.pop_front() {
            if seen.insert(id)
                && wanted(id)
                && let Ok(commit) = repository.find_commit(id)
            {
                queue.extend(commit.parent_ids());
                return Some(commit);
            }
        }
        None
    })
}

/// Returns the ids of the commit and of what its tree has beyond `known`.
pub(crate) fn objects_of(repository: &Repository, commit: &Commit, known: Option<&Tree>) -> Result<BTreeSet<Oid>> {
    let mut objects = objects_beyond(repository, commit.tree_id(), known.map(Tree::id))?;
    objects.insert(commit.id());
    Ok(objects)
}

/// Returns the trees and blobs of `tree` that `known` does not have at the same path.
pub(crate) fn objects_beyond(repository: &Repository, tree: Oid, known: Option<Oid>) -> Result<BTreeSet<Oid>> {
    let mut objects = BTreeSet::new();
    let mut pending = vec![(tree, known)];
    while let Some((tree, known)) = pending.pop() {
        if known == Some(tree) || !objects.insert(tree) {
            continue;
        }
        let known = known.map(|id| repository.find_tree(id)).transpose()?;
        for entry in &repository.find_tree(tree)? {
            let before = known.as_ref().and_then(|known| known.get_name_bytes(entry.name_bytes()));
            if is_tree(&entry) {
                pending.push((entry.id(), before.filter(is_tree).map(|before| before.id())));
            } else if entry.kind() == Some(ObjectType::Blob) && before.is_none_or(|before| before.id() != entry.id()) {
                objects.insert(entry.id());
            }
        }
    }
    Ok(objects)
}

pub(crate) fn pack(repository: &Repository, objects: impl IntoIterator<Item = Oid>) -> Result<Vec<u8>> {
    let mut builder = repository.packbuilder()?;
    for id in objects {
        builder.insert_object(id, None)?;
    }
    let mut pack = Buf::new();
    builder.write_buf(&mut pack)?;
    Ok(pack.to_vec())
}

pub(crate) fn unpack(repository: &Repository, pack: &[u8]) -> Result<()> {
    let odb = repository.odb()?;
    let mut writer = odb.packwriter()?;
    // git2 reports only "Write error" here, and libgit2 has the reason.
    writer.write_all(pack).map_err(|_| RepoError::from(git2::Error::last_error(-1)))?;
    writer.commit()?;
    Ok(())
}

/// Gives `to` those of the objects that it lacks, all or none. Returns how many it lacked.
pub(crate) fn copy(from: &Repository, to: &Repository, mut objects: BTreeSet<Oid>) -> Result<usize> {
    let odb = to.odb()?;
    objects.retain(|id| !odb.exists_ext(*id, git2::OdbLookupFlags::NO_REFRESH));
    if !objects.is_empty() {
        unpack(to, &plain_pack(from, &objects)?)?;
    }
    Ok(objects.len())
}

/// Writes a pack with no deltas. libgit2 cannot be told to leave them out, and looking for them takes most of its time.
pub(crate) fn plain_pack(repository: &Repository, objects: &BTreeSet<Oid>) -> Result<Vec<u8>> {
    let odb = repository.odb()?;
    let mut pack = [*b"PACK", 2_u32.to_be_bytes(), (objects.len() as u32).to_be_bytes()].concat();
    for id in objects {
        let object = odb.read(*id)?;
        // An object's header has its kind and its size's lowest four bits, and then seven more bits of the size a byte.
        let mut byte = (object.kind().raw() as u8) << 4 | object.len() as u8 & 0x0f;
        let mut rest = object.len() >> 4;
        while rest > 0 {
            pack.push(byte | 0x80);
            byte = rest as u8 & 0x7f;
            rest >>= 7;
        }
        pack.push(byte);
        ZlibEncoder::new(object.data(), Compression::fast()).read_to_end(&mut pack).expect("it reads from memory");
    }
    pack.extend(Sha1::digest(&pack));
    Ok(pack)
}
