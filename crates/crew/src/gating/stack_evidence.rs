//! An epic is neither reviewed nor proved as a whole. Those gates show what they found on each of its commits.

use forgecrew_domain::check::Level;
use forgecrew_domain::gate::{Evidence, Finding, GateOutcome};
use forgecrew_domain::plan::Stack;

use super::evidence::{Judge, has_reason};
use super::messages;

pub(super) fn of_each_commit(judge: Judge, stack: &Stack) -> Evidence {
    let mut findings = Vec::new();
    let mut judged = 0;
    let mut with_new_code = 0;
    for stacked in &stack.commits {
        let of_this_gate = stacked.evidence.iter().find(|evidence| evidence.gate == judge.gate.name);
        let Some(evidence) = of_this_gate.filter(|it| it.outcome != GateOutcome::NotApplicable) else { continue };
        let mut own = evidence.findings.clone();
        if evidence.outcome != GateOutcome::Passed {
            own.push(Finding::new(&evidence.reason, Level::Warning, None, None, &stacked.job, &evidence.summary));
        }
        findings.extend(own.into_iter().map(|finding| Finding { commit: Some(stacked.commit.clone()), ..finding }));
        judged += 1;
        with_new_code += usize::from(has_reason::<messages::NewCode>(evidence));
    }
    let outcome = if judged == 0 { GateOutcome::NotApplicable } else { GateOutcome::Passed };
    let warning = findings.iter().find(|finding| finding.level == Level::Warning).map(|it| it.message.to_string());
    judge.weigh(outcome, messages::JudgedOneByOne { commits: judged, with_new_code, warning }, findings, "")
}
