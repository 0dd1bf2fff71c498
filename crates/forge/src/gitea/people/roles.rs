//! Reads an account's role. What cannot be read is an error, never a guess.

use serde::Deserialize;

use crate::gitea::api::GiteaApi;
use crate::gitea::wire::{GiteaPermission, GiteaRepo, GiteaUser, Team};
use crate::{ForgeError, Result};
use forgecrew_domain::ids::AccountId;
use forgecrew_domain::people::{Account, Role};

pub(crate) const GRANT_ADMIN: &str = "Gitea tells people's roles only to a repository's admins: in the repository's \
    Settings > Collaborators, make the bot's account an Administrator.";
pub(crate) const JOIN_TEAM: &str = "Gitea shows a team only to its members: add the bot's account to the team, and give \
    its token the scope `read:organization`.";

pub(crate) async fn read(api: &GiteaApi, repo: &GiteaRepo, account: &Account) -> Result<Role> {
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

/// Gives `None` unless `login` is the present name of the account `id`, which may have been renamed or deleted.
async fn permission_of(api: &GiteaApi, repo: &GiteaRepo, login: &str, id: &AccountId) -> Result<Option<String>> {
    let purpose = format!("read the role of `{login}` in {}", repo.full_name);
    let call = api.get(&purpose, &repo.path(&format!("collaborators/{login}/permission"))).if_forbidden(GRANT_ADMIN);
    let found: Option<GiteaPermission> = call.tolerate(&[404]).read_if_there().await?;
    Ok(found.filter(|found| found.user.is(id)).map(|found| found.permission))
}

async fn present_login(api: &GiteaApi, id: &AccountId) -> Result<Option<String>> {
    #[derive(Deserialize)]
    struct UserSearch {
        data: Vec<GiteaUser>,
    }
    let found: UserSearch = api.get("look up an account", "users/search").query("uid", id).read().await?;
    Ok(found.data.into_iter().next().map(|user| user.login))
}

/// Gitea gives `none` as the permission of someone who can push only because their team can.
async fn writes_through_a_team(api: &GiteaApi, repo: &GiteaRepo, account: &Account) -> Result<bool> {
    let teams = writing_teams(api, repo).await?;
    if teams.is_empty() {
        return Ok(false);
    }
    // All who can push can be assigned, so a stranger is told apart even where the teams are hidden.
    let assignees: Vec<GiteaUser> = api.get("list who can be assigned", &repo.path("assignees")).list().await?;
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
    let Some(team) = hidden else { return Ok(false) };
    Err(ForgeError::Refused(format!(
        "Could not tell whether `{}` is in the team `{team}`, which can push to {}. {JOIN_TEAM}",
        account.login, repo.full_name
    )))
}

/// Lists the teams that can push. Those with admin rights are left out, since their members have a permission to show
/// it.
pub(crate) async fn writing_teams(api: &GiteaApi, repo: &GiteaRepo) -> Result<Vec<Team>> {
    let purpose = format!("list the teams of {}", repo.full_name);
    // Gitea answers 405 for a repository that belongs to a person. The list has no pages.
    let teams = api.get(&purpose, &repo.path("teams")).tolerate(&[405]).read_if_there().await?;
    let mut teams: Vec<Team> = teams.unwrap_or_default();
    teams.retain(|team| {
        let code = team.units_map.as_ref().and_then(|units| units.get("repo.code"));
        code.is_some_and(|access| access == "write") && !matches!(team.permission.as_str(), "admin" | "owner")
    });
    Ok(teams)
}

/// Gives `None` if the bot may not see the team's members.
pub(crate) async fn members(api: &GiteaApi, team: &Team) -> Result<Option<Vec<GiteaUser>>> {
    let purpose = format!("list the members of the team `{}`", team.name);
    match api.get(&purpose, &format!("teams/{}/members", team.id)).list().await {
        Err(ForgeError::NotFound(_) | ForgeError::Refused(_)) => Ok(None),
        members => members.map(Some),
    }
}
