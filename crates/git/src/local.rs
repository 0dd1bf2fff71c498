//! Repositories on this machine that belong to a person.

use std::fs;
use std::path::{Path, PathBuf};

use git2::{ErrorCode, Repository, RepositoryInitOptions, Signature, Status, StatusOptions, Time};

use crate::{RepoError, Result, prepare_libgit2};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LocalRepo {
    /// The top of the work tree, canonical.
    pub root: PathBuf,
    /// Whether there may be changed or untracked files, which a run on HEAD will not see.
    pub dirty: bool,
}

/// Finds the repository that `dir` is in.
pub fn discover(dir: &Path) -> Result<LocalRepo> {
    let (repository, root) = open_enclosing(dir)?;
    match repository.head() {
        Err(error) if error.code() == ErrorCode::UnbornBranch => return Err(RepoError::NoCommits(root)),
        head => head?,
    };
    Ok(LocalRepo { root, dirty: is_dirty(&repository) })
}

/// Finds only the root of the repository that `dir` is in. That is far quicker than `discover`, and needs no commit.
pub fn root_of(dir: &Path) -> Result<PathBuf> {
    Ok(open_enclosing(dir)?.1)
}

fn open_enclosing(dir: &Path) -> Result<(Repository, PathBuf)> {
    prepare_libgit2()?;
    if !dir.is_dir() {
        return Err(RepoError::NoFolder(dir.to_owned()));
    }
    let dir = dir.canonicalize().map_err(RepoError::io(dir))?;
    let repository =
        Repository::open_ext(&dir, git2::RepositoryOpenFlags::empty(), [""; 0]).map_err(cannot_be_opened(&dir))?;
    let root = repository.workdir().unwrap_or(repository.path());
    let root = root.canonicalize().map_err(RepoError::io(root))?;
    Ok((repository, root))
}

/// An index that libgit2 cannot read (sparse, split) counts as dirty, since only a note to the user depends on this.
fn is_dirty(repository: &Repository) -> bool {
    let statuses = repository.statuses(Some(StatusOptions::new().include_untracked(true)));
    let is_clean = statuses.is_ok_and(|statuses| statuses.iter().all(|entry| entry.status() == Status::CURRENT));
    !is_clean && !repository.is_bare()
}

/// Whether a file is in the HEAD of a repository around it.
pub fn is_committed(file: &Path) -> bool {
    let find = || {
        prepare_libgit2().ok()?;
        let folder = std::path::absolute(file).ok()?.parent()?.canonicalize().ok()?;
        let repository = Repository::discover(&folder).ok()?;
        let within = folder.strip_prefix(repository.workdir()?.canonicalize().ok()?).ok()?.join(file.file_name()?);
        repository.head().ok()?.peel_to_tree().ok()?.get_path(&within).ok()
    };
    find().is_some()
}

pub(crate) fn open(dir: &Path) -> Result<Repository> {
    prepare_libgit2()?;
    Repository::open(dir).map_err(cannot_be_opened(dir))
}

pub(crate) fn cannot_be_opened(dir: &Path) -> impl FnOnce(git2::Error) -> RepoError {
    move |error| match error.code() {
        ErrorCode::NotFound => RepoError::NotARepository(dir.to_owned()),
        // libgit2 has no code for these.
        _ if error.message().contains("refstorage") => RepoError::Reftable(dir.to_owned()),
        _ if error.message().contains("sha256") => RepoError::Sha256(dir.to_owned()),
        _ => RepoError::Git(format!("{} cannot be opened: {}", dir.display(), error.message())),
    }
}

/// Makes a repository with one commit on `main`. The same files give the same commit.
pub fn init_with(dir: &Path, files: &[(&str, &[u8])]) -> Result<()> {
    /// The first second of 2025.
    const DATE: i64 = 1_735_689_600;

    prepare_libgit2()?;
    let repository =
        Repository::init_opts(dir, RepositoryInitOptions::new().initial_head("main").external_template(false))?;
    let mut index = repository.index()?;
    for (name, content) in files {
        let path = dir.join(name);
        fs::create_dir_all(path.parent().unwrap_or(dir)).map_err(RepoError::io(&path))?;
        fs::write(&path, content).map_err(RepoError::io(&path))?;
        index.add_path(Path::new(name))?;
    }
    index.write()?;
    let tree = repository.find_tree(index.write_tree()?)?;
    let author = Signature::new("forgecrew", "forgecrew@localhost", &Time::new(DATE, 0))?;
    repository.commit(Some("HEAD"), &author, &author, "Start the project\n", &tree, &[])?;
    Ok(())
}
