//! A run as people see it: the facts from which comments, the pull request and the terminal are rendered.

use forgecrew_domain::action::Action;
use forgecrew_domain::budget::Scope;
use forgecrew_domain::change::FileChange;
use forgecrew_domain::check::CheckName;
use forgecrew_domain::chore::Chore;
use forgecrew_domain::environment::Environment;
use forgecrew_domain::event::{Rejection, RunnerRef};
use forgecrew_domain::gate::Evidence;
use forgecrew_domain::ids::RunId;
use forgecrew_domain::learning::RecalledPassage;
use forgecrew_domain::money::Micros;
use forgecrew_domain::project_commands::CommandTrial;
use forgecrew_domain::projects::Formatted;
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::{Base, Ending, ExcludedComment, Head, RunKind, RunStatus};
use forgecrew_domain::settings::Settings;
use forgecrew_domain::test_report::Verdict;
use forgecrew_domain::text::Text;
use serde::Serialize;

use super::{Approval, Card, Outage, Question, Run, Stall, messages};
use crate::Render;
use crate::agent::context;
use crate::flows::fix::Published;
use crate::flows::fix::view::{AssignmentView, FollowUpView};
use crate::flows::learn::LearningView;
use crate::flows::plan::PlannerQuestion;
use crate::gating::BaseTests;
use crate::gating::checks::{self, CheckStatus};
use crate::gating::view::{BaselineView, CandidateView, ChangeView, undecided_tests};

/// What a run is busy with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Preparing,
    SettingUp,
    FindingCommands,
    TestingTheBase,
    Answering,
    Planning,
    LookingBack,
    Developing,
    InstallingTheChange,
    Testing,
    Proving,
    Reviewing,
    Scanning,
    Publishing,
}

pub fn phase(run: &Run) -> Phase {
    match run.current() {
        Some(_) if run.command_search.is_under_way() => Phase::FindingCommands,
        Some(prepared) => run.flow().phase(run, prepared),
        None => Phase::Preparing,
    }
}

/// Its fields have the names that the templates read.
#[derive(Serialize)]
pub struct RunView<'a> {
    #[serde(flatten)]
    task: TaskView<'a>,
    #[serde(flatten)]
    progress: ProgressView<'a>,
    #[serde(flatten)]
    waiting: WaitingView<'a>,
    #[serde(flatten)]
    gates: GatesView<'a>,
    #[serde(flatten)]
    results: ResultsView<'a>,
}

#[derive(Serialize)]
struct TaskView<'a> {
    run: &'a RunId,
    kind: RunKind,
    local: bool,
    /// What the forge calls a pull request, and the sign before its number.
    pull: &'static str,
    pull_sign: char,
    head: Option<&'a Head>,
    queued: bool,
    automatic: bool,
    is_from_plain_words: bool,
    /// Who has written the issue or the pull request.
    reporter: &'a str,
    title: &'a Text,
    requester: &'a str,
    chore: Option<&'a Chore>,
    assignment: Option<AssignmentView<'a>>,
    settings: Option<&'a Settings>,
    unsandboxed: bool,
    base: Option<&'a Base>,
}

#[derive(Serialize)]
struct ProgressView<'a> {
    status: RunStatus,
    phase: Phase,
    ending: Option<&'a Ending>,
    runner: Option<&'a RunnerRef>,
    model: Option<String>,
    #[serde(rename = "fallen")]
    models_down: &'a [String],
    author: Agent,
    agent: Option<Agent>,
    turns: u32,
    spent: Micros,
    replies: u32,
    left_out: &'a [ExcludedComment],
    unread: usize,
}

#[derive(Serialize)]
struct WaitingView<'a> {
    outage: Option<&'a Outage>,
    stall: Option<&'a Stall>,
    #[serde(rename = "obstacle")]
    stall_cause: Option<Text>,
    card: Option<&'a Card>,
    waits: bool,
    question: Option<QuestionView<'a>>,
    approvals: &'a [Approval],
    paused_by: Option<&'a Scope>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum QuestionView<'a> {
    OfAPlanner(&'a PlannerQuestion),
    OfAnyOtherAgent(&'a Question),
}

#[derive(Serialize)]
struct GatesView<'a> {
    checks: Vec<CheckStatus<'a>>,
    baseline: Option<BaselineView<'a>>,
    base_tests: BaseTests,
    candidate: Option<CandidateView<'a>>,
    change: Option<ChangeView<'a>>,
    rejections: &'a [Rejection],
    /// The test command that is to blame.
    failing: Option<&'a Text>,
    tests_verdict: Option<Verdict>,
    undecided: Option<Evidence>,
    formatted: Option<&'a Formatted>,
}

#[derive(Serialize)]
struct ResultsView<'a> {
    published: Option<&'a Published>,
    follow: FollowUpView<'a>,
    template: Vec<forgecrew_domain::pull_template::Section>,
    report: Option<&'a Text>,
    learning: Option<LearningView<'a>>,
    recalled: Vec<&'a RecalledPassage>,
    found: Option<FoundCommandsView<'a>>,
}

/// The commands that the setup engineer has last tried.
#[derive(Serialize)]
struct FoundCommandsView<'a> {
    trial: &'a CommandTrial,
    settings_file: String,
    summary: Option<&'a Text>,
}

