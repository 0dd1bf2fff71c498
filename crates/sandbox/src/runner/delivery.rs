//! Sends a runner what it lacks for a workspace: git objects, tags, LFS objects and submodules.

use std::time::Duration;

use super::{Link, Request};
use crate::{SandboxError, SandboxSpec, SandboxTarget};
use forgecrew_domain::checkout::Supplies;
use forgecrew_domain::environment::Segment;
use forgecrew_domain::ids::{CommitId, TreeId};
use forgecrew_git::{Mirror, MissingObjects};
use forgecrew_plumbing::blocking;

const LFS_PIECE_BYTES: u64 = 16 << 20;

impl Link {
    /// Sends these trees, with only those submodules that were supplied to this run.
    pub(super) async fn deliver(&self, target: &SandboxTarget, trees: Vec<TreeId>) -> Result<(), SandboxError> {
        let SandboxTarget { spec, mirror, .. } = target;
        self.deliver_from(mirror, spec, None, spec.base.clone(), trees.clone()).await?;
        for tree in trees {
            let supplies = mirror.supplies(&spec.run, &tree);
            if supplies == Supplies::default() {
                continue;
            }
            for submodule in &supplies.submodules {
                let source = mirror.submodule(&submodule.store)?;
                let commit = submodule.commit.clone();
                let trees = vec![source.tree_of(&submodule.commit)?];
                self.deliver_from(&source, spec, Some(&submodule.store), commit, trees).await?;
            }
            let supply = Request::Supply { repo: spec.repo.clone(), run: spec.run.clone(), tree, supplies };
            self.call::<()>(&supply, Duration::ZERO).await?;
        }
        Ok(())
    }

    async fn deliver_from(
        &self,
        mirror: &Mirror,
        spec: &SandboxSpec,
        submodule: Option<&Segment>,
        base: CommitId,
        trees: Vec<TreeId>,
    ) -> Result<(), SandboxError> {
        let repo = &spec.repo;
        let submodule = submodule.cloned();
        let source = mirror.clone();
        let manifest = blocking(move || source.manifest(&base, trees)).await?;
        let request =
            Request::FindMissing { repo: repo.clone(), submodule: submodule.clone(), manifest: manifest.clone() };
        let missing: MissingObjects = self.call(&request, Duration::ZERO).await?;

        for pointer in manifest.lfs_objects_among(&missing) {
            for offset in (0..pointer.size.max(1)).step_by(LFS_PIECE_BYTES as usize) {
                let source = mirror.clone();
                let piece = blocking(move || source.lfs_piece(&pointer, offset, LFS_PIECE_BYTES)).await?;
                let import = Request::ImportLfs {
                    repo: repo.clone(),
                    submodule: submodule.clone(),
                    run: spec.run.clone(),
                    pointer,
                    offset,
                    piece,
                };
                self.call::<()>(&import, Duration::ZERO).await?;
            }
        }
        let source = mirror.clone();
        for planned in blocking(move || source.plan_packs(&manifest, &missing)).await? {
            let source = mirror.clone();
            let pack = blocking(move || source.pack(&planned)).await?;
            let import = Request::Import { repo: repo.clone(), submodule: submodule.clone(), pack };
            self.call::<()>(&import, Duration::ZERO).await?;
        }
        Ok(())
    }
}
