//! What a run's gates show as checks on the forge.

use serde::Serialize;
use serde_json::json;

use super::{Run, view};
use forgecrew_domain::check::{CheckName, CheckReport, CheckState, Level, LineFinding};
use forgecrew_domain::dependencies::changed_manifests;
use forgecrew_domain::gate::review::SECURITY_RULE;
use forgecrew_domain::gate::{Evidence, Finding, Gate, GateKind, GateOutcome};
use forgecrew_domain::ids::CommitId;
use forgecrew_domain::run::RunKind;
use forgecrew_domain::text::Text;
use forgecrew_domain::write::{LineComment, Lines};

const MOST_LINE_COMMENTS: usize = 25;

/// How one check stands.
#[derive(Serialize)]
pub struct CheckStatus<'a> {
    pub name: CheckName,
    /// `None` while one of its gates has given no evidence.
    pub passed: Option<bool>,
    /// In the registry's order.
    pub evidence: Vec<&'a Evidence>,
    /// For `crew/security`: no scanner has read the code, and what the reviewers have found about its security.
    pub covers_only_secrets: bool,
    pub concerns: Vec<&'a Finding>,
}

pub fn standing(run: &Run, name: CheckName) -> CheckStatus<'_> {
    let given = run.candidate.as_ref().map_or(&[][..], |candidate| &candidate.evidence);
    standing_after(run, name, given, run.ending.is_none() && run.follow.salvaging.is_none())
}

/// How it stood when only this evidence had been given, and more might be if the run `goes_on`.
pub(crate) fn standing_after<'a>(
    run: &'a Run,
    name: CheckName,
    given: &'a [Evidence],
    goes_on: bool,
) -> CheckStatus<'a> {
    let mut standing =
        CheckStatus { name, passed: None, evidence: Vec::new(), covers_only_secrets: false, concerns: Vec::new() };
    let Some((prepared, candidate)) = run.prepared.as_ref().zip(run.candidate.as_ref()) else { return standing };
    let evidence_of = |gate: &Gate| given.iter().find(|evidence| evidence.gate == gate.name);
    let open: Vec<_> = prepared.settings.gates.iter().filter(|gate| evidence_of(gate).is_none()).collect();
    standing.evidence =
        prepared.settings.gates.iter().filter(|gate| gate.check == name).filter_map(evidence_of).collect();

    // No check is green before the change's own dependencies are installed, as they are once such a gate has run.
    let has_run_code = |it: &Evidence| {
        it.kind.needs_a_workspace() && !matches!(it.outcome, GateOutcome::NotApplicable | GateOutcome::NotRun)
    };
    let mut must_wait = open.iter().any(|gate| gate.kind.needs_a_workspace())
        && !given.iter().any(has_run_code)
        && !changed_manifests(&candidate.files).is_empty();
    if name == CheckName::Security {
        must_wait |= goes_on && open.iter().any(|gate| gate.kind == GateKind::Review);
        let has_scanned =
            |it: &&Evidence| matches!(it.outcome, GateOutcome::Passed | GateOutcome::Warned | GateOutcome::Failed);
        let scans: Vec<_> = standing.evidence.iter().copied().filter(has_scanned).collect();
        standing.covers_only_secrets = !scans.is_empty() && scans.iter().all(|it| it.kind == GateKind::Secrets);
        let reviews = given.iter().filter(|it| it.kind == GateKind::Review);
        standing.concerns = reviews.flat_map(|it| &it.findings).filter(|it| it.rule == SECURITY_RULE).collect();
    }
    if open.iter().all(|gate| gate.check != name) {
        let has_passed = standing.evidence.iter().all(|it| !it.blocks);
        standing.passed = Some(has_passed).filter(|_| !(has_passed && must_wait));
    }
    standing
}

pub fn have_passed(run: &Run) -> bool {
    CheckName::ALL.into_iter().all(|name| standing(run, name).passed == Some(true))
}

