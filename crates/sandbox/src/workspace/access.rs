//! Reads and writes below one folder. cap-std keeps every path inside it, even while a process in
//! the sandbox swaps folders for links.

use std::ffi::OsString;
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::fchown;
use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, File, FileType, MetadataExt, OpenOptions, OpenOptionsExt};
use rustix::fs::OFlags;

use super::{Content, MAX_FILE_BYTES, Result, WorkspaceError};
use forgecrew_git::paths::{self, Unresolved};

pub(crate) struct WorkspaceRoot {
    pub dir: Dir,
}

impl WorkspaceRoot {
    /// Returns where a path leads, once its links are followed. The root itself is the empty path.
    pub(crate) fn resolve(&self, path: &Path) -> Result<PathBuf> {
        paths::resolve(path, |link| self.dir.read_link_contents(link).ok()).map_err(|reason| match reason {
            Unresolved::Outside => WorkspaceError::Outside(shown(path)),
            Unresolved::Loop => WorkspaceError::LinkLoop(shown(path)),
        })
    }

    pub(crate) fn links_out(&self) -> Vec<String> {
        let links = self.descendants(Path::new("")).into_iter().filter(|(_, kind)| kind.is_symlink());
        let out = links.filter(|(link, _)| matches!(self.resolve(link), Err(WorkspaceError::Outside(_))));
        out.map(|(link, _)| shown(&link)).collect()
    }

    pub(crate) fn kind(&self, path: &Path) -> Result<FileType> {
        Ok(self.dir.symlink_metadata(or_dot(path)).map_err(failed(path))?.file_type())
    }

    /// Lists a folder's entries, in order.
    pub(crate) fn children(&self, folder: &Path) -> Result<Vec<(OsString, FileType)>> {
        let mut children = Vec::new();
        for entry in self.dir.read_dir(or_dot(folder)).map_err(failed(folder))? {
            let entry = entry.map_err(failed(folder))?;
            // Some file systems leave the type out of a listing.
            let listed = entry.file_type().ok().filter(|kind| *kind != FileType::unknown());
            let kind = listed.or_else(|| Some(entry.metadata().ok()?.file_type()));
            children.extend(kind.map(|kind| (entry.file_name(), kind)));
        }
        children.sort_by(|(a, _), (b, _)| a.cmp(b));
        Ok(children)
    }

    /// Lists everything below `folder` but folders, ignored or not. Unreadable folders are passed over.
    pub(crate) fn descendants(&self, folder: &Path) -> Vec<(PathBuf, FileType)> {
        let mut found = Vec::new();
        let mut pending = vec![folder.to_owned()];
        while let Some(folder) = pending.pop() {
            for (name, kind) in self.children(&folder).unwrap_or_default() {
                if kind.is_dir() {
                    pending.push(folder.join(name));
                } else {
                    found.push((folder.join(name), kind));
                }
            }
        }
        found.sort_by(|(a, _), (b, _)| a.cmp(b));
        found
    }

    pub(crate) fn content(&self, path: &Path) -> Result<Content> {
        let path = self.resolve(path)?;
        if !self.kind(&path)?.is_dir() {
            return self.read(&path, MAX_FILE_BYTES).map(Content::File);
        }
        let names = self.children(&path)?.into_iter().map(|(name, kind)| {
            if kind.is_symlink()
                && let Ok(target) = self.dir.read_link_contents(path.join(&name))
            {
                return format!("{} -> {}", name.display(), target.display());
            }
            format!("{}{}", name.display(), if kind.is_dir() { "/" } else { "" })
        });
        Ok(Content::Folder(names.collect()))
    }

    pub(crate) fn read(&self, path: &Path, max_bytes: u64) -> Result<Vec<u8>> {
        let (file, size) = self.open(path, OpenOptions::new().read(true))?;
        if size > max_bytes {
            return Err(WorkspaceError::FileTooLarge { path: shown(path), size });
        }
        let mut content = Vec::with_capacity(size as usize);
        file.take(max_bytes).read_to_end(&mut content).map_err(failed(path))?;
        Ok(content)
    }

    /// Returns whether the file is new.
    pub(crate) fn write(&self, path: &Path, content: &[u8]) -> Result<bool> {
        let created = match self.kind(path) {
            Ok(kind) => {
                require_file(path, kind)?;
                false
            }
            Err(_) => true,
        };
        let missing: Vec<_> = path.ancestors().skip(1).take_while(|folder| !self.dir.exists(or_dot(folder))).collect();
        for folder in missing.into_iter().rev() {
            self.create_folder(folder)?;
        }
        let (mut file, _) = self.open(path, OpenOptions::new().write(true).create(true).truncate(true))?;
        if created {
            self.hand_over(&file).map_err(failed(path))?;
        }
        file.write_all(content).map_err(failed(path))?;
        Ok(created)
    }

    /// Makes each part of the path a real folder, in place of any file or link that is there.
    pub(crate) fn make_folder(&self, path: &Path) -> Result<()> {
        let mut folder = PathBuf::new();
        for name in path {
            folder.push(name);
            match self.kind(&folder) {
                Ok(kind) if kind.is_dir() => continue,
                Ok(_) => self.dir.remove_file(&folder).map_err(failed(&folder))?,
                Err(_) => {}
            }
            self.create_folder(&folder)?;
        }
        Ok(())
    }

    fn create_folder(&self, folder: &Path) -> Result<()> {
        let create = || {
            self.dir.create_dir(folder)?;
            self.hand_over(&self.dir.open_with(folder, without_waiting(OpenOptions::new().read(true)))?)
        };
        create().map_err(failed(folder))
    }

    /// Opens a file, and returns it with its size. Anything but a regular file is refused.
    fn open(&self, path: &Path, options: &mut OpenOptions) -> Result<(File, u64)> {
        let file = self.dir.open_with(path, without_waiting(options)).map_err(failed(path))?;
        let metadata = file.metadata().map_err(failed(path))?;
        require_file(path, metadata.file_type())?;
        Ok((file, metadata.len()))
    }

    /// When the bot is root, the sandbox's user owns the workspace and must own what is added to it.
    fn hand_over(&self, file: &File) -> io::Result<()> {
        if !rustix::process::geteuid().is_root() {
            return Ok(());
        }
        let owner = self.dir.dir_metadata()?;
        fchown(file, Some(owner.uid()), Some(owner.gid()))
    }
}

/// Opening a pipe would otherwise wait for its other end.
fn without_waiting(options: &mut OpenOptions) -> &OpenOptions {
    options.custom_flags(OFlags::NONBLOCK.bits().cast_signed())
}

fn require_file(path: &Path, kind: FileType) -> Result<()> {
    if kind.is_file() {
        Ok(())
    } else if kind.is_dir() {
        Err(WorkspaceError::IsFolder(shown(path)))
    } else {
        Err(WorkspaceError::Special(shown(path)))
    }
}

fn or_dot(path: &Path) -> &Path {
    if path.as_os_str().is_empty() { Path::new(".") } else { path }
}

pub(crate) fn shown(path: &Path) -> String {
    or_dot(path).to_string_lossy().into_owned()
}

pub(crate) fn failed(path: &Path) -> impl FnOnce(io::Error) -> WorkspaceError {
    move |error| match error.kind() {
        ErrorKind::NotFound => WorkspaceError::NotFound(shown(path)),
        ErrorKind::NotADirectory => WorkspaceError::BelowFile(shown(path)),
        _ => WorkspaceError::Io { path: shown(path), error: error.to_string() },
    }
}
