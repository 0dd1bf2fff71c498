//! Looks at a fix's target just before its first push, so that its pull request holds only the commit that was shown.

use super::footing::Footing;
use super::tasks::{Outcome, needs};
use super::{Engine, StepError, blocking};
use forgecrew_crew::Run;
use forgecrew_domain::event::Event;
use forgecrew_domain::follow::{CarriedWork, FollowUpReason, Round, TargetChange};
use forgecrew_domain::ids::CommitId;
use forgecrew_domain::run::{Base, Prepared};
use forgecrew_git::Mirror;

const WORKFLOWS: &str = ".github/workflows";

impl Engine {
    /// What has to happen in place of the push to `branch`, if the target is no longer what the commit was made for.
    pub(super) async fn follow_the_target(
        &self,
        run: &Run,
        prepared: &Prepared,
        mirror: &Mirror,
        branch: &str,
    ) -> Result<Option<Outcome>, StepError> {
        let (repo, old) = (&run.start.repo, &prepared.base);
        if repo.is_local() || old.reference.is_empty() {
            return Ok(None);
        }
        if let Some(round) = &run.follow.round {
            return self.follow_in_a_round(run, round, mirror, branch).await;
        }
        let git = self.git(repo).await?;
        if let Some(tip) = git.tip(&old.branch).await?
            && change_between(mirror, old, &tip)?.is_none()
        {
            return Ok(None);
        }
        // It was opened just before a crash.
        if self.forge(repo)?.find_pull(&repo.id, branch).await?.is_some() {
            return Ok(None);
        }

        let footing = if run.start.task.hotfix { Footing::DefaultBranch } else { Footing::WorkBranch };
        let new = self.prepare_on(run, Some(footing)).await?;
        let Some(cause) = change_between(mirror, old, &new.base.commit)? else {
            // The branch has another name, and the commit stands as it was approved.
            let base = Base { branch: new.base.branch, reference: new.base.reference, ..old.clone() };
            let renamed = Prepared { base, trusted: new.trusted, ..prepared.clone() };
            return Ok(Some(Event::Prepared(renamed.into()).into()));
        };

        let leaves_a_branch = git.tip(branch).await?.is_some();
        let (mirror, from, onto) = (mirror.clone(), old.tree.clone(), new.base.clone());
        let work = mirror.tree_of(&needs(run.candidate.as_ref())?.commit)?;
        let (merged, pack) = blocking(move || {
            let merged = mirror.carry(&from, &work, &onto.tree, ["your work", &onto.branch])?;
            mirror.pack_beyond(&merged.tree, &onto.tree).map(|pack| (merged, pack))
        })
        .await?;
        let carried = CarriedWork { cause, tree: merged.tree, conflicts: merged.conflicts, leaves_a_branch };
        Ok(Some(Outcome { events: vec![Event::Carried(carried), Event::Prepared(new.into())], packs: vec![pack] }))
    }

    /// A round must not push on top of, or bring along, commits that the target has dropped since it began.
    async fn follow_in_a_round(
        &self,
        run: &Run,
        round: &Round,
        mirror: &Mirror,
        branch: &str,
    ) -> Result<Option<Outcome>, StepError> {
        let (git, base) = (self.git(&run.start.repo).await?, &needs(run.prepared.as_ref())?.base.commit);
        let is_still_there = match git.tip(&round.head.base).await? {
            Some(tip) => mirror.is_within(base, &tip)?,
            None => false,
        };
        if is_still_there || git.tip(branch).await?.as_ref() == run.candidate.as_ref().map(|it| &it.commit) {
            return Ok(None);
        }
        Ok(Some(Event::FollowUpRequested(FollowUpReason::Overtaken).into()))
    }
}

/// `None` if a commit on `base` can go to a branch that is now at `tip`.
fn change_between(mirror: &Mirror, base: &Base, tip: &CommitId) -> forgecrew_git::Result<Option<TargetChange>> {
    if !mirror.is_within(&base.commit, tip)? {
        return Ok(Some(TargetChange::Rewritten));
    }
    Ok(mirror.differ_at(WORKFLOWS, &base.tree, &mirror.tree_of(tip)?)?.then_some(TargetChange::Workflows))
}
