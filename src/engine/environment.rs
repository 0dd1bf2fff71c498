//! A repository's environment: bringing it up for a run, recording its life, and telling the broker what was decided.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::sites::{Seat, Sites};
use super::tasks::{Outcome, needs};
use super::{Engine, StepError, load, new_run_id};
use forgecrew_crew::Run;
use forgecrew_domain::environment::{
    Environment, EnvironmentPhase, EnvironmentRecord, EnvironmentState, Mode, Root, Segment, Source, StallReason,
};
use forgecrew_domain::event::{Event, RepoEvent};
use forgecrew_domain::ids::{RepoKey, RunId};
use forgecrew_domain::run::{Input, Prepared, RunKind};
use forgecrew_domain::text::sentence;
use forgecrew_sandbox::broker::{Decision, Location};
use forgecrew_sandbox::{EnvironmentStatus, SandboxError};
use forgecrew_store::LogId;

const LONGEST_LOOK: Duration = Duration::from_secs(10);

impl Engine {
    pub(super) async fn environment_state(&self, repo: &RepoKey) -> forgecrew_store::Result<EnvironmentState> {
        Ok(EnvironmentState::fold(self.store.events(&LogId::repo(repo)).await?))
    }

    /// A choice on the command line beats the repository's.
    pub(super) fn mode(&self, environment_state: &EnvironmentState, run: Option<&Run>) -> Mode {
        let chosen = run.and_then(|run| run.overrides.sandbox).map(|kind| self.config.sandbox.mode_of(kind));
        chosen.or(environment_state.mode).unwrap_or(self.config.sandbox.default_mode())
    }

    /// Gives the run a seat, or says why it has to wait for one.
    pub(super) async fn provision(
        &self,
        run: &Run,
        prepared: &Prepared,
        sites: &mut Sites,
    ) -> Result<Outcome, StepError> {
        let (repo, settings) = (&run.start.repo, &prepared.settings);
        let (environment, environment_state) = (needs(run.environment())?, self.environment_state(repo).await?);
        let stalled = |obstacle| Ok(Event::Stalled { obstacle, at: Timestamp::now().as_second() }.into());
        if environment.mode() != self.mode(&environment_state, Some(run)) {
            return Ok(Event::ModeOutdated.into());
        }
        if let Some(by) = environment_state.stopped_by() {
            return stalled(StallReason::Stopped { by: by.into() });
        }

        let source = match (&settings.source, &environment_state.approved) {
            (Source::Proposed, Some((_, by))) => Source::Approved { by: by.clone() },
            (source, _) => source.clone(),
        };
        let record =
            EnvironmentRecord { environment: environment.clone(), confinement: settings.confinement.clone(), source };
        let fingerprint = json!(environment).to_string();
        let mut is_proven = environment_state.record.as_ref() == Some(&record)
            && environment_state.state == Some(EnvironmentPhase::Running);
        if !is_proven
            && (environment_state.record.as_ref() != Some(&record)
                || environment_state.state != Some(EnvironmentPhase::Provisioning))
        {
            let events = [
                RepoEvent::EnvironmentRecorded(record.into()),
                RepoEvent::EnvironmentChanged(EnvironmentPhase::Provisioning),
            ];
            self.change(repo, &events, None).await?;
        }
        let was_running = is_proven;

        // A service that does not start is found out before a model is paid.
        is_proven &= settings.confinement.services.is_empty() || run.replies > 0;
        let mut link = None;
        if let Environment::Runner { .. } = environment {
            let (runner, verified) = match self.pick_runner(run, environment).await? {
                Ok(picked) => picked,
                Err(obstacle) => {
                    sites.close().await;
                    return stalled(obstacle);
                }
            };
            match &mut sites.seat {
                Some(seat) if seat.link.as_ref().is_some_and(|link| link.runner.session == runner.session) => {
                    seat.checked = Some(Instant::now());
                    return Ok(Outcome::default());
                }
                _ => sites.close().await,
            }
            is_proven &= verified.as_ref() == Some(&fingerprint);
            link = Some(self.link(runner, repo, &run.start.run));
        }

        let mut seat = Seat::at(link);
        let place = seat.place(run, prepared, self.mirror(run, prepared, sites).await?);
        let image = match self.sandboxes.bring_up(&place, is_proven).await {
            Err(SandboxError::Down(cause)) => return stalled(StallReason::Broker { cause }),
            Err(error) if !error.is_transient() => {
                self.set_state(repo, EnvironmentPhase::Failed { reason: sentence(&error.to_string()).into() }).await?;
                return Err(error.into());
            }
            image => image?,
        };
        if let Some(link) = seat.link.as_ref().filter(|_| !is_proven) {
            self.store.verify_runner(&link.runner.id, repo, &fingerprint).await?;
        }
        // Otherwise the end of `setup` says how it went.
        if !was_running && (settings.setup.is_empty() || run.is_set_up() || run.start.kind == RunKind::Review) {
            self.set_state(repo, EnvironmentPhase::Running).await?;
        }
        let runner = seat.link.as_ref().map(|link| link.runner.named());
        seat.stamp = format!("{image} {}", environment_state.discards);
        sites.seat = Some(seat);
        let is_news =
            run.stall.is_some() || runner != run.runner || (run.start.kind == RunKind::Chore && !run.was_ready);
        Ok(if is_news { Event::SandboxReady { runner }.into() } else { Outcome::default() })
    }

