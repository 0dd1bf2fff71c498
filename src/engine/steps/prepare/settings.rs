//! Decides a run's settings.

use forgecrew_config::{Detected, OwnerConfig, RepoConfig, SandboxKind};
use forgecrew_crew::Run;
use forgecrew_domain::environment::Mode;
use forgecrew_domain::failure::Origin;
use forgecrew_domain::money::Micros;
use forgecrew_domain::plan::PlanRules;
use forgecrew_domain::roles::Agent;
use forgecrew_domain::settings::Settings;
use forgecrew_domain::text::Text;
use forgecrew_gates::probe::is_source;
use forgecrew_git::Mirror;

use super::base::Snapshot;
use super::{environment, models};
use crate::engine::repositories::signing::commit_key;
use crate::engine::{Engine, StepError};

pub(super) async fn decide(
    engine: &Engine,
    run: &Run,
    mirror: &Mirror,
    snapshot: &Snapshot,
    owner: Option<&OwnerConfig>,
    calls_models: bool,
) -> Result<Settings, StepError> {
    let Snapshot { config, detected, .. } = snapshot;
    let overrides = &run.overrides;
    let (model, agent_models) = if calls_models {
        models::of_the_agents(engine, run, &config.models, owner).await?
    } else {
        Default::default()
    };
    refuse_what_is_beyond_the_operators_limits(engine, config)?;
    if run.spec().opens_pull_requests {
        commit_key(&engine.config)?;
    }

    // What a plan chose for a new repository holds until that has settings of its own.
    let tooling = run.start.assignment.as_ref().and_then(|assignment| assignment.tooling.as_ref());
    let planned_test = tooling.map(|tooling| tooling.test.clone());
    let test = overrides
        .test
        .clone()
        .or(config.test.clone().map(Text::from))
        .or(planned_test)
        .or(detected.test.clone().map(Text::from));
    // `--test` takes the place of all other test commands, and their reports say nothing of it.
    let projects = if overrides.test.is_some() { Vec::new() } else { config.projects_with(detected) };
    let is_detected = test.as_deref() == detected.test.as_deref();
    let test_report = if overrides.test.is_some() { Vec::new() } else { config.test_report.clone() };
    let may_search_for_commands = may_search_for_commands(run, snapshot);
    let has_tests = test.is_some() || projects.iter().any(|project| project.test.is_some());
    if run.spec().opens_pull_requests && !has_tests && !may_search_for_commands {
        return Err(no_test_command(run, detected));
    }

    let (setup, build) = setup_and_build(run, snapshot);
    let chosen = environment::choose(engine, run, mirror, snapshot).await?;
    let branches = config.branches.unwrap_or_default();
    let gates = config.gates_with(detected);
    if let Some(name) = overrides.skip.iter().find(|name| gates.iter().all(|gate| gate.name != **name)) {
        return Err(StepError::in_the_code(format!(
            "There is no gate `{name}` to skip. `forgecrew gate --list` shows them."
        )));
    }
    Ok(Settings {
        plan: if run.plan().is_some() { rules_of_a_plan(engine, run, config).await? } else { PlanRules::default() },
        budget: within_the_owners_maximum(budget_of(engine, run, config)?, owner),
        budgets: [&config.budgets[..], owner.map_or(&[], |owner| &owner.budgets)].concat(),
        learning: config.learning.clone(),
        autopilot: overrides.autopilot_in_the_thread.unwrap_or(overrides.autopilot || config.autopilot),
        setup,
        build,
        formatters: config.formatters_with(detected),
        style: config.style.clone(),
        environment: chosen.environment,
        confinement: chosen.confinement,
        source: chosen.source,
        rules: config.rules.clone(),
        gates: run.gates_among(gates, branches),
        pulls: config.pulls.clone(),
        receipts: config.receipts,
        limits: engine.config.limits.clone(),
        mcp: if calls_models { models::mcp_tools(&engine.config, run).await? } else { Vec::new() },
        language: config.language.clone(),
        tested_languages: if is_detected { detected.languages.clone() } else { Vec::new() },
        has_detected_tests: is_detected && config.test.is_none() && config.projects().is_empty(),
        test,
        projects,
        test_report,
        may_search_for_commands,
        branches,
        model,
        agent_models,
    })
}

