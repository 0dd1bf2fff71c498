//! Threads on GitHub. A pull request's comments, labels and events are those of the issue with its number.

mod pictures;

use std::collections::BTreeMap;

use async_trait::async_trait;
use axum::http::Method;
use serde_json::json;

use super::Github;
use super::wire::{GithubComment, GithubIssue, GithubReaction, IssueEvent, account};
use crate::{Attachment, Comment, LabelAdded, People, Result, Thread, ThreadText, Threads};
use forgecrew_domain::command::LABEL_FIX;
use forgecrew_domain::ids::{CommentId, CommitId, Moment, RepoId, ThreadId};
use forgecrew_domain::outgoing::Outgoing;
use forgecrew_domain::people::Account;
use forgecrew_domain::run::Head;

#[async_trait]
impl Threads for Github {
    async fn thread(&self, repo: &RepoId, thread: ThreadId) -> Result<Thread> {
        let path = match thread {
            ThreadId::Issue(number) => format!("issues/{number}"),
            ThreadId::Pull(number) => format!("pulls/{number}"),
        };
        let issue: GithubIssue = self.api.in_repo(repo).get(format!("read {thread}"), &path).read().await?;
        let ThreadText { title, body } = issue.text();
        let state = issue.openness();
        let held = issue.is_held();
        let head = issue.head.zip(issue.base).map(|(head, base)| {
            let is_in_this_repo = head.repo.is_some_and(|source| source.id.to_string() == repo.as_str());
            Head {
                commit: CommitId::new(head.sha),
                reference: format!("refs/pull/{}/head", issue.number),
                base: base.name,
                branch: if is_in_this_repo { Some(head.name) } else { None },
            }
        });
        let is_locked = issue.locked == Some(true);
        let draft = issue.draft == Some(true);
        Ok(Thread { title, body, author: account(issue.user), state, held, is_locked, draft, head })
    }

    /// GitHub has no confidential issues.
    async fn is_confidential(&self, _: &RepoId, _: ThreadId) -> Result<bool> {
        Ok(false)
    }

    async fn comments(&self, repo: &RepoId, thread: ThreadId) -> Result<Vec<Comment>> {
        let path = format!("issues/{}/comments", thread.number());
        let call = self.api.in_repo(repo).get(format!("read the comments of {thread}"), &path);
        Ok(call.list::<GithubComment>().await?.into_iter().map(Comment::from).collect())
    }

    async fn post(&self, repo: &RepoId, thread: ThreadId, body: &Outgoing) -> Result<Comment> {
        let path = format!("issues/{}/comments", thread.number());
        let call = self.api.in_repo(repo).call(format!("comment on {thread}"), Method::POST, &path);
        Ok(call.json(json!({ "body": body.as_str() })).read::<GithubComment>().await?.into())
    }

    async fn edit(&self, repo: &RepoId, thread: ThreadId, comment: &CommentId, body: &Outgoing) -> Result<()> {
        let path = format!("issues/comments/{comment}");
        let call = self.api.in_repo(repo).call(format!("edit a comment on {thread}"), Method::PATCH, &path);
        call.json(json!({ "body": body.as_str() })).done().await
    }

    async fn delete_comment(&self, repo: &RepoId, thread: ThreadId, comment: &CommentId) -> Result<()> {
        let path = format!("issues/comments/{comment}");
        let purpose = format!("delete a comment on {thread}");
        self.api.in_repo(repo).call(purpose, Method::DELETE, &path).tolerate(&[404]).done().await
    }

    async fn acknowledge(&self, repo: &RepoId, thread: ThreadId, comment: &CommentId) -> Result<()> {
        let path = format!("issues/comments/{comment}/reactions");
        let call = self.api.in_repo(repo).call(format!("react to a comment on {thread}"), Method::POST, &path);
        call.json(json!({ "content": "eyes" })).tolerate(&[404]).done().await
    }

    async fn thumbs_up(&self, repo: &RepoId, thread: ThreadId, comment: &CommentId) -> Result<Vec<Account>> {
        let path = format!("issues/comments/{comment}/reactions");
        let reactions: Vec<GithubReaction> =
            self.api.in_repo(repo).get(format!("read the reactions in {thread}"), &path).list().await?;
        Ok(reactions.into_iter().filter(|reaction| reaction.content == "+1").map(|thumb| account(thumb.user)).collect())
    }

    async fn labels_added(&self, repo: &RepoId, thread: ThreadId, since: i64) -> Result<Vec<LabelAdded>> {
        let bot = self.bot(repo).await?;
        // The key is a label's name, or `None` for the bot's assignment.
        let mut present = BTreeMap::new();
        for event in self.issue_events(repo, thread).await? {
            let (label, by) = match event.event.as_str() {
                "labeled" | "unlabeled" => (event.label.map(|label| label.name), event.actor),
                "assigned" | "unassigned" if account(event.assignee.clone()).id == bot.id => {
                    (None, event.assigner.or(event.actor))
                }
                _ => continue,
            };
            present.remove(&label);
            let is_an_addition = matches!(event.event.as_str(), "labeled" | "assigned");
            if is_an_addition && event.created_at.as_second() >= since {
                let addition = LabelAdded {
                    key: event.id.to_string(),
                    label: label.clone().unwrap_or(LABEL_FIX.into()),
                    by: account(by),
                    at: Moment::unordered(event.created_at.as_second()),
                };
                present.insert(label, addition);
            }
        }
        let mut added: Vec<_> = present.into_values().collect();
        added.sort_by_key(|label| label.at);
        Ok(added)
    }

    async fn who_removed(&self, repo: &RepoId, thread: ThreadId, label: &str) -> Result<Option<Account>> {
        let is_about_the_label =
            |event: &IssueEvent| event.label.as_ref().is_some_and(|it| it.name.eq_ignore_ascii_case(label));
        let last = self.issue_events(repo, thread).await?.into_iter().rfind(is_about_the_label);
        Ok(last.filter(|event| event.event == "unlabeled").map(|event| account(event.actor)))
    }

    async fn set_label(&self, repo: &RepoId, thread: ThreadId, label: &str, present: bool) -> Result<()> {
        let path = format!("issues/{}/labels", thread.number());
        let purpose = format!("change the label `{label}` of {thread}");
        if present {
            self.api.in_repo(repo).call(purpose, Method::POST, &path).json(json!({ "labels": [label] })).done().await
        } else {
            self.api.in_repo(repo).call(purpose, Method::DELETE, &path).part(label).tolerate(&[404]).done().await
        }
    }

    /// GitHub's API takes no attachments.
    async fn attach(&self, _: &RepoId, _: ThreadId, _name: &str, _text: &Outgoing) -> Result<Option<String>> {
        Ok(None)
    }

    async fn pictures(&self, repo: &RepoId, issue: u64, body: &str) -> Result<Vec<Attachment>> {
        pictures::read(&self.api, repo, issue, body).await
    }
}

impl Github {
    async fn issue_events(&self, repo: &RepoId, thread: ThreadId) -> Result<Vec<IssueEvent>> {
        let path = format!("issues/{}/events", thread.number());
        self.api.in_repo(repo).get(format!("read the events of {thread}"), &path).list().await
    }
}
