//! Carries an approved plan out: which job may start, and what becomes of the backlog's issues.

use std::ops::ControlFlow::{Break, Continue};

use forgecrew_domain::branches::BranchPolicy;
use forgecrew_domain::failure::Origin;
use forgecrew_domain::follow::Openness;
use forgecrew_domain::plan::{DOCUMENTS, FOUNDATION, INFRASTRUCTURE, PlanAction, PlannedTask};
use forgecrew_domain::run::RunStatus;
use serde::Serialize;

use super::state::PlanStage;
use super::story::Plan;
use super::{Child, PlanEvent, PlanState, messages, view};
use crate::step::{Stage, Step, record};

/// A task, or another pull request of the plan.
pub(super) struct Job<'a> {
    pub id: &'a str,
    pub task: Option<&'a PlannedTask>,
    pub child: Option<&'a Child>,
    pub state: JobState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum JobState {
    Queued,
    /// Its issue is on hold, and it has not started.
    Held,
    Working,
    /// A card or a question of its run waits.
    Waiting,
    /// Its pull request is open.
    InReview,
    Blocked,
    Merged,
    /// A person closed its issue, or its story's.
    Dropped,
}

impl JobState {
    pub(super) fn is_settled(self) -> bool {
        matches!(self, Self::Merged | Self::Dropped)
    }

    fn takes_a_developer(self) -> bool {
        matches!(self, Self::Working | Self::Waiting)
    }
}

impl PlanState {
    /// In the order in which they should start. Empty until the plan is approved.
    pub(super) fn jobs(&self) -> Vec<Job<'_>> {
        let Some(approved) = &self.approved else { return Vec::new() };
        let mut ids = vec![FOUNDATION];
        ids.extend(approved.execution.tasks.iter().map(|task| task.id.as_str()));
        let has_infrastructure = approved.election.as_ref().is_some_and(|election| election.pull_request.is_some());
        if has_infrastructure || self.child(INFRASTRUCTURE).is_some() {
            ids.push(INFRASTRUCTURE);
        }
        if self.issues.of(DOCUMENTS).is_some() || self.child(DOCUMENTS).is_some() {
            ids.push(DOCUMENTS);
        }
        ids.into_iter()
            .map(|id| Job { id, task: self.task(id), child: self.child(id), state: self.state_of_job(id) })
            .collect()
    }

    pub fn has_blocked_jobs(&self) -> bool {
        self.jobs().iter().any(|job| job.state == JobState::Blocked)
    }

    fn state_of_job(&self, id: &str) -> JobState {
        let Some(child) = self.child(id) else {
            if self.issues.is_closed(id) || self.task(id).is_some_and(|task| self.issues.is_closed(&task.story)) {
                return JobState::Dropped;
            }
            let is_held = self.issues.of(id).is_some_and(|issue| issue.is_held);
            return if is_held { JobState::Held } else { JobState::Queued };
        };
        if child.is_merged {
            return JobState::Merged;
        }
        let news = &child.news;
        let has_an_open_pull_request = news.pull.is_some() && news.openness == Openness::Open;
        let was_closed = (news.pull.is_none() && news.openness == Openness::Closed) || self.issues.is_closed(id);
        match news.status {
            RunStatus::Running => JobState::Working,
            RunStatus::Waiting => JobState::Waiting,
            RunStatus::Done if has_an_open_pull_request => JobState::InReview,
            // A merge closes the issue, and word of that may come before word of the merge.
            RunStatus::Done | RunStatus::Blocked | RunStatus::Failed if was_closed && !has_an_open_pull_request => {
                JobState::Dropped
            }
            RunStatus::Done | RunStatus::Blocked | RunStatus::Failed => JobState::Blocked,
        }
    }

    /// The first job that may start, or go on, now.
    fn next_job<'j, 'a>(&self, jobs: &'j [Job<'a>]) -> Option<&'j Job<'a>> {
        let execution = &self.approved.as_ref()?.execution;
        let is_settled = |id: &str| jobs.iter().all(|job| job.id != id || job.state.is_settled());
        let has_its_scaffold = execution.scaffold.is_none() || is_settled(FOUNDATION);
        let tasks = || jobs.iter().filter_map(|job| Some((job.task?, job.state)));
        let has_a_free_developer =
            tasks().filter(|(_, state)| state.takes_a_developer()).count() < execution.parallelism as usize;
        // Work that starts before the module's last pull request is merged would conflict with it.
        let is_taken = |module: &str| {
            tasks().any(|(task, state)| {
                task.module == module && (state.takes_a_developer() || state == JobState::InReview)
            })
        };
        // A further task would only run into the same budget.
        let is_paused = jobs
            .iter()
            .any(|job| job.state == JobState::Blocked && job.child.is_some_and(|child| child.news.is_paused));
        let is_due = |job: &&Job| match job.child {
            None => job.state == JobState::Queued && !is_paused,
            Some(child) => job.state == JobState::Blocked && child.requeued_by.is_some(),
        };
        jobs.iter().filter(is_due).find(|job| match job.task {
            Some(task) => {
                has_its_scaffold
                    && has_a_free_developer
                    && !is_taken(&task.module)
                    && task.after.iter().all(|id| is_settled(id))
            }
            // Run instructions can be tried only on the finished code.
            None if job.id == INFRASTRUCTURE => has_its_scaffold && tasks().all(|(_, state)| state.is_settled()),
            None => true,
        })
    }
}

