//! Reads a run's base from its repository. Settings and instructions always come from the
//! default branch or, for the gates on a checkout, from the base; never from the code under discussion.

use std::path::Path;

use super::StepError;
use super::instructions::Texts;
use forgecrew_config::{Detected, Devcontainer, Dockerfile, RepoConfig};
use forgecrew_domain::failure::Origin;
use forgecrew_domain::ids::TreeId;
use forgecrew_domain::run::{Base, Head, History};
use forgecrew_git::{Mirror, Remote, RepoError, Span};

pub(super) const CONFIG_FILE: &str = RepoConfig::FILE;

/// Which commit is a run's base.
pub enum Footing {
    DefaultBranch,
    /// The one that the branch policy has work start from.
    WorkBranch,
    /// A pull request's head.
    Head(Head),
    /// Where a pull request left its target branch.
    Before(Head),
    /// The same for a checkout's HEAD, whose target is any revision.
    Checkout(Head),
    /// A round's. And once there is work on a base, a retry keeps it.
    Given(Base, History),
    /// One that is on no branch, and whose own settings count, for a rehearsal.
    Draft(Base),
}

pub(super) struct Found {
    pub base: Base,
    pub trusted: Base,
    pub history: History,
    pub files: Vec<String>,
    pub config: RepoConfig,
    pub detected: Detected,
    pub devcontainer: Option<Devcontainer>,
    /// With the devcontainer's file, if it is that one's.
    pub dockerfile: Option<(Option<String>, Dockerfile)>,
    pub texts: Texts,
}

/// The settings in one revision of a repository on disk.
pub fn settings_at(folder: &Path, revision: &str) -> Result<RepoConfig, StepError> {
    let code = |error: RepoError| StepError::fatal(Origin::Code, error);
    parse(
        forgecrew_git::read_in(folder, &forgecrew_git::resolve_in(folder, revision).map_err(code)?, CONFIG_FILE)
            .map_err(code)?,
    )
}

pub(super) fn config_in(mirror: &Mirror, tree: &TreeId) -> Result<RepoConfig, StepError> {
    parse(mirror.read(tree, CONFIG_FILE).map_err(|error| StepError::fatal(Origin::Code, error))?)
}

fn parse(text: Option<String>) -> Result<RepoConfig, StepError> {
    RepoConfig::parse(&text.unwrap_or_default(), CONFIG_FILE).map_err(|error| StepError::fatal(Origin::Code, error))
}

