//! Accounts on Gitea, and what they may do.

mod readers;
pub(super) mod roles;

use async_trait::async_trait;
use serde::Deserialize;

use super::Gitea;
use super::wire::Team;
use crate::{People, Reading, Result, rest};
use forgecrew_domain::checkout::Readers;
use forgecrew_domain::ids::RepoId;
use forgecrew_domain::people::{Account, Role};
use forgecrew_domain::run::Person;

#[derive(Deserialize)]
struct MergeRule {
    enable_merge_whitelist: bool,
    merge_whitelist_usernames: Option<Vec<String>>,
    merge_whitelist_teams: Option<Vec<String>>,
}

#[async_trait]
impl People for Gitea {
    async fn bot(&self, _: &RepoId) -> Result<Account> {
        self.bot_account().await
    }

    fn email(&self, account: &Account) -> String {
        format!("{}@noreply.{}", account.login.to_lowercase(), rest::host(&self.api.url))
    }

    /// Nobody can install the bot: it has to be made a collaborator.
    async fn owner(&self) -> Result<Option<String>> {
        Ok(None)
    }

    async fn role(&self, repo: &RepoId, account: &Account) -> Result<Role> {
        roles::read(&self.api, &self.locate(repo).await?, account).await
    }

    /// Where Gitea hides a team from the bot, `role` fails and does not answer "viewer".
    async fn may_hide_the_role(&self, _: &RepoId, _: &Account) -> Result<bool> {
        Ok(false)
    }

    /// On Gitea, only an account's name is taken as a sign of a bot.
    async fn is_bot(&self, account: &Account) -> Result<bool> {
        Ok(account.is_named_like_a_bot())
    }

    async fn may_merge(&self, repo: &RepoId, branch: &str, who: &Person) -> Result<bool> {
        const PURPOSE: &str = "read who may merge";
        let repo = self.locate(repo).await?;
        let rule = self.branch(&repo, branch).await?.effective_branch_protection_name;
        if rule.is_empty() {
            return Ok(true);
        }
        let rule: MergeRule = self.api.get(PURPOSE, &repo.path(&format!("branch_protections/{rule}"))).read().await?;
        let is_them = |login: &String| login.eq_ignore_ascii_case(&who.login);
        if !rule.enable_merge_whitelist || rule.merge_whitelist_usernames.iter().flatten().any(is_them) {
            return Ok(true);
        }
        for name in rule.merge_whitelist_teams.iter().flatten() {
            let team: Team = self.api.get(PURPOSE, &repo.path(&format!("teams/{name}"))).read().await?;
            if roles::members(&self.api, &team).await?.iter().flatten().any(|user| is_them(&user.login)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn readers(&self, name: &str, reading: Reading) -> Result<Option<(RepoId, Readers)>> {
        readers::read(&self.api, name, reading).await
    }
}
