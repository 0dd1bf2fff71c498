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
pub struct User {
    pub id: u64,
    pub login: String,
    #[serde(default, rename = "type")]
    pub kind: Option<String>,
}

/// A deleted account comes as `null`, or as the user `ghost`, who has no rights anywhere.
pub fn account(user: Option<User>) -> Account {
    let User { id, mut login, kind } = user.unwrap_or_else(|| User { id: 0, login: "ghost".into(), kind: None });
    // Some of GitHub's own, such as `Copilot`, come without the ending by which bots are known.
    if kind.as_deref() == Some("Bot") && !login.ends_with("[bot]") {
        login.push_str("[bot]");
    }
    Account { id: AccountId::new(id), login }
}

#[derive(Deserialize)]
pub struct App {
    pub slug: String,
    pub html_url: String,
    pub owner: Owner,
    #[serde(default)]
    pub events: Vec<String>,
}

/// A user, an organization or an enterprise.
#[derive(Deserialize)]
pub struct Owner {
    pub login: Option<String>,
    /// What an enterprise has in its place.
    pub slug: Option<String>,
}

impl Owner {
    pub fn name(&self) -> &str {
        self.login.as_deref().or(self.slug.as_deref()).unwrap_or_default()
    }
}

#[derive(Deserialize)]
pub struct Installation {
    pub id: u64,
    pub account: Option<Owner>,
    #[serde(default)]
    pub permissions: BTreeMap<String, String>,
    pub suspended_at: Option<IgnoredAny>,
}

#[derive(Deserialize)]
pub struct Repo {
    pub id: u64,
    pub full_name: String,
    #[serde(default)]
    pub default_branch: String,
    #[serde(default)]
    pub archived: bool,
    /// Of a plain token's user.
    pub permissions: Option<Rights>,
    pub allow_merge_commit: Option<bool>,
    pub allow_squash_merge: Option<bool>,
}

impl Repo {
    pub fn listing(&self) -> Listing {
        Listing { id: RepoId::new(self.id), name: self.full_name.clone() }
    }
}

#[derive(Deserialize)]
pub struct Rights {
    pub admin: bool,
    pub push: bool,
}

/// An issue, or a pull request in either of its two forms.
#[derive(Deserialize)]
pub struct Issue {
    pub number: u64,
    pub title: String,
    pub body: Option<String>,
    pub user: Option<User>,
    #[serde(default)]
    pub state: String,
    pub draft: Option<bool>,
    pub merged: Option<bool>,
    pub locked: Option<bool>,
    pub stack: Option<Stack>,
    pub labels: Option<Vec<Label>>,
    pub node_id: Option<String>,
    pub closed_at: Option<Timestamp>,
    pub html_url: String,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    /// Set where a pull request comes in the form of an issue.
    pub pull_request: Option<IgnoredAny>,
    /// Set where it comes in its own form.
    pub head: Option<Branch>,
    pub base: Option<Branch>,
}

impl Issue {
    pub fn thread(&self) -> ThreadId {
        let is_pull = self.pull_request.is_some() || self.head.is_some();
        if is_pull { ThreadId::Pull(self.number) } else { ThreadId::Issue(self.number) }
    }

    /// Whether it is a pull request that is open and no draft.
    pub fn is_ready(&self) -> bool {
        matches!(self.thread(), ThreadId::Pull(_)) && self.state == "open" && self.draft != Some(true)
    }

    pub fn ready_head(&self) -> Option<CommitId> {
        self.head.as_ref().filter(|_| self.is_ready()).map(|head| CommitId::new(&head.sha))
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
        ThreadText { title: self.title.as_str().into(), body: self.body.as_deref().unwrap_or_default().into() }
    }
}

#[derive(Deserialize)]
pub struct Branch {
    #[serde(rename = "ref")]
    pub name: String,
    pub sha: String,
    /// `None` for a fork that has been deleted.
    pub repo: Option<Id>,
}

#[derive(Deserialize)]
pub struct Id {
    pub id: u64,
}

#[derive(Deserialize)]
pub struct Comment {
    pub id: u64,
    pub user: Option<User>,
    pub body: Option<String>,
    pub html_url: String,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

impl From<Comment> for crate::Comment {
    fn from(comment: Comment) -> Self {
        Self {
            id: CommentId::new(comment.id),
            author: account(comment.user),
            body: comment.body.unwrap_or_default().into(),
            url: comment.html_url,
            at: Moment { second: comment.created_at.as_second(), order: comment.id },
            edited: comment.updated_at > comment.created_at,
        }
    }
}

#[derive(Deserialize)]
pub struct Review {
    pub id: u64,
    pub user: Option<User>,
    pub body: Option<String>,
    /// In lower case in webhooks, and in upper case in the API.
    pub state: String,
    pub commit_id: Option<String>,
    pub submitted_at: Option<Timestamp>,
}

impl Review {
    /// `None` while it is pending.
    pub fn submitted(self) -> Option<crate::Review> {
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
pub struct Stack {
    pub base: StackBase,
}

#[derive(Deserialize)]
pub struct StackBase {
    #[serde(rename = "ref")]
    pub name: String,
}

#[derive(Deserialize)]
pub struct IssueEvent {
    pub id: u64,
    pub event: String,
    pub actor: Option<User>,
    pub created_at: Timestamp,
    pub label: Option<Label>,
    pub assignee: Option<User>,
    pub assigner: Option<User>,
}

#[derive(Deserialize)]
pub struct Label {
    pub name: String,
}

#[derive(Deserialize)]
pub struct Hook {
    pub id: u64,
    pub config: HookConfig,
}

#[derive(Deserialize)]
pub struct HookConfig {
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
