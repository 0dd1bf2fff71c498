//! Threads on Gitea. A pull request's comments, labels and timeline are those of the issue with its number.

use std::collections::HashMap;

use async_trait::async_trait;
use axum::http::Method;
use serde::Deserialize;
use serde_json::json;

use super::Gitea;
use super::wire::{GiteaAttachment, GiteaComment, GiteaIssue, GiteaLabel, GiteaReaction, GiteaRepo, TimelineEntry};
use crate::rest::pictures::{self, PictureRequest, Redirect};
use crate::{Attachment, Comment, LabelAdded, Result, Thread, ThreadText, Threads, rest};
use forgecrew_domain::command::{LABEL_COLOUR, LABEL_FIX};
use forgecrew_domain::ids::{CommentId, CommitId, Moment, RepoId, ThreadId};
use forgecrew_domain::outgoing::Outgoing;
use forgecrew_domain::people::Account;
use forgecrew_domain::run::Head;

#[async_trait]
impl Threads for Gitea {
    async fn thread(&self, repo: &RepoId, thread: ThreadId) -> Result<Thread> {
        let kind = if matches!(thread, ThreadId::Pull(_)) { "pulls" } else { "issues" };
        let path = self.locate(repo).await?.path(&format!("{kind}/{}", thread.number()));
        let issue: GiteaIssue = self.api.get(format!("read {thread}"), &path).read().await?;
        let ThreadText { title, body } = issue.text();
        let state = issue.openness();
        let held = issue.is_held();
        let head = issue.head.zip(issue.base).map(|(head, base)| Head {
            branch: if head.repo_id == base.repo_id && head.is_a_branch() { Some(head.label) } else { None },
            commit: CommitId::new(head.sha),
            reference: format!("refs/pull/{}/head", issue.number),
            base: base.label,
        });
        let is_locked = issue.is_locked == Some(true);
        let draft = issue.draft == Some(true);
        Ok(Thread { title, body, author: issue.author.into(), state, held, is_locked, draft, head })
    }

    /// Gitea has no confidential issues.
    async fn is_confidential(&self, _: &RepoId, _: ThreadId) -> Result<bool> {
        Ok(false)
    }

    async fn comments(&self, repo: &RepoId, thread: ThreadId) -> Result<Vec<Comment>> {
        let path = self.thread_path(repo, thread, "comments").await?;
        let comments: Vec<GiteaComment> = self.api.get(format!("read the comments of {thread}"), &path).list().await?;
        Ok(comments.into_iter().map(Comment::from).collect())
    }

    async fn post(&self, repo: &RepoId, thread: ThreadId, body: &Outgoing) -> Result<Comment> {
        let path = self.thread_path(repo, thread, "comments").await?;
        let purpose = format!("comment on {thread}");
        let call = self.api.call(&purpose, Method::POST, &path).json(json!({ "body": body.as_str() }));
        Ok(call.read::<GiteaComment>().await?.into())
    }

    async fn edit(&self, repo: &RepoId, thread: ThreadId, comment: &CommentId, body: &Outgoing) -> Result<()> {
        let path = self.locate(repo).await?.path(&format!("issues/comments/{comment}"));
        let purpose = format!("edit a comment on {thread}");
        self.api.call(&purpose, Method::PATCH, &path).json(json!({ "body": body.as_str() })).done().await
    }

    async fn delete_comment(&self, repo: &RepoId, thread: ThreadId, comment: &CommentId) -> Result<()> {
        let path = self.locate(repo).await?.path(&format!("issues/comments/{comment}"));
        self.api.call(format!("delete a comment on {thread}"), Method::DELETE, &path).done().await
    }

    async fn acknowledge(&self, repo: &RepoId, thread: ThreadId, comment: &CommentId) -> Result<()> {
        let path = self.locate(repo).await?.path(&format!("issues/comments/{comment}/reactions"));
        let purpose = format!("react to a comment on {thread}");
        let call = self.api.call(&purpose, Method::POST, &path).json(json!({ "content": "eyes" }));
        call.if_forbidden("Keep `eyes` among the `REACTIONS` of `[ui]` in Gitea's app.ini.").done().await
    }

    async fn thumbs_up(&self, repo: &RepoId, thread: ThreadId, comment: &CommentId) -> Result<Vec<Account>> {
        let path = self.locate(repo).await?.path(&format!("issues/comments/{comment}/reactions"));
        // This list has no pages.
        let reactions: Option<Vec<GiteaReaction>> =
            self.api.get(format!("read the reactions in {thread}"), &path).read().await?;
        let thumbs = reactions.into_iter().flatten().filter(|reaction| reaction.content == "+1");
        Ok(thumbs.filter_map(|reaction| reaction.user).map(Account::from).collect())
    }

    async fn labels_added(&self, repo: &RepoId, thread: ThreadId, since: i64) -> Result<Vec<LabelAdded>> {
        let path = self.thread_path(repo, thread, "timeline").await?;
        let purpose = format!("read the timeline of {thread}");
        let entries: Vec<TimelineEntry> =
            self.api.get(&purpose, &path).query("since", rest::timestamp(since)).list().await?;

        // The key is a label's id, or `None` for the bot's assignment. Only the last entry counts: any other has been
        // undone.
        let bot = self.bot_account().await?;
        let mut last = HashMap::new();
        for entry in entries {
            if let Some(label) = &entry.label {
                last.insert(Some(label.id), entry);
            } else if entry.kind == "assignees" && entry.assignee.as_ref().is_some_and(|assignee| assignee.is(&bot.id))
            {
                last.insert(None, entry);
            }
        }
        let additions =
            last.into_values().filter(|entry| entry.is_an_addition() && entry.created_at.as_second() >= since);
        let mut added: Vec<_> = additions
            .filter_map(|entry| {
                let at = Moment { second: entry.created_at.as_second(), order: entry.id };
                let label = entry.label.map_or(LABEL_FIX.into(), |label| label.name);
                Some(LabelAdded { key: entry.id.to_string(), label, by: entry.user?.into(), at })
            })
            .collect();
        added.sort_by_key(|label| label.at);
        Ok(added)
    }

