//! `[[projects]]`, flaky tests, and folders' own instructions.

use std::fs;

use serde_json::Value;
use tempfile::TempDir;

use super::quick_fix;
use crate::support::desk::Desk;
use crate::support::model::Script;
use crate::support::project::SHELL;
use crate::support::reply::{Reply, read, report_done, run, write};
use crate::support::util::holds;

/// Each project's test notes its name, and passes if its `value` is its `test`. `api` needs `core`.
struct Monorepo {
    desk: Desk,
    notes: TempDir,
}

impl Monorepo {
    async fn new(script: impl Into<Script>, more: &str) -> Self {
        let (notes, desk) = (TempDir::new().unwrap(), Desk::with(&[("README.md", "Hello\n")], script).await);
        let mut settings = format!("env.NOTES = {:?}\n", notes.path().join("ran"));
        for (name, needs) in [("core", "[]"), ("api", "'Core'"), ("web", "[]")] {
            desk.project.commit(&[(&format!("{name}/value.sh"), "1\n"), (&format!("{name}/tests/value.sh"), "1\n")]);
            let test = format!("echo {name} >> $NOTES; cmp {name}/value.sh {name}/tests/value.sh");
            settings +=
                &format!("[[projects]]\nname = '{name}'\npaths = './{name}/'\nneeds = {needs}\ntest = '{test}'\n");
        }
        desk.project.commit(&[(".crew/config.toml", &(settings + more)), ("web/src/api/core", "")]);
        Self { desk, notes }
    }

    fn ran(&self) -> String {
        fs::read_to_string(self.notes.path().join("ran"))
            .unwrap_or_default()
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
    }
}

fn set(project: &str, value: &str) -> Reply {
    write(&format!("{project}/value.sh"), value).and(write(&format!("{project}/tests/value.sh"), value))
}

async fn tests_evidence(desk: &Desk) -> Value {
    desk.bot.events("gate_finished").await.into_iter().rfind(|it| it["gate"] == "tests").unwrap()
}

#[tokio::test]
async fn a_change_to_one_project_runs_only_that_projects_tests() {
    let repo = Monorepo::new([set("web", "2\n"), report_done()], "").await;

    assert_eq!(repo.desk.fix().await["status"], "done");

    // On the change, on the base, and then without the change's code, for the proof.
    assert_eq!(repo.ran(), "web web web");
    let said = "Passed in a fresh checkout: `web`. Not run, as the change does not touch them: core, api.";
    holds(tests_evidence(&repo.desk).await["summary"].as_str().unwrap(), &[said]);
    holds(&repo.desk.model.requests()[0].text(), &["api (api; needs core): `echo api", "No tests have been run yet"]);
}

#[tokio::test]
async fn a_correction_runs_again_only_what_it_bears_on() {
    let first = set("core", "2\n").and(write("web/value.sh", "3\n"));
    let repo = Monorepo::new([first, report_done(), set("web", "3\n"), report_done()], "").await;

    assert_eq!(repo.desk.fix().await["status"], "done");

    let [change_and_base, second_try, corrected, probe] = ["core core api api web web", "web", "web", "core api web"];
    assert_eq!(repo.ran(), [change_and_base, second_try, corrected, probe].join(" "));
    holds(
        &repo.desk.results()[1],
        &["`echo web >> $NOTES; cmp web/value.sh web/tests/value.sh` failed with exit code 1."],
    );
    holds(
        tests_evidence(&repo.desk).await["summary"].as_str().unwrap(),
        &["`core` (unchanged since it passed), `api` (unch"],
    );
}

#[tokio::test]
async fn a_project_that_fails_on_the_base_too_is_put_to_a_person() {
    let repo = Monorepo::new([write("web/more", ""), report_done(), report_done()], "").await;
    repo.desk.project.commit(&[("web/value.sh", "0\n")]);

    repo.desk.run(&["--autopilot"]).await.says(3, &["It fails without the change too", "Approve to go on"]);
}

#[tokio::test]
async fn a_project_that_the_change_breaks_is_not_excused_by_another_that_was_broken() {
    let change = set("api", "2\n").and(write("web/value.sh", "2\n"));
    let repo = Monorepo::new([change, report_done(), report_done(), set("web", "2\n"), report_done()], "").await;
    repo.desk.project.commit(&[("api/value.sh", "0\n")]);

    assert_eq!(repo.desk.fix().await["status"], "done");

    assert!(!repo.desk.results().concat().contains("without the change too"));
}

