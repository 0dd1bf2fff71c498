//! The parts of GitHub's JSON that we read, in the API and in webhooks alike.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::{Listing, ThreadText};
use forgecrew_domain::command::is_hold_label;
use forgecrew_domain::follow::Openness;
use forgecrew_domain::ids::{AccountId, CommentId, CommitId, Moment, RepoId, ThreadId};
use forgecrew_domain::people::Account;

#[derive(Clone, Deserialize)]
pub struct GithubUser {
    pub id: u64,
    pub login: String,
    #[serde(default, rename = "type")]
    pub kind: Option<String>,
}

/// A deleted account comes as `null`, or as the user `ghost`, who has no rights anywhere.
pub(super) fn account(user: Option<GithubUser>) -> Account {
    let GithubUser { id, mut login, kind } =
        user.unwrap_or_else(|| GithubUser { id: 0, login: "ghost".into(), kind: None });
    // Some of GitHub's own, such as `Copilot`, come without the ending by which bots are known.
    if kind.as_deref() == Some("Bot") && !login.ends_with("[bot]") {
        login.push_str("[bot]");
    }
    Account { id: AccountId::new(id), login }
}

#[derive(Deserialize)]
pub(super) struct GithubApp {
    pub slug: String,
    pub html_url: String,
    pub owner: GithubOwner,
    #[serde(default)]
    pub events: Vec<String>,
}

/// A user, an organization or an enterprise.
#[derive(Deserialize)]
pub(super) struct GithubOwner {
    pub login: Option<String>,
    /// An enterprise has this in place of a login.
    pub slug: Option<String>,
}

impl GithubOwner {
    pub(super) fn name(&self) -> &str {
        self.login.as_deref().or(self.slug.as_deref()).unwrap_or_default()
    }
}

#[derive(Deserialize)]
pub(super) struct Installation {
    pub id: u64,
    pub account: Option<GithubOwner>,
    #[serde(default)]
    pub permissions: BTreeMap<String, String>,
    pub suspended_at: Option<IgnoredAny>,
}

#[derive(Deserialize)]
pub(super) struct GithubRepo {
    pub id: u64,
    pub full_name: String,
    #[serde(default)]
    pub default_branch: String,
    #[serde(default)]
    pub archived: bool,
    /// The rights of a plain token's user.
    pub permissions: Option<GithubRights>,
    pub allow_merge_commit: Option<bool>,
    pub allow_squash_merge: Option<bool>,
}

impl GithubRepo {
    pub(super) fn listing(&self) -> Listing {
        Listing { id: RepoId::new(self.id), name: self.full_name.clone() }
    }
}

#[derive(Deserialize)]
pub(super) struct GithubRights {
    pub admin: bool,
    pub push: bool,
}

/// An issue, or a pull request in either of its two forms.
#[derive(Deserialize)]
pub(super) struct GithubIssue {
    pub number: u64,
    pub title: String,
    pub body: Option<String>,
    pub user: Option<GithubUser>,
    #[serde(default)]
    pub state: String,
    pub draft: Option<bool>,
    pub merged: Option<bool>,
    pub mergeable_state: Option<String>,
    pub locked: Option<bool>,
    pub stack: Option<GithubStack>,
    pub labels: Option<Vec<GithubLabel>>,
    pub node_id: Option<String>,
    pub closed_at: Option<Timestamp>,
    pub html_url: String,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    /// This is set where a pull request comes in the form of an issue.
    pub pull_request: Option<IgnoredAny>,
    /// The head and the base are set where a pull request comes in its own form.
    pub head: Option<GithubBranch>,
    pub base: Option<GithubBranch>,
}

impl GithubIssue {
    pub(super) fn thread(&self) -> ThreadId {
        let is_pull = self.pull_request.is_some() || self.head.is_some();
        if is_pull { ThreadId::Pull(self.number) } else { ThreadId::Issue(self.number) }
    }

