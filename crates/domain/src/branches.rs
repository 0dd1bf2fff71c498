//! Branch policies: which branches are permanent, and where a pull request may go.

use serde::{Deserialize, Serialize};

pub const DEV: &str = "dev";
pub const QA: &str = "qa";
/// How the bot's own branches of these kinds begin.
pub const HOTFIX: &str = "crew/hotfix-";
pub const INIT: &str = "crew/init-";
pub const LEARN: &str = "crew/learn-";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BranchPolicy {
    #[default]
    Trunk,
    Gitflow,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Route {
    Work,
    Promotion,
    Hotfix,
    MergeBack,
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

    /// In the order in which work passes them.
    pub fn permanent(self, default: &str) -> Vec<&str> {
        let before: &[&str] = if self == Self::Gitflow { &[DEV, QA] } else { &[] };
        before.iter().copied().take_while(|branch| *branch != default).chain([default]).collect()
    }

    pub fn work_branch(self, default: &str) -> &str {
        self.permanent(default)[0]
    }

    /// `source` is `None` for a fork's branch, whose name anyone can choose.
    pub fn route(self, default: &str, source: Option<&str>, target: &str) -> Route {
        let stages = self.permanent(default);
        let stage = |branch: &str| stages.iter().position(|it| *it == branch);
        let begins = |starts: &[&str]| source.is_some_and(|name| starts.iter().any(|start| name.starts_with(start)));
        match (source.and_then(stage), stage(target)) {
            (Some(from), Some(to)) if from + 1 == to => Route::Promotion,
            (Some(from), Some(to)) if from > to => Route::MergeBack,
            (_, None) | (None, Some(0)) => Route::Work,
            // Settings are read from the default branch, so they arrive as a hotfix does.
            (None, _) if target == default && begins(&["hotfix/", HOTFIX, INIT, LEARN]) => Route::Hotfix,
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
