//! The hard budget: a model can be called only with a `Reservation` of the call's worst-case cost.

use serde::{Deserialize, Serialize};

use super::chat::Model;
use super::ids::RunId;
use super::money::Micros;

/// The percentages of a limit at which people are warned, highest first.
const WARNINGS: [u8; 2] = [90, 70];

/// A reply that has to be shorter than this would mostly be cut off.
pub const SHORTEST_REPLY_TOKENS: u64 = 4096;

/// Whose spend a limit is on. All that a call falls under apply together.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(tag = "of", rename_all = "snake_case")]
pub enum Scope {
    /// One log's: a fix with its rounds, a question, a review, or a plan's planning.
    Task,
    /// A run together with its children.
    Run,
    /// In one repository.
    Area {
        area: String,
        period: Period,
    },
    Repository {
        period: Period,
    },
    Installation {
        period: Period,
    },
}

/// Of the calendar, in UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Period {
    Day,
    Month,
}

impl Period {
    pub fn name(self) -> &'static str {
        if self == Self::Day { "day" } else { "month" }
    }

    /// What the dates of the period around `day` begin with.
    pub fn of(self, day: &str) -> &str {
        if self == Self::Day { day } else { day.rsplit_once('-').map_or(day, |(month, _)| month) }
    }

    /// Dates between which all of its days lie.
    pub fn days(self, day: &str) -> [String; 2] {
        ["-01", "-31"].map(|end| [self.of(day), if self == Self::Day { "" } else { end }].concat())
    }
}

impl Scope {
    /// All that a call in `area` shares with other runs, the narrowest first.
    pub fn shared(area: Option<&str>) -> Vec<Self> {
        let by_period = |scope: &dyn Fn(Period) -> Self| [Period::Day, Period::Month].map(scope);
        let areas = area.into_iter().flat_map(|area| by_period(&|period| Self::Area { area: area.into(), period }));
        let wider =
            [by_period(&|period| Self::Repository { period }), by_period(&|period| Self::Installation { period })];
        [Self::Run].into_iter().chain(areas).chain(wider.concat()).collect()
    }

    pub fn period(&self) -> Option<Period> {
        match self {
            Self::Task | Self::Run => None,
            Self::Area { period, .. } | Self::Repository { period } | Self::Installation { period } => Some(*period),
        }
    }

    /// Names the one run, day or month that it stands for now, within a repository.
    pub fn key(&self, root: &RunId, day: &str) -> String {
        format!("{}/{}", self.name(), self.period().map_or(root.as_str(), |period| period.of(day)))
    }

    pub fn name(&self) -> String {
        let whose = match self {
            Self::Task => "task",
            Self::Run => "run",
            Self::Area { area, .. } => area,
            Self::Repository { .. } => "repository",
            Self::Installation { .. } => "installation",
        };
        self.period().map_or(whose.into(), |period| format!("{whose}-{}", period.name()))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Limit {
    pub scope: Scope,
    pub amount: Micros,
}

/// How much of a limit is gone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BudgetUsage {
    pub scope: Scope,
    pub limit: Micros,
    pub spent: Micros,
}

impl BudgetUsage {
    /// The highest warning that it has reached.
    pub fn warning(&self) -> Option<u8> {
        let has_reached =
            |percent: &u8| u128::from(self.spent.0) * 100 >= u128::from(self.limit.0) * u128::from(*percent);
        WARNINGS.into_iter().find(has_reached).filter(|_| self.spent.0 > 0)
    }

    pub fn left(&self) -> Micros {
        Micros(self.limit.0.saturating_sub(self.spent.0))
    }
}

/// Proof that the task's budget covers one call. Only `reserve` makes one, and the call uses it up.
#[derive(Debug)]
pub struct Reservation {
    amount: Micros,
    input_tokens: u64,
}

impl Reservation {
    pub fn amount(&self) -> Micros {
        self.amount
    }

    pub fn input_tokens(&self) -> u64 {
        self.input_tokens
    }
}

/// The next call could cost more than the budget has left.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shortfall {
    #[serde(flatten)]
    pub usage: BudgetUsage,
    pub needed: Micros,
    /// Set where the call would fit but for this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kept_for_the_review: Option<Micros>,
}

/// The model, with the longest reply that `amount` covers, or else with the shortest that is of any use.
pub fn shortened_to(amount: Micros, model: Model, input_tokens: u64) -> Model {
    let covered = model.price.longest_reply_within(input_tokens, amount).unwrap_or(0);
    model.with_a_reply_of_at_most(covered.max(SHORTEST_REPLY_TOKENS))
}

/// Reserves `input_tokens` at the dearest input price, and the longest reply that the model may give.
pub fn reserve(model: &Model, input_tokens: u64, spent: Micros, budget: Micros) -> Result<Reservation, Shortfall> {
    let needed = model.price.worst_case(input_tokens, model.max_output_tokens);
    let usage = BudgetUsage { scope: Scope::Task, limit: budget, spent };
    if needed <= usage.left() {
        Ok(Reservation { amount: needed, input_tokens })
    } else {
        Err(Shortfall { usage, needed, kept_for_the_review: None })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::money::{Price, Tier};

    #[test]
    fn a_call_is_reserved_only_if_its_worst_case_fits() {
        let check = |spent, budget| {
            let price = Price {
                input: Micros(3_000_000),
                output: Micros(15_000_000),
                cache_read: Micros(300_000),
                cache_write: Micros(4_000_000),
                tier: None,
            };
            let model = Model { price, max_output_tokens: 100, ..Model::default() };
            reserve(&model, 1000, Micros(spent), Micros(budget))
                .map(|it| it.amount())
                .map_err(|it| (it.needed, it.usage.left()))
        };
        let needed = Micros(1000 * 4 + 100 * 15);
        assert_eq!(check(500, 6000), Ok(needed));
        assert_eq!(check(501, 6000), Err((needed, Micros(5499))));
        assert_eq!(check(7000, 6000), Err((needed, Micros(0))));
    }

    #[test]
    fn a_reply_is_shortened_to_what_is_left_at_the_prices_of_its_tier() {
        let [input, output] = [Micros(5_000_000), Micros(50_000_000)];
        let tier = Some(Tier { above_tokens: 1000, input, output, cache_read: input, cache_write: input });
        let price = Price { input: Micros(1_000_000), output: Micros(10_000_000), tier, ..Price::default() };
        for (left, input_tokens, expected) in [
            (9_000_000, 1000, Some(64_000)),
            (101_000, 1000, Some(10_000)),
            (505_005, 1001, Some(10_000)),
            (41_960, 1000, Some(4096)),
            (41_959, 1000, None),
            (0, 1000, None),
        ] {
            let model = shortened_to(
                Micros(left),
                Model { price, max_output_tokens: 64_000, ..Model::default() },
                input_tokens,
            );
            let is_covered = reserve(&model, input_tokens, Micros(0), Micros(left)).is_ok();
            assert_eq!(is_covered.then_some(model.max_output_tokens), expected, "{left} for {input_tokens}");
        }
    }
}
