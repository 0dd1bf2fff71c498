//! The pure core, driven by a made-up engine through runs that go wrong at random.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;
use forgecrew_domain::action::{CommandOutcome, Exit};
use forgecrew_domain::change::{FileChange, FileStatus};
use forgecrew_domain::chat::CacheLife;
use forgecrew_domain::chat::{Message, Model, ModelError, ModelErrorKind, Reply, Stop, ToolCall};
use forgecrew_domain::check::{CheckName, Level};
use forgecrew_domain::dependencies::NeededSetup;
use forgecrew_domain::environment::{Confinement, Environment, Source, StallReason};
use forgecrew_domain::gate::proof::Probe;
use forgecrew_domain::gate::trial::{Trial, TrialResult, TriedTest};
use forgecrew_domain::gate::{Finding, GateMode, Patterns, Scan, ScanFault, built_in};
use forgecrew_domain::ids::{CommitId, RepoId, RepoKey, RunId, ThreadId, TreeId};
use forgecrew_domain::money::{Micros, Price};
use forgecrew_domain::outgoing::MarkupDialect;
use forgecrew_domain::people::Role;
use forgecrew_domain::policy::{Decision, decide};
use forgecrew_domain::projects::{Formatted, Formatter, Suite};
use forgecrew_domain::run::{
    Answer, Base, Choice, History, Input, Overrides, Person, Prepared, RunStart, Task, UserComment,
};
use forgecrew_domain::settings::{Limits, Rules, Settings};
use forgecrew_domain::test_report::{Edits, SuiteRun, TestRun};
use forgecrew_domain::testing::result;

const BUDGET: Micros = Micros(400_000);

fn person(role: Role) -> Person {
    Person { login: "dev".into(), role }
}

fn start() -> RunStart {
    let (title, body, request) = ("It breaks".into(), Text::default(), Text::default());
    RunStart {
        chore: None,
        consent: false,
        numbering: 0,
        assignment: None,
        subject: None,
        language: None,
        run: RunId::new("r1"),
        kind: RunKind::Fix,
        repo: RepoKey { forge: "work".into(), id: RepoId::new(1) },
        thread: ThreadId::Issue(1),
        markup: MarkupDialect::Gitlab,
        co_author: None,
        requester: person(Role::Developer),
        task: Task {
            title,
            body,
            author: person(Role::Developer),
            request,
            head: None,
            queued: false,
            automatic: false,
            hotfix: false,
            objected_in: None,
            confidential: false,
        },
        overrides: Overrides::default(),
    }
}

fn prepared() -> Prepared {
    let price = Price { input: Micros(1_000_000), output: Micros(5_000_000), ..Price::default() };
    let settings = Settings {
        plan: Default::default(),
        model: Some(Model {
            provider: "p".into(),
            name: "m".into(),
            price,
            context_tokens: 6000,
            max_output_tokens: 500,
            ..Model::default()
        }),
        budget: BUDGET,
        budgets: Vec::new(),
        agent_models: Default::default(),
        language: None,
        mcp: Vec::new(),
        autopilot: false,
        test: Some("make test".into()),
        projects: Vec::new(),
        test_report: Vec::new(),
        setup: vec!["make deps".into()],
        build: Vec::new(),
        formatters: vec![Formatter {
            command: "make format".into(),
            paths: Vec::new(),
            seconds: None,
            optional: false,
        }],
        style: Default::default(),
        environment: Some(Environment::Bubblewrap),
        confinement: Confinement::default(),
        source: Source::Machine,
        rules: Rules { ask: vec!["asks".into()], deny: vec!["denied".into()], ..Rules::default() },
        gates: built_in().into_iter().map(Gate::for_the_crew).filter(|gate| gate.mode != GateMode::Off).collect(),
        receipts: true,
        branches: Default::default(),
        pulls: Default::default(),
        learning: Default::default(),
        limits: Limits::default(),
    };
    let (branch, reference) = ("trunk".into(), "refs/heads/trunk".into());
    let base = Base { branch, reference, commit: CommitId::new("base"), tree: TreeId::new("base") };
    Prepared {
        name: String::new(),
        settings,
        trusted: base.clone(),
        base,
        history: History::default(),
        instructions: None,
        nested: Vec::new(),
        pull_template: None,
        map: Text::default(),
        memory: Default::default(),
    }
}

/// Plays the engine, the model and the people, by the dice.
struct World {
    dice: std::vec::IntoIter<u8>,
    run: Run,
    log: Vec<Event>,
}

