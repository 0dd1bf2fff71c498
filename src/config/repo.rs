//! `.crew/config.toml`, a repository's own settings.

use super::ConfigError;
use super::reader::{self, Value, may_be_secret};
use crate::domain::money::Micros;
use crate::domain::policy::check_rule;
use crate::domain::settings::Rules;

/// For one task.
pub const DEFAULT_BUDGET: Micros = Micros(5_000_000);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RepoConfig {
    pub test: Option<String>,
    /// `None` leaves it to detection; an empty list says that there is nothing to set up.
    pub setup: Option<Vec<String>>,
    pub image: Option<String>,
    pub autopilot: bool,
    pub budget: Option<Micros>,
    pub rules: Rules,
}

impl RepoConfig {
    pub const FILE: &str = ".crew/config.toml";

    /// `place` names the file in messages.
    pub fn parse(text: &str, place: &str) -> Result<Self, ConfigError> {
        reader::document(text, place, |root| {
            let table = root.table(&["test", "setup", "image", "autonomy", "budget_usd", "permissions"])?;
            let autonomy = |value: &Value| value.choice(&[("supervised", false), ("autopilot", true)]);
            Ok(Self {
                test: table.optional("test", Value::text)?,
                setup: table.optional("setup", |value| value.list(Value::text))?,
                image: table.optional("image", Value::image)?,
                autopilot: table.optional("autonomy", autonomy)?.unwrap_or(false),
                budget: table.optional("budget_usd", Value::usd)?,
                rules: table.optional("permissions", rules)?.unwrap_or_default(),
            })
        })
    }
}

fn rules(value: &Value) -> Result<Rules, ConfigError> {
    let table = value.table(&["allow", "ask", "deny"])?;
    let list = |key| table.optional(key, |value| value.list(rule)).map(Option::unwrap_or_default);
    Ok(Rules { allow: list("allow")?, ask: list("ask")?, deny: list("deny")? })
}

fn rule(value: &Value) -> Result<String, ConfigError> {
    let rule = value.text()?;
    check_rule(&rule).map_err(|reason| {
        value.refused(if may_be_secret(&rule) { reason.replace(&format!("{rule:?}"), "here") } else { reason })
    })?;
    Ok(rule)
}
