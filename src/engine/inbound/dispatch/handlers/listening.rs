//! What is said in plain words, in a thread or on a line.

use forgecrew_crew::Run;
use forgecrew_crew::commands::hearing::{Attention, Hearing, PlainComment};
use forgecrew_crew::commands::replies;
use forgecrew_domain::command::{self, Command};
use forgecrew_domain::follow::Openness;
use forgecrew_domain::listening::{CommandBeside, EditedText, PlainMessage};
use forgecrew_domain::outgoing::visible;
use forgecrew_domain::people::Role;
use forgecrew_domain::run::{Input, Overrides, RunKind, RunStart};
use forgecrew_forge::ForgeEventKind;

use super::{follow_up, plan, runs, starts};
use crate::engine::StepError;
use crate::engine::inbound::dispatch::context::DispatchContext;
use crate::engine::inbound::dispatch::effects::{Effects, key_of_having_replied};
use crate::engine::inbound::dispatch::reader::from_the_reporter;
use crate::engine::inbound::dispatch::triggers::{TriggerKind, Words, WordsOnALine};

pub(super) async fn hear(context: &DispatchContext<'_>, words: &Words) -> Result<Effects, StepError> {
    let mentions_the_bot = command::mentions(&words.body, &context.reader.bot.login);
    if !mentions_the_bot && let Some(effects) = plan::pass_on_from_the_backlog(context, &words.body).await? {
        // A plan reads the texts of its own issues by itself.
        return Ok(if words.edited == Some(EditedText::Description) { Effects::default() } else { effects });
    }
    if words.beside.is_none()
        && words.edited.is_none()
        && let Some(effects) = plan::pass_on_feedback(context, &words.body, &words.url).await?
    {
        return Ok(effects);
    }
    // Most comments on a forge have nothing to do with the crew, and should cost no request.
    if !mentions_the_bot && words.beside.is_none() && !has_the_crew_been_here(context).await? {
        return Ok(Effects::default());
    }
    if words.beside == Some(Command::Stop) && context.sender().await?.role >= Role::Developer {
        return hear_beside_a_stop(context, words, mentions_the_bot).await;
    }
    // The round that a review's lines start gets its summary too.
    if words.comes_with_lines && context.runs.watching_author().is_some() {
        return runs::pass_on(context, &words.body, &words.url).await;
    }

    let run = run_that_would_read_it(context).await?;
    let attention = match &run {
        Some(run) => attention_of(context, run).await?,
        None if context.runs.have_something_to_add_to() => Attention::Idle,
        None => Attention::Nobody,
    };
    let role = context.sender().await?.role;
    let is_awaited = role < Role::Developer && run.as_ref().is_some_and(|run| is_awaited_by(context, run));
    let comment = PlainComment {
        role,
        mentions_the_bot,
        follows_the_bot: attention == Attention::Nobody
            && (words.beside.is_some()
                || context.reader.follows_talk_with_the_bot(&words.body, context.trigger.at).await?),
        is_an_awaited_answer: is_awaited,
    };
    let passed_on = || runs::pass_on(context, &words.body, &words.url);
    match (comment.hearing(attention), run) {
        // The reporter whose reply the crew has promised to go on with may be a committer.
        (Hearing::PassOnAndOverhear, Some(run))
            if run.needs_more_from_the_reporter() && is_awaited_by(context, &run) =>
        {
            let retry = Input::Retry { by: context.login(), overrides: Overrides::default() };
            Ok(passed_on().await?.and_mail_to(&run.start.run, [retry]))
        }
        (Hearing::TakeAsTheAnswer, Some(run)) => take_as_the_answer(context, &run, words).await,
        (Hearing::PassOn, Some(run))
            if attention == Attention::AtWork && role >= Role::Developer && run.fix().is_some() =>
        {
            Ok(passed_on().await?.and_mail_to(&run.start.run, [Input::MustBeRead { by: context.login() }]))
        }
        // The run has been told of that comment already, and does not get its words.
        (Hearing::PassOn, _) if role < Role::Developer && words.edited.is_some() => Ok(Effects::default()),
        (Hearing::PassOn | Hearing::TakeAsTheAnswer, _) => passed_on().await,
        (Hearing::TurnDown, _) => {
            Ok(Effects { mail: passed_on().await?.mail, ..context.reply(replies::NotForOutsiders) })
        }
        (Hearing::Listen, _) => {
            Ok(Effects { mail: plan::stops_for_a_mention(context).await?, ..listen(context, &words.body, true).await? })
        }
        (Hearing::PassOnAndOverhear, _) => {
            Ok(Effects { mail: passed_on().await?.mail, ..listen(context, &words.body, false).await? })
        }
    }
}

