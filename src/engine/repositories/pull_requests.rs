//! Reads how a pull request stands: its two ends in git, its checks and its approvals.

use std::collections::BTreeMap;

use forgecrew_crew::Run;
use forgecrew_domain::check::CheckName;
use forgecrew_domain::failure::Origin;
use forgecrew_domain::follow::Checks;
use forgecrew_domain::ids::{CommitId, RepoId, RepoKey};
use forgecrew_domain::people::Role;
use forgecrew_domain::run::Head;
use forgecrew_domain::secrets::withheld;
use forgecrew_domain::text::{Text, headline};
use forgecrew_forge::{CiCheck, CiState, Forge, ForgeError, Thread};
use forgecrew_git::{Mirror, RepoError, Span};
use forgecrew_plumbing::blocking;

use super::Repositories;
use crate::engine::StepError;

const MOST_CHECKS_NAMED: usize = 10;
const LONGEST_NAME_OF_A_CHECK: usize = 80;

/// A pull request's head and its target, as git has them now. A forge's API can lag behind a push.
pub(crate) struct PullEnds {
    pub mirror: Mirror,
    pub head: Head,
    pub target: CommitId,
    pub span: Span,
    pub conflict: bool,
}

impl PullEnds {
    pub(crate) async fn fetch(repositories: &Repositories, repo: &RepoKey, mut head: Head) -> Result<Self, StepError> {
        let mirror = repositories.mirror(repo).await?;
        let remote = repositories.remote(repo).await?;
        blocking(move || {
            match head.branch.as_ref().map(|branch| mirror.fetch_branch(&remote, branch)).transpose()?.flatten() {
                Some(commit) => head.commit = commit,
                None => mirror.fetch_commit(&remote, &head.reference, &head.commit)?,
            }
            let target = mirror.fetch(&remote, &format!("refs/heads/{}", head.base))?;
            let span = mirror.span(&target, &head.commit)?.ok_or_else(|| StepError::unrelated(&head.base))?;
            let conflict = span.base != target && mirror.conflict(&head.commit, &target)?;
            Ok(Self { mirror, head, target, span, conflict })
        })
        .await
    }

    pub(crate) fn is_behind(&self) -> bool {
        self.span.base != self.target
    }

    /// A commit of the target that one of these runs has worked on, that the target has dropped since,
    /// and that the head holds.
    pub(crate) fn dropped_commit(&self, runs: &[Run]) -> Result<Option<CommitId>, RepoError> {
        let Self { mirror, head, target, .. } = self;
        let bases = runs.iter().filter_map(Run::change).flat_map(|change| &change.bases);
        for (_, base) in bases.filter(|(branch, _)| *branch == head.base) {
            if mirror.has_commit(base) && !mirror.is_within(base, target)? && mirror.is_within(base, &head.commit)? {
                return Ok(Some(base.clone()));
            }
        }
        Ok(None)
    }
}

/// For a thread that is known to be a pull request.
pub(crate) fn head_of(thread: &Thread) -> Result<Head, StepError> {
    thread.head.clone().ok_or_else(|| StepError::fatal(Origin::Infra, "The forge shows a pull request with no head."))
}

/// The checks of the repository's own CI, without the crew's.
pub(crate) async fn own_checks(
    forge: &dyn Forge,
    repo: &RepoId,
    commit: &CommitId,
) -> Result<Vec<CiCheck>, ForgeError> {
    let mut checks = forge.checks(repo, commit).await?;
    checks.retain(|check| !CheckName::is_ours(&check.name));
    Ok(checks)
}

/// A failure counts once all checks have ended, so that one round answers them all.
pub(crate) async fn state_of_the_checks(
    forge: &dyn Forge,
    repo: &RepoId,
    ends: &PullEnds,
) -> Result<Checks, ForgeError> {
    let all = own_checks(forge, repo, &ends.head.commit).await?;
    let any_is = |state| all.iter().any(|check| check.state == state);
    if any_is(CiState::Running) {
        return Ok(Checks::Open);
    }
    if !any_is(CiState::Failed) {
        return Ok(if any_is(CiState::Passed) && !any_is(CiState::Cancelled) { Checks::Passed } else { Checks::Open });
    }
    let mut on_the_base = own_checks(forge, repo, &ends.target).await?;
    if ends.span.base != ends.target {
        on_the_base.extend(own_checks(forge, repo, &ends.span.base).await?);
    }
    let is_inherited =
        |check: &&CiCheck| on_the_base.iter().any(|base| base.name == check.name && base.state == check.state);
    let (inherited, own) = all.iter().filter(|check| check.state == CiState::Failed).partition(is_inherited);
    Ok(Checks::Failed { own: names_of(own), inherited: names_of(inherited) })
}

fn names_of(checks: Vec<&CiCheck>) -> Vec<Text> {
    let mut names: Vec<_> = checks.into_iter().take(MOST_CHECKS_NAMED).map(name_of_check).collect();
    names.dedup();
    names
}

pub(crate) fn name_of_check(check: &CiCheck) -> Text {
    headline(&withheld(&check.name), LONGEST_NAME_OF_A_CHECK).into()
}

/// Someone with write access who approves this commit, and who has not written `/crew fix` for it.
pub(crate) async fn independent_approver(
    forge: &dyn Forge,
    run: &Run,
    pull: u64,
    head: &CommitId,
) -> Result<Option<String>, ForgeError> {
    let repo = &run.start.repo.id;
    let commanders: Vec<_> =
        run.fix().into_iter().flat_map(|fix| &fix.rounds.commanders).chain([&run.start.requester.login]).collect();
    let verdicts =
        forge.reviews(repo, pull).await?.into_iter().filter(|review| review.approved || review.wants_changes);
    let last_by_author: BTreeMap<_, _> = verdicts.map(|review| (review.author.id.clone(), review)).collect();
    for review in last_by_author.into_values().filter(|review| review.approved && review.commit.as_ref() == Some(head))
    {
        let is_independent = !forge.is_bot(&review.author).await? && !commanders.contains(&&review.author.login);
        if is_independent && forge.role(repo, &review.author).await? >= Role::Developer {
            return Ok(Some(review.author.login));
        }
    }
    Ok(None)
}
