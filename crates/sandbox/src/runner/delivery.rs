//! Sends a runner what it lacks for a workspace: git objects, tags, LFS objects and submodules.

use std::time::Duration;

use super::{Link, Request};
use crate::{SandboxError, SandboxSpec, SandboxTarget, blocking};
use forgecrew_domain::checkout::Supplies;
use forgecrew_domain::environment::Segment;
use forgecrew_domain::ids::{CommitId, TreeId};
use forgecrew_git::{Lacks, Mirror};

const LFS_PIECE_BYTES: u64 = 16 << 20;

impl Link {
    /// Of the submodules, it sends only those that were supplied to this run.
    pub(super) async fn deliver(&self, place: &SandboxTarget, trees: Vec<TreeId>) -> Result<(), SandboxError> {
        let SandboxTarget { order, mirror, .. } = place;
        self.deliver_from(mirror, order, None, order.base.clone(), trees.clone()).await?;
        for tree in trees {
            let supplies = mirror.supplies(&order.run, &tree);
            if supplies == Supplies::default() {
                continue;
            }
            for submodule in &supplies.submodules {
                let source = mirror.submodule(&submodule.store)?;
                let (commit, trees) = (submodule.commit.clone(), vec![source.tree_of(&submodule.commit)?]);
                self.deliver_from(&source, order, Some(&submodule.store), commit, trees).await?;
            }
            let supply = Request::Supply { repo: order.repo.clone(), run: order.run.clone(), tree, supplies };
            self.call::<()>(&supply, Duration::ZERO).await?;
        }
        Ok(())
    }

    async fn deliver_from(
        &self,
        mirror: &Mirror,
        order: &SandboxSpec,
        submodule: Option<&Segment>,
        base: CommitId,
        trees: Vec<TreeId>,
    ) -> Result<(), SandboxError> {
        let (repo, submodule) = (&order.repo, submodule.cloned());
        let source = mirror.clone();
        let manifest = blocking(move || Ok(source.manifest(&base, trees)?)).await?;
        let survey = Request::Survey { repo: repo.clone(), submodule: submodule.clone(), manifest: manifest.clone() };
        let lacks: Lacks = self.call(&survey, Duration::ZERO).await?;

        for pointer in manifest.lfs_objects_among(&lacks) {
            for offset in (0..pointer.size.max(1)).step_by(LFS_PIECE_BYTES as usize) {
                let source = mirror.clone();
                let piece = blocking(move || Ok(source.lfs_piece(&pointer, offset, LFS_PIECE_BYTES)?)).await?;
                let (repo, submodule, run) = (repo.clone(), submodule.clone(), order.run.clone());
                let import = Request::ImportLfs { repo, submodule, run, pointer, offset, piece };
                self.call::<()>(&import, Duration::ZERO).await?;
            }
        }
        let source = mirror.clone();
        for parcel in blocking(move || Ok(source.parcels(&manifest, &lacks)?)).await? {
            let source = mirror.clone();
            let pack = blocking(move || Ok(source.pack(&parcel)?)).await?;
            let import = Request::Import { repo: repo.clone(), submodule: submodule.clone(), pack };
            self.call::<()>(&import, Duration::ZERO).await?;
        }
        Ok(())
    }
}
