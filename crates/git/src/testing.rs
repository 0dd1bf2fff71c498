//! A repository made by the real git, against which tests check our own reading and writing.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::{Mirror, NewCommit, Remote};
use forgecrew_domain::ids::{CommitId, TreeId};

/// Makes a command that no configuration of the person who runs the tests can reach.
pub fn command(program: impl AsRef<std::ffi::OsStr>, dir: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(dir).env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("GIT_CONFIG_NOSYSTEM", "1");
    for role in ["AUTHOR", "COMMITTER"] {
        command.env(format!("GIT_{role}_NAME"), "test").env(format!("GIT_{role}_EMAIL"), "test@example.test");
    }
    command
}

/// Runs a script that must succeed, and returns its output.
#[track_caller]
pub fn sh(dir: &Path, script: &str) -> String {
    let output = command("sh", dir).args(["-ec", script]).output().unwrap();
    assert!(output.status.success(), "`{script}` failed: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
}

pub struct Project {
    pub temp: TempDir,
    pub dir: PathBuf,
    pub mirror: Mirror,
}

impl Project {
    /// Makes a repository with one commit on `trunk`, which holds the files that the script makes.
    pub fn new(script: &str) -> Self {
        let temp = TempDir::new().unwrap();
        let dir = temp.path().join("project");
        fs::create_dir(&dir).unwrap();
        sh(&dir, "git init -q -b trunk");
        let project = Self { mirror: Mirror::open(&temp.path().join("mirror")).unwrap(), temp, dir };
        project.commit(script);
        project
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        sh(&self.dir, script)
    }

    pub fn commit(&self, script: &str) -> CommitId {
        CommitId::new(
            self.sh(&format!("{script}\ngit add -Af; git commit -qm change --allow-empty; git rev-parse HEAD")),
        )
    }

    pub fn remote(&self) -> Remote {
        on_disk(&self.dir)
    }

    /// Fetches HEAD into the mirror.
    pub fn head(&self) -> (CommitId, TreeId) {
        let commit = self.mirror.fetch(&self.remote(), "HEAD").unwrap();
        let tree = self.mirror.tree_of(&commit).unwrap();
        (commit, tree)
    }

    /// Makes a commit in the mirror alone, which adds a file to its parent.
    pub fn child(&self, parent: &CommitId, file: &str) -> CommitId {
        let entry = super::Entry::hash(super::Mode::File, file.as_bytes()).unwrap();
        let edit = super::TreeEdit { entries: vec![(file.into(), Some(entry))], blobs: vec![file.into()] };
        let (tree, _) = self.mirror.edit_tree(&self.mirror.tree_of(parent).unwrap(), &edit).unwrap();
        let new = NewCommit {
            tree: &tree,
            parents: std::slice::from_ref(parent),
            name: "bot",
            email: "bot@example.test",
            second: 1,
            message: file,
        };
        self.mirror.commit(&new).unwrap()
    }
}

pub fn on_disk(dir: &Path) -> Remote {
    Remote { url: dir.to_str().unwrap().to_owned(), login: None }
}
