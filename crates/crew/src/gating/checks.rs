//! What a run's gates show as checks on the forge.

use forgecrew_domain::change::FileChange;
use forgecrew_domain::check::{CheckName, CheckReport, CheckState, LineFinding};
use forgecrew_domain::dependencies::changed_manifests;
use forgecrew_domain::gate::review::SECURITY_RULE;
use forgecrew_domain::gate::{Evidence, Finding, Gate, GateKind, GateOutcome};
use forgecrew_domain::ids::CommitId;
use forgecrew_domain::run::RunKind;
use forgecrew_domain::text::Text;
use forgecrew_domain::thread_context::EarlierFinding;
use forgecrew_domain::write::{LineComment, Lines, MendedFinding};
use serde::Serialize;

use super::{Candidate, findings, messages};
use crate::run::notices;
use crate::run::view::RunView;
use crate::{Render, Run};

const MOST_LINE_COMMENTS: usize = 25;

/// How one check stands.
#[derive(Serialize)]
pub struct CheckStatus<'a> {
    pub name: CheckName,
    /// `None` while one of its gates has given no evidence.
    pub passed: Option<bool>,
    /// In the registry's order.
    pub evidence: Vec<&'a Evidence>,
    /// For `crew/security`: no scanner has read the code.
    pub covers_only_secrets: bool,
    /// For `crew/security`: what the reviewers have found about the code's security.
    pub concerns: Vec<&'a Finding>,
}

pub fn status(run: &Run, name: CheckName) -> CheckStatus<'_> {
    let given = run.candidate().map_or(&[][..], |candidate| &candidate.evidence);
    status_after(run, name, given, may_give_more_evidence(run))
}

fn may_give_more_evidence(run: &Run) -> bool {
    !run.has_ended() && run.fix().is_none_or(|fix| fix.draft.salvaging.is_none())
}

/// How the check stood when only this evidence had been given, and more might be if the run `goes_on`.
pub(crate) fn status_after<'a>(run: &'a Run, name: CheckName, given: &'a [Evidence], goes_on: bool) -> CheckStatus<'a> {
    let mut status =
        CheckStatus { name, passed: None, evidence: Vec::new(), covers_only_secrets: false, concerns: Vec::new() };
    let (Some(prepared), Some(candidate)) = (&run.prepared, run.candidate()) else { return status };
    let gates = &prepared.settings.gates;
    let evidence_of = |gate: &Gate| given.iter().find(|evidence| evidence.gate == gate.name);
    let open: Vec<_> = gates.iter().filter(|gate| evidence_of(gate).is_none()).collect();
    status.evidence = gates.iter().filter(|gate| gate.check == name).filter_map(evidence_of).collect();

    let mut must_wait = has_dependencies_to_install(candidate, &open, given);
    if name == CheckName::Security {
        must_wait |= goes_on && open.iter().any(|gate| gate.kind == GateKind::Review);
        let has_scanned =
            |it: &&Evidence| matches!(it.outcome, GateOutcome::Passed | GateOutcome::Warned | GateOutcome::Failed);
        let scans: Vec<_> = status.evidence.iter().copied().filter(has_scanned).collect();
        status.covers_only_secrets = !scans.is_empty() && scans.iter().all(|it| it.kind == GateKind::Secrets);
        let reviews = given.iter().filter(|it| it.kind == GateKind::Review);
        status.concerns = reviews.flat_map(|it| &it.findings).filter(|it| it.rule == SECURITY_RULE).collect();
    }
    if open.iter().any(|gate| gate.check == name) {
        return status;
    }
    if status.evidence.iter().any(|evidence| evidence.blocks) {
        status.passed = Some(false);
    } else if !must_wait {
        status.passed = Some(true);
    }
    status
}

/// No check is green before the change's own dependencies are installed, as they are once a gate has run its code.
fn has_dependencies_to_install(candidate: &Candidate, open: &[&Gate], given: &[Evidence]) -> bool {
    let has_run_code = |it: &Evidence| {
        it.kind.needs_a_workspace() && !matches!(it.outcome, GateOutcome::NotApplicable | GateOutcome::NotRun)
    };
    open.iter().any(|gate| gate.kind.needs_a_workspace())
        && !given.iter().any(has_run_code)
        && !changed_manifests(&candidate.files).is_empty()
}

pub fn have_passed(run: &Run) -> bool {
    CheckName::ALL.into_iter().all(|name| status(run, name).passed == Some(true))
}

/// `None` before there is a commit. A gate that could not run has not passed.
pub fn report(run: &Run, name: CheckName) -> Option<CheckReport> {
    let head = run.start.task.head.as_ref().map(|head| &head.commit);
    let commit = run.candidate().map(|candidate| &candidate.commit).or(head)?;
    let check = status(run, name);
    let state = match check.passed {
        Some(true) if check.concerns.is_empty() => CheckState::Passed,
        Some(true) => CheckState::Warned,
        None if may_give_more_evidence(run) => CheckState::Running,
        None | Some(false) => CheckState::Failed,
    };
    let mut line_findings = Vec::new();
    for evidence in &check.evidence {
        let only_here = findings_in_files(evidence).filter(|finding| !always_gets_a_comment(run, evidence, finding));
        line_findings.extend(only_here.map(|finding| on_its_line(run, evidence, finding)));
    }
    let attempt = if run.start.kind == RunKind::Review { run.lifecycle.retries } else { 0 };
    let facts = messages::CheckFacts { run: RunView::of(run), check, state };
    Some(CheckReport {
        check: name,
        commit: commit.clone(),
        key: format!("{}:{attempt}", run.start.run),
        state,
        summary: messages::CheckSummary(&facts).render_in(run.locale()),
        details: messages::CheckDetails(&facts).render_in(run.locale()),
        line_findings,
        evidence_comment: match run.fix() {
            Some(_) if run.speaks_through_its_plan() => {
                run.approvals.card.as_ref().map(|card| notices::card_key(&run.start.run, card.id))
            }
            Some(_) => Some(notices::status_key(run)),
            None if run.has_ended() => run.flow().ending_post(run).map(|post| post.key),
            None => None,
        },
    })
}

