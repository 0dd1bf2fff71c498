//! What the `reflect` and `learn` flows say.

use forgecrew_domain::roles::Agent;

use crate::agent::context::PromptFacts;
use crate::run::view::RunView;

crate::messages! {
    pub(super) struct ProposalCard<'a> = "comments/learning#card" (RunView<'a> = crate::testing::samples::view_of_a_proposal());
    pub(super) struct EndingComment<'a> = "comments/learning#ending" (RunView<'a> = crate::testing::samples::view_of_a_proposal());

    pub struct InstructionTitle<'a> = "titles#instruction" (&'a forgecrew_domain::learning::Proposal);
    pub struct InstructionDescription<'a> = "comments/learning#pull" {
        #[serde(flatten)]
        run: RunView<'a> = crate::testing::samples::view_of_a_proposal(),
        by: &'a str,
    }
    pub struct InstructionOpened<'a> = "comments/learning#opened" { branch: &'a str, number: u64, local: bool, pull_sign: char }

    pub(super) struct PsychologistSystem<'a> = "prompts/psychologist#system" (&'a PromptFacts<'a>);
    pub(super) struct PsychologistTask<'a> = "prompts/psychologist#task" (&'a PromptFacts<'a>);
    pub(super) struct AnamnesisSystem<'a> = "prompts/anamnesis#system" (&'a PromptFacts<'a>);
    pub(super) struct AnamnesisTask<'a> = "prompts/anamnesis#task" (&'a PromptFacts<'a>);

    pub(super) struct Taken = "prompts/learning#taken";
    pub(super) struct BadLength<'a> = "prompts/learning#bad_length" { field: &'a str, most: usize }
    pub(super) struct NoSuchAgent<'a> = "prompts/learning#no_such_agent" { agents: &'a [Agent] }
    pub(super) struct TooManyHypotheses = "prompts/learning#too_many" { most: usize }
    pub(super) struct NoSuchEvent = "prompts/learning#no_such_event" { number: usize, unknown: Vec<i64> }
    pub(super) struct BadObservations = "prompts/learning#bad_clues";
    pub(super) struct BadParallelism = "prompts/learning#bad_parallelism" { had: Option<u32>, most: u32 }
    pub(super) struct ProposedBefore = "prompts/learning#repeated";
    pub(super) struct ParallelismInstruction = "prompts/learning#parallelism" { developers: u32 }
}
