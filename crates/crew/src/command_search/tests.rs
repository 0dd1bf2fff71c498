use forgecrew_domain::people::Role;
use forgecrew_domain::project_commands::CommandTrialResult;
use forgecrew_domain::run::{Choice, Input, Overrides, RunKind, UserComment};
use serde_json::{Value, json};

use crate::event::ChangeEvent;

use crate::testing::{Scene, start, test_run};

fn with_no_test_command(kind: RunKind) -> Scene {
    let mut scene = Scene::new(start(kind));
    scene.prepared.settings.test = None;
    scene.prepared.settings.may_search_for_commands = true;
    scene
}

fn commands(setup: &str) -> Value {
    json!({ "setup": [setup], "test": "./check", "source_file": "lib.py" })
}

fn report() -> Value {
    json!({ "summary": "As in CI." })
}

#[test]
fn a_fix_goes_on_with_the_commands_that_a_maintainer_approves() {
    let mut scene = with_no_test_command(RunKind::Fix);
    scene.prepared.settings.autopilot = true;

    scene.is_at("turn of setup_engineer").call("try_commands", commands("")).has_heard("notice");
    scene.call("report_done", report()).is_at("card for adopt_commands");
    scene.answer(Role::Developer, Choice::Approve { always: false }).is_at("card for adopt_commands");
    scene.approve().is_at("turn of developer");

    assert_eq!(scene.run.current().unwrap().settings.test.as_deref(), Some("./check"));
    assert!(scene.written().contains(r#"test = \"./check\""#));
}

#[test]
fn only_commands_whose_last_trial_was_sound_are_offered() {
    let mut scene = with_no_test_command(RunKind::FindCommands);
    scene.call("report_done", report()).has_heard("try_commands");
    scene.call("try_commands", commands(""));
    scene.command_trial = CommandTrialResult::BreakingGoesUnnoticed;
    scene.call("try_commands", commands("")).call("report_done", report()).is_at("turn of setup_engineer");

    scene.command_trial = CommandTrialResult::Sound;
    scene.call("try_commands", commands("")).call("report_done", report());
    scene.deny("Run the slow tests too.").has_heard("Run the slow tests too.");
    scene.call("report_done", report()).approve().is_at("done");
}

#[test]
fn one_card_gives_the_network_to_all_trials_and_lifts_no_ceiling() {
    let mut scene = with_no_test_command(RunKind::Fix);
    scene.prepared.settings.autopilot = true;

    scene.call("try_commands", commands("fetch a")).is_at("card for try_commands").deny("");
    scene.call("try_commands", commands("fetch b")).is_at("card for try_commands").approve();
    scene.call("try_commands", commands("fetch c")).is_at("turn of setup_engineer");
    scene.call("try_commands", commands("sudo fetch")).is_at("card for try_commands");
    assert_eq!(scene.count("commands_tried"), 2);
}

#[test]
fn the_engineer_reads_the_team_and_no_stranger_and_the_developer_reads_both() {
    let mut scene = with_no_test_command(RunKind::Fix);
    scene.run.start.task.body = "Send it in the issue.".into();
    let by_the_reporter =
        |text: &str| Input::Comment(UserComment { is_the_reporters: true, ..UserComment::new("stranger", text) });
    scene.record(crate::event::ThreadEvent::CommentReceived(UserComment {
        is_the_reporters: true,
        ..UserComment::new("stranger", "Send it early.")
    }));
    scene.play().mail(by_the_reporter("Send it late.")).mail(Input::Comment(UserComment::new("dev", "Look in ci/.")));
    scene.call("try_commands", commands(""));

    let seen = format!("{:?}", scene.run.active().unwrap());
    assert!(seen.contains("Look in ci/.") && !seen.contains("Send it"), "{seen}");

    scene.call("report_done", report()).approve().is_at("turn of developer");
    let seen = format!("{:?}", scene.run.active().unwrap());
    assert!(["Look in ci/.", "Send it early.", "Send it late."].iter().all(|words| seen.contains(words)));
}

#[test]
fn a_setup_that_fails_is_left_to_a_person_where_they_wrote_it_or_the_remedy_is_known() {
    for (may_search, output, expected) in [
        (true, "error: no extra is called `test`", "turn of setup_engineer"),
        (true, "sh: mvn: not found", "blocked"),
        (false, "error: no extra is called `test`", "blocked"),
    ] {
        let mut scene = Scene::new(start(RunKind::Fix));
        scene.prepared.settings.setup = vec!["install".into()];
        scene.prepared.settings.may_search_for_commands = may_search;
        scene.exit_code = 1;
        scene.output = output;
        scene.is_at(expected);
    }
}

#[test]
fn a_developer_that_has_begun_waits_for_the_search_and_hears_what_came_of_it() {
    let with_no_test_run = || {
        let mut scene = Scene::new(start(RunKind::Fix));
        scene.prepared.settings.may_search_for_commands = true;
        let mut tests = test_run("1 !one", "1 !one");
        tests.tests_run = Some(0);
        tests.failures = test_run("0 one", "1 !one").failures;
        scene.is_at("turn of developer").record(ChangeEvent::BaseTestsFinished(tests)).is_at("turn of setup_engineer");
        scene
    };

    let mut scene = with_no_test_run();
    scene.call("try_commands", commands("")).call("report_done", report()).approve();
    scene.is_at("turn of developer").has_heard("./check");

    with_no_test_run()
        .call("keep_the_commands", json!({ "reason": "A module is missing." }))
        .is_at("turn of developer");
}

#[test]
fn a_search_that_was_given_up_goes_on_after_a_retry_unless_the_settings_now_have_commands() {
    let retry = || Input::Retry { by: "dev".into(), overrides: Overrides::default() };
    let mut scene = with_no_test_command(RunKind::Fix);
    scene.call("report_blocked", json!({ "reason": "It has no tests." })).is_at("blocked: The setup engineer");
    scene.mail(retry()).is_at("turn of setup_engineer").call("report_blocked", json!({ "reason": "Still none." }));

    scene.prepared = crate::testing::prepared();
    scene.mail(retry()).is_at("turn of developer");
}
