//! How a plan stands, for the status page and the report.

use forgecrew_domain::ids::RunId;
use forgecrew_domain::money::Micros;
use forgecrew_domain::plan::Criterion;
use forgecrew_domain::roles::{self, Agent, Rank};
use forgecrew_domain::run::RunStatus;
use forgecrew_domain::text::Text;
use serde::Serialize;

use super::schedule::JobState;
use super::state::PlanStage;
use super::tracing::{RuleState, RuleTrace};
use super::{PlanState, view};
use crate::Run;
use crate::flows::fix::view::CriterionView;

#[derive(Serialize)]
pub struct PlanSummary<'a> {
    pub name: &'a Text,
    stage: &'static str,
    team: Vec<Member>,
    jobs: Vec<JobSummary<'a>>,
    rules: Vec<RuleTrace<'a>>,
    criteria: Vec<CriterionView>,
    pub tasks: Share,
    pub rules_tested: Share,
    /// With that of all its children.
    pub cost_micros: Micros,
    planning_micros: Micros,
}

#[derive(Clone, Copy, Serialize)]
pub struct Share {
    pub done: usize,
    pub all: usize,
}

#[derive(Serialize)]
struct Member {
    area: &'static str,
    agent: &'static str,
    /// What it is working on now. A developer may have several tasks.
    work: Vec<Text>,
}

#[derive(Serialize)]
struct JobSummary<'a> {
    title: Text,
    state: JobState,
    publishes_an_epic: bool,
    run: Option<&'a RunId>,
    cost_micros: Option<Micros>,
    /// Why it is blocked.
    reason: Option<&'a Text>,
}

impl<'a> PlanSummary<'a> {
    pub fn of(run: &'a Run, plan: &'a PlanState) -> Self {
        let jobs = plan.jobs();
        let tasks: Vec<_> = jobs.iter().filter(|job| job.task.is_some() && job.state != JobState::Dropped).collect();
        let rules = plan.traces_of_the_rules();
        let summaries = jobs.iter().map(|job| JobSummary {
            title: view::title(run, plan, job.id),
            state: job.state,
            publishes_an_epic: plan.epic_published_by(job.id).is_some(),
            run: job.child.map(|child| &child.news.run),
            cost_micros: job.child.map(|child| child.news.cost),
            reason: job.child.and_then(|child| child.news.reason.as_ref()),
        });
        Self {
            name: plan.artifacts.brief().map_or(&run.start.task.title, |brief| &brief.title),
            stage: if run.status() == RunStatus::Done { "done" } else { name_of_the_stage(plan) },
            team: team(run, plan),
            jobs: summaries.collect(),
            criteria: criteria_of_all_stories(plan),
            tasks: Share { done: tasks.iter().filter(|job| job.state.is_built()).count(), all: tasks.len() },
            rules_tested: Share {
                done: rules.iter().filter(|it| it.state == RuleState::Tested).count(),
                all: rules.len(),
            },
            rules,
            cost_micros: run.spend.spent + plan.spent_by_children(),
            planning_micros: run.spend.spent + plan.spent_on_threat_models(),
        }
    }
}

/// Those of a story that is being built count as not tried, unless they are being repaired.
fn criteria_of_all_stories(plan: &PlanState) -> Vec<CriterionView> {
    let walked = plan.criteria();
    let failed = plan.failed_criteria();
    let stories =
        plan.ready.iter().filter(|story| plan.delivers_by_epic() && plan.tasks().any(|it| it.story == story.id));
    let as_last_seen = |criterion: Criterion| {
        let same = walked.iter().chain(&failed).find(|it| it.id == criterion.id && it.text == criterion.text);
        view::criterion_view(plan, same.cloned().unwrap_or(criterion))
    };
    stories.flat_map(Criterion::all_of).map(as_last_seen).collect()
}

fn name_of_the_stage(plan: &PlanState) -> &'static str {
    match plan.stage() {
        PlanStage::Building if plan.is_in_acceptance() => "acceptance",
        PlanStage::Writing(Agent::Creative) | PlanStage::Confirming => "need",
        PlanStage::Writing(Agent::ProductOwner) | PlanStage::Promoting => "backlog",
        PlanStage::Writing(Agent::Architect) => "architecture",
        PlanStage::Writing(Agent::Infra) => "environment",
        PlanStage::Writing(_) | PlanStage::Approving => "execution_plan",
        PlanStage::Building => "build",
    }
}

fn team(run: &Run, plan: &PlanState) -> Vec<Member> {
    let work_of = |agent: Agent| {
        let mut work = Vec::new();
        if !run.has_ended() && plan.awake().is_some_and(|session| session.conversation.agent == agent) {
            work.push("Planning".into());
        }
        for child in plan.children.iter().filter(|child| child.news.status == RunStatus::Running) {
            if child.models_threats() && agent == Agent::Appsec {
                work.push("Threat models".into());
            } else if child.news.at_work == Some(agent) {
                work.push(view::title(run, plan, &child.job));
            }
        }
        work
    };
    let takes_part = |agent: Agent| agent.plans() || agent.develops() || agent.reviews();
    let member = |role: &roles::AgentRole| Member {
        area: match role.rank {
            Rank::Leads(area) | Rank::In(area) => area,
            Rank::Solo => "planning",
        },
        agent: role.title,
        work: work_of(role.agent),
    };
    roles::ROLES.iter().filter(|role| takes_part(role.agent)).map(member).collect()
}
