//! What a chore says of itself. Each `pull` is what the forge calls a pull request.

use forgecrew_domain::branches::BranchPolicy;
use forgecrew_domain::chore::{Adoption, AdoptionStep, Chore, MergeBlocker};
use forgecrew_domain::ids::CommitId;
use forgecrew_domain::text::Text;

use crate::commands::merging::MergeRefusal;

crate::messages! {
    // Merging.
    pub struct JudgingTheResult<'a> = "comments/upkeep#judging_the_result" { chore: Option<&'a Chore> }
    pub struct ResultFails<'a> = "comments/upkeep#result_fails" { commit: &'a CommitId, target: &'a str, account: Text, output: &'a str }
    pub struct Merged<'a> = "comments/upkeep#merged" { commit: &'a CommitId, target: &'a str, by: &'a str, is_queued: bool, is_still_open: bool }
    pub struct NotMerged<'a> = "comments/upkeep#not_merged" {
        why: MergeRefusal = MergeRefusal::HeadMoved,
        commit: Option<&'a CommitId>,
        target: Option<&'a str>,
        by: &'a str,
        /// The forge's own words.
        message: Option<&'a str>,
        pull: &'a str,
    }
    pub struct MergeObjectedTo<'a> = "comments/upkeep#objected_to" { objector: &'a str }
    pub struct MergeIsBlocked = "comments/upkeep#hindered" {
        #[serde(rename = "hindrances")]
        blockers: Vec<MergeBlocker> = vec![MergeBlocker::Held, MergeBlocker::Stacked { pulls: vec![1], into: "trunk".into() }],
        pull_sign: char,
    }

    // Pull requests between permanent branches.
    pub struct ProposedTo<'a> { target: &'a str, number: Option<u64> }
    pub struct Proposed<'a> = "comments/upkeep#proposed" { source: &'a str, is_promotion: bool, results: Vec<ProposedTo<'a>>, pull_sign: char }
    pub struct ProposalDescription<'a> = "comments/upkeep#proposal" { source: &'a str, target: &'a str, is_promotion: bool, titles: Vec<String>, by: &'a str }

    // Setting a repository up.
    pub struct StepResult<'a> { step: &'a AdoptionStep, number: Option<u64>, refusal: Option<String> }
    pub struct RepositorySetUp<'a> = "comments/upkeep#adopted" { plan: &'a Adoption, results: Vec<StepResult<'a>>, local: bool, pull: &'a str, pull_sign: char }
    pub struct SetUpDescription<'a> = "comments/upkeep#init_pull" { by: &'a str }
    pub struct OtherBranchPolicy = "comments/upkeep#other_policy";
    /// Its commands are quoted as TOML.
    pub struct NewSettings = "init#config" { policy: BranchPolicy = BranchPolicy::Trunk, test: Option<String>, setup: Vec<String>, build: Vec<String>, test_report: Vec<String>, projects: Vec<String> }
    pub struct NewPullTemplate = "init#template";
    pub struct WaitingForChecks<'a> = "comments/upkeep#waiting_for_checks" { chore: Option<&'a Chore> }
}
