mod shell;

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::RngSeed;
use serde::Deserialize;

use super::*;
use crate::ids::{CommitId, TreeId};

fn strings(texts: &[&str]) -> Vec<String> {
    texts.iter().map(|&text| text.into()).collect()
}

/// Owns what a `Context` borrows.
struct Repository {
    rules: Rules,
    links_out: Vec<String>,
}

impl Repository {
    fn new() -> Self {
        let rules = Rules {
            allow: strings(&[
                "ls",
                "cat",
                "echo",
                "find",
                "grep",
                "cargo test",
                "cargo update",
                "git diff",
                "git push",
            ]),
            ask: strings(&["cargo update"]),
            deny: strings(&["curl", "rm -rf", "git reset --hard"]),
        };
        Self { rules, links_out: strings(&["docs/host"]) }
    }

    /// Supervised, with no sandbox.
    fn bare(&self) -> Context<'_> {
        Context {
            role: Role::Developer,
            rules: &self.rules,
            saved: &[],
            sandboxed: false,
            autopilot: false,
            viewers_task: false,
            workspace: "/srv/app",
            links_out: &self.links_out,
            imported: &[],
            approved_by: None,
        }
    }

    fn sandboxed(&self) -> Context<'_> {
        Context { sandboxed: true, ..self.bare() }
    }

    fn autopilot(&self) -> Context<'_> {
        Context { autopilot: true, ..self.bare() }
    }
}

fn run(command: &str) -> Action {
    Action::Command { command: command.into(), seconds: None, keeps_running: false }
}

fn test(command: &str) -> Action {
    Action::Test { command: command.into(), commit: CommitId::new("c"), suites: Vec::new() }
}

fn setup(command: &str) -> Action {
    Action::Setup {
        commands: vec!["true".into(), command.into()],
        build: Vec::new(),
        tree: TreeId::new("t"),
        requested: None,
    }
}

fn request(command: &str) -> Action {
    Action::Setup {
        commands: vec![command.into()],
        build: Vec::new(),
        tree: TreeId::new("t"),
        requested: Some("a new library".into()),
    }
}

fn publish(paths: &[&str]) -> Action {
    Action::Publish {
        branch: "crew/x".into(),
        commit: CommitId::new("c"),
        paths: strings(paths),
        confidential: false,
        push: Default::default(),
    }
}

/// The outcome in a word, and the reason.
fn outcome(action: &Action, context: &Context) -> (&'static str, String) {
    match decide(action, context) {
        Decision::Allow { reason, .. } => ("allow", reason),
        Decision::Ask(ask) => (if ask.ceiling { "ceiling" } else { "ask" }, ask.reason.to_string()),
        Decision::Deny { reason } if reason.contains("rules deny") => ("deny", reason),
        Decision::Deny { reason } => ("refuse", reason),
    }
}

/// Ways to run the command `CMD`.
const DISGUISES: &[&str] = &[
    "CMD",
    "A=1 /usr/bin/CMD",
    "\\CMD",
    "$HOME/bin/CMD",
    "! CMD &",
    "ls | CMD > log 2>&1",
    "env -i -u B A=1 CMD",
    "ls | cat | wc -l # count\n\nCMD > log",
    "ls | cat | export A\nCMD && ls",
    "ls\n\\CMD",
    "export A=a$\nCMD",
    "env -S 'CMD'",
    "ls | xargs -n 1 -I {} CMD",
    "nice -n 5 nohup timeout -k 1 5s CMD",
    "command -p CMD",
    "exec CMD",
    "time { CMD; }",
    "flock lock -c 'CMD'",
    "uv run --with x CMD",
    "find . -name x -exec ls {} + -exec CMD {} \\;",
    "eval 'ls;' CMD",
    "trap 'CMD' EXIT",
    "bash -lc \"cd $dir && CMD\"",
    "bash -euo pipefail -c \"sh -c 'CMD'\"",
    "sh -c $'ls\\nCMD'",
    "bash <<'EOF'\nls\nCMD\nEOF",
    "ls && bash -s <<-EOF\n\tCMD\n\tEOF\n",
    "cat <<EOF | sh\nCMD\nEOF",
    "sh <<< 'CMD'",
    "echo 'CMD' | sh",
    "cat <<EOF\n`CMD`\nEOF",
    "cat <<EOF\n  $(CMD)\nEOF",
    "cat <<'EOF' > f && CMD\ntext\nEOF",
    "cat > f <<'EOF'\ntext\nEOF\nCMD",
    "cat <<A <<B; ls\nAx '\nA\nB\nCMD #'",
    "echo '<<EOF'\nCMD\nEOF",
    "cat <<EOF\nEO\\\nF\nCMD\nEOF",
    "sh -c \"sh <<EOF\nCMD\nEOF\n\"",
    "echo \"a $(CMD)\"",
    "echo `ls` `CMD`",
    "echo ${a:-$(CMD)}",
    "echo ${a#`CMD`}",
    "export A=$(CMD)",
    "diff <(CMD) b",
    "f() { CMD; }",
    "if true; then (CMD); fi",
    "case a in a) CMD;; esac",
    "git -c 'alias.x=!CMD' x",
    "git submodule foreach 'CMD'",
];