pub(super) fn read(
    mirror: &Mirror,
    remote: &Remote,
    branch: String,
    default: String,
    from: Footing,
    may_be_empty: bool,
) -> Result<Found, StepError> {
    let base_at = |branch: &str, reference: String, commit| -> Result<Base, StepError> {
        Ok(Base { branch: branch.to_owned(), reference, tree: mirror.tree_of(&commit)?, commit })
    };
    let trusted = if let Footing::Draft(base) = &from {
        base.clone()
    } else if let Footing::Checkout(Head { base, .. }) = &from {
        let commit = forgecrew_git::resolve_in(remote.url.as_ref(), base)?;
        mirror.fetch_commit(remote, &default, &commit)?;
        base_at(base, default, commit)?
    } else {
        match mirror.fetch(remote, &default) {
            Err(RepoError::NoSuchReference { .. }) if may_be_empty => {
                base_at(&branch, String::new(), mirror.void_commit()?)?
            }
            Err(RepoError::NoSuchReference { .. }) => return Err(no_commits(&format!("The branch `{branch}`"))),
            commit => base_at(&branch, default, commit?)?,
        }
    };
    let config = config_in(mirror, &trusted.tree)?;
    let trusted_files = mirror.files(&trusted.tree)?;
    refuse_a_misspelt_config(&trusted_files)?;
    let code = |error: &dyn std::fmt::Display| StepError::fatal(Origin::Code, error);
    config.gates.iter().try_for_each(forgecrew_gates::check_allowances).map_err(|error| code(&error))?;
    let texts = Texts::read(mirror, &trusted.tree, &trusted_files).map_err(|error| code(&error))?;
    let text = |path: &str| mirror.skim(&trusted.tree, path);
    let detected = config.detect(&trusted_files, &text).map_err(|error| code(&error))?;
    let devcontainer = Devcontainer::find(&trusted_files, &text);
    let devcontainers = || Devcontainer::dockerfile(&trusted_files, &text).map(|(file, it)| (Some(file), it));
    let dockerfile = config.dockerfile.clone().map(|it| (None, it)).or_else(devcontainers);

    let before = |Head { reference, base, .. }, span: Option<Span>| -> Result<_, StepError> {
        let span = span.ok_or_else(|| StepError::unrelated(&base))?;
        mirror.fetch_commit(remote, &reference, &span.base)?;
        mirror.fetch_history(remote, &span.history)?;
        Ok((base_at(&base, reference, span.base)?, span.history))
    };
    if let Footing::Head(head) | Footing::Before(head) | Footing::Checkout(head) = &from {
        mirror.fetch_commit(remote, &head.reference, &head.commit)?;
    }
    let work = config.branches.unwrap_or_default().work_branch(&branch);
    let (base, history) = match from {
        Footing::WorkBranch if work != branch => {
            let commit = mirror.fetch_branch(remote, work)?.ok_or_else(|| StepError::no_branch(work))?;
            (base_at(work, format!("refs/heads/{work}"), commit)?, History::default())
        }
        Footing::DefaultBranch | Footing::WorkBranch | Footing::Draft(_) => (trusted.clone(), History::default()),
        Footing::Given(base, history) => {
            mirror.fetch_commit(remote, &base.reference, &base.commit)?;
            (base, history)
        }
        Footing::Head(Head { commit, reference, base, .. }) => (base_at(&base, reference, commit)?, History::default()),
        Footing::Before(head) => {
            let target = match head.base == branch {
                true => trusted.commit.clone(),
                false => mirror.fetch(remote, &format!("refs/heads/{}", head.base))?,
            };
            let span = mirror.span(&target, &head.commit)?;
            before(head, span)?
        }
        Footing::Checkout(head) => {
            let span = forgecrew_git::span_in(remote.url.as_ref(), &trusted.commit, &head.commit)?;
            before(head, span)?
        }
    };
    let files = if base.tree == trusted.tree { trusted_files } else { mirror.files(&base.tree)? };
    Ok(Found { base, trusted, history, files, config, detected, devcontainer, dockerfile, texts })
}

pub(super) fn no_commits(place: &str) -> StepError {
    StepError::fatal(Origin::Code, format!("{place} has no commits yet. Push a first one."))
}

/// Ignoring `.Crew/Config.toml` would drop its rules without a word.
fn refuse_a_misspelt_config(files: &[String]) -> Result<(), StepError> {
    const LOOKALIKES: &str = ".crew/config.yml .crew/config.yaml .crew/config.json .crew/config .crew/config.toml.txt \
                              .crew/crew.toml .crew/forgecrew.toml .crew/settings.toml .crew.toml .forgecrew/config.toml";
    let has_the_real_one = files.iter().any(|path| path == CONFIG_FILE);
    let is_misspelt = |path: &&String| {
        let is_a_lookalike = !has_the_real_one && LOOKALIKES.split(' ').any(|name| path.eq_ignore_ascii_case(name));
        is_a_lookalike || (path.eq_ignore_ascii_case(CONFIG_FILE) && *path != CONFIG_FILE)
    };
    match files.iter().find(is_misspelt) {
        Some(path) => Err(StepError::fatal(
            Origin::Code,
            format!("`{path}` is read only under the name `{CONFIG_FILE}`, and as TOML. Rename it."),
        )),
        None => Ok(()),
    }
}

pub(super) fn detect(mirror: &Mirror, tree: &TreeId, files: &[String]) -> Detected {
    forgecrew_config::detect(files, &|path| mirror.skim(tree, path))
}
