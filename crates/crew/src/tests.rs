//! The pure core, driven by a made-up engine through runs that go wrong at random.

use forgecrew_domain::action::{Action, Exit};
use forgecrew_domain::chat::{CacheLife, Message, ModelError, ModelErrorKind, Reply, Stop, ToolCall};
use forgecrew_domain::check::{CheckName, Level};
use forgecrew_domain::dependencies::NeededSetup;
use forgecrew_domain::environment::StallReason;
use forgecrew_domain::failure::Origin;
use forgecrew_domain::gate::proof::Probe;
use forgecrew_domain::gate::trial::TrialResult;
use forgecrew_domain::gate::{Finding, Scan, ScanFault};
use forgecrew_domain::ids::{CommitId, TreeId};
use forgecrew_domain::money::Micros;
use forgecrew_domain::people::Role;
use forgecrew_domain::projects::Formatter;
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::{Answer, Choice, Ending, Input, Overrides, RunKind, UserComment};
use forgecrew_domain::text::Text;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use crate::agent::{CallPurpose, ModelCall, compaction, read_reply};
use crate::event::{AgentEvent, ApprovalEvent, ChangeEvent, LifecycleEvent, SandboxEvent, ThreadEvent};
use crate::gating::{BaseTests, checks};
use crate::run::inbox::admit;
use crate::testing::{Scene, person, prepared, start, test_run};
use crate::{Effect, Event, Run, Step, next};

const BUDGET: Micros = Micros(400_000);

/// Plays the engine, the model and the people, by the dice.
struct World {
    dice: std::vec::IntoIter<u8>,
    scene: Scene,
}

impl World {
    fn new(dice: Vec<u8>) -> Self {
        let mut scene = Scene::new(start(RunKind::Fix));
        scene.changed_file = "Dockerfile";
        let settings = &mut scene.prepared.settings;
        settings.budget = BUDGET;
        settings.model.as_mut().unwrap().context_tokens = 6000;
        settings.formatters.push(Formatter {
            command: "make format".into(),
            paths: Vec::new(),
            seconds: None,
            optional: false,
        });
        Self { dice: dice.into_iter(), scene }
    }

    fn roll(&mut self, sides: u8) -> u8 {
        self.dice.next().unwrap_or(1) % sides
    }

    fn record(&mut self, event: impl Into<Event>) {
        self.scene.record(event);
    }

    fn mail(&mut self, input: Input) {
        for event in admit(&self.scene.run, input) {
            self.record(event);
        }
    }

    fn comment(&mut self) {
        self.mail(Input::Comment(UserComment::new("dev", "A hint.")));
    }

    fn step(&mut self) {
        let events_before = self.scene.log.len();
        match self.roll(60) {
            0 => self.comment(),
            2 => self.mail(Input::Stop { by: "dev".into() }),
            3..9 if self.scene.run.change().unwrap().base_tests == BaseTests::Running => {
                let own = if self.roll(2) == 0 { "0 one" } else { "1 !one" };
                self.record(ChangeEvent::BaseTestsFinished(test_run("0 one", own)));
            }
            _ => {}
        }
        match next(&self.scene.run) {
            Step::Record(events) => events.into_iter().for_each(|event| self.record(event)),
            Step::Wait => self.answer(),
            Step::Finish => self.mail(Input::Retry { by: "dev".into(), overrides: Overrides::default() }),
            Step::Pause { seconds } => self.record(LifecycleEvent::Paused { seconds }),
            Step::Perform(effect) => self.perform(effect),
            Step::CallModel(call) => self.call_model(&call),
            Step::Act(action) => self.act(action),
        }
        // No state may break a template. The scene renders the comments, and this the checks.
        let changes_a_check = |event: &Event| {
            matches!(event, Event::Change(ChangeEvent::GateFinished(_)) | Event::Lifecycle(LifecycleEvent::RunEnded(_)))
        };
        if self.scene.log[events_before..].iter().any(changes_a_check) {
            CheckName::ALL.into_iter().for_each(|check| drop(checks::report(&self.scene.run, check)));
        }
    }

