//! How to merge into a branch, where nobody has said. A repository and its rulesets allow some methods, and prefer
//! none.

use serde::Deserialize;

use crate::Result;
use crate::github::api::GithubApi;
use crate::github::wire::GithubRepo;
use forgecrew_domain::branches::MergeMethod::{self, Merge, Rebase, Squash};
use forgecrew_domain::ids::RepoId;

#[derive(Deserialize)]
struct BranchRule {
    #[serde(rename = "type")]
    kind: String,
    parameters: Option<RuleParameters>,
}

#[derive(Deserialize)]
struct RuleParameters {
    allowed_merge_methods: Option<Vec<MergeMethod>>,
}

pub(super) async fn usual(api: &GithubApi, repo: &RepoId, branch: &str) -> Result<MergeMethod> {
    let found: GithubRepo = api.in_repo(repo).get("read the repository's merge methods", "").read().await?;
    // A private repository on a free plan has no rulesets, and says so with a 403.
    let call = api.in_repo(repo).get("read the branch's rules", "rules/branches").part(branch).query("per_page", 100);
    let rules: Vec<BranchRule> = call.tolerate(&[403, 404]).read_if_there().await?.unwrap_or_default();
    Ok(first_allowed([found.allow_merge_commit, found.allow_squash_merge].map(|it| it != Some(false)), &rules))
}

/// Gives the first method that is allowed, in the order of GitHub's merge button.
fn first_allowed([allows_merge_commits, allows_squashes]: [bool; 2], rules: &[BranchRule]) -> MergeMethod {
    let forbids = |rule: &BranchRule, method| {
        let allowed = rule.parameters.as_ref().and_then(|it| it.allowed_merge_methods.as_ref());
        allowed.is_some_and(|allowed| !allowed.contains(&method))
            || (rule.kind == "required_linear_history" && method == Merge)
    };
    let mut offered = [(Merge, allows_merge_commits), (Squash, allows_squashes)].into_iter();
    let found = offered.find(|(method, is_allowed)| *is_allowed && !rules.iter().any(|rule| forbids(rule, *method)));
    found.map_or(Rebase, |(method, _)| method)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_method_is_one_that_the_repository_and_every_rule_allow() {
        let only = |methods| json!([{ "type": "pull_request", "parameters": { "allowed_merge_methods": methods } }]);
        for (allowed, rules, expected) in [
            ([true, true], json!([{ "type": "deletion" }]), Merge),
            ([false, true], json!([]), Squash),
            ([true, true], json!([{ "type": "required_linear_history" }]), Squash),
            ([true, true], only(["squash", "rebase"]), Squash),
            ([true, false], only(["squash", "rebase"]), Rebase),
        ] {
            assert_eq!(
                first_allowed(allowed, &serde_json::from_value::<Vec<BranchRule>>(rules.clone()).unwrap()),
                expected,
                "{rules}"
            );
        }
    }
}
