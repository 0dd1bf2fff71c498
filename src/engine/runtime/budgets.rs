//! The budgets that runs share.
//! A call is reserved against all of them in one transaction, under a lock that other workers and replicas wait for.

use std::sync::Arc;
use std::time::Duration;

use forgecrew_config::{Config, DEFAULT_BUDGET};
use forgecrew_domain::budget::{BudgetUsage, Limit, Scope, Shortfall};
use forgecrew_domain::failure::Origin;
use forgecrew_domain::ledger::{LedgerLine, Payer};
use forgecrew_domain::money::Micros;
use forgecrew_store::{LedgerAccount, Store, StoreError, Tx};
use jiff::Timestamp;

use crate::engine::StepError;

/// Between two tries at a budget that other calls hold for now.
pub(crate) const CONTENTION_PAUSE: Duration = Duration::from_millis(250);

#[derive(Clone)]
pub struct Budgets {
    store: Arc<Store>,
    config: Arc<Config>,
}

pub(crate) enum ReserveOutcome {
    Covered(Vec<BudgetUsage>),
    /// Calls that are under way hold what this one needs, and will mostly cost less.
    Contended,
    Short(Shortfall),
}

pub(crate) fn today() -> String {
    day_of(Timestamp::now())
}

pub(crate) fn day_of(moment: Timestamp) -> String {
    moment.strftime("%F").to_string()
}

/// The answer holds until `tx` ends, if that has the lock.
pub(super) async fn check_limits(
    tx: &mut Tx<'_>,
    limits: &[Limit],
    account: LedgerAccount<'_>,
    needed: Micros,
) -> Result<ReserveOutcome, StoreError> {
    let mut usages = Vec::new();
    let mut is_contended = false;
    for limit in limits {
        let balance = tx.balance(&limit.scope, account).await?;
        let usage = BudgetUsage { scope: limit.scope.clone(), limit: limit.amount, spent: balance.spent };
        if needed > usage.left() {
            return Ok(ReserveOutcome::Short(Shortfall { usage, needed, kept_for_the_review: None }));
        }
        is_contended |= needed > Micros(0) && needed + balance.held > usage.left();
        usages.push(usage);
    }
    Ok(if is_contended { ReserveOutcome::Contended } else { ReserveOutcome::Covered(usages) })
}

impl Budgets {
    pub fn new(store: &Arc<Store>, config: &Arc<Config>) -> Self {
        Self { store: store.clone(), config: config.clone() }
    }

    /// The limits that these scopes have now. A scope may have none.
    pub async fn limits(
        &self,
        scopes: Vec<Scope>,
        in_the_settings: &[Limit],
        account: LedgerAccount<'_>,
    ) -> Result<Vec<Limit>, StoreError> {
        let raises = self.store.raises(account).await?;
        let limit_of = |scope: Scope| {
            let raise = raises.get(&scope.key(account.root, account.day)).copied();
            Some(Limit { amount: self.limit(&scope, raise, in_the_settings)?, scope })
        };
        Ok(scopes.into_iter().filter_map(limit_of).collect())
    }

    /// A maintainer's raise, or else the repository's setting, within the operator's maximum.
    pub fn limit(&self, scope: &Scope, raise: Option<Micros>, in_the_settings: &[Limit]) -> Option<Micros> {
        let maximum = self.config.maximum(scope);
        let chosen = raise.or(in_the_settings.iter().find(|limit| limit.scope == *scope).map(|limit| limit.amount));
        match (chosen, scope) {
            (Some(chosen), _) => Some(chosen.min(maximum.unwrap_or(chosen))),
            // The repository's own limit already holds for each of its areas.
            (None, Scope::Area { .. }) => None,
            (None, _) => maximum,
        }
    }

    pub fn of_a_task(&self, wanted: Option<Micros>) -> Result<Micros, StepError> {
        let usual = self.config.max_budget.map_or(DEFAULT_BUDGET, |maximum| maximum.min(DEFAULT_BUDGET));
        self.within_the_maximum(&Scope::Task, wanted.unwrap_or(usual))
    }

    pub fn within_the_maximum(&self, scope: &Scope, wanted: Micros) -> Result<Micros, StepError> {
        let Some(maximum) = self.config.maximum(scope).filter(|maximum| wanted > *maximum) else { return Ok(wanted) };
        let setting = match (scope, scope.period()) {
            (Scope::Task, _) => "max_budget_usd".into(),
            (_, None) => "max_run_usd".into(),
            (_, Some(period)) => format!("max_repository_{}_usd", period.name()),
        };
        let message = format!(
            "A budget of {wanted} is above this installation's `{setting}` of {maximum}. Ask for less, or lower it in \
             .crew/config.toml."
        );
        Err(StepError::fatal(Origin::Policy, message))
    }

    /// For a call that belongs to no run. If the budgets cover `amount`, it is held once the transaction is committed.
    pub async fn hold(
        &self,
        payer: &Payer,
        scopes: Vec<Scope>,
        in_the_settings: &[Limit],
        amount: Micros,
    ) -> Result<Option<Tx<'_>>, StoreError> {
        let account = LedgerAccount { repo: &payer.repo, root: &payer.root, day: &payer.day };
        let limits = self.limits(scopes, in_the_settings, account).await?;
        loop {
            let mut tx = self.store.begin().await?;
            tx.lock_budgets(&payer.repo, true).await?;
            match check_limits(&mut tx, &limits, account, amount).await? {
                ReserveOutcome::Covered(_) => {
                    tx.meter(&[LedgerLine::Held(payer.clone(), amount)]).await?;
                    return Ok(Some(tx));
                }
                ReserveOutcome::Short(_) => return Ok(None),
                ReserveOutcome::Contended => drop(tx),
            }
            tokio::time::sleep(CONTENTION_PAUSE).await;
        }
    }
}