/// `None` before there is a commit. A gate that could not run has not passed.
pub fn report(run: &Run, name: CheckName) -> Option<CheckReport> {
    let candidate = run.candidate.as_ref();
    let commit =
        candidate.map(|candidate| &candidate.commit).or(run.start.task.head.as_ref().map(|head| &head.commit))?;
    let standing = standing(run, name);
    let state = match standing.passed {
        Some(true) if standing.concerns.is_empty() => CheckState::Passed,
        Some(true) => CheckState::Warned,
        None if run.ending.is_none() && run.follow.salvaging.is_none() => CheckState::Running,
        _ => CheckState::Failed,
    };
    let mut facts = view::of(run);
    (facts["check"], facts["state"]) = (json!(standing), json!(state));
    Some(CheckReport {
        check: name,
        commit: commit.clone(),
        key: format!("{}:{}", run.start.run, if run.start.kind == RunKind::Review { run.retries } else { 0 }),
        state,
        summary: run.locale().render("gates#check", &facts),
        details: run.locale().render("comments/check", &facts),
        remarks: standing.evidence.iter().flat_map(|it| placed(it).map(|finding| remark(run, it, finding))).collect(),
    })
}

/// `None` unless the settings want an approver for the crew's pull requests.
pub fn approval(run: &Run, commit: &CommitId, approver: Option<&str>) -> Option<CheckReport> {
    let summary = run.locale().render("gates#approval", json!({ "approver": approver }));
    run.prepared.as_ref()?.settings.pulls.independent_approval.then(|| CheckReport {
        check: CheckName::Approval,
        commit: commit.clone(),
        key: format!("{}:{}", run.start.run, run.follow.withdrawals),
        state: if approver.is_some() { CheckState::Passed } else { CheckState::Running },
        details: summary.clone(),
        summary,
        remarks: Vec::new(),
    })
}

/// What the gates said of `head` no longer holds, as it would bring back a commit that they took for the target's.
pub fn of_a_dropped_commit(run: &Run, head: &CommitId, reason: Text) -> CheckReport {
    CheckReport {
        check: CheckName::Security,
        commit: head.clone(),
        key: format!("{}:dropped", run.start.run),
        state: CheckState::Failed,
        summary: reason.clone(),
        details: reason,
        remarks: Vec::new(),
    }
}

/// The findings that stand, and that are in a file of the commit itself.
fn placed(evidence: &Evidence) -> impl Iterator<Item = &Finding> {
    evidence.findings.iter().filter(|it| it.allowed.is_none() && it.commit.is_none() && it.path.is_some())
}

fn remark(run: &Run, evidence: &Evidence, finding: &Finding) -> LineFinding {
    LineFinding {
        path: finding.path.clone().unwrap_or_default(),
        line: finding.line.unwrap_or(1),
        level: evidence.level_of(finding),
        text: run.locale().render(
            "gates#remark",
            json!({ "evidence": { "gate": evidence.gate, "kind": evidence.kind }, "finding": finding }),
        ),
    }
}

/// The findings on added lines as comments, for a forge whose checks cannot show them there.
pub fn line_comments(run: &Run) -> Option<Lines> {
    let candidate = run.candidate.as_ref().filter(|_| !run.start.task.queued && !run.is_superseded)?;
    let is_there = run.start.kind == RunKind::Review || run.follow.pushed.as_ref() == Some(&candidate.commit);
    let pull = run.pull().filter(|_| is_there && !run.start.repo.is_local() && !run.follow.is_quiet)?;
    let findings = candidate.evidence.iter().flat_map(|evidence| placed(evidence).map(move |it| (evidence, it)));
    let notable = findings.filter(|(evidence, it)| it.level > Level::Note || evidence.kind == GateKind::Review);
    let comments = notable.filter_map(|(evidence, finding)| {
        let file = candidate.files.iter().find(|file| Some(&file.path) == finding.path.as_ref())?;
        let line = finding.line.filter(|line| file.adds_line(*line))?;
        let LineFinding { path, level, text, .. } = remark(run, evidence, finding);
        let text =
            run.locale().render("comments/parts#line", json!({ "gate": evidence.gate, "level": level, "text": text }));
        Some(LineComment {
            key: format!("{}/{}", evidence.gate, finding.id),
            path,
            from: file.from.clone(),
            line,
            text,
        })
    });
    let comments: Vec<_> = comments.take(MOST_LINE_COMMENTS).collect();
    let (commit, intro) = (candidate.commit.clone(), run.locale().render("comments/parts#lines", candidate));
    (!comments.is_empty()).then_some(Lines { pull, commit, intro, comments })
}
