//! Decides a run's settings, from its repository's, the operator's and what was asked for.

use super::footing::{CONFIG_FILE, Footing, Found, config_in, no_commits, read};
use super::git::NEW_DEFAULT_BRANCH;
use super::instructions::Texts;
use super::{Engine, StepError, blocking};
use forgecrew_config::{DEFAULT_BUDGET, RepoConfig};
use forgecrew_crew::Run;
use forgecrew_domain::branches::BranchPolicy;
use forgecrew_domain::budget::Scope;
use forgecrew_domain::chore::Chore;
use forgecrew_domain::environment::{self, Confinement, Source};
use forgecrew_domain::event::Event;
use forgecrew_domain::failure::Origin;
use forgecrew_domain::gate::{Gate, GateKind, GateMode};
use forgecrew_domain::ids::RepoKey;
use forgecrew_domain::money::Micros;
use forgecrew_domain::plan::PlanRules;
use forgecrew_domain::run::{Overrides, Prepared, RunKind};
use forgecrew_domain::sandbox_kind::SandboxKind;
use forgecrew_domain::settings::Settings;
use forgecrew_domain::text::Text;
use forgecrew_sandbox::Wanted;

impl Engine {
    pub async fn prepare(&self, run: &Run) -> Result<Event, StepError> {
        Ok(Event::Prepared(self.prepare_on(run, None).await?.into()))
    }

