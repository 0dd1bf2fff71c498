//! Who can read a repository on Gitea.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::roles;
use crate::gitea::api::GiteaApi;
use crate::gitea::wire::{GiteaUser, Team};
use crate::{Reading, Result};
use forgecrew_domain::checkout::Readers;
use forgecrew_domain::ids::RepoId;

#[derive(Deserialize)]
struct RepoPrivacy {
    id: u64,
    full_name: String,
    private: bool,
    owner: OwnerVisibility,
}

#[derive(Deserialize)]
struct OwnerVisibility {
    id: i64,
    /// The visibility is `public`, `limited` to those who have signed in, or `private`.
    visibility: String,
}

pub(super) async fn read(api: &GiteaApi, name: &str, reading: Reading) -> Result<Option<(RepoId, Readers)>> {
    let purpose = format!("find out who can read {name}");
    let found = api.get(&purpose, &format!("repos/{name}")).tolerate(&[404]).read_if_there().await?;
    let Some(RepoPrivacy { id, full_name, private, owner }) = found else { return Ok(None) };
    let mut readers = BTreeSet::new();
    if !private {
        let group = match owner.visibility.as_str() {
            "public" => return Ok(Some((RepoId::new(id), Readers::Everyone))),
            "limited" => "all who have signed in".to_owned(),
            _ => format!("members of {}", owner.id),
        };
        readers.insert(group);
    }

    let mut accounts: Vec<GiteaUser> = api.get(&purpose, &format!("repos/{full_name}/collaborators")).list().await?;
    // Gitea answers 405 for a repository that belongs to a person.
    let call = api.get(&purpose, &format!("repos/{full_name}/teams"));
    let teams: Option<Vec<Team>> = call.tolerate(&[405]).read_if_there().await?;
    if teams.is_none() {
        readers.insert(format!("account {}", owner.id));
    }
    for team in teams.iter().flatten().filter(|team| reading == Reading::Threads || reads_code(team)) {
        match roles::members(api, team).await? {
            Some(members) => accounts.extend(members),
            None => {
                readers.insert(format!("team {}", team.id));
            }
        }
    }
    readers.extend(accounts.iter().map(|account| format!("account {}", account.id)));
    Ok(Some((RepoId::new(id), Readers::Only(readers))))
}

fn reads_code(team: &Team) -> bool {
    let code = team.units_map.as_ref().and_then(|units| units.get("repo.code"));
    code.is_some_and(|access| access != "none") || matches!(team.permission.as_str(), "admin" | "owner")
}
