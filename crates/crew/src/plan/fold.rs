//! How each of a plan's events changes its state.

use super::state::{Approved, Child, Handoff, Issue, PlannerSession, Planning, Question};
use crate::conversation::Conversation;
use forgecrew_domain::event::Agent;
use forgecrew_domain::follow::Openness;
use forgecrew_domain::ids::RunId;
use forgecrew_domain::money::Micros;
use forgecrew_domain::plan::{
    Artifact, ChildStatus, DOCUMENTS, FOUNDATION, INFRASTRUCTURE, PlanDecision, PlanEvent, PlannerMessage,
};
use forgecrew_domain::run::{Person, RunStatus, UserComment};
use forgecrew_domain::text::Text;

impl Planning {
    /// `approver` has answered the newest card.
    pub fn apply(&mut self, event: PlanEvent, approver: Option<&Person>) {
        match event {
            PlanEvent::MessageReceived(message) => {
                self.unread_messages.push(message);
                self.is_unsorted = true;
            }
            PlanEvent::MessagesChecked { withdrawn } => {
                self.unread_messages
                    .retain(|message| message.comment.as_ref().is_none_or(|id| !withdrawn.contains(id)));
                self.is_unsorted = false;
            }
            PlanEvent::MessageRefused { place, .. } => drop(self.unread_messages.remove(place)),
            PlanEvent::Briefed { agent } => self.on_briefed(agent),
            PlanEvent::Said { agent, text } => {
                self.remarks += 1;
                self.deliver(agent, true, |desk| desk.last_said = Some(text));
            }
            PlanEvent::Asked { agent, question } => {
                self.ask(agent, question);
                self.deliver(agent, true, |_| ());
            }
            PlanEvent::Filed { agent, version, artifact } => {
                let is_new = version != self.artifacts.version(artifact.kind());
                self.artifacts.file(artifact, version);
                self.sent_back.take_if(|it| *it == agent);
                self.deliver(agent, is_new, |desk| desk.last_refusal = None);
            }
            PlanEvent::Rested { agent } => self.desk_mut(agent).into_iter().for_each(|desk| desk.is_awake = false),

            PlanEvent::HandoffOffered { from, to, note } => {
                // An agent at rest has not made this offer itself.
                if self.desk(from).is_some_and(|desk| desk.is_awake) && to != Agent::Appsec {
                    self.deliver(from, true, |desk| desk.handed_to = Some(to));
                }
                self.must_read_stories |= to == Agent::DevLead && !self.issues.is_empty();
                self.handoffs.push(Handoff { from, to, note });
            }
            PlanEvent::HandoffAccepted { agent } | PlanEvent::HandoffSuperseded { agent } => {
                self.handoffs.retain(|offer| offer.to != agent);
            }

            PlanEvent::CardWithdrawn => {}
            PlanEvent::SentBack { agent, by, reason } => {
                self.sent_back = Some(agent);
                self.unread_messages.push(PlannerMessage {
                    agent,
                    user_comment: UserComment::new(by, reason),
                    comment: None,
                });
            }
            PlanEvent::Confirmed => (self.confirmed_at, self.human_acts) = (self.artifacts.tick(), self.human_acts + 1),
            PlanEvent::Promoted => {
                let ready = self.complete();
                self.unwritten.extend(ready.iter().filter(|it| !self.ready.contains(it)).map(|it| it.id.clone()));
                self.promoted_at = self.artifacts.tick();
                if ready.iter().flat_map(|it| &it.tasks).ne(self.ready.iter().flat_map(|it| &it.tasks)) {
                    self.tasks_corrected_at = self.promoted_at;
                }
                self.ready = ready;
                self.human_acts += u32::from(approver.is_some());
            }
            PlanEvent::Approved { trunk } => self.on_approved(trunk, approver.cloned()),

            PlanEvent::IssueWritten { item, number, digest } => {
                self.unwritten.retain(|it| *it != item);
                let new = Issue {
                    number,
                    digest: String::new(),
                    is_open: true,
                    is_retired: false,
                    is_held: false,
                    edit: None,
                };
                let issue = self.issues.entry(item).or_insert(new);
                issue.is_open |= std::mem::take(&mut issue.is_retired);
                if let Some(digest) = digest {
                    (issue.digest, issue.edit) = (digest, None);
                }
                self.attempts = 0;
            }
            PlanEvent::IssueToggled { item, open } => self.with_issue(&item, |issue| issue.is_open = open),
            PlanEvent::IssueHeld { item, held } => self.with_issue(&item, |issue| issue.is_held = held),
            PlanEvent::IssueEdited { item, edit } => self.with_issue(&item, |issue| issue.edit = edit),
            PlanEvent::StoriesRead => self.must_read_stories = false,
            PlanEvent::IssueRetired { item } => {
                self.with_issue(&item, |it| (it.is_open, it.is_retired) = (false, true))
            }

            PlanEvent::ChildStarted { job, run } => {
                if job == FOUNDATION || job == DOCUMENTS {
                    self.documented = (self.artifacts.now(), self.all_decisions().count());
                }
                self.children.push(Child { job, news: just_started(run), is_merged: false, requeued_by: None });
            }
            PlanEvent::ChildChanged(news) => self.on_news(*news),
            PlanEvent::Requeued { by } => {
                self.requeue(&by, |status| matches!(status, RunStatus::Blocked | RunStatus::Failed))
            }
            PlanEvent::ChildResumed { job, .. } => self.with_child(&job, |child| {
                (child.requeued_by, child.news.status, child.news.reason) = (None, RunStatus::Running, None);
            }),
            PlanEvent::Integrated { job } => self.with_child(&job, |child| child.is_merged = true),
        }
    }

