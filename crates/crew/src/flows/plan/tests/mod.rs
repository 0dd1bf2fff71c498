mod changes_of_mind;
mod epics;
mod team;

use forgecrew_domain::follow::Openness;
use forgecrew_domain::plan::{ChildStatus, FOUNDATION};
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::{Input, Overrides, RunKind, RunStatus, UserComment};
use serde_json::json;

use super::children;
use crate::testing::plans::{
    architecture, backlog, brief, execution, with_a_brief, with_an_execution_plan, with_ready_stories,
};
use crate::testing::{Scene, start};

fn plan() -> Scene {
    Scene::new(start(RunKind::Plan))
}

fn under_way() -> Scene {
    let mut scene = with_an_execution_plan();
    scene.approve();
    scene
}

fn comment(text: &str) -> Input {
    Input::Comment(UserComment::new("dev", text))
}

fn jobs_started(scene: &Scene) -> Vec<&str> {
    scene.run.plan().unwrap().started_jobs()
}

fn report<'a>(scene: &'a mut Scene, job: &str, status: RunStatus, openness: Openness) -> &'a mut Scene {
    let before = scene.run.plan().unwrap().child(job).unwrap().news.clone();
    scene.mail(Input::Child(Box::new(ChildStatus { status, openness, pull: Some(9), ..before })))
}

#[test]
fn each_stage_ends_in_a_card() {
    with_a_brief()
        .is_at("card for confirm")
        .approve()
        .is_at("turn of product_owner")
        .call("write_backlog", backlog())
        .is_at("card for promote");
    with_ready_stories().is_at("turn of architect");
    with_an_execution_plan().is_at("card for execute");
}

#[test]
fn one_refusal_names_all_that_is_wrong_with_an_artifact() {
    plan()
        .call("submit_brief", json!({ "title": "Bills", "rules": [{ "id": "one", "text": "It adds." }] }))
        .has_heard("need")
        .has_heard("rules/0/id");
}

#[test]
fn an_answer_to_a_question_becomes_a_decision() {
    let mut scene = plan();
    scene
        .call("ask_user", json!({ "question": "Who pays?" }))
        .is_at("waits")
        .mail(comment("The first."))
        .is_at("turn of creative");
    assert_eq!(scene.run.plan().unwrap().decisions[0].answer.as_str(), "The first.");
}

#[test]
fn a_planner_can_find_that_a_comment_is_no_answer_yet() {
    let mut scene = plan();
    scene
        .call("ask_user", json!({ "question": "Who pays?" }))
        .mail(comment("Let me think."))
        .has_heard("still_waiting");
    scene.call("ask_user", json!({ "question": "Who pays?", "still_waiting": true })).is_at("waits");
    assert_eq!((scene.count("asked"), scene.run.plan().unwrap().decisions.len()), (1, 0));

    scene.mail(comment("The first.")).is_at("turn of creative");

    let answers = Vec::from_iter(scene.run.plan().unwrap().decisions.iter().map(|it| it.answer.as_str()));
    assert_eq!(answers, ["The first."]);
}

#[test]
fn words_from_before_a_question_do_not_answer_it() {
    let mut scene = plan();
    scene.call_as_mail_arrives("ask_user", json!({ "question": "Who pays?" }), comment("No dependencies."));
    scene.is_at("turn of creative").has_heard("No dependencies.");
    assert_eq!((scene.count("asked"), scene.run.plan().unwrap().decisions.len()), (0, 0));
}

#[test]
fn a_denial_with_a_reason_goes_to_the_planner_and_one_without_ends_the_plan() {
    with_a_brief().deny("Add tips.").has_heard("Add tips.").is_at("turn of creative");
    with_a_brief().deny("").is_at("blocked");
}

#[test]
fn a_planner_answers_while_its_card_waits() {
    let mut scene = with_a_brief();
    scene.mail(comment("Why R1?")).is_at("turn of creative").say("Nobody may lose a cent.").is_at("card for confirm");
    assert_eq!([scene.count("said"), scene.count("action_asked")], [1, 1]);
}

#[test]
fn plain_prose_is_posted_and_a_question_in_it_waits_for_its_answer() {
    assert_eq!(plan().say("Who pays the odd cent?").is_at("waits").count("asked"), 1);
    assert_eq!(plan().say("This looks simple.").is_at("turn of creative").count("said"), 1);
}

#[test]
fn the_infra_lead_is_asked_only_if_there_is_a_choice() {
    let with_images = |images: &[&str]| {
        let mut design = architecture();
        design["images"] = images.iter().map(|image| json!({ "image": image, "why": "It fits." })).collect();
        (design["modules"][0]["millicpus"], design["modules"][0]["memory_mib"]) = (500.into(), 256.into());
        let mut scene = with_ready_stories();
        scene.call("submit_architecture", design).state()
    };
    assert_eq!(with_images(&["debian:12"]), "turn of dev_lead");
    assert_eq!(with_images(&["debian:12", "alpine:3"]), "turn of infra");
}

