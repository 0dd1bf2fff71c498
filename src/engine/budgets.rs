//! The budgets that runs share. A call is reserved against all of them in one transaction, under a lock that other workers and
//! replicas wait for.

use std::time::Duration;

use jiff::Timestamp;

use super::journal::Journal;
use super::{Engine, StepError};
use forgecrew_crew::ModelCall;
use forgecrew_domain::budget::{BudgetUsage, Limit, Scope, Shortfall};
use forgecrew_domain::event::Event;
use forgecrew_domain::failure::Origin;
use forgecrew_domain::ledger::{LedgerLine, Payer};
use forgecrew_domain::money::Micros;
use forgecrew_domain::roles;
use forgecrew_domain::run::RunKind;
use forgecrew_store::{LedgerAccount, Release, Result, Tx, TxPriority};

pub enum Cover {
    Covered(Vec<BudgetUsage>),
    /// Calls that are under way hold what it needs, and will mostly cost less.
    Crowded,
    Short(Shortfall),
}

pub fn today() -> String {
    day_of(Timestamp::now())
}

pub fn day_of(moment: Timestamp) -> String {
    moment.strftime("%F").to_string()
}

/// The answer holds until `tx` ends, if that has the lock.
async fn cover(tx: &mut Tx<'_>, limits: Vec<Limit>, of: LedgerAccount<'_>, needed: Micros) -> Result<Cover> {
    let (mut standings, mut is_crowded) = (Vec::new(), false);
    for Limit { scope, amount } in limits {
        let balance = tx.balance(&scope, of).await?;
        let usage = BudgetUsage { scope, limit: amount, spent: balance.spent };
        if needed > usage.left() {
            return Ok(Cover::Short(Shortfall { usage, needed, kept_for_the_review: None }));
        }
        is_crowded |= needed.0 > 0 && needed + balance.held > usage.left();
        standings.push(usage);
    }
    Ok(if is_crowded { Cover::Crowded } else { Cover::Covered(standings) })
}

impl Engine {
    /// Those of `scopes` that have a limit now: a maintainer's, or else the repository's, within the operator's maxima.
    pub(super) async fn limits(
        &self,
        scopes: Vec<Scope>,
        settings: &[Limit],
        of: LedgerAccount<'_>,
    ) -> Result<Vec<Limit>> {
        let raises = self.store.raises(of).await?;
        let limit = |scope: Scope| {
            let raise = raises.get(&scope.key(of.root, of.day)).copied();
            Some(Limit { amount: self.limit(&scope, raise, settings)?, scope })
        };
        Ok(scopes.into_iter().filter_map(limit).collect())
    }

    pub(super) fn limit(&self, scope: &Scope, raise: Option<Micros>, settings: &[Limit]) -> Option<Micros> {
        let most = self.config.maximum(scope);
        let set = raise.or(settings.iter().find(|it| it.scope == *scope).map(|it| it.amount));
        // The repository's own limit already holds for each of its areas.
        let amount = set.or(most.filter(|_| !matches!(scope, Scope::Area { .. })))?;
        Some(amount.min(most.unwrap_or(amount)))
    }

    pub(super) fn within_the_maximum(&self, scope: &Scope, wanted: Micros) -> std::result::Result<Micros, StepError> {
        let Some(most) = self.config.maximum(scope).filter(|most| wanted > *most) else { return Ok(wanted) };
        let setting = match scope.period() {
            None if *scope == Scope::Task => "max_budget_usd".into(),
            None => "max_run_usd".into(),
            Some(period) => format!("max_repository_{}_usd", period.name()),
        };
        let message = format!(
            "A budget of {wanted} is above this installation's `{setting}` of {most}. Ask for less, or lower it in .crew/config.toml."
        );
        Err(StepError::fatal(Origin::Policy, message))
    }

    /// For a call that belongs to no run. If the budgets cover `amount`, it is held once the transaction is committed.
    pub(super) async fn hold(
        &self,
        payer: &Payer,
        scopes: Vec<Scope>,
        settings: &[Limit],
        amount: Micros,
    ) -> Result<Option<Tx<'_>>> {
        let of = LedgerAccount { repo: &payer.repo, root: &payer.root, day: &payer.day };
        let limits = self.limits(scopes, settings, of).await?;
        loop {
            let mut tx = self.store.begin().await?;
            tx.lock_budgets(&payer.repo, true).await?;
            match cover(&mut tx, limits.clone(), of, amount).await? {
                Cover::Covered(_) => {
                    tx.meter(&[LedgerLine::Held(payer.clone(), amount)]).await?;
                    return Ok(Some(tx));
                }
                Cover::Short(_) => return Ok(None),
                Cover::Crowded => drop(tx),
            }
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
    }

    /// Records the call's intent if it is covered, with a shorter reply if need be, and else why it cannot be made.
    pub(super) async fn reserve(&self, journal: &mut Journal<'_>, call: &mut ModelCall) -> Result<Cover> {
        let (run, day) = (&journal.run, today());
        let (forge, repo, root) = (run.start.repo.forge.clone(), run.start.repo.to_string(), run.root().clone());
        let (of, billing) =
            (LedgerAccount { repo: &repo, root: &root, day: &day }, Some(call.billing(run, day.clone())));
        let intent = |call: &ModelCall| Event::ModelRequested {
            agent: call.agent,
            reserved_micros: call.reservation.amount(),
            billing,
        };
        let settings = run.prepared.as_ref().map_or(&[][..], |it| &it.settings.budgets);
        let limits = self.limits(Scope::shared(roles::area(call.agent)), settings, of).await?;
        if limits.is_empty() {
            journal.record(intent(call))?;
            journal.commit(Release::Keep).await?;
            return Ok(Cover::Covered(Vec::new()));
        }

        journal.address(Release::Keep).await?;
        let mut tx = self.store.begin_as(TxPriority::Step).await?;
        tx.lock_budgets(&repo, limits.iter().any(|it| matches!(it.scope, Scope::Installation { .. }))).await?;
        // This settles the run's last call.
        let mut others_have_work = journal.store(&mut tx, Release::Keep).await?;
        let cover = loop {
            match cover(&mut tx, limits.clone(), of, call.reservation.amount()).await? {
                Cover::Short(it) if let Some(shorter) = call.shortened_to(it.usage.left()) => *call = shorter,
                cover => break cover,
            }
        };
        match &cover {
            Cover::Covered(standings) => {
                // A study has no say in its thread, and would use up a warning that is given once.
                let has_a_voice = journal.run.start.kind != RunKind::ThreatModel;
                for (usage, percent) in
                    standings.iter().filter(|_| has_a_voice).filter_map(|it| Some((it.clone(), it.warning()?)))
                {
                    let key = format!("budget:{repo}/{}/{}/{percent}", usage.scope.key(&root, &day), usage.limit.0);
                    if tx.is_new(&forge, &key).await? {
                        journal.record(Event::BudgetWarned { usage, percent })?;
                    }
                }
                journal.record(intent(call))?;
            }
            Cover::Crowded => {}
            Cover::Short(shortfall) => journal.record(call.given_up(shortfall.clone()))?,
        }
        others_have_work |= journal.store(&mut tx, Release::Keep).await?;
        if others_have_work { self.commit(tx).await } else { tx.commit().await }.map(|()| cover)
    }
}