/// The reason for a stop must not set the work going again, so it is only kept for that work, unless it
/// speaks to the bot.
async fn hear_beside_a_stop(
    context: &DispatchContext<'_>,
    words: &Words,
    mentions_the_bot: bool,
) -> Result<Effects, StepError> {
    let mail = runs::pass_on(context, &words.body, &words.url).await?.mail;
    let answer = if mentions_the_bot || mail.is_empty() {
        listen(context, &words.body, mentions_the_bot).await?
    } else {
        context.reply(replies::WordsAreKept)
    };
    Ok(Effects { mail, ..answer })
}

/// On the crew's own pull request its developer replies, as it knows the change best. Elsewhere the guide does, which
/// also overhears what people say to each other there.
pub(super) async fn hear_on_a_line(context: &DispatchContext<'_>, words: &WordsOnALine) -> Result<Effects, StepError> {
    let mentions_the_bot = command::mentions(&words.body, &context.reader.bot.login);
    let is_addressed = mentions_the_bot || (words.replies_to_the_bot && !words.is_resolved);
    let of_the_crews_own = if words.is_resolved { None } else { context.runs.watching_author() };
    // While a round is under way, its reply would come after this comment and seem to answer it.
    let author = of_the_crews_own.filter(|fix| is_addressed || words.is_alone || !fix.status.has_ended());
    let may_bear_on_work = context.runs.have_something_to_add_to() || context.runs.fixes_under_way().next().is_some();
    if !is_addressed && of_the_crews_own.is_none() && !may_bear_on_work {
        return Ok(Effects::default());
    }
    if context.sender().await?.role < Role::Developer {
        return Ok(if mentions_the_bot { context.reply(replies::NotForOutsiders) } else { Effects::default() });
    }
    if let Some(author) = author {
        let run = context.load_run(&author.run).await?;
        // What the developer knows of a confidential issue must not reach the pull request with no card.
        if !run.confidential {
            return Ok(follow_up::answer_the_lines(context, &run, &words.body));
        }
    }
    listen(context, &words.body, is_addressed).await
}

/// The writer has to learn which command their words have become.
pub(crate) fn say_what_was_understood(context: &DispatchContext<'_>, effects: &mut Effects) {
    let Some(request) = &context.trigger.understood else { return };
    let has_a_status_comment_to_say_it = effects.start.as_ref().is_some_and(|start| start.kind == RunKind::Fix);
    if has_a_status_comment_to_say_it && request.meaning.is_none() && request.message.anchor.is_none() {
        return;
    }
    let understood = context.reply(replies::Understood { work: request.work, meaning: request.meaning.as_deref() });
    let parts: Vec<_> = understood.reply.iter().chain(&effects.reply).map(|text| text.as_str()).collect();
    effects.reply = Some(parts.join("\n\n").into());
}

async fn has_the_crew_been_here(context: &DispatchContext<'_>) -> Result<bool, StepError> {
    let has_runs = context.runs.all().next().is_some();
    Ok(has_runs
        || context.engine.store.has_seen(&context.repo().forge, &key_of_having_replied(context.address)).await?)
}

