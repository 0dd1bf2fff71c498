//! Reads an account's role. What cannot be read is an error, never a guess.

use reqwest::StatusCode;
use serde::Deserialize;

use super::api::Api;
use super::wire::{Permission, Repo, Team, User};
use crate::{ForgeError, Result};
use forgecrew_domain::ids::AccountId;
use forgecrew_domain::people::{Account, Role};

pub const GRANT_ADMIN: &str = "Gitea tells people's roles only to a repository's admins: in the repository's \
    Settings > Collaborators, make the bot's account an Administrator.";
pub const JOIN_TEAM: &str = "Gitea shows a team only to its members: add the bot's account to the team, and give \
    its token the scope `read:organization`.";

pub async fn read(api: &Api, repo: &Repo, account: &Account) -> Result<Role> {
    let mut permission = permission_of(api, repo, &account.login, &account.id).await?;
    if permission.is_none()
        && let Some(login) = present_login(api, &account.id).await?
    {
        permission = permission_of(api, repo, &login, &account.id).await?;
    }
    Ok(match permission.as_deref() {
        Some("owner") => Role::Owner,
        Some("admin") => Role::Maintainer,
        Some("write") => Role::Developer,
        Some(_) if writes_through_a_team(api, repo, account).await? => Role::Developer,
        Some(_) | None => Role::Viewer,
    })
}

/// `None` unless `login` is the present name of the account `id`, which may have been renamed or deleted.
async fn permission_of(api: &Api, repo: &Repo, login: &str, id: &AccountId) -> Result<Option<String>> {
    let purpose = format!("read the role of `{login}` in {}", repo.full_name);
    let call = api.get(&purpose, &repo.path(&format!("collaborators/{login}/permission"))).if_forbidden(GRANT_ADMIN);
    let found: Option<Permission> = call.read_unless(&[StatusCode::NOT_FOUND]).await?;
    Ok(found.filter(|found| found.user.is(id)).map(|found| found.permission))
}

async fn present_login(api: &Api, id: &AccountId) -> Result<Option<String>> {
    #[derive(Deserialize)]
    struct Found {
        data: Vec<User>,
    }
    let found: Found = api.get("look up an account", "users/search").query("uid", id).read().await?;
    Ok(found.data.into_iter().next().map(|user| user.login))
}

/// Gitea gives `none` as the permission of someone who can push only because their team can.
async fn writes_through_a_team(api: &Api, repo: &Repo, account: &Account) -> Result<bool> {
    let teams = writing_teams(api, repo).await?;
    if teams.is_empty() {
        return Ok(false);
    }
    // All who can push can be assigned, so a stranger is told apart even where the teams are hidden.
    let assignees: Vec<User> = api.get("list who can be assigned", &repo.path("assignees")).list().await?;
    if !assignees.iter().any(|user| user.is(&account.id)) {
        return Ok(false);
    }
    let mut hidden = None;
    for team in &teams {
        match members(api, team).await? {
            Some(members) if members.iter().any(|user| user.is(&account.id)) => return Ok(true),
            Some(_) => {}
            None => hidden = Some(&team.name),
        }
    }
    hidden.map_or(Ok(false), |team| {
        Err(ForgeError::Refused(format!(
            "Could not tell whether `{}` is in the team `{team}`, which can push to {}. {JOIN_TEAM}",
            account.login, repo.full_name
        )))
    })
}

/// The teams that can push. Those with admin rights are left out, since their members have a permission to show it.
pub async fn writing_teams(api: &Api, repo: &Repo) -> Result<Vec<Team>> {
    let purpose = format!("list the teams of {}", repo.full_name);
    // This is the answer for a repository that belongs to a person. The list has no pages.
    let teams = api.get(&purpose, &repo.path("teams")).read_unless(&[StatusCode::METHOD_NOT_ALLOWED]).await?;
    let mut teams: Vec<Team> = teams.unwrap_or_default();
    teams.retain(|team| {
        let code = team.units_map.as_ref().and_then(|units| units.get("repo.code"));
        code.is_some_and(|access| access == "write") && !matches!(team.permission.as_str(), "admin" | "owner")
    });
    Ok(teams)
}

/// `None` if the bot may not see them.
pub async fn members(api: &Api, team: &Team) -> Result<Option<Vec<User>>> {
    let purpose = format!("list the members of the team `{}`", team.name);
    match api.get(&purpose, &format!("teams/{}/members", team.id)).list().await {
        Err(ForgeError::NotFound(_) | ForgeError::Refused(_)) => Ok(None),
        members => members.map(Some),
    }
}
