//! What an event says to the bot, whether with words, a label, a review or a button.

use std::time::Duration;

use super::reader::Reader;
use forgecrew_domain::command::{self, Command, LABEL_APPROVE, LABEL_DENY, LABEL_FIX, LABEL_PLAN};
use forgecrew_domain::follow::Openness;
use forgecrew_domain::ids::{CommitId, Moment, ThreadId};
use forgecrew_domain::run::Head;
use forgecrew_domain::write::Write;
use forgecrew_forge::{ForgeEvent, ForgeEventKind, LabelAdded, Result};

/// How long before the time in its webhook a label may be dated. Each addition counts once in any case.
const LABEL_SLACK_SECONDS: i64 = 60;
/// Between looks for a label that a webhook has told of.
const LABEL_PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(3)];

pub struct Said {
    pub key: String,
    pub at: Moment,
    pub words: Words,
    pub by_label: bool,
    /// What shows that it has been seen.
    pub receipt: Option<Write>,
}

pub enum Words {
    Command(Command),
    /// A command in a comment that was edited before we saw it.
    Edited,
    Comment {
        body: String,
        url: String,
    },
    /// An approving review, which may have nothing to do with us.
    Approval(CommitId),
    /// A review that asks for changes.
    Changes(String),
    /// The thread's state may have changed.
    ThreadStateChanged,
    Merged,
    Rerun(CommitId),
    Queued(Head),
    Pushed(CommitId),
}

pub async fn listen(reader: &Reader<'_>, event: &ForgeEvent) -> Result<Vec<Said>> {
    let parse = |body: &str| command::parse(body, &reader.bot.login).map(Words::Command);
    let said = |words, at| Said { key: event.key(), at, words, by_label: false, receipt: None };
    Ok(match &event.what {
        // A merge queue may speak as a bot.
        ForgeEventKind::Queued(head) => vec![said(Words::Queued(head.clone()), Moment::FIRST)],
        // Other bots open pull requests too.
        ForgeEventKind::Pushed { commit } => vec![said(Words::Pushed(commit.clone()), Moment::LAST)],
        ForgeEventKind::ThreadStateChanged { closed, .. } => {
            let may_be_merged = *closed && matches!(event.thread, ThreadId::Pull(_));
            let is_merged =
                may_be_merged && reader.forge.thread(&event.repo.id, event.thread).await?.state == Openness::Merged;
            let merged =
                Said { key: format!("{}/{}/merged", event.repo.id, event.thread), ..said(Words::Merged, Moment::LAST) };
            [said(Words::ThreadStateChanged, Moment::LAST)].into_iter().chain(is_merged.then_some(merged)).collect()
        }
        _ if event.sender.id == reader.bot.id || reader.forge.is_bot(&event.sender).await? => Vec::new(),
        ForgeEventKind::Commented(comment) => vec![match parse(&comment.body) {
            Some(_) if comment.edited => said(Words::Edited, comment.at),
            Some(command) => {
                Said { receipt: Some(Write::Acknowledge { comment: comment.id.clone() }), ..said(command, comment.at) }
            }
            None => said(Words::Comment { body: comment.body.to_string(), url: comment.url.clone() }, comment.at),
        }],
        ForgeEventKind::Reviewed(review) => {
            let approval = review.commit.clone().filter(|_| review.approved).map(Words::Approval);
            let changes = review.wants_changes.then(|| Words::Changes(review.body.to_string()));
            parse(&review.body).or(approval).or(changes).map(|words| said(words, review.at)).into_iter().collect()
        }
        ForgeEventKind::Opened { at } => {
            event.text.iter().filter_map(|text| parse(&text.body)).map(|it| said(it, *at)).collect()
        }
        ForgeEventKind::LabelsChanged { second, .. } => {
            let since = second.saturating_sub(LABEL_SLACK_SECONDS);
            let mut pauses = LABEL_PAUSES.into_iter().filter(|_| reader.forge.capabilities().may_list_labels_late);
            loop {
                let mut added = reader.forge.labels_added(&event.repo.id, event.thread, since).await?;
                added.retain(|added| added.by.id == event.sender.id);
                match pauses.next().filter(|_| added.is_empty()) {
                    Some(pause) => tokio::time::sleep(pause).await,
                    None => break added.into_iter().filter_map(|it| label(event, it)).collect(),
                }
            }
        }
        ForgeEventKind::RerunAsked { commit, .. } => vec![said(Words::Rerun(commit.clone()), Moment::LAST)],
        ForgeEventKind::Access { .. } | ForgeEventKind::Checked { .. } | ForgeEventKind::BranchMoved { .. } => {
            Vec::new()
        }
    })
}

fn label(event: &ForgeEvent, LabelAdded { key, label, at, .. }: LabelAdded) -> Option<Said> {
    let command = match label.to_ascii_lowercase().as_str() {
        LABEL_FIX => Command::Fix { text: String::new() },
        LABEL_PLAN => Command::Plan { text: String::new() },
        LABEL_APPROVE => Command::Approve { id: None, always: false },
        LABEL_DENY => Command::Deny { id: None, reason: String::new() },
        _ => return None,
    };
    // An answer's label is taken off again, ready for the next card.
    let receipt = (!matches!(command, Command::Fix { .. } | Command::Plan { .. }))
        .then_some(Write::Label { label, present: false });
    let key = format!("{}/{}/label/{key}", event.repo.id, event.thread);
    Some(Said { key, at, words: Words::Command(command), by_label: true, receipt })
}
