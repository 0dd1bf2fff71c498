//! What a fix says in its thread and on its pull request, and when.

use forgecrew_domain::action::Action;
use forgecrew_domain::event::RepoEvent;
use forgecrew_domain::failure::Origin;
use forgecrew_domain::follow::{Checks, FollowUpReason, Openness, PullRequestStatus, key_of_the_reply_to};
use forgecrew_domain::ids::ThreadId;
use forgecrew_domain::run::{Choice, Ending, RunStatus};
use forgecrew_domain::write::Write;

use super::{FixEvent, FixState, description, messages, rounds};
use crate::event::{AgentEvent, ApprovalEvent, ChangeEvent, LifecycleEvent, SandboxEvent, SpendEvent, ThreadEvent};
use crate::gating::checks;
use crate::run::notices::{self, EndingPost, NOTABLE_PAUSE_SECONDS, StatusEdit};
use crate::{Event, Render, Run};

/// While an agent works, the status comment is refreshed once in this many replies.
const REPLIES_PER_REFRESH: u32 = 10;

pub(super) fn status_edit(run: &Run, fix: &FixState, event: &Event) -> Option<StatusEdit> {
    // Its plan's overview tells of all but a stall, an outage, and what people do in its own issue.
    if run.speaks_through_its_plan() && !run.thread.has_status && !run.sandbox.has_stalled {
        None
    } else if is_progress(run, event) {
        Some(StatusEdit::CanWait)
    } else if is_news(run, fix, event) {
        Some(StatusEdit::Now)
    } else {
        None
    }
}

/// Whether the event moves the work on without anyone having to know at once.
fn is_progress(run: &Run, event: &Event) -> bool {
    match event {
        Event::Lifecycle(LifecycleEvent::Prepared(_))
        | Event::Agent(AgentEvent::AgentStarted { .. })
        | Event::Sandbox(SandboxEvent::SetupFinished { .. })
        | Event::Change(ChangeEvent::Committed { .. } | ChangeEvent::BaseTestsFinished(_) | ChangeEvent::Probed(_)) => {
            true
        }
        Event::Agent(AgentEvent::ModelReplied { .. }) => run.spend.replies.is_multiple_of(REPLIES_PER_REFRESH),
        Event::Agent(AgentEvent::ToolFinished { agent, .. }) => {
            run.conversation(*agent).is_some_and(|it| it.was_just_sent_back())
        }
        // The ending follows an approved publishing within seconds.
        Event::Approval(ApprovalEvent::ActionAnswered { answer, .. }) => {
            let is_publishing =
                run.approvals.card.as_ref().is_some_and(|card| matches!(card.action, Action::Publish { .. }));
            is_publishing && matches!(answer.choice, Choice::Approve { .. })
        }
        _ => false,
    }
}

fn is_news(run: &Run, fix: &FixState, event: &Event) -> bool {
    match event {
        // What reaches a fix that is done shows once it goes on.
        Event::Thread(ThreadEvent::CommentReceived(_) | ThreadEvent::CommentExcluded(_))
            if run.status() == RunStatus::Done =>
        {
            false
        }
        Event::Thread(ThreadEvent::CommentReceived(comment)) => {
            fix.change.candidate.is_some() || comment.is_from_outside() || run.thread.question.is_some()
        }
        Event::Thread(ThreadEvent::ThreadChanged(_)) => !run.has_ended(),
        Event::Lifecycle(LifecycleEvent::RunEnded(_)) => !fix.rounds.is_quiet || run.thread.has_status,
        Event::Lifecycle(LifecycleEvent::Paused { seconds }) => *seconds >= NOTABLE_PAUSE_SECONDS,
        Event::Fix(FixEvent::Reopened) => run.is_held(),
        Event::Sandbox(SandboxEvent::Stalled { .. }) => run.sandbox.stall.as_ref().is_some_and(|stall| stall.is_news),
        Event::Sandbox(SandboxEvent::SandboxReady { .. }) => run.sandbox.has_stalled,
        Event::Lifecycle(LifecycleEvent::RunStarted(_) | LifecycleEvent::RetryRequested { .. })
        | Event::Fix(FixEvent::RoundBegan(_) | FixEvent::Carried(_) | FixEvent::OfferWithdrawn)
        | Event::Thread(
            ThreadEvent::Parked
            | ThreadEvent::CommentExcluded(_)
            | ThreadEvent::QuestionAsked { .. }
            | ThreadEvent::QuestionKeptOpen,
        )
        | Event::Spend(SpendEvent::FellBack { .. })
        | Event::Approval(ApprovalEvent::ActionAsked { .. } | ApprovalEvent::ActionAnswered { .. }) => true,
        _ => false,
    }
}

