//! How approvals, and the events of its issues and its children, change a plan's state.

use forgecrew_domain::follow::Openness;
use forgecrew_domain::ids::RunId;
use forgecrew_domain::money::Micros;
use forgecrew_domain::plan::{
    ACCEPTANCE, Artifact, ChildStatus, DOCUMENTS, FOUNDATION, INFRASTRUCTURE, PlannedTask, PlannerMessage,
};
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::{Person, RunStatus};

use crate::flows::plan::state::{Issues, SET_ASIDE};
use crate::flows::plan::{Approved, Child, Issue, PlanState};

impl PlanState {
    pub(super) fn promote(&mut self) {
        let ready: Vec<_> = self.complete_stories().cloned().collect();
        self.issues
            .unwritten
            .extend(ready.iter().filter(|story| !self.ready.contains(story)).map(|story| story.id.clone()));
        let now = self.artifacts.tick();
        self.milestones.stories_promoted_at = now;
        if ready.iter().flat_map(|story| &story.tasks).ne(self.ready.iter().flat_map(|story| &story.tasks)) {
            self.milestones.tasks_corrected_at = now;
        }
        self.ready = ready;
    }

    pub(super) fn on_approved(&mut self, trunk: Option<String>, by_epic: bool, by: Option<Person>) {
        let (Some(execution), Some(design)) =
            (self.artifacts.execution().cloned(), self.artifacts.architecture().cloned())
        else {
            return;
        };
        let by_epic = self.approved.as_ref().map_or(by_epic, |earlier| earlier.by_epic);
        let election = self.election().cloned();
        self.set_outdated_children_aside();

        let has_no_issue = |job: &str| !by_epic && self.issues.of(job).is_none_or(|issue| issue.is_retired);
        let mut items = self.stories_whose_rules_have_changed();
        if has_no_issue(FOUNDATION) {
            items.push(FOUNDATION.to_owned());
        }
        items.extend(
            execution.tasks.iter().filter(|task| self.task(&task.id) != Some(task)).map(|task| task.id.clone()),
        );
        if election.as_ref().is_some_and(|election| election.pull_request.is_some()) && has_no_issue(INFRASTRUCTURE) {
            items.push(INFRASTRUCTURE.to_owned());
        }
        items.retain(|item| self.child(item).is_none());
        self.issues.unwritten.extend(items);
        self.planners.human_acts += 1;
        self.approvals += 1;
        let basis = self.basis_for_an_approval();
        self.approved =
            Some(Approved { execution, design, election, by, trunk, by_epic, at: self.artifacts.tick(), basis });

        if let Some(open) = self.open_epic().filter(|open| self.child(&open.job).is_none()) {
            let mut tasks = self.tasks_left_for(open.epic.as_ref());
            tasks.retain(|task| !open.has(task));
            self.add_to_the_open_epic(tasks);
        }
    }

    /// A scaffold that has got nowhere, and an epic that is not published yet, begin again.
    /// Their runs stay among the children, under other names, for what they have cost.
    fn set_outdated_children_aside(&mut self) {
        let epic_on_offer = self.open_epic().map(|epic| epic.job.clone());
        for child in &mut self.children {
            let is_unpublished = Some(&child.job) == epic_on_offer.as_ref() && child.news.pull.is_none();
            if child.is_a_failed_foundation() || is_unpublished {
                child.job = format!("{}{SET_ASIDE}{}", child.job, child.news.run);
            }
        }
    }

    /// Their issues show those rules.
    fn stories_whose_rules_have_changed(&self) -> Vec<String> {
        let changes = self.amendment().map(|amendment| amendment.rules).unwrap_or_default();
        let stories = self.ready.iter().filter(|story| changes.iter().any(|change| story.rules.contains(&change.id)));
        stories.map(|story| story.id.clone()).collect()
    }

    fn add_to_the_open_epic(&mut self, jobs: impl IntoIterator<Item = String>) {
        if let Some(epic) = self.epics.last_mut() {
            epic.jobs.extend(jobs);
        }
    }

    pub(super) fn on_stacked(&mut self, job: &str) {
        let commit = self.child(job).and_then(|child| child.news.handed_in.clone());
        if let Some(stack) = self.epics.last_mut().and_then(|epic| epic.stack.as_mut()) {
            stack.commits.extend(commit);
        }
        self.with_child(job, |child| child.is_stacked = true);
    }

