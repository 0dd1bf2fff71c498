//! A run as people see it: the facts from which comments, the pull request and the terminal are rendered.

use serde::Serialize;
use serde_json::{Value, json};

pub use super::compaction::describe;
use super::state::{BaseTests, Card};
use super::{Candidate, Run, checks, context, test_evidence};
use forgecrew_domain::action::Action;
use forgecrew_domain::change::FileChange;
use forgecrew_domain::check::CheckName;
use forgecrew_domain::dependencies::Dependencies;
use forgecrew_domain::environment::Environment;
use forgecrew_domain::event::Agent;
use forgecrew_domain::gate::{Evidence, GateKind};
use forgecrew_domain::learning::{RecalledPassage, guidance_file};
use forgecrew_domain::pull_template;
use forgecrew_domain::run::{Ending, RunKind};
use forgecrew_domain::settings::Settings;

/// More of a diff than any forge takes in a comment, which is then cut and attached whole.
const DIFF_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Preparing,
    SettingUp,
    TestingTheBase,
    Answering,
    Planning,
    LookingBack,
    Developing,
    InstallingTheChange,
    Testing,
    Proving,
    Reviewing,
    Scanning,
    Publishing,
}

pub fn phase(run: &Run) -> Phase {
    let Some(prepared) = run.current().filter(|_| !run.follow.must_gather) else { return Phase::Preparing };
    let is_setting_up = !run.is_set_up() && !prepared.settings.setup.is_empty() && !run.scaffolds();
    let waits_for_the_base =
        run.base_tests == BaseTests::NotStarted && run.can_test_the_base() && prepared.settings.projects.is_empty();
    let Some(candidate) = &run.candidate else {
        return match run.start.kind {
            RunKind::Ask => Phase::Answering,
            RunKind::Plan | RunKind::ThreatModel => Phase::Planning,
            RunKind::Reflect | RunKind::Learn => Phase::LookingBack,
            RunKind::Review => Phase::Preparing,
            RunKind::Chore => Phase::SettingUp,
            RunKind::Fix if is_setting_up => Phase::SettingUp,
            RunKind::Fix if waits_for_the_base => Phase::TestingTheBase,
            RunKind::Fix => Phase::Developing,
        };
    };
    match prepared.settings.gates.iter().find(|gate| candidate.evidence_of(gate).is_none()).map(|gate| gate.kind) {
        _ if !candidate.panel.seats.is_empty() => Phase::Reviewing,
        None => Phase::Publishing,
        Some(GateKind::Secrets | GateKind::Migrations | GateKind::Branch) => Phase::Scanning,
        Some(_) if matches!(candidate.dependencies, Dependencies::Needed(_)) => Phase::InstallingTheChange,
        Some(_) if is_setting_up => Phase::SettingUp,
        Some(GateKind::Tests) => Phase::Testing,
        Some(GateKind::Proof) if candidate.proof().is_none() => Phase::Proving,
        Some(GateKind::Proof | GateKind::Command) => Phase::Scanning,
        Some(GateKind::Review) => Phase::Reviewing,
    }
}

pub fn of(run: &Run) -> Value {
    let settings = run.prepared.as_ref().map(|prepared| &prepared.settings);
    let unread = run.lead.as_ref().map_or(0, |lead| run.remarks.len() - lead.comments_read);
    let mut facts = json!({
        "run": run.start.run,
        "kind": run.start.kind,
        "local": run.start.repo.is_local(),
        "pull": run.start.markup.pull(),
        "pull_sign": run.start.markup.pull_sign(),
        "head": run.start.task.head,
        "queued": run.start.task.queued,
        "automatic": run.start.task.automatic,
        "checks": CheckName::ALL.map(|name| checks::standing(run, name)),
        "title": run.start.task.title,
        "requester": run.start.requester.login,
        "status": run.status(),
        "phase": phase(run),
        "ending": run.ending,
        "outage": run.outage,
        "stall": run.stall,
        "obstacle": run.stall.as_ref().map(|stall| run.locale().render("reasons#obstacle", json!({ "stall": stall }))),
        "runner": run.runner,
        "chore": run.start.chore,
        "card": run.card,
        "waits": run.open_card().is_some(),
        "question": run.open_question(),
        "settings": settings,
        "model": run.agents().first().and_then(|first| run.model_of(*first)).map(ToString::to_string),
        "unsandboxed": settings.is_some_and(|settings| settings.environment == Some(Environment::None)),
        "base": run.prepared.as_ref().map(|prepared| &prepared.base),
        "baseline": context::baseline(run),
        "base_tests": run.base_tests,
        "turns": run.lead.as_ref().map_or(0, |lead| lead.iterations),
        "agent": run.active().map(|conversation| conversation.agent),
        "candidate": run.candidate.as_ref().zip(settings).map(|(it, settings)| candidate(it, settings)),
        "change": files_at_stake(run).map(change),
        "rejections": run.rejections[run.follow.old_rejections..],
        "approvals": run.approvals,
        "published": run.published,
        "left_out": run.left_out,
        "unread": unread,
        "spent": run.spent,
        "replies": run.replies,
    });
    (facts["report"], facts["follow"]) = (json!(run.report.as_ref().map(|(text, _)| text)), follow(run));
    (facts["author"], facts["assignment"]) = (json!(run.author()), json!(assignment(run)));
    (facts["fallen"], facts["paused_by"]) = (json!(run.models_down), json!(run.paused_by()));
    if run.start.kind.is_retrospective() {
        facts["learning"] = learning(run);
    }
    facts["recalled"] = json!(recalled(run));
    let culprit = run.candidate.as_ref().and_then(|it| it.tests.as_ref()?.culprit()).map(|it| &it.suite.command);
    facts["failing"] = json!(culprit.or(settings.and_then(|it| it.test.as_ref())));
    facts["tests_verdict"] = json!(run.candidate.as_ref().and_then(|it| Some(it.tests.as_ref()?.verdict())));
    facts["undecided"] = json!(undecided_tests(run));
    facts["formatted"] = json!(run.formatted.as_ref().filter(|it| Some(&it.tree) == run.checkpoint.as_ref()));
    let template = run.pull_template().filter(|_| run.candidate.is_some() && run.published.is_none());
    facts["template"] = json!(template.map(|it| pull_template::fill(it, &run.template)).unwrap_or_default());
    if let Some(question) = run.plan.question() {
        facts["question"] = json!(question);
    }
    facts
}

