//! Python projects: plain `unittest` where nothing needs installing, else pytest in a `.venv`.

use std::collections::{BTreeMap, BTreeSet};

use super::{Commands, commands, recipes};
use crate::detect::files::{MAX_SAMPLED_FILES, RepoFiles};
use forgecrew_domain::text::shell_word;

const PIP_SETUP: [&str; 2] = ["python3 -m venv .venv", ".venv/bin/python ~/.forgecrew/python_dependencies.py install"];
const PIP_BUILD: &str = ".venv/bin/python -m pip install --no-deps -r .venv/local-projects.txt";
const UV_SETUP: [&str; 2] =
    ["python3 ~/.forgecrew/python_uv_venv.py", ".venv/bin/python ~/.forgecrew/python_dependencies.py uv"];
/// uv would take a project for unchanged, and not build it again, unless its manifest had changed.
/// The uv that `setup` has fetched is of the version that the project asks for.
const UV_BUILD: &str = concat!(
    r#"PATH="$HOME/.local/bin:$PATH" uv pip install --no-deps --reinstall --no-cache --no-index"#,
    " -f ~/.cache/forgecrew/wheels -r .venv/local-projects.txt",
);
/// Tests may start the programs that were installed with them.
const VENV_PATH: &str = r#"PATH="$PWD/.venv/bin:$PATH""#;
/// The files that may list what the tests need. `templates/sandbox/python_pip.py` has to have the same list.
pub(in crate::detect) const TEST_REQUIREMENTS: [&str; 12] = [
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

pub(super) fn with_manifest_and_tests(repo: &RepoFiles) -> Option<Commands> {
    if has_manifest(repo) && !test_files(repo).is_empty() { detect(repo) } else { None }
}

pub(super) fn detect(repo: &RepoFiles) -> Option<Commands> {
    let has_manifest = has_manifest(repo);
    let tests = test_files(repo);
    if tests.is_empty() && (!has_manifest || !repo.paths().any(|path| path.ends_with(".py"))) {
        return None;
    }
    // The tree's code comes first even where the project is not installed, or a `setup` of its own installs a copy.
    // An editable build puts its extensions beside that code.
    let has_src = repo.paths().any(|path| path.starts_with("src/") && path.ends_with(".py"));
    let python_path = if has_src && !repo.has("src/__init__.py") { "PYTHONPATH=src " } else { "" };

    if !has_manifest && let Some(of_unittest) = unittest(repo, &tests) {
        let with_the_path: Vec<_> = of_unittest.iter().map(|command| format!("{python_path}{command}")).collect();
        return commands(&[], &[], with_the_path.join(" && "));
    }

    let runner = of_django(repo).unwrap_or_else(|| of_pytest(repo, &tests));
    let test = format!("{python_path}{VENV_PATH} {runner}");
    if uses_uv(repo) { commands(&UV_SETUP, &[UV_BUILD], test) } else { commands(&PIP_SETUP, &[PIP_BUILD], test) }
}

fn of_pytest(repo: &RepoFiles, tests: &[&str]) -> String {
    let mut test = ".venv/bin/python -m pytest".to_owned();
    if uses_uv(repo) && test_modules_clash(repo, tests) && !configures_pytest(repo) {
        test.push_str(" --import-mode=importlib");
    }
    // pytest does not find a `tests.py` on its own.
    if tests.iter().all(|file| matches!(folder_and_name(file).1, "test.py" | "tests.py")) {
        test.extend(tests.iter().take(MAX_SAMPLED_FILES).map(|file| format!(" {}", shell_word(file))));
    }
    test
}

/// pytest cannot run Django's tests, unless the project has set it up for that.
fn of_django(repo: &RepoFiles) -> Option<String> {
    let is_a_conftest = |path: &str| folder_and_name(path).1 == "conftest.py";
    let has_a_section = repo.mentions("tox.ini", "[pytest]") || repo.mentions("setup.cfg", "[tool:pytest]");
    if configures_pytest(repo) || has_a_section || repo.paths().any(is_a_conftest) {
        return None;
    }
    let starts_django = |text: &str| {
        ["manage.py test", "django test", "django-admin test", "runtests.py"].iter().any(|it| text.contains(it))
    };
    let starts_more = |text: &str| ["docker", "poetry run", "uv run", "tox"].iter().any(|it| text.contains(it));
    if let Some(recipe) = recipes::in_the_makefile(repo).filter(|it| starts_django(&it.text) && !starts_more(&it.text))
    {
        return Some(format!("make {}", recipe.target));
    }
    let scripts = [("runtests.py", ""), ("tests/runtests.py", ""), ("manage.py", " test")];
    let (script, arguments) = scripts.into_iter().find(|(script, _)| repo.mentions(script, "django"))?;
    Some(format!(".venv/bin/python {script}{arguments}"))
}

fn has_manifest(repo: &RepoFiles) -> bool {
    let pyproject = repo.toml("pyproject.toml");
    let has_table = ["project", "build-system", "dependency-groups"].iter().any(|key| pyproject.contains_key(*key));
    let has_file = ["setup.py", "requirements.txt"].iter().chain(&TEST_REQUIREMENTS).any(|file| repo.has(file));
    has_table || has_file || tool(&pyproject, "poetry").is_some() || uses_uv(repo)
}

fn uses_uv(repo: &RepoFiles) -> bool {
    let pyproject = repo.toml("pyproject.toml");
    let is_workspace = tool(&pyproject, "uv").is_some_and(|uv| uv.get("workspace").is_some());
    // uv locks nothing of a project that has its dependencies elsewhere, though `uv run` leaves a lock file there too.
    is_workspace || (repo.has("uv.lock") && pyproject.contains_key("project"))
}

fn configures_pytest(repo: &RepoFiles) -> bool {
    let has_file = ["pytest.ini", ".pytest.ini", "pytest.toml"].iter().any(|file| repo.has(file));
    has_file || tool(&repo.toml("pyproject.toml"), "pytest").is_some()
}

/// The members of a workspace often each have a package `tests`, and by default pytest can load only one of a name.
fn test_modules_clash(repo: &RepoFiles, tests: &[&str]) -> bool {
    let mut folders_by_name = BTreeMap::new();
    for file in tests {
        let (folder, name) = outermost_package(repo, file);
        if *folders_by_name.entry(name).or_insert(folder) != folder {
            return true;
        }
    }
    false
}

/// Climbs from a Python file through the packages around it. Returns the nearest folder that is no package, and the
/// name of the package or file in that folder.
fn outermost_package<'a>(repo: &RepoFiles, path: &'a str) -> (&'a str, &'a str) {
    let mut outermost = path;
    loop {
        let (folder, name) = folder_and_name(outermost);
        if folder.is_empty() || !repo.has(&format!("{folder}/__init__.py")) {
            return (folder, name);
        }
        outermost = folder;
    }
}

