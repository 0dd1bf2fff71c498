use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;

fn story(id: &str, title: &str, task: &str) -> Value {
    let tasks = json!([{ "id": task, "title": format!("Do {task}"), "detail": "All of it." }]);
    json!({
        "id": id,
        "title": title,
        "story": format!("As {id}."),
        "rules": ["R1"],
        "acceptance": ["It works."],
        "tasks": tasks,
    })
}

fn sample(kind: ArtifactKind) -> Value {
    let module = |name, uses: &[&str]| json!({ "name": name, "uses": uses, "millicpus": 500, "memory_mib": 256 });
    let link = |id, to| json!({ "id": id, "elements": [{ "goes_to": to }] });
    match kind {
        ArtifactKind::Brief => json!({ "rules": [{ "id": "R1", "text": "One." }, { "id": "R2", "text": "Two." }] }),
        ArtifactKind::Backlog => json!({ "stories": [story("S1", "Split", "T1"), story("S2", "Show", "T2")] }),
        ArtifactKind::Architecture => json!({
            "modules": [module("core", &[]), module("cli", &["core"])],
            "stories": [{ "story": "S1", "modules": ["core"] }, { "story": "S2", "modules": ["cli"] }],
            "contracts": [{ "provider": "core", "consumer": "cli" }],
            "images": [{ "image": "debian:12" }],
        }),
        ArtifactKind::Election => json!({ "image": "debian:12", "pull_request": "All." }),
        ArtifactKind::Execution => json!({
            "stories": [{ "story": "S1", "buildable": true }, { "story": "S2", "buildable": true }],
            "tasks": [{ "id": "T1", "module": "core", "after": [] }, { "id": "T2", "module": "cli", "after": ["T1"] }],
            "budget_usd": 2,
            "scaffold": { "files": [{ "path": "a/b", "text": "" }, { "path": "c", "text": "" }] },
        }),
        ArtifactKind::Threats => json!({ "models": [{ "story": "S1" }] }),
        ArtifactKind::Prototype => json!({ "screens": [link("a", "c"), link("b", "a"), link("c", "b")] }),
        ArtifactKind::Rfcs => json!({ "rfcs": [{ "options": [{ "name": "A" }], "recommendation": "A" }] }),
    }
}

fn validated(kind: ArtifactKind, value: Value) -> Result<Artifact, Vec<String>> {
    let mut artifacts = Artifacts::default();
    for kind in [ArtifactKind::Brief, ArtifactKind::Backlog, ArtifactKind::Architecture] {
        artifacts.file(Artifact::parse(kind, sample(kind)).unwrap(), 1);
    }
    let rules = PlanRules { max_budget: Some(Micros(5_000_000)), ..PlanRules::default() };
    let ready = &artifacts.backlog().unwrap().stories;
    let context = ValidationContext {
        product: &Product::default(),
        approved_rules: &[],
        changed_rules: Vec::new(),
        artifacts: &artifacts,
        ready,
        closed: Vec::new(),
        started: Vec::new(),
        is_new: true,
        rules: &rules,
    };
    validate(Artifact::parse(kind, value).unwrap(), &context)
}

