//! What is said to a fix that has stopped or has a pull request, and what happens to its threads.

use serde_json::json;

use super::{Dispatch, Effects, mail};
use crate::engine::{StepError, load_known};
use forgecrew_crew::Run;
use forgecrew_domain::command::LABEL_HOLD;
use forgecrew_domain::event::RepoEvent;
use forgecrew_domain::follow::{FollowUpReason, Openness, ThreadState};
use forgecrew_domain::ids::{RunId, ThreadId};
use forgecrew_domain::outgoing::visible;
use forgecrew_domain::people::Role;
use forgecrew_domain::run::{Input, Overrides, RunKind, RunStatus, RunSummary};

impl Dispatch<'_, '_> {
    /// The fix that has pushed to this pull request.
    pub(super) fn author(&self) -> Option<&RunSummary> {
        let ThreadId::Pull(number) = self.reader.address.thread else { return None };
        self.runs.iter().rfind(|run| run.kind == RunKind::Fix && run.pull == Some(number))
    }

    pub(super) async fn fix(&mut self, text: &str) -> Result<Effects, StepError> {
        let Some(fix) = self.author().cloned() else {
            return self.start(RunKind::Fix, text, None).await;
        };
        let address = self.reader.address;
        let thread = self.reader.forge.thread(&address.repo.id, address.thread).await?;
        if !thread.is_open() {
            return Ok(self.reply("closed", json!({})));
        }
        let by = self.event.sender.login.clone();
        let mut inputs = self.reader.included_by(&by, text).await?;
        inputs.extend([
            Input::Thread(thread.state_as(address.thread)),
            Input::FollowUp(FollowUpReason::Asked { by, text: visible(text), by_review: false }),
        ]);
        let busy =
            (!fix.status.has_ended()).then(|| self.reply_from("follow", "next_in_line", json!({ "run": fix.run })));
        Ok(Effects { mail: mail(&fix, inputs).mail, ..busy.unwrap_or_default() })
    }

    /// Only on the crew's own pull request. On a person's, a review is for them.
    pub(super) async fn make_changes(&mut self, text: &str) -> Result<Effects, StepError> {
        let Some(fix) = self.author().filter(|fix| fix.watched.is_some()).cloned() else {
            return Ok(Effects::default());
        };
        let by = self.reader.person(&self.event.sender).await?;
        let wish = (by.role >= Role::Developer)
            .then(|| Input::FollowUp(FollowUpReason::Asked { by: by.login, text: visible(text), by_review: true }));
        Ok(mail(&fix, wish))
    }

    pub(super) async fn retry(&mut self) -> Result<Effects, StepError> {
        let retry = Input::Retry { by: self.event.sender.login.clone(), overrides: Overrides::default() };
        let fix = match self.last_writer() {
            Some(plan)
                if plan.kind == RunKind::Plan
                    && !plan.status.has_ended()
                    && load_known(&self.engine.store, &plan.run).await?.plan.has_blocked_jobs() =>
            {
                return Ok(mail(plan, [retry]));
            }
            Some(fix) if !fix.status.has_ended() => {
                return Ok(self.reply("busy", json!({ "run": fix.run, "passed_on": false })));
            }
            Some(fix) if fix.status != RunStatus::Done => fix,
            _ => return Ok(self.reply("nothing_to_retry", json!({}))),
        };
        let (forge, repo) = (self.reader.forge, &self.reader.address.repo.id);
        let subject = fix.pull.map_or(fix.thread, ThreadId::Pull);
        let state = forge.thread(repo, subject).await?.state_as(subject);
        match subject {
            _ if state.state == Openness::Open => {}
            ThreadId::Issue(number) => forge.reopen(repo, number).await?,
            ThreadId::Pull(_) => return Ok(self.reply("closed", json!({}))),
        }
        Ok(mail(fix, [Input::Thread(ThreadState { state: Openness::Open, ..state }), retry]))
    }

