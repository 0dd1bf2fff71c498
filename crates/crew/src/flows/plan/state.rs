//! The part of a run's state that only a plan has, and the stage that follows from it.
//! Times are by the clock of the artifacts.

use std::collections::BTreeMap;

use forgecrew_domain::knowledge::NodeKind;
use forgecrew_domain::money::Micros;
use forgecrew_domain::plan::{
    Architecture, ArtifactKind, Artifacts, ChildStatus, Criterion, Edit, Election, Execution, FOUNDATION, PlanDecision,
    PlannedTask, PlannerMessage, Rule, Story, THREATS,
};
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::{Person, RunStart, RunStatus, UserComment};
use forgecrew_domain::text::Text;
use serde::Serialize;

use super::amendments::ApprovedBasis;
use super::epics::EpicWork;
use super::near_duplicates::NearDuplicate;
use crate::Run;
use crate::agent::Conversation;
use crate::flows::FlowState;

/// Stands between the job and the id of a run whose job has begun again.
pub(super) const SET_ASIDE: char = '/';

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PlanState {
    pub artifacts: Artifacts,
    pub(super) planners: Planners,
    pub messages: Messages,
    pub open_questions: Vec<PlannerQuestion>,
    pub decisions: Vec<PlanDecision>,
    /// The stories that have been promoted.
    pub ready: Vec<Story>,
    pub approved: Option<Approved>,
    /// How often it has been approved.
    pub(super) approvals: u32,
    pub epics: Vec<EpicWork>,
    /// The tasks that failed acceptance criteria have become.
    pub repairs: Vec<PlannedTask>,
    /// With the last news of a child, the first has begun to wait for people, or the last has ceased to.
    pub(super) has_waiting_changed: bool,
    pub issues: Issues,
    pub children: Vec<Child>,
    pub(super) milestones: Milestones,
    pub(super) comparison: Option<Comparison>,
}

/// Whose turn it is, and what the planners owe each other.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Planners {
    /// The planner that was woken last comes last.
    pub sessions: Vec<PlannerSession>,
    /// The handoffs that are on offer.
    pub handoffs: Vec<Handoff>,
    /// How many comments the planners have caused, which numbers them.
    pub comments_posted: u32,
    /// How often a person has written or approved something.
    pub human_acts: u32,
    /// The planner whose card a person has denied with a reason.
    pub sent_back: Option<Agent>,
}

/// The last time that its rules or its stories were compared by meaning.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Comparison {
    pub kind: NodeKind,
    pub at: u32,
    /// `None` if the model could not be used.
    pub alike: Option<Vec<NearDuplicate>>,
}

/// What people have written to the planners.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Messages {
    pub unread: Vec<PlannerMessage>,
    pub read: Vec<UserComment>,
    /// The comment of an unread one may have been deleted.
    pub(super) must_be_checked: bool,
}

