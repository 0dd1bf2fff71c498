//! What is asked of a fix that is under way, has stopped or has a pull request.

use forgecrew_crew::commands::replies;
use forgecrew_crew::flows::fix::inbox::{Reception, reception_by};
use forgecrew_crew::{Render, Run};
use forgecrew_domain::command;
use forgecrew_domain::event::RepoEvent;
use forgecrew_domain::follow::{FollowUpReason, Openness};
use forgecrew_domain::ids::ThreadId;
use forgecrew_domain::outgoing::visible;
use forgecrew_domain::people::Role;
use forgecrew_domain::run::{Input, RunKind, UserComment};
use forgecrew_domain::text::Text;
use forgecrew_domain::write::Write;

use super::{listening, runs, starts};
use crate::engine::StepError;
use crate::engine::inbound::dispatch::context::DispatchContext;
use crate::engine::inbound::dispatch::effects::Effects;
use crate::engine::inbound::dispatch::triggers::Words;
use crate::engine::repositories::pull_requests::{PullEnds, head_of};
use crate::engine::runtime::logs::breaker_of;

/// A thread gets a new fix only if it has none that could take the request, or if `base` names another target.
/// Words go to a fix that has stopped, and the bare command starts afresh.
pub(super) async fn fix(context: &DispatchContext<'_>, text: &str, base: Option<String>) -> Result<Effects, StepError> {
    let Some(summary) = context.runs.fix_to_add_to() else { return start_anew(context, text, base).await };
    let run = context.load_run(&summary.run).await?;
    let has_something_to_go_on_with = !text.is_empty() || run.has_comments_to_read();
    let can_go_on = run.can_be_retried() && run.lead().is_some() && run.openness() == Openness::Open;
    let can_take_it = context.runs.author().is_some()
        || !summary.status.has_ended()
        || summary.watched.is_some()
        || (can_go_on && has_something_to_go_on_with);
    let is_for_its_target = base.is_none() || run.prepared.as_ref().map(|it| &it.base.branch) == base.as_ref();
    if can_take_it && is_for_its_target {
        return ask_for_more(context, &run, text).await;
    }
    let named_before = if run.published().is_some() { None } else { run.start.task.base_branch.clone() };
    start_anew(context, text, base.or(named_before)).await
}

async fn start_anew(context: &DispatchContext<'_>, text: &str, base: Option<String>) -> Result<Effects, StepError> {
    let Some(branch) = base else { return starts::start(context, RunKind::Fix, text, None).await };
    let is_busy = context.runs.holder().is_some_and(|run| !run.status.has_ended());
    if is_busy || matches!(context.address.thread, ThreadId::Pull(_)) {
        return Ok(context.reply(replies::BaseIsForANewFix));
    }
    if context.engine.repositories.branches(context.repo()).await?.tip(&branch).await?.is_none() {
        return Ok(context.reply(replies::NoSuchBase { branch: &branch }));
    }
    let mut effects = starts::start(context, RunKind::Fix, text, None).await?;
    if let Some(start) = &mut effects.start {
        start.task.base_branch = Some(branch);
    }
    Ok(effects)
}

pub(super) async fn ask_for_more(context: &DispatchContext<'_>, run: &Run, text: &str) -> Result<Effects, StepError> {
    let subject = run.subject();
    let elsewhere = if subject == context.address.thread { None } else { run.pull() };
    let pull_sign = context.markup().pull_sign();
    let mut inputs = runs::comments_brought_in(context, run, text).await?;
    let words = if is_about_to_read_the_message(context, run) { Text::default() } else { visible(text) };
    if words.is_empty() {
        match (run.published(), elsewhere) {
            // One gesture may come twice: as a label and an assignment.
            (None, _) if context.trigger.by_label => return Ok(Effects::default()),
            (None, _) if inputs.is_empty() && !run.has_comments_to_read() => {
                return Ok(context.reply(replies::Busy { passed_on: false }));
            }
            (Some(_), Some(number)) if inputs.is_empty() && !run.has_comments_to_read() => {
                return Ok(context.reply(replies::HasAPullRequest { number, pull_sign }));
            }
            _ => {}
        }
    }
    if run.pull().is_some() {
        let thread = context.forge.thread(&context.repo().id, subject).await?;
        if !thread.is_open() {
            return Ok(context.reply(replies::Closed::as_it_is(thread.state)));
        }
        inputs.push(Input::Thread(thread.state_as(subject)));
    }
    inputs.push(Input::FollowUp(FollowUpReason::Asked { by: context.login(), text: words, by_review: false }));
    let reception = reception_by(run);
    // The round's status comment is answer enough.
    let reply = if reception == Reception::GoesOn && elsewhere.is_none() {
        Effects::default()
    } else {
        context.reply(replies::RequestReceived { reception, elsewhere, pull_sign })
    };
    Ok(reply.and_mail_to(&run.start.run, inputs))
}

/// An overheard comment is with the run already. It is not passed on again, unless the guide has had to explain it.
pub(super) fn is_about_to_read_the_message(context: &DispatchContext<'_>, run: &Run) -> bool {
    let Some(request) = context.trigger.understood.as_ref().filter(|request| request.meaning.is_none()) else {
        return false;
    };
    let read = run.lead().map_or(0, |lead| lead.comments_read);
    let mut unread = run.thread.comments[read..].iter().map(|received| &received.comment);
    unread.any(|comment| comment.from == request.message.author.login && comment.text == request.message.text)
}

