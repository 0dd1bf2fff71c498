//! What an event says to the bot, whether with words, a label, a review or a button.

use std::time::Duration;

use forgecrew_crew::Render;
use forgecrew_crew::commands::replies::{WordsAsUnderstood, WordsOfAnEdit};
use forgecrew_domain::command::{self, Command, LABEL_APPROVE, LABEL_DENY, LABEL_FIX, LABEL_PLAN};
use forgecrew_domain::follow::{Anchor, Openness};
use forgecrew_domain::ids::{CommitId, Moment, ThreadId};
use forgecrew_domain::listening::{EditedText, RequestedWork, UnderstoodRequest};
use forgecrew_domain::run::Head;
use forgecrew_domain::write::Write;
use forgecrew_forge::{Comment, Forge, ForgeError, ForgeEvent, ForgeEventKind, LabelAdded, Review};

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
    /// The thread on a line in which it was written, and in which it is answered.
    pub anchor: Option<Anchor>,
    /// Set where the command is what an agent has made of plain words.
    pub understood: Option<UnderstoodRequest>,
}

pub(super) enum TriggerKind {
    Command(Command),
    /// A command in a text that has been edited.
    EditedCommand,
    /// A comment has more than one command, and only its first is carried out.
    FurtherCommand,
    /// Words that are no command: a comment, a review's summary, or a new thread that mentions the bot.
    Comment(Words),
    CommentOnALine(WordsOnALine),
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

pub(super) struct Words {
    pub body: String,
    pub url: String,
    /// It is the summary of a review that has new comments on lines.
    pub comes_with_lines: bool,
    /// The command in whose comment it stands.
    pub beside: Option<Command>,
    /// Set where an edit has brought them.
    pub edited: Option<EditedText>,
}

pub(super) struct WordsOnALine {
    pub body: String,
    /// Nobody but its writer has spoken in the thread since the bot did.
    pub replies_to_the_bot: bool,
    /// Nobody but its writer has spoken in the thread.
    pub is_alone: bool,
    pub is_resolved: bool,
}

impl Words {
    pub(super) fn of(body: &str) -> Self {
        Self { body: body.into(), url: String::new(), comes_with_lines: false, beside: None, edited: None }
    }
}

impl Trigger {
    pub(super) fn of(event: &ForgeEvent, kind: TriggerKind, at: Moment) -> Self {
        Self { key: event.key(), at, kind, by_label: false, acknowledgement: None, anchor: None, understood: None }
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
        ForgeEventKind::Understood { request, .. } => Ok(vec![Trigger {
            anchor: request.message.anchor.clone(),
            understood: Some((**request).clone()),
            ..Trigger::of(event, TriggerKind::Command(command_for(request)), request.message.at)
        }]),
        _ => {
            let is_a_bot = event.sender.id == reader.bot.id || reader.forge.is_bot(&event.sender).await?;
            if is_a_bot { Ok(Vec::new()) } else { from_a_person(reader, event).await }
        }
    }
}

async fn from_a_person(reader: &ThreadReader<'_>, event: &ForgeEvent) -> Result<Vec<Trigger>, ForgeError> {
    let bot = &reader.bot.login;
    Ok(match &event.what {
        ForgeEventKind::LabelsChanged { second, .. } => {
            let added =
                labels_added_by_the_sender(reader.forge, event, second.saturating_sub(LABEL_SLACK_SECONDS)).await?;
            added.into_iter().filter_map(|label| of_a_label(event, label)).collect()
        }
        ForgeEventKind::Commented(comment) => in_a_comment(event, comment, bot),
        ForgeEventKind::CommentEdited(comment) => {
            let words =
                Words { url: comment.url.clone(), edited: Some(EditedText::Comment), ..Words::of(&comment.body) };
            in_an_edit(event, words, bot, Moment { second: comment.updated, ..comment.at })
        }
        ForgeEventKind::DescriptionEdited { added, second, .. } => {
            let words = Words { edited: Some(EditedText::Description), ..Words::of(added) };
            in_an_edit(event, words, bot, Moment::unordered(*second))
        }
        ForgeEventKind::Reviewed(review) => in_a_review(event, review, bot),
        ForgeEventKind::Opened { at } => {
            let (title, body) = event.text.as_ref().map_or(("", ""), |text| (&text.title, &text.body));
            match command::parse_in_a_description(body, bot) {
                Some(command) => vec![Trigger::of(event, TriggerKind::Command(command), *at)],
                None if command::mentions(body, bot) => {
                    vec![Trigger::of(event, TriggerKind::Comment(Words::of(body)), *at)]
                }
                None if command::mentions(title, bot) => {
                    vec![Trigger::of(event, TriggerKind::Comment(Words::of(title)), *at)]
                }
                None => Vec::new(),
            }
        }
        ForgeEventKind::RerunAsked { commit, .. } => {
            vec![Trigger::of(event, TriggerKind::RerunAsked(commit.clone()), Moment::LAST)]
        }
        _ => Vec::new(),
    })
}

fn in_a_comment(event: &ForgeEvent, comment: &Comment, bot: &str) -> Vec<Trigger> {
    let acknowledgement = Some(Write::Acknowledge { comment: comment.id.clone() });
    let Some(command) = command::parse(&comment.body, bot) else {
        let words = Words { url: comment.url.clone(), ..Words::of(&comment.body) };
        return vec![Trigger {
            acknowledgement: if command::mentions(&comment.body, bot) { acknowledgement } else { None },
            ..Trigger::of(event, TriggerKind::Comment(words), comment.at)
        }];
    };
    if comment.edited {
        return in_an_edit(event, Words { url: comment.url.clone(), ..Words::of(&comment.body) }, bot, comment.at);
    }
    let beside = beside_a_command(event, &command, &comment.body, bot, comment.at);
    let mut triggers =
        in_order(Trigger { acknowledgement, ..Trigger::of(event, TriggerKind::Command(command), comment.at) }, beside);
    if command::has_a_second_command(&comment.body, bot) {
        let key = format!("{}/further", event.key());
        triggers.push(Trigger { key, ..Trigger::of(event, TriggerKind::FurtherCommand, comment.at) });
    }
    triggers
}

/// An edit gives no command, as someone other than the author may have made it.
/// All else that it says is heard as plain words.
fn in_an_edit(event: &ForgeEvent, words: Words, bot: &str, at: Moment) -> Vec<Trigger> {
    let with_their_note = |body: &str| match words.edited {
        Some(edited) => WordsOfAnEdit { words: body, edited }.render().to_string(),
        None => body.to_owned(),
    };
    let heard = |body: &str| {
        TriggerKind::Comment(Words {
            url: words.url.clone(),
            edited: words.edited,
            ..Words::of(&with_their_note(body))
        })
    };
    let Some(command) = command::parse(&words.body, bot) else {
        return vec![Trigger::of(event, heard(&words.body), at)];
    };
    let its_words = command.words().map(String::from).or_else(|| command::words_beside_the_command(&words.body, bot));
    let key = format!("{}/words", event.key());
    let beside = its_words.filter(|it| !it.is_empty()).map(|it| Trigger { key, ..Trigger::of(event, heard(&it), at) });
    [Trigger::of(event, TriggerKind::EditedCommand, at)].into_iter().chain(beside).collect()
}

/// Words beside an approval may be its condition, so they are read first.
fn in_order(command: Trigger, beside: Option<Trigger>) -> Vec<Trigger> {
    if matches!(command.kind, TriggerKind::Command(Command::Approve { .. } | Command::ApproveAll)) {
        beside.into_iter().chain([command]).collect()
    } else {
        [command].into_iter().chain(beside).collect()
    }
}

/// Such words are heard like a comment of their own.
fn beside_a_command(event: &ForgeEvent, command: &Command, body: &str, bot: &str, at: Moment) -> Option<Trigger> {
    let words = Words { beside: Some(command.clone()), ..Words::of(&command::words_beside_the_command(body, bot)?) };
    Some(Trigger { key: format!("{}/words", event.key()), ..Trigger::of(event, TriggerKind::Comment(words), at) })
}

fn in_a_review(event: &ForgeEvent, review: &Review, bot: &str) -> Vec<Trigger> {
    let trigger = |kind| Trigger::of(event, kind, review.at);
    if let Some(command) = command::parse(&review.body, bot) {
        let beside = beside_a_command(event, &command, &review.body, bot, review.at);
        return in_order(trigger(TriggerKind::Command(command)), beside);
    }
    if review.wants_changes {
        return vec![trigger(TriggerKind::ChangesRequested(review.body.to_string()))];
    }
    let mut triggers = Vec::new();
    if let Some(commit) = review.commit.clone()
        && review.approved
    {
        triggers.push(trigger(TriggerKind::Approval(commit)));
    }
    if !review.body.trim().is_empty() {
        let key = format!("{}/words", event.key());
        triggers.push(Trigger { key, ..trigger(TriggerKind::Comment(Words::of(&review.body))) });
    }
    triggers
}

/// The command carries the writer's own words. What the agent adds is marked as its reading of them.
fn command_for(request: &UnderstoodRequest) -> Command {
    let text =
        WordsAsUnderstood { words: &request.message.text, meaning: request.meaning.as_deref() }.render().to_string();
    match request.work {
        RequestedWork::Fix => Command::Fix { text },
        RequestedWork::Review => Command::Review { text },
        RequestedWork::Plan => Command::Plan { text },
        RequestedWork::Retry => Command::Retry { hint: text },
        RequestedWork::Stop => Command::Stop,
        RequestedWork::Update => Command::Update,
    }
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
    Some(Trigger {
        key,
        at,
        kind: TriggerKind::Command(command),
        by_label: true,
        acknowledgement,
        anchor: None,
        understood: None,
    })
}
