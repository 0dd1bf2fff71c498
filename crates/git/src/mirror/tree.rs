//! Reading the mirror's trees, and making one tree from another.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use git2::{FileMode, ObjectType, Oid, Repository, Tree, TreeEntry};

use super::{bounds, find_tree, is_tree, objects};
use crate::{Mirror, RepoError, Result, paths};
use forgecrew_domain::chore::NewFile;
use forgecrew_domain::decoding::{lossy_text_of, text_of};
use forgecrew_domain::ids::TreeId;

pub(crate) const MAX_READ_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    File,
    Executable,
    Link,
    Submodule,
}

/// What a tree holds at a path, other than a folder.
///
/// Its `Debug` form is hashed into the names of built images and the keys of cached setups, so a new name for the
/// type, a field or a mode makes those stale.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    pub mode: Mode,
    pub id: Oid,
}

impl Entry {
    /// Returns the entry that a file with this content, or a link with this target, has.
    pub fn hash(mode: Mode, content: &[u8]) -> Result<Self> {
        Ok(Self { mode, id: Oid::hash_object(ObjectType::Blob, content)? })
    }

    fn of(entry: &TreeEntry) -> Self {
        let is = |mode: &Mode| mode.bits() == entry.filemode();
        let mode = [Mode::Executable, Mode::Link, Mode::Submodule].into_iter().find(is).unwrap_or(Mode::File);
        Self { mode, id: entry.id() }
    }
}

impl Mode {
    fn bits(self) -> i32 {
        i32::from(match self {
            Self::File => FileMode::Blob,
            Self::Executable => FileMode::BlobExecutable,
            Self::Link => FileMode::Link,
            Self::Submodule => FileMode::Commit,
        })
    }
}

enum Node {
    Folder(Oid),
    Leaf(Entry),
}

impl Node {
    fn of(entry: &TreeEntry) -> Self {
        if is_tree(entry) { Self::Folder(entry.id()) } else { Self::Leaf(Entry::of(entry)) }
    }
}

/// How a new tree differs from an old one.
#[derive(Default)]
pub struct TreeEdit {
    /// `None` removes the path.
    pub entries: Vec<(PathBuf, Option<Entry>)>,
    /// The contents that the old tree has nowhere.
    pub blobs: Vec<Vec<u8>>,
}

impl TreeEdit {
    pub fn writing(files: &[NewFile]) -> Result<Self> {
        let mut edit = Self::default();
        for NewFile { path, text } in files {
            edit.entries.push((path.into(), Some(Entry::hash(Mode::File, text.as_bytes())?)));
            edit.blobs.push(text.as_bytes().into());
        }
        Ok(edit)
    }
}

impl Mirror {
    /// Returns the paths of a tree's files, links and submodules, in order.
    pub fn files(&self, tree: &TreeId) -> Result<Vec<String>> {
        Ok(self.entries(tree)?.keys().map(|path| path.to_string_lossy().into_owned()).collect())
    }

    pub fn entries(&self, tree: &TreeId) -> Result<BTreeMap<PathBuf, Entry>> {
        let repository = self.repository()?;
        let root = bounds::tree(&repository, tree)?.id();
        // The entries are gathered in the map's own order, since comparing paths is slow.
        let mut entries = Vec::new();
        let mut pending = vec![(PathBuf::new(), Node::Folder(root))];
        while let Some((path, node)) = pending.pop() {
            match node {
                Node::Leaf(entry) => entries.push((path, entry)),
                Node::Folder(id) => {
                    let folder = repository.find_tree(id)?;
                    let mut children = Vec::from_iter(&folder);
                    children.sort_by(|one, other| other.name_bytes().cmp(one.name_bytes()));
                    for child in &children {
                        pending.push((path.join(OsStr::from_bytes(child.name_bytes())), Node::of(child)));
                    }
                }
            }
        }
        Ok(entries.into_iter().collect())
    }

    /// Returns a function that gives an entry's bytes, for reading many of them.
    pub fn contents(&self) -> Result<impl Fn(&Path, &Entry) -> Result<Vec<u8>>> {
        let repository = self.repository()?;
        Ok(move |path: &Path, entry: &Entry| {
            bounds::file(&repository, entry.id, bounds::MAX_FILE_BYTES, &path.to_string_lossy())
        })
    }

    /// Returns each entry's bytes, or `None` where they are more than `limit`.
    pub fn small_contents(&self, entries: &[Entry], limit: usize) -> Result<Vec<Option<Vec<u8>>>> {
        let repository = self.repository()?;
        let objects = repository.odb()?;
        let read = |entry: &Entry| {
            let (size, _) = objects.read_header(entry.id)?;
            if size > limit {
                return Ok(None);
            }
            Ok(Some(objects.read(entry.id)?.data().to_vec()))
        };
        entries.iter().map(read).collect()
    }

