//! Between a plan and its child runs: what each starts from, and what they tell each other.

use forgecrew_domain::budget::Scope;
use forgecrew_domain::ids::{RunId, ThreadId};
use forgecrew_domain::outgoing::MarkupDialect;
use forgecrew_domain::people::Role;
use forgecrew_domain::plan::{
    Artifact, ArtifactKind, Assignment, Backlog, ChildStatus, DOCUMENTS, Edit, EpicAccount, FOUNDATION, PlanDecision,
    Rule, Story, THREATS, Tooling,
};
use forgecrew_domain::run::{Ending, Input, Overrides, RunKind, RunStart, RunStatus, Task};
use forgecrew_domain::text::{Text, headline, single_spaced};

use super::epics::EpicWork;
use super::view::{self, PlanView};
use super::{Approved, PlanEvent, PlanState, documents, messages};
use crate::agent::context;
use crate::event::LifecycleEvent;
use crate::{Event, Render, Run};

/// The cards of all children can be answered in one place, so each numbers its own from a further multiple of this.
const CARDS_PER_CHILD: u32 = 100;

/// The issue of a story or a job, as the crew writes it.
pub fn issue(run: &Run, plan: &PlanState, item: &str) -> Edit {
    let body = messages::BacklogIssue {
        plan: PlanView::of(run, plan).about(plan.ready_story(item)),
        item,
        task: plan.task(item),
        parts: plan.epic_published_by(item).map_or(&[], |epic| &epic.jobs),
    };
    Edit { title: view::title(run, plan, item), body: body.render_in(run.locale()) }
}

pub fn label_of(plan: &PlanState, item: &str) -> &'static str {
    if plan.epic_published_by(item).is_some() {
        "crew:epic"
    } else if plan.ready_story(item).is_some() {
        "crew:story"
    } else {
        "crew:task"
    }
}

/// The title of the milestone that all of a plan's issues have.
/// Nothing that changes is in it, as it is looked up by that.
pub fn milestone(run: &Run) -> Text {
    format!("{} (plan {})", headline(&run.start.task.title, 100), run.start.thread.number()).into()
}

/// For a new issue with this number: the pairs of an issue and one that it waits for, as far as both are written.
pub fn dependencies(plan: &PlanState, item: &str, number: u64) -> Vec<(u64, u64)> {
    let number_of = |task: &str| if task == item { Some(number) } else { Some(plan.issues.of(task)?.number) };
    let pairs = plan.tasks().flat_map(|task| task.after.iter().map(|before| (task.id.as_str(), before.as_str())));
    pairs
        .filter(|(task, before)| *task == item || *before == item)
        .filter_map(|(task, before)| number_of(task).zip(number_of(before)))
        .collect()
}

/// The number of the issue that an item is a part of.
pub fn parent_of(run: &Run, plan: &PlanState, item: &str) -> u64 {
    let story = plan.task(item).and_then(|task| plan.issues.of(&task.story));
    story.map_or(run.start.thread.number(), |issue| issue.number)
}

/// The run that an event starts. `run` has the event applied.
pub fn started_by(run: &Run, event: &Event) -> Option<RunStart> {
    let Event::Plan(PlanEvent::ChildStarted { job, run: id }) = event else { return None };
    let plan = run.plan()?;
    let parent = &run.start;
    let mut start = RunStart {
        run: id.clone(),
        subject: None,
        thread: plan.issues.of(plan.item_of(job)).map_or(parent.thread, |issue| ThreadId::Issue(issue.number)),
        task: Task { request: Text::default(), ..parent.task.clone() },
        overrides: run.overrides.clone(),
        numbering: CARDS_PER_CHILD * plan.children.len() as u32,
        language: run.prepared.as_ref().and_then(|prepared| prepared.settings.language.clone()),
        ..parent.clone()
    };
    if job.starts_with(THREATS) {
        start.kind = RunKind::ThreatModel;
        start.assignment = Some(Box::new(Assignment { artifacts: design_of(plan), ..bare_assignment(run, job) }));
    } else {
        start.kind = RunKind::Fix;
        start.overrides.budget = None;
        start.assignment = Some(Box::new(assignment_of_a_fix(run, plan, job)));
        describe_the_job(&mut start.task, run, plan, job);
    }
    Some(start)
}

fn bare_assignment(run: &Run, job: &str) -> Assignment {
    Assignment {
        plan: run.start.run.clone(),
        parent: run.start.thread,
        job: job.into(),
        approver: None,
        budget: None,
        usual_budget: run.prepared.as_ref().and_then(|prepared| prepared.settings.plan.usual_budget),
        trunk: None,
        briefing: Text::default(),
        rules: Vec::new(),
        files: Vec::new(),
        tooling: None,
        has_egress: false,
        artifacts: Vec::new(),
        stack: None,
        criteria: Vec::new(),
        epic: None,
    }
}

