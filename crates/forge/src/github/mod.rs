//! GitHub, as an App or with a plain token. `docs/github.md` tells an operator how to set it up.

mod admin;
mod api;
mod check_runs;
mod checks;
mod deliveries;
mod direct_merge;
mod directory;
mod etags;
mod issues;
mod lines;
pub mod manifest;
mod merge_method;
mod pictures;
mod pulls;
mod readers;
mod review_threads;
mod signing;
pub(super) mod site;
mod tokens;
mod upkeep;
mod webhook;
mod wire;

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use axum::http::{HeaderMap, Method};
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::OnceCell;

use self::api::{Api, Login, Who, grant};
use self::wire::account;
use super::oidc::{JobClaims, claim};
use super::{
    Attachment, BadSignature, Capabilities, Check, Comment, Connected, Connection, Forge, ForgeEvent, LabelAdded,
    LineReview, Listing, NewPull, Pull, Repository, Result, Review, Signer, Thread, ThreadText, Touched, rest,
    signature,
};
use forgecrew_config::ConfigError;
use forgecrew_domain::command::LABEL_FIX;
use forgecrew_domain::failure::Diagnosis;
use forgecrew_domain::ids::{CommentId, CommitId, Moment, RepoId, RunId, ThreadId};
use forgecrew_domain::outgoing::{MarkupDialect, Outgoing};
use forgecrew_domain::people::{Account, Role};
use forgecrew_domain::run::Head;
use forgecrew_git::Remote;

/// Of a check run's summary. A comment may have one more.
const TEXT_LIMIT: usize = 65_535;
/// An installation has 500 writes an hour for all its runs.
const PROGRESS_DELAY: Duration = Duration::from_secs(600);
/// Polling asks from the start of the hour, since a read can be conditional only while its address stays the same.
const SINCE_STEP_SECONDS: i64 = 3600;

pub struct Github {
    api: Api,
    webhook_secret: Option<SecretString>,
    app: OnceCell<wire::App>,
    bot: OnceCell<Account>,
}

impl Github {
    pub fn new(connection: Connection) -> std::result::Result<Self, ConfigError> {
        let Connection { name, url, credentials, webhook_secret } = connection;
        let api = Api::new(&name, &url, Some(credentials))?;
        Ok(Self { api, webhook_secret, app: OnceCell::new(), bot: OnceCell::new() })
    }

    async fn app(&self) -> Result<&wire::App> {
        self.app.get_or_try_init(|| self.api.call(Who::Ourselves, Method::GET, "app", "read the App").read()).await
    }

    /// Whether the bot may change workflows, where that can be told beforehand.
    async fn may_change_workflows(&self, repo: &RepoId) -> Result<bool> {
        let Some((app, scope)) = self.api.app().zip(self.api.locate(repo).await?.scope) else {
            let user = self.api.call(Who::Ourselves, Method::GET, "user", "read the token's scopes").send().await?;
            return Ok(user
                .header("x-oauth-scopes")
                .is_none_or(|scopes| scopes.split(", ").any(|it| it == "workflow")));
        };
        // A token keeps the permissions that it was minted with.
        app.tokens.forget(&scope);
        Ok(app.tokens.get(&self.api, &scope).await?.permissions.get("workflows").is_some_and(|level| level == "write"))
    }
}

#[async_trait]
impl Forge for Github {
    fn capabilities(&self) -> Capabilities {
        let (takes_webhooks, annotates) = (self.webhook_secret.is_some(), self.api.app().is_some());
        Capabilities {
            markup: MarkupDialect::Github,
            text_limit: TEXT_LIMIT,
            progress_delay: PROGRESS_DELAY,
            takes_webhooks,
            may_list_labels_late: true,
            annotates,
        }
    }

    fn receive(&self, headers: &HeaderMap, body: &[u8]) -> std::result::Result<Vec<ForgeEvent>, BadSignature> {
        signature::hub(self.webhook_secret.as_ref(), headers, body)?;
        let [event, guid] =
            ["x-github-event", "x-github-delivery"].map(|name| rest::header(headers, name).unwrap_or_default());
        Ok(webhook::read(&self.api, event, guid, body))
    }

    fn email(&self, Account { id, login }: &Account) -> String {
        format!("{id}+{login}@users.noreply.{}", rest::host(&self.api.site.web))
    }

