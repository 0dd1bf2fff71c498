//! GitLab, hosted or self-managed, on any tier. `docs/gitlab.md` tells an operator how to set it up.

mod admin;
mod api;
mod backlog;
mod history;
mod lines;
mod people;
mod pipelines;
mod pulls;
mod readers;
mod statuses;
mod upkeep;
mod webhook;
mod wire;

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;
use std::time::Duration;

use async_trait::async_trait;
use axum::http::HeaderMap;
use chrono::DateTime;
use gitlab::api::common::AccessLevel;
use gitlab::api::projects::pipelines::{CreatePipeline, PipelineVariable};
use gitlab::api::projects::{Project, Projects, issues, members, merge_requests};
use gitlab::api::users::CurrentUser;
use jiff::Timestamp;
use secrecy::SecretString;
use tokio::sync::OnceCell;

use self::api::Api;
use self::wire::account;
use super::oidc::{JobClaims, claim};
use super::{
    Attachment, BadSignature, Capabilities, Check, Comment, Connected, Forge, ForgeEvent, LabelAdded, LineReview,
    Listing, NewPull, Pull, Repository, Result, Review, Thread, ThreadText, Touched, pictures, rest, signature,
};
use crate::Objection;
use forgecrew_config::ConfigError;
use forgecrew_domain::failure::Diagnosis;
use forgecrew_domain::follow::Openness;
use forgecrew_domain::ids::{AccountId, CommentId, CommitId, Moment, RepoId, RunId, ThreadId};
use forgecrew_domain::outgoing::{MarkupDialect, Outgoing};
use forgecrew_domain::people::{Account, Role};
use forgecrew_domain::run::Head;
use forgecrew_git::Remote;

const TEXT_LIMIT: usize = 1_000_000;
const DRAFT: &str = "Draft: ";
const PROGRESS_DELAY: Duration = Duration::from_secs(15);

pub struct Gitlab {
    api: Api,
    webhook_secret: Option<SecretString>,
    bot: OnceCell<Account>,
    is_bot_by_account: Mutex<HashMap<AccountId, bool>>,
}

/// A call to one of two endpoints that differ only in being for an issue or a merge request.
macro_rules! in_thread {
    ($self:ident, $repo:expr, $thread:expr, $purpose:expr, $issue:ty, $pull:ty $(, $($more:tt)*)?) => {
        match $thread {
            ThreadId::Issue(iid) => {
                $self.api.call($purpose, <$issue>::builder().project($repo.as_str()).issue(iid)$($($more)*)?.build())?
            }
            ThreadId::Pull(iid) => {
                $self.api.call($purpose, <$pull>::builder().project($repo.as_str()).merge_request(iid)$($($more)*)?.build())?
            }
        }
    };
}

impl Gitlab {
    pub fn new(
        name: &str,
        url: &str,
        token: SecretString,
        webhook_secret: Option<SecretString>,
    ) -> std::result::Result<Self, ConfigError> {
        Ok(Self {
            api: Api::new(name, url, token)?,
            webhook_secret,
            bot: OnceCell::new(),
            is_bot_by_account: Mutex::default(),
        })
    }

    async fn account(&self) -> Result<Account> {
        let read = || async {
            Ok(account(Some(self.api.call("read the bot's account", CurrentUser::builder().build())?.read().await?)))
        };
        self.bot.get_or_try_init(read).await.cloned()
    }

    async fn project(&self, repo: &RepoId) -> Result<wire::Project> {
        self.api
            .call(format!("find the project {repo}"), Project::builder().project(repo.as_str()).build())?
            .read()
            .await
    }

    async fn issue(&self, repo: &RepoId, thread: ThreadId) -> Result<wire::Issue> {
        in_thread!(self, repo, thread, format!("read {thread}"), issues::Issue, merge_requests::MergeRequest)
            .read()
            .await
    }

