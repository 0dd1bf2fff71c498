//! `/crew approve` and `deny`, approving reviews, and the rules that `approve always` saves.

use forgecrew_crew::Run;
use forgecrew_crew::commands::answers::{WaitingCard, cards_meant};
use forgecrew_crew::commands::replies;
use forgecrew_crew::run::messages::AnswerRefused;
use forgecrew_crew::run::notices;
use forgecrew_domain::event::{AnswerRefusal, RepoEvent};
use forgecrew_domain::ids::{ActionId, CommitId};
use forgecrew_domain::people::Role;
use forgecrew_domain::run::{Answer, Choice, Ending, Input};
use forgecrew_forge::ForgeEvent;
use jiff::Timestamp;

use super::follow_up::and_a_poll_of_the_pull_request;
use super::{listening, plan};
use crate::engine::StepError;
use crate::engine::inbound::dispatch::context::DispatchContext;
use crate::engine::inbound::dispatch::effects::{Effects, Update, key_among_the_seen};
use crate::engine::inbound::dispatch::triggers::Words;
use crate::engine::runtime::logs::rules_of;

/// How long an approval waits for the guide.
const LONGEST_WAIT_SECONDS: i64 = 60;

pub(super) async fn answer(
    context: &DispatchContext<'_>,
    named: Option<ActionId>,
    choice: Choice,
) -> Result<Effects, StepError> {
    let waiting = waiting_cards(context).await?;
    let refusal = |why, ids| context.reply(AnswerRefused { why, answer: None, card: None, ids }).reply;
    let meant = cards_meant(waiting, named);
    let ids: Vec<_> = meant.iter().map(|card| card.id).collect();
    // With no card, or a chore's, no agent would read why it is denied, and that may be a request for more work.
    let has_a_reader = |card: &WaitingCard| context.runs.chores_under_way().all(|chore| chore.run != card.run);
    let effects = match &choice {
        Choice::Deny { reason } if !reason.is_empty() && !meant.iter().any(has_a_reader) => {
            listening::hear(context, &Words::of(reason)).await?
        }
        _ => Effects::default(),
    };
    let (run, seen) = match (meant.as_slice(), context.runs.at_work()) {
        ([card], _) => (&card.run, if_it_was_seen(context, card).await?),
        ([], Some(at_work))
            if context.load_run(&at_work.run).await?.approvals.card.is_some_and(|card| card.withdrawn) =>
        {
            return Ok(Effects { reply: context.reply(replies::CardWasTakenBack).reply, ..effects });
        }
        ([], Some(at_work)) => (&at_work.run, None),
        ([], None) => return Ok(Effects { reply: refusal(AnswerRefusal::NothingWaits, &[]), ..effects }),
        _ => return Ok(Effects { reply: refusal(AnswerRefusal::SeveralWait, &ids), ..effects }),
    };
    if matches!(choice, Choice::Approve { .. })
        && seen.is_some()
        && context.sender().await?.role >= Role::Developer
        && let Some(effects) = wait_for_earlier_words(context).await?
    {
        return Ok(effects);
    }
    let answer = Answer { by: context.sender().await?, id: named, seen, choice, key: context.trigger.key.clone() };
    Ok(effects.and_mail_to(run, [Input::Answer(answer)]))
}

/// A card that takes a maintainer still has to be named, and says so.
pub(super) async fn approve_all(context: &DispatchContext<'_>) -> Result<Effects, StepError> {
    let waiting = waiting_cards(context).await?;
    if waiting.is_empty() {
        return Ok(context.reply(AnswerRefused {
            why: AnswerRefusal::NothingWaits,
            answer: None,
            card: None,
            ids: &[],
        }));
    }
    if let Some(effects) = wait_for_earlier_words(context).await? {
        return Ok(effects);
    }
    let mut effects = Effects::default();
    for card in waiting {
        let answer = Answer {
            by: context.sender().await?,
            id: None,
            seen: if_it_was_seen(context, &card).await?,
            choice: Choice::Approve { always: false },
            key: format!("{}:{}", card.id, context.trigger.key),
        };
        effects = effects.and_mail_to(&card.run, [Input::Answer(answer)]);
    }
    Ok(effects)
}

/// Those of the thread's own runs, and of its plan's children.
async fn waiting_cards(context: &DispatchContext<'_>) -> Result<Vec<WaitingCard>, StepError> {
    let mut runs = plan::children_under_way(context).await?;
    for summary in context.runs.under_way() {
        runs.push(context.load_run(&summary.run).await?);
    }
    let card_of = |run: &Run| {
        let thread_of_its_plan = run.start.assignment.as_ref().map(|assignment| assignment.parent);
        let is_here = [Some(run.reply_thread()), thread_of_its_plan].contains(&Some(context.address.thread));
        Some(WaitingCard { run: run.start.run.clone(), id: run.approvals.open_card()?.id, is_here })
    };
    Ok(runs.iter().filter_map(card_of).collect())
}

