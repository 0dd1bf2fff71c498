//! The replies to commands. Each `pull` is what the forge calls a pull request.

use forgecrew_domain::agent_models::ModelChoice;
use forgecrew_domain::budget::{BudgetUsage, Scope};
#[cfg(any(test, feature = "testing"))]
use forgecrew_domain::command::COMMANDS;
use forgecrew_domain::command::CommandSpec;
use forgecrew_domain::environment::Mode;
use forgecrew_domain::event::SavedRule;
use forgecrew_domain::follow::{Anchor, Openness};
use forgecrew_domain::ids::{CommitId, RunId};
use forgecrew_domain::knowledge::{Node, Passage};
use forgecrew_domain::language::Language;
use forgecrew_domain::learning::{Hypothesis, Lesson};
use forgecrew_domain::ledger::Sum;
use forgecrew_domain::listening::{EditedText, RequestedWork};
use forgecrew_domain::money::{Micros, Price};
use forgecrew_domain::people::Role;
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::RunStatus;

use crate::flows::fix::inbox::Reception;

crate::messages! {
    // To any command.
    pub struct Help<'a> = "comments/replies#help" { first: Vec<&'a CommandSpec> = vec![&COMMANDS[0]], others: Vec<&'a CommandSpec> = Vec::from_iter(COMMANDS), pull: &'a str }
    pub struct UnknownCommand<'a> = "comments/replies#unknown" { word: &'a str, suggestion: Option<&'a str> }
    pub struct Malformed<'a> = "comments/replies#malformed" { usage: &'a str }
    pub struct NotAllowed = "comments/replies#not_allowed" { needed: Role }
    pub struct RoleUnseen = "comments/replies#role_unseen";
    pub struct Edited = "comments/replies#edited";
    pub struct Trouble = "comments/replies#trouble" { message: String }
    pub struct OnlyTheFirstCommand = "comments/replies#only_the_first";

    // To plain words.
    pub struct WordsAreKept = "comments/replies#words_are_kept";
    pub struct Understood<'a> = "comments/replies#understood" { work: RequestedWork, meaning: Option<&'a str> }
    /// For the agent that does the work.
    pub struct WordsAsUnderstood<'a> = "prompts/listener#passed_on" { words: &'a str, meaning: Option<&'a str> }
    pub struct WordsOfAnEdit<'a> = "prompts/listener#edited" { words: &'a str, edited: EditedText = EditedText::Comment }
    pub struct WordsFromALine<'a> = "prompts/listener#from_a_line" { anchor: Anchor = Anchor { path: "add.py".into(), line: Some(2), id: String::new(), is_old: false }, words: &'a str }
    pub struct TooLongToReadWhole = "comments/replies#comment_is_cut" { kilobytes: usize, most_kilobytes: usize }
    pub struct CardWasTakenBack = "comments/replies#card_was_taken_back";
    pub struct StillReading<'a> = "comments/replies#still_reading" { writer: &'a str }
    pub struct ApprovedBeforeTheAnswer<'a> = "comments/replies#approved_before_the_answer" { writer: &'a str }
    pub struct NotForOutsiders = "comments/replies#not_for_outsiders";
    pub struct TooManyMessages = "comments/replies#too_many_messages" { limit: usize }

    // About runs.
    pub struct NoRun = "comments/replies#no_run";
    pub struct Busy = "comments/replies#busy" { passed_on: bool }
    pub struct RequestReceived = "comments/follow#received" {
        reception: Reception,
        /// The pull request in which the work goes on, if that is another thread.
        elsewhere: Option<u64>,
        pull_sign: char,
    }
    pub struct HasAPullRequest = "comments/follow#has_a_pull_request" { number: u64, pull_sign: char }
    pub struct MergeItThere = "comments/upkeep#merge_it_there" { numbers: Vec<u64>, pull_sign: char }
    pub struct NothingToUpdate<'a> = "comments/follow#nothing_to_update" { is_up_to_date: bool, pull: &'a str }
    pub struct AutopilotSet = "comments/replies#autopilot" { is_on: bool, has_a_card: bool }
    pub struct NoRunForAutopilot = "comments/replies#no_run_for_autopilot";
    pub struct BaseIsForANewFix = "comments/replies#base_is_for_a_new_fix";
    pub struct NoSuchBase<'a> = "comments/replies#no_such_base" { branch: &'a str }
    pub struct NothingToRetry = "comments/replies#nothing_to_retry";
    pub struct TooManyRuns = "comments/replies#too_many_runs" { limit: u32 }
    pub struct StoppedElsewhere = "comments/replies#stopped_elsewhere" { number: u64, pull_sign: char }
    pub struct WordsOnTheBacklog<'a> = "prompts/plan#on_the_backlog" { item: &'a str, words: &'a str }
    pub struct PassedToTheProductOwner = "comments/replies#passed_to_the_product_owner" { number: u64 }
    pub struct NothingToStop = "comments/replies#nothing_to_stop";
    pub struct Closed = "comments/replies#closed" { is_merged: bool }
    pub struct ReviewOnAnIssue<'a> = "comments/replies#review_on_an_issue" { pull: &'a str }
    pub struct NotTheHead<'a> = "comments/replies#not_the_head" { commit: &'a CommitId, pull: &'a str }
    pub struct NothingToPublish = "comments/follow#nothing_to_publish";
    pub struct Rearmed = "comments/follow#rearmed" { was_paused: bool }
    pub struct HoldStays<'a> = "comments/follow#hold_stays" { by: &'a str }

    // About plans.
    pub struct PlanOnAPullRequest<'a> = "comments/plan#on_a_pull" { pull: &'a str }
    pub struct PlanOnAConfidentialIssue = "comments/plan#confidential";
    pub struct NoPlan = "comments/plan#no_plan";
    pub struct NoSuchPlanner<'a> = "comments/plan#no_such_agent" { names: Vec<&'a str> }
    pub struct PartOfAPlan<'a> = "comments/plan#in_a_plan" { number: u64, status: Option<RunStatus>, pull: &'a str }

    // About saved rules.
    pub struct SavedRules = "comments/replies#rules" { rules: Vec<SavedRule> }
    pub struct RuleRevoked<'a> = "comments/replies#revoked" { rule: &'a str }
    pub struct NoSuchRule<'a> = "comments/replies#no_such_rule" { rule: &'a str }

    // About languages.
    pub struct LanguagesInUse<'a> = "comments/replies#language" {
        tag: &'a Language,
        thread: Option<&'a Language>,
        own: Option<&'a Language>,
        repository: Option<&'a Language>,
        has_no_catalog: bool,
    }
    pub struct LanguageOffer<'a> = "comments/replies#language_offer" { tag: &'a Language, name: Option<&'a str>, login: &'a str }

    // About budgets.
    pub struct SpendOfAPerson { person: String, today: Sum, month: Sum }
    pub struct Budgets = "comments/spend#budgets" {
        #[serde(rename = "standings")]
        usage: Vec<BudgetUsage>,
        yours: Option<SpendOfAPerson>,
        /// A task's budget, where the thread has no run.
        usual: Option<Micros>,
    }
    pub struct SpendByPerson = "comments/spend#people" { people: Vec<SpendOfAPerson> }
    pub struct BudgetSet<'a> = "comments/spend#set" { scope: &'a Scope, amount: Micros, resumed: usize }
    pub struct AboveTheMaximum<'a> = "comments/spend#above_the_maximum" { scope: &'a Scope, most: Micros }
    pub struct BudgetIsTheOperators = "comments/spend#the_operators";
    pub struct NoRunForABudget = "comments/spend#no_run";
    pub struct OnlyALowerBudget = "comments/spend#only_lower" { usual: Micros }
    pub struct BadOption = "comments/spend#bad_option";

    // About models.
    #[derive(PartialEq)]
    pub struct ModelOfAgents<'a> {
        #[serde(rename = "winner")]
        choice: ModelChoice<'a>,
        area: Option<&'a str>,
        model: Option<String>,
        price: Option<Price>,
    }
    pub struct EnabledModel<'a> { model: &'a str, note: Option<&'a str> }
    pub struct ModelsInUse<'a> = "comments/spend#models" {
        groups: Vec<(ModelOfAgents<'a>, Vec<Agent>)>,
        enabled: Vec<EnabledModel<'a>>,
        more: usize,
        fallback: Option<&'a str>,
        #[serde(rename = "fallen")]
        models_down: Option<&'a [String]>,
    }
    pub struct ModelChosen<'a> = "comments/spend#model_chosen" { model: &'a str, status: RunStatus }
    pub struct ModelRefused = "comments/spend#model_refused" { why: String }
    pub struct NoRunForAModel<'a> = "comments/spend#no_run_for_a_model" { model: &'a str }

    // About the environment and runners.
    pub struct NoSuchMode<'a> = "comments/environment#no_such_mode" { mode: &'a str, lacks: Option<&'a str>, modes: &'a [Mode] }
    pub struct SameMode = "comments/environment#same_mode" { mode: Mode }
    pub struct AgentAtWork<'a> = "comments/environment#at_work" { run: &'a RunId }
    pub struct NoRunners = "comments/environment#no_runners";
    pub struct CodeOfAnotherRepository<'a> = "comments/environment#for_another" { repo: &'a str }
    pub struct NoSuchCode = "comments/environment#no_such_code";

    // About search.
    pub struct ShownHit<'a> {
        #[serde(flatten)]
        passage: &'a Passage,
        id: String,
        place: String,
        excerpt: String,
    }
    pub struct Hits<'a> = "comments/knowledge#hits" {
        hits: Vec<ShownHit<'a>>,
        /// Why the search went by words alone.
        lexical: Option<&'a str>,
        pull_sign: char,
    }
    pub struct QueryTooLong = "comments/knowledge#long_query" { most: usize }
    pub struct Voted = "comments/knowledge#voted" { hit: String }
    pub struct NoSuchHit = "comments/knowledge#no_such_hit" { hit: String }
    pub struct PullWithReasons { pull: Node, reasons: Vec<Node> }
    pub struct Why = "comments/knowledge#why" { path: String, lineage: Vec<PullWithReasons>, older: usize, pull_sign: char }

    // About learning.
    pub struct NothingFinished = "comments/learning#nothing_finished";
    pub struct RunWasConfidential = "comments/learning#confidential";
    pub struct RetrospectiveUnderWay<'a> = "comments/learning#under_way" { run: &'a RunId }
    pub struct NoSuchHypothesis<'a> = "comments/learning#no_such_hypothesis" { id: &'a str }
    pub struct HypothesisJudged = "comments/learning#judged" {
        #[serde(rename = "it")]
        hypothesis: Hypothesis,
        accepts: bool,
    }
    pub struct Lessons = "comments/learning#lessons" { lessons: Vec<Lesson>, open: Vec<Hypothesis> }
    pub struct AboutTheProfile<'a> = "comments/learning#profile" {
        #[serde(rename = "wish")]
        request: &'a str = "on",
        has: bool,
        minutes: i64,
    }

    // About branches.
    pub struct NotGitflow = "comments/upkeep#not_gitflow";
    pub struct NoSuchStage<'a> = "comments/upkeep#no_such_stage" { stages: &'a [&'a str] }
    pub struct HotfixOnAPullRequest<'a> = "comments/upkeep#hotfix_on_a_pull" { pull: &'a str }
    pub struct PromotionWasSquashed<'a> = "comments/upkeep#squashed" { source: Option<&'a str>, target: &'a str, pull: &'a str }
    pub struct NothingToSetUp = "comments/upkeep#nothing_to_adopt";
    pub struct CannotSetUp = "comments/upkeep#cannot_adopt" { message: String }
}

impl Closed {
    pub fn as_it_is(state: Openness) -> Self {
        Self { is_merged: state == Openness::Merged }
    }
}
