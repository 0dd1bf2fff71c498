//! The arguments of the tools. **The doc comments here are what a model reads:** a struct's describes its tool, and a
//! field's its argument. Those of the file tools and of a plan's artifacts are in `forgecrew_domain`, beside their
//! types.

use forgecrew_domain::follow::{Conclusion, DiscussionReply};
use forgecrew_domain::listening::RequestedWork;
use forgecrew_domain::plan::{ArtifactKind, Coverage, Walk};
use forgecrew_domain::tool::ReviewFinding;
use schemars::JsonSchema;
use serde::Deserialize;

/// Find what the project has written or decided, in its docs and past threads.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Recall {
    /// In plain words
    pub query: String,
}

/// Run a shell command. Each starts afresh in the repository's root, with no input, and only files outlast it. Long output is cut in
/// the middle, and saved in a file.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct RunCommand {
    pub command: String,
    /// To end it before the usual limit, if it may hang
    pub timeout_seconds: Option<u64>,
    /// For a server: it stays up for later commands to reach on localhost, and ends the one before
    pub keep_running: Option<bool>,
}

/// Look at a picture, such as a screenshot. It is shown with your first message, in place of the one before.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct LookAt {
    /// From the repository's root
    pub path: String,
}

/// Ask the people on the task and wait for their answer, which may take hours. Only for a choice that the task and the code leave open.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct AskUser {
    /// With the options, and the one you recommend
    pub question: String,
    /// Who can answer it: the reporter, or the maintainers
    pub to: Option<Audience>,
    /// True to go on waiting for the answer to your last question. Nothing is posted
    pub still_waiting: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Audience {
    Reporter,
    Maintainers,
}

/// Have the repository's setup commands run again, with network, to use dependencies that you have changed. A person must approve.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct RequestSetup {
    pub reason: String,
}

/// Have commands tried in fresh checkouts: `setup`, `build` and `test`, and then `build` and `test` again with one source file broken.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct TryCommands {
    /// Shell commands that install the dependencies. Only these have the network. They must not build or install the project itself
    pub setup: Option<Vec<String>>,
    /// Shell commands that build or install the project from its files, if the tests need that
    pub build: Option<Vec<String>>,
    /// One shell command that runs all the tests
    pub test: String,
    /// Patterns of the JUnit XML or TRX files that `test` writes, only if its runner is not read by itself
    pub test_report: Option<Vec<String>>,
    /// A file of the project's own code that the tests exercise, to be broken. Not a test, and not a script that your commands name
    pub source_file: String,
}

/// Say that the commands are right as they are, and that it is the repository's code that keeps the tests from running.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct KeepTheCommands {
    pub reason: String,
}

/// Offer the commands of your last trial to the maintainers.
#[derive(Deserialize, JsonSchema)]
pub(super) struct ReportTheCommands {
    /// In two or three plain sentences: where the commands come from, and which tests they leave out, with the reason
    pub summary: String,
}

/// Hand in your changes. A copy is tested and reviewed; if it is rejected, the result says why, and your files are as you left them.
#[derive(Deserialize, JsonSchema)]
pub(super) struct ReportAChange {
    /// For the commit's body and the pull request: all that you have changed since the last push, and why, in a few plain sentences
    summary: String,
    /// Only once the pull request is open: its new description, true of the whole change as it now is
    description: Option<String>,
    /// The commit's subject, in the imperative. Default: your last one, or else the task's title
    title: Option<String>,
    /// The pull request template, filled in. Default: your last one
    template: Option<String>,
    /// Only if you were given numbered threads: one for each
    replies: Option<Vec<DiscussionReply>>,
    /// True if someone wants to see the work first, or wants its push to wait. It may otherwise be pushed at once
    ask_before_pushing: Option<bool>,
}

/// Hand in your changes. A copy is linted, tested and reviewed; if it is rejected, the result says why.
#[derive(Deserialize, JsonSchema)]
pub(super) struct ReportInfrastructure {
    /// The pull request's description
    summary: String,
    /// The commit's subject, in the imperative
    title: Option<String>,
    /// The commands of your run instructions that you ran with success, each as you ran it
    #[schemars(required)]
    tried: Option<Vec<String>>,
    /// Only if you were given numbered threads: one for each
    replies: Option<Vec<DiscussionReply>>,
    #[schemars(skip)]
    template: Option<String>,
}

/// Give your answer.
#[derive(Deserialize, JsonSchema)]
pub(super) struct ReportAnAnswer {
    /// The answer, in Markdown
    pub summary: String,
}

/// End your work with no proposal.
#[derive(Deserialize, JsonSchema)]
pub(super) struct ReportNoProposal {
    /// Why, in a sentence
    pub summary: String,
}

// What any form of `report_done` hands in.
#[derive(Default)]
pub(crate) struct Report {
    pub summary: String,
    pub description: Option<String>,
    pub title: Option<String>,
    pub template: Option<String>,
    pub replies: Vec<DiscussionReply>,
    pub tried: Vec<String>,
    pub walk: Option<Walk>,
    pub asks_before_pushing: bool,
}

impl Report {
    pub(super) fn of(summary: String) -> Self {
        Self { summary, ..Self::default() }
    }
}

