//! The `.git` folder that an agent finds in its workspace.

use std::fs;
use std::path::Path;

use git2::{Index, Repository};

use super::mirror::{find_commit, lay_out};
use super::{Mirror, RepoError, Result, history};
use crate::domain::ids::CommitId;

const CONFIG: &str = "\
[core]
\tbare = false
\tautocrlf = false
\tquotePath = false
[gc]
\tauto = 0
[user]
\tname = forgecrew
\temail = forgecrew@localhost
";

/// Files are checked out as they are stored, so git must compare them that way too.
const ATTRIBUTES: &str = "* -text -filter -ident -working-tree-encoding\n";

impl Mirror {
    /// Makes `git_dir` a repository whose HEAD and index are `commit`, with a few commits of history.
    /// Nothing in it points back at the mirror or at a remote.
    pub fn export(&self, commit: &CommitId, git_dir: &Path) -> Result<()> {
        let write = |name, content: &str| fs::write(git_dir.join(name), content).map_err(RepoError::io(git_dir));
        let mirror = self.repository()?;
        let tip = find_commit(&mirror, commit)?;
        let recent = history::recent(&mirror, &tip)?;

        lay_out(git_dir, CONFIG, "ref: refs/heads/work\n")?;
        history::copy(&mirror, &Repository::open_bare(git_dir)?, recent.objects)?;
        write("refs/heads/work", &format!("{commit}\n"))?;
        write("info/attributes", ATTRIBUTES)?;
        if !recent.boundary.is_empty() {
            write("shallow", &recent.boundary.iter().map(|id| format!("{id}\n")).collect::<String>())?;
        }
        let mut index = Index::open(&git_dir.join("index"))?;
        index.read_tree(&tip.tree()?)?;
        Ok(index.write()?)
    }
}
