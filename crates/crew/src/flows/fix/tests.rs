use forgecrew_domain::action::{Action, Push};
use forgecrew_domain::check::Level;
use forgecrew_domain::follow::{Checks, FollowUpReason, Openness, PullRequestStatus, ThreadState};
use forgecrew_domain::gate::trial::TrialResult;
use forgecrew_domain::gate::{Finding, ScanFault};
use forgecrew_domain::ids::ThreadId;
use forgecrew_domain::money::Micros;
use forgecrew_domain::people::Role;
use forgecrew_domain::run::{Choice, Input, Overrides, RunKind, UserComment};
use serde_json::json;

use super::FixEvent;
use super::inbox::{Reception, reception_by};
use crate::event::LifecycleEvent;
use crate::run::preparation::BaseSelector;
use crate::testing::{Scene, start};

fn fix() -> Scene {
    Scene::new(start(RunKind::Fix))
}

fn on_its_card() -> Scene {
    let mut scene = fix();
    scene.work().pass_the_review().is_at("card for publish");
    scene
}

fn published() -> Scene {
    let mut scene = on_its_card();
    scene.approve().is_at("done");
    scene
}

fn hint() -> Input {
    Input::Comment(UserComment::new("dev", "Mind the sign."))
}

fn stop() -> Input {
    Input::Stop { by: "dev".into() }
}

fn retry() -> Input {
    Input::Retry { by: "dev".into(), overrides: Overrides::default() }
}

fn more_work() -> Input {
    Input::FollowUp(FollowUpReason::Asked { by: "dev".into(), text: "Rename it.".into(), by_review: false })
}

fn thread(thread: ThreadId, state: Openness, held: bool) -> Input {
    Input::Thread(ThreadState { thread, state, held })
}

fn poll(scene: &mut Scene, change: impl FnOnce(&mut PullRequestStatus)) -> &mut Scene {
    let head = scene.run.watched().unwrap().clone();
    let mut status = PullRequestStatus {
        head,
        conflicts: false,
        checks: Checks::Open,
        draft: false,
        approver: None,
        needs_an_update: false,
        paused: false,
        holds_a_dropped_commit: false,
    };
    change(&mut status);
    scene.record(FixEvent::PullRequestPolled(status)).play()
}

fn fail_a_check(status: &mut PullRequestStatus) {
    status.checks = Checks::Failed { own: vec!["lint".into()], inherited: Vec::new() };
}

fn push_on_the_card(scene: &Scene) -> Push {
    let Action::Publish { push, .. } = &scene.run.approvals.open_card().unwrap().action else {
        panic!("{}", scene.state())
    };
    *push
}

#[test]
fn it_sets_up_and_starts_the_bases_tests_before_the_first_call() {
    let mut scene = fix();
    scene.is_at("turn of developer");
    assert_eq!([scene.count("setup_finished"), scene.count("base_tests_started")], [1, 1]);
}

#[test]
fn a_setup_that_fails_costs_no_call() {
    assert_eq!(fix().with(|it| it.exit_code = 1).is_at("blocked").count("agent_started"), 0);
}

#[test]
fn nothing_is_published_before_an_approval() {
    assert_eq!([on_its_card().count("published"), published().count("published")], [0, 1]);
}

#[test]
fn autopilot_needs_no_card() {
    let mut scene = fix();
    scene.prepared.settings.autopilot = true;
    assert_eq!(scene.work().pass_the_review().is_at("done").count("action_asked"), 0);
}

#[test]
fn a_viewer_cannot_approve() {
    let mut scene = on_its_card();
    scene.answer(Role::Viewer, Choice::Approve { always: false }).is_at("card for publish");
    assert_eq!(scene.count("answer_refused"), 1);
}

#[test]
fn a_denial_with_a_reason_sends_the_work_back_and_one_without_ends_the_run() {
    on_its_card().deny("Too long.").has_heard("Too long.").is_at("turn of developer");
    on_its_card().deny("").is_at("blocked");
}

