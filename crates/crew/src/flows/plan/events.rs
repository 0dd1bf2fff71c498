//! What happens in a plan, and how that changes its state.

use std::collections::BTreeSet;

use forgecrew_domain::action::Action;
use forgecrew_domain::follow::Openness;
use forgecrew_domain::ids::{CommentId, RunId};
use forgecrew_domain::money::Micros;
use forgecrew_domain::plan::{
    ACCEPTANCE, Artifact, ChildStatus, DOCUMENTS, Edit, FOUNDATION, INFRASTRUCTURE, PlanAction, PlanDecision,
    PlannedTask, PlannerMessage, Stack,
};
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::{Person, RunStatus, UserComment};
use forgecrew_domain::text::Text;
use serde::{Deserialize, Serialize};

use super::epics::EpicWork;
use super::state::{Issues, PlannerSession, SET_ASIDE};
use super::{Approved, Child, Handoff, Issue, PlanState, PlannerQuestion};
use crate::event::{AgentEvent, ApprovalEvent, LifecycleEvent};
use crate::flows::FlowState;
use crate::{Event, Run};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "step", rename_all = "snake_case")]
pub enum PlanEvent {
    #[serde(rename = "letter_received")]
    MessageReceived(PlannerMessage),
    /// The comments of the unread messages have been looked up, and these are gone.
    #[serde(rename = "letters_sorted")]
    MessagesChecked {
        withdrawn: Vec<CommentId>,
    },
    /// The unread message at that place is one too many.
    #[serde(rename = "letter_refused")]
    MessageRefused {
        place: usize,
        #[serde(rename = "letter")]
        message: PlannerMessage,
    },
    /// The planner has been told of its messages, its handoff, and the artifacts that are new to it.
    Briefed {
        agent: Agent,
    },
    Said {
        agent: Agent,
        text: Text,
    },
    Asked {
        agent: Agent,
        question: Text,
    },
    /// The planner has found that what it was last told is no answer to its questions.
    QuestionsKeptOpen {
        agent: Agent,
    },
    Filed {
        agent: Agent,
        version: u32,
        artifact: Artifact,
    },
    Rested {
        agent: Agent,
    },
    HandoffOffered {
        from: Agent,
        to: Agent,
        note: Text,
    },
    HandoffAccepted {
        agent: Agent,
    },
    HandoffSuperseded {
        agent: Agent,
    },
    /// What the card showed has changed.
    CardWithdrawn,
    /// A card was denied with a reason, which this agent has to act on.
    SentBack {
        agent: Agent,
        by: String,
        reason: Text,
    },
    Confirmed,
    Promoted,
    /// `trunk` is the branch that gathers the work, in a repository on disk.
    Approved {
        trunk: Option<String>,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        by_epic: bool,
    },
    /// The card of a change was denied, and the plan goes on as it was last approved.
    ChangeRefused {
        by: String,
    },
    /// The plan was done, and someone has more to say.
    Reopened,
    /// `job` is to publish what `jobs` build, for that epic of the backlog.
    EpicBegan {
        job: String,
        epic: Option<String>,
        jobs: Vec<String>,
    },
    /// A person has closed the issue of the epic at hand.
    EpicDropped,
    /// The job is done, and its commit, if it has one, is the new top of its epic's stack.
    Stacked {
        job: String,
    },
    /// The job's commit has to pass the gates again, on those that have been stacked since it began.
    ChildMovesUp {
        job: String,
    },
    RepairsPlanned {
        tasks: Vec<PlannedTask>,
    },
    /// `digest` is a hash of what a person sees of the issue, and `None` if that was left as a person had edited it.
    IssueWritten {
        item: String,
        number: u64,
        digest: Option<String>,
    },
    IssueToggled {
        item: String,
        open: bool,
    },
    /// With no `edit`, the issue reads as the crew wrote it.
    IssueEdited {
        item: String,
        edit: Option<Edit>,
    },
    IssueHeld {
        item: String,
        held: bool,
    },
    StoriesRead,
    /// The item's work is done, or it is no longer wanted.
    IssueRetired {
        item: String,
    },
    ChildStarted {
        job: String,
        run: RunId,
    },
    ChildChanged(Box<ChildStatus>),
    /// The children that have stopped are to go on, each when its turn comes.
    Requeued {
        by: String,
    },
    ChildResumed {
        job: String,
        by: String,
    },
    Integrated {
        job: String,
    },
}

