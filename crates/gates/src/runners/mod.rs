//! Runs a test command so that its runners report each test, and reads those reports.
//!
//! [`script`] wraps the command, with the hooks of `templates/runners/`. [`read`] takes what they leave behind.

mod command;
mod go;
mod hooked;
mod libtest;
mod reasons;
mod script;
mod tap;
#[cfg(test)]
mod tests;
mod xml;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io::Read;
use std::path::Path;
use std::sync::LazyLock;

use flate2::read::GzDecoder;
use regex::Regex;

pub use self::script::script;
use forgecrew_domain::action::{CommandOutcome, Exit};
use forgecrew_domain::decoding::{lossy_text_of, without_bom};
use forgecrew_domain::outgoing::for_terminal;
use forgecrew_domain::test_report::cases::{FailureKind, Reading, Report, Status, TestCase};
use forgecrew_domain::text::regex;

/// Where the script leaves the reports. The file is gzipped, and has a kind and a text for each, all ended by NUL.
pub const REPORT_FILE: &str = ".git/crew-tests";
const MAX_UNPACKED_BYTES: u64 = 256 << 20;

static MEMORY_ADDRESS: LazyLock<Regex> = LazyLock::new(|| regex(r" at 0x[0-9a-f]{6,}"));
static CUT_NOTE: LazyLock<Regex> = LazyLock::new(|| regex(r"(?m)^\[\.\.\. .* cut \.\.\.\]$"));

/// The paths that the workspace's root goes by: as we were told it, and with its links resolved.
struct Roots(Vec<String>);

impl Roots {
    /// Makes a path relative to the workspace's root. Returns `None` for a path outside the workspace.
    fn relative(&self, path: &str) -> Option<String> {
        if !path.starts_with('/') {
            return Some(path.trim_start_matches("./").to_owned());
        }
        let inside = self.0.iter().find_map(|root| Path::new(path).strip_prefix(root).ok())?;
        Some(inside.to_string_lossy().into_owned())
    }

    /// A test's name without what differs from one checkout or run to the next.
    fn stable_name(&self, name: &str) -> String {
        let mut name = MEMORY_ADDRESS.replace_all(name, "").into_owned();
        for root in self.0.iter().filter(|root| root.len() > 1) {
            let is_whole_path = |(start, _): &(usize, &str)| !name[..*start].ends_with(char::is_alphanumeric);
            let starts: Vec<_> = name.match_indices(&format!("{root}/")).filter(is_whole_path).map(|it| it.0).collect();
            for start in starts.into_iter().rev() {
                name.replace_range(start..=start + root.len(), "");
            }
        }
        name
    }
}

/// Reads what a run of the [`script`] for this command and these patterns has told about its tests.
/// `report_file` is the content of [`REPORT_FILE`] after that run.
pub fn read(
    command: &str,
    report_patterns: &[String],
    outcome: &CommandOutcome,
    report_file: Option<&[u8]>,
    workspace_root: &str,
) -> Reading {
    let bundle = report_file.and_then(unpack).unwrap_or_default();
    let fields: Vec<_> = bundle.split('\0').collect();
    let parts = || fields.chunks_exact(2).map(|part| (part[0].split('.').next().unwrap_or_default(), part[1]));
    let resolved_root = parts().filter(|(kind, _)| *kind == "root").map(|(_, path)| path.trim_end_matches('\n'));
    let roots = Roots(resolved_root.chain([workspace_root.trim_end_matches('/')]).map(str::to_owned).collect());

    let mut runs = Vec::new();
    let mut started = None;
    for (kind, text) in parts() {
        let (runner, run) = match kind {
            "hook" => hooked::read(text),
            "cargo" => ("cargo test".to_owned(), libtest::read_log(text, &roots)),
            "go" => ("go test".to_owned(), go::read(text, &roots)),
            "file" => {
                runs.extend(read_report_file(text, &roots));
                continue;
            }
            "started" => {
                started.get_or_insert(text.trim().to_owned());
                continue;
            }
            _ => continue,
        };
        started = Some(runner);
        runs.push(run);
    }

    let named_runners = command::named_runners(command);
    if !runs.is_empty() && (runs.iter().any(|run| !run.cases.is_empty()) || runs.iter().all(|run| run.is_complete)) {
        // In `pytest a && pytest b`, a failure in the first keeps the second from starting.
        let has_skipped_a_runner = !outcome.succeeded() && runs.len() < named_runners.len();
        let mut report = combine(runs, &roots);
        report.is_complete &= !has_skipped_a_runner && matches!(outcome.exit, Exit::Code(_));
        return Reading::Named(report);
    }

    let output = for_terminal(&outcome.output);
    let expected_runner =
        report_patterns.first().cloned().or(started).or(named_runners.first().map(|it| it.to_string()));
    if expected_runner.is_none()
        && let Some(mut run) = libtest::read_output(&output, &roots).or_else(|| tap::read(&output))
    {
        run.is_complete &= !CUT_NOTE.is_match(&output) && matches!(outcome.exit, Exit::Code(_));
        return Reading::Named(combine(vec![run], &roots));
    }
    if (expected_runner.is_some() || !outcome.succeeded())
        && let Some(program) = command::missing_program(command, &output, &roots)
    {
        return Reading::CannotStart { program };
    }
    if !report_patterns.is_empty() {
        return Reading::NoReportFile;
    }
    expected_runner.map_or(Reading::Unknown, |runner| Reading::Silent { runner })
}

