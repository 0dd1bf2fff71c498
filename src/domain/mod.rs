//! The words of the product as types, and the rules over them. No IO, no async, no clock.

pub mod action;
pub mod budget;
pub mod change;
pub mod chat;
pub mod check;
pub mod command;
pub mod environment;
pub mod event;
pub mod failure;
pub mod gate;
pub mod ids;
pub mod money;
pub mod outgoing;
pub mod people;
pub mod policy;
pub mod run;
pub mod sandbox_kind;
pub mod secrets;
pub mod settings;
pub mod test_report;
pub mod text;
pub mod tool;
pub mod write;