impl World {
    fn roll(&mut self, sides: u8) -> u8 {
        self.dice.next().unwrap_or(1) % sides
    }

    fn record(&mut self, event: Event) {
        let was_waiting = self.run.is_waiting();
        self.run.apply(event.clone());
        // No state may break a template.
        notices::after(&self.run, &event, was_waiting);
        if matches!(event, Event::GateFinished(_) | Event::RunEnded(_)) {
            CheckName::ALL.into_iter().for_each(|check| drop(checks::report(&self.run, check)));
        }
        self.log.push(event);
    }

    fn mail(&mut self, input: Input) {
        if let Some(event) = admit(&self.run, input) {
            self.record(event);
        }
    }

    fn remark(&mut self) {
        self.mail(Input::Comment(UserComment::new("dev", "A hint.")));
    }

    fn step(&mut self) {
        match self.roll(60) {
            0 => self.remark(),
            2 => self.mail(Input::Stop { by: "dev".into() }),
            3..9 if self.run.base_tests == state::BaseTests::Running => {
                let own = if self.roll(2) == 0 { "0 one" } else { "1 !one" };
                self.record(Event::BaseTestsFinished(test_run("0 one", own)));
            }
            _ => {}
        }
        let unique = format!("{:010}", self.log.len());
        let event = match next(&self.run) {
            Step::Record(events) => return events.into_iter().for_each(|event| self.record(event)),
            Step::Wait => return self.answer(),
            Step::Finish => return self.mail(Input::Retry { by: "dev".into(), overrides: Overrides::default() }),
            Step::Pause { seconds } => Event::Paused { seconds },
            Step::Prepare => Event::Prepared(Box::new(prepared())),
            Step::Recall { .. } => unreachable!("its model never searches"),
            Step::Inspect => unreachable!("a fix reviews only its own commits"),
            Step::Gather | Step::Provision => unreachable!("only a round or a chore asks for that"),
            Step::Seed | Step::Trace | Step::QueryForPlan(_) => unreachable!("it is no part of a plan"),
            Step::Scan(gate) => self.scan(&gate),
            Step::CheckDependencies => {
                let (paths, commands) = (vec!["deps.txt".into()], prepared().settings.setup);
                let needed = (self.roll(6) == 0).then_some(NeededSetup { paths, commands, build: Vec::new() });
                Event::DependenciesChecked { needed }
            }
            Step::Probe(_) => Event::Probed(Probe {
                commit: CommitId::new(unique),
                changes_code: self.roll(10) != 0,
                changes_tests: true,
                changes_data: false,
                changes_comments: false,
                changes_fixtures: false,
                test_files: Vec::new(),
                tests: Vec::new(),
                doubts: Vec::new(),
            }),
            Step::Diff(tree) => Event::Diffed { tree, files: Vec::new() },
            Step::Commit { title, summary } => {
                // One in three calls for a lead, who has both reviewers.
                let patch = format!("@@ -0,0 +1 @@\n+{}\n", if self.roll(3) == 0 { "password" } else { "word" }).into();
                let (path, status) = ("Dockerfile".into(), FileStatus::Added);
                let files = vec![FileChange { path, from: None, status, added: 1, removed: 0, patch }];
                Event::Committed {
                    commit: CommitId::new(unique),
                    title,
                    summary,
                    files,
                    delta: Vec::new(),
                    ignored: Vec::new(),
                }
            }
            Step::UseFiles { agent, tool } => {
                if tool.writes() {
                    self.record(Event::Checkpointed { tree: TreeId::new(unique) });
                }
                Event::ToolFinished {
                    agent,
                    output: "x".repeat(self.roll(250).into()).repeat(10).into(),
                    is_error: false,
                }
            }
            Step::CallModel(call) if call.purpose == CallPurpose::Summary => {
                assert_well_formed(&compaction::messages_for_a_summary(&self.run, call.agent).unwrap());
                let (agent, cost_micros) = (call.agent, call.reservation.amount());
                self.record(Event::ModelRequested { agent, reserved_micros: cost_micros, billing: None });
                Event::Summarised {
                    agent,
                    summary: (self.roll(2) == 0).then(|| "Notes.".into()),
                    usage: None,
                    cost_micros,
                }
            }
            Step::CallModel(call) => self.call_model(call.agent, call.reservation.amount()),
            Step::Act(action) => self.act(action),
        };
        self.record(event);
    }

