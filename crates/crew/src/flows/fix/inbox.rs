//! What a fix makes of a request for more work, in each of its states.
//! No commit is published after someone has asked for it to be changed, unless its push has begun.

use forgecrew_domain::action::Action;
use forgecrew_domain::follow::{FollowUpReason, Round};
use forgecrew_domain::run::{Overrides, RunStatus, UserComment};
use forgecrew_domain::text::Text;
use serde::Serialize;

use super::FixEvent;
use crate::event::{LifecycleEvent, ThreadEvent};
use crate::{Event, Run};

/// When a fix gets to a request that is made now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reception {
    /// The run had ended, and goes on.
    GoesOn,
    /// Its developer reads it before anything is offered.
    AtItsNextStep,
    /// The commit that waits for approval is taken back.
    InPlaceOfTheOffer,
    /// A card for something else has to be answered first.
    AfterTheCard,
    AfterTheHold,
    InTheNextRound,
}

pub fn reception_by(run: &Run) -> Reception {
    if run.is_held() {
        Reception::AfterTheHold
    } else if run.has_ended() {
        Reception::GoesOn
    } else if has_an_offer_out(run) {
        Reception::InPlaceOfTheOffer
    } else if run.approvals.open_card().is_some() {
        Reception::AfterTheCard
    } else if takes_it_as_a_comment(run) {
        Reception::AtItsNextStep
    } else {
        Reception::InTheNextRound
    }
}

pub(crate) fn admit_a_follow_up(run: &Run, reason: FollowUpReason) -> Vec<Event> {
    let FollowUpReason::Asked { by, text, by_review } = &reason else {
        return vec![FixEvent::FollowUpRequested(reason).into()];
    };
    let mut events = Vec::new();
    if takes_it_as_a_comment(run) && (run.pull().is_none() || !text.is_empty()) {
        // With no words of its own, the request points to the comments before it.
        if !text.is_empty() {
            events.push(ThreadEvent::CommentReceived(UserComment::new(by, text.clone())).into());
        }
        if run.can_be_retried() {
            events.push(LifecycleEvent::RetryRequested { by: by.clone(), overrides: Overrides::default() }.into());
        }
    } else if *by_review && !text.is_empty() && is_answering_people(run) {
        // A forge may tell of a review's lines before its summary, and both belong to one round.
        events.push(ThreadEvent::CommentReceived(UserComment::new(by, text.clone())).into());
        let for_its_lines = FollowUpReason::Asked { by: by.clone(), text: Text::default(), by_review: true };
        events.push(FixEvent::FollowUpRequested(for_its_lines).into());
    } else {
        events.push(FixEvent::FollowUpRequested(reason).into());
    }
    if has_an_offer_out(run) {
        events.push(FixEvent::OfferWithdrawn.into());
    }
    events
}

/// A fix that is at work reads them by itself, and one that has stopped does so when it goes on.
pub(crate) fn have_the_comments_read(run: &Run, by: String) -> Vec<Event> {
    let has_gone_past_them = has_an_offer_out(run) || has_begun_to_push(run) || run.conclusion().is_some();
    let has_stopped = run.has_ended() && run.status() != RunStatus::Done;
    if !has_gone_past_them || has_stopped || !run.has_comments_to_read() {
        return Vec::new();
    }
    admit_a_follow_up(run, FollowUpReason::Asked { by, text: Text::default(), by_review: true })
}

pub(crate) fn ask_before_pushing(run: &Run) -> Vec<Event> {
    if has_begun_to_push(run) || run.approvals.open_card().is_some() {
        return Vec::new();
    }
    vec![FixEvent::ApprovalDemanded.into()]
}

pub fn is_approved_and_not_pushed(run: &Run) -> bool {
    let Some(card) = &run.approvals.card else { return false };
    run.fix().is_some() && has_an_offer_out(run) && run.approval_of(&card.action).is_some() && card.answer.is_some()
}

pub(crate) fn has_stopped_in_an_untouched_round(run: &Run) -> bool {
    run.round().is_some() && !has_begun_to_push(run) && !run.has_changed_files()
}

/// Before there is a pull request there are no rounds. Later, only an open question is answered without one.
fn takes_it_as_a_comment(run: &Run) -> bool {
    run.thread.open_question().is_some() || (run.pull().is_none() && !has_begun_to_push(run))
}

/// Whether a round that a person has asked for is under way, in which the developer will still read new comments.
fn is_answering_people(run: &Run) -> bool {
    let has_handed_in = run.candidate().is_some_and(|candidate| candidate.publishing.offered) || has_begun_to_push(run);
    run.round().is_some_and(Round::was_asked_for) && !run.has_ended() && !has_handed_in
}

fn has_begun_to_push(run: &Run) -> bool {
    run.fix().is_some_and(|fix| fix.draft.is_delivered)
        || run.candidate().is_some_and(|candidate| candidate.publishing.released)
}

/// Whether a card shows the commit, or has been approved and not yet acted on.
fn has_an_offer_out(run: &Run) -> bool {
    let asks_for_a_waiver =
        run.approvals.open_card().is_some_and(|card| matches!(card.action, Action::WaiveTests { .. }));
    let is_offered = run.candidate().is_some_and(|candidate| candidate.publishing.offered);
    (is_offered || asks_for_a_waiver) && !run.has_ended() && !has_begun_to_push(run)
}
