//! Delivery by epic.
//! Its jobs add one commit each to its stack, the acceptance tester walks the result, and one run publishes it.
//! Epics follow each other, each from the target branch as the one before has left it.

use std::ops::ControlFlow::{Break, Continue};

use forgecrew_domain::plan::{
    ACCEPTANCE, Criterion, EPIC, FOUNDATION, INFRASTRUCTURE, MOST_WALKS, PlanAction, PlannedTask, REPAIR, Stack, Walk,
};
use forgecrew_domain::run::RunStatus;

use super::schedule::{Job, JobState};
use super::story::Plan;
use super::{Child, PlanEvent, PlanState, messages};
use crate::Render;
use crate::step::{Stage, Step, record};

/// The work that one pull request delivers. Later work on the same epic of the backlog is another of these.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EpicWork {
    /// The job that publishes it. Its issue is also that of the jobs which are no tasks.
    pub job: String,
    /// Its id in the backlog. `None` for the stories that have no epic.
    pub epic: Option<String>,
    pub jobs: Vec<String>,
    /// `None` until the target branch has been read.
    pub stack: Option<Stack>,
    pub is_dropped: bool,
}

impl EpicWork {
    pub(super) fn has(&self, job: &str) -> bool {
        self.jobs.iter().any(|own| own == job)
    }

    pub(super) fn has_a_walk_before(&self, job: &str) -> bool {
        self.jobs.iter().take_while(|own| *own != job).any(|own| own.starts_with(ACCEPTANCE))
    }
}

impl PlanState {
    pub(super) fn delivers_by_epic(&self) -> bool {
        self.approved.as_ref().is_some_and(|approved| approved.by_epic)
    }

    /// The one that is being built, or waits to be merged.
    pub fn open_epic(&self) -> Option<&EpicWork> {
        self.epics.last().filter(|epic| !epic.is_dropped && !self.is_merged(epic))
    }

    /// From the first walk of the epic at hand until that is merged.
    pub(super) fn is_in_acceptance(&self) -> bool {
        self.open_epic().is_some_and(|epic| self.walks_of(epic).next().is_some())
    }

    pub(super) fn is_merged(&self, epic: &EpicWork) -> bool {
        self.child(&epic.job).is_some_and(|child| child.is_merged)
    }

    pub(super) fn epic_with(&self, job: &str) -> Option<&EpicWork> {
        self.epics.iter().rfind(|epic| epic.has(job))
    }

    pub(super) fn epic_published_by(&self, job: &str) -> Option<&EpicWork> {
        self.epics.iter().find(|epic| epic.job == job)
    }

    /// The story or job in whose issue a job is done.
    pub fn item_of<'a>(&'a self, job: &'a str) -> &'a str {
        match self.epic_with(job) {
            Some(epic) if self.task(job).is_none() => &epic.job,
            _ => job,
        }
    }

    fn epic_of_the_backlog(&self, task: &PlannedTask) -> Option<&String> {
        self.ready_story(&task.story)?.epic.as_ref()
    }

    /// The tasks of this epic that have yet to start, with those of any other that they come after.
    pub(super) fn tasks_left_for(&self, epic: Option<&String>) -> Vec<String> {
        let left: Vec<_> = self.jobs().into_iter().filter(Job::has_yet_to_start).filter_map(|job| job.task).collect();
        let mut chosen: Vec<_> = left.iter().filter(|task| self.epic_of_the_backlog(task) == epic).collect();
        while let Some(needed) =
            left.iter().find(|task| !chosen.contains(task) && chosen.iter().any(|other| other.after.contains(&task.id)))
        {
            chosen.push(needed);
        }
        chosen.into_iter().map(|task| task.id.clone()).collect()
    }

    fn walks_of<'a>(&'a self, epic: &'a EpicWork) -> impl DoubleEndedIterator<Item = &'a Child> {
        self.children.iter().filter(|child| child.job.starts_with(ACCEPTANCE) && epic.has(&child.job))
    }

