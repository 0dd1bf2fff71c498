use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use forgecrew_domain::catalog::Figures;
use forgecrew_domain::money::Micros;
use forgecrew_domain::settings::{Limits, Rules};
use secrecy::ExposeSecret;

const OPERATOR: &str = r#"
model = "local/coder"
max_budget_usd = 20
workers = 4

[providers.local]
kind = "openai"
base_url = "http://127.0.0.1:8000/v1/"
api_key_env = "LOCAL_KEY"
[providers.local.models.coder]
input_usd_per_mtok = 3
output_usd_per_mtok = 15.5
context_tokens = 128_000

[providers.tape]
kind = "replay"
file = "replies.jsonl"

[forges.work]
kind = "gitea"
url = "http://127.0.0.1:3000"
token_env = "WORK_TOKEN"
webhook_secret_env = "WORK_SECRET"

[sandbox]
kind = "docker"
cpus = 8

[limits]
retry_seconds = [1, 2]
"#;

const REPOSITORY: &str = r#"
test = """
make
make check
"""
setup = ["pip install -e ."]
image = "python:3.12-slim"
autonomy = "autopilot"
budget_usd = 5.5
[permissions]
allow = ["cargo test"]
deny = "curl"
"#;

fn operator(text: &str) -> Result<Config, ConfigError> {
    Config::parse(text, Path::new("etc/f.toml"))
}

fn repository(text: &str) -> Result<RepoConfig, ConfigError> {
    RepoConfig::parse(text, "c.toml")
}

fn service(config: &Config, name: &str) -> Service {
    match &config.providers[name] {
        ProviderConfig::Service(service) => (**service).clone(),
        other => panic!("{other:?}"),
    }
}

#[track_caller]
fn check<T: std::fmt::Debug>(result: Result<T, ConfigError>, expected: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(expected), "{message:?} lacks {expected:?}");
}

#[test]
fn the_operators_file_is_read() {
    let config = operator(OPERATOR).unwrap();
    assert_eq!(config.models.model.as_deref(), Some("local/coder"));
    assert_eq!((config.max_budget, config.workers, config.lease_seconds), (Some(Micros(20_000_000)), 4, 30));
    let local = service(&config, "local");
    assert_eq!((local.base_url.as_str(), local.timeout_seconds), ("http://127.0.0.1:8000/v1", 300));
    let coder = Figures {
        input: Some(Micros(3_000_000)),
        output: Some(Micros(15_500_000)),
        context_tokens: Some(128_000),
        ..Figures::default()
    };
    assert_eq!(local.models["coder"].figures, coder);
    assert_eq!(config.providers["tape"], ProviderConfig::Replay { file: "etc/replies.jsonl".into() });
    assert_eq!(config.forges["work"].url, "http://127.0.0.1:3000");
    assert_eq!(
        config.sandbox,
        SandboxConfig {
            kind: SandboxKind::Docker,
            resources: forgecrew_domain::environment::Resources { millicpus: 8000, ..Default::default() },
            ..SandboxConfig::default()
        }
    );
    assert_eq!(config.limits, Limits { retry_seconds: vec![1, 2], ..Limits::default() });
}

#[test]
fn the_repositorys_file_is_read() {
    let expected = RepoConfig {
        promotes_stories: false,
        delivers_by_task: false,
        test: Some("make\nmake check".into()),
        setup: Some(vec!["pip install -e .".into()]),
        image: Some("python:3.12-slim".into()),
        autopilot: true,
        budget: Some(Micros(5_500_000)),
        rules: Rules { allow: vec!["cargo test".into()], ask: vec![], deny: vec!["curl".into()] },
        ..RepoConfig::default()
    };
    assert_eq!(repository(REPOSITORY), Ok(expected));
    assert_eq!(repository(""), Ok(RepoConfig::default()));
    assert_eq!(repository("setup = 'make deps'").unwrap().setup, Some(vec!["make deps".into()]));
    assert_eq!(repository("setup = []").unwrap().setup, Some(vec![]));
    assert_eq!(repository("budget_usd = 5").unwrap().budget, Some(DEFAULT_BUDGET));
}

