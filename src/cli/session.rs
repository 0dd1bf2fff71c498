//! A run on the local forge, with the terminal as its thread.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::forges::single_forge;
use super::gate::Report;
use super::messages::{NextSteps, PlanResult, RunResult};
use super::progress::Progress;
use super::{Exit, Installation, find_run, local_user, print, prompt, shell_word, tell};
use crate::engine::Engine;
use crate::engine::runtime::logs::new_run_id;
use crate::engine::runtime::queued_jobs::flush_outbox;
use crate::engine::runtime::worker::{self, Lane};
use crate::engine::steps::prepare::prepare;
use forgecrew_crew::event::{Event, LifecycleEvent};
use forgecrew_crew::flows::plan::Child;
use forgecrew_crew::flows::plan::view::PlanView;
use forgecrew_crew::run::view::RunView;
use forgecrew_crew::{Render, Run};
use forgecrew_domain::decoding::without_bom;
use forgecrew_domain::ids::{RepoKey, RunId, ThreadId};
use forgecrew_domain::outgoing::{MarkupDialect, for_terminal};
use forgecrew_domain::run::{Head, Input, Overrides, RunKind, RunStart, RunStatus, Task, UserComment};
use forgecrew_domain::secrets::withheld;
use forgecrew_domain::text::{Text, headline, plain};
use forgecrew_forge::Local;
use forgecrew_llm::Models;
use forgecrew_store::Which;

/// An engine with the local forge, and the person who watches it.
pub(super) struct Session<'a> {
    pub engine: Engine,
    installation: &'a Installation,
    progress: Progress,
    /// Nobody is asked, and only a spinner shows.
    is_unattended: bool,
}

impl<'a> Session<'a> {
    pub(super) async fn open(installation: &'a Installation, models: Models) -> Result<Self> {
        let forges = single_forge(RepoKey::LOCAL, Arc::new(Local::new()));
        Ok(Self {
            engine: installation.engine(models, forges).await?,
            installation,
            progress: Progress::default(),
            is_unattended: false,
        })
    }

    pub(super) fn unattended(self) -> Self {
        Self { progress: Progress::quiet(), is_unattended: true, ..self }
    }

    /// Nothing is stored unless the settings are sound.
    pub(super) async fn start(
        &self,
        repo: RepoKey,
        kind: RunKind,
        head: Option<Head>,
        task: &str,
        overrides: Overrides,
    ) -> Result<RunId> {
        self.begin(Self::describe(repo, kind, head, task, overrides)?).await
    }

    pub(super) fn describe(
        repo: RepoKey,
        kind: RunKind,
        head: Option<Head>,
        task: &str,
        overrides: Overrides,
    ) -> Result<RunStart> {
        let task = without_bom(&withheld(task)).replace("\r\n", "\n");
        ensure!(kind == RunKind::Review || !task.trim().is_empty(), "The task is empty. Say what should be done.");
        let task = Task { body: task.trim().into(), head, ..Task::titled(&headline(&task, 72), local_user()) };
        let start = RunStart::new(new_run_id(), kind, repo, ThreadId::NONE, MarkupDialect::Github, local_user(), task);
        Ok(RunStart { overrides, ..start })
    }

    pub(super) async fn begin(&self, start: RunStart) -> Result<RunId> {
        let unstarted = Run::new(start.clone());
        let prepared = prepare(&self.engine, &unstarted, unstarted.base_selector()).await?;
        let prepared = Event::from(LifecycleEvent::Prepared(prepared.into()));
        let run = self.engine.start(start, Some(prepared.clone())).await?;
        self.progress.show(&run, &prepared);
        Ok(run.start.run)
    }

    pub(super) async fn find(&self, id: &str) -> Result<Run> {
        let run = find_run(&self.engine.store, id).await?;
        let RunStart { run: id, repo, thread, .. } = &run.start;
        ensure!(
            repo.is_local(),
            "Run {id} belongs to {thread} on the forge `{}`. Answer or retry it in that thread.",
            repo.forge
        );
        Ok(run)
    }

