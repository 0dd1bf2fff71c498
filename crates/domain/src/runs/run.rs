//! What a run starts from, what people send it on the way, and how it ends.

use serde::{Deserialize, Serialize};

use crate::budget::Limit;
use crate::chore::Chore;
use crate::failure::Origin;
use crate::follow::{FollowUpReason, ThreadState};
use crate::ids::{ActionId, CommentId, CommitId, RepoKey, RunId, ThreadId, TreeId};
use crate::instructions::Skill;
use crate::language::Language;
use crate::learning::Memory;
use crate::listening::PlainMessage;
use crate::money::Micros;
use crate::outgoing::MarkupDialect;
use crate::people::Role;
use crate::plan::{Assignment, ChildStatus, Stack};
use crate::roles::Agent;
use crate::sandbox_kind::SandboxKind;
use crate::secrets::withheld;
use crate::settings::Settings;
use crate::text::Text;
use crate::thread_context::ThreadContext;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunStart {
    pub run: RunId,
    pub kind: RunKind,
    pub repo: RepoKey,
    pub thread: ThreadId,
    #[serde(rename = "idiom")]
    pub markup: MarkupDialect,
    pub requester: Person,
    /// The requester as git names people. `None` on the local forge.
    pub co_author: Option<String>,
    pub task: Task,
    pub overrides: Overrides,
    /// What a run of the kind `chore` is to do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chore: Option<Chore>,
    /// The requester was shown the chore, or named it exactly, so asking for it was their approval.
    #[serde(default)]
    pub consent: bool,
    /// Its actions are numbered from the one after this, so that no two cards of a thread share an id.
    #[serde(default)]
    pub numbering: u32,
    /// Set for a plan's child.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub assignment: Option<Box<Assignment>>,
    /// The repository's language, as far as that is known before its settings are read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub language: Option<Language>,
    /// The run that the psychologist looks at.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<RunId>,
    /// What a run of the kind `listen` is to read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<Box<PlainMessage>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunKind {
    Ask,
    /// The reading of one message in plain words.
    Listen,
    Fix,
    Review,
    Chore,
    /// The setup engineer's search for the commands that test a repository, with no fix around it.
    FindCommands,
    Plan,
    /// Appsec's threat models, beside the plan that started it.
    #[serde(rename = "study")]
    ThreatModel,
    /// The psychologist's look at one finished run.
    Reflect,
    /// The look of anamnesis across runs.
    Learn,
}

impl RunStart {
    /// With none of what only some runs have.
    pub fn new(
        run: RunId,
        kind: RunKind,
        repo: RepoKey,
        thread: ThreadId,
        markup: MarkupDialect,
        requester: Person,
        task: Task,
    ) -> Self {
        Self {
            run,
            kind,
            repo,
            thread,
            markup,
            requester,
            co_author: None,
            task,
            overrides: Overrides::default(),
            chore: None,
            consent: false,
            numbering: 0,
            assignment: None,
            language: None,
            subject: None,
            message: None,
        }
    }
}

/// Someone, with the role that the forge gave them when they acted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Person {
    pub login: String,
    pub role: Role,
}

/// The thread as it stood when the run was started.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Task {
    pub title: Text,
    pub body: Text,
    pub author: Person,
    /// What followed the command.
    pub request: Text,
    /// The code under discussion, where that is not the default branch.
    pub head: Option<Head>,
    /// The head is a merge queue's commit.
    pub queued: bool,
    /// Nobody asked: the repository has every pull request reviewed.
    pub automatic: bool,
    /// Fewer people can read the thread than the repository.
    pub confidential: bool,
    /// It is for the default branch, whatever the branch policy.
    #[serde(default)]
    pub hotfix: bool,
    /// The run whose reviewer has objected to this pull request, where no later review has lifted that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub objected_in: Option<RunId>,
    /// The branch that was named for the work to start from and go into.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base_branch: Option<String>,
    /// It was asked for in plain words, and not with a command.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_from_plain_words: bool,
}

