//! What the logs of a pull request's runs say about merging it.

use forgecrew_domain::branches::{MergeMethod, Route};
use forgecrew_domain::gate::{Evidence, GateKind, GateOutcome};
use forgecrew_domain::ids::{CommitId, RunId, ThreadId};
use forgecrew_domain::run::{Head, RunKind};
use serde::Serialize;

use crate::Run;
use crate::gating::{checks, evidence};

/// Why a pull request is not merged. Nobody can overrule these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum MergeRefusal {
    #[serde(rename = "no_pull")]
    NotAPullRequest,
    Draft,
    Conflict,
    /// It would bring back a commit that the target has dropped.
    #[serde(rename = "rewritten")]
    TargetRewritten,
    #[serde(rename = "keeps_moving")]
    TargetKeepsMoving,
    Busy,
    /// Someone's words may be an objection, and the guide takes too long to read them.
    StillReading,
    #[serde(rename = "unseen")]
    GatesNotPassed,
    #[serde(rename = "unseen_yet")]
    GatesRunning,
    Unapproved,
    WrongBranch,
    NeedsAMergeCommit,
    #[serde(rename = "moved")]
    HeadMoved,
    #[serde(rename = "may_not")]
    NotAllowed,
    #[serde(rename = "refused")]
    RefusedByTheForge,
}

/// How a pull request's head has passed the gates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pass {
    /// Nobody asked for the review, so no model has read the change.
    pub skipped_the_review: bool,
    /// The issue that the crew opened the pull request for.
    pub issue: Option<u64>,
}

/// A request to merge, with what was found on the forge.
pub struct MergeRequest {
    pub is_draft: bool,
    pub route: Route,
    pub method: Option<MergeMethod>,
    pub holds_a_dropped_commit: bool,
    /// A fix or a review of the pull request is under way.
    pub is_busy: bool,
    pub pass: Result<Pass, MergeRefusal>,
}

impl MergeRequest {
    pub fn judge(&self) -> Result<Pass, MergeRefusal> {
        if self.is_draft {
            return Err(MergeRefusal::Draft);
        }
        if self.route == Route::Wrong {
            return Err(MergeRefusal::WrongBranch);
        }
        if self.route.needs_a_merge_commit() && self.method.is_some_and(|method| method != MergeMethod::Merge) {
            return Err(MergeRefusal::NeedsAMergeCommit);
        }
        if self.holds_a_dropped_commit {
            return Err(MergeRefusal::TargetRewritten);
        }
        if self.is_busy && self.pass == Err(MergeRefusal::GatesNotPassed) {
            return Err(MergeRefusal::GatesRunning);
        }
        if self.is_busy {
            return Err(MergeRefusal::Busy);
        }
        self.pass
    }
}

/// `None` unless the newest run that has judged the head, for its target, has passed it.
/// The oldest run has to come first.
pub fn pass_of(runs: &[Run], pull: u64, head: &Head) -> Option<Pass> {
    let run = runs.iter().rfind(|run| has_judged(run, head))?;
    let has_passed = run.fix().map_or_else(|| checks::have_passed(run), |fix| fix.pull_request.has_passed);
    if !has_passed {
        return None;
    }
    let prepared = run.prepared.as_ref()?;
    let route = prepared.settings.branches.route(&prepared.trusted.branch, head.branch.as_deref(), &head.base);
    let was_skipped = review_of(run).is_some_and(evidence::has_reason::<crate::gating::messages::NobodyAsked>);
    let issue = match opener_of(runs, pull).map(|run| run.start.thread) {
        Some(ThreadId::Issue(issue)) => Some(issue),
        Some(ThreadId::Pull(_)) | None => None,
    };
    // What moves between permanent branches has had its reviews on the way there.
    Some(Pass { skipped_the_review: was_skipped && !route.needs_a_merge_commit(), issue })
}

/// The run whose own pull request this is.
pub fn opener_of(runs: &[Run], pull: u64) -> Option<&Run> {
    runs.iter().rfind(|run| {
        run.published().is_some_and(|published| published.pull == pull)
            && run.fix().is_some_and(|fix| !fix.pull_request.is_theirs)
    })
}

/// A reviewer's verdict against a commit.
pub struct Objection<'a> {
    pub commit: &'a CommitId,
    pub run: &'a RunId,
}

/// `None` unless the newest review that gave a verdict has objected.
pub fn last_objection(runs: &[Run]) -> Option<Objection<'_>> {
    let has_a_verdict = |run: &&Run| {
        let is_a_verdict = |review: &Evidence| {
            matches!(review.outcome, GateOutcome::Passed | GateOutcome::Warned | GateOutcome::Failed)
        };
        run.start.kind == RunKind::Review && review_of(run).is_some_and(is_a_verdict)
    };
    let last = runs.iter().rfind(has_a_verdict)?;
    if !review_of(last)?.blocks {
        return None;
    }
    Some(Objection {
        commit: &last.candidate()?.commit,
        run: last.start.task.objected_in.as_ref().unwrap_or(&last.start.run),
    })
}

/// Each of these has had a review of the whole change.
pub fn commits_that_the_crew_passed(runs: &[Run]) -> impl Iterator<Item = &CommitId> {
    let pull_requests = runs.iter().filter_map(|run| Some(&run.fix()?.pull_request));
    pull_requests.filter(|pull_request| pull_request.has_passed).filter_map(|pull_request| pull_request.pushed.as_ref())
}

fn has_judged(run: &Run, head: &Head) -> bool {
    let judged = match run.fix() {
        Some(fix) => fix.pull_request.pushed.as_ref(),
        None => run.candidate().map(|candidate| &candidate.commit),
    };
    judged == Some(&head.commit) && run.prepared.as_ref().is_some_and(|prepared| prepared.base.branch == head.base)
}

fn review_of(run: &Run) -> Option<&Evidence> {
    run.candidate()?.evidence.iter().find(|evidence| evidence.kind == GateKind::Review)
}
