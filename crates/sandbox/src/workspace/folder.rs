//! A workspace that is a folder on this machine.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use cap_std::fs::Dir;

use super::access::{Root, failed, shown};
use super::check_out::Checkout;
use super::submodules::Submodules;
use super::walk::Selection;
use super::{Checkpoint, Content, Matches, Query, Result, Workspace, WorkspaceError, Written, search};
use forgecrew_domain::checkout::{Supplies, Unavailable, UnavailableKind};
use forgecrew_domain::ids::{CommitId, TreeId};
use forgecrew_git::lfs::Pointer;
use forgecrew_git::paths::is_git_name;
use forgecrew_git::{Mirror, Mode, mark_as_unchanged};

#[derive(Clone)]
pub struct Folder {
    state: Arc<Mutex<State>>,
    path: PathBuf,
    identity: (u64, u64),
}

struct State {
    root: Root,
    selection: Selection,
    project: Checkout,
    submodules: Submodules,
    /// Some of the files that are only pointers.
    lfs_files_lacking: Vec<Unavailable>,
}

impl Folder {
    /// Checks `tree` out into a new folder, with a `.git` that stands at `base`. That `.git` is the
    /// agent's, and is never read again. Blocks.
    pub fn create(dir: &Path, mirror: &Mirror, base: &CommitId, tree: &TreeId, supplies: &Supplies) -> Result<Self> {
        std::fs::create_dir_all(dir).map_err(failed(dir))?;
        let root = Root { dir: Dir::open_ambient_dir(dir, cap_std::ambient_authority()).map_err(failed(dir))? };
        let (exported, checked_out) = std::thread::scope(|scope| {
            let export = scope.spawn(|| mirror.export(base, &dir.join(".git")));
            let checked_out = Checkout::create(&root, mirror, tree);
            (export.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), checked_out)
        });
        let (project, converted) = checked_out?;
        exported?;
        mark_as_unchanged(&dir.join(".git"), &converted)?;
        let submodules = Submodules::check_out(&root, dir, &project, supplies)?;

        let (mut selection, snapshot, base_tree) = (Selection::default(), &project.snapshot, mirror.tree_of(base)?);
        let is_the_base = *tree == base_tree;
        selection.tracked = match is_the_base {
            true => snapshot.files.keys().cloned().collect(),
            false => mirror.entries(&base_tree)?.into_keys().collect(),
        };
        // As in git, a file added since the base can still be ignored later, unless it is there in spite of the rules.
        for (path, record) in &snapshot.files {
            if record.entry.mode == Mode::Submodule {
                selection.submodules.insert(path.clone());
            }
            if record.entry.mode == Mode::Submodule || (!is_the_base && selection.left_out(&root, path).is_some()) {
                selection.tracked.insert(path.clone());
            }
        }
        let lfs_files = supplies.unavailable.iter().filter(|it| it.kind == UnavailableKind::LfsFile);
        let state = State { root, selection, project, submodules, lfs_files_lacking: lfs_files.cloned().collect() };
        state.write_exclude_file()?;
        Ok(Self { state: Arc::new(Mutex::new(state)), path: dir.into(), identity: identity(dir).map_err(failed(dir))? })
    }

    /// The topmost paths that are not in the tree or in that of a submodule, ignored ones included. Blocks.
    pub fn created(&self) -> Result<Vec<PathBuf>> {
        let state = lock(&self.state);
        let files: BTreeSet<_> = state.project.snapshot.files.keys().cloned().chain(state.submodules.files()).collect();
        let folders: BTreeSet<&Path> = files.iter().flat_map(|path| path.ancestors().skip(1)).collect();
        let mut created = Vec::new();
        let mut pending = vec![PathBuf::new()];
        while let Some(folder) = pending.pop() {
            for (name, kind) in state.root.children(&folder)?.into_iter().filter(|(name, _)| !is_git_name(name)) {
                let path = folder.join(name);
                if kind.is_dir() && folders.contains(path.as_path()) {
                    pending.push(path);
                } else if !files.contains(&path) {
                    created.push(path);
                }
            }
        }
        created.sort();
        Ok(created)
    }

    /// Puts every file of the tree, and of its submodules, back as it was checked out. Other files stay. Blocks.
    pub fn discard_changes(&self) -> Result<()> {
        let State { root, project, submodules, .. } = &mut *lock(&self.state);
        project.restore(root)?;
        submodules.restore(root)
    }

    /// Keeps what `setup` made out of checkpoints, searches and `git status`. Files of the tree stay in.
    pub fn exclude(&mut self, paths: &[PathBuf]) {
        let state = &mut *lock(&self.state);
        let Selection { made_by_setup, tracked, .. } = &mut state.selection;
        made_by_setup.extend(paths.iter().cloned());
        let is_covered = |file: &&PathBuf| file.ancestors().any(|path| made_by_setup.contains(path));
        tracked.extend(state.project.snapshot.files.keys().filter(is_covered).cloned());
        if let Err(error) = state.write_exclude_file() {
            tracing::warn!(%error, "`git status` in the workspace will list what setup made");
        }
    }

    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut State) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let state = self.state.clone();
        let outcome = tokio::task::spawn_blocking(move || work(&mut lock(&state))).await;
        outcome.map_err(|error| failed(Path::new(""))(error.into()))?
    }
}

