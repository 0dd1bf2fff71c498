//! What a run's gates show as checks on the forge.

use serde_json::json;

use super::templates::render;
use super::{Candidate, Run, context, view};
use crate::domain::check::{CheckState, Level, LineRemark, Report};
use crate::domain::event::Gate;
use crate::domain::run::Kind;

pub const GATES: [Gate; 2] = [Gate::Qa, Gate::Security];

/// `None` before there is a commit. A gate that could not run has not passed.
pub fn report(run: &Run, gate: Gate) -> Option<Report> {
    let candidate = run.candidate.as_ref();
    let commit =
        candidate.map(|candidate| &candidate.commit).or(run.start.task.head.as_ref().map(|head| &head.commit))?;
    let verdict = run.verdict(gate);
    let state = match verdict {
        Some((true, _)) if gate == Gate::Qa && candidate.is_some_and(|it| it.tests_waived) => CheckState::Failed,
        Some((true, _)) => CheckState::Passed,
        None if run.ending.is_none() => CheckState::Running,
        _ => CheckState::Failed,
    };
    let mut facts = view::of(run);
    facts["gate"] =
        json!({ "name": gate, "state": state, "passed": verdict.map(|it| it.0), "words": verdict.and_then(|it| it.1) });
    Some(Report {
        gate,
        commit: commit.clone(),
        key: format!("{}:{}", run.start.run, if run.start.kind == Kind::Review { run.retries } else { 0 }),
        state,
        summary: render("gates#check", &facts),
        details: render("comments/check", &facts),
        remarks: candidate.filter(|_| verdict.is_some()).map(|candidate| remarks(gate, candidate)).unwrap_or_default(),
    })
}

fn remarks(gate: Gate, candidate: &Candidate) -> Vec<LineRemark> {
    let remark =
        |path: &str, line, level, name, facts| LineRemark { path: path.into(), line, level, text: render(name, facts) };
    match gate {
        Gate::Qa => {
            let paths = context::test_configuration(candidate).into_iter();
            paths.map(|path| remark(path, 1, Level::Warning, "gates#steers_tests", json!({}))).collect()
        }
        Gate::Security => {
            let findings = candidate.findings.iter().flatten();
            findings.map(|it| remark(&it.path, it.line, Level::Failure, "gates#secret_here", json!(it))).collect()
        }
    }
}
