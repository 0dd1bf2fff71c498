//! The files that a run works on or judges, and what is known about them.

use std::collections::BTreeSet;

use forgecrew_domain::change::FileChange;
use forgecrew_domain::chore::Chore;
use forgecrew_domain::dependencies::{Dependencies, NeededSetup};
use forgecrew_domain::gate::Evidence;
use forgecrew_domain::gate::proof::Probe;
use forgecrew_domain::gate::review::{Delegation, Opinion, TestPlan};
use forgecrew_domain::gate::trial::Trial;
use forgecrew_domain::ids::{CommitId, TreeId};
use forgecrew_domain::plan::Coverage;
use forgecrew_domain::projects::Formatted;
use forgecrew_domain::test_report::{SuiteRun, TestRun, Verdict};
use forgecrew_domain::text::Text;
use serde::{Deserialize, Serialize};

use super::{Candidate, Receipt};
use crate::Run;
use crate::agent::{Conversation, Note};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Change {
    /// Each base that it has been on, with the branch that had that commit.
    pub bases: BTreeSet<(String, CommitId)>,
    /// How the tests do on the base. In a monorepo, only the suites that the candidate calls for.
    pub baseline: Option<TestRun>,
    pub base_tests: BaseTests,
    /// A monorepo's suites that need not run again on the same inputs.
    pub passed_suites: Vec<SuiteRun>,
    /// The last saved state of the files.
    pub checkpoint: Option<TreeId>,
    /// Why the workspace's latest changes are not in the checkpoint.
    pub unsaved: Option<Text>,
    /// The last checkpoint that was compared with the base.
    pub diffed: Option<(TreeId, Vec<FileChange>)>,
    pub formatted: Option<Formatted>,
    pub candidate: Option<Candidate>,
    /// How many candidates there have been.
    pub commits: u32,
    /// The last candidate that went back to the developer.
    pub earlier: Option<Candidate>,
    /// The test that QA found for each of the task's rules.
    pub coverage: Vec<Coverage>,
}

/// The run of the base's tests that goes on beside the developer's work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum BaseTests {
    #[default]
    NotStarted,
    Running,
    /// If it was cut short, the gates run the tests when they need them.
    Over,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ChangeEvent {
    Checkpointed {
        tree: TreeId,
    },
    /// The workspace has changes that are in no checkpoint.
    CheckpointFailed {
        reason: Text,
    },
    /// This takes the place of the last checkpoint, which held a secret.
    /// Any commit of that one is dropped, with its card.
    CheckpointErased {
        tree: TreeId,
    },
    /// How a checkpoint differs from the base.
    Diffed {
        tree: TreeId,
        files: Vec<FileChange>,
    },
    Formatted(Formatted),
    Committed {
        commit: CommitId,
        title: Text,
        summary: Text,
        files: Vec<FileChange>,
        /// In a round: how the commit differs from where that started.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        delta: Vec<FileChange>,
        /// New files of the workspace that git ignores, and that the change may need.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        ignored: Vec<String>,
    },
    /// `needed` is `None` if the candidate can do with a cached result of `setup`.
    DependenciesChecked {
        needed: Option<NeededSetup>,
    },
    /// The base's tests go on beside the developer's work.
    BaseTestsStarted,
    /// This may come between any two steps.
    BaseTestsFinished(TestRun),
    Tested {
        commit: CommitId,
        #[serde(flatten)]
        tests: TestRun,
    },
    TestsWaived,
    Probed(Probe),
    ProofTried(Trial),
    #[serde(rename = "planned")]
    TestPlanWritten(TestPlan),
    Delegated(Delegation),
    /// The one verdict of all the reviewers.
    Reviewed(Opinion),
    /// The result of each single test is kept only in memory. It is needed and gone, so the tests run again.
    TestResultsLost,
    /// For each rule or criterion, the test that was named for it, if that has passed on the commit.
    Traced {
        coverage: Vec<Coverage>,
    },
    GateFinished(Evidence),
    /// The commit has its receipt, unless there is a `failure`.
    Attested {
        commit: CommitId,
        failure: Option<Text>,
    },
}

