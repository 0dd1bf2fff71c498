//! A plan as people and its developers see it: the facts for its overview, cards, issues and documents.
//! The fields have the names that the templates read.

use std::collections::{BTreeMap, BTreeSet};

use forgecrew_domain::action::Action;
use forgecrew_domain::environment::Resources;
use forgecrew_domain::knowledge::NodeKind;
use forgecrew_domain::money::Micros;
use forgecrew_domain::outgoing::MarkupDialect;
use forgecrew_domain::plan::{
    ACCEPTANCE, Architecture, ArtifactKind, Brief, ChildStatus, Criterion, DOCUMENTS_FOLDER, EPIC, Election, Epic,
    Execution, MOST_WALKS, PlanAction, PlanDecision, PlannedTask, Product, Prototype, Rfc, Story, Threats,
    USUAL_PARALLELISM, diagrams,
};
use forgecrew_domain::roles::Agent;
use forgecrew_domain::text::Text;
use serde::Serialize;

use super::amendments::Amendment;
use super::near_duplicates::{Compared, NearDuplicate};
use super::schedule::{Job, JobState};
use super::state::PlanStage;
use super::tracing::RuleTrace;
use super::{Child, PlanState, PlannerQuestion, documents, messages};
use crate::flows::fix::view::CriterionView;
use crate::run::view::RunView;
use crate::{Render, Run};

#[derive(Serialize)]
pub struct PlanView<'a> {
    #[serde(flatten)]
    run: RunView<'a>,
    name: &'a Text,
    number: u64,
    is_gitlab: bool,
    /// The repository has no commit yet.
    is_empty: bool,
    folder: &'static str,
    /// What holds after this plan and those before it.
    product: Product,
    /// The one story that the text is about, if it is about one.
    story: Option<&'a Story>,
    #[serde(flatten)]
    conversation: ConversationView<'a>,
    #[serde(flatten)]
    artifacts: ArtifactsView<'a>,
    #[serde(flatten)]
    stories: StoriesView<'a>,
    #[serde(flatten)]
    work: WorkView<'a>,
}

#[derive(Serialize)]
struct ConversationView<'a> {
    stage: PlanStage,
    /// The planner that a plain comment goes to.
    active: Agent,
    at_work: Option<Agent>,
    questions: &'a [PlannerQuestion],
    decisions: Vec<&'a PlanDecision>,
    #[serde(rename = "twins")]
    near_duplicates: Vec<NearDuplicate>,
    amendment: Option<Amendment<'a>>,
    writer_without_an_answer: Option<&'a str>,
}

#[derive(Serialize)]
struct ArtifactsView<'a> {
    versions: BTreeMap<ArtifactKind, u32>,
    brief: Option<&'a Brief>,
    design: Option<&'a Architecture>,
    context_diagram: Option<String>,
    container_diagram: Option<String>,
    resources: Option<Resources>,
    election: Option<&'a Election>,
    execution: Option<&'a Execution>,
    threats: Option<&'a Threats>,
    #[serde(rename = "study")]
    threat_model_run: Option<&'a ChildStatus>,
    prototype: Option<&'a Prototype>,
    rfcs: &'a [Rfc],
}

#[derive(Serialize)]
struct StoriesView<'a> {
    epics: &'a [Epic],
    ready: &'a [Story],
    to_promote: Vec<&'a Story>,
    to_archive: Vec<&'a Story>,
    drafts: Vec<DraftStory<'a>>,
    /// The number of each story's and job's issue.
    issues: BTreeMap<&'a str, u64>,
    closed: Vec<&'a String>,
}

#[derive(Serialize)]
struct WorkView<'a> {
    /// For each job.
    budget: Micros,
    most_spend: Micros,
    usual_parallelism: u32,
    trunk: Option<&'a String>,
    started: Vec<&'a str>,
    jobs: Vec<JobView<'a>>,
    rules: Vec<RuleTrace<'a>>,
    by_epic: bool,
    /// How many pull requests the tasks will make, if they are delivered by epic.
    epic_count: usize,
    most_walks: usize,
    criteria: Vec<CriterionView>,
    failed_criteria: Vec<Criterion>,
    is_in_acceptance: bool,
    /// What the acceptance tester has last said.
    how_to_run: Option<&'a Text>,
    on_planning: Micros,
    total: Micros,
}

/// A story that is not complete.
#[derive(Serialize)]
pub struct DraftStory<'a> {
    id: &'a str,
    title: &'a Text,
    lacks: Vec<&'static str>,
}

#[derive(Serialize)]
pub struct JobView<'a> {
    id: &'a str,
    title: Text,
    issue: Option<u64>,
    task: Option<&'a PlannedTask>,
    state: JobState,
    kind: JobKind,
    news: Option<&'a ChildStatus>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
