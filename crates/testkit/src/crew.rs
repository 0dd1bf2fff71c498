//! A scripted crew for plans. It builds a shell project in which each task adds one function and its test.

use regex::Regex;
use serde_json::{Value, json};

use super::model::{Request, Script};
use super::reply::{Reply, ask_user, call, run, write};

pub const IDEA: &str = "I want a system that splits a bill among friends.";
pub const TEST: &str = "n=0 failed=0\nfor t in tests/*.sh; do\n  n=$((n + 1))\n  \
    if sh \"$t\"; then echo \"ok $n - $t\"; else echo \"not ok $n - $t\"; failed=1; fi\ndone\necho \"1..$n\"\nexit $failed\n";
/// What the scaffold has, for a repository that is grown already.
pub const GROWN: [(&str, &str); 3] =
    [(".crew/config.toml", "test = \"sh test.sh\"\n"), ("test.sh", TEST), ("tests/smoke.sh", "true\n")];

/// The acceptance tester's test.
pub const WALK: &str = "tests/walk.sh";

/// A task's number, its module, and the tasks that it comes after. Odd ones are for S1, and even ones for S2.
pub type Task = (usize, &'static str, &'static [usize]);
pub const FOUR_TASKS: [Task; 4] = [(1, "core", &[]), (2, "cli", &[]), (3, "core", &[1]), (4, "cli", &[2, 3])];

#[derive(Clone)]
pub struct Crew {
    pub tasks: Vec<Task>,
    pub parallelism: usize,
    /// In a new repository the creative has a question, and there is a scaffold and infrastructure.
    pub is_new: bool,
}

impl Request {
    /// Such as `product owner`.
    pub fn agent(&self) -> String {
        self.find(r"^You are the (.+?) of forgecrew").unwrap_or_default()
    }

    /// The task that a developer or a reviewer has, such as 3.
    pub fn task(&self) -> Option<usize> {
        self.find(r"This task is T(\d+),")?.parse().ok()
    }

    fn find(&self, pattern: &str) -> Option<String> {
        Some(Regex::new(pattern).unwrap().captures(&self.text())?[1].into())
    }
}

impl Default for Crew {
    fn default() -> Self {
        Self::new()
    }
}

impl Crew {
    pub fn new() -> Self {
        Self { tasks: FOUR_TASKS.into(), parallelism: 2, is_new: true }
    }

    pub fn grown(tasks: &[Task]) -> Self {
        Self { tasks: tasks.into(), parallelism: 2, is_new: false }
    }

    pub fn script(self) -> Script {
        self.but(|_, _| None)
    }

    /// `other` is given the usual reply, and may give another.
    pub fn but(self, other: impl Fn(&Request, Reply) -> Option<Reply> + Send + Sync + 'static) -> Script {
        Script::from_fn(move |request| {
            let usual = self.answer(request);
            other(request, usual.clone()).unwrap_or(usual)
        })
    }

    fn answer(&self, request: &Request) -> Reply {
        let (task, turn) = (request.task().unwrap_or(0), request.turn());
        match request.agent().as_str() {
            "creative" if self.is_new && turn == 0 => ask_user("1. Who pays the odd cent? I recommend the first."),
            "creative" => call("submit_brief", brief()),
            "product owner" => call("write_backlog", self.backlog()),
            "acceptance tester" if turn == 0 => write(WALK, "walks() { true; }\nwalks\n").and(run("sh test.sh")),
            "acceptance tester" => Self::report_of_a_walk(request, "passed"),
            "architect" => call("submit_architecture", self.architecture()),
            "infra lead" => call(
                "elect_image",
                json!({ "image": "debian:12", "why": "It has a shell.", "pull_request": "A README." }),
            ),
            "dev lead" => call("submit_plan", self.plan()),
            "appsec engineer" => {
                let threat = json!({ "threat": "An amount is evaluated.", "severity": "high", "mitigation": "Take only digits." });
                let models = json!([{ "story": "S1", "threats": [threat] }, { "story": "S2", "threats": [] }]);
                call("submit_threat_models", json!({ "models": models }))
            }
            "infra engineer" if turn == 0 => write("README.md", "Run `sh test.sh`.\n").and(run("sh test.sh")),
            "infra engineer" => {
                call("report_done", json!({ "summary": "Says how to run it.", "tried": ["sh test.sh"] }))
            }
            "developer" if turn == 0 => {
                Self::work_on(task, self.tasks.iter().find(|it| it.0 == task).map_or(&[], |it| it.2))
            }
            "developer" => call("report_done", json!({ "summary": format!("Adds t{task}.") })),
            _ => {
                // The test that it names for R3 is in no file.
                let named =
                    |rule, test: &str| json!({ "rule": rule, "path": format!("tests/t{task}.sh"), "test": test });
                let own = format!("checks_t{task}");
                let rules = [named("R1", &own), named("R2", &own), named("R3", "checks_nothing")];
                call("submit_verdict", json!({ "verdict": "approved", "summary": "It works.", "rules": rules }))
            }
        }
    }

