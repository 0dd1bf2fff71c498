//! The part of a fix's state that is about its pull request.

use std::collections::{BTreeMap, BTreeSet};

use super::{Candidate, Run};
use crate::checks;
use forgecrew_domain::action::{Action, Push};
use forgecrew_domain::change::FileChange;
use forgecrew_domain::event::Agent;
use forgecrew_domain::follow::{CarriedWork, FollowUpReason, Openness, PullRequestStatus, Round, ThreadState};
use forgecrew_domain::ids::{CommitId, ThreadId};
use forgecrew_domain::run::{Ending, RunKind, RunStart, UserComment};
use forgecrew_domain::text::Text;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Follow {
    /// Those that no round has taken up.
    pub wishes: Vec<FollowUpReason>,
    /// One has come since the run last stopped.
    pub has_news: bool,
    pub must_gather: bool,
    pub reopenings: u32,
    /// It was reopened, and no round has come of that yet.
    pub is_quiet: bool,
    /// Since it was reopened, something has called for a status comment.
    pub has_status: bool,
    /// Where it speaks, once that is not where it started.
    reply_thread: Option<ThreadId>,
    threads: Vec<ThreadState>,

    pub round: Option<Round>,
    pub is_briefed: bool,
    pub replies: BTreeMap<usize, Text>,
    /// Those of the developer's open call are among them.
    pub has_replies: bool,
    /// How many of the run's rejections came before the round.
    pub old_rejections: usize,
    /// The work at hand has been pushed, or needed no commit.
    pub is_delivered: bool,
    /// The developer's words, where it needed none.
    pub left_as_it_is: Option<Text>,
    /// Why the run had stopped, while its work is offered unfinished.
    pub salvaging: Option<Text>,
    /// Why the work is not on the base that it began on, until it is pushed.
    pub carried: Option<CarriedWork>,
    /// The developer has yet to hear of the conflicts that this has brought.
    pub has_untold_conflicts: bool,
    /// Each commit that it has worked or judged on, with the branch that had it.
    pub bases: BTreeSet<(String, CommitId)>,
    /// How many of its branches hold a commit that it has since dropped.
    pub branches_left: u32,

    /// The last commit that it pushed, and the last one that it may have.
    pub pushed: Option<CommitId>,
    pub released: Option<CommitId>,
    pub has_passed: bool,
    is_followed: bool,
    pub is_theirs: bool,
    pub is_granted: bool,
    /// Someone has denied a push since the last one, so the next takes a card whatever was granted.
    pub was_denied: bool,
    /// The work at hand began in a round that no person asked for.
    pub has_unasked_work: bool,
    /// It is to be marked ready when its checks pass.
    pub is_draft: bool,
    /// Whoever last asked for more work on it.
    pub asker: Option<String>,
    /// All who have done so with a command. A reviewer who asked for changes may still approve them.
    pub commanders: Vec<String>,

    pub sight: Option<PullRequestStatus>,
    approver: Option<String>,
    /// How often an approval has been lost.
    pub withdrawals: u32,
    /// The last commit whose failing checks were taken up.
    pub chased: Option<CommitId>,
    /// The rounds of each kind since a person last asked for one.
    pub rounds_for_checks: u32,
    pub rounds_for_conflicts: u32,
}

impl Follow {
    pub fn new(start: &RunStart) -> Self {
        let (by, is_on_a_pull) =
            (start.requester.login.clone(), start.kind == RunKind::Fix && start.task.head.is_some());
        let wishes =
            Vec::from_iter(is_on_a_pull.then(|| FollowUpReason::Asked { by, text: Text::default(), by_review: false }));
        Self { wishes, must_gather: is_on_a_pull, ..Self::default() }
    }

    pub(super) fn on_thread(&mut self, state: ThreadState) {
        self.threads.retain(|known| known.thread != state.thread);
        self.threads.push(state);
        self.has_status = true;
    }

