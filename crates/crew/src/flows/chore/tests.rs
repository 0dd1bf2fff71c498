use forgecrew_domain::chore::Chore;
use forgecrew_domain::ids::CommitId;
use forgecrew_domain::people::Role;
use forgecrew_domain::run::{Input, RunKind, RunStart};

use super::ChoreEvent;
use crate::Effect;
use crate::render::samples::Sample;
use crate::testing::{Scene, person, start};

fn chore(chore: Chore, consent: bool) -> Scene {
    Scene::new(RunStart { chore: Some(chore), consent, requester: person(Role::Maintainer), ..start(RunKind::Chore) })
}

/// The merge has other files than the pull request, so the engine has made a commit of it.
fn merge_with_a_new_result() -> Scene {
    let mut scene = chore(Chore::sample(), true);
    scene.perform(Effect::Prepare);
    scene.record(scene.committed(CommitId::new("result"), "Merge"));
    scene
}

#[test]
fn a_merge_that_was_asked_for_needs_no_card_and_no_settings() {
    let mut scene = chore(Chore::sample(), true);
    scene.is_at("done");
    assert_eq!([scene.count("prepared"), scene.count("action_asked"), scene.count("chore_done")], [0, 0, 1]);
}

#[test]
fn without_consent_a_card_decides() {
    chore(Chore::sample(), false).is_at("card for chore").approve().is_at("done");
    chore(Chore::sample(), false).deny("").is_at("blocked");
}

#[test]
fn the_result_of_a_merge_is_tested_before_it_is_merged() {
    let mut scene = merge_with_a_new_result();
    scene.is_at("done");
    assert_eq!([scene.count("tested"), scene.count("agent_started")], [1, 0]);
}

#[test]
fn a_result_that_fails_is_not_merged() {
    let mut scene = merge_with_a_new_result();
    scene.with(|it| it.tests_on_the_change = "1 !one").is_at("blocked");
    assert!(!serde_json::json!(scene.log).to_string().contains(r#""kind":"chore"},"reason""#));
    assert!(scene.state().contains("one"), "{}", scene.state());
}

#[test]
fn starting_the_environment_sets_it_up_and_brings_it_up() {
    let mut scene = chore(Chore::StartEnvironment, true);
    scene.is_at("done");
    assert_eq!([scene.count("setup_finished"), scene.count("sandbox_ready")], [1, 1]);
}

#[test]
fn a_chore_that_did_only_a_part_is_blocked_with_its_report() {
    let report = ChoreEvent::Reported { text: "One label was refused.".into(), is_whole: false };
    chore(Chore::sample(), true).record(report).is_at("blocked: One label was refused.");
}

#[test]
fn one_that_is_asked_for_again_ends_without_a_word() {
    let mut scene = chore(Chore::sample(), false);
    scene.play().mail(Input::Supersede { commit: CommitId::new("newer") }).is_at("blocked");
    assert!(!scene.written().contains("end:"));
}
