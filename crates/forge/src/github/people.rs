//! Accounts on GitHub, and what they may do.

use std::collections::BTreeSet;

use async_trait::async_trait;
use serde::Deserialize;

use super::Github;
use super::api::Identity;
use super::wire::{GithubUser, WithId, account};
use crate::{People, Reading, Result, rest};
use forgecrew_domain::checkout::Readers;
use forgecrew_domain::ids::RepoId;
use forgecrew_domain::people::{Account, Role};
use forgecrew_domain::run::Person;

#[derive(Deserialize)]
struct RepoVisibility {
    private: bool,
    visibility: Option<String>,
    owner: WithId,
}

#[async_trait]
impl People for Github {
    async fn bot(&self, repo: &RepoId) -> Result<Account> {
        let read = || async {
            let (who, path) = match self.api.app() {
                Some(_) => (Identity::BesideRepo(repo.clone()), format!("users/{}[bot]", self.app().await?.slug)),
                None => (Identity::Ourselves, "user".into()),
            };
            Ok(account(Some(self.api.acting_as(who).get("read the bot's account", &path).read().await?)))
        };
        self.bot.get_or_try_init(read).await.cloned()
    }

    fn email(&self, Account { id, login }: &Account) -> String {
        format!("{id}+{login}@users.noreply.{}", rest::host(&self.api.urls.web))
    }

    async fn owner(&self) -> Result<Option<String>> {
        if self.api.app().is_none() {
            return Ok(None);
        }
        // An enterprise has no login, and only its own organizations can install its App.
        Ok(self.app().await?.owner.login.clone())
    }

    async fn role(&self, repo: &RepoId, who: &Account) -> Result<Role> {
        #[derive(Deserialize)]
        struct CollaboratorPermission {
            /// Here `maintain` shows as `write`, `triage` as `read`, and a custom role as its base.
            permission: String,
            #[serde(default)]
            role_name: String,
            user: Option<GithubUser>,
        }

        let call = self.api.in_repo(repo).get(format!("read the role of `{}`", who.login), "collaborators");
        let found: Option<CollaboratorPermission> =
            call.part(&who.login).part("permission").tolerate(&[404]).read_if_there().await?;
        // The login may have gone to someone else.
        let Some(found) = found.filter(|found| account(found.user.clone()).id == who.id) else {
            return Ok(Role::Viewer);
        };
        Ok(match (found.permission.as_str(), found.role_name.as_str()) {
            ("admin", _) => Role::Owner,
            ("write", "maintain") => Role::Maintainer,
            ("write", _) => Role::Developer,
            _ => Role::Viewer,
        })
    }

    /// GitHub gives an account's highest permission, however it has come by that.
    async fn may_hide_the_role(&self, _: &RepoId, _: &Account) -> Result<bool> {
        Ok(false)
    }

    /// `wire::account` gives every account of the type `Bot` a name that says so.
    async fn is_bot(&self, account: &Account) -> Result<bool> {
        Ok(account.is_named_like_a_bot())
    }

    /// A protected branch takes a maintainer in any case, and GitHub's limits on who may push never hold one back.
    async fn may_merge(&self, _: &RepoId, _: &str, _: &Person) -> Result<bool> {
        Ok(true)
    }

    /// Whoever can read a repository's issues on GitHub can read its code.
    async fn readers(&self, name: &str, _: Reading) -> Result<Option<(RepoId, Readers)>> {
        let api = &self.api;
        let (repos, failure) = api.writable_repos().await?;
        let Some(repo) = repos.iter().find(|repo| repo.full_name.eq_ignore_ascii_case(name)) else {
            return failure.map_or(Ok(None), Err);
        };
        let id = repo.listing().id;
        let purpose = format!("find out who can read {name}");
        let call = api.beside_repo(&id).get(&purpose, &format!("repos/{}", repo.full_name));
        let RepoVisibility { private, visibility, owner } = call.read().await?;
        if !private {
            return Ok(Some((id, Readers::Everyone)));
        }
        // These include the organization's owners, and those who have access through a team or as its members.
        let accounts: Vec<WithId> = api.in_repo(&id).get(purpose, "collaborators").list().await?;
        let mut readers: BTreeSet<_> = accounts.iter().map(|account| format!("account {}", account.id)).collect();
        if visibility.as_deref() == Some("internal") {
            readers.insert(format!("the enterprise of {}", owner.id));
        }
        Ok(Some((id, Readers::Only(readers))))
    }
}
