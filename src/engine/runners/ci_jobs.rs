//! Lets a CI job in as the runner of one run.

use forgecrew_domain::environment::StallReason;
use forgecrew_domain::ids::RunId;
use forgecrew_forge::oidc;
use forgecrew_sandbox::runner::Job;
use forgecrew_store::Introduction;

use super::{RunnerHub, RunnerRejection};
use crate::engine::runtime::logs::load;

/// The job must be the repository's own, started by the bot, for a run that waits for it.
pub(super) async fn admit(hub: &RunnerHub, introduction: &Introduction<'_>, job: &Job) -> Result<(), RunnerRejection> {
    let run = load(&hub.store, &RunId::new(&job.run)).await?;
    let waiting = run.as_ref().and_then(|run| Some((run, &run.sandbox.stall.as_ref()?.reason, run.prepared.as_ref()?)));
    let (Some((run, StallReason::Job { workflow }, prepared)), Some(audience)) = (waiting, hub.audience()) else {
        return Err(RunnerRejection::refused("That run is not waiting for a job. It may have ended, or have another."));
    };
    let repo = &run.start.repo;
    let forge = hub.forges.of(repo)?;
    let ci_jobs = forge.require_ci_jobs()?;
    let configured_issuer = hub.config.forges.get(&repo.forge).and_then(|forge| forge.oidc_issuer.clone());
    let verified =
        oidc::verify(&job.id_token, &configured_issuer.unwrap_or_else(|| ci_jobs.job_issuer()), audience).await?;

    let claims = ci_jobs.job_claims(&verified, &prepared.trusted.branch, workflow);
    let bot = forge.bot(&repo.id).await?;
    if claims.repo != repo.id.as_str() {
        return Err(RunnerRejection::refused("The job belongs to another repository than the run."));
    }
    if !claims.was_dispatched || claims.started_by != bot.id.as_str() {
        return Err(RunnerRejection::refused("The job was not started by the bot."));
    }
    if !claims.is_the_named {
        return Err(RunnerRejection::refused(
            "The job is not the one that `job` names, on the default branch or, on GitLab, a protected one.",
        ));
    }

    let mut tx = hub.store.begin().await?;
    // The id is signed, where the token's own text might be varied.
    if !tx.is_new(&repo.forge, &format!("job:{}", oidc::claim(&verified, "jti"))).await? {
        return Err(RunnerRejection::refused("That token has been used."));
    }
    let runner = tx.add_runner(introduction).await?;
    tx.pair_runner(&runner, &repo.forge, &bot, Some(&run.start.run)).await?;
    tx.grant(&runner, repo, &format!("run {}", run.start.run), None).await?;
    Ok(tx.commit().await?)
}
