//! The IO of the gates: scans in the mirror, and commands in fresh checkouts.

use std::path::Path;

use super::site_request::Purpose;
use super::sites::Sites;
use super::tasks::{Outcome, needs};
use super::{Engine, StepError, blocking};
use forgecrew_crew::{Run, evidence};
use forgecrew_domain::change::FileStatus;
use forgecrew_domain::check::CheckName;
use forgecrew_domain::event::Event;
use forgecrew_domain::gate::{Format, Gate, GateKind, Scan, ScanFault};
use forgecrew_domain::policy::Permit;
use forgecrew_domain::run::Prepared;
use forgecrew_gates::Change;
use forgecrew_gates::reports::{self, Ran, Side};
use forgecrew_sandbox::workspace::{Content, MAX_FILE_BYTES, WorkspaceError};

/// What a command has found may stand anywhere in its output, so much is read before a little is kept.
pub const OUTPUT_BYTES: usize = 4 << 20;
/// No tool scans this folder, and no commit can put a file there.
const REPORT_FILE: &str = ".git/crew-report";

pub(super) struct Gating<'a> {
    pub engine: &'a Engine,
    pub run: &'a Run,
    pub prepared: &'a Prepared,
    pub sites: &'a mut Sites,
}

impl Gating<'_> {
    pub async fn scan(mut self, gate: &Gate) -> Result<Event, StepError> {
        let (change, scrubber) = (self.change().await?, self.engine.scrubber.clone());
        let (settings, commits) = (gate.clone(), self.prepared.history.commits.clone());
        let scan = blocking(move || match settings.kind {
            GateKind::Migrations => forgecrew_gates::migrations::scan(&change, &settings),
            _ => forgecrew_gates::secrets::scan(&change, &commits, &scrubber),
        });
        Ok(Event::GateFinished(evidence::of_scan(self.run.locale(), gate, scan.await?, self.prepared)))
    }

    pub async fn probe(mut self, gate: Gate) -> Result<Outcome, StepError> {
        let (change, base) = (self.change().await?, self.prepared.base.commit.clone());
        let (probe, packs) = blocking(move || forgecrew_gates::probe::make(&change, &base, &gate)).await?;
        Ok(Outcome { events: vec![Event::Probed(probe)], packs })
    }

    pub async fn command(mut self, name: &str, permit: &Permit) -> Result<Event, StepError> {
        let gate = needs(self.prepared.settings.gates.iter().find(|gate| gate.name == name))?;
        let change = self.change().await?;
        let mut scan = self.run_on(Side::Change, gate, &change, permit).await?;
        if gate.format == Format::Sarif && reports::may_be_inherited(&scan.findings, &change) {
            // If the command fails there, nothing is taken away.
            let base = self.run_on(Side::Base, gate, &change, permit).await?;
            reports::subtract(&mut scan, &base.findings, &change);
        }
        Ok(Event::GateFinished(evidence::of_scan(self.run.locale(), gate, scan, self.prepared)))
    }

    async fn run_on(&mut self, side: Side, gate: &Gate, change: &Change, permit: &Permit) -> Result<Scan, StepError> {
        let there = gate.concerns(&change.files).into_iter().filter(|file| file.status != FileStatus::Deleted);
        let (tree, mut files): (_, Vec<String>) = match side {
            Side::Change => (change.tree.clone(), there.map(|file| file.path.clone()).collect()),
            Side::Base => (change.base.clone(), there.filter_map(|file| file.old_path()).map(Into::into).collect()),
        };
        let (mirror, trusted, patterns) =
            (change.mirror.clone(), self.prepared.trusted.tree.clone(), gate.trusted.clone());
        let scanned = (matches!(side, Side::Change) && gate.check == CheckName::Security).then(|| change.clone());
        let (tree, entries) = blocking(move || {
            let tree = scanned.as_ref().map_or(Ok(tree), forgecrew_gates::suppressions::without_added)?;
            let tree = forgecrew_gates::with_trusted_files(&mirror, &tree, &trusted, &patterns)?;
            mirror.entries(&tree).map(|entries| (tree, entries))
        })
        .await?;
        // A file of the tool's own settings is gone if only the change has it.
        files.retain(|path| gate.takes_files() && entries.contains_key(Path::new(path)));
        if gate.takes_files() && files.is_empty() {
            return Ok(Scan::default());
        }
        let purpose = match side {
            Side::Change => Purpose::Examine(&tree),
            Side::Base => Purpose::ExamineTheBase(&tree),
        };
        let site = self.engine.open_gate_site(self.run, self.prepared, self.sites, purpose, None).await?;

        let report_file = (gate.format == Format::Sarif).then_some(REPORT_FILE);
        let Some(outcome) = site.exec_gate(permit, &files, report_file, gate.seconds, OUTPUT_BYTES).await? else {
            return Ok(Scan { fault: Some(ScanFault::TooManyFiles(files.len())), ..Scan::default() });
        };
        let report = match report_file {
            None => None,
            Some(file) => Some(match site.workspace().read(file).await {
                Ok(Content::File(bytes)) => Ok(bytes),
                Err(WorkspaceError::FileTooLarge { .. }) => {
                    Err(format!("it has more than {} MB", MAX_FILE_BYTES / 1_000_000))
                }
                Err(lost @ WorkspaceError::Lost(_)) => return Err(lost.into()),
                _ => Err("it was deleted".into()),
            }),
        };
        let ran = Ran { outcome, report, root: site.path().into() };
        let (change, scrubber) = (change.clone(), self.engine.scrubber.clone());
        Ok(blocking(move || reports::read(ran, &change, side, &scrubber)).await?)
    }

    /// Not the patches in the log, from which the installation's own keys have been erased.
    pub async fn change(&mut self) -> Result<Change, StepError> {
        let mirror = self.engine.mirror(self.run, self.prepared, self.sites).await?;
        let (base, tree) =
            (self.prepared.base.tree.clone(), mirror.tree_of(&needs(self.run.candidate.as_ref())?.commit)?);
        Ok(blocking(move || Change::read(mirror, base, tree)).await?)
    }
}
