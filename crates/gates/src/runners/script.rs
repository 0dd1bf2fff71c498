//! Wraps a test command in a shell script that installs the hooks and gathers the reports.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::command::named_runners;
use forgecrew_domain::test_report::cases::WantedTest;
use forgecrew_domain::text::{regex, shell_quoted};

/// The script is one argument of a program, and Linux allows such an argument 128 KiB.
const MAX_SCRIPT_BYTES: usize = 100 * 1024;

const FUNCTIONS: &str = include_str!("../../../../templates/runners/run.sh");
const HOOKS: &[(&str, &str)] = &[
    ("shim.sh", include_str!("../../../../templates/runners/shim.sh")),
    ("crew_tests.pth", include_str!("../../../../templates/runners/crew_tests.pth")),
    ("python/sitecustomize.py", include_str!("../../../../templates/runners/sitecustomize.py")),
    ("python/crew_hook.py", include_str!("../../../../templates/runners/crew_hook.py")),
    ("python/crew_report.py", include_str!("../../../../templates/runners/crew_report.py")),
    ("python/crew_pytest.py", include_str!("../../../../templates/runners/crew_pytest.py")),
    ("python/crew_unittest.py", include_str!("../../../../templates/runners/crew_unittest.py")),
    ("node_hook.cjs", include_str!("../../../../templates/runners/node_hook.cjs")),
    ("node_report.cjs", include_str!("../../../../templates/runners/node_report.cjs")),
    ("node_reporter.cjs", include_str!("../../../../templates/runners/node_reporter.cjs")),
    ("ruby/crew_hook.rb", include_str!("../../../../templates/runners/crew_hook.rb")),
    ("crew_formatter.exs", include_str!("../../../../templates/runners/crew_formatter.exs")),
];
const MAVEN_AND_GRADLE_REPORTS: &[&str] = &[
    "**/target/surefire-reports/TEST-*.xml",
    "**/target/failsafe-reports/TEST-*.xml",
    "**/build/test-results/*/TEST-*.xml",
];