#[test]
fn a_report_with_no_change_is_rejected() {
    assert_eq!(
        fix().call("report_done", json!({ "summary": "Done." })).is_at("turn of developer").count("rejected"),
        1
    );
}

#[test]
fn failing_tests_send_the_work_back_until_the_cap() {
    let mut scene = fix();
    scene.tests_on_the_change = "1 !one";
    scene.work().has_heard("one").work().work().is_at("turn of developer").work().is_at("blocked");
    scene.mail(retry()).work().is_at("turn of developer");
}

#[test]
fn tests_that_fail_like_the_base_go_to_a_person_after_one_more_try() {
    let mut scene = fix();
    scene.tests_on_the_base = "1 unknown";
    scene.tests_on_the_change = "1 unknown";
    scene.work().is_at("turn of developer").work().is_at("card for waive_tests");
}

#[test]
fn autopilot_gives_way_to_whatever_may_mean_wait() {
    let ways: [fn(&mut Scene); 3] = [
        |scene| {
            scene.play().mail(Input::AskBeforePushing).work();
        },
        |scene| {
            scene.call("write_file", json!({ "path": "lib.py", "content": "" }));
            scene.call("report_done", json!({ "summary": "Done.", "ask_before_pushing": true }));
        },
        |scene| {
            scene.work().call("submit_verdict", json!({ "verdict": "needs_user_decision", "summary": "Here?" }));
            scene.mail(Input::Comment(UserComment::new("dev", "Yes, but not before Friday.")));
        },
    ];
    for way in ways {
        let mut scene = fix();
        scene.prepared.settings.autopilot = true;
        way(&mut scene);

        assert_eq!(push_on_the_card(scene.pass_the_review()), Push::AskedToWait);
        scene.approve().is_at("done");
    }
}

#[test]
fn a_lost_test_goes_back_once_and_then_to_a_person_even_on_autopilot() {
    let mut scene = fix();
    scene.prepared.settings.autopilot = true;
    scene.tests_on_the_change = "0 two";
    scene.work().is_at("turn of developer").work().is_at("card for waive_tests").approve().is_at("turn of reviewer");
}

#[test]
fn a_test_that_proves_nothing_is_rejected_unless_the_reviewer_says_why() {
    let vacuous = || {
        let mut scene = fix();
        scene.with(|it| it.trial = TrialResult::PassesWithout).work();
        scene
    };
    vacuous().pass_the_review().is_at("turn of developer");
    let excuse = json!({ "verdict": "approved", "summary": "Fine.", "no_test_reason": "It moves code." });
    vacuous().call("submit_verdict", excuse).is_at("card for publish");
}

#[test]
fn a_reviewers_objection_reaches_the_developer() {
    let objection = json!({ "verdict": "changes_requested", "summary": "It leaks." });
    fix().work().call("submit_verdict", objection).has_heard("It leaks.").is_at("turn of developer");
}

#[test]
fn a_gate_that_cannot_run_is_not_blamed_on_the_developer() {
    assert_eq!(fix().with(|it| it.scan.fault = Some(ScanFault::Missing)).work().is_at("failed").count("rejected"), 0);
}

#[test]
fn a_comment_that_came_during_the_gates_is_read_before_any_card() {
    fix().work().mail(hint()).pass_the_review().is_at("turn of developer").has_heard("Mind the sign.");
}

#[test]
fn a_question_waits_for_a_comment() {
    fix()
        .call("ask_user", json!({ "question": "Which?" }))
        .is_at("waits")
        .mail(hint())
        .has_heard("Mind the sign.")
        .is_at("turn of developer");
}

#[test]
fn a_command_is_run_asked_about_or_refused_by_the_rules() {
    for (command, state, runs) in
        [("ls", "turn of developer", true), ("asks", "card for command", false), ("denied", "turn of developer", false)]
    {
        let mut scene = fix();
        scene.call("run", json!({ "command": command })).is_at(state);
        assert_eq!(scene.run.lead().unwrap().has_run_commands, runs, "{command}");
    }
}

