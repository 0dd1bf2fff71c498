//! Branch policies: which branches are permanent, and where a pull request may go.

use serde::{Deserialize, Serialize};

pub const DEV: &str = "dev";
pub const QA: &str = "qa";
/// The prefixes of the bot's own branches for hotfixes, for `/crew init`, and for changes to agents' instructions.
pub const HOTFIX: &str = "crew/hotfix-";
pub const INIT: &str = "crew/init-";
pub const LEARN: &str = "crew/learn-";

/// How work reaches a repository's default branch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BranchPolicy {
    /// Pull requests go straight into the default branch.
    #[default]
    Trunk,
    /// Pull requests go into `dev`, which is promoted to `qa` and then to the default branch.
    Gitflow,
}

/// What a pull request from one branch into another amounts to under a branch policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Route {
    /// Ordinary work, into the first permanent branch or into one that is not permanent.
    Work,
    /// From a permanent branch into the next one.
    Promotion,
    /// An urgent change, straight into the default branch.
    Hotfix,
    /// From a permanent branch into an earlier one.
    MergeBack,
    /// The policy does not allow it.
    Wrong,
}

impl Route {
    /// A squash or a rebase would leave the two branches without the history that they share.
    pub fn needs_a_merge_commit(self) -> bool {
        matches!(self, Self::Promotion | Self::MergeBack)
    }
}

impl BranchPolicy {
    pub const NAMES: [(&str, Self); 2] = [("trunk", Self::Trunk), ("gitflow", Self::Gitflow)];

    /// The permanent branches, in the order in which work passes through them. `default` is the default branch.
    pub fn permanent(self, default: &str) -> Vec<&str> {
        let earlier: &[&str] = match self {
            Self::Trunk => &[],
            Self::Gitflow => &[DEV, QA],
        };
        earlier.iter().copied().take_while(|branch| *branch != default).chain([default]).collect()
    }

    /// The branch that ordinary pull requests go into.
    pub fn work_branch(self, default: &str) -> &str {
        self.permanent(default)[0]
    }

    /// Classifies a pull request. `source` is `None` for a fork's branch, whose name anyone can choose.
    pub fn route(self, default: &str, source: Option<&str>, target: &str) -> Route {
        let stages = self.permanent(default);
        let stage = |branch: &str| stages.iter().position(|it| *it == branch);
        let has_prefix =
            |prefixes: &[&str]| source.is_some_and(|name| prefixes.iter().any(|prefix| name.starts_with(prefix)));
        match (source.and_then(stage), stage(target)) {
            (Some(from), Some(to)) if from + 1 == to => Route::Promotion,
            (Some(from), Some(to)) if from > to => Route::MergeBack,
            (_, None) | (None, Some(0)) => Route::Work,
            // Settings are read from the default branch, so they arrive as a hotfix does.
            (None, _) if target == default && has_prefix(&["hotfix/", HOTFIX, INIT, LEARN]) => Route::Hotfix,
            _ => Route::Wrong,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MergeMethod {
    Merge,
    Squash,
    Rebase,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_climbs_one_stage_at_a_time() {
        use Route::*;
        for (source, target, route) in [
            (Some("feature"), "dev", Work),
            (None, "dev", Work),
            (Some("feature"), "other-feature", Work),
            (Some("dev"), "qa", Promotion),
            (Some("qa"), "main", Promotion),
            (Some("hotfix/leak"), "main", Hotfix),
            (Some("main"), "dev", MergeBack),
            (Some("main"), "qa", MergeBack),
            (Some("dev"), "main", Wrong),
            (Some("feature"), "main", Wrong),
            (Some("hotfix/leak"), "qa", Wrong),
            (None, "main", Wrong),
        ] {
            assert_eq!(BranchPolicy::Gitflow.route("main", source, target), route, "{source:?} into {target}");
            assert_eq!(BranchPolicy::Trunk.route("main", source, target), Work);
        }
    }
}
