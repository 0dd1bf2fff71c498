use forgecrew_domain::branches::Route;
use forgecrew_domain::ids::{ActionId, RunId, ThreadId};
use forgecrew_domain::run::RunKind::{Ask, Chore, Fix, Plan, Review};
use forgecrew_domain::run::RunStatus::{Blocked, Done, Running};
use forgecrew_domain::run::{RunKind, RunStatus, RunSummary};

use super::answers::{WaitingCard, cards_meant};
use super::automatic_review::{AutomaticReview, PushedHead, Pusher};
use super::merging::{MergeRefusal, MergeRequest, Pass};
use super::thread_runs::{StartRefusal, ThreadRuns};
use crate::Run;
use crate::testing::start;

fn runs(thread: ThreadId, all: &[(RunKind, RunStatus)]) -> ThreadRuns {
    let summary_of = |&(kind, status): &(RunKind, RunStatus)| RunSummary { status, ..Run::new(start(kind)).summary() };
    ThreadRuns::new(thread, all.iter().map(summary_of).collect())
}

#[test]
fn a_thread_has_one_fix_or_plan_at_a_time_and_any_number_of_questions() {
    for (earlier, wanted, is_busy) in [
        ((Fix, Running), Fix, true),
        ((Fix, Running), Plan, true),
        ((Fix, Blocked), Fix, false),
        ((Fix, Running), Review, false),
        ((Review, Running), Review, true),
        ((Ask, Running), Ask, false),
    ] {
        let runs = runs(ThreadId::Pull(2), &[earlier]);
        assert_eq!(
            matches!(runs.refusal_to_start(wanted, 10), Some(StartRefusal::Busy(_))),
            is_busy,
            "{earlier:?} {wanted:?}"
        );
    }
}

#[test]
fn only_runs_that_can_spend_count_against_the_cap() {
    let runs = runs(ThreadId::Issue(1), &[(Fix, Done), (Ask, Done), (Review, Done), (Chore, Done)]);
    assert_eq!(runs.refusal_to_start(Fix, 2), Some(StartRefusal::TooManyRuns));
    assert_eq!(runs.refusal_to_start(Fix, 3), None);
    assert_eq!(runs.refusal_to_start(Review, 3), Some(StartRefusal::ReviewOnAnIssue));
}

#[test]
fn a_comment_goes_to_the_run_at_work_or_to_one_that_can_go_on() {
    for (all, reader) in [
        (&[(Fix, Blocked), (Review, Running)][..], Some(Review)),
        (&[(Fix, Blocked), (Ask, Running)], Some(Fix)),
        (&[(Fix, Done)], None),
    ] {
        assert_eq!(runs(ThreadId::Issue(1), all).reader_of_comments().map(|run| run.kind), reader);
    }
}

#[test]
fn an_answer_means_a_card_of_its_own_thread_first_and_an_id_picks_one() {
    let card = |id, is_here| WaitingCard { run: RunId::new("r"), id: ActionId(id), is_here };
    for (cards, named, meant) in [
        (vec![card(1, false), card(2, true)], None, vec![2]),
        (vec![card(1, false)], None, vec![1]),
        (vec![card(1, true), card(101, true)], None, vec![1, 101]),
        (vec![card(1, true), card(101, true)], Some(101), vec![101]),
        (vec![card(1, true)], Some(7), vec![1]),
    ] {
        assert_eq!(Vec::from_iter(cards_meant(cards, named.map(ActionId)).iter().map(|card| card.id.0)), meant);
    }
}

#[test]
fn a_push_is_reviewed_as_the_settings_say_and_a_strangers_costs_nothing() {
    let unasked = PushedHead {
        reviews_the_team: false,
        reviews_everyone: false,
        route: Route::Work,
        pusher: Pusher::TheTeam,
        is_the_crews: false,
    };
    let team = PushedHead { reviews_the_team: true, ..unasked };
    let everyone = PushedHead { reviews_everyone: true, ..unasked };
    for (head, review) in [
        (unasked, AutomaticReview::None),
        (PushedHead { is_the_crews: true, ..unasked }, AutomaticReview::WithAModel),
        (PushedHead { route: Route::Wrong, ..unasked }, AutomaticReview::WithoutAModel),
        (PushedHead { route: Route::Wrong, pusher: Pusher::AStranger, ..unasked }, AutomaticReview::None),
        (team, AutomaticReview::WithAModel),
        (PushedHead { pusher: Pusher::AStranger, ..team }, AutomaticReview::None),
        (PushedHead { pusher: Pusher::AStranger, ..everyone }, AutomaticReview::WithoutAModel),
        (PushedHead { pusher: Pusher::TheBot, ..everyone }, AutomaticReview::None),
    ] {
        assert_eq!(head.review(), review, "{head:?}");
    }
}

#[test]
fn a_merge_is_refused_for_the_first_reason_that_holds() {
    let fine = || MergeRequest {
        is_draft: false,
        route: Route::Work,
        method: None,
        holds_a_dropped_commit: false,
        is_busy: false,
        pass: Ok(Pass::default()),
    };
    let unpassed = || MergeRequest { pass: Err(MergeRefusal::GatesNotPassed), ..fine() };
    for (request, refusal) in [
        (fine(), None),
        (unpassed(), Some(MergeRefusal::GatesNotPassed)),
        (MergeRequest { is_busy: true, ..unpassed() }, Some(MergeRefusal::GatesRunning)),
        (MergeRequest { is_busy: true, ..fine() }, Some(MergeRefusal::Busy)),
        (MergeRequest { is_draft: true, ..unpassed() }, Some(MergeRefusal::Draft)),
        (MergeRequest { route: Route::Wrong, ..fine() }, Some(MergeRefusal::WrongBranch)),
        (MergeRequest { holds_a_dropped_commit: true, ..fine() }, Some(MergeRefusal::TargetRewritten)),
    ] {
        assert_eq!(request.judge().err(), refusal);
    }
}
