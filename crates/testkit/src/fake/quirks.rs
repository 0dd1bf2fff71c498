//! What a real forge does only now and then, or only in some editions and set-ups. A test turns each on.

use std::collections::{HashMap, HashSet};

/// How often the API, and then git, turn a lagging token away.
const REFUSALS_WHILE_LAGGING: u32 = 2;

#[derive(Default)]
pub struct Quirks {
    /// GitHub answers an installation's new token with this status at first.
    pub token_lag: Option<u16>,
    refusals: HashMap<(String, &'static str), u32>,
    /// Changing it voids all ETags, as new tokens do.
    pub etag_salt: u64,
    /// As on Enterprise Server, where the bot may also bypass the rules.
    pub lacks_merge_async: bool,
    /// So many of the next writes "were submitted too quickly".
    pub hasty_writes: u32,
    /// So many of the next lists of an issue's events are still empty.
    pub late_events: u32,
    pub app_belongs_to_an_enterprise: bool,
    /// The first comments of the resolved threads.
    pub resolved_threads: HashSet<u64>,

    pub service_accounts: HashSet<u64>,
    /// Set if GitLab's projects are in a group, to whether the bot is a member of that.
    pub bot_is_in_the_group: Option<bool>,
    /// Members who come through a private group that is invited to that group.
    pub invited_members: HashSet<u64>,
    pub uploads_are_in_object_storage: bool,
    /// An older GitLab's webhook does not say that a note is internal.
    pub hooks_omit_internal: bool,
    /// An older GitLab shows the rules of protected branches only to Maintainers.
    pub hides_branch_rules: bool,
    /// Heads of which GitLab has not made a diff yet.
    pub heads_without_a_diff: HashSet<String>,
    pub forbids_pipeline_variables: bool,
    /// Each new merge request gets a pipeline, a little later.
    pub runs_merge_request_pipelines: bool,
}

impl Quirks {
    /// The status with which that service turns the token away this time, if it does.
    pub fn lag(&mut self, token: &str, service: &'static str) -> Option<u16> {
        let status = self.token_lag?;
        let refusals = self.refusals.entry((token.into(), service)).or_default();
        *refusals += 1;
        (*refusals <= REFUSALS_WHILE_LAGGING).then_some(status)
    }
}
