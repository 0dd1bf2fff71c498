//! A repository's formatter and linter, by its pre-commit hooks or its package scripts.

use serde_json::Value;

use super::Project;

/// Hooks are fetched from all over, so a failure only leaves them out, as a program that is not installed.
const INSTALL: &str = r#"python3 -m venv ~/.pre-commit && ~/.pre-commit/bin/pip install -q --no-cache-dir pre-commit && ~/.pre-commit/bin/pre-commit install-hooks || { rm -rf ~/.pre-commit ~/.cache/pre-commit; echo 'The pre-commit hooks could not be installed, and will not run.'; }"#;
/// The sandbox's checkout is on no branch of the repository's.
const RUN: &str = r#"SKIP=no-commit-to-branch ~/.pre-commit/bin/pre-commit run --files "$@""#;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hooks {
    /// What the two need, beyond the project's own `setup`.
    pub setup: Option<String>,
    pub format: Option<String>,
    pub lint: Option<String>,
}

pub fn hooks(files: &[String], read: &dyn Fn(&str) -> Option<String>) -> Hooks {
    let project = Project { files: files.iter().map(String::as_str).collect(), read };
    if project.has(".pre-commit-config.yaml") {
        // Its hooks mend what they can and fail for the rest, so a second run is the verdict.
        return Hooks { setup: Some(INSTALL.into()), format: Some(RUN.into()), lint: Some(RUN.into()) };
    }
    let manifest: Value = project.text("package.json").and_then(|text| text.parse().ok()).unwrap_or_default();
    let script = |names: &[&str]| {
        let name = names.iter().find(|name| manifest["scripts"][name].is_string())?;
        Some(format!("npm run --silent {name}"))
    };
    Hooks { setup: None, format: script(&["format:write", "format:fix", "format", "fmt"]), lint: script(&["lint"]) }
}
