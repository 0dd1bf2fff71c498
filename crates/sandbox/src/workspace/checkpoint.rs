//! Turns a workspace's files into the next tree, as `git add` does.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use cap_std::fs::{Metadata, MetadataExt};
use rustix::fs::{AtFlags, Timespec, Timestamps, UTIME_NOW, UTIME_OMIT};

use super::access::{WorkspaceRoot, failed, shown};
use super::{Checkpoint, MAX_CHECKPOINT_BYTES, MAX_FILE_BYTES, Result, WorkspaceError};
use forgecrew_domain::ids::TreeId;
use forgecrew_git::attributes::{self, Attributes};
use forgecrew_git::lfs::{self, Pointer};
use forgecrew_git::{Conversion, Entry, Mirror, Mode, TreeEdit};

/// The last checkpoint, and how each of its files looked on disk.
pub(crate) struct Snapshot {
    pub tree: TreeId,
    pub files: BTreeMap<PathBuf, FileRecord>,
}

#[derive(Clone, Copy)]
pub(crate) struct FileRecord {
    pub entry: Entry,
    /// The id that its bytes on disk have as a blob, which differs from the entry's if they are converted.
    pub on_disk: git2::Oid,
    pub size: u64,
    /// While a file has this stamp, it need not be read again.
    pub stamp: Option<FileStamp>,
}

/// A time of the file system, in seconds and nanoseconds.
type FileTime = (i64, i64);

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct FileStamp {
    inode: u64,
    size: u64,
    modified: FileTime,
    /// Unlike the time of modification, no program can set this back.
    changed: FileTime,
}

impl FileStamp {
    /// Returns `None` for a file that changed in the tick `now`: it could change again and look the same.
    pub(crate) fn settled(metadata: &Metadata, now: Option<FileTime>) -> Option<Self> {
        let modified = (metadata.mtime(), metadata.mtime_nsec());
        let changed = (metadata.ctime(), metadata.ctime_nsec());
        if changed >= now? {
            return None;
        }
        Some(Self { inode: metadata.ino(), size: metadata.len(), modified, changed })
    }
}

/// Returns the time by the file system's own clock, which ticks more coarsely than the system's.
pub(crate) fn file_system_time(root: &WorkspaceRoot) -> Option<FileTime> {
    let time = |tv_nsec| Timespec { tv_sec: 0, tv_nsec };
    let touch = Timestamps { last_access: time(UTIME_NOW), last_modification: time(UTIME_OMIT) };
    rustix::fs::utimensat(&root.dir, ".", &touch, AtFlags::empty()).ok()?;
    root.dir.dir_metadata().ok().map(|metadata| (metadata.ctime(), metadata.ctime_nsec()))
}

impl Snapshot {
    /// Moves on to the tree of `paths` as they are now. After an error the snapshot is as it was.
    pub(crate) fn advance(
        &mut self,
        root: &WorkspaceRoot,
        mirror: &Mirror,
        paths: Vec<PathBuf>,
    ) -> Result<Option<Checkpoint>> {
        let before = &self.files;
        let now = file_system_time(root);
        let mut scan = Scan {
            root,
            mirror,
            paths: &paths,
            before,
            now,
            known: None,
            attributes: None,
            added: AddedContents::default(),
        };
        let mut files = BTreeMap::new();
        for path in &paths {
            match scan.record(path) {
                Ok(Some(record)) => {
                    files.insert(path.clone(), record);
                }
                // A process in the background may have removed it since the walk.
                Ok(None) | Err(WorkspaceError::NotFound(_) | WorkspaceError::BelowFile(_)) => {}
                Err(error) => return Err(error),
            }
        }
        let AddedContents { blobs, lfs_objects, .. } = scan.added.within_limit()?;

        let removed = self.files.keys().filter(|path| !files.contains_key(*path)).map(|path| (path.clone(), None));
        let changed = files
            .iter()
            .filter(|(path, record)| self.files.get(*path).is_none_or(|before| before.entry != record.entry))
            .map(|(path, record)| (path.clone(), Some(record.entry)));
        let edit = TreeEdit { entries: removed.chain(changed).collect(), blobs };
        let mut checkpoint = None;
        if !edit.entries.is_empty() {
            lfs_objects.iter().try_for_each(|content| mirror.add_lfs_object(content))?;
            let (tree, pack) = mirror.edit_tree(&self.tree, &edit)?;
            self.tree = tree.clone();
            checkpoint = Some(Checkpoint { tree, pack: lfs::attach(&lfs_objects, pack) });
        }
        self.files = files;
        Ok(checkpoint)
    }
}

/// One pass over the files, which reads only those that may have changed.
struct Scan<'a> {
    root: &'a WorkspaceRoot,
    mirror: &'a Mirror,
    paths: &'a [PathBuf],
    before: &'a BTreeMap<PathBuf, FileRecord>,
    now: Option<FileTime>,
    known: Option<KnownContents>,
    /// The attributes as the workspace's files have them now, read when they are first needed.
    attributes: Option<Attributes>,
    added: AddedContents,
}

