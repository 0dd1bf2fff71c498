//! Who can read a project on GitLab.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

use super::api::Api;
use crate::{Reading, Result};
use forgecrew_domain::checkout::Readers;
use forgecrew_domain::ids::RepoId;

/// The lowest role that can clone a private project. Guests and planners read its issues.
const REPORTER: u64 = 20;

#[derive(Deserialize)]
struct Project {
    id: u64,
    visibility: String,
    /// `private` keeps the code of a visible project to its members.
    repository_access_level: Option<String>,
}

#[derive(Deserialize)]
struct Member {
    id: u64,
    access_level: u64,
    membership_state: Option<String>,
}

pub async fn read(api: &Api, name: &str, reading: Reading) -> Result<Option<(RepoId, Readers)>> {
    let purpose = format!("find out who can read {name}");
    let path = format!("projects/{}", utf8_percent_encode(name, NON_ALPHANUMERIC));
    let Some(project) = api.get(&purpose, path)?.read_if_there::<Project>().await? else { return Ok(None) };
    let id = RepoId::new(project.id);
    let is_open = reading == Reading::Threads || project.repository_access_level.as_deref() == Some("enabled");
    if is_open && project.visibility == "public" {
        return Ok(Some((id, Readers::Everyone)));
    }
    let mut members: Vec<Member> = api.get(purpose, format!("projects/{id}/members/all"))?.list().await?;
    if reading == Reading::Code {
        members.retain(|it| it.access_level >= REPORTER && it.membership_state.as_deref() != Some("awaiting"));
    }
    let signed_in = (is_open && project.visibility == "internal").then(|| "all who have signed in".to_owned());
    let readers = members.iter().map(|member| format!("account {}", member.id)).chain(signed_in);
    Ok(Some((id, Readers::Only(readers.collect()))))
}