    /// Says whether this is a pull request that is open and no draft.
    pub(super) fn is_ready(&self) -> bool {
        matches!(self.thread(), ThreadId::Pull(_)) && self.state == "open" && self.draft != Some(true)
    }

    pub(super) fn ready_head(&self) -> Option<CommitId> {
        if !self.is_ready() {
            return None;
        }
        self.head.as_ref().map(|head| CommitId::new(&head.sha))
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
        ThreadText { title: self.title.as_str().into(), body: self.body.as_deref().unwrap_or_default().into() }
    }
}

#[derive(Deserialize)]
pub(super) struct GithubBranch {
    #[serde(rename = "ref")]
    pub name: String,
    pub sha: String,
    /// There is no repository for a fork that has been deleted.
    pub repo: Option<WithId>,
}

#[derive(Deserialize)]
pub(super) struct WithId {
    pub id: u64,
}

#[derive(Deserialize)]
pub struct GithubComment {
    pub id: u64,
    pub user: Option<GithubUser>,
    pub body: Option<String>,
    pub html_url: String,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

impl From<GithubComment> for crate::Comment {
    fn from(comment: GithubComment) -> Self {
        Self {
            id: CommentId::new(comment.id),
            author: account(comment.user),
            body: comment.body.unwrap_or_default().into(),
            url: comment.html_url,
            at: Moment { second: comment.created_at.as_second(), order: comment.id },
            edited: comment.updated_at > comment.created_at,
            updated: comment.updated_at.as_second(),
        }
    }
}

#[derive(Deserialize)]
pub(super) struct GithubReview {
    pub id: u64,
    pub user: Option<GithubUser>,
    pub body: Option<String>,
    /// The state is in lower case in webhooks, and in upper case in the API.
    pub state: String,
    pub commit_id: Option<String>,
    pub submitted_at: Option<Timestamp>,
}

impl GithubReview {
    /// Gives `None` while the review is pending.
    pub(super) fn submitted(self) -> Option<crate::Review> {
        Some(crate::Review {
            key: self.id.to_string(),
            author: account(self.user),
            approved: self.state.eq_ignore_ascii_case("approved"),
            wants_changes: self.state.eq_ignore_ascii_case("changes_requested"),
            commit: self.commit_id.map(CommitId::new),
            body: self.body.unwrap_or_default().into(),
            at: Moment::unordered(self.submitted_at?.as_second()),
        })
    }
}

#[derive(Deserialize)]
pub(super) struct GithubStack {
    pub base: StackBase,
}

#[derive(Deserialize)]
pub(super) struct StackBase {
    #[serde(rename = "ref")]
    pub name: String,
}

#[derive(Deserialize)]
pub(super) struct IssueEvent {
    pub id: u64,
    pub event: String,
    pub actor: Option<GithubUser>,
    pub created_at: Timestamp,
    pub label: Option<GithubLabel>,
    pub assignee: Option<GithubUser>,
    pub assigner: Option<GithubUser>,
}

#[derive(Deserialize)]
pub(super) struct GithubLabel {
    pub name: String,
}

#[derive(Deserialize)]
pub(super) struct GithubHook {
    pub id: u64,
    pub config: HookConfig,
}

#[derive(Deserialize)]
pub(super) struct HookConfig {
    pub url: Option<String>,
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_account_is_a_bot_by_its_type_whatever_its_name() {
        for (login, kind, is_bot) in
            [("Copilot", "Bot", true), ("renovate[bot]", "Bot", true), ("robot", "User", false)]
        {
            let user = serde_json::from_value(json!({ "id": 1, "login": login, "type": kind })).unwrap();
            assert_eq!(account(user).is_named_like_a_bot(), is_bot, "{login}");
        }
    }
}

#[derive(Deserialize)]
pub(super) struct GithubReaction {
    pub user: Option<GithubUser>,
    pub content: String,
}
