//! What happens in a fix and on its pull request, and how that changes its state.

use forgecrew_domain::action::{Action, Push};
use forgecrew_domain::event::Rejection;
use forgecrew_domain::follow::{CarriedWork, Conclusion, DiscussionReply, FollowUpReason, PullRequestStatus, Round};
use forgecrew_domain::ids::{CommitId, ThreadId, TreeId};
use forgecrew_domain::plan::{Stack, Walk};
use forgecrew_domain::run::{Choice, Ending, UserComment};
use forgecrew_domain::text::Text;
use serde::{Deserialize, Serialize};

use super::{FixState, Published, PullRequest, Rounds};
use crate::event::{AgentEvent, ApprovalEvent, LifecycleEvent};
use crate::flows::FlowState;
use crate::gating::{checks, findings};
use crate::run::Approvals;
use crate::{Event, Run};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum FixEvent {
    /// The files that a plan gave have been put on the base.
    Seeded {
        tree: TreeId,
    },
    /// The developer's copy of the pull request template.
    TemplateFilled {
        text: Text,
    },
    /// The developer's new description of the pull request.
    Described {
        text: Text,
    },
    /// The issue needs no change. The run's end has the explanation.
    Concluded {
        conclusion: Conclusion,
    },
    /// What the acceptance tester has found.
    Walked(Box<Walk>),
    /// The work has passed the gates, and is its plan's to stack.
    HandedIn,
    /// Another commit was stacked first, so the work has to pass the gates again on top of that.
    StackGrew(Box<Stack>),
    /// Someone has asked for a change to the commit that was on offer.
    OfferWithdrawn,
    /// Someone may want the work to wait, so its push takes a card, on autopilot too.
    ApprovalDemanded,
    /// The work had been delivered by the time that the run read the stop.
    StopCameTooLate {
        by: String,
    },
    /// The work goes back to the developer, and that counts against the cap on corrections.
    Rejected(Rejection),
    SalvageRequested {
        by: String,
    },
    /// The commit was about to be pushed, and is dropped. `Prepared` follows, with the new base.
    Carried(CarriedWork),
    /// The forge has made and signed a commit with the same tree, parents and message, which takes the other's place.
    Signed {
        from: CommitId,
        to: CommitId,
    },
    Published {
        branch: String,
        pull: u64,
        url: Option<String>,
        /// It was opened as a draft, until the repository's checks pass.
        draft: bool,
        /// The run goes on watching it.
        followed: bool,
    },
    #[serde(rename = "sighted")]
    PullRequestPolled(PullRequestStatus),
    #[serde(rename = "wished")]
    FollowUpRequested(FollowUpReason),
    /// The run had ended, and goes on for its follow-ups.
    Reopened,
    /// What was to be mended has mended itself.
    #[serde(rename = "wishes_lapsed")]
    FollowUpsLapsed,
    RoundBegan(Box<Round>),
    /// A person stops the work on the pull request. What was asked for goes on only with a retry.
    RoundStopped,
    /// The round had changed nothing when it stopped, so it begins again on the pull request as that is now.
    RoundOutdated,
    /// The developer has been told of the round.
    Briefed,
    RepliesGiven {
        replies: Vec<DiscussionReply>,
    },
    /// The round ends with no commit.
    LeftAsItIs {
        summary: Text,
    },
    MarkedReady,
}

