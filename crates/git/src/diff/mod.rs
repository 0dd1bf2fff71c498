//! The difference between two trees, file by file.
//!
//! libgit2 only pairs the files up. Patches are made from their bytes, so that no `.gitattributes`
//! has a say in what a reviewer or the secret scan sees.

mod legible;

use std::borrow::Cow;

use git2::{Delta, Diff, DiffDelta, DiffFile, DiffFindOptions, DiffOptions, FileMode, Patch, Repository};

use crate::lfs::Pointer;
use crate::mirror::bounds;
use crate::{Mirror, RepoError, Result};
use forgecrew_domain::change::{FileChange, FileStatus, SHOWN_AS_TEXT};
use forgecrew_domain::ids::TreeId;

const MAX_CHANGE_BYTES: usize = 200_000_000;
/// A larger file in LFS counts as binary.
const MAX_LFS_BYTES_SHOWN: u64 = 1_000_000;

/// Content is binary by git's own test if it has a zero byte near the start.
pub fn is_binary(content: &[u8]) -> bool {
    content.iter().take(8000).any(|byte| *byte == 0)
}

impl Mirror {
    pub fn changes(&self, from: &TreeId, to: &TreeId) -> Result<Vec<FileChange>> {
        let repository = self.repository()?;
        let from = bounds::tree(&repository, from)?;
        let to = bounds::tree(&repository, to)?;
        let mut diff =
            repository.diff_tree_to_tree(Some(&from), Some(&to), Some(DiffOptions::new().include_typechange(true)))?;
        refuse_if_huge(&repository, &diff)?;
        diff.find_similar(Some(DiffFindOptions::new().renames(true)))?;
        diff.deltas().map(|delta| change(self, &repository, &delta)).collect()
    }
}

/// Looks only at sizes, so that nothing huge is loaded.
fn refuse_if_huge(repository: &Repository, diff: &Diff) -> Result<()> {
    let odb = repository.odb()?;
    let size = |file: DiffFile| odb.read_header(file.id()).map_or(0, |(size, _)| size);
    let sizes: Vec<_> =
        diff.deltas().map(|it| (size(it.old_file()) + size(it.new_file()), it.new_file().path())).collect();
    if sizes.iter().map(|(size, _)| size).sum::<usize>() <= MAX_CHANGE_BYTES {
        return Ok(());
    }
    let largest = sizes.iter().max().and_then(|(_, path)| *path).map(|path| path.display().to_string());
    Err(RepoError::ChangeTooLarge { limit: MAX_CHANGE_BYTES, largest: largest.unwrap_or_default() })
}

fn change(mirror: &Mirror, repository: &Repository, delta: &DiffDelta) -> Result<FileChange> {
    let old = Side::of(repository, &delta.old_file())?;
    let new = Side::of(repository, &delta.new_file())?;
    let status = match delta.status() {
        Delta::Added => FileStatus::Added,
        Delta::Deleted => FileStatus::Deleted,
        Delta::Renamed => FileStatus::Renamed,
        _ => FileStatus::Modified,
    };
    let mut patch = header(status, &old, &new);
    let (added, removed) =
        if old.content == new.content { (0, 0) } else { write_content(&mut patch, mirror, &old, &new)? };
    let from = if status == FileStatus::Renamed { Some(old.path) } else { None };
    Ok(FileChange { path: new.path, from, status, added, removed, patch: patch.into() })
}

/// Writes how the contents differ, and returns how many lines were added and removed.
fn write_content(patch: &mut String, mirror: &Mirror, old: &Side, new: &Side) -> Result<(u64, u64)> {
    let old_label = old.label("a");
    let new_label = new.label("b");
    if let Some(pointer) = Pointer::parse(if new.exists { &new.content } else { &old.content }) {
        *patch += &format!("Stored in Git LFS: {} bytes, sha256 {}\n", pointer.size, pointer.id());
    }
    let before = old.view(mirror, false)?;
    let after = new.view(mirror, matches!(&before, View::Text(text) if !text.is_empty()))?;
    let judged = if new.exists { &after } else { &before };
    match judged {
        View::Binary => {
            *patch += &format!("Binary files {old_label} and {new_label} differ\n");
            return Ok((0, 0));
        }
        View::MadeLegible(_) => *patch += &format!("{SHOWN_AS_TEXT}\n"),
        View::Text(_) => {}
    }
    *patch += &format!("--- {old_label}\n+++ {new_label}\n");
    write_hunks(patch, before.lines(), after.lines())
}

