//! Merging on a server without `merge-async`, such as Enterprise Server. The plain endpoint goes past every rule that the
//! bot may bypass, so it is called only once GitHub says that no rule is in the way.

use axum::http::Method;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::api::Api;
use super::wire;
use crate::{Merging, Result, rest};
use forgecrew_domain::branches::MergeMethod;
use forgecrew_domain::chore::Merge;
use forgecrew_domain::ids::RepoId;

const STANDING: &str =
    "query($id: ID!) { node(id: $id) { ... on PullRequest { mergeStateStatus isMergeQueueEnabled isInMergeQueue } } }";
const ENQUEUE: &str = "mutation($id: ID!, $head: GitObjectID!) {
    enqueuePullRequest(input: { pullRequestId: $id, expectedHeadOid: $head }) { clientMutationId }
}";

#[derive(Deserialize)]
struct Data {
    node: Standing,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Standing {
    merge_state_status: String,
    is_merge_queue_enabled: bool,
    is_in_merge_queue: bool,
}

pub async fn merge(api: &Api, repo: &RepoId, merge: &Merge, method: MergeMethod) -> Result<Merging> {
    let (path, purpose) = (format!("pulls/{}", merge.pull), format!("merge pull/{}", merge.pull));
    let attempt = api.attempt(&purpose);
    let wire::Issue { node_id, .. } = api.get(repo, &path, &purpose).read().await?;
    for pause in rest::MERGE_PAUSES {
        let Data { node: standing } = api.graphql(repo, &purpose, STANDING, json!({ "id": node_id })).await?;
        if standing.is_in_merge_queue {
            return Ok(Merging::Queued);
        }
        if standing.is_merge_queue_enabled {
            api.graphql::<IgnoredAny>(repo, &purpose, ENQUEUE, json!({ "id": node_id, "head": merge.commit })).await?;
            return Ok(Merging::Queued);
        }
        match standing.merge_state_status.as_str() {
            "UNKNOWN" => tokio::time::sleep(pause).await,
            // Unstable means that a check fails which no rule requires.
            "CLEAN" | "HAS_HOOKS" | "UNSTABLE" => {
                let call = api.write(repo, Method::PUT, &path, &purpose).part("merge");
                call.json(json!({ "sha": merge.commit, "merge_method": method })).done().await?;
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
