//! The command line, on repositories on disk. Unless marked, these need nothing but git and a shell.

mod backup;
mod bad_input;
mod catalog;
mod checkouts;
mod crashes;
mod credentials;
mod eval;
pub(crate) mod finding_commands;
mod gates;
mod harness;
pub(crate) mod house;
pub(crate) mod learning;
mod limits;
mod log;
mod long_work;
mod mcp;
mod models;
mod monorepo;
mod network;
mod plan;
mod policy;
mod privacy;
mod receipts;
mod rehearsal;
mod run;
mod search;
mod spend;
mod weak_model;

use crate::support::reply::{Reply, edit, report_done};

fn mend() -> Reply {
    edit("add.sh", "a - b", "a + b")
}

fn quick_fix() -> [Reply; 2] {
    [mend(), report_done()]
}
