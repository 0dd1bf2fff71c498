//! How to merge into a branch, where nobody has said. A repository and its rulesets allow some methods, and prefer none.

use serde::Deserialize;

use super::api::Api;
use super::wire;
use crate::Result;
use forgecrew_domain::branches::MergeMethod::{self, Merge, Rebase, Squash};
use forgecrew_domain::ids::RepoId;

#[derive(Deserialize)]
struct Rule {
    #[serde(rename = "type")]
    kind: String,
    parameters: Option<Parameters>,
}

#[derive(Deserialize)]
struct Parameters {
    allowed_merge_methods: Option<Vec<MergeMethod>>,
}

pub async fn usual(api: &Api, repo: &RepoId, branch: &str) -> Result<MergeMethod> {
    let found: wire::Repo = api.get(repo, "", "read the repository's merge methods").read().await?;
    // A private repository on a free plan has no rulesets, and says so with a 403.
    let call = api.get(repo, "rules/branches", "read the branch's rules").part(branch).query("per_page", 100);
    let call = call.expect(&[403, 404]);
    let answer = call.send().await?;
    let rules: Vec<Rule> = if answer.status.is_success() { call.parse(&answer)? } else { Vec::new() };
    Ok(first_allowed([found.allow_merge_commit, found.allow_squash_merge].map(|it| it != Some(false)), &rules))
}

/// In the order of the merge button.
fn first_allowed([allows_merge_commits, allows_squashes]: [bool; 2], rules: &[Rule]) -> MergeMethod {
    let forbids = |rule: &Rule, method| {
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
                first_allowed(allowed, &serde_json::from_value::<Vec<Rule>>(rules.clone()).unwrap()),
                expected,
                "{rules}"
            );
        }
    }
}