#[test]
fn a_model_that_calls_no_tool_or_repeats_itself_fails_the_run() {
    fix().say("Hm.").say("Hm.").is_at("turn of developer").say("Hm.").is_at("failed");
    let mut scene = fix();
    for _ in 0..6 {
        scene.call("read_file", json!({ "path": "lib.py" }));
    }
    scene.is_at("failed");
}

#[test]
fn a_budget_that_covers_no_call_pauses_it() {
    let mut scene = fix();
    scene.prepared.settings.budget = Micros(100);
    assert!(scene.is_at("blocked").run.paused_by().is_some());
}

#[test]
fn a_hold_pauses_it_and_a_close_ends_it() {
    let issue = ThreadId::Issue(1);
    fix()
        .play()
        .mail(thread(issue, Openness::Open, true))
        .is_at("waits")
        .mail(thread(issue, Openness::Open, false))
        .is_at("turn of");
    fix().play().mail(thread(issue, Openness::Closed, false)).is_at("blocked");
}

#[test]
fn a_stop_withdraws_the_card_and_a_retry_puts_up_another() {
    let mut scene = on_its_card();
    assert!(scene.mail(stop()).is_at("blocked").run.approvals.card.as_ref().unwrap().withdrawn);
    assert_eq!(scene.mail(retry()).is_at("card for publish").count("committed"), 1);
}

#[test]
fn unfinished_work_is_offered_as_a_draft_unless_it_holds_a_secret() {
    let stopped = || {
        let mut scene = fix();
        scene.call("write_file", json!({ "path": "lib.py", "content": "" })).mail(stop());
        scene
    };
    assert_eq!(push_on_the_card(stopped().mail(Input::Salvage { by: "dev".into() })), Push::Unfinished);
    let mut with_a_secret = stopped();
    with_a_secret.scan.findings.push(Finding::new("rule", Level::Failure, Some("lib.py"), Some(1), "", "A key."));
    with_a_secret.mail(Input::Salvage { by: "dev".into() }).is_at("blocked");
}

#[test]
fn a_round_that_a_person_asks_for_is_pushed_on_the_first_approval() {
    let mut scene = published();
    scene
        .mail(more_work())
        .has_heard("Rename it.")
        .with(|it| it.changed_file = "other.py")
        .work()
        .pass_the_review()
        .is_at("done");
    assert_eq!([scene.count("published"), scene.count("action_asked")], [2, 1]);
    assert_eq!(scene.run.reply_thread(), ThreadId::Pull(2));
}

#[test]
fn a_round_may_end_with_no_commit() {
    let mut scene = published();
    scene.mail(more_work()).call("report_done", json!({ "summary": "It is right as it is." })).is_at("done");
    assert_eq!([scene.count("left_as_it_is"), scene.count("published")], [1, 1]);
}

#[test]
fn a_failing_check_is_mended_with_no_card_only_within_the_approved_files() {
    poll(&mut published(), fail_a_check).work().pass_the_review().is_at("done");
    let mut scene = published();
    poll(&mut scene, fail_a_check).with(|it| it.changed_file = "deploy.sh").work().pass_the_review();
    assert_eq!(push_on_the_card(&scene), Push::BeyondTheGrant);
}

#[test]
fn a_failing_check_is_not_mended_over_a_request_that_came_meanwhile() {
    let mut scene = published();
    poll(&mut scene, fail_a_check).mail(more_work()).work().pass_the_review();
    scene.is_at("turn of developer").has_heard("Rename it.");
    assert_eq!([scene.count("published"), scene.count("round_began")], [1, 2]);
    assert_eq!(scene.work().pass_the_review().is_at("done").count("published"), 2);
}

