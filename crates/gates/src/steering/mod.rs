//! A change does not mark its own work. This finds where it alters what decides which tests run, or what counts as a
//! pass, and puts just that back as the base has it.

mod conftest;
mod fragments;
mod keys;
mod reach;
mod recipes;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use self::reach::Reach;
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
    /// It is as the base has it, or gone if the base lacks it.
    File,
    Text(String),
}

/// `None` unless the change alters what steers these test commands.
pub fn with_the_bases_way(change: &Change, commands: &[&str]) -> Result<Option<BasesWay>> {
    let mirror = &change.mirror;
    let (base, tree) = (mirror.entries(&change.base)?, mirror.entries(&change.tree)?);
    let reach = Reach::of(commands, &base, &|path| text(mirror, &change.base, path))?;
    let (mut edit, mut paths) = (TreeEdit::default(), Vec::new());
    for path in change.files.iter().flat_map(FileChange::paths).collect::<BTreeSet<_>>() {
        let (old, new) = (base.get(Path::new(path)), tree.get(Path::new(path)));
        let Some(rule) = Rule::of(path, &reach, &base) else { continue };
        let read = |tree, entry: Option<&Entry>| entry.map(|_| text(mirror, tree, path)).transpose();
        let (before, after) = (read(&change.base, old)?, read(&change.tree, new)?);
        let [before, after] = [&before, &after].map(|text| text.as_ref().map(|it| it.trim_start_matches('\u{feff}')));
        let is_link = [old, new].iter().flatten().any(|entry| entry.mode == Mode::Link);
        let restored = if is_link { Restored::File } else { rule.apply(path, before, after, &reach) };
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
enum Rule {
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

impl Rule {
    fn of(path: &str, reach: &Reach, base: &BTreeMap<PathBuf, Entry>) -> Option<Self> {
        let (name, folder) = (file_name(path), folder_of(path));
        let has_folder = |folder: &str| {
            let first = base.range(PathBuf::from(folder)..).next();
            first.is_some_and(|(first, _)| first.starts_with(folder))
        };
        if reach.files.contains(path) {
            return Some(Self::Whole);
        }
        if is_in_fixture_folder(path) {
            return None;
        }
        // Some settings count only where the runner starts, or on the way to the paths that it is given.
        let is_near = reach.passes_through(folder);
        let is_in_near = |inner: &str| file_name(folder) == inner && reach.passes_through(folder_of(folder));
        let rule = match name {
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
            "go.mod" if reach.uses("go") && !is_near && has_folder(folder) => Self::GoModule,
            _ if name.ends_with("_test.go") && reach.uses("go") => Self::GoTestMain,
            _ => {
                let is_named = |starts: &str| starts.split(' ').any(|start| name.starts_with(start));
                let is_settings = RUNNER_SETTINGS.iter().any(|(tools, starts)| reach.uses(tools) && is_named(starts));
                let shadows = |module: &str| {
                    let is_runner = is_among(file_name(module), RUNNER_MODULES) && reach.starts_in(folder_of(module));
                    is_runner && !has_folder(module) && !has_folder(&format!("{module}.py"))
                };
                let is_in_shadow = path.match_indices('/').any(|(end, _)| shadows(&path[..end]));
                let is_shadow = path.strip_suffix(".py").is_some_and(|module| shadows(module) || is_in_shadow);
                return (is_settings || (is_shadow && reach.uses(PYTHON))).then_some(Self::Whole);
            }
        };
        Some(rule)
    }

    /// A side that lacks the file is `None`.
    fn apply(self, path: &str, old: Option<&str>, new: Option<&str>, reach: &Reach) -> Restored {
        // That such a file is there is enough to hide the options in others.
        let is_pytests_own = file_name(path).trim_start_matches('.').starts_with("pytest.");
        let (before, after) = (old.unwrap_or_default(), new.unwrap_or_default());
        match self {
            Self::Whole if old.is_some() == new.is_some() && differs_in_comments(path, before, after) => {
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
            _ if old.is_none() || new.is_none() => Restored::Nothing,
            Self::CargoManifest => keys::in_cargo_manifest(before, after),
            Self::PackageJson => keys::in_package_json(before, after, reach),
            Self::Fragments(format) => fragments::restore(format, before, after),
            Self::GoTestMain | Self::GoModule => Restored::Nothing,
        }
    }
}

/// Whether two versions differ in comments and blank lines at most.
fn differs_in_comments(path: &str, old: &str, new: &str) -> bool {
    let language = Language::of(path);
    if language != Language::Unknown {
        return Code::read(old, language).is_same_as(&Code::read(new, language));
    }
    let has_comments = is_among(&extension(path), "mk just toml yml yaml") || extension(path).is_empty();
    let is_comment = |line: &str| has_comments && line.starts_with('#') && !line.starts_with("#!");
    let counts = |line: &&str| !line.trim().is_empty() && !is_comment(line);
    old.lines().filter(counts).eq(new.lines().filter(counts))
}
