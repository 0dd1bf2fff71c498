//! The events of the logs. Released logs must stay readable: add variants and
//! defaulted fields, and raise `VERSION` for anything that an older program would misread.

mod installation;
mod repository;

use serde::{Deserialize, Serialize};

pub use self::installation::InstallationEvent;
pub use self::repository::{RepoEvent, SavedRule, saved_rules};
use super::action::{Action, CommandOutcome};
use super::budget::{BudgetUsage, Shortfall};
use super::change::FileChange;
use super::chat::{Cause, ModelError, Picture, Reasoning, Stop, ToolCall, Usage};
use super::check::CheckName;
use super::dependencies::NeededSetup;
use super::environment::StallReason;
use super::follow::{CarriedWork, DiscussionReply, FollowUpReason, PullRequestStatus, Round, ThreadState};
use super::gate::Evidence;
use super::gate::proof::Probe;
use super::gate::review::{Delegation, Opinion, TestPlan};
use super::gate::trial::Trial;
use super::ids::{ActionId, CommitId, TreeId};
use super::learning::{Hypothesis, Proposal};
use super::ledger::BillingInfo;
use super::money::Micros;
use super::plan::{Coverage, PlanEvent};
use super::policy::Ask;
use super::projects::Formatted;
use super::run::{Answer, Ending, ExcludedComment, Overrides, Prepared, RunStart, UserComment};
use super::test_report::TestRun;
use super::text::Text;

pub const VERSION: u32 = 1;

