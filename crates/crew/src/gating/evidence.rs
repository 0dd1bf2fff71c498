//! Weighs what a gate found against its settings, and puts that in words.

use std::cmp::Reverse;

use forgecrew_domain::check::Level;
use forgecrew_domain::gate::review::{Delegated, Opinion};
use forgecrew_domain::gate::{Evidence, Finding, Gate, GateKind, GateMode, GateOutcome, Scan, ScanFault};
use forgecrew_domain::run::Prepared;
use forgecrew_domain::text::{Text, clip, single_spaced};

use super::{Panel, messages};
use crate::{Locale, Render};

const MOST_FINDINGS: usize = 200;
const OUTPUT_BYTES: usize = 20_000;

/// Makes one gate's evidence.
#[derive(Clone, Copy)]
pub(crate) struct Judge<'a> {
    pub gate: &'a Gate,
    pub locale: Locale,
}

/// The evidence's word for programs is the name of its summary's section in `gates.j2`.
fn reason_of<Summary: Render>() -> &'static str {
    Summary::TEMPLATE.trim_start_matches("gates#")
}

pub(crate) fn has_reason<Summary: Render>(evidence: &Evidence) -> bool {
    evidence.reason == reason_of::<Summary>()
}

impl Judge<'_> {
    /// With no findings and no output.
    pub(crate) fn plainly(self, outcome: GateOutcome, summary: impl Render) -> Evidence {
        self.weigh(outcome, summary, Vec::new(), "")
    }

    pub(crate) fn weigh<Summary: Render>(
        self,
        outcome: GateOutcome,
        summary: Summary,
        mut findings: Vec<Finding>,
        output: &str,
    ) -> Evidence {
        let gate = self.gate;
        let warns = findings.iter().any(|finding| finding.allowed.is_none() && finding.level >= Level::Warning);
        let outcome = match outcome {
            GateOutcome::Failed if gate.mode != GateMode::Block => GateOutcome::Warned,
            GateOutcome::Passed if warns => GateOutcome::Warned,
            _ => outcome,
        };
        findings.sort_by_key(|finding| (finding.allowed.is_some(), Reverse(finding.level)));
        findings.truncate(MOST_FINDINGS);
        Evidence {
            gate: gate.name.clone(),
            kind: gate.kind,
            check: gate.check,
            outcome,
            blocks: gate.mode == GateMode::Block && matches!(outcome, GateOutcome::Failed | GateOutcome::Error),
            reason: reason_of::<Summary>().into(),
            summary: single_spaced(&summary.render_in(self.locale)).into(),
            findings,
            output: clip(output, OUTPUT_BYTES).as_ref().into(),
        }
    }

    fn could_not_run(self, summary: impl Render, output: &str) -> Evidence {
        self.weigh(GateOutcome::Error, summary, Vec::new(), output)
    }
}

pub fn of_scan(locale: Locale, gate: &Gate, scan: Scan, prepared: &Prepared) -> Evidence {
    let judge = Judge { gate, locale };
    let Scan { mut findings, inherited, exit_code, fault, output } = scan;
    if let Some(fault) = fault {
        return of_a_fault(judge, &fault, &output, prepared);
    }
    if let Some(code) = exit_code {
        return judge.weigh(GateOutcome::Failed, messages::CommandFailed { gate, code }, findings, &output);
    }
    gate.excuse(&mut findings);
    let standing: Vec<_> = findings.iter().filter(|finding| finding.allowed.is_none()).collect();
    let facts = messages::ScanFacts {
        gate,
        found: standing.len(),
        allowed: findings.len() - standing.len(),
        inherited,
        commits: prepared.history.commits.len(),
        is_cut: gate.kind == GateKind::Secrets && prepared.history.is_cut,
    };
    let outcome = if standing.iter().any(|finding| finding.level >= gate.level) {
        GateOutcome::Failed
    } else if facts.is_cut {
        GateOutcome::Warned
    } else {
        GateOutcome::Passed
    };
    if facts.found == 0 {
        return judge.weigh(outcome, messages::ScanIsClean(facts), findings, "");
    }
    judge.weigh(outcome, messages::ScanFound(facts), findings, "")
}

fn of_a_fault(judge: Judge, fault: &ScanFault, output: &str, prepared: &Prepared) -> Evidence {
    let gate = judge.gate;
    let settings = &prepared.settings;
    match fault {
        ScanFault::Missing if gate.optional => {
            judge.plainly(GateOutcome::NotRun, messages::ScannerNotInstalled { gate })
        }
        ScanFault::Missing => judge.could_not_run(messages::ScannerMissing { gate, settings }, output),
        ScanFault::Crashed(_) => judge.could_not_run(messages::ScannerCrashed { gate, fault, settings }, output),
        ScanFault::Malformed(_) => judge.could_not_run(messages::ReportMalformed { gate, fault }, output),
        ScanFault::TooManyFiles(_) => judge.could_not_run(messages::TooManyFiles { gate, fault }, output),
        ScanFault::Denied(_) => judge.could_not_run(messages::GateDenied { gate, fault }, output),
    }
}

/// The evidence's `output` is the verdict in the agent's own words.
pub(super) fn of_review(judge: Judge, opinion: &Opinion, panel: &Panel) -> Evidence {
    let findings_up_to = |most: Level| {
        opinion
            .findings
            .iter()
            .flatten()
            .map(|finding| Finding { level: finding.level.min(most), ..finding.clone() })
            .collect()
    };
    if !opinion.approved {
        let summary = messages::ChangesRequested { panel };
        return judge.weigh(GateOutcome::Failed, summary, findings_up_to(Level::Failure), &opinion.summary);
    }
    let has_a_gap = panel.delegations.iter().any(|it| matches!(it.state, Delegated::Failed { .. }));
    let outcome = if has_a_gap { GateOutcome::Warned } else { GateOutcome::Passed };
    judge.weigh(outcome, messages::ReviewApproved { panel }, findings_up_to(Level::Note), &opinion.summary)
}

/// What the developer and the maintainers are told of evidence that sends the work back.
pub fn account(locale: Locale, evidence: &Evidence) -> Text {
    messages::AccountOfEvidence(evidence).render_in(locale)
}
