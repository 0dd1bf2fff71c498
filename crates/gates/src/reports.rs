//! Turns what a gate's command printed into findings, and tells those of a change from its base's.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use super::sarif::{self, Reported};
use super::{Change, text};
use forgecrew_domain::action::{CommandOutcome, Exit};
use forgecrew_domain::change::FileStatus;
use forgecrew_domain::check::Level;
use forgecrew_domain::gate::{Finding, Scan, ScanFault};
use forgecrew_domain::outgoing::for_terminal;
use forgecrew_domain::secrets::Scrubber;
use forgecrew_domain::text::{headline, regex, single_spaced};
use forgecrew_git::Result;

/// How much of a flagged line is kept. A minified file can have all its findings on one.
const MAX_LINE_BYTES: usize = 2000;
const MAX_MESSAGE_CHARS: usize = 400;

static LOCATED_LINE: LazyLock<Regex> = LazyLock::new(|| regex(r"(?m)^([^:\n]+):(\d+)(?::\d+)?:? +(\S.*)"));
static ABOUT_A_SECRET: LazyLock<Regex> = LazyLock::new(|| regex(r"(?i)secret|passw|token|credential|key"));
static VALUE: LazyLock<Regex> = LazyLock::new(|| regex(r#""([^"]{4,})"|'([^']{4,})'|[=:] *([^\s"']{6,})"#));

/// One run of a gate's command.
pub struct Ran {
    pub outcome: CommandOutcome,
    /// The command's standard output, where that is SARIF, or why it cannot be had.
    pub report: Option<std::result::Result<Vec<u8>, String>>,
    /// The workspace's path as the command saw it.
    pub root: String,
}

/// The side of a change that a command ran on.
#[derive(Clone, Copy)]
pub enum Side {
    Base,
    Change,
}

/// Reads all that the command found on one side of the change.
pub fn read(ran: Ran, change: &Change, side: Side, scrubber: &Scrubber) -> Result<Scan> {
    let Ran { outcome: CommandOutcome { exit, output, .. }, report, root } = ran;
    let complaints = report.iter().flatten().map(|report| sarif::notifications_text(report)).collect::<String>();
    let mut scan = Scan { output: scrubber.all(&format!("{output}{complaints}")).as_ref().into(), ..Scan::default() };
    let reported = match (exit, report) {
        (Exit::Code(127), _) => Err(ScanFault::Missing),
        (Exit::Code(0), None) => Ok(Vec::new()),
        (Exit::Code(code @ ..=125), None) => {
            scan.exit_code = Some(code);
            Ok(located_lines(&output, &root, change))
        }
        // Many tools exit with 1 when they have found something, and many when they have failed.
        (Exit::Code(1), Some(Ok(report))) if report.is_empty() => Err(ScanFault::Crashed(exit)),
        (Exit::Code(code @ (0 | 1)), Some(report)) => match report.and_then(|report| sarif::read(&report, &root)) {
            Ok(found) if code == 1 && found.is_empty() => Err(ScanFault::Crashed(exit)),
            read => read.map_err(ScanFault::Malformed),
        },
        _ => Err(ScanFault::Crashed(exit)),
    };
    match reported {
        Ok(reported) => scan.findings = findings(reported, change, side, scrubber)?,
        Err(fault) => scan.fault = Some(fault),
    }
    Ok(scan)
}

/// Reads lines such as `a.py:3:1: unused import`, where they name a changed file.
fn located_lines(output: &str, root: &str, change: &Change) -> Vec<Reported> {
    let output = for_terminal(output);
    let changed: HashSet<_> = change.files.iter().map(|file| &file.path).collect();
    let mut reported = Vec::new();
    for found in LOCATED_LINE.captures_iter(&output) {
        let path = sarif::relative(&found[1], root);
        if changed.contains(&path) {
            reported.push(Reported {
                rule: String::new(),
                level: Level::Failure,
                path: Some(path),
                line: found[2].parse().ok(),
                message: found[3].to_owned(),
            });
        }
    }
    reported
}

/// Makes findings that hold no secret. One of the base gets the path that its file has after the change.
fn findings(reported: Vec<Reported>, change: &Change, side: Side, scrubber: &Scrubber) -> Result<Vec<Finding>> {
    let tree = match side {
        Side::Base => &change.base,
        Side::Change => &change.tree,
    };
    let renamed: HashMap<_, _> = match side {
        Side::Base => change.files.iter().filter_map(|file| Some((file.from.as_ref()?, &file.path))).collect(),
        Side::Change => HashMap::new(),
    };
    let mut sources: HashMap<String, Vec<String>> = HashMap::new();
    let mut findings = Vec::new();
    for Reported { rule, level, path, line, message } in reported {
        if let Some(path) = path.as_ref().filter(|path| !sources.contains_key(*path)) {
            let start = |line: &str| line[..line.floor_char_boundary(MAX_LINE_BYTES)].into();
            sources.insert(path.clone(), text(&change.mirror, tree, path)?.lines().map(start).collect());
        }
        let source =
            path.as_ref().zip(line).and_then(|(path, line)| sources[path].get((line as usize).checked_sub(1)?));
        let message = single_spaced(&scrubber.all(&masked(&rule, message, source)));
        let path = path.as_ref().map(|path| renamed.get(path).copied().unwrap_or(path).as_str());
        let rule = headline(&scrubber.all(&rule), 100);
        let shown = headline(&message, MAX_MESSAGE_CHARS);
        findings.push(Finding::new(&rule, level, path, line, source.unwrap_or(&message), &shown));
    }
    Ok(findings)
}

/// A tool may quote a secret of a shape that we do not know, so no value of the flagged line is repeated.
fn masked(rule: &str, message: String, source: Option<&String>) -> String {
    let Some(source) = source else { return message };
    if !ABOUT_A_SECRET.is_match(rule) && !ABOUT_A_SECRET.is_match(&message) {
        return message;
    }
    if source.len() + 4 > MAX_LINE_BYTES {
        return "[redacted]".into();
    }
    let values = VALUE.captures_iter(source).filter_map(|found| found.iter().skip(1).flatten().next());
    values.fold(message, |message, value| message.replace(value.as_str(), "[redacted]"))
}

/// Whether any of the findings could be the base's too.
pub fn may_be_inherited(findings: &[Finding], change: &Change) -> bool {
    let new = change.files.iter().filter(|file| file.status == FileStatus::Added).map(|file| &file.path);
    let new: HashSet<_> = new.collect();
    findings.iter().any(|finding| finding.path.as_ref().is_none_or(|path| !new.contains(path)))
}

/// Takes the base's findings away, one for one.
pub fn subtract(scan: &mut Scan, base: &[Finding], change: &Change) {
    // What is said of a whole file is put on its first line, whatever that has become.
    let key = |finding: &Finding| match finding.line {
        Some(1) => Finding::id_of(&finding.rule, finding.path.as_deref(), &finding.message),
        _ => finding.id.clone(),
    };
    let added = change.files.iter().flat_map(|file| {
        file.lines().filter(|line| line.sign == '+').map(|line| (Some(file.path.clone()), Some(line.number)))
    });
    let added: HashSet<_> = added.collect();
    // Of two equal lines, the one that the change wrote is the new finding.
    scan.findings.sort_by_cached_key(|it| added.contains(&(it.path.clone(), it.line)));

    let mut base_by_key: HashMap<String, Vec<usize>> = HashMap::new();
    for (index, old) in base.iter().enumerate() {
        for key in HashSet::from([old.id.clone(), key(old)]) {
            base_by_key.entry(key).or_default().push(index);
        }
    }
    // A finding of the base is listed under two keys, but cancels only one finding of the change.
    let mut used = HashSet::new();
    let mut take_from_base = |key: &str| {
        let Some(indexes) = base_by_key.get_mut(key) else { return false };
        while let Some(index) = indexes.pop() {
            if used.insert(index) {
                return true;
            }
        }
        false
    };
    let count = scan.findings.len();
    scan.findings.retain(|finding| !(take_from_base(&finding.id) || take_from_base(&key(finding))));
    scan.inherited = count - scan.findings.len();
}
