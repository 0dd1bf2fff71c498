//! The part of a run's state that is about its plan, and the stage that follows from it.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::conversation::Conversation;
use forgecrew_domain::event::Agent;
use forgecrew_domain::money::Micros;
use forgecrew_domain::plan::ArtifactKind as Kind;
use forgecrew_domain::plan::{
    Architecture, Artifacts, ChildStatus, Edit, Election, Execution, FOUNDATION, PlanDecision, PlannedTask,
    PlannerMessage, Story, THREATS,
};
use forgecrew_domain::run::{Person, RunStart, RunStatus, UserComment};
use forgecrew_domain::text::Text;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Planning {
    pub artifacts: Artifacts,
    /// The one that was woken last comes last.
    pub desks: Vec<PlannerSession>,
    /// Those that are unread.
    pub unread_messages: Vec<PlannerMessage>,
    /// Those that agents have read.
    pub heard: Vec<UserComment>,
    pub is_unsorted: bool,
    /// Those that are open.
    pub questions: Vec<Question>,
    pub decisions: Vec<PlanDecision>,
    /// Those that are on offer.
    pub handoffs: Vec<Handoff>,
    /// How many comments the agents have caused, which numbers them.
    pub remarks: u32,
    /// How often a person has written or approved something.
    pub(super) human_acts: u32,

    pub sent_back: Option<Agent>,
    /// By the board's clock, as are all times here.
    pub(super) confirmed_at: u32,
    pub ready: Vec<Story>,
    pub promoted_at: u32,
    pub(super) tasks_corrected_at: u32,
    pub approved: Option<Approved>,

    pub issues: BTreeMap<String, Issue>,
    /// The stories and jobs whose issue is missing or out of date, in the order in which they are to be written.
    pub unwritten: Vec<String>,
    /// At the first of those.
    pub attempts: u32,
    pub must_read_stories: bool,
    pub children: Vec<Child>,
    /// When the documents were written, and how many decisions there were.
    pub(super) documented: (u32, usize),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PlannerSession {
    pub conversation: Conversation,
    pub is_awake: bool,
    /// Its last reply filed, said, asked or handed over something, and none of it was refused.
    pub is_through: bool,
    pub owes_reply: bool,
    pub handed_to: Option<Agent>,
    /// Since it was woken.
    pub last_said: Option<Text>,
    pub last_refusal: Option<Text>,
    /// When it was last told the news, and how many of the plan's own decisions it knows.
    pub briefed_at: u32,
    pub decisions_known: usize,
    pub(super) human_acts: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Question {
    pub agent: Agent,
    pub text: Text,
    pub number: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Handoff {
    pub from: Agent,
    pub to: Agent,
    pub note: Text,
}

/// All that the execution plan's card showed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Approved {
    pub execution: Execution,
    pub design: Architecture,
    pub election: Option<Election>,
    pub by: Option<Person>,
    pub trunk: Option<String>,
    pub(super) at: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Issue {
    pub number: u64,
    /// Of what the crew last wrote there.
    pub digest: String,
    pub is_open: bool,
    /// The crew has closed it.
    pub is_retired: bool,
    pub is_held: bool,
    pub edit: Option<Edit>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Child {
    pub job: String,
    pub news: ChildStatus,
    pub is_merged: bool,
    /// Who has asked for it to go on.
    pub requeued_by: Option<String>,
}

impl Child {
    pub fn is_a_failed_foundation(&self) -> bool {
        self.job == FOUNDATION
            && self.news.pull.is_none()
            && matches!(self.news.status, RunStatus::Blocked | RunStatus::Failed)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "name", content = "agent", rename_all = "snake_case")]
pub enum Phase {
    Writing(Agent),
    Confirming,
    Promoting,
    Approving,
    Building,
}

impl Phase {
    /// Whose work it is about.
    pub fn agent(self) -> Agent {
        match self {
            Self::Writing(agent) => agent,
            Self::Confirming => Agent::Creative,
            Self::Promoting => Agent::ProductOwner,
            Self::Approving | Self::Building => Agent::DevLead,
        }
    }
}

/// What an agent has yet to deliver.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "why", content = "ids", rename_all = "snake_case")]
pub enum PendingArtifact {
    Missing,
    /// What it rests on has changed.
    Outdated,
    SentBack,
    Uncovered(Vec<String>),
    Unstudied(Vec<String>),
}

impl Planning {
    pub fn new(start: &RunStart) -> Self {
        let mut plan = Self::default();
        for artifact in start.assignment.iter().flat_map(|it| &it.artifacts) {
            plan.artifacts.file(artifact.clone(), 1);
        }
        plan.ready = plan.complete();
        plan.promoted_at = plan.artifacts.now();
        plan
    }

    pub fn phase(&self) -> Phase {
        let writes = |agent| self.owed_by(agent).map(|_| Phase::Writing(agent));
        let is_confirmed = self.confirmed_at > self.artifacts.changed(Kind::Brief);
        let is_approved = self.approved.as_ref().is_some_and(|it| it.at > self.last_change());
        writes(Agent::Creative)
            .or((!is_confirmed).then_some(Phase::Confirming))
            .or_else(|| writes(Agent::ProductOwner))
            .or_else(|| self.complete_stories().ne(&self.ready).then_some(Phase::Promoting))
            .or_else(|| [Agent::Architect, Agent::Infra, Agent::DevLead].into_iter().find_map(writes))
            .unwrap_or(if is_approved { Phase::Building } else { Phase::Approving })
    }

    /// Nothing is asked of an agent before its stage.
    pub fn duty(&self, agent: Agent) -> Option<PendingArtifact> {
        self.owed_by(agent).filter(|_| self.phase() == Phase::Writing(agent))
    }

    fn owed_by(&self, agent: Agent) -> Option<PendingArtifact> {
        let artifacts = &self.artifacts;
        let (kind, rests_on) = match agent {
            Agent::Creative => (Kind::Brief, 0),
            Agent::ProductOwner => (Kind::Backlog, self.confirmed_at),
            Agent::Architect => (Kind::Architecture, self.promoted_at),
            Agent::Infra if artifacts.architecture()?.images.is_empty() => return None,
            Agent::Infra => (Kind::Election, artifacts.changed(Kind::Architecture)),
            Agent::DevLead => (Kind::Execution, self.last_change()),
            _ => return None,
        };
        let both = artifacts.backlog().zip(artifacts.brief()).filter(|_| kind == Kind::Backlog);
        let uncovered: Vec<_> =
            both.iter().flat_map(|(backlog, brief)| backlog.uncovered(brief)).map(|rule| rule.id.clone()).collect();
        match artifacts.filed(kind) {
            0 => Some(PendingArtifact::Missing),
            _ if self.sent_back == Some(agent) => Some(PendingArtifact::SentBack),
            _ if !uncovered.is_empty() => Some(PendingArtifact::Uncovered(uncovered)),
            filed => (filed < rests_on).then_some(PendingArtifact::Outdated),
        }
    }

    pub fn unstudied(&self) -> Option<PendingArtifact> {
        let is_studied =
            |id: &String| self.artifacts.threats().is_some_and(|it| it.models.iter().any(|it| it.story == *id));
        let left: Vec<_> = self.ready.iter().map(|story| story.id.clone()).filter(|id| !is_studied(id)).collect();
        (!left.is_empty()).then_some(PendingArtifact::Unstudied(left))
    }

    /// To anything that the execution plan's card covers.
    pub fn last_change(&self) -> u32 {
        [Kind::Architecture, Kind::Election, Kind::Execution]
            .map(|it| self.artifacts.changed(it))
            .into_iter()
            .fold(self.promoted_at, u32::max)
    }

    pub fn complete_stories(&self) -> impl Iterator<Item = &Story> {
        self.artifacts.backlog().into_iter().flat_map(|backlog| backlog.complete())
    }

    pub(super) fn complete(&self) -> Vec<Story> {
        self.complete_stories().cloned().collect()
    }

    /// The election counts only while the architect has candidates.
    pub fn election(&self) -> Option<&Election> {
        self.artifacts
            .election()
            .filter(|_| self.artifacts.architecture().is_some_and(|design| !design.images.is_empty()))
    }

    /// The agent that a plain comment goes to.
    pub fn active(&self) -> Agent {
        let awake = self.desks.iter().rfind(|desk| desk.is_awake).map(|desk| desk.conversation.agent);
        self.question().map(|it| it.agent).or(awake).unwrap_or_else(|| self.phase().agent())
    }

    /// The newest that an agent waits for. Appsec waits for none.
    pub fn question(&self) -> Option<&Question> {
        self.questions.iter().rfind(|question| question.agent != Agent::Appsec)
    }

    pub fn has_asked(&self, agent: Agent) -> bool {
        self.questions.iter().any(|question| question.agent == agent)
    }

    pub fn offer_to(&self, agent: Agent) -> Option<&Handoff> {
        self.handoffs.iter().find(|offer| offer.to == agent)
    }

    pub fn desk(&self, agent: Agent) -> Option<&PlannerSession> {
        self.desks.iter().find(|desk| desk.conversation.agent == agent)
    }

    pub fn desk_mut(&mut self, agent: Agent) -> Option<&mut PlannerSession> {
        self.desks.iter_mut().find(|desk| desk.conversation.agent == agent)
    }

    pub fn child(&self, job: &str) -> Option<&Child> {
        self.children.iter().find(|child| child.job == job)
    }

    /// The jobs that a new execution plan has to keep as they are. A scaffold that has got nowhere can be replaced.
    pub fn started(&self) -> Vec<&str> {
        let is_kept = |child: &&Child| !child.job.starts_with(THREATS) && !child.is_a_failed_foundation();
        self.children.iter().filter(is_kept).map(|child| child.job.as_str()).collect()
    }

    pub fn last_study(&self) -> Option<&Child> {
        self.children.iter().rfind(|child| child.job.starts_with(THREATS))
    }

    pub fn story(&self, id: &str) -> Option<&Story> {
        self.ready.iter().find(|story| story.id == id)
    }

    pub fn task(&self, id: &str) -> Option<&PlannedTask> {
        self.approved.as_ref()?.execution.task(id)
    }

    /// The story or job whose issue has this number.
    pub fn item(&self, number: u64) -> Option<&str> {
        self.issues.iter().find(|(_, issue)| issue.number == number).map(|(item, _)| item.as_str())
    }

    /// By a person, or by a merge.
    pub fn is_closed(&self, item: &str) -> bool {
        self.issues.get(item).is_some_and(|issue| !issue.is_open && !issue.is_retired)
    }

    /// The plan's own, and those that were made in its tasks.
    pub fn all_decisions(&self) -> impl Iterator<Item = &PlanDecision> {
        self.decisions.iter().chain(self.children.iter().flat_map(|child| &child.news.decisions))
    }

    pub fn are_documents_outdated(&self) -> bool {
        let is_in_them = |kind| !matches!(kind, Kind::Backlog | Kind::Execution);
        let (at, decisions) = self.documented;
        self.all_decisions().count() != decisions
            || self.artifacts.all().any(|entry| is_in_them(entry.artifact.kind()) && entry.changed > at)
    }

    pub fn spent_by_children(&self) -> Micros {
        self.children.iter().fold(Micros(0), |sum, child| sum + child.news.cost)
    }

    pub fn is_busy(&self) -> bool {
        let is_running = |child: &Child| child.news.status == RunStatus::Running && !child.job.starts_with(THREATS);
        !self.unread_messages.is_empty()
            || self.desks.iter().any(|desk| desk.is_awake)
            || self.children.iter().any(is_running)
    }
}
