//! Reads `.crew/config.toml` from a tree or a revision.

use std::path::Path;

use forgecrew_config::RepoConfig;
use forgecrew_domain::ids::TreeId;
use forgecrew_git::Mirror;

use crate::engine::StepError;

const LOOKALIKES: [&str; 10] = [
    ".crew/config.yml",
    ".crew/config.yaml",
    ".crew/config.json",
    ".crew/config",
    ".crew/config.toml.txt",
    ".crew/crew.toml",
    ".crew/forgecrew.toml",
    ".crew/settings.toml",
    ".crew.toml",
    ".forgecrew/config.toml",
];

/// The settings in one revision of a repository on disk.
pub(crate) fn settings_at(folder: &Path, revision: &str) -> Result<RepoConfig, StepError> {
    let commit = forgecrew_git::resolve_in(folder, revision).map_err(StepError::in_the_code)?;
    parse(forgecrew_git::read_in(folder, &commit, RepoConfig::FILE).map_err(StepError::in_the_code)?)
}

pub(crate) fn settings_in(mirror: &Mirror, tree: &TreeId) -> Result<RepoConfig, StepError> {
    parse(mirror.read(tree, RepoConfig::FILE).map_err(StepError::in_the_code)?)
}

fn parse(text: Option<String>) -> Result<RepoConfig, StepError> {
    RepoConfig::parse(&text.unwrap_or_default(), RepoConfig::FILE).map_err(StepError::in_the_code)
}

/// Ignoring `.Crew/Config.toml` would drop its rules without a word.
pub(crate) fn refuse_misspelt_settings(files: &[String]) -> Result<(), StepError> {
    let right_name = RepoConfig::FILE;
    let has_the_real_one = files.iter().any(|path| path == right_name);
    for path in files {
        let is_a_lookalike = !has_the_real_one && LOOKALIKES.iter().any(|name| path.eq_ignore_ascii_case(name));
        if is_a_lookalike || (path.eq_ignore_ascii_case(right_name) && path != right_name) {
            return Err(StepError::in_the_code(format!(
                "`{path}` is read only under the name `{right_name}`, and as TOML. Rename it."
            )));
        }
    }
    Ok(())
}

/// As a value in a TOML file.
pub(crate) fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}
