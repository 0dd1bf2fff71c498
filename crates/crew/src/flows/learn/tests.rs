use forgecrew_domain::learning::{Proposal, RepoHistory, RunDigest};
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::RunKind;
use serde_json::{Value, json};

use crate::render::samples::Sample;
use crate::testing::{Scene, start};

fn reflection() -> Scene {
    let mut scene = Scene::new(start(RunKind::Reflect));
    scene.prepared.memory.run_digest = Some(RunDigest::sample());
    scene
}

fn learning() -> Scene {
    let mut scene = Scene::new(start(RunKind::Learn));
    scene.prepared.memory.repo_history = Some(RepoHistory::sample());
    scene
}

fn hypothesis(agent: &str, event: i64) -> Value {
    json!({ "agent": agent, "claim": "It guessed.", "advice": "Read\nfirst.", "events": [event] })
}

fn instruction(observations: &[&str]) -> Value {
    json!({ "agent": "developer", "instruction": "Name each test after its rule.", "why": "Twice.", "clues": observations })
}

#[test]
fn with_nothing_to_look_at_no_model_is_called() {
    for kind in [RunKind::Reflect, RunKind::Learn] {
        assert_eq!(Scene::new(start(kind)).is_at("done").count("agent_started"), 0);
    }
}

#[test]
fn a_hypothesis_gets_an_id_and_is_put_on_one_line() {
    let mut scene = reflection();
    scene.call("submit_hypotheses", json!({ "hypotheses": [hypothesis("developer", 2)] })).is_at("done");
    let [hypothesis] = scene.run.hypotheses().unwrap() else { panic!() };
    assert_eq!((hypothesis.id.as_str(), hypothesis.advice.as_str()), ("r1-1", "Read first."));
}

#[test]
fn hypotheses_that_the_log_does_not_bear_out_are_refused() {
    for hypotheses in
        [vec![hypothesis("developer", 99)], vec![hypothesis("reviewer", 2)], vec![hypothesis("developer", 2); 4]]
    {
        let mut scene = reflection();
        scene.call("submit_hypotheses", json!({ "hypotheses": hypotheses })).is_at("turn of psychologist");
        assert_eq!(scene.run.hypotheses(), None);
    }
}

#[test]
fn a_light_look_has_no_tool_to_read_the_code() {
    let mut scene = reflection();
    scene.prepared.memory.run_digest.as_mut().unwrap().is_deep = false;
    let tools = scene.play().run.tools(Agent::Psychologist);
    assert_eq!(tools.iter().map(|tool| tool.name.as_str()).collect::<Vec<_>>(), ["submit_hypotheses"]);
}

#[test]
fn a_proposal_waits_for_a_person_and_either_answer_ends_it_well() {
    let proposed = || {
        let mut scene = learning();
        scene.call("propose_instruction", instruction(&["a:1", "[b:1]"])).is_at("card for chore");
        scene
    };
    assert_eq!(proposed().approve().is_at("done").count("chore_done"), 1);
    assert_eq!(proposed().deny("").is_at("done").count("chore_done"), 0);
}

#[test]
fn a_proposal_needs_real_observations_from_two_runs() {
    for cited in [&["a:1"][..], &["a:1", "b:1", "c:1"]] {
        assert_eq!(
            learning().call("propose_instruction", instruction(cited)).is_at("turn of anamnesis").count("proposed"),
            0
        );
    }
}

#[test]
fn what_was_proposed_before_is_not_proposed_again() {
    let mut scene = learning();
    scene.prepared.memory.repo_history.as_mut().unwrap().earlier.push(Proposal::sample());
    scene.call("propose_instruction", instruction(&["a:1", "b:1"])).is_at("turn of anamnesis");
}

#[test]
fn anamnesis_may_find_nothing() {
    learning().call("report_done", json!({ "summary": "No pattern." })).is_at("done: No pattern.");
}
