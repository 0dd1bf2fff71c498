//! Where a run's commands are executed: its repository's environment, and the workspaces in it.

pub mod checkout;
pub mod environments;
pub mod parked;
pub mod provisioning;
pub mod requests;
mod submodules;
pub mod workspaces;
