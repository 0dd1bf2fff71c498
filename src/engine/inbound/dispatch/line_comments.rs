//! Finds what has been said on a pull request's lines. No forge's webhooks tell of all of that, or say where it stands,
//! so the threads are read whenever something may have been added.

use forgecrew_domain::command::{self, Command, split_options};
use forgecrew_domain::ids::{CommentId, ThreadId};
use forgecrew_forge::{Comment, ForgeEvent, ForgeEventKind, LineThread};
use jiff::Timestamp;

use super::effects::key_among_the_seen;
use super::reader::ThreadReader;
use super::triggers::{Trigger, TriggerKind, WordsOnALine};
use crate::engine::inbound::reconcile::LONGEST_GAP_SECONDS;
use crate::engine::{Engine, StepError};

#[derive(Default)]
pub(super) struct LineComments {
    /// Those that have not counted yet, oldest first, each as an event of its writer's.
    pub new: Vec<(ForgeEvent, Trigger)>,
    /// The delivered event is itself about a comment on a line.
    pub holds_the_delivered_one: bool,
}

pub(super) async fn behind(
    engine: &Engine,
    reader: &ThreadReader<'_>,
    event: &ForgeEvent,
) -> Result<LineComments, StepError> {
    let mixes_them_in = reader.forge.capabilities().mixes_in_line_comments;
    let delivered = match &event.what {
        ForgeEventKind::Commented(comment) if mixes_them_in => Some(comment),
        // A draft's comment looks edited before it has counted at all.
        ForgeEventKind::Reviewed(_) | ForgeEventKind::LinesTouched { .. } | ForgeEventKind::CommentEdited(_) => None,
        _ => return Ok(LineComments::default()),
    };
    let ThreadId::Pull(pull) = event.thread else { return Ok(LineComments::default()) };
    if event.sender.id == reader.bot.id {
        return Ok(LineComments::default());
    }

    let repo = &reader.address.repo;
    let listening_since = engine.store.cursor(repo).await?.map_or(i64::MIN, |cursor| cursor.first);
    let oldest = listening_since.max(Timestamp::now().as_second() - LONGEST_GAP_SECONDS);
    let mut found = LineComments::default();
    for thread in reader.forge.line_threads(&repo.id, pull).await? {
        for (place, listed) in thread.comments.iter().enumerate() {
            // A webhook has the words as they were written.
            let as_delivered = delivered.filter(|comment| comment.id == listed.id);
            found.holds_the_delivered_one |= as_delivered.is_some();
            let comment = as_delivered.unwrap_or(listed);
            let key = key_of(event, &comment.id, mixes_them_in);
            let is_too_old = as_delivered.is_none() && comment.at.second < oldest;
            if is_too_old
                || comment.author.id == reader.bot.id
                || engine.store.has_seen(&repo.forge, &key_among_the_seen(&key)).await?
                || reader.forge.is_bot(&comment.author).await?
            {
                continue;
            }
            let what = ForgeEventKind::Commented(comment.clone());
            let its_event = ForgeEvent { sender: comment.author.clone(), what, ..event.clone() };
            found.holds_the_delivered_one |= its_event.key_of_its_wording() == Some(event.key());
            let kind = kind_of(reader, &thread, place, comment);
            let trigger =
                Trigger { key, anchor: Some(thread.anchor.clone()), ..Trigger::of(&its_event, kind, comment.at) };
            found.new.push((its_event, trigger));
        }
    }
    found.new.sort_by_key(|(_, trigger)| trigger.at);
    Ok(found)
}

/// Where a forge mixes them in, it is the key that the comment has as an ordinary one.
fn key_of(event: &ForgeEvent, comment: &CommentId, mixes_them_in: bool) -> String {
    let series = if mixes_them_in { "comment" } else { "line" };
    format!("{}/{}/{series}/{comment}", event.repo.id, event.thread)
}

fn kind_of(reader: &ThreadReader<'_>, thread: &LineThread, place: usize, comment: &Comment) -> TriggerKind {
    match command::parse(&comment.body, &reader.bot.login) {
        Some(command) if comment.edited && !only_asks_for_work(&command) => TriggerKind::EditedCommand,
        Some(command) => TriggerKind::Command(command),
        None => {
            let last_other = thread.comments[..place].iter().rfind(|earlier| earlier.author.id != comment.author.id);
            TriggerKind::CommentOnALine(WordsOnALine {
                body: comment.body.to_string(),
                replies_to_the_bot: last_other.is_some_and(|earlier| earlier.author.id == reader.bot.id),
                is_alone: last_other.is_none(),
                is_resolved: thread.is_resolved,
            })
        }
    }
}

/// A draft's comment looks edited once its review is submitted.
/// Only committers can edit another's comment, and any of them could have given such a command themselves.
fn only_asks_for_work(command: &Command) -> bool {
    command.words().and_then(split_options).is_some_and(|(options, _)| options == command::Options::default())
}
