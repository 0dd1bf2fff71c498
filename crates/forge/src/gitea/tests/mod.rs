//! What is particular to Gitea. The contract that it shares with other forges is in `crate::tests`.

mod deliveries;
mod failures;
mod server;