    pub(super) fn on_sight(&mut self, sight: PullRequestStatus) {
        let had_approver = std::mem::replace(&mut self.approver, sight.approver.clone()).is_some();
        self.withdrawals += u32::from(had_approver && sight.approver.is_none());
        // Once a person has marked it ready, a later draft is theirs.
        self.is_draft &= sight.draft;
        self.sight = Some(sight);
    }

    pub(super) fn on_wish(&mut self, wish: FollowUpReason) {
        match &wish {
            FollowUpReason::Asked { by, by_review, .. } => {
                self.asker = Some(by.clone());
                self.commanders.extend((!by_review).then(|| by.clone()));
            }
            FollowUpReason::Checks { .. } => self.chased = self.pushed.clone(),
            FollowUpReason::Overtaken => self.must_gather = true,
            FollowUpReason::Conflict | FollowUpReason::Ready => {}
        }
        self.wishes.push(wish);
        self.has_news = true;
    }

    pub(super) fn drop_wishes(&mut self, which: impl Fn(&FollowUpReason) -> bool) {
        self.wishes.retain(|wish| !which(wish));
        self.must_gather = !self.wishes.is_empty();
    }

    pub(super) fn forgive(&mut self) {
        (self.rounds_for_checks, self.rounds_for_conflicts) = (0, 0);
    }
}

impl Run {
    /// The pull request that it works on.
    pub fn pull(&self) -> Option<u64> {
        let own = if let ThreadId::Pull(number) = self.start.thread { Some(number) } else { None };
        self.published.as_ref().map(|published| published.pull).or(own)
    }

    pub fn reply_thread(&self) -> ThreadId {
        self.follow.reply_thread.unwrap_or(self.start.thread)
    }

    pub fn state_of(&self, thread: ThreadId) -> ThreadState {
        self.follow.threads.iter().copied().find(|known| known.thread == thread).unwrap_or(ThreadState::usual(thread))
    }

    /// Its pull request or, before it has one, its issue.
    pub fn subject(&self) -> ThreadId {
        self.pull().map_or(self.start.thread, ThreadId::Pull)
    }

    /// Looking back goes on after a thread is over, which is when many are locked.
    pub fn needs_its_thread(&self) -> bool {
        !self.start.repo.is_local() && self.start.thread != ThreadId::NONE && !self.start.kind.is_retrospective()
    }

    pub fn openness(&self) -> Openness {
        self.state_of(self.subject()).state
    }

    pub fn is_held(&self) -> bool {
        self.follow.threads.iter().any(|known| known.held)
    }

    /// The head of the crew's own pull request, while that is open.
    pub fn watched(&self) -> Option<&CommitId> {
        let follow = &self.follow;
        let is_watched = follow.is_followed && !follow.is_theirs && self.openness() == Openness::Open;
        follow.sight.as_ref().map(|sight| &sight.head).or(follow.pushed.as_ref()).filter(|_| is_watched)
    }

    pub fn has_made(&self, commit: &CommitId) -> bool {
        [&self.follow.pushed, &self.follow.released].iter().any(|own| own.as_ref() == Some(commit))
    }

