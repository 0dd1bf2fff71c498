//! Runs a repository's `setup`, and decides when an earlier result will do.
//!
//! A result holds for a tree that has the same manifests, and the same files wherever the commands read any. If only
//! such files have changed, the commands are *replayed* on that tree with no network, which needs nobody's consent.

mod building;
mod inputs;
mod shelf;
mod watch;

use std::sync::LazyLock;
use std::time::Instant;

use regex::Regex;
use serde::{Deserialize, Serialize};

use self::inputs::{Inputs, files_of};
pub(super) use self::shelf::{Kept, Shelf};
use self::watch::Watch;
use super::clip::Clip;
use super::host::PRIVATE_PYTHON;
use super::port::Layout;
use super::provide::GO_OFFLINE;
use super::proxy::{Proxy, Registries};
use super::site::outcome;
use super::workspace::Folder;
use super::{SandboxError, SandboxSpec, SandboxTarget, SandboxedWorkspace, Sandboxes, blocking};
use forgecrew_domain::action::{Action, CommandOutcome, Exit};
use forgecrew_domain::dependencies::is_own_manifest;
use forgecrew_domain::environment::{Environment, SETUP_SITE, Segment};
use forgecrew_domain::ids::{CommitId, TreeId, short_hash};
use forgecrew_domain::policy::Permit;
use forgecrew_domain::text::{Text, clip, shell_quoted};

/// Git opens every file that differs from its index, whose state that does not know, or that is as new as the index. A build
/// tool that asks git for the version would then seem to have read them all.
const SETTLE_THE_INDEX: &str = "git add --update; touch -t 203701010000 .git/index";
const PYTHON_SCRIPT: &str = "python_dependencies.py";

static BARE_PIP: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)(^|[;&|])\s*(python3?\s+-m\s+)?pip3?\s").expect("the pattern is valid"));

/// How pip, npm, curl, git, Cargo, uv, Go and Java say that they do not know who signed a certificate.
static UNTRUSTED: LazyLock<Regex> = LazyLock::new(|| {
    let signals = "CERTIFICATE_VERIFY_FAILED|SELF_SIGNED_CERT|UNABLE_TO_(GET_ISSUER|VERIFY_LEAF)|SSL certificate problem|\
                 certificate verification failed|UnknownIssuer|signed by unknown authority|PKIX path building failed";
    Regex::new(signals).expect("the pattern is valid")
});

