//! The part of a run's state that only a fix has.

use std::collections::{BTreeMap, BTreeSet};

use forgecrew_domain::change::FileChange;
use forgecrew_domain::check::CheckName;
use forgecrew_domain::event::Rejection;
use forgecrew_domain::follow::{CarriedWork, Conclusion, FollowUpReason, Openness, PullRequestStatus, Round};
use forgecrew_domain::ids::{CommentId, CommitId, TreeId};
use forgecrew_domain::plan::{Criterion, INFRASTRUCTURE, Stack, Walk};
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::{Ending, RunStart, UserComment};
use forgecrew_domain::text::Text;
use forgecrew_domain::thread_context::EarlierFinding;
use serde::Serialize;

use super::description::Account;
use crate::Run;
use crate::agent::Conversation;
use crate::flows::FlowState;
use crate::gating::{Candidate, Change};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FixState {
    pub change: Change,
    pub draft: Draft,
    pub corrections: Corrections,
    pub pull_request: PullRequest,
    pub rounds: Rounds,
    /// Its epic's stack, if that has grown since the run began.
    pub(super) newer_stack: Option<Stack>,
}

/// The developer's work at hand, until it is pushed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Draft {
    pub developer: Option<Conversation>,
    /// The base, with the files that the run's plan gave.
    pub seed: Option<TreeId>,
    /// Why those files were sent back, for a developer that has yet to start.
    pub pending_feedback: Option<Text>,
    /// The developer's copy of the pull request template.
    pub template: Text,
    /// What the developer now says of the whole change, in a round.
    pub description: Option<Text>,
    /// Why the issue needs no change, if the run has ended with that.
    pub conclusion: Option<Conclusion>,
    /// What the acceptance tester has last reported.
    pub walk: Option<Walk>,
    pub(super) taken: TakenFromTheReport,
    /// Why the run had stopped, while its work is offered unfinished.
    pub salvaging: Option<Text>,
    /// Why the work is not on the base that it began on.
    pub carried: Option<CarriedWork>,
    /// The developer has yet to hear of the conflicts that carrying it has brought.
    pub(super) has_conflicts_to_tell: bool,
    /// The work has been pushed or handed in to its plan, or needed no commit.
    pub is_delivered: bool,
    /// The developer's words, where it needed none.
    pub left_as_it_is: Option<Text>,
}

/// The parts of the developer's open `report_done` that have been recorded.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct TakenFromTheReport {
    pub description: bool,
    pub template: bool,
    pub replies: bool,
}

/// What gates and people have found wrong with the work.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Corrections {
    pub rejections: Vec<Rejection>,
    /// How many of them came before the last retry or round, and so no longer count against the cap.
    pub(super) rejections_before_retry: usize,
    pub(super) rejections_before_round: usize,
    /// Why people did not let the work be published.
    pub sent_back: Vec<UserComment>,
    /// What people asked for on its pull request.
    pub asked_for: Vec<UserComment>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PullRequest {
    pub published: Option<Published>,
    pub(super) account: Option<Account>,
    /// What the gates found on the last commit that the run pushed.
    pub(crate) findings: Vec<EarlierFinding>,
    /// The earlier findings that the gates have judged again on one of its commits.
    pub(crate) findings_judged_again: Vec<EarlierFinding>,
    /// The last commit that the run pushed.
    pub pushed: Option<CommitId>,
    /// The last commit that it was allowed to push, and so may have.
    pub released: Option<CommitId>,
    /// Both of the crew's checks had passed on the commit that it pushed.
    pub has_passed: bool,
    /// The run goes on watching it. One in a repository on disk is not watched.
    pub(super) is_followed: bool,
    /// A person opened it.
    pub is_theirs: bool,
    /// It is to be marked ready when its checks pass.
    pub is_draft: bool,
    pub(super) grant: Grant,
    /// How many of the run's branches hold a commit that it has since dropped.
    pub(super) branches_left: u32,
    /// As it was last polled. A push or a round makes that outdated.
    pub status: Option<PullRequestStatus>,
    pub(super) approver: Option<String>,
    pub(crate) approvals_lost: u32,
}

/// A person's leave for the run to push more commits with no card.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Grant {
    pub is_given: bool,
    /// Someone has denied a push since the last one, so the next takes a card whatever was granted.
    pub is_suspended: bool,
    /// Someone may want the work at hand to wait, so not even autopilot pushes it.
    pub is_approval_demanded: bool,
    /// The work at hand began in a round that no person asked for.
    pub has_unasked_work: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Published {
    pub branch: String,
    pub pull: u64,
    pub url: Option<String>,
}

