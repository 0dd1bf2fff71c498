//! What the setup engineer is told, and what people are told of its search.

use forgecrew_domain::project_commands::CommandTrial;
use forgecrew_domain::settings::Settings;
use forgecrew_domain::suite_needs::SuiteNeed;
use forgecrew_domain::text::Text;

use super::Trouble;
use crate::agent::context::PromptFacts;
use crate::run::Denial;

crate::messages! {
    pub(crate) struct SetupEngineerSystem<'a> = "prompts/setup_engineer#system" (&'a PromptFacts<'a>);
    pub(crate) struct SetupEngineerTask<'a> = "prompts/setup_engineer#task" {
        #[serde(flatten)]
        facts: &'a PromptFacts<'a>,
        trouble: Option<Trouble<'a>> = Some(Trouble::SetupFails { output: "It fails." }),
        hints: Text,
        can_keep: bool,
    }
    pub(crate) struct TrialResult<'a> = "prompts/setup_engineer#trial" { trial: &'a CommandTrial, room: usize }
    pub(crate) struct NoSoundTrial = "prompts/setup_engineer#no_sound_trial";
    pub(crate) struct CommandsSentBack<'a> = "prompts/setup_engineer#sent_back" (&'a Denial);
    pub struct NoFileToBreak<'a> = "prompts/setup_engineer#no_file_to_break" { path: &'a str }
    pub struct UnusableCommands = "prompts/setup_engineer#unusable" { problem: String }
    /// For a developer that had begun with other commands.
    pub(crate) struct CommandsChanged<'a> = "prompts/setup_engineer#commands_changed" { settings: &'a Settings }

    pub(crate) struct NoCommandsFound<'a> = "comments/commands#none_found" { reason: &'a str, need: Option<&'a SuiteNeed>, local: bool }
    pub(crate) struct NothingToFind = "comments/commands#nothing_to_find";
    pub(crate) struct SearchBegan = "comments/commands#search_began";
    pub struct WhatTheSuiteNeeds<'a> = "terminal/run#need" { need: &'a SuiteNeed }
}
