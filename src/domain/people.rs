//! Who takes part in a thread, and what the forge lets them do.

use serde::{Deserialize, Serialize};

use super::ids::AccountId;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Account {
    pub id: AccountId,
    pub login: String,
}

/// Read from the forge at the moment it matters. Each role may do all that the ones before may.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Viewer,
    Developer,
    Maintainer,
    Owner,
}
