//! Money, in whole micro-dollars, and what tokens cost.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::chat::Usage;

/// An amount in millionths of a US dollar.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Micros(pub u64);

impl Micros {
    /// Reads an amount as a person types it: `2`, `$2.50` or `2,50`. `1,000` is refused, as it could mean two amounts.
    pub fn parse(typed: &str) -> Option<Self> {
        let typed = typed.trim().trim_start_matches('$');
        let has_cents = typed.split_once(',').is_some_and(|(_, cents)| cents.len() <= 2);
        let usd = if has_cents { typed.replace(',', ".").parse() } else { typed.parse() };
        Self::from_usd(usd.ok()?)
    }

    /// Converts dollars. Returns `None` for an amount that is negative, not a number, or above a billion.
    pub fn from_usd(usd: f64) -> Option<Self> {
        if !(0.0..=1e9).contains(&usd) {
            return None;
        }
        Some(Self((usd * 1e6).round() as u64))
    }
}

impl std::ops::Add for Micros {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl fmt::Display for Micros {
    /// Cents, or a hundredth of a cent where cents would show as nothing.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let usd = self.0 as f64 / 1e6;
        f.pad(&match self.0 {
            1..10_000 => format!("${:.4}", usd.max(0.0001)),
            _ => format!("${usd:.2}"),
        })
    }
}

/// What a million tokens of each kind cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Price {
    pub input: Micros,
    pub output: Micros,
    pub cache_read: Micros,
    pub cache_write: Micros,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tier: Option<Tier>,
}

/// The prices that apply to all the tokens of a call whose prompt is longer than `above_tokens`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tier {
    pub above_tokens: u64,
    pub input: Micros,
    pub output: Micros,
    pub cache_read: Micros,
    pub cache_write: Micros,
}

impl Price {
    /// The prices that apply to a call whose prompt has this many tokens.
    pub fn for_a_prompt_of(&self, tokens: u64) -> Self {
        match self.tier.filter(|tier| tokens > tier.above_tokens) {
            Some(Tier { input, output, cache_read, cache_write, .. }) => {
                Self { input, output, cache_read, cache_write, tier: None }
            }
            None => *self,
        }
    }

    /// What a call with this usage costs.
    pub fn of(&self, usage: &Usage) -> Micros {
        let price = self.for_a_prompt_of(usage.prompt_tokens());
        total(&[
            (usage.input, price.input),
            (usage.cache_read, price.cache_read),
            (usage.cache_write, price.cache_write),
            (usage.output, price.output),
        ])
    }

    /// The most that a call of this size can cost.
    pub fn worst_case(&self, input_tokens: u64, output_tokens: u64) -> Micros {
        let price = self.for_a_prompt_of(input_tokens);
        let highest_input_price = price.input.max(price.cache_read).max(price.cache_write);
        total(&[(input_tokens, highest_input_price), (output_tokens, price.output)])
    }

    /// The most output tokens that `amount` is sure to pay for. Returns `None` if the input alone could cost more.
    pub(crate) fn longest_reply_within(&self, input_tokens: u64, amount: Micros) -> Option<u64> {
        let left = amount.0.checked_sub(self.worst_case(input_tokens, 0).0)?;
        let output_price = self.for_a_prompt_of(input_tokens).output.0;
        Some(left.saturating_mul(1_000_000).checked_div(output_price).unwrap_or(u64::MAX))
    }

    /// The prices with the one-hour prompt cache. Anthropic charges twice the input price for writing to it.
    pub(crate) fn with_writes_for_an_hour(self) -> Self {
        let tier = self.tier.map(|tier| Tier { cache_write: tier.cache_write.max(tier.input + tier.input), ..tier });
        Self { cache_write: self.cache_write.max(self.input + self.input), tier, ..self }
    }
}

fn total(parts: &[(u64, Micros)]) -> Micros {
    let sum: u128 = parts.iter().map(|(tokens, price)| u128::from(*tokens) * u128::from(price.0)).sum();
    Micros(u64::try_from(sum.div_ceil(1_000_000)).unwrap_or(u64::MAX))
}