#[test]
fn the_detected_build_goes_with_the_detected_setup() {
    let detected = Detected { build: vec!["detected".into()], ..Detected::default() };
    let project = "[[projects]]\nname = 'api'\npaths = 'api'\nbuild = ['make api', 'make client']";
    for (settings, has_planned_setup, expected) in [
        ("", false, &["detected"][..]),
        ("test = 'make check'", false, &["detected"]),
        ("", true, &[]),
        ("setup = 'make deps'", false, &[]),
        ("setup = []", false, &[]),
        ("build = []", false, &[]),
        ("build = 'make'", false, &["make"]),
        ("setup = 'make deps'\nbuild = 'make'", true, &["make"]),
        (&format!("build = 'make'\n{project}"), false, &["make", "make api", "make client"]),
    ] {
        let build = repository(settings).unwrap().build_with(has_planned_setup, &detected);
        let commands: Vec<&str> = build.iter().map(|command| command.as_str()).collect();
        assert_eq!(commands, expected, "{settings}");
    }
}

#[test]
fn test_reports_are_inside_the_repository() {
    assert_eq!(repository("test_report = './out/*.xml'").unwrap().test_report, ["out/*.xml"]);
    let project = "[[projects]]\nname = 'api'\npaths = 'api'\n";
    let config = repository(&format!("{project}test_report = ['api/**/*.trx', 'a..b.tap']")).unwrap();
    assert_eq!(config.projects()[0].test_report, ["api/**/*.trx", "a..b.tap"]);

    for outside in ["/tmp/report.xml", "~/report.xml", "../report.xml", "out/../../*.xml"] {
        check(repository(&format!("test_report = '{outside}'")), "line 1: `test_report` must stay inside");
        check(repository(&format!("{project}test_report = ['{outside}']")), "`projects.test_report` must stay inside");
    }
    for no_file in [".", "./", ".//tmp/report.xml", "!report.xml"] {
        check(repository(&format!("test_report = '{no_file}'")), "must name the report files");
    }
}

#[test]
fn a_file_saved_on_windows_and_typed_in_capitals_reads_the_same() {
    let saved = |text: &str| {
        let capitals = |text: String, word: &str| text.replace(word, &word.to_uppercase());
        let text = ["openai", "replay", "gitea", "docker", "autopilot"].into_iter().fold(text.into(), capitals);
        format!("\u{feff}\r\n\r\n{}", text.replace('\n', "\r\n"))
    };
    assert_eq!(format!("{:?}", operator(&saved(OPERATOR))), format!("{:?}", operator(OPERATOR)));
    assert_eq!(repository(&saved(REPOSITORY)), repository(REPOSITORY));
    check(repository(&saved("tset = 'x'")), "c.toml, line 3: `tset` is not a setting; did you mean `test`?");
}

