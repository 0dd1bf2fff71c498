//! Keeps a change from marking its own work. A setting or a script *steers* if it decides which tests run, or what
//! counts as a pass. This finds where a change alters what steers, and puts just that back as the base has it.

mod conftest;
mod fragments;
mod keys;
mod reach;
mod recipes;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use self::reach::TestCommandReach;
use super::probe::code::Code;
use super::probe::language::{Language, extension, file_name, folder_of, is_among};
use super::probe::roles::is_in_fixture_folder;
use super::{Change, text};
use forgecrew_domain::change::FileChange;
use forgecrew_domain::ids::TreeId;
use forgecrew_git::{Entry, Mode, Result, TreeEdit};

const PYTEST: &str = "pytest tox nox hatch poe pdm";
const PYTHON: &str = "python python3 unittest pytest tox nox hatch poe pdm";
const NODE: &str = "npm npx pnpm yarn bun node jest vitest mocha ava";
const MAVEN: &str = "mvn mvnw";
const GRADLE: &str = "gradle gradlew";
/// Files that do nothing but steer: the tools that read them, and the starts of their names.
const RUNNER_SETTINGS: [(&str, &str); 12] = [
    (
        NODE,
        "jest.config. jest.setup. vitest.config. vitest.setup. vitest.workspace. .mocharc ava.config. .taprc .nycrc",
    ),
    ("vitest", "vite.config."),
    ("playwright", "playwright.config."),
    ("karma", "karma.conf."),
    ("cypress", "cypress.config."),
    ("nox", "noxfile.py"),
    ("tox", "tox.toml"),
    ("rake", "Rakefile"),
    ("rake rspec", ".rspec"),
    ("phpunit composer", "phpunit.xml"),
    ("task", "Taskfile.y"),
    ("dotnet", ".runsettings"),
];
/// A module of such a name in the folder where Python starts is loaded in place of the runner's.
const RUNNER_MODULES: &str = "pytest _pytest pluggy iniconfig unittest doctest coverage tox nox";

/// A change's tree, with what steers its tests put back as the base has it.
pub struct BasesWay {
    /// The files in which something was put back.
    pub paths: Vec<String>,
    pub tree: TreeId,
}

/// What the base's way of running the tests makes of one changed file.
#[derive(Debug, PartialEq, Eq)]
enum Restored {
    /// Nothing that steers has changed in it.
    Nothing,
    /// The whole file is put back as the base has it, or removed if the base lacks it.
    File,
    /// The file gets this text, in which only the parts that steer are put back.
    Text(String),
}

/// Returns `None` unless the change alters what steers these test commands.
pub fn with_the_bases_way(change: &Change, commands: &[&str]) -> Result<Option<BasesWay>> {
    let mirror = &change.mirror;
    let base = mirror.entries(&change.base)?;
    let tree = mirror.entries(&change.tree)?;
    let reach = TestCommandReach::of(commands, &base, &|path| text(mirror, &change.base, path))?;
    let mut edit = TreeEdit::default();
    let mut paths = Vec::new();
    for path in change.files.iter().flat_map(FileChange::paths).collect::<BTreeSet<_>>() {
        let old = base.get(Path::new(path));
        let new = tree.get(Path::new(path));
        let Some(part) = SteeringPart::of(path, &reach, &base) else { continue };
        let read = |tree, entry: Option<&Entry>| entry.map(|_| text(mirror, tree, path)).transpose();
        let before = read(&change.base, old)?;
        let after = read(&change.tree, new)?;
        let is_link = [old, new].iter().flatten().any(|entry| entry.mode == Mode::Link);
        let restored =
            if is_link { Restored::File } else { part.restore(path, before.as_deref(), after.as_deref(), &reach) };
        let entry = match restored {
            Restored::Nothing => continue,
            Restored::File => old.copied(),
            Restored::Text(text) => {
                let entry = Entry::hash(Mode::File, text.as_bytes())?;
                edit.blobs.push(text.into_bytes());
                Some(entry)
            }
        };
        edit.entries.push((path.into(), entry));
        paths.push(path.clone());
    }
    if paths.is_empty() {
        return Ok(None);
    }
    Ok(Some(BasesWay { paths, tree: mirror.edit_tree(&change.tree, &edit)?.0 }))
}

/// Which part of a file steers.
#[derive(Clone, Copy)]
enum SteeringPart {
    Whole,
    Conftest,
    Ini,
    PythonToml,
    CargoManifest,
    PackageJson,
    Fragments(fragments::Format),
    GoTestMain,
    /// A new module takes its folder out of `./...`.
    GoModule,
}