    async fn discussions(&self, repo: &RepoId, thread: ThreadId) -> Result<Vec<wire::Discussion>> {
        let kind = if matches!(thread, ThreadId::Pull(_)) { "merge_requests" } else { "issues" };
        let path = format!("projects/{repo}/{kind}/{}/discussions", thread.number());
        self.api.get(format!("read the comments of {thread}"), path)?.list().await
    }

    /// Oldest first. The notes API would leave out the replies in discussions.
    /// Oldest first.
    async fn label_events(&self, repo: &RepoId, thread: ThreadId) -> Result<Vec<wire::LabelEvent>> {
        let purpose = format!("read the label events of {thread}");
        let call = in_thread!(
            self,
            repo,
            thread,
            purpose,
            issues::IssueResourceLabelEvents,
            merge_requests::MergeRequestResourceLabelEvents
        );
        let mut events: Vec<wire::LabelEvent> = call.list().await?;
        events.sort_by_key(|event| event.id);
        Ok(events)
    }

    async fn notes(&self, repo: &RepoId, thread: ThreadId) -> Result<Vec<wire::Note>> {
        let discussions = self.discussions(repo, thread).await?;
        let mut notes: Vec<_> = discussions.into_iter().flat_map(|discussion| discussion.notes).collect();
        notes.sort_by_key(wire::Note::at);
        Ok(notes)
    }
}

fn number(id: impl ToString) -> u64 {
    id.to_string().parse().unwrap_or_default()
}

#[async_trait]
impl Forge for Gitlab {
    fn capabilities(&self) -> Capabilities {
        let takes_webhooks = self.webhook_secret.is_some();
        Capabilities {
            markup: MarkupDialect::Gitlab,
            text_limit: TEXT_LIMIT,
            progress_delay: PROGRESS_DELAY,
            takes_webhooks,
            may_list_labels_late: false,
            annotates: false,
        }
    }

    fn receive(&self, headers: &HeaderMap, body: &[u8]) -> std::result::Result<Vec<ForgeEvent>, BadSignature> {
        signature::gitlab(self.webhook_secret.as_ref(), headers, body, Timestamp::now().as_second())?;
        let first = |names: &[&str]| names.iter().find_map(|name| rest::header(headers, name)).unwrap_or_default();
        let id = first(&["webhook-id", "idempotency-key", "x-gitlab-webhook-uuid"]);
        Ok(webhook::read(&self.api.name, first(&["x-gitlab-event"]), id, body))
    }

    fn email(&self, Account { id, login }: &Account) -> String {
        format!("{id}-{login}@users.noreply.{}", rest::host(&self.api.url))
    }

    async fn bot(&self, _: &RepoId) -> Result<Account> {
        self.account().await
    }

    async fn repository(&self, repo: &RepoId) -> Result<Repository> {
        let wire::Project { path_with_namespace: name, default_branch, empty_repo, archived, .. } =
            self.project(repo).await?;
        Ok(Repository {
            is_archived: archived == Some(true),
            name,
            empty: empty_repo || default_branch.is_none(),
            default_branch: default_branch.unwrap_or_default(),
        })
    }

    async fn remote(&self, repo: &RepoId) -> Result<Remote> {
        let url = format!("{}/{}.git", self.api.url, self.project(repo).await?.path_with_namespace);
        Ok(Remote { url, login: Some(("forgecrew".into(), self.api.token.clone())) })
    }

    async fn role(&self, repo: &RepoId, who: &Account) -> Result<Role> {
        // `all` includes those who are members through a group.
        let member = members::AllProjectMember::builder().project(repo.as_str()).user(number(&who.id)).build();
        let member: Option<wire::Member> =
            self.api.call(format!("read the role of `{}`", who.login), member)?.read_if_there().await?;
        let is_active =
            |it: &wire::Member| [&it.state, &it.membership_state].into_iter().flatten().all(|state| state == "active");
        Ok(match member.filter(is_active).map_or(0, |member| member.access_level) {
            50.. => Role::Owner,
            40.. => Role::Maintainer,
            30.. => Role::Developer,
            _ => Role::Viewer,
        })
    }

