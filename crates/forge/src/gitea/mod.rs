//! Gitea, through its REST API and its webhooks. `docs/gitea.md` tells an operator how to set it up.

mod api;
mod connect;
mod diagnose;
mod first_push;
mod issues;
mod lines;
mod pulls;
mod readers;
mod roles;
#[cfg(test)]
mod tests;
mod upkeep;
mod webhook;
mod wire;

use std::collections::HashMap;
use std::time::Duration;

use async_trait::async_trait;
use axum::http::HeaderMap;
use reqwest::{Method, StatusCode};
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::OnceCell;

use self::api::Api;
use super::{
    Attachment, BadSignature, Capabilities, Check, Comment, Connected, Forge, ForgeEvent, LabelAdded, LineReview,
    Listing, NewPull, Pull, Repository, Result, Review, Thread, ThreadText, Touched, pictures, rest, signature,
};
use forgecrew_domain::command::{LABEL_COLOUR, LABEL_FIX};
use forgecrew_domain::failure::Diagnosis;
use forgecrew_domain::ids::{CommentId, CommitId, Moment, RepoId, ThreadId};
use forgecrew_domain::outgoing::{MarkupDialect, Outgoing};
use forgecrew_domain::people::{Account, Role};
use forgecrew_domain::run::Head;
use forgecrew_git::Remote;

/// Gitea has no limit of its own. This is GitHub's, and already more than anyone reads in a thread.
const TEXT_LIMIT: usize = 65_536;
/// The first of the prefixes by which a server knows a draft, unless its administrator has changed them.
const DRAFT: &str = "WIP: ";
const PROGRESS_DELAY: Duration = Duration::from_secs(5);

pub struct Gitea {
    api: Api,
    webhook_secret: Option<SecretString>,
    bot: OnceCell<Account>,
}

impl Gitea {
    pub fn new(name: &str, url: &str, token: SecretString, webhook_secret: Option<SecretString>) -> Self {
        Self { api: Api::new(name, url, token), webhook_secret, bot: OnceCell::new() }
    }

    /// The API takes names, and this finds the present one. It is never cached: a freed name can be
    /// taken by another repository at once, and no answer would show that we had written to that one.
    async fn locate(&self, repo: &RepoId) -> Result<wire::Repo> {
        self.api.get(&format!("find the repository with the id {repo}"), &format!("repositories/{repo}")).read().await
    }

    async fn account(&self) -> Result<Account> {
        let read = || async { Ok(self.api.get("read the bot's account", "user").read::<wire::User>().await?.into()) };
        self.bot.get_or_try_init(read).await.cloned()
    }

    async fn thread_path(&self, repo: &RepoId, thread: ThreadId, rest: &str) -> Result<String> {
        Ok(self.locate(repo).await?.path(&format!("issues/{}/{rest}", thread.number())))
    }

    /// A thread's author can attach files under any name, and Gitea does not say who uploaded which.
    /// So a file counts as ours only if it reads back as the text.
    async fn holds(&self, attachment: &wire::Attachment, text: &str) -> bool {
        let call = self.api.call_site("read an attachment", Method::GET, &format!("attachments/{}", attachment.uuid));
        call.bytes().await.is_ok_and(|content| content == text)
    }

    async fn add_label(&self, repo: &wire::Repo, on_thread: &str, name: &str) -> Result<()> {
        let purpose = format!("add the label `{name}`");
        // An unknown name is passed over without an error.
        let now: Vec<wire::Label> = self.api.post(&purpose, on_thread, json!({ "labels": [name] })).read().await?;
        if now.iter().any(|label| label.name == name) {
            return Ok(());
        }
        let new = json!({ "name": name, "color": LABEL_COLOUR });
        let created: wire::Label = self.api.post(&purpose, &repo.path("labels"), new).read().await?;
        self.api.post(&purpose, on_thread, json!({ "labels": [created.id] })).done().await
    }
}

#[async_trait]
impl Forge for Gitea {
    fn capabilities(&self) -> Capabilities {
        let takes_webhooks = self.webhook_secret.is_some();
        Capabilities {
            markup: MarkupDialect::Github,
            text_limit: TEXT_LIMIT,
            progress_delay: PROGRESS_DELAY,
            takes_webhooks,
            may_list_labels_late: false,
            annotates: false,
        }
    }