    fn scan(&mut self, gate: &Gate) -> Event {
        let scan = match self.roll(24) {
            0 => Scan {
                findings: vec![Finding::new("r", Level::Failure, Some("a"), Some(1), "", "Bad.")],
                ..Scan::default()
            },
            2 => Scan { fault: Some(ScanFault::Crashed(Exit::TimedOut)), ..Scan::default() },
            _ => Scan::default(),
        };
        Event::GateFinished(evidence::of_scan(Locale::default(), gate, scan, &prepared()))
    }

    fn answer(&mut self) {
        let Some(id) = self.run.open_card().map(|card| card.id) else { return self.remark() };
        let choice = match self.roll(8) {
            0 => Choice::Deny { reason: "No.".into() },
            2 => Choice::Deny { reason: Text::default() },
            _ => Choice::Approve { always: false },
        };
        let by = person(if self.roll(4) == 0 { Role::Viewer } else { Role::Developer });
        self.mail(Input::Answer(Answer { by, id: None, seen: Some(id), choice, key: String::new() }));
    }

    fn call_model(&mut self, agent: Agent, reserved: Micros) -> Event {
        assert_well_formed(&self.run.conversation(agent).unwrap().messages);
        self.record(Event::ModelRequested { agent, reserved_micros: reserved, billing: None });
        let failure = |kind| {
            let error = ModelError {
                kind,
                cause: Default::default(),
                message: "Failed.".into(),
                retry_after_seconds: None,
                may_be_billed: true,
            };
            Event::ModelFailed { agent, error, cost_micros: reserved }
        };
        let stop = match self.roll(30) {
            0 => return Event::Interrupted { crashed: true },
            2 => return failure(ModelErrorKind::Unavailable),
            3 => return failure(ModelErrorKind::Overflow),
            4 => Stop::Length,
            _ => Stop::Complete,
        };
        let calls = (0..self.roll(4)).map(|_| self.tool_call()).collect();
        let turn = read_reply(
            agent,
            self.run.replies,
            Reply { text: Text::default(), calls, stop, usage: None, reasoning: None },
        );
        Event::ModelReplied { agent, turn, usage: None, cost_micros: Micros(reserved.0 / 2), billed_micros: None }
    }

    fn tool_call(&mut self) -> ToolCall {
        let (name, arguments) = match self.roll(16) {
            0 | 1 => ("write_file", json!({ "path": "a", "content": "b" })),
            2 | 3 => ("report_done", json!({ "summary": "Done." })),
            4 | 5 => ("submit_verdict", json!({ "verdict": "approved", "summary": "Fine." })),
            6 => ("submit_verdict", json!({ "verdict": "changes_requested", "summary": "No." })),
            7 => ("submit_verdict", json!({ "verdict": "needs_user_decision", "summary": "Which?" })),
            8 => ("run", json!({ "command": (["ls", "asks", "denied"][usize::from(self.roll(3))]) })),
            9 => ("ask_user", json!({ "question": "Which?" })),
            10 => ("request_setup", json!({ "reason": "New." })),
            11 => ("read_file", json!("no object")),
            12 if self.run.active().is_some_and(|it| it.agent == Agent::QaLead) => {
                ("delegate", json!({ "plan": "Try." }))
            }
            13 if self.run.candidate.is_some() => (
                "submit_verdict",
                json!({ "verdict": "approved", "summary": "Fine.", "no_test_reason": "It moves code." }),
            ),
            _ => ("read_file", json!({ "path": self.log.len().to_string() })),
        };
        ToolCall { id: "same".into(), name: name.into(), arguments: arguments.to_string().into() }
    }

