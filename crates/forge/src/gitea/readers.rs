//! Who can read a repository on Gitea.

use std::collections::BTreeSet;

use reqwest::StatusCode;
use serde::Deserialize;

use super::api::Api;
use super::roles;
use super::wire::{Team, User};
use crate::{Reading, Result};
use forgecrew_domain::checkout::Readers;
use forgecrew_domain::ids::RepoId;

#[derive(Deserialize)]
struct Repository {
    id: u64,
    full_name: String,
    private: bool,
    owner: Owner,
}

#[derive(Deserialize)]
struct Owner {
    id: i64,
    /// `public`, `limited` to those who have signed in, or `private`.
    visibility: String,
}

pub async fn read(api: &Api, name: &str, reading: Reading) -> Result<Option<(RepoId, Readers)>> {
    let purpose = format!("find out who can read {name}");
    let found = api.get(&purpose, &format!("repos/{name}")).read_unless(&[StatusCode::NOT_FOUND]).await?;
    let Some(Repository { id, full_name, private, owner }) = found else { return Ok(None) };
    let mut readers = BTreeSet::new();
    match owner.visibility.as_str() {
        _ if private => {}
        "public" => return Ok(Some((RepoId::new(id), Readers::Everyone))),
        "limited" => readers.extend(["all who have signed in".to_owned()]),
        _ => readers.extend([format!("members of {}", owner.id)]),
    }

    let mut accounts: Vec<User> = api.get(&purpose, &format!("repos/{full_name}/collaborators")).list().await?;
    // This is the answer for a repository that belongs to a person.
    let call = api.get(&purpose, &format!("repos/{full_name}/teams"));
    let teams: Option<Vec<Team>> = call.read_unless(&[StatusCode::METHOD_NOT_ALLOWED]).await?;
    if teams.is_none() {
        readers.insert(format!("account {}", owner.id));
    }
    for team in teams.iter().flatten().filter(|team| reading == Reading::Threads || reads_code(team)) {
        match roles::members(api, team).await? {
            Some(members) => accounts.extend(members),
            None => readers.extend([format!("team {}", team.id)]),
        }
    }
    readers.extend(accounts.iter().map(|account| format!("account {}", account.id)));
    Ok(Some((RepoId::new(id), Readers::Only(readers))))
}

fn reads_code(team: &Team) -> bool {
    let code = team.units_map.as_ref().and_then(|units| units.get("repo.code"));
    code.is_some_and(|access| access != "none") || matches!(team.permission.as_str(), "admin" | "owner")
}
