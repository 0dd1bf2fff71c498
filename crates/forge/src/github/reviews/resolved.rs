//! Which of a pull request's threads on lines are resolved. Only GraphQL says so, or changes it.

use std::collections::HashMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use crate::github::api::GithubApi;
use crate::{Result, rest};
use forgecrew_domain::ids::RepoId;

const QUERY: &str = "query($owner: String!, $name: String!, $number: Int!, $after: String) {
    repository(owner: $owner, name: $name) { pullRequest(number: $number) { reviewThreads(first: 100, after: $after) {
        pageInfo { hasNextPage endCursor }
        nodes { id isResolved comments(first: 1) { nodes { fullDatabaseId } } }
    } } }
}";
const RESOLVE: &str =
    "mutation($thread: ID!) { resolveReviewThread(input: { threadId: $thread }) { clientMutationId } }";

pub(super) struct ThreadStatus {
    node_id: String,
    pub is_resolved: bool,
}

#[derive(Deserialize)]
struct ReviewThreadsData {
    repository: RepositoryNode,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RepositoryNode {
    pull_request: PullRequestNode,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PullRequestNode {
    review_threads: ReviewThreadPage,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ReviewThreadPage {
    page_info: PageInfo,
    nodes: Vec<ReviewThreadNode>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageInfo {
    has_next_page: bool,
    end_cursor: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ReviewThreadNode {
    id: String,
    is_resolved: bool,
    comments: CommentPage,
}

#[derive(Deserialize)]
struct CommentPage {
    nodes: Vec<CommentNode>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CommentNode {
    full_database_id: Option<String>,
}

/// Gives false if there is no thread that begins with this comment.
pub(super) async fn resolve(api: &GithubApi, repo: &RepoId, pull: u64, first_comment: &str) -> Result<bool> {
    let Some(thread) = by_first_comment(api, repo, pull).await?.remove(first_comment) else { return Ok(false) };
    let purpose = format!("resolve a thread of pull/{pull}");
    api.graphql::<IgnoredAny>(repo, &purpose, RESOLVE, json!({ "thread": thread.node_id })).await?;
    Ok(true)
}

/// Gives each thread under the id of its first comment.
pub(super) async fn by_first_comment(
    api: &GithubApi,
    repo: &RepoId,
    pull: u64,
) -> Result<HashMap<String, ThreadStatus>> {
    let purpose = format!("read which threads of pull/{pull} are resolved");
    let full_name = api.locate(repo).await?.name;
    let (owner, name) = full_name.split_once('/').unwrap_or_default();
    let mut threads = HashMap::new();
    let mut after = None;
    for _ in 0..rest::MOST_PAGES {
        let variables = json!({ "owner": owner, "name": name, "number": pull, "after": after });
        let data: ReviewThreadsData = api.graphql(repo, &purpose, QUERY, variables).await?;
        let ReviewThreadPage { page_info, nodes } = data.repository.pull_request.review_threads;
        for ReviewThreadNode { id, is_resolved, comments } in nodes {
            if let Some(first_comment) = comments.nodes.into_iter().find_map(|comment| comment.full_database_id) {
                threads.insert(first_comment, ThreadStatus { node_id: id, is_resolved });
            }
        }
        if !page_info.has_next_page {
            return Ok(threads);
        }
        after = page_info.end_cursor;
    }
    Err(api.attempt(&purpose).too_many_pages())
}