    pub(super) async fn resume(&self, id: &str, say: Option<String>, overrides: Overrides) -> Result<RunId> {
        let run = self.find(id).await?;
        let id = run.start.run.clone();
        let by = local_user().login;
        if run.status() == RunStatus::Done {
            return Ok(id);
        }
        let say = say.filter(|text| !text.trim().is_empty());
        let say = say.map(|text| Input::Comment(UserComment::new(&by, text)));
        // A child takes a hint, and goes on with its plan.
        if let Some(assignment) = &run.start.assignment {
            if let Some(say) = say {
                self.engine.send(&id, &say).await?;
            }
            return Box::pin(self.resume(assignment.plan.as_str(), None, overrides)).await;
        }
        self.engine.store.reap().await?;
        ensure!(!self.engine.store.is_held(&id).await?, busy(&id));
        // New options take effect as on a retry. Either way, a missing key is reported before the run is touched.
        let mut retried = run.clone();
        retried.apply(LifecycleEvent::RetryRequested { by: by.clone(), overrides: overrides.clone() });
        let restart = run.status().has_ended() || retried.overrides != run.overrides;
        if restart {
            prepare(&self.engine, &retried, retried.base_selector()).await?;
        } else if let Some(model) = run.prepared.as_ref().and_then(|prepared| prepared.settings.model.as_ref()) {
            self.engine.models.choose(Some(&model.to_string()), &self.engine.store.catalog().await?)?;
        }
        if let Some(say) = say {
            self.engine.send(&self.run_that_asks(run).await?.start.run, &say).await?;
        }
        if restart {
            self.engine.send(&id, &Input::Stop { by: by.clone() }).await?;
            self.engine.send(&id, &Input::Retry { by, overrides }).await?;
        }
        Ok(id)
    }

    /// Works on the run until it ends, or waits for an answer that the terminal cannot give.
    pub(super) async fn follow(&self, id: &RunId) -> Result<Run> {
        let interrupted = CancellationToken::new();
        let stop = async {
            tokio::signal::ctrl_c().await?;
            interrupted.cancel();
            if !self.progress.is_asking() {
                for run in [id.clone()].into_iter().chain(child_ids(&self.find(id.as_str()).await?)) {
                    self.engine.send(&run, &Input::Stop { by: local_user().login }).await?;
                }
            }
            std::future::pending::<Result<Run>>().await
        };
        let run = tokio::select! {
            run = self.work(id, &interrupted) => run,
            failed = stop => failed,
        };
        self.progress.hide_spinner();
        self.engine.environments.close_parked(Duration::ZERO).await;
        flush_outbox(&self.engine, RepoKey::LOCAL).await?;
        run
    }