    pub(super) fn on_repairs_planned(&mut self, tasks: Vec<PlannedTask>) {
        if let Some(walk) = self.children.iter_mut().rfind(|child| child.job.starts_with(ACCEPTANCE)) {
            walk.has_led_to_repairs = true;
        }
        self.issues.unwritten.extend(tasks.iter().map(|task| task.id.clone()));
        self.add_to_the_open_epic(tasks.iter().map(|task| task.id.clone()));
        self.repairs.extend(tasks);
    }

    pub(super) fn on_child_started(&mut self, job: String, run: RunId) {
        if job == FOUNDATION || job == DOCUMENTS {
            self.milestones.documents_written_at = self.artifacts.now();
            self.milestones.decisions_documented = self.all_decisions().count();
        }
        let mut criteria = Vec::new();
        if job.starts_with(ACCEPTANCE) {
            criteria = self.open_epic().map(|epic| self.criteria_of(epic)).unwrap_or_default();
            self.add_to_the_open_epic([job.clone()]);
        }
        self.children.push(Child {
            job,
            news: just_started(run),
            is_merged: false,
            requeued_by: None,
            rules: self.artifacts.brief().map(|brief| brief.rules.clone()).unwrap_or_default(),
            approvals_before: self.approvals,
            commits_before: self
                .open_epic()
                .and_then(|epic| epic.stack.as_ref())
                .map_or(0, |stack| stack.commits.len()),
            criteria,
            is_stacked: false,
            has_moved_up: false,
            has_led_to_repairs: false,
        });
    }

    pub(super) fn on_news(&mut self, news: ChildStatus) {
        if let Some(before) =
            self.last_threat_model().map(|child| child.news.clone()).filter(|before| before.run == news.run)
        {
            for question in news.questions.iter().skip(before.questions.len()) {
                self.ask(Agent::Appsec, question.clone());
            }
            if let Some(threats) = &news.threats
                && news.threats != before.threats
            {
                // A study of a change that people go on to refuse must not cost the other stories their models.
                let threats = Artifact::Threats(threats.over(self.artifacts.threats()));
                let version = self.artifacts.version_of(&threats);
                self.artifacts.file(threats, version);
            }
        }
        let was_one_waiting = self.has_a_child_that_waits();
        let Some(place) = self.children.iter().position(|child| child.news.run == news.run) else { return };
        let joins_a_stack = self.epic_with(&self.children[place].job).is_some();
        let child = &mut self.children[place];
        let is_done = news.status == RunStatus::Done;
        child.is_merged |= news.openness == Openness::Merged || (is_done && news.pull.is_none() && !joins_a_stack);
        if is_done {
            child.requeued_by = None;
        }
        for comment in news.late_comments.iter().filter(|comment| !child.news.late_comments.contains(comment)) {
            let message = PlannerMessage { agent: Agent::DevLead, user_comment: comment.clone(), comment: None };
            self.messages.unread.push(message);
        }
        child.news = news;
        self.has_waiting_changed = was_one_waiting != self.has_a_child_that_waits();
    }

    pub(super) fn requeue(&mut self, by: &str, is_meant: impl Fn(RunStatus) -> bool) {
        for child in self.children.iter_mut().filter(|child| is_meant(child.news.status)) {
            child.requeued_by = Some(by.into());
        }
    }

    pub(super) fn with_child(&mut self, job: &str, update: impl FnOnce(&mut Child)) {
        if let Some(child) = self.children.iter_mut().find(|child| child.job == job) {
            update(child);
        }
    }
}

impl Issues {
    pub(super) fn on_written(&mut self, item: String, number: u64, digest: Option<String>) {
        self.unwritten.retain(|unwritten| *unwritten != item);
        self.attempts = 0;
        let new = Issue { number, digest: String::new(), is_open: true, is_retired: false, is_held: false, edit: None };
        let issue = self.by_item.entry(item).or_insert(new);
        issue.is_open |= issue.is_retired;
        issue.is_retired = false;
        if let Some(digest) = digest {
            issue.digest = digest;
            issue.edit = None;
        }
    }

    pub(super) fn update(&mut self, item: &str, update: impl FnOnce(&mut Issue)) {
        if let Some(issue) = self.by_item.get_mut(item) {
            update(issue);
        }
    }
}

fn just_started(run: RunId) -> ChildStatus {
    ChildStatus {
        run,
        status: RunStatus::Running,
        cost: Micros(0),
        pull: None,
        branch: None,
        commit: None,
        openness: Openness::Open,
        card: None,
        questions: Vec::new(),
        reason: None,
        coverage: Vec::new(),
        decisions: Vec::new(),
        threats: None,
        is_paused: false,
        handed_in: None,
        late_comments: Vec::new(),
        walk: None,
        at_work: None,
    }
}