/// The issues of the plan's stories and jobs on the forge.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Issues {
    pub by_item: BTreeMap<String, Issue>,
    /// The stories and jobs whose issue is missing or out of date, in the order in which they are to be written.
    pub unwritten: Vec<String>,
    /// How often the run has set out to write the first of them.
    pub attempts: u32,
    /// People may have edited or closed the stories' issues.
    pub(super) must_be_read: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Milestones {
    pub brief_confirmed_at: u32,
    pub stories_promoted_at: u32,
    pub tasks_corrected_at: u32,
    pub documents_written_at: u32,
    pub decisions_documented: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct PlannerSession {
    pub conversation: Conversation,
    pub is_awake: bool,
    /// Its last reply filed, said, asked or handed over something, and none of that was refused.
    pub has_delivered: bool,
    pub owes_reply: bool,
    pub handed_to: Option<Agent>,
    /// What it has said to people since it was woken.
    pub last_said: Option<Text>,
    pub last_refusal: Option<Text>,
    /// The questions whose answer it has been given with its last news.
    pub taken_as_answered: Vec<PlannerQuestion>,
    /// It has yet to hear that.
    pub has_a_change_been_refused: bool,
    /// When it was last told the news.
    pub briefed_at: u32,
    /// How many of the plan's own decisions, and of people's acts, there were at that time.
    pub decisions_known: usize,
    pub human_acts: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct PlannerQuestion {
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
    /// The branch that gathers the work, in a repository on disk.
    pub trunk: Option<String>,
    /// The first approval settles this for the whole plan.
    pub by_epic: bool,
    pub(super) at: u32,
    pub(super) basis: ApprovedBasis,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Issue {
    pub number: u64,
    /// A hash of what the crew last wrote there.
    pub digest: String,
    pub is_open: bool,
    /// The crew has closed it.
    pub is_retired: bool,
    pub is_held: bool,
    /// Its text, if a person has changed that.
    pub edit: Option<Edit>,
}

/// A run that the plan has started for one of its jobs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Child {
    pub job: String,
    pub news: ChildStatus,
    pub is_merged: bool,
    /// Who has asked for it to go on.
    pub requeued_by: Option<String>,
    /// The plan's rules, the number of its approvals and that of its stack's commits, all as they were
    /// when the run began.
    pub(super) rules: Vec<Rule>,
    pub(super) approvals_before: u32,
    pub(super) commits_before: usize,
    /// Those that it was given to walk.
    pub(super) criteria: Vec<Criterion>,
    pub(super) is_stacked: bool,
    pub(super) has_moved_up: bool,
    pub(super) has_led_to_repairs: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "name", content = "agent", rename_all = "snake_case")]
pub(super) enum PlanStage {
    Writing(Agent),
    Confirming,
    Promoting,
    Approving,
    Building,
}

/// Why a planner has yet to deliver its artifact.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "why", content = "ids", rename_all = "snake_case")]
pub enum PendingArtifact {
    Missing,
    /// What it rests on has changed.
    Outdated,
    SentBack,
    /// No story covers these rules.
    Uncovered(Vec<String>),
    /// These stories have no threat model.
    Unstudied(Vec<String>),
}

impl Run {
    /// The state of a plan, or of the threat model beside one.
    pub fn plan(&self) -> Option<&PlanState> {
        match &self.flow {
            FlowState::Plan(state) | FlowState::ThreatModel(state) => Some(state),
            _ => None,
        }
    }
}

impl PlannerSession {
    pub(super) fn new(conversation: Conversation) -> Self {
        Self {
            conversation,
            is_awake: false,
            has_delivered: false,
            owes_reply: false,
            handed_to: None,
            last_said: None,
            last_refusal: None,
            taken_as_answered: Vec::new(),
            has_a_change_been_refused: false,
            briefed_at: 0,
            decisions_known: 0,
            human_acts: 0,
        }
    }
}

impl Child {
    pub(super) fn is_a_failed_foundation(&self) -> bool {
        self.job == FOUNDATION
            && self.news.pull.is_none()
            && matches!(self.news.status, RunStatus::Blocked | RunStatus::Failed)
    }

    pub(super) fn is_set_aside(&self) -> bool {
        self.job.contains(SET_ASIDE)
    }

    pub(super) fn models_threats(&self) -> bool {
        self.job.starts_with(THREATS)
    }
}

impl PlanStage {
    /// Whose work it is about.
    pub(super) fn agent(self) -> Agent {
        match self {
            Self::Writing(agent) => agent,
            Self::Confirming => Agent::Creative,
            Self::Promoting => Agent::ProductOwner,
            Self::Approving | Self::Building => Agent::DevLead,
        }
    }
}

impl Issues {
    pub fn of(&self, item: &str) -> Option<&Issue> {
        self.by_item.get(item)
    }

    /// The story or job whose issue has this number, and that issue.
    pub fn numbered(&self, number: u64) -> Option<(&str, &Issue)> {
        self.by_item.iter().find(|(_, issue)| issue.number == number).map(|(item, issue)| (item.as_str(), issue))
    }

    /// Whether a person or a merge has closed it.
    pub fn is_closed(&self, item: &str) -> bool {
        self.of(item).is_some_and(|issue| !issue.is_open && !issue.is_retired)
    }
}

impl PlanState {
    pub(crate) fn new(start: &RunStart) -> Self {
        let mut plan = Self::default();
        for artifact in start.assignment.iter().flat_map(|assignment| &assignment.artifacts) {
            plan.artifacts.file(artifact.clone(), 1);
        }
        plan.ready = plan.complete_stories().cloned().collect();
        plan.milestones.stories_promoted_at = plan.artifacts.now();
        plan
    }

    pub(super) fn stage(&self) -> PlanStage {
        let owes = |agent: &Agent| self.owed_by(*agent).is_some();
        if owes(&Agent::Creative) {
            return PlanStage::Writing(Agent::Creative);
        }
        if self.milestones.brief_confirmed_at <= self.artifacts.changed(ArtifactKind::Brief) {
            return PlanStage::Confirming;
        }
        if owes(&Agent::ProductOwner) {
            return PlanStage::Writing(Agent::ProductOwner);
        }
        if self.complete_stories().ne(&self.ready) {
            return PlanStage::Promoting;
        }
        if let Some(agent) = [Agent::Architect, Agent::Infra, Agent::DevLead].into_iter().find(owes) {
            return PlanStage::Writing(agent);
        }
        let is_approved = self.approved.as_ref().is_some_and(|approved| approved.at > self.last_change());
        if is_approved { PlanStage::Building } else { PlanStage::Approving }
    }

    /// Nothing is asked of an agent before its stage.
    pub(super) fn pending_artifact_in(&self, run: &Run, agent: Agent) -> Option<PendingArtifact> {
        if super::is_a_threat_model(run) {
            return self.stories_without_a_threat_model();
        }
        if self.stage() == PlanStage::Writing(agent) { self.owed_by(agent) } else { None }
    }

    fn owed_by(&self, agent: Agent) -> Option<PendingArtifact> {
        let artifacts = &self.artifacts;
        let (kind, rests_on) = match agent {
            Agent::Creative => (ArtifactKind::Brief, 0),
            Agent::ProductOwner => (ArtifactKind::Backlog, self.milestones.brief_confirmed_at),
            // After an approval, each is asked only if a change leaves a gap in its work.
            // The dev lead can ask for more.
            Agent::Architect if self.approved.is_some() && self.is_each_story_placed() => {
                (ArtifactKind::Architecture, 0)
            }
            Agent::Architect => (ArtifactKind::Architecture, self.milestones.stories_promoted_at),
            Agent::Infra if artifacts.architecture()?.images.is_empty() => return None,
            Agent::Infra if self.approved.is_some() && self.is_the_elected_image_a_candidate() => {
                (ArtifactKind::Election, 0)
            }
            Agent::Infra => (ArtifactKind::Election, artifacts.changed(ArtifactKind::Architecture)),
            Agent::DevLead => (ArtifactKind::Execution, self.last_change()),
            _ => return None,
        };
        if artifacts.filed(kind) == 0 {
            return Some(PendingArtifact::Missing);
        }
        if self.planners.sent_back == Some(agent) {
            return Some(PendingArtifact::SentBack);
        }
        if let (ArtifactKind::Backlog, Some(backlog), Some(brief)) = (kind, artifacts.backlog(), artifacts.brief()) {
            let uncovered: Vec<_> = backlog.uncovered(brief).into_iter().map(|rule| rule.id.clone()).collect();
            if !uncovered.is_empty() {
                return Some(PendingArtifact::Uncovered(uncovered));
            }
        }
        if artifacts.filed(kind) < rests_on { Some(PendingArtifact::Outdated) } else { None }
    }

    fn is_each_story_placed(&self) -> bool {
        let Some(design) = self.artifacts.architecture() else { return false };
        self.ready.iter().all(|story| self.issues.is_closed(&story.id) || !design.modules_of(&story.id).is_empty())
    }

    fn is_the_elected_image_a_candidate(&self) -> bool {
        let (Some(design), Some(election)) = (self.artifacts.architecture(), self.election()) else { return false };
        design.images.iter().any(|candidate| candidate.image == election.image)
    }

    fn stories_without_a_threat_model(&self) -> Option<PendingArtifact> {
        let has_one = |id: &String| {
            self.artifacts.threats().is_some_and(|threats| threats.models.iter().any(|model| model.story == *id))
        };
        let left: Vec<_> = self.ready.iter().map(|story| story.id.clone()).filter(|id| !has_one(id)).collect();
        if left.is_empty() { None } else { Some(PendingArtifact::Unstudied(left)) }
    }

    /// When anything last changed that the execution plan's card covers.
    pub(super) fn last_change(&self) -> u32 {
        let covered = [ArtifactKind::Architecture, ArtifactKind::Election, ArtifactKind::Execution];
        let Milestones { brief_confirmed_at, stories_promoted_at, .. } = self.milestones;
        covered
            .into_iter()
            .map(|kind| self.artifacts.changed(kind))
            .fold(brief_confirmed_at.max(stories_promoted_at), u32::max)
    }

    pub(super) fn complete_stories(&self) -> impl Iterator<Item = &Story> {
        self.artifacts.backlog().into_iter().flat_map(|backlog| backlog.complete())
    }

    /// The election counts only while the architect has candidates.
    pub(super) fn election(&self) -> Option<&Election> {
        if self.artifacts.architecture()?.images.is_empty() { None } else { self.artifacts.election() }
    }

    /// The planner whose turn it is.
    pub(super) fn awake(&self) -> Option<&PlannerSession> {
        self.planners.sessions.iter().rfind(|session| session.is_awake)
    }

    /// The planner that a plain comment goes to.
    pub(super) fn addressee(&self) -> Agent {
        let awake = self.awake().map(|session| session.conversation.agent);
        self.question().map(|question| question.agent).or(awake).unwrap_or_else(|| self.stage().agent())
    }

    pub(crate) fn is_being_built(&self) -> bool {
        self.stage() == PlanStage::Building
    }

    /// The newest question whose answer a planner waits for. Appsec waits for none.
    pub fn question(&self) -> Option<&PlannerQuestion> {
        self.open_questions.iter().rfind(|question| question.agent != Agent::Appsec)
    }

    pub(super) fn has_asked(&self, agent: Agent) -> bool {
        self.open_questions.iter().any(|question| question.agent == agent)
    }

    pub(super) fn offer_to(&self, agent: Agent) -> Option<&Handoff> {
        self.planners.handoffs.iter().find(|offer| offer.to == agent)
    }

    pub(super) fn session(&self, agent: Agent) -> Option<&PlannerSession> {
        self.planners.sessions.iter().find(|session| session.conversation.agent == agent)
    }

    pub(super) fn session_mut(&mut self, agent: Agent) -> Option<&mut PlannerSession> {
        self.planners.sessions.iter_mut().find(|session| session.conversation.agent == agent)
    }

    pub fn child(&self, job: &str) -> Option<&Child> {
        self.children.iter().find(|child| child.job == job)
    }

    /// The jobs that a new execution plan has to keep as they are. A scaffold that has got nowhere can be replaced.
    pub(super) fn started_jobs(&self) -> Vec<&str> {
        let kept = self.children.iter().filter(|child| !child.models_threats() && !child.is_a_failed_foundation());
        kept.map(|child| child.job.as_str()).collect()
    }

    pub(super) fn last_threat_model(&self) -> Option<&Child> {
        self.children.iter().rfind(|child| child.models_threats())
    }

    pub fn ready_story(&self, id: &str) -> Option<&Story> {
        self.ready.iter().find(|story| story.id == id)
    }

    pub fn task(&self, id: &str) -> Option<&PlannedTask> {
        self.tasks().find(|task| task.id == id)
    }

    /// Those that have been approved, and then the repairs.
    pub fn tasks(&self) -> impl DoubleEndedIterator<Item = &PlannedTask> {
        self.approved.iter().flat_map(|approved| &approved.execution.tasks).chain(&self.repairs)
    }

    pub(super) fn has_a_child_that_waits(&self) -> bool {
        self.children.iter().any(|child| child.news.status == RunStatus::Waiting && !child.models_threats())
    }

    /// The plan's own, and those that were made in its tasks.
    pub(super) fn all_decisions(&self) -> impl Iterator<Item = &PlanDecision> {
        self.decisions.iter().chain(self.children.iter().flat_map(|child| &child.news.decisions))
    }

    pub(super) fn are_documents_outdated(&self) -> bool {
        let is_in_them = |kind| !matches!(kind, ArtifactKind::Backlog | ArtifactKind::Execution);
        let written_at = self.milestones.documents_written_at;
        self.all_decisions().count() != self.milestones.decisions_documented
            || self.artifacts.all().any(|entry| is_in_them(entry.artifact.kind()) && entry.changed > written_at)
    }

    pub fn spent_by_children(&self) -> Micros {
        self.children.iter().fold(Micros(0), |sum, child| sum + child.news.cost)
    }

    pub(super) fn spent_on_threat_models(&self) -> Micros {
        self.children.iter().filter(|child| child.models_threats()).fold(Micros(0), |sum, child| sum + child.news.cost)
    }

    /// Who has written last, if the planners have yet to say what comes of that.
    pub fn writer_without_an_answer(&self) -> Option<&str> {
        let is_at_work = self.awake().is_some_and(|session| !session.has_delivered || session.owes_reply);
        let last_read = if is_at_work || !self.planners.handoffs.is_empty() { self.messages.read.last() } else { None };
        let last = self.messages.unread.last().map(|message| &message.user_comment).or(last_read)?;
        Some(&last.from)
    }

    pub(super) fn is_busy(&self) -> bool {
        let is_building =
            self.children.iter().any(|child| child.news.status == RunStatus::Running && !child.models_threats());
        is_building || !self.messages.unread.is_empty() || self.awake().is_some()
    }
}