#[test]
fn tasks_have_egress_only_if_the_card_has_shown_the_architects_request() {
    for why in [None, Some("Rates come from a bank.")] {
        let mut design = architecture();
        design["egress"] = json!(why);
        let mut scene = with_ready_stories();
        scene.call("submit_architecture", design).call("submit_plan", execution()).is_at("card for execute");
        assert_eq!(scene.written().contains("reach any host"), why.is_some());

        scene.approve();

        let task = scene.log.iter().rev().find_map(|event| children::started_by(&scene.run, event)).unwrap();
        assert_eq!(task.assignment.unwrap().has_egress, why.is_some());
    }
}

#[test]
fn a_new_version_withdraws_the_card() {
    let mut changed = brief();
    changed["need"] = "Friends split tips.".into();
    let mut scene = with_a_brief();
    scene.mail(comment("Add tips.")).call("submit_brief", changed).is_at("card for confirm");
    assert_eq!([scene.count("card_withdrawn"), scene.count("action_asked")], [1, 2]);
}

#[test]
fn a_backlog_that_leaves_a_rule_out_is_not_promoted() {
    let drafts = json!({ "stories": [{ "id": "S1", "title": "Split" }] });
    with_a_brief().approve().call("write_backlog", drafts).has_heard("R1").is_at("turn of product_owner");
}

#[test]
fn a_planner_hands_over_only_to_its_own_colleagues() {
    let request = |to| json!({ "to": to, "note": "Is this right?" });
    with_ready_stories().call("hand_over", request("dev lead")).is_at("turn of architect");
    with_ready_stories().call("hand_over", request("product owner")).is_at("turn of product_owner");
}

#[test]
fn a_planner_that_gives_up_ends_the_plan_only_if_it_has_something_to_deliver() {
    let give_up = json!({ "reason": "It cannot be done." });
    plan().call("report_blocked", give_up.clone()).is_at("blocked");
    with_a_brief().mail(comment("Why?")).call("report_blocked", give_up).is_at("card for confirm");
}

#[test]
fn appsec_gets_a_run_of_its_own_that_ends_when_each_story_has_a_model() {
    let mut scene = with_ready_stories();
    scene.call("submit_architecture", architecture()).is_at("turn of dev_lead");
    let start = scene.log.iter().find_map(|event| children::started_by(&scene.run, event)).unwrap();

    let mut appsec = Scene::new(start);
    assert_eq!(appsec.run.agents(), [Agent::Appsec]);
    appsec.call("submit_threat_models", json!({ "models": [{ "story": "S1", "threats": [] }] })).is_at("done");
    assert!(appsec.writes.is_empty() && children::child_status(&appsec.run).unwrap().threats.is_some());
}

#[test]
fn a_later_study_leaves_the_threat_models_of_other_stories() {
    let mut scene = with_an_execution_plan();
    for story in ["S1", "S2"] {
        let before = scene.run.plan().unwrap().last_threat_model().unwrap().news.clone();
        let threats = serde_json::from_value(json!({ "models": [{ "story": story, "threats": [] }] })).ok();
        scene.mail(Input::Child(Box::new(ChildStatus { threats, ..before })));
    }
    assert_eq!(scene.run.plan().unwrap().artifacts.threats().unwrap().models.len(), 2);
}

#[test]
fn no_job_starts_before_the_approval_and_one_module_has_one_task_at_a_time() {
    assert_eq!(jobs_started(&with_an_execution_plan()), [""; 0]);
    let mut scene = under_way();
    assert_eq!(jobs_started(&scene), [FOUNDATION, "T1"]);
    assert_eq!(jobs_started(report(&mut scene, "T1", RunStatus::Done, Openness::Open)), [FOUNDATION, "T1"]);
    assert_eq!(jobs_started(report(&mut scene, "T1", RunStatus::Done, Openness::Merged)), [FOUNDATION, "T1", "T2"]);
}

#[test]
fn it_is_done_when_every_job_is_merged() {
    let mut scene = under_way();
    for job in [FOUNDATION, "T1", "T2"] {
        report(scene.is_at("waits"), job, RunStatus::Done, Openness::Merged);
    }
    scene.is_at("done");
}

#[test]
fn a_retry_resumes_a_blocked_task() {
    let mut scene = under_way();
    report(&mut scene, FOUNDATION, RunStatus::Blocked, Openness::Open);
    assert!(scene.run.plan().unwrap().has_blocked_jobs());
    scene.mail(Input::Retry { by: "dev".into(), overrides: Overrides::default() });
    assert_eq!(scene.count("child_resumed"), 1);
}

#[test]
fn its_end_stops_all_its_children() {
    let mut scene = under_way();
    scene.mail(Input::Stop { by: "dev".into() });
    let mail = children::mail(&scene.run, scene.log.last().unwrap());
    assert!(mail.len() == 3 && mail.iter().all(|(_, input)| matches!(input, Input::Stop { .. })), "{mail:?}");
}
