//! Tasks come together, and the product is used, before anyone is asked.

use forgecrew_domain::action::{Action, Push};
use forgecrew_domain::ids::{ThreadId, TreeId};
use forgecrew_domain::run::{Input, UserComment};
use forgecrew_domain::write::Write;
use serde_json::json;

use super::team::{Team, report_of, verdict};
use crate::event::ApprovalEvent;
use crate::flows::fix::description;
use crate::flows::plan::summary::PlanSummary;
use crate::testing::{A_SKIPPED_TEST, Scene};
use crate::{Event, gating};

fn built() -> Team {
    let mut team = Team::with_one_story();
    team.build("T1").build("T2");
    team
}

fn trees_set_up(scene: &Scene) -> Vec<TreeId> {
    let tree_of = |event: &Event| match event {
        Event::Approval(ApprovalEvent::ActionAllowed { action: Action::Setup { tree, .. }, .. }) => Some(tree.clone()),
        _ => None,
    };
    scene.log.iter().filter_map(tree_of).collect()
}

#[test]
fn an_epic_has_a_commit_a_job_and_one_card_in_the_plans_thread() {
    let mut team = built();
    team.walk("acceptance-1", "passed");
    assert_eq!(team.jobs_stacked(), ["foundation", "T1", "T2", "acceptance-1"]);
    for job in ["foundation", "T1", "T2", "acceptance-1"] {
        assert_eq!(team.child(job).writes, [], "{job}");
    }
    let epic = team.child("epic-1").is_at("card for publish");
    assert!(matches!(&epic.writes[..], [Write::To { thread: ThreadId::Issue(1), .. }]), "{}", epic.written());
    assert!(epic.written().contains("1 of 1 criteria hold") && epic.count("model_replied") == 0);

    team.publish_and_merge("epic-1").plan.is_at("done");

    assert!(team.plan.written().contains("> Run `./serve`."));
}

#[test]
fn a_commit_is_stacked_only_once_it_has_passed_on_the_very_top() {
    let mut team = Team::with_two_stories(["E1", "E1"]);
    team.child("T2").work();
    team.build("T1");
    team.child("T2").call("submit_verdict", verdict(json!({}))).is_at("done").tests_on_the_change = "1 !one two";

    team.child("T2").is_at("turn of developer").has_heard("tests").tests_on_the_change = "0 one two";
    assert_eq!(team.jobs_stacked(), ["foundation", "T1"]);
    team.build("T2");

    assert_eq!(team.jobs_stacked(), ["foundation", "T1", "T2"]);
    let commits = &team.plan.run.stack().unwrap().commits;
    assert_eq!(commits[2].parent, commits[1].commit);
}

#[test]
fn the_pull_request_shows_each_criterion_with_its_test_and_its_screenshot() {
    let mut team = Team::with_two_stories(["E1", "E1"]);
    let tester = team.build("T1").build("T2").child("acceptance-1");
    let report = report_of(tester, json!({ "surface": "page", "screenshot": "docs/plans/screenshots/page.png" }));
    tester.call("run", json!({ "command": "./serve" })).call("report_done", report);

    let epic = team.child("epic-1").is_at("card for publish");
    epic.run.prepared.as_mut().unwrap().files_url = Some("https://forge.test/raw/".into());

    let commit = &epic.run.candidate().unwrap().commit;
    insta::assert_snapshot!(description::of(&epic.run).text.replace(commit.as_str(), "COMMIT"));
}

#[test]
fn a_patch_that_has_only_moved_up_is_tested_again_and_not_reviewed_again() {
    let mut team = Team::with_two_stories(["E1", "E1"]);
    team.build("T1").build("T2");
    assert_eq!(team.jobs_stacked(), ["foundation", "T1", "T2"]);
    let moved = team.child("T2");
    assert_eq!(["carried", "tested", "model_replied"].map(|event| moved.count(event)), [1, 2, 3]);
}

#[test]
fn setup_runs_only_on_files_that_a_person_has_allowed() {
    let mut team = Team::with_one_story();
    let first = team.child("T1");
    assert_eq!(trees_set_up(first), [TreeId::new("base")]);
    first.call("write_file", json!({ "path": "requirements.txt", "content": "flask" }));
    first.call("request_setup", json!({ "reason": "It needs Flask." })).is_at("card for setup").approve();
    let allowed = trees_set_up(first).pop().unwrap();

    team.build("T1");

    let second = team.child("T2");
    assert_ne!(second.prepared.base.tree, allowed);
    assert_eq!(trees_set_up(second), [allowed]);
    assert!(second.run.can_test_the_base());
}

#[test]
fn a_criterion_that_fails_becomes_a_task_and_is_walked_again() {
    let mut team = built();
    team.walk("acceptance-1", "failed");
    assert!(team.child("F1").run.start.task.body.contains("There is no button."));
    assert!(!team.jobs_started().contains(&"epic-1".into()));

    team.build("F1").walk("acceptance-2", "passed");

    assert!(gating::checks::have_passed(&team.child("epic-1").is_at("card for publish").run));
}