impl ChangeEvent {
    pub(crate) fn apply_to(self, run: &mut Run) {
        self.end_its_step(run);
        match self {
            Self::Checkpointed { tree } => {
                run.with_change(|change| {
                    change.checkpoint = Some(tree);
                    change.unsaved = None;
                });
                run.with_lead(Conversation::made_progress);
            }
            Self::CheckpointFailed { reason } => run.with_change(|change| change.unsaved = Some(reason)),
            Self::CheckpointErased { tree } => on_checkpoint_erased(run, tree),
            Self::Diffed { tree, files } => run.with_change(|change| change.diffed = Some((tree, files))),
            Self::Formatted(formatted) => run.with_change(|change| change.formatted = Some(formatted)),
            Self::Committed { commit, title, summary, files, delta, ignored } => {
                on_committed(run, Candidate { delta, ignored, ..Candidate::new(commit, title, summary, files) });
            }
            Self::DependenciesChecked { needed } => {
                run.with_candidate(|candidate| {
                    candidate.dependencies = needed.map_or(Dependencies::Installed, Dependencies::Needed)
                });
            }
            Self::BaseTestsStarted => run.with_change(|change| change.base_tests = BaseTests::Running),
            Self::BaseTestsFinished(tests) => {
                if !tests.is_green() && run.candidate().is_none() {
                    run.with_lead(|developer| developer.notes.push(Note::BaseFails));
                }
                run.with_change(|change| change.base_was_tested(tests));
            }
            Self::Tested { commit, tests } => on_tested(run, &commit, tests),
            Self::TestsWaived => run.with_candidate(Candidate::waive_the_tests),
            Self::Probed(probe) => run.with_candidate(|candidate| candidate.probe = Some(probe)),
            Self::ProofTried(trial) => run.with_candidate(|candidate| candidate.trial = Some(trial)),
            Self::TestPlanWritten(plan) => run.with_candidate(|candidate| candidate.panel.plan = Some(plan)),
            Self::Delegated(delegation) => run.with_candidate(|Candidate { panel, .. }| {
                panel.reviewers.retain(|reviewer| reviewer.agent != delegation.agent);
                panel.delegations.push(delegation);
            }),
            Self::Reviewed(opinion) => run.with_candidate(|Candidate { panel, .. }| {
                panel.reviewers.clear();
                panel.opinion = Some(opinion);
            }),
            Self::TestResultsLost => {
                run.with_change(|change| change.passed_suites.clear());
                run.with_candidate(|candidate| candidate.tests = None);
            }
            Self::Traced { coverage } => {
                run.with_change(|change| change.coverage = coverage);
                run.with_candidate(|candidate| candidate.is_traced = true);
            }
            Self::GateFinished(evidence) => run.with_candidate(|candidate| candidate.evidence.push(evidence)),
            Self::Attested { failure, .. } => {
                run.with_candidate(|candidate| candidate.publishing.receipt = Some(Receipt { failure }))
            }
        }
    }

    fn end_its_step(&self, run: &mut Run) {
        match self {
            Self::Formatted(_)
            | Self::BaseTestsStarted
            | Self::Tested { .. }
            | Self::TestsWaived
            | Self::ProofTried(_)
            | Self::GateFinished(_)
            | Self::Attested { .. } => run.action_ended(),
            Self::Diffed { .. }
            | Self::Committed { .. }
            | Self::DependenciesChecked { .. }
            | Self::Probed(_)
            | Self::TestResultsLost
            | Self::Traced { .. } => {
                run.step_ended();
            }
            // These come with another event, or between steps.
            Self::Checkpointed { .. }
            | Self::CheckpointFailed { .. }
            | Self::CheckpointErased { .. }
            | Self::BaseTestsFinished(_)
            | Self::TestPlanWritten(_)
            | Self::Delegated(_)
            | Self::Reviewed(_) => {}
        }
    }
}

