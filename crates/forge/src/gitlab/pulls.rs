//! Seeing a merge request through on GitLab.

use async_trait::async_trait;
use gitlab::api::endpoint_prelude::Method;
use gitlab::api::projects::merge_requests::MergeRequests;
use serde::Deserialize;

use super::{DRAFT, Gitlab, number, pipelines, wire};
use crate::{CiCheck, ForgeError, LineThread, Merging, Pull, Pulls, Result, rest};
use forgecrew_domain::branches::MergeMethod;
use forgecrew_domain::chore::Merge;
use forgecrew_domain::ci_log::Excerpt;
use forgecrew_domain::follow::Anchor;
use forgecrew_domain::ids::{CommitId, RepoId, ThreadId};
use forgecrew_domain::outgoing::Outgoing;
use forgecrew_domain::people::Role;
use forgecrew_domain::run::Person;

#[derive(Deserialize)]
struct Protection {
    name: String,
    merge_access_levels: Vec<Access>,
}

#[derive(Deserialize)]
struct Access {
    access_level: Option<u64>,
    user_id: Option<u64>,
    group_id: Option<u64>,
}

#[async_trait]
impl Pulls for Gitlab {
    async fn line_threads(&self, repo: &RepoId, pull: u64) -> Result<Vec<LineThread>> {
        let thread = |wire::Discussion { id, notes }| {
            let first = notes.first()?;
            let (wire::Position { new_path, old_path, new_line, old_line }, is_resolved) =
                (first.position.clone()?, first.resolved == Some(true));
            let anchor = Anchor {
                id,
                path: new_path.or(old_path)?,
                line: new_line.or(old_line),
                is_old: new_line.is_none() && old_line.is_some(),
            };
            let said = notes.into_iter().filter(|note| !note.system && !note.is_internal());
            Some(LineThread { anchor, is_resolved, comments: said.map(|note| note.comment("")).collect() })
        };
        Ok(self.discussions(repo, ThreadId::Pull(pull)).await?.into_iter().filter_map(thread).collect())
    }

    async fn reply_on_line(&self, repo: &RepoId, pull: u64, anchor: &Anchor, body: &Outgoing) -> Result<()> {
        let path = format!("projects/{repo}/merge_requests/{pull}/discussions/{}/notes", anchor.id);
        self.api
            .form(format!("reply on a line of pull/{pull}"), Method::POST, path)?
            .field("body", body.as_str())
            .done()
            .await
    }

    async fn checks(&self, repo: &RepoId, commit: &CommitId) -> Result<Vec<CiCheck>> {
        pipelines::checks(&self.api, repo, commit).await
    }

    /// A status that is no job has no trace.
    async fn read_log(&self, repo: &RepoId, _: &CommitId, check: &CiCheck, into: &mut Excerpt) -> Result<()> {
        let Some(job) = &check.log else { return Ok(()) };
        self.api.get("read a job's log", format!("projects/{repo}/jobs/{job}/trace"))?.expect(&[404]).log(into).await
    }

    async fn mark_ready(&self, repo: &RepoId, pull: u64) -> Result<()> {
        let found = self.issue(repo, ThreadId::Pull(pull)).await?;
        let Some(title) = found.title.strip_prefix(DRAFT) else { return Ok(()) };
        let path = format!("projects/{repo}/merge_requests/{pull}");
        self.api.form(format!("mark pull/{pull} ready"), Method::PUT, path)?.field("title", title).done().await
    }

    async fn reopen(&self, repo: &RepoId, issue: u64) -> Result<()> {
        let call =
            self.api.form(format!("reopen issue/{issue}"), Method::PUT, format!("projects/{repo}/issues/{issue}"))?;
        call.field("state_event", "reopen").done().await
    }

    async fn pull_between(&self, repo: &RepoId, source: &str, target: &str) -> Result<Option<Pull>> {
        use gitlab::api::merge_requests::MergeRequestState::Opened;
        let listing = MergeRequests::builder()
            .project(repo.as_str())
            .state(Opened)
            .source_branch(source)
            .target_branch(target)
            .build();
        let found: Vec<wire::Issue> = self.api.call("list the merge requests", listing)?.list().await?;
        let ours = found.into_iter().find(|pull| pull.source_project_id == Some(number(repo)));
        Ok(ours.map(|pull| Pull { number: pull.iid, url: Some(pull.web_url) }))
    }

    /// Of several rules that match, the most lenient holds. One that names people or groups, which takes Premium,
    /// lets nobody merge through the bot.
    async fn may_merge(&self, repo: &RepoId, branch: &str, who: &Person) -> Result<bool> {
        const PURPOSE: &str = "read who may merge";
        let listing = self.api.get(PURPOSE, format!("projects/{repo}/protected_branches"))?;
        let mut rules: Vec<Protection> = match listing.list().await {
            // Older servers show the rules only to Maintainers, so the bot is a Developer.
            Err(ForgeError::Refused(_)) => {
                let found = self.api.branch(PURPOSE, repo, branch).await?;
                return Ok(found.is_some_and(|found| !found.protected || found.developers_can_merge));
            }
            rules => rules?,
        };
        let matches = |name: &str| {
            regex::Regex::new(&format!("^{}$", regex::escape(name).replace(r"\*", ".*")))
                .is_ok_and(|it| it.is_match(branch))
        };
        rules.retain(|rule| matches(&rule.name));
        let level = if who.role >= Role::Maintainer { 40 } else { 30 };
        let allows = |it: &Access| {
            it.user_id.or(it.group_id).is_none() && it.access_level.is_some_and(|least| (1..=level).contains(&least))
        };
        Ok(rules.is_empty() || rules.iter().flat_map(|rule| &rule.merge_access_levels).any(allows))
    }

    async fn merge(&self, repo: &RepoId, merge: &Merge) -> Result<Merging> {
        let (pull, purpose) = (merge.pull, format!("merge pull/{}", merge.pull));
        let attempt = self.api.attempt(&purpose);
        if merge.method == Some(MergeMethod::Rebase) {
            return Err(attempt.refused("only the project's settings choose a rebase", "Write `/crew merge` alone."));
        }
        let mut status = None;
        for pause in rest::MERGE_PAUSES {
            status = self.issue(repo, ThreadId::Pull(pull)).await?.detailed_merge_status;
            match status.as_deref() {
                Some("checking" | "unchecked" | "preparing" | "approvals_syncing") => tokio::time::sleep(pause).await,
                _ => break,
            }
        }
        let (method, path, merging) = match self.project(repo).await?.merge_trains_enabled {
            Some(true) => {
                (Method::POST, format!("projects/{repo}/merge_trains/merge_requests/{pull}"), Merging::Queued)
            }
            _ => (Method::PUT, format!("projects/{repo}/merge_requests/{pull}/merge"), Merging::Done),
        };
        let mut call = self.api.form(&purpose, method, path)?.field("sha", merge.commit.as_str());
        if let Some(method) = merge.method {
            call = call.field("squash", if method == MergeMethod::Squash { "true" } else { "false" });
        }
        let answer = call.expect(&[400, 401, 405, 406, 409, 422]).send().await?;
        match (answer.status.as_u16(), status.filter(|status| status != "mergeable")) {
            (200..300, _) => Ok(merging),
            (401, _) => {
                Err(attempt.refused("the bot may not merge into that branch", "Allow its role to, or merge by hand."))
            }
            (405 | 406 | 422, Some(status)) => Err(attempt.refused(&format!("its state is `{status}`"), "")),
            _ => Err(attempt.refused(&answer.verdict(), "")),
        }
    }
}
