//! What a call costs, also where it fails or the provider does not say.

use crate::client::CallOutcome;
use forgecrew_domain::budget::Reservation;
use forgecrew_domain::chat::{Model, ModelError, Reply, Usage};
use forgecrew_domain::money::Micros;

/// How a call ended, and what it cost.
#[derive(Debug)]
pub struct Metered<T = Reply> {
    pub result: Result<T, ModelError>,
    pub usage: Option<Usage>,
    /// What the provider says that it charged. If it says so, this is the cost.
    pub billed: Option<Micros>,
    pub cost: Micros,
}

impl<T> Metered<T> {
    /// Where the provider does not say what was used, the whole reservation counts as spent.
    pub(crate) fn new(
        reservation: Reservation,
        model: &Model,
        result: Result<T, ModelError>,
        usage: Option<Usage>,
    ) -> Self {
        let is_free = result.as_ref().is_err_and(|error| !error.may_be_billed);
        let cost_without_usage = if is_free { Micros(0) } else { reservation.amount() };
        Self { result, usage, billed: None, cost: usage.map_or(cost_without_usage, |usage| model.price.of(&usage)) }
    }
}

impl Metered {
    /// A call that the provider has ended with an error costs what it had done by then.
    pub(crate) fn of(reservation: Reservation, model: &Model, outcome: CallOutcome) -> Self {
        let CallOutcome { result, usage, billed, output_before_the_error } = outcome;
        let input_tokens = reservation.input_tokens();
        let output_before_the_error = output_before_the_error.map(|output| output.min(model.max_output_tokens));
        let mut metered = Self::new(reservation, model, result, usage);
        metered.cost = match (output_before_the_error, usage) {
            (None, _) => billed.unwrap_or(metered.cost),
            (Some(0), _) => Micros(0),
            (Some(output), Some(usage)) => model.price.of(&Usage { output: output.max(usage.output), ..usage }),
            (Some(output), None) => model.price.worst_case(input_tokens, output),
        };
        Self { billed, ..metered }
    }
}
