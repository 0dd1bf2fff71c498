//! What someone says to the crew in plain words, and the work that an agent may take it to ask for.

use serde::{Deserialize, Serialize};

use crate::follow::Anchor;
use crate::ids::Moment;
use crate::people::Account;
use crate::text::Text;

/// A comment that is no command, and that an agent has to read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlainMessage {
    pub author: Account,
    pub text: Text,
    pub at: Moment,
    /// It mentions the bot or replies to it on a line, so it may not be passed over.
    pub is_addressed: bool,
    /// Set for a comment on a line.
    pub anchor: Option<Anchor>,
}

// All that plain words can start. Nothing here approves, merges or raises anything. A doc comment would reach the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RequestedWork {
    Fix,
    Review,
    Plan,
    Retry,
    Stop,
    Update,
}

/// What an agent has taken a message to ask for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UnderstoodRequest {
    pub message: PlainMessage,
    pub work: RequestedWork,
    /// What is wanted, where the message makes sense only with its thread. It is shown to the writer too.
    pub meaning: Option<Text>,
}