    fn perform(&mut self, effect: Effect) {
        let unique = format!("{:010}", self.scene.log.len());
        match effect {
            Effect::CheckDependencies if self.roll(6) == 0 => {
                let needed = NeededSetup {
                    paths: vec!["deps.txt".into()],
                    commands: prepared().settings.setup,
                    build: Vec::new(),
                };
                self.record(ChangeEvent::DependenciesChecked { needed: Some(needed) });
            }
            Effect::Probe(_) => {
                let changes_code = self.roll(10) != 0;
                self.record(ChangeEvent::Probed(Probe { changes_code, ..self.scene.probe() }));
            }
            Effect::Commit(new) => {
                let mut committed = self.scene.committed(CommitId::new(unique), &new.title);
                // One in three calls for a lead, who has both reviewers.
                if let Event::Change(ChangeEvent::Committed { files, .. }) = &mut committed
                    && self.roll(3) == 0
                {
                    files[0].patch = "@@ -0,0 +1 @@\n+password\n".into();
                }
                self.record(committed);
            }
            Effect::UseFiles { agent, tool } => {
                if tool.writes() {
                    self.record(ChangeEvent::Checkpointed { tree: TreeId::new(unique) });
                }
                let output = "x".repeat(self.roll(250).into()).repeat(10).into();
                self.record(AgentEvent::ToolFinished { agent, output, is_error: false });
            }
            Effect::Scan(_) => {
                self.roll_a_scan();
                self.scene.perform(effect);
            }
            effect => self.scene.perform(effect),
        }
    }

    fn roll_a_scan(&mut self) {
        self.scene.scan = match self.roll(24) {
            0 => Scan {
                findings: vec![Finding::new("r", Level::Failure, Some("a"), Some(1), "", "Bad.")],
                ..Scan::default()
            },
            2 => Scan { fault: Some(ScanFault::Crashed(Exit::TimedOut)), ..Scan::default() },
            _ => Scan::default(),
        };
    }

    fn answer(&mut self) {
        let Some(id) = self.scene.run.approvals.open_card().map(|card| card.id) else { return self.comment() };
        let choice = match self.roll(8) {
            0 => Choice::Deny { reason: "No.".into() },
            2 => Choice::Deny { reason: Text::default() },
            _ => Choice::Approve { always: false },
        };
        let by = person(if self.roll(4) == 0 { Role::Viewer } else { Role::Developer });
        self.mail(Input::Answer(Answer { by, id: None, seen: Some(id), choice, key: String::new() }));
    }

