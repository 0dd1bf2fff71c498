//! Decides what a new site holds: its files, its HEAD, and which result of `setup`.

use std::sync::Arc;

use super::sites::Sites;
use super::tasks::needs;
use super::{Engine, StepError};
use forgecrew_crew::Run;
use forgecrew_domain::action::Action;
use forgecrew_domain::checkout::Unavailable;
use forgecrew_domain::failure::Origin;
use forgecrew_domain::ids::{CommitId, TreeId};
use forgecrew_domain::policy::{self, Decision, Permit};
use forgecrew_domain::run::Prepared;
use forgecrew_sandbox::{SandboxError, SandboxTarget, SandboxedWorkspace, Sandboxes, Setup};

#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    /// The last checkpoint, with the dependencies as they were last installed.
    Work,
    /// These files with those dependencies, and no build, which might alter them.
    Format(&'a TreeId),
    /// These files on top of the base, for a reviewer or a gate's command, with the candidate's dependencies.
    Examine(&'a TreeId),
    /// The same where the files are the base's.
    ExamineTheBase(&'a TreeId),
    /// A checkout of the candidate. `tree` is its own, or has the base's way of running the tests.
    Test {
        commit: &'a CommitId,
        tree: &'a TreeId,
    },
    TestTheBase,
    Probe(&'a CommitId),
}

#[derive(Clone)]
pub struct SiteRequest {
    sandboxes: Arc<Sandboxes>,
    place: SandboxTarget,
    name: &'static str,
    tree: TreeId,
    /// The site gets the first whose result holds.
    setups: Vec<Setup>,
    /// The base has no `setup`, so none will do if the run's own does not.
    can_do_without_setup: bool,
    pub unavailable: Vec<Unavailable>,
}

impl SiteRequest {
    pub async fn open(&self) -> Result<SandboxedWorkspace, SandboxError> {
        let mut outdated = None;
        for setup in &self.setups {
            match self.sandboxes.start(&self.place, self.name, &self.tree, Some(setup)).await {
                Err(error @ SandboxError::Outdated(_)) => outdated = Some(error),
                started => return started,
            }
        }
        match outdated {
            Some(error) if !self.can_do_without_setup => Err(error),
            _ => self.sandboxes.start(&self.place, self.name, &self.tree, None).await,
        }
    }

    /// For a site whose work was cut short. What cannot be cleared now goes with the run.
    pub async fn clear(&self) {
        let order = &self.place.order;
        if let Err(error) =
            self.sandboxes.clear(&format!("{}-{}", order.run, self.name), order.environment.as_ref()).await
        {
            tracing::info!(%error, "a site could not be freed");
        }
    }
}

impl Engine {
    pub(super) async fn request_site(
        &self,
        run: &Run,
        prepared: &Prepared,
        sites: &mut Sites,
        name: &'static str,
        purpose: Purpose<'_>,
    ) -> Result<SiteRequest, StepError> {
        let mirror = self.mirror(run, prepared, sites).await?;
        let base = &prepared.base;
        let (head, tree) = match purpose {
            Purpose::Work => (&base.commit, run.checkpoint.as_ref().unwrap_or(&base.tree).clone()),
            Purpose::Format(tree) | Purpose::Examine(tree) | Purpose::ExamineTheBase(tree) => {
                (&base.commit, tree.clone())
            }
            Purpose::Test { commit, tree } => (commit, tree.clone()),
            Purpose::TestTheBase => (&base.commit, base.tree.clone()),
            Purpose::Probe(commit) => (commit, mirror.tree_of(commit)?),
        };
        let holding_for = |tree: &TreeId| -> Result<Vec<Setup>, StepError> {
            run.setups().map(|setup| Ok(self.setup_again(run, prepared, setup)?.holding_for(tree))).collect()
        };
        let first_of = |setup: Option<&forgecrew_crew::Setup>| {
            setup.map(|setup| self.setup_again(run, prepared, setup)).transpose()
        };
        let setups = match purpose {
            Purpose::Work => Vec::from_iter(first_of(run.setups().next())?),
            Purpose::Format(_) => Vec::from_iter(first_of(run.setups().next())?.map(Setup::without_build)),
            Purpose::Examine(_) | Purpose::Test { .. } => {
                holding_for(&mirror.tree_of(&needs(run.candidate.as_ref())?.commit)?)?
            }
            Purpose::ExamineTheBase(_) | Purpose::TestTheBase => {
                Vec::from_iter(first_of(run.base_setup.as_ref().or(run.own_setup.as_ref()))?)
            }
            Purpose::Probe(_) => holding_for(&tree)?,
        };
        // A lost result of `setup` is made again, and replayed, on other trees than the site's.
        for other in setups.iter().flat_map(Setup::trees).filter(|other| **other != tree) {
            self.complete_checkout(run, prepared, &mirror, other).await?;
        }
        let unavailable = self.complete_checkout(run, prepared, &mirror, &tree).await?;
        let mut place = self.place(run, prepared, sites).await?;
        place.order.base = head.clone();
        let can_do_without_setup = prepared.settings.setup.is_empty();
        Ok(SiteRequest {
            sandboxes: self.sandboxes.clone(),
            place,
            name,
            tree,
            setups,
            can_do_without_setup,
            unavailable,
        })
    }

    /// With the registries that the operator grants now. None is for files that come from a fork, whoever approved them.
    pub(super) fn setup_for(&self, run: &Run, prepared: &Prepared, permit: &Permit) -> Result<Setup, StepError> {
        let (start, setup) = (&run.start, Setup::new(permit, &prepared.base.commit, trusted_tree(prepared))?);
        let is_a_forks = start.task.head.as_ref().is_some_and(|head| head.branch.is_none())
            && !start.task.queued
            && !start.repo.is_local();
        let is_on_the_base = matches!(permit.action(), Action::Setup { tree, .. } if *tree == prepared.base.tree);
        let granted =
            self.config.sandbox.registries.iter().filter(|(_, it)| it.is_granted_to(&start.repo, &prepared.name));
        Ok(setup.with(granted.filter(|_| is_on_the_base || !is_a_forks).map(|(name, _)| name.clone()).collect()))
    }

    /// A lost result of `setup` is made again, under the decision that is in the log for that same action.
    pub(super) fn setup_again(
        &self,
        run: &Run,
        prepared: &Prepared,
        done: &forgecrew_crew::Setup,
    ) -> Result<Setup, StepError> {
        match run.policy_context(done.approved_by).map(|context| policy::decide(&done.action, &context)) {
            Some(Decision::Allow { permit, .. }) => self.setup_for(run, prepared, &permit),
            _ => {
                Err(StepError::fatal(Origin::Policy, "The rules no longer allow this run's `setup`. Start a new run."))
            }
        }
    }
}

/// The one on which `setup` may make a result for all runs: the newest of the permanent branch that work starts from.
fn trusted_tree(Prepared { base, trusted, settings, .. }: &Prepared) -> &TreeId {
    let work = settings.branches.work_branch(&trusted.branch);
    if base.reference == format!("refs/heads/{work}") && work != trusted.branch { &base.tree } else { &trusted.tree }
}
