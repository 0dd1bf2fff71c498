//! Whether a run may start in a thread, and what it starts from.

use serde_json::json;

use super::{Dispatch, Effects};
use crate::engine::{StepError, load_known, new_run_id};
use forgecrew_config::Reviews;
use forgecrew_crew::checks;
use forgecrew_domain::branches::{BranchPolicy, Route};
use forgecrew_domain::check::CheckReport;
use forgecrew_domain::chore::Chore;
use forgecrew_domain::ids::{CommitId, ThreadId};
use forgecrew_domain::outgoing::visible;
use forgecrew_domain::people::Role;
use forgecrew_domain::run::{Head, Input, Overrides, Person, RunKind, RunStart, RunSummary, Task};
use forgecrew_domain::write::Write;
use forgecrew_forge::Thread;

impl Dispatch<'_, '_> {
    /// `only_on` is the commit whose check was asked to run again.
    pub(super) async fn start(
        &mut self,
        kind: RunKind,
        text: &str,
        only_on: Option<&CommitId>,
    ) -> Result<Effects, StepError> {
        let (forge, address) = (self.reader.forge, self.reader.address);
        let writes = matches!(kind, RunKind::Fix | RunKind::Plan);
        if writes && let Some(reply) = self.leave_to_its_plan().await? {
            return Ok(reply);
        }
        let rival = if writes { self.last_writer() } else { self.newest(kind) };
        if let Some(busy) = rival.filter(|run| kind != RunKind::Ask && !run.status.has_ended()) {
            // One gesture may come twice: as a label and an assignment, or once for each check.
            if self.said.by_label || only_on.is_some() {
                return Ok(Effects::default());
            }
            let reply = self.reply("busy", json!({ "run": busy.run, "passed_on": !text.is_empty() }));
            return Ok(Effects { mail: self.pass_on(text, "").await?.mail, ..reply });
        }
        let limit = self.engine.config.limits.runs_per_thread;
        if self.counted_runs() >= limit as usize {
            return Ok(self.reply("too_many_runs", json!({ "limit": limit })));
        }
        if let (RunKind::Review, ThreadId::Issue(_)) = (kind, address.thread) {
            return Ok(self.reply("review_on_an_issue", json!({})));
        }
        let thread = forge.thread(&address.repo.id, address.thread).await?;
        if kind != RunKind::Ask && !thread.is_open() {
            return Ok(self.reply("closed", json!({})));
        }
        if let Some(commit) = only_on.filter(|commit| thread.head.as_ref().is_none_or(|head| head.commit != **commit)) {
            return Ok(self.reply("not_the_head", json!({ "commit": commit })));
        }
        let requester = self.reader.person(&self.event.sender).await?;
        let mut history = self.reader.history(self.said.at).await?;
        history.extend(self.reader.included_by(&requester.login, text).await?);
        history.extend((kind != RunKind::Ask).then(|| Input::Thread(thread.state_as(address.thread))));
        let task = Task { request: visible(text), ..self.task(thread).await? };
        Ok(Effects { start: Some((self.new_run(kind, requester, task), history)), ..Effects::default() })
    }

    pub(super) async fn start_chore(&mut self, chore: Chore, title: &str) -> Result<Effects, StepError> {
        let requester = self.reader.person(&self.event.sender).await?;
        Ok(self.chore_for(requester, chore, title))
    }

    pub(super) fn chore_for(&self, requester: Person, chore: Chore, title: &str) -> Effects {
        // Whoever asks for a merge has not seen what stands against it.
        let consent = matches!(&chore, Chore::Merge(merge) if merge.blockers.is_empty());
        let task = Task::titled(title, requester.clone());
        let start = RunStart { chore: Some(chore), consent, ..self.new_run(RunKind::Chore, requester, task) };
        Effects { start: Some((start, Vec::new())), ..Effects::default() }
    }

    /// This calls no model, so no cap applies: the queue would wait for its checks in vain.
    pub(super) async fn start_for_the_queue(&mut self, head: &Head) -> Result<Effects, StepError> {
        let address = self.reader.address;
        let thread = self.reader.forge.thread(&address.repo.id, address.thread).await?;
        let writes = Vec::from_iter(self.approval_for_the_queue(&thread, &head.commit).await?.map(Write::Check));
        let task = Task { head: Some(head.clone()), queued: true, ..self.task(thread).await? };
        // The forge lets nobody queue a pull request who could not merge it.
        let requester = Person { login: self.event.sender.login.clone(), role: Role::Developer };
        Ok(Effects {
            start: Some((self.new_run(RunKind::Review, requester, task), Vec::new())),
            writes,
            ..Effects::default()
        })
    }

    /// A check that a branch requires must report on the queue's commit too. It says what it says of the head.
    async fn approval_for_the_queue(
        &self,
        thread: &Thread,
        queued: &CommitId,
    ) -> Result<Option<CheckReport>, StepError> {
        let (Some(fix), Some(head)) = (self.author(), &thread.head) else { return Ok(None) };
        let run = load_known(&self.engine.store, &fix.run).await?;
        if run.follow.is_theirs {
            return Ok(None);
        }
        let approver = self.engine.approver(&run, self.reader.address.thread.number(), &head.commit).await?;
        Ok(checks::approval(&run, queued, approver.as_deref()))
    }