#[test]
fn denying_a_rounds_push_is_final_and_the_next_push_takes_a_card() {
    let mut scene = published();
    poll(&mut scene, fail_a_check)
        .with(|it| it.changed_file = "deploy.sh")
        .work()
        .pass_the_review()
        .deny("")
        .is_at("blocked");
    scene.mail(more_work()).work().pass_the_review();
    assert_eq!(push_on_the_card(&scene), Push::Usual);
}

#[test]
fn whoever_waits_on_a_line_is_told_where_the_reply_is_if_its_push_is_denied() {
    let mut scene = published();
    poll(&mut scene, fail_a_check).with(|it| it.changed_file = "deploy.sh").work().pass_the_review();
    scene.discussions = serde_json::from_value(json!([{
        "anchor": { "id": "7", "path": "lib.py", "line": 1, "is_old": false },
        "code": "", "comments": [UserComment::new("dev", "Why here?")], "last": "7",
    }]))
    .unwrap();
    let replies = json!([{ "thread": 1, "text": "It runs first." }]);
    scene.mail(more_work()).call("write_file", json!({ "path": "deploy.sh", "content": "# It runs first." }));
    scene.call("report_done", json!({ "summary": "It stays.", "replies": replies }));
    assert!(scene.pass_the_review().is_at("card for publish").written().contains("It runs first."));
    assert!(scene.deny("").is_at("blocked").written().contains("You can read them on the card"));
}

#[test]
fn checks_that_keep_failing_end_at_the_cap() {
    let mut scene = published();
    for _ in 0..scene.prepared.settings.limits.corrections {
        poll(&mut scene, fail_a_check).work().pass_the_review().is_at("done");
    }
    poll(&mut scene, fail_a_check).is_at("blocked");
}

#[test]
fn no_round_begins_for_what_is_not_the_crews_to_mend() {
    let inherited: fn(&mut PullRequestStatus) =
        |status| status.checks = Checks::Failed { own: Vec::new(), inherited: vec!["lint".into()] };
    let paused = |status: &mut PullRequestStatus| {
        fail_a_check(status);
        status.paused = true;
    };
    let on_a_persons_commit = |status: &mut PullRequestStatus| {
        fail_a_check(status);
        status.head = forgecrew_domain::ids::CommitId::new("theirs");
    };
    for change in [inherited, paused, on_a_persons_commit] {
        assert_eq!(poll(&mut published(), change).is_at("done").count("reopened"), 0);
    }
}

#[test]
fn a_conflict_begins_a_round_and_a_merge_ends_it() {
    let mut scene = published();
    poll(&mut scene, |status| status.conflicts = true).is_at("turn of developer");
    scene.mail(thread(ThreadId::Pull(2), Openness::Merged, false)).is_at("done").mail(more_work()).is_at("done");
}

#[test]
fn a_request_is_received_by_how_the_fix_stands() {
    let mut at_work = fix();
    at_work.play();
    let mut on_hold = fix();
    on_hold.mail(thread(on_hold.run.start.thread, Openness::Open, true));
    let mut in_a_round = published();
    in_a_round.mail(more_work());
    for (scene, reception) in [
        (at_work, Reception::AtItsNextStep),
        (on_hold, Reception::AfterTheHold),
        (on_its_card(), Reception::InPlaceOfTheOffer),
        (published(), Reception::GoesOn),
        (in_a_round, Reception::InTheNextRound),
    ] {
        assert_eq!(reception_by(&scene.run), reception, "{}", scene.state());
    }
}

#[test]
fn a_request_takes_back_the_commit_that_waits_and_the_next_has_a_card_of_its_own() {
    let mut scene = on_its_card();
    scene.mail(more_work()).is_at("turn of developer").has_heard("Rename it.");
    scene.work().pass_the_review().is_at("card for publish");
    assert_eq!([scene.count("published"), scene.count("action_asked"), scene.count("rejected")], [0, 2, 0]);
}

#[test]
fn a_branch_that_is_behind_is_updated_with_no_turn_of_the_developer() {
    let mut scene = published();
    poll(&mut scene, |status| status.needs_an_update = true).is_at("turn of reviewer").pass_the_review().is_at("done");
    assert_eq!([scene.count("published"), scene.count("action_asked")], [2, 1]);
}