    pub(super) async fn prepare_on(&self, run: &Run, given: Option<Footing>) -> Result<Prepared, StepError> {
        let (start, overrides) = (&run.start, &run.overrides);
        let wants_agents = !overrides.skip.iter().any(|gate| gate == "review")
            && (overrides.model.is_some() || self.models.is_configured());
        let has_agents =
            start.kind.only_reads() || start.kind == RunKind::Fix || (start.kind == RunKind::Review && wants_agents);
        if has_agents && overrides.model.is_none() && !self.models.is_configured() {
            self.models.choose(None, &[]).map_err(|error| StepError::fatal(Origin::Infra, error))?;
        }
        let forge = self.forge(&start.repo)?;
        let repository = forge.repository(&start.repo.id).await?;
        let assignment = start.assignment.as_deref();
        let trunk = assignment.and_then(|it| it.trunk.clone()).or_else(|| run.plan.approved.as_ref()?.trunk.clone());
        // A forge may still call it empty just after a plan's first commit.
        if repository.empty && !run.has_desks() && assignment.is_none() {
            return Err(no_commits(&repository.name));
        }
        let (mirror, remote) = (self.open_mirror(&start.repo).await?, forge.remote(&start.repo.id).await?);
        let is_on_head = start.repo.is_local() && trunk.is_none();
        let branch = trunk
            .or(Some(repository.default_branch).filter(|name| !name.is_empty()))
            .unwrap_or(NEW_DEFAULT_BRANCH.into());
        let default = if is_on_head { branch.clone() } else { format!("refs/heads/{branch}") };
        let from = given.unwrap_or(match (&run.prepared, start.task.head.clone()) {
            (Some(old), _) if run.lead.is_some() || run.seed.is_some() || run.follow.round.is_some() => {
                Footing::Given(old.base.clone(), old.history.clone())
            }
            (_, Some(head)) if start.repo.is_local() => Footing::Checkout(head),
            (_, Some(head)) if start.kind == RunKind::Review => Footing::Before(head),
            (_, Some(head)) => Footing::Head(head),
            (_, None) if start.task.hotfix || start.repo.is_local() => Footing::DefaultBranch,
            (_, None) => Footing::WorkBranch,
        });
        let may_be_empty = run.has_desks();
        let source = mirror.clone();
        let found = blocking(move || read(&source, &remote, branch, default, from, may_be_empty)).await?;

        let Found { base, trusted, history, files, config, detected, devcontainer, dockerfile, texts } = found;
        let Texts { instructions, nested, guidance, pull_template } = texts;
        self.store.remember_language(&start.repo, config.language.as_ref()).await?;
        let (model, agent_models) =
            if has_agents { self.agent_models(run, &config.models).await? } else { Default::default() };
        for limit in &config.budgets {
            self.within_the_maximum(&limit.scope, limit.amount)?;
        }
        // What a plan chose for a new repository holds until that has settings of its own.
        let tooling = assignment.and_then(|it| it.tooling.clone());
        let (planned_test, planned_setup) = tooling.clone().map(|it| (it.test, it.setup)).unzip();
        let build = config.build_with(planned_setup.is_some(), &detected);
        let (setup, formatters, gates) = (
            config.setup_with(planned_setup, &detected),
            config.formatters_with(&detected),
            config.gates_with(&detected),
        );
        // `--test` takes the place of all other test commands.
        let projects = if overrides.test.is_some() { Vec::new() } else { config.projects() };
        self.check_time_limits(&config)?;
        if start.kind == RunKind::Fix {
            self.commit_key()?;
        }
        let test =
            overrides.test.clone().or(config.test.map(Text::from)).or(planned_test).or(detected.test.map(Text::from));
        let runs_commands = matches!(start.chore, Some(Chore::StartEnvironment | Chore::Merge(_)));
        let (environment, source, confinement) = match start.kind {
            kind if kind.only_reads() || (kind == RunKind::Chore && !runs_commands) => {
                (None, Source::Machine, Confinement::default())
            }
            RunKind::Fix if test.is_none() && projects.iter().all(|it| it.test.is_none()) => {
                let flag = if start.repo.is_local() { "Give one with `--test`, or set" } else { "Set" };
                let message = format!(
                    "No test command was found, and `crew/qa` cannot pass without tests. {flag} `test` in `{CONFIG_FILE}`."
                );
                return Err(StepError::fatal(Origin::Code, message));
            }
            _ => {
                let (environment_state, operator) = (self.environment_state(&start.repo).await?, &self.config.sandbox);
                let confinement = config
                    .environment
                    .confinement(operator)
                    .map_err(|error| StepError::fatal(Origin::Policy, error))?;
                let approved = environment_state.approved.clone().map(|(image, by)| (image, Source::Approved { by }));
                let by = assignment.and_then(|it| it.approver.as_ref()).map(|it| it.login.clone());
                let elected = tooling.and_then(|it| it.image).map(|image| (image, Source::Approved { by }));
                let fallback = elected.or(approved).or(detected.image.map(|image| (image, Source::Proposed)));
                let wanted = Wanted { image: config.image, devcontainer, fallback, environment: config.environment };
                let (mode, kind) =
                    (self.mode(&environment_state, Some(run)), overrides.sandbox.unwrap_or(operator.kind));
                if mode == environment::Mode::Runner && start.repo.is_local() {
                    let message = "Runners serve repositories on a forge. For one on disk, choose another `--sandbox`.";
                    return Err(StepError::fatal(Origin::Infra, message));
                }
                let files = (&mirror, start.repo.segment(), &trusted.tree);
                let chosen = self.sandboxes.choose_for((mode, kind), wanted, confinement, dockerfile, files).await?;
                (Some(chosen.environment), chosen.source, chosen.confinement)
            }
        };
        let gated_as = if run.judges_a_merge() { RunKind::Review } else { start.kind };
        let (branches, mut gates) = (config.branches.unwrap_or_default(), gates_for(gated_as, gates, overrides)?);
        let has_routes = branches == BranchPolicy::Gitflow && start.kind == RunKind::Review && !start.repo.is_local();
        gates.retain(|gate| gate.kind != GateKind::Branch || has_routes);
        // Raising the setting lifts what a plan allowed, as the message of a spent budget says.
        let raised = config.budget.filter(|now| assignment.is_some_and(|it| Some(*now) > it.usual_budget));
        let planned = assignment.and_then(|it| it.budget).map(|it| it.max(raised.unwrap_or(it)));
        let plan = match run.has_desks() {
            true => PlanRules { usual_budget: config.budget, ..self.plan_rules(run, config.promotes_stories).await? },
            false => PlanRules::default(),
        };
        let own = match start.kind {
            RunKind::Reflect => Some(config.learning.psychologist),
            RunKind::Learn => Some(config.learning.anamnesis),
            _ => None,
        };
        let own = own.map(|own| own.min(self.config.max_budget.unwrap_or(own)));
        let settings = Settings {
            budget: self.budget(overrides.budget.or(own).or(planned).or(config.budget))?,
            learning: config.learning,
            autopilot: overrides.autopilot || config.autopilot,
            test,
            projects,
            // It is what `test` writes, and says nothing of another command.
            test_report: if overrides.test.is_some() { Vec::new() } else { config.test_report },
            setup,
            build,
            formatters,
            style: config.style,
            environment,
            confinement,
            source,
            rules: config.rules,
            gates,
            branches,
            pulls: config.pulls,
            plan,
            receipts: config.receipts,
            limits: self.config.limits.clone(),
            model,
            agent_models,
            budgets: config.budgets,
            mcp: if has_agents { self.mcp_tools(run).await? } else { Vec::new() },
            language: config.language,
        };
        let map = forgecrew_crew::map(&files, settings.narrowest_model());
        let memory =
            if has_agents { self.remember(run, &settings, guidance, &trusted.tree).await? } else { Default::default() };
        Ok(Prepared {
            name: repository.name,
            settings,
            base,
            trusted,
            history,
            instructions,
            nested,
            pull_template,
            map,
            memory,
        })
    }

