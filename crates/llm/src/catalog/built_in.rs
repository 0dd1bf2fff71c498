//! The table of vendors' models, which `scripts/renew_prices.py` writes.

use serde::Deserialize;

use forgecrew_config::ServiceKind;
use forgecrew_domain::effort::Effort;
use forgecrew_domain::money::{Micros, Price, Tier};

const TABLE: &str = include_str!("../prices.csv");

/// One line of the table. Prices are in dollars for a million tokens.
#[derive(Debug, Deserialize)]
pub(crate) struct BuiltInModel {
    /// The most tokens that the model takes.
    pub context_tokens: u64,
    /// The most tokens that the model gives.
    pub output_tokens: u64,
    pub vision: bool,
    efforts: Option<String>,
    input: f64,
    output: f64,
    cache_read: f64,
    cache_write: f64,
    tier_above_tokens: Option<u64>,
    tier_input: Option<f64>,
    tier_output: Option<f64>,
    tier_cache_read: Option<f64>,
    tier_cache_write: Option<f64>,
}

impl BuiltInModel {
    /// `factor` is above 1 for a region that charges more.
    pub(crate) fn price(&self, factor: f64) -> Price {
        let micros = |usd: f64| Micros::from_usd(usd * factor).unwrap_or_default();
        let tier = || {
            Some(Tier {
                above_tokens: self.tier_above_tokens?,
                input: micros(self.tier_input?),
                output: micros(self.tier_output?),
                cache_read: micros(self.tier_cache_read?),
                cache_write: micros(self.tier_cache_write?),
            })
        };
        Price {
            input: micros(self.input),
            output: micros(self.output),
            cache_read: micros(self.cache_read),
            cache_write: micros(self.cache_write),
            tier: tier(),
        }
    }

    /// Lists the efforts that the model offers, least first. Gives `None` where that is not known, and an empty list
    /// for a model that has no such setting.
    pub(crate) fn efforts(&self) -> Option<Vec<Effort>> {
        let listed = self.efforts.as_ref()?;
        let offered = Effort::ALL.into_iter().filter(|(name, _)| listed.split(' ').any(|it| it == *name));
        Some(offered.map(|(_, effort)| effort).collect())
    }
}

/// Gives each model's kind of provider, its name and its whole line.
fn lines() -> impl Iterator<Item = (&'static str, &'static str, &'static str)> {
    TABLE.lines().skip(2).filter_map(|line| {
        let mut fields = line.split(',');
        Some((fields.next()?, fields.next()?, line))
    })
}

fn read(line: &str) -> BuiltInModel {
    let header = csv::StringRecord::from_iter(TABLE.lines().nth(1).unwrap_or_default().split(','));
    csv::StringRecord::from_iter(line.split(',')).deserialize(Some(&header)).expect("the table of prices is valid")
}

pub(crate) fn names(kind: ServiceKind) -> impl Iterator<Item = &'static str> {
    lines().filter(move |(vendor, ..)| *vendor == kind.name()).map(|(_, name, _)| name)
}

pub(crate) fn entry(kind: ServiceKind, name: &str) -> Option<BuiltInModel> {
    lines().find(|(vendor, model, _)| *vendor == kind.name() && *model == name).map(|(.., line)| read(line))
}

/// Finds a model of that name at any vendor. Its sizes hold everywhere, but its price may not.
pub(crate) fn namesake(name: &str) -> Option<BuiltInModel> {
    let bare = |name: &str| name.rsplit('/').next().unwrap_or_default().to_ascii_lowercase();
    let wanted = bare(name);
    lines().find(|(_, model, _)| bare(model) == wanted).map(|(.., line)| read(line))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_is_read_and_no_long_prompt_is_cheaper_than_a_short_one() {
        for (vendor, _, line) in lines() {
            assert!(ServiceKind::all().any(|kind| kind.name() == vendor), "{line}");
            let price = read(line).price(1.0);
            assert!(price.input.0 > 0 && price.output.0 > 0, "{line}");
            let long = price.for_a_prompt_of(u64::MAX);
            assert!(long.input >= price.input && long.output >= price.output, "{line}");
            assert!(long.cache_read >= price.cache_read && long.cache_write >= price.cache_write, "{line}");
        }
    }
}