/// An agent that waits for an answer comes first. A review that runs beside a fix does not stand for it.
async fn run_that_would_read_it(context: &DispatchContext<'_>) -> Result<Option<Run>, StepError> {
    let at_work = match context.runs.at_work() {
        Some(summary) => Some(context.load_run(&summary.run).await?),
        None => None,
    };
    if at_work.as_ref().is_some_and(|run| run.spec().holds_the_thread || run.thread.open_question().is_some()) {
        return Ok(at_work);
    }
    if let Some(holder) = context.runs.holder() {
        let run = context.load_run(&holder.run).await?;
        let can_go_on = !run.has_ended() || run.can_be_retried() || run.watched().is_some();
        if can_go_on && run.openness() == Openness::Open {
            return Ok(Some(run));
        }
    }
    Ok(at_work)
}

/// The run may not have read its mail yet.
async fn attention_of(context: &DispatchContext<'_>, run: &Run) -> Result<Attention, StepError> {
    let attention = Attention::of(run);
    if attention != Attention::Idle {
        return Ok(attention);
    }
    let sets_it_to_work = |input: &Input| match input {
        Input::FollowUp(reason) => reason.asker().is_some(),
        other => matches!(other, Input::Retry { .. }),
    };
    let inbox = context.engine.store.inbox(&run.start.run).await?;
    Ok(if inbox.iter().any(|mail| sets_it_to_work(&mail.input)) { Attention::AtWork } else { Attention::Idle })
}

fn is_awaited_by(context: &DispatchContext<'_>, run: &Run) -> bool {
    run.awaits_the_reporter()
        && run.start.thread == context.address.thread
        && run.start.task.author.login == context.event.sender.login
}

/// `None` unless a run waits for these words of someone outside the team.
pub(super) async fn take_if_it_is_awaited(
    context: &DispatchContext<'_>,
    words: &str,
) -> Result<Option<Effects>, StepError> {
    let ForgeEventKind::Commented(comment) = &context.event.what else { return Ok(None) };
    match run_that_would_read_it(context).await? {
        Some(run) if !words.is_empty() && is_awaited_by(context, &run) => {
            take_as_the_answer(context, &run, &Words { url: comment.url.clone(), ..Words::of(words) }).await.map(Some)
        }
        _ => Ok(None),
    }
}

/// What they wrote before they were asked comes in with it, as the answer may be "see above".
async fn take_as_the_answer(context: &DispatchContext<'_>, run: &Run, words: &Words) -> Result<Effects, StepError> {
    let reporter = &context.event.sender;
    let mut inputs =
        context.reader.no_longer_left_out(&run.thread.excluded_comments, context.trigger.at, Some(reporter)).await?;
    inputs.push(from_the_reporter(reporter, &words.body, &words.url));
    if run.needs_more_from_the_reporter() {
        // It is still the work that a committer has asked for.
        inputs.push(Input::Retry { by: run.asker().into(), overrides: Overrides::default() });
    }
    Ok(Effects::mail_to(&run.start.run, inputs))
}

async fn listen(context: &DispatchContext<'_>, body: &str, is_addressed: bool) -> Result<Effects, StepError> {
    let engine = context.engine;
    let text = visible(body);
    if !is_addressed && (text.is_empty() || !engine.models.is_configured()) {
        return Ok(Effects::default());
    }
    if let Some(limit) = context.runs.reached_cap_on_messages(engine.config.limits.runs_per_thread) {
        return Ok(if is_addressed { context.reply(replies::TooManyMessages { limit }) } else { Effects::default() });
    }
    let thread = context.thread().await?;
    let history = context.reader.history(context.trigger.at, &thread.author).await?;
    let message = PlainMessage {
        author: context.event.sender.clone(),
        text,
        at: context.trigger.at,
        is_addressed,
        anchor: context.trigger.anchor.clone(),
        beside: match &context.trigger.kind {
            TriggerKind::Comment(words) => words.beside.as_ref().and_then(CommandBeside::of),
            _ => None,
        },
    };
    let start = context.new_run(RunKind::Listen, context.sender().await?, starts::task_of(context, thread).await?);
    Ok(Effects::starting(RunStart { message: Some(Box::new(message)), ..start }, history))
}
