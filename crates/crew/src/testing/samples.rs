//! The samples of the types that messages hold. Most are taken from runs that a `Scene` has played.

use std::sync::LazyLock;

use forgecrew_domain::action::{Action, CommandOutcome, Exit};
use forgecrew_domain::agent_models::{ChoiceLevel, ModelChoice};
use forgecrew_domain::branches::{BranchPolicy, MergeMethod, Route};
use forgecrew_domain::breaker::Breaker;
use forgecrew_domain::budget::{BudgetUsage, Scope, Shortfall};
use forgecrew_domain::chat::Stop;
use forgecrew_domain::check::{CheckName, CheckState, Level};
use forgecrew_domain::checkout::{Unavailable, UnavailableKind};
use forgecrew_domain::chore::{Adoption, AdoptionStep, Chore, Merge};
use forgecrew_domain::environment::{Mode, Resources, StallReason};
use forgecrew_domain::event::{AnswerRefusal, Rejection, SavedRule};
use forgecrew_domain::follow::{FollowUpReason, Openness, Round};
use forgecrew_domain::gate::proof::Proof;
use forgecrew_domain::gate::trial::TrialObstacle;
use forgecrew_domain::gate::{Evidence, Finding, Gate, GateKind, ScanFault};
use forgecrew_domain::ids::{ActionId, CommitId, RunId, TreeId};
use forgecrew_domain::knowledge::{Node, NodeKind, Passage};
use forgecrew_domain::language::Language;
use forgecrew_domain::learning::{
    Hypothesis, KnownItem, Lesson, Observation, Proposal, RecalledPassage, RepoHistory, RunDigest, Signal,
};
use forgecrew_domain::ledger::Sum;
use forgecrew_domain::listening::RequestedWork;
use forgecrew_domain::money::{Micros, Price};
use forgecrew_domain::people::Role;
use forgecrew_domain::plan::{
    Artifact, ArtifactKind, Edit, PlanDecision, PlannedTask, PlannerMessage, Prototype, Tooling,
};
use forgecrew_domain::project_commands::{CommandTrial, CommandTrialResult, ProjectCommands};
use forgecrew_domain::projects::Formatted;
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::{Answer, Input, Instructions, RunKind, RunStart, RunStatus, UserComment};
use forgecrew_domain::settings::Settings;
use forgecrew_domain::suite_needs::SuiteNeed;
use forgecrew_domain::test_report::{LostTest, SuiteRun, TestRun};
use forgecrew_domain::text::Text;
use forgecrew_domain::thread_context::ThreadContext;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Scene, head, plain_message, plans, prepared, start, test_run};
use crate::Run;
use crate::agent::context::PromptFacts;
use crate::event::{ChangeEvent, LearnEvent, PlanEvent};
use crate::flows::fix::inbox::Reception;
use crate::flows::plan::near_duplicates::NearDuplicate;
use crate::flows::plan::view::{self as plan_view, DraftStory, JobView, PlanView};
use crate::flows::plan::{Handoff, PendingArtifact, PlanState, PlannerQuestion};
use crate::gating::checks::{self, CheckStatus};
use crate::gating::view::BaselineView;
use crate::gating::{Candidate, Panel};
use crate::render::samples::{Sample, leaked};
use crate::run::view::RunView;
use crate::run::{Card, Denial, Outage, ReceivedComment, Stall};

/// A fix whose pull request is open.
pub static FIX: LazyLock<Run> = LazyLock::new(|| {
    let mut scene = Scene::new(start(RunKind::Fix));
    scene.prepared.memory.run_digest = Some(Sample::sample());
    scene.prepared.memory.repo_history = Some(Sample::sample());
    scene.play().record(ChangeEvent::BaseTestsFinished(test_run("1 !one", "1 !one")));
    scene.work().pass_the_review().approve().is_at("done").run.clone()
});

