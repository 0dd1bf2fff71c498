//! Reads `.crew/config.toml` from a tree or a revision, on top of the settings that it shares with other repositories.

use std::path::{Path, PathBuf};

use forgecrew_config::{RepoConfig, SettingsFile};
use forgecrew_domain::environment::{EnvironmentState, Segment};
use forgecrew_domain::ids::{RepoKey, TreeId, short_hash};
use forgecrew_domain::project_commands::ProjectCommands;
use forgecrew_git::gitmodules::http_address;
use forgecrew_git::{Mirror, Remote, RepoError};
use forgecrew_plumbing::blocking;
use forgecrew_store::LogId;

use super::Repositories;
use super::forges::readable_by_all_readers_of;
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

impl Repositories {
    pub(crate) async fn settings_in(
        &self,
        repo: &RepoKey,
        mirror: &Mirror,
        tree: &TreeId,
    ) -> Result<RepoConfig, StepError> {
        Ok(self.written_settings_in(repo, mirror, tree).await?.with_found_commands(self.found_commands(repo).await?))
    }

    /// Those that the setup engineer has found and a maintainer has approved.
    async fn found_commands(&self, repo: &RepoKey) -> Result<Option<ProjectCommands>, StepError> {
        let state = EnvironmentState::fold(self.store.events(&LogId::repo(repo)).await?);
        Ok(state.commands.map(|(commands, _)| commands))
    }

    async fn written_settings_in(
        &self,
        repo: &RepoKey,
        mirror: &Mirror,
        tree: &TreeId,
    ) -> Result<RepoConfig, StepError> {
        let own = own_file(mirror.read(tree, RepoConfig::FILE).map_err(StepError::in_the_code)?);
        if repo.is_local() {
            let folder = PathBuf::from(repo.id.as_str());
            return blocking(move || settings_on_disk(&folder, &own)).await;
        }
        let extends = layered(&[], &own)?.extends;
        let mut shared = Vec::new();
        if extends.is_some() || !self.config.owners.is_empty() {
            let name = self.forges.of(repo)?.repository(&repo.id).await?.name;
            shared.extend(self.config.owner_of(&repo.forge, &name).and_then(|owner| owner.defaults.clone()));
            if let Some(other) = extends.filter(|other| !other.eq_ignore_ascii_case(&name)) {
                shared.push(self.shared_file(repo, &name, mirror, other).await?);
            }
        }
        layered(&shared, &own)
    }

    /// Commands and their output show the settings in this repository's threads.
    /// So the bot signs in only for a repository that all readers of those can read.
    async fn shared_file(
        &self,
        repo: &RepoKey,
        name: &str,
        mirror: &Mirror,
        other: String,
    ) -> Result<SettingsFile, StepError> {
        let forge = self.forges.of(repo)?;
        let read_from = async |remote: Remote| {
            let cache =
                Segment::try_from(short_hash(format!("settings {} {}", remote.url, remote.login.is_some()), 16));
            let mirror = mirror.submodule(&cache.expect("hexadecimal digits make a segment"))?;
            blocking(move || file_on_the_default_branch(&mirror, &remote)).await
        };
        let own_address = forge.remote(&repo.id).await?.url;
        let url = format!("{}{other}.git", own_address.trim_end_matches(&format!("{name}.git")));
        let text = match read_from(Remote { url, login: None }).await {
            Err(error) if error.asks_for_a_login() => {
                // One answer for all cases, so that the thread does not learn which private repositories exist.
                let id = readable_by_all_readers_of(forge, repo, &other).await?.ok_or_else(|| {
                    StepError::in_the_code(format!(
                        "`extends` names `{other}`, which is not known to be readable by the bot and by everyone who can read this \
                         repository. Check its name, and give all of them access to it."
                    ))
                })?;
                read_from(forge.remote(&id).await?).await?
            }
            text => text?,
        };
        as_a_shared_file(&other, text)
    }
}

/// The settings in one revision of a repository on disk.
pub(crate) fn settings_at(folder: &Path, revision: &str) -> Result<RepoConfig, StepError> {
    let commit = forgecrew_git::resolve_in(folder, revision).map_err(StepError::in_the_code)?;
    let text = forgecrew_git::read_in(folder, &commit, RepoConfig::FILE).map_err(StepError::in_the_code)?;
    settings_on_disk(folder, &own_file(text))
}

/// With no forge to ask, shared settings come from a clone beside the checkout, or from beside its `origin` as anybody
/// could fetch them.
pub(crate) fn settings_on_disk(folder: &Path, own: &SettingsFile) -> Result<RepoConfig, StepError> {
    let Some(other) = layered(&[], own)?.extends else { return layered(&[], own) };
    let beside = folder.join("..").join(other.rsplit('/').next().unwrap_or_default());
    let origin = forgecrew_git::origin_of(folder).and_then(|origin| http_address(&origin, None, None));
    let url = match origin.and_then(|origin| origin.join(&format!("/{other}.git")).ok()) {
        Some(url) if !beside.join(".git").exists() => url.to_string(),
        _ => beside.display().to_string(),
    };
    let cache = tempfile::tempdir().map_err(StepError::transient)?;
    let text =
        file_on_the_default_branch(&Mirror::open(cache.path())?, &Remote { url, login: None }).map_err(|error| {
            StepError::in_the_code(format!(
                "`extends` names `{other}`, which cannot be read ({error}). Clone it beside this checkout."
            ))
        })?;
    layered(&[as_a_shared_file(&other, text)?], own)
}

fn file_on_the_default_branch(mirror: &Mirror, remote: &Remote) -> Result<Option<String>, RepoError> {
    mirror.read(&mirror.tree_of(&mirror.fetch(remote, "HEAD")?)?, RepoConfig::FILE)
}

fn as_a_shared_file(repository: &str, text: Option<String>) -> Result<SettingsFile, StepError> {
    let file = RepoConfig::FILE;
    let missing =
        || StepError::in_the_code(format!("`extends` names `{repository}`, whose default branch has no `{file}`."));
    Ok(SettingsFile { place: format!("{file} of {repository}"), text: text.ok_or_else(missing)? })
}

fn own_file(text: Option<String>) -> SettingsFile {
    SettingsFile { place: RepoConfig::FILE.into(), text: text.unwrap_or_default() }
}

fn layered(shared: &[SettingsFile], own: &SettingsFile) -> Result<RepoConfig, StepError> {
    RepoConfig::layered(shared, own).map_err(StepError::in_the_code)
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