/// What the tests' evidence would be now, while that gate waits for a person to decide.
fn undecided_tests(run: &Run) -> Option<Evidence> {
    let (prepared, candidate) = (run.prepared.as_ref()?, run.candidate.as_ref()?);
    let tests = candidate.tests.as_ref().filter(|tests| tests.verdict().is_for_a_person())?;
    let gate = prepared.settings.gates.iter().find(|gate| gate.kind == GateKind::Tests)?;
    Some(test_evidence::of_tests(gate, tests, run, prepared, candidate))
}

fn learning(run: &Run) -> Value {
    let memory = run.prepared.as_ref().map(|it| &it.memory);
    let case = memory.and_then(|it| it.case.as_ref());
    let cited = |seq: &&(i64, _)| run.hypotheses.iter().flatten().any(|it| it.events.contains(&seq.0));
    json!({
        "subject": run.start.subject,
        "is_deep": case.is_some_and(|it| it.is_deep),
        "hypotheses": run.hypotheses,
        "cited": case.iter().flat_map(|it| &it.events).filter(cited).collect::<Vec<_>>(),
        "proposal": run.proposal,
        "file": run.proposal.as_ref().map(|it| guidance_file(it.agent.name())),
    })
}

/// What the index gave for a question, and the answer names.
fn recalled(run: &Run) -> Vec<&RecalledPassage> {
    let (Some(prepared), Some(Ending::Done { answer: Some(answer) })) = (&run.prepared, &run.ending) else {
        return Vec::new();
    };
    let is_named = |it: &&RecalledPassage| {
        let file = it.place.rsplit_once(':').map(|(file, _)| file).filter(|_| !it.place.contains("://"));
        answer.contains(file.unwrap_or(&it.place))
    };
    prepared.memory.recalled.iter().filter(is_named).collect()
}

fn assignment(run: &Run) -> Option<Value> {
    let it = run.start.assignment.as_ref()?;
    Some(json!({
        "job": it.job,
        "parent": it.parent.number(),
        "approver": it.approver,
        "is_as_given": run.uses_plan_files(),
        "rules": it.rules,
        "coverage": run.coverage,
    }))
}

fn follow(run: &Run) -> Value {
    let it = &run.follow;
    json!({
        "round": it.round.as_ref().filter(|_| !it.is_quiet),
        "replies": it.replies.values().collect::<Vec<_>>(),
        "left_as_it_is": it.left_as_it_is,
        "salvaging": it.salvaging.is_some(),
        "can_be_salvaged": run.can_be_salvaged() && !run.start.repo.is_local(),
        "carried": it.carried,
        "is_draft": it.is_draft,
        "is_theirs": it.is_theirs,
        "openness": run.openness(),
        "is_held": run.is_held(),
        "patience": run.patience,
    })
}

/// The files of the commit or, on the card of a `setup` that an agent asked for, of its workspace.
fn files_at_stake(run: &Run) -> Option<&[FileChange]> {
    let is_for_setup = |card: &Card| matches!(card.action, Action::Setup { requested: Some(_), .. });
    let diffed = run.diffed.as_ref().filter(|_| run.card.as_ref().is_some_and(is_for_setup));
    run.candidate.as_ref().map(|candidate| run.new_files(candidate)).or(diffed.map(|(_, files)| files.as_slice()))
}

fn change(files: &[FileChange]) -> Value {
    json!({
        "files": files,
        "added": files.iter().map(|file| file.added).sum::<u64>(),
        "removed": files.iter().map(|file| file.removed).sum::<u64>(),
        "diff": context::diff(files, DIFF_BYTES),
    })
}

fn candidate(candidate: &Candidate, settings: &Settings) -> Value {
    let mut facts = json!(candidate);
    let reviewed = if candidate.panel.opinion.is_some() { candidate.files.as_slice() } else { &[] };
    facts["unreviewed"] =
        context::diff(reviewed, context::DIFF.bytes(settings.model_of(Agent::Reviewer)))["left_out"].take();
    facts
}