impl FixEvent {
    pub(crate) fn apply_to(self, run: &mut Run) {
        let have_checks_passed = matches!(self, Self::Published { .. }) && checks::have_passed(run);
        let ending = run.lifecycle.ending.clone();
        let has_a_pull_request = run.pull().is_some();
        if matches!(self, Self::Published { .. }) {
            note_the_findings(run);
        }
        self.apply_to_the_common_parts(run);
        let FlowState::Fix(fix) = &mut run.flow else { return };
        match self {
            Self::Seeded { tree } => {
                fix.draft.seed = Some(tree.clone());
                fix.change.checkpoint = Some(tree);
            }
            Self::TemplateFilled { text } => {
                fix.draft.template = text;
                fix.draft.taken.template = true;
            }
            Self::Described { text } => {
                fix.draft.description = Some(text);
                fix.draft.taken.description = true;
            }
            Self::Concluded { conclusion } => fix.draft.conclusion = Some(conclusion),
            Self::Walked(walk) => fix.draft.walk = Some(*walk),
            Self::HandedIn => fix.note_the_delivery(),
            Self::StackGrew(stack) => {
                fix.newer_stack = Some(*stack);
                fix.draft.is_delivered = false;
            }
            Self::OfferWithdrawn => fix.withdraw_the_offer(has_a_pull_request),
            Self::ApprovalDemanded => fix.pull_request.grant.is_approval_demanded = true,
            Self::StopCameTooLate { .. } => {}
            Self::Rejected(rejection) => fix.corrections.rejections.push(rejection),
            Self::SalvageRequested { .. } => {
                if let Some(Ending::Blocked { reason, .. } | Ending::Failed { reason, .. }) = ending {
                    fix.draft.salvaging = Some(reason);
                }
            }
            Self::Carried(carried) => fix.carry(carried),
            Self::Signed { to, .. } => {
                if let Some(candidate) = &mut fix.change.candidate {
                    candidate.commit = to;
                    candidate.publishing.is_signed = true;
                }
            }
            Self::Published { branch, pull, url, draft, followed } => {
                fix.pull_request.published = Some(Published { branch, pull, url });
                fix.pull_request.is_draft |= draft;
                fix.pull_request.is_followed = followed;
                fix.pull_request.has_passed = have_checks_passed;
                fix.note_the_push(&run.approvals);
            }
            Self::PullRequestPolled(status) => fix.pull_request.note_the_status(status),
            Self::FollowUpRequested(reason) => fix.add_a_reason(reason),
            Self::Reopened => {
                fix.rounds.has_new_reasons = false;
                fix.rounds.must_gather = true;
                fix.rounds.is_quiet = true;
            }
            Self::FollowUpsLapsed => fix.let_the_follow_ups_lapse(),
            Self::RoundBegan(round) => fix.begin_a_round(*round),
            Self::RoundStopped => fix.rounds.stopped = Some(std::mem::take(&mut fix.rounds.reasons)),
            Self::RoundOutdated => fix.rounds.must_gather = true,
            Self::Briefed => fix.rounds.progress.is_briefed = true,
            Self::RepliesGiven { replies } => {
                fix.rounds.replies.extend(replies.into_iter().map(|reply| (reply.thread, reply.text)));
                fix.draft.taken.replies = true;
            }
            Self::LeftAsItIs { summary } => {
                fix.note_the_delivery();
                fix.draft.left_as_it_is = Some(summary);
            }
            Self::MarkedReady => {
                fix.pull_request.is_draft = false;
                fix.rounds.keep_reasons(|reason| *reason != FollowUpReason::Ready);
            }
        }
    }

    fn apply_to_the_common_parts(&self, run: &mut Run) {
        match self {
            Self::Seeded { .. } | Self::FollowUpsLapsed => run.step_ended(),
            Self::Carried(_) | Self::Published { .. } | Self::MarkedReady => run.action_ended(),
            Self::Signed { from, to } => {
                run.step_ended();
                run.approvals.extend_to_a_signed_copy(from, to);
            }
            Self::SalvageRequested { .. } => {
                go_on_after_the_end(run);
                run.lifecycle.retries += 1;
            }
            Self::StackGrew(_) => go_on_after_the_end(run),
            Self::Reopened => {
                go_on_after_the_end(run);
                // What an agent says may give a confidential issue away, so it stays there.
                run.thread.moved_to = if run.confidential { None } else { run.pull().map(ThreadId::Pull) };
                run.thread.reopenings += 1;
                run.thread.has_status = run.is_held();
            }
            Self::RoundBegan(_) => {
                run.action_ended();
                run.sandbox.setup_outcome = None;
            }
            Self::OfferWithdrawn => {
                run.approvals.withdraw_the_open_card();
                run.approvals.forget_the_ruling();
            }
            Self::TemplateFilled { .. }
            | Self::Described { .. }
            | Self::Concluded { .. }
            | Self::Walked(_)
            | Self::HandedIn
            | Self::Rejected(_)
            | Self::PullRequestPolled(_)
            | Self::FollowUpRequested(_)
            | Self::ApprovalDemanded
            | Self::StopCameTooLate { .. }
            | Self::RoundStopped
            | Self::RoundOutdated
            | Self::Briefed
            | Self::RepliesGiven { .. }
            | Self::LeftAsItIs { .. } => {}
        }
    }
}

fn note_the_findings(run: &mut Run) {
    let own = findings::on_the_candidate(run);
    let judged_again = findings::judged_again_on_the_candidate(run);
    if let FlowState::Fix(fix) = &mut run.flow {
        fix.pull_request.findings = own;
        fix.pull_request.findings_judged_again.extend(judged_again);
    }
}

fn go_on_after_the_end(run: &mut Run) {
    run.action_ended();
    run.lifecycle.ending = None;
    run.spend.shortfall = None;
}

