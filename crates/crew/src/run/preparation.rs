//! What a run needs from its repository's settings, and which commit it starts from.

use forgecrew_domain::branches::BranchPolicy;
use forgecrew_domain::chore::Chore;
use forgecrew_domain::gate::{Gate, GateKind, GateMode};
use forgecrew_domain::money::Micros;
use forgecrew_domain::run::{Base, Head, History, RunKind};
use forgecrew_domain::settings::Settings;

use crate::Run;

/// Says which commit is a run's base.
pub enum BaseSelector {
    DefaultBranch,
    /// The branch that the branch policy has work start from.
    WorkBranch,
    /// The branch that `base=` has named.
    Branch(String),
    /// A pull request's head.
    Head(Head),
    /// The commit at which a pull request left its target branch.
    ForkPoint(Head),
    /// The commit at which a checkout's HEAD left its target, which can be any revision.
    ForkPointOfACheckout(Head),
    Given(Base, History),
    /// A commit that is on no branch, and whose own settings count, for a dry run.
    Draft(Base),
}

impl Run {
    pub fn base_selector(&self) -> BaseSelector {
        // What has stopped it may have been mended on the base since.
        let starts_over = self.lifecycle.was_just_retried && self.fix().is_some() && !self.has_changed_files();
        let has_work = (self.lead().is_some() && !starts_over)
            || self.round().is_some()
            || self.fix().is_some_and(|fix| fix.draft.seed.is_some());
        // Once there is work on a base, a retry keeps that base.
        if let Some(prepared) = &self.prepared
            && has_work
        {
            return BaseSelector::Given(prepared.base.clone(), prepared.history.clone());
        }
        if let Some(stack) = self.stack() {
            if !self.publishes_an_epic() {
                return BaseSelector::Given(stack.top(), History::default());
            }
            let commits = stack.commits.iter().map(|stacked| stacked.commit.clone()).collect();
            return BaseSelector::Given(stack.root.clone(), History { commits, is_cut: false });
        }
        match self.start.task.head.clone() {
            Some(head) if self.start.repo.is_local() => BaseSelector::ForkPointOfACheckout(head),
            Some(head) if self.start.kind == RunKind::Review => BaseSelector::ForkPoint(head),
            Some(head) => BaseSelector::Head(head),
            None => self.base_of_new_work(),
        }
    }

    /// Whether its files differ from those with which it began, or with which its round did.
    pub(crate) fn has_changed_files(&self) -> bool {
        let start =
            self.round().map(|round| &round.start).or(self.prepared.as_ref().map(|prepared| &prepared.base.tree));
        self.candidate().is_some() || self.checkpoint().is_some_and(|tree| Some(tree) != start)
    }

    pub fn base_of_new_work(&self) -> BaseSelector {
        if let Some(branch) = &self.start.task.base_branch {
            BaseSelector::Branch(branch.clone())
        } else if self.start.task.hotfix || self.start.repo.is_local() {
            BaseSelector::DefaultBranch
        } else {
            BaseSelector::WorkBranch
        }
    }

    /// The branch that gathers a plan's work in a repository on disk, for the plan and for its children.
    pub fn trunk(&self) -> Option<&str> {
        let of_its_plan = self.start.assignment.as_ref().and_then(|assignment| assignment.trunk.as_deref());
        of_its_plan.or_else(|| self.plan()?.approved.as_ref()?.trunk.as_deref())
    }

    pub fn calls_models(&self, has_the_installation_a_model: bool) -> bool {
        if self.agents().is_empty() {
            return false;
        }
        let skips_the_review = self.overrides.skip.iter().any(|gate| gate == REVIEW_GATE);
        let has_a_model = self.overrides.model.is_some() || has_the_installation_a_model;
        !self.spec().can_do_without_a_model || (has_a_model && !skips_the_review)
    }

    pub fn runs_commands(&self) -> bool {
        match &self.start.chore {
            Some(chore) => matches!(chore, Chore::StartEnvironment | Chore::Merge(_)),
            None => !self.spec().only_reads,
        }
    }

    /// Those of the repository's gates that judge this run's commit, as strict as they are for it.
    pub fn gates_among(&self, all: Vec<Gate>, branches: BranchPolicy) -> Vec<Gate> {
        let spec = self.spec();
        if !spec.runs_the_gates && !self.judges_a_merge() {
            return Vec::new();
        }
        let has_routes =
            branches == BranchPolicy::Gitflow && self.start.kind == RunKind::Review && !self.start.repo.is_local();
        let all = all.into_iter().map(|gate| if spec.opens_pull_requests { gate.for_the_crew() } else { gate });
        let mut gates: Vec<_> =
            all.filter(|gate| gate.mode != GateMode::Off && (gate.kind != GateKind::Branch || has_routes)).collect();
        if self.start.assignment.as_ref().is_some_and(|it| it.is_an_acceptance() || it.epic.is_some()) {
            let review = gates.iter().position(|gate| gate.kind == GateKind::Review);
            gates.insert(review.unwrap_or(gates.len()), Gate::of_acceptance());
        }
        gates
    }

    /// The budget that a plan gave this task.
    /// Raising the repository's setting lifts it, as the message of a spent budget says.
    pub fn planned_budget(&self, in_the_settings: Option<Micros>) -> Option<Micros> {
        let assignment = self.start.assignment.as_ref()?;
        let planned = assignment.budget?;
        if in_the_settings > assignment.usual_budget { in_the_settings.max(Some(planned)) } else { Some(planned) }
    }

    /// An issue's pictures are fetched once, before the first call to a model that can read them.
    pub fn wants_pictures(&self, settings: &Settings) -> bool {
        let can_see = self.agents().into_iter().any(|agent| settings.model_of(agent).is_some_and(|model| model.vision));
        can_see
            && self.thread.pictures.is_none()
            && self.spend.replies == 0
            && self.start.assignment.is_none()
            && !self.spec().is_retrospective
    }
}

/// The name of the built-in gate in which agents review.
pub const REVIEW_GATE: &str = "review";
