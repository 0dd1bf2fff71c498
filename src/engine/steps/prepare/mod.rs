//! Reads all that a run needs from its repository, and decides its settings from the repository's, the operator's and
//! what was asked for.

mod base;
mod environment;
pub(crate) mod instructions;
mod memory;
pub(crate) mod models;
pub(super) mod pictures;
mod settings;
mod thread;

use forgecrew_crew::event::LifecycleEvent;
use forgecrew_crew::run::preparation::BaseSelector;
use forgecrew_crew::{Event, Run};
use forgecrew_domain::failure::Origin;
use forgecrew_domain::learning::Memory;
use forgecrew_domain::run::Prepared;
use forgecrew_domain::thread_context::ThreadContext;
use forgecrew_plumbing::blocking;

use self::base::{Location, Snapshot};
use super::Outcome;
use super::plan::stack;
use crate::engine::repositories::branches::NEW_DEFAULT_BRANCH;
use crate::engine::{Engine, StepError};

pub(super) async fn prepare_with_pictures(engine: &Engine, run: &Run) -> Result<Outcome, StepError> {
    let prepared = prepare(engine, run, run.base_selector()).await?;
    let pictures = pictures::fetch(engine, run, &prepared.settings).await?;
    let mut outcome = Outcome::of(LifecycleEvent::Prepared(prepared.into()));
    outcome.events.extend(pictures.map(Event::from));
    Ok(outcome)
}

pub(crate) async fn prepare(engine: &Engine, run: &Run, selector: BaseSelector) -> Result<Prepared, StepError> {
    let repo = &run.start.repo;
    let calls_models = run.calls_models(engine.models.is_configured());
    if calls_models && run.overrides.model.is_none() && !engine.models.is_configured() {
        // This fails with the ways to name a model.
        engine.models.choose(None, &[]).map_err(|error| StepError::fatal(Origin::Infra, error))?;
    }
    let repository = engine.forges.of(repo)?.repository(&repo.id).await?;
    let may_be_empty = run.plan().is_some();
    // A forge may still call a repository empty just after a plan's first commit.
    if repository.empty && !may_be_empty && run.start.assignment.is_none() {
        return Err(base::no_commits(&repository.name));
    }

    let mirror = engine.repositories.mirror(repo).await?;
    stack::restore(engine, run, &mirror).await?;
    let named_branch = run.trunk().unwrap_or(&repository.default_branch);
    let branch = if named_branch.is_empty() { NEW_DEFAULT_BRANCH } else { named_branch }.to_owned();
    let reference =
        if repo.is_local() && run.trunk().is_none() { branch.clone() } else { format!("refs/heads/{branch}") };
    let location = Location {
        mirror: mirror.clone(),
        remote: engine.repositories.remote(repo).await?,
        branch,
        reference,
        may_be_empty,
    };
    let finding = location.clone();
    let (trusted, selector) = blocking(move || finding.trusted_base(&selector).map(|base| (base, selector))).await?;
    let config = engine.repositories.settings_in(repo, &mirror, &trusted.tree).await?;
    let snapshot = blocking(move || location.read(selector, trusted, config)).await?;
    engine.store.remember_language(repo, snapshot.config.language.as_ref()).await?;

    let owner = engine.config.owner_of(&repo.forge, &repository.name);
    let settings = settings::decide(engine, run, &mirror, &snapshot, owner, calls_models).await?;
    let Snapshot { base, trusted, history, files, texts, .. } = snapshot;
    let memory = if calls_models {
        memory::recall(engine, run, &settings, texts.guidance, &trusted.tree).await?
    } else {
        Memory::default()
    };
    let thread =
        if calls_models { thread::read(engine, run, &settings, &files).await? } else { ThreadContext::default() };
    let forge = if run.publishes_an_epic() { engine.config.forges.get(&repo.forge) } else { None };
    Ok(Prepared {
        files_url: forge.map(|forge| forgecrew_forge::files_of(forge, &repository.name)),
        name: repository.name,
        map: forgecrew_crew::agent::context::file_map(&files, settings.narrowest_model()),
        instructions: texts.instructions,
        nested: texts.nested,
        imported: texts.imported,
        // Agents read a skill from their checkout, where someone's pull request could have rewritten it.
        skills: if run.start.task.head.is_some() { Vec::new() } else { texts.skills },
        pull_template: texts.pull_template,
        settings,
        base,
        trusted,
        history,
        memory,
        thread,
    })
}
