//! The parts of Gitea's JSON that we read, in the API and in webhooks alike.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::api::Listed;
use crate::{Listing, ThreadText};
use forgecrew_domain::command::is_hold_label;
use forgecrew_domain::follow::Openness;
use forgecrew_domain::ids::{AccountId, CommentId, CommitId, Moment, RepoId, ThreadId, short_hash};
use forgecrew_domain::people::Account;

#[derive(Clone, Deserialize)]
pub struct User {
    pub id: i64,
    pub login: String,
}

impl User {
    pub fn is(&self, id: &AccountId) -> bool {
        AccountId::new(self.id) == *id
    }
}

impl From<User> for Account {
    fn from(user: User) -> Self {
        Self { id: AccountId::new(user.id), login: user.login }
    }
}

#[derive(Clone, Deserialize)]
pub struct Authorship {
    user: Option<User>,
    /// Set on what was migrated from another forge, where `user` may be whoever ran the migration.
    #[serde(default)]
    original_author: String,
}

impl From<Authorship> for Account {
    fn from(authorship: Authorship) -> Self {
        let ghost = || User { id: -1, login: "Ghost".into() };
        authorship.user.filter(|_| authorship.original_author.is_empty()).unwrap_or_else(ghost).into()
    }
}

#[derive(Deserialize)]
pub struct Repo {
    pub id: u64,
    pub full_name: String,
    pub default_branch: String,
    pub empty: bool,
    pub archived: bool,
    pub default_merge_style: Option<String>,
    /// The bot's.
    pub permissions: Rights,
}

impl Repo {
    pub fn listing(&self) -> Listing {
        Listing { id: RepoId::new(self.id), name: self.full_name.clone() }
    }

    pub fn path(&self, rest: &str) -> String {
        format!("repos/{}/{rest}", self.full_name)
    }
}

#[derive(Deserialize)]
pub struct Rights {
    pub admin: bool,
    pub push: bool,
}

#[derive(Deserialize)]
pub struct Permission {
    pub permission: String,
    pub user: User,
}

#[derive(Deserialize)]
pub struct Team {
    pub id: u64,
    pub name: String,
    pub permission: String,
    /// Its access to each part of a repository, such as `repo.code`.
    pub units_map: Option<HashMap<String, String>>,
}

/// An issue, or a pull request in either of its two forms.
#[derive(Deserialize)]
pub struct Issue {
    pub number: u64,
    pub title: String,
    pub body: String,
    #[serde(flatten)]
    pub author: Authorship,
    pub state: String,
    pub labels: Option<Vec<Label>>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    /// Set where a pull request comes in the form of an issue.
    pub pull_request: Option<IgnoredAny>,
    /// Set where it comes in its own form.
    pub head: Option<Head>,
    pub base: Option<Head>,
    pub draft: Option<bool>,
    pub merged: Option<bool>,
    pub is_locked: Option<bool>,
    pub closed_at: Option<Timestamp>,
}

impl Issue {
    pub fn thread(&self) -> ThreadId {
        let is_pull = self.pull_request.is_some() || self.head.is_some();
        if is_pull { ThreadId::Pull(self.number) } else { ThreadId::Issue(self.number) }
    }

    /// Of a pull request in its own form, if it is open and no draft.
    pub fn ready_head(&self) -> Option<CommitId> {
        let is_ready = self.state == "open" && self.draft != Some(true);
        self.head.as_ref().filter(|head| is_ready && !head.sha.is_empty()).map(|head| CommitId::new(&head.sha))
    }

    pub fn openness(&self) -> Openness {
        match self.state.as_str() {
            "open" => Openness::Open,
            _ if self.merged == Some(true) => Openness::Merged,
            _ => Openness::Closed,
        }
    }

    pub fn is_held(&self) -> bool {
        self.labels.iter().flatten().any(|label| is_hold_label(&label.name))
    }

    pub fn text(&self) -> ThreadText {
        ThreadText { title: self.title.as_str().into(), body: self.body.as_str().into() }
    }
}

#[derive(Deserialize)]
pub struct Review {
    pub id: u64,
    #[serde(flatten)]
    pub author: Authorship,
    pub state: String,
    pub body: String,
    pub commit_id: String,
    pub submitted_at: Timestamp,
    #[serde(default)]
    pub dismissed: bool,
    #[serde(default)]
    pub comments_count: u64,
}

