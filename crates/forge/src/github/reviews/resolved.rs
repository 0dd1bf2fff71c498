//! Which of a pull request's threads on lines are resolved. Only GraphQL says so.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::json;

use crate::github::api::GithubApi;
use crate::{Result, rest};
use forgecrew_domain::ids::RepoId;

const QUERY: &str = "query($owner: String!, $name: String!, $number: Int!, $after: String) {
    repository(owner: $owner, name: $name) { pullRequest(number: $number) { reviewThreads(first: 100, after: $after) {
        pageInfo { hasNextPage endCursor }
        nodes { isResolved comments(first: 1) { nodes { fullDatabaseId } } }
    } } }
}";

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

/// Gives the id of the first comment of each resolved thread.
pub(super) async fn first_comments(api: &GithubApi, repo: &RepoId, pull: u64) -> Result<HashSet<String>> {
    let purpose = format!("read which threads of pull/{pull} are resolved");
    let full_name = api.locate(repo).await?.name;
    let (owner, name) = full_name.split_once('/').unwrap_or_default();
    let mut first_comments = HashSet::new();
    let mut after = None;
    for _ in 0..rest::MOST_PAGES {
        let variables = json!({ "owner": owner, "name": name, "number": pull, "after": after });
        let data: ReviewThreadsData = api.graphql(repo, &purpose, QUERY, variables).await?;
        let ReviewThreadPage { page_info, nodes } = data.repository.pull_request.review_threads;
        for thread in nodes.into_iter().filter(|thread| thread.is_resolved) {
            first_comments.extend(thread.comments.nodes.into_iter().filter_map(|comment| comment.full_database_id));
        }
        if !page_info.has_next_page {
            return Ok(first_comments);
        }
        after = page_info.end_cursor;
    }
    Err(api.attempt(&purpose).too_many_pages())
}
