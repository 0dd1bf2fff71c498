use forgecrew_domain::follow::Anchor;
use forgecrew_domain::listening::RequestedWork;
use forgecrew_domain::run::{RunKind, RunStart};
use serde_json::json;

use crate::testing::{Scene, plain_message, start};

fn listening(is_addressed: bool, anchor: Option<Anchor>) -> Scene {
    let mut message = plain_message();
    message.is_addressed = is_addressed;
    message.anchor = anchor;
    Scene::new(RunStart { message: Some(Box::new(message)), ..start(RunKind::Listen) })
}

#[test]
fn a_question_is_answered_where_it_was_asked() {
    let anchor = Anchor { id: "7".into(), path: "lib.py".into(), line: Some(1), is_old: false };
    for (anchor, write) in [(None, r#""type":"comment""#), (Some(anchor), r#""type":"line_reply""#)] {
        let mut scene = listening(true, anchor);
        scene.call("report_done", json!({ "summary": "It keeps the order." })).is_at("done: It keeps");
        assert_eq!(scene.writes.len(), 1);
        assert!(scene.written().contains(write) && scene.written().contains("It keeps the order."));
    }
}

#[test]
fn work_is_handed_over_and_nothing_else_can_be() {
    let mut scene = listening(true, None);
    for work in ["approve", "merge", "budget", "autopilot", "publish"] {
        scene.call("start_work", json!({ "work": work })).has_heard("unknown value");
    }
    scene.call("start_work", json!({ "work": "fix" })).is_at("done");
    assert_eq!(scene.written(), "[]");
}

#[test]
fn only_a_message_that_does_not_address_the_crew_can_be_passed_over() {
    listening(true, None).call("stay_out", json!({})).has_heard("There is no tool named stay_out");
    assert_eq!(listening(false, None).call("stay_out", json!({})).is_at("done").written(), "[]");
    listening(false, None).say("This is not for me.").has_heard("nobody reads plain replies");
}

#[test]
fn a_question_and_a_request_in_one_message_both_count() {
    let answer = ("report_done", json!({ "summary": "It keeps the order." }));
    let work = ("start_work", json!({ "work": "fix" }));
    for calls in [[answer.clone(), work.clone()], [work, answer]] {
        let mut scene = listening(true, None);
        scene.call_all(calls).is_at("done: It keeps the order.");
        assert_eq!(scene.work_handed_over, [RequestedWork::Fix]);
    }
}
