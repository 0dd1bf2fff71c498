//! A workspace that is a folder on this machine.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use cap_std::fs::Dir;

use super::access::{WorkspaceRoot, failed, shown};
use super::check_out::Checkout;
use super::checkpoint::Snapshot;
use super::submodules::Submodules;
use super::walk::Selection;
use super::{Checkpoint, Content, Matches, Query, Result, Workspace, WorkspaceError, Written, search};
use forgecrew_domain::checkout::{Supplies, Unavailable, UnavailableKind};
use forgecrew_domain::ids::{CommitId, TreeId};
use forgecrew_git::lfs::Pointer;
use forgecrew_git::paths::is_git_name;
use forgecrew_git::{Mirror, Mode, mark_as_unchanged};
use forgecrew_plumbing::lock;

#[derive(Clone)]
pub struct Folder {
    state: Arc<Mutex<FolderState>>,
    path: PathBuf,
    /// The folder's device and inode, by which `check` notices that it was replaced.
    identity: (u64, u64),
}

struct FolderState {
    root: WorkspaceRoot,
    selection: Selection,
    project: Checkout,
    submodules: Submodules,
    /// Why LFS files are only pointers. The list may not have all such files.
    lfs_files_lacking: Vec<Unavailable>,
}

impl Folder {
    /// Checks `tree` out into a new folder, with a `.git` that stands at `base`. That `.git` is the
    /// agent's, and is never read again. This blocks.
    pub(crate) fn create(
        dir: &Path,
        mirror: &Mirror,
        base: &CommitId,
        tree: &TreeId,
        supplies: &Supplies,
    ) -> Result<Self> {
        std::fs::create_dir_all(dir).map_err(failed(dir))?;
        let root =
            WorkspaceRoot { dir: Dir::open_ambient_dir(dir, cap_std::ambient_authority()).map_err(failed(dir))? };
        let (exported, checked_out) = std::thread::scope(|scope| {
            let export = scope.spawn(|| mirror.export(base, &dir.join(".git")));
            let checked_out = Checkout::create(&root, mirror, tree);
            (export.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), checked_out)
        });
        let (project, converted) = checked_out?;
        exported?;
        mark_as_unchanged(&dir.join(".git"), &converted)?;
        let submodules = Submodules::check_out(&root, dir, &project, supplies)?;

        let selection = select_project_files(&root, mirror, base, &project.snapshot)?;
        let lfs_files = supplies.unavailable.iter().filter(|it| it.kind == UnavailableKind::LfsFile);
        let state =
            FolderState { root, selection, project, submodules, lfs_files_lacking: lfs_files.cloned().collect() };
        state.write_exclude_file()?;
        Ok(Self { state: Arc::new(Mutex::new(state)), path: dir.into(), identity: identity(dir).map_err(failed(dir))? })
    }

    /// Lists the topmost paths that are not in the tree or in that of a submodule, ignored ones included. This blocks.
    pub(crate) fn created(&self) -> Result<Vec<PathBuf>> {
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

    /// Puts every file of the tree, and of its submodules, back as it was checked out. Others stay. This blocks.
    pub(crate) fn discard_changes(&self) -> Result<()> {
        let FolderState { root, project, submodules, .. } = &mut *lock(&self.state);
        project.restore(root)?;
        submodules.restore(root)
    }

    /// Keeps what `setup` made out of checkpoints, searches and `git status`. Files of the tree stay in.
    pub(crate) fn exclude(&mut self, paths: &[PathBuf]) {
        let state = &mut *lock(&self.state);
        let Selection { made_by_setup, tracked, .. } = &mut state.selection;
        made_by_setup.extend(paths.iter().cloned());
        let is_covered = |file: &&PathBuf| file.ancestors().any(|path| made_by_setup.contains(path));
        tracked.extend(state.project.snapshot.files.keys().filter(is_covered).cloned());
        if let Err(error) = state.write_exclude_file() {
            tracing::warn!(%error, "`git status` in the workspace will list what setup made");
        }
    }

    /// Works on the files on a thread that may block. Unlike `forgecrew_plumbing::blocking`, it turns a panic into an
    /// error, so that a file which a command has made can fail one call but not the run.
    async fn with_state<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut FolderState) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let state = self.state.clone();
        let outcome = tokio::task::spawn_blocking(move || work(&mut lock(&state))).await;
        outcome.map_err(|error| failed(Path::new(""))(error.into()))?
    }
}

