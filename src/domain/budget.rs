//! The hard budget: a model can be called only with a `Reservation` of the call's worst-case cost.

use super::chat::Model;
use super::money::Micros;

/// Proof that the budget covers one call. Only `reserve` makes one, and the call uses it up.
#[derive(Debug)]
pub struct Reservation {
    amount: Micros,
}

impl Reservation {
    pub fn amount(&self) -> Micros {
        self.amount
    }
}

/// The next call could cost more than the budget has left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shortfall {
    pub needed: Micros,
    pub left: Micros,
}

/// Reserves `input_tokens` at the dearest input price, and the longest reply that the model may give.
pub fn reserve(model: &Model, input_tokens: u64, spent: Micros, budget: Micros) -> Result<Reservation, Shortfall> {
    let needed = model.price.worst_case(input_tokens, model.max_output_tokens);
    let left = Micros(budget.0.saturating_sub(spent.0));
    if needed <= left { Ok(Reservation { amount: needed }) } else { Err(Shortfall { needed, left }) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::money::Price;

    #[test]
    fn a_call_is_reserved_only_if_its_worst_case_fits() {
        let check = |spent, budget| {
            let price = Price {
                input: Micros(3_000_000),
                output: Micros(15_000_000),
                cache_read: Micros(300_000),
                cache_write: Micros(4_000_000),
            };
            let model =
                Model { provider: "p".into(), name: "m".into(), price, context_tokens: 8000, max_output_tokens: 100 };
            reserve(&model, 1000, Micros(spent), Micros(budget)).map(|reservation| reservation.amount())
        };
        let needed = Micros(1000 * 4 + 100 * 15);
        assert_eq!(check(500, 6000), Ok(needed));
        assert_eq!(check(501, 6000), Err(Shortfall { needed, left: Micros(5499) }));
        assert_eq!(check(7000, 6000), Err(Shortfall { needed, left: Micros(0) }));
    }
}
