//! Reads the Test Anything Protocol.
//!
//! The library reads plans and test points. It takes only a whole, strict TAP 14 document, and a
//! command's output is several older ones among other text, so it is given one line at a time.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use tap_parser::{TapParser, TapStatement};

use super::reasons::failed_with;
use forgecrew_domain::test_report::cases::{Report, Status, TestCase};
use forgecrew_domain::text::regex;

static STATEMENT: LazyLock<Regex> = LazyLock::new(|| regex(r"^(?:(?:not )?ok(?: |$)|1\.\.\d+ *(?:#|$))"));
static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| regex(r"(?i)(?:^|\s)# *(?:skip|todo)"));
static TIMING: LazyLock<Regex> = LazyLock::new(|| regex(r"(?: # time=[\d.]+m?s| in \d+ms)$"));

enum Statement {
    Plan(usize),
    Point { description: Option<String>, has_passed: bool, is_skipped: bool },
}

fn parse(line: &str) -> Option<Statement> {
    if !STATEMENT.is_match(line) {
        return None;
    }
    // Older TAP lets a description have a bare `#`, which the library refuses. It is given a stand-in.
    let line = TIMING.replace(line, "");
    let (start, directive) = line.split_at(DIRECTIVE.find(&line).map_or(line.len(), |found| found.start()));
    let start = if line.starts_with("1..") { start.to_owned() } else { start.replace("\\#", "#").replace('#', "\0") };
    let document = format!("TAP version 14\n{}{directive}\n1..1", start.replace('\\', "\u{1}"));
    let mut parser = TapParser::new();
    let statements = parser.parse(&document).unwrap_or_else(|_| parser.statements());
    match statements.into_iter().next()? {
        TapStatement::Plan(plan) => Some(Statement::Plan(plan.count)),
        TapStatement::TestPoint(point) => Some(Statement::Point {
            description: point.desc.map(|text| text.replace('\0', "#").replace('\u{1}', "\\")),
            has_passed: point.result,
            is_skipped: point.directive.is_some(),
        }),
        TapStatement::Comment(_) | TapStatement::Subtest(_) => None,
    }
}

/// Counts the outermost test points against the plans, each of which comes before or after its points.
#[derive(Default)]
struct Plans {
    planned: usize,
    seen: usize,
    has_any: bool,
    is_broken: bool,
}

impl Plans {
    fn add(&mut self, count: usize) {
        self.is_broken |= self.seen != self.planned && self.seen != self.planned.saturating_add(count);
        self.planned = self.planned.saturating_add(count);
        self.has_any = true;
    }
}

/// Returns `None` if the text is not TAP. Lines that begin with `ok` are too common to count with no plan or version.
pub(crate) fn read(text: &str) -> Option<Report> {
    let lines: Vec<_> = text.lines().map(str::trim_end).collect();
    let mut plans = Plans::default();
    let mut is_tap = false;
    // The cases at each indentation. Subtests come before the test that they belong to.
    let mut levels: BTreeMap<usize, Vec<TestCase>> = BTreeMap::new();
    let mut next = 0;
    while let Some(line) = lines.get(next) {
        next += 1;
        let statement = line.trim_start_matches(' ');
        let indent = line.len() - statement.len();
        // What was printed before the first document began is no part of it.
        if line.starts_with("TAP version ") && !is_tap && !plans.has_any {
            levels.clear();
            plans = Plans::default();
        }
        is_tap |= line.starts_with("TAP version ") || line.starts_with("not ok ");
        plans.is_broken |= statement.get(..9).is_some_and(|start| start.eq_ignore_ascii_case("bail out!"));
        if indent % 4 != 0 {
            continue;
        }
        match parse(statement) {
            Some(Statement::Plan(count)) if indent == 0 => plans.add(count),
            Some(Statement::Point { description, has_passed, is_skipped }) => {
                plans.seen += usize::from(indent == 0);
                let details = details(&lines[next..], indent);
                next += details.len();
                let subtests: Vec<_> = levels.split_off(&(indent + 1)).into_values().flatten().collect();
                let cases = levels.entry(indent).or_default();
                let name = description.unwrap_or_else(|| format!("test {}", cases.len() + 1));
                let status = if is_skipped {
                    Status::Skipped
                } else if has_passed {
                    Status::Passed
                } else {
                    failed_with(&reason(details))
                };
                add_point(cases, name, status, subtests);
            }
            _ => {}
        }
    }
    if !is_tap && !plans.has_any {
        return None;
    }
    let is_complete = plans.has_any && !plans.is_broken && plans.planned == plans.seen;
    Some(Report { cases: levels.into_values().flatten().collect(), is_complete })
}

/// A point with subtests is a case of its own only if it fails and none of them does.
fn add_point(cases: &mut Vec<TestCase>, name: String, status: Status, subtests: Vec<TestCase>) {
    let is_failure = |status: Status| matches!(status, Status::Failed(_));
    let is_case = subtests.is_empty() || (is_failure(status) && !subtests.iter().any(|it| is_failure(it.status)));
    for subtest in subtests {
        let name = format!("{name} > {}", subtest.name);
        let status = if status == Status::Skipped { status } else { subtest.status };
        cases.push(TestCase { function: name.clone(), name, file: None, status, failed_parts: 0 });
    }
    if is_case {
        cases.push(TestCase { function: name.clone(), name, file: None, status, failed_parts: 0 });
    }
}

/// The YAML block or the comments that follow a test point.
fn details<'a>(following: &'a [&'a str], indent: usize) -> &'a [&'a str] {
    let margin = " ".repeat(indent + 2);
    let length = if following.first().and_then(|line| line.strip_prefix(&margin)) == Some("---") {
        let is_inside = |line: &str| line.is_empty() || line.strip_prefix(&margin).is_some_and(|rest| rest != "...");
        following.iter().take_while(|line| is_inside(line)).count()
    } else {
        following.iter().take_while(|line| line.trim_start().starts_with('#')).count()
    };
    &following[..length]
}

fn reason(details: &[&str]) -> String {
    let value =
        |key: &str| details.iter().find_map(|line| Some(line.trim().strip_prefix(key)?.trim_matches([' ', '\'', '"'])));
    match (value("name:"), value("error:").or(value("message:"))) {
        (Some(kind), Some(message)) => format!("{kind}: {message}"),
        (None, Some(message)) => message.to_owned(),
        _ => value("#").unwrap_or_default().to_owned(),
    }
}