#[test]
fn the_operators_mistakes_are_named_with_their_line() {
    for (from, to, expected) in [
        ("workers", "wrokers", "etc/f.toml, line 4: `wrokers` is not a setting; did you mean `workers`?"),
        ("workers = 4", "Workers = 4", "did you mean `workers`?"),
        ("workers = 4", "workers = '4'", "line 4: `workers` must be a whole number, not text in quotes"),
        ("workers = 4", "workers = 0", "`workers` must be from 1 to 256"),
        ("workers = 4", "workers = -1", "`workers` must be from 1 to 256"),
        ("workers = 4", "workers = 4\nworkers = 5", "line 5: this is not valid TOML: duplicate key"),
        ("workers = 4", "database = 'mysql://db'", "must start with postgres://"),
        ("workers = 4", "database = 'postgres://u:a/b@db/x'", "percent-encode"),
        ("local/coder", "coder", "line 2: `model` must have the form PROVIDER/NAME"),
        ("= 20", "= nan", "`max_budget_usd` must be from 0 to"),
        ("\"openai\"", "'opnai'", "did you mean `openai`?"),
        ("\"openai\"", "'olama'", "`ollama`"),
        ("kind = \"openai\"", "", "line 6: `providers.local` has no `kind`"),
        ("api_key_env", "api_key", "did you mean `api_key_env`?"),
        ("LOCAL_KEY", "$LOCAL_KEY", "must be the name of an environment variable"),
        ("http://127.0.0.1:8000", "localhost:8000", "`providers.local.base_url` must be an address that starts"),
        ("models.coder]", "models.coder-2.5]", "put a name with a dot in quotes"),
        ("mtok = 3", "mtok = 1e-9", "must be 0 or at least"),
        ("file = ", "base_url = ", "`providers.tape.base_url` is not a setting"),
        ("\"gitea\"", "'GitHub'\napp_id = 1", "has both `token_env` and an App's keys"),
        ("\"gitea\"", "'gitlab'\napp_id = 1", "is no GitHub"),
        ("\"gitea\"", "'github'\napp_id = 'Iv1.abc'", "not the Client ID"),
        ("\"gitea\"", "'gitea'\nallow = ['https://example.test/acme']", "must be an owner such as `acme`"),
        ("\"gitea\"", "'gitea'\npoll_seconds = 0", "`forges.work.poll_seconds` must be from 1"),
        ("forges.work", "forges.local", "choose another"),
        ("forges.work", "forges.'a/b'", "needs a name made of"),
        ("forges.work", "forges", "is in a table with no name"),
        ("token_env = \"WORK_TOKEN\"", "", "`forges.work` has no `token_env`"),
        ("\"docker\"", "'broker'", "line 26: `sandbox.kind` needs a [broker] table"),
        ("cpus = 8", "cpus = 8\nmax_cpus = 4", "`sandbox.cpus` must be from 0.01 to 4"),
        ("cpus = 8", "private_hosts = ['https://a.test/simple']", "`sandbox.private_hosts` must be a host such as"),
        ("\"docker\"", "'dokcer'", "did you mean `docker`?"),
        ("cpus = 8", "cpus = 8.5", "`sandbox.cpus` must be from 0.01 to 8"),
        ("cpus = 8", "memory_mib = 16385", "to 16384"),
        ("cpus = 8", "processes = 4097", "to 4096"),
        ("cpus = 8", "database = 'x'", "a top-level setting goes above the first [table]"),
        ("[1, 2]", "[1,\n0]", "line 31: `limits.retry_seconds` must be from 1"),
        ("retry_seconds = [1, 2]", "iterations = 0", "`limits.iterations` must be from 1"),
    ] {
        assert!(OPERATOR.contains(from), "{from}");
        check(operator(&OPERATOR.replacen(from, to, 1)), expected);
    }
}

#[test]
fn a_repositorys_mistakes_are_never_defaults() {
    check(repository("[permission]\ndeny = ['curl']"), "line 1: `permission` is not a setting; did you mean");
    check(repository("[permissions]\ndeny = [1]"), "line 2: `permissions.deny` must be text in quotes, not a number");
    check(repository("[permissions]\nallow = ['']"), "is empty");
    check(repository("[permissions]\ndeny = [\n'curl *']"), "line 3: `permissions.deny`: the rule \"curl *\" holds");
    check(repository(&format!("permissions.ask = 'KEY={} curl'", "a1".repeat(10))), "the rule here does not start");
    check(repository("autonomy = 'auto'"), "did you mean `autopilot`?");
    check(repository("budget_usd = '$5'"), "`budget_usd` must be a number");
    check(repository("budget_usd = -1"), "must be from 0");
    check(repository("test = cargo test"), "line 1: this is not valid TOML");
    check(repository("image = '--privileged'"), "must name a container image");
    check(repository("image = 'python'"), "`image` has no tag");
    check(repository("image = 'python:latest'"), "`image` has the tag `latest`");
    check(repository("environment.memory_mib = 16385"), "`environment.memory_mib` must be from 16 to 16384");
    check(repository("environment.network = 'host'"), "must be one of `none`, `egress`");
    check(repository("environment.job = '../x.yml'"), "must be a workflow's file name");
    check(repository("t\0e\0s\0t\0"), "save it as UTF-8");
    check(repository(&"#\n".repeat(200_000)), "c.toml is larger than 256 KiB");
    check(repository(&format!("test = {}", "[".repeat(100_000))), "not valid TOML");
}

