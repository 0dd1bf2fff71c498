//! `doctor --repo`, and what it tries: services, built images, and the settings' schema.

use std::fs;
use std::path::Path;
use std::process::Command;

use regex::Regex;
use serde_json::Value;

use super::quick_fix;
use crate::support::afar::containers_in;
use crate::support::bot::Output;
use crate::support::desk::Desk;
use crate::support::project::PYTHON;
use crate::support::util::{holds, required, unique};

impl Desk {
    async fn rehearse(&self) -> Output {
        self.bot.cli(&["doctor", "--repo", self.repo()]).await
    }

    /// On disk, and not committed.
    fn draft(&self, settings: &str) {
        fs::create_dir_all(self.project.path().join(".crew")).unwrap();
        fs::write(self.project.path().join(".crew/config.toml"), settings).unwrap();
    }
}

#[tokio::test]
#[ignore = "needs python3"]
async fn it_times_each_stage_and_prints_settings_that_mean_the_same() {
    let desk = Desk::with(PYTHON, []).await;
    desk.rehearse().await.says(1, &["✗ `python3 -m unittest` failed with exit code 1", "AssertionError: -1 != 5"]);

    desk.project.commit(&[("add.py", "def add(a, b):\n    return a + b\n")]);
    desk.draft("format = 'true'\r\nlint = 'echo add.py:1: no; false'\r\n\r\n[env]\r\nA = 1\r\n");
    let steady = |output: Output| Regex::new(r"\d+\.\d s").unwrap().replace_all(&output.stdout, "T").into_owned();
    let first = steady(desk.rehearse().await);
    insta::assert_snapshot!(first);

    desk.draft(first.split_once("as a run would take it\n").unwrap().1);
    assert_eq!(steady(desk.rehearse().await), first);
    assert!(desk.model.requests().is_empty() && desk.bot.runs().await.is_empty());
}

#[tokio::test]
async fn faults_in_the_settings_are_named_with_their_line() {
    let desk = Desk::new([]).await;
    let project = "[[projects]]\nname = 'a'\npaths = 'a'\n";
    for (settings, words) in [
        ("[projects.a]", "head each project with [[projects]]"),
        (&format!("{project}{project}"), "line 4: `projects` has two named `a`"),
        (&format!("{project}needs = 'aa'"), "has no `aa`, which `a` needs"),
        ("[services.db]\nimage = 'postgres:17'", "line 1: `services.db` needs a `port` or a `ready` command"),
        ("[services.db]\nimage = 'postgres'\nport = 1", "line 2: `services.db.image` has no tag"),
        ("[services.db]\nimage = 'a:1'\ncommand = 'b c'", "must be a list of words"),
        ("services.a = { image = 'a:1', port = 1 }\nservices.b = { image = 'a:1', port = 1 }", "has the port of `a`"),
        ("image = 'forgecrew.invalid/a:b'", "names an image that forgecrew has built"),
        ("[env]\nlint = 'false'", "move it above the first [table]"),
        ("image = 'sha256:ab'", "is an image's id"),
        ("env.https_proxy = 'a'", "is set by the sandbox itself"),
        ("env.'A;B' = 'a'", "is no variable's name"),
        ("style.commit = '{titel}'", "placeholders are among {type}"),
        ("style.branch = '../{run}'", "may have only letters"),
        ("lint = 'a'\n[gates.lint]\ncommand = 'b'", "line 2: `gates` has `lint`, which a `lint` makes too"),
        ("dockerfile = '../Dockerfile'", "must be a path within the repository"),
        ("dockerfile = 'Dockerfile'", "this installation builds no images"),
        ("services.db = { image = 'a:1', port = 1 }", "run only in Docker"),
    ] {
        desk.draft(settings);
        desk.rehearse().await.says(2, &[words]);
    }
}

