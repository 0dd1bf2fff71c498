//! Makes a change out of two lists of files, for the tables of the gates' tests.

use tempfile::TempDir;

use super::{Change, text};
use forgecrew_domain::ids::TreeId;
use forgecrew_git::{Entry, Mirror, Mode, TreeEdit};

/// Paths with their content.
pub(crate) type Files<'a> = &'a [(&'a str, &'a str)];

/// Given as a file's content, this removes the file.
pub(crate) const GONE: &str = "<gone>";
/// Content that begins so makes a submodule, at a commit of which the rest stands for the id.
pub(crate) const SUBMODULE: &str = "<submodule>";

pub(crate) struct Trees {
    pub mirror: Mirror,
    _folder: TempDir,
}

impl Trees {
    pub(crate) fn new() -> Self {
        let folder = TempDir::new().unwrap();
        Self { mirror: Mirror::open(&folder.path().join("mirror")).unwrap(), _folder: folder }
    }

    pub(crate) fn change(&self, base: Files, edits: Files) -> Change {
        let base = self.edited(&self.mirror.empty_tree().unwrap(), base);
        let tree = self.edited(&base, edits);
        Change::read(self.mirror.clone(), base, tree).unwrap()
    }

    pub(crate) fn edited(&self, tree: &TreeId, files: Files) -> TreeId {
        let mut edit = TreeEdit::default();
        for (path, content) in files {
            let mode = if content.starts_with(SUBMODULE) { Mode::Submodule } else { Mode::File };
            let entry = Entry::hash(mode, content.as_bytes()).unwrap();
            edit.entries.push((path.into(), if *content == GONE { None } else { Some(entry) }));
            if mode == Mode::File {
                edit.blobs.push(content.as_bytes().to_vec());
            }
        }
        self.mirror.edit_tree(tree, &edit).unwrap().0
    }

    pub(crate) fn text(&self, tree: &TreeId, path: &str) -> String {
        if self.mirror.files(tree).unwrap().iter().any(|file| file == path) {
            text(&self.mirror, tree, path).unwrap()
        } else {
            GONE.to_owned()
        }
    }
}