static MAVEN_OR_GRADLE: LazyLock<Regex> = LazyLock::new(|| regex(r"\b(?:mvnw?|gradlew?)\b"));
/// An assignment of something to PYTHONPATH, up to the first character of its value.
static PYTHON_PATH: LazyLock<Regex> = LazyLock::new(|| regex(r#"((?:^|[\s;&|('"])PYTHONPATH=)(["']?[^\s;"'])"#));

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TestScript {
    pub text: String,
    /// Whether the script is expected to run little more than the wanted tests.
    pub is_selective: bool,
}

/// The script keeps the command's exit code. It runs all tests if `only` is empty, and otherwise at least those.
pub fn script(command: &str, report_patterns: &[String], only: &[WantedTest]) -> TestScript {
    let whole_files: Vec<_> = only.iter().map(|it| WantedTest { file: it.file.clone(), function: None }).collect();
    for wanted in [only, &whole_files] {
        if wanted.is_empty() || !wanted.iter().all(fits_on_a_line) {
            continue;
        }
        let text = write(command, report_patterns, wanted);
        if text.len() < MAX_SCRIPT_BYTES {
            return TestScript { text, is_selective: is_selective(command, report_patterns, wanted) };
        }
    }
    TestScript { text: write(command, report_patterns, &[]), is_selective: false }
}

fn fits_on_a_line(wanted: &WantedTest) -> bool {
    let mut parts = wanted.file.iter().chain(&wanted.function).peekable();
    parts.peek().is_some() && parts.all(|part| !part.is_empty() && !part.contains(char::is_control))
}

fn write(command: &str, report_patterns: &[String], wanted: &[WantedTest]) -> String {
    let write_file = |name: &str, text: &str| format!("crew_write {name} {}", shell_quoted(text));
    let line_of = |it: &WantedTest| {
        format!("{}\t{}\n", it.file.as_deref().unwrap_or_default(), it.function.as_deref().unwrap_or_default())
    };
    let wanted_lines: BTreeSet<_> = wanted.iter().map(line_of).collect();
    let mut before = vec![
        FUNCTIONS.to_owned(),
        "crew_clear".to_owned(),
        write_file("wanted", &wanted_lines.into_iter().collect::<String>()),
        "crew_export_wanted".to_owned(),
    ];
    let mut after = vec!["crew_status=$?".to_owned()];
    let mut command = command.to_owned();
    let mut patterns: Vec<_> = report_patterns.iter().map(String::as_str).collect();

    if patterns.is_empty() {
        before.extend(HOOKS.iter().map(|(name, text)| write_file(name, text)));
        before.push(write_file("cargo-filters", &cargo_filters(wanted).unwrap_or_default()));
        before.push(write_file("go-names", &go_names(wanted).unwrap_or_default()));
        before.push("crew_install_hooks".to_owned());
        after.push("crew_remove_hooks".to_owned());
        command = PYTHON_PATH.replace_all(&command, r#"${1}"$$CREW_HOOKS"/python:${2}"#).into_owned();
        if MAVEN_OR_GRADLE.is_match(&command) {
            patterns.extend(MAVEN_AND_GRADLE_REPORTS);
            before.push(format!("crew_remove_report_files {}", find_conditions(&patterns)));
        }
    }
    if !patterns.is_empty() {
        before.push(format!("crew_age_report_files {}", find_conditions(&patterns)));
        after.push(format!("crew_list_report_files {}", find_conditions(&patterns)));
    }
    let before = before.join("\n");
    let after = after.join("\n");
    format!("{before}\n(eval {})\n{after}\ncrew_pack\nexit \"$crew_status\"\n", shell_quoted(&command))
}

/// Turns patterns into conditions for `find`, to which a `*` matches slashes too. That leaves `**/`, which may also
/// stand for no folder at all.
fn find_conditions(patterns: &[&str]) -> String {
    let mut paths = BTreeSet::new();
    for pattern in patterns {
        let pattern = pattern.trim().trim_start_matches("./").trim_start_matches('/');
        paths.insert(format!("./{pattern}"));
        // The pattern may name a folder.
        if !pattern.contains('*') {
            paths.insert(format!("./{}/*", pattern.trim_end_matches('/')));
        }
        paths.insert(format!("./{}", pattern.replace("**/", "")));
        paths.insert(format!("./{}", pattern.replacen("**/", "", 1)));
        paths.insert(format!("./{}", pattern.replace("/**/", "/")));
    }
    paths.iter().map(|path| format!("-path {}", shell_quoted(path))).collect::<Vec<_>>().join(" -o ")
}

/// The wanted functions that may be in files with this ending. `None` if there are none, or a whole file is wanted.
fn functions_in<'a>(wanted: &'a [WantedTest], ending: &str) -> Option<Vec<&'a str>> {
    let candidates = wanted.iter().filter(|it| it.file.as_ref().is_none_or(|file| file.ends_with(ending)));
    let functions: Vec<_> = candidates.map(|it| it.function.as_deref()).collect::<Option<_>>()?;
    if functions.is_empty() { None } else { Some(functions) }
}

/// The filters that make `cargo test` run the wanted tests. The first word of our name for a test is libtest's own.
fn cargo_filters(wanted: &[WantedTest]) -> Option<String> {
    let mut filters = BTreeSet::new();
    for function in functions_in(wanted, ".rs")? {
        // A doc test is found by the name of its file, since cargo may see the folders from elsewhere.
        let filter = function.split(' ').next()?.rsplit('/').next()?;
        if filter.is_empty() || filter.starts_with('-') {
            return None;
        }
        filters.insert(filter);
    }
    Some(filters.into_iter().collect::<Vec<_>>().join(" "))
}

/// The names of the wanted Go tests, as the alternatives of a regular expression.
fn go_names(wanted: &[WantedTest]) -> Option<String> {
    let mut names = BTreeSet::new();
    for function in functions_in(wanted, ".go")? {
        let name = function.rsplit('.').next()?;
        if name.is_empty() || !name.chars().all(|it| it.is_alphanumeric() || it == '_') {
            return None;
        }
        names.insert(name);
    }
    Some(names.into_iter().collect::<Vec<_>>().join("|"))
}

fn is_selective(command: &str, report_patterns: &[String], wanted: &[WantedTest]) -> bool {
    static JAVASCRIPT_TEST_FILE: LazyLock<Regex> = LazyLock::new(|| regex(r"[._-](?:test|spec)\.\w+$"));
    if command.contains("CREW_TESTS") {
        return true;
    }
    let all_files = |fits: &dyn Fn(&str) -> bool| wanted.iter().all(|it| it.file.as_deref().is_some_and(fits));
    let can_select = |runner: &str| match runner {
        "pytest" | "unittest" => true,
        "cargo test" => cargo_filters(wanted).is_some(),
        "go test" => go_names(wanted).is_some(),
        "node --test" => all_files(&|file| JAVASCRIPT_TEST_FILE.is_match(file)),
        _ => false,
    };
    let mut runners = named_runners(command);
    // Behind `make test` or tox, the files tell which runner is likely.
    if runners.is_empty() {
        let likely = [(".py", "pytest"), (".rs", "cargo test"), (".go", "go test")];
        runners.extend(likely.iter().filter(|(ending, _)| all_files(&|file| file.ends_with(ending))).map(|it| it.1));
    }
    report_patterns.is_empty() && !runners.is_empty() && runners.into_iter().all(can_select)
}