    fn call_model(&mut self, call: &ModelCall) {
        let agent = call.agent;
        let reserved = call.reservation.amount();
        self.record(call.intent(&self.scene.run, "2026-01-01".into()));
        if call.purpose == CallPurpose::Summary {
            assert_well_formed(&compaction::messages_for_a_summary(&self.scene.run, agent).unwrap());
            let summary = if self.roll(2) == 0 { Some("Notes.".into()) } else { None };
            return self.record(AgentEvent::Summarised { agent, summary, usage: None, cost_micros: reserved });
        }
        assert_well_formed(&self.scene.run.conversation(agent).unwrap().messages);
        let failure = |kind| {
            let error = ModelError {
                kind,
                cause: Default::default(),
                message: "Failed.".into(),
                retry_after_seconds: None,
                may_be_billed: true,
            };
            AgentEvent::ModelFailed { agent, error, cost_micros: reserved }
        };
        let stop = match self.roll(30) {
            0 => return self.record(LifecycleEvent::Interrupted { crashed: true }),
            2 => return self.record(failure(ModelErrorKind::Unavailable)),
            3 => return self.record(failure(ModelErrorKind::Overflow)),
            4 => Stop::Length,
            _ => Stop::Complete,
        };
        let calls = (0..self.roll(4)).map(|_| self.tool_call()).collect();
        let reply = Reply { text: Text::default(), calls, stop, usage: None, reasoning: None };
        let turn = read_reply(agent, self.scene.run.spend.replies, reply);
        self.record(AgentEvent::ModelReplied {
            agent,
            turn,
            usage: None,
            cost_micros: Micros(reserved.0 / 2),
            billed_micros: None,
        });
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
            12 if self.scene.run.active().is_some_and(|it| it.agent == Agent::QaLead) => {
                ("delegate", json!({ "plan": "Try." }))
            }
            13 if self.scene.run.candidate().is_some() => (
                "submit_verdict",
                json!({ "verdict": "approved", "summary": "Fine.", "no_test_reason": "It moves code." }),
            ),
            _ => ("read_file", json!({ "path": self.scene.log.len().to_string() })),
        };
        ToolCall { id: "same".into(), name: name.into(), arguments: arguments.to_string().into() }
    }

    fn act(&mut self, action: Action) {
        if !self.scene.decide(&action) {
            return;
        }
        self.scene.exit_code = (self.roll(5) == 0).into();
        self.scene.trial = if self.scene.exit_code == 0 { TrialResult::Proves } else { TrialResult::PassesWithout };
        if self.roll(12) == 0 {
            return self.record(LifecycleEvent::Interrupted { crashed: true });
        }
        match &action {
            Action::Test { .. } => self.roll_the_tests(),
            Action::Gate { .. } => self.roll_a_scan(),
            Action::Publish { commit, .. } => assert_gated_and_approved(&self.scene.log, commit),
            _ => {}
        }
        self.scene.carry_out(action);
    }

    fn roll_the_tests(&mut self) {
        let (base, own) = match self.roll(20) {
            0 => ("0 one", "1 !one"),
            2 => ("1 unknown", "1 unknown"),
            3 => ("0 one two", "0 one"),
            4 => ("1 one !two", "1 one !two"),
            5 => ("0 one", "0 silent"),
            6 => ("0 one", "1 unbuilt"),
            _ => ("0 one", "0 one two"),
        };
        self.scene.tests_on_the_base = base;
        self.scene.tests_on_the_change = own;
    }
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
    let made = log.iter().rposition(|event| matches!(event, Event::Change(ChangeEvent::Committed { .. }))).unwrap();
    assert!(matches!(&log[made], Event::Change(ChangeEvent::Committed { commit, .. }) if commit == published));
    let mut since = log[made..].iter();
    let mut then = |what: &str, fits: &dyn Fn(&Event) -> bool| assert!(since.any(fits), "published without {what}");
    let passed = |name: &'static str| move |event: &Event| matches!(event, Event::Change(ChangeEvent::GateFinished(it)) if it.gate == name && !it.blocks);
    then("a scan", &passed("secrets"));
    let checked =
        log[made..].iter().find(|event| matches!(event, Event::Change(ChangeEvent::DependenciesChecked { .. })));
    if checked != Some(&ChangeEvent::DependenciesChecked { needed: None }.into()) {
        then(
            "its dependencies",
            &|event| matches!(event, Event::Sandbox(SandboxEvent::SetupFinished { outcome }) if outcome.succeeded()),
        );
    }
    then("tests", &|event| match event {
        Event::Change(ChangeEvent::Tested { commit, tests }) => commit == published && tests.verdict().is_a_pass(),
        event => *event == ChangeEvent::TestsWaived.into(),
    });
    then("a linter", &passed("hadolint"));
    then("a verdict", &|event| matches!(event, Event::Change(ChangeEvent::Reviewed(opinion)) if opinion.approved));
    then("a review", &passed("review"));
    assert!(log[made..].iter().any(passed("proof")), "published without a proof or an excuse");
    then("a card", &|event| {
        matches!(event, Event::Approval(ApprovalEvent::ActionAsked { action: Action::Publish { .. }, .. }))
    });
    then("an approval", &|event| match event {
        Event::Approval(ApprovalEvent::ActionAnswered {
            answer: Answer { by, choice: Choice::Approve { .. }, .. },
            ..
        }) => by.role > Role::Viewer,
        _ => false,
    });
}

#[test]
fn whatever_happens_requests_are_well_formed_the_budget_holds_and_nothing_ungated_is_published() {
    play_random_fixes(12, 1);
}

#[test]
#[ignore = "takes a minute"]
fn slow_whatever_happens_in_many_more_fixes() {
    play_random_fixes(96, 20);
}