    fn check_time_limits(&self, config: &RepoConfig) -> Result<(), StepError> {
        let most = self.config.limits.command_seconds;
        let Some(project) = config.projects().into_iter().find(|it| it.seconds > Some(most)) else { return Ok(()) };
        let message = format!(
            "In `{CONFIG_FILE}`, `timeout_seconds` of the project `{}` is above this installation's {most}. Ask for less, or have \
             the operator raise `command_seconds` under `[limits]`.",
            project.name
        );
        Err(StepError::fatal(Origin::Policy, message))
    }

    async fn plan_rules(&self, run: &Run, promotes_by_itself: bool) -> Result<PlanRules, StepError> {
        let (operator, mode) =
            (&self.config.sandbox, self.mode(&self.environment_state(&run.start.repo).await?, Some(run)));
        let has_containers = matches!(mode, environment::Mode::Container | environment::Mode::Mounted)
            || run.overrides.sandbox.unwrap_or(operator.kind) == SandboxKind::Docker
            || operator.image.is_some();
        let (most, max_budget) = (operator.most, self.config.max_budget);
        Ok(PlanRules { promotes_by_itself, most, max_budget, usual_budget: None, has_containers })
    }

    /// A repository's settings as its default branch has them now, and that branch's name.
    pub(super) async fn settings_of(&self, repo: &RepoKey) -> Result<(RepoConfig, String), StepError> {
        let forge = self.forge(repo)?;
        let branch = forge.repository(&repo.id).await?.default_branch;
        let reference = format!("refs/heads/{branch}");
        let (mirror, remote) = (self.open_mirror(repo).await?, forge.remote(&repo.id).await?);
        let settings =
            blocking(move || config_in(&mirror, &mirror.tree_of(&mirror.fetch(&remote, &reference)?)?)).await?;
        self.store.remember_language(repo, settings.language.as_ref()).await?;
        Ok((settings, branch))
    }

    /// The same where it may have no commits yet.
    pub(super) async fn settings_or_defaults(&self, repo: &RepoKey) -> Result<RepoConfig, StepError> {
        match self.forge(repo)?.repository(&repo.id).await?.empty {
            true => Ok(RepoConfig::default()),
            false => Ok(self.settings_of(repo).await?.0),
        }
    }

    /// A task's.
    pub(super) fn budget(&self, wanted: Option<Micros>) -> Result<Micros, StepError> {
        let usual = self.config.max_budget.map_or(DEFAULT_BUDGET, |most| most.min(DEFAULT_BUDGET));
        self.within_the_maximum(&Scope::Task, wanted.unwrap_or(usual))
    }
}

fn gates_for(kind: RunKind, all: Vec<Gate>, overrides: &Overrides) -> Result<Vec<Gate>, StepError> {
    if let Some(name) = overrides.skip.iter().find(|name| all.iter().all(|gate| gate.name != **name)) {
        let message = format!("There is no gate `{name}` to skip. `forgecrew gate --list` shows them.");
        return Err(StepError::fatal(Origin::Code, message));
    }
    let all = all.into_iter().map(|gate| if kind == RunKind::Fix { gate.for_the_crew() } else { gate });
    Ok(all.filter(|gate| gate.mode != GateMode::Off && matches!(kind, RunKind::Fix | RunKind::Review)).collect())
}