    async fn who_removed(&self, repo: &RepoId, thread: ThreadId, label: &str) -> Result<Option<Account>> {
        let path = self.thread_path(repo, thread, "timeline").await?;
        let entries: Vec<TimelineEntry> = self.api.get(format!("read the timeline of {thread}"), &path).list().await?;
        let is_about_the_label =
            |entry: &TimelineEntry| entry.label.as_ref().is_some_and(|it| it.name.eq_ignore_ascii_case(label));
        let removal = entries.into_iter().rfind(is_about_the_label).filter(|entry| !entry.is_an_addition());
        Ok(removal.and_then(|entry| entry.user).map(Account::from))
    }

    async fn set_label(&self, repo: &RepoId, thread: ThreadId, label: &str, present: bool) -> Result<()> {
        let repo = self.locate(repo).await?;
        let path = repo.path(&format!("issues/{}/labels", thread.number()));
        let mut found: Vec<GiteaLabel> = self.api.get(format!("read the labels of {thread}"), &path).list().await?;
        // Several labels can share a name.
        found.retain(|found| found.name == label);
        if present {
            return if found.is_empty() { self.add_label(&repo, &path, label).await } else { Ok(()) };
        }
        let purpose = format!("remove the label `{label}` from {thread}");
        for GiteaLabel { id, .. } in found {
            self.api.call(&purpose, Method::DELETE, &format!("{path}/{id}")).done().await?;
        }
        Ok(())
    }

    async fn attach(&self, repo: &RepoId, thread: ThreadId, name: &str, text: &Outgoing) -> Result<Option<String>> {
        /// Gitea answers with these statuses for a type of file that it does not allow, and for a file that is too
        /// large.
        const UNFIT: &[u16] = &[422, 413];
        #[derive(Deserialize)]
        struct AttachmentSettings {
            enabled: bool,
        }

        let purpose = format!("attach `{name}` to {thread}");
        if !self.api.get(&purpose, "settings/attachment").read::<AttachmentSettings>().await?.enabled {
            return Ok(None);
        }
        let path = self.thread_path(repo, thread, "assets").await?;
        // By default Gitea allows `.md`, `.patch` and `.txt`, but not, for instance, `.diff`.
        let names = [name.to_owned(), format!("{name}.txt")];
        for attachment in self.api.get(&purpose, &path).list::<GiteaAttachment>().await? {
            if names.contains(&attachment.name) && self.attachment_holds(&attachment, text.as_str()).await {
                return Ok(Some(attachment.browser_download_url));
            }
        }
        for name in &names {
            let upload = self.api.call(&purpose, Method::POST, &path).attachment(name, text.as_str());
            if let Some(attachment) = upload.tolerate(UNFIT).read_if_there::<GiteaAttachment>().await? {
                return Ok(Some(attachment.browser_download_url));
            }
        }
        Ok(None)
    }

    async fn pictures(&self, repo: &RepoId, issue: u64, _: &str) -> Result<Vec<Attachment>> {
        let purpose = "read an issue's attachments";
        let mut requests = Vec::new();
        let path = self.thread_path(repo, ThreadId::Issue(issue), "assets").await?;
        for GiteaAttachment { name, uuid, .. } in self.api.get(purpose, &path).list().await? {
            if pictures::may_be_a_picture(&name) {
                let call = self.api.call_outside_the_api(purpose, Method::GET, &format!("attachments/{uuid}"));
                requests.push(PictureRequest { name, request: call.request().await? });
            }
        }
        Ok(pictures::fetch(&self.api.name, requests, Redirect::Refuse).await)
    }
}

impl Gitea {
    async fn thread_path(&self, repo: &RepoId, thread: ThreadId, tail: &str) -> Result<String> {
        Ok(self.locate(repo).await?.path(&format!("issues/{}/{tail}", thread.number())))
    }

    /// A thread's author can attach files under any name, and Gitea does not say who uploaded which.
    /// So a file counts as ours only if it reads back as the text.
    async fn attachment_holds(&self, attachment: &GiteaAttachment, text: &str) -> bool {
        let path = format!("attachments/{}", attachment.uuid);
        let call = self.api.call_outside_the_api("read an attachment", Method::GET, &path);
        call.bytes().await.is_ok_and(|content| content == text)
    }

    async fn add_label(&self, repo: &GiteaRepo, labels_path: &str, name: &str) -> Result<()> {
        let purpose = format!("add the label `{name}`");
        // An unknown name is passed over without an error.
        let labels: Vec<GiteaLabel> =
            self.api.call(&purpose, Method::POST, labels_path).json(json!({ "labels": [name] })).read().await?;
        if labels.iter().any(|label| label.name == name) {
            return Ok(());
        }
        let new = json!({ "name": name, "color": LABEL_COLOUR });
        let created: GiteaLabel = self.api.call(&purpose, Method::POST, &repo.path("labels")).json(new).read().await?;
        self.api.call(&purpose, Method::POST, labels_path).json(json!({ "labels": [created.id] })).done().await
    }
}
