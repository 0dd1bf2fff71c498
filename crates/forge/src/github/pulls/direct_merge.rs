//! Merging on a server without `merge-async`, such as Enterprise Server. The plain endpoint goes past every rule that
//! the bot may bypass, so it is called only once GitHub says that no rule is in the way.

use axum::http::Method;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::github::api::GithubApi;
use crate::github::wire::GithubIssue;
use crate::{Merging, Result, rest};
use forgecrew_domain::chore::Merge;
use forgecrew_domain::ids::RepoId;

const MERGE_STATE: &str =
    "query($id: ID!) { node(id: $id) { ... on PullRequest { mergeStateStatus isMergeQueueEnabled isInMergeQueue } } }";
const ENQUEUE: &str = "mutation($id: ID!, $head: GitObjectID!) {
    enqueuePullRequest(input: { pullRequestId: $id, expectedHeadOid: $head }) { clientMutationId }
}";

#[derive(Deserialize)]
struct MergeStateData {
    node: MergeState,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct MergeState {
    merge_state_status: String,
    is_merge_queue_enabled: bool,
    is_in_merge_queue: bool,
}

pub(super) async fn merge(api: &GithubApi, repo: &RepoId, merge: &Merge, request: Value) -> Result<Merging> {
    let path = format!("pulls/{}", merge.pull);
    let purpose = format!("merge pull/{}", merge.pull);
    let attempt = api.attempt(&purpose);
    let GithubIssue { node_id, .. } = api.in_repo(repo).get(&purpose, &path).read().await?;
    for pause in rest::MERGE_PAUSES {
        let MergeStateData { node: merge_state } =
            api.graphql(repo, &purpose, MERGE_STATE, json!({ "id": node_id })).await?;
        if merge_state.is_in_merge_queue {
            return Ok(Merging::Queued);
        }
        if merge_state.is_merge_queue_enabled {
            api.graphql::<IgnoredAny>(repo, &purpose, ENQUEUE, json!({ "id": node_id, "head": merge.commit })).await?;
            return Ok(Merging::Queued);
        }
        match merge_state.merge_state_status.as_str() {
            "UNKNOWN" => tokio::time::sleep(pause).await,
            // Unstable means that a check fails which no rule requires.
            "CLEAN" | "HAS_HOOKS" | "UNSTABLE" => {
                let call = api.in_repo(repo).call(&purpose, Method::PUT, &path).part("merge");
                call.json(request).done().await?;
                return Ok(Merging::Done);
            }
            state => {
                let cause = format!("its state is `{}`", state.to_lowercase());
                return Err(attempt.refused(&cause, "Its page names the rule that is not met."));
            }
        }
    }
    Err(attempt.unavailable("GitHub has not yet worked out whether it can be merged", ""))
}