    pub(super) async fn set_state(&self, repo: &RepoKey, state: EnvironmentPhase) -> forgecrew_store::Result<()> {
        match self.environment_state(repo).await?.state.as_ref() == Some(&state) {
            true => Ok(()),
            false => self.change(repo, &[RepoEvent::EnvironmentChanged(state)], None).await,
        }
    }

    /// Records events, and with `mail` tells the repository's other runs.
    pub(super) async fn change(
        &self,
        repo: &RepoKey,
        events: &[RepoEvent],
        mail: Option<(Input, &RunId)>,
    ) -> forgecrew_store::Result<()> {
        let mut tx = self.store.begin().await?;
        tx.append_for_repo(repo, events).await?;
        if let Some((input, from)) = mail {
            tx.send_to_all(repo, &input, Some(from)).await?;
        }
        self.commit(tx).await
    }

    /// What the engine, or each runner that is online, says now.
    pub(super) async fn observe(
        &self,
        repo: &RepoKey,
        environment_state: &EnvironmentState,
    ) -> forgecrew_store::Result<Vec<Value>> {
        Ok(match environment_state.record.as_ref().map(|record| &record.environment) {
            None => Vec::new(),
            Some(Environment::Runner { .. }) => {
                let online = self.store.runners_of(repo).await?.into_iter().filter(|(runner, _)| runner.online);
                let links: Vec<_> = online.map(|(runner, _)| self.link(runner, repo, &new_run_id())).collect();
                join_all(links.iter().map(|link| look(Some(&link.runner.name), link.observe()))).await
            }
            Some(environment) => vec![look(None, self.sandboxes.observe(&repo.segment(), environment)).await],
        })
    }

    /// For when the broker has come back.
    pub async fn wake_all(&self) -> forgecrew_store::Result<()> {
        let running = self.store.running().await?;
        let mut tx = self.store.begin().await?;
        for run in running {
            tx.send(&run.run, &Input::Wake).await?;
        }
        self.commit(tx).await
    }

    /// `None` unless `site` belongs to a run that goes through the broker.
    pub async fn decision(&self, site: &Segment) -> forgecrew_store::Result<Option<Decision>> {
        let Some((id, _)) = site.as_str().split_once('-') else { return Ok(None) };
        let Some(run) = load(&self.store, &RunId::new(id)).await? else { return Ok(None) };
        let (Some(prepared), Some(environment @ Environment::Broker { image, root })) =
            (&run.prepared, run.environment())
        else {
            return Ok(None);
        };
        let environment_state = self.environment_state(&run.start.repo).await?;
        let unavailable = |reason: &str| Location::Unavailable(reason.into());
        let location = match root {
            _ if run.ending.is_some() => unavailable("its run has ended."),
            _ if run.proposed_image().is_some() => unavailable("nobody has approved the image."),
            _ if environment_state.stopped_by().is_some() => unavailable("the environment is stopped."),
            _ if environment.mode() != self.mode(&environment_state, Some(&run)) => {
                unavailable("the repository has another mode.")
            }
            Root::Managed => Location::Managed(site.clone()),
            Root::Mounted => Location::Mounted(site.clone()),
        };
        let confinement = &prepared.settings.confinement;
        Ok(Some(Decision {
            repo: run.start.repo.segment(),
            image: image.clone(),
            network: run.network(),
            resources: confinement.resources,
            location,
            services: confinement.services_of(site.as_str()).into(),
            build: confinement.build_of(site.as_str()).cloned(),
        }))
    }
}

async fn look(runner: Option<&str>, sight: impl Future<Output = Result<EnvironmentStatus, SandboxError>>) -> Value {
    match timeout(LONGEST_LOOK, sight).await {
        Ok(Ok(sight)) => json!({ "runner": runner, "sight": sight }),
        Ok(Err(error)) => json!({ "runner": runner, "trouble": error.to_string() }),
        Err(_) => json!({ "runner": runner, "trouble": "No answer came in time." }),
    }
}
