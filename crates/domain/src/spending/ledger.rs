//! What the meter records of each call, and the lines that this makes in the ledger of spend.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::chat::Usage;
use crate::ids::RunId;
use crate::money::{Micros, Price};

/// A call as it stood when it was reserved.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BillingInfo {
    /// `provider/name`.
    pub model: String,
    pub price: Price,
    /// `YYYY-MM-DD`, in UTC.
    pub day: String,
    /// Who asked for the work.
    pub person: String,
    /// It is the router's, on the agent's behalf.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub routes: bool,
}

/// Whose spend a call is. What does not apply is empty.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Payer {
    pub run: RunId,
    /// Its plan, or else the run itself.
    pub root: RunId,
    /// `forge:id`, and the repository's name at the time.
    pub repo: String,
    pub name: String,
    pub agent: String,
    pub area: String,
    pub model: String,
    pub person: String,
    pub day: String,
}

/// How a call ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Charge {
    pub cost: Micros,
    pub usage: Option<Usage>,
    /// What the provider charged beyond the reservation.
    pub overrun: Micros,
}

impl Charge {
    pub fn new(reserved: Micros, cost: Micros, usage: Option<Usage>) -> Self {
        Self { cost, usage, overrun: Micros(cost.0.saturating_sub(reserved.0)) }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LedgerLine {
    /// A run has one call in flight at most, and its next line settles that.
    Held(Payer, Micros),
    Settled(Payer, Charge),
}

/// What some calls add up to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Sum {
    pub calls: u64,
    pub input_tokens: u64,
    pub cache_read_tokens: u64,
    pub cache_write_tokens: u64,
    pub output_tokens: u64,
    pub reasoning_tokens: u64,
    pub cost_micros: Micros,
    pub overrun_micros: Micros,
    /// For calls that have not ended.
    pub reserved_micros: Micros,
}

impl AddAssign for Sum {
    fn add_assign(&mut self, other: Self) {
        self.calls += other.calls;
        self.input_tokens += other.input_tokens;
        self.cache_read_tokens += other.cache_read_tokens;
        self.cache_write_tokens += other.cache_write_tokens;
        self.output_tokens += other.output_tokens;
        self.reasoning_tokens += other.reasoning_tokens;
        self.cost_micros = self.cost_micros + other.cost_micros;
        self.overrun_micros = self.overrun_micros + other.overrun_micros;
        self.reserved_micros = self.reserved_micros + other.reserved_micros;
    }
}

pub fn sum_by<K: Ord>(ledger: &[(Payer, Sum)], key: impl Fn(&Payer) -> K) -> BTreeMap<K, Sum> {
    let mut sums = BTreeMap::<K, Sum>::new();
    ledger.iter().for_each(|(payer, sum)| *sums.entry(key(payer)).or_default() += *sum);
    sums
}
