//! Git LFS: pointers, and the mirror's store of the objects that they stand for.
//!
//! An object enters the store by a rename, and only once its hash has been checked.

mod batch;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::bytes::Regex;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{Entry, Mirror, Mode, Remote, RepoError, Result, Source, local};
use forgecrew_domain::environment::Segment;
use forgecrew_domain::ids::TreeId;

pub const MOST_OBJECT_BYTES: u64 = 500_000_000;
/// The objects of one tree may have this many bytes together.
pub const MOST_BYTES: u64 = 2_000_000_000;
const MAX_POINTER_BYTES: usize = 1024;

/// This folder holds an empty file for each object that was made in a workspace, and so may be on no remote.
const MADE_HERE: &str = "lfs/made-here";
/// These bytes start each object in front of a checkpoint's pack. The object's length and its content follow.
const ATTACHMENT: &[u8] = b"LFS1";

static POINTER: LazyLock<Regex> = LazyLock::new(|| {
    let version = r"https://(?:git-lfs|hawser)\.github\.com/spec/v1";
    Regex::new(&format!(r"^version {version}\r?\noid sha256:([0-9a-f]{{64}})\r?\nsize ([0-9]{{1,19}})\s*$"))
        .expect("the pattern is valid")
});

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Pointer {
    hash: [u8; 32],
    pub size: u64,
}

impl Pointer {
    pub fn parse(content: &[u8]) -> Option<Self> {
        if content.len() > MAX_POINTER_BYTES {
            return None;
        }
        let parts = POINTER.captures(content)?;
        let hash = hex::decode(&parts[1]).ok()?.try_into().ok()?;
        Some(Self { hash, size: str::from_utf8(&parts[2]).ok()?.parse().ok()? })
    }

    pub fn to(content: &[u8]) -> Self {
        Self { hash: Sha256::digest(content).into(), size: content.len() as u64 }
    }

    pub fn id(&self) -> String {
        hex::encode(self.hash)
    }

    /// The store is laid out as git-lfs lays out its own, so this works for a person's checkout too.
    fn path_in(&self, git_dir: &Path) -> PathBuf {
        let id = self.id();
        git_dir.join("lfs/objects").join(&id[..2]).join(&id[2..4]).join(&id)
    }

    fn is_in(&self, git_dir: &Path) -> bool {
        self.path_in(git_dir).metadata().is_ok_and(|it| it.is_file() && it.len() == self.size)
    }

    /// Adds `content` to a store if it matches this pointer. No more than the pointer's size is read.
    fn store_in(&self, git_dir: &Path, content: impl Read) -> io::Result<()> {
        let path = self.path_in(git_dir);
        let folder = path.parent().unwrap_or(git_dir);
        fs::create_dir_all(folder)?;
        let mut file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        let mut content = content.take(self.size);
        let mut hasher = Sha256::new();
        let mut buffer = vec![0; 1 << 16];
        while let length @ 1.. = content.read(&mut buffer)? {
            hasher.update(&buffer[..length]);
            file.write_all(&buffer[..length])?;
        }
        if content.limit() > 0 || hasher.finalize()[..] != self.hash {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "the content does not match its pointer"));
        }
        file.persist(path)?;
        Ok(())
    }
}

/// Writes the pointer as a repository holds it.
impl fmt::Display for Pointer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize {}\n", self.id(), self.size)
    }
}

/// Why objects could not be fetched.
pub type Failures = BTreeMap<Pointer, String>;

impl Mirror {
    /// Returns the files among a tree's entries that are in LFS by their attributes, and hold a pointer.
    pub fn lfs_files(&self, entries: &BTreeMap<PathBuf, Entry>) -> Result<Vec<(PathBuf, Pointer)>> {
        let attributes = self.attributes(entries)?;
        let is_file = |entry: &Entry| matches!(entry.mode, Mode::File | Mode::Executable);
        let tracked = entries.iter().filter(|(path, entry)| is_file(entry) && attributes.conversion(path).is_lfs);
        let (paths, entries): (Vec<&PathBuf>, Vec<Entry>) = tracked.map(|(path, entry)| (path, *entry)).unzip();
        let contents = self.small_contents(&entries, MAX_POINTER_BYTES)?;
        let pointers = paths.into_iter().zip(contents);
        Ok(pointers.filter_map(|(path, content)| Some((path.clone(), Pointer::parse(&content?)?))).collect())
    }

    pub fn has_lfs_object(&self, pointer: &Pointer) -> bool {
        pointer.is_in(&self.dir)
    }

    /// Returns an object's content, or `None` if the store lacks it.
    pub fn lfs_object(&self, pointer: &Pointer) -> Result<Option<Vec<u8>>> {
        if !self.has_lfs_object(pointer) {
            return Ok(None);
        }
        let path = pointer.path_in(&self.dir);
        fs::read(&path).map(Some).map_err(RepoError::io(&path))
    }

