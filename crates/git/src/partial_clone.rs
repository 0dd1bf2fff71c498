//! A checkout that was cloned with `--filter` lacks older files. libgit2 cannot ask for them, so git itself is asked
//! to, as it does whenever it needs one.

use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use git2::{Oid, Repository};

use crate::{RepoError, Result};

/// One round for the trees that are missing, and one for the files in them.
const ROUNDS: usize = 2;

/// Makes sure that the checkout has all files of the commit. Any other kind of checkout is left as it is.
pub(crate) fn complete(checkout: &Repository, commit: Oid) -> Result<()> {
    let Some(remote) = remote_with_the_rest(checkout) else { return Ok(()) };
    let folder = checkout.workdir().unwrap_or(checkout.path());
    let fetch_what_is_missing = || {
        for _ in 0..ROUNDS {
            let listed =
                git(folder, &["rev-list", "--objects", "--no-walk", "--missing=print", &commit.to_string()], "")?;
            let missing: Vec<_> = listed.lines().filter_map(|line| line.strip_prefix('?')).collect();
            if missing.is_empty() {
                break;
            }
            let only_these =
                ["--no-tags", "--no-write-fetch-head", "--recurse-submodules=no", "--filter=blob:none", "--stdin"];
            let fetch =
                [&["-c", "fetch.negotiationAlgorithm=noop", "fetch"], &only_these[..], &["--", &remote]].concat();
            git(folder, &fetch, &missing.join("\n"))?;
        }
        Ok(())
    };
    fetch_what_is_missing()
        .map_err(|cause: io::Error| RepoError::PartialClone { folder: folder.into(), cause: cause.to_string() })
}

fn remote_with_the_rest(checkout: &Repository) -> Option<String> {
    let config = checkout.config().ok()?;
    let remotes = checkout.remotes().ok()?;
    let mut names = remotes.iter().flatten().flatten();
    names.find(|name| config.get_bool(&format!("remote.{name}.promisor")).unwrap_or(false)).map(Into::into)
}

fn git(folder: &Path, arguments: &[&str], input: &str) -> io::Result<String> {
    let mut command = Command::new("git");
    command.current_dir(folder).args(arguments).env("GIT_TERMINAL_PROMPT", "0");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let written = child.stdin.take().expect("it was piped").write_all(input.as_bytes());
    let output = child.wait_with_output()?;
    if !output.status.success() {
        return Err(io::Error::other(String::from_utf8_lossy(&output.stderr).lines().next().unwrap_or_default()));
    }
    written.map(|()| String::from_utf8_lossy(&output.stdout).into_owned())
}