    /// With this result for each criterion that the tester was given.
    pub fn report_of_a_walk(request: &Request, result: &str) -> Reply {
        let seen = if result == "passed" { "It printed the shares." } else { "There is no such command." };
        let text = request.text();
        let ids = Regex::new(r"(?m)^- (S\d+\.\d+) \(").unwrap();
        let entry = |found: regex::Captures| json!({ "id": found[1], "surface": "command", "result": result, "seen": seen, "path": WALK, "test": "walks" });
        let criteria: Vec<_> = ids.captures_iter(&text).map(entry).collect();
        call(
            "report_done",
            json!({ "summary": "Walks it.", "started_with": "sh test.sh", "how_to_run": "Run `sh test.sh`.", "criteria": criteria }),
        )
    }

    /// Its test fails unless those that it comes after are there.
    pub fn work_on(task: usize, after: &[usize]) -> Reply {
        let needs: String = after.iter().chain([&task]).map(|it| format!(". ./src/t{it}.sh\n")).collect();
        let test = format!("{needs}checks_t{task}() {{ [ $(t{task}) = {task} ]; }}\nchecks_t{task}\n");
        write(&format!("src/t{task}.sh"), &format!("t{task}() {{ echo {task}; }}\n"))
            .and(write(&format!("tests/t{task}.sh"), &test))
    }

    fn modules(&self) -> Vec<&str> {
        let mut modules: Vec<_> = self.tasks.iter().map(|it| it.1).collect();
        modules.sort();
        modules.dedup();
        modules
    }

    pub fn backlog(&self) -> Value {
        let story = |number: usize, title: &str, rules: &[&str]| {
            let tasks = self.tasks.iter().filter(|it| it.0 % 2 == number % 2);
            let task = |it: &Task| json!({ "id": format!("T{}", it.0), "title": format!("Write t{}", it.0), "detail": format!("A function that prints {}.", it.0) });
            json!({
                "id": format!("S{number}"), "epic": "E1", "title": title, "story": format!("As a diner, I want to {}.", title.to_lowercase()),
                "rules": rules, "acceptance": [format!("{title} works.")], "tasks": tasks.map(task).collect::<Vec<_>>(),
            })
        };
        json!({ "epics": [{ "id": "E1", "title": "Bills" }], "stories": [story(1, "Split a bill", &["R1"]), story(2, "See the shares", &["R2", "R3"])] })
    }

    pub fn architecture(&self) -> Value {
        let module = |name: &&str| {
            let uses = Vec::from_iter((*name == "cli").then_some("core"));
            json!({ "name": name, "path": "src/", "purpose": format!("The {name}."), "technology": "sh", "uses": uses, "millicpus": 500, "memory_mib": 256 })
        };
        let modules = self.modules();
        json!({
            "summary": "A core, and a command line on it.",
            "people": [{ "name": "Diner", "about": "Has a bill." }],
            "modules": modules.iter().map(module).collect::<Vec<_>>(),
            "stories": [{ "story": "S1", "modules": modules }, { "story": "S2", "modules": modules }],
            "contracts": [{ "provider": "core", "consumer": "cli", "interface": "t1: prints 1" }],
            "decisions": [{ "title": "Whole cents", "context": "Floats drift.", "decision": "Count cents.", "consequences": "No rounding." }],
            "images": if self.is_new { json!([{ "image": "debian:12", "why": "It is small." }, { "image": "debian:13", "why": "It is new." }]) } else { json!([]) },
        })
    }

    pub fn plan(&self) -> Value {
        let id = |number: &usize| format!("T{number}");
        let task =
            |it: &Task| json!({ "id": id(&it.0), "module": it.1, "after": it.2.iter().map(id).collect::<Vec<_>>() });
        let files: Vec<_> = GROWN[1..].iter().map(|(path, text)| json!({ "path": path, "text": text })).collect();
        json!({
            "summary": "The core and the command line grow side by side.",
            "stories": [{ "story": "S1", "buildable": true }, { "story": "S2", "buildable": true }],
            "tasks": self.tasks.iter().map(task).collect::<Vec<_>>(),
            "parallelism": self.parallelism,
            "budget_usd": 2,
            "scaffold": self.is_new.then(|| json!({ "files": files, "setup": ["test -f test.sh"], "test": "sh test.sh" })),
        })
    }
}

pub fn brief() -> Value {
    let rules = ["The shares add up to the bill.", "Each share is printed.", "A negative bill is refused."];
    let rules: Vec<_> =
        (1..).zip(rules).map(|(number, text)| json!({ "id": format!("R{number}"), "text": text })).collect();
    json!({ "title": "Bill splitter", "need": "Friends want to split a bill fairly.", "users": ["Diners"], "rules": rules })
}
