//! The files that name a project's dependencies, and whether the dependencies of a change have been installed.

use serde::{Deserialize, Serialize};

use crate::action::CommandOutcome;
use crate::change::FileChange;
use crate::text::Text;

const MANIFESTS: &[&str] = &[
    "build.gradle",
    "build.gradle.kts",
    "bun.lockb",
    "cargo.toml",
    "composer.json",
    "directory.packages.props",
    "gemfile",
    "go.mod",
    "go.sum",
    "go.work",
    "gradle-wrapper.properties",
    "libs.versions.toml",
    "mix.exs",
    "npm-shrinkwrap.json",
    "package-lock.json",
    "package.json",
    "packages.lock.json",
    "pipfile",
    "pnpm-lock.yaml",
    "pnpm-workspace.yaml",
    "pom.xml",
    "pylock.toml",
    "pyproject.toml",
    "settings.gradle",
    "settings.gradle.kts",
    "setup.cfg",
    "setup.py",
    "uv.toml",
];

/// A manifest in one of these folders is mostly a sample, or serves something other than the tests.
const SIDE_FOLDERS: &[&str] = &["doc", "docs", "example", "examples", "fixtures", "testdata"];

/// Whether this is a manifest or a lock file, by its name.
pub fn is_manifest(path: &str) -> bool {
    let path = path.to_ascii_lowercase();
    let name = path.rsplit('/').next().unwrap_or_default();
    let lists_requirements = path.contains("requirements") || name.contains("constraints");
    MANIFESTS.contains(&name)
        || [".lock", ".gemspec", ".csproj", ".fsproj", ".vbproj", ".wrap"].iter().any(|ending| name.ends_with(ending))
        || (lists_requirements && name.ends_with(".txt"))
}

/// Whether this is a manifest of the project itself, and not of a sample. A change to one calls for installing anew,
/// even if `setup` was not seen to open it.
pub fn is_own_manifest(path: &str) -> bool {
    is_manifest(path) && !is_in_a_side_folder(path)
}

/// Whether a file is among samples or documents.
pub fn is_in_a_side_folder(path: &str) -> bool {
    path.to_ascii_lowercase().split('/').any(|folder| SIDE_FOLDERS.contains(&folder))
}

pub fn changed_manifests(files: &[FileChange]) -> Vec<String> {
    files.iter().flat_map(FileChange::paths).filter(|path| is_own_manifest(path)).cloned().collect()
}

/// Whether one of the commands has this path as a word.
pub fn is_named_by(commands: &[Text], path: &str) -> bool {
    let is_separator = |character: char| character.is_whitespace() || "\"'=;&|<>()".contains(character);
    commands.iter().flat_map(|command| command.split(is_separator)).any(|word| word.trim_start_matches("./") == path)
}

/// The `setup` that a change needs of its own, because no earlier result holds for its files.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NeededSetup {
    /// The changed files that make a new `setup` necessary.
    pub paths: Vec<String>,
    pub commands: Vec<Text>,
    pub build: Vec<Text>,
}

/// Whether a commit's dependencies are installed, so that the gates can run on it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Dependencies {
    #[default]
    Unchecked,
    Needed(NeededSetup),
    Installed,
    Failed(CommandOutcome),
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn knows_manifests_and_which_are_the_projects_own() {
        let cases = [
            ("pyproject.toml", true, true),
            ("crates/core/Cargo.toml", true, true),
            ("uv.lock", true, true),
            ("requirements/test.txt", true, true),
            ("tests/Requirements.txt", true, true),
            ("docs/requirements.txt", true, false),
            ("tests/fixtures/app/package.json", true, false),
            ("docs/package.json.md", false, false),
            ("src/requirements.py", false, false),
        ];
        for (path, manifest, own) in cases {
            assert_eq!((is_manifest(path), is_own_manifest(path)), (manifest, own), "{path}");
        }
    }
}
