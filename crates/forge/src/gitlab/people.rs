//! What GitLab tells the bot of an account, and what it keeps from it.

use std::sync::PoisonError;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Gitlab, number};
use crate::Result;
use forgecrew_domain::ids::RepoId;
use forgecrew_domain::people::Account;

impl Gitlab {
    /// A service account can have any name. No account ever changes its kind, so each is asked for once.
    pub(super) async fn is_a_bots_account(&self, who: &Account) -> Result<bool> {
        #[derive(Deserialize)]
        struct Profile {
            bot: Option<bool>,
        }

        if who.is_named_like_a_bot() {
            return Ok(true);
        }
        let known = || self.is_bot_by_account.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(is_bot) = known().get(&who.id).copied() {
            return Ok(is_bot);
        }
        let call = self.api.get(format!("read the account `{}`", who.login), format!("users/{}", number(&who.id)))?;
        let profile: Option<Profile> = call.read_if_there().await?;
        let is_bot = profile.is_some_and(|profile| profile.bot == Some(true));
        known().insert(who.id.clone(), is_bot);
        Ok(is_bot)
    }

    /// The project's group, if the bot is no member of it. Where a private group has been invited to that, GitLab then
    /// leaves its people out of the project's members.
    pub(super) async fn group_without_the_bot(&self, repo: &RepoId) -> Result<Option<String>> {
        let Some(group) = self.project(repo).await?.namespace.filter(|namespace| namespace.kind == "group") else {
            return Ok(None);
        };
        let path = format!("groups/{}/members/all/{}", group.id, self.account().await?.id);
        let answer = self.api.get("read the bot's role in the group", path)?.expect(&[403, 404]).send().await?;
        Ok(if answer.status.is_success() { None } else { Some(group.full_path) })
    }

    pub(super) async fn is_a_visible_member(&self, repo: &RepoId, who: &Account) -> Result<bool> {
        let path = format!("projects/{repo}/members/all/{}", number(&who.id));
        let call = self.api.get(format!("read the role of `{}`", who.login), path)?;
        Ok(call.read_if_there::<IgnoredAny>().await?.is_some())
    }
}
