//! What every agent has, in whichever flow it works: its loop, its context, its tools and its meter.

mod calls;
pub mod compaction;
pub mod context;
mod conversation;
mod events;
pub mod messages;
pub mod meter;
mod models;
mod news;
mod reply;
pub mod results;
pub mod router;
pub mod tools;
pub(crate) mod turns;

pub use self::conversation::{Conversation, Note};
pub use self::events::AgentEvent;
pub use self::meter::{CallPurpose, ModelCall};
pub use self::reply::read as read_reply;
