//! Turns a tree into files, as git's own checkout does.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::panic::resume_unwind;
use std::path::{Component, Path, PathBuf};
use std::thread;
use std::time::{Duration, SystemTime};

use cap_std::fs::{Dir, Metadata, MetadataExt, OpenOptions, OpenOptionsExt, Permissions, PermissionsExt};
use git2::Oid;

use super::Result;
use super::access::{WorkspaceRoot, failed, shown};
use super::checkpoint::{FileRecord, FileStamp, Snapshot, file_system_time};
use forgecrew_domain::ids::TreeId;
use forgecrew_git::attributes::Attributes;
use forgecrew_git::lfs::Pointer;
use forgecrew_git::paths::is_git_name;
use forgecrew_git::{Conversion, ConvertedFile, Entry, Mirror, Mode, RepoError};

const MAX_THREADS: usize = 4;
const FILES_WORTH_A_THREAD: usize = 500;
/// Converted files are dated back this far, so that git, which compares whole seconds, finds them older than its index.
const BACKDATING: Duration = Duration::from_secs(2);

/// One repository's files in a workspace: the project's own, or a submodule's.
pub(crate) struct Checkout {
    pub mirror: Mirror,
    pub snapshot: Snapshot,
    /// The tree that was checked out.
    tree: TreeId,
    /// The time that converted files are given.
    converted_at: SystemTime,
}

/// What a checkout writes for one entry.
struct Rendered {
    content: Vec<u8>,
    /// The id that these bytes have as a blob.
    on_disk: Oid,
    /// Adding these bytes again might not give the entry, or git could not tell without LFS.
    is_converted: bool,
}

struct CheckedOutFile {
    metadata: Metadata,
    on_disk: Oid,
    is_converted: bool,
}

impl Checkout {
    /// Writes `tree` into the empty `root`. Also returns the converted files, which its git has to be told of.
    pub(crate) fn create(root: &WorkspaceRoot, mirror: &Mirror, tree: &TreeId) -> Result<(Self, Vec<ConvertedFile>)> {
        let entries = mirror.entries(tree)?;
        refuse_bad_names(&entries)?;
        let attributes = mirror.attributes(&entries)?;
        let listed = Vec::from_iter(&entries);
        let converted_at = SystemTime::now() - BACKDATING;
        let threads = thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
        let written = thread::scope(|scope| {
            let parts = listed.chunks(listed.len().div_ceil(threads).max(FILES_WORTH_A_THREAD));
            let writers: Vec<_> =
                parts.map(|part| scope.spawn(|| write_out(root, mirror, &attributes, part, converted_at))).collect();
            writers
                .into_iter()
                .map(|it| it.join().unwrap_or_else(|panic| resume_unwind(panic)))
                .collect::<Result<Vec<_>>>()
        })?;
        let now = file_system_time(root);
        let mut files = Vec::with_capacity(entries.len());
        let mut converted = Vec::new();
        for ((path, entry), written) in entries.into_iter().zip(written.into_iter().flatten()) {
            let CheckedOutFile { metadata, on_disk, is_converted } = written;
            let size = metadata.len();
            if is_converted {
                converted.push(ConvertedFile { path: path.clone(), blob: entry.id, size, modified: metadata.mtime() });
            }
            files.push((path, FileRecord { entry, on_disk, size, stamp: FileStamp::settled(&metadata, now) }));
        }
        let snapshot = Snapshot { tree: tree.clone(), files: files.into_iter().collect() };
        Ok((Self { mirror: mirror.clone(), snapshot, tree: tree.clone(), converted_at }, converted))
    }

    /// Puts the files back as they were checked out. Unchanged ones keep their times, on which builds rely.
    pub(crate) fn restore(&mut self, root: &WorkspaceRoot) -> Result<()> {
        let entries = self.mirror.entries(&self.tree)?;
        let attributes = self.mirror.attributes(&entries)?;
        let content_of = self.mirror.contents()?;
        let now = file_system_time(root);
        let mut files = BTreeMap::new();
        let mut last_folder = None;
        for (path, entry) in &entries {
            if last_folder != path.parent() {
                last_folder = path.parent();
                root.make_folder(path.parent().unwrap_or(Path::new("")))?;
            }
            let found = root.dir.symlink_metadata(path).ok();
            let stamp = found.as_ref().and_then(|metadata| FileStamp::settled(metadata, now));
            if let Some(record) = self.snapshot.files.get(path)
                && record.entry == *entry
                && stamp.is_some()
                && record.stamp == stamp
            {
                files.insert(path.clone(), *record);
                continue;
            }
            let rendered = render(&self.mirror, &attributes, &content_of, path, entry)?;
            if entry.mode == Mode::Submodule {
                root.make_folder(path)?;
            } else if !found.is_some_and(|metadata| holds(root, path, &metadata, entry.mode, &rendered.content)) {
                self.replace(root, path, entry.mode, &rendered)?;
            }
            let size = rendered.content.len() as u64;
            files.insert(path.clone(), FileRecord { entry: *entry, on_disk: rendered.on_disk, size, stamp: None });
        }
        self.snapshot = Snapshot { tree: self.tree.clone(), files };
        Ok(())
    }

