//! `.crew/config.toml`, a repository's own settings.

pub(crate) mod devcontainer;
pub(crate) mod environment;
pub(crate) mod extras;
mod gates;
mod layers;
mod projects;
mod style;
mod tooling;

pub use self::layers::SettingsFile;
use self::projects::ProjectConfig;
use self::tooling::{Hook, report_patterns};
use crate::reader::{self, Value, may_be_secret};
use crate::{ConfigError, Dockerfile, EnvironmentConfig, spend};
use forgecrew_domain::agent_models::Preferences;
use forgecrew_domain::branches::BranchPolicy;
use forgecrew_domain::budget::Limit;
use forgecrew_domain::follow::PullRules;
use forgecrew_domain::gate::{Gate, built_in};
use forgecrew_domain::language::Language;
use forgecrew_domain::learning::LearningRules;
use forgecrew_domain::money::Micros;
use forgecrew_domain::policy::check_rule;
use forgecrew_domain::project_commands::ProjectCommands;
use forgecrew_domain::settings::Rules;
use forgecrew_domain::style::Style;

/// The budget of one task, where the settings give none.
pub const DEFAULT_BUDGET: Micros = Micros(5_000_000);

/// A repository's own settings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RepoConfig {
    /// The repository whose settings these add to, as `owner/name`.
    pub extends: Option<String>,
    pub test: Option<String>,
    /// `None` leaves it to detection; an empty list says that there is nothing to set up.
    pub setup: Option<Vec<String>>,
    /// `None` leaves it to detection; an empty list says that there is nothing to build.
    pub build: Option<Vec<String>>,
    /// Patterns of the files in which `test` reports each test's result.
    pub test_report: Vec<String>,
    /// What the setup engineer has found and a maintainer has approved. It takes the place of detection.
    pub(crate) found: Option<ProjectCommands>,
    pub(crate) format: Hook,
    pub(crate) lint: Hook,
    pub(crate) projects: Vec<ProjectConfig>,
    pub style: Style,
    pub image: Option<String>,
    pub dockerfile: Option<Dockerfile>,
    pub environment: EnvironmentConfig,
    pub autopilot: bool,
    pub budget: Option<Micros>,
    pub budgets: Vec<Limit>,
    pub models: Preferences,
    pub language: Option<Language>,
    pub rules: Rules,
    /// All the gates, in order, including those that are off.
    pub gates: Vec<Gate>,
    pub reviews: Reviews,
    pub receipts: bool,
    /// The branch policy, or `None` where the file does not say.
    pub branches: Option<BranchPolicy>,
    pub pulls: PullRules,
    pub learning: LearningRules,
    /// A plan's complete stories are ready with no approval.
    pub promotes_stories: bool,
    /// Each task of a plan has a pull request of its own.
    pub delivers_by_task: bool,
}

/// Whose pull requests go through the gates without anyone asking for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reviews {
    OnRequest,
    Team,
    Everyone,
}

impl Default for RepoConfig {
    fn default() -> Self {
        Self::parse("", Self::FILE).expect("every setting has a default")
    }
}

impl RepoConfig {
    pub(crate) const KEYS: &[&str] = &[
        "extends",
        "test",
        "test_report",
        "setup",
        "build",
        "format",
        "lint",
        "image",
        "dockerfile",
        "autonomy",
        "budget_usd",
        "budgets",
        "model",
        "effort",
        "agents",
        "areas",
        "language",
        "reviews",
        "receipts",
        "branch_policy",
        "pulls",
        "plan",
        "learning",
        "environment",
        "env",
        "services",
        "projects",
        "style",
        "permissions",
        "gates",
    ];
    pub const FILE: &str = ".crew/config.toml";

