//! Runs a repository's `setup`, and decides when an earlier result will do.
//!
//! A result holds for a tree that has the same manifests, and the same files wherever the commands read any. If only
//! such files have changed, the commands are *replayed* on that tree with no network, which needs nobody's consent.

mod building;
mod cache;
mod commands;
mod inputs;
mod lookup;
mod watch;

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

pub(crate) use self::cache::{CachedSetup, SetupCache};
use self::commands::{fetch_what_pip_builds_with, refuse_untrusted_certificate, run_watched};
use self::inputs::{Inputs, files_of};
use self::lookup::{CacheSlot, CacheSlots, find_cached};
use crate::environment::provide::GO_OFFLINE;
use crate::executor::output::OutputBuffer;
use crate::host::PRIVATE_PYTHON;
use crate::layout::SandboxLayout;
use crate::proxy::Registries;
use crate::workspace::Folder;
use crate::{SandboxError, SandboxSpec, SandboxTarget, SandboxedWorkspace, Sandboxes};
use forgecrew_domain::action::{Action, CommandOutcome};
use forgecrew_domain::environment::{Environment, SETUP_SANDBOX};
use forgecrew_domain::ids::{CommitId, TreeId};
use forgecrew_domain::policy::Permit;
use forgecrew_domain::text::Text;
use forgecrew_git::RepoError;
use forgecrew_plumbing::blocking;

static BARE_PIP: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)(^|[;&|])\s*(python3?\s+-m\s+)?pip3?\s").expect("the pattern is valid"));

/// The `setup` and `build` of a permitted action.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Setup {
    pub(super) commands: Vec<Text>,
    pub(super) build: Vec<Text>,
    tree: TreeId,
    /// HEAD is this commit while the commands run. A sandbox's own may be one that nobody has let near the network.
    head: CommitId,
    sharing: Sharing,
    /// The registries whose credentials the commands may use. A runner takes the credentials from its own settings.
    pub registries: Vec<String>,
    /// The tree for which the result has to hold. With none, a sandbox gets the result as it is.
    holds_for: Option<TreeId>,
}

/// What a `setup` may do with the results that all runs of its repository share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Sharing {
    Nothing,
    Read,
    Write,
}

impl Setup {
    /// `trusted` is the default branch's tree. An older one will not do: it may be from within a merged change.
    pub fn new(permit: &Permit, head: &CommitId, trusted: &TreeId) -> Result<Self, SandboxError> {
        let (commands, build, tree, sharing) = match permit.action() {
            Action::Setup { commands, build, tree, requested } => {
                let sharing = match requested {
                    Some(_) => Sharing::Nothing,
                    None if tree == trusted => Sharing::Write,
                    None => Sharing::Read,
                };
                (commands, build, tree, sharing)
            }
            Action::TryCommands { commands, tree, .. } => (&commands.setup, &commands.build, tree, Sharing::Nothing),
            _ => return Err(SandboxError::Misuse("`setup` was started with another action's permit")),
        };
        Ok(Self {
            commands: commands.clone(),
            build: build.clone(),
            tree: tree.clone(),
            head: head.clone(),
            sharing,
            registries: Vec::new(),
            holds_for: None,
        })
    }

    pub fn with(self, registries: Vec<String>) -> Self {
        Self { registries, ..self }
    }

    /// A sandbox then gets a result that holds for this tree, or fails with `SandboxError::Outdated`.
    pub fn holding_for(self, tree: &TreeId) -> Self {
        Self { holds_for: Some(tree.clone()), ..self }
    }

    pub fn without_build(self) -> Self {
        Self { build: Vec::new(), ..self }
    }

    /// Returns `target` with the HEAD on which the commands are to run.
    pub(super) fn target_at_head(&self, target: &SandboxTarget) -> SandboxTarget {
        SandboxTarget { spec: SandboxSpec { base: self.head.clone(), ..target.spec.clone() }, ..target.clone() }
    }

    /// Yields the trees on which the commands may be run. Without commands there are none.
    pub fn trees(&self) -> impl Iterator<Item = &TreeId> {
        let mut trees = Vec::new();
        if !self.commands.is_empty() {
            trees.push(&self.tree);
            trees.extend(&self.holds_for);
        }
        trees.into_iter()
    }