    pub(super) fn last_walk_of<'a>(&'a self, epic: &'a EpicWork) -> Option<&'a Walk> {
        self.walks_of(epic).rev().find_map(|child| child.news.walk.as_ref())
    }

    /// Those of the stories that this epic finishes, each with what its last walk found.
    pub(super) fn criteria_of(&self, epic: &EpicWork) -> Vec<Criterion> {
        let jobs = self.jobs();
        let mut criteria = Vec::new();
        for story in &self.ready {
            let tasks: Vec<_> = jobs.iter().filter(|job| job.task.is_some_and(|task| task.story == story.id)).collect();
            let is_stacked_here = |job: &&Job| epic.has(job.id) && job.child.is_some_and(|child| child.is_stacked);
            if !tasks.iter().any(is_stacked_here) || !tasks.iter().all(|job| job.state.is_built()) {
                continue;
            }
            criteria.extend(Criterion::all_of(story));
        }
        let last_walk = self.walks_of(epic).rev().find_map(|it| Some(it.news.walk.as_ref()?.applied_to(&it.criteria)));
        for walked in last_walk.into_iter().flatten() {
            if let Some(same) = criteria.iter_mut().find(|it| it.id == walked.id && it.text == walked.text) {
                *same = walked;
            }
        }
        criteria
    }

    /// Each story's, as the last epic that finished that story has them.
    pub(super) fn criteria(&self) -> Vec<Criterion> {
        let mut all: Vec<Criterion> = Vec::new();
        for epic in self.epics.iter().filter(|epic| !epic.is_dropped) {
            let newer = self.criteria_of(epic);
            all.retain(|old| newer.iter().all(|new| new.story != old.story));
            all.extend(newer);
        }
        all
    }

    /// Those that failed when their story was last walked.
    /// Unlike `criteria`, it has them while they are being repaired too.
    pub(super) fn failed_criteria(&self) -> Vec<Criterion> {
        let mut newest: Vec<Criterion> = Vec::new();
        for child in self.epics.iter().filter(|epic| !epic.is_dropped).flat_map(|epic| self.walks_of(epic)) {
            let walked = child.news.walk.as_ref().map(|walk| walk.applied_to(&child.criteria)).unwrap_or_default();
            newest.retain(|old| walked.iter().all(|new| new.story != old.story));
            newest.extend(walked);
        }
        let is_still_asked_for = |criterion: &Criterion| {
            self.ready_story(&criterion.story).is_some_and(|story| story.acceptance.contains(&criterion.text))
        };
        newest.retain(|criterion| criterion.has_failed() && is_still_asked_for(criterion));
        newest
    }

    /// Whether the product has gained a commit, or the plan a new approval, since the last walk began.
    fn needs_a_walk(&self, epic: &EpicWork, stack: &Stack) -> bool {
        let Some(last) = self.walks_of(epic).next_back() else { return true };
        last.approvals_before < self.approvals
            || stack.commits[last.commits_before..].iter().any(|commit| commit.job != last.job)
    }
}

