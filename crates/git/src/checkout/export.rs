//! The `.git` folder that an agent finds in its workspace.

use std::path::{Path, PathBuf};
use std::{fs, io};

use git2::{Index, IndexTime, Oid, Repository};

use super::mirror::{find_commit, lay_out};
use super::{Mirror, RepoError, Result, history, recent};
use forgecrew_domain::ids::CommitId;

/// Git knows a file by its size and time alone, since a sandbox may be given the files under another owner.
const CONFIG: &str = "\
[core]
\tbare = false
\tautocrlf = false
\tquotePath = false
\tcheckStat = minimal
\ttrustCtime = false
[submodule]
\tactive = .
[gc]
\tauto = 0
[user]
\tname = forgecrew
\temail = forgecrew@localhost
";

/// No filter could work here: git-lfs has no remote, and other filters were not run for the checkout.
const ATTRIBUTES: &str = "* -filter\n";

/// Holds the pack of one export, since making a large one takes far longer than copying it.
const SHELF: &str = "exported";
/// In objects.
const WORTH_KEEPING: usize = 1000;
/// In commits.
const OLDEST_REUSED: usize = 1000;

impl Mirror {
    /// Makes `git_dir` a repository whose HEAD and index are `commit`, with some history and its tags.
    /// Nothing in it points back at the mirror or at a remote.
    pub fn export(&self, commit: &CommitId, git_dir: &Path) -> Result<()> {
        let write = |name, content: &str| fs::write(git_dir.join(name), content).map_err(RepoError::io(git_dir));
        let mirror = self.repository()?;
        let tip = find_commit(&mirror, commit)?;
        let tags = self.tags().unwrap_or_default();
        let recent = recent::select(&mirror, &tip, &tags)?;
        let objects = recent.objects(&mirror, &tip)?;

        lay_out(git_dir, &format!("{CONFIG}[core]\n\tabbrev = {}\n", tags.abbreviation()), "ref: refs/heads/work\n")?;
        let (packs, shelf, wanted) = (git_dir.join("objects/pack"), self.dir.join(SHELF), objects.len());
        // Only an ancestor's will do: any other has objects that this commit's history lacks.
        let mut ancestors =
            history::ancestry(&mirror, &tip, |_| true).take(if shelf.exists() { OLDEST_REUSED } else { 0 });
        if let Some(kept) = ancestors.find_map(|it| Some(shelf.join(it.id().to_string())).filter(|kept| kept.exists()))
        {
            match copy_files(&kept, &packs) {
                // Another export has just cleared the shelf.
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                copied => copied.map_err(RepoError::io(git_dir))?,
            }
        }
        let added = history::copy(&mirror, &Repository::open_bare(git_dir)?, objects)?;
        if added >= WORTH_KEEPING && added > wanted / 10 {
            // Losing it only costs time.
            fs::remove_dir_all(&shelf).ok();
            if added == wanted {
                keep(&packs, &shelf, commit).ok();
            }
        }
        write("refs/heads/work", &format!("{commit}\n"))?;
        write("info/attributes", ATTRIBUTES)?;
        if !recent.tags.is_empty() {
            let lines = recent
                .tags
                .iter()
                .map(|tag| format!("{} refs/tags/{}\n", tag.objects.first().unwrap_or(&tag.commit), tag.name));
            write("packed-refs", &lines.collect::<String>())?;
        }
        if !recent.boundary.is_empty() {
            write("shallow", &recent.boundary.iter().map(|id| format!("{id}\n")).collect::<String>())?;
        }
        let mut index = Index::open(&git_dir.join("index"))?;
        index.read_tree(&tip.tree()?)?;
        Ok(index.write()?)
    }
}

/// A file that git, if it read it, might not find to be the blob that it was checked out from.
pub struct ConvertedFile {
    pub path: PathBuf,
    pub blob: Oid,
    pub size: u64,
    /// The second of its last modification, which must be past: git does not trust a file that is as new as the index.
    pub modified: i64,
}

/// Notes in the index of a new export how these files look, as git's own checkout does, so that git leaves them unread.
pub fn mark_as_unchanged(git_dir: &Path, files: &[ConvertedFile]) -> Result<()> {
    if files.is_empty() {
        return Ok(());
    }
    let mut index = Index::open(&git_dir.join("index"))?;
    for file in files {
        let Some(mut entry) = index.get_path(&file.path, 0).filter(|entry| entry.id == file.blob) else { continue };
        // The index keeps the lower 32 bits of both.
        entry.file_size = file.size as u32;
        entry.mtime = IndexTime::new(file.modified as i32, 0);
        index.add(&entry)?;
    }
    Ok(index.write()?)
}

fn keep(packs: &Path, shelf: &Path, commit: &CommitId) -> io::Result<()> {
    fs::create_dir_all(shelf)?;
    let new = tempfile::tempdir_in(shelf)?;
    copy_files(packs, new.path())?;
    fs::rename(new.path(), shelf.join(commit.as_str()))
}

/// Never links, since a sandbox can write to what it is given.
fn copy_files(from: &Path, to: &Path) -> io::Result<()> {
    fs::read_dir(from)?.try_for_each(|file| file.and_then(|it| fs::copy(it.path(), to.join(it.file_name()))).map(drop))
}
