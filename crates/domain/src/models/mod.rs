//! What models and agents are, and what is sent to them.

pub mod agent_models;
pub mod arguments;
pub mod catalog;
pub mod chat;
pub mod effort;
pub mod mcp;
pub mod roles;
pub mod tool;
