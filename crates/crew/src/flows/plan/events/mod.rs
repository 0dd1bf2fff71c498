//! What happens in a plan, and how that changes its state.

mod progress;
mod sessions;

use forgecrew_domain::action::Action;
use forgecrew_domain::ids::{CommentId, RunId};
use forgecrew_domain::knowledge::NodeKind;
use forgecrew_domain::plan::{Artifact, ChildStatus, Edit, PlanAction, PlannedTask, PlannerMessage, Stack};
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::{Person, RunStatus, UserComment};
use forgecrew_domain::text::Text;
use serde::{Deserialize, Serialize};

use super::epics::EpicWork;
use super::near_duplicates::NearDuplicate;
use super::state::Comparison;
use super::{Handoff, PlanState};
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
    /// `alike` is `None` if the embedding model could not be used.
    ComparedByMeaning {
        compared: NodeKind,
        alike: Option<Vec<NearDuplicate>>,
    },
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
            Self::MessageReceived(_) => {
                run.lifecycle.must_prepare_again |= run.plan().is_some_and(|plan| plan.approved.is_some())
            }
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
            Self::EpicBegan { .. } => run.lifecycle.must_prepare_again = true,
            Self::MessagesChecked { .. }
            | Self::StoriesRead
            | Self::ComparedByMeaning { .. }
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
            for session in plan.planners.sessions.iter_mut().filter(|session| session.is_awake) {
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
            PlanEvent::MessagesChecked { withdrawn } => self.on_messages_checked(&withdrawn),
            PlanEvent::MessageRefused { place, .. } => drop(self.messages.unread.remove(place)),
            PlanEvent::Briefed { agent } => self.on_briefed(agent),
            PlanEvent::Said { agent, text } => {
                self.planners.comments_posted += 1;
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
                self.planners.handoffs.retain(|offer| offer.to != agent)
            }
            PlanEvent::CardWithdrawn | PlanEvent::Reopened => {}
            PlanEvent::SentBack { agent, by, reason } => self.on_sent_back(agent, UserComment::new(by, reason)),
            PlanEvent::Confirmed => {
                self.milestones.brief_confirmed_at = self.artifacts.tick();
                self.planners.human_acts += u32::from(approver.is_some());
            }
            PlanEvent::Promoted => {
                self.promote();
                self.planners.human_acts += u32::from(approver.is_some());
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
            PlanEvent::ComparedByMeaning { compared, alike } => {
                self.comparison = Some(Comparison { kind: compared, at: self.artifacts.now(), alike })
            }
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
}
