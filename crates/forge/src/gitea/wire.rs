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
pub struct GiteaUser {
    pub id: i64,
    pub login: String,
}

impl GiteaUser {
    pub fn is(&self, id: &AccountId) -> bool {
        AccountId::new(self.id) == *id
    }
}

impl From<GiteaUser> for Account {
    fn from(user: GiteaUser) -> Self {
        Self { id: AccountId::new(user.id), login: user.login }
    }
}

#[derive(Clone, Deserialize)]
pub struct Authorship {
    user: Option<GiteaUser>,
    /// This is set on what was migrated from another forge, where `user` may be whoever ran the migration.
    #[serde(default)]
    original_author: String,
}

impl From<Authorship> for Account {
    fn from(authorship: Authorship) -> Self {
        let ghost = || GiteaUser { id: -1, login: "Ghost".into() };
        if !authorship.original_author.is_empty() {
            return ghost().into();
        }
        authorship.user.unwrap_or_else(ghost).into()
    }
}

#[derive(Deserialize)]
pub(super) struct GiteaRepo {
    pub id: u64,
    pub full_name: String,
    pub default_branch: String,
    pub empty: bool,
    pub archived: bool,
    pub default_merge_style: Option<String>,
    /// The bot's own rights in the repository.
    pub permissions: GiteaRights,
}

impl GiteaRepo {
    pub(super) fn listing(&self) -> Listing {
        Listing { id: RepoId::new(self.id), name: self.full_name.clone() }
    }

    pub(super) fn path(&self, tail: &str) -> String {
        format!("repos/{}/{tail}", self.full_name)
    }
}

#[derive(Deserialize)]
pub(super) struct GiteaRights {
    pub admin: bool,
    pub push: bool,
}

#[derive(Deserialize)]
pub(super) struct GiteaPermission {
    pub permission: String,
    pub user: GiteaUser,
}

#[derive(Deserialize)]
pub(super) struct Team {
    pub id: u64,
    pub name: String,
    pub permission: String,
    /// The team's access to each part of a repository, such as `repo.code`.
    pub units_map: Option<HashMap<String, String>>,
}

/// An issue, or a pull request in either of its two forms.
#[derive(Deserialize)]
pub(super) struct GiteaIssue {
    pub number: u64,
    pub title: String,
    pub body: String,
    #[serde(flatten)]
    pub author: Authorship,
    pub state: String,
    pub labels: Option<Vec<GiteaLabel>>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    /// This is set where a pull request comes in the form of an issue.
    pub pull_request: Option<IgnoredAny>,
    /// The head and the base are set where a pull request comes in its own form.
    pub head: Option<GiteaHead>,
    pub base: Option<GiteaHead>,
    pub draft: Option<bool>,
    pub merged: Option<bool>,
    pub is_locked: Option<bool>,
    pub closed_at: Option<Timestamp>,
}

impl GiteaIssue {
    pub(super) fn thread(&self) -> ThreadId {
        let is_pull = self.pull_request.is_some() || self.head.is_some();
        if is_pull { ThreadId::Pull(self.number) } else { ThreadId::Issue(self.number) }
    }

    /// Gives the head of a pull request that came in its own form, if it is open and no draft.
    pub(super) fn ready_head(&self) -> Option<CommitId> {
        let is_ready = self.state == "open" && self.draft != Some(true);
        let head = self.head.as_ref()?;
        if is_ready && !head.sha.is_empty() { Some(CommitId::new(&head.sha)) } else { None }
    }

    pub(super) fn openness(&self) -> Openness {
        if self.state == "open" {
            Openness::Open
        } else if self.merged == Some(true) {
            Openness::Merged
        } else {
            Openness::Closed
        }
    }

    pub(super) fn is_held(&self) -> bool {
        self.labels.iter().flatten().any(|label| is_hold_label(&label.name))
    }

    pub(super) fn text(&self) -> ThreadText {
        ThreadText { title: self.title.as_str().into(), body: self.body.as_str().into() }
    }
}

