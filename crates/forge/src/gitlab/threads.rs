//! Threads on GitLab, where issues and merge requests have endpoints of their own for everything.

use std::collections::{BTreeMap, HashSet};
use std::sync::LazyLock;

use async_trait::async_trait;
use axum::http::Method;
use gitlab::api::projects::issues::EditIssue;
use gitlab::api::projects::issues::notes::awards::CreateIssueNoteAward;
use gitlab::api::projects::issues::notes::{CreateIssueNote, EditIssueNote};
use gitlab::api::projects::merge_requests::EditMergeRequest;
use gitlab::api::projects::merge_requests::notes::awards::CreateMergeRequestNoteAward;
use gitlab::api::projects::merge_requests::notes::{CreateMergeRequestNote, EditMergeRequestNote};
use gitlab::api::projects::{issues, merge_requests};
use regex::Regex;

use super::wire::{Discussion, GitlabIssue, GitlabNote, GitlabReaction, LabelEvent, account};
use super::{Gitlab, number, system_notes};
use crate::rest::pictures::{self, PictureRequest, Redirect};
use crate::{Attachment, Comment, LabelAdded, Result, Thread, ThreadText, Threads};
use forgecrew_domain::follow::Openness;
use forgecrew_domain::ids::{CommentId, CommitId, Moment, RepoId, ThreadId};
use forgecrew_domain::outgoing::Outgoing;
use forgecrew_domain::people::Account;
use forgecrew_domain::run::Head;
use forgecrew_domain::text::regex;

