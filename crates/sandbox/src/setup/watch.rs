//! Sees which files of a checkout are opened while `setup` runs.
//!
//! The kernel reports that for a folder wherever it is mounted, so it works from outside any kind of sandbox. Access
//! times would not do: a file system may not keep them, and a copy by reference leaves them alone.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Sender, channel};
use std::thread::JoinHandle;

use serde::{Deserialize, Serialize};

/// Paths are relative to the checkout, whose root is the empty one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Reads {
    /// Files that were opened, linked or moved, and folders that were moved.
    pub opened: BTreeSet<String>,
    pub listed: BTreeSet<String>,
}

pub(crate) struct ReadWatch {
    root: PathBuf,
    files: Vec<PathBuf>,
    /// The thread ends once this is dropped.
    running: Sender<()>,
    thread: Option<JoinHandle<Option<Reads>>>,
}

impl ReadWatch {
    /// This blocks. Call it before any command that is not ours has run in the checkout.
    pub(crate) fn start(root: &Path) -> Self {
        let mut folders = Vec::new();
        let mut files = Vec::new();
        let walk = ignore::WalkBuilder::new(root)
            .standard_filters(false)
            .filter_entry(|entry| entry.file_name() != ".git")
            .build();
        for entry in walk.flatten() {
            let path = entry.path().strip_prefix(root).unwrap_or(entry.path()).to_owned();
            if entry.file_type().is_some_and(|kind| kind.is_dir()) {
                folders.push(path);
            } else {
                files.push(path);
            }
        }
        let (running, ended) = channel();
        Self { root: root.to_owned(), files, running, thread: kernel::watch(root, folders, ended) }
    }

    /// Returns `None` if the kernel could not report all reads, so that anything may have been read. This blocks.
    pub(crate) fn finish(self) -> Option<Reads> {
        drop(self.running);
        let mut reads = self.thread?.join().ok()??;
        // A hard link is made without opening the file.
        let is_linked = |file: &&PathBuf| self.root.join(file).symlink_metadata().is_ok_and(|it| it.nlink() > 1);
        reads.opened.extend(self.files.iter().filter(is_linked).map(|file| file.to_string_lossy().into_owned()));
        Some(reads)
    }
}

#[cfg(target_os = "linux")]
mod kernel {
    use std::collections::HashMap;
    use std::mem::MaybeUninit;
    use std::os::fd::OwnedFd;
    use std::path::{Path, PathBuf};
    use std::sync::mpsc::{Receiver, RecvTimeoutError};
    use std::thread::JoinHandle;
    use std::time::Duration;

    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
    use rustix::io::Errno;

    use super::Reads;

    /// The kernel queues 16,384 events by default, which no process makes in this time.
    const READ_EVERY: Duration = Duration::from_millis(5);

    pub(crate) fn watch(root: &Path, folders: Vec<PathBuf>, ended: Receiver<()>) -> Option<JoinHandle<Option<Reads>>> {
        let queue = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
        let wanted = WatchFlags::OPEN | WatchFlags::ACCESS | WatchFlags::MOVED_FROM | WatchFlags::DONT_FOLLOW;
        let mut watched = HashMap::new();
        for folder in folders {
            watched.insert(inotify::add_watch(&queue, root.join(&folder), wanted).ok()?, folder);
        }
        Some(std::thread::spawn(move || {
            let mut reads = Reads::default();
            loop {
                let is_last = ended.recv_timeout(READ_EVERY) == Err(RecvTimeoutError::Disconnected);
                take_events(&queue, &watched, &mut reads)?;
                if is_last {
                    return Some(reads);
                }
            }
        }))
    }

    /// Returns `None` if events were lost.
    fn take_events(queue: &OwnedFd, watched: &HashMap<i32, PathBuf>, reads: &mut Reads) -> Option<()> {
        let mut buffer = [MaybeUninit::uninit(); 64 * 1024];
        let mut events = inotify::Reader::new(queue, &mut buffer);
        loop {
            let event = match events.next() {
                Ok(event) if !event.events().contains(ReadFlags::QUEUE_OVERFLOW) => event,
                Err(Errno::WOULDBLOCK) => return Some(()),
                Err(Errno::INTR) => continue,
                _ => return None,
            };
            let folder = watched.get(&event.wd())?;
            let happened = event.events();
            match event.file_name() {
                None if happened.contains(ReadFlags::ACCESS) => {
                    reads.listed.insert(folder.to_string_lossy().into_owned());
                }
                Some(name) if !happened.contains(ReadFlags::ISDIR) || happened.contains(ReadFlags::MOVED_FROM) => {
                    reads.opened.insert(folder.join(&*name.to_string_lossy()).to_string_lossy().into_owned());
                }
                _ => {}
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod kernel {
    use std::path::{Path, PathBuf};
    use std::sync::mpsc::Receiver;
    use std::thread::JoinHandle;

    use super::Reads;

    pub(crate) fn watch(_: &Path, _: Vec<PathBuf>, _: Receiver<()>) -> Option<JoinHandle<Option<Reads>>> {
        None
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn sees_files_that_are_opened_linked_or_moved_and_folders_that_are_listed() {
        let root = tempfile::tempdir().unwrap();
        for path in ["opened", "left", "a/linked", "a/left", "b/moved/file", "c/left"] {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "text").unwrap();
        }

        let watch = ReadWatch::start(root.path());
        fs::read(root.path().join("opened")).unwrap();
        fs::hard_link(root.path().join("a/linked"), root.path().join("link")).unwrap();
        fs::rename(root.path().join("b/moved"), root.path().join("elsewhere")).unwrap();
        fs::read_dir(root.path().join("c")).unwrap().for_each(drop);
        let reads = watch.finish().unwrap();

        assert_eq!(Vec::from_iter(reads.opened), ["a/linked", "b/moved", "opened"]);
        assert_eq!(Vec::from_iter(reads.listed), ["c"]);
    }
}
