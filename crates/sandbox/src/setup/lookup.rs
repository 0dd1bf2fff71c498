//! Decides in which cache, and under which key, a result of `setup` is kept.

use super::inputs::files_of;
use super::{CachedSetup, Setup, SetupCache, Sharing};
use crate::{SandboxError, SandboxSpec, SandboxTarget, Sandboxes};
use forgecrew_domain::dependencies::is_own_manifest;
use forgecrew_domain::environment::{Environment, Segment};
use forgecrew_domain::ids::{TreeId, short_hash};
use forgecrew_git::{Entry, RepoError};
use forgecrew_plumbing::blocking;

const KEY_LENGTH: usize = 16;

/// Where a result may be, and under which key.
#[derive(Clone)]
pub(crate) struct CacheSlot {
    pub cache: SetupCache,
    pub key: String,
}

pub(crate) struct CacheSlots {
    /// The slot in the run's own cache.
    pub own: CacheSlot,
    /// The slot in the cache that all runs of the repository share, if this `setup` may use that.
    pub shared: Option<CacheSlot>,
}

impl Sandboxes {
    pub(crate) fn shared_setup_cache(
        &self,
        repo: &Segment,
        environment: Option<&Environment>,
    ) -> Result<SetupCache, SandboxError> {
        // No segment starts with a dot, so the broker cannot be made to mount this.
        Ok(SetupCache(self.root_of(environment)?.join(".setup").join(repo.as_str())))
    }

    /// `made_at` names the sandbox in which the result is made.
    pub(super) async fn cache_slots(
        &self,
        target: &SandboxTarget,
        made_at: &str,
        setup: &Setup,
    ) -> Result<CacheSlots, SandboxError> {
        let spec = &target.spec;
        let environment = spec.environment.as_ref();
        let is_unconfined = environment == Some(&Environment::None);
        let fingerprint = self.fingerprint(target, setup).await?;

        let path_in_key = if is_unconfined { made_at } else { "" };
        let own = CacheSlot {
            cache: SetupCache(self.root_of(environment)?.join(format!("{}-kept", spec.run))),
            key: short_hash(format!("{fingerprint} {} {path_in_key}", setup.tree), KEY_LENGTH),
        };
        if setup.sharing == Sharing::Nothing || is_unconfined {
            return Ok(CacheSlots { own, shared: None });
        }
        let cache = self.shared_setup_cache(&spec.repo, environment)?;
        Ok(CacheSlots { own, shared: Some(CacheSlot { cache, key: short_hash(fingerprint, KEY_LENGTH) }) })
    }

    /// Returns the slot for a replay of the result that has `key`, on a tree with these versions of the changed files.
    pub(super) fn replay_slot(
        &self,
        spec: &SandboxSpec,
        key: &str,
        versions: &[(&String, Option<&Entry>)],
    ) -> Result<CacheSlot, SandboxError> {
        let cache = SetupCache(self.root_of(spec.environment.as_ref())?.join(format!("{}-replayed", spec.run)));
        Ok(CacheSlot { cache, key: short_hash(format!("{key} {versions:?}"), KEY_LENGTH) })
    }

    /// Writes out all that a result depends on, but for the files that its commands turn out to read.
    async fn fingerprint(&self, target: &SandboxTarget, setup: &Setup) -> Result<String, SandboxError> {
        let spec = &target.spec;
        let mirror = target.mirror.clone();
        let tree = setup.tree.clone();
        let run = spec.run.clone();
        let read = move || Ok::<_, RepoError>((files_of(&mirror, &tree)?, mirror.supplies(&run, &tree)));
        let (mut manifests, supplies) = blocking(read).await?;
        manifests.retain(|path, _| is_own_manifest(path));
        // A result may hold a copy of a private submodule, which a later run is not to get once it is refused.
        let missing: Vec<_> = supplies.unavailable.iter().map(|unavailable| &unavailable.path).collect();
        let toolchains = match spec.environment {
            Some(Environment::Bubblewrap) => Some(self.host.variables("/".as_ref())),
            _ => None,
        };
        // A built image's name changes with any file that it copies. Its id, in the stamp, says whether the image has.
        let environment = if spec.confinement.build.is_none() { spec.environment.as_ref() } else { None };
        let given = (&spec.confinement.variables, &setup.registries);
        Ok(format!("{:?}", (environment, &spec.stamp, toolchains, &setup.commands, given, manifests, missing)))
    }
}

/// Finds the first result that holds for `tree`. One whose own tree the mirror has lost cannot be compared, and is
/// passed over.
pub(crate) async fn find_cached(target: &SandboxTarget, slots: Vec<CacheSlot>, tree: &TreeId) -> Option<CachedSetup> {
    let mirror = target.mirror.clone();
    let tree = tree.clone();
    let holds =
        move |cached: &CachedSetup| cached.inputs.changed_in(&mirror, &tree).is_ok_and(|changed| changed.is_empty());
    blocking(move || slots.into_iter().filter_map(|slot| slot.cache.find(&slot.key)).find(holds)).await
}
