//! What GitLab tells the bot of an account and its rights, and what it keeps from it.

use std::collections::BTreeSet;
use std::sync::PoisonError;

use async_trait::async_trait;
use gitlab::api::projects::members::AllProjectMember;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use regex::Regex;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::wire::GitlabMember;
use super::{Gitlab, number};
use crate::{ForgeError, People, Reading, Result, rest};
use forgecrew_domain::checkout::Readers;
use forgecrew_domain::ids::RepoId;
use forgecrew_domain::people::{Account, Role};
use forgecrew_domain::run::Person;

/// This is the lowest access level that can clone a private project. Guests and planners read only its issues.
const REPORTER: u64 = 20;
const DEVELOPER: u64 = 30;
pub(super) const MAINTAINER: u64 = 40;
const OWNER: u64 = 50;

#[derive(Deserialize)]
struct ProtectedBranch {
    name: String,
    merge_access_levels: Vec<MergeAccess>,
}

#[derive(Deserialize)]
struct MergeAccess {
    access_level: Option<u64>,
    user_id: Option<u64>,
    group_id: Option<u64>,
}

#[derive(Deserialize)]
struct ProjectVisibility {
    id: u64,
    visibility: String,
    /// The level `private` keeps the code of a visible project to its members.
    repository_access_level: Option<String>,
}

#[derive(Deserialize)]
struct ListedMember {
    id: u64,
    access_level: u64,
    membership_state: Option<String>,
}

#[async_trait]
impl People for Gitlab {
    async fn bot(&self, _: &RepoId) -> Result<Account> {
        self.bot_account().await
    }

    fn email(&self, Account { id, login }: &Account) -> String {
        format!("{id}-{login}@users.noreply.{}", rest::host(&self.api.url))
    }

    /// Nobody can install the bot: it has to be made a member.
    async fn owner(&self) -> Result<Option<String>> {
        Ok(None)
    }

    async fn role(&self, repo: &RepoId, who: &Account) -> Result<Role> {
        // `all` includes those who are members through a group.
        let member = AllProjectMember::builder().project(repo.as_str()).user(number(&who.id)).build();
        let call = self.api.endpoint(format!("read the role of `{}`", who.login), member)?;
        let member: Option<GitlabMember> = call.tolerate(&[404]).read_if_there().await?;
        let is_active =
            |it: &GitlabMember| [&it.state, &it.membership_state].into_iter().flatten().all(|state| state == "active");
        Ok(match member.filter(is_active).map_or(0, |member| member.access_level) {
            OWNER.. => Role::Owner,
            MAINTAINER.. => Role::Maintainer,
            DEVELOPER.. => Role::Developer,
            _ => Role::Viewer,
        })
    }

    async fn may_hide_the_role(&self, repo: &RepoId, who: &Account) -> Result<bool> {
        Ok(!self.is_a_visible_member(repo, who).await? && self.group_without_the_bot(repo).await?.is_some())
    }

    /// A service account can have any name. No account ever changes its kind, so each is asked for once.
    async fn is_bot(&self, who: &Account) -> Result<bool> {
        #[derive(Deserialize)]
        struct UserProfile {
            bot: Option<bool>,
        }

        if who.is_named_like_a_bot() {
            return Ok(true);
        }
        let known = || self.is_bot_by_account.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(is_bot) = known().get(&who.id).copied() {
            return Ok(is_bot);
        }
        let call = self.api.get(format!("read the account `{}`", who.login), &format!("users/{}", number(&who.id)))?;
        let profile: Option<UserProfile> = call.tolerate(&[404]).read_if_there().await?;
        let is_bot = profile.is_some_and(|profile| profile.bot == Some(true));
        known().insert(who.id.clone(), is_bot);
        Ok(is_bot)
    }

    /// Of several rules that match, the most lenient holds. A rule that names people or groups, which takes Premium,
    /// lets nobody merge through the bot.
    async fn may_merge(&self, repo: &RepoId, branch: &str, who: &Person) -> Result<bool> {
        const PURPOSE: &str = "read who may merge";
        let listing = self.api.get(PURPOSE, &format!("projects/{repo}/protected_branches"))?;
        let mut rules: Vec<ProtectedBranch> = match listing.list().await {
            // Older servers show the rules only to Maintainers, so the bot is a Developer.
            Err(ForgeError::Refused(_)) => {
                let found = self.api.branch(PURPOSE, repo, branch).await?;
                return Ok(found.is_some_and(|found| !found.protected || found.developers_can_merge));
            }
            rules => rules?,
        };
        rules.retain(|rule| matches_with_wildcards(&rule.name, branch));
        let level = if who.role >= Role::Maintainer { MAINTAINER } else { DEVELOPER };
        let allows = |it: &MergeAccess| {
            it.user_id.or(it.group_id).is_none() && it.access_level.is_some_and(|least| (1..=level).contains(&least))
        };
        Ok(rules.is_empty() || rules.iter().flat_map(|rule| &rule.merge_access_levels).any(allows))
    }

    async fn readers(&self, name: &str, reading: Reading) -> Result<Option<(RepoId, Readers)>> {
        let api = &self.api;
        let purpose = format!("find out who can read {name}");
        let path = format!("projects/{}", utf8_percent_encode(name, NON_ALPHANUMERIC));
        let Some(project) = api.get(&purpose, &path)?.tolerate(&[404]).read_if_there::<ProjectVisibility>().await?
        else {
            return Ok(None);
        };
        let id = RepoId::new(project.id);
        let is_open = reading == Reading::Threads || project.repository_access_level.as_deref() == Some("enabled");
        if is_open && project.visibility == "public" {
            return Ok(Some((id, Readers::Everyone)));
        }
        let mut members: Vec<ListedMember> = api.get(purpose, &format!("projects/{id}/members/all"))?.list().await?;
        if reading == Reading::Code {
            members.retain(|it| it.access_level >= REPORTER && it.membership_state.as_deref() != Some("awaiting"));
        }
        let mut readers: BTreeSet<_> = members.iter().map(|member| format!("account {}", member.id)).collect();
        if is_open && project.visibility == "internal" {
            readers.insert("all who have signed in".to_owned());
        }
        Ok(Some((id, Readers::Only(readers))))
    }
}

impl Gitlab {
    /// Gives the project's group, if the bot is no member of it. Where a private group has been invited to that group,
    /// GitLab then leaves its people out of the project's members.
    pub(super) async fn group_without_the_bot(&self, repo: &RepoId) -> Result<Option<String>> {
        let Some(group) = self.project(repo).await?.namespace.filter(|namespace| namespace.kind == "group") else {
            return Ok(None);
        };
        let path = format!("groups/{}/members/all/{}", group.id, self.bot_account().await?.id);
        let answer = self.api.get("read the bot's role in the group", &path)?.tolerate(&[403, 404]).send().await?;
        Ok(if answer.status.is_success() { None } else { Some(group.full_path) })
    }

    async fn is_a_visible_member(&self, repo: &RepoId, who: &Account) -> Result<bool> {
        let path = format!("projects/{repo}/members/all/{}", number(&who.id));
        let call = self.api.get(format!("read the role of `{}`", who.login), &path)?;
        Ok(call.tolerate(&[404]).read_if_there::<IgnoredAny>().await?.is_some())
    }
}

/// In the name of a protected branch, `*` stands for any text.
fn matches_with_wildcards(pattern: &str, branch: &str) -> bool {
    let pattern = format!("^{}$", regex::escape(pattern).replace(r"\*", ".*"));
    Regex::new(&pattern).is_ok_and(|pattern| pattern.is_match(branch))
}