#[test]
fn a_secret_pasted_in_any_place_is_not_repeated() {
    let core = "a1B2".repeat(10);
    let no_env = |_: &str| None;
    for pasted in [core.clone(), format!("sk-{core}"), format!("https://u:{core}@host/"), format!("x://u:{core}@h")] {
        for line in OPERATOR.lines().filter(|line| line.contains(" = ")) {
            let key = line.split(' ').next().unwrap();
            for typed in [format!("{key} = '{pasted}'"), format!("{key} = {pasted}"), format!("'{pasted}' = 1")] {
                let errors = match operator(&OPERATOR.replace(line, &typed)) {
                    Err(error) => vec![Some(error)],
                    Ok(config) => {
                        let forge = &config.forges["work"];
                        let key = service(&config, "local").api_key(&no_env).err();
                        vec![forge.credentials(&no_env).err(), forge.webhook_secret(&no_env).err(), key]
                    }
                };
                assert!(!format!("{errors:?}").contains(&core), "{errors:?}");
            }
        }
    }
}

#[test]
fn a_vendors_key_is_implied_only_for_the_vendors_address() {
    let variable = |settings: &str| {
        let config = operator(&format!("[providers.openai]\n{settings}")).unwrap();
        service(&config, "openai").api_key_env
    };
    assert_eq!(variable("").as_deref(), Some("OPENAI_API_KEY"));
    assert_eq!(variable("base_url = 'https://api.openai.com/v1/'").as_deref(), Some("OPENAI_API_KEY"));
    assert_eq!(variable("base_url = 'https://api.openai.com.example/v1'"), None);
    assert_eq!(variable("base_url = 'http://127.0.0.1:8000/v1'"), None);
}

#[test]
fn secrets_are_those_named_and_those_implied() {
    let password = ["p%40", "ss"].concat();
    let config = operator(&format!("database = 'postgres://bot:{password}@db/crew'\n{OPERATOR}")).unwrap();
    let env = |name: &str| match name {
        "OPENAI_API_KEY" => Some(" ".into()),
        "ANTHROPIC_API_KEY" | "LOCAL_KEY" | "WORK_SECRET" | "WORK_TOKEN" => {
            Some(format!("{}\r\n", name.to_lowercase()))
        }
        _ => None,
    };
    let secrets = config.secrets(&env);
    let secrets: Vec<&str> = secrets.iter().map(ExposeSecret::expose_secret).collect();
    assert_eq!(secrets, ["anthropic_api_key", "local_key", &password, "p@ss", "work_secret", "work_token"]);
    assert!(!format!("{config:?}").contains(&password));
    check(config.forges["work"].credentials(&|_| None), "the environment variable WORK_TOKEN is not set");
}

#[test]
fn a_file_that_cannot_be_used_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("f.toml");
    check(Config::load(Some(&file)), "cannot read");
    check(Config::load(Some(folder.path())), "cannot read");
    std::fs::write(&file, b"# caf\xe9").unwrap();
    check(Config::load(Some(&file)), "f.toml is not UTF-8 text");
    std::fs::write(&file, "\n".repeat(reader::MAX_BYTES + 1)).unwrap();
    check(Config::load(Some(&file)), "f.toml is larger than 256 KiB");
    std::fs::write(&file, "workers = 3").unwrap();
    assert_eq!(Config::load(Some(&file)).unwrap().workers, 3);
}

#[test]
fn the_examples_in_the_reference_are_valid() {
    let manual = forgecrew_testkit::reference::manual();
    let examples: Vec<_> = manual
        .split("```toml\n")
        .skip(1)
        .filter(|it| it.starts_with("# forgecrew.toml") || it.starts_with("# .crew/config"))
        .collect();
    assert!(examples.len() >= 10);
    for example in examples.iter().map(|rest| rest.split("```").next().unwrap()) {
        let error = if example.starts_with("# .crew/") { repository(example).err() } else { operator(example).err() };
        assert_eq!(error, None);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_slip_of_the_hand_is_accepted_or_has_a_line(at in 0..OPERATOR.len(), typed in "[\\[\\]\"'=.#\n é0-]{1,3}") {
        if let Err(error) = operator(&format!("{}{typed}{}", &OPERATOR[..at], &OPERATOR[at + 1..])) {
            prop_assert!(error.to_string().starts_with("etc/f.toml, line "), "{error}");
        }
    }
}
