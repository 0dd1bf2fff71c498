//! What happens on a forge, in one form whether a webhook told of it or polling found it.

use forgecrew_domain::listening::{UnderstoodRequest, lines_added};
use forgecrew_domain::outgoing::Marker;
use serde::{Deserialize, Serialize};

use crate::CiState;
use forgecrew_domain::check::CheckName;
use forgecrew_domain::ids::{CommentId, CommitId, Moment, RepoId, RunId, ThreadId, short_hash};
use forgecrew_domain::people::Account;
use forgecrew_domain::run::Head;
use forgecrew_domain::text::Text;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ForgeEvent {
    pub repo: Listing,
    pub thread: ThreadId,
    pub sender: Account,
    pub what: ForgeEventKind,
    /// The thread's own text at that moment, where the delivery has it.
    pub text: Option<ThreadText>,
}

impl ForgeEvent {
    /// Two reports of one event have the same key, however each came. Keys are stored, so their form is fixed.
    pub fn key(&self) -> String {
        let within = match &self.what {
            ForgeEventKind::Opened { .. } => "opened".to_owned(),
            ForgeEventKind::Commented(comment) => format!("comment/{}", comment.id),
            ForgeEventKind::CommentEdited(comment) => {
                format!("wording/{}/{}", comment.id, short_hash(&*comment.body, 8))
            }
            ForgeEventKind::DescriptionEdited { key, .. } => format!("described/{key}"),
            ForgeEventKind::LabelsChanged { key, .. } => format!("labels/{}/{key}", self.sender.id),
            ForgeEventKind::Reviewed(review) => format!("review/{}", review.key),
            ForgeEventKind::LinesTouched { key } => format!("lines/{key}"),
            ForgeEventKind::Understood { key, .. } => format!("understood/{key}"),
            ForgeEventKind::Pushed { commit } => format!("pushed/{commit}"),
            ForgeEventKind::RerunAsked { key, .. } => format!("rerun/{key}"),
            ForgeEventKind::Queued(head) => format!("queued/{}", head.commit),
            ForgeEventKind::ThreadStateChanged { key, .. } => format!("stirred/{key}"),
            ForgeEventKind::Checked { commit, key } => format!("checked/{commit}/{key}"),
            ForgeEventKind::BranchMoved { key } => format!("moved/{key}"),
            ForgeEventKind::Access { key, .. } => format!("access/{key}"),
        };
        format!("{}/{}/{within}", self.repo.id, self.thread)
    }

    /// The key of the `Understood` event that this run of the guide stores, if it finds a request.
    pub fn key_of_what_was_understood(repo: &RepoId, thread: ThreadId, run: &RunId) -> String {
        format!("{repo}/{thread}/understood/{run}")
    }