#[test]
fn always_saves_verb_and_subcommand_where_that_is_enough() {
    let repository = Repository::new();
    let cases: &[(&str, &[&str])] = &[
        ("make -j2 all && make check", &["make"]),
        ("ls && cargo build -q | tail", &["cargo build", "tail"]),
        ("cd web && npm run build", &["npm run build"]),
        ("python3 -m pytest -x", &["python3 -m pytest"]),
        ("uv run pytest tests", &["uv run pytest"]),
        ("./check.sh a", &["./check.sh"]),
        ("make && python3 a.py", &[]),
        ("uv run python a.py", &[]),
        ("bash -c make", &[]),
        ("timeout 5 make", &[]),
        ("env make", &[]),
        ("npm run", &[]),
        ("git -C . log", &[]),
        ("make /etc", &[]),
        ("make $A", &[]),
        ("make && cargo update", &["cargo update", "make"]),
        ("cargo update -p $A", &[]),
        ("make && git push", &[]),
    ];
    for &(command, expected) in cases {
        let Decision::Ask(ask) = decide(&run(command), &repository.bare()) else { panic!("{command} does not ask") };
        assert_eq!(ask.always, expected, "{command}");
        let (after_saving, _) = outcome(&run(command), &Context { saved: &ask.always, ..repository.bare() });
        assert_eq!(after_saving == "allow", !expected.is_empty(), "{command}");
    }
}

#[test]
fn other_actions() {
    let repository = Repository::new();
    let viewers = Context { viewers_task: true, ..repository.autopilot() };
    let cases = [
        (test("A=1 $MAKE -C /tmp"), ["allow", "allow", "allow"]),
        (test("cargo update && make"), ["ask", "ask", "ask"]),
        (test("make 'a"), ["refuse", "refuse", "refuse"]),
        (setup("pip install ."), ["allow", "allow", "allow"]),
        (setup("sudo apt-get install jq"), ["ceiling", "ceiling", "ceiling"]),
        (request("pip install ."), ["ask", "ask", "ask"]),
        (request("curl x"), ["deny", "deny", "deny"]),
        (Action::WaiveTests { commit: CommitId::new("c") }, ["ask", "ask", "ask"]),
        (publish(&["src/crew/agents.rs", ".github/logo.png", "docs/.crew.md"]), ["ask", "allow", "ask"]),
    ];
    for (action, expected) in cases {
        let contexts = [&repository.bare(), &repository.autopilot(), &viewers];
        assert_eq!(contexts.map(|context| outcome(&action, context).0), expected, "{action:?}");
    }
}

const GUARDED: &[&str] = &[
    ".github/workflows/ci.yml",
    ".GitHub/Workflows/ci.yml",
    ".github",
    ".gitea/workflows/a.yaml",
    ".forgejo/workflows/a.yaml",
    ".gitlab-ci.yml",
    ".circleci/config.yml",
    ".travis.yml",
    "ci/Jenkinsfile",
    ".crew/config.toml",
    ".crew",
    "AGENTS.md",
    "a/b/Claude.md",
];

#[test]
fn a_ceiling_names_the_guarded_paths() {
    let repository = Repository::new();
    let reason = |paths| outcome(&publish(paths), &repository.autopilot()).1;
    assert!(reason(&["a.rs", "AGENTS.md", ".crew/a"]).ends_with("approval: `AGENTS.md`, `.crew/a`."));
    assert!(reason(GUARDED).ends_with("`.forgejo/workflows/a.yaml` and 8 more."));
}

#[test]
fn no_effect_without_a_decision() {
    let repository = Repository::new();
    let permit = |action: &Action, role, approved_by| match decide(
        action,
        &Context { role, approved_by, ..repository.sandboxed() },
    ) {
        Decision::Allow { permit, .. } => Some(permit),
        Decision::Ask(_) | Decision::Deny { .. } => None,
    };
    let approvals = [None, Some(Role::Viewer), Some(Role::Developer), Some(Role::Maintainer), Some(Role::Owner)];
    let cases = [
        (run("ls"), [true, true, true, true, true]),
        (run("ls; cargo update"), [false, false, true, true, true]),
        (publish(&["a"]), [false, false, true, true, true]),
        (run("ls; cargo update; git push"), [false, false, false, true, true]),
        (run("ls; cargo update; git push; curl x"), [false; 5]),
    ];
    for (action, expected) in cases {
        for (approval, is_permitted) in approvals.into_iter().zip(expected) {
            let given = permit(&action, Role::Developer, approval);
            assert_eq!(given.as_ref().map(Permit::action), is_permitted.then_some(&action), "{approval:?}");
            assert!(permit(&action, Role::Viewer, approval).is_none());
        }
    }
}