#[test]
fn no_rule_counts_as_tested_while_a_criterion_of_its_story_has_failed() {
    let mut team = Team::with_one_story();
    team.child("T1").work().call("submit_verdict", verdict(json!({ "test": "adds" })));
    let overview = team.build("T2").overview();
    assert!(overview.contains("1 of 1 have a test") && overview.contains("tester is trying"), "{overview}");

    let overview = team.walk("acceptance-1", "failed").overview();
    assert!(overview.contains("0 of 1 have a test") && overview.contains("There is no button."), "{overview}");

    let page = json!(PlanSummary::of(&team.plan.run, team.state()));
    assert_eq!((&page["stage"], &page["criteria"][0]["state"]), (&json!("acceptance"), &json!("failed")));

    let overview = team.build("F1").walk("acceptance-2", "passed").overview();
    assert!(overview.contains("1 of 1 have a test") && !overview.contains("failed"), "{overview}");
}

#[test]
fn what_still_fails_at_the_cap_is_offered_as_a_draft_whose_check_fails() {
    let mut team = built();
    team.walk("acceptance-1", "failed").build("F1").walk("acceptance-2", "failed").build("F2");
    team.walk("acceptance-3", "failed");

    let epic = team.child("epic-1").is_at("card for publish");

    let card = epic.run.approvals.open_card().unwrap();
    assert!(matches!(card.action, Action::Publish { push: Push::Unfinished, .. }));
    assert!(!gating::checks::have_passed(&epic.run) && epic.written().contains("❌ **S1.1**"));
    assert!(description::of(&epic.run).text.contains("a criterion has failed"));
    let story = team.state().issues.of("S1").unwrap().number;
    team.publish_and_merge("epic-1").plan.is_at("done");
    assert!(team.plan.written().contains("0 of 1 acceptance criteria hold"));
    assert!(!team.plan.writes.contains(&Write::Close.to(ThreadId::Issue(story))));
}

#[test]
fn a_missing_browser_is_named_and_is_no_pass() {
    let mut team = built();
    let card = team.walk("acceptance-1", "no_browser").child("epic-1").written();
    assert!(card.contains("0 of 1 criteria hold") && card.contains("has no browser"), "{card}");
    let action = &team.child("epic-1").run.approvals.open_card().unwrap().action;
    assert!(matches!(action, Action::Publish { push: Push::Unfinished, .. }));
}

#[test]
fn the_tester_may_not_mend_the_product_nor_name_a_test_that_has_not_passed() {
    let mut team = built();
    let tester = team.child("acceptance-1");
    let [honest, hollow] = [json!({}), json!({ "test": A_SKIPPED_TEST })].map(|fields| report_of(tester, fields));
    tester.call("write_file", json!({ "path": "lib.py", "content": "button" }));
    tester.call("report_done", honest.clone()).has_heard("Start the product");
    tester.call("run", json!({ "command": "./serve" }));
    tester.call("report_done", honest).has_heard("only tests and screenshots").changed_file = "tests/test_walk.py";

    tester.call("report_done", hollow).pass_the_review().is_at("done");

    let card = team.child("epic-1").written();
    assert!(card.contains("0 of 1 criteria hold") && card.contains("not seen to pass"), "{card}");
}

#[test]
fn the_next_epic_begins_when_the_one_before_is_merged() {
    let mut team = Team::with_two_stories(["E1", "E2"]);
    team.build("T1").walk("acceptance-1", "passed");
    assert_eq!(team.jobs_started(), ["foundation", "T1", "acceptance-1", "epic-1"]);

    team.publish_and_merge("epic-1").build("T2");

    assert_eq!(team.jobs_stacked(), ["T2"]);
    assert_eq!(Vec::from_iter(team.child("acceptance-2").run.criteria().iter().map(|it| it.id.as_str())), ["S2.1"]);
}

#[test]
fn closing_an_epics_issue_drops_its_tasks_and_the_next_epic_goes_on() {
    let mut team = Team::with_two_stories(["E1", "E2"]);
    let number = team.state().issues.of("epic-1").unwrap().number;
    team.plan.mail(Input::Backlog { number, open: false });
    team.child("T1").is_at("blocked");
    team.child("T2").is_at("turn of developer");
}

#[test]
fn the_last_task_of_a_story_is_told_that_it_owns_it() {
    let mut team = built();
    let owns_it = |task: &mut Scene| task.run.start.assignment.as_ref().unwrap().briefing.contains("from end to end");
    assert_eq!(["T1", "T2"].map(|task| owns_it(team.child(task))), [false, true]);
}

#[test]
fn words_to_a_task_that_is_done_reach_the_plan() {
    let mut team = Team::with_one_story();
    team.build("T1").child("T1").mail(Input::Comment(UserComment::new("dev", "Round up.")));
    team.child("T1").mail(Input::MustBeRead { by: "dev".into() }).is_at("done");
    team.exchange_mail().plan.is_at("turn of dev_lead").has_heard("Round up.");
}

#[test]
fn a_rule_is_tested_partly_wholly_or_not_at_all() {
    for (of_the_rule, words) in [
        (json!({ "test": "adds" }), ["1 of 1 have a test", "| adds in"]),
        (json!({ "test": "adds", "partly": true }), ["0 of 1 have a test", "partly, by adds"]),
        (json!({ "test": A_SKIPPED_TEST }), ["0 of 1 have a test", "not yet"]),
    ] {
        let mut team = Team::with_one_story();
        team.child("T1").work().call("submit_verdict", verdict(of_the_rule));
        let overview = team.overview();
        assert!(words.iter().all(|words| overview.contains(words)), "{overview}");
    }
}