    /// A review of a new commit: where the repository wants one of every pull request, where someone has pushed on top
    /// of the crew's work, and between permanent branches.
    pub(super) async fn start_unasked(&mut self, commit: &CommitId) -> Result<Effects, StepError> {
        let (engine, address) = (self.engine, self.reader.address);
        for fix in self.runs.iter().filter(|run| run.kind == RunKind::Fix) {
            if load_known(&engine.store, &fix.run).await?.has_made(commit) {
                return Ok(Effects::default());
            }
        }
        let (wanted, policy, default) = match engine.settings_of(&address.repo).await {
            Ok((settings, default)) => (settings.reviews, settings.branches.unwrap_or_default(), default),
            // Nobody has spoken to the bot, and the repository may never have wanted it to speak.
            Err(error @ StepError::Fatal { .. }) => {
                tracing::warn!(repo = self.event.repo.name, "no automatic review: {error}");
                return Ok(Effects::default());
            }
            Err(error) => return Err(error),
        };
        // The bot's own new pull request has been through the gates, though its run may not have recorded it yet.
        let wanted = if self.event.sender.id == self.reader.bot.id { Reviews::OnRequest } else { wanted };
        let is_on_the_crews = self.author().is_some();
        if wanted == Reviews::OnRequest && !is_on_the_crews && policy == BranchPolicy::Trunk {
            return Ok(Effects::default());
        }
        let thread = self.reader.forge.thread(&address.repo.id, address.thread).await?;
        let Some(head) = thread.head.clone().filter(|head| thread.is_open() && head.commit == *commit) else {
            return Ok(Effects::default());
        };
        let route = policy.route(&default, head.branch.as_deref(), &head.base);
        let is_wrong = route == Route::Wrong && self.event.sender.id != self.reader.bot.id;
        let state = thread.state_as(address.thread);
        let (pusher, task) = (self.reader.person(&self.event.sender).await?, self.task(thread).await?);
        // Only those with write access can push to a branch of the repository.
        let is_the_teams = is_on_the_crews || pusher.role.min(task.author.role) >= Role::Developer;
        let is_wanted = match wanted {
            _ if is_on_the_crews || route.needs_a_merge_commit() || (is_wrong && is_the_teams) => true,
            Reviews::OnRequest => false,
            Reviews::Team => is_the_teams,
            Reviews::Everyone => true,
        };
        if !is_wanted {
            return Ok(Effects::default());
        }
        let mut mail = Vec::new();
        if let Some(last) = self.newest(RunKind::Review) {
            let earlier = load_known(&engine.store, &last.run).await?.start.task;
            if earlier.head.is_some_and(|head| head.commit == *commit) {
                return Ok(Effects::default());
            }
            if !last.status.has_ended() && !earlier.queued {
                mail.push((last.run.clone(), Input::Supersede { commit: commit.clone() }));
            }
        }
        // The settings stand for a developer's request. No stranger's push costs money, and half the cap is kept for people.
        let requester = Person { role: Role::Developer, ..pusher };
        let mut start = self.new_run(RunKind::Review, requester, Task { automatic: true, ..task });
        let is_spent = self.counted_runs() >= engine.config.limits.runs_per_thread.div_ceil(2) as usize;
        let is_for_a_model = is_the_teams && !is_wrong && !route.needs_a_merge_commit();
        if !is_for_a_model || is_spent || engine.breaker(&address.repo).await?.is_paused() {
            start.overrides.skip.push("review".into());
            start.task.objected_in = engine.standing_objection(address).await?;
        }
        let mut history = self.reader.history(self.said.at).await?;
        history.push(Input::Thread(state));
        mail.extend(self.look());
        Ok(Effects { start: Some((start, history)), mail, ..Effects::default() })
    }

    /// The cap on a thread's runs guards against spend, so a review that had none does not count.
    pub(super) fn counted_runs(&self) -> usize {
        let counts = |run: &&RunSummary| {
            !matches!(run.kind, RunKind::Review | RunKind::Chore | RunKind::Reflect | RunKind::Learn) || run.cost.0 > 0
        };
        self.runs.iter().filter(|run| run.kind != RunKind::ThreatModel).filter(counts).count()
    }

    async fn task(&mut self, thread: Thread) -> Result<Task, StepError> {
        let address = self.reader.address;
        // The text that the requester saw, and not what its author may have made of it since.
        let (title, body) =
            self.event.text.as_ref().map_or((&thread.title, &thread.body), |text| (&text.title, &text.body));
        Ok(Task {
            title: visible(title),
            body: visible(body),
            author: self.reader.person(&thread.author).await?,
            request: Default::default(),
            head: thread.head,
            queued: false,
            automatic: false,
            hotfix: false,
            objected_in: None,
            confidential: self.reader.forge.is_confidential(&address.repo.id, address.thread).await?,
        })
    }

    pub(super) fn new_run(&self, kind: RunKind, requester: Person, task: Task) -> RunStart {
        let (forge, address) = (self.reader.forge, self.reader.address);
        let others = self.runs.iter().filter(|run| run.kind.is_on_the_side()).count() as u32;
        RunStart {
            run: new_run_id(),
            kind,
            repo: address.repo.clone(),
            thread: address.thread,
            markup: forge.capabilities().markup,
            co_author: Some(format!("{} <{}>", requester.login, forge.email(&self.event.sender))),
            requester,
            task,
            overrides: Overrides { language: self.languages.chosen().cloned(), ..Overrides::default() },
            chore: None,
            consent: false,
            numbering: if kind.is_on_the_side() { 100 * (1 + others) } else { 0 },
            language: self.languages.repository.clone(),
            assignment: None,
            subject: None,
        }
    }
}
