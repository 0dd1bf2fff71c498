//! What an event says to the bot, whether with words, a label, a review or a button.

use std::time::Duration;

use forgecrew_domain::command::{self, Command, LABEL_APPROVE, LABEL_DENY, LABEL_FIX, LABEL_PLAN};
use forgecrew_domain::follow::Openness;
use forgecrew_domain::ids::{CommitId, Moment, ThreadId};
use forgecrew_domain::run::Head;
use forgecrew_domain::write::Write;
use forgecrew_forge::{Forge, ForgeError, ForgeEvent, ForgeEventKind, LabelAdded};

use super::reader::ThreadReader;

/// How long before the time in its webhook a label may be dated. Each addition counts once in any case.
const LABEL_SLACK_SECONDS: i64 = 60;
/// Between two requests for a label that a webhook has told of.
const LABEL_PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(3)];

pub(super) struct Trigger {
    /// Makes it count once, however often it is reported.
    pub key: String,
    pub at: Moment,
    pub kind: TriggerKind,
    pub by_label: bool,
    /// What shows people that it has been seen.
    pub acknowledgement: Option<Write>,
}

pub(super) enum TriggerKind {
    Command(Command),
    /// A command in a comment that was edited before the bot saw it.
    EditedCommand,
    Comment {
        body: String,
        url: String,
    },
    /// An approving review, which may have nothing to do with the bot.
    Approval(CommitId),
    /// A review that asks for changes.
    ChangesRequested(String),
    ThreadStateChanged,
    Merged,
    RerunAsked(CommitId),
    Queued(Head),
    Pushed(CommitId),
}

impl Trigger {
    fn of(event: &ForgeEvent, kind: TriggerKind, at: Moment) -> Self {
        Self { key: event.key(), at, kind, by_label: false, acknowledgement: None }
    }
}

pub(super) async fn in_event(reader: &ThreadReader<'_>, event: &ForgeEvent) -> Result<Vec<Trigger>, ForgeError> {
    match &event.what {
        // These count whoever has caused them: a merge queue may speak as a bot, and other bots open pull requests too.
        ForgeEventKind::Queued(head) => Ok(vec![Trigger::of(event, TriggerKind::Queued(head.clone()), Moment::FIRST)]),
        ForgeEventKind::Pushed { commit } => {
            Ok(vec![Trigger::of(event, TriggerKind::Pushed(commit.clone()), Moment::LAST)])
        }
        ForgeEventKind::ThreadStateChanged { closed, .. } => {
            let mut triggers = vec![Trigger::of(event, TriggerKind::ThreadStateChanged, Moment::LAST)];
            let may_be_merged = *closed && matches!(event.thread, ThreadId::Pull(_));
            if may_be_merged && reader.forge.thread(&event.repo.id, event.thread).await?.state == Openness::Merged {
                let key = format!("{}/{}/merged", event.repo.id, event.thread);
                triggers.push(Trigger { key, ..Trigger::of(event, TriggerKind::Merged, Moment::LAST) });
            }
            Ok(triggers)
        }
        _ => {
            let is_a_bot = event.sender.id == reader.bot.id || reader.forge.is_bot(&event.sender).await?;
            if is_a_bot { Ok(Vec::new()) } else { from_a_person(reader, event).await }
        }
    }
}

async fn from_a_person(reader: &ThreadReader<'_>, event: &ForgeEvent) -> Result<Vec<Trigger>, ForgeError> {
    let command_in = |body: &str| command::parse(body, &reader.bot.login).map(TriggerKind::Command);
    let trigger = match &event.what {
        ForgeEventKind::LabelsChanged { second, .. } => {
            let added =
                labels_added_by_the_sender(reader.forge, event, second.saturating_sub(LABEL_SLACK_SECONDS)).await?;
            return Ok(added.into_iter().filter_map(|label| of_a_label(event, label)).collect());
        }
        ForgeEventKind::Commented(comment) => Some(match command_in(&comment.body) {
            Some(_) if comment.edited => Trigger::of(event, TriggerKind::EditedCommand, comment.at),
            Some(command) => Trigger {
                acknowledgement: Some(Write::Acknowledge { comment: comment.id.clone() }),
                ..Trigger::of(event, command, comment.at)
            },
            None => Trigger::of(
                event,
                TriggerKind::Comment { body: comment.body.to_string(), url: comment.url.clone() },
                comment.at,
            ),
        }),
        ForgeEventKind::Reviewed(review) => {
            let verdict = match &review.commit {
                Some(commit) if review.approved => Some(TriggerKind::Approval(commit.clone())),
                _ if review.wants_changes => Some(TriggerKind::ChangesRequested(review.body.to_string())),
                _ => None,
            };
            command_in(&review.body).or(verdict).map(|kind| Trigger::of(event, kind, review.at))
        }
        ForgeEventKind::Opened { at } => {
            event.text.as_ref().and_then(|text| command_in(&text.body)).map(|command| Trigger::of(event, command, *at))
        }
        ForgeEventKind::RerunAsked { commit, .. } => {
            Some(Trigger::of(event, TriggerKind::RerunAsked(commit.clone()), Moment::LAST))
        }
        _ => None,
    };
    Ok(Vec::from_iter(trigger))
}

async fn labels_added_by_the_sender(
    forge: &dyn Forge,
    event: &ForgeEvent,
    since: i64,
) -> Result<Vec<LabelAdded>, ForgeError> {
    let mut pauses = if forge.capabilities().may_list_labels_late { LABEL_PAUSES.iter() } else { [].iter() };
    loop {
        let mut added = forge.labels_added(&event.repo.id, event.thread, since).await?;
        added.retain(|added| added.by.id == event.sender.id);
        match pauses.next() {
            Some(pause) if added.is_empty() => tokio::time::sleep(*pause).await,
            _ => return Ok(added),
        }
    }
}

fn of_a_label(event: &ForgeEvent, LabelAdded { key, label, at, .. }: LabelAdded) -> Option<Trigger> {
    let command = match label.to_ascii_lowercase().as_str() {
        LABEL_FIX => Command::Fix { text: String::new() },
        LABEL_PLAN => Command::Plan { text: String::new() },
        LABEL_APPROVE => Command::Approve { id: None, always: false },
        LABEL_DENY => Command::Deny { id: None, reason: String::new() },
        _ => return None,
    };
    // An answer's label is taken off again, ready for the next card.
    let is_an_answer = matches!(command, Command::Approve { .. } | Command::Deny { .. });
    let acknowledgement = if is_an_answer { Some(Write::Label { label, present: false }) } else { None };
    let key = format!("{}/{}/label/{key}", event.repo.id, event.thread);
    Some(Trigger { key, at, kind: TriggerKind::Command(command), by_label: true, acknowledgement })
}
