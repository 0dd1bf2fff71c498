//! `/crew budget`, and the option `budget=`.

use std::collections::BTreeSet;

use forgecrew_crew::Run;
use forgecrew_crew::commands::replies;
use forgecrew_crew::commands::replies::SpendOfAPerson;
use forgecrew_domain::budget::{BudgetUsage, Period, Scope};
use forgecrew_domain::command::BudgetCommand;
use forgecrew_domain::event::RepoEvent;
use forgecrew_domain::follow::Openness;
use forgecrew_domain::ids::RunId;
use forgecrew_domain::ledger::sum_by;
use forgecrew_domain::money::Micros;
use forgecrew_domain::people::Role;
use forgecrew_domain::roles::AREAS;
use forgecrew_domain::run::{Input, Overrides};
use forgecrew_store::{Address, LedgerAccount, LogId, Store};

use crate::engine::StepError;
use crate::engine::inbound::dispatch::context::DispatchContext;
use crate::engine::inbound::dispatch::effects::Effects;
use crate::engine::runtime::budgets::{day_of, today};
use crate::engine::runtime::logs::runs_in;

pub(crate) async fn handle(context: &DispatchContext<'_>, command: &BudgetCommand) -> Result<Effects, StepError> {
    let run = context.current_run().await?;
    match command {
        BudgetCommand::Show => show(context, run.as_ref()).await,
        BudgetCommand::ByPerson => {
            Ok(context.reply(replies::SpendByPerson { people: spend_by_person(context).await? }))
        }
        BudgetCommand::Set { scope, amount } => {
            let pausing = match &run {
                Some(run) => budget_that_pauses(context, run).await?,
                None => None,
            };
            set(context, scope.as_ref().or(pausing.as_ref()).unwrap_or(&Scope::Task), *amount, run.as_ref()).await
        }
    }
}

/// Anyone who may start a run may give it less than it would have. `existing` is the run, unless it is a new one.
pub(crate) async fn refusal_of(
    context: &DispatchContext<'_>,
    wanted: Micros,
    existing: Option<&RunId>,
    role: Role,
) -> Result<Option<Effects>, StepError> {
    let engine = context.engine;
    if role >= Role::Maintainer {
        return Ok(refusal_above_the_maximum(context, &Scope::Task, wanted));
    }
    let mut its_own = None;
    if let Some(id) = existing {
        let run = context.load_run(id).await?;
        its_own = run.overrides.budget.or(run.prepared.map(|prepared| prepared.settings.budget));
    }
    let usual = match its_own {
        Some(budget) => budget,
        None => engine.budgets.of_a_task(engine.repositories.settings_or_defaults(context.repo()).await?.budget)?,
    };
    Ok(if wanted > usual { Some(context.reply(replies::OnlyALowerBudget { usual })) } else { None })
}

fn refusal_above_the_maximum(context: &DispatchContext<'_>, scope: &Scope, wanted: Micros) -> Option<Effects> {
    let most = context.engine.config.maximum(scope).filter(|most| wanted > *most)?;
    Some(context.reply(replies::AboveTheMaximum { scope, most }))
}

/// The budget that has paused a run, or else one of a plan's tasks.
async fn budget_that_pauses(context: &DispatchContext<'_>, run: &Run) -> Result<Option<Scope>, StepError> {
    let paused_child = run.plan().and_then(|plan| plan.children.iter().find(|child| child.news.is_paused));
    Ok(match (run.paused_by(), paused_child) {
        (None, Some(child)) => context.load_run(&child.news.run).await?.paused_by().cloned(),
        (own, _) => own.cloned(),
    })
}

