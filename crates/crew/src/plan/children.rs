//! Between a plan and its child runs: what each starts from, and what they tell each other.

use serde_json::json;

use super::state::Planning;
use super::{documents, prompt, view};
use crate::{Run, context};
use forgecrew_domain::budget::Scope;
use forgecrew_domain::event::Event;
use forgecrew_domain::ids::{RunId, ThreadId};
use forgecrew_domain::outgoing::MarkupDialect;
use forgecrew_domain::people::Role;
use forgecrew_domain::plan::{
    Artifact, ArtifactKind, Assignment, Backlog, ChildStatus, DOCUMENTS, Edit, FOUNDATION, PlanDecision, PlanEvent,
    THREATS, Tooling,
};
use forgecrew_domain::run::{Ending, Input, Overrides, RunKind, RunStart, Task};
use forgecrew_domain::text::{Text, headline, single_spaced};

/// The issue of a story or a job, as the crew writes it.
pub fn issue(run: &Run, item: &str) -> Edit {
    let mut facts = view::of(run);
    let (story, task) = (run.plan.story(item), run.plan.task(item));
    (facts["item"], facts["story"], facts["task"]) = (item.into(), json!(story), json!(task));
    Edit { title: view::title(run, item), body: run.locale().render("comments/backlog", facts) }
}

/// The issue that it is a part of.
pub fn parent_of(run: &Run, item: &str) -> u64 {
    let story = run.plan.task(item).and_then(|task| run.plan.issues.get(&task.story));
    story.map_or(run.start.thread.number(), |issue| issue.number)
}

/// The run that an event starts. `run` has the event applied.
pub fn started_by(run: &Run, event: &Event) -> Option<RunStart> {
    let Event::Plan(PlanEvent::ChildStarted { job, run: id }) = event else { return None };
    let (plan, parent, is_study) = (&run.plan, &run.start, job.starts_with(THREATS));
    let (approved, own) = (plan.approved.as_ref().filter(|_| !is_study), plan.issues.get(job));
    let story = plan.task(job).and_then(|task| plan.story(&task.story));
    let rules = plan.artifacts.brief().into_iter().flat_map(|brief| &brief.rules);
    let mut files = if job == FOUNDATION || job == DOCUMENTS { documents::all(run) } else { Vec::new() };
    files.extend(
        approved
            .filter(|_| job == FOUNDATION)
            .iter()
            .flat_map(|it| &it.execution.scaffold)
            .flat_map(|it| it.files.clone()),
    );
    let assignment = Assignment {
        plan: parent.run.clone(),
        parent: parent.thread,
        job: job.clone(),
        approver: approved.and_then(|it| it.by.clone()),
        budget: approved.and_then(|it| it.execution.budget()),
        usual_budget: run.prepared.as_ref().and_then(|it| it.settings.plan.usual_budget),
        trunk: approved.and_then(|it| it.trunk.clone()),
        briefing: if is_study { Text::default() } else { briefing(run, job) },
        rules: rules.filter(|rule| story.is_some_and(|story| story.rules.contains(&rule.id))).cloned().collect(),
        files,
        tooling: tooling(run).filter(|_| !is_study),
        artifacts: if is_study { design_of(plan) } else { Vec::new() },
    };

    let mut task = Task { request: Text::default(), ..parent.task.clone() };
    if !is_study {
        let edit = own.and_then(|issue| issue.edit.clone());
        let story_edit = story.and_then(|story| plan.issues.get(&story.id)?.edit.as_ref());
        // On GitLab, a reporter may edit any issue.
        if parent.markup == MarkupDialect::Gitlab && (edit.is_some() || story_edit.is_some()) {
            task.author.role = Role::Viewer;
        }
        let usual = || Edit {
            title: view::title(run, job),
            body: prompt("job", json!({ "job": job, "task": plan.task(job) })),
        };
        Edit { title: task.title, body: task.body } = edit.unwrap_or_else(usual);
    }
    let thread = own.map_or(parent.thread, |issue| ThreadId::Issue(issue.number));
    let start = RunStart {
        run: id.clone(),
        subject: None,
        kind: if is_study { RunKind::ThreatModel } else { RunKind::Fix },
        thread,
        task,
        overrides: Overrides { budget: run.overrides.budget.filter(|_| is_study), ..run.overrides.clone() },
        // A terminal shows the cards of all of them.
        numbering: if parent.repo.is_local() { 100 * plan.children.len() as u32 } else { 0 },
        assignment: Some(assignment.into()),
        language: run.prepared.as_ref().and_then(|it| it.settings.language.clone()),
        ..parent.clone()
    };
    Some(start)
}