#[derive(Deserialize)]
pub(super) struct GiteaReview {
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

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ReviewVerdict {
    Approves,
    WantsChanges,
    OnlyComments,
}

/// A webhook gives a review no id, so its key is made of what it says.
pub(super) fn review(
    author: Account,
    verdict: ReviewVerdict,
    commit: String,
    body: String,
    second: i64,
) -> crate::Review {
    let approved = verdict == ReviewVerdict::Approves;
    let wants_changes = verdict == ReviewVerdict::WantsChanges;
    let text_digest = digest(&format!("{approved} {commit} {}", body.trim()));
    crate::Review {
        key: format!("{}/{text_digest}{}", author.id, if wants_changes { "/changes" } else { "" }),
        author,
        approved,
        wants_changes,
        commit: if commit.is_empty() { None } else { Some(CommitId::new(commit)) },
        body: body.into(),
        at: Moment::unordered(second),
    }
}

pub(super) fn digest(text: &str) -> String {
    short_hash(text, 8)
}

#[derive(Deserialize)]
pub struct GiteaPull {
    pub number: u64,
    pub html_url: String,
    pub user: Option<GiteaUser>,
    pub head: GiteaHead,
    pub base: GiteaHead,
}

impl From<GiteaPull> for crate::Pull {
    fn from(pull: GiteaPull) -> Self {
        Self { number: pull.number, url: Some(pull.html_url) }
    }
}

#[derive(Deserialize)]
pub struct GiteaHead {
    /// The branch's name, which `ref` no longer is once the branch is deleted.
    pub label: String,
    #[serde(rename = "ref", default)]
    pub reference: String,
    pub sha: String,
    pub repo_id: i64,
}

impl GiteaHead {
    pub fn is_in(&self, repo: u64) -> bool {
        u64::try_from(self.repo_id) == Ok(repo)
    }

    /// Anyone who can read can open a pull request by pushing to `refs/for/`, and that has no branch.
    pub fn is_a_branch(&self) -> bool {
        !self.label.is_empty() && self.label == self.reference
    }
}

#[derive(Deserialize)]
pub(super) struct GiteaBranch {
    pub protected: bool,
    #[serde(default)]
    pub effective_branch_protection_name: String,
}

#[derive(Deserialize)]
pub struct GiteaComment {
    pub id: u64,
    #[serde(flatten)]
    pub author: Authorship,
    pub body: String,
    pub html_url: String,
    pub created_at: Timestamp,
    pub updated_at: Option<Timestamp>,
}

impl From<GiteaComment> for crate::Comment {
    fn from(comment: GiteaComment) -> Self {
        Self {
            id: CommentId::new(comment.id),
            author: comment.author.into(),
            body: comment.body.into(),
            url: comment.html_url,
            at: Moment { second: comment.created_at.as_second(), order: comment.id },
            edited: comment.updated_at > Some(comment.created_at),
            updated: comment.updated_at.unwrap_or(comment.created_at).as_second(),
        }
    }
}

#[derive(Deserialize)]
pub(super) struct GiteaReaction {
    pub user: Option<GiteaUser>,
    pub content: String,
}

/// An entry of a thread's timeline. Entries and comments share one series of ids.
#[derive(Deserialize)]
pub(super) struct TimelineEntry {
    pub id: u64,
    pub user: Option<GiteaUser>,
    /// For a label, the body is `1` if it was added and empty if it was removed.
    pub body: String,
    pub label: Option<GiteaLabel>,
    #[serde(rename = "type")]
    pub kind: String,
    /// A request for a review names its reviewer here too.
    pub assignee: Option<GiteaUser>,
    #[serde(default)]
    pub removed_assignee: bool,
    pub created_at: Timestamp,
}

impl TimelineEntry {
    /// Says whether the entry adds a label or an assignee.
    pub(super) fn is_an_addition(&self) -> bool {
        if self.label.is_some() { self.body == "1" } else { !self.removed_assignee }
    }
}

#[derive(Deserialize)]
pub(super) struct GiteaLabel {
    pub id: u64,
    pub name: String,
}

#[derive(Deserialize)]
pub(super) struct GiteaAttachment {
    pub id: u64,
    pub name: String,
    pub uuid: String,
    pub browser_download_url: String,
}

#[derive(Deserialize)]
pub(super) struct GiteaHook {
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

listed!(GiteaUser.id, GiteaRepo.id, GiteaIssue.number, GiteaReview.id, GiteaPull.number);
listed!(GiteaComment.id, TimelineEntry.id, GiteaLabel.id, GiteaAttachment.id, GiteaHook.id);