/// Further commits on a pull request, each in answer to people, checks or a conflict.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rounds {
    /// The reasons that no round has taken up.
    pub reasons: Vec<FollowUpReason>,
    /// Set after a person's stop, with the reasons that waited then.
    pub stopped: Option<Vec<FollowUpReason>>,
    /// One of the reasons has come since the run last stopped.
    pub(crate) has_new_reasons: bool,
    /// The pull request has to be read before any work.
    pub(super) must_gather: bool,
    /// The run was reopened, and no round has come of that yet.
    pub(crate) is_quiet: bool,
    pub current: Option<Round>,
    pub(super) progress: RoundProgress,
    /// The developer's answers to the round's discussions, by their number.
    pub(super) replies: BTreeMap<usize, Text>,
    /// The comments on lines that it has replied to. A reply may not be on the forge yet.
    pub answered: Vec<CommentId>,
    /// How many of the thread's comments the developer had read when its work was last delivered.
    pub(super) comments_dealt_with: usize,
    /// How often people have asked for more work.
    pub requests_made: usize,
    /// Whoever last asked for more work.
    pub(super) asker: Option<String>,
    /// All who have done so with a command. A reviewer who asked for changes may still approve them.
    pub commanders: Vec<String>,
    pub(super) unasked: UnaskedRounds,
}

/// What has happened to the work of the round at hand.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct RoundProgress {
    /// The developer has been told of the round.
    pub is_briefed: bool,
    /// The work has been sent back, so even a plain merge of the target needs the developer.
    pub was_sent_back: bool,
    /// Someone has retried the work, and so wants what people have written to be read.
    pub was_retried: bool,
}

/// The rounds that checks and conflicts have called for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct UnaskedRounds {
    /// The last commit whose failing checks were taken up.
    pub last_commit_mended: Option<CommitId>,
    /// How many of each kind there have been since a person last asked for one.
    pub for_checks: u32,
    pub for_conflicts: u32,
}

impl FixState {
    /// What people have asked for on the pull request, and is neither done nor stopped.
    pub(super) fn undone_requests(&self) -> Vec<&FollowUpReason> {
        let waiting = self.round_to_finish().into_iter().flat_map(|round| &round.reasons).chain(&self.rounds.reasons);
        waiting.filter(|reason| reason.asker().is_some()).collect()
    }

    /// Those whose comments, on lines for the most part, wait for a round that has not begun.
    pub(super) fn writers_of_unread_comments(&self) -> BTreeSet<&str> {
        let waiting = self.rounds.stopped.iter().flatten().chain(&self.rounds.reasons);
        waiting.filter(|reason| reason.only_points_to_comments()).filter_map(FollowUpReason::asker).collect()
    }

    /// Whether a person's request waits while failing checks are mended, which nobody has asked for.
    pub(super) fn has_a_request_behind_a_round_for_checks(&self) -> bool {
        let is_for_checks = |reason: &FollowUpReason| matches!(reason, FollowUpReason::Checks { .. });
        let mends_checks_unasked = |round: &Round| !round.was_asked_for() && round.reasons.iter().any(is_for_checks);
        self.rounds.current.as_ref().is_some_and(mends_checks_unasked)
            && self.rounds.reasons.iter().any(|reason| matches!(reason, FollowUpReason::Asked { .. }))
    }

    /// The round that is neither delivered nor stopped by a person.
    pub(super) fn round_to_finish(&self) -> Option<&Round> {
        if self.draft.is_delivered || self.rounds.stopped.is_some() { None } else { self.rounds.current.as_ref() }
    }

    pub(crate) fn new(start: &RunStart) -> Self {
        let mut state = Self::default();
        // On a pull request, the task itself is the first round.
        if start.task.head.is_some() {
            let by = start.requester.login.clone();
            state.rounds.reasons.push(FollowUpReason::Asked { by, text: Text::default(), by_review: false });
            state.rounds.must_gather = true;
        }
        state
    }

    /// Whether the round's commit is git's own merge, with no agent's work in it.
    pub(super) fn is_updating_alone(&self) -> bool {
        self.rounds.current.as_ref().is_some_and(Round::is_only_an_update) && !self.rounds.progress.was_sent_back
    }
}

impl Corrections {
    pub(crate) fn has_been_rejected_by(&self, gate: &str) -> bool {
        self.rejections.iter().any(|rejection| rejection.gate.as_deref() == Some(gate))
    }

    pub(super) fn count_against_the_cap(&self, check: CheckName) -> usize {
        self.rejections[self.rejections_before_retry..].iter().filter(|rejection| rejection.check == check).count()
    }
}

impl Run {
    pub fn fix(&self) -> Option<&FixState> {
        let FlowState::Fix(state) = &self.flow else { return None };
        Some(state)
    }

    pub fn published(&self) -> Option<&Published> {
        self.fix()?.pull_request.published.as_ref()
    }

    pub fn round(&self) -> Option<&Round> {
        self.fix()?.rounds.current.as_ref()
    }