/// A webhook gives a review no id, so it is known by what it says. The same words on one commit count once.
/// `verdict` is whether it approves, and `None` if it only comments.
pub fn review(author: Account, verdict: Option<bool>, commit: String, body: String, second: i64) -> crate::Review {
    let (approved, wants_changes) = (verdict == Some(true), verdict == Some(false));
    let words = digest(&format!("{approved} {commit} {}", body.trim()));
    crate::Review {
        key: format!("{}/{words}{}", author.id, if wants_changes { "/changes" } else { "" }),
        author,
        approved,
        wants_changes,
        commit: (!commit.is_empty()).then(|| CommitId::new(commit)),
        body: body.into(),
        at: Moment::unordered(second),
    }
}

pub fn digest(text: &str) -> String {
    short_hash(text, 8)
}

#[derive(Deserialize)]
pub struct Pull {
    pub number: u64,
    pub html_url: String,
    pub user: Option<User>,
    pub head: Head,
    pub base: Head,
}

impl From<Pull> for crate::Pull {
    fn from(pull: Pull) -> Self {
        Self { number: pull.number, url: Some(pull.html_url) }
    }
}

#[derive(Deserialize)]
pub struct Head {
    /// The branch's name, which `ref` no longer is once the branch is deleted.
    pub label: String,
    #[serde(rename = "ref", default)]
    pub reference: String,
    pub sha: String,
    pub repo_id: i64,
}

impl Head {
    pub fn is_in(&self, repo: u64) -> bool {
        u64::try_from(self.repo_id) == Ok(repo)
    }

    /// Anyone who can read can open a pull request by pushing to `refs/for/`, and that has no branch.
    pub fn is_a_branch(&self) -> bool {
        !self.label.is_empty() && self.label == self.reference
    }
}

#[derive(Deserialize)]
pub struct Branch {
    pub protected: bool,
    #[serde(default)]
    pub effective_branch_protection_name: String,
}

#[derive(Deserialize)]
pub struct Comment {
    pub id: u64,
    #[serde(flatten)]
    pub author: Authorship,
    pub body: String,
    pub html_url: String,
    pub created_at: Timestamp,
    pub updated_at: Option<Timestamp>,
}

impl From<Comment> for crate::Comment {
    fn from(comment: Comment) -> Self {
        Self {
            id: CommentId::new(comment.id),
            author: comment.author.into(),
            body: comment.body.into(),
            url: comment.html_url,
            at: Moment { second: comment.created_at.as_second(), order: comment.id },
            edited: comment.updated_at > Some(comment.created_at),
        }
    }
}

/// An entry of a thread's timeline. Entries and comments share one series of ids.
#[derive(Deserialize)]
pub struct Entry {
    pub id: u64,
    pub user: Option<User>,
    /// For a label, `1` if it was added and empty if it was removed.
    pub body: String,
    pub label: Option<Label>,
    pub assignee: Option<User>,
    #[serde(default)]
    pub removed_assignee: bool,
    pub created_at: Timestamp,
}

impl Entry {
    /// Of a label or an assignee.
    pub fn is_an_addition(&self) -> bool {
        if self.label.is_some() { self.body == "1" } else { !self.removed_assignee }
    }
}

#[derive(Deserialize)]
pub struct Label {
    pub id: u64,
    pub name: String,
}

#[derive(Deserialize)]
pub struct Attachment {
    pub id: u64,
    pub name: String,
    pub uuid: String,
    pub browser_download_url: String,
}

#[derive(Deserialize)]
pub struct Hook {
    pub id: u64,
    pub active: bool,
    pub config: HashMap<String, String>,
    pub events: Option<Vec<String>>,
}

macro_rules! listed {
    ($($name:ident.$id:ident),*) => {$(
        impl Listed for $name {
            fn id(&self) -> i128 {
                self.$id.into()
            }
        }
    )*};
}

listed!(User.id, Repo.id, Issue.number, Review.id, Pull.number, Comment.id, Entry.id, Label.id, Attachment.id, Hook.id);
