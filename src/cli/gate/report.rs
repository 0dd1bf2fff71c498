//! What a run of the gates found, with no secret in it, for people and as JSON.

use anyhow::Result;
use serde_json::{Value, json};

use crate::cli::progress::coloured;
use crate::cli::{Exit, Installation, print, say, tell};
use forgecrew_crew::templates::render;
use forgecrew_crew::{Run, checks, view};
use forgecrew_domain::check::{CheckName, Level};
use forgecrew_domain::gate::{Evidence, Finding};
use forgecrew_domain::outgoing::for_terminal;
use forgecrew_domain::run::RunStatus;
use forgecrew_domain::secrets::Scrubber;
use forgecrew_domain::text::plain;

pub struct Report {
    /// For the templates.
    pub facts: Value,
    /// By check, and then in the registry's order.
    pub evidence: Vec<Evidence>,
    exit: Exit,
}

/// A finding as other tools show it.
pub struct Item<'a> {
    pub evidence: &'a Evidence,
    pub finding: &'a Finding,
    pub level: Level,
    /// With its gate's name in front.
    pub rule: String,
    pub message: String,
}

impl Report {
    pub(in crate::cli) fn of(run: &Run, installation: &Installation) -> Self {
        let mut facts = view::of(run);
        if let Some(change) = facts["change"].as_object_mut() {
            let touches_settings =
                run.candidate.iter().flat_map(|it| &it.files).any(|it| it.path.starts_with(".crew/"));
            change.remove("diff");
            change["files"] = json!(change["files"].as_array().map(Vec::len));
            change.insert("touches_settings".into(), touches_settings.into());
        }
        facts["program"] = format!("forgecrew{}", installation.options).into();
        facts["passed"] = checks::have_passed(run).into();
        let mut facts = plain(&facts);
        scrub(&mut facts, &installation.scrubber);

        let mut evidence = plain(&CheckName::ALL.map(|name| checks::standing(run, name).evidence).concat());
        scrub(&mut evidence, &installation.scrubber);
        let exit = match run.status() {
            RunStatus::Waiting | RunStatus::Running => Exit::Waiting,
            _ if checks::have_passed(run) => Exit::Done,
            _ => Exit::Failed,
        };
        Self { facts, evidence: serde_json::from_value(evidence).expect("scrubbing keeps its shape"), exit }
    }

    pub fn items(&self) -> impl Iterator<Item = Item<'_>> {
        self.evidence.iter().flat_map(|evidence| {
            evidence.findings.iter().map(move |finding| {
                let facts = json!({ "evidence": { "gate": evidence.gate, "kind": evidence.kind }, "finding": finding });
                Item {
                    evidence,
                    finding,
                    level: evidence.level_of(finding),
                    rule: [&evidence.gate, &finding.rule].map(String::as_str).join("/").trim_end_matches('/').into(),
                    message: render("gates#remark", facts).to_string(),
                }
            })
        })
    }

    pub fn json(&self) -> Value {
        let facts = &self.facts;
        let checks = facts["checks"].as_array().into_iter().flatten();
        json!({
            "run": facts["run"],
            "status": facts["status"],
            "passed": facts["passed"],
            "commit": facts["head"]["commit"],
            "base": facts["base"]["commit"],
            "checks": checks.map(|it| json!({ "name": it["name"], "passed": it["passed"] == true })).collect::<Vec<_>>(),
            "gates": plain(&self.evidence),
            "delegations": facts["candidate"]["panel"]["delegations"],
            "cost_micros": facts["spent"],
            "origin": facts["ending"]["origin"],
            "reason": facts["ending"]["reason"],
            "question": facts["question"]["text"],
        })
    }

    pub(in crate::cli) fn show(&self, as_json: bool) -> Result<Exit> {
        let words = for_terminal(&render("terminal/gate#report", &self.facts));
        if as_json {
            tell(&words);
            // The same JSON, which GitHub's runner cannot take for a command.
            print(self.json().to_string().replace("##[", r"#\u0023["))?;
        } else {
            words.lines().try_for_each(|line| say(&coloured(line).to_string()))?;
        }
        Ok(self.exit)
    }
}

fn scrub(value: &mut Value, scrubber: &Scrubber) {
    match value {
        Value::String(text) => *text = scrubber.all(text).into_owned(),
        Value::Array(items) => items.iter_mut().for_each(|item| scrub(item, scrubber)),
        Value::Object(fields) => fields.values_mut().for_each(|field| scrub(field, scrubber)),
        _ => {}
    }
}
