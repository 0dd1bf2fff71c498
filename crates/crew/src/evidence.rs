//! Weighs what a gate found against its settings, and puts that in words.

use std::cmp::Reverse;

use serde_json::{Value, json};

use super::Locale;
use super::state::Panel;
use forgecrew_domain::check::Level;
use forgecrew_domain::gate::review::{Delegated, Opinion};
use forgecrew_domain::gate::{Evidence, Finding, Gate, GateKind, GateMode, GateOutcome, Scan, ScanFault};
use forgecrew_domain::run::Prepared;
use forgecrew_domain::text::{Text, clip, single_spaced};

const MOST_FINDINGS: usize = 200;
const OUTPUT_BYTES: usize = 20_000;

/// `reason` also names the template of its summary.
pub fn plain(locale: Locale, gate: &Gate, outcome: GateOutcome, reason: &str, facts: Value) -> Evidence {
    weigh(locale, gate, outcome, reason, facts, Vec::new(), "")
}

pub(crate) fn weigh(
    locale: Locale,
    gate: &Gate,
    outcome: GateOutcome,
    reason: &str,
    mut facts: Value,
    mut findings: Vec<Finding>,
    output: &str,
) -> Evidence {
    let warns = findings.iter().any(|finding| finding.allowed.is_none() && finding.level >= Level::Warning);
    let outcome = match outcome {
        GateOutcome::Failed if gate.mode != GateMode::Block => GateOutcome::Warned,
        GateOutcome::Passed if warns => GateOutcome::Warned,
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
        blocks: gate.mode == GateMode::Block && matches!(outcome, GateOutcome::Failed | GateOutcome::Error),
        reason: reason.into(),
        summary: single_spaced(&locale.render(&format!("gates#{reason}"), facts)).into(),
        findings,
        output: clip(output, OUTPUT_BYTES).as_ref().into(),
    }
}

pub fn of_scan(locale: Locale, gate: &Gate, scan: Scan, prepared: &Prepared) -> Evidence {
    let Scan { mut findings, inherited, exit_code, fault, output } = scan;
    if let Some(fault) = fault {
        let (outcome, reason) = match fault {
            ScanFault::Missing if gate.optional => (GateOutcome::NotRun, "not_installed"),
            ScanFault::Missing => (GateOutcome::Error, "missing"),
            ScanFault::Crashed(_) => (GateOutcome::Error, "crashed"),
            ScanFault::Malformed(_) => (GateOutcome::Error, "malformed"),
            ScanFault::TooManyFiles(_) => (GateOutcome::Error, "too_many_files"),
            ScanFault::Denied(_) => (GateOutcome::Error, "denied"),
        };
        let output = if outcome == GateOutcome::Error { output.as_str() } else { "" };
        return weigh(
            locale,
            gate,
            outcome,
            reason,
            json!({ "fault": fault, "settings": prepared.settings }),
            Vec::new(),
            output,
        );
    }
    if let Some(code) = exit_code {
        return weigh(locale, gate, GateOutcome::Failed, "command_failed", json!({ "code": code }), findings, &output);
    }
    gate.excuse(&mut findings);
    let open = || findings.iter().filter(|finding| finding.allowed.is_none());
    let outcome =
        if open().any(|finding| finding.level >= gate.level) { GateOutcome::Failed } else { GateOutcome::Passed };
    let facts = json!({
        "found": open().count(),
        "allowed": findings.len() - open().count(),
        "inherited": inherited,
        "commits": prepared.history.commits.len(),
        "is_cut": gate.kind == GateKind::Secrets && prepared.history.is_cut,
    });
    let outcome = if outcome == GateOutcome::Passed && facts["is_cut"] == true { GateOutcome::Warned } else { outcome };
    weigh(locale, gate, outcome, if open().count() == 0 { "clean" } else { "found" }, facts, findings, "")
}

/// Its `output` is the verdict in the agent's own words.
pub fn of_review(locale: Locale, gate: &Gate, opinion: &Opinion, panel: &Panel) -> Evidence {
    let is_whole = panel.delegations.iter().all(|it| !matches!(it.state, Delegated::Failed { .. }));
    let (outcome, reason, most) = match opinion.approved {
        true => (if is_whole { GateOutcome::Passed } else { GateOutcome::Warned }, "approved", Level::Note),
        false => (GateOutcome::Failed, "changes_requested", Level::Failure),
    };
    let findings = opinion.findings.iter().flatten().map(|it| Finding { level: it.level.min(most), ..it.clone() });
    weigh(locale, gate, outcome, reason, json!({ "panel": panel }), findings.collect(), &opinion.summary)
}

/// What the developer and the maintainers are told of evidence that sends the work back.
pub fn account(locale: Locale, evidence: &Evidence) -> Text {
    locale.render("gates#account", evidence)
}