/// On a person's pull request, a review is for them, and its summary is like any comment.
pub(super) async fn make_the_requested_changes(
    context: &DispatchContext<'_>,
    text: &str,
) -> Result<Effects, StepError> {
    let is_a_committers = context.runs.watching_author().is_some() && context.sender().await?.role >= Role::Developer;
    let may_bear_on_work = context.runs.writing_to_the_repository().next().is_some() && !text.trim().is_empty();
    let is_for_the_crew = may_bear_on_work || command::mentions(text, &context.reader.bot.login);
    match context.runs.watching_author() {
        Some(author) if is_a_committers => {
            let reason = FollowUpReason::Asked { by: context.login(), text: visible(text), by_review: true };
            Ok(Effects::mail_to(&author.run, [Input::FollowUp(reason)]))
        }
        _ if is_for_the_crew => listening::hear(context, &Words::of(text)).await,
        _ => Ok(Effects::default()),
    }
}

/// Starts a round in which the developer replies on each line. It says so only where that has to wait for a person.
pub(super) fn answer_the_lines(context: &DispatchContext<'_>, run: &Run, words: &str) -> Effects {
    // A round that is under way has read the lines already, and must not push what these words take back.
    let to_the_round =
        context.trigger.anchor.clone().filter(|_| !run.has_ended() && run.round().is_some()).map(|anchor| {
            Input::Comment(UserComment::new(
                context.login(),
                replies::WordsFromALine { anchor, words: &visible(words) }.render(),
            ))
        });
    let reason = FollowUpReason::Asked { by: context.login(), text: Text::default(), by_review: true };
    let mut effects = Effects::mail_to(&run.start.run, to_the_round.into_iter().chain([Input::FollowUp(reason)]));
    let reception = reception_by(run);
    if matches!(reception, Reception::AfterTheCard | Reception::AfterTheHold) {
        let reply = context.reply(replies::RequestReceived {
            reception,
            elsewhere: None,
            pull_sign: context.markup().pull_sign(),
        });
        // On the line it would pass for the answer. One comment does for all of a review's lines.
        let key = format!("lines_wait:{}:{}", run.start.run, run.next_action_id());
        effects.writes.extend(reply.reply.map(|text| Write::comment(key, text, None)));
    }
    effects
}

pub(super) async fn update(context: &DispatchContext<'_>) -> Result<Effects, StepError> {
    let pull = context.markup().pull();
    let Some(author) = context.runs.fix_with_an_open_pull_request() else {
        return Ok(context.reply(replies::NothingToUpdate { is_up_to_date: false, pull }));
    };
    let run = context.load_run(&author.run).await?;
    let thread = context.forge.thread(&context.repo().id, run.subject()).await?;
    let ends = PullEnds::fetch(&context.engine.repositories, context.repo(), head_of(&thread)?).await?;
    if !ends.is_behind() {
        return Ok(context.reply(replies::NothingToUpdate { is_up_to_date: true, pull }));
    }
    let elsewhere = if run.subject() == context.address.thread { None } else { run.pull() };
    let reply = if run.has_ended() && elsewhere.is_none() {
        Effects::default()
    } else {
        let reception = if run.has_ended() { Reception::GoesOn } else { Reception::InTheNextRound };
        context.reply(replies::RequestReceived { reception, elsewhere, pull_sign: context.markup().pull_sign() })
    };
    Ok(reply.and_mail_to(&author.run, [Input::FollowUp(FollowUpReason::Behind { by: Some(context.login()) })]))
}

pub(super) async fn offer_unfinished_work(context: &DispatchContext<'_>) -> Result<Effects, StepError> {
    if let Some(holder) = context.runs.holder() {
        let run = context.load_run(&holder.run).await?;
        if run.openness() != Openness::Open {
            return Ok(context.reply(replies::Closed::as_it_is(run.openness())));
        }
        if run.can_be_salvaged() && holder.status.has_ended() {
            return Ok(Effects::mail_to(&holder.run, [Input::Salvage { by: context.login() }]));
        }
    }
    Ok(context.reply(replies::NothingToPublish))
}

pub(super) async fn rearm(context: &DispatchContext<'_>) -> Result<Effects, StepError> {
    let store = &context.engine.store;
    let repo = context.repo();
    let was_paused = breaker_of(store, repo).await?.is_paused();
    let mut effects = context.reply(replies::Rearmed { was_paused });
    if was_paused {
        effects.repo_events.push(RepoEvent::Rearmed { by: context.login() });
        let watching = store.watching(&repo.forge, Some(&repo.id)).await?;
        effects.mail.extend(watching.into_iter().map(|run| (run.run, Input::PollPullRequest { routine: true })));
    }
    Ok(effects)
}

/// Has the fix whose pull request this is ask the forge how that stands.
pub(super) fn and_a_poll_of_the_pull_request(context: &DispatchContext<'_>, effects: Effects) -> Effects {
    match context.runs.watching_author() {
        Some(author) => effects.and_mail_to(&author.run, [Input::PollPullRequest { routine: true }]),
        None => effects,
    }
}
