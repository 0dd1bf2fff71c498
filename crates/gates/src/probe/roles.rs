//! What a file is for, going by its path.

use std::sync::LazyLock;

use regex::Regex;

use super::language::{Language, extension, file_name, folder_of, is_among};
use forgecrew_domain::dependencies::is_manifest;
use forgecrew_domain::gate::Patterns;
use forgecrew_domain::gate::proof::is_documentation;
use forgecrew_domain::text::regex;

/// The starts of paths whose effect no test of the repository can show.
const BEYOND_TESTS: &str = ".crew/ .github/ .gitea/ .forgejo/ .gitlab .circleci/ .woodpecker .travis.yml .gitignore \
                            .pre-commit-config.yaml .readthedocs.";
const FIXTURE_FOLDERS: &str = "fixtures __fixtures__ testdata test_data test-data __snapshots__ __mocks__ golden";
/// The extensions of source files, besides those of the languages that the lexer reads.
const SOURCE_EXTENSIONS: &str = "asm astro clj cljs cljc coffee cr css d dart elm erl ex exs f f90 fs fish gleam \
    graphql hrl hs inc jl l less lisp lua m ml mli nim php pl pm proto ps1 r rkt s sass scm scss sol sql svelte swift \
    tcl tf v vb vue y zig cshtml eex ejs erb gotmpl haml handlebars hbs heex htm html j2 jinja jinja2 jsp liquid mako \
    mustache njk pug razor tera tmpl tpl twig xsl xslt";
/// Settings of the build and the tests that are written as code.
static SETTINGS: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"^(?:\..*|(?:noxfile|conftest|sitecustomize|conanfile)\.py|.*\.gradle(?:\.kts)?",
        r"|mix\.exs|build\.zig|package\.swift",
        r"|(?:jest|vite|vitest|webpack|rollup|babel|eslint|prettier|playwright|cypress|karma|ava|tsup|postcss)",
        r"\.(?:config|conf|setup|workspace)\..*|(?:gulp|grunt)file\..*|gradlew|mvnw)$",
    ))
});
static TEST_NAME: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^tests?[._-]|[._-](?:tests?|spec)\.\w+$|Tests?\.\w+$|\.(?:bats|t)$"));

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FileRole {
    Source,
    /// Code among the tests: it defines some, or helps them.
    TestCode,
    /// What tests read: data, snapshots, `conftest.py`, a submodule.
    Fixture,
    /// A manifest, a lock file, settings, a table.
    Data,
    /// A document, CI or `.crew/`.
    BeyondTests,
}

impl FileRole {
    /// `is_script` says that the file begins with `#!`, which makes it code whatever its name.
    pub(crate) fn of(path: &str, is_script: bool, tests: &Patterns) -> Self {
        let is_code = is_source(path) || (is_script && !is_settings(path));
        let is_among_tests = tests.matches(path);
        if BEYOND_TESTS.split_whitespace().any(|start| path.starts_with(start)) || is_readme(path) {
            Self::BeyondTests
        } else if is_in_fixture_folder(path) && !(is_among_tests && is_code && is_named_as_test(path)) {
            Self::Fixture
        } else if is_among_tests {
            if is_code && !is_template(path) { Self::TestCode } else { Self::Fixture }
        } else if is_in_documents(path) {
            Self::BeyondTests
        } else if is_code {
            Self::Source
        } else if is_documentation(path) {
            Self::BeyondTests
        } else {
            Self::Data
        }
    }

    /// A submodule is a library, unless its place or its name says that it is for tests.
    pub(crate) fn of_submodule(path: &str, tests: &Patterns) -> Self {
        let inside = format!("{path}/file");
        let name = file_name(path).to_ascii_lowercase();
        let is_for_tests = |word: &str| is_among(word, "test tests testsuite spec specs corpus data vectors");
        if tests.matches(&inside) || is_in_fixture_folder(&inside) || name.split(['-', '_', '.']).any(is_for_tests) {
            Self::Fixture
        } else {
            Self::Source
        }
    }
}

/// Whether a file is code or a template, by its name. Tests are code too; settings written as code are not.
pub fn is_source(path: &str) -> bool {
    let is_code = Language::of(path) != Language::Unknown || is_among(&extension(path), SOURCE_EXTENSIONS);
    (is_code || is_template(path)) && !is_settings(path)
}

pub(crate) fn is_named_as_test(path: &str) -> bool {
    let is_cargo_target = extension(path) == "rs" && file_name(folder_of(path)) == "tests";
    TEST_NAME.is_match(file_name(path)) || is_cargo_target
}

pub(crate) fn is_in_fixture_folder(path: &str) -> bool {
    folder_of(path).split('/').any(|folder| is_among(&folder.to_ascii_lowercase(), FIXTURE_FOLDERS))
}

fn is_settings(path: &str) -> bool {
    // Deeper down, `setup.py` is as a rule a module like any other.
    path == "setup.py" || SETTINGS.is_match(&file_name(path).to_ascii_lowercase())
}

fn is_template(path: &str) -> bool {
    let is_in_templates = folder_of(path).split('/').any(|folder| folder.eq_ignore_ascii_case("templates"));
    let is_text = is_among(&extension(path), "md txt xml yaml yml json toml");
    (is_in_templates && is_text && !is_readme(path)) || is_among(&extension(path), "html htm j2 jinja sql css")
}

fn is_readme(path: &str) -> bool {
    file_name(path).to_ascii_lowercase().starts_with("readme") && is_documentation(path)
}

/// Whether a file is part of the documentation folder. Programs there are still source, but for Sphinx's settings.
fn is_in_documents(path: &str) -> bool {
    let is_inside = path.split_once('/').is_some_and(|(first, _)| is_among(&first.to_ascii_lowercase(), "docs doc"));
    is_inside && (Language::of(path) == Language::Unknown || file_name(path) == "conf.py")
}

/// Whether a file is code of the project itself, and not of its tests, as far as its path says.
pub fn is_code_under_test(path: &str) -> bool {
    let is_among_tests =
        folder_of(path).split('/').any(|folder| is_among(&folder.to_ascii_lowercase(), "t test tests spec __tests__"));
    !is_among_tests && !is_named_as_test(path) && !is_settings(path) && !is_documentation(path) && !is_manifest(path)
}