    async fn bot(&self, repo: &RepoId) -> Result<Account> {
        let read = || async {
            let (who, path) = match self.api.app() {
                Some(_) => (Who::BesideRepo(repo.clone()), format!("users/{}[bot]", self.app().await?.slug)),
                None => (Who::Ourselves, "user".into()),
            };
            Ok(account(Some(self.api.call(who, Method::GET, &path, "read the bot's account").read().await?)))
        };
        self.bot.get_or_try_init(read).await.cloned()
    }

    async fn repository(&self, repo: &RepoId) -> Result<Repository> {
        let (wire::Repo { full_name, default_branch, archived, .. }, _) = self.api.look_up(repo).await?;
        Ok(Repository { name: full_name, default_branch, empty: false, is_archived: archived })
    }

    async fn remote(&self, repo: &RepoId) -> Result<Remote> {
        let place = self.api.locate(repo).await?;
        let url = format!("{}/{}.git", self.api.site.web, place.name);
        let token = match (&self.api.login, &place.scope) {
            (Login::App(app), Some(scope)) => {
                let minted = app.tokens.get(&self.api, scope).await?;
                minted.wait_until_git_knows_it(&url).await;
                Some(minted.token)
            }
            (Login::Token(token), _) => Some(token.clone()),
            _ => None,
        };
        Ok(Remote { url, login: token.map(|token| (tokens::GIT_USER.into(), token)) })
    }

    async fn role(&self, repo: &RepoId, who: &Account) -> Result<Role> {
        #[derive(Deserialize)]
        struct Permission {
            /// Where `maintain` shows as `write`, `triage` as `read`, and a custom role as its base.
            permission: String,
            #[serde(default)]
            role_name: String,
            user: Option<wire::User>,
        }

        let call = self.api.get(repo, "collaborators", format!("read the role of `{}`", who.login));
        let found: Option<Permission> = call.part(&who.login).part("permission").expect(&[404]).read_if_there().await?;
        // The login may have gone to someone else.
        let Some(found) = found.filter(|found| account(found.user.clone()).id == who.id) else {
            return Ok(Role::Viewer);
        };
        Ok(match (found.permission.as_str(), found.role_name.as_str()) {
            ("admin", _) => Role::Owner,
            ("write", "maintain") => Role::Maintainer,
            ("write", _) => Role::Developer,
            _ => Role::Viewer,
        })
    }

    async fn thread(&self, repo: &RepoId, thread: ThreadId) -> Result<Thread> {
        let path = match thread {
            ThreadId::Issue(number) => format!("issues/{number}"),
            ThreadId::Pull(number) => format!("pulls/{number}"),
        };
        let issue: wire::Issue = self.api.get(repo, &path, format!("read {thread}")).read().await?;
        let (ThreadText { title, body }, state, held) = (issue.text(), issue.openness(), issue.is_held());
        let head = issue.head.zip(issue.base).map(|(head, base)| Head {
            commit: CommitId::new(head.sha),
            reference: format!("refs/pull/{}/head", issue.number),
            base: base.name,
            branch: head.repo.is_some_and(|its| its.id.to_string() == repo.as_str()).then_some(head.name),
        });
        let (is_locked, draft) = (issue.locked == Some(true), issue.draft == Some(true));
        Ok(Thread { title, body, author: account(issue.user), state, held, is_locked, draft, head })
    }

    async fn comments(&self, repo: &RepoId, thread: ThreadId) -> Result<Vec<Comment>> {
        let call = self.api.get(
            repo,
            &format!("issues/{}/comments", thread.number()),
            format!("read the comments of {thread}"),
        );
        Ok(call.list::<wire::Comment>().await?.into_iter().map(Comment::from).collect())
    }

    async fn labels_added(&self, repo: &RepoId, thread: ThreadId, since: i64) -> Result<Vec<LabelAdded>> {
        let bot = self.bot(repo).await?;
        let call =
            self.api.get(repo, &format!("issues/{}/events", thread.number()), format!("read the events of {thread}"));
        // By label, or `None` for the bot's assignment.
        let mut standing = BTreeMap::new();
        for event in call.list::<wire::IssueEvent>().await? {
            let (label, by) = match event.event.as_str() {
                "labeled" | "unlabeled" => (event.label.map(|label| label.name), event.actor),
                "assigned" | "unassigned" if account(event.assignee.clone()).id == bot.id => {
                    (None, event.assigner.or(event.actor))
                }
                _ => continue,
            };
            standing.remove(&label);
            if !event.event.starts_with("un") && event.created_at.as_second() >= since {
                let (key, at) = (event.id.to_string(), Moment::unordered(event.created_at.as_second()));
                standing.insert(
                    label.clone(),
                    LabelAdded { key, label: label.unwrap_or(LABEL_FIX.into()), by: account(by), at },
                );
            }
        }
        let mut added: Vec<_> = standing.into_values().collect();
        added.sort_by_key(|label| label.at);
        Ok(added)
    }

