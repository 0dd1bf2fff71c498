//! Follows the gates' findings from one commit of a pull request to the next.

use forgecrew_domain::check::Level;
use forgecrew_domain::gate::{Evidence, Finding, GateKind, GateOutcome};
use forgecrew_domain::run::RunKind;
use forgecrew_domain::text::clip;
use forgecrew_domain::thread_context::EarlierFinding;

use crate::Run;

const MOST_STANDING: usize = 30;
const OUTPUT_BYTES: usize = 1500;

/// What the runs of a pull request have found, and no gate has since judged on another commit.
/// The oldest run has to come first.
pub fn standing_in(runs: &[&Run]) -> Vec<EarlierFinding> {
    let mut found = Vec::new();
    let mut judged_again = Vec::new();
    for run in runs {
        if let Some(fix) = run.fix() {
            found.extend(fix.pull_request.findings.iter().cloned());
            judged_again.extend(fix.pull_request.findings_judged_again.iter().cloned());
        } else if run.start.kind == RunKind::Review && !run.start.task.queued {
            found.extend(on_the_candidate(run));
            judged_again.extend(judged_again_on_the_candidate(run));
        }
    }
    let mut standing: Vec<EarlierFinding> = Vec::new();
    for earlier in found.into_iter().filter(|earlier| !judged_again.contains(earlier)) {
        standing.retain(|other| other.gate != earlier.gate || other.finding.id != earlier.finding.id);
        standing.push(earlier);
    }
    standing.truncate(MOST_STANDING);
    standing
}

/// A scanner's notes are too many to follow. A reviewer's are its suggestions.
pub(super) fn is_notable(evidence: &Evidence, finding: &Finding) -> bool {
    finding.allowed.is_none() && (finding.level > Level::Note || evidence.kind == GateKind::Review)
}

pub(crate) fn on_the_candidate(run: &Run) -> Vec<EarlierFinding> {
    let Some(candidate) = run.candidate() else { return Vec::new() };
    let mut found = Vec::new();
    for evidence in &candidate.evidence {
        let mut notable: Vec<_> =
            evidence.findings.iter().filter(|finding| is_notable(evidence, finding)).cloned().collect();
        // Failing tests, for one, point at no line.
        if notable.is_empty() && evidence.outcome == GateOutcome::Failed {
            let account = format!("{}\n{}", evidence.summary, clip(&evidence.output, OUTPUT_BYTES));
            notable.push(Finding::new("failed", Level::Failure, None, None, &evidence.gate, account.trim()));
        }
        let on_this_commit =
            |finding| EarlierFinding { gate: evidence.gate.clone(), commit: candidate.commit.clone(), finding };
        found.extend(notable.into_iter().map(on_this_commit));
    }
    found
}

/// The findings on other commits whose gates have given a verdict on this one.
pub(crate) fn judged_again_on_the_candidate(run: &Run) -> Vec<EarlierFinding> {
    let (Some(prepared), Some(candidate)) = (&run.prepared, run.candidate()) else { return Vec::new() };
    let has_a_verdict = |gate: &str| {
        let mut of_the_gate = candidate.evidence.iter().filter(|evidence| evidence.gate == gate);
        of_the_gate.any(|evidence| !matches!(evidence.outcome, GateOutcome::Error | GateOutcome::NotRun))
    };
    let earlier = prepared.thread.findings.iter();
    earlier.filter(|earlier| earlier.commit != candidate.commit && has_a_verdict(&earlier.gate)).cloned().collect()
}

/// Those of them that the gates have not found again.
pub(super) fn mended_by_the_candidate(run: &Run) -> Vec<EarlierFinding> {
    let found = on_the_candidate(run);
    let mut mended = judged_again_on_the_candidate(run);
    mended.retain(|earlier| found.iter().all(|it| it.gate != earlier.gate || it.finding.id != earlier.finding.id));
    mended
}
