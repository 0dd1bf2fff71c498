//! Decides who reads a comment that is no command. One that addresses the crew always has a reader or gets a reply.

use forgecrew_domain::people::Role;
use forgecrew_domain::run::RunKind;

use crate::Run;

/// How a thread's work stands, as far as comments go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attention {
    /// There is no work that could go on.
    Nobody,
    /// An agent reads new comments before anything is offered.
    AtWork,
    /// An agent waits for an answer, or planners converse here.
    Conversing,
    /// The work waits for a card, has stopped, or lies in a pull request. Nobody would read a comment.
    Idle,
}

#[derive(Clone, Copy, Debug)]
pub struct PlainComment {
    pub role: Role,
    pub mentions_the_bot: bool,
    /// It quotes the bot, comes soon after a comment that is the bot's or speaks to it, or stands beside a command.
    pub follows_the_bot: bool,
    /// The thread's own author wrote it, and the crew has asked them something.
    pub is_an_awaited_answer: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hearing {
    /// It goes to the thread's run, if there is one. One from outside the team is only named there.
    PassOn,
    /// The run gets the words of a reporter.
    TakeAsTheAnswer,
    /// It is only named, and its writer is told why.
    TurnDown,
    /// The guide has to answer it, or start the work that it asks for.
    Listen,
    /// It goes to the thread's run, and the guide finds out whether it is for the crew.
    PassOnAndOverhear,
}

impl Attention {
    /// For a run that is under way or can go on.
    pub fn of(run: &Run) -> Self {
        let is_a_plan_under_way = run.start.kind == RunKind::Plan && !run.has_ended();
        let is_offered = run.candidate().is_some_and(|candidate| candidate.publishing.offered);
        if run.thread.open_question().is_some() || is_a_plan_under_way {
            Self::Conversing
        } else if run.is_held() {
            // A hold stops all spending, and the comment is read once it is lifted.
            Self::AtWork
        } else if run.has_ended() || run.approvals.open_card().is_some() {
            Self::Idle
        } else if run.fix().is_some_and(|fix| fix.rounds.reasons.iter().any(|reason| reason.asker().is_some())) {
            Self::AtWork
        } else if is_offered || run.holds_new_comments_back() {
            Self::Idle
        } else {
            Self::AtWork
        }
    }
}

impl PlainComment {
    pub fn hearing(self, attention: Attention) -> Hearing {
        if self.role < Role::Developer {
            return if self.is_an_awaited_answer {
                Hearing::TakeAsTheAnswer
            } else if self.mentions_the_bot {
                Hearing::TurnDown
            } else {
                Hearing::PassOn
            };
        }
        match attention {
            Attention::Conversing => Hearing::PassOn,
            _ if self.mentions_the_bot => Hearing::Listen,
            Attention::AtWork => Hearing::PassOn,
            Attention::Idle => Hearing::PassOnAndOverhear,
            Attention::Nobody if self.follows_the_bot => Hearing::PassOnAndOverhear,
            Attention::Nobody => Hearing::PassOn,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Attention::*;
    use super::Hearing::*;
    use super::*;

    #[test]
    fn each_kind_of_comment_in_each_state() {
        let plain = PlainComment {
            role: Role::Developer,
            mentions_the_bot: false,
            follows_the_bot: false,
            is_an_awaited_answer: false,
        };
        let outside = PlainComment { role: Role::Viewer, follows_the_bot: true, ..plain };
        for (comment, hearings) in [
            (plain, [PassOn, PassOn, PassOn, PassOnAndOverhear]),
            (PlainComment { follows_the_bot: true, ..plain }, [PassOnAndOverhear, PassOn, PassOn, PassOnAndOverhear]),
            (PlainComment { mentions_the_bot: true, ..plain }, [Listen, Listen, PassOn, Listen]),
            (outside, [PassOn; 4]),
            (PlainComment { mentions_the_bot: true, ..outside }, [TurnDown; 4]),
            (PlainComment { is_an_awaited_answer: true, ..outside }, [TakeAsTheAnswer; 4]),
        ] {
            assert_eq!([Nobody, AtWork, Conversing, Idle].map(|state| comment.hearing(state)), hearings, "{comment:?}");
        }
    }
}