fn identity(folder: &Path) -> std::io::Result<(u64, u64)> {
    folder.symlink_metadata().map(|it| (it.dev(), it.ino()))
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

impl State {
    fn write_exclude_file(&self) -> Result<()> {
        let path = Path::new(".git/info/exclude");
        // A command may have put a link here, to have one of the project's files overwritten.
        if self.root.resolve(path)? != path {
            return Err(WorkspaceError::Special(shown(path)));
        }
        self.root.write(path, &self.selection.exclude_file()).map(drop)
    }

    /// Says why a submodule is empty or a file is only a pointer, where an agent would take that for the truth.
    fn read(&self, asked: &Path) -> Result<Content> {
        let path = self.root.resolve(asked)?;
        let content = self.root.content(&path);
        match &content {
            Err(WorkspaceError::NotFound(_)) => self.submodules.require(&path)?,
            Ok(Content::Folder(names)) if names.is_empty() => self.submodules.require(&path)?,
            Ok(Content::File(bytes)) if !self.lfs_files_lacking.is_empty() && Pointer::parse(bytes).is_some() => {
                let cause = match self.lfs_files_lacking.iter().find(|it| Path::new(&it.path) == path) {
                    Some(lacking) => lacking.cause.to_string(),
                    None => format!("`{}` is only a Git LFS pointer: its content was not fetched.", shown(&path)),
                };
                return Err(WorkspaceError::Unavailable(cause));
            }
            _ => {}
        }
        content
    }

    fn search(&mut self, query: &Query) -> Result<Matches> {
        let mut files = self.selection.walk(&self.root)?;
        let of_the_project = files.len();
        files.extend(self.submodules.files().filter_map(|path| Some((path.clone(), self.root.kind(&path).ok()?))));
        if files.len() > of_the_project {
            files.sort_by(|(one, _), (other, _)| one.cmp(other));
        }
        let within = Path::new(query.path.as_deref().filter(|path| *path != ".").unwrap_or_default());
        let mut matches = match search::search(&self.root, files, query) {
            Err(error @ WorkspaceError::NotFound(_)) => return self.submodules.require(within).and(Err(error)),
            matches => matches?,
        };
        if matches.total == 0 {
            let empty = self.submodules.empty.iter().filter(|(path, _)| path.starts_with(within));
            matches.unavailable = empty.map(|(_, cause)| cause.clone()).collect();
        }
        Ok(matches)
    }

    fn paths(&mut self) -> Result<Vec<PathBuf>> {
        Ok(self.selection.walk(&self.root)?.into_iter().map(|(path, _)| path).collect())
    }
}

#[async_trait]
impl Workspace for Folder {
    async fn read(&self, path: &str) -> Result<Content> {
        let path = PathBuf::from(path);
        self.blocking(move |state| state.read(&path)).await
    }

    async fn write(&self, path: &str, content: Vec<u8>) -> Result<Written> {
        let asked = PathBuf::from(path);
        self.blocking(move |State { root, selection, .. }| {
            let path = root.resolve(&asked)?;
            if path.iter().any(is_git_name) {
                return Err(WorkspaceError::InGit(shown(&asked)));
            }
            Ok(Written { created: root.write(&path, &content)?, left_out: selection.left_out(root, &path) })
        })
        .await
    }

    async fn list(&self) -> Result<Vec<String>> {
        self.blocking(|state| Ok(state.paths()?.iter().map(|path| shown(path)).collect())).await
    }

    async fn search(&self, query: Query) -> Result<Matches> {
        self.blocking(move |state| state.search(&query)).await
    }

    async fn checkpoint(&self) -> Result<Option<Checkpoint>> {
        self.blocking(|state| {
            let paths = state.paths()?;
            state.project.snapshot.advance(&state.root, &state.project.mirror, paths)
        })
        .await
    }

    async fn links_out(&self) -> Result<Vec<String>> {
        self.blocking(|State { root, .. }| Ok(root.links_out())).await
    }

    async fn ignored_files(&self) -> Result<Vec<String>> {
        self.blocking(|State { root, selection, .. }| Ok(selection.ignored(root).iter().map(|it| shown(it)).collect()))
            .await
    }

    /// In a container, a command can move the folder away. Commands would then see other files than the tools.
    fn check(&self) -> Result<()> {
        match identity(&self.path).is_ok_and(|now| now == self.identity) {
            true => Ok(()),
            false => Err(WorkspaceError::Lost("A command has removed or replaced the workspace's folder.".into())),
        }
    }
}
