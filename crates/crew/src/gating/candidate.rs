//! A commit on its way through the gates. It is dropped when the work goes back to the developer.

use std::collections::BTreeSet;

use forgecrew_domain::change::FileChange;
use forgecrew_domain::dependencies::Dependencies;
use forgecrew_domain::gate::proof::{Probe, Proof};
use forgecrew_domain::gate::review::{Delegated, Delegation, Opinion, TestPlan};
use forgecrew_domain::gate::trial::Trial;
use forgecrew_domain::gate::{Evidence, Gate, GateKind, GateOutcome};
use forgecrew_domain::ids::CommitId;
use forgecrew_domain::roles::Agent;
use forgecrew_domain::test_report::TestRun;
use forgecrew_domain::text::Text;
use serde::Serialize;

use crate::agent::Conversation;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Candidate {
    pub commit: CommitId,
    pub title: Text,
    pub summary: Text,
    #[serde(skip)]
    pub files: Vec<FileChange>,
    /// In a round: how the commit differs from where that started.
    #[serde(skip)]
    pub delta: Vec<FileChange>,
    /// New files that git ignores, and that the commit may need.
    pub ignored: Vec<String>,
    pub dependencies: Dependencies,
    pub tests: Option<TestRun>,
    #[serde(flatten)]
    pub consent: ConsentToTheTests,
    pub probe: Option<Probe>,
    pub trial: Option<Trial>,
    pub panel: Panel,
    /// The tests that QA named for its rules have been looked for.
    pub is_traced: bool,
    /// In the order in which the gates finished.
    #[serde(skip)]
    pub evidence: Vec<Evidence>,
    #[serde(flatten)]
    pub publishing: Publishing,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct ConsentToTheTests {
    /// A person lets the candidate go on although its tests fail.
    pub tests_waived: bool,
    /// A person has agreed to what it changes about which tests run.
    pub tests_accepted: bool,
}

/// How far a candidate has come on its way to the forge.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Publishing {
    /// It has been shown on a card, or pushed.
    pub offered: bool,
    /// Publishing it has been allowed, so it may be on the forge.
    pub released: bool,
    /// The forge has made it anew, and signed it.
    pub is_signed: bool,
    pub receipt: Option<Receipt>,
}

/// The agents that review a candidate.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Panel {
    /// The agents at work. A lead comes first, and waits for the one after it.
    #[serde(skip)]
    pub reviewers: Vec<Conversation>,
    pub plan: Option<TestPlan>,
    pub delegations: Vec<Delegation>,
    /// The lead has been told what the others said.
    pub briefed: bool,
    pub opinion: Option<Opinion>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Receipt {
    /// Why the forge did not take it.
    pub failure: Option<Text>,
}

impl Candidate {
    pub fn new(commit: CommitId, title: Text, summary: Text, files: Vec<FileChange>) -> Self {
        Self {
            commit,
            title,
            summary,
            files,
            delta: Vec::new(),
            ignored: Vec::new(),
            dependencies: Dependencies::Unchecked,
            tests: None,
            consent: ConsentToTheTests::default(),
            probe: None,
            trial: None,
            panel: Panel::default(),
            is_traced: false,
            evidence: Vec::new(),
            publishing: Publishing::default(),
        }
    }

    pub fn evidence_of(&self, gate: &Gate) -> Option<&Evidence> {
        self.evidence.iter().find(|evidence| evidence.gate == gate.name)
    }

    /// The evidence that keeps it from being published.
    pub fn blocking_evidence(&self) -> impl Iterator<Item = &Evidence> {
        self.evidence.iter().filter(|it| it.blocks && !(it.kind == GateKind::Tests && self.consent.tests_waived))
    }

    /// `None` until all that the proof rests on has run.
    pub fn proof(&self) -> Option<Proof<'_>> {
        let probe = self.probe.as_ref()?;
        let trial = if probe.changes_code { Some(self.trial.as_ref()?) } else { None };
        Some(probe.judge(trial))
    }

    pub(crate) fn needs_installing(&self) -> bool {
        matches!(self.dependencies, Dependencies::Needed(_))
    }

    pub(crate) fn files_that_differ_from<'a>(&'a self, earlier: &'a Self) -> BTreeSet<&'a str> {
        let patches_of =
            |it: &'a Self| BTreeSet::from_iter(it.files.iter().map(|file| (file.path.as_str(), file.patch.as_str())));
        patches_of(earlier).symmetric_difference(&patches_of(self)).map(|(path, _)| *path).collect()
    }

    pub(super) fn waive_the_tests(&mut self) {
        if self.tests.as_ref().is_some_and(|tests| tests.verdict().is_for_a_person()) {
            self.consent.tests_accepted = true;
        } else {
            self.consent.tests_waived = true;
        }
    }

    /// Gates that could not run get another try.
    pub(super) fn retried(&mut self, by: &str) {
        // Hints that came meanwhile are read before the same commit is offered again.
        self.publishing.offered = self.publishing.released;
        if self.evidence.iter().any(|it| it.kind == GateKind::Tests && it.outcome == GateOutcome::Error) {
            self.tests = None;
        }
        self.evidence.retain(|evidence| !(evidence.blocks && evidence.outcome == GateOutcome::Error));
        for reviewer in &mut self.panel.reviewers {
            reviewer.retried(by);
        }
    }
}

impl Panel {
    pub fn reviewer(&self, agent: Agent) -> Option<&Conversation> {
        self.reviewers.iter().find(|reviewer| reviewer.agent == agent)
    }

    pub fn delegation(&self, agent: Agent) -> Option<&Delegated> {
        self.delegations.iter().find(|delegation| delegation.agent == agent).map(|delegation| &delegation.state)
    }

    /// What the lead's reviewers said.
    pub fn opinions(&self) -> impl Iterator<Item = &Opinion> {
        self.delegations.iter().filter_map(|delegation| match &delegation.state {
            Delegated::Completed(opinion) => Some(opinion),
            Delegated::Failed { .. } | Delegated::Dispensed { .. } => None,
        })
    }
}
