//! `/crew plan` and `/crew to`, and the issues of a plan's backlog.

use forgecrew_crew::Render;
use forgecrew_crew::Run;
use forgecrew_crew::commands::replies;
use forgecrew_domain::follow::Openness;
use forgecrew_domain::ids::{RunId, ThreadId};
use forgecrew_domain::outgoing::visible;
use forgecrew_domain::people::Role;
use forgecrew_domain::roles;
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::UserComment;
use forgecrew_domain::run::{Input, RunKind, RunStatus};
use forgecrew_forge::ForgeEventKind;
use forgecrew_store::Address;
use jiff::Timestamp;

use super::starts;
use crate::engine::StepError;
use crate::engine::inbound::dispatch::context::DispatchContext;
use crate::engine::inbound::dispatch::effects::Effects;
use crate::engine::runtime::logs::runs_in;

pub(super) async fn start(context: &DispatchContext<'_>, text: &str) -> Result<Effects, StepError> {
    if matches!(context.address.thread, ThreadId::Pull(_)) {
        return Ok(context.reply(replies::PlanOnAPullRequest { pull: context.markup().pull() }));
    }
    if context.forge.is_confidential(&context.repo().id, context.address.thread).await? {
        return Ok(context.reply(replies::PlanOnAConfidentialIssue));
    }
    starts::start(context, RunKind::Plan, text, None).await
}

pub(super) async fn speak_to(
    context: &DispatchContext<'_>,
    agent: Option<Agent>,
    text: &str,
) -> Result<Effects, StepError> {
    let Some(plan) = context.runs.holder().filter(|run| run.kind == RunKind::Plan) else {
        return Ok(context.reply(replies::NoPlan));
    };
    if plan.status == RunStatus::Done && !context.thread().await?.is_open() {
        return Ok(context.reply(replies::NoPlan));
    }
    if agent.is_none() {
        return Ok(context.reply(replies::NoSuchPlanner { names: roles::planners().map(|role| role.name).collect() }));
    }
    write_to(context, &plan.run, agent, text, "").await
}

pub(super) async fn write_to(
    context: &DispatchContext<'_>,
    plan: &RunId,
    to: Option<Agent>,
    body: &str,
    url: &str,
) -> Result<Effects, StepError> {
    let comment = if let ForgeEventKind::Commented(comment) = &context.event.what { Some(&comment.id) } else { None };
    let for_a_planner = |input| match input {
        Input::Comment(user_comment) => Input::PlannerMessage { to, user_comment, comment: comment.cloned() },
        other => other,
    };
    let inputs = context.reader.inputs_of(&context.event.sender, body, url).await?;
    let is_from_the_team = context.sender().await?.role >= Role::Developer;
    let mut effects = Effects::default();
    if to.is_none()
        && is_from_the_team
        && context.load_run(plan).await?.plan().is_some_and(|it| it.question().is_none())
    {
        // Each that has asked decides whether this answers its own question.
        for child in children_under_way(context).await?.iter().filter(|child| child.thread.open_question().is_some()) {
            effects = effects.and_mail_to(&child.start.run, inputs.clone());
        }
    }
    if effects.mail.is_empty() {
        effects = Effects::mail_to(plan, inputs.into_iter().map(for_a_planner));
    }
    if is_from_the_team {
        effects.mail.extend(stops_for_its_waiting_merges(context, plan).await?);
    }
    Ok(effects)
}

/// The fixes that the thread's plan has started, and that have not ended.
pub(super) async fn children_under_way(context: &DispatchContext<'_>) -> Result<Vec<Run>, StepError> {
    let Some(summary) = context.runs.undone_plan() else { return Ok(Vec::new()) };
    let plan = context.load_run(&summary.run).await?;
    let mut children = Vec::new();
    for child in plan.plan().into_iter().flat_map(|plan| &plan.children) {
        // The plan may not have heard yet that one has gone on.
        let summary = context.engine.store.run(&child.news.run).await?;
        if summary.is_some_and(|it| it.kind == RunKind::Fix && !it.status.has_ended()) {
            children.push(context.load_run(&child.news.run).await?);
        }
    }
    Ok(children)
}

/// A committer's comment in the open issue of a plan that is done is feedback on the product. `None` for any other.
pub(super) async fn pass_on_feedback(
    context: &DispatchContext<'_>,
    body: &str,
    url: &str,
) -> Result<Option<Effects>, StepError> {
    let Some(plan) = context.runs.holder().filter(|run| run.kind == RunKind::Plan && run.status == RunStatus::Done)
    else {
        return Ok(None);
    };
    if visible(body).is_empty() || context.sender().await?.role < Role::Developer || !context.thread().await?.is_open()
    {
        return Ok(None);
    }
    write_to(context, &plan.run, None, body, url).await.map(Some)
}