    pub fn has_commands(&self, commands: &[Text], build: &[Text]) -> bool {
        self.commands == commands && self.build == build
    }

    pub fn is_shared(&self) -> bool {
        self.sharing == Sharing::Write
    }
}

/// A bare `pip install` aims at the machine's own Python. Under bubblewrap that is read-only. Without confinement it
/// would be changed, and `-e` would point all sandboxes at the code of one.
fn needs_private_python(commands: &[Text]) -> bool {
    commands.iter().any(|command| BARE_PIP.is_match(command))
}

impl Sandboxes {
    /// Runs the commands of `setup` in order, through the proxy, until one fails. Returns `None` if an earlier
    /// result will do.
    pub async fn set_up(&self, target: &SandboxTarget, setup: &Setup) -> Result<Option<CommandOutcome>, SandboxError> {
        if setup.commands.is_empty() {
            return Ok(None);
        }
        if let Some(link) = &target.link {
            return link.set_up(target, setup).await;
        }
        let slots = self.cache_slots(target, SETUP_SANDBOX, setup).await?;
        if find_cached(target, Vec::from_iter(slots.shared), &setup.tree).await.is_some() {
            return Ok(None);
        }
        self.run_setup(target, SETUP_SANDBOX, setup).await.map(Some)
    }

    /// Makes sure that the sandbox `name` could be given a result of `setup`.
    pub async fn check_setup(&self, target: &SandboxTarget, name: &str, setup: &Setup) -> Result<(), SandboxError> {
        match &target.link {
            Some(link) => link.check_setup(target, name, setup).await,
            None => self.cached_setup_for(target, name, setup).await.map(drop),
        }
    }

    /// Returns the result of `setup` for the sandbox `name`, which is made or replayed now if need be. There is none
    /// if `setup` has no commands.
    pub(crate) async fn cached_setup_for(
        &self,
        target: &SandboxTarget,
        name: &str,
        setup: &Setup,
    ) -> Result<Option<CachedSetup>, SandboxError> {
        if setup.commands.is_empty() {
            return Ok(None);
        }
        // Installers write absolute paths. Without confinement those differ by sandbox, so each needs a result that was
        // made at its own path. Otherwise the result is made beside the sandbox, where no other one's is being made.
        let is_unconfined = target.spec.environment == Some(Environment::None);
        let made_at = if is_unconfined { name.to_owned() } else { format!("{name}_{SETUP_SANDBOX}") };
        let CacheSlots { own, shared } = self.cache_slots(target, &made_at, setup).await?;
        let own_key = own.key.clone();
        let mut slots = vec![own];
        slots.extend(shared);

        let mut cached = find_cached(target, slots.clone(), &setup.tree).await;
        if cached.is_none() {
            let outcome = self.run_setup(target, &made_at, setup).await?;
            if !outcome.succeeded() {
                return Err(SandboxError::Setup(outcome));
            }
            cached = find_cached(target, slots, &setup.tree).await;
        }
        let cached = cached.ok_or_else(discarded)?;
        match &setup.holds_for {
            Some(tree) => self.bring_up_to_date(target, &made_at, cached, &own_key, tree).await.map(Some),
            None => Ok(Some(cached)),
        }
    }

