//! Small git repositories with a bug in them.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

/// Paths and their contents.
pub type Files<'a> = &'a [(&'a str, &'a str)];

/// Its test needs only `sh`. Turning `a - b` into `a + b` in `add.sh` mends it.
pub const SHELL: Files = &[
    (".crew/config.toml", "test = \"sh test.sh\"\n"),
    ("add.sh", "add() {\n  a=$1 b=$2\n  echo $((a - b))\n}\n"),
    (
        "test.sh",
        ". ./add.sh\n\
         echo 1..1\n\
         [ \"$(add 2 3)\" = 5 ] || { echo 'not ok 1 - adds'; echo \"# add 2 3 gave $(add 2 3)\"; exit 1; }\n\
         echo 'ok 1 - adds'\n",
    ),
];

/// Its test command is left to be detected. Turning `a - b` into `a + b` in `add.py` mends it.
pub const PYTHON: Files = &[
    (".gitignore", "__pycache__/\n"),
    ("add.py", "def add(a, b):\n    return a - b\n"),
    (
        "test_add.py",
        "import unittest\n\nfrom add import add\n\n\n\
         class AddTest(unittest.TestCase):\n    def test_adds(self):\n        self.assertEqual(add(2, 3), 5)\n",
    ),
];

/// A repository in a temporary folder, on the branch `trunk`.
pub struct Project(TempDir);

impl Project {
    /// With no files, it has no commit.
    pub fn new(files: Files) -> Self {
        let project = Self(TempDir::new().unwrap());
        project.git(&["init", "--initial-branch=trunk"]);
        if !files.is_empty() {
            project.commit(files);
        }
        project
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Gives the commit's id.
    pub fn commit(&self, files: Files) -> String {
        for (path, content) in files {
            let path = self.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
        self.git(&["add", "--all"]);
        self.git(&["commit", "--allow-empty", "--message=Add files"]);
        self.git(&["rev-parse", "HEAD"]).trim().into()
    }

    pub fn tree(&self, revision: &str) -> String {
        self.git(&["ls-tree", "-r", "-z", revision]).replace('\0', "\n")
    }

    pub fn file(&self, revision: &str, path: &str) -> String {
        self.git(&["show", &format!("{revision}:{path}")])
    }

    /// Runs git with none of the user's settings, and gives its output.
    pub fn git(&self, arguments: &[&str]) -> String {
        let output = Command::new("git")
            .current_dir(self.path())
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_TERMINAL_PROMPT", "0")])
            .args(["-c", "user.name=Test", "-c", "user.email=test@example.test"])
            .args(arguments)
            .output()
            .unwrap();
        assert!(output.status.success(), "git {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }
}
