//! `[[projects]]` in `.crew/config.toml`: the parts of a monorepo.

use super::gates::patterns;
use super::tooling::report_patterns;
use crate::ConfigError;
use crate::reader::{Value, nearest};
use forgecrew_domain::projects::Project;

const MAX_PROJECTS: usize = 50;
const KEYS: [&str; 10] =
    ["name", "paths", "needs", "setup", "build", "test", "test_report", "format", "lint", "timeout_seconds"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ProjectConfig {
    pub project: Project,
    pub setup: Vec<String>,
    pub build: Vec<String>,
    pub format: Option<String>,
    pub lint: Option<String>,
}

pub(crate) fn read(all: &Value) -> Result<Vec<ProjectConfig>, ConfigError> {
    if !all.is_list() {
        return Err(all.error("is a list of tables; head each project with [[projects]], and give it a `name`"));
    }
    let projects = all.list(|value| Ok((project(value)?, value.clone())))?;
    if projects.len() > MAX_PROJECTS {
        return Err(all.error(format!("has more than {MAX_PROJECTS} projects")));
    }
    let names = || projects.iter().map(|(it, _)| it.project.name.as_str());
    for (index, (ProjectConfig { project, .. }, value)) in projects.iter().enumerate() {
        if names().take(index).any(|name| name == project.name) {
            return Err(value.error(format!("has two named `{}`; rename one", project.name)));
        }
        if let Some(unknown) = project.needs.iter().find(|need| names().all(|name| name != *need)) {
            let hint = nearest(unknown, names()).map(|meant| format!("; did you mean `{meant}`?")).unwrap_or_default();
            return Err(value.error(format!("has no `{unknown}`, which `{}` needs{hint}", project.name)));
        }
    }
    Ok(projects.into_iter().map(|(project, _)| project).collect())
}

fn project(value: &Value) -> Result<ProjectConfig, ConfigError> {
    let table = value.table(&KEYS)?;
    let paths = |value: &Value| {
        let patterns = patterns(value)?;
        if patterns.is_empty() {
            return Err(value.error("is empty; name the project's folder"));
        }
        Ok(patterns.iter().map(|pattern| anchored(pattern)).collect())
    };
    Ok(ProjectConfig {
        project: Project {
            name: table.required("name", name)?,
            paths: table.required("paths", paths)?,
            needs: table.optional("needs", |all| all.list(name))?.unwrap_or_default(),
            test: table.optional("test", Value::text)?.map(Into::into),
            test_report: table.optional("test_report", report_patterns)?.unwrap_or_default(),
            seconds: table.optional("timeout_seconds", |value| value.count(86_400))?,
            is_a_side_project: false,
        },
        setup: table.optional("setup", |all| all.list(Value::text))?.unwrap_or_default(),
        build: table.optional("build", |all| all.list(Value::text))?.unwrap_or_default(),
        format: table.optional("format", Value::text)?,
        lint: table.optional("lint", Value::text)?,
    })
}

fn name(value: &Value) -> Result<String, ConfigError> {
    let name = value.text()?.to_ascii_lowercase();
    if name.len() > 35 || !name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)) {
        return Err(value.error("takes a name of up to 35 ASCII letters, digits, `_` and `-`"));
    }
    Ok(name)
}

/// Anchors a pattern at the root: `api` means the folder there, and not also `web/src/api` as it would to git.
fn anchored(pattern: &str) -> String {
    let (sign, path) = pattern.strip_prefix('!').map_or(("", pattern), |path| ("!", path));
    match path.trim_start_matches("./").trim_start_matches('/') {
        "" | "." => format!("{sign}*"),
        path if path.starts_with('*') => format!("{sign}{path}"),
        path => format!("{sign}/{path}"),
    }
}
