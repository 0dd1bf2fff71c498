//! What any kind of run may say to people.

use forgecrew_domain::action::{Action, CommandOutcome};
use forgecrew_domain::breaker::Breaker;
use forgecrew_domain::budget::BudgetUsage;
use forgecrew_domain::event::AnswerRefusal;
use forgecrew_domain::follow::Openness;
use forgecrew_domain::ids::ActionId;
use forgecrew_domain::run::Answer;
use forgecrew_domain::toolchains::Remedy;

use super::view::RunView;
use super::{Card, Denial, Outage, Stall};

crate::messages! {
    pub struct Stopped<'a> = "reasons#stopped" { by: &'a str }
    pub struct WorkersDied = "reasons#died" { deaths: u32 }
    pub struct OutageLasted<'a> = "reasons#outage" (&'a Outage);
    pub struct StallLasted<'a> = "reasons#stalled" { stall: &'a Stall, minutes: i64 }
    pub struct StallCause<'a> = "reasons#obstacle" { stall: &'a Stall }
    pub struct ThreadIsOver<'a> = "reasons#closed" { state: Openness, what: &'a str }
    pub struct Superseded = "reasons#superseded";
    pub struct AskedAgain = "reasons#asked_again";
    pub struct ThreadLocked = "reasons#thread_locked";
    pub struct ThreadGone = "reasons#thread_gone";
    pub struct RepositoryArchived = "reasons#repository_archived";
    pub struct SetupReused = "reasons#setup_reused";
    pub struct Bug = "reasons#bug";
    pub struct SetupFailed<'a> = "reasons#setup" { outcome: &'a CommandOutcome, remedy: Option<Remedy> }
    pub struct WhatToDo = "reasons#remedy" { remedy: Remedy }
    pub struct ScaffoldNeedsSetup = "reasons#scaffold";
    pub struct ActionDenied<'a> = "reasons#denied" { action: &'a Action, denial: &'a Denial }

    // For a comment that is longer than the forge allows.
    pub struct RestIsAttached<'a> = "comments/replies#attached" { url: &'a str }
    pub struct RestIsAbove<'a> = "comments/replies#continued" { url: Option<&'a str> }
    pub struct FoldedRest<'a> = "comments/replies#rest" { text: &'a str, number: usize }
    pub struct RestIsLeftOut = "comments/replies#too_long";

    pub struct StatusComment<'a> = "comments/status" (RunView<'a>);
    pub struct CardComment<'a> = "comments/card" (RunView<'a>);
    pub struct EndingComment<'a> = "comments/ending" (RunView<'a>);
    pub struct QuestionComment<'a> = "comments/question" (RunView<'a> = crate::testing::samples::view_of_a_question());
    pub struct Reminder<'a> = "comments/follow#recall" (RunView<'a> = crate::testing::samples::view_of_a_question());
    /// Takes the place of a card whose diff held a secret.
    pub struct CardWithoutItsCommit = "comments/follow#card_without_its_commit";
    pub struct CardErased = "comments/follow#erased";
    pub struct AutomaticWorkPaused<'a> = "comments/follow#paused" (&'a Breaker);
    pub struct BudgetWarning<'a> = "comments/spend#warning" {
        #[serde(rename = "it")]
        usage: &'a BudgetUsage,
        percent: u8,
    }
    pub struct AnswerRefused<'a> = "comments/replies#refused" {
        why: AnswerRefusal,
        answer: Option<&'a Answer>,
        card: Option<&'a Card>,
        /// The cards that wait, where the answer fits several.
        ids: &'a [ActionId],
    }
}

impl<'a> SetupFailed<'a> {
    pub fn of(outcome: &'a CommandOutcome) -> Self {
        Self { outcome, remedy: Remedy::for_output(&outcome.output) }
    }
}