/// Where the work has gone well, the status comment says all there is to say, and the push or the
/// request for a review calls people.
pub(super) fn ending_post(run: &Run, fix: &FixState) -> Option<EndingPost> {
    let has_asked_in_the_thread =
        |reason: &FollowUpReason| reason.asker().is_some() && !reason.only_points_to_comments();
    let answers_a_request = !fix.rounds.is_quiet
        && fix.draft.left_as_it_is.is_some()
        && run.round().is_some_and(|round| round.reasons.iter().any(has_asked_in_the_thread));
    if run.status() == RunStatus::Done && !answers_a_request && fix.draft.conclusion.is_none() {
        return None;
    }
    notices::usual_ending_post(run)
}

pub(super) fn writes_after(run: &Run, fix: &FixState, event: &Event) -> Vec<Write> {
    match event {
        Event::Fix(FixEvent::Published { .. }) => [replies_on_lines(run, fix), after_a_push(run, fix)].concat(),
        Event::Fix(FixEvent::LeftAsItIs { .. }) => {
            let described = description::after_a_round_with_no_commit(run, fix).map(Write::Describe);
            [replies_on_lines(run, fix), on_its_own_pull_request(run, fix, described)].concat()
        }
        Event::Fix(FixEvent::StopCameTooLate { by }) => {
            let text = messages::StopCameTooLate { by, pull: run.start.markup.pull() }.render_in(run.locale());
            vec![Write::comment(format!("too_late:{}:{}", run.start.run, run.thread.reopenings), text, Some(by))]
        }
        Event::Lifecycle(LifecycleEvent::RunEnded(_)) => {
            Vec::from_iter(about_replies_that_a_denial_keeps_back(run, fix))
        }
        Event::Fix(FixEvent::MarkedReady) => on_its_own_pull_request(run, fix, Some(request_for_a_review(run))),
        Event::Fix(FixEvent::OfferWithdrawn) if run.approvals.card.as_ref().is_some_and(|card| card.withdrawn) => {
            Vec::from_iter(notices::card(run))
        }
        Event::Thread(ThreadEvent::ThreadChanged(_)) | Event::Fix(FixEvent::FollowUpRequested(_)) => {
            Vec::from_iter(about_requests_that_a_merge_has_overtaken(run, fix))
        }
        Event::Fix(FixEvent::PullRequestPolled(status)) => about_the_status(run, fix, status),
        _ => Vec::new(),
    }
}

/// A reply may speak of the commit, so it is posted only with that.
/// Those who wait for one on a line are told where it is.
fn about_replies_that_a_denial_keeps_back(run: &Run, fix: &FixState) -> Option<Write> {
    let Some(Action::Publish { commit, .. }) = run.approvals.denied_action() else { return None };
    if fix.rounds.replies.is_empty() {
        return None;
    }
    let round = fix.rounds.current.as_ref()?;
    let asker = round.discussions.last()?.comments.last()?;
    let text = messages::RepliesKeptBack.render_in(run.locale());
    Some(Write::comment(format!("replies_kept_back:{commit}"), text, Some(&asker.from)).to(ThreadId::Pull(round.pull)))
}

fn about_requests_that_a_merge_has_overtaken(run: &Run, fix: &FixState) -> Option<Write> {
    let requests = fix.undone_requests();
    if run.openness() != Openness::Merged {
        return None;
    }
    let asker = requests.last()?.asker();
    let of_commands = requests
        .iter()
        .filter_map(|reason| if let FollowUpReason::Asked { text, .. } = reason { Some(text) } else { None });
    let on_lines =
        fix.round_to_finish().into_iter().flat_map(|round| &round.discussions).filter_map(|it| it.comments.last());
    let in_the_thread = run.thread.comments[fix.rounds.comments_dealt_with..].iter().map(|received| &received.comment);
    let of_comments =
        on_lines.chain(in_the_thread).filter(|comment| !comment.is_from_outside()).map(|comment| &comment.text);
    let words = of_commands.chain(of_comments).filter(|text| !text.is_empty()).collect();
    let text = messages::MergedBeforeItWasDone {
        words,
        unread_from: fix.writers_of_unread_comments(),
        pull: run.start.markup.pull(),
    }
    .render_in(run.locale());
    Some(Write::comment(format!("overtaken:{}", run.start.run), text, asker))
}

