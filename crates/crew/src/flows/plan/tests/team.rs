//! A plan that is delivered by epic, with a scene for each of its children and the mail between them.

use forgecrew_domain::follow::{Openness, ThreadState};
use forgecrew_domain::ids::ThreadId;
use forgecrew_domain::run::{Input, RunKind, UserComment};
use serde_json::{Value, json};

use crate::flows::plan::{PlanState, children};
use crate::run::notices;
use crate::testing::plans::{architecture, backlog, brief, execution};
use crate::testing::{Scene, start};

pub(super) struct Team {
    pub plan: Scene,
    children: Vec<Scene>,
}

impl Team {
    /// S1 has the tasks T1 and T2, in one module.
    pub(super) fn with_one_story() -> Self {
        Self::approving(backlog(), architecture(), execution())
    }

    /// S1 has T1 and S2 has T2, which can be built side by side.
    pub(super) fn with_two_stories(epics: [&str; 2]) -> Self {
        let story = |number: usize| {
            json!({ "id": format!("S{number}"), "epic": epics[number - 1], "title": format!("Story {number}"),
                "story": format!("I want {number}."), "rules": ["R1"], "acceptance": ["It works."],
                "tasks": [{ "id": format!("T{number}"), "title": "Build it", "detail": "All of it." }] })
        };
        let module = |name| json!({ "name": name, "path": name, "purpose": "Works.", "technology": "Shell" });
        Self::approving(
            json!({ "epics": [{ "id": "E1", "title": "First" }, { "id": "E2", "title": "Second" }], "stories": [story(1), story(2)] }),
            json!({ "summary": "Two.", "modules": [module("core"), module("web")],
                "stories": [{ "story": "S1", "modules": ["core"] }, { "story": "S2", "modules": ["web"] }] }),
            json!({ "summary": "At once.", "parallelism": 2, "budget_usd": 1,
                "stories": [{ "story": "S1", "buildable": true }, { "story": "S2", "buildable": true }],
                "tasks": [{ "id": "T1", "module": "core" }, { "id": "T2", "module": "web" }] }),
        )
    }

    fn approving(backlog: Value, architecture: Value, execution: Value) -> Self {
        let mut plan = Scene::new(start(RunKind::Plan));
        plan.prepared.settings.plan.delivers_by_epic = true;
        plan.call("submit_brief", brief()).approve().call("write_backlog", backlog).approve();
        plan.call("submit_architecture", architecture).call("submit_plan", execution).approve();
        let mut team = Self { plan, children: Vec::new() };
        team.exchange_mail();
        team
    }

    pub(super) fn state(&self) -> &PlanState {
        self.plan.run.plan().unwrap()
    }

    /// Goes on until nobody has news.
    pub(super) fn exchange_mail(&mut self) -> &mut Self {
        loop {
            let events_before = self.plan.play().log.len();
            for start in self.plan.children.drain(..).filter(|start| start.kind == RunKind::Fix) {
                let mut child = Scene::new(start);
                let stack = child.run.stack().unwrap();
                child.prepared.base = if child.run.publishes_an_epic() { stack.root.clone() } else { stack.top() };
                let settings = &mut child.prepared.settings;
                settings.gates = child.run.gates_among(settings.gates.clone(), settings.branches);
                self.children.push(child);
            }
            for (id, input) in self.plan.mail_to_children.drain(..) {
                self.children.iter_mut().filter(|it| it.run.start.run == id).for_each(|it| _ = it.mail(input.clone()));
            }
            for child in &mut self.children {
                self.plan.mail(Input::Child(Box::new(children::child_status(&child.play().run).unwrap())));
            }
            if self.plan.log.len() == events_before {
                return self;
            }
        }
    }

    /// The newest run of that job.
    #[track_caller]
    pub(super) fn child(&mut self, job: &str) -> &mut Scene {
        let jobs = self.exchange_mail().jobs_started();
        let child = self.children.iter_mut().rfind(|child| child.run.start.assignment.as_ref().unwrap().job == job);
        child.unwrap_or_else(|| panic!("{job} is not among {jobs:?}"))
    }

    pub(super) fn jobs_started(&self) -> Vec<String> {
        self.children.iter().map(|child| child.run.start.assignment.as_ref().unwrap().job.clone()).collect()
    }

    pub(super) fn jobs_stacked(&mut self) -> Vec<&str> {
        let stack = self.exchange_mail().state().epics.last().unwrap().stack.as_ref().unwrap();
        stack.commits.iter().map(|commit| commit.job.as_str()).collect()
    }

    /// The task is developed, and passes its review with a test of R1.
    #[track_caller]
    pub(super) fn build(&mut self, task: &str) -> &mut Self {
        self.child(task).work().call("submit_verdict", verdict(json!({ "test": task }))).is_at("done");
        self.exchange_mail()
    }

    /// The tester finds this of each criterion, and writes a test if any has passed.
    #[track_caller]
    pub(super) fn walk(&mut self, job: &str, result: &str) -> &mut Self {
        let tester = self.child(job);
        tester.changed_file = "tests/test_walk.py";
        tester.call("run", json!({ "command": "./serve" }));
        if result == "passed" {
            tester.call("write_file", json!({ "path": "tests/test_walk.py", "content": "walk" }));
            let report = report_of(tester, json!({}));
            tester.call("report_done", report).pass_the_review();
        } else {
            let report = report_of(tester, json!({ "result": result, "seen": "There is no button." }));
            tester.call("report_done", report);
        }
        tester.is_at("done");
        self.exchange_mail()
    }

    #[track_caller]
    pub(super) fn publish_and_merge(&mut self, epic: &str) -> &mut Self {
        let merged = ThreadState { state: Openness::Merged, ..ThreadState::usual(ThreadId::Pull(2)) };
        self.child(epic).is_at("card for publish").approve().is_at("done").mail(Input::Thread(merged));
        self.exchange_mail()
    }

    pub(super) fn hear(&mut self, words: &str) -> &mut Scene {
        self.plan.mail(Input::PlannerMessage { to: None, user_comment: UserComment::new("dev", words), comment: None })
    }

    pub(super) fn overview(&mut self) -> String {
        notices::status(&self.exchange_mail().plan.run).to_string()
    }
}

fn with(mut usual: Value, fields: Value) -> Value {
    usual.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    usual
}

/// An approval, with these fields in what it says of R1.
pub(super) fn verdict(of_the_rule: Value) -> Value {
    json!({ "verdict": "approved", "summary": "Fine.", "rules": [with(json!({ "rule": "R1", "path": "test.py" }), of_the_rule)] })
}

/// A tester's report, with these fields in what it says of each criterion.
pub(super) fn report_of(tester: &Scene, fields: Value) -> Value {
    let entry = |id: &String| {
        let usual = json!({ "id": id, "surface": "command", "result": "passed", "seen": "It works.", "path": "tests/test_walk.py", "test": "walk" });
        with(usual, fields.clone())
    };
    let criteria: Vec<_> = tester.run.criteria().iter().map(|criterion| entry(&criterion.id)).collect();
    json!({ "summary": "Walks it.", "started_with": "./serve", "how_to_run": "Run `./serve`.", "criteria": criteria })
}
