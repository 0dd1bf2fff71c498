//! Starts the reviews that no person has asked for: of a new head, and of a merge queue's commit.

use forgecrew_config::Reviews;
use forgecrew_crew::commands::automatic_review::{AutomaticReview, PushedHead, Pusher};
use forgecrew_crew::gating::checks;
use forgecrew_crew::run::preparation::REVIEW_GATE;
use forgecrew_domain::branches::BranchPolicy;
use forgecrew_domain::check::CheckReport;
use forgecrew_domain::ids::CommitId;
use forgecrew_domain::people::Role;
use forgecrew_domain::run::{Head, Input, Person, RunKind, Task};
use forgecrew_domain::write::Write;
use forgecrew_forge::Thread;

use super::follow_up::and_a_poll_of_the_pull_request;
use super::starts::task_of;
use crate::engine::StepError;
use crate::engine::inbound::dispatch::context::DispatchContext;
use crate::engine::inbound::dispatch::effects::Effects;
use crate::engine::repositories::merge_blockers::GatedPull;
use crate::engine::repositories::pull_requests::independent_approver;
use crate::engine::runtime::logs::breaker_of;

/// This calls no model, so no cap applies: the queue would wait for its checks in vain.
pub(super) async fn for_the_merge_queue(context: &DispatchContext<'_>, queued: &Head) -> Result<Effects, StepError> {
    let thread = context.thread().await?;
    let approval = approval_for_the_queue(context, &thread, &queued.commit).await?;
    let task = Task { head: Some(queued.clone()), queued: true, ..task_of(context, thread).await? };
    // The forge lets nobody queue a pull request who could not merge it.
    let requester = Person { login: context.login(), role: Role::Developer };
    let start = Effects::starting(context.new_run(RunKind::Review, requester, task), Vec::new());
    Ok(Effects { writes: Vec::from_iter(approval.map(Write::Check)), ..start })
}

/// A check that a branch requires must report on the queue's commit too. It says what it says of the head.
async fn approval_for_the_queue(
    context: &DispatchContext<'_>,
    thread: &Thread,
    queued: &CommitId,
) -> Result<Option<CheckReport>, StepError> {
    let (Some(author), Some(head)) = (context.runs.author(), &thread.head) else { return Ok(None) };
    let run = context.load_run(&author.run).await?;
    if run.fix().is_some_and(|fix| fix.pull_request.is_theirs) {
        return Ok(None);
    }
    let approver = independent_approver(context.forge, &run, context.address.thread.number(), &head.commit).await?;
    Ok(checks::approval(&run, queued, approver.as_deref()))
}

pub(super) async fn of_a_push(context: &DispatchContext<'_>, commit: &CommitId) -> Result<Effects, StepError> {
    let engine = context.engine;
    for fix in context.runs.fixes() {
        if context.load_run(&fix.run).await?.has_made(commit) {
            return Ok(Effects::default());
        }
    }
    let Some((thread, review)) = review_that_is_due(context, commit).await? else { return Ok(Effects::default()) };

    let mut mail = Vec::new();
    if let Some(last) = context.runs.newest(RunKind::Review) {
        let earlier = context.load_run(&last.run).await?.start.task;
        if earlier.head.is_some_and(|head| head.commit == *commit) {
            return Ok(Effects::default());
        }
        if !last.status.has_ended() && !earlier.queued {
            mail.push((last.run.clone(), Input::Supersede { commit: commit.clone() }));
        }
    }
    let mut history = context.reader.history(context.trigger.at, &thread.author).await?;
    history.push(Input::Thread(thread.state_as(context.address.thread)));
    // The settings stand for a developer's request.
    let requester = Person { login: context.login(), role: Role::Developer };
    let mut start =
        context.new_run(RunKind::Review, requester, Task { automatic: true, ..task_of(context, thread).await? });
    let is_kept_for_people = context.runs.counted() >= engine.config.limits.runs_per_thread.div_ceil(2) as usize;
    if review == AutomaticReview::WithoutAModel
        || is_kept_for_people
        || breaker_of(&engine.store, context.repo()).await?.is_paused()
    {
        start.overrides.skip.push(REVIEW_GATE.into());
        start.task.objected_in = GatedPull::load(engine, context.address).await?.standing_objection().await?;
    }
    Ok(and_a_poll_of_the_pull_request(context, Effects { mail, ..Effects::starting(start, history) }))
}

async fn review_that_is_due(
    context: &DispatchContext<'_>,
    commit: &CommitId,
) -> Result<Option<(Thread, AutomaticReview)>, StepError> {
    let (settings, default_branch) = match context.engine.repositories.settings(context.repo()).await {
        // Nobody has spoken to the bot, and the repository may never have wanted it to speak.
        Err(error @ StepError::Fatal { .. }) => {
            tracing::warn!(repo = context.event.repo.name, "no automatic review: {error}");
            return Ok(None);
        }
        settings => settings?,
    };
    let policy = settings.branches.unwrap_or_default();
    let is_the_bots = context.event.sender.id == context.reader.bot.id;
    let is_the_crews = context.runs.author().is_some();
    // Most pushes need no further request to the forge.
    if (settings.reviews == Reviews::OnRequest || is_the_bots) && !is_the_crews && policy == BranchPolicy::Trunk {
        return Ok(None);
    }
    let thread = context.thread().await?;
    let Some(head) = thread.head.as_ref().filter(|head| thread.is_open() && head.commit == *commit) else {
        return Ok(None);
    };
    let lowest_role = context.sender().await?.role.min(context.reader.person(&thread.author).await?.role);
    let pushed = PushedHead {
        reviews_the_team: settings.reviews == Reviews::Team,
        reviews_everyone: settings.reviews == Reviews::Everyone,
        route: policy.route(&default_branch, head.branch.as_deref(), &head.base),
        pusher: if is_the_bots {
            Pusher::TheBot
        } else if lowest_role >= Role::Developer {
            Pusher::TheTeam
        } else {
            Pusher::AStranger
        },
        is_the_crews,
    };
    Ok(match pushed.review() {
        AutomaticReview::None => None,
        review => Some((thread, review)),
    })
}