/// An event of a run's log.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    RunStarted(Box<RunStart>),
    Prepared(Box<Prepared>),

    /// Those of the issue, and the names of those that cannot be shown.
    PicturesFetched {
        pictures: Vec<Picture>,
        left_out: Vec<Text>,
    },
    #[serde(rename = "remark_received")]
    CommentReceived(UserComment),
    #[serde(rename = "remark_left_out")]
    CommentExcluded(ExcludedComment),
    /// The agent has now been shown the first `count` remarks.
    #[serde(rename = "remarks_read")]
    CommentsRead {
        agent: Agent,
        count: usize,
    },
    QuestionAsked {
        agent: Agent,
        question: Text,
    },
    RetryRequested {
        by: String,
        overrides: Overrides,
    },
    Chosen {
        by: String,
        overrides: Overrides,
    },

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

    AgentStarted {
        agent: Agent,
        system: Text,
        task: Text,
    },
    AgentTold {
        agent: Agent,
        text: Text,
    },
    /// What the agent has written down before a compaction. `None` if its call gave nothing, or was not covered.
    Summarised {
        agent: Agent,
        summary: Option<Text>,
        usage: Option<Usage>,
        cost_micros: Micros,
    },
    /// The `dropped` messages after the task give way to `digest`.
    Compacted {
        agent: Agent,
        dropped: usize,
        digest: Text,
    },
    ModelRequested {
        agent: Agent,
        reserved_micros: Micros,
        /// `None` in logs from before the ledger.
        #[serde(default)]
        #[serde(rename = "ticket")]
        billing: Option<BillingInfo>,
    },
    ModelReplied {
        agent: Agent,
        turn: Turn,
        usage: Option<Usage>,
        cost_micros: Micros,
        /// Set where the cost is the provider's own figure.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        billed_micros: Option<Micros>,
    },
    /// The router's word on the agent's next step. With no `menu` it gave none, and all tools are offered.
    Routed {
        agent: Agent,
        #[serde(rename = "menu")]
        allowed_tools: Option<Vec<String>>,
        /// Why its call failed.
        cause: Option<Cause>,
        usage: Option<Usage>,
        cost_micros: Micros,
    },
    /// The fallback takes the place of a model that is down or has refused, until the settings are read again.
    FellBack {
        from: String,
        to: String,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        has_refused: bool,
    },
    BudgetWarned {
        #[serde(flatten)]
        usage: BudgetUsage,
        percent: u8,
    },
    BudgetReached(Shortfall),
    ModelFailed {
        agent: Agent,
        error: ModelError,
        cost_micros: Micros,
    },
    /// The result of the agent's oldest open tool call.
    ToolFinished {
        agent: Agent,
        output: Text,
        is_error: bool,
    },
    Checkpointed {
        tree: TreeId,
    },
    /// The workspace has changes that are in no checkpoint.
    CheckpointFailed {
        reason: Text,
    },
    /// How a checkpoint differs from the base.
    Diffed {
        tree: TreeId,
        files: Vec<FileChange>,
    },
    WorkspaceRestored {
        agent: Agent,
    },

    /// The run cannot have its sandbox. `at` is in seconds since 1970.
    Stalled {
        obstacle: StallReason,
        at: i64,
    },
    /// The obstacle may be gone already.
    Woken,
    JobStarted,
    /// Recorded after a stall, and for each runner that takes the run over.
    SandboxReady {
        runner: Option<RunnerRef>,
    },
    /// The repository has another execution mode than the settings say.
    ModeOutdated,
    ImageAdopted,
    /// What a chore did, in Markdown, and whether that was all it set out to do.
    Reported {
        text: Text,
        is_whole: bool,
    },
    ChoreDone,

    SetupFinished {
        outcome: CommandOutcome,
    },
    /// Whether the candidate can do with a result of `setup` that is there.
    DependenciesChecked {
        needed: Option<NeededSetup>,
    },
    /// They go on beside the developer's work.
    BaseTestsStarted,
    /// This may come between any two steps.
    BaseTestsFinished(TestRun),
    Tested {
        commit: CommitId,
        #[serde(flatten)]
        tests: TestRun,
    },
    TestsWaived,
    Formatted(Formatted),
    /// The developer's copy of the pull request template.
    TemplateFilled {
        text: Text,
    },
    Committed {
        commit: CommitId,
        title: Text,
        summary: Text,
        files: Vec<FileChange>,
        /// In a round: how it differs from where that started.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        delta: Vec<FileChange>,
        /// New files of the workspace that git ignores, and that the change may need.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        ignored: Vec<String>,
    },
    Probed(Probe),
    ProofTried(Trial),
    Planned(TestPlan),
    Delegated(Delegation),
    /// The one verdict of all the reviewers.
    Reviewed(Opinion),
    /// For each rule of the task, the test that QA named, if the commit has it.
    Traced {
        coverage: Vec<Coverage>,
    },
    GateFinished(Evidence),
    /// The work goes back to the developer, and that counts against the cap on corrections.
    Rejected(Rejection),
    /// The thread has become confidential since the run began.
    MadeConfidential,
    /// This takes the place of the last checkpoint, which held a secret. Any commit of that one is dropped, with its card.
    CheckpointErased {
        tree: TreeId,
    },
    /// The commit was about to be pushed, and is dropped. `Prepared` follows, with the new base.
    Carried(CarriedWork),
    /// The forge has made and signed a commit with the same tree, parents and message, which takes the other's place.
    Signed {
        from: CommitId,
        to: CommitId,
    },
    Published {
        branch: String,
        pull: u64,
        url: Option<String>,
        /// It was opened as a draft, until the repository's checks pass.
        #[serde(default)]
        draft: bool,
        /// False in logs from before the crew followed its pull requests, whose cards did not say that it would.
        #[serde(default)]
        followed: bool,
    },
    /// The commit has its receipt, unless there is a `failure`.
    Attested {
        commit: CommitId,
        failure: Option<Text>,
    },

    ThreadChanged(ThreadState),
    #[serde(rename = "sighted")]
    PullRequestPolled(PullRequestStatus),
    #[serde(rename = "wished")]
    FollowUpRequested(FollowUpReason),
    /// The run had ended, and goes on for its wishes.
    Reopened,
    /// What was to be mended has mended itself.
    #[serde(rename = "wishes_lapsed")]
    FollowUpsLapsed,
    RoundBegan(Box<Round>),
    /// The developer has been told of the round.
    Briefed,
    RepliesGiven {
        replies: Vec<DiscussionReply>,
    },
    /// The round ends with no commit.
    LeftAsItIs {
        summary: Text,
    },
    MarkedReady,
    SalvageRequested {
        by: String,
    },
    /// Nobody has answered the card or the question, and people are reminded of it.
    Recalled,
    /// Still nobody has, and the sandbox is freed.
    Parked,

    Plan(PlanEvent),
    Hypothesised {
        hypotheses: Vec<Hypothesis>,
    },
    Proposed(Proposal),
    /// The files that a plan gave have been put on the base.
    Seeded {
        tree: TreeId,
    },

    /// A forge or a sandbox was down; the step is tried again.
    StepFailed {
        message: Text,
        retry_after_seconds: Option<u64>,
    },
    Paused {
        seconds: u64,
    },
    /// The step in flight was cut short: by a crash, or else by a stop or a shutdown.
    Interrupted {
        crashed: bool,
    },
    /// The pull request under review has moved on to this commit.
    Superseded {
        commit: CommitId,
    },
    RunEnded(Ending),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Agent {
    Developer,
    /// Checks that a change works and is tested. A small change has no other.
    Reviewer,
    /// The performance and security reviewer.
    Auditor,
    /// Plans the review of a large change, and gives its one verdict.
    QaLead,
    /// Answers `ask`.
    Guide,
    Creative,
    ProductOwner,
    Architect,
    Infra,
    /// Writes the pull request that the infra lead asks for, as a developer would.
    InfraEngineer,
    DevLead,
    Appsec,
    UxDesigner,
    StaffEngineer,
    /// Looks at one finished run.
    Psychologist,
    /// Looks across runs.
    Anamnesis,
}

/// A runner, as people know it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunnerRef {
    pub id: String,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rejection {
    pub check: CheckName,
    /// `None` where there was no change to put to the gates.
    pub gate: Option<String>,
    pub summary: Text,
}

/// A model's reply, made fit to send back to it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Turn {
    pub text: Text,
    pub calls: Vec<ParsedToolCall>,
    pub stop: Stop,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reasoning: Option<Reasoning>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ParsedToolCall {
    #[serde(flatten)]
    pub call: ToolCall,
    /// What the model wrote, where that was no JSON object and was replaced by an empty one.
    pub broken: Option<Text>,
    /// One of the installation's keys has been erased from the arguments, so they are not what the model meant.
    pub holds_key: bool,
}

/// Why an approval or a denial did not count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AnswerRefusal {
    NothingWaits,
    OtherAction,
    RoleTooLow,
    BeforeTheCard,
    CeilingNeedsId,
    CannotBeSaved,
    SeveralWait,
}