    /// `place` names the file in messages.
    pub fn parse(text: &str, place: &str) -> Result<Self, ConfigError> {
        reader::document(text, place, |root| {
            let table = root.table(Self::KEYS)?;
            let reviews =
                [("on_request", Reviews::OnRequest), ("team", Reviews::Team), ("everyone", Reviews::Everyone)];
            let autonomy = |value: &Value| value.choice(&[("supervised", false), ("autopilot", true)]);
            let mut environment = table.optional("environment", EnvironmentConfig::read)?.unwrap_or_default();
            environment.variables = table.optional("env", extras::variables)?.unwrap_or_default();
            environment.services = table.optional("services", extras::services)?.unwrap_or_default();
            let image = table.optional("image", Value::image)?;
            let dockerfile = table.optional("dockerfile", Dockerfile::read)?;
            if image.is_some() && dockerfile.is_some() {
                return Err(root.at("dockerfile").error("cannot go with `image`; remove one of the two"));
            }
            Self {
                extends: table.optional("extends", layers::repository_name)?,
                test: table.optional("test", Value::text)?,
                setup: table.optional("setup", |value| value.list(Value::text))?,
                build: table.optional("build", |value| value.list(Value::text))?,
                test_report: table.optional("test_report", report_patterns)?.unwrap_or_default(),
                found: None,
                format: table.optional("format", Hook::read)?.unwrap_or_default(),
                lint: table.optional("lint", Hook::read)?.unwrap_or_default(),
                projects: table.optional("projects", projects::read)?.unwrap_or_default(),
                style: table.optional("style", style::read)?.unwrap_or_default(),
                image,
                dockerfile,
                environment,
                autopilot: table.optional("autonomy", autonomy)?.unwrap_or(false),
                budget: table.optional("budget_usd", Value::usd)?,
                budgets: spend::of_a_repository(&table)?,
                models: spend::preferences(&table, &spend::AREA_KEYS)?,
                language: table.optional("language", Value::parsed)?,
                rules: table.optional("permissions", rules)?.unwrap_or_default(),
                gates: table.optional("gates", gates::registry)?.unwrap_or_else(built_in),
                reviews: table.optional("reviews", |value| value.choice(&reviews))?.unwrap_or(Reviews::OnRequest),
                receipts: table.optional("receipts", Value::flag)?.unwrap_or(true),
                branches: table.optional("branch_policy", |value| value.choice(&BranchPolicy::NAMES))?,
                pulls: table.optional("pulls", pulls)?.unwrap_or_default(),
                learning: table.optional("learning", learning)?.unwrap_or_default(),
                promotes_stories: table.optional("plan", promotion)?.flatten().unwrap_or(false),
                delivers_by_task: table.optional("plan", delivery)?.flatten().unwrap_or(false),
            }
            .with_linters(root)
        })
    }
}

fn pulls(value: &Value) -> Result<PullRules, ConfigError> {
    let table = value.table(&["mend", "draft_until_checks_pass", "independent_approval", "promote_on_merge"])?;
    let flag = |key, default| table.optional(key, Value::flag).map(|flag| flag.unwrap_or(default));
    Ok(PullRules {
        mend: flag("mend", true)?,
        draft_until_checks_pass: flag("draft_until_checks_pass", false)?,
        independent_approval: flag("independent_approval", false)?,
        promote_on_merge: flag("promote_on_merge", false)?,
    })
}

fn learning(value: &Value) -> Result<LearningRules, ConfigError> {
    let table = value.table(&["automatic", "psychologist_usd", "anamnesis_usd", "deep_from_usd"])?;
    let default = LearningRules::default();
    Ok(LearningRules {
        automatic: table.optional("automatic", Value::flag)?.unwrap_or(default.automatic),
        psychologist: table.optional("psychologist_usd", Value::usd)?.unwrap_or(default.psychologist),
        anamnesis: table.optional("anamnesis_usd", Value::usd)?.unwrap_or(default.anamnesis),
        deep_from: table.optional("deep_from_usd", Value::usd)?.unwrap_or(default.deep_from),
    })
}

const PLAN_KEYS: [&str; 2] = ["promotion", "delivery"];

fn promotion(plan: &Value) -> Result<Option<bool>, ConfigError> {
    plan.table(&PLAN_KEYS)?.optional("promotion", |value| value.choice(&[("person", false), ("automatic", true)]))
}

fn delivery(plan: &Value) -> Result<Option<bool>, ConfigError> {
    plan.table(&PLAN_KEYS)?.optional("delivery", |value| value.choice(&[("epic", false), ("task", true)]))
}

fn rules(value: &Value) -> Result<Rules, ConfigError> {
    let table = value.table(&["allow", "ask", "deny"])?;
    let list = |key| table.optional(key, |value| value.list(rule)).map(Option::unwrap_or_default);
    Ok(Rules { allow: list("allow")?, ask: list("ask")?, deny: list("deny")? })
}

fn rule(value: &Value) -> Result<String, ConfigError> {
    let rule = value.text()?;
    check_rule(&rule).map_err(|reason| {
        value.refused(if may_be_secret(&rule) { reason.replace(&format!("{rule:?}"), "here") } else { reason })
    })?;
    Ok(rule)
}
