//! The parts of the answers of GitLab's API that we read.

use jiff::Timestamp;
use serde::Deserialize;

use crate::{Comment, Listing, ThreadText};
use forgecrew_domain::command::is_hold_label;
use forgecrew_domain::ids::{AccountId, CommentId, CommitId, Moment, RepoId};
use forgecrew_domain::people::Account;

#[derive(Clone, Deserialize)]
pub(super) struct GitlabUser {
    pub id: u64,
    pub username: String,
}

/// What a deleted account wrote goes to the user `ghost`, who is no member anywhere, or to nobody.
pub(super) fn account(user: Option<GitlabUser>) -> Account {
    let GitlabUser { id, username } = user.unwrap_or_else(|| GitlabUser { id: 0, username: "ghost".into() });
    Account { id: AccountId::new(id), login: username }
}

#[derive(Deserialize)]
pub(super) struct GitlabProject {
    pub archived: Option<bool>,
    pub id: u64,
    pub path_with_namespace: String,
    pub default_branch: Option<String>,
    #[serde(default)]
    pub empty_repo: bool,
    pub merge_trains_enabled: Option<bool>,
    pub namespace: Option<Namespace>,
}

#[derive(Deserialize)]
pub(super) struct Namespace {
    pub id: u64,
    /// The kind is `group` or `user`.
    pub kind: String,
    pub full_path: String,
}

impl GitlabProject {
    pub(super) fn listing(&self) -> Listing {
        Listing { id: RepoId::new(self.id), name: self.path_with_namespace.clone() }
    }
}

#[derive(Deserialize)]
pub(super) struct GitlabBranch {
    pub commit: GitlabCommit,
    pub protected: bool,
    #[serde(default)]
    pub developers_can_merge: bool,
}

#[derive(Deserialize)]
pub(super) struct GitlabCommit {
    pub id: String,
}

#[derive(Deserialize)]
pub(super) struct GitlabMember {
    pub access_level: u64,
    pub state: Option<String>,
    pub membership_state: Option<String>,
}

/// An issue, another work item, or a merge request.
#[derive(Deserialize)]
pub(super) struct GitlabIssue {
    pub iid: u64,
    pub title: String,
    pub description: Option<String>,
    pub author: Option<GitlabUser>,
    pub state: String,
    pub web_url: String,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub closed_at: Option<Timestamp>,
    pub merged_at: Option<Timestamp>,
    #[serde(default)]
    pub labels: Vec<String>,
    #[serde(default)]
    pub confidential: bool,
    pub discussion_locked: Option<bool>,
    pub sha: Option<String>,
    /// Older servers call this field `work_in_progress`.
    pub draft: Option<bool>,
    pub work_in_progress: Option<bool>,
    pub detailed_merge_status: Option<String>,
    pub reviewers: Option<Vec<GitlabUser>>,
    pub source_branch: Option<String>,
    pub target_branch: Option<String>,
    pub source_project_id: Option<u64>,
}

impl GitlabIssue {
    /// Gives the head of a merge request that is open and no draft.
    pub(super) fn ready_head(&self) -> Option<CommitId> {
        if self.state != "opened" || self.is_draft() {
            return None;
        }
        self.sha.as_ref().map(CommitId::new)
    }

    pub(super) fn is_draft(&self) -> bool {
        self.draft.or(self.work_in_progress) == Some(true)
    }

    pub(super) fn is_held(&self) -> bool {
        self.labels.iter().any(|label| is_hold_label(label))
    }

    pub(super) fn text(&self) -> ThreadText {
        ThreadText { title: self.title.as_str().into(), body: self.description.as_deref().unwrap_or_default().into() }
    }
}

#[derive(Deserialize)]
pub(super) struct Discussion {
    pub id: String,
    pub notes: Vec<GitlabNote>,
}

#[derive(Deserialize)]
pub(super) struct GitlabNote {
    pub id: u64,
    pub body: String,
    pub author: Option<GitlabUser>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    /// A system note is GitLab's own record of something that `author` did.
    pub system: bool,
    /// An internal note is hidden from some who can read the thread. Older servers call this field `confidential`.
    pub internal: Option<bool>,
    pub confidential: Option<bool>,
    /// Only a note on a diff has a position.
    pub position: Option<DiffPosition>,
    pub resolved: Option<bool>,
}

#[derive(Clone, Deserialize)]
pub(super) struct DiffPosition {
    pub new_path: Option<String>,
    pub old_path: Option<String>,
    pub new_line: Option<u64>,
    pub old_line: Option<u64>,
}

impl GitlabNote {
    pub(super) fn at(&self) -> Moment {
        Moment { second: self.created_at.as_second(), order: self.id }
    }

    /// Says whether this is a comment that someone wrote for all who can read the thread.
    pub(super) fn is_a_public_comment(&self) -> bool {
        let is_internal = self.internal.or(self.confidential) == Some(true);
        !self.system && !is_internal
    }

    /// `thread_url` is the page that the note is on.
    pub(super) fn comment(self, thread_url: &str) -> Comment {
        Comment {
            id: CommentId::new(self.id),
            url: format!("{thread_url}#note_{}", self.id),
            at: self.at(),
            edited: self.updated_at.duration_since(self.created_at).as_secs() > 0,
            updated: self.updated_at.as_second(),
            author: account(self.author),
            body: self.body.into(),
        }
    }
}

#[derive(Deserialize)]
pub(super) struct LabelEvent {
    pub id: u64,
    pub user: Option<GitlabUser>,
    pub created_at: Timestamp,
    /// There is no label once the label itself has been deleted.
    pub label: Option<GitlabLabel>,
    pub action: String,
}

#[derive(Deserialize)]
pub(super) struct GitlabLabel {
    pub name: String,
}

#[derive(Deserialize)]
pub(super) struct GitlabReaction {
    pub name: String,
    pub user: Option<GitlabUser>,
}
