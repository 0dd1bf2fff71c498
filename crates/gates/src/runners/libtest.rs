//! Reads the output of `cargo test`. On stable Rust, libtest has no other report than its text, so
//! the names are checked against the counts with which each test binary begins and ends.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::Deserialize;

use super::{Roots, not_loaded};
use forgecrew_domain::outgoing::for_terminal;
use forgecrew_domain::test_report::cases::{FailureKind, Report, Status, TestCase};
use forgecrew_domain::text::regex;

static BINARY: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?m)^(?:     Running (?:unittests )?(.+) \((.+)\)|     Running `(.+)`|   Doc-tests \S+)$")
});
static START: LazyLock<Regex> = LazyLock::new(|| regex(r"^running (\d+) tests?$"));
static TEST: LazyLock<Regex> =
    LazyLock::new(|| regex(r"test (\S+|\S+ - .*?\(line \d+\))(?: - should panic| - compile(?: fail)?)? \.\.\. (.*)"));
static END: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^test result: \w+\. (\d+) passed; (\d+) failed; (\d+) ignored; "));
static LINE_NUMBER: LazyLock<Regex> = LazyLock::new(|| regex(r"(?: -)? \(line (\d+)\)$"));
static NOT_COMPILED: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?m)^error: (?:could not compile `(.+?)`( \(.+?\))?|failed to run custom build command for `(\S+))")
});

/// One of cargo's JSON messages.
#[derive(Deserialize)]
struct CargoArtifact {
    executable: String,
    target: Target,
}

#[derive(Deserialize)]
struct Target {
    src_path: String,
}

/// Reads the shim's log, which has the folder in which cargo ran, and then all that cargo printed.
pub(crate) fn read_log(log: &str, roots: &Roots) -> Report {
    let (folder, output) = log.split_once('\n').unwrap_or_default();
    read(&for_terminal(output), &roots.relative(folder).unwrap_or_default(), roots)
}

/// Reads the output of a cargo that was not started through the shim. Returns `None` if it is not from `cargo test`.
pub(crate) fn read_output(output: &str, roots: &Roots) -> Option<Report> {
    if BINARY.is_match(output) && output.lines().any(|line| START.is_match(line)) {
        return Some(read(output, "", roots));
    }
    None
}

fn read(output: &str, folder: &str, roots: &Roots) -> Report {
    let mut headings: Vec<_> = BINARY.captures_iter(output).collect();
    let build_output = &output[..headings.first().map_or(output.len(), |first| first.get_match().start())];
    let mut sources = HashMap::new();
    for artifact in build_output.lines().filter_map(|line| serde_json::from_str::<CargoArtifact>(line).ok()) {
        sources.insert(file_name(&artifact.executable).to_owned(), artifact.target.src_path);
    }

    let source_of = |heading: &Captures| {
        let mut command = heading.get(2).or(heading.get(3))?.as_str().split(' ');
        command.find_map(|word| sources.get(file_name(word)))
    };
    // A test may print the output of another cargo. Ours runs only what it has built, and then the doc tests.
    if let Some(last_binary) = headings.iter().rposition(|heading| source_of(heading).is_some()) {
        let mut doc_tests = headings.split_off(last_binary + 1);
        doc_tests.retain(|heading| heading[0].contains("Doc-tests"));
        headings.retain(|heading| source_of(heading).is_some());
        headings.extend(doc_tests);
    }

    let mut report = Report { cases: Vec::new(), is_complete: true };
    for error in NOT_COMPILED.captures_iter(build_output) {
        let name: String = error.iter().skip(1).flatten().map(|part| part.as_str()).collect();
        report.cases.push(not_loaded(&name, None));
    }
    let has_built = build_output.contains("    Finished ") || !headings.is_empty();
    report.is_complete = has_built && report.cases.is_empty();

    for (index, heading) in headings.iter().enumerate() {
        let end = headings.get(index + 1).map_or(output.len(), |next| next.get_match().start());
        let source = source_of(heading).and_then(|path| roots.relative(path));
        let source = source.or_else(|| heading.get(1).map(|path| path.as_str().to_owned()));
        read_binary(&output[heading.get_match().end()..end], source.as_deref(), folder, &mut report);
    }
    // Without --no-fail-fast, cargo stops at this line and does not list the targets that failed.
    if output.contains("\nerror: test failed, to rerun") && !output.contains(" failed:\n    `") {
        report.is_complete = false;
    }
    report
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// `source` is the binary's root file. Doc tests have none, and may come in several blocks.
fn read_binary(output: &str, source: Option<&str>, folder: &str, report: &mut Report) {
    let mut results = Vec::new();
    let mut has_harness = false;
    let mut lines = output.lines();
    while let Some(line) = lines.next() {
        if let Some(start) = START.captures(line) {
            has_harness = true;
            let (block, is_complete) = read_block(&mut lines, &start[1]);
            results.extend(block);
            report.is_complete &= is_complete;
        }
    }
    let has_failed = output.contains("\nerror: test failed, to rerun") || output.contains("\nerror: doctest failed");
    let has_named_a_failure = results.iter().any(|(_, status)| matches!(status, Status::Failed(_)));
    // A binary with a harness of its own is one test, and one that crashed may not have said where.
    if (!has_harness && source.is_some()) || (has_failed && !has_named_a_failure) {
        let name = source.unwrap_or("doc tests").to_owned();
        let status = if has_failed { Status::Failed(FailureKind::Behaviour) } else { Status::Passed };
        report.cases.push(TestCase {
            function: name.clone(),
            name,
            file: source.map(str::to_owned),
            status,
            failed_parts: 0,
        });
    }

    // Tests end in any order, and the examples of one item are numbered by their place.
    results.sort_by_cached_key(|(name, _)| {
        (LINE_NUMBER.captures(name).and_then(|line| line[1].parse::<u64>().ok()), name.to_string())
    });
    for (name, status) in results {
        let (name, file) = match source {
            Some(source) if !LINE_NUMBER.is_match(name) => (format!("{name} ({source})"), source.to_owned()),
            _ => {
                let name = Path::new(folder).join(&*LINE_NUMBER.replace(name, "")).to_string_lossy().into_owned();
                let file = name.split(" - ").next().unwrap_or_default().to_owned();
                (name, file)
            }
        };
        report.cases.push(TestCase { function: name.clone(), name, file: Some(file), status, failed_parts: 0 });
    }
}