    pub fn conclusion(&self) -> Option<Conclusion> {
        self.fix()?.draft.conclusion
    }

    pub fn needs_more_from_the_reporter(&self) -> bool {
        self.conclusion() == Some(Conclusion::NeedsMoreFromTheReporter)
    }

    /// In a round that nobody has asked for.
    pub(crate) fn holds_new_comments_back(&self) -> bool {
        let is_unasked = self.round().is_some_and(|round| !round.was_asked_for());
        is_unasked && self.fix().is_some_and(|fix| !fix.rounds.progress.was_retried)
    }

    /// Whether people have written anything that its developer has not been shown, held back or not.
    pub fn has_comments_to_read(&self) -> bool {
        self.lead().map_or(0, |lead| lead.comments_read) < self.thread.comments.len()
    }

    /// An answer to the reviewer's question may say more than that agent can act on, and the developer
    /// does not read it.
    pub(super) fn may_have_been_asked_to_wait(&self) -> bool {
        let Some(fix) = self.fix() else { return false };
        let read = fix.draft.developer.as_ref().map_or(0, |developer| developer.comments_read);
        fix.pull_request.grant.is_approval_demanded
            || self.comments_for_agents()[read..].iter().any(|comment| comment.answers.is_some())
            || self.stack_to_publish().is_some_and(|stack| stack.commits.iter().any(|it| it.was_asked_to_wait))
    }

    /// The agent that changes the files.
    pub fn author(&self) -> Agent {
        match &self.start.assignment {
            Some(assignment) if assignment.job == INFRASTRUCTURE => Agent::InfraEngineer,
            Some(assignment) if assignment.is_an_acceptance() => Agent::AcceptanceTester,
            _ => Agent::Developer,
        }
    }

    /// The acceptance criteria that it walks or publishes, each with what has last been found.
    pub fn criteria(&self) -> Vec<Criterion> {
        let given = self.start.assignment.as_ref().map_or(&[][..], |assignment| &assignment.criteria);
        match self.fix().and_then(|fix| fix.draft.walk.as_ref()) {
            Some(walk) => walk.applied_to(given),
            None => given.to_vec(),
        }
    }

    /// Whoever asked for the work at hand.
    pub fn asker(&self) -> &str {
        self.fix().and_then(|fix| fix.rounds.asker.as_ref()).unwrap_or(&self.start.requester.login)
    }

    /// Whether its work is files that its plan gave, which no agent has touched.
    pub fn uses_plan_files(&self) -> bool {
        let has_files = self.start.assignment.as_ref().is_some_and(|assignment| !assignment.files.is_empty());
        let is_untouched = |fix: &FixState| fix.draft.developer.is_none() && fix.draft.pending_feedback.is_none();
        has_files && self.fix().is_some_and(is_untouched) && self.round().is_none()
    }

    /// The repository's, in a run that may open a pull request.
    pub fn pull_template(&self) -> Option<&Text> {
        if self.start.repo.is_local() || !self.spec().opens_pull_requests || self.joins_a_stack() {
            return None;
        }
        self.prepared.as_ref()?.pull_template.as_ref()
    }

    pub(crate) fn rejections_of_the_round(&self) -> &[Rejection] {
        self.fix().map_or(&[], |fix| &fix.corrections.rejections[fix.corrections.rejections_before_round..])
    }

    /// The head of the crew's own pull request, while that is open.
    pub fn watched(&self) -> Option<&CommitId> {
        let pull_request = &self.fix()?.pull_request;
        if !pull_request.is_followed || pull_request.is_theirs || self.openness() != Openness::Open {
            return None;
        }
        pull_request.status.as_ref().map(|status| &status.head).or(pull_request.pushed.as_ref())
    }

    pub fn has_made(&self, commit: &CommitId) -> bool {
        self.fix().is_some_and(|fix| {
            [&fix.pull_request.pushed, &fix.pull_request.released].iter().any(|own| own.as_ref() == Some(commit))
        })
    }

    /// What pushing this commit adds to the repository.
    pub fn new_files<'a>(&self, candidate: &'a Candidate) -> &'a [FileChange] {
        let is_on_top_of_a_branch = self.round().is_some_and(|round| round.head.branch.is_some());
        if is_on_top_of_a_branch { &candidate.delta } else { &candidate.files }
    }

    /// Whether it has stopped with changes that were never published.
    pub fn can_be_salvaged(&self) -> bool {
        let has_work =
            self.checkpoint().zip(self.prepared.as_ref()).is_some_and(|(tree, prepared)| *tree != prepared.base.tree);
        let has_stopped = matches!(self.lifecycle.ending, Some(Ending::Blocked { .. } | Ending::Failed { .. }));
        self.fix().is_some() && has_stopped && has_work && self.pull().is_none() && !self.joins_a_stack()
    }
}
