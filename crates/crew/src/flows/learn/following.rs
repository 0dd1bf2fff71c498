//! Which retrospectives follow a run by themselves.

use forgecrew_domain::ids::RunId;
use forgecrew_domain::run::{Overrides, RunKind, RunStart, Task};

use crate::Run;
use crate::commands::thread_runs::ThreadRuns;

impl Run {
    /// Whether a run that has just ended is worth looking back at.
    pub fn calls_for_a_retrospective(&self) -> bool {
        let is_wanted = self.prepared.as_ref().is_some_and(|prepared| prepared.settings.learning.automatic);
        is_wanted
            && self.spec().holds_the_thread
            && !self.start.repo.is_local()
            && !self.confidential
            && self.signals.any
    }
}

/// `thread` has the runs of the thread in which `run` speaks.
pub fn retrospectives_to_start(
    run: &Run,
    mut thread: ThreadRuns,
    most_runs: u32,
    new_id: impl Fn() -> RunId,
) -> Vec<RunStart> {
    // Half of a thread's runs are kept for people.
    if thread.all().count() >= most_runs.div_ceil(2) as usize {
        return Vec::new();
    }
    let mut kinds = Vec::new();
    if run.signals.setback && thread.newest(RunKind::Reflect).is_none() {
        kinds.push(RunKind::Reflect);
    }
    kinds.push(RunKind::Learn);

    let mut starts = Vec::new();
    for kind in kinds {
        let start = RunStart {
            run: new_id(),
            kind,
            thread: run.reply_thread(),
            task: Task { automatic: true, ..Task::titled(title_of(kind), run.start.requester.clone()) },
            overrides: Overrides { language: run.overrides.language.clone(), ..Overrides::default() },
            numbering: thread.numbering_of_a_new(kind),
            assignment: None,
            subject: if kind == RunKind::Reflect { Some(run.start.run.clone()) } else { None },
            ..run.start.clone()
        };
        thread.push(Run::new(start.clone()).summary());
        starts.push(start);
    }
    starts
}

/// The title of a retrospective of this kind.
pub fn title_of(kind: RunKind) -> &'static str {
    if kind == RunKind::Reflect { "Look at what went wrong" } else { "Learn from recent runs" }
}