    /// What pushing this commit adds to the repository.
    pub fn new_files<'a>(&self, candidate: &'a Candidate) -> &'a [FileChange] {
        let is_on_top = self.follow.round.as_ref().is_some_and(|round| round.head.branch.is_some());
        if is_on_top { &candidate.delta } else { &candidate.files }
    }

    /// It has stopped with changes that were never published.
    pub fn can_be_salvaged(&self) -> bool {
        let has_work = self.checkpoint.as_ref().zip(self.prepared.as_ref()).is_some_and(|(at, it)| *at != it.base.tree);
        let has_stopped = matches!(self.ending, Some(Ending::Blocked { .. } | Ending::Failed { .. }));
        self.start.kind == RunKind::Fix && has_stopped && has_work && self.pull().is_none()
    }

    pub(super) fn on_salvage(&mut self) {
        if let Some(Ending::Blocked { reason, .. } | Ending::Failed { reason, .. }) = self.ending.take() {
            self.follow.salvaging = Some(reason);
        }
        self.action_ended();
        self.shortfall = None;
        self.retries += 1;
    }

    pub(super) fn on_carried(&mut self, carried: CarriedWork) {
        self.action_ended();
        self.earlier = self.candidate.take();
        self.checkpoint = Some(carried.tree.clone());
        self.seed = self.seed.as_ref().map(|_| carried.tree.clone());
        let follow = &mut self.follow;
        follow.branches_left += u32::from(carried.leaves_a_branch);
        follow.has_untold_conflicts = !carried.conflicts.is_empty();
        follow.carried = Some(carried);
    }

    /// Whether each of these files was in a diff that a person has approved.
    pub fn were_shown(&self, paths: &[String]) -> bool {
        let approved = self.approvals.iter().filter_map(|approval| match &approval.action {
            Action::Publish { paths, .. } => Some(paths),
            _ => None,
        });
        let approved: BTreeSet<_> = approved.flatten().collect();
        paths.iter().all(|path| approved.contains(path))
    }

    pub(super) fn on_reopened(&mut self) {
        self.action_ended();
        (self.ending, self.shortfall) = (None, None);
        // What an agent says may give a confidential issue away, so it stays there.
        let reply_thread = self.pull().filter(|_| !self.confidential).map(ThreadId::Pull);
        let follow = &mut self.follow;
        (follow.reply_thread, follow.has_news, follow.must_gather, follow.is_quiet) = (reply_thread, false, true, true);
        follow.reopenings += 1;
        self.follow.has_status = self.is_held();
    }

    pub(super) fn on_round(&mut self, round: Round) {
        self.action_ended();
        self.earlier = self.candidate.take().or(self.earlier.take());
        (self.rejections_before_retry, self.unsaved, self.setup_outcome) = (self.rejections.len(), None, None);
        self.with(Agent::Developer, |developer| developer.begin_anew());
        for wish in &round.wishes {
            if let FollowUpReason::Asked { by, text, .. } = wish {
                self.asked_for.push(UserComment::new(by, text.clone()));
            }
        }
        self.asked_for.extend(round.discussions.iter().filter_map(|it| it.comments.last().cloned()));

        let follow = &mut self.follow;
        let is_carried_over = follow.round.is_some() && !follow.is_delivered;
        follow.has_unasked_work =
            (is_carried_over && follow.has_unasked_work) || round.wishes.iter().all(|wish| wish.asker().is_none());
        let wishes = std::mem::take(&mut follow.wishes);
        follow.rounds_for_checks += u32::from(wishes.iter().any(|wish| matches!(wish, FollowUpReason::Checks { .. })));
        follow.rounds_for_conflicts += u32::from(wishes.contains(&FollowUpReason::Conflict));
        if wishes.iter().any(|wish| wish.asker().is_some()) {
            follow.forgive();
        }
        (follow.must_gather, follow.has_news, follow.is_quiet) = (false, false, false);
        (follow.is_briefed, follow.is_delivered, follow.left_as_it_is, follow.salvaging) = (false, false, None, None);
        (follow.replies, follow.old_rejections, follow.sight) = (BTreeMap::new(), self.rejections.len(), None);
        (follow.is_theirs, follow.round) = (round.is_theirs, Some(round));
    }

    pub(super) fn on_pushed(&mut self, draft: bool, followed: bool) {
        let is_grant = self.approvals.last().zip(self.candidate.as_ref()).is_some_and(|(approval, pushed)| {
            matches!(&approval.action, Action::Publish { commit, push, .. } if *commit == pushed.commit && *push != Push::Theirs)
        });
        let (has_passed, follow) = (checks::have_passed(self), &mut self.follow);
        follow.pushed = self.candidate.as_ref().map(|candidate| candidate.commit.clone());
        follow.is_theirs &= follow.round.as_ref().is_some_and(|round| round.head.branch.is_some());
        (follow.is_delivered, follow.has_passed, follow.sight) = (true, has_passed, None);
        follow.is_followed = followed;
        (follow.carried, follow.was_denied) = (None, false);
        follow.is_granted |= is_grant && followed;
        follow.is_draft |= draft;
    }
}
