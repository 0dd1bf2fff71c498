//! Who takes part in a thread, and what the forge lets them do.

use serde::{Deserialize, Serialize};

use super::ids::AccountId;

/// An account on a forge. Its id stays the same when its login is changed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Account {
    pub id: AccountId,
    pub login: String,
}

impl Account {
    /// Whether the login is that of an App on GitHub, or of an access token's user on GitLab.
    pub fn is_named_like_a_bot(&self) -> bool {
        let mut parts = self.login.split('_');
        let is_token = matches!(parts.next(), Some("project" | "group"))
            && parts.next().is_some_and(|id| id.parse::<u64>().is_ok())
            && parts.next().is_some_and(|rest| rest.starts_with("bot"));
        is_token || self.login.ends_with("[bot]")
    }
}

/// What a person may do in a repository. It is read from the forge at the moment it matters.
/// Each role may do all that the ones before it may.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Viewer,
    Developer,
    Maintainer,
    Owner,
}