impl<'a> RunView<'a> {
    pub fn of(run: &'a Run) -> Self {
        Self {
            task: TaskView::of(run),
            progress: ProgressView::of(run),
            waiting: WaitingView::of(run),
            gates: GatesView::of(run),
            results: ResultsView::of(run),
        }
    }
}

impl<'a> TaskView<'a> {
    fn of(run: &'a Run) -> Self {
        let start = &run.start;
        Self {
            run: &start.run,
            kind: start.kind,
            local: start.repo.is_local(),
            pull: start.markup.pull(),
            pull_sign: start.markup.pull_sign(),
            head: start.task.head.as_ref(),
            queued: start.task.queued,
            automatic: start.task.automatic,
            is_from_plain_words: start.task.is_from_plain_words,
            reporter: &start.task.author.login,
            title: &start.task.title,
            requester: &start.requester.login,
            chore: start.chore.as_ref(),
            assignment: AssignmentView::of(run),
            settings: run.prepared.as_ref().map(|prepared| &prepared.settings),
            unsandboxed: run.environment() == Some(&Environment::None),
            base: run.prepared.as_ref().map(|prepared| &prepared.base),
        }
    }
}

impl<'a> ProgressView<'a> {
    fn of(run: &'a Run) -> Self {
        Self {
            status: run.status(),
            phase: phase(run),
            ending: run.lifecycle.ending.as_ref(),
            runner: run.sandbox.runner.as_ref(),
            model: run.agents().first().and_then(|first| run.model_of(*first)).map(ToString::to_string),
            models_down: &run.spend.models_down,
            author: run.author(),
            agent: run.active().map(|conversation| conversation.agent),
            turns: run.lead().map_or(0, |lead| lead.iterations),
            spent: run.spend.spent,
            replies: run.spend.replies,
            left_out: &run.thread.excluded_comments,
            unread: run.lead().map_or(0, |lead| run.comments_for_agents().len() - lead.comments_read),
        }
    }
}

impl<'a> WaitingView<'a> {
    fn of(run: &'a Run) -> Self {
        let stall = run.sandbox.stall.as_ref();
        let of_a_planner = run.plan().and_then(|plan| plan.question()).map(QuestionView::OfAPlanner);
        Self {
            outage: run.lifecycle.outage.as_ref(),
            stall,
            stall_cause: stall.map(|stall| messages::StallCause { stall }.render_in(run.locale())),
            card: run.approvals.card.as_ref(),
            waits: run.approvals.open_card().is_some(),
            question: of_a_planner.or(run.thread.open_question().map(QuestionView::OfAnyOtherAgent)),
            approvals: &run.approvals.given,
            paused_by: run.paused_by(),
        }
    }
}

impl<'a> GatesView<'a> {
    fn of(run: &'a Run) -> Self {
        let settings = run.prepared.as_ref().map(|prepared| &prepared.settings);
        let tests = run.candidate().and_then(|candidate| candidate.tests.as_ref());
        let culprit = tests.and_then(|tests| tests.culprit()).map(|it| &it.suite.command);
        Self {
            checks: CheckName::ALL.into_iter().map(|name| checks::status(run, name)).collect(),
            baseline: BaselineView::of(run),
            base_tests: run.change().map_or(BaseTests::NotStarted, |change| change.base_tests),
            candidate: run.candidate().zip(settings).map(|(candidate, settings)| {
                CandidateView::of(candidate, context::DIFF.bytes(settings.model_of(Agent::Reviewer)))
            }),
            change: files_at_stake(run).map(ChangeView::of),
            rejections: run.rejections_of_the_round(),
            failing: culprit.or(settings.and_then(|settings| settings.test.as_ref())),
            tests_verdict: tests.map(|tests| tests.verdict()),
            undecided: undecided_tests(run),
            formatted: run.change().and_then(|change| change.formatting_of_the_checkpoint()),
        }
    }
}

impl<'a> ResultsView<'a> {
    fn of(run: &'a Run) -> Self {
        Self {
            published: run.published(),
            follow: FollowUpView::of(run),
            template: crate::flows::fix::view::filled_template(run),
            report: run.chore_progress().and_then(|progress| progress.report.as_ref()).map(|report| &report.text),
            learning: LearningView::of(run),
            recalled: cited_passages(run),
            found: run.command_search.trial.as_ref().map(|trial| FoundCommandsView {
                trial,
                settings_file: trial.commands.as_settings(),
                summary: run.command_search.summary.as_ref(),
            }),
        }
    }
}

/// What the index gave for a question, and the answer names.
fn cited_passages(run: &Run) -> Vec<&RecalledPassage> {
    let (Some(prepared), Some(Ending::Done { answer: Some(answer) })) = (&run.prepared, &run.lifecycle.ending) else {
        return Vec::new();
    };
    let is_cited = |passage: &&RecalledPassage| match passage.place.rsplit_once(':') {
        Some((file, _line)) if !passage.place.contains("://") => answer.contains(file),
        _ => answer.contains(&passage.place),
    };
    prepared.memory.recalled.iter().filter(is_cited).collect()
}

/// The files of the commit or, on the card of a `setup` that an agent asked for, of its workspace.
fn files_at_stake(run: &Run) -> Option<&[FileChange]> {
    if let Some(candidate) = run.candidate() {
        return Some(run.new_files(candidate));
    }
    if !matches!(run.approvals.card.as_ref()?.action, Action::Setup { requested: Some(_), .. }) {
        return None;
    }
    let (_, files) = run.change()?.diffed.as_ref()?;
    Some(files)
}
