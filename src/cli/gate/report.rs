//! What a run of the gates found, with no secret in it, for people and as JSON.

use anyhow::Result;
use serde_json::{Value, json};

use super::messages::TerminalReport;
use crate::cli::progress::coloured;
use crate::cli::{Exit, Installation, print, say, tell};
use forgecrew_crew::gating::checks;
use forgecrew_crew::gating::messages::{FindingOnALine, GateOfAFinding};
use forgecrew_crew::run::view::RunView;
use forgecrew_crew::{Render, Run};
use forgecrew_domain::check::{CheckName, Level};
use forgecrew_domain::gate::{Evidence, Finding};
use forgecrew_domain::outgoing::for_terminal;
use forgecrew_domain::run::RunStatus;
use forgecrew_domain::secrets::Scrubber;
use forgecrew_domain::text::plain;

pub(crate) struct Report {
    /// The run's view as JSON, with every secret scrubbed.
    pub facts: Value,
    /// This is sorted by check, and then in the registry's order.
    pub evidence: Vec<Evidence>,
    exit: Exit,
}

/// A finding as other tools show it.
pub(crate) struct ReportedFinding<'a> {
    pub evidence: &'a Evidence,
    pub finding: &'a Finding,
    pub level: Level,
    /// The rule has its gate's name in front.
    pub rule: String,
    pub message: String,
}

impl Report {
    pub(in crate::cli) fn of(run: &Run, installation: &Installation) -> Self {
        let passed = checks::have_passed(run);
        let touches_settings =
            run.candidate().is_some_and(|candidate| candidate.files.iter().any(|file| file.path.starts_with(".crew/")));
        let program = format!("forgecrew{}", installation.options);
        let mut facts = facts_of(&RunView::of(run), program, passed, touches_settings);
        scrub(&mut facts, &installation.scrubber);

        let mut evidence = plain(&CheckName::ALL.map(|name| checks::status(run, name).evidence).concat());
        scrub(&mut evidence, &installation.scrubber);
        let exit = if matches!(run.status(), RunStatus::Waiting | RunStatus::Running) {
            Exit::Waiting
        } else if passed {
            Exit::Done
        } else {
            Exit::Failed
        };
        Self { facts, evidence: serde_json::from_value(evidence).expect("scrubbing keeps its shape"), exit }
    }

    pub(crate) fn findings(&self) -> impl Iterator<Item = ReportedFinding<'_>> {
        self.evidence.iter().flat_map(|evidence| {
            evidence.findings.iter().map(move |finding| {
                let gate = GateOfAFinding { gate: &evidence.gate, kind: evidence.kind };
                ReportedFinding {
                    evidence,
                    finding,
                    level: evidence.level_of(finding),
                    rule: [&evidence.gate, &finding.rule].map(String::as_str).join("/").trim_end_matches('/').into(),
                    message: FindingOnALine { evidence: gate, finding }.render().to_string(),
                }
            })
        })
    }

    pub(crate) fn json(&self) -> Value {
        let facts = &self.facts;
        let checks = facts["checks"].as_array().into_iter().flatten();
        let checks: Vec<_> = checks.map(|it| json!({ "name": it["name"], "passed": it["passed"] == true })).collect();
        json!({
            "run": facts["run"],
            "status": facts["status"],
            "passed": facts["passed"],
            "commit": facts["head"]["commit"],
            "base": facts["base"]["commit"],
            "checks": checks,
            "gates": plain(&self.evidence),
            "delegations": facts["candidate"]["panel"]["delegations"],
            "cost_micros": facts["spent"],
            "origin": facts["ending"]["origin"],
            "reason": facts["ending"]["reason"],
            "question": facts["question"]["text"],
        })
    }

    pub(in crate::cli) fn show(&self, as_json: bool) -> Result<Exit> {
        let text = for_terminal(&TerminalReport(&self.facts).render());
        if as_json {
            tell(&text);
            // GitHub's runner would take `##[` for a command. The escape leaves the JSON's meaning as it is.
            print(self.json().to_string().replace("##[", r"#\u0023["))?;
        } else {
            text.lines().try_for_each(|line| say(&coloured(line).to_string()))?;
        }
        Ok(self.exit)
    }
}

/// Adds to the view what only the gate's templates read. Of the change, they get only its size.
fn facts_of(view: &RunView, program: String, passed: bool, touches_settings: bool) -> Value {
    let mut facts = plain(view);
    if let Some(change) = facts["change"].as_object_mut() {
        change.remove("diff");
        change["files"] = json!(change["files"].as_array().map(Vec::len));
        change.insert("touches_settings".into(), touches_settings.into());
    }
    facts["program"] = program.into();
    facts["passed"] = passed.into();
    facts
}

#[cfg(any(test, feature = "testing"))]
pub(super) fn sample_facts() -> &'static Value {
    use forgecrew_crew::render::samples::{Sample, leaked};

    let mut facts = facts_of(&RunView::sample(), "forgecrew".into(), true, true);
    // The sample is a fix, whereas the gates run as a review, which has a head and has ended.
    facts["head"] = json!({ "commit": "0123456789abcdef" });
    facts["status"] = json!(RunStatus::Done);
    leaked(facts)
}

fn scrub(value: &mut Value, scrubber: &Scrubber) {
    match value {
        Value::String(text) => *text = scrubber.all(text).into_owned(),
        Value::Array(items) => items.iter_mut().for_each(|item| scrub(item, scrubber)),
        Value::Object(fields) => fields.values_mut().for_each(|field| scrub(field, scrubber)),
        _ => {}
    }
}
