//! Detects a repository's formatter and linter from its pre-commit hooks or its package scripts.

use super::files::RepoFiles;

/// Hooks are fetched from many hosts. If that fails, `setup` still succeeds, and the hooks count as not installed.
const INSTALL_PRE_COMMIT: &str = concat!(
    "python3 -m venv ~/.pre-commit && ~/.pre-commit/bin/pip install -q --no-cache-dir pre-commit",
    " && ~/.pre-commit/bin/pre-commit install-hooks",
    " || { rm -rf ~/.pre-commit ~/.cache/pre-commit;",
    " echo 'The pre-commit hooks could not be installed, and will not run.'; }",
);
/// The hook `no-commit-to-branch` is skipped, because the sandbox's checkout is on no branch of the repository's.
const RUN_PRE_COMMIT: &str = r#"SKIP=no-commit-to-branch ~/.pre-commit/bin/pre-commit run --files "$@""#;

/// The detected commands that format and lint a repository.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hooks {
    /// The command that installs what they need, beyond the project's own `setup`.
    pub setup: Option<String>,
    pub format: Option<String>,
    pub lint: Option<String>,
}

pub(crate) fn hooks(files: &[String], read: &dyn Fn(&str) -> Option<String>) -> Hooks {
    let repo = RepoFiles::new(files, read);
    if repo.has(".pre-commit-config.yaml") {
        // The hooks fix what they can and fail for the rest, so a second run gives the verdict.
        return Hooks {
            setup: Some(INSTALL_PRE_COMMIT.into()),
            format: Some(RUN_PRE_COMMIT.into()),
            lint: Some(RUN_PRE_COMMIT.into()),
        };
    }
    let manifest = repo.json("package.json");
    let manager = if repo.has("bun.lock") || repo.has("bun.lockb") { "bun" } else { "npm" };
    let script = |names: &[&str]| {
        let name = names.iter().find(|name| manifest["scripts"][name].is_string())?;
        Some(format!("{manager} run --silent {name}"))
    };
    Hooks { setup: None, format: script(&["format:write", "format:fix", "format", "fmt"]), lint: script(&["lint"]) }
}