    fn receive(&self, headers: &HeaderMap, body: &[u8]) -> std::result::Result<Vec<ForgeEvent>, BadSignature> {
        signature::hub(self.webhook_secret.as_ref(), headers, body)?;
        Ok(webhook::read(&self.api.name, headers, body).unwrap_or_default())
    }

    fn email(&self, account: &Account) -> String {
        format!("{}@noreply.{}", account.login.to_lowercase(), rest::host(&self.api.url))
    }

    async fn bot(&self, _: &RepoId) -> Result<Account> {
        self.account().await
    }

    async fn repository(&self, repo: &RepoId) -> Result<Repository> {
        let found = self.locate(repo).await?;
        let is_archived = found.archived;
        if found.empty
            && let Some(default_branch) = first_push::default_branch(&self.api, &found).await?
        {
            return Ok(Repository { name: found.full_name, default_branch, empty: false, is_archived });
        }
        Ok(Repository { name: found.full_name, default_branch: found.default_branch, empty: found.empty, is_archived })
    }

    async fn remote(&self, repo: &RepoId) -> Result<Remote> {
        // Gitea's own `clone_url` is its public address, which the bot may not be able to reach.
        let url = format!("{}/{}.git", self.api.url, self.locate(repo).await?.full_name);
        // With a token for a password, the user name is not looked at.
        Ok(Remote { url, login: Some(("forgecrew".into(), self.api.token.clone())) })
    }

    async fn role(&self, repo: &RepoId, account: &Account) -> Result<Role> {
        roles::read(&self.api, &self.locate(repo).await?, account).await
    }

    async fn thread(&self, repo: &RepoId, thread: ThreadId) -> Result<Thread> {
        let kind = if matches!(thread, ThreadId::Pull(_)) { "pulls" } else { "issues" };
        let path = self.locate(repo).await?.path(&format!("{kind}/{}", thread.number()));
        let issue: wire::Issue = self.api.get(&format!("read {thread}"), &path).read().await?;
        let (ThreadText { title, body }, state, held) = (issue.text(), issue.openness(), issue.is_held());
        let head = issue.head.zip(issue.base).map(|(head, base)| Head {
            branch: (head.repo_id == base.repo_id && head.is_a_branch()).then_some(head.label),
            commit: CommitId::new(head.sha),
            reference: format!("refs/pull/{}/head", issue.number),
            base: base.label,
        });
        let (is_locked, draft) = (issue.is_locked == Some(true), issue.draft == Some(true));
        Ok(Thread { title, body, author: issue.author.into(), state, held, is_locked, draft, head })
    }

    async fn comments(&self, repo: &RepoId, thread: ThreadId) -> Result<Vec<Comment>> {
        let path = self.thread_path(repo, thread, "comments").await?;
        let comments: Vec<wire::Comment> =
            self.api.get(&format!("read the comments of {thread}"), &path).list().await?;
        Ok(comments.into_iter().map(Comment::from).collect())
    }