fn design_of(plan: &Planning) -> Vec<Artifact> {
    let ready = plan.ready.iter().filter(|story| !plan.is_closed(&story.id)).cloned().collect();
    let filed =
        [ArtifactKind::Brief, ArtifactKind::Architecture].into_iter().filter_map(|kind| plan.artifacts.get(kind));
    filed
        .map(|it| it.artifact.clone())
        .chain([Artifact::Backlog(Backlog { stories: ready, ..Backlog::default() })])
        .collect()
}

fn tooling(run: &Run) -> Option<Tooling> {
    let approved = run.plan.approved.as_ref()?;
    let (scaffold, image) =
        (approved.execution.scaffold.clone()?, approved.election.as_ref().map(|it| it.image.clone()));
    Some(Tooling {
        test: scaffold.test,
        setup: scaffold.setup,
        resources: image.as_ref().map(|_| approved.design.resources()),
        image,
        has_containers: run.prepared.as_ref()?.settings.plan.has_containers,
    })
}

fn briefing(run: &Run, job: &str) -> Text {
    let (plan, mut facts) = (&run.plan, view::of(run));
    let task = plan.task(job);
    let story = task.and_then(|task| plan.story(&task.story));
    facts["edit"] = json!(story.and_then(|story| plan.issues.get(&story.id)?.edit.as_ref()));
    (facts["job"], facts["task"], facts["story"]) = (job.into(), json!(task), json!(story));
    facts["room"] = context::ARTIFACT.bytes(run.prepared.as_ref().and_then(|it| it.settings.narrowest_model())).into();
    prompt("assignment", facts)
}

/// What an event makes a plan tell its children. None goes on without it.
pub fn mail(run: &Run, event: &Event) -> Vec<(RunId, Input)> {
    let children = run.plan.children.iter();
    let stop = |run: &RunId| (run.clone(), Input::Stop { by: "Its plan".into() });
    match event {
        Event::RunEnded(_) => children.filter(|it| !it.news.status.has_ended()).map(|it| stop(&it.news.run)).collect(),
        Event::Plan(PlanEvent::ChildStarted { job, .. }) if job.starts_with(THREATS) => {
            let outdated = children.filter(|it| it.job.starts_with(THREATS) && it.job != *job);
            outdated.filter(|it| !it.news.status.has_ended()).map(|it| stop(&it.news.run)).collect()
        }
        Event::Plan(PlanEvent::ChildResumed { job, by }) => {
            // The first `--budget` was for the planning. A later one is the remedy for a task that has spent its own.
            let budget =
                run.overrides.budget.filter(|it| run.start.repo.is_local() && Some(*it) != run.start.overrides.budget);
            let retry = || Input::Retry { by: by.clone(), overrides: Overrides { budget, ..run.overrides.clone() } };
            children.filter(|it| it.job == *job).map(|it| (it.news.run.clone(), retry())).collect()
        }
        _ => Vec::new(),
    }
}

/// How a run stands, if it is a plan's child.
pub fn child_status(run: &Run) -> Option<ChildStatus> {
    run.start.assignment.as_ref()?;
    let answers = run.remarks.iter().filter_map(|heard| {
        let (answer, by) = (heard.remark.text.clone(), heard.remark.from.clone());
        Some(PlanDecision { agent: run.author(), question: heard.answers.clone()?, answer, by })
    });
    let questions =
        run.open_question().map(|it| &it.text).into_iter().chain(run.plan.questions.iter().map(|it| &it.text));
    Some(ChildStatus {
        run: run.start.run.clone(),
        status: run.status(),
        cost: run.spent,
        pull: run.published.as_ref().map(|it| it.pull),
        branch: run.published.as_ref().map(|it| it.branch.clone()),
        commit: run.follow.pushed.clone(),
        openness: run.openness(),
        card: run.open_card().map(|card| (card.id, card.ask.approver)),
        questions: questions.cloned().collect(),
        reason: match &run.ending {
            Some(Ending::Blocked { reason, .. } | Ending::Failed { reason, .. }) => {
                Some(headline(&single_spaced(reason), 200).into())
            }
            _ => None,
        },
        is_paused: run.paused_by().is_some_and(|scope| *scope != Scope::Task),
        coverage: run.coverage.clone(),
        decisions: answers.collect(),
        threats: run.plan.artifacts.threats().cloned(),
    })
}
