//! What the subcommands print from templates.

use forgecrew_crew::Event;
use forgecrew_crew::flows::plan::view::PlanView;
use forgecrew_crew::run::Card;
use forgecrew_crew::run::view::{Phase, RunView};
use forgecrew_domain::chore::Adoption;
use forgecrew_domain::learning::{Hypothesis, Lesson};
use forgecrew_domain::money::Micros;
use serde_json::Value;

use crate::engine::search::Lexical;
use crate::knowledge::{Lineage, Skipped};

forgecrew_crew::messages! {
    pub struct SpinnerText = "terminal/run#doing" { phase: Phase = Phase::Testing, spent: Micros, budget: Option<Micros> }
    pub struct RunProgress<'a> = "terminal/run#event" {
        event: &'a Event = sample_event(),
        run: Option<RunView<'a>>,
        /// One line for each tool call in a model's reply.
        calls: Vec<String>,
        /// The QA lead speaks again after its reviewers, and gets a second heading.
        is_back: bool,
    }
    pub struct PlanProgress<'a> = "terminal/plan#event" {
        event: &'a Event = forgecrew_crew::render::samples::leaked(forgecrew_crew::event::PlanEvent::Confirmed.into()),
        #[serde(flatten)]
        plan: PlanView<'a>,
    }

    pub struct RunCard<'a> = "terminal/run#card" (RunView<'a>);
    pub struct PlanCard<'a> = "terminal/plan#card" (PlanView<'a>);
    pub struct CardChoices<'a> = "terminal/run#choices" (RunView<'a>);
    pub struct DenialPrompt<'a> = "terminal/run#why_not" (RunView<'a>);
    pub struct CardDiff<'a> = "terminal/run#diff" (RunView<'a>);

    /// This comes last in a message, so that its `card` and `question` replace the view's: a plan shows those of the
    /// child that waits.
    pub struct NextSteps<'a> {
        card: Option<&'a Card>,
        #[serde(rename = "question")]
        has_question: bool,
        /// `forgecrew` with its global options.
        program: String,
        repo: String,
    }
    pub struct RunResult<'a> = "terminal/run#result" {
        #[serde(flatten)]
        run: RunView<'a>,
        #[serde(flatten)]
        next_steps: NextSteps<'a>,
    }
    pub struct PlanResult<'a> = "terminal/plan#result" {
        #[serde(flatten)]
        plan: PlanView<'a>,
        #[serde(flatten)]
        next_steps: NextSteps<'a>,
    }

    pub struct DemoIntroduction<'a> = "terminal/run#demo" { replay: bool, report: &'a str }
    pub struct EventGist<'a> = "terminal/log" {
        event: &'a Value = forgecrew_crew::render::samples::leaked(serde_json::json!(sample_event())),
    }
    pub struct LogsVerified = "terminal/run#verified" { logs: usize, events: i64, faults: usize }
    pub struct SecretErased = "terminal/run#redacted" { texts: usize, logs: Vec<String>, checkpoints: usize }

    pub struct SetUpLink = "terminal/set_up" { link: String, no_model: Option<String> }
    pub struct RepositoryConnected<'a> = "terminal/connect" {
        name: &'a str,
        webhook: Option<&'a str>,
        new_webhook: Option<bool>,
        labels: &'a [&'a str],
        #[serde(rename = "polls")]
        poll_seconds: Option<u64>,
    }
    pub struct InitPlan<'a> = "comments/upkeep#plan" { plan: &'a Adoption, pull: &'a str, local: bool }

    pub struct NewReceiptKey<'a> = "terminal/verify#new_key" { old: Option<&'a str>, folder: String }
    /// The texts in `commits`, `bots`, `range` and `authors` have been made safe for a terminal.
    pub struct VerificationReport = "terminal/verify#report" {
        verified: bool,
        failures: usize,
        commits: Value = Value::Array(Vec::new()),
        bots: Value = Value::Array(Vec::new()),
        bot_unknown: bool,
        has_notes: bool,
        refused_lines: usize,
        range: Option<String>,
        all: bool,
        authors: Vec<String>,
    }

    pub struct SearchNotes<'a> = "terminal/search#notes" {
        #[serde(rename = "hits")]
        has_hits: bool,
        skipped: &'a [Skipped] = &[],
        lexical: Option<&'a Lexical> = Some(&Lexical::NoModel),
    }
    pub struct FileHistory<'a> = "terminal/search#why" { path: &'a str, lineage: &'a [Lineage] = &[], older: usize }
    pub struct LessonList<'a> = "terminal/search#lessons" { lessons: &'a [Lesson], open: &'a [Hypothesis] }
}

#[cfg(any(test, feature = "testing"))]
fn sample_event() -> &'static Event {
    let event = forgecrew_crew::event::LifecycleEvent::Interrupted { crashed: true };
    forgecrew_crew::render::samples::leaked(event.into())
}
