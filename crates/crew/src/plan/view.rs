//! A plan as people and its developers see it: the facts for its overview, cards, issues and documents.

use serde_json::{Value, json};

use super::schedule::{Job, State};
use super::state::Planning;
use super::{documents, near_duplicates};
use crate::Run;
use forgecrew_domain::action::Action;
use forgecrew_domain::knowledge::NodeKind;
use forgecrew_domain::money::Micros;
use forgecrew_domain::plan::{PlanAction, Rule, THREATS, USUAL_PARALLELISM, diagrams};
use forgecrew_domain::text::Text;

/// All of `view::of`, and the plan's own facts beside them.
pub fn of(run: &Run) -> Value {
    let (plan, artifacts, mut facts) = (&run.plan, &run.plan.artifacts, crate::view::of(run));
    let (design, execution, scheduled) = (artifacts.architecture(), artifacts.execution(), plan.jobs());
    let name = artifacts.brief().map_or(&run.start.task.title, |brief| &brief.title);
    let is_complete = |id: &str| plan.complete_stories().any(|story| story.id == id);
    let drafts = artifacts.backlog().into_iter().flat_map(|it| it.live()).filter(|story| !is_complete(&story.id));
    let budget = execution.and_then(|it| it.budget()).unwrap_or_default();
    let other_jobs = 1 + usize::from(plan.election().is_some_and(|it| it.pull_request.is_some()));
    let versions = artifacts.all().map(|entry| (json!(entry.artifact.kind()), entry.version));
    let studies = plan.children.iter().filter(|child| child.job.starts_with(THREATS));
    let own = json!({
        "name": name,
        "number": run.start.thread.number(),
        "is_gitlab": run.start.markup.pull_sign() == '!',
        "is_empty": run.prepared.as_ref().is_some_and(|it| it.base.reference.is_empty()),
        "stage": plan.phase(),
        "active": plan.active(),
        "at_work": plan.desks.iter().rfind(|desk| desk.is_awake).map(|desk| desk.conversation.agent),
        "questions": plan.questions,
        "decisions": plan.all_decisions().collect::<Vec<_>>(),
        "versions": Value::from_iter(versions.map(|(kind, version)| (kind.as_str().unwrap_or_default().to_owned(), version))),
        "brief": artifacts.brief(),
        "epics": artifacts.backlog().map_or(&[][..], |it| &it.epics),
        "ready": plan.ready,
        "to_promote": plan.complete_stories().filter(|story| !plan.ready.contains(story)).collect::<Vec<_>>(),
        "to_archive": plan.ready.iter().filter(|story| !is_complete(&story.id)).collect::<Vec<_>>(),
        "drafts": drafts.map(|it| json!({ "id": it.id, "title": it.title, "lacks": it.lacks() })).collect::<Vec<_>>(),
        "design": design,
        "context_diagram": design.map(|design| diagrams::context(name, design)),
        "container_diagram": design.map(|design| diagrams::containers(name, design)),
        "resources": design.map(|design| design.resources()),
        "election": plan.election(),
        "execution": execution,
        "budget": budget,
        "most_spend": Micros(budget.0 * (execution.map_or(0, |it| it.tasks.len()) + other_jobs) as u64),
        "usual_parallelism": USUAL_PARALLELISM,
        "threats": artifacts.threats(),
        "study": plan.last_study().map(|study| &study.news),
        "prototype": artifacts.prototype(),
        "rfcs": artifacts.rfcs().map_or(&[][..], |it| &it.rfcs),
        "folder": documents::folder(run),
        "trunk": plan.approved.as_ref().and_then(|it| it.trunk.as_ref()),
        "issues": Value::from_iter(plan.issues.iter().map(|(item, issue)| (item.clone(), issue.number))),
        "closed": plan.issues.keys().filter(|item| plan.is_closed(item)).collect::<Vec<_>>(),
        "started": plan.started(),
        "jobs": jobs(run),
        "rules": artifacts.brief().iter().flat_map(|it| &it.rules).map(|it| trace(plan, &scheduled, it)).collect::<Vec<_>>(),
        "on_planning": studies.fold(run.spent, |sum, study| sum + study.news.cost),
        "total": run.spent + plan.spent_by_children(),
    });
    let shown = match run
        .card
        .as_ref()
        .map(|card| &card.action)
        .filter(|_| plan.approved.is_none() || run.open_card().is_some())
    {
        Some(Action::Plan(PlanAction::Confirm { .. })) => Some(NodeKind::Rule),
        Some(Action::Plan(PlanAction::Promote { .. })) => Some(NodeKind::Story),
        _ => None,
    };
    let near_duplicates =
        shown.zip(run.prepared.as_ref()).map(|(kind, it)| near_duplicates::of(kind, artifacts, &it.memory.known));
    facts["twins"] = json!(near_duplicates.unwrap_or_default());
    if let (Value::Object(facts), Value::Object(own)) = (&mut facts, own) {
        facts.extend(own);
    }
    facts
}

pub fn jobs(run: &Run) -> Vec<Value> {
    let plan = &run.plan;
    let job = |Job { id, task, child, state }| {
        json!({
            "id": id,
            "title": plan.issues.get(id).and_then(|it| it.edit.as_ref()).map_or_else(|| title(run, id), |it| it.title.clone()),
            "issue": plan.issues.get(id).map(|issue| issue.number),
            "task": task,
            "state": state,
            "news": child.map(|child| &child.news),
        })
    };
    plan.jobs().into_iter().map(job).collect()
}

/// Of a story or a job.
pub fn title(run: &Run, item: &str) -> Text {
    let plan = &run.plan;
    let own = plan.story(item).map(|story| &story.title).or(plan.task(item).map(|task| &task.title));
    let scaffolds = plan.approved.as_ref().is_some_and(|it| it.execution.scaffold.is_some());
    own.cloned().unwrap_or_else(|| run.locale().render("titles#job", json!({ "job": item, "scaffolds": scaffolds })))
}

/// From a rule to its stories, their tasks, and the tests and pull requests of those.
fn trace(plan: &Planning, jobs: &[Job], rule: &Rule) -> Value {
    let stories: Vec<_> = plan.ready.iter().filter(|it| it.rules.contains(&rule.id)).map(|it| &it.id).collect();
    let tasks: Vec<_> = jobs.iter().filter(|job| job.task.is_some_and(|task| stories.contains(&&task.story))).collect();
    let is_published = |job: &Job| matches!(job.state, State::InReview | State::Merged);
    let news = tasks.iter().filter(|job| is_published(job)).filter_map(|job| Some(&job.child?.news));
    let tests: Vec<_> = news
        .flat_map(|news| news.coverage.iter().map(move |it| (news, it)))
        .filter(|(_, it)| it.rule == rule.id && it.test.is_some())
        .map(|(news, it)| json!({ "path": it.path, "test": it.test, "pull": news.pull }))
        .collect();
    let state = match () {
        () if !tests.is_empty() => "tested",
        () if !plan.ready.is_empty() && stories.iter().all(|story| plan.is_closed(story)) => "no_story",
        () if plan.approved.is_none() || tasks.iter().any(|job| !is_published(job) && !job.state.is_settled()) => {
            "pending"
        }
        () if tasks.iter().any(|job| is_published(job)) => "no_test",
        () => "no_task",
    };
    let tasks: Vec<_> = tasks.iter().map(|job| job.id).collect();
    json!({ "id": rule.id, "text": rule.text, "stories": stories, "tasks": tasks, "tests": tests, "state": state })
}