/// The contents that the last checkpoint has. They need no saving, so a moved file costs nothing.
struct KnownContents {
    ids: HashSet<git2::Oid>,
    sizes: HashSet<u64>,
}

impl Scan<'_> {
    /// Returns `None` for what cannot be part of the tree.
    fn record(&mut self, path: &Path) -> Result<Option<FileRecord>> {
        let metadata = self.root.dir.symlink_metadata(path).map_err(failed(path))?;
        let before = self.before.get(path).copied();
        let mode = match metadata.file_type() {
            kind if kind.is_symlink() => Mode::Link,
            kind if kind.is_file() && metadata.mode() & 0o100 != 0 => Mode::Executable,
            kind if kind.is_file() => Mode::File,
            _ => return Ok(before.filter(|before| before.entry.mode == Mode::Submodule)),
        };
        let stamp = FileStamp::settled(&metadata, self.now);
        if stamp.is_some() && before.is_some_and(|before| before.stamp == stamp) {
            return Ok(before);
        }

        let known = self.known.get_or_insert_with(|| KnownContents {
            ids: self.before.values().map(|record| record.entry.id).collect(),
            sizes: self.before.values().map(|record| record.size).collect(),
        });
        let size = metadata.len();
        if self.added.bytes.saturating_add(size) > MAX_CHECKPOINT_BYTES && !known.sizes.contains(&size) {
            self.added.count(path, size);
            return Ok(None);
        }
        let content = match mode {
            Mode::Link => self.root.dir.read_link_contents(path).map_err(failed(path))?.into_os_string().into_vec(),
            _ => self.root.read(path, size.max(MAX_CHECKPOINT_BYTES))?,
        };
        let on_disk = Entry::hash(mode, &content)?.id;
        let size = content.len() as u64;
        let file_before =
            before.filter(|it| mode != Mode::Link && matches!(it.entry.mode, Mode::File | Mode::Executable));
        // Converting again could change an untouched file that was committed against its attributes.
        if let Some(before) = file_before.filter(|before| before.on_disk == on_disk) {
            return Ok(Some(FileRecord { entry: Entry { mode, ..before.entry }, on_disk, size, stamp }));
        }

        let entry = self.add_content(path, Entry { mode, id: on_disk }, content, file_before)?;
        Ok(Some(FileRecord { entry, on_disk, size, stamp }))
    }

    /// Converts a changed file as its attributes say, queues the result unless it is known, and returns its entry.
    /// `on_disk` is the entry that `content` has without conversion.
    fn add_content(
        &mut self,
        path: &Path,
        on_disk: Entry,
        content: Vec<u8>,
        before: Option<FileRecord>,
    ) -> Result<Entry> {
        let size = content.len() as u64;
        let conversion = if on_disk.mode == Mode::Link { Conversion::default() } else { self.conversion(path) };
        let is_converted = conversion != Conversion::default();
        let (blob, lfs_object) = if !is_converted {
            (content, None)
        } else if conversion.is_lfs && !content.is_empty() && Pointer::parse(&content).is_none() {
            (Pointer::to(&content).to_string().into_bytes(), Some(content))
        } else {
            let read = |before: FileRecord| self.mirror.contents().ok()?(path, &before.entry).ok();
            (conversion.to_repository(&content, || before.and_then(read).unwrap_or_default()).into_owned(), None)
        };
        let entry = if is_converted { Entry::hash(on_disk.mode, &blob)? } else { on_disk };
        if self.known.as_mut().is_none_or(|known| known.ids.insert(entry.id)) {
            self.added.count(path, size);
            if self.added.bytes <= MAX_CHECKPOINT_BYTES {
                self.added.blobs.push(blob);
                self.added.lfs_objects.extend(lfs_object);
            }
        }
        Ok(entry)
    }

    fn conversion(&mut self, path: &Path) -> Conversion {
        let Self { root, paths, .. } = *self;
        let read_all = || {
            let mut attributes = Attributes::default();
            for file in paths.iter().filter(|file| file.ends_with(attributes::FILE_NAME)) {
                // Git follows no link here.
                if root.kind(file).is_ok_and(|kind| kind.is_file()) {
                    attributes.add(file, &root.read(file, MAX_FILE_BYTES).unwrap_or_default());
                }
            }
            attributes
        };
        self.attributes.get_or_insert_with(read_all).conversion(path)
    }
}

/// New contents. They wait in memory, so that a refused checkpoint leaves nothing in the mirror.
#[derive(Default)]
struct AddedContents {
    bytes: u64,
    files: Vec<(String, u64)>,
    blobs: Vec<Vec<u8>>,
    lfs_objects: Vec<Vec<u8>>,
}

impl AddedContents {
    fn count(&mut self, path: &Path, size: u64) {
        self.bytes = self.bytes.saturating_add(size);
        self.files.push((shown(path), size));
    }

    fn within_limit(mut self) -> Result<Self> {
        if self.bytes <= MAX_CHECKPOINT_BYTES {
            return Ok(self);
        }
        self.files.sort_by_key(|(_, size)| Reverse(*size));
        Err(WorkspaceError::TooLarge { files: self.files })
    }
}
