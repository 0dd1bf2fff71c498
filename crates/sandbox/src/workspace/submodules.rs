//! A workspace's submodules. Their files can be read and searched, and are never part of a checkpoint.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use git2::Oid;

use super::access::{WorkspaceRoot, failed, shown};
use super::check_out::Checkout;
use super::{Result, WorkspaceError};
use forgecrew_domain::checkout::{Supplies, UnavailableKind};
use forgecrew_git::{Mirror, Mode, mark_as_unchanged};

pub(crate) struct Submodules {
    /// The submodules that were checked out, by path. Each comes before those that are nested in it.
    present: Vec<(PathBuf, Checkout)>,
    /// The submodules that are empty folders, by path, each with the reason.
    pub empty: BTreeMap<PathBuf, String>,
}

impl Submodules {
    /// Fills those of the project's empty submodule folders that were supplied. `dir` is the path of `root`.
    pub(crate) fn check_out(root: &WorkspaceRoot, dir: &Path, project: &Checkout, supplies: &Supplies) -> Result<Self> {
        let mut unfilled = commits_of_submodules(Path::new(""), project);
        let mut present = Vec::new();
        for supplied in &supplies.submodules {
            let path = PathBuf::from(&supplied.path);
            if unfilled.get(&path).is_none_or(|commit| commit.to_string() != supplied.commit.as_str()) {
                continue;
            }
            let mirror: Mirror = project.mirror.submodule(&supplied.store)?;
            let git_dir = dir.join(&path).join(".git");
            let tree = mirror.tree_of(&supplied.commit)?;
            let (checkout, converted) = Checkout::create(&below(root, &path)?, &mirror, &tree)?;
            mirror.export(&supplied.commit, &git_dir)?;
            mark_as_unchanged(&git_dir, &converted)?;
            unfilled.remove(&path);
            unfilled.extend(commits_of_submodules(&path, &checkout));
            present.push((path, checkout));
        }
        let with_cause = |path: PathBuf| {
            let mut unavailable = supplies.unavailable.iter().filter(|it| it.kind == UnavailableKind::Submodule);
            let cause = match unavailable.find(|it| Path::new(&it.path) == path) {
                Some(unavailable) => unavailable.cause.to_string(),
                None => format!("The submodule `{}` is empty: it was not fetched.", shown(&path)),
            };
            (path, cause)
        };
        Ok(Self { present, empty: unfilled.into_keys().map(with_cause).collect() })
    }

    /// Yields the paths of the submodules' files, links and submodules, from the top of the workspace.
    pub(crate) fn files(&self) -> impl Iterator<Item = PathBuf> {
        self.present.iter().flat_map(|(path, checkout)| checkout.snapshot.files.keys().map(|file| path.join(file)))
    }

    pub(crate) fn restore(&mut self, root: &WorkspaceRoot) -> Result<()> {
        self.present.iter_mut().try_for_each(|(path, checkout)| checkout.restore(&below(root, path)?))
    }

    /// Fails with the cause if the path is a submodule that could not be had, or is inside one.
    pub(crate) fn require(&self, path: &Path) -> Result<()> {
        match path.ancestors().find_map(|folder| self.empty.get(folder)) {
            Some(cause) => Err(WorkspaceError::Unavailable(cause.clone())),
            None => Ok(()),
        }
    }
}

fn commits_of_submodules(prefix: &Path, checkout: &Checkout) -> BTreeMap<PathBuf, Oid> {
    let submodules = checkout.snapshot.files.iter().filter(|(_, record)| record.entry.mode == Mode::Submodule);
    submodules.map(|(path, record)| (prefix.join(path), record.entry.id)).collect()
}

fn below(root: &WorkspaceRoot, folder: &Path) -> Result<WorkspaceRoot> {
    Ok(WorkspaceRoot { dir: root.dir.open_dir(folder).map_err(failed(folder))? })
}