/// A plan that has every kind of artifact, and that was stopped while it was being carried out.
pub static PLAN: LazyLock<Run> = LazyLock::new(|| {
    let mut scene = plans::with_an_execution_plan();
    scene.approve().mail(Input::Stop { by: "dev".into() });
    let mut design = plans::architecture();
    design["images"] = json!([{ "image": "debian:12", "why": "It has a shell." }]);
    for artifact in [
        Artifact::Architecture(from_json(design)),
        Artifact::Election(from_json(json!({ "image": "debian:12", "why": "It has a shell." }))),
        Artifact::Threats(from_json(json!({ "models": [{ "story": "S1", "threats": [{ "severity": "low" }] }] }))),
        Artifact::Rfcs(from_json(json!({ "rfcs": [{ "options": [{}] }] }))),
        Artifact::Prototype(Sample::sample()),
        Artifact::Backlog(from_json(json!({ "stories": [plans::backlog()["stories"][0], { "id": "S2" }] }))),
    ] {
        scene.run.apply(PlanEvent::Filed { agent: Agent::Architect, version: 2, artifact });
    }
    scene.run
});

pub fn from_json<T: DeserializeOwned>(json: Value) -> T {
    serde_json::from_value(json).expect("the sample fits its type")
}

fn candidate() -> &'static Candidate {
    FIX.candidate().expect("it was published")
}

fn card() -> Card {
    FIX.approvals.card.clone().expect("it was approved")
}

fn plan() -> &'static PlanState {
    PLAN.plan().expect("it is a plan")
}

pub fn view_of_a_question<'a>() -> RunView<'a> {
    RunView::of(leaked(Scene::new(start(RunKind::Fix)).call("ask_user", json!({ "question": "Which?" })).run.clone()))
}

pub fn facts_of_a_listener<'a>() -> &'a PromptFacts<'a> {
    let run = leaked(Run::new(RunStart { message: Some(Box::new(plain_message())), ..start(RunKind::Listen) }));
    leaked(PromptFacts::of(Agent::Guide, run, leaked(prepared())))
}

pub fn view_of_a_proposal<'a>() -> RunView<'a> {
    let mut scene = Scene::new(start(RunKind::Learn));
    RunView::of(leaked(scene.record(LearnEvent::Proposed(Sample::sample())).deny("").run.clone()))
}

fn observation(run: &str) -> Observation {
    Observation {
        id: format!("{run}:1"),
        run: RunId::new(run),
        number: None,
        signal: Signal::Correction,
        about: Sample::sample(),
        text: Sample::sample(),
        parallelism: None,
    }
}

