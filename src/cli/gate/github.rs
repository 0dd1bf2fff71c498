//! What a step of GitHub Actions shows and hands on: annotations, a summary and outputs.

use std::fs::OpenOptions;
use std::io::Write as _;

use anyhow::{Result, anyhow};

use super::report::Report;
use crate::cli::{env, inert, print};
use forgecrew_crew::templates::render;
use forgecrew_domain::check::Level;
use forgecrew_domain::gate::GateOutcome;
use forgecrew_domain::outgoing::{self, Envelope, Form, for_terminal};
use forgecrew_domain::secrets::Scrubber;

/// GitHub shows no more of each level for one step.
const MOST_ANNOTATIONS: usize = 10;
/// GitHub drops a summary of more than 1 MiB.
const SUMMARY_BYTES: usize = 900_000;

pub fn publish(report: &Report, scrubber: &Scrubber) -> Result<()> {
    annotations(report).into_iter().try_for_each(print)?;
    let summary = render("comments/summary", &report.facts);
    append(
        "GITHUB_STEP_SUMMARY",
        outgoing::prepare(&summary, &Envelope::new(Form::Markdown, SUMMARY_BYTES, scrubber)).as_str(),
    )?;

    let passed = |index: usize| report.facts["checks"][index]["passed"] == true;
    let findings = report.items().filter(|item| item.finding.allowed.is_none()).count();
    append(
        "GITHUB_OUTPUT",
        &format!("passed={}\nqa={}\nsecurity={}\nfindings={findings}", report.facts["passed"], passed(0), passed(1)),
    )
}

/// The gates' own come first, so that no flood of findings hides why the step failed.
fn annotations(report: &Report) -> Vec<String> {
    let ending = report.facts["ending"]["reason"].as_str().or(report.facts["question"]["text"].as_str());
    let ending = ending.map(|reason| (Level::Failure, "title=forgecrew".into(), reason.to_owned()));
    let gates = report.evidence.iter().filter_map(|it| {
        let level = match it.outcome {
            GateOutcome::Passed | GateOutcome::NotApplicable => return None,
            GateOutcome::NotRun => Level::Note,
            _ if it.blocks => Level::Failure,
            _ => Level::Warning,
        };
        Some((
            level,
            format!("title={}", property(&format!("{}: {}", it.check.name(), it.gate))),
            it.summary.to_string(),
        ))
    });
    let findings = report.items().filter(|item| item.finding.allowed.is_none()).map(|item| {
        let file = item.finding.path.iter().map(|path| format!("file={}", property(path)));
        let line = item.finding.line.filter(|_| item.finding.commit.is_none()).map(|line| format!("line={line}"));
        let properties: Vec<_> = file.chain(line).chain([format!("title={}", property(&item.rule))]).collect();
        (item.level, properties.join(","), item.message)
    });
    let all: Vec<_> = ending.into_iter().chain(gates).chain(findings).collect();
    let levels = [(Level::Failure, "error"), (Level::Warning, "warning"), (Level::Note, "notice")];
    let of_level = |(wanted, command): (Level, &'static str)| {
        let found = all.iter().filter(move |(level, ..)| *level == wanted).take(MOST_ANNOTATIONS);
        found.map(move |(_, properties, message)| format!("::{command} {properties}::{}", data(message)))
    };
    levels.into_iter().flat_map(of_level).collect()
}

fn data(text: &str) -> String {
    inert(&for_terminal(text)).replace('%', "%25").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}

fn append(variable: &str, text: &str) -> Result<()> {
    let Some(file) = env(variable).filter(|file| !file.is_empty()) else { return Ok(()) };
    let written = OpenOptions::new().create(true).append(true).open(&file).and_then(|mut it| writeln!(it, "{text}"));
    written.map_err(|error| anyhow!("{file}, which {variable} names, cannot be written: {error}"))
}
