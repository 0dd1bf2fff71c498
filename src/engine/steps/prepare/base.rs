//! Reads a run's base from its repository. Settings and instructions always come from the default branch or, for the
//! gates on a checkout, from the base; never from the code under discussion.

use forgecrew_config::{Detected, Devcontainer, Dockerfile, RepoConfig};
use forgecrew_crew::run::preparation::BaseSelector;
use forgecrew_domain::branches::BranchPolicy;
use forgecrew_domain::ids::CommitId;
use forgecrew_domain::run::{Base, Head, History};
use forgecrew_git::{Mirror, Remote, RepoError, Span};

use super::instructions::Texts;
use crate::engine::StepError;
use crate::engine::repositories::settings::refuse_misspelt_settings;

/// Where the default branch is.
#[derive(Clone)]
pub(super) struct Location {
    pub mirror: Mirror,
    pub remote: Remote,
    pub branch: String,
    pub reference: String,
    /// The branch need not have a commit yet.
    pub may_be_empty: bool,
}

/// A repository as a run finds it.
pub(super) struct Snapshot {
    pub base: Base,
    /// Where the settings and the instructions were read.
    pub trusted: Base,
    pub history: History,
    /// The base's files.
    pub files: Vec<String>,
    pub config: RepoConfig,
    pub detected: Detected,
    pub devcontainer: Option<Devcontainer>,
    /// With the devcontainer's file, if that has named it.
    pub dockerfile: Option<(Option<String>, Dockerfile)>,
    pub texts: Texts,
}

impl Location {
    /// This blocks.
    pub(super) fn read(
        &self,
        selector: BaseSelector,
        trusted: Base,
        config: RepoConfig,
    ) -> Result<Snapshot, StepError> {
        let mirror = &self.mirror;
        let trusted_files = mirror.files(&trusted.tree)?;
        refuse_misspelt_settings(&trusted_files)?;
        config.gates.iter().try_for_each(forgecrew_gates::check_allowances).map_err(StepError::in_the_code)?;
        let texts = Texts::read(mirror, &trusted.tree, &trusted_files).map_err(StepError::in_the_code)?;

        let text_of = |path: &str| mirror.skim(&trusted.tree, path);
        let detected = config.detect(&trusted_files, &text_of).map_err(StepError::in_the_code)?;
        let devcontainer = Devcontainer::find(&trusted_files, &text_of);
        let dockerfile = match &config.dockerfile {
            Some(dockerfile) => Some((None, dockerfile.clone())),
            None => {
                Devcontainer::dockerfile(&trusted_files, &text_of).map(|(file, dockerfile)| (Some(file), dockerfile))
            }
        };

        let (base, history) = self.base(selector, &trusted, config.branches.unwrap_or_default())?;
        let files = if base.tree == trusted.tree { trusted_files } else { mirror.files(&base.tree)? };
        Ok(Snapshot { base, trusted, history, files, config, detected, devcontainer, dockerfile, texts })
    }

    /// Where the settings are to be read. This blocks.
    pub(super) fn trusted_base(&self, selector: &BaseSelector) -> Result<Base, StepError> {
        let Self { mirror, remote, branch, reference, may_be_empty } = self;
        match selector {
            BaseSelector::Draft(base) => Ok(base.clone()),
            BaseSelector::ForkPointOfACheckout(head) => {
                let commit = forgecrew_git::resolve_in(remote.url.as_ref(), &head.base)?;
                mirror.fetch_commit(remote, reference, &commit)?;
                self.base_at(&head.base, reference, commit)
            }
            _ => match mirror.fetch(remote, reference) {
                Err(RepoError::NoSuchReference { .. }) if *may_be_empty => {
                    self.base_at(branch, "", mirror.void_commit()?)
                }
                Err(RepoError::NoSuchReference { .. }) => Err(no_commits(&format!("The branch `{branch}`"))),
                commit => self.base_at(branch, reference, commit?),
            },
        }
    }

    fn base(&self, selector: BaseSelector, trusted: &Base, policy: BranchPolicy) -> Result<(Base, History), StepError> {
        let Self { mirror, remote, branch, .. } = self;
        if let BaseSelector::Head(head) | BaseSelector::ForkPoint(head) | BaseSelector::ForkPointOfACheckout(head) =
            &selector
        {
            mirror.fetch_commit(remote, &head.reference, &head.commit)?;
        }
        let work_branch = policy.work_branch(branch);
        match selector {
            BaseSelector::WorkBranch if work_branch != branch => {
                let commit =
                    mirror.fetch_branch(remote, work_branch)?.ok_or_else(|| StepError::no_branch(work_branch))?;
                Ok((self.base_at(work_branch, &format!("refs/heads/{work_branch}"), commit)?, History::default()))
            }
            BaseSelector::Branch(name) => {
                let gone = || StepError::in_the_code(format!("There is no branch `{name}`, which `base=` has named."));
                let commit = mirror.fetch_branch(remote, &name)?.ok_or_else(gone)?;
                Ok((self.base_at(&name, &format!("refs/heads/{name}"), commit)?, History::default()))
            }
            BaseSelector::DefaultBranch | BaseSelector::WorkBranch | BaseSelector::Draft(_) => {
                Ok((trusted.clone(), History::default()))
            }
            BaseSelector::Given(base, history) => {
                mirror.fetch_commit(remote, &base.reference, &base.commit)?;
                Ok((base, history))
            }
            BaseSelector::Head(head) => {
                Ok((self.base_at(&head.base, &head.reference, head.commit)?, History::default()))
            }
            BaseSelector::ForkPoint(head) => {
                let target = if head.base == *branch {
                    trusted.commit.clone()
                } else {
                    mirror.fetch(remote, &format!("refs/heads/{}", head.base))?
                };
                self.fork_point(&head, mirror.span(&target, &head.commit)?)
            }
            BaseSelector::ForkPointOfACheckout(head) => {
                self.fork_point(&head, forgecrew_git::span_in(remote.url.as_ref(), &trusted.commit, &head.commit)?)
            }
        }
    }

    fn fork_point(&self, head: &Head, span: Option<Span>) -> Result<(Base, History), StepError> {
        let span = span.ok_or_else(|| StepError::unrelated(&head.base))?;
        self.mirror.fetch_commit(&self.remote, &head.reference, &span.base)?;
        self.mirror.fetch_history(&self.remote, &span.history)?;
        Ok((self.base_at(&head.base, &head.reference, span.base)?, span.history))
    }

    fn base_at(&self, branch: &str, reference: &str, commit: CommitId) -> Result<Base, StepError> {
        Ok(Base { branch: branch.into(), reference: reference.into(), tree: self.mirror.tree_of(&commit)?, commit })
    }
}

pub(super) fn no_commits(place: &str) -> StepError {
    StepError::in_the_code(format!("{place} has no commits yet. Push a first one."))
}
