//! The `publish` action: push the receipt and the branch, post the gates as checks, open the pull request.
//! Each part looks before it writes, so the whole can be repeated after a crash.

use forgecrew_crew::Run;
use forgecrew_crew::event::{FixEvent, LifecycleEvent};
use forgecrew_crew::flows::fix::{description, naming};
use forgecrew_crew::gating::checks;
use forgecrew_domain::action::Push;
use forgecrew_domain::check::CheckName;
use forgecrew_domain::follow::FollowUpReason;
use forgecrew_domain::ids::{CommitId, ThreadId};
use forgecrew_forge::{ForgeError, NewPull, Pull};
use forgecrew_git::{Mirror, RepoError};
use forgecrew_plumbing::blocking;
use forgecrew_store::Address;

use super::target::follow_the_target;
use crate::engine::outbound::envelopes;
use crate::engine::repositories::signing::{signed_copy, signer_of};
use crate::engine::steps::plan::stack;
use crate::engine::steps::receipts::attest;
use crate::engine::steps::{Outcome, StepContext};
use crate::engine::{Engine, StepError};

/// What the policy has allowed.
#[derive(Clone, Copy)]
pub(crate) struct Publication<'a> {
    pub branch: &'a str,
    pub commit: &'a CommitId,
    pub paths: &'a [String],
    pub was_known_as_confidential: bool,
    pub push: Push,
}

pub(crate) async fn publish(step: &mut StepContext<'_>, publication: Publication<'_>) -> Result<Outcome, StepError> {
    let mirror = step.mirror().await?;
    if let Some(instead) = follow_the_target(step, &mirror, publication.branch).await? {
        step.workspaces.close().await;
        return Ok(instead);
    }
    // Where the forge is to sign, that comes first, and the action is then taken again with the signed commit.
    let forge = step.forge()?;
    if let Some(signer) = signer_of(&step.engine.config, forge)
        && !step.candidate()?.publishing.is_signed
    {
        forge.check_push(&step.run.start.repo.id, publication.paths).await?;
        let (to, packs) = if step.run.stack_to_publish().is_some() {
            stack::signed_copies(step, signer, &mirror, publication.commit).await?
        } else {
            let to = signed_copy(&step.engine.repositories, signer, step.run, &mirror, publication.commit).await?;
            let pack = mirror.pack_commit(&to)?;
            (to, vec![pack])
        };
        return Ok(Outcome::of(FixEvent::Signed { from: publication.commit.clone(), to }).with_packs(packs));
    }
    push_and_open(step, mirror, publication).await
}

async fn push_and_open(
    step: &mut StepContext<'_>,
    mirror: Mirror,
    publication: Publication<'_>,
) -> Result<Outcome, StepError> {
    let StepContext { engine, run, prepared, .. } = *step;
    let Publication { branch, commit, paths, was_known_as_confidential, push } = publication;
    let repo = &run.start.repo;
    let forge = step.forge()?;
    let onto = run.round().filter(|round| round.head.branch.is_some());
    let is_finished = push != Push::Unfinished;
    let waits_for_checks =
        onto.is_none() && !repo.is_local() && is_finished && prepared.settings.pulls.draft_until_checks_pass;
    let opened_before = if onto.is_some() { None } else { forge.find_pull(&repo.id, branch).await? };
    if opened_before.is_none() {
        // Whoever approved this was not warned.
        if !was_known_as_confidential && forge.is_confidential(&repo.id, run.start.thread).await? {
            return Ok(Outcome::of(LifecycleEvent::MadeConfidential));
        }
        forge.check_push(&repo.id, paths).await?;
    }

    // The receipt comes before the branch, so that the CI which the push starts finds it.
    let mut outcome = Outcome::default();
    if let Some(stack) = run.stack_to_publish()
        && prepared.settings.receipts
    {
        stack::attest_each_commit(engine, &mirror, stack, commit).await?;
    }
    if prepared.settings.receipts && is_finished && !step.candidate()?.consent.tests_waived {
        outcome = outcome.and(attest(step, commit).await?);
    }
    let checks_need_the_pull = forge.capabilities().checks_need_the_pull;
    if opened_before.is_none() {
        let remote = forge.remote(&repo.id).await?;
        let from = onto.map(|round| round.head.commit.clone());
        let name = branch.to_owned();
        let head = commit.clone();
        match blocking(move || mirror.push(&remote, &name, &head, from.as_ref())).await {
            Err(RepoError::BranchMoved { found: Some(_), .. }) if onto.is_some() => {
                return Ok(Outcome::of(FixEvent::FollowUpRequested(FollowUpReason::Overtaken)));
            }
            pushed => pushed?,
        }
        // The checks come first, so that the pull request is never seen without them.
        if !checks_need_the_pull {
            post_checks(engine, run, onto.map_or(run.start.thread, |round| ThreadId::Pull(round.pull)), publication)
                .await?;
        }
    }

    let Pull { number, url } = match (onto, opened_before) {
        (Some(round), _) => {
            Pull { number: round.pull, url: run.published().and_then(|published| published.url.clone()) }
        }
        (None, Some(pull)) => pull,
        (None, None) => open_the_pull_request(step, branch, waits_for_checks || !is_finished).await?,
    };
    if checks_need_the_pull {
        post_checks(engine, run, ThreadId::Pull(number), publication).await?;
    }
    Ok(outcome.and(FixEvent::Published {
        branch: branch.into(),
        pull: number,
        url,
        draft: waits_for_checks,
        followed: !repo.is_local(),
    }))
}

async fn post_checks(
    engine: &Engine,
    run: &Run,
    thread: ThreadId,
    publication: Publication<'_>,
) -> Result<(), StepError> {
    let address = Address { repo: run.start.repo.clone(), thread };
    let mut reports: Vec<_> = CheckName::ALL.into_iter().filter_map(|check| checks::report(run, check)).collect();
    if publication.push != Push::Theirs {
        reports.extend(checks::approval(run, publication.commit, None));
    }
    for report in reports {
        engine.outbox.set_check(&address, &report).await?;
    }
    Ok(())
}

async fn open_the_pull_request(step: &mut StepContext<'_>, branch: &str, draft: bool) -> Result<Pull, StepError> {
    let StepContext { engine, run, prepared, .. } = *step;
    let forge = step.forge()?;
    let candidate = step.candidate()?;
    let title = if run.round().is_some() || run.publishes_an_epic() { &run.start.task.title } else { &candidate.title };
    let new = NewPull {
        branch: branch.into(),
        base: prepared.base.branch.clone(),
        title: envelopes::title(
            &engine.scrubber,
            &prepared.settings.style.title(naming::naming(run, title, &candidate.files)),
        ),
        body: envelopes::sealed(&engine.scrubber, forge, &description::of(run)),
        draft,
        keeps_branch: false,
    };
    match forge.open_pull(&run.start.repo.id, &new).await {
        // A worker that has outlived its lease may have opened it just now.
        Err(refusal @ ForgeError::Refused(_)) => {
            Ok(forge.find_pull(&run.start.repo.id, branch).await?.ok_or(refusal)?)
        }
        opened => Ok(opened?),
    }
}