/// Matches a link to an upload, and captures its secret and its name.
static UPLOAD: LazyLock<Regex> = LazyLock::new(|| regex(r#"/uploads/([0-9a-f]{32})/(\w[^\s/\\()"'<>?#]*)"#));

/// Starts a request to one of two endpoints that differ only in being for an issue or a merge request.
macro_rules! in_thread {
    ($self:ident, $repo:expr, $thread:expr, $purpose:expr, $issue:ty, $pull:ty $(, $($more:tt)*)?) => {
        match $thread {
            ThreadId::Issue(iid) => {
                let built = <$issue>::builder().project($repo.as_str()).issue(iid)$($($more)*)?.build();
                $self.api.endpoint($purpose, built)?
            }
            ThreadId::Pull(iid) => {
                let built = <$pull>::builder().project($repo.as_str()).merge_request(iid)$($($more)*)?.build();
                $self.api.endpoint($purpose, built)?
            }
        }
    };
}

#[async_trait]
impl Threads for Gitlab {
    async fn thread(&self, repo: &RepoId, thread: ThreadId) -> Result<Thread> {
        let issue = self.issue(repo, thread).await?;
        let ThreadText { title, body } = issue.text();
        let held = issue.is_held();
        let draft = issue.is_draft();
        let state = match issue.state.as_str() {
            // A merge request is locked while it is being merged.
            "opened" | "locked" => Openness::Open,
            "merged" => Openness::Merged,
            _ => Openness::Closed,
        };
        let is_from_this_project = issue.source_project_id == Some(number(repo));
        let head = issue.sha.zip(issue.target_branch).map(|(sha, base)| Head {
            commit: CommitId::new(sha),
            reference: format!("refs/merge-requests/{}/head", issue.iid),
            base,
            branch: if is_from_this_project { issue.source_branch } else { None },
        });
        let is_locked = issue.discussion_locked == Some(true);
        Ok(Thread { title, body, author: account(issue.author), state, held, is_locked, draft, head })
    }

    async fn is_confidential(&self, repo: &RepoId, thread: ThreadId) -> Result<bool> {
        Ok(self.issue(repo, thread).await?.confidential)
    }

    async fn comments(&self, repo: &RepoId, thread: ThreadId) -> Result<Vec<Comment>> {
        let (issue, notes) = tokio::try_join!(self.issue(repo, thread), self.notes(repo, thread))?;
        let comments = notes.into_iter().filter(GitlabNote::is_a_public_comment);
        Ok(comments.map(|note| note.comment(&issue.web_url)).collect())
    }

    async fn post(&self, repo: &RepoId, thread: ThreadId, body: &Outgoing) -> Result<Comment> {
        let url = self.issue(repo, thread).await?.web_url;
        let purpose = format!("comment on {thread}");
        let call =
            in_thread!(self, repo, thread, purpose, CreateIssueNote, CreateMergeRequestNote, .body(body.as_str()));
        Ok(call.read::<GitlabNote>().await?.comment(&url))
    }

    async fn edit(&self, repo: &RepoId, thread: ThreadId, comment: &CommentId, body: &Outgoing) -> Result<()> {
        let note = number(comment);
        let purpose = format!("edit a comment on {thread}");
        in_thread!(self, repo, thread, purpose, EditIssueNote, EditMergeRequestNote, .note(note).body(body.as_str()))
            .done()
            .await
    }

    async fn delete_comment(&self, repo: &RepoId, thread: ThreadId, comment: &CommentId) -> Result<()> {
        let path = format!("{}/notes/{comment}", thread_path(repo, thread));
        self.api.call(format!("delete a comment on {thread}"), Method::DELETE, &path)?.tolerate(&[404]).done().await
    }

    async fn acknowledge(&self, repo: &RepoId, thread: ThreadId, comment: &CommentId) -> Result<()> {
        let note = number(comment);
        let purpose = format!("react to a comment on {thread}");
        let call = in_thread!(
            self, repo, thread, purpose, CreateIssueNoteAward, CreateMergeRequestNoteAward, .note(note).name("eyes")
        );
        // GitLab also answers 404 for a reaction that is there already.
        call.tolerate(&[404]).done().await
    }

    /// A skin tone adds an ending to the reaction's name.
    async fn thumbs_up(&self, repo: &RepoId, thread: ThreadId, comment: &CommentId) -> Result<Vec<Account>> {
        let path = format!("{}/notes/{comment}/award_emoji", thread_path(repo, thread));
        let reactions: Vec<GitlabReaction> =
            self.api.get(format!("read the reactions in {thread}"), &path)?.list().await?;
        let thumbs = reactions.into_iter().filter(|reaction| reaction.name.starts_with("thumbsup"));
        Ok(thumbs.map(|thumb| account(thumb.user)).collect())
    }

    async fn labels_added(&self, repo: &RepoId, thread: ThreadId, since: i64) -> Result<Vec<LabelAdded>> {
        let events = self.label_events(repo, thread).await?;
        let last: BTreeMap<_, _> =
            events.into_iter().filter_map(|mut event| Some((event.label.take()?.name, event))).collect();
        let labels = last.into_iter().filter(|(_, event)| event.action == "add").map(|(label, event)| LabelAdded {
            key: event.id.to_string(),
            label,
            by: account(event.user),
            at: Moment::unordered(event.created_at.as_second()),
        });
        let assignment = system_notes::assignment(&self.notes(repo, thread).await?, &self.bot_account().await?);
        let mut added: Vec<_> = labels.chain(assignment).filter(|label| label.at.second >= since).collect();
        added.sort_by_key(|label| label.at);
        Ok(added)
    }

    async fn who_removed(&self, repo: &RepoId, thread: ThreadId, label: &str) -> Result<Option<Account>> {
        let is_about_the_label =
            |event: &LabelEvent| event.label.as_ref().is_some_and(|it| it.name.eq_ignore_ascii_case(label));
        let last = self.label_events(repo, thread).await?.into_iter().rfind(is_about_the_label);
        Ok(last.filter(|event| event.action == "remove").map(|event| account(event.user)))
    }

    async fn set_label(&self, repo: &RepoId, thread: ThreadId, label: &str, present: bool) -> Result<()> {
        let purpose = format!("change the label `{label}` of {thread}");
        let call = if present {
            in_thread!(self, repo, thread, purpose, EditIssue, EditMergeRequest, .add_label(label))
        } else {
            in_thread!(self, repo, thread, purpose, EditIssue, EditMergeRequest, .remove_label(label))
        };
        call.done().await
    }

    /// Nothing is attached on GitLab, where a comment holds a megabyte.
    async fn attach(&self, _: &RepoId, _: ThreadId, _name: &str, _text: &Outgoing) -> Result<Option<String>> {
        Ok(None)
    }

    /// An upload is asked of the issue's own project, whatever address the text gives it.
    async fn pictures(&self, repo: &RepoId, _: u64, body: &str) -> Result<Vec<Attachment>> {
        let mut requests = Vec::new();
        let mut seen = HashSet::new();
        for (_, [secret, name]) in UPLOAD.captures_iter(body).map(|found| found.extract()) {
            if pictures::may_be_a_picture(name) && !name.to_lowercase().contains("%2f") && seen.insert(secret) {
                let call = self.api.get("read an upload", &format!("projects/{repo}/uploads/{secret}/{name}"))?;
                requests.push(PictureRequest { name: name.into(), request: call.request() });
            }
        }
        Ok(pictures::fetch(&self.api.name, requests, Redirect::FollowToStorage).await)
    }
}

impl Gitlab {
    pub(super) async fn issue(&self, repo: &RepoId, thread: ThreadId) -> Result<GitlabIssue> {
        in_thread!(self, repo, thread, format!("read {thread}"), issues::Issue, merge_requests::MergeRequest)
            .read()
            .await
    }

    pub(super) async fn discussions(&self, repo: &RepoId, thread: ThreadId) -> Result<Vec<Discussion>> {
        let path = format!("{}/discussions", thread_path(repo, thread));
        self.api.get(format!("read the comments of {thread}"), &path)?.list().await
    }

    /// Lists a thread's notes, oldest first. GitLab's own list of notes would leave out the replies in discussions.
    pub(super) async fn notes(&self, repo: &RepoId, thread: ThreadId) -> Result<Vec<GitlabNote>> {
        let discussions = self.discussions(repo, thread).await?;
        let mut notes: Vec<_> = discussions.into_iter().flat_map(|discussion| discussion.notes).collect();
        notes.sort_by_key(GitlabNote::at);
        Ok(notes)
    }

    /// Lists a thread's label events, oldest first.
    async fn label_events(&self, repo: &RepoId, thread: ThreadId) -> Result<Vec<LabelEvent>> {
        let purpose = format!("read the label events of {thread}");
        let call = in_thread!(
            self,
            repo,
            thread,
            purpose,
            issues::IssueResourceLabelEvents,
            merge_requests::MergeRequestResourceLabelEvents
        );
        let mut events: Vec<LabelEvent> = call.list().await?;
        events.sort_by_key(|event| event.id);
        Ok(events)
    }
}

fn thread_path(repo: &RepoId, thread: ThreadId) -> String {
    match thread {
        ThreadId::Issue(iid) => format!("projects/{repo}/issues/{iid}"),
        ThreadId::Pull(iid) => format!("projects/{repo}/merge_requests/{iid}"),
    }
}
