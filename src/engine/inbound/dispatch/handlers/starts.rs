//! Starts the run that someone has asked for.

use forgecrew_crew::FlowSpec;
use forgecrew_crew::commands::replies;
use forgecrew_crew::commands::thread_runs::StartRefusal;
use forgecrew_domain::chore::Chore;
use forgecrew_domain::command::{Command, Options, split_options};
use forgecrew_domain::ids::CommitId;
use forgecrew_domain::outgoing::visible;
use forgecrew_domain::run::{Input, Overrides, Person, RunKind, RunStart, Task};
use forgecrew_forge::Thread;

use super::{budgets, models, plan, runs};
use crate::engine::StepError;
use crate::engine::inbound::dispatch::context::DispatchContext;
use crate::engine::inbound::dispatch::effects::Effects;
use crate::engine::inbound::dispatch::triggers::TriggerKind;

/// Takes `budget=` and `model=` from the start of `text`, and applies them to the run that `handle`
/// starts or takes up again.
pub(super) async fn with_options<'t, Handling: Future<Output = Result<Effects, StepError>>>(
    context: &DispatchContext<'_>,
    text: &'t str,
    handle: impl FnOnce(&'t str) -> Handling,
) -> Result<Effects, StepError> {
    // Plain words never raise anything, however they begin.
    if context.trigger.understood.is_some() {
        return handle(text).await;
    }
    let Some((Options { budget, model, base }, text)) = split_options(text) else {
        return Ok(context.reply(replies::BadOption));
    };
    let is_a_fix_command = matches!(context.trigger.kind, TriggerKind::Command(Command::Fix { .. }));
    if base.is_some() && !is_a_fix_command {
        return Ok(context.reply(replies::BaseIsForANewFix));
    }
    let mut effects = handle(text).await?;
    // Words for a run that is busy with something else do not change what that may spend.
    let addressee = effects.mail.first().map(|(run, _)| run.clone());
    let existing = addressee.filter(|run| is_a_fix_command && context.runs.fixes().any(|fix| fix.run == *run));
    if (budget.is_none() && model.is_none()) || (existing.is_none() && effects.start.is_none()) {
        return Ok(effects);
    }

    let role = context.sender().await?.role;
    if let Some(budget) = budget
        && let Some(refusal) = budgets::refusal_of(context, budget, existing.as_ref(), role).await?
    {
        return Ok(refusal);
    }
    if let Some(model) = &model
        && let Some(refusal) = models::refusal_of(context, model, role).await?
    {
        return Ok(refusal);
    }
    let overrides = Overrides { budget, model, ..Overrides::default() };
    if let Some(start) = &mut effects.start {
        start.overrides = overrides.over(&start.overrides);
    }
    if let Some(run) = existing {
        effects.mail.insert(0, (run, Input::Choose { by: context.login(), overrides }));
    }
    Ok(effects)
}

pub(super) fn base_named_in(context: &DispatchContext<'_>, text: &str) -> Option<String> {
    if context.trigger.understood.is_some() { None } else { split_options(text)?.0.base }
}

/// `only_on` is the commit whose check was asked to run again.
pub(super) async fn start(
    context: &DispatchContext<'_>,
    kind: RunKind,
    text: &str,
    only_on: Option<&CommitId>,
) -> Result<Effects, StepError> {
    let pull = context.markup().pull();
    if FlowSpec::of(kind).holds_the_thread
        && let Some(reply) = plan::leave_to_its_plan(context).await?
    {
        return Ok(reply);
    }
    let limit = context.engine.config.limits.runs_per_thread;
    match context.runs.refusal_to_start(kind, limit) {
        // One gesture may come twice: as a label and an assignment, or once for each check.
        Some(StartRefusal::Busy(_)) if context.trigger.by_label || only_on.is_some() => return Ok(Effects::default()),
        Some(StartRefusal::Busy(busy)) => {
            // A fix takes words only as a request to change its work.
            if text.is_empty() || busy.kind == RunKind::Fix {
                return Ok(context.reply(replies::Busy { passed_on: false }));
            }
            let reply = context.reply(replies::Busy { passed_on: true });
            if busy.kind == RunKind::Review {
                return Ok(
                    reply.and_mail_to(&busy.run, context.reader.inputs_of(&context.event.sender, text, "").await?)
                );
            }
            return Ok(Effects { mail: runs::pass_on(context, text, "").await?.mail, ..reply });
        }
        Some(StartRefusal::TooManyRuns) => return Ok(context.reply(replies::TooManyRuns { limit })),
        Some(StartRefusal::ReviewOnAnIssue) => return Ok(context.reply(replies::ReviewOnAnIssue { pull })),
        None => {}
    }
    let thread = context.thread().await?;
    let follows_the_thread = FlowSpec::of(kind).follows_its_thread != forgecrew_crew::flows::FollowsItsThread::Never;
    if follows_the_thread && !thread.is_open() {
        return Ok(context.reply(replies::Closed::as_it_is(thread.state)));
    }
    if let Some(commit) = only_on
        && thread.head.as_ref().is_none_or(|head| head.commit != *commit)
    {
        return Ok(context.reply(replies::NotTheHead { commit, pull }));
    }

    let requester = context.sender().await?;
    let mut history = context.reader.history(context.trigger.at, &thread.author).await?;
    if context.trigger.understood.is_some() {
        history.extend(context.reader.written_since(context.trigger.at).await?);
    }
    history.extend(context.reader.included_by(&requester.login, text).await?);
    if follows_the_thread {
        history.push(Input::Thread(thread.state_as(context.address.thread)));
    }
    let task = Task {
        request: visible(text),
        is_from_plain_words: context.trigger.understood.is_some(),
        ..task_of(context, thread).await?
    };
    Ok(Effects::starting(context.new_run(kind, requester, task), history))
}

pub(super) async fn task_of(context: &DispatchContext<'_>, thread: Thread) -> Result<Task, StepError> {
    // This is the text that the requester saw, and not what its author may have made of it since.
    let (title, body) =
        context.event.text.as_ref().map_or((&thread.title, &thread.body), |text| (&text.title, &text.body));
    let author = context.reader.person(&thread.author).await?;
    let confidential = context.forge.is_confidential(&context.repo().id, context.address.thread).await?;
    Ok(Task { title: visible(title), body: visible(body), head: thread.head, confidential, ..Task::titled("", author) })
}

pub(super) async fn start_a_chore(
    context: &DispatchContext<'_>,
    chore: Chore,
    title: &str,
) -> Result<Effects, StepError> {
    Ok(start_a_chore_for(context, context.sender().await?, chore, title))
}

pub(super) fn start_a_chore_for(
    context: &DispatchContext<'_>,
    requester: Person,
    chore: Chore,
    title: &str,
) -> Effects {
    // Asking for a merge is consent, unless something stands against it that the person has not seen.
    let consent = matches!(&chore, Chore::Merge(merge) if merge.blockers.is_empty());
    let task = Task::titled(title, requester.clone());
    Effects::starting(
        RunStart { chore: Some(chore), consent, ..context.new_run(RunKind::Chore, requester, task) },
        Vec::new(),
    )
}
