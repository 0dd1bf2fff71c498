//! Reserves a run's call to a model against the budgets that it shares with other runs.

use forgecrew_crew::agent::ModelCall;
use forgecrew_crew::event::SpendEvent;
use forgecrew_domain::budget::{BudgetUsage, Scope};
use forgecrew_domain::roles;
use forgecrew_store::{LedgerAccount, Release, StoreError, Tx, TxPriority};

use super::budgets::{ReserveOutcome, check_limits, today};
use super::journal::Journal;
use crate::engine::Engine;

/// Commits the call's intent if it is covered, with a shorter reply if need be, and else why it cannot be made.
pub(super) async fn reserve_call(
    engine: &Engine,
    journal: &mut Journal<'_>,
    call: &mut ModelCall,
) -> Result<ReserveOutcome, StoreError> {
    let day = today();
    let repo = journal.run.start.repo.to_string();
    let root = journal.run.root().clone();
    let account = LedgerAccount { repo: &repo, root: &root, day: &day };
    let in_the_settings = journal.run.prepared.as_ref().map_or(&[][..], |prepared| &prepared.settings.budgets);
    let mut scopes = Scope::shared(roles::area(call.agent));
    scopes.extend(in_the_settings.iter().map(|limit| limit.scope.clone()).filter(Scope::is_the_operators));
    let limits = engine.budgets.limits(scopes, in_the_settings, account).await?;
    if limits.is_empty() {
        journal.record(call.intent(&journal.run, day))?;
        journal.commit(Release::Keep).await?;
        return Ok(ReserveOutcome::Covered(Vec::new()));
    }

    journal.add_news_for_others(Release::Keep).await?;
    let mut tx = engine.store.begin_as(TxPriority::Step).await?;
    tx.lock_budgets(&repo, limits.iter().any(|limit| limit.scope.is_the_operators())).await?;
    // This settles the run's last call.
    let mut others_have_work = journal.store(&mut tx, Release::Keep).await?;
    let outcome = loop {
        match check_limits(&mut tx, &limits, account, call.reservation.amount()).await? {
            ReserveOutcome::Short(shortfall) if let Some(shorter) = call.shortened_to(shortfall.usage.left()) => {
                *call = shorter
            }
            outcome => break outcome,
        }
    };
    match &outcome {
        ReserveOutcome::Covered(usages) => {
            record_new_warnings(&mut tx, journal, usages, account).await?;
            journal.record(call.intent(&journal.run, day.clone()))?;
        }
        ReserveOutcome::Contended => {}
        ReserveOutcome::Short(shortfall) => journal.record(call.given_up(shortfall.clone()))?,
    }
    others_have_work |= journal.store(&mut tx, Release::Keep).await?;
    if others_have_work {
        engine.wakeups.commit(tx).await?;
    } else {
        tx.commit().await?;
    }
    Ok(outcome)
}

/// Each warning is given once, by the first run that comes upon it and can say so.
async fn record_new_warnings(
    tx: &mut Tx<'_>,
    journal: &mut Journal<'_>,
    usages: &[BudgetUsage],
    account: LedgerAccount<'_>,
) -> Result<(), StoreError> {
    if !journal.run.spec().speaks_in_its_thread {
        return Ok(());
    }
    for usage in usages {
        let Some(percent) = usage.warning() else { continue };
        let key = format!(
            "budget:{}/{}/{}/{percent}",
            account.repo,
            usage.scope.key(account.root, account.day),
            usage.limit.0
        );
        if tx.is_new(&journal.run.start.repo.forge, &key).await? {
            journal.record(SpendEvent::BudgetWarned { usage: usage.clone(), percent })?;
        }
    }
    Ok(())
}
