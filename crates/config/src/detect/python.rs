//! Python projects: plain `unittest` where nothing needs installing, else pytest in a `.venv`.

use std::collections::{BTreeMap, BTreeSet};

use super::{Detected, Project, SAMPLE, found};
use forgecrew_domain::text::shell_quoted;

const IMAGE: &str = "python:3.12-bookworm";
const PIP_SETUP: [&str; 2] = ["python3 -m venv .venv", ".venv/bin/python ~/.forgecrew/python_dependencies.py install"];
const PIP_BUILD: &str = ".venv/bin/python -m pip install --no-deps -r .venv/local-projects.txt";
const UV_SETUP: [&str; 2] =
    ["python3 ~/.forgecrew/python_uv_venv.py", ".venv/bin/python ~/.forgecrew/python_dependencies.py uv"];
/// uv would take a project for unchanged, and not build it again, unless its manifest had changed.
/// The uv that `setup` has fetched is of the version that the project asks for.
const UV_BUILD: &str = r#"PATH="$HOME/.local/bin:$PATH" uv pip install --no-deps --reinstall --no-cache --no-index -f ~/.cache/forgecrew/wheels -r .venv/local-projects.txt"#;
/// Tests may start the programs that were installed with them.
const VENV_PATH: &str = r#"PATH="$PWD/.venv/bin:$PATH""#;
/// `python_pip.py` has the same names.
pub(super) const TEST_REQUIREMENTS: [&str; 12] = [
    "requirements-test.txt",
    "requirements-tests.txt",
    "requirements_test.txt",
    "test-requirements.txt",
    "test_requirements.txt",
    "requirements/test.txt",
    "requirements/tests.txt",
    "tests/requirements.txt",
    "requirements-dev.txt",
    "requirements_dev.txt",
    "dev-requirements.txt",
    "requirements/dev.txt",
];

pub fn with_manifest_and_tests(project: &Project) -> Option<Detected> {
    if has_manifest(project) && !test_files(project).is_empty() { detect(project) } else { None }
}

pub fn detect(project: &Project) -> Option<Detected> {
    let (has_manifest, tests) = (has_manifest(project), test_files(project));
    if tests.is_empty() && (!has_manifest || !project.files.iter().any(|path| path.ends_with(".py"))) {
        return None;
    }
    // The tree's code comes first even where the project is not installed, or a `setup` of its own installs a copy.
    // An editable build puts its extensions beside that code.
    let has_src = project.files.iter().any(|path| path.starts_with("src/") && path.ends_with(".py"));
    let python_path = if has_src && !project.has("src/__init__.py") { "PYTHONPATH=src " } else { "" };

    if !has_manifest && let Some(commands) = unittest(project, &tests) {
        let commands: Vec<_> = commands.iter().map(|command| format!("{python_path}{command}")).collect();
        return found(commands.join(" && "), &[], &[], IMAGE);
    }

    let mut test = format!("{python_path}{VENV_PATH} .venv/bin/python -m pytest");
    if uses_uv(project) && test_modules_clash(project, &tests) && !configures_pytest(project) {
        test.push_str(" --import-mode=importlib");
    }
    // pytest does not find a `tests.py` on its own.
    if tests.iter().all(|file| matches!(split(file).1, "test.py" | "tests.py")) {
        test.extend(tests.iter().take(SAMPLE).map(|file| format!(" {}", word(file))));
    }
    if uses_uv(project) {
        found(test, &UV_SETUP, &[UV_BUILD], IMAGE)
    } else {
        found(test, &PIP_SETUP, &[PIP_BUILD], IMAGE)
    }
}

fn has_manifest(project: &Project) -> bool {
    let pyproject = project.toml("pyproject.toml");
    let has_table = ["project", "build-system", "dependency-groups"].iter().any(|key| pyproject.contains_key(*key));
    let has_file = ["setup.py", "requirements.txt"].iter().chain(&TEST_REQUIREMENTS).any(|file| project.has(file));
    has_table || has_file || tool(&pyproject, "poetry").is_some() || uses_uv(project)
}

fn uses_uv(project: &Project) -> bool {
    let pyproject = project.toml("pyproject.toml");
    let is_workspace = tool(&pyproject, "uv").is_some_and(|uv| uv.get("workspace").is_some());
    // uv locks nothing of a project that has its dependencies elsewhere, though `uv run` leaves a lock file there too.
    is_workspace || (project.has("uv.lock") && pyproject.contains_key("project"))
}

fn configures_pytest(project: &Project) -> bool {
    let has_file = ["pytest.ini", ".pytest.ini", "pytest.toml"].iter().any(|file| project.has(file));
    has_file || tool(&project.toml("pyproject.toml"), "pytest").is_some()
}

/// The members of a workspace often each have a package `tests`, and by default pytest can load only one of a name.
fn test_modules_clash(project: &Project, tests: &[&str]) -> bool {
    let mut folders_by_name = BTreeMap::new();
    for file in tests {
        let (mut folder, mut name) = split(file);
        while !folder.is_empty() && project.has(&format!("{folder}/__init__.py")) {
            (folder, name) = split(folder);
        }
        if *folders_by_name.entry(name).or_insert(folder) != folder {
            return true;
        }
    }
    false
}

fn tool<'a>(pyproject: &'a toml::Table, name: &str) -> Option<&'a toml::Value> {
    pyproject.get("tool")?.get(name)
}

fn test_files<'a>(project: &Project<'a>) -> Vec<&'a str> {
    let is_test = |name: &str| name.ends_with("_test.py") || (name.starts_with("test") && name.ends_with(".py"));
    let is_vendored = |path: &str| path.split('/').any(|part| part.starts_with('.') || part == "node_modules");
    project.files.iter().copied().filter(|path| is_test(split(path).1) && !is_vendored(path)).collect()
}

/// The commands that find every test, unless the tests need pytest.
fn unittest(project: &Project, tests: &[&str]) -> Option<BTreeSet<String>> {
    let mut commands = BTreeSet::new();
    for file in tests.iter().take(SAMPLE) {
        let text = project.text(file).unwrap_or_default();
        let needs_pytest = ["import pytest", "from pytest", "def test", "async def test"];
        if text.lines().any(|line| needs_pytest.iter().any(|start| line.starts_with(start))) {
            return None;
        }
        if !text.contains("unittest") && !text.contains("TestCase") {
            continue;
        }
        // Discovery descends only into packages, so it must start at the nearest folder that is none.
        let (mut start, name) = split(file);
        while !start.is_empty() && project.has(&format!("{start}/__init__.py")) {
            start = split(start).0;
        }
        let start = if start.is_empty() { String::new() } else { format!(" -s {}", word(start)) };
        let pattern = if name.starts_with("test") { "" } else { " -p '*_test.py'" };
        let discover = if start.is_empty() && pattern.is_empty() { "" } else { " discover" };
        commands.insert(format!("python3 -m unittest{discover}{start}{pattern}"));
    }
    (!commands.is_empty()).then_some(commands)
}

/// A path's folder and name.
fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// A path as one shell word that is no option.
fn word(path: &str) -> String {
    if !path.starts_with('-') && path.chars().all(|c| c.is_ascii_alphanumeric() || "._-/".contains(c)) {
        path.to_owned()
    } else {
        shell_quoted(&format!("./{path}"))
    }
}
