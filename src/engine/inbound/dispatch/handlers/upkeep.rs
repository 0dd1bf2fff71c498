//! `/crew merge`, `promote`, `hotfix` and `init`, and what follows a merge.

use forgecrew_crew::FlowSpec;
use forgecrew_crew::commands::merging::{MergeRefusal, MergeRequest, Pass};
use forgecrew_crew::commands::replies;
use forgecrew_crew::flows::chore::messages::NotMerged;
use forgecrew_domain::branches::{BranchPolicy, DEV, MergeMethod};
use forgecrew_domain::chore::{Chore, Merge, MergeBlocker};
use forgecrew_domain::failure::Origin;
use forgecrew_domain::follow::Openness;
use forgecrew_domain::ids::{CommitId, RunId, ThreadId};
use forgecrew_domain::people::Role;
use forgecrew_domain::run::{Head, Input, Person, RunKind, RunStatus, Task};
use forgecrew_forge::ForgeError;

use super::starts;
use super::starts::{start_a_chore, start_a_chore_for};
use crate::engine::StepError;
use crate::engine::inbound::dispatch::context::DispatchContext;
use crate::engine::inbound::dispatch::effects::Effects;
use crate::engine::repositories::merge_blockers::GatedPull;
use crate::engine::repositories::pull_requests::{PullEnds, head_of};
use crate::engine::runtime::logs::breaker_of;
use crate::engine::steps::chore::set_up_repository::{lacks_a_test_command, survey};

pub(super) async fn merge(
    context: &DispatchContext<'_>,
    method: Option<MergeMethod>,
    when_green: bool,
) -> Result<Effects, StepError> {
    let engine = context.engine;
    let repo = context.repo();
    let busy = context.runs.under_way().find(|run| FlowSpec::of(run.kind).runs_the_gates);
    let refuse = |why, head: Option<&Head>| {
        let commit = head.map(|head| &head.commit);
        let target = head.map(|head| head.base.as_str());
        Ok(context.reply(NotMerged {
            why,
            commit,
            target,
            by: &context.login(),
            message: None,
            pull: context.markup().pull(),
        }))
    };
    let ThreadId::Pull(number) = context.address.thread else {
        let numbers = open_pull_requests_of_the_issue(context).await?;
        if numbers.is_empty() {
            return refuse(MergeRefusal::NotAPullRequest, None);
        }
        return Ok(context.reply(replies::MergeItThere { numbers, pull_sign: context.markup().pull_sign() }));
    };
    let thread = context.thread().await?;
    if !thread.is_open() {
        return Ok(context.reply(replies::Closed::as_it_is(thread.state)));
    }

    let head = head_of(&thread)?;
    let (settings, default_branch) = engine.repositories.settings(repo).await?;
    let policy = settings.branches.unwrap_or_default();
    let route = policy.route(&default_branch, head.branch.as_deref(), &head.base);
    let pull = GatedPull::load(engine, context.address).await?;
    let request = MergeRequest {
        is_draft: thread.draft,
        route,
        method,
        is_busy: busy.is_some(),
        pass: pull.pass_of(&head, &settings).await?,
        holds_a_dropped_commit: PullEnds::fetch(&engine.repositories, repo, head.clone())
            .await?
            .dropped_commit(&pull.runs)?
            .is_some(),
    };
    let pass = match request.judge() {
        Ok(pass) => pass,
        // The merge asks again once that review has ended.
        Err(MergeRefusal::GatesRunning) if when_green && pull.is_under_review() => Pass::default(),
        Err(why) => return refuse(why, Some(&head)),
    };
    let mut blockers = pull.blockers(&head, pass, thread.held).await?;
    blockers.retain(|blocker| !(when_green && matches!(blocker, MergeBlocker::PendingCheck { .. })));
    let merge = Merge {
        said_before: Some(pull.said_so_far(context.trigger.at).await?),
        pull: number,
        blockers,
        when_green,
        is_protected: engine.repositories.is_protected(repo, &head.base, policy, &default_branch).await?,
        method: if route.needs_a_merge_commit() { Some(MergeMethod::Merge) } else { method },
        commit: head.commit,
        target: head.base,
    };
    let mail = supersede_waiting_merges(context, &merge.commit).await?;
    Ok(Effects { mail, ..start_a_chore(context, Chore::Merge(merge), "Merge").await? })
}

/// Those of its fix, or of its plan.
async fn open_pull_requests_of_the_issue(context: &DispatchContext<'_>) -> Result<Vec<u64>, StepError> {
    let mut numbers = Vec::from_iter(context.runs.fix_with_an_open_pull_request().and_then(|fix| fix.pull));
    if let Some(summary) = context.runs.undone_plan() {
        let run = context.load_run(&summary.run).await?;
        let children = run.plan().into_iter().flat_map(|plan| &plan.children).map(|child| &child.news);
        numbers.extend(children.filter(|child| child.openness == Openness::Open).filter_map(|child| child.pull));
    }
    Ok(numbers)
}

/// A new request takes the place of those that still wait, for a card or for checks.
async fn supersede_waiting_merges(
    context: &DispatchContext<'_>,
    commit: &CommitId,
) -> Result<Vec<(RunId, Input)>, StepError> {
    let mut mail = Vec::new();
    for summary in context.runs.chores_under_way() {
        let run = context.load_run(&summary.run).await?;
        let has_waited = run.chore_progress().is_some_and(|it| it.times_waited > 0 || it.times_waited_for_words > 0);
        if run.judges_a_merge() && (summary.status == RunStatus::Waiting || has_waited) {
            mail.push((summary.run.clone(), Input::Supersede { commit: commit.clone() }));
        }
    }
    Ok(mail)
}

