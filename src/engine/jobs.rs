//! CI jobs as runners: starting one for a run, and letting it in.

use super::tasks::needs;
use super::{Engine, StepError, Turned, load};
use forgecrew_crew::Run;
use forgecrew_domain::environment::StallReason;
use forgecrew_domain::ids::RunId;
use forgecrew_forge::oidc::{self, JobClaims};
use forgecrew_sandbox::runner::Job;
use forgecrew_store::Introduction;

impl Engine {
    pub(super) fn audience(&self) -> Option<&str> {
        self.config.sandbox.runners.as_ref()?.url.as_deref()
    }

    pub(super) async fn start_job(&self, run: &Run, workflow: &str) -> Result<(), StepError> {
        let (repo, branch) = (&run.start.repo, &needs(run.prepared.as_ref())?.trusted.branch);
        Ok(self.forge(repo)?.start_job(&repo.id, branch, workflow, &run.start.run).await?)
    }

    /// The job must be the repository's own, started by the bot, for a run that waits for it.
    pub(super) async fn admit_job(&self, told: &Introduction<'_>, job: &Job) -> Result<(), Turned> {
        let refused = |why: &str| Turned::Refused(why.into());
        let run = load(&self.store, &RunId::new(&job.run)).await?;
        let waiting = run.as_ref().and_then(|run| Some((run, &run.stall.as_ref()?.obstacle, run.prepared.as_ref()?)));
        let (Some((run, StallReason::Job { workflow }, prepared)), Some(audience)) = (waiting, self.audience()) else {
            return Err(refused("That run is not waiting for a job. It may have ended, or have another."));
        };
        let repo = &run.start.repo;
        let forge = self.forge(repo).map_err(StepError::from)?;
        let issuer = self.config.forges.get(&repo.forge).and_then(|it| it.oidc_issuer.clone()).or(forge.job_issuer());
        let claims = oidc::verify(&job.id_token, &needs(issuer)?, audience).await.map_err(StepError::from)?;
        let (JobClaims { repo: its_repo, started_by, was_dispatched, is_the_named }, bot) = (
            forge.job_claims(&claims, &prepared.trusted.branch, workflow),
            forge.bot(&repo.id).await.map_err(StepError::from)?,
        );
        let faults = [
            (its_repo != repo.id.as_str(), "The job belongs to another repository than the run."),
            (!was_dispatched || started_by != bot.id.as_str(), "The job was not started by the bot."),
            (
                !is_the_named,
                "The job is not the one that `job` names, on the default branch or, on GitLab, a protected one.",
            ),
        ];
        if let Some((_, fault)) = faults.into_iter().find(|(is_so, _)| *is_so) {
            return Err(refused(fault));
        }

        let mut tx = self.store.begin().await?;
        // The id is signed, where the token's own text might be varied.
        if !tx.is_new(&repo.forge, &format!("job:{}", oidc::claim(&claims, "jti"))).await? {
            return Err(refused("That token has been used."));
        }
        let runner = tx.add_runner(told).await?;
        tx.pair_runner(&runner, &repo.forge, &bot, Some(&run.start.run)).await?;
        tx.grant(&runner, repo, &format!("run {}", run.start.run), None).await?;
        Ok(tx.commit().await?)
    }
}
