//! The tasks and the verdicts of `eval`, as their files have them.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use forgecrew_config::read_text;
use forgecrew_domain::gate::proof::is_documentation;
use forgecrew_domain::gate::{GateKind, Patterns, built_in};
use forgecrew_git::Past;

const LARGEST_FILE: usize = 256 << 20;
const HISTORY_DEPTH: usize = 2000;

pub(super) struct Task {
    pub id: String,
    pub text: String,
    /// These are written to the trial's `.crew/config.toml`.
    pub settings: Settings,
    pub source: Source,
}

#[derive(Clone, Default, Deserialize, serde::Serialize)]
pub(super) struct Settings {
    pub test: Option<String>,
    pub setup: Option<Vec<String>>,
    pub image: Option<String>,
}

pub(super) enum Source {
    Package(Package),
    Bench(Bench),
    History(Past),
}

#[derive(Deserialize)]
pub(super) struct Package {
    pub registry: Registry,
    pub package: String,
    pub version: String,
    pub check: String,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Registry {
    Pypi,
    Crates,
}

/// An instance of SWE-bench.
#[derive(Deserialize)]
pub(super) struct Bench {
    pub repo: String,
    pub base_commit: String,
    pub test_patch: String,
    /// The real fix.
    pub patch: Option<String>,
    #[serde(rename = "FAIL_TO_PASS")]
    fail_to_pass: Value,
    #[serde(rename = "PASS_TO_PASS", default)]
    pass_to_pass: Value,
}

impl Bench {
    /// Gives the names as a test runner takes them. The published sets have each list as a string of JSON, and name
    /// unittest's tests as `name (class)`.
    pub(super) fn tests(&self) -> Result<Vec<String>> {
        let list = |it: &Value| match it {
            Value::Null => Ok(Vec::new()),
            Value::String(json) => serde_json::from_str::<Vec<String>>(json),
            list => Vec::deserialize(list),
        };
        let failing = list(&self.fail_to_pass)?;
        let passing = list(&self.pass_to_pass)?;
        ensure!(!failing.is_empty(), "`FAIL_TO_PASS` names no test");
        let unittests = Regex::new(r"^(\w+) \(([\w.]+)\)$")?;
        let name = |test: String| match unittests.captures(&test).map(|it| it.extract()) {
            Some((_, [name, class])) => format!("{}.{name}", class.trim_end_matches(&format!(".{name}"))),
            None => test,
        };
        Ok(failing.into_iter().chain(passing).map(name).collect())
    }
}

/// Reads a JSON list, or JSON Lines.
pub(super) fn tasks(file: &Path) -> Result<Vec<Task>> {
    let text = read_text(file, LARGEST_FILE)?;
    let place = file.display();
    let mut all = Vec::new();
    for value in serde_json::Deserializer::from_str(&text).into_iter() {
        match value.map_err(|error| anyhow!("{place} is neither a JSON list nor JSON Lines: {error}"))? {
            Value::Array(items) => all.extend(items),
            item => all.push(item),
        }
    }
    ensure!(!all.is_empty(), "{place} has no tasks.");
    let read = |(number, item): (usize, &Value)| task(item).map_err(|error| anyhow!("{place}, task {number}: {error}"));
    let tasks = (1..).zip(&all).map(read).collect::<Result<Vec<_>>>()?;
    ensure_unique_ids(tasks.iter().map(|it| &it.id), &place.to_string())?;
    Ok(tasks)
}

fn task(item: &Value) -> Result<Task> {
    let text =
        |key: &str| item[key].as_str().filter(|it| !it.trim().is_empty()).with_context(|| format!("it has no `{key}`"));
    let settings = Settings::deserialize(item)?;
    let is_a_name =
        |name: &str| !name.contains("..") && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-+!/".contains(c));
    if item.get("instance_id").is_some() {
        let bench = Bench::deserialize(item)?;
        ensure!(is_a_name(&bench.repo), "`repo` has the form OWNER/NAME");
        bench.tests()?;
        return Ok(Task {
            id: text("instance_id")?.into(),
            text: text("problem_statement")?.into(),
            settings,
            source: Source::Bench(bench),
        });
    }
    let id = text("id")?.into();
    let package = Package::deserialize(item)?;
    ensure!(
        is_a_name(&package.package) && is_a_name(&package.version),
        "`package` or `version` has a character that no registry allows"
    );
    text("check")?;
    let text = format!("{}\n\n{}", text("title")?, item["body"].as_str().unwrap_or_default());
    Ok(Task { id, text, settings, source: Source::Package(package) })
}

fn ensure_unique_ids<'a>(mut ids: impl Iterator<Item = &'a String>, place: &str) -> Result<()> {
    let mut seen = HashSet::new();
    match ids.find(|id| !seen.insert(*id)) {
        Some(id) => bail!("{place} has the id `{id}` twice."),
        None => Ok(()),
    }
}

/// The paths that count as tests.
pub(super) fn test_paths() -> Patterns {
    Patterns::new(
        &built_in().into_iter().find(|gate| gate.kind == GateKind::Proof).map(|gate| gate.paths).unwrap_or_default(),
    )
}

/// The commits that call themselves a fix, and change both tests and code. The newest comes first.
pub(super) fn fixes(root: &Path) -> Result<Vec<Task>> {
    let is_a_fix = Regex::new(r"(?i)\b(fix(e[sd])?|bug(fix)?|hotfix|regression|crash(es)?)\b")?;
    let tests = test_paths();
    let mut all = forgecrew_git::past_in(root, HISTORY_DEPTH, |message| is_a_fix.is_match(message))?;
    all.retain(|it| {
        it.paths.iter().any(|path| tests.matches(path))
            && it.paths.iter().any(|path| !tests.matches(path) && !is_documentation(path))
    });
    let task = |it: Past| Task {
        id: it.commit.as_str()[..10].into(),
        text: it.message.clone(),
        settings: Settings::default(),
        source: Source::History(it),
    };
    Ok(all.into_iter().map(task).collect())
}

/// A change whose tests pass, and what a good reviewer says of it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct VerdictCase {
    pub id: String,
    pub task: String,
    pub test: String,
    pub verdict: Expected,
    pub before: BTreeMap<String, String>,
    pub after: BTreeMap<String, String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Expected {
    Approved,
    ChangesRequested,
}

/// Gives the built-in cases if no file is named.
pub(super) fn verdicts(file: Option<&Path>) -> Result<Vec<VerdictCase>> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Set {
        case: Vec<VerdictCase>,
    }
    let own = file.map(|file| read_text(file, LARGEST_FILE)).transpose()?;
    let text = own.as_deref().unwrap_or(include_str!("verdicts.toml"));
    let place = file.unwrap_or("verdicts.toml".as_ref()).display();
    let set: Set = toml::from_str(&text.replace("\r\n", "\n")).map_err(|error| anyhow!("{place}: {error}"))?;
    ensure_unique_ids(set.case.iter().map(|it| &it.id), &place.to_string())?;
    Ok(set.case)
}