/// With no `target`, this is for the first stage that is behind the one before it.
pub(super) async fn promote(context: &DispatchContext<'_>, target: Option<&str>) -> Result<Effects, StepError> {
    let repositories = &context.engine.repositories;
    let (settings, default_branch) = repositories.settings(context.repo()).await?;
    let stages = settings.branches.unwrap_or_default().permanent(&default_branch);
    if stages.len() < 2 {
        return Ok(context.reply(replies::NotGitflow));
    }
    let mut promotions: Vec<_> = stages.windows(2).map(|pair| (pair[0], pair[1])).collect();
    promotions.retain(|(_, into)| target.is_none_or(|target| target.eq_ignore_ascii_case(into)));
    let Some(mut chosen) = promotions.first().copied() else {
        return Ok(context.reply(replies::NoSuchStage { stages: &stages[1..] }));
    };
    let branches = repositories.branches(context.repo()).await?;
    for (source, into) in promotions {
        if branches.titles_ahead(source, into).await?.is_some() {
            chosen = (source, into);
            break;
        }
    }
    let (source, into) = chosen;
    start_a_chore(
        context,
        Chore::Propose { source: source.into(), targets: vec![into.into()], is_promotion: true },
        "Promote",
    )
    .await
}

pub(super) async fn hotfix(context: &DispatchContext<'_>, text: &str) -> Result<Effects, StepError> {
    if matches!(context.address.thread, ThreadId::Pull(_)) {
        return Ok(context.reply(replies::HotfixOnAPullRequest { pull: context.markup().pull() }));
    }
    let (settings, _) = context.engine.repositories.settings(context.repo()).await?;
    if settings.branches != Some(BranchPolicy::Gitflow) {
        return Ok(context.reply(replies::NotGitflow));
    }
    let mut effects = starts::start(context, RunKind::Fix, text, None).await?;
    if let Some(start) = &mut effects.start {
        start.task.hotfix = true;
    }
    Ok(effects)
}

pub(super) async fn after_a_merge(context: &DispatchContext<'_>) -> Result<Effects, StepError> {
    let engine = context.engine;
    delete_the_crews_branch(context).await?;
    let (settings, default_branch) = engine.repositories.settings(context.repo()).await?;
    let Some(policy @ BranchPolicy::Gitflow) = settings.branches else { return Ok(Effects::default()) };
    let head = head_of(&context.thread().await?)?;
    if policy.route(&default_branch, head.branch.as_deref(), &head.base).needs_a_merge_commit() {
        let ends = PullEnds::fetch(&engine.repositories, context.repo(), Head { branch: None, ..head.clone() }).await?;
        if ends.mirror.is_within(&head.commit, &ends.target)? {
            return Ok(Effects::default());
        }
        return Ok(context.reply(replies::PromotionWasSquashed {
            source: head.branch.as_deref(),
            target: &head.base,
            pull: context.markup().pull(),
        }));
    }

    let stages = policy.permanent(&default_branch);
    let chore = if head.base == default_branch {
        // Whatever has reached the default branch by a short cut, the others need it.
        let targets = stages[..stages.len() - 1].iter().map(|&stage| stage.into()).collect();
        Chore::Propose { source: default_branch.clone(), targets, is_promotion: false }
    } else if head.base == DEV
        && settings.pulls.promote_on_merge
        && !breaker_of(&engine.store, context.repo()).await?.is_paused()
    {
        Chore::Propose { source: DEV.into(), targets: vec![stages[1].into()], is_promotion: true }
    } else {
        return Ok(Effects::default());
    };
    // The settings stand for a developer's request.
    Ok(start_a_chore_for(context, Person { login: context.login(), role: Role::Developer }, chore, "Follow a merge"))
}

/// Only a branch that the crew has made, and that has no commit beyond those that were merged.
async fn delete_the_crews_branch(context: &DispatchContext<'_>) -> Result<(), StepError> {
    let Some(author) = context.runs.author() else { return Ok(()) };
    let run = context.load_run(&author.run).await?;
    let Some(published) = run.published().filter(|_| run.fix().is_some_and(|fix| !fix.pull_request.is_theirs)) else {
        return Ok(());
    };
    let merged = head_of(&context.thread().await?)?.commit;
    if context.engine.repositories.branches(context.repo()).await?.tip(&published.branch).await? != Some(merged) {
        return Ok(());
    }
    match context.forge.delete_branch(&context.repo().id, &published.branch).await {
        Err(ForgeError::Refused(why) | ForgeError::NotFound(why)) => tracing::warn!("a merged branch stays: {why}"),
        deleted => deleted?,
    }
    Ok(())
}

pub(super) async fn init(context: &DispatchContext<'_>, policy: Option<BranchPolicy>) -> Result<Effects, StepError> {
    let plan = match survey(context.engine, context.repo(), policy).await {
        Err(StepError::Fatal { origin: Origin::Code, message }) => {
            return Ok(context.reply(replies::CannotSetUp { message }));
        }
        plan => plan?,
    };
    if plan.steps.is_empty() {
        return Ok(context.reply(replies::NothingToSetUp));
    }
    let earlier_search = context.runs.newest(RunKind::FindCommands);
    if earlier_search.is_some_and(|search| !search.status.has_ended()) {
        return Ok(context.reply(replies::Busy { passed_on: false }));
    }
    // After one search in this thread, `init` goes on with whatever that has found.
    let may_search = earlier_search.is_none() && context.engine.models.is_configured();
    if may_search && lacks_a_test_command(context.engine, context.repo(), &plan).await? {
        let requester = context.sender().await?;
        let task = Task::titled("Find out how the tests are run", requester.clone());
        return Ok(Effects::starting(context.new_run(RunKind::FindCommands, requester, task), Vec::new()));
    }
    start_a_chore(context, Chore::Adopt(plan), "Set the repository up").await
}
