//! The `.git` folder that an agent finds in its workspace.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use git2::{Commit, Index, IndexTime, Oid, Repository};

use crate::history::recent;
use crate::mirror::{create_repository_files, find_commit, objects};
use crate::{Mirror, RepoError, Result};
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

/// This folder of the mirror holds the pack of one export, since making a large one takes far longer than copying it.
const PACK_CACHE: &str = "exported";
const MIN_OBJECTS_TO_CACHE: usize = 1000;
/// A cached pack is reused if its commit is among this many ancestors.
const MAX_COMMITS_SINCE_CACHED: usize = 1000;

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

        create_repository_files(
            git_dir,
            &format!("{CONFIG}[core]\n\tabbrev = {}\n", tags.abbreviation()),
            "ref: refs/heads/work\n",
        )?;
        self.export_objects(&mirror, &tip, commit, objects, git_dir)?;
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

    /// Gives `git_dir` these objects of `commit`, starting from the cached pack if that is of an ancestor.
    fn export_objects(
        &self,
        mirror: &Repository,
        tip: &Commit,
        commit: &CommitId,
        wanted: BTreeSet<Oid>,
        git_dir: &Path,
    ) -> Result<()> {
        let packs = git_dir.join("objects/pack");
        let cache = self.dir.join(PACK_CACHE);
        if let Some(cached) = find_cached_pack(mirror, tip, &cache) {
            match copy_files(&cached, &packs) {
                // Another export has just cleared the cache.
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                copied => copied.map_err(RepoError::io(git_dir))?,
            }
        }
        let wanted_count = wanted.len();
        let added_count = objects::copy(mirror, &Repository::open_bare(git_dir)?, wanted)?;
        if added_count >= MIN_OBJECTS_TO_CACHE && added_count > wanted_count / 10 {
            // Failures are ignored, since a lost cache only costs time.
            fs::remove_dir_all(&cache).ok();
            if added_count == wanted_count {
                store_in_cache(&packs, &cache, commit).ok();
            }
        }
        Ok(())
    }
}

/// Only an ancestor's pack will do: any other has objects that this commit's history lacks.
fn find_cached_pack(mirror: &Repository, tip: &Commit, cache: &Path) -> Option<PathBuf> {
    if !cache.exists() {
        return None;
    }
    let ancestors = objects::ancestry(mirror, tip, |_| true).take(MAX_COMMITS_SINCE_CACHED);
    ancestors.map(|ancestor| cache.join(ancestor.id().to_string())).find(|cached| cached.exists())
}

/// A file that git, if it read it, might not find to be the blob that it was checked out from.
pub struct ConvertedFile {
    pub path: PathBuf,
    pub blob: Oid,
    pub size: u64,
    /// The second of its last modification. It must be past, as git does not trust a file that is as new as the index.
    pub modified: i64,
}

/// Notes the size and time of these files in a new export's index, as git's checkout does, so git leaves them unread.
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

fn store_in_cache(packs: &Path, cache: &Path, commit: &CommitId) -> io::Result<()> {
    fs::create_dir_all(cache)?;
    let new = tempfile::tempdir_in(cache)?;
    copy_files(packs, new.path())?;
    fs::rename(new.path(), cache.join(commit.as_str()))
}

/// Makes real copies and no hard links, since a sandbox can write to what it is given.
fn copy_files(from: &Path, to: &Path) -> io::Result<()> {
    fs::read_dir(from)?.try_for_each(|file| file.and_then(|it| fs::copy(it.path(), to.join(it.file_name()))).map(drop))
}
