//! Finds what stands against merging a pull request: in the logs of its runs, and on the forge.

use super::look::{Ends, name_of};
use super::{Engine, StepError, load_known};
use forgecrew_config::RepoConfig;
use forgecrew_crew::{Run, checks};
use forgecrew_domain::chore::MergeBlocker;
use forgecrew_domain::gate::{Evidence, GateKind, GateOutcome};
use forgecrew_domain::ids::{CommitId, RunId, ThreadId};
use forgecrew_domain::people::Role;
use forgecrew_domain::run::{Head, RunKind};
use forgecrew_forge::{CiState, ForgeError, Objection, Stack};
use forgecrew_store::Address;

/// How a pull request's head has passed the gates.
pub struct Pass {
    lacks_a_due_review: bool,
    /// The one that the crew opened it for.
    issue: Option<u64>,
}

impl Engine {
    /// Or else the reason for a refusal, which nobody can overrule. The newest run that has judged the head for its target
    /// counts.
    pub(super) async fn pass_of(
        &self,
        pull: &Address,
        head: &Head,
        settings: &RepoConfig,
    ) -> Result<Result<Pass, &'static str>, StepError> {
        let (mut pass, mut author) = (None, None);
        for run in self.gating_runs_in(pull).await? {
            let (judged, has_passed) = match run.start.kind {
                RunKind::Fix => (run.follow.pushed.as_ref(), run.follow.has_passed),
                _ => (run.candidate.as_ref().map(|candidate| &candidate.commit), checks::have_passed(&run)),
            };
            if let Some(prepared) = &run.prepared
                && judged == Some(&head.commit)
                && prepared.base.branch == head.base
            {
                // What moves between permanent branches has had its reviews on the way there.
                let route =
                    prepared.settings.branches.route(&prepared.trusted.branch, head.branch.as_deref(), &head.base);
                let was_skipped = review_of(&run).is_some_and(|review| review.reason == "unasked");
                let lacks_a_due_review = was_skipped && !route.needs_a_merge_commit() && self.models.is_configured();
                pass = has_passed.then(|| Pass { lacks_a_due_review, issue: None });
            }
            if run.published.as_ref().is_some_and(|it| it.pull == pull.thread.number()) && !run.follow.is_theirs {
                author = Some(run);
            }
        }
        let Some(mut pass) = pass else { return Ok(Err("unseen")) };
        if let Some(run) = author {
            let number = pull.thread.number();
            if settings.pulls.independent_approval && self.approver(&run, number, &head.commit).await?.is_none() {
                return Ok(Err("unapproved"));
            }
            if let ThreadId::Issue(issue) = run.start.thread {
                pass.issue = Some(issue);
            }
        }
        Ok(Ok(pass))
    }

    /// `has_the_hold_label` is said of the pull request.
    pub(super) async fn blockers(
        &self,
        pull: &Address,
        head: &Head,
        pass: &Pass,
        has_the_hold_label: bool,
    ) -> Result<Vec<MergeBlocker>, StepError> {
        let (repo, forge, number) = (&pull.repo, self.forge(&pull.repo)?, pull.thread.number());
        let mut found = Vec::new();
        for check in self.own_checks(repo, &head.commit).await? {
            let blocker = match check.state {
                CiState::Passed => continue,
                CiState::Running => MergeBlocker::PendingCheck { name: name_of(&check) },
                CiState::Failed | CiState::Cancelled => MergeBlocker::FailingCheck { name: name_of(&check) },
            };
            if !found.contains(&blocker) {
                found.push(blocker);
            }
        }
        for Objection { by, key } in forge.objectors(&repo.id, number).await? {
            if forge.role(&repo.id, &by).await? >= Role::Developer {
                found.push(MergeBlocker::ChangesRequested { by: by.login, review: key });
            }
        }
        if pass.lacks_a_due_review {
            found.push(MergeBlocker::ReviewNotRun);
        }
        if has_the_hold_label || self.unauthorised_lifter(repo, pull.thread).await?.is_some() {
            found.push(MergeBlocker::Held);
        }
        if let Some(issue) = pass.issue {
            let thread = ThreadId::Issue(issue);
            let is_held = match forge.thread(&repo.id, thread).await {
                Err(ForgeError::NotFound(_)) => false,
                read => read?.held || self.unauthorised_lifter(repo, thread).await?.is_some(),
            };
            found.extend(is_held.then_some(MergeBlocker::IssueHeld { issue }));
        }
        if let Some(Stack { pulls, into }) = forge.stack_below(&repo.id, number).await? {
            found.push(MergeBlocker::Stacked { pulls, into });
        }
        Ok(found)
    }

    /// The run whose reviewer has objected to this pull request, unless one has approved a later commit.
    pub(super) async fn standing_objection(&self, pull: &Address) -> Result<Option<RunId>, StepError> {
        let runs = self.gating_runs_in(pull).await?;
        let has_a_verdict = |run: &&Run| {
            let review = review_of(run).filter(|_| run.start.kind == RunKind::Review);
            review
                .is_some_and(|it| matches!(it.outcome, GateOutcome::Passed | GateOutcome::Warned | GateOutcome::Failed))
        };
        let Some(last) = runs.iter().rfind(has_a_verdict).filter(|run| review_of(run).is_some_and(|it| it.blocks))
        else {
            return Ok(None);
        };
        let Some(refused) = last.candidate.as_ref().map(|candidate| &candidate.commit) else { return Ok(None) };
        // What the crew has pushed on top of it has had a review of the whole change.
        let mirror = self.open_mirror(&pull.repo).await?;
        let mut pushed = runs.iter().filter(|run| run.follow.has_passed).filter_map(|run| run.follow.pushed.as_ref());
        let is_lifted = pushed.any(|commit| commit != refused && mirror.is_within(refused, commit).unwrap_or(false));
        let objected_in = last.start.task.objected_in.as_ref().unwrap_or(&last.start.run);
        Ok((!is_lifted).then(|| objected_in.clone()))
    }

    /// A commit that the target has had and has dropped since, and that this pull request would bring back.
    pub(super) async fn dropped_commit(&self, pull: &Address, ends: &Ends) -> Result<Option<CommitId>, StepError> {
        for run in self.gating_runs_in(pull).await? {
            if let Some(commit) = ends.dropped_among_the_bases_of(&run)? {
                return Ok(Some(commit));
            }
        }
        Ok(None)
    }

    /// Oldest first.
    async fn gating_runs_in(&self, pull: &Address) -> Result<Vec<Run>, StepError> {
        let mut runs = Vec::new();
        for summary in self.store.runs_in(pull).await? {
            if matches!(summary.kind, RunKind::Fix | RunKind::Review) {
                runs.push(load_known(&self.store, &summary.run).await?);
            }
        }
        Ok(runs)
    }
}

fn review_of(run: &Run) -> Option<&Evidence> {
    run.candidate.as_ref()?.evidence.iter().find(|evidence| evidence.kind == GateKind::Review)
}