crate::samples! {
    Value => json!({ "type": "object", "required": ["path"], "properties": { "path": { "type": "string" } } }),
    Text => "sample".into(),
    Micros => Micros(20_000),
    RunId => RunId::new("r1"),
    ActionId => ActionId(1),
    CommitId => CommitId::new("0123456789abcdef"),
    Language => Language::english(),
    Agent => Agent::Developer,
    Role => Role::Maintainer,
    RunStatus => RunStatus::Blocked,
    Mode => Mode::Container,
    Price => Price::default(),
    Sum => Sum::default(),
    ModelChoice<'_> => ModelChoice { name: Sample::sample(), level: ChoiceLevel::Area, by_repository: true },
    SavedRule => SavedRule { rule: "make".into(), by: "dev".into() },
    Passage => Passage { path: "README.md".into(), lines: Some((1, 2)), ..Passage::default() },
    Node => from_json(json!({ "id": "r1/R1", "kind": "rule", "name": "R1", "text": "Shares add up.", "number": 1 })),
    Lesson => Lesson { id: "r1-1".into(), agent: Agent::Developer, advice: Sample::sample(), by: "dev".into() },
    Hypothesis => Hypothesis { id: "r1-1".into(), agent: Agent::Developer, claim: Sample::sample(), advice: Sample::sample(), events: vec![1] },
    AdoptionStep => AdoptionStep::Labels { names: vec!["crew".into()] },
    Adoption => Adoption { policy: BranchPolicy::Trunk, default_branch: "trunk".into(), steps: Sample::sample() },
    Tooling => Tooling { test: Sample::sample(), setup: Sample::sample(), image: None, resources: Sample::sample(), has_containers: false },
    Settings => prepared().settings,
    Instructions => Instructions { file: "AGENTS.md".into(), text: Sample::sample() },
    Resources => Resources::default(),
    Stop => Stop::Length,
    Exit => Exit::Code(1),
    CommandOutcome => CommandOutcome { exit: Sample::sample(), output: Sample::sample(), millis: 1 },
    Openness => Openness::Closed,
    Breaker => Breaker::default(),
    Scope => Scope::Task,
    BudgetUsage => BudgetUsage { scope: Scope::Task, limit: Sample::sample(), spent: Sample::sample() },
    Shortfall => Shortfall { usage: Sample::sample(), needed: Sample::sample(), kept_for_the_review: Sample::sample() },
    UserComment => UserComment::new("dev", "A hint."),
    ReceivedComment => ReceivedComment { comment: Sample::sample(), answers: Sample::sample() },

    RunView<'_> => RunView::of(&FIX),
    PromptFacts<'_> => PromptFacts::of(Agent::Developer, &FIX, FIX.prepared.as_ref().expect("it has begun")),
    Card => card(),
    Action => card().action,
    Answer => card().answer.expect("it was approved"),
    AnswerRefusal => AnswerRefusal::RoleTooLow,
    Denial => Denial { by: Sample::sample(), reason: Sample::sample() },
    Outage => Outage { model: None, message: Sample::sample(), tries: 2, retry_after_seconds: None, paused_for: None, is_only_busy: false },
    Stall => Stall { reason: StallReason::Stopped { by: "dev".into() }, is_news: true, since: 0, last_try: 0, paused_for: None, jobs: vec![] },
    Chore => Chore::Merge(Merge {
        pull: 2,
        commit: Sample::sample(),
        target: "trunk".into(),
        is_protected: true,
        method: Some(MergeMethod::Squash),
        blockers: Vec::new(),
        when_green: false,
        said_before: None,
    }),

    forgecrew_domain::toolchains::Remedy => forgecrew_domain::toolchains::Remedy::UpdateTheLockFile { command: "npm install" },
    SuiteNeed => SuiteNeed::for_output("localhost:6379: Connection refused").expect("it names a service"),
    CommandTrial => CommandTrial {
        need: Sample::sample(),
        ..CommandTrial::new(
            ProjectCommands { setup: Sample::sample(), build: Sample::sample(), test: Sample::sample(), test_report: Sample::sample() },
            "lib.py".into(),
            &forgecrew_domain::testing::result("1 one !two"),
            CommandTrialResult::Sound,
        )
    },
    Gate => Gate::of_command("lint", Sample::sample()),
    GateKind => GateKind::Command,
    Level => Level::Warning,
    CheckState => CheckState::Passed,
    CheckStatus<'_> => checks::status(&FIX, CheckName::Qa),
    Route => Route::Work,
    ScanFault => ScanFault::Crashed(Sample::sample()),
    Finding => Finding::new("rule", Level::Warning, Some("lib.py"), Some(1), "", "It is wrong."),
    Evidence => Evidence { findings: Sample::sample(), output: Sample::sample(), ..candidate().evidence[0].clone() },
    Rejection => Rejection { check: CheckName::Qa, gate: Sample::sample(), summary: Sample::sample() },
    Formatted => Formatted { tree: TreeId::new("tree"), paths: Sample::sample(), failure: Sample::sample() },
    Unavailable => Unavailable { path: "vendor".into(), kind: UnavailableKind::Submodule, cause: Sample::sample() },
    TestRun => test_run("0 one two", "1 !one"),
    SuiteRun => SuiteRun {
        missing_program: Sample::sample(),
        bases_way: Some(from_json(json!({ "paths": ["Makefile"], "passed": false }))),
        ..TestRun::sample().suites.remove(0)
    },
    LostTest => test_run("0 one two", "0 one").suites.remove(0).comparison.lost.remove(0),
    BaselineView<'_> => BaselineView::of(&FIX).expect("its base was tested"),
    Proof<'_> => candidate().proof().expect("it was proved"),
    TrialObstacle => TrialObstacle::Unread,
    Panel => candidate().panel.clone(),
    FollowUpReason => FollowUpReason::Checks { names: Sample::sample() },
    Round => from_json(json!({
        "wishes": [FollowUpReason::sample()], "pull": 2, "head": head("head"), "is_theirs": false, "has_moved": true, "start": "tree",
        "conflicts": ["lib.py"], "discussions": [], "failures": [{ "name": "lint", "summary": "It fails.", "log": "Line 1." }],
    })),

    RequestedWork => RequestedWork::Fix,
    Reception => Reception::AfterTheCard,
    ThreadContext => from_json(json!({
        "contributing": "CONTRIBUTING.md",
        "state": "closed",
        "issues": [{ "number": 1, "author": "dev", "title": "Sums", "body": "They are wrong." }],
        "diff": "+word",
        "findings": [{ "gate": "review", "commit": "head", "finding": Finding::sample() }],
        "reviews": [UserComment::sample()],
        "discussions": [{
            "anchor": { "id": "7", "path": "lib.py", "line": 1, "is_old": false }, "code": "", "comments": [UserComment::sample()], "last": "7",
        }],
        "failures": Round::sample().failures,
        "answers": [{ "question": UserComment::sample(), "answer": "It is so." }],
        "work": { "kind": "fix", "status": "waiting", "card": "a1", "pull": 2, "account": "It adds." },
    })),

    RecalledPassage => RecalledPassage { place: "README.md:1".into(), title: Sample::sample(), text: Sample::sample() },
    RunDigest => RunDigest { run: RunId::new("r0"), cost: Sample::sample(), is_deep: true, agents: Sample::sample(), events: Sample::sample() },
    RepoHistory => RepoHistory { observations: vec![observation("a"), observation("b")], earlier: Vec::new() },
    Proposal => Proposal {
        agent: Agent::Developer,
        instruction: "Name each test after its rule.".into(),
        why: Sample::sample(),
        observations: RepoHistory::sample().observations,
        parallelism: None,
    },

    PlanView<'_> => PlanView::of(&PLAN, plan()).about(plan().ready.first()),
    JobView<'_> => plan_view::jobs(&PLAN, plan()).remove(0),
    crate::flows::plan::amendments::Amendment<'_> => plan().amendment().expect("it has changed since its approval"),
    forgecrew_domain::plan::Criterion => from_json(json!({
        "id": "S1.1", "story": "S1", "story_title": "Split", "text": "It adds up.",
        "walked": { "id": "S1.1", "surface": "page", "result": "failed", "seen": "There is no button." },
    })),
    DraftStory<'_> => DraftStory::all_of(plan()).remove(0),
    PlannedTask => plan().task("T1").expect("it was approved").clone(),
    ArtifactKind => ArtifactKind::Brief,
    PendingArtifact => PendingArtifact::Uncovered(Sample::sample()),
    Edit => Edit { title: Sample::sample(), body: Sample::sample() },
    Handoff => Handoff { from: Agent::Creative, to: Agent::ProductOwner, note: Sample::sample() },
    PlannerQuestion => PlannerQuestion { agent: Agent::Creative, text: Sample::sample(), number: 1 },
    PlannerMessage => PlannerMessage { agent: Agent::Creative, user_comment: Sample::sample(), comment: None },
    PlanDecision => PlanDecision { agent: Agent::Creative, question: Sample::sample(), answer: Sample::sample(), by: "dev".into() },
    Prototype => from_json(json!({ "screens": [{ "id": "home", "elements": [{ "kind": "button", "goes_to": "home" }] }] })),
    NearDuplicate => NearDuplicate {
        id: "R2".into(),
        other: KnownItem { kind: NodeKind::Rule, name: "R1".into(), text: Sample::sample(), number: Some(1) },
        is_ours: false,
    },
}