fn setup_and_build(run: &Run, Snapshot { config, detected, .. }: &Snapshot) -> (Vec<Text>, Vec<Text>) {
    if let Some(installation) = run.stack().and_then(|stack| stack.installation()) {
        return (installation.commands.clone(), installation.build.clone());
    }
    let tooling = run.start.assignment.as_ref().and_then(|assignment| assignment.tooling.as_ref());
    (
        config.setup_with(tooling.map(|tooling| tooling.setup.clone()), detected),
        config.build_with(tooling.is_some(), detected),
    )
}

/// The commands that are found count for the whole repository, so they are looked for only on one of its own branches.
fn may_search_for_commands(run: &Run, Snapshot { config, detected, files, .. }: &Snapshot) -> bool {
    let has_code = files.iter().any(|path| is_source(path));
    let is_on_its_own_branch = run.start.task.head.is_none() && run.start.assignment.is_none() && run.pull().is_none();
    let has_a_person_chosen = !config.names_no_commands() || run.overrides.test.is_some();
    run.agents().contains(&Agent::SetupEngineer)
        && has_code
        && is_on_its_own_branch
        && !has_a_person_chosen
        && detected.broken_manifest.is_none()
}

fn refuse_what_is_beyond_the_operators_limits(engine: &Engine, config: &RepoConfig) -> Result<(), StepError> {
    for limit in &config.budgets {
        engine.budgets.within_the_maximum(&limit.scope, limit.amount)?;
    }
    let longest = engine.config.limits.command_seconds;
    let Some(project) = config.projects().into_iter().find(|project| project.seconds > Some(longest)) else {
        return Ok(());
    };
    let message = format!(
        "In `{}`, `timeout_seconds` of the project `{}` is above this installation's {longest}. Ask for less, or have \
         the operator raise `command_seconds` under `[limits]`.",
        RepoConfig::FILE,
        project.name
    );
    Err(StepError::fatal(Origin::Policy, message))
}

fn no_test_command(run: &Run, detected: &Detected) -> StepError {
    let cause = detected.broken_manifest.as_ref().map(|fault| format!("{fault}. ")).unwrap_or_default();
    let remedy = if run.start.repo.is_local() { "Give one with `--test`, or set" } else { "Set" };
    let file = RepoConfig::FILE;
    StepError::in_the_code(format!(
        "{cause}No test command was found, and `crew/qa` cannot pass without tests. {remedy} `test` in `{file}`."
    ))
}

fn budget_of(engine: &Engine, run: &Run, config: &RepoConfig) -> Result<Micros, StepError> {
    let of_a_retrospective = match run.agents().first() {
        Some(Agent::Psychologist) => Some(config.learning.psychologist),
        Some(Agent::Anamnesis) => Some(config.learning.anamnesis),
        _ => None,
    };
    let of_a_retrospective = of_a_retrospective.map(|budget| budget.min(engine.config.max_budget.unwrap_or(budget)));
    engine
        .budgets
        .of_a_task(run.overrides.budget.or(of_a_retrospective).or(run.planned_budget(config.budget)).or(config.budget))
}

fn within_the_owners_maximum(budget: Micros, owner: Option<&OwnerConfig>) -> Micros {
    owner.and_then(|owner| owner.max_budget).map_or(budget, |maximum| maximum.min(budget))
}

async fn rules_of_a_plan(engine: &Engine, run: &Run, config: &RepoConfig) -> Result<PlanRules, StepError> {
    let operator = &engine.config.sandbox;
    let mode = engine.environments.mode(&engine.environments.state(&run.start.repo).await?, Some(run));
    let has_containers = matches!(mode, Mode::Container | Mode::Mounted)
        || run.overrides.sandbox.unwrap_or(operator.kind) == SandboxKind::Docker
        || operator.image.is_some();
    Ok(PlanRules {
        promotes_by_itself: config.promotes_stories,
        delivers_by_epic: !config.delivers_by_task,
        most: operator.most,
        max_budget: engine.config.max_budget,
        usual_budget: config.budget,
        has_containers,
        compares_by_meaning: engine.config.search.model.is_some(),
    })
}
