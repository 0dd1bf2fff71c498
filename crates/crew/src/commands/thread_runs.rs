//! The runs of one thread, and which of them a command is meant for.

use forgecrew_domain::ids::ThreadId;
use forgecrew_domain::money::Micros;
use forgecrew_domain::run::{RunKind, RunStatus, RunSummary};

use crate::FlowSpec;
use crate::flows::{CountsTowardsTheCap, FollowsItsThread};

/// Runs that work beside the thread's own number their cards from a multiple of this, so that no two cards share an id.
const CARDS_PER_RUN: u32 = 100;
/// A thread may have this many messages read for each run that it may have.
const MESSAGES_PER_RUN: usize = 5;

pub struct ThreadRuns {
    thread: ThreadId,
    /// Oldest first.
    runs: Vec<RunSummary>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum StartRefusal<'a> {
    Busy(&'a RunSummary),
    TooManyRuns,
    ReviewOnAnIssue,
}

fn spec_of(run: &RunSummary) -> &'static FlowSpec {
    FlowSpec::of(run.kind)
}

impl ThreadRuns {
    pub fn new(thread: ThreadId, runs: Vec<RunSummary>) -> Self {
        Self { thread, runs }
    }

    pub fn all(&self) -> impl DoubleEndedIterator<Item = &RunSummary> {
        self.runs.iter()
    }

    pub fn under_way(&self) -> impl DoubleEndedIterator<Item = &RunSummary> {
        self.all().filter(|run| !run.status.has_ended())
    }

    pub fn fixes(&self) -> impl DoubleEndedIterator<Item = &RunSummary> {
        self.all().filter(|run| run.kind == RunKind::Fix)
    }

    /// Each has read, or is reading, one message in plain words.
    pub fn readers_of_messages(&self) -> impl Iterator<Item = &RunSummary> {
        self.all().filter(|run| run.kind == RunKind::Listen)
    }

    /// Those, and the runs of `/crew ask`.
    pub fn readers_of_messages_and_questions(&self) -> impl Iterator<Item = &RunSummary> {
        self.all().filter(|run| matches!(run.kind, RunKind::Listen | RunKind::Ask))
    }

    pub fn is_the_guide_reading(&self) -> bool {
        self.readers_of_messages().any(|run| !run.status.has_ended())
    }

    pub fn chores_under_way(&self) -> impl DoubleEndedIterator<Item = &RunSummary> {
        self.under_way().filter(|run| run.kind == RunKind::Chore)
    }

    /// Those under way that may push or merge.
    pub fn writing_to_the_repository(&self) -> impl Iterator<Item = &RunSummary> {
        self.under_way().filter(|run| matches!(run.kind, RunKind::Fix | RunKind::Chore))
    }

    /// A merge that waits can be called off, and a question that is being answered can be added to.
    pub fn have_something_to_add_to(&self) -> bool {
        self.under_way().any(|run| matches!(run.kind, RunKind::Chore | RunKind::Listen | RunKind::Ask))
    }

    pub fn fixes_under_way(&self) -> impl Iterator<Item = &RunSummary> {
        self.under_way().filter(|run| run.kind == RunKind::Fix)
    }

    /// The fix that a request for more work is meant for.
    pub fn fix_to_add_to(&self) -> Option<&RunSummary> {
        self.author().or(self.holder().filter(|run| run.kind == RunKind::Fix))
    }

    /// A fix that has ended with an answer can be told otherwise.
    pub fn fix_that_has_only_answered(&self) -> Option<&RunSummary> {
        self.holder().filter(|run| run.kind == RunKind::Fix && run.status == RunStatus::Done && run.pull.is_none())
    }

    pub fn newest(&self, kind: RunKind) -> Option<&RunSummary> {
        self.all().rfind(|run| run.kind == kind)
    }

    /// The newest fix or plan. No older one can be under way.
    pub fn holder(&self) -> Option<&RunSummary> {
        self.all().rfind(|run| spec_of(run).holds_the_thread)
    }

    /// The plan that people can still speak to.
    pub fn undone_plan(&self) -> Option<&RunSummary> {
        self.holder().filter(|run| run.kind == RunKind::Plan && run.status != RunStatus::Done)
    }

    /// The run whose agents can be waiting for an approval or an answer.
    pub fn at_work(&self) -> Option<&RunSummary> {
        self.under_way().rfind(|run| spec_of(run).takes_comments)
    }