impl PlanEvent {
    pub(crate) fn apply_to(self, run: &mut Run) {
        let approver = run.approvals.answerer().cloned();
        self.apply_to_the_common_parts(run);
        if let FlowState::Plan(plan) | FlowState::ThreatModel(plan) = &mut run.flow {
            plan.apply(self, approver);
        }
    }

    fn apply_to_the_common_parts(&self, run: &mut Run) {
        match self {
            // Agents read the code as the tasks have left it.
            Self::MessageReceived(_) => run.is_stale |= run.plan().is_some_and(|plan| plan.approved.is_some()),
            Self::Asked { .. } => run.thread.count_a_question(),
            // It has said that it cannot answer, and the plan goes on.
            Self::Said { .. } => run.spend.shortfall = None,
            Self::CardWithdrawn => run.approvals.withdraw_the_open_card(),
            Self::SentBack { .. }
            | Self::Confirmed
            | Self::Promoted
            | Self::Approved { .. }
            | Self::ChangeRefused { .. } => run.action_ended(),
            Self::Reopened => run.lifecycle.ending = None,
            // Its stack lies on the target branch as that is now.
            Self::EpicBegan { .. } => run.is_stale = true,
            Self::MessagesChecked { .. }
            | Self::StoriesRead
            | Self::IssueWritten { .. }
            | Self::ChildStarted { .. }
            | Self::Integrated { .. } => run.step_ended(),
            _ => {}
        }
    }
}

/// What the events of other families mean to a plan.
pub(super) fn observe(plan: &mut PlanState, event: &Event) {
    match event {
        Event::Approval(ApprovalEvent::ActionAllowed {
            action: Action::Plan(PlanAction::WriteIssue { .. }), ..
        }) => plan.issues.attempts += 1,
        Event::Lifecycle(LifecycleEvent::Prepared(prepared)) => {
            if let Some(epic) = plan.epics.last_mut() {
                epic.stack.get_or_insert_with(|| Stack { root: prepared.base.clone(), commits: Vec::new() });
            }
        }
        Event::Agent(AgentEvent::ModelReplied { agent, .. }) => {
            plan.with_session(*agent, |session| session.has_delivered = false)
        }
        Event::Agent(AgentEvent::ToolFinished { agent, output, is_error: true }) => {
            plan.with_session(*agent, |session| {
                session.has_delivered = false;
                session.last_refusal = Some(output.clone());
            })
        }
        Event::Lifecycle(LifecycleEvent::RetryRequested { by, .. }) => {
            plan.messages.must_be_checked = true;
            for session in plan.sessions.iter_mut().filter(|session| session.is_awake) {
                session.conversation.retried(by);
            }
            // Children that still run have been told to stop.
            plan.requeue(by, |status| status != RunStatus::Done);
        }
        _ => {}
    }
}

