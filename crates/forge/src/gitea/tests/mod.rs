//! What is particular to Gitea. The contract that it shares with other forges is in `forge::tests`.

mod deliveries;
mod failures;
mod server;
