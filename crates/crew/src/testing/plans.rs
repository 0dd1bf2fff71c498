//! A small plan, stage by stage. It has two tasks in one module.

use forgecrew_domain::run::RunKind;
use serde_json::{Value, json};

use super::{Scene, start};

pub fn brief() -> Value {
    json!({ "title": "Bills", "need": "Friends split bills.", "rules": [{ "id": "R1", "text": "Shares add up." }] })
}

pub fn backlog() -> Value {
    let task = |id| json!({ "id": id, "title": format!("Divide for {id}"), "detail": "One function." });
    let story = json!({ "id": "S1", "title": "Split", "story": "As a friend, I split.", "rules": ["R1"], "acceptance": ["It adds up."],
        "tasks": [task("T1"), task("T2")] });
    json!({ "stories": [story] })
}

pub fn architecture() -> Value {
    let module = json!({ "name": "core", "path": "src", "purpose": "Divides.", "technology": "Shell" });
    json!({ "summary": "One module.", "modules": [module], "stories": [{ "story": "S1", "modules": ["core"] }] })
}

pub fn execution() -> Value {
    json!({ "summary": "In order.", "stories": [{ "story": "S1", "buildable": true }], "parallelism": 2, "budget_usd": 1,
        "tasks": [{ "id": "T1", "module": "core" }, { "id": "T2", "module": "core" }] })
}

pub fn with_a_brief() -> Scene {
    let mut scene = Scene::new(start(RunKind::Plan));
    scene.call("submit_brief", brief());
    scene
}

pub fn with_ready_stories() -> Scene {
    let mut scene = with_a_brief();
    scene.approve().call("write_backlog", backlog()).approve();
    scene
}

pub fn with_an_execution_plan() -> Scene {
    let mut scene = with_ready_stories();
    scene.call("submit_architecture", architecture()).call("submit_plan", execution());
    scene
}
