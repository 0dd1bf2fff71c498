//! The setup engineer, from the terminal.

use serde_json::json;

use super::quick_fix;
use crate::support::desk::Desk;
use crate::support::model::Script;
use crate::support::project::Files;
use crate::support::reply::{Reply, call, report_blocked, run, verdict};
use crate::support::util::holds;

/// Nothing in it says how it is tested. One of its two tests fails until `a - b` is `a + b`.
pub(crate) const UNDETECTED: Files = &[
    ("add.sh", "add() {\n  a=$1 b=$2\n  echo $((a - b))\n}\n"),
    ("unused.sh", "true\n"),
    (
        "ci/check",
        ". \"${LIBRARY:-./add.sh}\"\necho 1..2\n\
         [ \"$(add 2 0)\" = 2 ] && echo 'ok 1 - zero' || { echo 'not ok 1 - zero'; failed=1; }\n\
         [ \"$(add 2 3)\" = 5 ] && echo 'ok 2 - adds' || { echo 'not ok 2 - adds'; failed=1; }\nexit $failed\n",
    ),
];

pub(crate) fn try_commands(setup: &[&str], test: &str, source_file: &str) -> Reply {
    call("try_commands", json!({ "setup": setup, "test": test, "source_file": source_file }))
}

pub(crate) fn offer() -> Reply {
    call("report_done", json!({ "summary": "It is the script in ci/." }))
}

/// The setup engineer gives these replies in turn, and the developer makes the quick fix.
pub(crate) fn with_an_engineer(replies: Vec<Reply>) -> Script {
    Script::from_fn(move |request| match request.agent().as_str() {
        "setup engineer" => replies[request.turn()].clone(),
        "developer" => quick_fix()[request.turn()].clone(),
        _ => verdict("approved", "It adds."),
    })
}

fn results_for_the_engineer(desk: &Desk) -> Vec<String> {
    desk.model.requests().iter().filter(|it| it.agent() == "setup engineer").skip(1).map(|it| it.last()).collect()
}

#[tokio::test]
async fn a_fix_goes_on_with_commands_that_the_engine_has_tried_and_the_next_fix_has_them_too() {
    let on_a_copy = "LIBRARY=~/installed.sh sh ci/check";
    let script = with_an_engineer(vec![
        try_commands(&[], "sh ci/check", "ci/check"),
        try_commands(&[], "true", "add.sh"),
        try_commands(&[], "sh ci/check", "unused.sh"),
        try_commands(&["git show HEAD:add.sh > ~/installed.sh"], on_a_copy, "add.sh"),
        offer(),
        try_commands(&["echo yes > ~/is_set_up"], "test -f ~/is_set_up && sh ci/check", "add.sh"),
        run("cat ~/is_set_up"),
        offer(),
    ]);
    let desk = Desk::with(UNDETECTED, script).await;

    desk.run(&["--autopilot"]).await.says(3, &["The setup engineer wants to try these", "network access"]);
    let offered = desk.answer("approve", &["--resume"]).await;
    offered.says(
        3,
        &["setup = [\"echo yes > ~/is_set_up\"]", "Tests that pass in a fresh checkout: 1", "already: 1, such as adds"],
    );
    let expected = [
        "cannot be the `source_file`",
        "is no worse with",
        "is no worse with",
        "is no worse with",
        "Only commands whose trial",
        "Sound.",
        "yes",
    ];
    let results = results_for_the_engineer(&desk);
    assert_eq!(results.len(), expected.len());
    results.iter().zip(expected).for_each(|(result, words)| holds(result, &[words]));

    desk.answer("approve", &["a2", "--resume"]).await.says(0, &["It is on the branch"]);
    assert_eq!(desk.fix().await["status"], "done");
    assert_eq!(results_for_the_engineer(&desk).len(), expected.len());
    desk.bot.cli(&["init", "--repo", desk.repo()]).await.says(3, &["test = \"test -f ~/is_set_up && sh ci/check\""]);

    desk.project.commit(&[(".crew/config.toml", "test = 'true own'")]);
    desk.bot.cli(&["doctor", "--repo", desk.repo()]).await.says(0, &["`true own` passes"]);
}

#[tokio::test]
async fn doctor_calls_no_model_unasked_and_rehearses_what_the_agent_has_found() {
    let desk =
        Desk::with(UNDETECTED, with_an_engineer(vec![try_commands(&[], "sh ci/check", "add.sh"), offer()])).await;
    desk.project.commit(&[("add.sh", "add() { echo $(($1 + $2)); }\n")]);
    let doctor = async |options: &[&str]| desk.bot.cli(&[&["doctor", "--repo", desk.repo()], options].concat()).await;

    doctor(&[]).await.says(1, &["No test command was found", "With --agent"]);
    assert!(desk.model.requests().is_empty());

    doctor(&["--agent"]).await.says(3, &["There is no sandbox, and an agent has written these commands"]);
    desk.answer("approve", &["--resume"]).await.says(3, &["test = \"sh ci/check\""]);
    desk.answer("approve", &["a2", "--resume"]).await.says(0, &["now use those commands"]);
    doctor(&[]).await.says(0, &["`sh ci/check` passes 2 tests", "test = \"sh ci/check\""]);
}

#[tokio::test]
async fn a_suite_that_needs_a_service_is_told_apart_with_the_setting_for_it() {
    let test = "echo 'connect ECONNREFUSED 127.0.0.1:6379'; false";
    let desk = Desk::with(
        UNDETECTED,
        with_an_engineer(vec![try_commands(&[], test, "add.sh"), report_blocked("It needs Redis.")]),
    )
    .await;

    desk.run(&["--autopilot"]).await.says(1, &["It needs Redis.", "[services.redis]", "give it with `--test`"]);

    desk.project.commit(&[(".crew/config.toml", &format!("test = \"{test}\""))]);
    desk.bot.cli(&["doctor", "--repo", desk.repo()]).await.says(1, &["seem to need redis", "[services.redis]"]);
}

#[tokio::test]
async fn init_names_a_manifest_that_cannot_be_read_and_proposes_nothing() {
    for (manifest, text) in [("package.json", "{ \"scripts\": {}, }"), ("pyproject.toml", "[project")] {
        let desk = Desk::with(&[(manifest, text), ("tests/test_a.py", "def test_a(): pass\n")], []).await;
        let refusal = desk.bot.cli(&["init", "--repo", desk.repo()]).await;
        assert!(format!("{refusal:?}").contains(&format!("`{manifest}` cannot be read")), "{refusal:?}");
    }
}