    /// The run to which a choice of model or budget goes: the one at work, or else one that can go on.
    pub fn current(&self) -> Option<&RunSummary> {
        self.at_work().or(self.holder().filter(|run| can_go_on(run)))
    }

    /// The fix that has pushed to this pull request.
    pub fn author(&self) -> Option<&RunSummary> {
        let ThreadId::Pull(number) = self.thread else { return None };
        self.fixes().rfind(|run| run.pull == Some(number))
    }

    /// That fix, if the pull request is the crew's own and is open.
    pub fn watching_author(&self) -> Option<&RunSummary> {
        self.author().filter(|fix| fix.watched.is_some())
    }

    /// The fix whose open pull request this is, or has come of this issue.
    pub fn fix_with_an_open_pull_request(&self) -> Option<&RunSummary> {
        self.watching_author().or(self.holder().filter(|run| run.watched.is_some()))
    }

    /// A comment also goes to a fix that has stopped or has a pull request, since that may go on.
    pub fn reader_of_comments(&self) -> Option<&RunSummary> {
        self.at_work().or(self.holder().filter(|run| can_go_on(run) || self.author().is_some()))
    }

    /// The run that `/crew status` shows.
    pub fn shown_in_the_status(&self) -> Option<&RunSummary> {
        self.under_way().rfind(|run| spec_of(run).speaks_in_its_thread && run.kind != RunKind::Listen).or(self.holder())
    }

    /// The run that the psychologist is to look at. A review that followed a fix has less to tell than the fix.
    pub fn to_reflect_on(&self) -> Option<&RunSummary> {
        self.holder().or(self.newest(RunKind::Review)).filter(|run| run.status.has_ended())
    }

    /// Those that have to hear when the thread is closed, reopened or put on hold.
    pub fn following_the_thread(&self) -> impl Iterator<Item = &RunSummary> {
        self.all().filter(|run| match spec_of(run).follows_its_thread {
            FollowsItsThread::Always => true,
            FollowsItsThread::UntilDone => run.status != RunStatus::Done,
            FollowsItsThread::WhileUnderWay => !run.status.has_ended(),
            FollowsItsThread::Never => false,
        })
    }

    /// How many count against the operator's cap on a thread's runs.
    pub fn counted(&self) -> usize {
        let counts = |run: &&RunSummary| match spec_of(run).counts_towards_the_cap {
            CountsTowardsTheCap::Always => true,
            CountsTowardsTheCap::OnceItHasSpent => run.cost > Micros(0),
            CountsTowardsTheCap::Never => false,
        };
        self.all().filter(counts).count()
    }

    /// The cap on the messages that the guide reads in a thread, if this one has reached it.
    pub fn reached_cap_on_messages(&self, most_runs: u32) -> Option<usize> {
        let cap = MESSAGES_PER_RUN * most_runs as usize;
        if self.readers_of_messages().count() >= cap { Some(cap) } else { None }
    }

    /// The number after which a new run's cards are counted.
    pub fn numbering_of_a_new(&self, kind: RunKind) -> u32 {
        if !FlowSpec::of(kind).works_on_the_side {
            return 0;
        }
        let others = self.all().filter(|run| spec_of(run).works_on_the_side && run.kind != RunKind::Listen).count();
        CARDS_PER_RUN * (1 + others as u32)
    }

    /// For a run that is yet to be stored.
    pub(crate) fn push(&mut self, run: RunSummary) {
        self.runs.push(run);
    }

    pub fn refusal_to_start(&self, kind: RunKind, most_runs: u32) -> Option<StartRefusal<'_>> {
        let rival = if FlowSpec::of(kind).holds_the_thread { self.holder() } else { self.newest(kind) };
        if let Some(rival) = rival
            && kind != RunKind::Ask
            && !rival.status.has_ended()
        {
            return Some(StartRefusal::Busy(rival));
        }
        if self.counted() >= most_runs as usize {
            return Some(StartRefusal::TooManyRuns);
        }
        if kind == RunKind::Review && matches!(self.thread, ThreadId::Issue(_)) {
            return Some(StartRefusal::ReviewOnAnIssue);
        }
        None
    }
}

/// Whether a run that has ended can be taken up again, by a retry or by its pull request.
pub fn can_go_on(run: &RunSummary) -> bool {
    run.status != RunStatus::Done || run.watched.is_some()
}