    pub fn seat(&mut self, conversation: Conversation) {
        self.desks.push(PlannerSession {
            conversation,
            is_awake: false,
            is_through: false,
            owes_reply: false,
            handed_to: None,
            last_said: None,
            last_refusal: None,
            briefed_at: 0,
            decisions_known: 0,
            human_acts: 0,
        });
    }

    pub fn retried(&mut self, by: &str) {
        self.is_unsorted = true;
        self.desks.iter_mut().filter(|desk| desk.is_awake).for_each(|desk| desk.conversation.retried(by));
        // Those that still run have been told to stop.
        self.requeue(by, |status| status != RunStatus::Done);
    }

    fn requeue(&mut self, by: &str, which: impl Fn(RunStatus) -> bool) {
        for child in self.children.iter_mut().filter(|child| which(child.news.status)) {
            child.requeued_by = Some(by.into());
        }
    }

    /// The letters that an agent reads together answer its open questions together.
    fn on_briefed(&mut self, agent: Agent) {
        let read: Vec<_> =
            self.unread_messages.extract_if(.., |message| message.agent == agent).map(|it| it.user_comment).collect();
        self.heard.extend(read.iter().cloned());
        let team: Vec<_> = read.iter().filter(|user_comment| user_comment.included_by.is_none()).collect();
        let is_expected = self.has_asked(agent) || self.sent_back == Some(agent);
        if let Some(first) = team.first() {
            let answer: Text = team.iter().map(|it| it.text.as_str()).collect::<Vec<_>>().join("\n\n").into();
            for Question { text: question, .. } in self.questions.extract_if(.., |it| it.agent == agent) {
                self.decisions.push(PlanDecision { agent, question, answer: answer.clone(), by: first.from.clone() });
            }
            self.human_acts += 1;
        }
        let Some(place) = self.desks.iter().position(|desk| desk.conversation.agent == agent) else { return };
        let mut desk = self.desks.remove(place);
        // Only a person renews an agent's turns, so agents cannot keep each other going.
        if std::mem::replace(&mut desk.human_acts, self.human_acts) != self.human_acts {
            desk.conversation.begin_anew();
        }
        if !desk.is_awake {
            (desk.handed_to, desk.last_said, desk.conversation.idle_turns) = (None, None, 0);
        }
        (desk.is_awake, desk.is_through) = (true, false);
        desk.owes_reply |= !team.is_empty() && !is_expected;
        (desk.briefed_at, desk.decisions_known) = (self.artifacts.now(), self.decisions.len());
        self.desks.push(desk);
    }

    fn on_approved(&mut self, trunk: Option<String>, by: Option<Person>) {
        let (Some(execution), Some(design)) =
            (self.artifacts.execution().cloned(), self.artifacts.architecture().cloned())
        else {
            return;
        };
        let election = self.election().cloned();
        // It stays among the children for what it has cost.
        for child in self.children.iter_mut().filter(|child| child.is_a_failed_foundation()) {
            child.job = format!("{FOUNDATION}-{}", child.news.run);
        }
        let changed = execution.tasks.iter().filter(|task| self.task(&task.id) != Some(task));
        let has_infrastructure = election.as_ref().is_some_and(|it| it.pull_request.is_some());
        let is_new = |job: &&str| self.issues.get(*job).is_none_or(|issue| issue.is_retired);
        let jobs = (Some(FOUNDATION).filter(is_new).into_iter())
            .chain(changed.map(|task| task.id.as_str()))
            .chain(Some(INFRASTRUCTURE).filter(|job| has_infrastructure && is_new(job)));
        let jobs: Vec<_> = jobs.filter(|job| self.child(job).is_none()).map(str::to_owned).collect();
        self.unwritten.extend(jobs);
        self.human_acts += 1;
        self.approved = Some(Approved { execution, design, election, by, trunk, at: self.artifacts.tick() });
    }

    fn on_news(&mut self, news: ChildStatus) {
        if let Some(study) = self.last_study().filter(|study| study.news.run == news.run) {
            let (asked, known) = (study.news.questions.len(), study.news.threats.clone());
            news.questions.iter().skip(asked).for_each(|question| self.ask(Agent::Appsec, question.clone()));
            if let Some(threats) = news.threats.clone().filter(|it| Some(it) != known.as_ref()).map(Artifact::Threats) {
                let version = self.artifacts.version_of(&threats);
                self.artifacts.file(threats, version);
            }
        }
        if let Some(child) = self.children.iter_mut().find(|child| child.news.run == news.run) {
            child.is_merged |=
                news.openness == Openness::Merged || (news.status == RunStatus::Done && news.pull.is_none());
            child.requeued_by.take_if(|_| news.status == RunStatus::Done);
            child.news = news;
        }
    }

    fn ask(&mut self, agent: Agent, text: Text) {
        self.remarks += 1;
        self.questions.push(Question { agent, text, number: self.remarks });
    }

    /// `is_seen` if people get to see it, which answers whatever they said.
    fn deliver(&mut self, agent: Agent, is_seen: bool, change: impl FnOnce(&mut PlannerSession)) {
        if let Some(desk) = self.desk_mut(agent) {
            (desk.is_through, desk.owes_reply) = (true, desk.owes_reply && !is_seen);
            change(desk);
        }
    }

    fn with_issue(&mut self, item: &str, change: impl FnOnce(&mut Issue)) {
        self.issues.get_mut(item).map(change);
    }

    fn with_child(&mut self, job: &str, change: impl FnOnce(&mut Child)) {
        self.children.iter_mut().find(|child| child.job == job).map(change);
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
    }
}