async fn show(context: &DispatchContext<'_>, run: Option<&Run>) -> Result<Effects, StepError> {
    let engine = context.engine;
    let settings = engine.repositories.settings_or_defaults(context.repo()).await?;
    let no_run = RunId::new("");
    let account =
        LedgerAccount { repo: &context.repo().to_string(), root: run.map_or(&no_run, Run::root), day: &today() };
    let mut scopes: Vec<_> = AREAS.into_iter().flat_map(|area| Scope::shared(Some(area))).collect();
    // What the installation spends is the operator's business.
    scopes.retain(|scope| !matches!(scope, Scope::Installation { .. }) && (run.is_some() || *scope != Scope::Run));
    scopes.sort();
    scopes.dedup();

    let of_the_task = run.and_then(|run| {
        Some(BudgetUsage { scope: Scope::Task, limit: run.prepared.as_ref()?.settings.budget, spent: run.spend.spent })
    });
    let usual = if of_the_task.is_none() { Some(engine.budgets.of_a_task(settings.budget)?) } else { None };
    let mut usage = Vec::from_iter(of_the_task);
    for limit in engine.budgets.limits(scopes, &settings.budgets, account).await? {
        let spent = engine.store.balance(&limit.scope, account).await?.spent;
        usage.push(BudgetUsage { scope: limit.scope, limit: limit.amount, spent });
    }
    let yours = spend_by_person(context).await?.into_iter().find(|spend| spend.person == context.login());
    Ok(context.reply(replies::Budgets { usage, yours, usual }))
}

/// In this repository and month, the dearest first.
async fn spend_by_person(context: &DispatchContext<'_>) -> Result<Vec<SpendOfAPerson>, StepError> {
    let day = today();
    let ledger = context.engine.store.spend(Some(context.repo()), &Period::Month.days(&day)).await?;
    let by_day = sum_by(&ledger, |payer| (payer.person.clone(), payer.day.clone()));
    let mut people = Vec::new();
    for (person, month) in sum_by(&ledger, |payer| payer.person.clone()) {
        let today = by_day.get(&(person.clone(), day.clone())).copied().unwrap_or_default();
        people.push(SpendOfAPerson { person, today, month });
    }
    people.sort_by_key(|spend| std::cmp::Reverse(spend.month.cost_micros));
    Ok(people)
}

async fn set(
    context: &DispatchContext<'_>,
    scope: &Scope,
    amount: Micros,
    run: Option<&Run>,
) -> Result<Effects, StepError> {
    if scope.is_the_operators() {
        return Ok(context.reply(replies::BudgetIsTheOperators));
    }
    if let Some(refusal) = refusal_above_the_maximum(context, scope, amount) {
        return Ok(refusal);
    }
    if run.is_none() && scope.period().is_none() {
        return Ok(context.reply(replies::NoRunForABudget));
    }

    let no_run = RunId::new("");
    let root = run.map_or(&no_run, Run::root);
    let mut effects = Effects::default();
    let mut maybe_paused = BTreeSet::from_iter(run.map(|run| run.start.run.clone()));
    if let (Scope::Task, Some(run)) = (scope, run) {
        let overrides = Overrides { budget: Some(amount), ..Overrides::default() };
        effects.mail.push((run.start.run.clone(), Input::Choose { by: context.login(), overrides }));
    } else {
        let key = scope.key(root, &today());
        for entry in context.engine.store.entries(&LogId::repo(context.repo()), i64::MAX).await? {
            if let RepoEvent::BudgetReached { scope: reached, run } = entry.event
                && reached == *scope
                && scope.key(root, &day_of(entry.at)) == key
            {
                maybe_paused.insert(run);
            }
        }
        effects.repo_events.push(RepoEvent::BudgetRaised { key, amount, by: context.login() });
    }

    let mut resumed = 0;
    for id in maybe_paused {
        let run = context.load_run(&id).await?;
        if (*scope != Scope::Run || run.root() == root) && waits_only_for(&context.engine.store, &run, scope).await? {
            effects.mail.push((id, Input::Retry { by: context.login(), overrides: Overrides::default() }));
            resumed += 1;
        }
    }
    Ok(Effects { reply: context.reply(replies::BudgetSet { scope, amount, resumed }).reply, ..effects })
}

/// Whether nothing but this budget holds the run up, and nothing has taken its place.
async fn waits_only_for(store: &Store, run: &Run, scope: &Scope) -> Result<bool, StepError> {
    let start = &run.start;
    if run.paused_by() != Some(scope) || run.openness() != Openness::Open {
        return Ok(false);
    }
    let in_its_thread = runs_in(store, &Address { repo: start.repo.clone(), thread: start.thread }).await?;
    let has_its_plan =
        start.assignment.is_none() || store.run(run.root()).await?.is_some_and(|plan| !plan.status.has_ended());
    Ok(has_its_plan && in_its_thread.holder().is_some_and(|holder| holder.run == start.run))
}