fn on_checkpoint_erased(run: &mut Run, tree: TreeId) {
    let Some(change) = run.change_mut() else { return };
    change.checkpoint = Some(tree);
    if change.candidate.take().is_some() {
        run.action_ended();
        run.approvals.withdraw_the_open_card();
    }
}

fn on_committed(run: &mut Run, candidate: Candidate) {
    let is_a_monorepo = run.prepared.as_ref().is_some_and(|prepared| !prepared.settings.projects.is_empty());
    let Some(change) = run.change_mut() else { return };
    // This commit may call for other suites than the last.
    if is_a_monorepo {
        change.baseline = None;
    }
    change.commits += 1;
    change.candidate = Some(candidate);
}

fn on_tested(run: &mut Run, commit: &CommitId, tests: TestRun) {
    let is_the_base = run.prepared.as_ref().is_some_and(|prepared| prepared.base.commit == *commit);
    let Some(change) = run.change_mut() else { return };
    if let Some(candidate) = &mut change.candidate
        && candidate.commit == *commit
    {
        let can_be_reused = |suite: &&SuiteRun| suite.passed && !suite.reused && !suite.inputs.is_empty();
        change.passed_suites.extend(tests.suites.iter().filter(can_be_reused).cloned());
        candidate.tests = Some(tests);
    } else if is_the_base {
        change.base_was_tested(tests);
    }
}

impl Change {
    pub(crate) fn test_runs(&self) -> impl Iterator<Item = &TestRun> {
        let of_candidates = self.candidate.iter().chain(&self.earlier).filter_map(|candidate| candidate.tests.as_ref());
        self.baseline.iter().chain(of_candidates)
    }

    /// What the formatters did, unless the files have changed since.
    pub(crate) fn formatting_of_the_checkpoint(&self) -> Option<&Formatted> {
        self.formatted.as_ref().filter(|formatted| Some(&formatted.tree) == self.checkpoint.as_ref())
    }

    pub(crate) fn forget_all_results(&mut self) {
        self.candidate = None;
        self.formatted = None;
        self.baseline = None;
        self.base_tests = BaseTests::NotStarted;
    }

    pub(crate) fn lose_running_base_tests(&mut self) {
        if self.base_tests == BaseTests::Running {
            self.base_tests = BaseTests::Over;
        }
    }

    pub(crate) fn retried(&mut self, by: &str, has_work_begun: bool) {
        // The test runner may have been installed since.
        if self.baseline.take_if(|tests| tests.verdict() == Verdict::CannotStart).is_some() && !has_work_begun {
            self.base_tests = BaseTests::NotStarted;
        }
        if let Some(candidate) = &mut self.candidate {
            candidate.retried(by);
        }
    }

    fn base_was_tested(&mut self, tests: TestRun) {
        self.baseline = Some(tests);
        self.base_tests = BaseTests::Over;
    }
}

impl Run {
    /// `None` for a kind of run that has no commit to gate.
    pub fn change(&self) -> Option<&Change> {
        self.flow().change()
    }

    pub fn candidate(&self) -> Option<&Candidate> {
        self.change()?.candidate.as_ref()
    }

    pub fn checkpoint(&self) -> Option<&TreeId> {
        self.change()?.checkpoint.as_ref()
    }

    /// Whether its commit, if it has one, is the result of merging what has passed the gates: a queue's, or its own.
    pub fn judges_a_merge(&self) -> bool {
        self.start.task.queued || matches!(self.start.chore, Some(Chore::Merge(_)))
    }

    pub(crate) fn change_mut(&mut self) -> Option<&mut Change> {
        self.flow.as_flow_mut().change_mut()
    }

    pub(crate) fn with_change(&mut self, update: impl FnOnce(&mut Change)) {
        if let Some(change) = self.change_mut() {
            update(change);
        }
    }

    pub(crate) fn with_candidate(&mut self, update: impl FnOnce(&mut Candidate)) {
        if let Some(candidate) = self.change_mut().and_then(|change| change.candidate.as_mut()) {
            update(candidate);
        }
    }
}
