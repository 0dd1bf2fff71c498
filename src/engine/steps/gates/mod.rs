//! The IO of the gates. Those here read the mirror, and need no sandbox.

pub(super) mod commands;
pub(super) mod dependencies;
pub(crate) mod suites;
pub(super) mod tracing;

use forgecrew_crew::event::ChangeEvent;
use forgecrew_crew::gating::evidence;
use forgecrew_domain::gate::{Gate, GateKind};
use forgecrew_domain::ids::CommitId;
use forgecrew_domain::text::Text;
use forgecrew_gates::Change;
use forgecrew_plumbing::blocking;

use super::{Outcome, StepContext};
use crate::engine::StepError;
use crate::engine::sandboxes::checkout::complete_checkout;

/// What a command has found may stand anywhere in its output, so much is read before a little is kept.
pub(crate) const OUTPUT_BYTES: usize = 4 << 20;

/// Reads the commit that someone else has made.
pub(super) async fn inspect(step: &mut StepContext<'_>, commit: CommitId) -> Result<Outcome, StepError> {
    let mirror = step.mirror().await?;
    let tree = mirror.tree_of(&commit)?;
    // Or the reviewer and the secret scan would see only the pointers of files in LFS.
    complete_checkout(step.engine, step.run, step.prepared, &mirror, &tree).await?;
    let files = step.changes_in(&tree).await?;
    let title = step.run.start.task.title.clone();
    let committed = ChangeEvent::Committed {
        commit,
        title,
        summary: Text::default(),
        files,
        delta: Vec::new(),
        ignored: Vec::new(),
    };
    Ok(Outcome::of(ChangeEvent::Checkpointed { tree }).and(committed))
}

pub(super) async fn scan(step: &mut StepContext<'_>, gate: &Gate) -> Result<Outcome, StepError> {
    let change = read_the_change(step).await?;
    let scrubber = step.engine.scrubber.clone();
    let commits = step.prepared.history.commits.clone();
    let settings = gate.clone();
    let scan = blocking(move || match settings.kind {
        GateKind::Migrations => forgecrew_gates::migrations::scan(&change, &settings),
        _ => forgecrew_gates::secrets::scan(&change, &commits, &scrubber),
    });
    Ok(Outcome::of(ChangeEvent::GateFinished(evidence::of_scan(step.run.locale(), gate, scan.await?, step.prepared))))
}

pub(super) async fn make_the_probe(step: &mut StepContext<'_>, gate: Gate) -> Result<Outcome, StepError> {
    let change = read_the_change(step).await?;
    let base = step.prepared.base.commit.clone();
    let (probe, packs) = blocking(move || forgecrew_gates::probe::make(&change, &base, &gate)).await?;
    Ok(Outcome::of(ChangeEvent::Probed(probe)).with_packs(packs))
}

/// This comes from git, and not from the patches in the log, from which the installation's own keys have been erased.
async fn read_the_change(step: &mut StepContext<'_>) -> Result<Change, StepError> {
    let mirror = step.mirror().await?;
    let base = step.prepared.base.tree.clone();
    let tree = mirror.tree_of(&step.candidate()?.commit)?;
    Ok(blocking(move || Change::read(mirror, base, tree)).await?)
}