/// A permitted `Action::Setup`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Setup {
    pub(super) commands: Vec<Text>,
    pub(super) build: Vec<Text>,
    tree: TreeId,
    /// HEAD while the commands run. A site's own may be a commit that nobody has let near the network.
    head: CommitId,
    sharing: Sharing,
    /// Those whose credentials it may use. A runner has them from its own settings.
    pub registries: Vec<String>,
    /// The tree for which the result has to hold. With none, a site gets it as it is.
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
    /// `trusted` is the default branch's tree. An older one will not do: it may be from the middle of a merged change.
    pub fn new(permit: &Permit, head: &CommitId, trusted: &TreeId) -> Result<Self, SandboxError> {
        let Action::Setup { commands, build, tree, requested } = permit.action() else {
            return Err(SandboxError::Misuse("`setup` was started with another action's permit"));
        };
        let sharing = match requested {
            Some(_) => Sharing::Nothing,
            None if tree == trusted => Sharing::Write,
            None => Sharing::Read,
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

    /// A site then gets a result that holds for this tree, or fails with `SandboxError::Outdated`.
    pub fn holding_for(self, tree: &TreeId) -> Self {
        Self { holds_for: Some(tree.clone()), ..self }
    }

    pub fn without_build(self) -> Self {
        Self { build: Vec::new(), ..self }
    }

    pub(super) fn place_within(&self, place: &SandboxTarget) -> SandboxTarget {
        SandboxTarget { order: SandboxSpec { base: self.head.clone(), ..place.order.clone() }, ..place.clone() }
    }

    /// Those on which its commands may be run.
    pub fn trees(&self) -> impl Iterator<Item = &TreeId> {
        [&self.tree].into_iter().chain(&self.holds_for).filter(|_| !self.commands.is_empty())
    }

    pub fn has_commands(&self, commands: &[Text], build: &[Text]) -> bool {
        self.commands == commands && self.build == build
    }

    pub fn is_shared(&self) -> bool {
        self.sharing == Sharing::Write
    }
}

/// A bare `pip install` aims at the machine's own Python. Under bubblewrap that is read-only; with no sandbox it would be
/// changed, and `-e` would point all sites at one site's code.
fn needs_private_python(commands: &[Text]) -> bool {
    commands.iter().any(|command| BARE_PIP.is_match(command))
}

/// Where a result may be, and under which key.
type Spot = (Shelf, String);

impl Sandboxes {
    /// Runs the commands of `setup` in order, through the proxy, until one fails. `None` if an earlier
    /// result will do.
    pub async fn set_up(&self, place: &SandboxTarget, setup: &Setup) -> Result<Option<CommandOutcome>, SandboxError> {
        if setup.commands.is_empty() {
            return Ok(None);
        }
        if let Some(link) = &place.link {
            return link.set_up(place, setup).await;
        }
        let (_, shared) = self.spots(place, SETUP_SITE, setup).await?;
        if find(place, Vec::from_iter(shared), &setup.tree).await?.is_some() {
            return Ok(None);
        }
        self.set_up_at(place, SETUP_SITE, setup).await.map(Some)
    }

    /// Makes sure that the site `name` could be given a result of `setup`.
    pub async fn check_setup(&self, place: &SandboxTarget, name: &str, setup: &Setup) -> Result<(), SandboxError> {
        match &place.link {
            Some(link) => link.check_setup(place, name, setup).await,
            None => self.kept_for(place, name, setup).await.map(drop),
        }
    }

    /// The result of `setup` for the site `name`, made or replayed now if need be. `None` if there are no commands.
    pub(super) async fn kept_for(
        &self,
        place: &SandboxTarget,
        name: &str,
        setup: &Setup,
    ) -> Result<Option<Kept>, SandboxError> {
        if setup.commands.is_empty() {
            return Ok(None);
        }
        // Installers write absolute paths. With no sandbox those differ by site, so each site needs a result that was
        // made at its own path. Otherwise it is made beside the site, where no other site's is being made.
        let is_unconfined = place.order.environment == Some(Environment::None);
        let made_at = if is_unconfined { name.to_owned() } else { format!("{name}_{SETUP_SITE}") };
        let (own, shared) = self.spots(place, &made_at, setup).await?;
        let (own_key, spots) = (own.1.clone(), Vec::from_iter([own].into_iter().chain(shared)));

        let mut kept = find(place, spots.clone(), &setup.tree).await?;
        if kept.is_none() {
            let outcome = self.set_up_at(place, &made_at, setup).await?;
            if !outcome.succeeded() {
                return Err(SandboxError::Setup(outcome));
            }
            kept = find(place, spots, &setup.tree).await?;
        }
        let kept = kept.ok_or_else(discarded)?;
        match &setup.holds_for {
            Some(tree) => self.bring_up_to_date(place, &made_at, kept, &own_key, tree).await.map(Some),
            None => Ok(Some(kept)),
        }
    }

    /// `kept` itself if it holds for `tree`, and else its replay there.
    async fn bring_up_to_date(
        &self,
        place: &SandboxTarget,
        made_at: &str,
        kept: Kept,
        key: &str,
        tree: &TreeId,
    ) -> Result<Kept, SandboxError> {
        let (mirror, first, wanted) = (place.mirror.clone(), kept.inputs.clone(), tree.clone());
        let (changed, files) =
            blocking(move || Ok((first.changed_in(&mirror, &wanted)?, files_of(&mirror, &wanted)?))).await?;
        if changed.is_empty() {
            return Ok(kept);
        }
        if !changed.manifests.is_empty() {
            return Err(SandboxError::Outdated(changed.manifests));
        }

        let versions: Vec<_> = changed.sources.iter().map(|path| (path, files.get(path))).collect();
        let shelf =
            Shelf(self.root_of(place.order.environment.as_ref())?.join(format!("{}-replayed", place.order.run)));
        let spot = (shelf, short_hash(format!("{key} {versions:?}"), 16));
        if let Some(replayed) = find(place, vec![spot.clone()], tree).await? {
            return Ok(replayed);
        }

        let first = kept.inputs.clone();
        let (site, folder) = self.open(place, made_at, tree, Some(kept.with_only_packages()), None).await?;
        let commands = first.commands.iter().map(|command| format!("{GO_OFFLINE}\n{command}")).collect();
        let (outcome, inputs) = run_watched(&site, commands, Inputs { tree: tree.clone(), ..first.clone() }).await?;
        // Commands that find their work done skip it, and so would leave the old build in place.
        let was_passed_over =
            |path: &String| files.contains_key(path) && first.has_opened(path) && !inputs.has_opened(path);
        if !outcome.succeeded() || changed.sources.iter().any(was_passed_over) {
            site.stop().await;
            return Err(SandboxError::Outdated(changed.sources));
        }
        keep(site, folder, spot.clone(), inputs).await?;
        find(place, vec![spot], tree).await?.ok_or_else(discarded)
    }

    pub(super) fn shared_shelf(
        &self,
        repo: &Segment,
        environment: Option<&Environment>,
    ) -> Result<Shelf, SandboxError> {
        // No segment starts with a dot, so the broker cannot be made to mount this.
        Ok(Shelf(self.root_of(environment)?.join(".setup").join(repo.as_str())))
    }

    /// The run's own, and the repository's if it may be used.
    async fn spots(
        &self,
        place: &SandboxTarget,
        made_at: &str,
        setup: &Setup,
    ) -> Result<(Spot, Option<Spot>), SandboxError> {
        let (order, mirror, tree) = (&place.order, place.mirror.clone(), setup.tree.clone());
        let environment = order.environment.as_ref();
        let is_unconfined = environment == Some(&Environment::None);
        let run = order.run.clone();
        let (mut manifests, supplies) =
            blocking(move || Ok((files_of(&mirror, &tree)?, mirror.supplies(&run, &tree)))).await?;
        manifests.retain(|path, _| is_own_manifest(path));
        // A result may hold a copy of a private submodule, which a later run is not to get once it is refused.
        let missing: Vec<_> = supplies.unavailable.iter().map(|unavailable| &unavailable.path).collect();
        let toolchains = (environment == Some(&Environment::Bubblewrap)).then(|| self.host.variables("/".as_ref()));
        // A built image's name changes with any file that it copies. Its id, in the stamp, says whether it has.
        let named = environment.filter(|_| order.confinement.build.is_none());
        let given = (&order.confinement.variables, &setup.registries);
        let key = format!("{:?}", (named, &order.stamp, toolchains, &setup.commands, given, manifests, missing));
        let hashed = |text: &str| short_hash(text, 16);

        let own = Shelf(self.root_of(environment)?.join(format!("{}-kept", order.run)));
        let own_key = hashed(&format!("{key} {} {}", setup.tree, if is_unconfined { made_at } else { "" }));
        let is_shared = setup.sharing != Sharing::Nothing && !is_unconfined;
        let shared = is_shared.then_some((self.shared_shelf(&order.repo, environment)?, hashed(&key)));
        Ok(((own, own_key), shared))
    }

    async fn set_up_at(
        &self,
        place: &SandboxTarget,
        name: &str,
        setup: &Setup,
    ) -> Result<CommandOutcome, SandboxError> {
        let place = &setup.place_within(place);
        let registries = Registries::new(&setup.registries, &self.config, &|name| self.host.0.get(name).cloned())?;
        let (site, folder) = self.open(place, name, &setup.tree, None, Some(registries)).await?;

        let mut commands: Vec<String> = setup.commands.iter().map(ToString::to_string).collect();
        if place.order.is_on_the_machine() && needs_private_python(&setup.commands) {
            commands.insert(0, format!(r#"python3 -m venv "$HOME/{PRIVATE_PYTHON}""#));
        }
        let inputs = Inputs { tree: setup.tree.clone(), commands: setup.commands.clone(), reads: None };
        let (mut outcome, inputs) = match run_watched(&site, commands, inputs).await {
            Ok(ran) => ran,
            Err(error) => {
                site.stop().await;
                return Err(error);
            }
        };
        let mut shown = Clip::new(place.order.output_bytes);
        if site.proxy.is_none() && !setup.registries.is_empty() {
            shown.push_line("[forgecrew: with no sandbox there is no proxy, so no registry gets its credential]");
        }
        shown.push(outcome.output.as_bytes());
        outcome.output = shown.finish().into();
        if !outcome.succeeded() {
            site.stop().await;
            return if UNTRUSTED.is_match(&outcome.output) { Err(untrusted(&outcome)) } else { Ok(outcome) };
        }

        fetch_what_pip_builds_with(&site, &inputs).await?;
        let (own, shared) = self.spots(place, name, setup).await?;
        keep(site, folder, shared.filter(|_| setup.is_shared()).unwrap_or(own), inputs).await?;
        Ok(outcome)
    }
}

/// Runs the commands until one fails. Gives `inputs` with what they have read.
async fn run_watched(
    site: &SandboxedWorkspace,
    commands: Vec<String>,
    inputs: Inputs,
) -> Result<(CommandOutcome, Inputs), SandboxError> {
    const OUTPUT_BYTES: usize = 1 << 20;
    let (started, mut output) = (Instant::now(), Clip::new(OUTPUT_BYTES));
    site.run(SETTLE_THE_INDEX, &mut Clip::new(0)).await?;
    let workspace = layout_of(site)?.workspace();
    let watch = blocking(move || Ok(Watch::start(&workspace))).await?;

    let mut exit = Exit::Code(0);
    for command in commands {
        output.push_line(&format!("$ {command}"));
        exit = site.run(&command, &mut output).await?;
        let trouble = site.proxy.as_ref().and_then(Proxy::trouble);
        if let Some(trouble) = trouble.filter(|it| it.is_fatal || exit != Exit::Code(0)) {
            return Err(SandboxError::Refused(trouble.message));
        }
        if exit != Exit::Code(0) {
            break;
        }
    }
    let reads = blocking(move || Ok(watch.finish())).await?;
    Ok((outcome(exit, output, started), Inputs { reads, ..inputs }))
}

/// pip downloads a project's build tools anew for each build. With these at hand, a `pip install .` works offline, in a
/// replay and in `build`. If they cannot be had, that one fails in its turn, and says so.
async fn fetch_what_pip_builds_with(site: &SandboxedWorkspace, inputs: &Inputs) -> Result<(), SandboxError> {
    let (projects, commands) = (inputs.python_projects(), &inputs.commands);
    if projects.is_empty() || commands.iter().any(|command| command.contains(PYTHON_SCRIPT)) {
        return Ok(());
    }
    let uses_pip = if commands.iter().any(|command| command.contains("pip")) { "true" } else { "[ -d ~/.cache/pip ]" };
    let folders: Vec<_> = projects.iter().map(|folder| shell_quoted(&format!("./{folder}"))).collect();
    let command = format!("{uses_pip} && python3 ~/.forgecrew/{PYTHON_SCRIPT} wheels {}", folders.join(" "));
    site.run(&command, &mut Clip::new(0)).await.map(drop)
}

async fn keep(
    site: SandboxedWorkspace,
    folder: Folder,
    (shelf, key): Spot,
    inputs: Inputs,
) -> Result<(), SandboxError> {
    if let Some(sandbox) = &site.sandbox {
        sandbox.stop().await?;
    }
    site.workspace.check()?;
    let layout = layout_of(&site)?;
    blocking(move || shelf.put(&key, &layout, &folder.created()?, &inputs)).await
}

fn layout_of(site: &SandboxedWorkspace) -> Result<Layout, SandboxError> {
    site.layout.clone().ok_or(SandboxError::Misuse("`setup` ran in no folder"))
}

fn discarded() -> SandboxError {
    SandboxError::Interrupted("The result of `setup` was discarded.".into())
}

fn untrusted(outcome: &CommandOutcome) -> SandboxError {
    let line = outcome.output.lines().rfind(|line| UNTRUSTED.is_match(line)).unwrap_or_default();
    SandboxError::Refused(format!(
        "`setup` was shown a certificate from an unknown authority. If that is your proxy's or your registry's, the \
         operator can give it as `ca_file` in forgecrew.toml. It printed:\n\n{}",
        clip(line, 1000)
    ))
}

/// The first result that holds for `tree`. One whose own tree the mirror has lost cannot be seen to.
async fn find(place: &SandboxTarget, spots: Vec<Spot>, tree: &TreeId) -> Result<Option<Kept>, SandboxError> {
    let (mirror, tree) = (place.mirror.clone(), tree.clone());
    let holds = move |kept: &Kept| kept.inputs.changed_in(&mirror, &tree).is_ok_and(|changed| changed.is_empty());
    blocking(move || Ok(spots.into_iter().filter_map(|(shelf, key)| shelf.find(&key)).find(holds))).await
}