fn assignment_of_a_fix(run: &Run, plan: &PlanState, job: &str) -> Assignment {
    let mut assignment = Assignment { briefing: briefing(run, plan, job), ..bare_assignment(run, job) };
    if let (Some(story), Some(brief)) = (story_of(plan, job), plan.artifacts.brief()) {
        assignment.rules = brief.rules.iter().filter(|rule| story.rules.contains(&rule.id)).cloned().collect();
    }
    if job == FOUNDATION || job == DOCUMENTS {
        assignment.files = documents::all(run, plan);
    }
    if let Some(epic) = plan.open_epic() {
        assignment.stack.clone_from(&epic.stack);
        if assignment.is_an_acceptance() || job == epic.job {
            assignment.criteria = plan.criteria_of(epic);
        }
        if job == epic.job {
            assignment.files = documents::all(run, plan);
            assignment.epic = Some(account_of(plan, epic));
        }
    }
    if let Some(approved) = &plan.approved {
        assignment.approver = approved.by.clone();
        assignment.budget = approved.execution.budget();
        assignment.trunk = approved.trunk.clone();
        assignment.tooling = tooling(run, approved);
        assignment.has_egress = approved.design.egress.is_some();
        if job == FOUNDATION {
            assignment.files.extend(approved.execution.scaffold.iter().flat_map(|scaffold| scaffold.files.clone()));
        }
    }
    assignment
}

fn account_of(plan: &PlanState, epic: &EpicWork) -> EpicAccount {
    let stories: Vec<_> = epic.jobs.iter().filter_map(|job| story_of(plan, job)).collect();
    let rules = plan.artifacts.brief().into_iter().flat_map(|brief| &brief.rules);
    let mut tests = Vec::new();
    for test in plan.tests_of_the_rules() {
        if !tests.contains(test.coverage) {
            tests.push(test.coverage.clone());
        }
    }
    let failed_stories = plan.failed_criteria().into_iter().filter_map(|criterion| plan.ready_story(&criterion.story));
    EpicAccount {
        rules: rules.filter(|rule| stories.iter().any(|story| story.rules.contains(&rule.id))).cloned().collect(),
        tests,
        contradicted: failed_stories.flat_map(|story| story.rules.clone()).collect(),
        how_to_run: plan.last_walk_of(epic).map(|walk| walk.how_to_run.clone()).unwrap_or_default(),
    }
}

fn story_of<'a>(plan: &'a PlanState, job: &str) -> Option<&'a Story> {
    plan.ready_story(&plan.task(job)?.story)
}

/// What a person has made of the issue of the job's story.
fn edit_of_its_story<'a>(plan: &'a PlanState, job: &str) -> Option<&'a Edit> {
    plan.issues.of(&story_of(plan, job)?.id)?.edit.as_ref()
}

fn describe_the_job(task: &mut Task, run: &Run, plan: &PlanState, job: &str) {
    let edit = plan.issues.of(job).and_then(|issue| issue.edit.as_ref());
    // On GitLab, a reporter may edit any issue.
    if run.start.markup == MarkupDialect::Gitlab && (edit.is_some() || edit_of_its_story(plan, job).is_some()) {
        task.author.role = Role::Viewer;
    }
    if let Some(edit) = edit {
        task.title = edit.title.clone();
        task.body = edit.body.clone();
    } else {
        task.title = view::title(run, plan, job);
        task.body = messages::JobDescription { job, task: plan.task(job) }.render();
    }
}

/// What appsec starts from.
fn design_of(plan: &PlanState) -> Vec<Artifact> {
    let filed =
        [ArtifactKind::Brief, ArtifactKind::Architecture].into_iter().filter_map(|kind| plan.artifacts.get(kind));
    let mut artifacts: Vec<_> = filed.map(|entry| entry.artifact.clone()).collect();
    let stories = plan.ready.iter().filter(|story| !plan.issues.is_closed(&story.id)).cloned().collect();
    artifacts.push(Artifact::Backlog(Backlog { stories, ..Backlog::default() }));
    artifacts
}

fn tooling(run: &Run, approved: &Approved) -> Option<Tooling> {
    let scaffold = approved.execution.scaffold.clone()?;
    let image = approved.election.as_ref().map(|election| election.image.clone());
    Some(Tooling {
        test: scaffold.test,
        setup: scaffold.setup,
        resources: image.as_ref().map(|_| approved.design.resources()),
        image,
        has_containers: run.prepared.as_ref()?.settings.plan.has_containers,
    })
}

fn outdated_rules<'a>(plan: &'a PlanState, job: &str) -> Vec<&'a Rule> {
    let (Some(story), Some(brief)) = (story_of(plan, job), plan.artifacts.brief()) else { return Vec::new() };
    let last_built = plan.children.iter().rfind(|it| plan.task(&it.job).is_some() && (it.is_stacked || it.is_merged));
    let rules = last_built.into_iter().flat_map(|child| &child.rules);
    rules.filter(|rule| story.rules.contains(&rule.id) && !brief.rules.contains(rule)).collect()
}

