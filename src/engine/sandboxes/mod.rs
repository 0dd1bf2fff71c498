//! Where a run's commands are executed: its repository's environment, and the workspaces in it.

pub(crate) mod checkout;
pub(crate) mod environments;
pub(crate) mod parked;
pub(crate) mod provisioning;
pub(crate) mod requests;
mod submodules;
pub(crate) mod workspaces;
