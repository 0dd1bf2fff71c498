//! Runs scripts in a real shell. The tests here need nothing else, and those of each runner need that runner.

mod compiled;
mod formats;
mod javascript;
mod python;

use std::process::Command;

use tempfile::TempDir;

use super::script::TestScript;
use super::*;
use forgecrew_domain::test_report::cases::WantedTest;

struct Project {
    folder: TempDir,
    shell: &'static str,
    report_patterns: Vec<String>,
}

struct Ran {
    outcome: CommandOutcome,
    reading: Reading,
    is_selective: bool,
}

impl Project {
    fn new(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::Builder::new().prefix("a project ").tempdir().unwrap();
        std::fs::create_dir(folder.path().join(".git")).unwrap();
        for (path, text) in files {
            let path = folder.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        Self { folder, shell: "sh", report_patterns: Vec::new() }
    }

    fn run(&self, command: &str) -> Ran {
        self.run_only(command, &[])
    }

    fn run_only(&self, command: &str, only: &[WantedTest]) -> Ran {
        let TestScript { text, is_selective } = script(command, &self.report_patterns, only);
        let root = self.folder.path();
        let mut shell = Command::new(self.shell);
        shell.arg("-c").arg(format!("exec 2>&1\n{text}")).current_dir(root).env_remove("CARGO_TARGET_DIR");
        if let Some(python) = std::env::var_os("FORGECREW_TEST_PYTHON") {
            let folder = std::path::Path::new(&python).parent().unwrap().display();
            shell.env("PATH", format!("{folder}:{}", std::env::var("PATH").unwrap()));
        }
        let ended = shell.output().unwrap();
        let output = String::from_utf8_lossy(&ended.stdout).into_owned();
        println!("$ {command}\n{output}");
        let outcome =
            CommandOutcome { exit: Exit::Code(ended.status.code().unwrap()), output: output.into(), millis: 0 };
        let report_file = std::fs::read(root.join(REPORT_FILE)).ok();
        let reading = read(command, &self.report_patterns, &outcome, report_file.as_deref(), root.to_str().unwrap());
        Ran { outcome, reading, is_selective }
    }
}

impl Ran {
    fn shown(&self) -> Vec<String> {
        show(&self.reading)
    }

    fn cases(&self) -> &[TestCase] {
        match &self.reading {
            Reading::Named(report) => &report.cases,
            other => panic!("no report: {other:?}"),
        }
    }