    async fn may_hide_the_role(&self, repo: &RepoId, who: &Account) -> Result<bool> {
        Ok(!self.is_a_visible_member(repo, who).await? && self.group_without_the_bot(repo).await?.is_some())
    }

    async fn is_bot(&self, who: &Account) -> Result<bool> {
        self.is_a_bots_account(who).await
    }

    async fn thread(&self, repo: &RepoId, thread: ThreadId) -> Result<Thread> {
        let issue = self.issue(repo, thread).await?;
        let (ThreadText { title, body }, held, draft) = (issue.text(), issue.is_held(), issue.is_draft());
        let state = match issue.state.as_str() {
            // It is locked while it is being merged.
            "opened" | "locked" => Openness::Open,
            "merged" => Openness::Merged,
            _ => Openness::Closed,
        };
        let head = issue.sha.zip(issue.target_branch).map(|(sha, base)| Head {
            commit: CommitId::new(sha),
            reference: format!("refs/merge-requests/{}/head", issue.iid),
            base,
            branch: issue.source_branch.filter(|_| issue.source_project_id == Some(number(repo))),
        });
        let is_locked = issue.discussion_locked == Some(true);
        Ok(Thread { title, body, author: account(issue.author), state, held, is_locked, draft, head })
    }

    async fn is_confidential(&self, repo: &RepoId, thread: ThreadId) -> Result<bool> {
        Ok(self.issue(repo, thread).await?.confidential)
    }

    async fn comments(&self, repo: &RepoId, thread: ThreadId) -> Result<Vec<Comment>> {
        let (issue, notes) = tokio::try_join!(self.issue(repo, thread), self.notes(repo, thread))?;
        let said = notes.into_iter().filter(|note| !note.system && !note.is_internal());
        Ok(said.map(|note| note.comment(&issue.web_url)).collect())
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
        let assignment = history::assignment(&self.notes(repo, thread).await?, &self.account().await?);
        let mut added: Vec<_> = labels.chain(assignment).filter(|label| label.at.second >= since).collect();
        added.sort_by_key(|label| label.at);
        Ok(added)
    }

    async fn who_removed(&self, repo: &RepoId, thread: ThreadId, label: &str) -> Result<Option<Account>> {
        let is_about_it =
            |event: &wire::LabelEvent| event.label.as_ref().is_some_and(|it| it.name.eq_ignore_ascii_case(label));
        let last = self.label_events(repo, thread).await?.into_iter().rfind(is_about_it);
        Ok(last.filter(|event| event.action == "remove").map(|event| account(event.user)))
    }

    async fn objectors(&self, repo: &RepoId, pull: u64) -> Result<Vec<Objection>> {
        Ok(history::objectors(&self.notes(repo, ThreadId::Pull(pull)).await?))
    }

    async fn reviews(&self, repo: &RepoId, pull: u64) -> Result<Vec<Review>> {
        // The head comes first: a push after that shows in the notes, and voids the approvals before it.
        let Some(head) = self.issue(repo, ThreadId::Pull(pull)).await?.sha else { return Ok(Vec::new()) };
        Ok(history::reviews(&self.notes(repo, ThreadId::Pull(pull)).await?, &CommitId::new(head)))
    }

    async fn post(&self, repo: &RepoId, thread: ThreadId, body: &Outgoing) -> Result<Comment> {
        let (url, purpose) = (self.issue(repo, thread).await?.web_url, format!("comment on {thread}"));
        let call = in_thread!(self, repo, thread, purpose, issues::notes::CreateIssueNote, merge_requests::notes::CreateMergeRequestNote, .body(body.as_str()));
        Ok(call.read::<wire::Note>().await?.comment(&url))
    }

    async fn edit(&self, repo: &RepoId, thread: ThreadId, comment: &CommentId, body: &Outgoing) -> Result<()> {
        use {issues::notes::EditIssueNote, merge_requests::notes::EditMergeRequestNote};
        let (note, purpose) = (number(comment), format!("edit a comment on {thread}"));
        in_thread!(self, repo, thread, purpose, EditIssueNote, EditMergeRequestNote, .note(note).body(body.as_str()))
            .done()
            .await
    }

