use forgecrew_domain::check::Level;
use forgecrew_domain::follow::{Openness, ThreadState};
use forgecrew_domain::gate::Finding;
use forgecrew_domain::ids::{CommitId, ThreadId};
use forgecrew_domain::run::{Input, RunKind, RunStart, UserComment};
use serde_json::json;

use crate::gating::{checks, findings};
use crate::testing::{Scene, head, start};

fn review_where(change: impl FnOnce(&mut RunStart)) -> Scene {
    let mut start = RunStart { thread: ThreadId::Pull(2), ..start(RunKind::Review) };
    start.task.head = Some(head("theirs"));
    change(&mut start);
    Scene::new(start)
}

fn review() -> Scene {
    review_where(|_| ())
}

#[test]
fn a_commit_that_passes_gets_both_checks_and_a_receipt() {
    let mut scene = review();
    scene.is_at("turn of reviewer").pass_the_review().is_at("done");
    assert!(checks::have_passed(&scene.run) && scene.count("attested") == 1);
}

#[test]
fn failing_tests_cost_no_review_and_get_no_receipt() {
    let mut scene = review();
    scene.with(|it| it.tests_on_the_change = "1 !one").is_at("done");
    assert!(!checks::have_passed(&scene.run) && scene.count("agent_started") + scene.count("attested") == 0);
}

#[test]
fn a_reviewers_objection_fails_the_check_and_nothing_is_corrected() {
    let mut scene = review();
    scene.call("submit_verdict", json!({ "verdict": "changes_requested", "summary": "No." })).is_at("done");
    assert!(!checks::have_passed(&scene.run) && scene.count("rejected") == 0);
}

#[test]
fn a_finding_on_an_added_line_is_posted_there() {
    let mut scene = review();
    scene.scan.findings.push(Finding::new("rule", Level::Failure, Some("lib.py"), Some(1), "", "A key."));
    scene.pass_the_review().is_at("done");
    assert!(
        scene.writes.iter().any(|write| json!(write).to_string().contains(r#""line":1,"path":"lib.py""#)),
        "{}",
        scene.written()
    );
}

#[test]
fn a_merge_queues_commit_gets_only_the_tests_and_no_comment() {
    let mut scene = review_where(|start| start.task.queued = true);
    scene.is_at("done");
    assert!(checks::have_passed(&scene.run) && scene.count("agent_started") + scene.count("attested") == 0);
    assert!(!scene.written().contains("end:"));
}

#[test]
fn lost_tests_are_put_to_a_person_unless_nobody_has_asked() {
    review().with(|it| it.tests_on_the_change = "0 two").is_at("card for waive_tests");
    let mut unasked = review_where(|start| start.task.automatic = true);
    unasked.with(|it| it.tests_on_the_change = "0 two").play();
    assert_eq!(unasked.count("action_asked"), 0);
}

#[test]
fn a_newer_commit_or_a_close_ends_it() {
    let closed = ThreadState { thread: ThreadId::Pull(2), state: Openness::Closed, held: false };
    for input in [Input::Supersede { commit: CommitId::new("newer") }, Input::Thread(closed)] {
        review().play().mail(input).is_at("blocked");
    }
}

#[test]
fn a_finding_stands_until_its_gate_has_judged_another_commit() {
    let finding = json!({ "path": "lib.py", "line": 1, "message": "Floats are lost." });
    let objection = json!({ "verdict": "changes_requested", "summary": "No.", "findings": [finding] });
    let mut first = review();
    first.call("submit_verdict", objection.clone());
    let standing = findings::standing_in(&[&first.run]);
    let later = || {
        let mut scene = review_where(|start| start.task.head = Some(head("later")));
        scene.prepared.thread.findings = standing.clone();
        scene
    };
    let commits_after = |later: &Scene| -> Vec<_> {
        findings::standing_in(&[&first.run, &later.run]).into_iter().map(|earlier| earlier.commit).collect()
    };

    assert_eq!(
        commits_after(later().with(|it| it.tests_on_the_change = "1 !one").play()),
        ["theirs", "later"].map(CommitId::new)
    );
    assert_eq!(commits_after(later().call("submit_verdict", objection)), [CommitId::new("later")]);
    assert_eq!(commits_after(later().pass_the_review()), []);
}

#[test]
fn failing_tests_stand_as_a_finding() {
    let mut scene = review();
    scene.with(|it| it.tests_on_the_change = "1 !one").is_at("done");
    let [standing] = &findings::standing_in(&[&scene.run])[..] else { panic!() };
    assert!(standing.gate == "tests" && standing.finding.message.contains("one"), "{standing:?}");
}

#[test]
fn a_comment_during_the_reviewers_last_call_is_read_before_the_verdict() {
    let comment = Input::Comment(UserComment::new("dev", "Look at the floats too."));
    let mut scene = review();
    scene.call_as_mail_arrives("submit_verdict", json!({ "verdict": "approved", "summary": "Fine." }), comment);
    scene.is_at("turn of reviewer").has_heard("the floats").pass_the_review().is_at("done");
}
