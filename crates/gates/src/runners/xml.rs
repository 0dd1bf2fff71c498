//! Reads the two XML formats of test reports: JUnit's, and Visual Studio's TRX.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;
use roxmltree::{Document, Node};

use super::Roots;
use super::reasons::failed_with;
use forgecrew_domain::outgoing::for_terminal;
use forgecrew_domain::test_report::cases::{FailureKind, Report, Status, TestCase};
use forgecrew_domain::text::regex;

/// An identifier, and then its parameters in brackets.
static PARAMETERS: LazyLock<Regex> = LazyLock::new(|| regex(r"^([\w.$:+]+)[\[({].*[\])}]$"));

/// Returns `None` if the text is XML of another kind. A report that breaks off is incomplete.
pub(crate) fn read(text: &str, roots: &Roots) -> Option<Report> {
    // Runners copy colour codes into their reports, though XML forbids them.
    let text = for_terminal(text);
    let Ok(document) = Document::parse(&text) else {
        let is_report = text.contains("<testsuite") || text.contains("<TestRun");
        return if is_report { Some(Report { cases: Vec::new(), is_complete: false }) } else { None };
    };
    let root = document.root_element();
    match root.tag_name().name() {
        "testsuites" | "testsuite" => {
            let cases = elements(root, "testcase").map(|case| junit_case(case, roots)).collect();
            Some(Report { cases, is_complete: true })
        }
        "TestRun" => Some(trx(root)),
        _ => None,
    }
}

fn elements<'a>(within: Node<'a, 'a>, name: &'static str) -> impl Iterator<Item = Node<'a, 'a>> {
    within.descendants().filter(move |node| node.tag_name().name() == name)
}

fn case(class: &str, own_name: &str, file: Option<String>, status: Status) -> TestCase {
    let is_qualified = class.is_empty() || own_name == class || own_name.starts_with(&format!("{class}."));
    let prefix = if is_qualified { String::new() } else { format!("{class}.") };
    let function = format!("{prefix}{}", PARAMETERS.replace(own_name, "$1"));
    TestCase { name: format!("{prefix}{own_name}"), function, file, status, failed_parts: 0 }
}

fn junit_case(node: Node, roots: &Roots) -> TestCase {
    let child = |name| node.children().find(|child| child.tag_name().name() == name);
    let status = match child("failure").or(child("error")) {
        Some(problem) if problem.attribute("message") == Some("collection failure") => {
            Status::Failed(FailureKind::NotLoaded)
        }
        Some(problem) => {
            let message = problem.attribute("message").or(problem.text()).unwrap_or_default();
            match problem.attribute("type").filter(|kind| kind.ends_with("Error") || kind.ends_with("Exception")) {
                Some(kind) => failed_with(&format!("{kind}: {message}")),
                None => failed_with(message),
            }
        }
        None if child("skipped").is_some() => Status::Skipped,
        None if matches!(node.attribute("status"), Some("notrun" | "disabled" | "skipped")) => Status::Skipped,
        None => Status::Passed,
    };
    let file = node.ancestors().find_map(|it| it.attribute("file")).and_then(|file| roots.relative(file));
    let class = node.attribute("classname").or_else(|| node.parent()?.attribute("name")).unwrap_or_default();
    case(class, node.attribute("name").unwrap_or_default(), file, status)
}

fn trx(root: Node) -> Report {
    let classes: HashMap<_, _> = elements(root, "UnitTest")
        .filter_map(|test| Some((test.attribute("id")?, elements(test, "TestMethod").next()?.attribute("className")?)))
        .collect();
    let mut cases = Vec::new();
    // A result with inner results only sums up the rows of a data-driven test.
    for result in elements(root, "UnitTestResult").filter(|it| elements(*it, "InnerResults").next().is_none()) {
        let status = match result.attribute("outcome").unwrap_or_default() {
            "Passed" | "PassedButRunAborted" | "Warning" => Status::Passed,
            "NotExecuted" | "Inconclusive" | "Pending" => Status::Skipped,
            _ => failed_with(elements(result, "Message").next().and_then(|it| it.text()).unwrap_or_default()),
        };
        let class = result.attribute("testId").and_then(|id| classes.get(id)).copied().unwrap_or_default();
        let class = class.split(',').next().unwrap_or_default();
        cases.push(case(class, result.attribute("testName").unwrap_or_default(), None, status));
    }
    let has_failures = cases.iter().any(|case| matches!(case.status, Status::Failed(_)));
    let is_complete = match elements(root, "ResultSummary").next().and_then(|it| it.attribute("outcome")) {
        Some("Completed" | "Passed" | "Warning") => true,
        Some("Failed") => has_failures,
        _ => false,
    };
    Report { cases, is_complete }
}
