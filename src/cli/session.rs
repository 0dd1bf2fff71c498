//! A run on the local forge, with the terminal as its thread.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::gate::Report;
use super::progress::Progress;
use super::{Exit, Installation, find_run, local_user, print, prompt, shell_word, tell};
use crate::engine::{Engine, Forges, new_run_id};
use forgecrew_crew::templates::render;
use forgecrew_crew::{Run, plan, view};
use forgecrew_domain::event::Event;
use forgecrew_domain::ids::{RepoKey, RunId, ThreadId};
use forgecrew_domain::outgoing::{MarkupDialect, for_terminal};
use forgecrew_domain::run::{Head, Input, Overrides, RunKind, RunStart, RunStatus, Task, UserComment};
use forgecrew_domain::secrets::withheld;
use forgecrew_domain::text::{headline, plain};
use forgecrew_forge::Local;
use forgecrew_llm::Models;
use forgecrew_store::Which;

/// An engine with the local forge, and the person who watches it.
pub struct Session<'a> {
    pub engine: Engine,
    installation: &'a Installation,
    progress: Progress,
    /// Nobody is asked, and only a spinner shows.
    is_unattended: bool,
}

impl<'a> Session<'a> {
    pub async fn open(installation: &'a Installation, models: Models) -> Result<Self> {
        let forges = Forges::from([(RepoKey::LOCAL.to_owned(), Arc::new(Local::new()) as _)]);
        Ok(Self {
            engine: installation.engine(models, forges).await?,
            installation,
            progress: Progress::default(),
            is_unattended: false,
        })
    }

    pub fn unattended(self) -> Self {
        Self { progress: Progress::quiet(), is_unattended: true, ..self }
    }

    /// Nothing is stored unless the settings are sound.
    pub async fn start(
        &self,
        repo: RepoKey,
        kind: RunKind,
        head: Option<Head>,
        task: &str,
        overrides: Overrides,
    ) -> Result<RunId> {
        self.begin(Self::describe(repo, kind, head, task, overrides)?).await
    }

    pub fn describe(
        repo: RepoKey,
        kind: RunKind,
        head: Option<Head>,
        task: &str,
        overrides: Overrides,
    ) -> Result<RunStart> {
        let task = withheld(task).trim_start_matches('\u{feff}').replace("\r\n", "\n");
        ensure!(kind == RunKind::Review || !task.trim().is_empty(), "The task is empty. Say what should be done.");
        let task = Task { body: task.trim().into(), head, ..Task::titled(&headline(&task, 72), local_user()) };
        Ok(RunStart {
            run: new_run_id(),
            kind,
            repo,
            thread: ThreadId::NONE,
            markup: MarkupDialect::Github,
            co_author: None,
            requester: local_user(),
            task,
            overrides,
            chore: None,
            consent: false,
            numbering: 0,
            assignment: None,
            subject: None,
            language: None,
        })
    }

    pub async fn begin(&self, start: RunStart) -> Result<RunId> {
        let prepared = self.engine.prepare(&Run::new(start.clone())).await?;
        let run = self.engine.start(start, Some(prepared.clone())).await?;
        self.progress.show(&run, &prepared);
        Ok(run.start.run)
    }

    pub async fn find(&self, id: &str) -> Result<Run> {
        let run = find_run(&self.engine.store, id).await?;
        let RunStart { run: id, repo, thread, .. } = &run.start;
        ensure!(
            repo.is_local(),
            "Run {id} belongs to {thread} on the forge `{}`. Answer or retry it in that thread.",
            repo.forge
        );
        Ok(run)
    }

    pub async fn resume(&self, id: &str, say: Option<String>, overrides: Overrides) -> Result<RunId> {
        let run = self.find(id).await?;
        let (id, by) = (run.start.run.clone(), local_user().login);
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
        retried.apply(Event::RetryRequested { by: by.clone(), overrides: overrides.clone() });
        let restart = run.status().has_ended() || retried.overrides != run.overrides;
        if restart {
            self.engine.prepare(&retried).await?;
        } else if let Some(model) = run.prepared.as_ref().and_then(|prepared| prepared.settings.model.as_ref()) {
            self.engine.models.choose(Some(&model.to_string()), &self.engine.store.catalog().await?)?;
        }
        if let Some(say) = say {
            self.engine.send(&self.asker(run).await?.start.run, &say).await?;
        }
        if restart {
            self.engine.send(&id, &Input::Stop { by: by.clone() }).await?;
            self.engine.send(&id, &Input::Retry { by, overrides }).await?;
        }
        Ok(id)
    }

