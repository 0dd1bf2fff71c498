//! Which of a pull request's threads on lines are resolved. Only GraphQL says so.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::json;

use super::api::Api;
use crate::{Result, rest};
use forgecrew_domain::ids::RepoId;

const QUERY: &str = "query($owner: String!, $name: String!, $number: Int!, $after: String) {
    repository(owner: $owner, name: $name) { pullRequest(number: $number) { reviewThreads(first: 100, after: $after) {
        pageInfo { hasNextPage endCursor }
        nodes { isResolved comments(first: 1) { nodes { fullDatabaseId } } }
    } } }
}";

#[derive(Deserialize)]
struct Data {
    repository: Repository,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Repository {
    pull_request: PullRequest,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PullRequest {
    review_threads: Threads,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Threads {
    page_info: PageInfo,
    nodes: Vec<Thread>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageInfo {
    has_next_page: bool,
    end_cursor: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Thread {
    is_resolved: bool,
    comments: Comments,
}

#[derive(Deserialize)]
struct Comments {
    nodes: Vec<Comment>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Comment {
    full_database_id: Option<String>,
}

/// Gives the id of the first comment of each.
pub async fn resolved(api: &Api, repo: &RepoId, pull: u64) -> Result<HashSet<String>> {
    let purpose = format!("read which threads of pull/{pull} are resolved");
    let full_name = api.locate(repo).await?.name;
    let (owner, name) = full_name.split_once('/').unwrap_or_default();
    let (mut first_comments, mut after) = (HashSet::new(), None);
    for _ in 0..rest::MOST_PAGES {
        let variables = json!({ "owner": owner, "name": name, "number": pull, "after": after });
        let data: Data = api.graphql(repo, &purpose, QUERY, variables).await?;
        let Threads { page_info, nodes } = data.repository.pull_request.review_threads;
        for thread in nodes.into_iter().filter(|thread| thread.is_resolved) {
            first_comments.extend(thread.comments.nodes.into_iter().filter_map(|comment| comment.full_database_id));
        }
        if !page_info.has_next_page {
            return Ok(first_comments);
        }
        after = page_info.end_cursor;
    }
    Err(api.attempt(&purpose).endless())
}