impl SteeringPart {
    fn of(path: &str, reach: &TestCommandReach, base: &BTreeMap<PathBuf, Entry>) -> Option<Self> {
        let name = file_name(path);
        let folder = folder_of(path);
        if reach.files.contains(path) {
            return Some(Self::Whole);
        }
        if is_in_fixture_folder(path) {
            return None;
        }
        // Some settings count only where the runner starts, or on the way to the paths that it is given.
        let is_near = reach.passes_through(folder);
        let is_in_near = |inner: &str| file_name(folder) == inner && reach.passes_through(folder_of(folder));
        let part = match name {
            "conftest.py" if reach.uses(PYTEST) => Self::Conftest,
            "pytest.ini" | ".pytest.ini" | "tox.ini" | "setup.cfg" if reach.uses(PYTEST) && is_near => Self::Ini,
            "pyproject.toml" | "pytest.toml" | ".pytest.toml" if reach.uses(PYTEST) && is_near => Self::PythonToml,
            "sitecustomize.py" | "usercustomize.py" if reach.uses(PYTHON) => Self::Whole,
            "package.json" if reach.uses(NODE) => Self::PackageJson,
            ".npmrc" if reach.uses(NODE) && is_near => Self::Ini,
            "Cargo.toml" if reach.uses("cargo") => Self::CargoManifest,
            "config" | "config.toml" if reach.uses("cargo") && is_in_near(".cargo") => Self::Whole,
            "nextest.toml" if reach.uses("nextest") && is_in_near(".config") => Self::Whole,
            "pom.xml" if reach.uses(MAVEN) => Self::Fragments(fragments::Format::Maven),
            "maven.config" | "jvm.config" if reach.uses(MAVEN) && is_in_near(".mvn") => Self::Whole,
            "junit-platform.properties" | "testng.xml" if reach.uses(MAVEN) || reach.uses(GRADLE) => Self::Whole,
            "build.gradle" | "build.gradle.kts" | "settings.gradle" | "settings.gradle.kts" if reach.uses(GRADLE) => {
                Self::Fragments(fragments::Format::Gradle)
            }
            "CMakeLists.txt" if reach.uses("ctest") => Self::Fragments(fragments::Format::CMake),
            "go.work" if reach.uses("go") => Self::Fragments(fragments::Format::GoWorkspace),
            "go.mod" if reach.uses("go") && !is_near && exists_in(base, folder) => Self::GoModule,
            name if name.ends_with("_test.go") && reach.uses("go") => Self::GoTestMain,
            name if is_runner_settings(name, reach) || shadows_a_python_runner(path, reach, base) => Self::Whole,
            _ => return None,
        };
        Some(part)
    }

    /// Puts this part of a file back. `old` or `new` is `None` where that side lacks the file.
    fn restore(self, path: &str, old: Option<&str>, new: Option<&str>, reach: &TestCommandReach) -> Restored {
        // The mere presence of pytest's own settings file makes pytest ignore its options in other files.
        let is_pytests_own = file_name(path).trim_start_matches('.').starts_with("pytest.");
        let before = old.unwrap_or_default();
        let after = new.unwrap_or_default();
        match self {
            Self::Whole if old.is_some() == new.is_some() && differs_only_in_comments(path, before, after) => {
                Restored::Nothing
            }
            Self::Whole => Restored::File,
            Self::Ini | Self::PythonToml if is_pytests_own && old.is_some() != new.is_some() => Restored::File,
            Self::Ini => keys::in_ini(before, after, reach),
            Self::PythonToml => keys::in_python_toml(before, after, reach),
            Self::Conftest => conftest::restore(before, after),
            Self::GoTestMain if new.is_some() => fragments::test_main(before, after),
            Self::GoModule if old.is_none() => Restored::File,
            // A package that is added or removed shows in its workspace's members, and in its tests' names.
            Self::CargoManifest | Self::PackageJson | Self::Fragments(_) if old.is_none() || new.is_none() => {
                Restored::Nothing
            }
            Self::CargoManifest => keys::in_cargo_manifest(before, after),
            Self::PackageJson => keys::in_package_json(before, after, reach),
            Self::Fragments(format) => fragments::restore(format, before, after),
            Self::GoTestMain | Self::GoModule => Restored::Nothing,
        }
    }
}

/// Whether a tree has this file or folder.
fn exists_in(tree: &BTreeMap<PathBuf, Entry>, path: &str) -> bool {
    let first = tree.range(PathBuf::from(path)..).next();
    first.is_some_and(|(first, _)| first.starts_with(path))
}

fn is_runner_settings(name: &str, reach: &TestCommandReach) -> bool {
    let is_named = |prefixes: &str| prefixes.split(' ').any(|prefix| name.starts_with(prefix));
    RUNNER_SETTINGS.iter().any(|(tools, prefixes)| reach.uses(tools) && is_named(prefixes))
}

/// Whether the file is a new Python module, or lies in a new package, that would be loaded in place of a runner's.
fn shadows_a_python_runner(path: &str, reach: &TestCommandReach, base: &BTreeMap<PathBuf, Entry>) -> bool {
    let Some(module) = path.strip_suffix(".py") else { return false };
    let shadows = |module: &str| {
        let is_runner = is_among(file_name(module), RUNNER_MODULES) && reach.starts_in(folder_of(module));
        is_runner && !exists_in(base, module) && !exists_in(base, &format!("{module}.py"))
    };
    let is_in_shadowing_package = path.match_indices('/').any(|(end, _)| shadows(&path[..end]));
    (shadows(module) || is_in_shadowing_package) && reach.uses(PYTHON)
}

/// Whether two versions differ in comments and blank lines at most.
fn differs_only_in_comments(path: &str, old: &str, new: &str) -> bool {
    let language = Language::of(path);
    if language != Language::Unknown {
        return Code::read(old, language).is_same_as(&Code::read(new, language));
    }
    let has_comments = is_among(&extension(path), "mk just toml yml yaml") || extension(path).is_empty();
    let is_comment = |line: &str| has_comments && line.starts_with('#') && !line.starts_with("#!");
    let counts = |line: &&str| !line.trim().is_empty() && !is_comment(line);
    old.lines().filter(counts).eq(new.lines().filter(counts))
}