    /// Returns `cached` itself if it holds for `tree`, and else the result of replaying its commands on that tree.
    async fn bring_up_to_date(
        &self,
        target: &SandboxTarget,
        made_at: &str,
        cached: CachedSetup,
        key: &str,
        tree: &TreeId,
    ) -> Result<CachedSetup, SandboxError> {
        let mirror = target.mirror.clone();
        let inputs = cached.inputs.clone();
        let wanted = tree.clone();
        let compare = move || Ok::<_, RepoError>((inputs.changed_in(&mirror, &wanted)?, files_of(&mirror, &wanted)?));
        let (changed, files) = blocking(compare).await?;
        if changed.is_empty() {
            return Ok(cached);
        }
        if !changed.manifests.is_empty() {
            return Err(SandboxError::Outdated(changed.manifests));
        }

        let versions: Vec<_> = changed.sources.iter().map(|path| (path, files.get(path))).collect();
        let slot = self.replay_slot(&target.spec, key, &versions)?;
        if let Some(replayed) = find_cached(target, vec![slot.clone()], tree).await {
            return Ok(replayed);
        }

        let original = cached.inputs.clone();
        let (sandbox, folder) = self.open(target, made_at, tree, Some(cached.with_only_packages()), None).await?;
        let commands = original.commands.iter().map(|command| format!("{GO_OFFLINE}\n{command}")).collect();
        let inputs = Inputs { tree: tree.clone(), ..original.clone() };
        let (outcome, inputs) = run_watched(&sandbox, commands, inputs).await?;
        // Commands that find their work done skip it, and so would leave the old build in place.
        let was_passed_over =
            |path: &String| files.contains_key(path) && original.has_opened(path) && !inputs.has_opened(path);
        if !outcome.succeeded() || changed.sources.iter().any(was_passed_over) {
            sandbox.stop().await;
            return Err(SandboxError::Outdated(changed.sources));
        }
        store_in_cache(sandbox, folder, slot.clone(), inputs).await?;
        find_cached(target, vec![slot], tree).await.ok_or_else(discarded)
    }

    /// Runs the commands with the network, in a new sandbox `name`, and caches the result if they succeed.
    async fn run_setup(
        &self,
        target: &SandboxTarget,
        name: &str,
        setup: &Setup,
    ) -> Result<CommandOutcome, SandboxError> {
        let target = &setup.target_at_head(target);
        let registries = Registries::new(&setup.registries, &self.config, &|name| self.host.0.get(name).cloned())?;
        let (sandbox, folder) = self.open(target, name, &setup.tree, None, Some(registries)).await?;

        let mut commands: Vec<String> = setup.commands.iter().map(ToString::to_string).collect();
        if target.spec.is_on_the_machine() && needs_private_python(&setup.commands) {
            commands.insert(0, format!(r#"python3 -m venv "$HOME/{PRIVATE_PYTHON}""#));
        }
        let inputs = Inputs { tree: setup.tree.clone(), commands: setup.commands.clone(), reads: None };
        let (mut outcome, inputs) = match run_watched(&sandbox, commands, inputs).await {
            Ok(finished) => finished,
            Err(error) => {
                sandbox.stop().await;
                return Err(error);
            }
        };
        let mut shown = OutputBuffer::new(target.spec.output_bytes);
        if sandbox.proxy.is_none() && !setup.registries.is_empty() {
            shown.push_line("[forgecrew: with no sandbox there is no proxy, so no registry gets its credential]");
        }
        shown.push(outcome.output.as_bytes());
        outcome.output = shown.finish().into();
        if !outcome.succeeded() {
            sandbox.stop().await;
            refuse_untrusted_certificate(&outcome)?;
            return Ok(outcome);
        }

        fetch_what_pip_builds_with(&sandbox, &inputs).await?;
        let slots = self.cache_slots(target, name, setup).await?;
        let slot = match slots.shared {
            Some(shared) if setup.is_shared() => shared,
            _ => slots.own,
        };
        store_in_cache(sandbox, folder, slot, inputs).await?;
        Ok(outcome)
    }
}

async fn store_in_cache(
    sandbox: SandboxedWorkspace,
    folder: Folder,
    slot: CacheSlot,
    inputs: Inputs,
) -> Result<(), SandboxError> {
    if let Some(executor) = &sandbox.executor {
        executor.stop().await?;
    }
    sandbox.workspace.check()?;
    let layout = layout_of(&sandbox)?;
    blocking(move || slot.cache.put(&slot.key, &layout, &folder.created()?, &inputs)).await
}

fn layout_of(sandbox: &SandboxedWorkspace) -> Result<SandboxLayout, SandboxError> {
    sandbox.layout.clone().ok_or(SandboxError::Misuse("`setup` ran in no folder"))
}

fn discarded() -> SandboxError {
    SandboxError::Interrupted("The result of `setup` was discarded.".into())
}