/// At least `least_of_each` of them have to be published, compacted, and reviewed with a lead.
fn play_random_fixes(cases: u32, least_of_each: usize) {
    let [published, compacted, led] = [0; 3].map(std::cell::Cell::new);
    let config = ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() };
    proptest!(config, |(dice in prop::collection::vec(any::<u8>(), 1000))| {
        let mut world = World::new(dice);
        while world.dice.len() > 0 && world.scene.run.published().is_none() {
            world.step();
            prop_assert!(world.scene.run.spend.spent <= BUDGET);
        }
        let Scene { run, log, .. } = world.scene;
        let has = |fits: fn(&Event) -> bool| usize::from(log.iter().any(fits));
        published.set(published.get() + usize::from(run.published().is_some()));
        compacted.set(compacted.get() + has(|event| matches!(event, Event::Agent(AgentEvent::Compacted { .. }))));
        led.set(led.get() + has(|event| matches!(event, Event::Change(ChangeEvent::TestPlanWritten(_)))));

        let stored: Vec<Event> = serde_json::from_value(json!(log)).unwrap();
        prop_assert_eq!(Run::fold(stored), Some(run));
    });
    let reached = [published, compacted, led].map(|count| count.get());
    assert!(reached.iter().all(|count| *count >= least_of_each), "the dice reach too little: {reached:?}");
}

#[test]
fn tests_that_take_long_get_a_cache_that_outlasts_them() {
    for (millis, expected) in [(149_000, (CacheLife::FiveMinutes, 0)), (150_000, (CacheLife::OneHour, 2_000_000))] {
        let mut prepared = prepared();
        prepared.settings.model.as_mut().unwrap().cache_life = CacheLife::FiveMinutes;
        let mut tests = test_run("0 one", "0 one");
        tests.outcome.millis = millis;
        let mut run = Run::new(start(RunKind::Fix));
        run.apply(LifecycleEvent::Prepared(prepared.into()));
        run.apply(ChangeEvent::BaseTestsFinished(tests));

        let model = run.model_for_a_call(Agent::Developer).unwrap();
        assert_eq!((model.cache_life, model.price.cache_write.0), expected);
    }
}

#[test]
fn an_outage_is_retried_at_once_and_then_after_1_3_and_10_minutes() {
    let mut run = Run::new(start(RunKind::Fix));
    let mut waits = Vec::new();
    let ending = loop {
        run.apply(LifecycleEvent::StepFailed { message: "Down.".into(), retry_after_seconds: None });
        match next(&run) {
            Step::Pause { seconds } => waits.push(seconds),
            step => break step,
        }
    };
    assert_eq!(waits, [1, 4, 60, 180, 600]);
    let Step::Record(events) = ending else { panic!("{ending:?}") };
    assert!(matches!(
        events[..],
        [Event::Lifecycle(LifecycleEvent::RunEnded(Ending::Failed { origin: Origin::Infra, .. }))]
    ));
}

#[test]
fn deaths_before_a_question_do_not_count_against_the_step_after_it() {
    let died = Event::from(LifecycleEvent::Interrupted { crashed: true });
    let asked = Event::from(ThreadEvent::QuestionAsked {
        agent: Agent::Developer,
        question: "Which?".into(),
        is_for_the_reporter: false,
    });
    for (events, deaths) in [(vec![&died, &died, &died], 3), (vec![&died, &died, &asked, &died], 1)] {
        let mut run = Run::new(start(RunKind::Fix));
        events.into_iter().for_each(|event| run.apply(event.clone()));
        assert_eq!(run.lifecycle.deaths, deaths);
    }
}

#[test]
fn a_job_that_never_comes_is_started_three_times_and_a_wake_is_never_lost() {
    let mut run = Run::new(start(RunKind::Fix));
    run.apply(LifecycleEvent::Prepared(Box::new(prepared())));
    let stall = |run: &mut Run, at| {
        run.apply(SandboxEvent::Stalled { reason: StallReason::Job { workflow: "w.yml".into() }, at })
    };
    let mut now = 0;
    let mut started = Vec::new();
    stall(&mut run, now);
    let ending = loop {
        match next(&run) {
            Step::Act(Action::StartJob { .. }) => {
                started.push(now);
                run.apply(SandboxEvent::JobStarted);
            }
            Step::Pause { seconds } => {
                let mut woken = run.clone();
                woken.apply(admit(&run, Input::Wake).remove(0));
                assert!(next(&woken).needs_sandbox());
                run.apply(LifecycleEvent::Paused { seconds });
                now += seconds as i64;
                stall(&mut run, now);
            }
            step => break step,
        }
    };
    assert_eq!(started, [0, 1024, 1924]);
    assert!(format!("{ending:?}").contains("though it was started 3 times"), "{ending:?}");
}