    fn act(&mut self, action: Action) -> Event {
        match decide(&action, &self.run.policy_context(self.run.approval_of(&action)).unwrap()) {
            Decision::Ask(ask) => return Event::ActionAsked { id: self.run.next_action_id(), action, ask },
            Decision::Deny { reason } => return Event::ActionDenied { action, reason: reason.into() },
            Decision::Allow { .. } => self.record(Event::ActionAllowed { action: action.clone(), reason: "".into() }),
        }
        let outcome = CommandOutcome { exit: Exit::Code((self.roll(5) == 0).into()), output: "out".into(), millis: 1 };
        match action {
            Action::AdoptImage { .. }
            | Action::StartJob { .. }
            | Action::MarkReady { .. }
            | Action::Chore { .. }
            | Action::Mcp { .. }
            | Action::Plan(_) => {
                unreachable!("{action:?}")
            }
            _ if self.roll(12) == 0 => Event::Interrupted { crashed: true },
            Action::Format { tree, .. } => Event::Formatted(Formatted { tree, paths: Vec::new(), failure: None }),
            Action::Command { .. } => {
                results::command(self.run.active().unwrap().agent, &outcome, None, &prepared().settings)
            }
            Action::Test { commit, .. } => match self.run.candidate.as_ref().map(|it| it.commit == commit) {
                None => Event::BaseTestsStarted,
                Some(true) => {
                    let (base, own) = match self.roll(20) {
                        0 => ("0 one", "1 !one"),
                        2 => ("1 unknown", "1 unknown"),
                        3 => ("0 one two", "0 one"),
                        4 => ("1 one !two", "1 one !two"),
                        5 => ("0 one", "0 silent"),
                        6 => ("0 one", "1 unbuilt"),
                        _ => ("0 one", "0 one two"),
                    };
                    Event::Tested { commit, tests: test_run(base, own) }
                }
                Some(false) => {
                    let result = if outcome.succeeded() { TrialResult::Proves } else { TrialResult::PassesWithout };
                    Event::ProofTried(Trial {
                        tests: vec![TriedTest { name: "two".into(), result }],
                        ..Trial::default()
                    })
                }
            },
            Action::Gate { gate, .. } => self.scan(built_in().iter().find(|it| it.name == gate).unwrap()),
            Action::Attest { .. } => unreachable!("a fix signs as it publishes"),
            Action::Setup { .. } => Event::SetupFinished { outcome },
            Action::WaiveTests { .. } => Event::TestsWaived,
            Action::Publish { branch, commit, .. } => {
                assert_gated_and_approved(&self.log, &commit);
                Event::Published { branch, pull: 2, url: None, draft: false, followed: true }
            }
        }
    }
}

fn test_run(base: &str, own: &str) -> TestRun {
    let (own, edits) = (
        result(own),
        Edits { files: &[], test_files: &Patterns::new(&[]), removed: &[], may_have_further_steps: false },
    );
    let run = SuiteRun::new(&Suite::whole(&"make test".into()), &own, own.judge(Some(&result(base)), &edits));
    TestRun::of_suites(vec![(run, Some(&own))], 1000)
}

/// As providers demand: the task comes first, and each call is followed by its result before anything else.
fn assert_well_formed(messages: &[Message]) {
    assert!(matches!(&messages[0], Message::User(task) if task.contains("It breaks")));
    let mut open = Vec::new();
    for message in messages {
        match message {
            Message::ToolResult { call, .. } => assert_eq!(open.pop(), Some(call)),
            _ => assert!(open.is_empty(), "a call has no result"),
        }
        if let Message::Assistant { calls, .. } = message {
            open = calls.iter().rev().map(|call| &call.id).collect();
        }
    }
    assert!(open.is_empty() && !matches!(messages.last(), Some(Message::Assistant { .. })));
}

/// Read from the log itself, and not from the state that is under test.
fn assert_gated_and_approved(log: &[Event], published: &CommitId) {
    let made = log.iter().rposition(|event| matches!(event, Event::Committed { .. })).unwrap();
    assert!(matches!(&log[made], Event::Committed { commit, .. } if commit == published));
    let mut since = log[made..].iter();
    let mut then = |what: &str, fits: &dyn Fn(&Event) -> bool| assert!(since.any(fits), "published without {what}");
    let passed = |name: &'static str| move |event: &Event| matches!(event, Event::GateFinished(it) if it.gate == name && !it.blocks);
    then("a scan", &passed("secrets"));
    let checked = log[made..].iter().find(|event| matches!(event, Event::DependenciesChecked { .. }));
    if checked != Some(&Event::DependenciesChecked { needed: None }) {
        then("its dependencies", &|event| matches!(event, Event::SetupFinished { outcome } if outcome.succeeded()));
    }
    then("tests", &|event| match event {
        Event::Tested { commit, tests } => commit == published && tests.verdict().is_a_pass(),
        event => *event == Event::TestsWaived,
    });
    then("a linter", &passed("hadolint"));
    then("a verdict", &|event| matches!(event, Event::Reviewed(opinion) if opinion.approved));
    then("a review", &passed("review"));
    assert!(log[made..].iter().any(passed("proof")), "published without a proof or an excuse");
    then("a card", &|event| matches!(event, Event::ActionAsked { action: Action::Publish { .. }, .. }));
    then("an approval", &|event| match event {
        Event::ActionAnswered { answer: Answer { by, choice: Choice::Approve { .. }, .. }, .. } => {
            by.role > Role::Viewer
        }
        _ => false,
    });
}

