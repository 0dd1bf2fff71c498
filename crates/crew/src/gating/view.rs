//! A change and its tests, as the templates read them.

use forgecrew_domain::change::FileChange;
use forgecrew_domain::gate::{Evidence, GateKind};
use forgecrew_domain::test_report::Verdict;
use forgecrew_domain::text::Text;
use serde::Serialize;

use super::{Candidate, test_evidence};
use crate::Run;

/// More of a diff than any forge takes in a comment, which is then cut and attached whole.
const DIFF_BYTES: usize = 1 << 20;

/// How the tests do without the change.
#[derive(Serialize)]
pub struct BaselineView<'a> {
    verdict: Verdict,
    passes: bool,
    failures: Vec<&'a Text>,
    output: &'a Text,
}

impl<'a> BaselineView<'a> {
    /// `None` until that is known.
    pub(crate) fn of(run: &'a Run) -> Option<Self> {
        let tests = run.change()?.baseline.as_ref()?;
        Some(Self {
            verdict: tests.verdict(),
            passes: tests.is_green(),
            failures: tests.failures.iter().map(|failure| &failure.name).collect(),
            output: &tests.outcome.output,
        })
    }
}

/// The patches that fit in some room, and the names of the files that are left out.
#[derive(Serialize)]
pub(crate) struct DiffView<'a> {
    text: String,
    left_out: Vec<&'a str>,
}

impl<'a> DiffView<'a> {
    pub(crate) fn within(mut room: usize, files: &'a [FileChange]) -> Self {
        let mut diff = Self { text: String::new(), left_out: Vec::new() };
        for file in files {
            if file.patch.len() <= room {
                room -= file.patch.len();
                diff.text.push_str(&file.patch);
            } else {
                diff.left_out.push(&file.path);
            }
        }
        diff
    }
}

#[derive(Serialize)]
pub(crate) struct ChangeView<'a> {
    files: &'a [FileChange],
    added: u64,
    removed: u64,
    diff: DiffView<'a>,
}

impl<'a> ChangeView<'a> {
    pub(crate) fn of(files: &'a [FileChange]) -> Self {
        Self {
            files,
            added: files.iter().map(|file| file.added).sum(),
            removed: files.iter().map(|file| file.removed).sum(),
            diff: DiffView::within(DIFF_BYTES, files),
        }
    }
}

#[derive(Serialize)]
pub(crate) struct CandidateView<'a> {
    #[serde(flatten)]
    candidate: &'a Candidate,
    /// The files whose patches did not fit in the reviewer's prompt.
    unreviewed: Vec<&'a str>,
}

impl<'a> CandidateView<'a> {
    pub(crate) fn of(candidate: &'a Candidate, reviewers_room: usize) -> Self {
        let reviewed = if candidate.panel.opinion.is_some() { candidate.files.as_slice() } else { &[] };
        Self { candidate, unreviewed: DiffView::within(reviewers_room, reviewed).left_out }
    }
}

/// What the tests' evidence would be now, while that gate waits for a person to decide.
pub(crate) fn undecided_tests(run: &Run) -> Option<Evidence> {
    let prepared = run.prepared.as_ref()?;
    let candidate = run.candidate()?;
    let tests = candidate.tests.as_ref().filter(|tests| tests.verdict().is_for_a_person())?;
    let gate = prepared.settings.gates.iter().find(|gate| gate.kind == GateKind::Tests)?;
    Some(test_evidence::of_tests(gate, tests, run, prepared, candidate))
}
