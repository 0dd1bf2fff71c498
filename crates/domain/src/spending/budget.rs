//! The hard budget: a model can be called only with a `Reservation` of the call's worst-case cost.

use serde::{Deserialize, Serialize};

use crate::chat::Model;
use crate::ids::RunId;
use crate::money::Micros;

/// The percentages of a limit at which people are warned, highest first.
const WARNING_PERCENTAGES: [u8; 2] = [90, 70];

/// A reply that has to be shorter than this would mostly be cut off.
pub const SHORTEST_REPLY_TOKENS: u64 = 4096;

/// The spending that a limit applies to. A call has to fit within every limit whose scope it falls under.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(tag = "of", rename_all = "snake_case")]
pub enum Scope {
    /// One run alone: a fix with its rounds, a question, a review, or a plan's planning.
    Task,
    /// A run together with its children.
    Run,
    /// The agents of one area, such as QA, in one repository.
    Area {
        area: String,
        period: Period,
    },
    Repository {
        period: Period,
    },
    /// The runs of all repositories on one forge whose names start with `group` and a `/`, in any letter case.
    Owner {
        forge: String,
        group: String,
        period: Period,
    },
    Installation {
        period: Period,
    },
}

/// A calendar day or month, in UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Period {
    Day,
    Month,
}

impl Period {
    pub fn name(self) -> &'static str {
        match self {
            Self::Day => "day",
            Self::Month => "month",
        }
    }

    /// Names the period that contains `day`: `YYYY-MM-DD` for a day, and `YYYY-MM` for a month.
    pub fn of(self, day: &str) -> &str {
        match self {
            Self::Day => day,
            Self::Month => day.rsplit_once('-').map_or(day, |(month, _)| month),
        }
    }

    /// Inclusive bounds of the period that contains `day`. They are compared as text, so every month ends on the 31st.
    pub fn days(self, day: &str) -> [String; 2] {
        let period = self.of(day);
        match self {
            Self::Day => [period.to_owned(), period.to_owned()],
            Self::Month => [format!("{period}-01"), format!("{period}-31")],
        }
    }
}

impl Scope {
    /// The scopes that a call in `area` shares with other runs, the narrowest first.
    pub fn shared(area: Option<&str>) -> Vec<Self> {
        let periods = [Period::Day, Period::Month];
        let mut scopes = vec![Self::Run];
        if let Some(area) = area {
            scopes.extend(periods.map(|period| Self::Area { area: area.into(), period }));
        }
        scopes.extend(periods.map(|period| Self::Repository { period }));
        scopes.extend(periods.map(|period| Self::Installation { period }));
        scopes
    }

    /// It spans several repositories, so only the operator can set it or see its amounts.
    pub fn is_the_operators(&self) -> bool {
        matches!(self, Self::Owner { .. } | Self::Installation { .. })
    }

    pub fn period(&self) -> Option<Period> {
        match self {
            Self::Task | Self::Run => None,
            Self::Area { period, .. }
            | Self::Repository { period }
            | Self::Owner { period, .. }
            | Self::Installation { period } => Some(*period),
        }
    }

    /// Names the particular run, day or month that the scope stands for on `day`. It is unique within a repository.
    pub fn key(&self, root: &RunId, day: &str) -> String {
        format!("{}/{}", self.name(), self.period().map_or(root.as_str(), |period| period.of(day)))
    }

    pub fn name(&self) -> String {
        let subject = match self {
            Self::Task => "task",
            Self::Run => "run",
            Self::Area { area, .. } => area,
            Self::Repository { .. } => "repository",
            Self::Owner { .. } => "owner",
            Self::Installation { .. } => "installation",
        };
        match self.period() {
            Some(period) => format!("{subject}-{}", period.name()),
            None => subject.into(),
        }
    }
}

/// The most that may be spent in one scope.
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
    /// The highest of the warning percentages that the spending has reached.
    pub fn warning(&self) -> Option<u8> {
        if self.spent.0 == 0 {
            return None;
        }
        let has_reached =
            |percent: &u8| u128::from(self.spent.0) * 100 >= u128::from(self.limit.0) * u128::from(*percent);
        WARNING_PERCENTAGES.into_iter().find(has_reached)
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
    /// The amount that is held back to pay for the review. It is set only where the call would fit without it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kept_for_the_review: Option<Micros>,
}

/// Limits the model's reply to the longest that `amount` pays for, but never to less than `SHORTEST_REPLY_TOKENS`.
pub fn shortened_to(amount: Micros, model: Model, input_tokens: u64) -> Model {
    let covered = model.price.longest_reply_within(input_tokens, amount).unwrap_or(0);
    model.with_a_reply_of_at_most(covered.max(SHORTEST_REPLY_TOKENS))
}

/// Reserves `input_tokens` at the highest input price, and the longest reply that the model may give.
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