    fn replace(&self, root: &WorkspaceRoot, path: &Path, mode: Mode, rendered: &Rendered) -> Result<()> {
        match root.kind(path) {
            Ok(kind) if kind.is_dir() => root.dir.remove_dir_all(path).map_err(failed(path))?,
            Ok(_) => root.dir.remove_file(path).map_err(failed(path))?,
            Err(_) => {}
        }
        if mode == Mode::Link {
            return root.dir.symlink_contents(OsStr::from_bytes(&rendered.content), path).map_err(failed(path));
        }
        root.write(path, &rendered.content)?;
        let finish = || {
            let file = root.dir.open(path)?;
            file.set_permissions(Permissions::from_mode(permissions(mode)))?;
            if rendered.is_converted { file.into_std().set_modified(self.converted_at) } else { Ok(()) }
        };
        finish().map_err(failed(path))
    }
}

fn refuse_bad_names(entries: &BTreeMap<PathBuf, Entry>) -> Result<()> {
    let mut last_folder = None;
    for path in entries.keys() {
        let plain = path.components().all(|part| matches!(part, Component::Normal(name) if !is_git_name(name)));
        let is_first_in_folder = last_folder != path.parent();
        last_folder = path.parent();
        // A name that is both a folder and an entry could be a link, through which later files would be written.
        if !plain || (is_first_in_folder && path.ancestors().skip(1).any(|folder| entries.contains_key(folder))) {
            return Err(RepoError::BadName(shown(path)).into());
        }
    }
    Ok(())
}

fn render(
    mirror: &Mirror,
    attributes: &Attributes,
    content_of: &impl Fn(&Path, &Entry) -> forgecrew_git::Result<Vec<u8>>,
    path: &Path,
    entry: &Entry,
) -> Result<Rendered> {
    let as_stored = |content| Rendered { content, on_disk: entry.id, is_converted: false };
    let stored = match entry.mode {
        Mode::Submodule => return Ok(as_stored(Vec::new())),
        Mode::Link => return Ok(as_stored(content_of(path, entry)?)),
        Mode::File | Mode::Executable => content_of(path, entry)?,
    };
    let conversion = attributes.conversion(path);
    if conversion == Conversion::default() {
        return Ok(as_stored(stored));
    }
    let pointer = if conversion.is_lfs { Pointer::parse(&stored) } else { None };
    let content = match pointer {
        Some(pointer) => mirror.lfs_object(&pointer)?.unwrap_or_else(|| stored.clone()),
        None => conversion.to_workspace(&stored, entry.id).into_owned(),
    };
    if content != stored {
        return Ok(Rendered { on_disk: Entry::hash(entry.mode, &content)?.id, content, is_converted: true });
    }
    // A file that was committed against its attributes would change if it were added again.
    let is_converted = *conversion.to_repository(&content, || stored.clone()) != *stored;
    Ok(Rendered { is_converted, ..as_stored(content) })
}

fn write_out(
    root: &WorkspaceRoot,
    mirror: &Mirror,
    attributes: &Attributes,
    entries: &[(&PathBuf, &Entry)],
    converted_at: SystemTime,
) -> Result<Vec<CheckedOutFile>> {
    let content_of = mirror.contents()?;
    let mut written = Vec::with_capacity(entries.len());
    for neighbours in entries.chunk_by(|(one, _), (other, _)| one.parent() == other.parent()) {
        let folder_path = Path::new(".").join(neighbours[0].0.parent().unwrap_or(Path::new("")));
        let folder = root
            .dir
            .create_dir_all(&folder_path)
            .and_then(|()| root.dir.open_dir(&folder_path))
            .map_err(failed(&folder_path))?;
        for (path, entry) in neighbours {
            let Rendered { content, on_disk, is_converted } = render(mirror, attributes, &content_of, path, entry)?;
            let name = path.file_name().unwrap_or_default();
            let modified = if is_converted { Some(converted_at) } else { None };
            let metadata = create(&folder, name, entry.mode, &content, modified).map_err(failed(path))?;
            written.push(CheckedOutFile { metadata, on_disk, is_converted });
        }
    }
    Ok(written)
}

fn create(
    folder: &Dir,
    name: &OsStr,
    mode: Mode,
    content: &[u8],
    modified: Option<SystemTime>,
) -> io::Result<Metadata> {
    match mode {
        Mode::Submodule => folder.create_dir(name)?,
        Mode::Link => folder.symlink_contents(OsStr::from_bytes(content), name)?,
        Mode::File | Mode::Executable => {
            let mut options = OpenOptions::new();
            let mut file = folder.open_with(name, options.write(true).create_new(true).mode(permissions(mode)))?;
            file.write_all(content)?;
            if let Some(modified) = modified {
                file.try_clone()?.into_std().set_modified(modified)?;
            }
            return file.metadata();
        }
    }
    folder.symlink_metadata(name)
}

fn permissions(mode: Mode) -> u32 {
    if mode == Mode::Executable { 0o755 } else { 0o644 }
}

/// Whether what is at `path` has this mode and content.
fn holds(root: &WorkspaceRoot, path: &Path, metadata: &Metadata, mode: Mode, content: &[u8]) -> bool {
    if mode == Mode::Link {
        return root.dir.read_link_contents(path).is_ok_and(|target| target.as_os_str().as_bytes() == content);
    }
    let is_executable = MetadataExt::mode(metadata) & 0o100 != 0;
    metadata.is_file()
        && is_executable == (mode == Mode::Executable)
        && root.read(path, content.len() as u64).is_ok_and(|found| found == content)
}
