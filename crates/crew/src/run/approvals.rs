//! What the policy and people have said about a run's actions.

use forgecrew_domain::action::{Action, Push};
use forgecrew_domain::environment::Environment;
use forgecrew_domain::event::AnswerRefusal;
use forgecrew_domain::ids::{ActionId, CommitId};
use forgecrew_domain::people::Role;
use forgecrew_domain::policy::{Ask, Context};
use forgecrew_domain::run::{Answer, Choice, Person};
use forgecrew_domain::settings::Rules;
use forgecrew_domain::text::Text;
use serde::{Deserialize, Serialize};

use super::{InFlight, ReminderState, Run};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Approvals {
    /// The newest card, answered or not.
    pub card: Option<Card>,
    /// The run's last end took that card back.
    pub(crate) was_withdrawn_by_the_end: bool,
    /// The decision on the action at hand, until that action is over.
    ruling: Option<(Action, Ruling)>,
    pub given: Vec<Approval>,
    /// This approval holds for the whole chore, which may have other actions before its own.
    chore_approver: Option<Person>,
}

/// A comment that asks a person to approve an action.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Card {
    pub id: ActionId,
    pub action: Action,
    pub ask: Ask,
    pub answer: Option<Answer>,
    /// It was taken back before anyone answered.
    pub withdrawn: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Ruling {
    Approved(Role),
    Denied(Denial),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Denial {
    /// `None` where the policy denied it.
    pub by: Option<String>,
    pub reason: Text,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Approval {
    pub action: Action,
    pub by: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ApprovalEvent {
    /// Also the intent to perform the action: it is committed before the effect.
    ActionAllowed {
        action: Action,
        reason: Text,
    },
    ActionAsked {
        id: ActionId,
        action: Action,
        ask: Ask,
    },
    ActionDenied {
        action: Action,
        reason: Text,
    },
    ActionAnswered {
        id: ActionId,
        answer: Answer,
    },
    AnswerRefused {
        answer: Answer,
        why: AnswerRefusal,
    },
}

impl ApprovalEvent {
    pub(crate) fn apply_to(self, run: &mut Run) {
        match self {
            Self::ActionAllowed { action, .. } => run.lifecycle.in_flight = Some(InFlight::Action(action)),
            Self::ActionAsked { id, action, ask } => {
                run.lifecycle.deaths = 0;
                run.thread.reminder = ReminderState::Fresh;
                run.approvals.card = Some(Card { id, action, ask, answer: None, withdrawn: false });
            }
            Self::ActionDenied { action, reason } => {
                run.approvals.ruling = Some((action, Ruling::Denied(Denial { by: None, reason })));
            }
            Self::ActionAnswered { answer, .. } => {
                run.lifecycle.deaths = 0;
                run.approvals.take_an_answer(answer);
            }
            Self::AnswerRefused { .. } => {}
        }
    }
}

impl Denial {
    /// A person who says why wants the work changed, and not ended.
    pub(crate) fn asks_for_changes(&self) -> bool {
        self.by.is_some() && !self.reason.is_empty()
    }
}

impl Approvals {
    pub fn open_card(&self) -> Option<&Card> {
        self.card.as_ref().filter(|card| card.answer.is_none() && !card.withdrawn)
    }

    pub fn denial_of(&self, action: &Action) -> Option<&Denial> {
        match &self.ruling {
            Some((ruled, Ruling::Denied(denial))) if ruled == action => Some(denial),
            _ => None,
        }
    }

    pub(crate) fn denied_action(&self) -> Option<&Action> {
        match &self.ruling {
            Some((action, Ruling::Denied(_))) => Some(action),
            _ => None,
        }
    }

    /// Whoever answered the card of the action at hand.
    pub(crate) fn answerer(&self) -> Option<&Person> {
        self.ruling.as_ref()?;
        Some(&self.card.as_ref()?.answer.as_ref()?.by)
    }

    pub(crate) fn withdraw_the_open_card(&mut self) {
        if let Some(card) = &mut self.card
            && card.answer.is_none()
        {
            card.withdrawn = true;
        }
    }

    pub(crate) fn forget_the_ruling(&mut self) {
        self.ruling = None;
    }

    pub(crate) fn forget_a_denial(&mut self) {
        self.ruling.take_if(|(_, ruling)| matches!(ruling, Ruling::Denied(_)));
    }

    /// What was approved was a commit's tree, parents and message, which its signed copy shares.
    pub(crate) fn extend_to_a_signed_copy(&mut self, original: &CommitId, copy: &CommitId) {
        let ruled = self.ruling.iter_mut().map(|(action, _)| action);
        for action in ruled.chain(self.given.iter_mut().map(|approval| &mut approval.action)) {
            if let Action::Publish { commit, .. } = action
                && commit == original
            {
                *commit = copy.clone();
            }
        }
    }

    fn take_an_answer(&mut self, answer: Answer) {
        let Some(card) = &mut self.card else { return };
        let by = answer.by.login.clone();
        let ruling = match &answer.choice {
            Choice::Approve { .. } => {
                if matches!(card.action, Action::Chore { .. }) {
                    self.chore_approver = Some(answer.by.clone());
                }
                self.given.push(Approval { action: card.action.clone(), by });
                Ruling::Approved(answer.by.role)
            }
            Choice::Deny { reason } => Ruling::Denied(Denial { by: Some(by), reason: reason.clone() }),
        };
        self.ruling = Some((card.action.clone(), ruling));
        card.answer = Some(answer);
    }
}

impl Run {
    pub fn next_action_id(&self) -> ActionId {
        ActionId(self.approvals.card.as_ref().map_or(self.start.numbering, |card| card.id.0) + 1)
    }

    /// The role of whoever approved exactly this action.
    pub fn approval_of(&self, action: &Action) -> Option<Role> {
        if let Some((ruled, Ruling::Approved(role))) = &self.approvals.ruling
            && ruled == action
        {
            return Some(*role);
        }
        match action {
            // The plan's card showed these files, and said that they would be set up and published.
            Action::Setup { .. } | Action::Publish { push: Push::Usual, .. }
                if self.uses_plan_files() && !self.publishes_an_epic() =>
            {
                Some(self.start.assignment.as_ref()?.approver.as_ref()?.role)
            }
            Action::Chore { .. } if self.start.consent || self.approvals.chore_approver.is_some() => {
                Some(self.decider().role)
            }
            _ => None,
        }
    }

    /// Who has decided on a chore: whoever answered its card, or else whoever asked for it.
    pub fn decider(&self) -> &Person {
        self.approvals.chore_approver.as_ref().unwrap_or(&self.start.requester)
    }

    /// Whether someone without write access has written its task, or a comment that its agents are given.
    pub(crate) fn has_read_outside_words(&self) -> bool {
        self.start.task.author.role < Role::Developer
            || self.thread.comments.iter().any(|received| received.comment.is_from_outside())
            || self.stack().is_some_and(|stack| stack.commits.iter().any(|commit| commit.has_outside_words))
    }

    /// What the policy knows from the log. The engine adds the saved rules and the workspace.
    /// `None` if the settings have to be read first, which a chore can do without.
    pub fn policy_context(&self, approved_by: Option<Role>) -> Option<Context<'_>> {
        static NO_RULES: Rules = Rules { allow: Vec::new(), ask: Vec::new(), deny: Vec::new() };
        let settings = self.prepared.as_ref().map(|prepared| &prepared.settings);
        if settings.is_none() && self.start.chore.is_none() {
            return None;
        }
        Some(Context {
            role: self.start.requester.role,
            rules: settings.map_or(&NO_RULES, |settings| &settings.rules),
            saved: &[],
            sandboxed: self.environment() != Some(&Environment::None),
            autopilot: settings.is_some_and(|settings| settings.autopilot),
            viewers_task: self.has_read_outside_words(),
            workspace: "/workspace",
            links_out: &[],
            imported: self.prepared.as_ref().map_or(&[], |prepared| &prepared.imported),
            approved_by,
        })
    }
}
