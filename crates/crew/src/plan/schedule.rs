//! Carries an approved plan out: which job may start, and what becomes of the backlog's issues.

use std::ops::ControlFlow::{Break, Continue};

use serde::Serialize;
use serde_json::json;

use super::state::{Child, Phase, Planning};
use super::{Flow, plan};
use crate::Step;
use crate::stages::{Stage, record};
use forgecrew_domain::branches::BranchPolicy;
use forgecrew_domain::failure::Origin;
use forgecrew_domain::follow::Openness;
use forgecrew_domain::plan::{DOCUMENTS, FOUNDATION, INFRASTRUCTURE, PlanAction, PlanEvent, PlannedTask};
use forgecrew_domain::run::RunStatus;

/// A task, or another pull request of the plan.
pub struct Job<'a> {
    pub id: &'a str,
    pub task: Option<&'a PlannedTask>,
    pub child: Option<&'a Child>,
    pub state: State,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Queued,
    /// It has the label for that, and has not started.
    Held,
    Working,
    /// For a card or a question.
    Waiting,
    /// Its pull request is open.
    InReview,
    Blocked,
    Merged,
    /// A person closed its issue, or its story's.
    Dropped,
}

impl State {
    pub fn is_settled(self) -> bool {
        matches!(self, Self::Merged | Self::Dropped)
    }

    fn takes_a_developer(self) -> bool {
        matches!(self, Self::Working | Self::Waiting)
    }
}

impl Planning {
    /// In the order in which they should start.
    pub fn jobs(&self) -> Vec<Job<'_>> {
        let Some(approved) = &self.approved else { return Vec::new() };
        let has_infrastructure = approved.election.as_ref().is_some_and(|it| it.pull_request.is_some());
        let has_begun = |job: &&str| self.child(job).is_some();
        let ids = [FOUNDATION]
            .into_iter()
            .chain(approved.execution.tasks.iter().map(|task| task.id.as_str()))
            .chain(Some(INFRASTRUCTURE).filter(|job| has_infrastructure || has_begun(job)))
            .chain(Some(DOCUMENTS).filter(|job| self.issues.contains_key(*job) || has_begun(job)));
        ids.map(|id| self.job(id)).collect()
    }

    pub fn has_blocked_jobs(&self) -> bool {
        self.jobs().iter().any(|job| job.state == State::Blocked)
    }

    fn job<'a>(&'a self, id: &'a str) -> Job<'a> {
        let (task, child) = (self.task(id), self.child(id));
        let state = match child.map(|child| (child.is_merged, &child.news)) {
            None if self.is_closed(id) || task.is_some_and(|task| self.is_closed(&task.story)) => State::Dropped,
            None if self.issues.get(id).is_some_and(|issue| issue.is_held) => State::Held,
            None => State::Queued,
            Some((true, _)) => State::Merged,
            Some((_, news)) => match (news.status, news.pull.map(|_| news.openness)) {
                (RunStatus::Running, _) => State::Working,
                (RunStatus::Waiting, _) => State::Waiting,
                (RunStatus::Done, Some(Openness::Open)) => State::InReview,
                // A merge closes the issue, and word of that may come before word of the merge.
                (_, Some(Openness::Open)) => State::Blocked,
                (_, None) if news.openness == Openness::Closed => State::Dropped,
                _ if self.is_closed(id) => State::Dropped,
                _ => State::Blocked,
            },
        };
        Job { id, task, child, state }
    }

    /// The first job that may start, or go on, now.
    fn next_job<'j, 'a>(&self, jobs: &'j [Job<'a>]) -> Option<&'j Job<'a>> {
        let execution = &self.approved.as_ref()?.execution;
        let is_settled = |id: &str| jobs.iter().all(|job| job.id != id || job.state.is_settled());
        let has_footing = execution.scaffold.is_none() || is_settled(FOUNDATION);
        let tasks = || jobs.iter().filter_map(|job| Some((job.task?, job.state)));
        let developers = tasks().filter(|(_, state)| state.takes_a_developer()).count();
        // Work that starts before the module's last pull request is merged would conflict with it.
        let is_taken = |module: &str| {
            tasks()
                .any(|(task, state)| task.module == module && (state.takes_a_developer() || state == State::InReview))
        };
        // A further task would only run into the same budget.
        let is_paused =
            jobs.iter().any(|job| job.state == State::Blocked && job.child.is_some_and(|it| it.news.is_paused));
        let is_due = |job: &&Job| match job.child {
            None => job.state == State::Queued && !is_paused,
            Some(child) => job.state == State::Blocked && child.requeued_by.is_some(),
        };
        jobs.iter().filter(is_due).find(|job| match job.task {
            Some(task) => {
                has_footing
                    && developers < execution.parallelism as usize
                    && !is_taken(&task.module)
                    && task.after.iter().all(|id| is_settled(id))
            }
            // Run instructions can be tried only on the finished code.
            None if job.id == INFRASTRUCTURE => has_footing && tasks().all(|(_, state)| state.is_settled()),
            None => true,
        })
    }
}

