//! The words of the product as types, and the rules over them. No IO, no async, no clock.

pub mod command;
pub mod environment;
pub mod event;
pub mod gate;
pub mod ids;
mod memory;
mod models;
pub mod outgoing;
pub mod people;
pub mod plan;
pub mod policy;
mod repository;
mod runs;
pub mod sandbox_kind;
pub mod secrets;
pub mod settings;
mod spending;
pub mod test_report;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
mod words;

pub use self::memory::{knowledge, learning, terms};
pub use self::models::{agent_models, arguments, catalog, chat, effort, mcp, roles, tool};
pub use self::repository::{
    branches, change, checkout, commit_message, dependencies, instructions, paths, project_commands, projects,
    pull_template, source_language, style, suite_needs, toolchains,
};
pub use self::runs::{action, breaker, check, chore, failure, follow, listening, run, thread_context, write};
pub use self::spending::{budget, ledger, money};
pub use self::words::{ci_log, closing, decoding, language, text};