    async fn labels_added(&self, repo: &RepoId, thread: ThreadId, since: i64) -> Result<Vec<LabelAdded>> {
        let (path, purpose) =
            (self.thread_path(repo, thread, "timeline").await?, format!("read the timeline of {thread}"));
        let entries: Vec<wire::Entry> =
            self.api.get(&purpose, &path).query("since", rest::timestamp(since)).list().await?;

        // By label, or `None` for the bot's assignment. Only the last entry counts: any other has been undone.
        let (bot, mut last) = (self.account().await?, HashMap::new());
        for entry in entries {
            if let Some(label) = &entry.label {
                last.insert(Some(label.id), entry);
            } else if entry.assignee.as_ref().is_some_and(|assignee| assignee.is(&bot.id)) {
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
        let entries: Vec<wire::Entry> = self.api.get(&format!("read the timeline of {thread}"), &path).list().await?;
        let is_about_it =
            |entry: &wire::Entry| entry.label.as_ref().is_some_and(|it| it.name.eq_ignore_ascii_case(label));
        let removal = entries.into_iter().rfind(is_about_it).filter(|entry| entry.body != "1");
        Ok(removal.and_then(|entry| entry.user).map(Account::from))
    }

    async fn reviews(&self, repo: &RepoId, pull: u64) -> Result<Vec<Review>> {
        let path = self.locate(repo).await?.path(&format!("pulls/{pull}/reviews"));
        let reviews: Vec<wire::Review> =
            self.api.get(&format!("read the reviews of pull/{pull}"), &path).list().await?;
        let submitted =
            reviews.into_iter().filter(|it| ["APPROVED", "REQUEST_CHANGES", "COMMENT"].contains(&it.state.as_str()));
        let read = |it: wire::Review| {
            let verdict = (it.state != "COMMENT").then_some(it.state == "APPROVED");
            let review = wire::review(it.author.into(), verdict, it.commit_id, it.body, it.submitted_at.as_second());
            let (approved, wants_changes) = (review.approved && !it.dismissed, review.wants_changes && !it.dismissed);
            Review { approved, wants_changes, ..review }
        };
        Ok(submitted.map(read).collect())
    }

    async fn post(&self, repo: &RepoId, thread: ThreadId, body: &Outgoing) -> Result<Comment> {
        let path = self.thread_path(repo, thread, "comments").await?;
        let purpose = format!("comment on {thread}");
        Ok(self.api.post(&purpose, &path, json!({ "body": body.as_str() })).read::<wire::Comment>().await?.into())
    }

    async fn edit(&self, repo: &RepoId, thread: ThreadId, comment: &CommentId, body: &Outgoing) -> Result<()> {
        let path = self.locate(repo).await?.path(&format!("issues/comments/{comment}"));
        let purpose = format!("edit a comment on {thread}");
        self.api.call(&purpose, Method::PATCH, &path).json(json!({ "body": body.as_str() })).done().await
    }

    async fn delete_comment(&self, repo: &RepoId, thread: ThreadId, comment: &CommentId) -> Result<()> {
        let path = self.locate(repo).await?.path(&format!("issues/comments/{comment}"));
        self.api.call(&format!("delete a comment on {thread}"), Method::DELETE, &path).done().await
    }

    async fn comment_on_lines(&self, repo: &RepoId, review: &LineReview) -> Result<usize> {
        lines::post(&self.api, &self.locate(repo).await?, &self.bot(repo).await?, review).await
    }

    async fn attach(&self, repo: &RepoId, thread: ThreadId, name: &str, text: &Outgoing) -> Result<Option<String>> {
        /// A type of file that the server does not allow, and a file that is too large.
        const UNFIT: &[StatusCode] = &[StatusCode::UNPROCESSABLE_ENTITY, StatusCode::PAYLOAD_TOO_LARGE];
        #[derive(Deserialize)]
        struct Settings {
            enabled: bool,
        }

        let purpose = format!("attach `{name}` to {thread}");
        if !self.api.get(&purpose, "settings/attachment").read::<Settings>().await?.enabled {
            return Ok(None);
        }
        let path = self.thread_path(repo, thread, "assets").await?;
        // By default Gitea allows `.md`, `.patch` and `.txt`, but not, for instance, `.diff`.
        let names = [name.to_owned(), format!("{name}.txt")];
        for attachment in self.api.get(&purpose, &path).list::<wire::Attachment>().await? {
            if names.contains(&attachment.name) && self.holds(&attachment, text.as_str()).await {
                return Ok(Some(attachment.browser_download_url));
            }
        }
        for name in &names {
            let upload = self.api.call(&purpose, Method::POST, &path).attachment(name, text.as_str());
            if let Some(attachment) = upload.read_unless::<wire::Attachment>(UNFIT).await? {
                return Ok(Some(attachment.browser_download_url));
            }
        }
        Ok(None)
    }

    async fn pictures(&self, repo: &RepoId, issue: u64, _: &str) -> Result<Vec<Attachment>> {
        let (purpose, mut all) = ("read an issue's attachments", Vec::new());
        let path = self.thread_path(repo, ThreadId::Issue(issue), "assets").await?;
        for wire::Attachment { name, uuid, .. } in self.api.get(purpose, &path).list().await? {
            if pictures::may_be_one(&name) {
                all.push((
                    name,
                    self.api.call_site(purpose, Method::GET, &format!("attachments/{uuid}")).request().await?,
                ));
            }
        }
        Ok(pictures::fetch(all).await)
    }

    async fn acknowledge(&self, repo: &RepoId, thread: ThreadId, comment: &CommentId) -> Result<()> {
        let path = self.locate(repo).await?.path(&format!("issues/comments/{comment}/reactions"));
        let purpose = format!("react to a comment on {thread}");
        let call = self.api.post(&purpose, &path, json!({ "content": "eyes" }));
        call.if_forbidden("Keep `eyes` among the `REACTIONS` of `[ui]` in Gitea's app.ini.").done().await
    }

    async fn set_label(&self, repo: &RepoId, thread: ThreadId, label: &str, present: bool) -> Result<()> {
        let repo = self.locate(repo).await?;
        let path = repo.path(&format!("issues/{}/labels", thread.number()));
        let mut found: Vec<wire::Label> = self.api.get(&format!("read the labels of {thread}"), &path).list().await?;
        // Several labels can share a name.
        found.retain(|found| found.name == label);
        if present {
            return if found.is_empty() { self.add_label(&repo, &path, label).await } else { Ok(()) };
        }
        let purpose = format!("remove the label `{label}` from {thread}");
        for wire::Label { id, .. } in found {
            self.api.call(&purpose, Method::DELETE, &format!("{path}/{id}")).done().await?;
        }
        Ok(())
    }

    async fn find_pull(&self, repo: &RepoId, branch: &str) -> Result<Option<Pull>> {
        let (bot, repo) = (self.bot(repo).await?, self.locate(repo).await?);
        // Gitea answers 404 for the pull requests of a repository with no commit.
        if repo.empty {
            return Ok(None);
        }
        let is_ours = |pull: &wire::Pull| {
            pull.head.label == branch
                && pull.head.is_in(repo.id)
                && pull.user.as_ref().is_some_and(|user| user.is(&bot.id))
        };
        // Newest first.
        let call = self.api.get("list the bot's pull requests", &repo.path("pulls"));
        let call = call.query("state", "all").query("poster", &bot.login);
        let pulls = call.list_until(|pulls| pulls.iter().any(is_ours)).await?;
        Ok(pulls.into_iter().find(is_ours).map(Pull::from))
    }

    async fn open_pull(&self, repo: &RepoId, pull: &NewPull) -> Result<Pull> {
        let path = self.locate(repo).await?.path("pulls");
        let purpose = format!("open a pull request from `{}` into `{}`", pull.branch, pull.base);
        let title = format!("{}{}", if pull.draft { DRAFT } else { "" }, pull.title.as_str());
        let new = json!({ "head": pull.branch, "base": pull.base, "title": title, "body": pull.body.as_str() });
        let call = self.api.post(&purpose, &path, new);
        let call =
            call.if_missing("Check that both branches exist, and that the repository has pull requests enabled.");
        Ok(call.read::<wire::Pull>().await?.into())
    }

    /// Gitea has no check runs. Of a commit's statuses with one name, it shows and counts the last.
    async fn set_check(&self, repo: &RepoId, check: &Check) -> Result<()> {
        let path = self.locate(repo).await?.path(&format!("statuses/{}", check.commit));
        let status = check.as_status("warning");
        self.api.post(&format!("set the check `{}`", check.name), &path, status).done().await
    }

    async fn repositories(&self) -> Result<Vec<Listing>> {
        let repos: Vec<wire::Repo> = self.api.get("list the bot's repositories", "user/repos").list().await?;
        Ok(repos.iter().filter(|repo| repo.permissions.push && !repo.archived).map(wire::Repo::listing).collect())
    }

    async fn touched(&self, repo: &RepoId, since: i64) -> Result<Vec<Touched>> {
        let repo = self.locate(repo).await?;
        let call = self.api.get("list the threads that have changed", &repo.path("issues")).query("state", "all");
        let issues: Vec<wire::Issue> = call.query("since", rest::timestamp(since)).list().await?;
        let mut touched = Vec::new();
        for issue in issues {
            let (thread, mut ready) = (issue.thread(), None);
            // The list has no heads.
            if issue.pull_request.is_some() && issue.state == "open" {
                let (purpose, path) = (format!("read {thread}"), repo.path(&format!("pulls/{}", issue.number)));
                ready = self.api.get(&purpose, &path).read::<wire::Issue>().await?.ready_head();
            }
            let (text, opened) = (issue.text(), Some(issue.created_at.as_second()));
            let (stamp, closed) = (
                format!("{}/{}/{}", issue.updated_at, issue.state, issue.is_held()),
                issue.closed_at.map(|at| at.as_second()),
            );
            touched.push(Touched { thread, text, opened, ready, stamp, closed, author: issue.author.into() });
        }
        Ok(touched)
    }

    async fn connect(&self, name: &str, webhook: Option<&str>) -> Result<Connected> {
        connect::run(self, name, webhook.zip(self.webhook_secret.as_ref())).await
    }

    async fn diagnose(&self) -> Vec<Diagnosis> {
        diagnose::run(&self.api, self.webhook_secret.is_some()).await
    }
}