#[tokio::test]
async fn a_file_of_no_project_is_for_the_repositorys_own_tests() {
    let desk = Desk::new(quick_fix()).await;
    let settings = "test = 'sh test.sh'\n[[projects]]\nname = 'web'\npaths = 'web/'\ntest = 'false'\n";
    desk.project.commit(&[(".crew/config.toml", settings), ("web/a", "")]);

    assert_eq!(desk.fix().await["status"], "done");

    let said = "Passed in a fresh checkout: `sh test.sh` (1 test). Not run, as the change does not touch them: web.";
    assert_eq!(tests_evidence(&desk).await["summary"], said);
}

#[tokio::test]
async fn a_change_that_no_tests_try_is_said_to_be_so() {
    let repo =
        Monorepo::new([write("cli/main.sh", "exit\n"), report_done()], "[[projects]]\nname = 'cli'\npaths = 'cli/'")
            .await;

    repo.desk.run(&["--autopilot"]).await;

    let log = repo.desk.bot.events("gate_finished").await;
    holds(&serde_json::json!(log).to_string(), &["No suite is for this part of the change: cli/main.sh."]);
}

#[tokio::test]
async fn a_project_has_its_own_time_limit_within_the_operators() {
    let slow =
        "[[projects]]\nname = 'slow'\npaths = 'slow'\ntest = 'test ! -f slow/x || sleep 100'\ntimeout_seconds = 1";
    let mut repo = Monorepo::new([write("slow/x", ""), report_done()], slow).await;
    repo.desk.fix().await;
    holds(&repo.desk.results()[1], &["sleep 100` timed out"]);

    repo.desk.project.commit(&[(".crew/config.toml", &slow.replace("seconds = 1", "seconds = 90"))]);
    repo.desk.bot.configure("limits.command_seconds = 60");
    holds(&repo.desk.run(&[]).await.stderr, &["project `slow` is above this installation's 60"]);
}

#[tokio::test]
async fn overlapping_paths_are_named_and_cost_no_model_call() {
    let repo = Monorepo::new([], "[[projects]]\nname = 'all'\npaths = '**/tests/**'").await;

    let output = repo.desk.run(&[]).await;

    holds(&output.stderr, &["the projects `api` and `all` overlap: both have `api/tests/value.sh`"]);
    assert!(output.code != Some(0) && repo.desk.model.requests().is_empty());
}

#[tokio::test]
async fn a_test_that_passes_at_the_second_try_is_reported_as_flaky() {
    let (desk, notes) = (Desk::new(quick_fix()).await, TempDir::new().unwrap());
    let once = format!(
        "if [ $(add 2 3) = 5 ] && mkdir {}/once 2>/dev/null; then echo 'not ok 1 - throws a six'; exit 1; fi\n",
        notes.path().display()
    );
    desk.project.commit(&[("test.sh", &SHELL[2].1.replace("echo 1..1\n", &format!("echo 1..1\n{once}")))]);

    assert_eq!(desk.fix().await["status"], "done");

    let evidence = tests_evidence(&desk).await;
    assert_eq!(evidence["outcome"], "warned");
    holds(&evidence.to_string(), &["Flaky: `sh test.sh` failed, and then passed", "`throws a six` failed once"]);
}

#[tokio::test]
async fn a_folders_instructions_are_told_once_to_whoever_works_there() {
    let script = [read("README.md"), read("web/src/api/core"), set("web", "2\n"), run("ls core"), report_done()];
    let Monorepo { desk, notes: _notes } = Monorepo::new(script, "").await;
    let texts = [
        ("web/AGENTS.md", "Use tabs."),
        ("web/src/agents.md", "No classes."),
        ("core/CLAUDE.md", "Keep it pure."),
        ("api/AGENTS.md", "Unseen."),
    ];
    desk.project.commit(&texts);

    assert_eq!(desk.fix().await["status"], "done");

    let requests = desk.model.requests();
    let told = |request: usize| texts.map(|(_, text)| requests[request].text().matches(text).count());
    assert_eq!([told(1), told(2), told(3), told(4)], [[0; 4], [1, 1, 0, 0], [1, 1, 0, 0], [1, 1, 1, 0]]);
    assert!(requests[5].is_review() && told(5) == [1, 0, 0, 0]);
}
