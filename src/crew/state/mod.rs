//! The state of a run: what its events add up to.

mod candidate;
mod fold;
mod follow;
mod models;

use serde::Serialize;

pub use self::candidate::{Candidate, Panel, Receipt};
use self::follow::Follow;
use super::Voice;
use super::conversation::Conversation;
use super::learning::signs::Signs;
use super::plan::Planning;
use crate::domain::action::{Action, CommandOutcome, Push};
use crate::domain::budget::Shortfall;
use crate::domain::change::FileChange;
use crate::domain::chat::Picture;
use crate::domain::check::CheckName;
use crate::domain::chore::Chore;
use crate::domain::environment::{Environment, Network, Obstacle, Source};
use crate::domain::event::{Agent, Named, Rejection};
use crate::domain::ids::{ActionId, RunId, TreeId};
use crate::domain::language::Language;
use crate::domain::learning::{Hypothesis, Proposal};
use crate::domain::ledger::Ticket;
use crate::domain::money::Micros;
use crate::domain::people::Role;
use crate::domain::plan::{Coverage, INFRASTRUCTURE};
use crate::domain::policy::{Ask, Context};
use crate::domain::projects::Formatted;
use crate::domain::run::{Answer, Ending, Kind, LeftOut, Overrides, Person, Prepared, Remark, Start, Status, Summary};
use crate::domain::settings::{Limits, Rules};
use crate::domain::test_report::{SuiteRun, TestRun};
use crate::domain::text::Text;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Run {
    pub start: Start,
    pub overrides: Overrides,
    pub prepared: Option<Prepared>,
    /// A retry reads the settings again.
    stale: bool,
    pub retries: u32,
    pub confidential: bool,

    pub remarks: Vec<Heard>,
    pub left_out: Vec<LeftOut>,
    pub question: Option<Question>,
    pub questions: u32,
    pub patience: Patience,
    /// The newest card, answered or not.
    pub card: Option<Card>,
    /// Its last ending took that card back.
    pub has_withdrawn: bool,
    /// The word on the action at hand, until that action is over.
    ruling: Option<(Action, Ruling)>,
    pub approvals: Vec<Approval>,

    /// The proposed image has been agreed to.
    has_adopted_image: bool,
    pub stall: Option<Stall>,
    pub has_stalled: bool,
    /// Its sandbox has been recorded as ready, and on which runner.
    pub was_ready: bool,
    pub runner: Option<Named>,
    /// This holds for the whole chore, which may have other actions before its own.
    chore_approver: Option<Person>,
    pub is_chore_done: bool,
    /// What its chore did, and whether that was all.
    pub report: Option<(Text, bool)>,

    /// The setup on the base's files, and the last one on files that the run or its pull request has changed.
    pub base_setup: Option<Setup>,
    pub own_setup: Option<Setup>,
    /// A setup that ended and has not been dealt with yet.
    pub setup_outcome: Option<CommandOutcome>,
    /// In a monorepo, of the suites that the candidate calls for.
    pub baseline: Option<TestRun>,
    pub base_tests: BaseTests,
    /// A monorepo's suites that need not run again on the same inputs.
    pub passed: Vec<SuiteRun>,
    pub formatted: Option<Formatted>,
    /// The developer's copy of the pull request template.
    pub template: Text,
    /// It is the one of the developer's open call.
    pub has_template: bool,
    /// The issue's, once they have been looked for, and the names of those that cannot be shown.
    pub pictures: Option<(Vec<Picture>, Vec<Text>)>,
    /// The developer or the guide.
    pub lead: Option<Conversation>,
    /// The last checkpoint.
    pub checkpoint: Option<TreeId>,
    /// Why the workspace's latest changes are not in it.
    pub unsaved: Option<Text>,
    /// The last checkpoint that was compared with the base.
    pub diffed: Option<(TreeId, Vec<FileChange>)>,
    pub candidate: Option<Candidate>,
    /// How many candidates there have been.
    pub commits: u32,
    /// The last candidate that went back to the developer.
    pub earlier: Option<Candidate>,
    pub rejections: Vec<Rejection>,
    /// How many of the rejections came before the last retry, and so no longer count.
    forgiven: usize,
    pub published: Option<Published>,
    pub follow: Follow,

    pub plan: Planning,
    /// The base, with the files that its plan gave.
    pub seed: Option<TreeId>,
    /// Why those were sent back, for a developer that has yet to start.
    pub untold: Option<Text>,
    pub coverage: Vec<Coverage>,
    /// Why people did not let it be published, and what they asked for on its pull request.
    pub sent_back: Vec<Remark>,
    pub asked_for: Vec<Remark>,
    pub signs: Signs,
    /// What the psychologist or anamnesis has handed in.
    pub hypotheses: Option<Vec<Hypothesis>>,
    pub proposal: Option<Proposal>,

    pub spent: Micros,
    pub replies: u32,
    /// Why the next call cannot be made.
    pub shortfall: Option<Shortfall>,
    /// The highest warning that has been given of its own budget, and what that budget was.
    pub warned: Option<(Micros, u8)>,
    /// The models that the fallback stands in for.
    pub fallen: Vec<String>,
    in_flight: Option<InFlight>,
    /// The agent's open command was cut short.
    pub outcome_unknown: bool,
    pub outage: Option<Outage>,
    pub deaths: u32,
    pub is_superseded: bool,
    pub ending: Option<Ending>,
}