    async fn who_removed(&self, repo: &RepoId, thread: ThreadId, label: &str) -> Result<Option<Account>> {
        let call =
            self.api.get(repo, &format!("issues/{}/events", thread.number()), format!("read the events of {thread}"));
        let is_about_it =
            |event: &wire::IssueEvent| event.label.as_ref().is_some_and(|it| it.name.eq_ignore_ascii_case(label));
        let last = call.list::<wire::IssueEvent>().await?.into_iter().rfind(is_about_it);
        Ok(last.filter(|event| event.event == "unlabeled").map(|event| account(event.actor)))
    }

    async fn reviews(&self, repo: &RepoId, pull: u64) -> Result<Vec<Review>> {
        let call = self.api.get(repo, &format!("pulls/{pull}/reviews"), format!("read the reviews of pull/{pull}"));
        Ok(call.list().await?.into_iter().filter_map(wire::Review::submitted).collect())
    }

    async fn post(&self, repo: &RepoId, thread: ThreadId, body: &Outgoing) -> Result<Comment> {
        let path = format!("issues/{}/comments", thread.number());
        let call = self.api.write(repo, Method::POST, &path, format!("comment on {thread}"));
        Ok(call.json(json!({ "body": body.as_str() })).read::<wire::Comment>().await?.into())
    }

    async fn edit(&self, repo: &RepoId, thread: ThreadId, comment: &CommentId, body: &Outgoing) -> Result<()> {
        let call = self.api.write(
            repo,
            Method::PATCH,
            &format!("issues/comments/{comment}"),
            format!("edit a comment on {thread}"),
        );
        call.json(json!({ "body": body.as_str() })).done().await
    }

    async fn delete_comment(&self, repo: &RepoId, thread: ThreadId, comment: &CommentId) -> Result<()> {
        let (path, purpose) = (format!("issues/comments/{comment}"), format!("delete a comment on {thread}"));
        self.api.write(repo, Method::DELETE, &path, purpose).expect(&[404]).done().await
    }

    async fn comment_on_lines(&self, repo: &RepoId, review: &LineReview) -> Result<usize> {
        lines::post(&self.api, repo, review).await
    }

    async fn pictures(&self, repo: &RepoId, issue: u64, body: &str) -> Result<Vec<Attachment>> {
        pictures::read(&self.api, repo, issue, body).await
    }

    fn signer(&self) -> Option<&dyn Signer> {
        Some(self)
    }

    async fn acknowledge(&self, repo: &RepoId, thread: ThreadId, comment: &CommentId) -> Result<()> {
        let path = format!("issues/comments/{comment}/reactions");
        let call = self.api.write(repo, Method::POST, &path, format!("react to a comment on {thread}"));
        call.json(json!({ "content": "eyes" })).expect(&[404]).done().await
    }

    async fn set_label(&self, repo: &RepoId, thread: ThreadId, label: &str, present: bool) -> Result<()> {
        let (path, purpose) =
            (format!("issues/{}/labels", thread.number()), format!("change the label `{label}` of {thread}"));
        match present {
            true => self.api.write(repo, Method::POST, &path, purpose).json(json!({ "labels": [label] })).done().await,
            false => self.api.write(repo, Method::DELETE, &path, purpose).part(label).expect(&[404]).done().await,
        }
    }

    async fn check_push(&self, repo: &RepoId, paths: &[String]) -> Result<()> {
        match paths.iter().find(|path| path.starts_with(".github/workflows/")) {
            Some(path) if !self.may_change_workflows(repo).await? => {
                let remedy = match self.api.app() {
                    Some(_) => grant("workflows=write"),
                    None => "Give the token the scope `workflow`.".into(),
                };
                Err(self
                    .api
                    .attempt(&format!("push a change to `{path}`"))
                    .refused("the bot may not change workflows", &remedy))
            }
            _ => Ok(()),
        }
    }

    async fn find_pull(&self, repo: &RepoId, branch: &str) -> Result<Option<Pull>> {
        let (bot, place) = (self.bot(repo).await?, self.api.locate(repo).await?);
        let owner = place.name.split('/').next().unwrap_or_default();
        let call = self.api.get(repo, "pulls", "list the bot's pull requests").query("state", "all");
        let mut pulls = call.query("head", format!("{owner}:{branch}")).list::<wire::Issue>().await?.into_iter();
        let ours = pulls
            .find(|pull| account(pull.user.clone()).id == bot.id && pull.head.iter().any(|head| head.name == branch));
        Ok(ours.map(|pull| Pull { number: pull.number, url: Some(pull.html_url) }))
    }

