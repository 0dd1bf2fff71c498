//! Who is behind an account, and what they may do. The crew's trust rests on these answers.

use async_trait::async_trait;

use crate::Result;
use forgecrew_domain::checkout::Readers;
use forgecrew_domain::ids::RepoId;
use forgecrew_domain::people::{Account, Role};
use forgecrew_domain::run::Person;

#[async_trait]
pub trait People {
    /// Gives the bot's own account, which is the same in every repository.
    async fn bot(&self, repo: &RepoId) -> Result<Account>;
    /// Gives the address by which the forge links a commit to this account.
    fn email(&self, account: &Account) -> String;
    /// Gives the account that owns the bot, if anyone can bring the bot into their own repositories by installing it.
    async fn owner(&self) -> Result<Option<String>>;
    /// A role is never cached. Strangers and deleted accounts are viewers.
    async fn role(&self, repo: &RepoId, account: &Account) -> Result<Role>;
    /// Says whether someone who seems to be a viewer may have a role that the forge keeps from the bot.
    async fn may_hide_the_role(&self, repo: &RepoId, account: &Account) -> Result<bool>;
    /// Says whether a program stands behind the account, and no person.
    async fn is_bot(&self, account: &Account) -> Result<bool>;
    /// Gives false if the branch's own rules keep this person from merging, whatever their role allows.
    async fn may_merge(&self, repo: &RepoId, branch: &str, who: &Person) -> Result<bool>;
    /// Gives the id of the repository with this name and who can read that part of it, or `None` if the bot cannot see
    /// it.
    async fn readers(&self, name: &str, reading: Reading) -> Result<Option<(RepoId, Readers)>>;
}

/// The part of a repository whose readers are asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    /// Who can read the issues and pull requests. In doubt, someone counts as a reader.
    Threads,
    /// Who can read the code. In doubt, someone does not count as a reader.
    Code,
}
