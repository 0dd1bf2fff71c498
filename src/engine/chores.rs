//! The IO of chores: starting, stopping, discarding and converting an environment. Each can be repeated after a crash.

use super::tasks::Outcome;
use super::{Engine, StepError, load_known};
use forgecrew_crew::Run;
use forgecrew_domain::chore::Chore;
use forgecrew_domain::environment::{Environment, EnvironmentPhase, EnvironmentState, Mode};
use forgecrew_domain::event::{Event, RepoEvent};
use forgecrew_domain::failure::Origin;
use forgecrew_domain::ids::{RepoKey, RunId};
use forgecrew_domain::run::{Input, RunKind, RunStatus};
use forgecrew_sandbox::SandboxError;

impl Engine {
    pub(super) async fn do_chore(&self, run: &Run, chore: &Chore) -> Result<Outcome, StepError> {
        let mut events = Vec::new();
        let (repo, id, by) = (&run.start.repo, &run.start.run, run.start.requester.login.clone());
        let environment_state = self.environment_state(repo).await?;
        let old = environment_state.record.as_ref().map(|record| &record.environment);
        match chore {
            Chore::StartEnvironment if environment_state.stopped_by().is_none() => {}
            Chore::StartEnvironment => {
                self.change(repo, &[RepoEvent::EnvironmentStarted { by }], Some((Input::Wake, id))).await?
            }
            Chore::StopEnvironment => {
                let stopped = environment_state
                    .stopped_by()
                    .is_none()
                    .then_some(RepoEvent::EnvironmentChanged(EnvironmentPhase::Stopped { by }));
                self.change(repo, stopped.as_slice(), Some((Input::ReleaseSandboxes, id))).await?;
                if let Some(old) = old {
                    unless_down(self.sandboxes.stop(&repo.segment(), old).await)?;
                }
            }
            Chore::DiscardEnvironment => {
                self.discard(run, old).await?;
                self.change(repo, &[RepoEvent::EnvironmentDiscarded { by }], Some((Input::ReleaseSandboxes, id)))
                    .await?;
            }
            Chore::Convert { mode } => self.convert(run, &environment_state, *mode).await?,
            Chore::Merge(merge) => return self.merge(run, merge).await,
            Chore::Propose { source, targets, is_promotion } => {
                events.push(self.propose(run, source, targets, *is_promotion).await?)
            }
            Chore::Instruct(proposal) => events.push(self.instruct(run, proposal).await?),
            Chore::Adopt(plan) => events.push(self.adopt(run, plan).await?),
        }
        events.push(Event::ChoreDone);
        Ok(Outcome { events, packs: Vec::new() })
    }

    /// Removes the caches of a repository on disk that is about to be deleted.
    pub async fn forget(&self, repo: &RepoKey, environment: Option<&Environment>) -> Result<(), StepError> {
        self.sandboxes.discard(&repo.segment(), environment).await?;
        std::fs::remove_dir_all(self.mirrors.join(repo.segment().as_str())).ok();
        Ok(())
    }

    async fn discard(&self, run: &Run, old: Option<&Environment>) -> Result<(), StepError> {
        let repo = &run.start.repo;
        unless_down(self.sandboxes.remove_containers(repo.segment().as_str(), old).await)?;
        self.sandboxes.discard(&repo.segment(), old).await?;
        self.store.forget_verifications(repo).await?;
        for (runner, _) in self.store.runners_of(repo).await?.into_iter().filter(|(runner, _)| runner.online) {
            if let Err(error) = self.link(runner, repo, &run.start.run).discard().await {
                tracing::warn!(%repo, "a discarded result of `setup` stays on disk, unused: {error}");
            }
        }
        Ok(())
    }

    async fn convert(&self, run: &Run, environment_state: &EnvironmentState, mode: Mode) -> Result<(), StepError> {
        let (repo, by) = (&run.start.repo, run.start.requester.login.clone());
        if self.mode(environment_state, None) == mode {
            return Ok(());
        }
        if let Some(busy) = self.agent_at_work(repo).await? {
            let refusal = run.locale().render("comments/environment#at_work", serde_json::json!({ "run": busy }));
            return Err(StepError::fatal(Origin::Policy, refusal));
        }
        let old = environment_state
            .record
            .as_ref()
            .map(|record| &record.environment)
            .filter(|old| self.config.sandbox.lacks(old.mode()).is_none());
        unless_down(self.sandboxes.remove_containers(repo.segment().as_str(), old).await)?;
        self.store.forget_verifications(repo).await?;
        let retired = environment_state
            .stopped_by()
            .is_none()
            .then(|| RepoEvent::EnvironmentChanged(EnvironmentPhase::Removed { by: by.clone() }));
        let events: Vec<_> = retired.into_iter().chain([RepoEvent::ModeChanged { mode, by }]).collect();
        Ok(self.change(repo, &events, Some((Input::ReleaseSandboxes, &run.start.run))).await?)
    }

    /// One that waits, for a person or for its sandbox, is not at work.
    pub(super) async fn agent_at_work(&self, repo: &RepoKey) -> forgecrew_store::Result<Option<RunId>> {
        for run in self.store.unfinished_runs(repo).await? {
            let uses_a_sandbox = run.status == RunStatus::Running && matches!(run.kind, RunKind::Fix | RunKind::Review);
            if uses_a_sandbox && load_known(&self.store, &run.run).await?.stall.is_none() {
                return Ok(Some(run.run));
            }
        }
        Ok(None)
    }
}

/// A broker's containers end with it, and it collects them when it is back.
fn unless_down(result: Result<(), SandboxError>) -> Result<(), SandboxError> {
    match result {
        Err(SandboxError::Down(_)) => Ok(()),
        result => result,
    }
}