    async fn open_pull(&self, repo: &RepoId, pull: &NewPull) -> Result<Pull> {
        let purpose = format!("open a pull request from `{}` into `{}`", pull.branch, pull.base);
        let NewPull { branch, base, title, body, draft, .. } = pull;
        let new =
            json!({ "head": branch, "base": base, "title": title.as_str(), "body": body.as_str(), "draft": draft });
        let opened: wire::Issue = self.api.write(repo, Method::POST, "pulls", purpose).json(new).read().await?;
        Ok(Pull { number: opened.number, url: Some(opened.html_url) })
    }

    async fn set_check(&self, repo: &RepoId, check: &Check) -> Result<()> {
        checks::set(&self.api, repo, check).await
    }

    async fn start_job(&self, repo: &RepoId, branch: &str, workflow: &str, run: &RunId) -> Result<()> {
        let purpose = format!("start the workflow `{workflow}`");
        let call = self.api.write(repo, Method::POST, "actions/workflows", purpose).part(workflow).part("dispatches");
        call.json(json!({ "ref": branch, "inputs": { "run": run } })).done().await
    }

    fn job_issuer(&self) -> Option<String> {
        Some(self.api.site.job_issuer())
    }

    fn job_claims(&self, claims: &serde_json::Value, branch: &str, job: &str) -> JobClaims {
        let own = format!("{}/.github/workflows/{job}@refs/heads/{branch}", claim(claims, "repository"));
        JobClaims {
            repo: claim(claims, "repository_id"),
            started_by: claim(claims, "actor_id"),
            was_dispatched: claims["event_name"] == "workflow_dispatch",
            is_the_named: claims["workflow_ref"] == own && claims["ref"] == format!("refs/heads/{branch}"),
        }
    }

    async fn repositories(&self) -> Result<Vec<Listing>> {
        let (repos, failure) = self.api.survey().await?;
        if let Some(error) = failure {
            tracing::warn!(forge = self.api.name, "{error}");
        }
        Ok(repos.iter().filter(|repo| !repo.archived).map(wire::Repo::listing).collect())
    }

    async fn owner(&self) -> Result<Option<String>> {
        if self.api.app().is_none() {
            return Ok(None);
        }
        // An enterprise has no login, and only its own organizations can install its App.
        Ok(self.app().await?.owner.login.clone())
    }

    async fn missed(&self, since: i64) -> Result<Option<Vec<ForgeEvent>>> {
        match self.api.app().and(self.webhook_secret.as_ref()) {
            Some(_) => deliveries::failed(&self.api, since).await.map(Some),
            None => Ok(None),
        }
    }

    async fn touched(&self, repo: &RepoId, since: i64) -> Result<Vec<Touched>> {
        let call = self.api.get(repo, "issues", "list the threads that have changed").query("state", "all");
        let start_of_the_step = since - since.rem_euclid(SINCE_STEP_SECONDS);
        let mut issues: Vec<wire::Issue> = call.query("since", rest::timestamp(start_of_the_step)).list().await?;
        issues.retain(|issue| issue.updated_at.as_second() >= since);
        let mut touched = Vec::new();
        for issue in issues {
            let (thread, mut ready) = (issue.thread(), None);
            // The list has no heads.
            if issue.is_ready() {
                let call = self.api.get(repo, &format!("pulls/{}", issue.number), format!("read {thread}"));
                ready = call.read::<wire::Issue>().await?.ready_head();
            }
            let (text, opened) = (issue.text(), Some(issue.created_at.as_second()));
            let (stamp, closed) = (
                format!("{}/{}/{}", issue.updated_at, issue.state, issue.is_held()),
                issue.closed_at.map(|at| at.as_second()),
            );
            touched.push(Touched { thread, text, opened, ready, stamp, closed, author: account(issue.user) });
        }
        Ok(touched)
    }

    async fn connect(&self, name: &str, webhook: Option<&str>) -> Result<Connected> {
        self.set_up(name, webhook).await
    }

    async fn diagnose(&self) -> Vec<Diagnosis> {
        let mut found = Vec::new();
        let checked = if self.api.app().is_some() {
            self.check_app(&mut found).await
        } else {
            self.check_token(&mut found).await
        };
        found.extend(
            checked
                .err()
                .map(|error| Diagnosis::Broken { problem: error.to_string(), remedy: "See docs/github.md.".into() }),
        );
        found
    }
}