    pub(super) async fn salvage(&mut self) -> Result<Effects, StepError> {
        if let Some(fix) = self.last_writer() {
            let run = load_known(&self.engine.store, &fix.run).await?;
            if run.openness() != Openness::Open {
                return Ok(self.reply("closed", json!({})));
            }
            if run.can_be_salvaged() && fix.status.has_ended() {
                return Ok(mail(fix, [Input::Salvage { by: self.event.sender.login.clone() }]));
            }
        }
        Ok(self.reply_from("follow", "nothing_to_publish", json!({})))
    }

    pub(super) async fn rearm(&mut self) -> Result<Effects, StepError> {
        let (engine, repo) = (self.engine, &self.reader.address.repo);
        let was_paused = engine.breaker(repo).await?.is_paused();
        let mut effects = self.reply_from("follow", "rearmed", json!({ "was_paused": was_paused }));
        if was_paused {
            effects.repo_events.push(RepoEvent::Rearmed { by: self.event.sender.login.clone() });
            let watching = engine.store.watching(&repo.forge, Some(&repo.id)).await?;
            effects.mail.extend(watching.into_iter().map(|run| (run.run, Input::PollPullRequest { routine: true })));
        }
        Ok(effects)
    }

    /// Tells the thread's fixes and reviews how it stands now, whatever the order in which its events came.
    pub(super) async fn tell_its_state(&mut self) -> Result<Effects, StepError> {
        let cares = |run: &&RunSummary| match run.kind {
            RunKind::Fix => true,
            RunKind::Plan => run.status != RunStatus::Done,
            RunKind::Review => !run.status.has_ended(),
            RunKind::Ask | RunKind::Chore | RunKind::ThreatModel | RunKind::Reflect | RunKind::Learn => false,
        };
        let (address, mut effects) = (self.reader.address, Effects::default());
        let plan = self.owning_plan().await?;
        if plan.is_none() && !self.runs.iter().any(|run| cares(&run)) {
            return Ok(effects);
        }
        let mut state = self.reader.forge.thread(&address.repo.id, address.thread).await?.state_as(address.thread);
        if !state.held
            && self.is_known_as_held(plan.as_ref()).await?
            && let Some(lifter) = self.engine.unauthorised_lifter(&address.repo, address.thread).await?
        {
            state.held = true;
            self.reader.forge.set_label(&address.repo.id, address.thread, LABEL_HOLD, true).await?;
            effects = self.reply_from("follow", "hold_stays", json!({ "by": lifter.login }));
        }
        let (number, open) = (address.thread.number(), state.state == Openness::Open);
        if let Some(plan) = plan {
            let news = [Input::Backlog { number, open }, Input::BacklogHeld { number, held: state.held }];
            effects.mail.extend(news.map(|input| (plan.start.run.clone(), input)));
        }
        for run in self.runs.iter().filter(cares) {
            // The queue's commit is another than the pull request's.
            if run.kind != RunKind::Review || !load_known(&self.engine.store, &run.run).await?.start.task.queued {
                effects.mail.push((run.run.clone(), Input::Thread(state)));
            }
        }
        effects.mail.extend(self.look());
        Ok(effects)
    }

    /// By one of the thread's own runs, or by the plan whose issue it is.
    async fn is_known_as_held(&self, plan: Option<&Run>) -> Result<bool, StepError> {
        let thread = self.reader.address.thread;
        if plan.is_some_and(|it| it.plan.item(thread.number()).is_some_and(|item| it.plan.issues[item].is_held)) {
            return Ok(true);
        }
        for run in self.runs.iter().filter(|run| matches!(run.kind, RunKind::Fix | RunKind::Plan | RunKind::Review)) {
            // The run may not have read its mail yet.
            let store = &self.engine.store;
            let tells_of_a_hold = |input: &Input| matches!(input, Input::Thread(it) if it.thread == thread && it.held);
            let has_mail = store.inbox(&run.run).await?.iter().any(|mail| tells_of_a_hold(&mail.input));
            if has_mail || load_known(store, &run.run).await?.state_of(thread).held {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Has the pull request's own fix look at it.
    pub(super) fn look(&self) -> Option<(RunId, Input)> {
        self.author()
            .filter(|fix| fix.watched.is_some())
            .map(|fix| (fix.run.clone(), Input::PollPullRequest { routine: true }))
    }
}