impl From<ReportAChange> for Report {
    fn from(report: ReportAChange) -> Self {
        let ReportAChange { summary, description, title, template, replies, ask_before_pushing } = report;
        let replies = replies.unwrap_or_default();
        let asks_before_pushing = ask_before_pushing.unwrap_or_default();
        Self { summary, description, title, template, replies, asks_before_pushing, ..Self::default() }
    }
}

impl From<ReportInfrastructure> for Report {
    fn from(ReportInfrastructure { summary, title, tried, replies, template }: ReportInfrastructure) -> Self {
        Self {
            summary,
            title,
            template,
            replies: replies.unwrap_or_default(),
            tried: tried.unwrap_or_default(),
            ..Self::default()
        }
    }
}

impl From<Walk> for Report {
    fn from(walk: Walk) -> Self {
        Self { summary: walk.summary.to_string(), walk: Some(walk), ..Self::default() }
    }
}

/// End with an answer in place of a change. This is no failure.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct ReportNoChange {
    pub conclusion: Conclusion,
    /// For the reporter: what you tried and found, and what you need from them, if anything
    pub explanation: String,
}

/// Have the crew do what the writer asks for. Their message is passed on whole.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct StartWork {
    pub work: RequestedWork,
    /// Only if the message is unclear without the thread, as "yes, do that" is: what the writer means, in a sentence
    pub meaning: Option<String>,
}

/// End without a word, because the message is not for the crew or needs nothing from it.
#[derive(Deserialize, JsonSchema)]
pub(super) struct StayOut {}

/// Stop, because the task cannot or should not be done.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct ReportBlocked {
    /// What you found, and what a person could do about it
    pub reason: String,
}

/// Have your reviewers carry out your test plan. The result is their reports.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Delegate {
    /// A list of cases, each with what should happen
    pub plan: String,
    /// What the performance and security reviewer should look at. Leave it out if there is nothing
    pub concerns: Option<String>,
}

/// End the review. With needs_user_decision, a person answers and you then give your verdict.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct SubmitVerdict {
    pub verdict: ReviewVerdict,
    /// What you checked and concluded, or the question
    pub summary: String,
    /// Each is shown on its line
    pub findings: Option<Vec<ReviewFinding>>,
    /// Only if no test fails without the change and none could: why
    pub no_test_reason: Option<String>,
    /// Only if you were given business rules: one for each
    pub rules: Option<Vec<Coverage>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ReviewVerdict {
    Approved,
    ChangesRequested,
    NeedsUserDecision,
}

/// End your work, with at most three hypotheses. Give none if no agent could have done better.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct SubmitHypotheses {
    pub hypotheses: Vec<HypothesisArguments>,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct HypothesisArguments {
    /// Whose mistake it was
    pub agent: String,
    /// What went wrong, and why
    pub claim: String,
    /// The numbers of the events that show it
    pub events: Vec<i64>,
    /// One sentence for that agent's later prompts, which makes sense without this run
    pub advice: String,
}

/// End your work by proposing one more line for an agent's instructions.
#[derive(Deserialize, JsonSchema)]
pub(super) struct ProposeInstruction {
    agent: String,
    /// One or two sentences in the imperative, which make sense without these runs
    instruction: String,
    /// The pattern, for the maintainers
    why: String,
    /// The ids of all that show it, from two runs or more
    #[serde(rename = "clues")]
    observations: Vec<String>,
}

/// End your work by proposing that plans have more developers at once.
#[derive(Deserialize, JsonSchema)]
pub(super) struct ProposeParallelism {
    developers: u32,
    /// The pattern, for the maintainers
    why: String,
    /// The ids of two approvals of plans, or more
    #[serde(rename = "clues")]
    observations: Vec<String>,
}

// What either kind of proposal hands in.
pub(crate) struct ProposalArguments {
    pub change: ProposedChange,
    pub why: String,
    pub observations: Vec<String>,
}

pub(crate) enum ProposedChange {
    Instruction { agent: String, instruction: String },
    Parallelism { developers: u32 },
}

impl From<ProposeInstruction> for ProposalArguments {
    fn from(ProposeInstruction { agent, instruction, why, observations }: ProposeInstruction) -> Self {
        Self { change: ProposedChange::Instruction { agent, instruction }, why, observations }
    }
}

impl From<ProposeParallelism> for ProposalArguments {
    fn from(ProposeParallelism { developers, why, observations }: ProposeParallelism) -> Self {
        Self { change: ProposedChange::Parallelism { developers }, why, observations }
    }
}

/// File your last version again, because it still holds.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Keep {}

/// Read the current version of one of the crew's artifacts.
#[derive(Deserialize, JsonSchema)]
pub(super) struct ReadArtifact {
    pub name: ArtifactKind,
}

/// Ask the people in the thread, all in one call. Their answer is recorded as a decision.
#[derive(Deserialize, JsonSchema)]
pub(super) struct AskThePeople {
    /// In Markdown. Number several questions, and give each the answer that you recommend
    pub question: String,
    /// True to go on waiting for the answer to your last question. Nothing is posted
    pub still_waiting: Option<bool>,
}

/// Answer a message, in the thread and under your name. What you file is posted anyway.
#[derive(Deserialize, JsonSchema)]
pub(super) struct ReplyInTheThread {
    pub text: String,
}

/// Ask a colleague for something that you cannot go on without. You get the work back afterwards.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct HandOver {
    pub to: String,
    /// What you need, and why
    pub note: String,
}
