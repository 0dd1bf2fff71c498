//! The model that takes over the recorded conversations. It goes by what a request holds, and counts no turns.

use serde_json::json;

use crate::support::model::{Request, Script};
use crate::support::reply::{Reply, call, report_done, write};

pub(super) const MENDED: &str = "add() {\n  echo $(($1 + $2))\n}\n";
pub(super) const NEW_TEST: &str = ". ./add.sh\n[ \"$(add 2 3)\" = 5 ]\n";
/// What the person says to the question that waits.
pub(super) const ANSWER: &str = "Whole numbers will do.";

pub(super) fn crew() -> Script {
    Script::from_fn(develop).reviewer(review)
}

fn develop(request: &Request) -> Reply {
    if let Some(task) = request.task() {
        return work_on_a_task_of_the_plan(request, task);
    }
    if request.text().contains(ANSWER) && !has_written(request, "answer.txt") {
        return write("answer.txt", ANSWER);
    }
    if !has_written(request, "add.sh") {
        return write("add.sh", MENDED).and(write("tests/add.sh", NEW_TEST));
    }
    report_done()
}

fn work_on_a_task_of_the_plan(request: &Request, task: usize) -> Reply {
    let source = format!("src/t{task}.sh");
    if has_written(request, &source) {
        return call("report_done", json!({ "summary": format!("Adds t{task}.") }));
    }
    let test = format!(". ./{source}\nchecks_t{task}() {{ [ \"$(t{task})\" = {task} ]; }}\nchecks_t{task}\n");
    write(&source, &format!("t{task}() {{ echo {task}; }}\n")).and(write(&format!("tests/t{task}.sh"), &test))
}

fn review(request: &Request) -> Reply {
    let mut verdict = json!({
        "verdict": "approved",
        "summary": "The change does what the task asks.",
        "no_test_reason": "The project's test script does not name its tests.",
    });
    if let Some(task) = request.task() {
        let (path, test) = (format!("tests/t{task}.sh"), format!("checks_t{task}"));
        verdict["rules"] = ["R1", "R2", "R3"].map(|rule| json!({ "rule": rule, "path": path, "test": test })).into();
    }
    call("submit_verdict", verdict)
}

fn has_written(request: &Request, path: &str) -> bool {
    let calls = request.messages().filter_map(|message| message["tool_calls"].as_array()).flatten();
    let mut writes = calls.map(|call| &call["function"]).filter(|function| function["name"] == "write_file");
    writes.any(|function| {
        let arguments: serde_json::Value = serde_json::from_str(function["arguments"].as_str().unwrap()).unwrap();
        arguments["path"] == path
    })
}