/// Reads from after `running N tests` to `test result:`. Also returns whether all counts agree.
fn read_block<'a>(lines: &mut impl Iterator<Item = &'a str>, announced: &str) -> (Vec<(&'a str, Status)>, bool) {
    let mut tests: Vec<(&str, &str)> = Vec::new();
    let mut listed_failures = HashSet::new();
    let mut not_compiled = HashSet::new();
    let mut shown_test = "";
    let mut is_past_tests = false;
    // A test may start a test binary, whose output then stands within ours.
    let mut inner_runs = 0;
    let mut summary = None;
    for line in lines {
        if START.is_match(line) {
            inner_runs += 1;
        } else if let Some(counts) = END.captures(line) {
            if inner_runs == 0 {
                summary = Some(counts);
                break;
            }
            inner_runs -= 1;
        } else if inner_runs > 0 {
            continue;
        } else if line == "failures:" || line == "successes:" {
            // The last such heading is followed by the names of the tests that failed.
            is_past_tests = true;
            listed_failures.clear();
        } else if !is_past_tests {
            tests.extend(TEST.captures(line).map(|test| test.extract()).map(|(_, [name, result])| (name, result)));
        } else if let Some(name) = line.strip_prefix("---- ").and_then(|rest| rest.strip_suffix(" stdout ----")) {
            shown_test = name;
        } else if line.starts_with("Couldn't compile the test.") {
            not_compiled.insert(shown_test);
        } else {
            listed_failures.extend(line.strip_prefix("    "));
        }
    }

    let has_failures = summary.as_ref().is_some_and(|counts| &counts[2] != "0");
    let status_of = |name: &str, result: &str| {
        let has_failed = match summary {
            Some(_) => result == "FAILED" || (has_failures && listed_failures.contains(name)),
            None => result != "ok",
        };
        if result.starts_with("ignored") {
            Status::Skipped
        } else if not_compiled.contains(name) {
            Status::Failed(FailureKind::MissingName)
        } else if has_failed {
            Status::Failed(FailureKind::Behaviour)
        } else {
            Status::Passed
        }
    };
    let mut results: Vec<_> = tests.into_iter().map(|(name, result)| (name, status_of(name, result))).collect();
    let failed = results.iter().filter(|(_, status)| matches!(status, Status::Failed(_))).count();
    let is_complete =
        summary.is_some_and(|counts| counts[2] == failed.to_string()) && results.len().to_string() == announced;
    // Some of these lines are not libtest's, and nothing tells which.
    if announced.parse().is_ok_and(|count: usize| results.len() > count) {
        results.retain(|(_, status)| matches!(status, Status::Failed(_)));
    }
    (results, is_complete)
}