    /// The names of the cases that it matches.
    fn matching(&self, wanted: &WantedTest) -> Vec<&str> {
        self.cases().iter().filter(|case| wanted.matches(case)).map(|case| case.name.as_str()).collect()
    }
}

/// A line for each case, by name, and a last one if the report is incomplete.
fn show(reading: &Reading) -> Vec<String> {
    let Reading::Named(report) = reading else {
        return vec![format!("{reading:?}")];
    };
    let mut cases = report.cases.clone();
    cases.sort_by(|one, other| one.name.cmp(&other.name));
    let line = |case: &TestCase| match case.status {
        Status::Failed(kind) => format!("{}: {kind:?}", case.name),
        status => format!("{}: {status:?}", case.name),
    };
    let mut lines: Vec<_> = cases.iter().map(line).collect();
    if !report.is_complete {
        lines.push("incomplete".to_owned());
    }
    lines
}

/// An empty part is left out.
fn wanted(file: &str, function: &str) -> WantedTest {
    let part = |text: &str| if text.is_empty() { None } else { Some(text.to_owned()) };
    WantedTest { file: part(file), function: part(function) }
}

#[test]
fn keeps_the_exit_code_and_the_output() {
    let ran = Project::new(&[]).run("echo \"it's\" # a comment\nset -e; (exit 7); echo never");
    assert_eq!((ran.outcome.exit, ran.outcome.output.as_str()), (Exit::Code(7), "it's\n"));
    assert_eq!(ran.reading, Reading::Unknown);
}

#[test]
fn reads_tap_from_a_script_that_runs_the_wanted_tests() {
    let suite = r#"printf '%s\n' "${CREW_TESTS:-all}" | sed 's/^/ok - /'; echo 1..2"#;
    let project = Project::new(&[("test.sh", suite)]);
    let only = [wanted("a.sh", "it's $(exit 1) `x`"), wanted("b c.sh", "")];
    assert_eq!(project.run_only("sh test.sh", &only).shown(), ["b c.sh: Passed", "it's $(exit 1) `x`: Passed"]);
    assert_eq!(project.run("sh test.sh").shown(), ["all: Passed", "incomplete"]);
}

#[test]
fn counts_only_report_files_that_this_run_has_written() {
    let report = |name: &str| format!("<testsuite name='s'><testcase name='{name}'/></testsuite>");
    let mut project = Project::new(&[("out/old.xml", &report("old")), ("out/new.xml", &report("stale"))]);
    project.report_patterns = vec!["out/**/*.xml".into()];
    let command = format!("echo \"{}\" > out/new.xml; mkdir out/a; echo '<a/>' > out/a/other.xml", report("new"));
    assert_eq!(project.run(&command).shown(), ["s.new: Passed"]);
    assert_eq!(project.run("echo 1..1; echo ok").reading, Reading::NoReportFile);
}

#[test]
fn finds_the_reports_of_maven_with_no_setting() {
    let folder = "core/target/surefire-reports";
    let maven =
        format!("echo '<testsuite><testcase classname=\"a.B\" name=\"c\"/></testsuite>' > {folder}/TEST-a.B.xml");
    let old = "<testsuite><testcase name='old'/></testsuite>";
    let project = Project::new(&[("mvnw", &maven), (&format!("{folder}/TEST-Old.xml"), old)]);
    assert_eq!(project.run("sh mvnw test").shown(), ["a.B.c: Passed"]);
}

#[test]
fn tells_a_missing_runner_from_a_missing_script() {
    let project = Project::new(&[("test.sh", "triple 3\n")]);
    let cannot_start = |program: &str| Reading::CannotStart { program: program.into() };
    assert_eq!(project.run("no-such-runner --all").reading, cannot_start("no-such-runner"));
    assert_eq!(project.run(".venv/bin/python -m pytest | cat").reading, cannot_start(".venv/bin/python"));
    assert_eq!(project.run("./check.sh").reading, Reading::Unknown);
    assert_eq!(project.run("sh check.sh").reading, Reading::Unknown);
    assert_eq!(project.run("sh test.sh").reading, Reading::Unknown);
}

#[test]
fn a_program_that_only_prints_like_a_runner_is_silent() {
    let project =
        Project::new(&[("bin/python3", "#!/bin/sh\necho 'Ran 2 tests in 0.001s'; echo OK; echo 1..1; echo ok\n")]);
    let ran = project.run("chmod +x bin/python3; PATH=bin:$PATH python3 -B -m unittest");
    assert_eq!(ran.reading, Reading::Silent { runner: "unittest".into() });
}

#[test]
fn too_many_wanted_names_give_way_to_their_files_and_then_to_all() {
    let long = "x".repeat(200);
    let in_one_file: Vec<_> = (0..500).map(|at| wanted("test_a.py", &format!("test_{long}_{at}"))).collect();
    let in_no_file: Vec<_> = in_one_file.iter().map(|it| WantedTest { file: None, ..it.clone() }).collect();
    let project = Project::new(&[]);
    for (only, expected) in [(in_one_file, "[test_a.py]\n"), (in_no_file, "[]\n")] {
        let ran = project.run_only(r#"echo "[$CREW_TESTS]""#, &only);
        assert_eq!((ran.outcome.output.as_str(), ran.is_selective), (expected, expected != "[]\n"));
    }
}