/// Whether a command starts its runners through something else, such as make or a script, which may have more steps.
pub fn may_have_further_steps(command: &str) -> bool {
    command::named_runners(command).is_empty()
}

fn unpack(report_file: &[u8]) -> Option<String> {
    let mut bytes = Vec::new();
    let size = GzDecoder::new(report_file).take(MAX_UNPACKED_BYTES).read_to_end(&mut bytes).ok()?;
    if size as u64 == MAX_UNPACKED_BYTES {
        return None;
    }
    Some(lossy_text_of(&bytes).into_owned())
}

/// Returns `None` if the file is no test report.
fn read_report_file(text: &str, roots: &Roots) -> Option<Report> {
    // The file was decoded as a part of the bundle, so its own byte order mark is still there.
    let text = without_bom(text).trim_start();
    if text.starts_with('<') {
        xml::read(text, roots)
    } else if text.lines().any(|line| line.starts_with('{') && line.contains("\"Action\":")) {
        Some(go::read(text, roots))
    } else {
        tap::read(&for_terminal(text))
    }
}

/// Makes one report of several. Tests of one run that share a name are numbered. A test that several runs report, as
/// under tox with two Pythons, gets its worst result.
fn combine(runs: Vec<Report>, roots: &Roots) -> Report {
    let is_complete = runs.iter().all(|run| run.is_complete);
    let mut cases: Vec<TestCase> = Vec::new();
    let mut index_by_name: HashMap<String, usize> = HashMap::new();
    for run in runs {
        let mut uses: HashMap<String, usize> = HashMap::new();
        for mut case in run.cases {
            case.name = roots.stable_name(&case.name);
            case.function = roots.stable_name(&case.function);
            let count = uses.entry(case.name.clone()).or_default();
            *count += 1;
            if *count > 1 {
                case.name = format!("{} #{count}", case.name);
            }
            match index_by_name.entry(case.name.clone()) {
                Entry::Occupied(index) => cases[*index.get()].status = worse(cases[*index.get()].status, case.status),
                Entry::Vacant(index) => {
                    index.insert(cases.len());
                    cases.push(case);
                }
            }
        }
    }
    Report { cases, is_complete }
}

/// The result of a test that has both of these.
fn worse(one: Status, other: Status) -> Status {
    std::cmp::max_by_key(one, other, |status| match status {
        Status::Skipped => 0,
        Status::Passed => 1,
        Status::Failed(FailureKind::NotLoaded) => 2,
        Status::Failed(FailureKind::MissingName) => 3,
        Status::Failed(FailureKind::Behaviour) => 4,
    })
}

/// The case for a file, package or crate that did not import or compile.
fn not_loaded(name: &str, file: Option<String>) -> TestCase {
    TestCase {
        name: name.to_owned(),
        function: name.to_owned(),
        file,
        status: Status::Failed(FailureKind::NotLoaded),
        failed_parts: 0,
    }
}