/// What has been done about the silence that a card or a question meets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Patience {
    Fresh,
    Recalled,
    Parked,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Heard {
    #[serde(flatten)]
    pub remark: Remark,
    /// The question that it answered.
    pub answers: Option<Text>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Question {
    pub agent: Agent,
    pub text: Text,
    pub answered: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Card {
    pub id: ActionId,
    pub action: Action,
    pub ask: Ask,
    pub answer: Option<Answer>,
    /// The run ended before anyone answered.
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

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setup {
    pub action: Action,
    pub approved_by: Option<Role>,
}

/// The run of the base's tests that goes on beside the developer's work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum BaseTests {
    NotStarted,
    Running,
    /// If it was cut short, the gates run them when they need them.
    Over,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Published {
    pub branch: String,
    pub pull: u64,
    pub url: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum InFlight {
    Model { agent: Agent, reserved: Micros, ticket: Option<Ticket> },
    Action(Action),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Outage {
    /// Set where it is a model that is down.
    pub model: Option<String>,
    pub message: Text,
    pub tries: usize,
    pub retry_after_seconds: Option<u64>,
    pub paused_for: Option<u64>,
    /// The provider has answered, and said that it is overloaded or that it limits the rate.
    pub is_only_busy: bool,
}

/// Times are seconds since 1970.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Stall {
    pub obstacle: Obstacle,
    /// The obstacle is another than at the last look.
    pub is_news: bool,
    pub since: i64,
    pub last_look: i64,
    pub paused_for: Option<u64>,
    /// When each CI job was started.
    pub jobs: Vec<i64>,
}

impl Run {
    pub fn new(start: Start) -> Self {
        Self {
            overrides: start.overrides.clone(),
            confidential: start.task.confidential,
            follow: Follow::new(&start),
            plan: Planning::new(&start),
            seed: None,
            untold: None,
            coverage: Vec::new(),
            sent_back: Vec::new(),
            asked_for: Vec::new(),
            signs: Signs::default(),
            hypotheses: None,
            proposal: None,
            patience: Patience::Fresh,
            report: None,
            start,
            prepared: None,
            stale: false,
            retries: 0,
            remarks: Vec::new(),
            left_out: Vec::new(),
            question: None,
            questions: 0,
            card: None,
            has_withdrawn: false,
            ruling: None,
            approvals: Vec::new(),
            has_adopted_image: false,
            stall: None,
            has_stalled: false,
            was_ready: false,
            runner: None,
            chore_approver: None,
            is_chore_done: false,
            commits: 0,
            base_setup: None,
            own_setup: None,
            setup_outcome: None,
            baseline: None,
            base_tests: BaseTests::NotStarted,
            passed: Vec::new(),
            formatted: None,
            template: Text::default(),
            has_template: false,
            pictures: None,
            lead: None,
            checkpoint: None,
            unsaved: None,
            diffed: None,
            candidate: None,
            earlier: None,
            rejections: Vec::new(),
            forgiven: 0,
            published: None,
            spent: Micros(0),
            replies: 0,
            shortfall: None,
            warned: None,
            fallen: Vec::new(),
            in_flight: None,
            outcome_unknown: false,
            outage: None,
            deaths: 0,
            is_superseded: false,
            ending: None,
        }
    }

    pub fn status(&self) -> Status {
        match &self.ending {
            Some(Ending::Done { .. }) => Status::Done,
            Some(Ending::Blocked { .. }) => Status::Blocked,
            Some(Ending::Failed { .. }) => Status::Failed,
            None if self.is_held() => Status::Waiting,
            None if self.plan.is_busy() || (self.has_desks() && self.outage.is_some()) => Status::Running,
            // With no task at work, those that are left wait for people.
            None if self.is_waiting() || self.plan.approved.is_some() => Status::Waiting,
            None => Status::Running,
        }
    }

    pub fn summary(&self) -> Summary {
        Summary {
            run: self.start.run.clone(),
            kind: self.start.kind,
            repo: self.start.repo.clone(),
            thread: self.start.thread,
            status: self.status(),
            cost: self.spent,
            branch: self
                .published
                .as_ref()
                .map(|it| it.branch.clone())
                .or_else(|| self.plan.approved.as_ref()?.trunk.clone()),
            pull: self.published.as_ref().map(|published| published.pull),
            watched: self.watched().cloned(),
        }
    }

    pub fn is_waiting(&self) -> bool {
        let is_kept_waiting = self.is_held() || self.plan.question().is_some();
        self.open_card().is_some() || self.open_question().is_some() || (is_kept_waiting && self.ending.is_none())
    }

    pub fn has_desks(&self) -> bool {
        matches!(self.start.kind, Kind::Plan | Kind::Study)
    }

    /// The agent that changes the files.
    pub fn author(&self) -> Agent {
        let is_infrastructure = self.start.assignment.as_ref().is_some_and(|it| it.job == INFRASTRUCTURE);
        if is_infrastructure { Agent::InfraEngineer } else { Agent::Developer }
    }

    /// Its work is files that its plan gave, and no agent has touched them.
    pub fn is_as_given(&self) -> bool {
        let has_files = self.start.assignment.as_ref().is_some_and(|it| !it.files.is_empty());
        has_files && self.lead.is_none() && self.untold.is_none() && self.follow.round.is_none()
    }

    pub fn scaffolds(&self) -> bool {
        self.start.assignment.as_ref().is_some_and(|it| it.scaffolds())
    }

    pub fn limits(&self) -> Limits {
        self.prepared.as_ref().map_or_else(Limits::default, |prepared| prepared.settings.limits.clone())
    }

    /// An agent will go on in its workspace once the run has its answer.
    pub fn is_mid_turn(&self) -> bool {
        self.candidate.as_ref().is_none_or(|candidate| !candidate.panel.seats.is_empty())
    }

    pub fn open_card(&self) -> Option<&Card> {
        self.card.as_ref().filter(|card| card.answer.is_none() && !card.withdrawn)
    }

    pub fn open_question(&self) -> Option<&Question> {
        self.question.as_ref().filter(|question| !question.answered)
    }

    pub fn next_action_id(&self) -> ActionId {
        ActionId(self.card.as_ref().map_or(self.start.numbering, |card| card.id.0) + 1)
    }

    pub fn environment(&self) -> Option<&Environment> {
        self.prepared.as_ref()?.settings.environment.as_ref()
    }

    /// An image that may not be used yet. Whoever runs the gates on their own checkout is shown it, and not asked.
    pub fn proposed_image(&self) -> Option<&str> {
        let is_asked = !(self.start.repo.is_local() && self.start.kind == Kind::Review);
        let is_open = self.prepared.as_ref()?.settings.source == Source::Proposed && !self.has_adopted_image;
        self.environment()?.image().filter(|_| is_asked && is_open)
    }

    /// A stranger's code gets none unless someone has asked for its review.
    pub fn network(&self) -> Network {
        let is_a_strangers = self.start.task.automatic && self.start.task.author.role < Role::Developer;
        self.prepared.as_ref().filter(|_| !is_a_strangers).map_or(Network::None, |it| it.settings.confinement.network)
    }

    /// The settings, unless they are still to be read.
    pub fn current(&self) -> Option<&Prepared> {
        self.prepared.as_ref().filter(|_| !self.stale)
    }

    /// What the policy knows from the log. The engine adds the saved rules and the workspace.
    pub fn policy_context(&self, approved_by: Option<Role>) -> Option<Context<'_>> {
        static NO_RULES: Rules = Rules { allow: Vec::new(), ask: Vec::new(), deny: Vec::new() };
        let settings = self.prepared.as_ref().map(|prepared| &prepared.settings);
        (settings.is_some() || self.start.kind == Kind::Chore).then(|| Context {
            role: self.start.requester.role,
            rules: settings.map_or(&NO_RULES, |settings| &settings.rules),
            saved: &[],
            sandboxed: self.environment() != Some(&Environment::None),
            autopilot: settings.is_some_and(|settings| settings.autopilot),
            viewers_task: self.start.task.author.role < Role::Developer,
            workspace: "/workspace",
            links_out: &[],
            approved_by,
        })
    }

    /// Those that have succeeded, the one for the developer's workspace first.
    pub fn setups(&self) -> impl Iterator<Item = &Setup> {
        self.own_setup.iter().chain(&self.base_setup)
    }

    pub fn is_set_up(&self) -> bool {
        self.setups().next().is_some()
    }

    /// A scaffold's base has nothing to test, and one whose `setup` has failed has nothing to test with.
    pub fn can_test_the_base(&self) -> bool {
        let needs_setup = self.prepared.as_ref().is_some_and(|prepared| prepared.settings.has_setup_or_build());
        !self.scaffolds() && (self.base_setup.is_some() || !needs_setup)
    }

    /// The role of whoever approved exactly this action.
    pub fn approval_of(&self, action: &Action) -> Option<Role> {
        match &self.ruling {
            Some((ruled, Ruling::Approved(role))) if ruled == action => Some(*role),
            // The plan's card showed these files, and said that they would be set up and published.
            _ if self.is_as_given()
                && matches!(action, Action::Setup { .. } | Action::Publish { push: Push::Usual, .. }) =>
            {
                Some(self.start.assignment.as_ref()?.approver.as_ref()?.role)
            }
            _ if matches!(action, Action::Chore { .. }) && (self.start.consent || self.chore_approver.is_some()) => {
                Some(self.decider().role)
            }
            _ => None,
        }
    }

    /// Who has decided on a chore: whoever answered its card, or else whoever asked for it.
    pub fn decider(&self) -> &Person {
        self.chore_approver.as_ref().unwrap_or(&self.start.requester)
    }

    /// Its commit, if it has one, is the result of merging what has passed the gates: a queue's, or its own.
    pub fn judges_a_merge(&self) -> bool {
        self.start.task.queued || matches!(self.start.chore, Some(Chore::Merge(_)))
    }

    pub fn denial_of(&self, action: &Action) -> Option<&Denial> {
        match &self.ruling {
            Some((ruled, Ruling::Denied(denial))) if ruled == action => Some(denial),
            _ => None,
        }
    }

    pub fn denied_action(&self) -> Option<&Action> {
        match &self.ruling {
            Some((action, Ruling::Denied(_))) => Some(action),
            _ => None,
        }
    }

    /// The rejections that count against the cap.
    pub fn rejections_by(&self, check: CheckName) -> impl Iterator<Item = &Rejection> {
        self.rejections[self.forgiven..].iter().filter(move |rejection| rejection.check == check)
    }

    pub fn conversation(&self, agent: Agent) -> Option<&Conversation> {
        match agent {
            _ if agent.plans() => self.plan.desk(agent).map(|desk| &desk.conversation),
            _ if agent.reviews() => self.candidate.as_ref()?.panel.seat(agent),
            _ => self.lead.as_ref(),
        }
    }

    /// The conversation whose turn it is.
    pub fn active(&self) -> Option<&Conversation> {
        self.candidate.as_ref().and_then(|candidate| candidate.panel.seats.last()).or(self.lead.as_ref())
    }

    /// Whoever asked for the work at hand.
    pub fn asker(&self) -> &str {
        self.follow.asker.as_ref().unwrap_or(&self.start.requester.login)
    }

    /// Its plan, or else itself.
    pub fn root(&self) -> &RunId {
        self.start.assignment.as_ref().map_or(&self.start.run, |it| &it.plan)
    }

    pub fn language(&self) -> Option<&Language> {
        let of_the_repository = self.prepared.as_ref().map_or(&self.start.language, |it| &it.settings.language);
        self.overrides.language.as_ref().or(of_the_repository.as_ref())
    }

    pub fn voice(&self) -> Voice {
        Voice::of(self.language())
    }
}
