use forgecrew_domain::run::{Input, RunKind};
use serde_json::json;

use crate::testing::{Scene, start};

fn ask() -> Scene {
    Scene::new(start(RunKind::Ask))
}

#[test]
fn a_report_is_the_answer() {
    ask().is_at("turn of guide").call("report_done", json!({ "summary": "In lib.py." })).is_at("done: In lib.py.");
}

#[test]
fn a_plain_reply_is_the_answer_too_unless_it_has_no_words() {
    ask().say("...").is_at("turn of guide").say("In lib.py.").is_at("done: In lib.py.");
}

#[test]
fn the_guide_can_change_and_run_nothing() {
    for (tool, arguments) in
        [("write_file", json!({ "path": "a", "content": "b" })), ("run", json!({ "command": "ls" }))]
    {
        let mut scene = ask();
        scene.call(tool, arguments).has_heard("read_file").is_at("turn of guide");
        assert_eq!(scene.count("checkpointed") + scene.count("action_allowed"), 0);
    }
}

#[test]
fn the_answer_is_its_only_comment() {
    let mut scene = ask();
    scene.call("search", json!({ "pattern": "add" })).say("In lib.py.");
    assert!(scene.writes.len() == 1 && scene.written().contains("In lib.py."), "{}", scene.written());
}

#[test]
fn it_can_be_stopped_and_can_give_up() {
    ask().play().mail(Input::Stop { by: "dev".into() }).is_at("blocked");
    ask().call("report_blocked", json!({ "reason": "It is not here." })).is_at("blocked");
}