/// What the events of other families mean to a fix. `approvals` does not have the event applied yet.
pub(super) fn observe(fix: &mut FixState, event: &Event, approvals: &Approvals) {
    match event {
        Event::Lifecycle(LifecycleEvent::RetryRequested { .. }) => fix.retry(),
        Event::Lifecycle(LifecycleEvent::RunEnded(_)) => fix.rounds.has_new_reasons = false,
        Event::Approval(ApprovalEvent::ActionAsked { action: Action::Publish { .. }, .. }) => {
            if let Some(candidate) = &mut fix.change.candidate {
                candidate.publishing.offered = true;
            }
        }
        Event::Approval(ApprovalEvent::ActionAllowed { action: Action::Publish { commit, .. }, .. }) => {
            fix.pull_request.released = Some(commit.clone());
            if let Some(candidate) = &mut fix.change.candidate {
                candidate.publishing.offered = true;
                candidate.publishing.released = true;
            }
        }
        Event::Approval(ApprovalEvent::ActionAnswered { answer, .. }) => {
            if let Choice::Deny { reason } = &answer.choice
                && approvals.card.as_ref().is_some_and(|card| matches!(card.action, Action::Publish { .. }))
            {
                fix.pull_request.grant.is_suspended = true;
                if !reason.is_empty() {
                    fix.corrections.sent_back.push(UserComment::new(&answer.by.login, reason.clone()));
                }
            }
        }
        Event::Agent(AgentEvent::ToolFinished { agent, output, .. }) if agent.develops() => {
            fix.answer_the_developer(output)
        }
        _ => {}
    }
}

impl FixState {
    fn retry(&mut self) {
        self.rounds.reset_the_caps();
        self.rounds.progress.was_retried = true;
        self.rounds.reasons.splice(..0, self.rounds.stopped.take().unwrap_or_default());
        self.corrections.rejections_before_retry = self.corrections.rejections.len();
        self.draft.conclusion = None;
        self.stop_salvaging();
    }

    fn stop_salvaging(&mut self) {
        if !self.draft.is_delivered && self.draft.salvaging.take().is_some() {
            self.change.candidate = None;
        }
    }

    /// On a pull request, a new round takes the work over.
    fn withdraw_the_offer(&mut self, has_a_pull_request: bool) {
        self.stop_salvaging();
        if let Some(candidate) = &mut self.change.candidate {
            candidate.publishing.offered = false;
        }
        self.rounds.must_gather |= has_a_pull_request;
    }

    fn note_the_delivery(&mut self) {
        self.pull_request.account = self.account_after(self.change.candidate.as_ref());
        self.draft.is_delivered = true;
        self.rounds.progress.was_retried = false;
        self.rounds.comments_dealt_with = self.draft.developer.as_ref().map_or(0, |developer| developer.comments_read);
        let discussions = self.rounds.current.iter().flat_map(|round| &round.discussions);
        self.rounds
            .answered
            .extend(discussions.flat_map(|discussion| discussion.waiting.iter().chain([&discussion.last])).cloned());
    }

    /// While there is a candidate, the call that gets this result is the `report_done`, so the work goes back.
    fn answer_the_developer(&mut self, output: &Text) {
        self.draft.taken = Default::default();
        self.draft.has_conflicts_to_tell = false;
        self.rounds.progress.was_sent_back = true;
        let sent_back = self.change.candidate.take();
        match &mut self.draft.developer {
            // Work that is sent back gets as many turns again.
            Some(developer) if sent_back.is_some() => developer.iterations = 0,
            Some(_) => {}
            None => self.draft.pending_feedback = Some(output.clone()),
        }
        if sent_back.is_some() {
            self.change.earlier = sent_back;
        }
    }

    fn carry(&mut self, carried: CarriedWork) {
        self.change.earlier = self.change.candidate.take();
        self.change.checkpoint = Some(carried.tree.clone());
        if self.draft.seed.is_some() {
            self.draft.seed = Some(carried.tree.clone());
        }
        self.pull_request.branches_left += u32::from(carried.leaves_a_branch);
        self.draft.has_conflicts_to_tell = !carried.conflicts.is_empty();
        self.draft.carried = Some(carried);
    }

    fn note_the_push(&mut self, approvals: &Approvals) {
        let pull_request = &mut self.pull_request;
        pull_request.pushed = self.change.candidate.as_ref().map(|candidate| candidate.commit.clone());
        pull_request.status = None;
        pull_request.is_theirs &= self.rounds.current.as_ref().is_some_and(|round| round.head.branch.is_some());
        let was_on_a_card = approvals.given.last().is_some_and(|approval| match &approval.action {
            Action::Publish { commit, push, .. } => {
                Some(commit) == pull_request.pushed.as_ref() && *push != Push::Theirs
            }
            _ => false,
        });
        pull_request.grant.is_given |= was_on_a_card && pull_request.is_followed;
        pull_request.grant.is_suspended = false;
        pull_request.grant.is_approval_demanded = false;
        self.draft.carried = None;
        self.note_the_delivery();
    }