    async fn delete_comment(&self, repo: &RepoId, thread: ThreadId, comment: &CommentId) -> Result<()> {
        let kind = if let ThreadId::Issue(_) = thread { "issues" } else { "merge_requests" };
        let path = format!("projects/{repo}/{kind}/{}/notes/{comment}", thread.number());
        self.api
            .form(format!("delete a comment on {thread}"), reqwest::Method::DELETE, path)?
            .expect(&[404])
            .done()
            .await
    }

    async fn comment_on_lines(&self, repo: &RepoId, review: &LineReview) -> Result<usize> {
        lines::post(&self.api, repo, review).await
    }

    /// An upload is asked of the issue's own project, whatever address the text gives it.
    async fn pictures(&self, repo: &RepoId, _: u64, body: &str) -> Result<Vec<Attachment>> {
        let link = regex::Regex::new(r#"/uploads/([0-9a-f]{32})/(\w[^\s/\\()"'<>?#]*)"#).expect("the pattern is valid");
        let (mut all, mut seen) = (Vec::new(), std::collections::HashSet::new());
        for (_, [secret, name]) in link.captures_iter(body).map(|found| found.extract()) {
            if pictures::may_be_one(name) && !name.to_lowercase().contains("%2f") && seen.insert(secret) {
                all.push((
                    name.into(),
                    self.api.get("read an upload", format!("projects/{repo}/uploads/{secret}/{name}"))?.request(),
                ));
            }
        }
        Ok(pictures::fetch_through_storage(all).await)
    }

    async fn acknowledge(&self, repo: &RepoId, thread: ThreadId, comment: &CommentId) -> Result<()> {
        use {issues::notes::awards::CreateIssueNoteAward, merge_requests::notes::awards::CreateMergeRequestNoteAward};
        let (note, purpose) = (number(comment), format!("react to a comment on {thread}"));
        let call = in_thread!(self, repo, thread, purpose, CreateIssueNoteAward, CreateMergeRequestNoteAward, .note(note).name("eyes"));
        // That is also the answer for a reaction that is there already.
        call.expect(&[404]).done().await
    }

    async fn set_label(&self, repo: &RepoId, thread: ThreadId, label: &str, present: bool) -> Result<()> {
        use {issues::EditIssue, merge_requests::EditMergeRequest};
        let purpose = format!("change the label `{label}` of {thread}");
        match present {
            true => {
                in_thread!(self, repo, thread, purpose, EditIssue, EditMergeRequest, .add_label(label)).done().await
            }
            false => {
                in_thread!(self, repo, thread, purpose, EditIssue, EditMergeRequest, .remove_label(label)).done().await
            }
        }
    }

    async fn find_pull(&self, repo: &RepoId, branch: &str) -> Result<Option<Pull>> {
        let bot = self.account().await?;
        let listing = merge_requests::MergeRequests::builder()
            .project(repo.as_str())
            .source_branch(branch)
            .author(number(&bot.id))
            .build();
        let found: Vec<wire::Issue> = self.api.call("list the bot's merge requests", listing)?.list().await?;
        let ours = found.into_iter().find(|pull| pull.source_project_id == Some(number(repo)));
        Ok(ours.map(|pull| Pull { number: pull.iid, url: Some(pull.web_url) }))
    }

    async fn open_pull(&self, repo: &RepoId, pull: &NewPull) -> Result<Pull> {
        let purpose = format!("open a merge request from `{}` into `{}`", pull.branch, pull.base);
        let mut new = merge_requests::CreateMergeRequest::builder();
        new.project(repo.as_str())
            .source_branch(&pull.branch)
            .target_branch(&pull.base)
            .remove_source_branch(!pull.keeps_branch);
        let title = format!("{}{}", if pull.draft { DRAFT } else { "" }, pull.title.as_str());
        let new = new.title(title).description(pull.body.as_str()).build();
        let opened: wire::Issue = self.api.call(purpose, new)?.read().await?;
        Ok(Pull { number: opened.iid, url: Some(opened.web_url) })
    }

    async fn set_check(&self, repo: &RepoId, check: &Check) -> Result<()> {
        statuses::set(&self.api, repo, check).await
    }

    fn checks_need_the_pull(&self) -> bool {
        true
    }

    /// The job has a branch of its own, since a pipeline on the default branch might deploy.
    async fn start_job(&self, repo: &RepoId, default: &str, branch: &str, run: &RunId) -> Result<()> {
        if branch == default {
            let remedy = "Give the runner's job a branch of its own, and name that as `job`.";
            return Err(self.api.attempt("start a CI job").refused("`job` names the default branch", remedy));
        }
        let variable = PipelineVariable::builder().key("FORGECREW_RUN").value(run.as_str()).build();
        let new = CreatePipeline::builder().project(repo.as_str()).ref_(branch).variables(variable.into_iter()).build();
        self.api.call(format!("start a pipeline on `{branch}`, with a variable"), new)?.done().await
    }

    fn job_issuer(&self) -> Option<String> {
        Some(self.api.url.clone())
    }

    fn job_claims(&self, claims: &serde_json::Value, _: &str, branch: &str) -> JobClaims {
        JobClaims {
            repo: claim(claims, "project_id"),
            started_by: claim(claims, "user_id"),
            was_dispatched: claims["pipeline_source"] == "api",
            is_the_named: claims["ref_type"] == "branch"
                && claims["ref"] == branch
                && claims["ref_protected"] == "true",
        }
    }

    async fn repositories(&self) -> Result<Vec<Listing>> {
        let listing = Projects::builder().min_access_level(AccessLevel::Developer).archived(false).simple(true).build();
        let projects: Vec<wire::Project> = self.api.call("list the bot's projects", listing)?.list().await?;
        Ok(projects.iter().map(wire::Project::listing).collect())
    }

    async fn touched(&self, repo: &RepoId, since: i64) -> Result<Vec<Touched>> {
        const PURPOSE: &str = "list the threads that have changed";
        let (project, after) = (repo.as_str(), DateTime::from_timestamp(since, 0).unwrap_or_default());
        let issues = self.api.call(PURPOSE, issues::Issues::builder().project(project).updated_after(after).build())?;
        let pulls = self
            .api
            .call(PURPOSE, merge_requests::MergeRequests::builder().project(project).updated_after(after).build())?;
        let mut touched = Vec::new();
        for (call, thread) in [(issues, ThreadId::Issue as fn(u64) -> ThreadId), (pulls, ThreadId::Pull)] {
            // A project can have either turned off.
            for issue in call.expect(&[403]).list::<wire::Issue>().await? {
                let (thread, created) = (thread(issue.iid), issue.created_at.as_second());
                let is_as_written = created >= since && !history::was_rewritten(&self.notes(repo, thread).await?);
                touched.push(Touched {
                    thread,
                    text: issue.text(),
                    opened: is_as_written.then_some(created),
                    ready: issue.ready_head(),
                    stamp: format!("{}/{}/{}", issue.updated_at, issue.state, issue.is_held()),
                    closed: issue.merged_at.or(issue.closed_at).map(|at| at.as_second()),
                    author: account(issue.author),
                });
            }
        }
        Ok(touched)
    }

    async fn connect(&self, name: &str, webhook: Option<&str>) -> Result<Connected> {
        self.set_up(name, webhook).await
    }

    async fn diagnose(&self) -> Vec<Diagnosis> {
        let mut found = Vec::new();
        let failure = self.check(&mut found).await.err();
        found.extend(
            failure.map(|error| Diagnosis::Broken { problem: error.to_string(), remedy: "See docs/gitlab.md.".into() }),
        );
        found
    }
}