/// A review's checks are set before the comment with their evidence is there to link to.
pub(crate) fn to_link_to_the_ending(run: &Run) -> Vec<CheckReport> {
    if run.start.kind != RunKind::Review || run.start.repo.is_local() {
        return Vec::new();
    }
    CheckName::ALL.into_iter().filter_map(|name| report(run, name)).collect()
}

/// `None` unless the settings want an approver for the crew's pull requests.
pub fn approval(run: &Run, commit: &CommitId, approver: Option<&str>) -> Option<CheckReport> {
    if !run.prepared.as_ref()?.settings.pulls.independent_approval {
        return None;
    }
    let summary = messages::IndependentApproval { approver }.render_in(run.locale());
    Some(CheckReport {
        check: CheckName::Approval,
        commit: commit.clone(),
        key: format!("{}:{}", run.start.run, run.fix().map_or(0, |fix| fix.pull_request.approvals_lost)),
        state: if approver.is_some() { CheckState::Passed } else { CheckState::Running },
        details: summary.clone(),
        summary,
        line_findings: Vec::new(),
        evidence_comment: None,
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
        line_findings: Vec::new(),
        evidence_comment: None,
    }
}

/// The findings that stand, and that are in a file of the commit itself.
fn findings_in_files(evidence: &Evidence) -> impl Iterator<Item = &Finding> {
    evidence.findings.iter().filter(|it| it.allowed.is_none() && it.commit.is_none() && it.path.is_some())
}

fn on_its_line(run: &Run, evidence: &Evidence, finding: &Finding) -> LineFinding {
    let of_gate = messages::GateOfAFinding { gate: &evidence.gate, kind: evidence.kind };
    LineFinding {
        path: finding.path.clone().unwrap_or_default(),
        line: finding.line.unwrap_or(1),
        level: evidence.level_of(finding),
        text: messages::FindingOnALine { evidence: of_gate, finding }.render_in(run.locale()),
    }
}

/// A reviewer's finding on a pull request is a comment on every forge, as people cannot reply to an annotation.
fn always_gets_a_comment(run: &Run, evidence: &Evidence, finding: &Finding) -> bool {
    let is_on_a_pull_request = !run.start.repo.is_local() && !run.start.task.queued;
    is_on_a_pull_request
        && evidence.kind == GateKind::Review
        && run.candidate().is_some_and(|candidate| added_line_of(candidate, finding).is_some())
}

fn added_line_of<'a>(candidate: &'a Candidate, finding: &Finding) -> Option<(&'a FileChange, u64)> {
    let file = candidate.files.iter().find(|file| Some(&file.path) == finding.path.as_ref())?;
    Some((file, finding.line.filter(|line| file.adds_line(*line))?))
}

/// The findings on added lines as comments, and the earlier ones that this commit has mended.
pub(crate) fn line_comments(run: &Run) -> Option<Lines> {
    let candidate = run.candidate()?;
    let pull = run.pull()?;
    let is_on_the_pull_request = match run.fix() {
        Some(fix) => fix.pull_request.pushed.as_ref() == Some(&candidate.commit) && !fix.rounds.is_quiet,
        None => run.start.kind == RunKind::Review && !run.start.task.queued,
    };
    if !is_on_the_pull_request || run.lifecycle.is_superseded || run.start.repo.is_local() {
        return None;
    }
    let found =
        candidate.evidence.iter().flat_map(|evidence| findings_in_files(evidence).map(move |it| (evidence, it)));
    let notable = found.filter(|(evidence, finding)| findings::is_notable(evidence, finding));
    let comments = notable.filter_map(|(evidence, finding)| line_comment(run, candidate, evidence, finding));
    let comments: Vec<_> = comments.take(MOST_LINE_COMMENTS).collect();
    let say_so = |earlier: EarlierFinding| MendedFinding {
        key: key_of(&earlier.gate, &earlier.finding),
        text: messages::FindingWasMended { commit: &candidate.commit }.render_in(run.locale()),
    };
    let mended: Vec<_> = findings::mended_by_the_candidate(run).into_iter().map(say_so).collect();
    if comments.is_empty() && mended.is_empty() {
        return None;
    }
    let intro = messages::LineCommentsIntroduction { commit: &candidate.commit }.render_in(run.locale());
    Some(Lines { pull, commit: candidate.commit.clone(), intro, comments, mended })
}

/// `None` unless the change adds the finding's line.
fn line_comment(run: &Run, candidate: &Candidate, evidence: &Evidence, finding: &Finding) -> Option<LineComment> {
    let (file, line) = added_line_of(candidate, finding)?;
    let LineFinding { path, level, text, .. } = on_its_line(run, evidence, finding);
    let is_a_reviewers = evidence.kind == GateKind::Review;
    let suggestion = finding.suggestion.as_ref();
    let comment = messages::CommentOnALine { gate: &evidence.gate, level, text, is_a_reviewers, suggestion };
    Some(LineComment {
        key: key_of(&evidence.gate, finding),
        path,
        from: file.from.clone(),
        line,
        text: comment.render_in(run.locale()),
        invites_replies: is_a_reviewers,
    })
}

fn key_of(gate: &str, finding: &Finding) -> String {
    format!("{gate}/{}", finding.id)
}
