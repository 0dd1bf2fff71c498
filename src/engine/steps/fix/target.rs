//! Reads a fix's target just before a push, so that its pull request holds only the commit that was shown.

use forgecrew_crew::event::{FixEvent, LifecycleEvent};
use forgecrew_domain::follow::{CarriedWork, FollowUpReason, TargetChange};
use forgecrew_domain::ids::CommitId;
use forgecrew_domain::run::{Base, Prepared};
use forgecrew_git::{Mirror, RepoError};
use forgecrew_plumbing::blocking;

use crate::engine::StepError;
use crate::engine::steps::prepare::prepare;
use crate::engine::steps::{Outcome, StepContext};

const WORKFLOWS: &str = ".github/workflows";

/// What has to happen in place of the push to `branch`, if the target is no longer what the commit was made for.
pub(super) async fn follow_the_target(
    step: &mut StepContext<'_>,
    mirror: &Mirror,
    branch: &str,
) -> Result<Option<Outcome>, StepError> {
    let StepContext { engine, run, prepared, .. } = *step;
    let repo = &run.start.repo;
    let old_base = &prepared.base;
    if repo.is_local() || old_base.reference.is_empty() {
        return Ok(None);
    }
    let branches = engine.repositories.branches(repo).await?;
    let commit = &step.candidate()?.commit;
    // A round must not push on top of, or bring along, commits that the target has dropped since it began.
    if let Some(round) = run.round() {
        let has_kept_the_base = match branches.tip(&round.head.base).await? {
            Some(tip) => mirror.is_within(&old_base.commit, &tip)?,
            None => false,
        };
        if has_kept_the_base || branches.tip(branch).await?.as_ref() == Some(commit) {
            return Ok(None);
        }
        return Ok(Some(Outcome::of(FixEvent::FollowUpRequested(FollowUpReason::Overtaken))));
    }

    if let Some(tip) = branches.tip(&old_base.branch).await?
        && change_between(mirror, old_base, &tip)?.is_none()
    {
        return Ok(None);
    }
    // The pull request was opened just before a crash.
    if step.forge()?.find_pull(&repo.id, branch).await?.is_some() {
        return Ok(None);
    }
    let new = prepare(engine, run, run.base_of_new_work()).await?;
    let Some(cause) = change_between(mirror, old_base, &new.base.commit)? else {
        // The branch has another name, and the commit stands as it was approved.
        let base = Base { branch: new.base.branch, reference: new.base.reference, ..old_base.clone() };
        let renamed = Prepared { base, trusted: new.trusted, ..prepared.clone() };
        return Ok(Some(Outcome::of(LifecycleEvent::Prepared(renamed.into()))));
    };

    let leaves_a_branch = branches.tip(branch).await?.is_some();
    let mirror = mirror.clone();
    let from = old_base.tree.clone();
    let work = mirror.tree_of(commit)?;
    blocking(move || {
        let merged = mirror.carry(&from, &work, &new.base.tree, ["your work", &new.base.branch])?;
        let pack = mirror.pack_beyond(&merged.tree, &new.base.tree)?;
        let carried = CarriedWork { cause, tree: merged.tree, conflicts: merged.conflicts, leaves_a_branch };
        Ok(Some(
            Outcome::of(FixEvent::Carried(carried)).and(LifecycleEvent::Prepared(new.into())).with_packs(vec![pack]),
        ))
    })
    .await
}

/// `None` if a commit on `base` can go to a branch that is now at `tip`.
fn change_between(mirror: &Mirror, base: &Base, tip: &CommitId) -> Result<Option<TargetChange>, RepoError> {
    if !mirror.is_within(&base.commit, tip)? {
        return Ok(Some(TargetChange::Rewritten));
    }
    let have_workflows_changed = mirror.differ_at(WORKFLOWS, &base.tree, &mirror.tree_of(tip)?)?;
    Ok(if have_workflows_changed { Some(TargetChange::Workflows) } else { None })
}