/// No planner can call a merge off, and words to the plan may mean that one should wait.
async fn stops_for_its_waiting_merges(
    context: &DispatchContext<'_>,
    plan: &RunId,
) -> Result<Vec<(RunId, Input)>, StepError> {
    let run = context.load_run(plan).await?;
    let children = run.plan().into_iter().flat_map(|plan| &plan.children).map(|child| &child.news);
    let mut stops = Vec::new();
    for pull in children.filter(|child| child.openness == Openness::Open).filter_map(|child| child.pull) {
        let there = Address { repo: context.repo().clone(), thread: ThreadId::Pull(pull) };
        for chore in runs_in(&context.engine.store, &there).await?.chores_under_way() {
            if context.load_run(&chore.run).await?.approvals.open_card().is_none() {
                stops.push((chore.run.clone(), Input::Stop { by: context.login() }));
            }
        }
    }
    Ok(stops)
}

/// The plan of a story, or of a task that no agent is left to read, if it is a committer who writes there.
async fn plan_that_is_spoken_to(context: &DispatchContext<'_>) -> Result<Option<Run>, StepError> {
    if context.runs.holder().is_some_and(|run| run.status != RunStatus::Done || run.pull.is_some()) {
        return Ok(None);
    }
    match owning_plan(context).await? {
        Some(plan) if plan.openness() == Openness::Open && context.sender().await?.role >= Role::Developer => {
            Ok(Some(plan))
        }
        _ => Ok(None),
    }
}

/// The guide reads a mention on the backlog, and no merge in another thread waits for that.
pub(super) async fn stops_for_a_mention(context: &DispatchContext<'_>) -> Result<Vec<(RunId, Input)>, StepError> {
    match plan_that_is_spoken_to(context).await? {
        Some(plan) => stops_for_its_waiting_merges(context, &plan.start.run).await,
        None => Ok(Vec::new()),
    }
}

/// A committer's comment there is for the product owner. `None` for any other.
pub(super) async fn pass_on_from_the_backlog(
    context: &DispatchContext<'_>,
    body: &str,
) -> Result<Option<Effects>, StepError> {
    let words = visible(body);
    if words.is_empty() {
        return Ok(None);
    }
    let Some(plan) = plan_that_is_spoken_to(context).await? else { return Ok(None) };
    let Some((item, _)) = plan.plan().and_then(|state| state.issues.numbered(context.address.thread.number())) else {
        return Ok(None);
    };
    let user_comment =
        UserComment::new(context.login(), replies::WordsOnTheBacklog { item, words: words.as_str() }.render());
    let message = Input::PlannerMessage { to: Some(Agent::ProductOwner), user_comment, comment: None };
    let reply = context.reply(replies::PassedToTheProductOwner { number: plan.start.thread.number() });
    let stops = stops_for_its_waiting_merges(context, &plan.start.run).await?;
    Ok(Some(Effects { mail: stops, ..reply }.and_mail_to(&plan.start.run, [message])))
}

/// The unfinished plan whose backlog has this issue.
pub(super) async fn owning_plan(context: &DispatchContext<'_>) -> Result<Option<Run>, StepError> {
    let ThreadId::Issue(number) = context.address.thread else { return Ok(None) };
    for summary in context.engine.store.undone_plans(context.repo()).await? {
        let run = context.load_run(&summary.run).await?;
        if run.plan().is_some_and(|plan| plan.issues.numbered(number).is_some()) {
            return Ok(Some(run));
        }
    }
    Ok(None)
}

/// A plan knows its issue only once that has its label, its milestone and its links, and people see it before then.
async fn may_be_written_by_a_plan_just_now(context: &DispatchContext<'_>) -> Result<bool, StepError> {
    const LONGEST_WAIT_SECONDS: i64 = 120;
    if Timestamp::now().as_second().saturating_sub(context.trigger.at.second) > LONGEST_WAIT_SECONDS {
        return Ok(false);
    }
    for summary in context.engine.store.undone_plans(context.repo()).await? {
        let run = context.load_run(&summary.run).await?;
        if !run.has_ended() && run.plan().is_some_and(|plan| plan.issues.attempts > 0) {
            return Ok(context.thread().await?.author.id == context.reader.bot.id);
        }
    }
    Ok(false)
}

/// A second run on a plan's task would do the work twice. Closing the plan's issue sets its backlog free.
pub(super) async fn leave_to_its_plan(context: &DispatchContext<'_>) -> Result<Option<Effects>, StepError> {
    let status = context.runs.holder().map(|run| run.status);
    if status.is_some_and(|status| !status.has_ended()) {
        return Ok(None);
    }
    // This is asked first, so that the plan cannot finish with the issue between the two looks.
    let is_being_written = may_be_written_by_a_plan_just_now(context).await?;
    let plan = owning_plan(context).await?;
    if plan.is_none() && is_being_written {
        return Ok(Some(Effects { is_put_off: true, ..Effects::default() }));
    }
    Ok(plan.filter(|plan| plan.openness() == Openness::Open).map(|plan| {
        context.reply(replies::PartOfAPlan {
            number: plan.start.thread.number(),
            status,
            pull: context.markup().pull(),
        })
    }))
}