    /// Returns the bytes at exactly this path, following no link. They are empty unless a file or a link is there.
    pub fn bytes(&self, tree: &TreeId, path: &str) -> Result<Vec<u8>> {
        let repository = self.repository()?;
        let entry = find_tree(&repository, tree)?.get_path(Path::new(path)).ok();
        match entry.filter(|entry| entry.kind() == Some(ObjectType::Blob)) {
            Some(file) => bounds::file(&repository, file.id(), bounds::MAX_FILE_BYTES, path),
            None => Ok(Vec::new()),
        }
    }

    /// Returns a file's text, or `None` if the path leads to no file of this tree.
    pub fn read(&self, tree: &TreeId, path: &str) -> Result<Option<String>> {
        let text = |bytes: Vec<u8>| text_of(&bytes).map(String::from).ok_or_else(|| RepoError::NotText(path.into()));
        self.content(tree, path)?.map(text).transpose()
    }

    /// Reads a file that is to be written back. Unlike `read`, this keeps a byte order mark, and takes only UTF-8.
    pub fn read_to_edit(&self, tree: &TreeId, path: &str) -> Result<Option<String>> {
        let text = |bytes| String::from_utf8(bytes).map_err(|_| RepoError::NotText(path.into()));
        self.content(tree, path)?.map(text).transpose()
    }

    /// Reads a file that is only searched. Bytes that are not text are replaced, and any failure gives `None`.
    pub fn skim(&self, tree: &TreeId, path: &str) -> Option<String> {
        Some(lossy_text_of(&self.content(tree, path).ok()??).into_owned())
    }

    fn content(&self, tree: &TreeId, path: &str) -> Result<Option<Vec<u8>>> {
        let repository = self.repository()?;
        let tree = find_tree(&repository, tree)?;
        let target_of = |path: &Path| {
            let link = tree.get_path(path).ok().filter(|entry| entry.filemode() == Mode::Link.bits())?;
            Some(OsStr::from_bytes(&bounds::file(&repository, link.id(), MAX_READ_BYTES, "").ok()?).into())
        };
        let entry = paths::resolve(Path::new(path), target_of).ok().and_then(|path| tree.get_path(&path).ok());
        let Some(file) = entry.filter(|entry| entry.kind() == Some(ObjectType::Blob)) else { return Ok(None) };
        Ok(Some(bounds::file(&repository, file.id(), MAX_READ_BYTES, path)?))
    }

    /// Stores the edited tree. Returns it with a pack of the objects that `old` lacks.
    pub fn edit_tree(&self, old: &TreeId, edit: &TreeEdit) -> Result<(TreeId, Vec<u8>)> {
        if edit.entries.iter().any(|(path, _)| path.iter().count() > bounds::MAX_DEPTH) {
            return Err(RepoError::TreeTooLarge);
        }
        let repository = self.repository()?;
        let old = find_tree(&repository, old)?;
        let added = edit.blobs.iter().map(|blob| Ok(repository.blob(blob)?)).collect::<Result<HashSet<_>>>()?;
        let edits = edit.entries.iter().map(|(path, entry)| (path.as_path(), *entry)).collect();
        let new = apply(&repository, Some(&old), edits)?.id();

        let mut objects = objects::objects_beyond(&repository, new, Some(old.id()))?;
        for moved in edit.entries.iter().filter_map(|(_, entry)| *entry).filter(|entry| !added.contains(&entry.id)) {
            objects.remove(&moved.id);
        }
        Ok((TreeId::new(new), objects::pack(&repository, objects)?))
    }
}

/// Rewrites only the folders that the edits touch. A name may turn from a file into a folder or back.
fn apply<'r>(repository: &'r Repository, old: Option<&Tree>, edits: Vec<(&Path, Option<Entry>)>) -> Result<Tree<'r>> {
    let mut by_name = BTreeMap::<&OsStr, Vec<_>>::new();
    for (path, entry) in edits {
        let mut parts = path.iter();
        by_name.entry(parts.next().unwrap_or_default()).or_default().push((parts.as_path(), entry));
    }
    let mut builder = repository.treebuilder(old)?;
    for (name, edits) in by_name {
        let (here, below): (Vec<_>, Vec<_>) = edits.into_iter().partition(|(rest, _)| rest.as_os_str().is_empty());
        if let Some((_, Some(entry))) = here.first() {
            builder.insert(name, entry.id, entry.mode.bits())?;
            continue;
        }
        let old_folder = builder.get(name)?.filter(is_tree).map(|entry| repository.find_tree(entry.id()));
        let folder = apply(repository, old_folder.transpose()?.as_ref(), below)?;
        if folder.is_empty() {
            builder.remove(name)?;
        } else {
            builder.insert(name, folder.id(), FileMode::Tree.into())?;
        }
    }
    Ok(repository.find_tree(builder.write()?)?)
}