    fn add_a_reason(&mut self, reason: FollowUpReason) {
        let rounds = &mut self.rounds;
        match &reason {
            FollowUpReason::Asked { by, by_review, .. } => {
                rounds.requests_made += 1;
                rounds.asker = Some(by.clone());
                if !by_review {
                    rounds.commanders.push(by.clone());
                }
            }
            FollowUpReason::Checks { .. } => rounds.unasked.last_commit_mended = self.pull_request.pushed.clone(),
            FollowUpReason::Overtaken => rounds.must_gather = true,
            FollowUpReason::Behind { by: Some(by) } => rounds.asker = Some(by.clone()),
            FollowUpReason::Conflict | FollowUpReason::Behind { by: None } | FollowUpReason::Ready => {}
        }
        rounds.reasons.push(reason);
        rounds.has_new_reasons = true;
    }

    fn let_the_follow_ups_lapse(&mut self) {
        self.pull_request.status = None;
        if self.rounds.has_a_reason_from_checks() {
            self.rounds.unasked.last_commit_mended = None;
        }
        self.rounds.keep_reasons(|_| false);
    }

    fn begin_a_round(&mut self, round: Round) {
        if let Some(candidate) = self.change.candidate.take() {
            self.change.earlier = Some(candidate);
        }
        self.change.unsaved = None;

        let corrections = &mut self.corrections;
        corrections.rejections_before_retry = corrections.rejections.len();
        corrections.rejections_before_round = corrections.rejections.len();
        for reason in self.rounds.current.iter().filter(|_| round.follows_a_stop).flat_map(|stopped| &stopped.reasons) {
            if let FollowUpReason::Asked { by, text, .. } = reason {
                corrections.asked_for.retain(|asked| *asked != UserComment::new(by, text.clone()));
            }
        }
        for reason in &round.reasons {
            if let FollowUpReason::Asked { by, text, .. } = reason {
                corrections.asked_for.push(UserComment::new(by, text.clone()));
            }
        }
        corrections
            .asked_for
            .extend(round.discussions.iter().filter_map(|discussion| discussion.comments.last().cloned()));

        let grant = &mut self.pull_request.grant;
        let carries_unasked_work = self.rounds.current.is_some() && !self.draft.is_delivered && grant.has_unasked_work;
        grant.has_unasked_work = carries_unasked_work || !round.was_asked_for();
        self.pull_request.status = None;
        self.pull_request.is_theirs = round.is_theirs;

        if let Some(developer) = &mut self.draft.developer {
            developer.begin_anew();
        }
        self.draft.is_delivered = false;
        self.draft.description = None;
        self.draft.left_as_it_is = None;
        self.draft.salvaging = None;
        self.rounds.begin(round);
    }
}

impl PullRequest {
    fn note_the_status(&mut self, status: PullRequestStatus) {
        if self.approver.is_some() && status.approver.is_none() {
            self.approvals_lost += 1;
        }
        self.approver = status.approver.clone();
        // Once a person has marked it ready, a later draft is theirs.
        self.is_draft &= status.draft;
        self.status = Some(status);
    }
}

impl Rounds {
    fn begin(&mut self, round: Round) {
        self.unasked.for_checks += u32::from(self.has_a_reason_from_checks());
        self.unasked.for_conflicts += u32::from(self.reasons.contains(&FollowUpReason::Conflict));
        if self.reasons.iter().any(|reason| reason.asker().is_some()) {
            self.reset_the_caps();
        }
        self.keep_reasons(|_| false);
        self.has_new_reasons = false;
        self.is_quiet = false;
        self.progress.is_briefed = false;
        self.progress.was_sent_back = false;
        self.stopped = None;
        self.replies.clear();
        self.current = Some(round);
    }

    fn has_a_reason_from_checks(&self) -> bool {
        self.reasons.iter().any(|reason| matches!(reason, FollowUpReason::Checks { .. }))
    }

    fn keep_reasons(&mut self, is_kept: impl Fn(&FollowUpReason) -> bool) {
        self.reasons.retain(is_kept);
        self.must_gather = !self.reasons.is_empty();
    }

    fn reset_the_caps(&mut self) {
        self.unasked.for_checks = 0;
        self.unasked.for_conflicts = 0;
    }
}
