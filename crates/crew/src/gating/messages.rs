//! What the gates say, to people and to agents.

use forgecrew_domain::action::Exit;
use forgecrew_domain::branches::Route;
use forgecrew_domain::check::{CheckState, Level};
use forgecrew_domain::checkout::Unavailable;
use forgecrew_domain::gate::proof::Proof;
use forgecrew_domain::gate::trial::TrialObstacle;
use forgecrew_domain::gate::{Evidence, Finding, Gate, GateKind, ScanFault};
use forgecrew_domain::ids::CommitId;
use forgecrew_domain::plan::CriterionState;
use forgecrew_domain::settings::Settings;
use forgecrew_domain::test_report::LostTest;
use forgecrew_domain::test_report::{SuiteRun, TestRun};
use forgecrew_domain::text::Text;
use forgecrew_domain::toolchains::Remedy;

use super::Panel;
use super::checks::CheckStatus;
use crate::agent::context::PromptFacts;
use crate::run::Denial;
use crate::run::view::RunView;

crate::messages! {
    // Why a gate did not run.
    pub struct NoFilesForTheGate<'a> = "gates#no_files" { gate: &'a Gate }
    pub struct OnlyAMerge = "gates#queued";
    pub struct ObjectionStands = "gates#objection_stands";
    pub struct NoBehaviourToProve = "gates#no_behaviour";
    pub struct FilesOfThePlan = "gates#as_given";
    pub struct JudgedOneByOne = "gates#one_by_one" { commits: usize, with_new_code: usize, warning: Option<String> }
    pub struct NoCriteria = "gates#no_criteria";
    pub struct CriteriaThatHold = "gates#criteria" { holding: usize, all: usize }
    pub struct CriterionDoesNotHold<'a> = "gates#criterion" { id: &'a str, state: CriterionState = CriterionState::Unproved }
    pub struct TesterChangedTheProduct<'a> = "gates#not_only_tests" { paths: Vec<&'a str> }
    pub struct NobodyAsked = "gates#unasked";
    pub struct Skipped = "gates#skipped";
    pub struct NoModel = "gates#no_model";
    pub struct NoTestCommand = "gates#no_test_command" { local: bool }
    pub struct NeedsPassingTests = "gates#needs_tests";
    pub struct NeedsDependencies = "gates#needs_dependencies";
    pub struct InstallFailed = "gates#install_failed" { exit: Exit }
    pub struct NewDependencies = "gates#new_dependencies" { paths: Vec<String> }

    // The gate `branch`.
    pub struct RightBranch<'a> = "gates#right_branch" { route: Route, target: &'a str }
    pub struct WrongBranch<'a> = "gates#wrong_branch" { target: &'a str, default: &'a str }

    // Scans and commands.
    pub struct ScanFacts<'a> { gate: &'a Gate, found: usize, allowed: usize, inherited: usize, commits: usize, is_cut: bool }
    pub struct ScanIsClean<'a> = "gates#clean" (ScanFacts<'a>);
    pub struct ScanFound<'a> = "gates#found" (ScanFacts<'a>);
    pub struct CommandFailed<'a> = "gates#command_failed" { gate: &'a Gate, code: i32 }
    pub struct ScannerNotInstalled<'a> = "gates#not_installed" { gate: &'a Gate }
    pub struct ScannerMissing<'a> = "gates#missing" { gate: &'a Gate, settings: &'a Settings }
    pub struct ScannerCrashed<'a> = "gates#crashed" { gate: &'a Gate, fault: &'a ScanFault, settings: &'a Settings }
    pub struct ReportMalformed<'a> = "gates#malformed" {
        gate: &'a Gate,
        fault: &'a ScanFault = crate::render::samples::leaked(ScanFault::Malformed("no SARIF".into())),
    }
    pub struct TooManyFiles<'a> = "gates#too_many_files" { gate: &'a Gate, fault: &'a ScanFault = &ScanFault::TooManyFiles(2) }
    pub struct GateDenied<'a> = "gates#denied" {
        gate: &'a Gate,
        fault: &'a ScanFault = crate::render::samples::leaked(ScanFault::Denied("No.".into())),
    }
    pub struct WhoDenied<'a> = "gates#denial" (&'a Denial);

    // The gate `tests`.
    pub struct TestFacts<'a> {
        command: Option<String>,
        /// The suite that is to blame.
        suite: Option<&'a SuiteRun>,
        tests: &'a TestRun,
        exit: Exit,
        settings: &'a Settings,
        base_failed: bool,
        /// A runner's report could not be read.
        is_unread: bool,
        /// How many tests fail on the base too.
        inherited: usize,
        may_have_further_steps: bool,
        /// The projects whose suites the change did not call for.
        untouched: Vec<&'a String>,
        /// The changed files that no suite is for.
        untested: Vec<&'a str>,
        remedy: Option<Remedy>,
        missing_files: Option<&'a Unavailable>,
        accepted_by: Option<&'a str>,
        is_automatic: bool,
    }
    pub struct TestsPassed<'a> = "gates#tests_passed" (TestFacts<'a>);
    pub struct PartlyUntested<'a> = "gates#partly_untested" (TestFacts<'a>);
    pub struct BreakingGoesUnnoticed<'a> = "gates#unnoticed" { command: String, paths: &'a [String] }
    pub struct ProjectsPassed<'a> = "gates#projects_passed" (TestFacts<'a>);
    pub struct TestsFlaky<'a> = "gates#tests_flaky" (TestFacts<'a>);
    pub struct NoNewFailures<'a> = "gates#no_new_failures" (TestFacts<'a>);
    pub struct TestsFailed<'a> = "gates#tests_failed" (TestFacts<'a>);
    pub struct TestsMissing<'a> = "gates#tests_missing" (TestFacts<'a>);
    pub struct BasesWayFails<'a> = "gates#bases_way_fails" (TestFacts<'a>);
    pub struct IncompleteCheckout<'a> = "gates#incomplete_checkout" (TestFacts<'a>);
    pub struct NoTestsRan<'a> = "gates#no_tests" (TestFacts<'a>);
    pub struct NoTestReport<'a> = "gates#no_report" (TestFacts<'a>);
    pub struct BuildFailed<'a> = "gates#build_failed" (TestFacts<'a>);
    pub struct NoTestRunner<'a> = "gates#no_runner" (TestFacts<'a>);
    pub struct FlakyTest<'a> = "gates#flaky_test" { name: &'a str }
    pub struct TestWasLost<'a> = "gates#lost_test" (&'a LostTest);
    pub struct InheritedFailure<'a> = "gates#inherited_failure" { name: &'a str }
    pub struct SilentRunner = "gates#silent_runner";
    pub struct SteersTests = "gates#steers_tests" { passed: bool }
    pub struct IgnoredFile = "gates#ignored_file";
    pub struct UntestedProject = "gates#untested_project";

    // The gate `proof`.
    pub struct Proved<'a> = "gates#proved" { proof: &'a Proof<'a> }
    pub struct Mended<'a> = "gates#mended" { proof: &'a Proof<'a> }
    pub struct NewCode<'a> = "gates#new_code" { proof: &'a Proof<'a> }
    pub struct UnsteadyProof<'a> = "gates#unsteady" { proof: &'a Proof<'a> }
    pub struct ProofNotTried<'a> = "gates#not_tried" { proof: &'a Proof<'a> }
    pub struct WeakProof = "gates#weak" { obstacle: Option<TrialObstacle>, exit: Option<Exit> }
    pub struct VacuousProof = "gates#vacuous";
    pub struct Untested = "gates#untested";
    pub struct NewTestsInNoTestFile = "gates#new_tests_in_no_test_file";
    pub struct OnlyTests = "gates#only_tests";
    pub struct OnlyData = "gates#only_data";
    pub struct OnlyComments = "gates#only_comments";
    pub struct OnlyDocuments = "gates#only_documents";
    pub struct ProofExcused<'a> = "gates#excused" { summary: &'a str, excuse: &'a str }
    pub struct IdleTest<'a> = "gates#idle_test" { name: &'a str }

    // The gate `review`.
    pub struct ReviewApproved<'a> = "gates#approved" { panel: &'a Panel }
    pub struct ChangesRequested<'a> = "gates#changes_requested" { panel: &'a Panel }
    pub struct ChangeIsSmall = "gates#dispensed_small";
    pub struct NoConcern = "gates#dispensed_no_concern";

    // Checks, and comments on lines.
    pub struct CheckFacts<'a> {
        #[serde(flatten)]
        run: RunView<'a>,
        check: CheckStatus<'a>,
        state: CheckState,
    }
    pub struct CheckSummary<'a> = "gates#check" (&'a CheckFacts<'a>);
    pub struct CheckDetails<'a> = "comments/check" (&'a CheckFacts<'a>);
    pub struct IndependentApproval<'a> = "gates#approval" { approver: Option<&'a str> }
    pub struct AccountOfEvidence<'a> = "gates#account" (&'a Evidence);
    pub struct GateOfAFinding<'a> { gate: &'a str, kind: GateKind }
    pub struct FindingOnALine<'a> = "gates#remark" { evidence: GateOfAFinding<'a>, finding: &'a Finding }
    pub struct CommentOnALine<'a> = "comments/parts#line" { gate: &'a str, level: Level, text: Text, is_a_reviewers: bool, suggestion: Option<&'a Text> }
    pub struct FindingWasMended<'a> = "comments/parts#mended" { commit: &'a CommitId }
    pub struct LineCommentsIntroduction<'a> = "comments/parts#lines" { commit: &'a CommitId }

    // For agents.
    pub struct ReviewerSystem<'a> = "prompts/reviewer#system" (&'a PromptFacts<'a>);
    pub struct ReviewerTask<'a> = "prompts/reviewer#task" (&'a PromptFacts<'a>);
    pub struct AuditorSystem<'a> = "prompts/auditor#system" (&'a PromptFacts<'a>);
    pub struct AuditorTask<'a> = "prompts/auditor#task" (&'a PromptFacts<'a>);
    pub struct QaLeadSystem<'a> = "prompts/qa_lead#system" (&'a PromptFacts<'a>);
    pub struct QaLeadTask<'a> = "prompts/qa_lead#task" (&'a PromptFacts<'a>);
    pub struct ReviewersReports<'a> = "prompts/notes#reports" { panel: &'a Panel, room: usize }
    pub struct ReadTheReportsFirst = "prompts/notes#reports_first";
    pub struct DelegatedAlready = "prompts/notes#delegated_already";
    pub struct InstallDenied<'a> = "prompts/notes#not_installed" (&'a Denial);
    pub struct TestsNotAccepted<'a> = "prompts/notes#tests_not_accepted" (&'a Denial);
}
