//! Weighs what a gate found against its settings, and puts that in words.

use std::cmp::Reverse;

use serde_json::{Value, json};

use super::Voice;
use super::state::Panel;
use forgecrew_domain::check::Level;
use forgecrew_domain::gate::review::{Delegated, Opinion};
use forgecrew_domain::gate::{Evidence, Fault, Finding, Gate, GateKind, Mode, Outcome, Scan};
use forgecrew_domain::run::Prepared;
use forgecrew_domain::text::{Text, clip, single_spaced};

const MOST_FINDINGS: usize = 200;
const OUTPUT_BYTES: usize = 20_000;

/// `reason` also names the template of its summary.
pub fn plain(voice: Voice, gate: &Gate, outcome: Outcome, reason: &str, facts: Value) -> Evidence {
    weigh(voice, gate, outcome, reason, facts, Vec::new(), "")
}

pub(crate) fn weigh(
    voice: Voice,
    gate: &Gate,
    outcome: Outcome,
    reason: &str,
    mut facts: Value,
    mut findings: Vec<Finding>,
    output: &str,
) -> Evidence {
    let warns = findings.iter().any(|finding| finding.allowed.is_none() && finding.level >= Level::Warning);
    let outcome = match outcome {
        Outcome::Failed if gate.mode != Mode::Block => Outcome::Warned,
        Outcome::Passed if warns => Outcome::Warned,
        _ => outcome,
    };
    findings.sort_by_key(|finding| (finding.allowed.is_some(), Reverse(finding.level)));
    findings.truncate(MOST_FINDINGS);
    facts["gate"] = json!(gate);
    Evidence {
        gate: gate.name.clone(),
        kind: gate.kind,
        check: gate.check,
        outcome,
        blocks: gate.mode == Mode::Block && matches!(outcome, Outcome::Failed | Outcome::Error),
        reason: reason.into(),
        summary: single_spaced(&voice.render(&format!("gates#{reason}"), facts)).into(),
        findings,
        output: clip(output, OUTPUT_BYTES).as_ref().into(),
    }
}

pub fn of_scan(voice: Voice, gate: &Gate, scan: Scan, prepared: &Prepared) -> Evidence {
    let Scan { mut findings, inherited, exit_code, fault, output } = scan;
    if let Some(fault) = fault {
        let (outcome, reason) = match fault {
            Fault::Missing if gate.optional => (Outcome::NotRun, "not_installed"),
            Fault::Missing => (Outcome::Error, "missing"),
            Fault::Crashed(_) => (Outcome::Error, "crashed"),
            Fault::Malformed(_) => (Outcome::Error, "malformed"),
            Fault::TooManyFiles(_) => (Outcome::Error, "too_many_files"),
            Fault::Denied(_) => (Outcome::Error, "denied"),
        };
        let output = if outcome == Outcome::Error { output.as_str() } else { "" };
        return weigh(
            voice,
            gate,
            outcome,
            reason,
            json!({ "fault": fault, "settings": prepared.settings }),
            Vec::new(),
            output,
        );
    }
    if let Some(code) = exit_code {
        return weigh(voice, gate, Outcome::Failed, "command_failed", json!({ "code": code }), findings, &output);
    }
    gate.excuse(&mut findings);
    let open = || findings.iter().filter(|finding| finding.allowed.is_none());
    let outcome = if open().any(|finding| finding.level >= gate.level) { Outcome::Failed } else { Outcome::Passed };
    let facts = json!({
        "found": open().count(),
        "allowed": findings.len() - open().count(),
        "inherited": inherited,
        "commits": prepared.history.commits.len(),
        "is_cut": gate.kind == GateKind::Secrets && prepared.history.is_cut,
    });
    let outcome = if outcome == Outcome::Passed && facts["is_cut"] == true { Outcome::Warned } else { outcome };
    weigh(voice, gate, outcome, if open().count() == 0 { "clean" } else { "found" }, facts, findings, "")
}

/// Its `output` is the verdict in the agent's own words.
pub fn of_review(voice: Voice, gate: &Gate, opinion: &Opinion, panel: &Panel) -> Evidence {
    let is_whole = panel.delegations.iter().all(|it| !matches!(it.state, Delegated::Failed { .. }));
    let (outcome, reason, most) = match opinion.approved {
        true => (if is_whole { Outcome::Passed } else { Outcome::Warned }, "approved", Level::Note),
        false => (Outcome::Failed, "changes_requested", Level::Failure),
    };
    let findings = opinion.findings.iter().flatten().map(|it| Finding { level: it.level.min(most), ..it.clone() });
    weigh(voice, gate, outcome, reason, json!({ "panel": panel }), findings.collect(), &opinion.summary)
}

/// What the developer and the maintainers are told of evidence that sends the work back.
pub fn account(voice: Voice, evidence: &Evidence) -> Text {
    voice.render("gates#account", evidence)
}