impl Flow<'_> {
    pub(super) fn build(self) -> Stage {
        let (jobs, is_local) = (self.plan.jobs(), self.run.start.repo.is_local());
        if let Some(job) = jobs.iter().find(|job| is_local && job.state == State::InReview) {
            return self.act(PlanAction::Integrate { job: job.id.into() });
        }
        if let Some(job) = self.plan.next_job(&jobs) {
            return match job.child.and_then(|child| child.requeued_by.clone()) {
                Some(by) => plan([PlanEvent::ChildResumed { job: job.id.into(), by }]),
                // Its story has been closed and reopened.
                None if self.plan.issues.get(job.id).is_some_and(|issue| issue.is_retired) => {
                    self.act(PlanAction::WriteIssue { item: job.id.into() })
                }
                None => self.act(PlanAction::Start { job: job.id.into() }),
            };
        }
        if jobs.iter().all(|job| job.state.is_settled()) {
            let is_documented = jobs.iter().any(|job| job.id == DOCUMENTS) || !self.plan.are_documents_outdated();
            return match DOCUMENTS.to_owned() {
                _ if is_documented || jobs[0].state == State::Dropped => Continue(()),
                job if is_local => self.act(PlanAction::Start { job }),
                item => self.act(PlanAction::WriteIssue { item }),
            };
        }
        // On a forge, a blocked task waits in its own thread. A terminal has only one.
        if is_local && !jobs.iter().any(|job| job.state.takes_a_developer()) {
            return record([self.run.blocked(
                Origin::Model,
                "jobs_blocked",
                json!({ "jobs": super::view::jobs(self.run) }),
            )]);
        }
        Break(Step::Wait)
    }

    pub(super) fn keep_the_issues(self) -> Stage {
        if let Some(item) = self.plan.unwritten.first().filter(|_| !self.run.start.repo.is_local()) {
            return self.act(PlanAction::WriteIssue { item: item.clone() });
        }
        let (jobs, is_building) = (self.plan.jobs(), self.plan.phase() == Phase::Building);
        // A forge closes an issue by itself only on a merge into the default branch.
        let is_closed_by_a_merge = |job: &Job| {
            self.prepared.settings.branches == BranchPolicy::Trunk && job.child.is_some_and(|it| it.news.pull.is_some())
        };
        let is_over = |item: &str| match jobs.iter().find(|job| job.id == item) {
            Some(job) => job.state == State::Dropped || (job.state == State::Merged && !is_closed_by_a_merge(job)),
            None if self.plan.story(item).is_none() => true,
            None => {
                let tasks: Vec<_> = jobs.iter().filter(|job| job.task.is_some_and(|it| it.story == item)).collect();
                is_building
                    && tasks.iter().all(|job| job.state.is_settled())
                    && tasks.iter().any(|job| job.state == State::Merged)
            }
        };
        // What a person has reopened stays open.
        let open = self.plan.issues.iter().filter(|(_, issue)| issue.is_open && !issue.is_retired);
        match open.map(|(item, _)| item).find(|item| is_over(item)) {
            Some(item) => plan([PlanEvent::IssueRetired { item: item.clone() }]),
            None => Continue(()),
        }
    }
}