impl PlanState {
    /// `approver` has answered the card of the action at hand.
    pub(super) fn apply(&mut self, event: PlanEvent, approver: Option<Person>) {
        match event {
            PlanEvent::MessageReceived(message) => {
                self.messages.unread.push(message);
                self.messages.must_be_checked = true;
            }
            PlanEvent::MessagesChecked { withdrawn } => {
                self.messages
                    .unread
                    .retain(|message| message.comment.as_ref().is_none_or(|id| !withdrawn.contains(id)));
                self.messages.must_be_checked = false;
            }
            PlanEvent::MessageRefused { place, .. } => drop(self.messages.unread.remove(place)),
            PlanEvent::Briefed { agent } => self.on_briefed(agent),
            PlanEvent::Said { agent, text } => {
                self.comments_posted += 1;
                self.deliver_in_public(agent, |session| session.last_said = Some(text));
            }
            PlanEvent::Asked { agent, question } => {
                self.ask(agent, question);
                self.deliver_in_public(agent, |_| ());
            }
            PlanEvent::QuestionsKeptOpen { agent } => self.keep_the_questions_open(agent),
            PlanEvent::Filed { agent, version, artifact } => self.on_filed(agent, version, artifact),
            PlanEvent::Rested { agent } => {
                self.with_session(agent, |session| session.is_awake = false);
                self.forget_words_that_changed_nothing();
            }
            PlanEvent::HandoffOffered { from, to, note } => self.on_handoff(Handoff { from, to, note }),
            PlanEvent::HandoffAccepted { agent } | PlanEvent::HandoffSuperseded { agent } => {
                self.handoffs.retain(|offer| offer.to != agent)
            }
            PlanEvent::CardWithdrawn | PlanEvent::Reopened => {}
            PlanEvent::SentBack { agent, by, reason } => {
                self.sent_back = Some(agent);
                self.messages.unread.push(PlannerMessage {
                    agent,
                    user_comment: UserComment::new(by, reason),
                    comment: None,
                });
            }
            PlanEvent::Confirmed => {
                self.milestones.brief_confirmed_at = self.artifacts.tick();
                self.human_acts += u32::from(approver.is_some());
            }
            PlanEvent::Promoted => {
                self.promote();
                self.human_acts += u32::from(approver.is_some());
            }
            PlanEvent::Approved { trunk, by_epic } => self.on_approved(trunk, by_epic, approver),
            PlanEvent::ChangeRefused { .. } => self.go_back_to_what_was_approved(),
            PlanEvent::EpicBegan { job, epic, jobs } => {
                self.issues.unwritten.push(job.clone());
                self.epics.push(EpicWork { job, epic, jobs, stack: None, is_dropped: false });
            }
            PlanEvent::EpicDropped => self.epics.last_mut().into_iter().for_each(|epic| epic.is_dropped = true),
            PlanEvent::Stacked { job } => self.on_stacked(&job),
            PlanEvent::ChildMovesUp { job } => self.with_child(&job, |child| {
                child.has_moved_up = true;
                child.news.status = RunStatus::Running;
                child.news.handed_in = None;
            }),
            PlanEvent::RepairsPlanned { tasks } => self.on_repairs_planned(tasks),
            PlanEvent::IssueWritten { item, number, digest } => self.issues.on_written(item, number, digest),
            PlanEvent::IssueToggled { item, open } => self.issues.update(&item, |issue| issue.is_open = open),
            PlanEvent::IssueHeld { item, held } => self.issues.update(&item, |issue| issue.is_held = held),
            PlanEvent::IssueEdited { item, edit } => self.issues.update(&item, |issue| issue.edit = edit),
            PlanEvent::StoriesRead => self.issues.must_be_read = false,
            PlanEvent::IssueRetired { item } => self.issues.update(&item, |issue| {
                issue.is_open = false;
                issue.is_retired = true;
            }),
            PlanEvent::ChildStarted { job, run } => self.on_child_started(job, run),
            PlanEvent::ChildChanged(news) => self.on_news(*news),
            PlanEvent::Requeued { by } => {
                self.requeue(&by, |status| matches!(status, RunStatus::Blocked | RunStatus::Failed))
            }
            PlanEvent::ChildResumed { job, .. } => self.with_child(&job, |child| {
                child.requeued_by = None;
                child.news.status = RunStatus::Running;
                child.news.reason = None;
            }),
            PlanEvent::Integrated { job } => self.with_child(&job, |child| child.is_merged = true),
        }
    }

    /// The messages that a planner reads together answer its open questions together.
    fn on_briefed(&mut self, agent: Agent) {
        let read: Vec<_> =
            self.messages.unread.extract_if(.., |message| message.agent == agent).map(|it| it.user_comment).collect();
        self.messages.read.extend(read.iter().cloned());
        let from_the_team: Vec<_> = read.iter().filter(|comment| !comment.is_from_outside()).collect();
        let was_expected = self.has_asked(agent) || self.sent_back == Some(agent);
        let mut answered = Vec::new();
        if !from_the_team.is_empty() {
            let writers =
                Vec::from_iter(BTreeSet::from_iter(from_the_team.iter().map(|comment| comment.from.as_str())));
            let words_of = |comment: &&UserComment| {
                if writers.len() > 1 { format!("{}: {}", comment.from, comment.text) } else { comment.text.to_string() }
            };
            let answer: Text = from_the_team.iter().map(words_of).collect::<Vec<_>>().join("\n\n").into();
            answered.extend(self.open_questions.extract_if(.., |question| question.agent == agent));
            for question in &answered {
                self.decisions.push(PlanDecision {
                    agent,
                    question: question.text.clone(),
                    answer: answer.clone(),
                    by: writers.join(", "),
                });
            }
            self.human_acts += 1;
        }

        let Some(place) = self.sessions.iter().position(|session| session.conversation.agent == agent) else { return };
        let mut session = self.sessions.remove(place);
        // Only a person renews an agent's turns, so agents cannot keep each other going.
        if session.human_acts != self.human_acts {
            session.human_acts = self.human_acts;
            session.conversation.begin_anew();
        }
        if !session.is_awake {
            session.is_awake = true;
            session.handed_to = None;
            session.last_said = None;
            session.conversation.idle_turns = 0;
        }
        session.has_delivered = false;
        session.has_a_change_been_refused = false;
        session.owes_reply |= !from_the_team.is_empty() && !was_expected;
        session.taken_as_answered = answered;
        session.briefed_at = self.artifacts.now();
        session.decisions_known = self.decisions.len();
        self.sessions.push(session);
    }