/// The card's id, if it was posted before the answer was written.
async fn if_it_was_seen(context: &DispatchContext<'_>, card: &WaitingCard) -> Result<Option<ActionId>, StepError> {
    let posted = context.engine.outbox.posted(context.address, &notices::card_key(&card.run, card.id)).await?;
    Ok(if posted.is_some_and(|posted| posted.at < context.trigger.at) { Some(card.id) } else { None })
}

/// What someone has written before an approval may ask for the card to be taken back, so the guide finishes reading it
/// first. If the guide answers, or takes too long, the approver is told, and their next approval counts.
async fn wait_for_earlier_words(context: &DispatchContext<'_>) -> Result<Option<Effects>, StepError> {
    let store = &context.engine.store;
    let forge = &context.repo().forge;
    for reader in context.runs.readers_of_messages_and_questions() {
        let key_of_the_warning = format!("still_reading:{}", reader.run);
        let key_of_the_wait = format!("waited_for:{}:{}", reader.run, context.trigger.key);
        let request = ForgeEvent::key_of_what_was_understood(&context.repo().id, reader.thread, &reader.run);
        let is_on_its_way_back =
            store.has_seen(forge, &request).await? && !store.has_seen(forge, &key_among_the_seen(&request)).await?;
        let is_reading = !reader.status.has_ended() || is_on_its_way_back;
        let was_waited_for = store.has_seen(forge, &key_of_the_wait).await?;
        if !was_waited_for && (!is_reading || store.has_seen(forge, &key_of_the_warning).await?) {
            continue;
        }
        let run = context.load_run(&reader.run).await?;
        let writer = &run.start.requester.login;
        if !is_reading {
            if run.lifecycle.ending == Some(Ending::Done { answer: None }) {
                continue;
            }
            return Ok(Some(context.reply(replies::ApprovedBeforeTheAnswer { writer })));
        }
        if run.start.message.as_ref().is_some_and(|message| message.at > context.trigger.at) {
            continue;
        }
        if Timestamp::now().as_second().saturating_sub(context.trigger.at.second) < LONGEST_WAIT_SECONDS {
            let waiting = Effects { is_put_off: true, ..Effects::default() };
            return Ok(Some(waiting.and_update(Update::Said(key_of_the_wait))));
        }
        return Ok(Some(context.reply(replies::StillReading { writer }).and_update(Update::Said(key_of_the_warning))));
    }
    refuse_while_the_planners_read(context).await
}

/// Planners answer all that they are told, so there is nothing to wait for: an approval before that
/// answer would not count.
async fn refuse_while_the_planners_read(context: &DispatchContext<'_>) -> Result<Option<Effects>, StepError> {
    let Some(summary) = context.runs.undone_plan() else { return Ok(None) };
    let store = &context.engine.store;
    let mut in_the_inbox = Vec::new();
    for mail in store.inbox(&summary.run).await? {
        if let Input::PlannerMessage { user_comment, .. } = mail.input {
            in_the_inbox.push(user_comment.from);
        }
    }
    let run = context.load_run(&summary.run).await?;
    let Some(plan) = run.plan() else { return Ok(None) };
    let Some(writer) = in_the_inbox.last().map(String::as_str).or(plan.writer_without_an_answer()) else {
        return Ok(None);
    };
    let messages = in_the_inbox.len() + plan.messages.unread.len() + plan.messages.read.len();
    let key_of_the_warning = format!("still_reading:{}:{messages}", summary.run);
    if store.has_seen(&context.repo().forge, &key_of_the_warning).await? {
        return Ok(None);
    }
    Ok(Some(context.reply(replies::StillReading { writer }).and_update(Update::Said(key_of_the_warning))))
}

/// A review approves a card only if that shows the very commit that was reviewed.
pub(super) async fn approve_by_review(context: &DispatchContext<'_>, commit: &CommitId) -> Result<Effects, StepError> {
    let mut effects = Effects::default();
    if let Some(summary) = context.runs.at_work() {
        let run = context.load_run(&summary.run).await?;
        if run.approvals.open_card().is_some() && run.candidate().is_some_and(|shown| shown.commit == *commit) {
            effects = answer(context, None, Choice::Approve { always: false }).await?;
        }
    }
    Ok(and_a_poll_of_the_pull_request(context, effects))
}

pub(super) async fn show_the_saved_rules(context: &DispatchContext<'_>) -> Result<Effects, StepError> {
    Ok(context.reply(replies::SavedRules { rules: rules_of(&context.engine.store, context.repo()).await? }))
}

pub(super) async fn revoke_a_rule(context: &DispatchContext<'_>, rule: &str) -> Result<Effects, StepError> {
    if rules_of(&context.engine.store, context.repo()).await?.iter().all(|saved| saved.rule != rule) {
        return Ok(context.reply(replies::NoSuchRule { rule }));
    }
    Ok(context
        .reply(replies::RuleRevoked { rule })
        .and_record(RepoEvent::RuleRevoked { rule: rule.into(), by: context.login() }))
}
