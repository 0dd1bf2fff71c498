//! Reads the part of SARIF 2.1 that says what a tool found, and where.

use std::collections::HashMap;

use percent_encoding::percent_decode_str;
use serde::Deserialize;

use forgecrew_domain::check::Level;
use forgecrew_domain::decoding::bytes_without_bom;

/// A finding as a tool gave it. The message may hold a secret.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Reported {
    pub rule: String,
    pub level: Level,
    pub path: Option<String>,
    pub line: Option<u64>,
    pub message: String,
}

#[derive(Deserialize)]
struct SarifLog {
    runs: Vec<SarifRun>,
}

#[derive(Deserialize)]
struct SarifRun {
    #[serde(default)]
    tool: Tool,
    #[serde(default)]
    invocations: Vec<Invocation>,
    /// The results are absent if the tool did not get as far as looking.
    results: Option<Vec<SarifResult>>,
}

#[derive(Default, Deserialize)]
struct Tool {
    driver: Driver,
}

#[derive(Default, Deserialize)]
struct Driver {
    rules: Option<Vec<Rule>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Rule {
    id: String,
    short_description: Option<Message>,
    default_configuration: Option<Configuration>,
}

#[derive(Deserialize)]
struct Configuration {
    level: Option<Severity>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Severity {
    None,
    Note,
    Warning,
    Error,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Invocation {
    execution_successful: Option<bool>,
    #[serde(default)]
    tool_execution_notifications: Vec<Notification>,
}

#[derive(Deserialize)]
struct Notification {
    message: Message,
}

/// `suppressions` are not read: a comment in the change itself is no reviewed way to allow a finding.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SarifResult {
    rule_id: Option<String>,
    rule_index: Option<i64>,
    kind: Option<String>,
    level: Option<Severity>,
    message: Message,
    locations: Option<Vec<Location>>,
}

#[derive(Deserialize)]
struct Message {
    text: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Location {
    physical_location: Option<PhysicalLocation>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PhysicalLocation {
    artifact_location: Option<ArtifactLocation>,
    region: Option<Region>,
}

#[derive(Deserialize)]
struct ArtifactLocation {
    uri: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Region {
    start_line: Option<u64>,
}

/// Reads a report. `root` is the workspace's path as the tool saw it. An error says what is wrong, and quotes nothing.
pub(crate) fn read(report: &[u8], root: &str) -> Result<Vec<Reported>, String> {
    let report = bytes_without_bom(report);
    if report.trim_ascii().is_empty() {
        return Err("it printed nothing on standard output".into());
    }
    let log: SarifLog = serde_json::from_slice(report).map_err(|error| {
        let what = if error.is_data() { "is JSON, but not SARIF" } else { "is not valid JSON" };
        format!("its standard output {what} (line {}, column {})", error.line(), error.column())
    })?;
    if log.runs.is_empty() {
        return Err("its report has no run".into());
    }
    let mut found = Vec::new();
    for SarifRun { tool, invocations, results } in log.runs {
        if invocations.iter().any(|invocation| invocation.execution_successful == Some(false)) {
            return Err("its report says that it did not finish".into());
        }
        let results = results.ok_or("its report has no `results`")?;
        let rules = tool.driver.rules.unwrap_or_default();
        let failures = results.into_iter().filter(|result| result.kind.as_deref().is_none_or(|kind| kind == "fail"));
        let by_id: HashMap<_, _> = rules.iter().rev().map(|rule| (&rule.id, rule)).collect();
        found.extend(failures.map(|result| {
            let by_index = result.rule_index.and_then(|index| rules.get(usize::try_from(index).ok()?));
            let rule = by_index.or_else(|| by_id.get(result.rule_id.as_ref()?).copied());
            reported(result, rule, root)
        }));
    }
    Ok(found)
}

/// What a tool says of its own run, which for some is the only place where they tell why they failed.
pub(crate) fn notifications_text(report: &[u8]) -> String {
    let runs = serde_json::from_slice::<SarifLog>(report).into_iter().flat_map(|log| log.runs);
    let notifications = runs.flat_map(|run| run.invocations).flat_map(|it| it.tool_execution_notifications);
    notifications.filter_map(|it| it.message.text).map(|text| text + "\n").collect()
}

fn reported(result: SarifResult, rule: Option<&Rule>, root: &str) -> Reported {
    let level = match result.level.or_else(|| rule?.default_configuration.as_ref()?.level) {
        Some(Severity::Error) => Level::Failure,
        Some(Severity::Warning) | None => Level::Warning,
        Some(Severity::Note | Severity::None) => Level::Note,
    };
    let title = rule.and_then(|rule| rule.short_description.as_ref()?.text.as_deref());
    let message = match result.message.text.as_deref() {
        // trivy writes a form, in which one field is the message and another may be the flagged line.
        Some(form) if form.starts_with("Artifact: ") => {
            form.lines().find_map(|line| line.strip_prefix("Message: ")).or(title)
        }
        text => text.or(title),
    };
    let place = result.locations.into_iter().flatten().find_map(|location| location.physical_location);
    let (artifact, region) = place.map_or((None, None), |place| (place.artifact_location, place.region));
    Reported {
        rule: result.rule_id.or(rule.map(|rule| rule.id.clone())).unwrap_or_default(),
        level,
        path: artifact.and_then(|it| it.uri).map(|uri| relative(&percent_decode_str(&uri).decode_utf8_lossy(), root)),
        line: region.and_then(|region| region.start_line),
        message: message.unwrap_or("The tool gives no message.").to_owned(),
    }
}

pub(crate) fn relative(path: &str, root: &str) -> String {
    let path = path.strip_prefix("file://").unwrap_or(path);
    let path = path.strip_prefix(root).and_then(|rest| rest.strip_prefix('/')).unwrap_or(path);
    path.trim_start_matches("./").to_owned()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn takes_what_a_result_lacks_from_its_rule() {
        let rule =
            json!({ "id": "r", "shortDescription": { "text": "Bad" }, "defaultConfiguration": { "level": "error" } });
        let place = json!({ "artifactLocation": { "uri": "file:///w/a%20b.py" }, "region": { "startLine": 3 } });
        let results = json!([
            { "ruleIndex": 0, "message": {}, "locations": [{ "physicalLocation": place }], "suppressions": [{}] },
            { "ruleId": "s", "ruleIndex": -1, "message": { "text": "Odd" } },
            { "ruleId": "r", "kind": "pass", "message": { "text": "Fine" } },
        ]);
        let log = json!({ "runs": [{ "tool": { "driver": { "rules": [rule] } }, "results": results }] });
        let found = |rule: &str, level, path: Option<&str>, line, message: &str| Reported {
            rule: rule.into(),
            level,
            path: path.map(Into::into),
            line,
            message: message.into(),
        };
        assert_eq!(
            read(format!("\u{feff}{log}\r\n").as_bytes(), "/w").unwrap(),
            [found("r", Level::Failure, Some("a b.py"), Some(3), "Bad"), found("s", Level::Warning, None, None, "Odd")]
        );
    }

    #[test]
    fn a_report_that_shows_no_finished_scan_is_no_clean_one() {
        let cases = [
            ("\n", "printed nothing"),
            ("Scanning...\n{}", "not valid JSON (line 1"),
            (r#"{"results": []}"#, "JSON, but not SARIF"),
            (r#"{"runs": []}"#, "no run"),
            (r#"{"runs": [{"results": null}]}"#, "no `results`"),
            (r#"{"runs": [{"results": [], "invocations": [{"executionSuccessful": false}]}]}"#, "did not finish"),
        ];
        for (report, expected) in cases {
            assert!(read(report.as_bytes(), "/w").is_err_and(|error| error.contains(expected)), "{report}");
        }
    }
}