enum JobKind {
    Task,
    Acceptance,
    Epic,
    Other,
}

impl<'a> PlanView<'a> {
    pub fn of(run: &'a Run, plan: &'a PlanState) -> Self {
        let name = plan.artifacts.brief().map_or(&run.start.task.title, |brief| &brief.title);
        let product = documents::product(run, plan);
        Self {
            artifacts: ArtifactsView::of(plan, &product),
            run: RunView::of(run),
            name,
            number: run.start.thread.number(),
            is_gitlab: run.start.markup == MarkupDialect::Gitlab,
            is_empty: run.prepared.as_ref().is_some_and(|prepared| prepared.base.reference.is_empty()),
            folder: DOCUMENTS_FOLDER,
            product,
            story: None,
            conversation: ConversationView::of(run, plan),
            stories: StoriesView::of(plan),
            work: WorkView::of(run, plan),
        }
    }

    pub(crate) fn about(self, story: Option<&'a Story>) -> Self {
        Self { story, ..self }
    }
}

impl<'a> ConversationView<'a> {
    fn of(run: &Run, plan: &'a PlanState) -> Self {
        Self {
            stage: plan.stage(),
            active: plan.addressee(),
            at_work: plan.awake().map(|session| session.conversation.agent),
            questions: &plan.open_questions,
            decisions: plan.all_decisions().collect(),
            near_duplicates: near_duplicates_on_the_card(run, plan),
            amendment: plan.amendment(),
            writer_without_an_answer: plan.writer_without_an_answer(),
        }
    }
}

fn near_duplicates_on_the_card(run: &Run, plan: &PlanState) -> Vec<NearDuplicate> {
    let (Some(card), Some(prepared)) = (&run.approvals.card, &run.prepared) else { return Vec::new() };
    if plan.approved.is_some() && run.approvals.open_card().is_none() {
        return Vec::new();
    }
    let kind = match card.action {
        Action::Plan(PlanAction::Confirm { .. }) => NodeKind::Rule,
        Action::Plan(PlanAction::Promote { .. }) => NodeKind::Story,
        _ => return Vec::new(),
    };
    let by_meaning = plan.comparison.as_ref().filter(|it| it.kind == kind).and_then(|it| it.alike.clone());
    by_meaning.unwrap_or_else(|| Compared::new(kind, &plan.artifacts, &prepared.memory.known).by_words())
}

impl<'a> ArtifactsView<'a> {
    fn of(plan: &'a PlanState, product: &Product) -> Self {
        let artifacts = &plan.artifacts;
        let design = artifacts.architecture();
        let name = product.briefs.first().map_or("", |brief| &brief.title);
        let whole = product.architecture.as_ref();
        Self {
            versions: artifacts.all().map(|entry| (entry.artifact.kind(), entry.version)).collect(),
            brief: artifacts.brief(),
            design,
            context_diagram: whole.map(|design| diagrams::context(name, design)),
            container_diagram: whole.map(|design| diagrams::containers(name, design)),
            resources: design.map(Architecture::resources),
            election: plan.election(),
            execution: artifacts.execution(),
            threats: artifacts.threats(),
            threat_model_run: plan.last_threat_model().map(|child| &child.news),
            prototype: artifacts.prototype(),
            rfcs: artifacts.rfcs().map_or(&[], |all| &all.rfcs),
        }
    }
}

impl<'a> StoriesView<'a> {
    fn of(plan: &'a PlanState) -> Self {
        let is_complete = |id: &str| plan.complete_stories().any(|story| story.id == id);
        Self {
            epics: plan.artifacts.backlog().map_or(&[], |backlog| &backlog.epics),
            ready: &plan.ready,
            to_promote: plan.complete_stories().filter(|story| !plan.ready.contains(story)).collect(),
            to_archive: plan.ready.iter().filter(|story| !is_complete(&story.id)).collect(),
            drafts: DraftStory::all_of(plan),
            issues: plan.issues.by_item.iter().map(|(item, issue)| (item.as_str(), issue.number)).collect(),
            closed: plan.issues.by_item.keys().filter(|item| plan.issues.is_closed(item)).collect(),
        }
    }
}

impl<'a> DraftStory<'a> {
    pub(crate) fn all_of(plan: &'a PlanState) -> Vec<Self> {
        let live = plan.artifacts.backlog().into_iter().flat_map(|backlog| backlog.live());
        live.map(|story| Self { id: &story.id, title: &story.title, lacks: story.lacks() })
            .filter(|it| !it.lacks.is_empty())
            .collect()
    }
}

