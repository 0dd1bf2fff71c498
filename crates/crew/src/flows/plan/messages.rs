//! What a plan says, to people and to its agents.

use forgecrew_domain::plan::{ArtifactKind, Criterion, Edit, PlanDecision, PlannedTask, PlannerMessage, Prototype};
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::UserComment;
use forgecrew_domain::text::Text;

use super::amendments::Amendment;
use super::near_duplicates::NearDuplicate;
use super::view::{DraftStory, JobView, PlanView};
use super::{Handoff, PendingArtifact, PlannerQuestion};
use crate::agent::context::PromptFacts;

crate::messages! {
    // In the plan's thread.
    pub struct Overview<'a> = "comments/plan#status" (&'a PlanView<'a>);
    pub struct CardComment<'a> = "comments/plan#card" (&'a PlanView<'a>);
    pub struct EndingComment<'a> = "comments/plan#ending" (&'a PlanView<'a>);
    pub struct ArchitectureComment<'a> = "comments/plan#architecture" (&'a PlanView<'a>);
    pub struct ElectionComment<'a> = "comments/plan#election" (&'a PlanView<'a>);
    pub struct ThreatsComment<'a> = "comments/plan#threats" (&'a PlanView<'a>);
    pub struct RfcsComment<'a> = "comments/plan#rfcs" (&'a PlanView<'a>);
    pub struct AttachedPage { page: Text }
    pub struct PrototypeComment<'a> = "comments/plan#prototype" {
        prototype: &'a Prototype,
        #[serde(rename = "it")]
        attached: AttachedPage,
    }
    pub struct Words<'a> { agent: Agent, text: &'a str }
    pub struct PlannerSaid<'a> = "comments/plan#said" {
        #[serde(rename = "it")]
        said: Words<'a>,
    }
    pub struct PlannerAsks<'a> = "comments/plan#question" {
        #[serde(rename = "it")]
        question: &'a PlannerQuestion,
    }
    pub struct RefusedMessage<'a> {
        #[serde(rename = "letter")]
        message: &'a PlannerMessage,
        most: usize,
    }
    pub struct TooManyMessages<'a> = "comments/plan#too_many_letters" {
        #[serde(rename = "it")]
        refused: RefusedMessage<'a>,
    }
    pub struct GaveNoAnswer = "reasons#gave_no_answer" { why: Text }
    pub struct Undelivered<'a> = "reasons#undelivered" {
        why: Text,
        agent: Agent,
        #[serde(rename = "duty")]
        pending: PendingArtifact,
        refusal: Option<&'a Text>,
    }
    pub struct NotIntegrated<'a> = "reasons#not_integrated" { trunk: &'a str, branch: &'a str, paths: &'a [String] }
    pub struct JobsBlocked<'a> = "reasons#jobs_blocked" { jobs: Vec<JobView<'a>> }

    // In the backlog's issues.
    pub struct JobTitle<'a> = "titles#job" { job: &'a str, scaffolds: bool, is_a_further_walk: bool }
    pub struct RepairTitle<'a> = "titles#repair" { story: &'a str }
    pub struct RepairDetail<'a> = "titles#repair_detail" { criteria: Vec<&'a Criterion> }
    pub struct UsualInfrastructure = "titles#usual_infrastructure";
    pub struct BacklogIssue<'a> = "comments/backlog" {
        #[serde(flatten)]
        plan: PlanView<'a>,
        item: &'a str = "T1",
        task: Option<&'a PlannedTask>,
        /// The jobs of an epic.
        parts: &'a [String],
    }
    pub struct IssueCorrected = "comments/plan#corrected" {
        #[serde(rename = "it")]
        version: Edit,
    }

    // The documents.
    pub struct BriefDocument<'a> = "comments/documents#brief" (&'a PlanView<'a>);
    pub struct RulesDocument<'a> = "comments/documents#rules" (&'a PlanView<'a>);
    pub struct ArchitectureDocument<'a> = "comments/documents#architecture" (&'a PlanView<'a>);
    pub struct DecisionsDocument<'a> = "comments/documents#decisions" (&'a PlanView<'a>);
    pub struct ThreatsDocument<'a> = "comments/documents#threats" (&'a PlanView<'a>);
    /// Its commands and its image are quoted as TOML.
    pub struct SettingsWithTooling<'a> = "init#tooling" {
        /// The repository's settings as they are, and the keys that those have.
        old: &'a str,
        has: Vec<String>,
        test: String,
        setup: Vec<String>,
        image: Option<String>,
        tooling: &'a forgecrew_domain::plan::Tooling,
        has_egress: bool,
    }
    pub struct PrototypePage<'a> = "pages/prototype" { prototype: &'a Prototype }

    // For the planners.
    pub struct PlannerSystem<'a> = "prompts/planner#system" (&'a PromptFacts<'a>);
    pub struct PlannerTask<'a> = "prompts/planner#task" (&'a PromptFacts<'a>);
    pub struct ShownArtifact { name: ArtifactKind, version: u32, json: String }
    pub struct ChangedIssue<'a> { id: &'a str, edit: Option<&'a Edit>, is_closed: bool }
    pub struct InheritedProduct { json: String, is_built: bool, first_rule: u32 }
    pub struct Briefing<'a> = "prompts/plan#briefing" {
        agent: Agent,
        /// The tool that files its artifact.
        tool: Option<&'a str>,
        is_woken: bool,
        offer: Option<&'a Handoff>,
        product: Option<InheritedProduct>,
        /// The repository's, once the plan has begun to change them.
        files: Option<&'a Text>,
        has_a_change_been_refused: bool,
        /// What people have written to bring a change about.
        earlier_words: &'a [UserComment],
        amendment: Option<Amendment<'a>>,
        artifacts: Vec<ShownArtifact>,
        issues: Vec<ChangedIssue<'a>>,
        decisions: &'a [PlanDecision],
        jobs: Vec<JobView<'a>>,
        #[serde(rename = "letters")]
        messages: Vec<&'a UserComment>,
        /// The messages answer its question.
        is_answer: bool,
        #[serde(rename = "duty")]
        pending: Option<PendingArtifact>,
        room: usize,
    }
    pub struct Reminder<'a> = "prompts/plan#reminder" {
        tool: Option<&'a str>,
        #[serde(rename = "duty")]
        pending: Option<PendingArtifact>,
        decisions: &'a [PlanDecision],
    }
    pub struct Filed<'a> = "prompts/plan#filed" {
        tool: Option<&'a str>,
        #[serde(rename = "duty")]
        pending: Option<PendingArtifact>,
        drafts: Vec<DraftStory<'a>>,
        #[serde(rename = "twins")]
        near_duplicates: Vec<NearDuplicate>,
        owes_reply: bool,
    }
    pub struct ArtifactRead = "prompts/plan#artifact" {
        #[serde(rename = "it")]
        artifact: Option<ShownArtifact>,
        room: usize,
    }
    pub struct CallRefused<'a> = "prompts/plan#refused" { problems: &'a [String], more: usize }
    pub struct TasksWereCorrected = "prompts/plan#tasks_corrected";
    pub struct Replied = "prompts/plan#replied";
    pub struct StillWaiting = "prompts/plan#still_waiting";
    pub struct Asked = "prompts/plan#asked" { waits: bool }
    pub struct HandedOver = "prompts/plan#handed_over" { to: Agent }
    pub struct NoSuchColleague<'a> = "prompts/plan#no_such_colleague" { choices: &'a [Agent], area: Option<&'a str> }

    // For the developers of its jobs.
    pub struct JobDescription<'a> = "prompts/plan#job" { job: &'a str, task: Option<&'a PlannedTask> }
    pub struct AssignmentBriefing<'a> = "prompts/plan#assignment" {
        #[serde(flatten)]
        plan: PlanView<'a>,
        job: &'a str = "T1",
        task: Option<&'a PlannedTask>,
        owns_its_story: bool,
        /// Its story's rules as they read when the code was last built for them, if they have changed since.
        outdated_rules: Vec<&'a forgecrew_domain::plan::Rule> = Vec::new(),
        /// What a person has made of its story's issue.
        edit: Option<&'a Edit>,
        edited_stories: Vec<(&'a String, &'a Edit)>,
        room: usize,
    }
}