#[test]
fn each_fault_is_named_with_its_remedy() {
    use ArtifactKind::*;
    for (kind, place, value, words) in [
        (Brief, "/rules/1/text", json!(" one "), "The rules R1 and R2 are duplicates"),
        (Brief, "/rules/1/id", json!("R1"), "More than one rule is called `R1`"),
        (Backlog, "/stories/1", story("S3", "SPLIT.", "T3"), "The stories S1 and S3 are duplicates"),
        (Backlog, "/stories/1", story("S3", "Save", "T2"), "More than one task is called `T2`"),
        (Backlog, "/stories/0/rules/0", json!("R9"), "S1 names `R9`, which is no rule. Choose from: `R1`, `R2`."),
        (Architecture, "/modules/0/uses", json!(["core"]), "cycle: core → core"),
        (Architecture, "/modules/1/uses", json!(["db"]), "no module or system. Choose from: `core`, `cli`."),
        (Architecture, "/contracts", json!([]), "add a contract with provider `core` and consumer `cli`"),
        (Architecture, "/stories/1/story", json!("S1"), "`stories` has no entry for S2"),
        (Architecture, "/images/0/image", json!("debian"), "has no tag"),
        (Architecture, "/images", json!([]), "at least one candidate"),
        (Architecture, "/modules/0/memory_mib", json!(u64::MAX), "from 16 to 4096"),
        (Election, "/pull_request", json!(null), "say in `pull_request`"),
        (Execution, "/tasks/1/module", json!("core"), "no module of S2. Choose from: `cli`."),
        (Execution, "/tasks/1/id", json!("T7"), "T2 has no module. Put it in `tasks` with one of `cli`, or in `drop`."),
        (
            Execution,
            "/tasks/1/id",
            json!("T7"),
            "T7 is new, so it needs `title`, `detail`, and a `story` of `S1`, `S2`.",
        ),
        (Execution, "/tasks/0/after", json!(["T2"]), "cycle: T1 → T2 → T1"),
        (Execution, "/tasks/0/after", json!(["T9"]), "T1 comes after `T9`, which is no task"),
        (Execution, "/stories/1/buildable", json!(false), "T2 belongs to S2, which you call not buildable"),
        (Execution, "/budget_usd", json!(5.01), "maximum of $5.00"),
        (Execution, "/scaffold", json!(null), "give a `scaffold`"),
        (Execution, "/scaffold/files/1/path", json!("../x"), "must be a plain path"),
        (Execution, "/scaffold/files/1/path", json!(".Crew/config.toml"), "must be a plain path"),
        (Execution, "/scaffold/files/1/path", json!(".github/workflows/ci.yml"), "is for CI or instructs agents"),
        (Execution, "/scaffold/files/1/path", json!("a"), "both a file and a folder"),
        (Execution, "/scaffold/files/1/text", json!("x".repeat(24_001)), "at most 24000 bytes"),
        (Threats, "/models/0/story", json!("S9"), "Choose from: `S1`, `S2`."),
        (Prototype, "/screens/2/elements/0/goes_to", json!("a"), "No clicks lead from the first screen to `b`"),
        (Rfcs, "/rfcs/0/recommendation", json!("B"), "no option. Choose from: `A`."),
    ] {
        let mut artifact = sample(kind);
        assert_eq!(validated(kind, artifact.clone()).err(), None, "{kind:?}");
        *artifact.pointer_mut(place).unwrap() = value;
        let problems = validated(kind, artifact).unwrap_err().join("\n");
        assert!(problems.contains(words), "{place}: {problems}");
    }
}

#[test]
fn a_story_is_corrected_by_its_id_and_an_archived_one_is_no_duplicate() {
    let change = json!({ "stories": [story("S2", "Print", "T2"), story("S3", "Split", "T1")], "archive": ["S1"] });
    let Ok(Artifact::Backlog(backlog)) = validated(ArtifactKind::Backlog, change) else { panic!("it was refused") };
    assert_eq!(backlog.live().map(|it| it.title.as_str()).collect::<Vec<_>>(), ["Print", "Split"]);
}

#[test]
fn a_task_that_has_been_started_cannot_be_rewritten() {
    let mut artifacts = Artifacts::default();
    for kind in [ArtifactKind::Backlog, ArtifactKind::Architecture, ArtifactKind::Execution] {
        artifacts.file(validated(kind, sample(kind)).unwrap(), 1);
    }
    let (ready, rules) = (&artifacts.backlog().unwrap().stories, &PlanRules::default());
    let context = ValidationContext {
        product: &Product::default(),
        approved_rules: &[],
        changed_rules: Vec::new(),
        artifacts: &artifacts,
        ready,
        closed: Vec::new(),
        started: vec!["T1"],
        is_new: true,
        rules,
    };
    let with = |task: Value| {
        let mut plan = sample(ArtifactKind::Execution);
        plan["tasks"][0] = task;
        validate(Artifact::parse(ArtifactKind::Execution, plan).unwrap(), &context)
    };
    assert_eq!(with(json!({ "id": "T1" })), Ok(Artifact::Execution(artifacts.execution().unwrap().clone())));
    assert!(with(json!({ "id": "T1", "detail": "Another." })).unwrap_err()[0].starts_with("T1 has been started"));
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_cycle_is_found_exactly_if_a_node_reaches_itself(
        edges in prop::collection::vec((0..6_usize, 0..6_usize), 0..9),
    ) {
        let mut reaches: BTreeSet<_> = edges.iter().copied().collect();
        for _ in 0..6 {
            let further: Vec<_> = reaches
                .iter()
                .flat_map(|(a, b)| edges.iter().filter(move |it| it.0 == *b).map(|it| (*a, it.1)))
                .collect();
            reaches.extend(further);
        }
        let targets = |node| edges.iter().filter(|it| it.0 == node).map(|it| it.1.to_string()).collect();
        let graph: BTreeMap<String, Vec<String>> = (0..6).map(|node| (node.to_string(), targets(node))).collect();
        let found = find_cycle(graph.iter());
        prop_assert_eq!(found.is_some(), reaches.iter().any(|(a, b)| a == b));
        let walk: Vec<usize> = found.iter().flat_map(|it| it.split(" → ")).map(|it| it.parse().unwrap()).collect();
        prop_assert!(walk.first() == walk.last() && walk.windows(2).all(|pair| edges.contains(&(pair[0], pair[1]))));
    }
}
