//! Runs a gate's own command in a fresh checkout, and reads what it has found.

use std::path::Path;

use forgecrew_crew::event::ChangeEvent;
use forgecrew_crew::gating::evidence;
use forgecrew_domain::change::FileStatus;
use forgecrew_domain::check::CheckName;
use forgecrew_domain::gate::{Format, Gate, Scan, ScanFault};
use forgecrew_domain::ids::TreeId;
use forgecrew_domain::policy::Permit;
use forgecrew_gates::Change;
use forgecrew_gates::reports::{self, Ran, Side};
use forgecrew_plumbing::blocking;
use forgecrew_sandbox::workspace::{Content, MAX_FILE_BYTES, WorkspaceError};

use super::{OUTPUT_BYTES, read_the_change};
use crate::engine::StepError;
use crate::engine::sandboxes::requests::{Purpose, open_for_a_gate};
use crate::engine::steps::{Outcome, StepContext, expected};

/// No tool scans this folder, and no commit can put a file there.
const REPORT_FILE: &str = ".git/crew-report";

pub(crate) async fn run_the_gate(
    step: &mut StepContext<'_>,
    name: &str,
    permit: &Permit,
) -> Result<Outcome, StepError> {
    let gate = expected(step.prepared.settings.gates.iter().find(|gate| gate.name == name))?;
    let change = read_the_change(step).await?;
    let mut scan = run_on(step, Side::Change, gate, &change, permit).await?;
    if gate.format == Format::Sarif && reports::may_be_inherited(&scan.findings, &change) {
        // If the command fails there, nothing is taken away.
        let of_the_base = run_on(step, Side::Base, gate, &change, permit).await?;
        reports::subtract(&mut scan, &of_the_base.findings, &change);
    }
    Ok(Outcome::of(ChangeEvent::GateFinished(evidence::of_scan(step.run.locale(), gate, scan, step.prepared))))
}

async fn run_on(
    step: &mut StepContext<'_>,
    side: Side,
    gate: &Gate,
    change: &Change,
    permit: &Permit,
) -> Result<Scan, StepError> {
    let (tree, files) = blocking({
        let gate = gate.clone();
        let change = change.clone();
        let trusted = step.prepared.trusted.tree.clone();
        move || what_to_scan(side, &gate, &change, &trusted)
    })
    .await?;
    if gate.takes_files() && files.is_empty() {
        return Ok(Scan::default());
    }

    let scrubber = step.engine.scrubber.clone();
    let purpose = match side {
        Side::Change => Purpose::Examine(&tree),
        Side::Base => Purpose::ExamineTheBase(&tree),
    };
    let workspace = open_for_a_gate(step, purpose).await?;
    let report_file = if gate.format == Format::Sarif { Some(REPORT_FILE) } else { None };
    let Some(outcome) = workspace.exec_gate(permit, &files, report_file, gate.seconds, OUTPUT_BYTES).await? else {
        return Ok(Scan { fault: Some(ScanFault::TooManyFiles(files.len())), ..Scan::default() });
    };
    let report = match report_file {
        None => None,
        Some(file) => Some(match workspace.workspace().read(file).await {
            Ok(Content::File(bytes)) => Ok(bytes),
            Err(WorkspaceError::FileTooLarge { .. }) => {
                Err(format!("it has more than {} MB", MAX_FILE_BYTES / 1_000_000))
            }
            Err(lost @ WorkspaceError::Lost(_)) => return Err(lost.into()),
            _ => Err("it was deleted".into()),
        }),
    };
    let ran = Ran { outcome, report, root: workspace.path().into() };
    let change = change.clone();
    Ok(blocking(move || reports::read(ran, &change, side, &scrubber)).await?)
}

/// The tree in which the command runs, with the default branch's settings for its tool, and the files that it is given.
fn what_to_scan(
    side: Side,
    gate: &Gate,
    change: &Change,
    trusted: &TreeId,
) -> Result<(TreeId, Vec<String>), StepError> {
    let tree = match side {
        Side::Change if gate.check == CheckName::Security => forgecrew_gates::suppressions::without_added(change)?,
        Side::Change => change.tree.clone(),
        Side::Base => change.base.clone(),
    };
    let tree = forgecrew_gates::with_trusted_files(&change.mirror, &tree, trusted, &gate.trusted)?;
    if !gate.takes_files() {
        return Ok((tree, Vec::new()));
    }
    let concerned = gate.concerns(&change.files).into_iter().filter(|file| file.status != FileStatus::Deleted);
    let mut files: Vec<String> = match side {
        Side::Change => concerned.map(|file| file.path.clone()).collect(),
        Side::Base => concerned.filter_map(|file| file.old_path()).map(Into::into).collect(),
    };
    // A file of the tool's own settings is gone if only the change has it.
    let entries = change.mirror.entries(&tree)?;
    files.retain(|path| entries.contains_key(Path::new(path)));
    Ok((tree, files))
}