    /// For a new comment, the key that an edit to the same words would have.
    pub fn key_of_its_wording(&self) -> Option<String> {
        let ForgeEventKind::Commented(comment) = &self.what else { return None };
        Some(Self { what: ForgeEventKind::CommentEdited(comment.clone()), ..self.clone() }.key())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Listing {
    pub id: RepoId,
    /// The full name, such as `owner/app`.
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ThreadText {
    pub title: Text,
    pub body: Text,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ForgeEventKind {
    /// A new thread, whose text may hold a command.
    Opened {
        at: Moment,
    },
    Commented(Comment),
    /// The sender is the comment's author, as not every forge says who has made an edit.
    CommentEdited(Comment),
    /// The sender has added these lines to the thread's own text, or given an issue this title.
    /// Only a webhook tells of that.
    DescriptionEdited {
        added: Text,
        second: i64,
        key: String,
    },
    /// No forge's webhook dates and names a label's addition well enough, so `Threads::labels_added` is asked.
    LabelsChanged {
        second: i64,
        key: String,
    },
    Reviewed(Review),
    /// There may be new comments on the lines of a pull request. The forge is asked which.
    LinesTouched {
        key: String,
    },
    /// An agent has read the sender's plain words as a request for this work.
    /// No forge reports this: the bot stores it itself.
    Understood {
        key: String,
        request: Box<UnderstoodRequest>,
    },
    /// A pull request that is open and no draft has this head: it was opened, reopened, marked ready or pushed to.
    /// The sender is whoever pushed or, where that is not known, the author. Either can be the bot.
    Pushed {
        commit: CommitId,
    },
    /// Someone pressed a check's button.
    RerunAsked {
        commit: CommitId,
        key: String,
    },
    /// A merge queue wants the checks on the commit that it made.
    Queued(Head),
    /// The thread may have been closed, reopened, put on hold or released, or have lost an approval. The forge is asked
    /// which.
    #[serde(rename = "stirred")]
    ThreadStateChanged {
        key: String,
        /// The thread has just been closed or merged.
        closed: bool,
    },
    /// One of the repository's own checks has ended. The thread is `ThreadId::NONE`.
    Checked {
        commit: CommitId,
        key: String,
    },
    /// A branch that is not the crew's has been pushed to. The thread is `ThreadId::NONE`.
    BranchMoved {
        key: String,
    },
    /// The bot was given this repository, or lost it. The thread is `ThreadId::NONE`.
    Access {
        granted: bool,
        key: String,
    },
}

impl ForgeEventKind {
    /// Gives the event for a push, or `None` for a tag and for the crew's own branches.
    pub(crate) fn pushed_to(reference: &str, key: &str) -> Option<Self> {
        let branch = reference.strip_prefix("refs/heads/")?;
        if branch.starts_with("crew/") {
            return None;
        }
        Some(Self::BranchMoved { key: key.into() })
    }

    /// Gives the event for a comment's new wording, or `None` for one of the crew's, which are edited all the time.
    pub(crate) fn comment_edited(comment: Comment) -> Option<Self> {
        if Marker::ends(&comment.body) { None } else { Some(Self::CommentEdited(Comment { edited: true, ..comment })) }
    }

    /// Gives the event for a thread's new text, or `None` if that says nothing new. The earlier title and body are
    /// given if they have changed. A pull request's title does not count, as it also marks a draft.
    pub(crate) fn description_edited(
        thread: ThreadId,
        [title_before, body_before]: [Option<&str>; 2],
        text: &ThreadText,
        second: i64,
        key: &str,
    ) -> Option<Self> {
        let title_before = match thread {
            ThreadId::Issue(_) => title_before.unwrap_or(&text.title),
            ThreadId::Pull(_) => &text.title,
        };
        let before = format!("{title_before}\n\n{}", body_before.unwrap_or(&text.body));
        let added = lines_added(&before, &format!("{}\n\n{}", text.title, text.body));
        if added.is_empty() { None } else { Some(Self::DescriptionEdited { added, second, key: key.into() }) }
    }

    /// Gives the event for a check's new state, or `None` for a check that still runs and for the crew's own.
    pub(crate) fn checked(commit: &str, name: &str, state: &str, key: &str) -> Option<Self> {
        if CiState::named(state) == CiState::Running || CheckName::is_ours(name) {
            return None;
        }
        Some(Self::Checked { commit: CommitId::new(commit), key: key.into() })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Comment {
    pub id: CommentId,
    pub author: Account,
    pub body: Text,
    pub url: String,
    pub at: Moment,
    /// The body may not be what its author first wrote.
    pub edited: bool,
    /// The second in which it was written or last changed.
    #[serde(default)]
    pub updated: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Review {
    /// The key names the review within its thread.
    pub key: String,
    pub author: Account,
    pub approved: bool,
    pub wants_changes: bool,
    pub commit: Option<CommitId>,
    pub body: Text,
    pub at: Moment,
}

impl Review {
    const REPEATED: &str = "/again/";

    /// For a forge whose webhooks give no review an id, and so take this one for an earlier one with the same words.
    pub(crate) fn repeating_an_earlier_one(self, id: u64) -> Self {
        Self { key: format!("{}{}{id}", self.key, Self::REPEATED), ..self }
    }

    pub fn repeats_an_earlier_one(&self) -> bool {
        self.key.contains(Self::REPEATED)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_title_is_heard_on_an_issue_alone() {
        let text = ThreadText { title: "Name it qty".into(), body: "As before.".into() };
        let heard = |thread| ForgeEventKind::description_edited(thread, [Some("Name it n"), None], &text, 1, "key");
        let edited = ForgeEventKind::DescriptionEdited { added: text.title.clone(), second: 1, key: "key".into() };
        assert_eq!([heard(ThreadId::Issue(1)), heard(ThreadId::Pull(1))], [Some(edited), None]);
    }
}