#[test]
fn whatever_happens_requests_are_well_formed_the_budget_holds_and_nothing_ungated_is_published() {
    let [published, compacted, led] = [0; 3].map(std::cell::Cell::new);
    let config =
        ProptestConfig { cases: 96, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() };
    proptest!(config, |(dice in prop::collection::vec(any::<u8>(), 1000))| {
        let log = vec![Event::RunStarted(Box::new(start()))];
        let mut world = World { dice: dice.into_iter(), run: Run::new(start()), log };
        while world.dice.len() > 0 && world.run.published.is_none() {
            world.step();
            prop_assert!(world.run.spent <= BUDGET);
        }
        published.set(published.get() + usize::from(world.run.published.is_some()));
        compacted.set(compacted.get() + usize::from(world.log.iter().any(|it| matches!(it, Event::Compacted { .. }))));
        led.set(led.get() + usize::from(world.log.iter().any(|it| matches!(it, Event::Planned(_)))));
        let stored: Vec<Event> = serde_json::from_value(json!(world.log)).unwrap();
        prop_assert_eq!(Run::fold(stored), Some(world.run));
    });
    let reached = [published, compacted, led].map(|count| count.get());
    assert!(reached.iter().all(|count| *count >= 20), "the dice reach too little: {reached:?}");
}

#[test]
fn tests_that_take_long_get_a_cache_that_outlasts_them() {
    for (millis, expected) in [(149_000, (CacheLife::FiveMinutes, 0)), (150_000, (CacheLife::OneHour, 2_000_000))] {
        let (mut run, mut prepared) = (Run::new(start()), prepared());
        prepared.settings.model.iter_mut().for_each(|model| model.cache_life = CacheLife::FiveMinutes);
        let outcome = CommandOutcome { exit: Exit::Code(0), output: Text::default(), millis };
        let tests =
            TestRun { outcome, tests_run: None, failures: Vec::new(), suites: Vec::new(), unavailable: Vec::new() };
        run.apply(Event::Prepared(prepared.into()));
        run.apply(Event::BaseTestsFinished(tests));
        let model = run.model_for_a_call(Agent::Developer).unwrap();
        assert_eq!((model.cache_life, model.price.cache_write.0), expected);
    }
}

#[test]
fn an_outage_is_retried_at_once_and_then_after_1_3_and_10_minutes() {
    let (mut run, mut waits) = (Run::new(start()), Vec::new());
    let ending = loop {
        run.apply(Event::StepFailed { message: "Down.".into(), retry_after_seconds: None });
        match next(&run) {
            Step::Pause { seconds } => waits.push(seconds),
            step => break step,
        }
    };
    assert_eq!(waits, [1, 4, 60, 180, 600]);
    let Step::Record(events) = ending else { panic!("{ending:?}") };
    assert!(matches!(events[..], [Event::RunEnded(Ending::Failed { origin: Origin::Infra, .. })]));
}

#[test]
fn deaths_before_a_question_do_not_count_against_the_step_after_it() {
    let died = Event::Interrupted { crashed: true };
    let asked = Event::QuestionAsked { agent: Agent::Developer, question: "Which?".into() };
    let deaths = |events: &[&Event]| {
        Run::fold([Event::RunStarted(start().into())].into_iter().chain(events.iter().copied().cloned()))
            .unwrap()
            .deaths
    };
    assert_eq!([deaths(&[&died, &died, &died]), deaths(&[&died, &died, &asked, &died])], [3, 1]);
}

#[test]
fn a_job_that_never_comes_is_started_three_times_and_a_wake_is_never_lost() {
    let mut run = Run::new(RunStart { repo: RepoKey { forge: "work".into(), id: RepoId::new(1) }, ..start() });
    run.apply(Event::Prepared(Box::new(prepared())));
    let look =
        |run: &mut Run, at| run.apply(Event::Stalled { obstacle: StallReason::Job { workflow: "w.yml".into() }, at });
    let (mut now, mut started) = (0, Vec::new());
    look(&mut run, now);
    let ending = loop {
        match next(&run) {
            Step::Act(Action::StartJob { .. }) => {
                started.push(now);
                run.apply(Event::JobStarted);
            }
            Step::Pause { seconds } => {
                let mut woken = run.clone();
                woken.apply(admit(&run, Input::Wake).unwrap());
                assert!(next(&woken).needs_sandbox());
                run.apply(Event::Paused { seconds });
                now += seconds as i64;
                look(&mut run, now);
            }
            step => break step,
        }
    };
    assert_eq!(started, [0, 1024, 1924]);
    assert!(format!("{ending:?}").contains("though it was started 3 times"), "{ending:?}");
}