    /// Works on the run until it ends, or waits for an answer that the terminal cannot give.
    pub async fn follow(&self, id: &RunId) -> Result<Run> {
        let interrupted = CancellationToken::new();
        let stop = async {
            tokio::signal::ctrl_c().await?;
            interrupted.cancel();
            if !self.progress.is_asking() {
                for run in [id.clone()].into_iter().chain(children(&self.find(id.as_str()).await?)) {
                    self.engine.send(&run, &Input::Stop { by: local_user().login }).await?;
                }
            }
            std::future::pending::<Result<Run>>().await
        };
        let run = tokio::select! {
            run = self.work(id, &interrupted) => run,
            failed = stop => failed,
        };
        self.progress.rest();
        self.engine.close_parked(Duration::ZERO).await;
        self.engine.flush_outbox(RepoKey::LOCAL).await?;
        run
    }

    /// A plan and its children take turns. Only when none has anything to do is the person asked.
    async fn work(&self, id: &RunId, interrupted: &CancellationToken) -> Result<Run> {
        let store = &self.engine.store;
        'turns: loop {
            let run = self.advance(id, interrupted).await?;
            for child in children(&run) {
                let is_running = store.run(&child).await?.is_some_and(|it| it.status == RunStatus::Running);
                if is_running || !store.inbox(&child).await?.is_empty() {
                    self.advance(&child, interrupted).await?;
                    continue 'turns;
                }
            }
            if !store.inbox(id).await?.is_empty() {
                continue;
            }
            let asker = self.asker(run.clone()).await?;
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
        let (store, never) = (&self.engine.store, CancellationToken::new());
        loop {
            let run = match store.claim(Which::Run(id)).await? {
                Some(lease) => self.engine.work(lease, &|run, event| self.progress.show(run, event), &never).await?,
                None if store.is_held(id).await? => bail!(busy(id)),
                None => return find_run(store, id.as_str()).await,
            };
            let stalled = run.stall.as_ref().and_then(|stall| stall.paused_for);
            match stalled.or(run.outage.as_ref().and_then(|outage| outage.paused_for)) {
                Some(seconds) if run.status() == RunStatus::Running => {
                    interrupted.run_until_cancelled(tokio::time::sleep(Duration::from_secs(seconds))).await;
                }
                _ if store.inbox(id).await?.is_empty() => return Ok(run),
                _ => {}
            }
        }
    }

    /// Whose card or question comes next: the run's own, or else that of a plan's first child that waits.
    pub async fn asker(&self, run: Run) -> Result<Run> {
        let child = run.plan.children.iter().find(|child| child.news.status == RunStatus::Waiting);
        match child.filter(|_| !run.is_waiting() && run.ending.is_none()) {
            Some(child) => self.find(child.news.run.as_str()).await,
            None => Ok(run),
        }
    }

    pub async fn report(&self, run: &Run, as_json: bool) -> Result<Exit> {
        if run.start.kind == RunKind::Review {
            return Report::of(run, self.installation).show(as_json);
        }
        let (asker, is_a_plan) = (self.asker(run.clone()).await?, run.start.kind == RunKind::Plan);
        let (mut facts, waits) =
            (if is_a_plan { plan::view::of(run) } else { view::of(run) }, plain(&view::of(&asker)));
        (facts["card"], facts["question"]) = (waits["card"].clone(), waits["question"].clone());
        facts["program"] = format!("forgecrew{}", self.installation.options).into();
        facts["repo"] = shell_word(run.start.repo.id.as_str().as_ref()).into();
        let words =
            for_terminal(&render(if is_a_plan { "terminal/plan#result" } else { "terminal/run#result" }, facts));
        if as_json {
            tell(&words);
            let ending = plain(&run.ending);
            print(json!({
                "run": run.start.run,
                "status": run.status(),
                "branch": run.summary().branch,
                "commit": run.published.as_ref().and(run.candidate.as_ref()).map(|candidate| &candidate.commit),
                "cost_micros": run.spent + run.plan.spent_by_children(),
                "origin": ending["origin"],
                "reason": ending["reason"],
                "action": asker.open_card().map(|card| card.id),
                "question": waits["question"]["text"].as_str().filter(|_| run.ending.is_none()),
            }))?;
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

fn children(run: &Run) -> Vec<RunId> {
    run.plan.children.iter().map(|child| child.news.run.clone()).collect()
}

fn busy(run: &RunId) -> String {
    format!("Another forgecrew is working on run {run}. Wait for it, or stop it with Ctrl-C in its terminal.")
}