fn tool<'a>(pyproject: &'a toml::Table, name: &str) -> Option<&'a toml::Value> {
    pyproject.get("tool")?.get(name)
}

fn test_files<'a>(repo: &RepoFiles<'a>) -> Vec<&'a str> {
    let is_test = |name: &str| name.ends_with("_test.py") || (name.starts_with("test") && name.ends_with(".py"));
    let is_vendored = |path: &str| path.split('/').any(|part| part.starts_with('.') || part == "node_modules");
    repo.paths().filter(|path| is_test(folder_and_name(path).1) && !is_vendored(path)).collect()
}

/// The `unittest` commands that find every test, or `None` if the tests need pytest.
fn unittest(repo: &RepoFiles, tests: &[&str]) -> Option<BTreeSet<String>> {
    let mut commands = BTreeSet::new();
    for file in tests.iter().take(MAX_SAMPLED_FILES) {
        let text = repo.text(file).unwrap_or_default();
        let needs_pytest = ["import pytest", "from pytest", "def test", "async def test"];
        if text.lines().any(|line| needs_pytest.iter().any(|start| line.starts_with(start))) {
            return None;
        }
        if !text.contains("unittest") && !text.contains("TestCase") {
            continue;
        }
        // Discovery descends only into packages, so it must start at the nearest folder that is none.
        let (start, _) = outermost_package(repo, file);
        let (_, name) = folder_and_name(file);
        let start = if start.is_empty() { String::new() } else { format!(" -s {}", shell_word(start)) };
        let pattern = if name.starts_with("test") { "" } else { " -p '*_test.py'" };
        let discover = if start.is_empty() && pattern.is_empty() { "" } else { " discover" };
        commands.insert(format!("python3 -m unittest{discover}{start}{pattern}"));
    }
    if commands.is_empty() { None } else { Some(commands) }
}

fn folder_and_name(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}