#[test]
fn an_answer_in_place_of_a_change_is_no_failure() {
    let mut scene = fix();
    scene.call("report_no_change", json!({ "conclusion": "not_a_bug", "explanation": "It is meant to." }));
    assert!(scene.is_at("done: It is meant to.").run.can_be_retried());
    scene.mail(retry()).is_at("turn of developer");
}

#[test]
fn a_reviews_summary_joins_the_round_that_its_lines_have_begun() {
    let of_a_review =
        |text: &str| Input::FollowUp(FollowUpReason::Asked { by: "dev".into(), text: text.into(), by_review: true });
    let mut scene = published();
    scene.mail(of_a_review("")).mail(of_a_review("Two things.")).is_at("turn of developer").has_heard("Two things.");
    assert_eq!(scene.count("round_began"), 1);
}

#[test]
fn no_agent_ends_the_work_over_a_comment_that_came_during_its_last_call() {
    let mut in_a_round = published();
    in_a_round.mail(more_work());
    for (mut scene, tool, arguments) in [
        (fix(), "report_no_change", json!({ "conclusion": "not_a_bug", "explanation": "It is meant to." })),
        (fix(), "report_blocked", json!({ "reason": "It cannot be done." })),
        (in_a_round, "report_done", json!({ "summary": "It is right as it is." })),
    ] {
        scene
            .call_as_mail_arrives(tool, arguments.clone(), hint())
            .is_at("turn of developer")
            .has_heard("Mind the sign.");
        assert!(scene.call(tool, arguments).run.has_ended());
    }
}

#[test]
fn a_merge_that_overtakes_a_request_says_so() {
    let merged = || thread(ThreadId::Pull(2), Openness::Merged, false);
    let written = published().mail(more_work()).mail(merged()).written();
    assert!(written.contains("was merged before I had done") && written.contains("Rename it."), "{written}");
    assert!(!published().mail(merged()).written().contains("was merged before"));
}

#[test]
fn a_retry_takes_the_newest_code_only_while_nothing_has_been_changed() {
    let keeps_its_base = |scene: &mut Scene| {
        scene.mail(stop()).record(LifecycleEvent::RetryRequested { by: "dev".into(), overrides: Overrides::default() });
        matches!(scene.run.base_selector(), BaseSelector::Given(..))
    };
    assert_eq!([keeps_its_base(fix().play()), keeps_its_base(&mut on_its_card())], [false, true]);
    assert_eq!(published().mail(more_work()).mail(stop()).mail(retry()).count("round_began"), 2);
    assert_eq!(published().mail(more_work()).work().mail(stop()).mail(retry()).count("round_began"), 1);
}

#[test]
fn turning_autopilot_on_reads_no_settings_anew() {
    let overrides = Overrides { autopilot_in_the_thread: Some(true), ..Overrides::default() };
    let mut scene = fix();
    scene.play().mail(Input::Choose { by: "dev".into(), overrides }).work().pass_the_review().is_at("done");
    assert_eq!([scene.count("prepared"), scene.count("action_asked")], [1, 0]);
}

#[test]
fn a_request_that_was_stopped_goes_on_only_with_a_retry() {
    let request =
        |text: &str| Input::FollowUp(FollowUpReason::Asked { by: "dev".into(), text: text.into(), by_review: false });
    let stopped = || {
        let mut scene = published();
        scene.mail(more_work()).mail(request("Queued.")).mail(stop()).is_at("blocked");
        scene
    };
    let mut scene = stopped();
    scene.mail(request("Something else.")).has_heard("no longer stands");
    assert_eq!(scene.run.round().unwrap().reasons.len(), 1);
    stopped().mail(retry()).has_heard("Queued.");
}

