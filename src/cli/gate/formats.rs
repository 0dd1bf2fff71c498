//! The findings as SARIF, and as GitLab's code-quality report.

use std::collections::{BTreeMap, HashMap};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::report::{Report, ReportedFinding};
use forgecrew_domain::check::Level;
use forgecrew_domain::gate::GateOutcome;

const IN_A_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// The file has one run, because GitHub refuses two from one tool. GitHub also refuses a result without a location,
/// so such findings become notifications.
pub(super) fn sarif(report: &Report) -> Value {
    let mut rules = BTreeMap::new();
    let mut results = Vec::new();
    for (item, path, fingerprint) in findings_in_files(report) {
        rules.insert(item.rule.clone(), json!({ "id": item.rule }));
        let place = json!({
            "artifactLocation": { "uri": utf8_percent_encode(path, IN_A_PATH).to_string() },
            "region": { "startLine": item.finding.line.unwrap_or(1) },
        });
        let suppression = |reason: &str| json!({ "kind": "external", "justification": reason });
        results.push(json!({
            "ruleId": item.rule,
            "level": item.level,
            "message": { "text": item.message },
            "locations": [{ "physicalLocation": place }],
            "partialFingerprints": { "forgecrew/v1": fingerprint },
            "suppressions": item.finding.allowed.as_deref().map(suppression).into_iter().collect::<Vec<_>>(),
        }));
    }
    let notification = |level: Level, text: String| json!({ "level": level, "message": { "text": text } });
    let gates =
        report.evidence.iter().filter(|it| !matches!(it.outcome, GateOutcome::Passed | GateOutcome::NotApplicable));
    let gates = gates.map(|it| {
        notification(if it.blocks { Level::Failure } else { Level::Warning }, format!("{}: {}", it.gate, it.summary))
    });
    let without_a_file = report.findings().filter(|item| item.finding.path.is_none());
    let without_a_file =
        without_a_file.map(|item| notification(item.level, format!("{}: {}", item.rule, item.message)));
    let all_ran = report.facts["status"] == "done" && report.evidence.iter().all(|it| it.outcome != GateOutcome::Error);
    let rules: Vec<_> = rules.into_values().collect();
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": { "name": "forgecrew", "version": env!("CARGO_PKG_VERSION"), "rules": rules } },
            "invocations": [{
                "executionSuccessful": all_ran,
                "toolExecutionNotifications": gates.chain(without_a_file).collect::<Vec<_>>(),
            }],
            "results": results,
        }],
    })
}

pub(super) fn code_quality(report: &Report) -> Value {
    let open = findings_in_files(report).filter(|(item, ..)| item.finding.allowed.is_none());
    open.map(|(item, path, fingerprint)| {
        json!({
            "description": item.message,
            "check_name": item.rule,
            "fingerprint": fingerprint,
            "severity": match item.level {
                Level::Failure => "blocker",
                Level::Warning => "minor",
                Level::Note => "info",
            },
            "location": { "path": path, "lines": { "begin": item.finding.line.unwrap_or(1) } },
        })
    })
    .collect()
}

/// Gives the findings that are in a file, each with its path and a unique fingerprint that outlasts a move.
fn findings_in_files(report: &Report) -> impl Iterator<Item = (ReportedFinding<'_>, &str, String)> {
    let mut seen = HashMap::new();
    report.findings().filter_map(move |item| {
        let path = item.finding.path.as_deref()?;
        let name = format!("{}-{}", item.evidence.gate, item.finding.id);
        let count = seen.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
        Some((item, path, format!("{name}-{count}")))
    })
}
