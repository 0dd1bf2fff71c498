//! A run on the local forge, with the terminal as its thread.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::gate::Report;
use super::progress::Progress;
use super::{Exit, Installation, find_run, local_user, print, prompt, shell_word, tell};
use crate::crew::templates::render;
use crate::crew::{Run, view};
use crate::domain::event::Event;
use crate::domain::ids::{RepoKey, RunId, ThreadId};
use crate::domain::outgoing::{Idiom, for_terminal};
use crate::domain::run::{Head, Input, Kind, Overrides, Remark, Start, Status, Task};
use crate::domain::text::{headline, plain};
use crate::engine::{Engine, Forges, new_run_id};
use crate::forge::Local;
use crate::llm::Models;
use crate::store::Which;

/// An engine with the local forge, and the person who watches it.
pub struct Session<'a> {
    pub engine: Engine,
    installation: &'a Installation,
    progress: Progress,
}

impl<'a> Session<'a> {
    pub async fn open(installation: &'a Installation, models: Models) -> Result<Self> {
        let forges = Forges::from([(RepoKey::LOCAL.to_owned(), Arc::new(Local::new()) as _)]);
        Ok(Self { engine: installation.engine(models, forges).await?, installation, progress: Progress::default() })
    }

    /// Nothing is stored unless the settings are sound.
    pub async fn start(
        &self,
        repo: RepoKey,
        kind: Kind,
        head: Option<Head>,
        task: &str,
        overrides: Overrides,
    ) -> Result<RunId> {
        let task = task.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        ensure!(kind == Kind::Review || !task.trim().is_empty(), "The task is empty. Say what should be done.");
        let task = Task { body: task.trim().into(), head, ..Task::titled(&headline(&task, 72), local_user()) };
        let start = Start {
            run: new_run_id(),
            kind,
            repo,
            thread: ThreadId::NONE,
            idiom: Idiom::Github,
            co_author: None,
            requester: local_user(),
            task,
            overrides,
            chore: None,
            consent: false,
            numbering: 0,
        };
        let prepared = self.engine.prepare(&Run::new(start.clone())).await?;
        let run = self.engine.start(start, Some(prepared.clone())).await?;
        self.progress.show(&run, &prepared);
        Ok(run.start.run)
    }

    pub async fn find(&self, id: &str) -> Result<Run> {
        let run = find_run(&self.engine.store, id).await?;
        let Start { run: id, repo, thread, .. } = &run.start;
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
        if run.status() == Status::Done {
            return Ok(id);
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
            self.installation.models().choose(Some(&model.to_string()))?;
        }
        if let Some(text) = say.filter(|text| !text.trim().is_empty()) {
            self.engine
                .send(&id, &Input::Remark(Remark { from: by.clone(), text: text.into(), brought_in: None }))
                .await?;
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
                self.engine.send(id, &Input::Stop { by: local_user().login }).await?;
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

    async fn work(&self, id: &RunId, interrupted: &CancellationToken) -> Result<Run> {
        let (store, never) = (&self.engine.store, CancellationToken::new());
        loop {
            let run = match store.claim(Which::Run(id)).await? {
                Some(lease) => self.engine.work(lease, &|run, event| self.progress.show(run, event), &never).await?,
                None => match find_run(store, id.as_str()).await? {
                    run if run.status() == Status::Running => bail!(busy(id)),
                    run => run,
                },
            };
            if !store.inbox(id).await?.is_empty() && run.status() != Status::Running {
                continue;
            }
            match run.status() {
                Status::Running => {
                    let seconds = run
                        .stall
                        .and_then(|stall| stall.paused_for)
                        .or(run.outage.and_then(|outage| outage.paused_for))
                        .unwrap_or(0);
                    interrupted.run_until_cancelled(tokio::time::sleep(Duration::from_secs(seconds))).await;
                }
                Status::Waiting => {
                    let asking = self.progress.asking(interrupted.run_until_cancelled(prompt::ask(&run)));
                    match asking.await.transpose()?.flatten() {
                        Some(input) => self.engine.send(id, &input).await?,
                        None => return Ok(run),
                    }
                }
                Status::Done | Status::Blocked | Status::Failed => return Ok(run),
            }
        }
    }

    pub fn report(&self, run: &Run, as_json: bool) -> Result<Exit> {
        if run.start.kind == Kind::Review {
            return Report::of(run, self.installation).show(as_json);
        }
        let mut facts = view::of(run);
        facts["program"] = format!("forgecrew{}", self.installation.options).into();
        facts["repo"] = shell_word(run.start.repo.id.as_str().as_ref()).into();
        let words = for_terminal(&render("terminal/run#result", facts));
        if as_json {
            tell(&words);
            let ending = plain(&run.ending);
            print(json!({
                "run": run.start.run,
                "status": run.status(),
                "branch": run.summary().branch,
                "commit": run.published.as_ref().and(run.candidate.as_ref()).map(|candidate| &candidate.commit),
                "cost_micros": run.spent,
                "origin": ending["origin"],
                "reason": ending["reason"],
                "action": run.open_card().map(|card| card.id),
                "question": run.open_question().map(|question| question.text.as_str()),
            }))?;
        } else {
            print(words)?;
        }
        Ok(match run.status() {
            Status::Done => Exit::Done,
            Status::Blocked | Status::Failed => Exit::Failed,
            Status::Waiting | Status::Running => Exit::Waiting,
        })
    }
}

fn busy(run: &RunId) -> String {
    format!("Another forgecrew is working on run {run}. Wait for it, or stop it with Ctrl-C in its terminal.")
}