impl Plan<'_> {
    pub(super) fn build_by_epic(self) -> Stage {
        let state = self.state;
        let jobs = state.jobs();
        let Some(epic) = state.open_epic() else { return self.begin_an_epic(&jobs) };
        let Some(stack) = &epic.stack else { return Break(Step::Wait) };
        let state_of_the_epic = state.state_of_job(&epic.job);
        if state_of_the_epic == JobState::Dropped {
            return record(PlanEvent::EpicDropped);
        }
        let is_on_offer = state.child(&epic.job).is_some();
        let may_go_on = |job: &Job| if is_on_offer { job.id == epic.job } else { epic.has(job.id) };
        if !is_on_offer {
            self.stack_what_is_done(epic, stack)?;
        }
        self.integrate_on_disk(&jobs)?;
        self.start_the_next_job(&jobs, may_go_on)?;
        let is_built = jobs.iter().filter(|job| epic.has(job.id)).all(|job| job.state.is_built());
        if is_built && state_of_the_epic == JobState::Queued {
            return self.finish_the_epic(epic, stack);
        }
        self.wait_for(&jobs)
    }

    fn begin_an_epic(self, jobs: &[Job]) -> Stage {
        let left: Vec<_> = jobs.iter().filter(|job| job.has_yet_to_start()).collect();
        if left.is_empty() {
            return Continue(());
        }
        let first_task = left.iter().find_map(|job| job.task);
        let epic = first_task.and_then(|task| self.state.epic_of_the_backlog(task));
        let mut own = self.state.tasks_left_for(epic);
        own.extend(left.iter().filter(|job| [FOUNDATION, INFRASTRUCTURE].contains(&job.id)).map(|job| job.id.into()));
        let job = format!("{EPIC}{}", self.state.epics.len() + 1);
        record(PlanEvent::EpicBegan { job, epic: epic.cloned(), jobs: own })
    }

    /// Only a commit that has passed the gates on the very top is stacked.
    /// The others move up one at a time, since all but the first would have to move again.
    fn stack_what_is_done(self, epic: &EpicWork, stack: &Stack) -> Stage {
        let unstacked = || self.state.children.iter().filter(|child| epic.has(&child.job) && !child.is_stacked);
        let mut done = unstacked().filter(|child| child.news.status == RunStatus::Done);
        let top = stack.top().commit;
        let fits = |child: &&Child| child.news.handed_in.as_ref().is_none_or(|commit| commit.parent == top);
        if let Some(child) = done.clone().find(fits) {
            return record(PlanEvent::Stacked { job: child.job.clone() });
        }
        let is_one_moving = unstacked().any(|child| child.has_moved_up && child.news.status == RunStatus::Running);
        match done.next() {
            Some(child) if !is_one_moving => record(PlanEvent::ChildMovesUp { job: child.job.clone() }),
            _ => Continue(()),
        }
    }

    fn finish_the_epic(self, epic: &EpicWork, stack: &Stack) -> Stage {
        let state = self.state;
        let criteria = state.criteria_of(epic);
        if !criteria.is_empty() && state.needs_a_walk(epic, stack) {
            let walks = state.children.iter().filter(|child| child.job.starts_with(ACCEPTANCE)).count();
            return self.act(PlanAction::Start { job: format!("{ACCEPTANCE}{}", walks + 1) });
        }
        let walks: Vec<_> = state.walks_of(epic).filter(|walk| walk.approvals_before == state.approvals).collect();
        let may_repair = walks.len() < MOST_WALKS && walks.last().is_some_and(|last| !last.has_led_to_repairs);
        if may_repair && criteria.iter().any(Criterion::has_failed) {
            return record(PlanEvent::RepairsPlanned { tasks: self.repairs_of(&criteria) });
        }
        self.act(PlanAction::Start { job: epic.job.clone() })
    }

    /// One task for each story of which a criterion has failed.
    fn repairs_of(self, criteria: &[Criterion]) -> Vec<PlannedTask> {
        let failed: Vec<_> = criteria.iter().filter(|criterion| criterion.has_failed()).collect();
        let of_each_story = failed.chunk_by(|one, other| one.story == other.story);
        let locale = self.run.locale();
        let repair = |(failed, number): (&[&Criterion], usize)| {
            let story = &failed[0].story;
            let last_task = self.state.tasks().rfind(|task| task.story == *story);
            PlannedTask {
                id: format!("{REPAIR}{number}"),
                story: story.clone(),
                title: messages::RepairTitle { story: &failed[0].story_title }.render_in(locale),
                detail: messages::RepairDetail { criteria: failed.to_vec() }.render_in(locale),
                module: last_task.map(|task| task.module.clone()).unwrap_or_default(),
                after: Vec::new(),
            }
        };
        of_each_story.zip(self.state.repairs.len() + 1..).map(repair).collect()
    }
}
