//! Carries an approved plan out: which job may start, and what becomes of the backlog's issues.

use std::ops::ControlFlow::{Break, Continue};

use forgecrew_domain::branches::BranchPolicy;
use forgecrew_domain::failure::Origin;
use forgecrew_domain::follow::Openness;
use forgecrew_domain::plan::{ACCEPTANCE, DOCUMENTS, FOUNDATION, INFRASTRUCTURE, PlanAction, PlannedTask};
use forgecrew_domain::run::RunStatus;
use serde::Serialize;

use super::state::PlanStage;
use super::story::Plan;
use super::{Child, PlanEvent, PlanState, messages, view};
use crate::step::{Stage, Step, record};

/// A task, or another piece of the plan's work that has a run.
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
    /// Its commit is in its epic's stack, and that is not merged yet.
    Stacked,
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

    /// What comes after it can start.
    pub(super) fn is_built(self) -> bool {
        self == Self::Stacked || self.is_settled()
    }

    fn takes_a_developer(self) -> bool {
        matches!(self, Self::Working | Self::Waiting)
    }
}

impl Job<'_> {
    pub(super) fn has_yet_to_start(&self) -> bool {
        matches!(self.state, JobState::Queued | JobState::Held)
    }
}

impl PlanState {
    /// In the order in which they should start. Empty until the plan is approved.
    pub(super) fn jobs(&self) -> Vec<Job<'_>> {
        let Some(approved) = &self.approved else { return Vec::new() };
        let mut ids = vec![FOUNDATION];
        ids.extend(self.tasks().map(|task| task.id.as_str()));
        let has_infrastructure = approved.election.as_ref().is_some_and(|election| election.pull_request.is_some());
        if has_infrastructure || self.child(INFRASTRUCTURE).is_some() {
            ids.push(INFRASTRUCTURE);
        }
        if self.issues.of(DOCUMENTS).is_some() || self.child(DOCUMENTS).is_some() {
            ids.push(DOCUMENTS);
        }
        for epic in &self.epics {
            ids.extend(epic.jobs.iter().map(String::as_str).filter(|job| job.starts_with(ACCEPTANCE)));
            ids.push(&epic.job);
        }
        ids.into_iter()
            .map(|id| Job { id, task: self.task(id), child: self.child(id), state: self.state_of_job(id) })
            .collect()
    }

    pub fn has_blocked_jobs(&self) -> bool {
        self.jobs().iter().any(|job| job.state == JobState::Blocked)
    }

    pub(super) fn state_of_job(&self, id: &str) -> JobState {
        let epic = self.epic_with(id);
        if epic.or(self.epic_published_by(id)).is_some_and(|epic| epic.is_dropped) {
            return JobState::Dropped;
        }
        let Some(child) = self.child(id) else {
            if self.issues.is_closed(id) || self.task(id).is_some_and(|task| self.issues.is_closed(&task.story)) {
                return JobState::Dropped;
            }
            let is_held = self.issues.of(self.item_of(id)).is_some_and(|issue| issue.is_held);
            return if is_held { JobState::Held } else { JobState::Queued };
        };
        match epic {
            Some(epic) if child.is_stacked && self.is_merged(epic) => return JobState::Merged,
            Some(_) if child.is_stacked => return JobState::Stacked,
            // Its issue was closed, and the epic has gone on without it.
            Some(epic) if self.child(&epic.job).is_some() => return JobState::Dropped,
            Some(_) if child.news.status == RunStatus::Done => return JobState::Working,
            _ => {}
        }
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
    fn next_job<'j, 'a>(&self, jobs: &'j [Job<'a>], may_go_on: impl Fn(&Job) -> bool) -> Option<&'j Job<'a>> {
        let execution = &self.approved.as_ref()?.execution;
        let is_built = |id: &str| jobs.iter().all(|job| job.id != id || job.state.is_built());
        // In a stack the documents come first too, or every task that began beside them would have to move up.
        let has_its_foundation = is_built(FOUNDATION) || (execution.scaffold.is_none() && !self.delivers_by_epic());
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
        // The last task of a story makes it work from end to end, for which it needs the others' code.
        let waits_for_its_story = |task: &PlannedTask| {
            let others = || tasks().filter(|(other, _)| other.story == task.story && other.id != task.id);
            self.is_the_last_of_its_story(task)
                && others().any(|(_, state)| state.takes_a_developer() || state == JobState::InReview)
        };
        jobs.iter().filter(is_due).filter(|job| may_go_on(job)).find(|job| match job.task {
            Some(task) => {
                has_its_foundation
                    && has_a_free_developer
                    && !is_taken(&task.module)
                    && task.after.iter().all(|id| is_built(id))
                    && !waits_for_its_story(task)
            }
            // Run instructions can be tried only on the finished code.
            None if job.id == INFRASTRUCTURE => {
                let mut tasks_before = jobs.iter().filter(|other| other.task.is_some() && may_go_on(other));
                has_its_foundation && tasks_before.all(|other| other.state.is_built())
            }
            None => true,
        })
    }

    /// Whether all other tasks of its story have started, or been dropped.
    pub(super) fn is_the_last_of_its_story(&self, task: &PlannedTask) -> bool {
        let mut others = self.tasks().filter(|other| other.story == task.story && other.id != task.id);
        others.all(|other| !matches!(self.state_of_job(&other.id), JobState::Queued | JobState::Held))
    }
}

impl Plan<'_> {
    pub(super) fn build_by_task(self) -> Stage {
        let jobs = self.state.jobs();
        self.integrate_on_disk(&jobs)?;
        self.start_the_next_job(&jobs, |_| true)?;
        if jobs.iter().all(|job| job.state.is_settled()) {
            return self.renew_the_documents(&jobs);
        }
        self.wait_for(&jobs)
    }

    pub(super) fn integrate_on_disk(self, jobs: &[Job]) -> Stage {
        match jobs.iter().find(|job| job.state == JobState::InReview) {
            Some(job) if self.run.start.repo.is_local() => self.act(PlanAction::Integrate { job: job.id.into() }),
            _ => Continue(()),
        }
    }

    pub(super) fn start_the_next_job(self, jobs: &[Job], may_go_on: impl Fn(&Job) -> bool) -> Stage {
        self.state.next_job(jobs, may_go_on).map_or(Continue(()), |job| self.start(job))
    }

    /// On a forge, a blocked task waits in its own thread. A terminal has only one.
    pub(super) fn wait_for(self, jobs: &[Job]) -> Stage {
        if self.run.start.repo.is_local() && !jobs.iter().any(|job| job.state.takes_a_developer()) {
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
        // A change that people may yet refuse stays off the forge.
        if !self.run.start.repo.is_local()
            && !self.state.is_being_amended()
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
            return !self.state.is_being_amended();
        }
        let tasks: Vec<_> = jobs.iter().filter(|job| job.task.is_some_and(|task| task.story == item)).collect();
        self.state.stage() == PlanStage::Building
            && tasks.iter().all(|job| job.state.is_settled())
            && tasks.iter().any(|job| job.state == JobState::Merged)
            && !self.state.criteria().iter().any(|criterion| criterion.story == item && criterion.claim().is_none())
    }
}
