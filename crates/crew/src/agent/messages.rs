//! What any agent may be told, and why any agent's work may end.

use forgecrew_domain::action::CommandOutcome;
use forgecrew_domain::budget::Shortfall;
use forgecrew_domain::chat::Stop;
use forgecrew_domain::environment::Resources;
use forgecrew_domain::event::Rejection;
use forgecrew_domain::language::Language;
use forgecrew_domain::learning::RecalledPassage;
use forgecrew_domain::money::Micros;
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::Instructions;
use forgecrew_domain::text::Text;
use forgecrew_domain::thread_context::ThreadContext;

use crate::gating::view::BaselineView;
use crate::run::{Denial, ReceivedComment};

crate::messages! {
    // Why the run ends, for people.
    pub struct BudgetSpent<'a> = "reasons#budget" {
        #[serde(rename = "it")]
        shortfall: &'a Shortfall,
        left: Micros,
        local: bool,
        goes_on: bool,
    }
    pub struct LearningBudgetSpent<'a> = "reasons#learning_budget" {
        agent: Agent,
        #[serde(rename = "it")]
        shortfall: &'a Shortfall,
        left: Micros,
    }
    pub struct OutOfTurns = "reasons#iterations" { agent: Agent, cap: u32 }
    pub struct CallsNoTool = "reasons#idle" { model: String, cut_off: Option<Stop>, is_short_of_money: bool }
    pub struct RepeatsItself = "reasons#loop" { agent: Agent, model: String }
    pub struct ContextOverflowed = "reasons#overflow" { agent: Agent, model: String }
    pub struct GaveUp<'a> = "reasons#gave_up" { agent: Agent, reason: &'a str }

    // Results of calls. Each `room` is the bytes that the longest part may take.
    pub struct CommandResult<'a> = "prompts/notes#command" { outcome: &'a CommandOutcome, resources: Resources, seconds: u64 }
    pub struct SetupResult<'a> = "prompts/notes#setup" { outcome: &'a CommandOutcome, room: usize }
    pub struct McpResult<'a> = "prompts/notes#mcp" { server: &'a str, output: String, room: usize, has_lost_a_session: bool }
    pub struct PassagesFound<'a> = "prompts/notes#recalled" { passages: &'a [RecalledPassage], is_lexical: bool, room: usize }
    pub struct ReportedBlocked = "prompts/notes#reported_blocked";

    // Refusals of calls.
    pub struct UnknownTool<'a> = "prompts/notes#unknown_tool" { name: &'a str, tools: Vec<String> }
    pub struct BadArguments<'a> = "prompts/notes#bad_arguments" { name: &'a str, error: String, schema: &'a serde_json::Value }
    pub struct ArgumentsAreNoObject = "prompts/notes#no_object";
    pub struct CallHoldsAKey = "prompts/notes#holds_key";
    pub struct CallDenied<'a> = "prompts/notes#denied" (&'a Denial);
    pub struct CommandOutcomeUnknown = "prompts/notes#outcome_unknown";
    pub struct PictureIsShown = "prompts/acceptance_tester#picture_is_shown";
    pub struct NoSuchPicture = "prompts/acceptance_tester#no_such_picture";
    pub struct SavedOutputIsNoFile = "prompts/notes#saved_output";
    pub struct QueryTooLong = "prompts/notes#long_query" { most: usize }
    pub struct NoSetup = "prompts/notes#no_setup";
    pub struct RulesUnchecked<'a> = "prompts/notes#rules_unchecked" { missing: Vec<&'a str> }
    pub struct McpFailed = "prompts/notes#mcp_failed" { problem: String, room: usize }
    pub struct CommentsCameMeanwhile = "prompts/notes#comments_came_meanwhile";
    pub struct McpOutcomeUnknown = "prompts/notes#mcp_unknown";
    pub struct McpToolWithdrawn = "prompts/notes#mcp_withdrawn";

    // News between turns.
    pub struct Comments<'a> = "prompts/notes#remarks" {
        #[serde(rename = "remarks")]
        comments: Vec<&'a ReceivedComment>,
        room: usize,
    }
    pub struct CommentsLeftOut<'a> = "prompts/notes#left_out" { writers: Vec<&'a str> }
    pub struct MayBeNoAnswer = "prompts/notes#may_be_no_answer";
    pub struct AboutTheThread<'a> = "prompts/thread" {
        thread: ThreadContext,
        pull: &'a str,
        is_reviewer: bool,
        /// The bytes that each part may take, and the diff.
        room: usize,
        room_for_the_diff: usize,
    }
    pub struct FolderInstructions<'a> = "prompts/notes#folder" {
        #[serde(rename = "it")]
        instructions: &'a Instructions,
        folder: &'a str,
        room: usize,
    }
    pub struct WriteInLanguage<'a> = "prompts/notes#language" { tag: &'a Language, name: Option<&'a str> }
    pub struct ReplyHadNoCall = "prompts/notes#no_call" { stop: Stop, agent: Agent, reviews: bool, plans: bool }
    pub struct WorkspaceWasRestored = "prompts/notes#restored" { lost_changes: bool }
    pub struct RunWasRetried<'a> = "prompts/notes#retried" { by: &'a str }
    pub struct BaseFails<'a> = "prompts/notes#base_fails" { baseline: Option<BaselineView<'a>>, room: usize }
    pub struct LittleBudgetLeft = "prompts/notes#little_budget_left" { percent: u8 }
    pub struct StopRepeating = "prompts/notes#repeating";
    pub struct FewTurnsLeft = "prompts/notes#last_turns" { left: u32, are_the_last: bool }

    // Compaction and routing.
    pub struct SummaryRequest = "prompts/notes#summarise" { words: usize, kept: usize, has_notes: bool }
    pub struct Digest<'a> = "prompts/notes#digest" {
        develops: bool,
        reminder: Text,
        language: Option<Text>,
        summary: Option<&'a Text>,
        calls: Vec<String>,
        #[serde(rename = "remarks")]
        comments: Text,
        round: Text,
        rejection: Option<&'a Rejection>,
        room: usize,
    }
    pub struct RouterSystem = "prompts/router#system" { agent: Agent, tools: Vec<(String, String)> }
    pub struct RouterTask<'a> = "prompts/router#task" { title: &'a str, calls: Vec<String>, last: Option<&'a Text> }
}
