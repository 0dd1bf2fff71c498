//! Plays a run with no IO, for the tests of the flows and as samples for the messages.

pub mod plans;
pub mod samples;
mod scene;

use forgecrew_domain::chat::Model;
use forgecrew_domain::environment::{Confinement, Environment, Source};
use forgecrew_domain::gate::{Gate, GateMode, Patterns, built_in};
use forgecrew_domain::ids::{AccountId, Moment};
use forgecrew_domain::ids::{CommitId, RepoId, RepoKey, RunId, ThreadId, TreeId};
use forgecrew_domain::listening::PlainMessage;
use forgecrew_domain::money::{Micros, Price};
use forgecrew_domain::outgoing::MarkupDialect;
use forgecrew_domain::people::Account;
use forgecrew_domain::people::Role;
use forgecrew_domain::projects::Suite;
use forgecrew_domain::run::{Base, Head, History, Person, Prepared, RunKind, RunStart, Task};
use forgecrew_domain::settings::{Limits, Rules, Settings};
use forgecrew_domain::test_report::{Edits, SuiteRun, TestRun};
use forgecrew_domain::testing::result;
use forgecrew_domain::text::Text;

pub use self::scene::{A_SKIPPED_TEST, Scene};

pub fn person(role: Role) -> Person {
    Person { login: "dev".into(), role }
}

/// On the first issue of a repository on a forge.
pub fn start(kind: RunKind) -> RunStart {
    let repo = RepoKey { forge: "work".into(), id: RepoId::new(1) };
    let task = Task::titled("It breaks", person(Role::Developer));
    RunStart::new(
        RunId::new("r1"),
        kind,
        repo,
        ThreadId::Issue(1),
        MarkupDialect::Gitlab,
        person(Role::Developer),
        task,
    )
}

pub fn head(commit: &str) -> Head {
    Head {
        commit: CommitId::new(commit),
        reference: "refs/pull/2/head".into(),
        base: "trunk".into(),
        branch: Some("work".into()),
    }
}

pub fn prepared() -> Prepared {
    let base = Base {
        branch: "trunk".into(),
        reference: "refs/heads/trunk".into(),
        commit: CommitId::new("base"),
        tree: TreeId::new("base"),
    };
    Prepared {
        name: String::new(),
        settings: settings(),
        trusted: base.clone(),
        base,
        history: History::default(),
        instructions: None,
        imported: Vec::new(),
        skills: Vec::new(),
        nested: Vec::new(),
        pull_template: None,
        files_url: None,
        map: Text::default(),
        memory: Default::default(),
        thread: Default::default(),
    }
}

fn settings() -> Settings {
    let price = Price { input: Micros(1_000_000), output: Micros(5_000_000), ..Price::default() };
    let model = Model {
        provider: "p".into(),
        name: "m".into(),
        price,
        context_tokens: 200_000,
        max_output_tokens: 500,
        ..Model::default()
    };
    Settings {
        may_search_for_commands: false,
        has_detected_tests: false,
        tested_languages: Vec::new(),
        plan: Default::default(),
        model: Some(model),
        budget: Micros(5_000_000),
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
        formatters: Vec::new(),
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
    }
}

/// How the tests do on the base and on the change, each as `forgecrew_domain::testing::result` reads it.
pub fn test_run(base: &str, own: &str) -> TestRun {
    let own = result(own);
    let edits = Edits { files: &[], test_files: &Patterns::new(&[]), removed: &[], may_have_further_steps: false };
    let suite = SuiteRun::new(&Suite::whole(&"make test".into()), &own, own.judge(Some(&result(base)), &edits));
    TestRun::of_suites(vec![(suite, Some(&own))], 1000)
}

pub fn plain_message() -> PlainMessage {
    PlainMessage {
        beside: None,
        author: Account { id: AccountId::new(1), login: "dev".into() },
        text: "@bot why this loop?".into(),
        at: Moment::unordered(1),
        is_addressed: true,
        anchor: None,
    }
}
