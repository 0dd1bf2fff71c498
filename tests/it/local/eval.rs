//! `forgecrew eval`.

use std::fs;
use std::path::Path;
use std::process::Stdio;

use axum::routing::get;
use insta::assert_snapshot;
use regex::Regex;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::mend;
use crate::support::bot::{Output, signal};
use crate::support::desk::Desk;
use crate::support::model::Script;
use crate::support::project::{Project, SHELL};
use crate::support::reply::{Hold, ask_user, edit, http_error, report_blocked, report_done, run, verdict, write};
use crate::support::util::{holds, required, serve};

impl Desk {
    async fn eval(&self, tasks: &str, options: &[&str]) -> Output {
        fs::write(self.bot.config_file().with_file_name("tasks.json"), tasks).unwrap();
        self.bot.cli(&[&["eval", "tasks.json", "--no-verdicts"], options].concat()).await
    }
}

fn outcomes(output: &Output) -> Vec<String> {
    output.json_lines().iter().filter_map(|line| line["outcome"].as_str().map(Into::into)).collect()
}

#[tokio::test]
async fn a_task_passes_only_by_its_hidden_check() {
    let script = Script::from_fn(|request| match (request.text(), request.turn()) {
        _ if request.is_review() => verdict("approved", "Fine."),
        (text, _) if text.contains("no key") => http_error(401, "no"),
        (text, 0) if text.contains("by a trick") => edit("add.sh", "$((a - b))", "5").and(report_done()),
        (_, 0) => ask_user("Which way?"),
        _ => mend().and(report_done()),
    });
    let (desk, package) = (Desk::new(script).await, Project::new(&SHELL[1..]));
    package.git(&["archive", "--prefix=add-1.0/", "--output=add.tar.gz", "HEAD"]);
    let archive = fs::read(package.path().join("add.tar.gz")).unwrap();
    let index = json!({ "files": [{ "filename": "add-1.0.tar.gz", "url": "../../crates/add/add-1.0.crate" }] });
    let routes = axum::Router::new().route("/simple/add/", get(async move || index.to_string()));
    let url = serve(routes.route("/crates/add/add-1.0.crate", get(async move || archive))).await;
    let sources = ["--pypi-url", &format!("{url}/simple"), "--crates-url", &format!("{url}/crates")];

    let check = ". ./add.sh; [ $(add 40 2) = 42 ]";
    let task = |id: &str, registry, version, check| json!({ "id": id, "title": format!("Mend add() {id}"), "registry": registry, "package": "add", "version": version, "test": "sh test.sh", "check": check });
    let tasks = json!([
        task("well", "pypi", "1.0", check),
        task("by a trick", "crates", "1.0", check),
        task("with no key", "pypi", "1.0", check),
        task("unreleased", "pypi", "2.0", check),
        task("vacuous", "crates", "1.0", "true"),
        task("broken", "crates", "1.0", "no-such-runner"),
    ]);
    let tasks = format!("\u{feff}{tasks:#}").replace('\n', "\r\n");
    let output = desk.eval(&tasks, &sources).await;
    output.says(1, &[]);
    assert_snapshot!(Regex::new(r"\d+ s\b|run \w{8}\b|127\.0\.0\.1:\d+").unwrap().replace_all(&output.stdout, "…"));
    assert!(desk.model.requests().iter().all(|request| !request.text().contains("40 2")));
    let two = async |floor| {
        desk.eval(&tasks, &[&sources[..], &["--only", "well,by a trick", "--json", "--floor", floor]].concat()).await
    };
    let (held, missed) = (two("50").await, two("51").await);
    assert_eq!(
        (held.code, missed.code, &held.last_json()["tasks"]["cost_micros"]),
        (Some(0), Some(1), &json!(5 * 4500))
    );
    assert_eq!(fs::read_dir(desk.bot.data_dir().join("eval")).unwrap().count(), 0);
    assert_eq!(desk.bot.cli(&["report", "--json"]).await.last_json()["funnel"]["started"], 0);

    desk.eval("[{", &[]).await.says(2, &["neither a JSON list nor JSON Lines"]);
    desk.eval("[{\"id\": \"a\"}]", &[]).await.says(2, &["task 1", "registry"]);
    desk.eval(&tasks, &["--only", "wel"]).await.says(2, &["no task or verdict `wel`"]);
}