impl Task {
    /// One that has no thread's text behind it.
    pub fn titled(title: &str, author: Person) -> Self {
        Self {
            title: title.into(),
            body: Text::default(),
            author,
            request: Text::default(),
            head: None,
            queued: false,
            automatic: false,
            confidential: false,
            hotfix: false,
            objected_in: None,
            base_branch: None,
            is_from_plain_words: false,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    pub commit: CommitId,
    /// The ref that holds it in the thread's own repository, even if it comes from a fork.
    pub reference: String,
    /// The branch that it is meant for.
    pub base: String,
    /// The branch that it is on, unless that is a fork's.
    #[serde(default)]
    pub branch: Option<String>,
}

/// Choices made for one run, which beat the repository's settings.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Overrides {
    pub test: Option<Text>,
    pub model: Option<String>,
    pub sandbox: Option<SandboxKind>,
    pub autopilot: bool,
    /// What `/crew autopilot` has set, which beats `autopilot` and the settings.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub autopilot_in_the_thread: Option<bool>,
    pub budget: Option<Micros>,
    /// Gates that are not to run.
    pub skip: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub language: Option<Language>,
    /// The checkout's source is an agent's, so running the gates on it is no consent to give that the network.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub distrusts_source: bool,
}

impl Overrides {
    /// These choices, and the earlier ones where these are silent.
    pub fn over(&self, earlier: &Self) -> Self {
        Self {
            test: self.test.clone().or_else(|| earlier.test.clone()),
            model: self.model.clone().or_else(|| earlier.model.clone()),
            sandbox: self.sandbox.or(earlier.sandbox),
            autopilot: self.autopilot || earlier.autopilot,
            autopilot_in_the_thread: self.autopilot_in_the_thread.or(earlier.autopilot_in_the_thread),
            budget: self.budget.or(earlier.budget),
            skip: if self.skip.is_empty() { &earlier.skip } else { &self.skip }.clone(),
            language: self.language.clone().or_else(|| earlier.language.clone()),
            distrusts_source: self.distrusts_source || earlier.distrusts_source,
        }
    }
}

/// All that a run reads from its repository before an agent starts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Prepared {
    /// The repository's name.
    #[serde(default)]
    pub name: String,
    pub settings: Settings,
    pub base: Base,
    /// Where the settings were read.
    pub trusted: Base,
    pub history: History,
    pub instructions: Option<Instructions>,
    /// The instructions of folders.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nested: Vec<Instructions>,
    /// The files whose text those and the top instructions have taken in.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub imported: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skills: Vec<Skill>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pull_template: Option<Text>,
    /// For an epic: the address from which a commit's files are served, once `COMMIT/PATH` is added.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub files_url: Option<String>,
    pub map: Text,
    #[serde(default)]
    pub memory: Memory,
    #[serde(default, skip_serializing_if = "ThreadContext::is_empty")]
    pub thread: ThreadContext,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Base {
    /// The branch that the work is meant for, or `HEAD` on the local forge.
    pub branch: String,
    /// The ref from which `commit` can be fetched again.
    pub reference: String,
    pub commit: CommitId,
    pub tree: TreeId,
}

/// The commits of a change that is under review.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct History {
    /// Oldest first. Empty for a fix until it has a pull request.
    pub commits: Vec<CommitId>,
    /// A shallow clone lacks some of them.
    pub is_cut: bool,
}

/// A file such as `AGENTS.md` on the default branch, followed by those that it imports.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Instructions {
    pub file: String,
    pub text: Text,
}

impl Instructions {
    /// With its last `/`.
    pub fn folder(&self) -> &str {
        &self.file[..self.file.rfind('/').map_or(0, |slash| slash + 1)]
    }
}