impl Plan<'_> {
    pub(super) fn build(self) -> Stage {
        let jobs = self.state.jobs();
        let is_local = self.run.start.repo.is_local();
        if is_local && let Some(job) = jobs.iter().find(|job| job.state == JobState::InReview) {
            return self.act(PlanAction::Integrate { job: job.id.into() });
        }
        if let Some(job) = self.state.next_job(&jobs) {
            return self.start(job);
        }
        if jobs.iter().all(|job| job.state.is_settled()) {
            return self.renew_the_documents(&jobs);
        }
        // On a forge, a blocked task waits in its own thread. A terminal has only one.
        if is_local && !jobs.iter().any(|job| job.state.takes_a_developer()) {
            return record(
                self.run.blocked(Origin::Model, messages::JobsBlocked { jobs: view::jobs(self.run, self.state) }),
            );
        }
        Break(Step::Wait)
    }

    fn start(self, job: &Job) -> Stage {
        if let Some(by) = job.child.and_then(|child| child.requeued_by.clone()) {
            return record(PlanEvent::ChildResumed { job: job.id.into(), by });
        }
        // Its story has been closed and reopened.
        if self.state.issues.of(job.id).is_some_and(|issue| issue.is_retired) {
            return self.act(PlanAction::WriteIssue { item: job.id.into() });
        }
        self.act(PlanAction::Start { job: job.id.into() })
    }

    fn renew_the_documents(self, jobs: &[Job]) -> Stage {
        let has_renewed_them = jobs.iter().any(|job| job.id == DOCUMENTS);
        let are_unwanted = jobs.iter().any(|job| job.id == FOUNDATION && job.state == JobState::Dropped);
        if has_renewed_them || are_unwanted || !self.state.are_documents_outdated() {
            return Continue(());
        }
        if self.run.start.repo.is_local() {
            return self.act(PlanAction::Start { job: DOCUMENTS.into() });
        }
        self.act(PlanAction::WriteIssue { item: DOCUMENTS.into() })
    }

    pub(super) fn keep_the_issues(self) -> Stage {
        let issues = &self.state.issues;
        if !self.run.start.repo.is_local()
            && let Some(item) = issues.unwritten.first()
        {
            return self.act(PlanAction::WriteIssue { item: item.clone() });
        }
        let jobs = self.state.jobs();
        // What a person has reopened stays open.
        let mut open =
            issues.by_item.iter().filter(|(_, issue)| issue.is_open && !issue.is_retired).map(|(item, _)| item);
        match open.find(|item| self.is_for_the_crew_to_close(item, &jobs)) {
            Some(item) => record(PlanEvent::IssueRetired { item: item.clone() }),
            None => Continue(()),
        }
    }

    fn is_for_the_crew_to_close(self, item: &str, jobs: &[Job]) -> bool {
        if let Some(job) = jobs.iter().find(|job| job.id == item) {
            // A forge closes an issue by itself only on a merge into the default branch.
            let is_closed_by_a_merge = self.prepared.settings.branches == BranchPolicy::Trunk
                && job.child.is_some_and(|child| child.news.pull.is_some());
            return job.state == JobState::Dropped || (job.state == JobState::Merged && !is_closed_by_a_merge);
        }
        if self.state.ready_story(item).is_none() {
            return true;
        }
        let tasks: Vec<_> = jobs.iter().filter(|job| job.task.is_some_and(|task| task.story == item)).collect();
        self.state.stage() == PlanStage::Building
            && tasks.iter().all(|job| job.state.is_settled())
            && tasks.iter().any(|job| job.state == JobState::Merged)
    }
}