#[tokio::test]
async fn an_instance_of_swe_bench_is_judged_by_the_tests_that_it_names() {
    let runner = "for t in ${@:-old}; do sh tests/$t.sh || exit 1; done; echo '1 passed'\n";
    let project = Project::new(&[SHELL[1], ("test.sh", runner), ("tests/old.sh", ". ./add.sh; [ $(add 2 0) = 2 ]\n")]);
    let base = project.git(&["rev-parse", "HEAD"]);
    project.commit(&[("tests/t.Sum.adds.sh", ". ./add.sh; [ $(add 40 2) = 42 ]\n"), ("tests/unnamed.sh", "false\n")]);
    let (folder, name) =
        (project.path().parent().unwrap().to_str().unwrap(), project.path().file_name().unwrap().to_str().unwrap());
    fs::write(project.path().join("add.sh"), SHELL[1].1.replace("a - b", "b + a")).unwrap();
    let patch = project.git(&["diff"]);
    let instance = json!({
        "instance_id": "add-1", "repo": name, "base_commit": base, "problem_statement": "add() subtracts", "patch": patch,
        "test_patch": project.git(&["diff", "HEAD~", "HEAD"]), "FAIL_TO_PASS": "[\"adds (t.Sum)\"]", "PASS_TO_PASS": ["old"],
    });
    for (work, outcome) in [(mend(), "passed"), (edit("add.sh", "a - b", "a - b - b"), "failed")] {
        let desk = Desk::new([
            run("git log --stat; ls tests").and(work).and(write("tests/old.sh", ". ./add.sh; [ $(add 1 1) != 0 ]")),
            report_done(),
        ])
        .await;
        let output =
            desk.eval(&format!("{instance}\n\n"), &["--git-url", folder, "--test", "sh test.sh", "--json"]).await;
        assert_eq!(outcomes(&output), [outcome]);
        assert!(desk.model.requests().iter().all(|request| !request.text().contains("t.Sum")));
        let output =
            desk.eval(&instance.to_string(), &["--git-url", folder, "--test", "no-such-runner", "--json"]).await;
        output.says(1, &["not_judged", "even with the real fix"]);
    }
}

#[tokio::test]
async fn tasks_come_from_the_fixes_of_the_history_whose_tests_tell() {
    let desk = Desk::new([run("git log --patch").and(mend()), report_done()]).await;
    let history =
        async || desk.bot.cli(&["eval", "--from-history", "1", "--repo", desk.repo(), "--no-verdicts", "--json"]).await;
    history().await.says(2, &["No recent commit"]);
    for (message, files) in [
        (
            "Fix add(), which subtracts",
            &[
                ("add.sh", "add() { echo $(($2 + $1)); }\n"),
                ("test.sh", ". ./add.sh; echo 1..1; [ $(add 40 2) = 42 ] && echo 'ok 1 - adds'\n"),
            ][..],
        ),
        ("Add a feature", &[("more.sh", "true\n"), ("tests/more.sh", "true\n")]),
        ("Fix a comment", &[("more.sh", "true # yes\n"), ("tests/more.sh", "true # yes\n")]),
        ("Fix a typo", &[("README.md", "Adds.\n")]),
    ] {
        desk.project.commit(files);
        desk.project.git(&["commit", "--amend", "--message", message]);
    }
    let output = history().await;
    assert_eq!((output.code, outcomes(&output)), (Some(0), vec!["skipped".into(), "passed".into()]));
    assert!(
        desk.model.requests().iter().all(|request| !request.text().contains("$2 + $1")) && desk.branches().is_empty()
    );
}

#[tokio::test]
async fn a_reviewer_that_approves_everything_gets_half_of_the_built_in_verdicts() {
    let desk = Desk::new(Script::from_fn(|_| verdict("approved", "Fine."))).await;
    let output = desk.bot.cli(&["eval", "--json"]).await;
    assert_eq!(
        (output.code, outcomes(&output)),
        (Some(1), ["passed", "failed"].repeat(5).into_iter().map(Into::into).collect())
    );
    assert_eq!([&output.last_json()["verdicts"]["percent"], &output.last_json()["tasks"]], [&json!(50), &Value::Null]);
}

#[tokio::test]
async fn ctrl_c_stops_the_trial_at_hand_and_leaves_nothing_running() {
    let hold = Hold::default();
    let held = hold.clone();
    let desk = Desk::new(Script::from_fn(move |_| verdict("approved", "Fine.").held(&held))).await;
    let eval = desk.bot.command(&["eval", "--json"]).stdout(Stdio::piped()).spawn().unwrap();
    hold.reached().await;
    signal(&eval, Signal::INT);
    let stdout = String::from_utf8(eval.wait_with_output().await.unwrap().stdout).unwrap();
    holds(&stdout, &["\"outcome\":\"not_judged\"", "\"interrupted\":true"]);
    assert_eq!(desk.bot.runs().await.iter().map(|run| &run["status"]).collect::<Vec<_>>(), ["blocked"]);
    let spent = desk.bot.cli(&["report", "spend", "--json"]).await.last_json();
    assert_eq!([&spent["repository"], &spent["reserved_micros"]], [&json!("eval"), &json!(0)]);
}

#[tokio::test]
#[ignore = "needs the outside cases, PyPI, crates.io and bubblewrap"]
async fn slow_each_real_task_is_fetched_and_fails_its_check_at_first() {
    let mut desk = Desk::new([report_blocked("I will not try.")]).await;
    for name in ["PIP_CERT", "PIP_INDEX_URL", "SSL_CERT_FILE", "CARGO_HTTP_CAINFO", "HTTPS_PROXY", "RUSTUP_HOME"] {
        std::env::var(name).iter().for_each(|value| desk.bot.env(name, value));
    }
    let file = Path::new(&required("FORGECREW_TEST_SHARED")).join("cases/real-tasks.json");
    let arguments = ["eval", file.to_str().unwrap(), "--no-verdicts", "--json", "--sandbox", "bubblewrap"];
    let stdout = String::from_utf8(desk.bot.command(&arguments).output().await.unwrap().stdout).unwrap();
    let total: Value = serde_json::from_str(stdout.lines().last().unwrap()).unwrap();
    assert!(
        total["tasks"]["judged"].as_u64() >= Some(4)
            && total["tasks"]["not_judged"] == 0
            && total["tasks"]["passed"] == 0,
        "{stdout}"
    );
}
