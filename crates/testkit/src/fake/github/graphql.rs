//! The few queries and mutations of GitHub's GraphQL API that the bot sends. No schema is at hand to hold them against.

use serde_json::{Value, json};

use super::super::super::host::Number;
use super::super::merging::Obstacle;
use super::super::server::{Reply, Request};
use super::super::world::{At, World};
use super::may;

pub(super) fn answer(world: &mut World, request: &Request) -> Reply {
    let bearer = request.header("authorization").trim_start_matches("Bearer ");
    let Some(token) = world.tokens.iter().find(|token| token.text == bearer).cloned() else {
        return Reply::error(401, "Bad credentials");
    };
    let fail = |message: &str| Reply::new(200, json!({ "data": null, "errors": [{ "message": message }] }));
    let (query, variables) = (request.text("query"), &request.body["variables"]);
    if query.contains("resolveReviewThread") {
        let Some(first) = variables["thread"].as_str().and_then(|id| id.strip_prefix("T_")?.parse().ok()) else {
            return fail("Could not resolve to a node with that global id");
        };
        world.quirks.resolved_threads.insert(first);
        return Reply::new(200, json!({ "data": { "resolveReviewThread": { "clientMutationId": null } } }));
    }
    let Some(at) = find_pull(world, variables) else { return fail("Could not resolve to a node with that global id") };
    let permission = if query.starts_with("mutation") { "pull_requests=write" } else { "pull_requests=read" };
    if !may(world, &token, at.0, permission) {
        return fail("Resource not accessible by integration");
    }
    let data = if query.contains("markPullRequestReadyForReview") {
        world.set_draft(at, token.user, false);
        json!({ "markPullRequestReadyForReview": { "clientMutationId": null } })
    } else if query.contains("enqueuePullRequest") {
        if world.obstacle(at).is_some() || variables["head"] != world.topic(at).pull.as_ref().unwrap().head {
            return fail("Pull request is not mergeable");
        }
        json!({ "enqueuePullRequest": { "clientMutationId": null } })
    } else if query.contains("mergeStateStatus") {
        let state = match world.obstacle(at) {
            None => "CLEAN",
            Some(Obstacle::Conflict) => "DIRTY",
            Some(_) => "BLOCKED",
        };
        let has_queue = world.projects[at.0].has_merge_queue;
        json!({ "node": { "mergeStateStatus": state, "isMergeQueueEnabled": has_queue, "isInMergeQueue": false } })
    } else if query.contains("reviewThreads") {
        json!({ "repository": { "pullRequest": { "reviewThreads": review_threads(world, at, &variables["after"]) } } })
    } else {
        return fail("There is no such field");
    };
    Reply::new(200, json!({ "data": data }))
}

/// By its node's id, or by its repository and number.
fn find_pull(world: &World, variables: &Value) -> Option<At> {
    if let Some(number) = variables["number"].as_u64() {
        let name = format!("{}/{}", variables["owner"].as_str()?, variables["name"].as_str()?);
        return world.find(world.projects.iter().position(|it| it.name == name)?, Number { number, is_pull: true });
    }
    world.projects.iter().enumerate().find_map(|(project, it)| {
        let topic = it.topics.iter().position(|it| variables["id"] == format!("N_{}", it.id))?;
        it.topics[topic].pull.is_some().then_some((project, topic))
    })
}

fn review_threads(world: &World, at: At, after: &Value) -> Value {
    let start: usize = after.as_str().map_or(0, |cursor| cursor.parse().unwrap());
    let firsts = world.topic(at).notes.iter().filter(|note| note.place.is_some() && note.reply_to.is_none());
    let thread = |id: u64| {
        let comments = json!({ "nodes": [{ "fullDatabaseId": id.to_string() }] });
        json!({ "id": format!("T_{id}"), "isResolved": world.quirks.resolved_threads.contains(&id), "comments": comments })
    };
    let nodes: Vec<_> = firsts.clone().skip(start).take(world.largest_page).map(|note| thread(note.id)).collect();
    let end = start + nodes.len();
    json!({ "pageInfo": { "hasNextPage": end < firsts.count(), "endCursor": end.to_string() }, "nodes": nodes })
}
