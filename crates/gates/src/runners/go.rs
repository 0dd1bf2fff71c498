//! Reads the events of `go test -json`, and the lines that the shim puts before them on where the tests are.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use super::{Roots, not_loaded, worse};
use forgecrew_domain::test_report::cases::{FailureKind, Report, Status, TestCase};
use forgecrew_domain::text::regex;

static SOURCE: LazyLock<Regex> = LazyLock::new(|| regex(r"^crew-source (.+_test\.go):func (\w+)"));
static NOT_BUILT: LazyLock<Regex> = LazyLock::new(|| regex(r"^FAIL\t(\S+) \[(?:build|setup) failed\]"));

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct GoEvent {
    action: String,
    package: String,
    test: Option<String>,
    output: String,
}

#[derive(Default)]
struct Package {
    /// A test that has begun and not ended has no status.
    tests: BTreeMap<String, Option<Status>>,
    result: Option<Status>,
    is_broken: bool,
    has_panicked: bool,
}

/// Where the tests are defined, as the shim has noted it.
#[derive(Default)]
struct Sources {
    /// The path of each module, and its folder.
    modules: Vec<(String, String)>,
    /// The file that defines each test, by its folder and its function.
    files: HashMap<(String, String), String>,
}

impl Sources {
    fn note(&mut self, line: &str, roots: &Roots) {
        if let Some((module, folder)) = line.strip_prefix("crew-module ").and_then(|rest| rest.split_once(' ')) {
            self.modules.extend(roots.relative(folder).map(|folder| (module.to_owned(), folder)));
        } else if let Some(source) = SOURCE.captures(line)
            && let Some(file) = roots.relative(&source[1])
        {
            let folder = file.rsplit_once('/').map_or(".", |(folder, _)| folder);
            self.files.insert((folder.to_owned(), source[2].to_owned()), file);
        }
    }

    fn folder_of(&self, package: &str) -> Option<String> {
        let around = self.modules.iter().filter(|(module, _)| Path::new(package).starts_with(module));
        let (module, module_folder) = around.max_by_key(|(module, _)| module.len())?;
        let folder = format!("{module_folder}{}", package.strip_prefix(module.as_str())?);
        Some(if folder.is_empty() { ".".to_owned() } else { folder.trim_start_matches('/').to_owned() })
    }
}

pub(crate) fn read(text: &str, roots: &Roots) -> Report {
    let mut sources = Sources::default();
    let mut packages: BTreeMap<String, Package> = BTreeMap::new();
    for line in text.lines() {
        // Before Go 1.24, a failed build is told in plain text.
        let event =
            serde_json::from_str(line).unwrap_or_else(|_| GoEvent { output: line.into(), ..GoEvent::default() });
        if event.test.is_none()
            && let Some(failure) = NOT_BUILT.captures(&event.output)
        {
            packages.entry(failure[1].to_owned()).or_default().is_broken = true;
        } else if event.package.is_empty() {
            sources.note(line, roots);
        } else {
            note_event(packages.entry(event.package.clone()).or_default(), event);
        }
    }

    let failed = Status::Failed(FailureKind::Behaviour);
    let mut report = Report { cases: Vec::new(), is_complete: !packages.is_empty() };
    for (path, package) in packages {
        let folder = sources.folder_of(&path);
        let has_named_a_failure = package.tests.values().any(|status| status.is_none_or(|it| it == failed));
        if package.is_broken || (package.result == Some(failed) && !has_named_a_failure) {
            report.cases.push(not_loaded(&path, folder.clone()));
        }
        let has_ended = package.result.is_some() && package.tests.values().all(Option::is_some);
        report.is_complete &= package.is_broken || (has_ended && !(package.has_panicked && has_named_a_failure));
        for (test, status) in package.tests {
            let function = test.split('/').next().unwrap_or_default();
            report.cases.push(TestCase {
                name: format!("{path}.{test}"),
                function: format!("{path}.{function}"),
                file: folder.clone().and_then(|folder| sources.files.get(&(folder, function.to_owned())).cloned()),
                status: status.unwrap_or(failed),
                failed_parts: 0,
            });
        }
    }
    report
}

fn note_event(package: &mut Package, event: GoEvent) {
    package.has_panicked |= event.output.starts_with("panic: ");
    let status = match event.action.as_str() {
        "pass" => Some(Status::Passed),
        "skip" => Some(Status::Skipped),
        "fail" => Some(Status::Failed(FailureKind::Behaviour)),
        "run" => None,
        _ => return,
    };
    match event.test {
        // A benchmark begins like a test, and has no event for its success.
        Some(test) if status.is_none() && test.starts_with("Benchmark") => {}
        Some(test) => {
            let known = package.tests.entry(test).or_default();
            *known = known.iter().copied().chain(status).reduce(worse);
        }
        None => package.result = status,
    }
}
