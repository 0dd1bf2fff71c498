//! A change to an approved plan, and a plan that follows another.

use forgecrew_domain::plan::Product;
use forgecrew_domain::run::{Input, RunKind};
use serde_json::{Value, json};

use super::team::Team;
use crate::flows::Flow;
use crate::flows::plan::documents;
use crate::testing::plans::{architecture, backlog, brief, execution};
use crate::testing::{Scene, start};

fn execution_with_a_third_task() -> Value {
    let mut plan = execution();
    let task = json!({ "id": "T3", "story": "S1", "title": "Round up", "detail": "Everywhere.", "module": "core" });
    plan["tasks"].as_array_mut().unwrap().push(task);
    plan
}

/// Leaves the dev lead at its turn.
fn change_the_rule(team: &mut Team) -> &mut Scene {
    let mut changed = brief();
    changed["rules"][0]["text"] = "Shares are rounded up.".into();
    team.hear("Round the shares up.")
        .call("hand_over", json!({ "to": "creative", "note": "R1 changes." }))
        .has_heard("Round the shares up.")
        .call("submit_brief", changed)
        .is_at("turn of product_owner")
        .has_heard("R1 read: Shares add up. It now reads: Shares are rounded up.")
        .call("keep", json!({}))
        .is_at("turn of dev_lead")
        .has_heard("Round the shares up.")
}

#[test]
fn a_changed_rule_costs_one_approval_and_four_calls_and_its_old_tests_no_longer_count() {
    let mut team = Team::with_one_story();
    team.build("T1").build("T2").walk("acceptance-1", "passed");
    let counts = |team: &Team| ["model_replied", "action_asked"].map(|event| team.plan.count(event));
    let [calls, cards] = counts(&team);

    change_the_rule(&mut team).call("submit_plan", execution_with_a_third_task()).is_at("card for execute");

    assert_eq!(counts(&team), [calls + 4, cards + 1]);
    assert!(team.plan.written().contains("now reads: Shares are rounded up. *Before: Shares add up.*"));
    team.plan.approve();
    assert!(team.overview().contains("0 of 1 have a test"));
    team.child("epic-1").is_at("blocked");
    assert!(team.child("T3").run.start.assignment.as_ref().unwrap().briefing.contains("It read: Shares add up."));
    team.build("T3").walk("acceptance-2", "passed").publish_and_merge("epic-1").plan.is_at("done");
    assert!(team.overview().contains("1 of 1 have a test"));
    assert_eq!(team.state().epics.len(), 1);
}

#[test]
fn a_plan_keeps_the_ids_of_its_rules_after_another_has_taken_the_next_ones() {
    let mut team = Team::with_one_story();
    team.plan.prepared.memory.product = Some(Product { highest_rule_number: 3, ..Product::default() });
    let with_rules = |ids: &[&str]| {
        let rules = Vec::from_iter(ids.iter().map(|id| json!({ "id": id, "text": format!("Rule {id}.") })));
        json!({ "title": "Bills", "need": "Fairness.", "rules": rules })
    };
    let plan = team.hear("One more rule.").call("hand_over", json!({ "to": "creative", "note": "A rule." }));
    plan.call("submit_brief", with_rules(&["R1", "R2"])).has_heard("from R4. Keep this plan's other rules");
    plan.call("submit_brief", with_rules(&["R4"]))
        .call("hand_over", json!({ "to": "creative", "note": "R1 is lost." }));
    plan.call("submit_brief", with_rules(&["R1", "R4"]));
    assert_eq!(team.state().artifacts.brief().unwrap().rules.len(), 2);
}

#[test]
fn a_changed_rule_needs_a_task_that_has_not_started() {
    let mut team = Team::with_one_story();
    change_the_rule(team.build("T1")).call("keep", json!({})).has_heard("R1 has changed");
}

#[test]
fn a_change_can_be_refused_and_the_plan_goes_on_as_it_was() {
    let mut team = Team::with_one_story();
    let issues_written = team.plan.count("issue_written");
    change_the_rule(&mut team).call("submit_plan", execution_with_a_third_task()).deny("").is_at("waits");

    team.build("T1").build("T2");

    assert_eq!(team.child("T2").run.start.assignment.as_ref().unwrap().rules[0].text.as_str(), "Shares add up.");
    assert_eq!((team.plan.count("issue_written"), team.state().task("T3")), (issues_written, None));
    team.hear("Why?").has_heard("refused the last change");
}

#[test]
fn feedback_on_the_finished_product_goes_on_in_the_same_plan() {
    let mut team = Team::with_one_story();
    team.build("T1").build("T2").walk("acceptance-1", "passed").publish_and_merge("epic-1");
    team.hear("Thanks!").say("You are welcome.").is_at("done");

    team.hear("Round up.").call("submit_plan", execution_with_a_third_task()).approve();

    team.build("T3").walk("acceptance-2", "passed").publish_and_merge("epic-2").plan.is_at("done");
}

#[test]
fn a_stop_names_whoever_has_no_answer_yet_and_leaves_the_comment_of_the_finished_plan() {
    let mut team = Team::with_one_story();
    team.build("T1").build("T2").walk("acceptance-1", "passed").publish_and_merge("epic-1").plan.is_at("done");
    let key_of_the_ending = |scene: &Scene| scene.run.plan().unwrap().ending_post(&scene.run).unwrap().key;
    let when_done = key_of_the_ending(&team.plan);

    team.hear("Round up.").mail(Input::Stop { by: "other".into() }).is_at("blocked");

    assert_ne!(key_of_the_ending(&team.plan), when_done);
    assert!(team.plan.written().contains("have not answered what dev last wrote"), "{}", team.plan.written());
}

#[test]
fn a_later_plan_amends_the_product_and_its_documents() {
    let mut first = Team::with_one_story();
    assert_eq!(first.state().merged_part_of_the_product(), None);
    first.build("T1").build("T2").walk("acceptance-1", "passed").publish_and_merge("epic-1");
    let mut product = Product::default();
    product.amend(first.state().merged_part_of_the_product().unwrap());

    let mut second = Scene::new(start(RunKind::Plan));
    second.prepared.memory.product = Some(product);
    let with_the_rule = |rule| json!({ "title": "Weights", "need": "Some eat more.", "rules": [rule] });
    second.play().has_heard("Shares add up.").has_heard("numbered from R2");
    second.call("submit_brief", with_the_rule(json!({ "id": "R1", "text": "By weight." }))).has_heard("up to R1");
    second.call("submit_brief", with_the_rule(json!({ "id": "R2", "text": "By weight.", "replaces": "R1" }))).approve();
    let mut stories = backlog();
    stories["stories"][0]["rules"] = json!(["R2"]);
    let mut design = architecture();
    design["modules"][0]["name"] = "weights".into();
    second.call("write_backlog", stories).approve().call("submit_architecture", design).is_at("turn of dev_lead");

    let files = documents::all(&second.run, second.run.plan().unwrap());
    let text_of = |name: &str| &files.iter().find(|file| file.path == format!("docs/plans/{name}.md")).unwrap().text;
    assert!(text_of("rules").contains("**R2** By weight.") && text_of("rules").contains("R1, replaced by R2"));
    assert!(text_of("architecture").contains("`core`") && text_of("architecture").contains("`weights`"));
    assert!(!text_of("architecture").contains("Weights"), "the product has kept its name");
    assert!(text_of("brief").starts_with("# Bills") && text_of("brief").contains("## Weights"));
}
