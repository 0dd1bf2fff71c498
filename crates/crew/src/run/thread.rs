//! What has been said in a run's thread, and how that thread stands.

use forgecrew_domain::chat::Picture;
use forgecrew_domain::follow::{Openness, ThreadState};
use forgecrew_domain::ids::ThreadId;
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::{ExcludedComment, UserComment};
use forgecrew_domain::text::Text;
use serde::{Deserialize, Serialize};

use super::Run;
use crate::agent::Note;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Thread {
    /// The comments that agents may read.
    pub comments: Vec<ReceivedComment>,
    pub excluded_comments: Vec<ExcludedComment>,
    /// An agent's question, until the agent has read its answer.
    pub question: Option<Question>,
    /// The last one, also after that.
    pub last_question: Option<Question>,
    pub questions_asked: u32,
    pub reminder: ReminderState,
    /// `None` until the issue's pictures have been looked for.
    pub pictures: Option<Pictures>,
    /// Where the run speaks, once that is not where it started.
    pub(crate) moved_to: Option<ThreadId>,
    /// The last that it has heard of its issue and of its pull request.
    states: Vec<ThreadState>,
    /// How often it has gone on after its end. Each time has a status comment of its own.
    pub reopenings: u32,
    /// Since it was last reopened, something has called for a status comment.
    pub(crate) has_status: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ReceivedComment {
    #[serde(flatten)]
    pub comment: UserComment,
    /// The question that it answered.
    pub answers: Option<Text>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Question {
    pub agent: Agent,
    pub text: Text,
    pub answered: bool,
    /// The thread's own author may answer it, with write access or without.
    pub is_for_the_reporter: bool,
}

/// What has been done about a card or a question that nobody answers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ReminderState {
    #[default]
    Fresh,
    #[serde(rename = "recalled")]
    ReminderSent,
    Parked,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pictures {
    pub shown: Vec<Picture>,
    pub names_left_out: Vec<Text>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ThreadEvent {
    /// The issue's pictures, and the names of those that cannot be shown.
    PicturesFetched {
        pictures: Vec<Picture>,
        left_out: Vec<Text>,
    },
    #[serde(rename = "remark_received")]
    CommentReceived(UserComment),
    #[serde(rename = "remark_left_out")]
    CommentExcluded(ExcludedComment),
    QuestionAsked {
        agent: Agent,
        question: Text,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_for_the_reporter: bool,
    },
    /// The agent has found that the comments since its question do not answer it.
    QuestionKeptOpen,
    ThreadChanged(ThreadState),
    /// Nobody has answered the card or the question, and people are reminded of it.
    #[serde(rename = "recalled")]
    ReminderSent,
    /// Nobody has answered after the reminder either, and the sandbox is freed.
    Parked,
}

impl ThreadEvent {
    pub(crate) fn apply_to(self, run: &mut Run) {
        let thread = &mut run.thread;
        match self {
            Self::PicturesFetched { pictures, left_out } => {
                thread.pictures = Some(Pictures { shown: pictures, names_left_out: left_out });
            }
            Self::CommentReceived(comment) => thread.receive(comment),
            Self::CommentExcluded(comment) => {
                let note = Note::CommentLeftOut { from: comment.from.clone() };
                thread.excluded_comments.push(comment);
                run.with_lead(|lead| lead.note_once(note));
            }
            Self::QuestionAsked { agent, question, is_for_the_reporter } => {
                thread.count_a_question();
                thread.question = Some(Question { agent, text: question, answered: false, is_for_the_reporter });
                thread.last_question = thread.question.clone();
                run.lifecycle.deaths = 0;
            }
            Self::QuestionKeptOpen => {
                thread.question = thread.last_question.clone();
                if let Some(taken_for_the_answer) = thread.comments.iter_mut().rfind(|it| it.answers.is_some()) {
                    taken_for_the_answer.answers = None;
                }
                run.lifecycle.deaths = 0;
            }
            Self::ThreadChanged(state) => {
                thread.states.retain(|known| known.thread != state.thread);
                thread.states.push(state);
                thread.has_status = true;
            }
            Self::ReminderSent => thread.reminder = ReminderState::ReminderSent,
            Self::Parked => thread.reminder = ReminderState::Parked,
        }
    }
}

impl Thread {
    pub fn open_question(&self) -> Option<&Question> {
        self.question.as_ref().filter(|question| !question.answered)
    }

    pub fn state_of(&self, thread: ThreadId) -> ThreadState {
        self.states.iter().copied().find(|known| known.thread == thread).unwrap_or(ThreadState::usual(thread))
    }

    pub(crate) fn count_a_question(&mut self) {
        self.questions_asked += 1;
        self.reminder = ReminderState::Fresh;
    }

    fn receive(&mut self, comment: UserComment) {
        if comment.is_from_outside() {
            let url = comment.included_by.as_ref().map_or(&comment.url, |included_by| &included_by.url);
            self.excluded_comments.retain(|excluded| excluded.url != *url);
        }
        let mut answers = None;
        if let Some(question) = &mut self.question
            && !question.answered
        {
            question.answered = true;
            answers = Some(question.text.clone());
        }
        self.comments.push(ReceivedComment { comment, answers });
    }
}

impl Run {
    /// The pull request that it works on.
    pub fn pull(&self) -> Option<u64> {
        match (self.published(), self.start.thread) {
            (Some(published), _) => Some(published.pull),
            (None, ThreadId::Pull(number)) => Some(number),
            (None, ThreadId::Issue(_)) => None,
        }
    }

    /// The comments that its agents are given now. Work that nobody asked for, such as resolving a conflict, is no
    /// place to carry out what people have written since, so those comments wait for a round that somebody asks for.
    pub fn comments_for_agents(&self) -> &[ReceivedComment] {
        if !self.holds_new_comments_back() {
            return &self.thread.comments;
        }
        &self.thread.comments[..self.lead().map_or(0, |lead| lead.comments_read)]
    }

    /// Whether a comment by the thread's own author would answer what the crew has asked them.
    pub fn awaits_the_reporter(&self) -> bool {
        let was_asked = self.thread.last_question.as_ref().is_some_and(|question| question.is_for_the_reporter);
        // An answer may take several comments, so they count until the work is handed in.
        let is_still_working_on_it = self.thread.open_question().is_some() || self.candidate().is_none();
        (was_asked && is_still_working_on_it && !self.has_ended()) || self.needs_more_from_the_reporter()
    }

    /// The thread in which it speaks.
    pub fn reply_thread(&self) -> ThreadId {
        self.thread.moved_to.unwrap_or(self.start.thread)
    }

    /// Its pull request or, before it has one, its issue.
    pub fn subject(&self) -> ThreadId {
        self.pull().map_or(self.start.thread, ThreadId::Pull)
    }

    /// Whether it has to stop once its thread is locked or gone.
    /// A retrospective goes on, as many threads are locked when they are over.
    pub fn needs_its_thread(&self) -> bool {
        !self.start.repo.is_local() && self.start.thread != ThreadId::NONE && !self.spec().is_retrospective
    }

    pub fn openness(&self) -> Openness {
        self.thread.state_of(self.subject()).state
    }

    pub fn is_held(&self) -> bool {
        self.thread.states.iter().any(|known| known.held)
    }
}