impl<'a> WorkView<'a> {
    fn of(run: &Run, plan: &'a PlanState) -> Self {
        let execution = plan.artifacts.execution();
        let budget = execution.and_then(Execution::budget).unwrap_or_default();
        let has_infrastructure = plan.election().is_some_and(|election| election.pull_request.is_some());
        let by_epic = match &plan.approved {
            Some(approved) => approved.by_epic,
            None => run.prepared.as_ref().is_some_and(|prepared| prepared.settings.plan.delivers_by_epic),
        };
        let tasks = execution.map_or(&[][..], |execution| &execution.tasks);
        let stories: Vec<_> =
            plan.ready.iter().filter(|story| tasks.iter().any(|task| task.story == story.id)).collect();
        let epic_count = BTreeSet::from_iter(stories.iter().map(|story| &story.epic)).len();
        // The foundation is a job too.
        let mut job_count = 1 + tasks.len() + usize::from(has_infrastructure);
        if by_epic {
            job_count += epic_count * (MOST_WALKS + 1) + stories.len() * (MOST_WALKS - 1);
        }
        Self {
            budget,
            most_spend: Micros(budget.0 * job_count as u64),
            usual_parallelism: USUAL_PARALLELISM,
            trunk: plan.approved.as_ref().and_then(|approved| approved.trunk.as_ref()),
            started: plan.started_jobs(),
            jobs: jobs(run, plan),
            rules: plan.traces_of_the_rules(),
            by_epic,
            epic_count,
            most_walks: MOST_WALKS,
            criteria: plan.criteria().into_iter().map(|criterion| criterion_view(plan, criterion)).collect(),
            is_in_acceptance: plan.is_in_acceptance(),
            failed_criteria: plan.failed_criteria(),
            how_to_run: plan
                .epics
                .iter()
                .rev()
                .filter(|epic| !epic.is_dropped)
                .find_map(|epic| plan.last_walk_of(epic))
                .map(|walk| &walk.how_to_run),
            on_planning: run.spend.spent + plan.spent_on_threat_models(),
            total: run.spend.spent + plan.spent_by_children(),
        }
    }
}

/// It is held against the tests of its epic's commit or, before there is one, of the acceptance tester's.
pub(super) fn criterion_view(plan: &PlanState, criterion: Criterion) -> CriterionView {
    let has_looked_for_it = |child: &&Child| child.news.coverage.iter().any(|test| test.rule == criterion.id);
    let passed = plan.children.iter().rfind(has_looked_for_it).map_or(&[][..], |child| &child.news.coverage);
    CriterionView::new(criterion, passed, None)
}

pub(crate) fn jobs<'a>(run: &Run, plan: &'a PlanState) -> Vec<JobView<'a>> {
    let view_of = |Job { id, task, child, state }: Job<'a>| {
        let issue = plan.issues.of(id);
        let edited_title = issue.and_then(|issue| issue.edit.as_ref()).map(|edit| edit.title.clone());
        let title = edited_title.unwrap_or_else(|| title(run, plan, id));
        let kind = match task {
            Some(_) => JobKind::Task,
            None if id.starts_with(ACCEPTANCE) => JobKind::Acceptance,
            None if id.starts_with(EPIC) => JobKind::Epic,
            None => JobKind::Other,
        };
        let issue = plan.issues.of(plan.item_of(id)).map(|issue| issue.number);
        JobView { id, title, issue, task, state, kind, news: child.map(|child| &child.news) }
    };
    plan.jobs().into_iter().map(view_of).collect()
}

/// The title of a story or a job.
pub fn title(run: &Run, plan: &PlanState, item: &str) -> Text {
    if let Some(own) = plan.ready_story(item).map(|story| &story.title).or(plan.task(item).map(|task| &task.title)) {
        return own.clone();
    }
    if let Some(work) = plan.epic_published_by(item) {
        let epics = plan.artifacts.backlog().into_iter().flat_map(|backlog| &backlog.epics);
        let of_the_epic = epics.filter(|epic| Some(&epic.id) == work.epic.as_ref()).map(|epic| &epic.title).next();
        let of_the_brief = plan.artifacts.brief().map(|brief| &brief.title);
        let title = of_the_epic.or(of_the_brief).unwrap_or(&run.start.task.title);
        let mut before = plan.epics.iter().take_while(|other| other.job != work.job);
        let is_a_follow_up = before.any(|other| other.epic == work.epic && !other.is_dropped);
        return match work.jobs.iter().find_map(|job| plan.task(job)) {
            Some(first_task) if is_a_follow_up => format!("{title}: {}", first_task.title).into(),
            _ => title.clone(),
        };
    }
    let scaffolds = plan.approved.as_ref().is_some_and(|approved| approved.execution.scaffold.is_some());
    let is_a_further_walk = plan.epic_with(item).is_some_and(|epic| epic.has_a_walk_before(item));
    messages::JobTitle { job: item, scaffolds, is_a_further_walk }.render_in(run.locale())
}
