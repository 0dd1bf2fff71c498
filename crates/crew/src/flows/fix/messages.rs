//! What a fix says, to people and to its developer.

use std::collections::BTreeSet;

use forgecrew_domain::action::CommandOutcome;
use forgecrew_domain::event::Rejection;
use forgecrew_domain::follow::{FollowUpReason, Round};
use forgecrew_domain::gate::Evidence;
use forgecrew_domain::ids::CommitId;
use forgecrew_domain::projects::Formatted;
use forgecrew_domain::settings::Settings;
use forgecrew_domain::test_report::SuiteRun;
use forgecrew_domain::text::Text;
use forgecrew_domain::toolchains::Remedy;

use crate::agent::context::PromptFacts;
use crate::run::Denial;

crate::messages! {
    // Why the run ends.
    pub struct NoTestRunner<'a> = "reasons#no_runner" { suite: Option<&'a SuiteRun>, settings: &'a Settings, outcome: &'a CommandOutcome, remedy: Option<Remedy> }
    pub struct GateCouldNotRun<'a> = "reasons#gate_error" (&'a Evidence);
    pub struct OutOfCorrections<'a> = "reasons#corrections" { count: usize, rejection: &'a Rejection }
    pub struct OutOfRounds<'a> = "reasons#rounds" {
        #[serde(rename = "wish")]
        reason: &'a FollowUpReason,
        cap: u32,
    }
    pub struct HoldsADroppedCommit<'a> = "reasons#dropped_commit" { target: &'a str, commit: &'a CommitId }
    pub struct HasSecrets = "reasons#has_secrets" { account: Text }

    // For commits, cards and the pull request.
    pub struct PullDescription<'a> = "comments/pull" (crate::run::view::RunView<'a>);
    pub struct CommitMessage = "gates#commit" { title: String, summary: String }
    pub struct FormatterFailed<'a> = "gates#format_failed" { command: &'a str, outcome: Option<&'a CommandOutcome> }
    pub struct Unfinished<'a> = "reasons#unfinished" { reason: &'a str }
    pub struct RoundTitle<'a> = "titles#round" (&'a Round);
    pub struct TitleOfNewDocuments = "titles#new_documents";
    pub struct TitleOfRequestedChanges = "titles#requested_changes";
    pub struct SummaryWithTriedCommands<'a> = "gates#trials" { summary: String, tried: &'a [String] }
    pub struct NoChange = "gates#no_change";
    pub struct MergedWithNoConflict = "gates#merged_with_no_conflict";
    pub struct ConflictMarkersLeft<'a> = "gates#markers" { paths: Vec<&'a str> }
    pub struct RepliesKeptBack = "comments/follow#replies_kept_back";
    pub struct ReplyOnALine<'a> = "comments/follow#reply" { text: &'a str, commit: Option<&'a CommitId> }
    pub struct ChecksFailOnTheBaseToo<'a> = "comments/follow#inherited" {
        names: &'a [Text],
        commit: &'a CommitId,
        base: Option<&'a str>,
        is_draft: bool,
    }
    pub struct MergedBeforeItWasDone<'a> = "comments/follow#merged_before_it_was_done" {
        words: Vec<&'a Text>,
        unread_from: BTreeSet<&'a str> = BTreeSet::from(["maintainer"]),
        pull: &'a str,
    }
    pub struct StopCameTooLate<'a> = "comments/follow#stop_came_too_late" { by: &'a str, pull: &'a str }
    pub struct NotMended = "comments/follow#not_mended" {
        #[serde(rename = "wish")]
        reason: FollowUpReason,
    }

    // For the developer.
    pub struct DeveloperSystem<'a> = "prompts/developer#system" (&'a PromptFacts<'a>);
    pub struct DeveloperTask<'a> = "prompts/developer#task" (&'a PromptFacts<'a>);
    pub struct InfraEngineerSystem<'a> = "prompts/infra_engineer#system" (&'a PromptFacts<'a>);
    pub struct InfraEngineerTask<'a> = "prompts/infra_engineer#task" (&'a PromptFacts<'a>);
    pub struct AcceptanceTesterSystem<'a> = "prompts/acceptance_tester#system" (&'a PromptFacts<'a>);
    pub struct AcceptanceTesterTask<'a> = "prompts/acceptance_tester#task" (&'a PromptFacts<'a>);
    pub struct WalkIsIncomplete<'a> = "prompts/acceptance_tester#incomplete" { problems: &'a [String] }
    pub struct RoundBriefing<'a> = "prompts/round#brief" { round: &'a Round, pull: &'a str, is_developer: bool, room: usize }
    pub struct CallWasLeftOpen<'a> = "prompts/round#left_open" { name: &'a str }
    pub struct WorkRejected<'a> = "prompts/notes#rejected" {
        rejection: &'a Rejection,
        evidence: Option<&'a Evidence>,
        base_failed: bool,
        formatted: Option<&'a Formatted>,
        room: usize,
        /// The corrections that it may still make. `None` if the run ends.
        left: Option<usize>,
    }
    pub struct SentBack<'a> = "prompts/notes#sent_back" (&'a Denial);
    pub struct WorkIsUnsaved<'a> = "prompts/notes#unsaved" { reason: &'a str }
    pub struct CommandsNotTried<'a> = "prompts/notes#not_tried" { commands: Vec<&'a String> }
    pub struct RepliesMissing = "prompts/notes#no_replies" { missing: Vec<usize> }
    pub struct CarriedWithConflicts<'a> = "prompts/notes#carried" { conflicts: &'a [String] }
    pub struct IgnoredFiles<'a> = "prompts/notes#ignored_files" { paths: &'a [String] }
    pub struct ReadTheCommentsFirst = "prompts/notes#unread_remarks";
    pub struct TooLateToConclude = "prompts/notes#too_late_to_conclude";
}