/// The reader's complaint about an unknown key lists the keys that a table has.
#[tokio::test]
async fn the_schema_has_the_keys_that_are_read_and_takes_the_manuals_examples() {
    let desk = Desk::new([]).await;
    let schema: Value = serde_json::from_str(&desk.bot.cli(&["doctor", "--schema"]).await.stdout).unwrap();
    let mut tables = vec![(String::new(), &schema), ("[agents.developer]".into(), &schema["definitions"]["agent"])];
    tables.push(("[areas.qa]".into(), &schema["definitions"]["area"]));
    for (name, it) in schema["properties"].as_object().unwrap() {
        let places = [
            (format!("[{name}]"), it),
            (format!("[{name}.x]"), &it["additionalProperties"]),
            (format!("[[{name}]]"), &it["items"]),
        ];
        tables.extend(places.into_iter().filter(|(_, it)| it["properties"].is_object()));
    }
    assert!(tables.len() > 14);
    let quoted = Regex::new("`([a-z_]+)`").unwrap();
    for (heading, table) in tables {
        desk.draft(&format!("{heading}\nzzz = 1"));
        let complaint = desk.rehearse().await.stderr;

        let mut keys: Vec<_> =
            quoted.captures_iter(complaint.split_once("not a setting").unwrap().1).map(|it| it[1].to_owned()).collect();
        let mut known: Vec<_> = table["properties"].as_object().unwrap().keys().cloned().collect();
        keys.sort();
        known.sort();
        assert_eq!(keys, known, "{heading}");
    }

    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    compiler.add_resource("urn:config", schema).unwrap();
    let index = compiler.compile("urn:config", &mut schemas).unwrap();
    let is_valid =
        |text: &str| schemas.validate(&serde_json::json!(text.parse::<toml::Table>().unwrap()), index).is_ok();
    let pages = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs")).unwrap().flatten();
    let manual: String = pages.filter_map(|page| fs::read_to_string(page.path()).ok()).collect();
    let examples = manual
        .split("```toml\n")
        .filter(|it| it.starts_with("# .crew/config.toml"))
        .map(|it| it.split_once("```").unwrap().0);
    assert!(examples.inspect(|example| assert!(is_valid(example), "{example}")).count() > 5);
    assert!(!is_valid("[[projects]]\nname = 'a'") && !is_valid("style.sign_off = 'yes'"));
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn a_service_that_never_gets_ready_is_named_and_costs_no_model_call() {
    let (mut desk, image) = (Desk::new(quick_fix()).await, required("FORGECREW_TEST_IMAGE"));
    desk.bot.configure("sandbox.kind = 'auto'");
    for (service, words) in [
        (
            "command = ['sh', '-c', 'echo starting; sleep 99']\nport = 5432",
            ["after 3 seconds: nothing listens on port 5432", "starting"],
        ),
        (
            "command = ['sleep', 99]\nready = 'echo not yet >&2; exit 4'",
            ["fails with exit code 4 (not yet)", "It printed nothing"],
        ),
        (
            "command = ['sh', '-c', 'echo no password is set']\nport = 1",
            ["stopped before it was ready", "no password is set"],
        ),
    ] {
        let settings = format!(
            "test = 'sh test.sh'\nimage = '{image}'\n[services.db]\nimage = '{image}'\nready_seconds = 3\n{service}"
        );
        desk.project.commit(&[(".crew/config.toml", &settings)]);
        desk.run(&[]).await.says(1, &[&["origin infra", "The service `db`"][..], &words].concat());
        assert_eq!(containers_in(&desk.bot.data_dir()).await, [""; 0]);
    }
    assert!(desk.model.requests().is_empty());
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn a_dockerfile_is_built_once_for_the_files_that_it_is_given() {
    let (mut desk, image, word) = (Desk::new(quick_fix()).await, required("FORGECREW_TEST_IMAGE"), unique());
    desk.bot.configure("sandbox = { kind = 'auto', builds = true }");
    desk.project.commit(&[
        (
            ".crew/config.toml",
            &format!(
                "test = 'grep -x {word} /word && test ! -e /given/ignored -a -f /given/sub/ignored && sh test.sh'"
            ),
        ),
        (
            ".devcontainer/devcontainer.json",
            &format!(r#"{{ "build": {{ "dockerfile": "../ci/Image", "args": {{ "WORD": "{word}" }} }} }}"#),
        ),
        (
            "ci/Image",
            &format!(
                "FROM {image}\nARG WORD\nCOPY . /given\nRUN --mount=type=cache,target=/cache echo $WORD > /word\n"
            ),
        ),
        (".devcontainer/.dockerignore", "ignored\r\n"),
        (".devcontainer/ignored", ""),
        (".devcontainer/sub/ignored", ""),
    ]);
    let built = async |desk: &Desk| {
        desk.bot.events("prepared").await[0]["settings"]["environment"]["image"].as_str().unwrap().to_owned()
    };

    desk.run(&["--autopilot"]).await.says(0, &["sandbox docker (from ci/Image)"]);
    let first = built(&desk).await;
    desk.project.commit(&[("README", "")]);
    desk.run(&["--autopilot"]).await.says(0, &[]);
    assert_eq!(built(&desk).await, first);
    assert!(Command::new("docker").args(["rmi", &first]).output().unwrap().status.success());

    let calls = desk.model.requests().len();
    desk.project.commit(&[
        ("ci/Broken", &format!("FROM {image}\nRUN echo no such package; false")),
        (".crew/config.toml", "test = 'true'\ndockerfile = 'ci/Broken'"),
    ]);
    desk.run(&[]).await.says(1, &["origin infra", "`ci/Broken` could not be built", "no such package"]);
    assert_eq!(desk.model.requests().len(), calls);
}

#[tokio::test]
#[ignore = "needs the outside tools, PyPI, crates.io and bubblewrap"]
async fn slow_real_packages_are_set_up_and_tested_with_no_settings() {
    const PACKAGES: &str = "pypi click 8.1.7, pypi attrs 24.2.0, pypi packaging 24.1, pypi toolz 0.12.1, pypi jmespath 1.0.1, \
        crates itoa 1.0.11, crates smallvec 1.13.2, crates unicode-width 0.1.13, crates hex 0.4.3, crates indexmap 2.6.0";
    let mut failed = Vec::new();
    for package in PACKAGES.split(", ") {
        let mut desk = Desk::with(&[], []).await;
        for name in ["PIP_INDEX_URL", "SSL_CERT_FILE", "HTTPS_PROXY"] {
            std::env::var(name).iter().for_each(|value| desk.bot.env(name, value));
        }
        let mut unpack = Command::new(Path::new(&required("FORGECREW_TEST_SHARED")).join("tools/unpack-package"));
        assert!(unpack.args(package.split(' ')).arg(desk.repo()).current_dir("/").status().unwrap().success());
        desk.project.commit(&[]);
        // Some take longer than a test's patience.
        let output =
            desk.bot.command(&["doctor", "--repo", desk.repo(), "--sandbox", "bubblewrap"]).output().await.unwrap();
        let said = String::from_utf8_lossy(&output.stdout);
        println!("{package}\n{said}");
        match output.status.success() {
            true => holds(&said, &["` passes "]),
            false => failed.push(package),
        }
    }
    println!("failed: {failed:?}");
    assert!(failed.len() <= 2);
}
