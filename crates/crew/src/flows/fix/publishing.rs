//! Offers a commit that has passed the gates, and tells the policy what kind of push that is.

use std::collections::BTreeSet;

use forgecrew_domain::action::{Action, Push};
use forgecrew_domain::change::FileChange;

use super::story::Fix;
use super::{FixEvent, messages, naming};
use crate::gating::Candidate;
use crate::step::{Stage, record, require_action};

impl Fix<'_> {
    pub(super) fn publish(&self, candidate: &Candidate) -> Stage {
        // Comments that came during the gates are read before anyone is asked to approve.
        if !candidate.publishing.offered && self.has_unread_comments() {
            return self.send_back(messages::ReadTheCommentsFirst);
        }
        // What someone has asked for meanwhile may be to leave the check alone, so their round takes the work over.
        if !candidate.publishing.released && self.state.has_a_request_behind_a_round_for_checks() {
            return record(FixEvent::OfferWithdrawn);
        }
        self.offer(self.publishing(candidate))
    }

    /// Asks for an action whose denial, if the person says why, sends the work back to the developer.
    pub(super) fn offer(&self, action: Action) -> Stage {
        match self.run.approvals.denial_of(&action) {
            Some(denial) if denial.asks_for_changes() => self.send_back(messages::SentBack(denial)),
            _ => require_action(self.run, action),
        }
    }

    pub(super) fn publishing(&self, candidate: &Candidate) -> Action {
        // A denial changes what later pushes are, and must still be found for the one that it answered.
        if let Some(denied @ Action::Publish { commit, .. }) = self.run.approvals.denied_action()
            && *commit == candidate.commit
        {
            return denied.clone();
        }
        let mut paths: Vec<_> = self.run.new_files(candidate).iter().flat_map(FileChange::paths).cloned().collect();
        if let Some(stack) = self.run.stack_to_publish() {
            let is_its_own = |path: &String| candidate.delta.iter().flat_map(FileChange::paths).any(|own| own == path);
            paths.retain(|path| is_its_own(path) || !stack.has_had_approved(path));
        }
        let mut branch = naming::branch(self.run);
        if let Some(round) = &self.state.rounds.current
            && let Some(its_branch) = &round.head.branch
        {
            branch.clone_from(its_branch);
            let taken_as_merged: Vec<_> =
                round.conflicts.iter().filter(|path| !paths.contains(path)).cloned().collect();
            paths.extend(taken_as_merged);
        }
        let push = self.kind_of_push(candidate, &paths);
        Action::Publish { branch, commit: candidate.commit.clone(), paths, confidential: self.run.confidential, push }
    }

    fn kind_of_push(&self, candidate: &Candidate, paths: &[String]) -> Push {
        let grant = &self.state.pull_request.grant;
        if self.state.draft.salvaging.is_some() || candidate.blocking_evidence().next().is_some() {
            Push::Unfinished
        } else if self.run.round().is_some_and(|round| round.head.branch.is_none()) {
            Push::Copy
        } else if self.state.pull_request.is_theirs {
            Push::Theirs
        } else if self.run.may_have_been_asked_to_wait() {
            Push::AskedToWait
        } else if !grant.is_given || grant.is_suspended {
            Push::Usual
        } else if grant.has_unasked_work && !self.were_all_approved(paths) {
            Push::BeyondTheGrant
        } else {
            Push::Granted
        }
    }

    /// Whether each of these files was in a diff that a person has approved.
    fn were_all_approved(&self, paths: &[String]) -> bool {
        let mut approved = BTreeSet::new();
        for approval in &self.run.approvals.given {
            if let Action::Publish { paths, .. } = &approval.action {
                approved.extend(paths);
            }
        }
        paths.iter().all(|path| approved.contains(path))
    }
}