/// Decides which files of a new checkout belong to the project, whatever the rules for ignoring say.
fn select_project_files(
    root: &WorkspaceRoot,
    mirror: &Mirror,
    base: &CommitId,
    snapshot: &Snapshot,
) -> Result<Selection> {
    let base_tree = mirror.tree_of(base)?;
    let is_the_base = snapshot.tree == base_tree;
    let mut selection = Selection::default();
    selection.tracked = if is_the_base {
        snapshot.files.keys().cloned().collect()
    } else {
        mirror.entries(&base_tree)?.into_keys().collect()
    };
    // As in git, a file added since the base can still be ignored later, unless it is there in spite of the rules.
    for (path, record) in &snapshot.files {
        if record.entry.mode == Mode::Submodule {
            selection.submodules.insert(path.clone());
        }
        if record.entry.mode == Mode::Submodule || (!is_the_base && selection.exclusion(root, path).is_some()) {
            selection.tracked.insert(path.clone());
        }
    }
    Ok(selection)
}

fn identity(folder: &Path) -> std::io::Result<(u64, u64)> {
    folder.symlink_metadata().map(|it| (it.dev(), it.ino()))
}

impl FolderState {
    fn write_exclude_file(&self) -> Result<()> {
        let path = Path::new(".git/info/exclude");
        // A command may have put a link here, to have one of the project's files overwritten.
        if self.root.resolve(path)? != path {
            return Err(WorkspaceError::Special(shown(path)));
        }
        self.root.write(path, &self.selection.exclude_file()).map(drop)
    }

    /// Fails with the cause at an empty submodule or an LFS pointer, which an agent would take for the real content.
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
        self.with_state(move |state| state.read(&path)).await
    }

    async fn write(&self, path: &str, content: Vec<u8>) -> Result<Written> {
        let asked = PathBuf::from(path);
        self.with_state(move |FolderState { root, selection, .. }| {
            let path = root.resolve(&asked)?;
            if path.iter().any(is_git_name) {
                return Err(WorkspaceError::InGit(shown(&asked)));
            }
            Ok(Written { created: root.write(&path, &content)?, exclusion: selection.exclusion(root, &path) })
        })
        .await
    }

    async fn list(&self) -> Result<Vec<String>> {
        self.with_state(|state| Ok(state.paths()?.iter().map(|path| shown(path)).collect())).await
    }

    async fn search(&self, query: Query) -> Result<Matches> {
        self.with_state(move |state| state.search(&query)).await
    }

    async fn checkpoint(&self) -> Result<Option<Checkpoint>> {
        self.with_state(|state| {
            let paths = state.paths()?;
            state.project.snapshot.advance(&state.root, &state.project.mirror, paths)
        })
        .await
    }

    async fn links_out(&self) -> Result<Vec<String>> {
        self.with_state(|FolderState { root, .. }| Ok(root.links_out())).await
    }

    async fn ignored_files(&self) -> Result<Vec<String>> {
        self.with_state(|FolderState { root, selection, .. }| {
            Ok(selection.ignored(root).iter().map(|it| shown(it)).collect())
        })
        .await
    }

    /// In a container, a command can move the folder away. Commands would then see other files than the tools.
    fn check(&self) -> Result<()> {
        if !identity(&self.path).is_ok_and(|now| now == self.identity) {
            return Err(WorkspaceError::Lost("A command has removed or replaced the workspace's folder.".into()));
        }
        Ok(())
    }
}