fn briefing(run: &Run, plan: &PlanState, job: &str) -> Text {
    let briefing = messages::AssignmentBriefing {
        plan: PlanView::of(run, plan).about(story_of(plan, job)),
        job,
        task: plan.task(job),
        owns_its_story: plan.task(job).is_some_and(|task| plan.is_the_last_of_its_story(task)),
        outdated_rules: outdated_rules(plan, job),
        edit: edit_of_its_story(plan, job),
        edited_stories: plan
            .ready
            .iter()
            .filter_map(|story| Some((&story.id, plan.issues.of(&story.id)?.edit.as_ref()?)))
            .collect(),
        room: context::ARTIFACT.bytes(run.prepared.as_ref().and_then(|prepared| prepared.settings.narrowest_model())),
    };
    briefing.render()
}

/// What an event makes a plan tell its children. None goes on without its plan.
pub fn mail(run: &Run, event: &Event) -> Vec<(RunId, Input)> {
    let Some(plan) = run.plan() else { return Vec::new() };
    let under_way = plan.children.iter().filter(|child| !child.news.status.has_ended());
    let stop = |child: &super::Child| (child.news.run.clone(), Input::Stop { by: "Its plan".into() });
    match event {
        Event::Lifecycle(LifecycleEvent::RunEnded(_)) => under_way.map(stop).collect(),
        Event::Plan(PlanEvent::ChildStarted { job, .. }) if job.starts_with(THREATS) => {
            under_way.filter(|child| child.models_threats() && child.job != *job).map(stop).collect()
        }
        Event::Plan(PlanEvent::Approved { .. }) => under_way.filter(|child| child.is_set_aside()).map(stop).collect(),
        Event::Plan(PlanEvent::EpicDropped) => under_way.filter(|child| !child.models_threats()).map(stop).collect(),
        Event::Plan(PlanEvent::ChildMovesUp { job }) => {
            let news = plan.child(job).zip(run.stack());
            Vec::from_iter(
                news.map(|(child, stack)| (child.news.run.clone(), Input::StackGrew(Box::new(stack.clone())))),
            )
        }
        Event::Lifecycle(LifecycleEvent::Chosen { by, overrides }) if overrides.autopilot_in_the_thread.is_some() => {
            let overrides =
                Overrides { autopilot_in_the_thread: overrides.autopilot_in_the_thread, ..Overrides::default() };
            let choice = Input::Choose { by: by.clone(), overrides };
            plan.children.iter().map(|child| (child.news.run.clone(), choice.clone())).collect()
        }
        Event::Plan(PlanEvent::ChildResumed { job, by }) => {
            // The first `--budget` was for the planning. A later one is the remedy for a task that has spent its own.
            let is_a_remedy = run.start.repo.is_local() && run.overrides.budget != run.start.overrides.budget;
            let overrides =
                Overrides { budget: if is_a_remedy { run.overrides.budget } else { None }, ..run.overrides.clone() };
            Vec::from_iter(
                plan.child(job).map(|child| (child.news.run.clone(), Input::Retry { by: by.clone(), overrides })),
            )
        }
        _ => Vec::new(),
    }
}

/// How a run stands, if it is a plan's child.
pub fn child_status(run: &Run) -> Option<ChildStatus> {
    run.start.assignment.as_ref()?;
    let decisions = run.thread.comments.iter().filter_map(|received| {
        let question = received.answers.clone()?;
        Some(PlanDecision {
            agent: run.author(),
            question,
            answer: received.comment.text.clone(),
            by: received.comment.from.clone(),
        })
    });
    let of_planners = run.plan().into_iter().flat_map(|plan| &plan.open_questions).map(|question| &question.text);
    let questions = run.thread.open_question().map(|question| &question.text).into_iter().chain(of_planners);
    Some(ChildStatus {
        run: run.start.run.clone(),
        status: run.status(),
        cost: run.spend.spent,
        pull: run.published().map(|published| published.pull),
        branch: run.published().map(|published| published.branch.clone()),
        commit: run.fix().and_then(|fix| fix.pull_request.pushed.clone()),
        openness: run.openness(),
        card: run.approvals.open_card().map(|card| (card.id, card.ask.approver)),
        questions: questions.cloned().collect(),
        reason: match &run.lifecycle.ending {
            Some(Ending::Blocked { reason, .. } | Ending::Failed { reason, .. }) => {
                Some(headline(&single_spaced(reason), 200).into())
            }
            Some(Ending::Done { .. }) | None => None,
        },
        is_paused: run.paused_by().is_some_and(|scope| *scope != Scope::Task),
        coverage: run.change().map(|change| change.coverage.clone()).unwrap_or_default(),
        decisions: decisions.collect(),
        threats: run.plan().and_then(|plan| plan.artifacts.threats().cloned()),
        handed_in: run.commit_for_the_stack(),
        late_comments: run.comments_that_came_too_late(),
        walk: run.fix().and_then(|fix| fix.draft.walk.clone()).filter(|_| run.status() == RunStatus::Done),
        at_work: run.active().map(|conversation| conversation.agent).filter(|_| run.status() == RunStatus::Running),
    })
}
