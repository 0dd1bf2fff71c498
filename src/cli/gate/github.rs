//! What a step of GitHub Actions shows and hands on: annotations, a summary and outputs.

use std::fs::OpenOptions;
use std::io::Write as _;

use anyhow::{Result, anyhow};

use super::messages::StepSummary;
use super::report::Report;
use crate::cli::{env, inert, print};
use forgecrew_crew::Render;
use forgecrew_domain::check::Level;
use forgecrew_domain::gate::GateOutcome;
use forgecrew_domain::outgoing::{self, Envelope, Form, for_terminal};
use forgecrew_domain::secrets::Scrubber;

/// GitHub shows no more of each level for one step.
const MOST_ANNOTATIONS: usize = 10;
/// GitHub drops a summary of more than 1 MiB.
const SUMMARY_BYTES: usize = 900_000;

pub(super) fn publish(report: &Report, scrubber: &Scrubber) -> Result<()> {
    annotation_commands(report).into_iter().try_for_each(print)?;
    let summary = StepSummary(&report.facts).render();
    append(
        "GITHUB_STEP_SUMMARY",
        outgoing::prepare(&summary, &Envelope::new(Form::Markdown, SUMMARY_BYTES, scrubber)).as_str(),
    )?;

    let passed = |index: usize| report.facts["checks"][index]["passed"] == true;
    let findings = report.findings().filter(|item| item.finding.allowed.is_none()).count();
    append(
        "GITHUB_OUTPUT",
        &format!("passed={}\nqa={}\nsecurity={}\nfindings={findings}", report.facts["passed"], passed(0), passed(1)),
    )
}

struct Annotation {
    level: Level,
    properties: String,
    message: String,
}

/// Gives the workflow commands, the gravest first.
fn annotation_commands(report: &Report) -> Vec<String> {
    let annotations = annotations(report);
    let mut commands = Vec::new();
    for (level, command) in [(Level::Failure, "error"), (Level::Warning, "warning"), (Level::Note, "notice")] {
        for annotation in annotations.iter().filter(|it| it.level == level).take(MOST_ANNOTATIONS) {
            commands.push(format!("::{command} {}::{}", annotation.properties, escape_data(&annotation.message)));
        }
    }
    commands
}

/// The gates' results come before their findings, so that no flood of findings hides why the step failed.
fn annotations(report: &Report) -> Vec<Annotation> {
    let mut annotations = Vec::new();
    if let Some(reason) = report.facts["ending"]["reason"].as_str().or(report.facts["question"]["text"].as_str()) {
        annotations.push(Annotation {
            level: Level::Failure,
            properties: "title=forgecrew".into(),
            message: reason.into(),
        });
    }
    for evidence in &report.evidence {
        let level = if matches!(evidence.outcome, GateOutcome::Passed | GateOutcome::NotApplicable) {
            continue;
        } else if evidence.outcome == GateOutcome::NotRun {
            Level::Note
        } else if evidence.blocks {
            Level::Failure
        } else {
            Level::Warning
        };
        let title = escape_property(&format!("{}: {}", evidence.check.name(), evidence.gate));
        annotations.push(Annotation {
            level,
            properties: format!("title={title}"),
            message: evidence.summary.to_string(),
        });
    }
    for item in report.findings().filter(|item| item.finding.allowed.is_none()) {
        let mut properties = Vec::new();
        if let Some(path) = &item.finding.path {
            properties.push(format!("file={}", escape_property(path)));
        }
        // A line of an earlier commit may be another line in HEAD.
        if let Some(line) = item.finding.line
            && item.finding.commit.is_none()
        {
            properties.push(format!("line={line}"));
        }
        properties.push(format!("title={}", escape_property(&item.rule)));
        annotations.push(Annotation { level: item.level, properties: properties.join(","), message: item.message });
    }
    annotations
}

fn escape_data(text: &str) -> String {
    inert(&for_terminal(text)).replace('%', "%25").replace('\n', "%0A")
}

fn escape_property(text: &str) -> String {
    escape_data(text).replace(':', "%3A").replace(',', "%2C")
}

fn append(variable: &str, text: &str) -> Result<()> {
    let Some(file) = env(variable).filter(|file| !file.is_empty()) else { return Ok(()) };
    let written = OpenOptions::new().create(true).append(true).open(&file).and_then(|mut it| writeln!(it, "{text}"));
    written.map_err(|error| anyhow!("{file}, which {variable} names, cannot be written: {error}"))
}