    fn keep_the_questions_open(&mut self, agent: Agent) {
        let Some(session) = self.session_mut(agent) else { return };
        for question in std::mem::take(&mut session.taken_as_answered) {
            if let Some(place) = self.decisions.iter().rposition(|it| it.agent == agent && it.question == question.text)
            {
                self.decisions.remove(place);
            }
            self.open_questions.push(question);
        }
        for session in &mut self.sessions {
            session.decisions_known = session.decisions_known.min(self.decisions.len());
        }
        self.deliver_in_public(agent, |_| ());
    }

    fn on_filed(&mut self, agent: Agent, version: u32, artifact: Artifact) {
        let is_new = version != self.artifacts.version(artifact.kind());
        self.artifacts.file(artifact, version);
        self.sent_back.take_if(|planner| *planner == agent);
        self.with_session(agent, |session| {
            session.has_delivered = true;
            session.last_refusal = None;
            // People see a new version, which answers whatever they said.
            session.owes_reply &= !is_new;
        });
    }

    fn on_handoff(&mut self, handoff: Handoff) {
        let Handoff { from, to, .. } = handoff;
        // An agent at rest has not made this offer itself.
        if self.session(from).is_some_and(|session| session.is_awake) && to != Agent::Appsec {
            self.deliver_in_public(from, |session| session.handed_to = Some(to));
        }
        self.issues.must_be_read |= to == Agent::DevLead && !self.issues.by_item.is_empty();
        self.handoffs.push(handoff);
    }

    fn promote(&mut self) {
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

    fn on_approved(&mut self, trunk: Option<String>, by_epic: bool, by: Option<Person>) {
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
        self.human_acts += 1;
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

    /// A scaffold that has got nowhere, and an epic that is not published yet, begin again. Their runs stay among the children, under
    /// other names, for what they have cost.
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

    fn on_stacked(&mut self, job: &str) {
        let commit = self.child(job).and_then(|child| child.news.handed_in.clone());
        if let Some(stack) = self.epics.last_mut().and_then(|epic| epic.stack.as_mut()) {
            stack.commits.extend(commit);
        }
        self.with_child(job, |child| child.is_stacked = true);
    }

    fn on_repairs_planned(&mut self, tasks: Vec<PlannedTask>) {
        if let Some(walk) = self.children.iter_mut().rfind(|child| child.job.starts_with(ACCEPTANCE)) {
            walk.has_led_to_repairs = true;
        }
        self.issues.unwritten.extend(tasks.iter().map(|task| task.id.clone()));
        self.add_to_the_open_epic(tasks.iter().map(|task| task.id.clone()));
        self.repairs.extend(tasks);
    }

    fn on_child_started(&mut self, job: String, run: RunId) {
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

    fn on_news(&mut self, news: ChildStatus) {
        if let Some(before) =
            self.last_threat_model().map(|child| child.news.clone()).filter(|before| before.run == news.run)
        {
            for question in news.questions.iter().skip(before.questions.len()) {
                self.ask(Agent::Appsec, question.clone());
            }
            if let Some(threats) = &news.threats
                && news.threats != before.threats
            {
                let threats = Artifact::Threats(threats.clone());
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

    fn requeue(&mut self, by: &str, is_meant: impl Fn(RunStatus) -> bool) {
        for child in self.children.iter_mut().filter(|child| is_meant(child.news.status)) {
            child.requeued_by = Some(by.into());
        }
    }

    fn ask(&mut self, agent: Agent, text: Text) {
        self.comments_posted += 1;
        self.open_questions.push(PlannerQuestion { agent, text, number: self.comments_posted });
    }

    /// For something that people get to see, which answers whatever they said.
    fn deliver_in_public(&mut self, agent: Agent, update: impl FnOnce(&mut PlannerSession)) {
        self.with_session(agent, |session| {
            session.has_delivered = true;
            session.owes_reply = false;
            update(session);
        });
    }

    fn with_session(&mut self, agent: Agent, update: impl FnOnce(&mut PlannerSession)) {
        if let Some(session) = self.session_mut(agent) {
            update(session);
        }
    }

    fn with_child(&mut self, job: &str, update: impl FnOnce(&mut Child)) {
        if let Some(child) = self.children.iter_mut().find(|child| child.job == job) {
            update(child);
        }
    }
}

impl Issues {
    fn on_written(&mut self, item: String, number: u64, digest: Option<String>) {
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

    fn update(&mut self, item: &str, update: impl FnOnce(&mut Issue)) {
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
