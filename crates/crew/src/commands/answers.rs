//! Finds the card that an approval or a denial is meant for.

use forgecrew_domain::ids::{ActionId, RunId};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WaitingCard {
    pub run: RunId,
    pub id: ActionId,
    /// The card was posted in the thread in which the answer was given.
    pub is_here: bool,
}

/// The cards that an answer may mean. Those in its own thread come before any other, and an id picks one of them.
pub fn cards_meant(mut cards: Vec<WaitingCard>, named: Option<ActionId>) -> Vec<WaitingCard> {
    if cards.iter().any(|card| card.is_here) {
        cards.retain(|card| card.is_here);
    }
    if cards.iter().any(|card| Some(card.id) == named) {
        cards.retain(|card| Some(card.id) == named);
    }
    cards
}
