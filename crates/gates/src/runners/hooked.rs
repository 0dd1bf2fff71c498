//! Reads the JSON lines that our hooks write from within pytest, unittest, `node --test`, jest, mocha, ExUnit and
//! Ruby's runners.

use std::collections::HashMap;

use serde::Deserialize;

use super::reasons::failed_with;
use super::worse;
use forgecrew_domain::outgoing::for_terminal;
use forgecrew_domain::test_report::cases::{FailureKind, Report, Status, TestCase};

#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
enum HookEvent {
    Start { runner: String },
    Case(CaseEvent),
    End { is_complete: bool },
}

#[derive(Deserialize)]
struct CaseEvent {
    name: String,
    function: String,
    file: Option<String>,
    status: Progress,
    reason: String,
    /// This is another test than an earlier one of that name, and not a further result of the same.
    #[serde(default)]
    is_new: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Progress {
    Running,
    Passed,
    Skipped,
    Failed,
    NotLoaded,
}

/// Returns the runner's name, and its report.
pub(crate) fn read(text: &str) -> (String, Report) {
    let mut runner = String::new();
    let mut is_complete = false;
    let mut tests: Vec<(CaseEvent, Option<Status>)> = Vec::new();
    let mut index_by_name: HashMap<String, usize> = HashMap::new();
    let mut failures: HashMap<String, usize> = HashMap::new();
    for event in text.lines().filter_map(|line| serde_json::from_str(line).ok()) {
        match event {
            HookEvent::Start { runner: name } => runner = name,
            HookEvent::End { is_complete: has_tried_all } => is_complete = has_tried_all,
            HookEvent::Case(case) => {
                let status = match case.status {
                    Progress::Running => None,
                    Progress::Passed => Some(Status::Passed),
                    Progress::Skipped => Some(Status::Skipped),
                    Progress::Failed => Some(failed_with(&for_terminal(&case.reason))),
                    Progress::NotLoaded => Some(Status::Failed(FailureKind::NotLoaded)),
                };
                if matches!(case.status, Progress::Failed) && !case.is_new {
                    *failures.entry(case.name.clone()).or_default() += 1;
                }
                match index_by_name.get(&case.name) {
                    Some(&index) if !case.is_new => {
                        tests[index].1 = tests[index].1.into_iter().chain(status).reduce(worse);
                    }
                    _ => {
                        index_by_name.insert(case.name.clone(), tests.len());
                        tests.push((case, status));
                    }
                }
            }
        }
    }
    // A test without a result has taken the runner down with it.
    let unfinished = if is_complete { Status::Skipped } else { Status::Failed(FailureKind::Behaviour) };
    let cases = tests.into_iter().map(|(case, status)| TestCase {
        failed_parts: failures.get(&case.name).copied().unwrap_or_default(),
        name: case.name,
        function: case.function,
        file: case.file,
        status: status.unwrap_or(unfinished),
    });
    (runner, Report { cases: cases.collect(), is_complete })
}