#[test]
fn a_comment_during_the_last_call_is_read_before_a_review_is_paid_for() {
    let mut scene = fix();
    scene.call("write_file", json!({ "path": "lib.py", "content": "" }));
    scene.call_as_mail_arrives("report_done", json!({ "summary": "Done." }), hint());
    scene.is_at("turn of developer").has_heard("Mind the sign.");
}

#[test]
fn a_comment_for_a_developer_that_has_just_finished_is_still_read() {
    let mut concluded = fix();
    concluded.call("report_no_change", json!({ "conclusion": "not_a_bug", "explanation": "It is meant to." }));
    for mut scene in [fix(), on_its_card(), published(), concluded] {
        scene.play().mail(hint()).mail(Input::MustBeRead { by: "dev".into() });
        scene.is_at("turn of developer").has_heard("Mind the sign.");
    }
}

#[test]
fn a_round_that_gets_nowhere_names_the_requests_that_waited_behind_it() {
    let queued =
        Input::FollowUp(FollowUpReason::Asked { by: "dev".into(), text: "Add a note.".into(), by_review: false });
    let mut scene = published();
    poll(&mut scene, fail_a_check).mail(queued).call("report_blocked", json!({ "reason": "It passes here." }));
    let written = scene.is_at("blocked").written();
    assert!(written.contains("I have not begun") && written.contains("Add a note."), "{written}");
}

#[test]
fn a_stop_that_comes_too_late_is_told_so() {
    assert!(published().mail(stop()).is_at("done").written().contains("The stop by dev came too late"));
}

#[test]
fn unfinished_work_that_is_on_offer_can_be_asked_to_change() {
    let mut scene = on_its_card();
    scene.mail(stop()).mail(Input::Salvage { by: "dev".into() }).is_at("card for publish");
    assert!(scene.mail(more_work()).is_at("turn of developer").written().contains("has been dropped"));
}

/// Does one of the things that can happen in the state that the scene is in.
fn let_something_happen(scene: &mut Scene, choice: u8) {
    let state = scene.play().state();
    let subject = scene.run.subject();
    let on_lines = FollowUpReason::Asked { by: "dev".into(), text: "".into(), by_review: true };
    match choice {
        0 => scene.mail(stop()),
        1 => scene.mail(retry()),
        2 => scene.mail(more_work()),
        3 => scene.mail(hint()).mail(Input::MustBeRead { by: "dev".into() }),
        4 => scene.mail(Input::Salvage { by: "dev".into() }),
        5 => scene.mail(thread(subject, Openness::Open, !scene.run.is_held())),
        6 if scene.run.pull().is_some() => scene.mail(Input::FollowUp(on_lines)),
        7 if state.starts_with("card") => scene.deny("Rename it."),
        7 if state == "turn of developer" => scene.call("ask_user", json!({ "question": "Which?" })),
        _ if state == "turn of developer" => scene.work(),
        _ if state == "turn of reviewer" => scene.pass_the_review(),
        _ if state.starts_with("card") => scene.approve(),
        _ => scene,
    };
}

fn a_fix_can_always_say_how_it_stands(cases: u32) {
    use proptest::test_runner::{Config, RngSeed, TestRunner};

    let config = Config { cases, rng_seed: RngSeed::Fixed(21), failure_persistence: None, ..Config::default() };
    let play = |choices: Vec<u8>| {
        let mut scene = fix();
        for choice in choices {
            let_something_happen(&mut scene, choice);
            proptest::prop_assert!(!scene.state().starts_with("failed"), "{}", scene.state());
            proptest::prop_assert!(!crate::run::notices::status(&scene.run).is_empty());
        }
        Ok(())
    };
    TestRunner::new(config).run(&proptest::collection::vec(0..14_u8, 20), play).unwrap();
}

#[test]
fn whatever_people_do_a_fix_can_say_how_it_stands() {
    a_fix_can_always_say_how_it_stands(50);
}

#[test]
#[ignore = "needs half a minute"]
fn slow_whatever_many_more_people_do_a_fix_can_say_how_it_stands() {
    a_fix_can_always_say_how_it_stands(400);
}