    /// Stores what a workspace has made, to be uploaded with the commit that points to it.
    pub fn add_lfs_object(&self, content: &[u8]) -> Result<()> {
        let pointer = Pointer::to(content);
        let marks = self.dir.join(MADE_HERE);
        let add = || {
            fs::create_dir_all(&marks)?;
            fs::write(marks.join(pointer.id()), "")?;
            pointer.store_in(&self.dir, content)
        };
        add().map_err(RepoError::io(&marks))
    }

    pub fn fetch_lfs_objects(&self, source: &Source, wanted: &BTreeSet<Pointer>) -> Failures {
        let Some(folder) = source.remote.path() else { return batch::download(source, wanted, &self.dir) };
        let git_dir = local::open(folder).map(|repository| repository.commondir().to_owned());
        let copy = |pointer: &Pointer| match &git_dir {
            Ok(git_dir) if pointer.is_in(git_dir) => File::open(pointer.path_in(git_dir))
                .and_then(|file| pointer.store_in(&self.dir, file))
                .map_err(|error| format!("{error}; run `git lfs fsck` and `git lfs fetch` in the checkout")),
            Ok(_) => Err("the checkout's LFS store lacks it; run `git lfs fetch` there".to_owned()),
            Err(error) => Err(error.to_string()),
        };
        wanted.iter().filter_map(|pointer| Some((*pointer, copy(pointer).err()?))).collect()
    }

    /// Gives the remote those of a tree's objects that were made in workspaces. Repeating it changes nothing.
    pub(super) fn upload_lfs_objects(&self, remote: &Remote, tree: &TreeId) -> Result<()> {
        let marks = self.dir.join(MADE_HERE);
        if !marks.exists() {
            return Ok(());
        }
        let pointers = self.lfs_files(&self.entries(tree)?)?.into_iter().map(|(_, pointer)| pointer);
        let made_here: BTreeSet<_> = pointers.filter(|pointer| marks.join(pointer.id()).exists()).collect();
        let Some(folder) = remote.path() else { return batch::upload(&remote.clone().into(), &made_here, &self.dir) };
        let git_dir = local::open(folder)?.commondir().to_owned();
        for pointer in made_here.iter().filter(|pointer| !pointer.is_in(&git_dir)) {
            let copied = File::open(pointer.path_in(&self.dir)).and_then(|file| pointer.store_in(&git_dir, file));
            copied.map_err(RepoError::io(&git_dir))?;
        }
        Ok(())
    }

    /// Reads up to `length` bytes of an object, for sending it in pieces.
    pub fn lfs_piece(&self, pointer: &Pointer, offset: u64, length: u64) -> Result<Vec<u8>> {
        let path = pointer.path_in(&self.dir);
        let mut piece = Vec::new();
        let mut read = || {
            let mut file = File::open(&path)?;
            file.seek(SeekFrom::Start(offset))?;
            file.take(length).read_to_end(&mut piece)
        };
        read().map_err(RepoError::io(&path))?;
        Ok(piece)
    }

    /// Takes the pieces of an object in order. Two runs may be sent one object at once.
    pub fn receive_lfs_piece(&self, run: &Segment, pointer: &Pointer, offset: u64, piece: &[u8]) -> Result<()> {
        let folder = self.dir.join("lfs/incomplete");
        let path = folder.join(format!("{run}-{}", pointer.id()));
        let receive = || {
            fs::create_dir_all(&folder)?;
            let mut file = File::options().create(true).write(true).truncate(false).open(&path)?;
            file.seek(SeekFrom::Start(offset))?;
            file.write_all(piece)?;
            if offset + piece.len() as u64 >= pointer.size {
                pointer.store_in(&self.dir, File::open(&path)?)?;
                fs::remove_file(&path)?;
            }
            Ok(())
        };
        receive().map_err(RepoError::io(&path))
    }
}

/// Puts new objects in front of a checkpoint's pack, so that they outlast the mirror. `Mirror::import` takes both.
pub fn attach(objects: &[Vec<u8>], pack: Vec<u8>) -> Vec<u8> {
    if objects.is_empty() {
        return pack;
    }
    let mut bytes = Vec::new();
    for content in objects {
        bytes.extend(ATTACHMENT);
        bytes.extend((content.len() as u64).to_be_bytes());
        bytes.extend(content);
    }
    bytes.extend(pack);
    bytes
}

/// Returns the objects that `attach` has put in front of a pack, and the pack.
pub(super) fn detach(mut bytes: &[u8]) -> Result<(Vec<&[u8]>, &[u8])> {
    let mut objects = Vec::new();
    while let Some(rest) = bytes.strip_prefix(ATTACHMENT) {
        let parts = rest
            .split_first_chunk()
            .and_then(|(length, rest)| rest.split_at_checked(u64::from_be_bytes(*length).try_into().ok()?));
        let (content, rest) = parts.ok_or_else(|| RepoError::Git("a checkpoint is cut short".into()))?;
        objects.push(content);
        bytes = rest;
    }
    Ok((objects, bytes))
}

#[cfg(test)]
mod tests;