fn after_a_push(run: &Run, fix: &FixState) -> Vec<Write> {
    let has_opened_it = run.round().is_none_or(|round| round.head.branch.is_none());
    let write = if !has_opened_it {
        Some(Write::Describe(description::of(run)))
    } else if fix.pull_request.is_draft || fix.draft.salvaging.is_some() {
        None
    } else {
        Some(request_for_a_review(run))
    };
    on_its_own_pull_request(run, fix, write)
}

fn request_for_a_review(run: &Run) -> Write {
    Write::RequestReview { login: run.start.requester.login.clone() }
}

fn on_its_own_pull_request(run: &Run, fix: &FixState, write: Option<Write>) -> Vec<Write> {
    match (write, run.published()) {
        (Some(write), Some(published)) if fix.pull_request.is_followed && !fix.pull_request.is_theirs => {
            vec![write.to(ThreadId::Pull(published.pull))]
        }
        _ => Vec::new(),
    }
}

fn replies_on_lines(run: &Run, fix: &FixState) -> Vec<Write> {
    let Some(round) = &fix.rounds.current else { return Vec::new() };
    let commit = fix.change.candidate.as_ref().map(|candidate| &candidate.commit);
    // With no commit there was no card, on which someone could have seen that a reply gives nothing away.
    if commit.is_none() && run.confidential {
        return Vec::new();
    }
    let mut writes = Vec::new();
    for (discussion, text) in round.discussions.iter().zip(fix.rounds.replies.values()) {
        let text = messages::ReplyOnALine { text, commit }.render_in(run.locale());
        let reply =
            Write::LineReply { key: key_of_the_reply_to(&discussion.last), anchor: discussion.anchor.clone(), text };
        writes.push(reply.to(ThreadId::Pull(round.pull)));
    }
    writes
}

fn about_the_status(run: &Run, fix: &FixState, status: &PullRequestStatus) -> Vec<Write> {
    let Some(pull) = run.pull() else { return Vec::new() };
    let id = &run.start.run;
    let mut writes = Vec::from_iter(checks::approval(run, &status.head, status.approver.as_deref()).map(Write::Check));
    if let Checks::Failed { inherited, .. } = &status.checks
        && !inherited.is_empty()
    {
        let base = run.prepared.as_ref().map(|prepared| prepared.base.branch.as_str());
        let text = messages::ChecksFailOnTheBaseToo {
            names: inherited,
            commit: &status.head,
            base,
            is_draft: fix.pull_request.is_draft,
        };
        writes.push(Write::comment(format!("inherited:{id}"), text.render_in(run.locale()), None));
    }
    if let Some(reason) = rounds::called_for(run, fix)
        && rounds::is_paused_for(fix, &reason)
        && !matches!(reason, FollowUpReason::Behind { .. })
    {
        writes.push(Write::comment(
            format!("not_mended:{id}"),
            messages::NotMended { reason }.render_in(run.locale()),
            None,
        ));
    }
    writes.into_iter().map(|write| write.to(ThreadId::Pull(pull))).collect()
}

/// Tasks that get nowhere, one after another, pause a repository's automatic work.
pub(crate) fn for_the_breaker(run: &Run, event: &Event) -> Option<RepoEvent> {
    let fix = run.fix()?;
    if run.start.repo.is_local() {
        return None;
    }
    match event {
        Event::Fix(FixEvent::Published { .. } | FixEvent::HandedIn)
            if fix.rounds.current.is_none() && fix.draft.salvaging.is_none() =>
        {
            Some(RepoEvent::TaskDelivered { run: run.start.run.clone() })
        }
        Event::Lifecycle(LifecycleEvent::RunEnded(Ending::Blocked { origin, .. } | Ending::Failed { origin, .. }))
            if matches!(origin, Origin::Model | Origin::Code) =>
        {
            Some(RepoEvent::TaskBlocked { run: run.start.run.clone() })
        }
        _ => None,
    }
}
