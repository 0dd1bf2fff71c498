//! Which models agents use and what may be spent: `[agents]`, `[areas]` and `[budgets]`, in either file.

use super::ConfigError;
use super::reader::{Table, Value};
use forgecrew_domain::agent_models::Preferences;
use forgecrew_domain::budget::{Limit, Period, Scope};
use forgecrew_domain::effort::Effort;
use forgecrew_domain::money::Micros;
use forgecrew_domain::roles::{AREAS, ROLES};

const PERIODS: [(&str, Period); 2] = [("day_usd", Period::Day), ("month_usd", Period::Month)];

pub(crate) fn model_name(value: &Value) -> Result<String, ConfigError> {
    let model = value.text()?;
    if model.contains("://") {
        return Err(value.error("must be a model's name, and no address"));
    }
    match model.split_once('/') {
        Some((provider, name)) if !provider.is_empty() && !name.is_empty() => Ok(model),
        _ => Err(value.error("must have the form PROVIDER/NAME, such as local/coder")),
    }
}

/// Gives the table of each of `names` under `key` to `read`.
fn for_each_table(
    file: &Table,
    key: &str,
    names: &[&'static str],
    mut read: impl FnMut(&'static str, &Value) -> Result<(), ConfigError>,
) -> Result<(), ConfigError> {
    let Some(all) = file.optional(key, |all| all.table(names))? else { return Ok(()) };
    for name in names {
        all.optional(name, |value| read(name, value))?;
    }
    Ok(())
}

/// Reads the models and efforts that a file names. `area_keys` are the keys that an area may have in this file.
pub(crate) fn preferences(file: &Table, area_keys: &[&str]) -> Result<Preferences, ConfigError> {
    let effort = |table: &Table| table.optional("effort", |value| value.choice(&Effort::ALL));
    let mut all = Preferences { model: file.optional("model", model_name)?, ..Preferences::default() };
    all.efforts.of_all = effort(file)?;
    for_each_table(file, "agents", &ROLES.iter().map(|role| role.name).collect::<Vec<_>>(), |name, value| {
        let table = value.table(&["model", "effort"])?;
        all.agents.extend(table.optional("model", model_name)?.map(|model| (name, model)));
        all.efforts.agents.extend(effort(&table)?.map(|effort| (name, effort)));
        Ok(())
    })?;
    for_each_table(file, "areas", &AREAS, |name, value| {
        let table = value.table(area_keys)?;
        all.areas.extend(table.optional("model", model_name)?.map(|model| (name, model)));
        all.efforts.areas.extend(effort(&table)?.map(|effort| (name, effort)));
        Ok(())
    })?;
    Ok(all)
}

pub(crate) const AREA_KEYS: [&str; 4] = ["model", "effort", "day_usd", "month_usd"];

pub(crate) fn by_period(
    table: &Table,
    prefix: &str,
    scope: impl Fn(Period) -> Scope,
) -> Result<Vec<Limit>, ConfigError> {
    let limits = PERIODS.map(|(key, period)| limit(table, &format!("{prefix}{key}"), scope(period)));
    limits.into_iter().filter_map(Result::transpose).collect()
}

fn limit(table: &Table, key: &str, scope: Scope) -> Result<Option<Limit>, ConfigError> {
    Ok(table.optional(key, Value::usd)?.map(|amount| Limit { scope, amount }))
}

/// Reads a repository's limits on the spending that its runs share.
pub(crate) fn of_a_repository(file: &Table) -> Result<Vec<Limit>, ConfigError> {
    let mut limits = Vec::new();
    if let Some(table) = file.optional("budgets", |value| value.table(&["run_usd", "day_usd", "month_usd"]))? {
        limits.extend(limit(&table, "run_usd", Scope::Run)?);
        limits.extend(by_period(&table, "", |period| Scope::Repository { period })?);
    }
    for_each_table(file, "areas", &AREAS, |area, value| {
        limits.extend(by_period(&value.table(&AREA_KEYS)?, "", |period| Scope::Area { area: area.into(), period })?);
        Ok(())
    })?;
    Ok(limits)
}

/// The installation's own limits, and the most that each run and each repository may have.
pub(crate) fn maxima(file: &Table) -> Result<Vec<Limit>, ConfigError> {
    let keys = ["day_usd", "month_usd", "max_run_usd", "max_repository_day_usd", "max_repository_month_usd"];
    let Some(table) = file.optional("budgets", |value| value.table(&keys))? else { return Ok(Vec::new()) };
    let mut limits = Vec::from_iter(limit(&table, "max_run_usd", Scope::Run)?);
    limits.extend(by_period(&table, "max_repository_", |period| Scope::Repository { period })?);
    limits.extend(by_period(&table, "", |period| Scope::Installation { period })?);
    Ok(limits)
}

impl super::Config {
    /// The limit in this scope that no repository and no maintainer can go above.
    pub fn maximum(&self, scope: &Scope) -> Option<Micros> {
        match scope {
            Scope::Task => self.max_budget,
            Scope::Area { period, .. } => self.maximum(&Scope::Repository { period: *period }),
            _ => self.maxima.iter().find(|limit| limit.scope == *scope).map(|limit| limit.amount),
        }
    }
}
