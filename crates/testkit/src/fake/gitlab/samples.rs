//! Holds each reply against answers that real GitLab servers gave: no field may be made up, or of another type.

use serde_json::{Value, json};

use super::super::server::{Reply, Request};

/// GitLab's documentation has these, and the samples are older.
const NEWER: [&str; 9] = [
    "alert_status",
    "confidential_issues_events",
    "confidential_note_events",
    "draft",
    "empty_repo",
    "internal",
    "merge_trains_enabled",
    "signing_token_present",
    "source",
];

/// Nothing, if there are no samples to go by.
pub(super) fn differences(request: &Request, path: &[&str], reply: &Reply) -> Vec<String> {
    let Ok(shared) = std::env::var("FORGECREW_TEST_SHARED") else { return Vec::new() };
    let names: &[&str] = match path {
        _ if !matches!(reply.status, 200 | 201) => return Vec::new(),
        ["namespaces", _]
        | [.., "links" | "bridges" | "milestones"]
        | [_, _, "protected_branches" | "merge_trains" | "jobs", ..] => {
            return Vec::new();
        }
        ["user"] | ["users", ..] => &["user"],
        ["personal_access_tokens", _] => &["personal_access_token"],
        ["projects"] | ["projects", _] => &["project"],
        [_, _, "members", ..] => &["member"],
        [_, _, "statuses", _] => &["commit_status"],
        [_, _, "repository", "commits", _, "statuses"] => &["commit_statuses", "commit_status"],
        [_, _, "repository", "branches", _] => &["branch"],
        [_, _, "pipelines", _, "jobs"] => &["job"],
        [_, _, "pipeline" | "pipelines", ..] => &["pipeline"],
        [_, _, "labels"] => &["labels"],
        [_, _, "hooks", ..] => &["hook"],
        [.., "award_emoji"] => &["award_emoji"],
        [.., "discussions"] | [.., "discussions", _] | [.., "discussions", _, "notes"] => {
            &["issue_discussions", "merge_request_discussions"]
        }
        [.., "versions"] => &["merge_request_versions"],
        [.., "resource_label_events"] => &["resource_label_events"],
        [_, _, _, _, "notes", ..] => &["issue_note", "merge_request_notes"],
        [_, _, "issues", ..] => &["issue", "issues"],
        [_, _, "merge_requests", ..] => &["merge_request", "merge_request.2", "merge_requests"],
        _ => &[],
    };
    let read = |name| {
        serde_json::from_slice(&std::fs::read(format!("{shared}/fixtures/gitlab/api/{name}.json")).unwrap()).unwrap()
    };
    let samples: Vec<Value> = names.iter().map(read).collect();
    let mut found = Vec::new();
    // The only samples of a reply on a line are within discussions.
    let within = matches!(path, [.., "discussions", _, "notes"]).then(|| json!({ "notes": [reply.body] }));
    compare("", within.as_ref().unwrap_or(&reply.body), &samples.iter().collect::<Vec<_>>(), &mut found);
    found.into_iter().map(|difference| format!("{} {}: {difference}", request.method, request.path)).collect()
}

/// A list and its entries are taken alike.
fn entries(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

fn compare(place: &str, ours: &Value, samples: &[&Value], found: &mut Vec<String>) {
    if samples.is_empty() {
        return found.push(format!("no sample has `{place}`"));
    }
    let samples: Vec<&Value> =
        samples.iter().flat_map(|sample| entries(sample)).filter(|sample| !sample.is_null()).collect();
    for ours in entries(ours).iter().filter(|ours| !ours.is_null() && !samples.is_empty()) {
        if !samples.iter().any(|sample| std::mem::discriminant(*sample) == std::mem::discriminant(ours)) {
            found.push(format!("`{place}` has another type in the samples"));
        }
        for (name, value) in ours.as_object().into_iter().flatten().filter(|(name, _)| !NEWER.contains(&name.as_str()))
        {
            let theirs: Vec<_> = samples.iter().filter_map(|sample| sample.get(name)).collect();
            compare(&format!("{place}.{name}"), value, &theirs, found);
        }
    }
}

#[test]
fn a_made_up_field_and_a_wrong_type_are_caught() {
    let sample = json!([{ "id": 1, "author": { "username": "a" } }]);
    let (ours, mut found) = (json!({ "id": "1", "author": { "login": "a" } }), Vec::new());
    compare("", &ours, &[&sample], &mut found);
    assert_eq!(found, ["no sample has `.author.login`", "`.id` has another type in the samples"]);
}