/// What reaches a run through its inbox.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Input {
    #[serde(rename = "remark")]
    Comment(UserComment),
    #[serde(rename = "left_out")]
    ExcludedComment(ExcludedComment),
    /// The comment before this was left to an agent that was at work then, and may have finished since.
    MustBeRead {
        by: String,
    },
    /// A committer has denied something where no card was waiting, so a fix's next push takes one.
    AskBeforePushing,
    Answer(Answer),
    Stop {
        by: String,
    },
    /// The pull request has a newer commit than the one under review.
    Supersede {
        commit: CommitId,
    },
    Retry {
        by: String,
        overrides: Overrides,
    },
    /// Another model, budget or language, from now on.
    Choose {
        by: String,
        overrides: Overrides,
    },
    /// What the run may be waiting for has come: its environment, the broker or a runner.
    Wake,
    /// The environment has been stopped, discarded or converted, so the run's sandboxes have to go.
    #[serde(rename = "vacate")]
    ReleaseSandboxes,
    /// `redact` has taken a secret out of a checkpoint, or out of the commit that was made of it.
    Erased {
        from: TreeId,
        to: TreeId,
    },
    #[serde(rename = "wish")]
    FollowUp(FollowUpReason),
    /// Something may have happened to the run's pull request. A `routine` poll has no news behind it.
    #[serde(rename = "look")]
    PollPullRequest {
        routine: bool,
    },
    Thread(ThreadState),
    /// Offer the work of a fix that has stopped as a draft.
    Salvage {
        by: String,
    },
    /// For one of a plan's agents, or else for the active one.
    #[serde(rename = "letter")]
    PlannerMessage {
        to: Option<Agent>,
        #[serde(rename = "remark")]
        user_comment: UserComment,
        comment: Option<CommentId>,
    },
    /// An issue of a plan's backlog has been closed or reopened.
    Backlog {
        number: u64,
        open: bool,
    },
    /// An issue of a plan's backlog has been put on hold, or taken off it.
    BacklogHeld {
        number: u64,
        held: bool,
    },
    Child(Box<ChildStatus>),
    /// The commit that the run has handed in has to pass the gates again, on top of this.
    StackGrew(Box<Stack>),
}

/// A comment that the agents may read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UserComment {
    pub from: String,
    pub text: Text,
    /// Set where a viewer wrote it and a developer brought it in.
    #[serde(rename = "brought_in")]
    pub included_by: Option<IncludedBy>,
    /// The comment's address, if it has one.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub url: String,
    /// The thread's own author wrote it, who has no write access.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_the_reporters: bool,
}

impl UserComment {
    pub fn new(from: impl Into<String>, text: impl Into<Text>) -> Self {
        Self {
            from: from.into(),
            text: withheld(&text.into()).as_ref().into(),
            included_by: None,
            url: String::new(),
            is_the_reporters: false,
        }
    }

    /// Whether someone without write access wrote it.
    pub fn is_from_outside(&self) -> bool {
        self.is_the_reporters || self.included_by.is_some()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct IncludedBy {
    pub by: String,
    pub url: String,
}

/// A viewer's comment. Its text is not kept.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ExcludedComment {
    pub from: String,
    pub url: String,
}

/// An approval or a denial, not yet checked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Answer {
    pub by: Person,
    /// The action that they named, if any.
    pub id: Option<ActionId>,
    /// The action whose card had been posted when they answered, if any.
    pub seen: Option<ActionId>,
    pub choice: Choice,
    /// Names this answer, and so the reply to it.
    pub key: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "choice", rename_all = "snake_case")]
pub enum Choice {
    Approve { always: bool },
    Deny { reason: Text },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum Ending {
    /// `answer` is what the run has to say, where that is its result.
    Done { answer: Option<Text> },
    /// It needs something from a person.
    Blocked { origin: Origin, reason: Text },
    /// Something broke.
    Failed { origin: Origin, reason: Text },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunStatus {
    Running,
    Waiting,
    Done,
    Blocked,
    Failed,
}

impl RunStatus {
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Running | Self::Waiting)
    }
}

/// What lists and look-ups know of a run: a projection of its log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunSummary {
    pub run: RunId,
    pub kind: RunKind,
    pub repo: RepoKey,
    pub thread: ThreadId,
    pub status: RunStatus,
    pub cost: Micros,
    pub branch: Option<String>,
    pub pull: Option<u64>,
    /// The head of the crew's own pull request, while that is open.
    pub watched: Option<CommitId>,
}

/// What else the status page knows of a run without reading its log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outline {
    /// The repository's name. Empty until the run has read the settings.
    pub name: String,
    pub confidential: bool,
    pub waits: Option<Wait>,
    /// The key of the comment that says so.
    pub post: Option<String>,
    pub limits: Option<Vec<Limit>>,
}

/// What a person has to give a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wait {
    Approval,
    /// One that only a maintainer can give.
    Ceiling,
    Answer,
    /// Taking `crew:hold` off.
    Release,
    /// Its work is done, and its pull request is open.
    Merge,
}