#[test]
fn rules_are_plain_words() {
    for rule in ["make", " cargo  test ", "rm -rf", "./check.sh", "make CC=gcc"] {
        assert_eq!(check_rule(rule), Ok(()));
    }
    let cases =
        [(" ", "empty"), ("a && b", "operator"), ("git *", "wildcard"), ("a $B", "variable"), ("A=1 b", "program")];
    for (rule, problem) in cases {
        assert!(check_rule(rule).is_err_and(|error| error.contains(problem)), "{rule}");
    }
}

fn ceiling_action() -> impl Strategy<Value = Action> {
    let commands = select(&["git push", "sudo ls", "gh pr merge 1", "npm publish", "terraform apply"][..]);
    let command = (select(DISGUISES), commands).prop_map(|(disguise, command)| disguise.replace("CMD", command));
    prop_oneof![
        (command, select(vec![run, test, setup, request])).prop_map(|(command, action)| action(&command)),
        select(GUARDED).prop_map(|path| publish(&["README.md", path])),
    ]
}

fn any_rules() -> impl Strategy<Value = Vec<String>> {
    subsequence(
        strings(&["git", "git push", "sudo", "gh", "npm", "terraform apply", "env", "bash", "ls", "echo"]),
        0..=10,
    )
}

/// Pieces of shell syntax, to be joined at random.
const PIECES: &[&str] = &[
    "ls", "sh -c ", "env ", "eval ", "cd ", "é", "-é", " ", " ", "\n", "'", "\"", "`", "\\", "$", "$'", "$(", "${",
    "(", ")", "{", "}", ",", ";", "&&", "|", "<", ">", "<<E\n", "<<<", "\nE\n", "#", "=", "*", "..", "/",
];

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(1000)
    })]

    #[test]
    fn ceilings_hold_whatever_the_settings(
        action in ceiling_action(),
        (allow, ask, saved) in (any_rules(), any_rules(), any_rules()),
        (sandboxed, autopilot, viewers_task) in any::<(bool, bool, bool)>(),
        role in select(&[Role::Developer, Role::Maintainer, Role::Owner][..]),
        approved_by in select(&[None, Some(Role::Viewer), Some(Role::Developer)][..]),
    ) {
        let repository = Repository { rules: Rules { allow, ask, deny: Vec::new() }, links_out: Vec::new() };
        let context =
            Context { role, saved: &saved, sandboxed, autopilot, viewers_task, approved_by, ..repository.bare() };
        let decision = decide(&action, &context);
        let holds = matches!(
            &decision,
            Decision::Ask(ask) if ask.ceiling && ask.approver == Role::Maintainer && ask.always.is_empty()
        );
        prop_assert!(holds, "{decision:?}");
    }

    #[test]
    fn nothing_that_follows_hides_a_denied_command(pieces in prop::collection::vec(select(PIECES), 0..10)) {
        let command = format!("curl x\n{}", pieces.concat());
        let decision = decide(&run(&command), &Repository::new().bare());
        prop_assert!(matches!(decision, Decision::Deny { .. }), "{decision:?}");
    }
}

#[test]
#[ignore = "needs FORGECREW_TEST_SHARED"]
fn the_shared_cases_hold() {
    #[derive(Deserialize)]
    struct File {
        permissions: Rules,
    }
    #[derive(Deserialize)]
    struct Case {
        command: String,
        sandbox: String,
        autopilot: bool,
        expect: String,
    }
    let shared = std::env::var("FORGECREW_TEST_SHARED").expect("FORGECREW_TEST_SHARED is set");
    let read = |name| std::fs::read_to_string(format!("{shared}/cases/{name}")).unwrap();
    let rules = toml::from_str::<File>(&read("policy-rules.toml")).unwrap().permissions;
    let repository = Repository { rules, links_out: Vec::new() };
    for line in read("policy.jsonl").lines() {
        let case: Case = serde_json::from_str(line).unwrap();
        let context = Context { sandboxed: case.sandbox != "none", autopilot: case.autopilot, ..repository.bare() };
        let decision = match decide(&run(&case.command), &context) {
            Decision::Allow { .. } => "allow",
            Decision::Ask(_) => "ask",
            Decision::Deny { .. } => "deny",
        };
        assert_eq!(decision, case.expect, "{line}");
    }
}