fn header(status: FileStatus, old: &Side, new: &Side) -> String {
    let old_path = old.one_line_path();
    let new_path = new.one_line_path();
    let mut header = format!("diff --git a/{old_path} b/{new_path}\n");
    match status {
        FileStatus::Added => header += &format!("new file mode {:o}\n", new.mode),
        FileStatus::Deleted => header += &format!("deleted file mode {:o}\n", old.mode),
        _ => {
            if old.mode != new.mode {
                header += &format!("old mode {:o}\nnew mode {:o}\n", old.mode, new.mode);
            }
        }
    }
    if status == FileStatus::Renamed {
        header += &format!("rename from {old_path}\nrename to {new_path}\n");
    }
    header
}

/// Returns how many lines were added and removed.
fn write_hunks(out: &mut String, old: &[u8], new: &[u8]) -> Result<(u64, u64)> {
    let mut patch = Patch::from_buffers(old, None, new, None, Some(DiffOptions::new().force_text(true)))?;
    patch.print(&mut |_, _, line| {
        if matches!(line.origin(), '+' | '-' | ' ') {
            out.push(line.origin());
        }
        if line.origin() != 'F' {
            out.push_str(&String::from_utf8_lossy(line.content()));
        }
        true
    })?;
    let (_, added, removed) = patch.line_stats()?;
    Ok((added as u64, removed as u64))
}

/// How a file's content is shown.
enum View<'a> {
    Text(Cow<'a, [u8]>),
    /// Source that git would call binary.
    MadeLegible(String),
    Binary,
}

impl View<'_> {
    /// Binary content has no lines, so text that replaces it is shown whole.
    fn lines(&self) -> &[u8] {
        match self {
            Self::Text(content) => content,
            Self::MadeLegible(text) => text.as_bytes(),
            Self::Binary => &[],
        }
    }
}

/// A file before or after a change.
struct Side {
    exists: bool,
    path: String,
    mode: i32,
    content: Vec<u8>,
}

impl Side {
    fn of(repository: &Repository, file: &DiffFile) -> Result<Self> {
        let content = if !file.exists() {
            Vec::new()
        } else if file.mode() == FileMode::Commit {
            format!("Subproject commit {}\n", file.id()).into_bytes()
        } else {
            repository.find_blob(file.id())?.content().to_vec()
        };
        let path = String::from_utf8_lossy(file.path_bytes().unwrap_or_default()).into_owned();
        Ok(Self { exists: file.exists(), path, mode: file.mode().into(), content })
    }

    /// A file in LFS is shown by its content where the mirror has that, and else by its pointer.
    fn view(&self, mirror: &Mirror, was_text: bool) -> Result<View<'_>> {
        let mut content = Cow::Borrowed(self.content.as_slice());
        let pointer = Pointer::parse(&self.content);
        if let Some(pointer) = pointer.filter(|pointer| mirror.has_lfs_object(pointer)) {
            if pointer.size > MAX_LFS_BYTES_SHOWN {
                return Ok(View::Binary);
            }
            content = mirror.lfs_object(&pointer)?.map_or(content, Cow::Owned);
        }
        if !is_binary(&content) {
            return Ok(View::Text(content));
        }
        // What passed for text before may have been a pointer.
        let text = legible::as_text(&self.path, &content, was_text && pointer.is_none());
        Ok(text.map_or(View::Binary, View::MadeLegible))
    }

    /// A line break in a name must not pass for a line of the patch.
    fn one_line_path(&self) -> String {
        self.path.replace('\n', "\\n").replace('\r', "\\r")
    }

    fn label(&self, prefix: &str) -> String {
        if self.exists { format!("{prefix}/{}", self.one_line_path()) } else { "/dev/null".to_owned() }
    }
}
