//! What the status pages show. The API gives the same structs as JSON, and `docs/openapi.json` describes them.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use crate::engine::sandboxes::environments::ObservedEnvironment;
use forgecrew_crew::run::view::Phase;
use forgecrew_domain::environment::{EnvironmentPhase, Mode, Network};
use forgecrew_domain::ids::RunId;
use forgecrew_domain::money::Micros;
use forgecrew_domain::run::{RunKind, RunStatus, Wait};
use forgecrew_domain::text::Text;

forgecrew_crew::messages! {
    pub struct Frame<'a> = "pages/status" { page: &'a str, title: &'a str, viewer: Option<SignedIn<'a>>, main: Text }
    pub struct SignedIn<'a> { login: &'a str }

    pub struct SignInPage<'a> = "pages/status#sign_in" {
        forges: Vec<&'a str>,
        has_token: bool,
        next: &'a str,
        problem: Option<&'a str>,
    }
    pub struct NotFoundPage = "pages/status#not_found" {}
    pub struct FailurePage = "pages/status#failed" {}

    #[derive(Deserialize)]
    pub struct PageQuery {
        status: Option<RunStatus>,
        kind: Option<RunKind> = Some(RunKind::Plan),
        /// Lists only this plan and its children.
        plan: Option<String>,
        repository: Option<String>,
        /// Lists only runs that are older than this one.
        before: Option<String>,
        /// Starts the timeline after the event with this number.
        after: Option<u32>,
        /// The repository whose environment is to be observed.
        check: Option<String>,
    }

    /// A link to a repository, or to one of its threads.
    pub struct RepositoryLink { id: String, name: String, thread: Option<u64>, url: Option<String> }

    pub struct WaitingPage = "pages/status#waiting" { runs: Vec<WaitingRow>, next: Option<RunId> }
    pub struct WaitingRow {
        #[serde(flatten)]
        row: RunRow,
        /// What the card or the question is about.
        asks: Option<Text>,
        waited_seconds: i64,
    }
    pub struct RunsPage<'a> = "pages/status#runs" {
        #[serde(flatten)]
        list: &'a RunList,
        #[serde(rename = "wishes")]
        query: &'a PageQuery,
    }
    pub struct RunList {
        runs: Vec<RunRow>,
        /// The `before` of the next page.
        next: Option<RunId>,
    }
    pub struct RunRow {
        run: RunId,
        kind: RunKind = RunKind::Fix,
        status: RunStatus,
        title: String,
        repository: RepositoryLink,
        requester: String,
        started: Timestamp = Timestamp::UNIX_EPOCH,
        cost_micros: Micros,
        branch: Option<String>,
        pull_url: Option<String>,
        waits_for: Option<Wait> = Some(Wait::Approval),
        card_url: Option<String>,
        part_of: Option<PlanLink>,
    }
    pub struct PlanLink { run: RunId, title: String }
    pub struct WhatIsAsked = "pages/status#asks" { action: Value = serde_json::json!({ "kind": "publish" }) }

    pub struct RunPage = "pages/status#run" {
        #[serde(flatten)]
        row: RunRow,
        phase: Option<Phase> = Some(Phase::Developing),
        budget_micros: Option<Micros>,
        /// A `PlanSummary`, with what looks like a secret masked.
        plan: Option<Value> = None,
        /// The number of the run's latest event.
        last: i64,
        timeline: Vec<TimelineItem>,
    }
    pub struct TimelineItem {
        seq: i64,
        at: Timestamp = Timestamp::UNIX_EPOCH,
        /// An agent, a person, `gates` or `crew`.
        actor: String,
        #[serde(rename = "type")]
        event_type: String,
        /// What happened, in a few plain words.
        heading: String,
        summary: String,
        tone: Option<Tone> = Some(Tone::Good),
        cost_micros: Option<Micros>,
        details: Vec<Detail>,
    }
    pub struct Detail { form: DetailForm = DetailForm::Diff, label: String, text: String }
    /// One line about an event, as `forgecrew log` prints it.
    pub struct EventSummary = "terminal/log" { event: Value = serde_json::json!({ "type": "woken" }) }
    pub struct EventHeading<'a> = "pages/events" { name: &'a str }

    pub struct SpendPage = "pages/status#spend" {
        days: Vec<DaySpend>,
        agents: Vec<AgentSpend>,
        total: CurrentSpend,
        repositories: Vec<RepositorySpend>,
    }
    pub struct DaySpend { day: String, cost_micros: u64 }
    pub struct AgentSpend { agent: String, cost_micros: u64 }
    pub struct RepositorySpend { repository: RepositoryLink, #[serde(flatten)] spend: CurrentSpend }
    pub struct CurrentSpend { day: PeriodSpend, month: PeriodSpend }
    pub struct PeriodSpend { spent_micros: u64, limit_micros: Option<Micros> }

    pub struct EnvironmentsPage = "pages/status#environments" {
        environments: Vec<EnvironmentRow>,
        runners: Vec<RunnerRow>,
    }
    pub struct EnvironmentRow {
        repository: RepositoryLink,
        recorded: Option<RecordedEnvironment>,
        observed: Option<Vec<ObservedEnvironment>> = Some(Vec::new()),
    }
    pub struct RecordedEnvironment {
        mode: Mode,
        sandbox: &'static str,
        image: Option<String>,
        network: Network = Network::Egress,
        state: Option<EnvironmentPhase> = None,
    }
    pub struct RunnerRow {
        id: String,
        name: String,
        offers: Vec<String>,
        revoked: bool,
        online: bool,
        paired_by: Option<String>,
        serves: Vec<ServedRepository>,
    }
    pub struct ServedRepository { name: String, verified: bool }

    pub struct QueuesPage = "pages/status#queues" { jobs: Vec<JobRow>, has_more: bool }
    pub struct JobRow {
        queue: String = "outbox".into(),
        state: String,
        attempts: i64,
        error: Option<String>,
        age_seconds: i64,
        repository: RepositoryLink,
    }
}

#[derive(Clone, Copy, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Tone {
    Good,
    Bad,
    Waits,
}

#[derive(Clone, Copy, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum DetailForm {
    Words,
    Command,
    Output,
    Diff,
}