    /// A plan and its children take turns. Only when none has anything to do is the person asked.
    async fn work(&self, id: &RunId, interrupted: &CancellationToken) -> Result<Run> {
        let store = &self.engine.store;
        'turns: loop {
            let run = self.advance(id, interrupted).await?;
            for child in child_ids(&run) {
                let is_running = store.run(&child).await?.is_some_and(|it| it.status == RunStatus::Running);
                if is_running || !store.inbox(&child).await?.is_empty() {
                    self.advance(&child, interrupted).await?;
                    continue 'turns;
                }
            }
            if !store.inbox(id).await?.is_empty() {
                continue;
            }
            let asker = self.run_that_asks(run.clone()).await?;
            if !asker.is_waiting() || self.is_unattended {
                return Ok(run);
            }
            let asking = self.progress.asking(interrupted.run_until_cancelled(prompt::ask(&asker)));
            match asking.await.transpose()?.flatten() {
                Some(input) => self.engine.send(&asker.start.run, &input).await?,
                None => return Ok(run),
            }
        }
    }

    /// Works on one run until it ends, or waits for a person or for its children.
    async fn advance(&self, id: &RunId, interrupted: &CancellationToken) -> Result<Run> {
        let store = &self.engine.store;
        let never = CancellationToken::new();
        loop {
            let run = match store.claim(Which::Run(id)).await? {
                Some(lease) => {
                    worker::work(&self.engine, Lane::Any, lease, &|run, event| self.progress.show(run, event), &never)
                        .await?
                }
                None if store.is_held(id).await? => bail!(busy(id)),
                None => return find_run(store, id.as_str()).await,
            };
            let stalled = run.sandbox.stall.as_ref().and_then(|stall| stall.paused_for);
            let pause = stalled.or(run.lifecycle.outage.as_ref().and_then(|outage| outage.paused_for));
            if let Some(seconds) = pause
                && run.status() == RunStatus::Running
            {
                interrupted.run_until_cancelled(tokio::time::sleep(Duration::from_secs(seconds))).await;
            } else if store.inbox(id).await?.is_empty() {
                return Ok(run);
            }
        }
    }

    /// Returns the run whose card or question comes next: this one, or else the first of a plan's children that waits.
    pub(super) async fn run_that_asks(&self, run: Run) -> Result<Run> {
        if run.is_waiting() || run.has_ended() {
            return Ok(run);
        }
        match children(&run).iter().find(|child| child.news.status == RunStatus::Waiting) {
            Some(child) => self.find(child.news.run.as_str()).await,
            None => Ok(run),
        }
    }

    pub(super) async fn report(&self, run: &Run, as_json: bool) -> Result<Exit> {
        if run.start.kind == RunKind::Review {
            return Report::of(run, self.installation).show(as_json);
        }
        let asker = self.run_that_asks(run.clone()).await?;
        let next_steps = NextSteps {
            card: asker.approvals.card.as_ref(),
            has_question: open_question(&asker).is_some(),
            program: format!("forgecrew{}", self.installation.options),
            repo: shell_word(run.start.repo.id.as_str().as_ref()),
        };
        let words = for_terminal(&match run.plan() {
            Some(plan) if run.start.kind == RunKind::Plan => {
                PlanResult { plan: PlanView::of(run, plan), next_steps }.render()
            }
            _ => RunResult { run: RunView::of(run), next_steps }.render(),
        });
        if as_json {
            tell(&words);
            print(result_as_json(run, &asker))?;
        } else {
            print(words)?;
        }
        Ok(match run.status() {
            RunStatus::Done => Exit::Done,
            RunStatus::Blocked | RunStatus::Failed => Exit::Failed,
            RunStatus::Waiting | RunStatus::Running => Exit::Waiting,
        })
    }
}

fn result_as_json(run: &Run, asker: &Run) -> serde_json::Value {
    let ending = plain(&run.lifecycle.ending);
    let spent_by_children = run.plan().map(|plan| plan.spent_by_children()).unwrap_or_default();
    let question = if run.has_ended() { None } else { open_question(asker) };
    json!({
        "run": run.start.run,
        "status": run.status(),
        "branch": run.summary().branch,
        "commit": run.published().and(run.candidate()).map(|candidate| &candidate.commit),
        "cost_micros": run.spend.spent + spent_by_children,
        "origin": ending["origin"],
        "reason": ending["reason"],
        "action": asker.approvals.open_card().map(|card| card.id),
        "question": question.map(Text::as_str),
    })
}

fn open_question(run: &Run) -> Option<&Text> {
    let of_a_planner = run.plan().and_then(|plan| plan.question()).map(|question| &question.text);
    of_a_planner.or(run.thread.open_question().map(|question| &question.text))
}

fn children(run: &Run) -> &[Child] {
    run.plan().map_or(&[], |plan| &plan.children)
}

fn child_ids(run: &Run) -> Vec<RunId> {
    children(run).iter().map(|child| child.news.run.clone()).collect()
}

fn busy(run: &RunId) -> String {
    format!("Another forgecrew is working on run {run}. Wait for it, or stop it with Ctrl-C in its terminal.")
}
