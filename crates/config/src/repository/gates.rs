//! `[gates.NAME]` in `.crew/config.toml`: changes to the built-in gates, and a repository's own.

use crate::ConfigError;
use crate::reader::{Table, Value, nearest};
use forgecrew_domain::check::{CheckName, Level};
use forgecrew_domain::gate::{Allowance, Format, Gate, GateKind, GateMode, Patterns, built_in};

const MAX_GATES: usize = 40;
const COMMAND_KEYS: [&str; 9] = ["command", "paths", "mode", "format", "check", "level", "trusted", "allow", "about"];

/// Reads `[gates]`, and returns the built-in gates as it changes them, together with the repository's own.
pub(crate) fn registry(all: &Value) -> Result<Vec<Gate>, ConfigError> {
    let mut gates = built_in();
    let mut seen_names = Vec::new();
    for (name, value) in all.entries_as_written()? {
        if !value.is_table() {
            return Err(value.error("is in a table with no name; add one, as in [gates.NAME]"));
        }
        if !(1..=40).contains(&name.len()) || !name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)) {
            return Err(value.error("needs a name of up to 40 letters, digits, `_` and `-`"));
        }
        let name = name.to_ascii_lowercase();
        if seen_names.contains(&name) {
            return Err(value.error("is there twice, as letter case does not count; join the two"));
        }
        match gates.iter_mut().find(|gate| gate.name == name) {
            Some(gate) => apply_settings(gate, &value)?,
            // The review costs money, so it stays last.
            None => gates.insert(gates.len() - 1, custom_gate(&name, &value)?),
        }
        seen_names.push(name);
        if seen_names.len() > MAX_GATES {
            return Err(all.error(format!("has more than {MAX_GATES} gates")));
        }
    }
    Ok(gates)
}

fn custom_gate(name: &str, value: &Value) -> Result<Gate, ConfigError> {
    if value.table(&COMMAND_KEYS)?.optional("command", Value::text)?.is_none() {
        let built_in = built_in();
        let meant = nearest(name, built_in.iter().map(|gate| gate.name.as_str()));
        let hint = meant.map(|meant| format!("; did you mean `{meant}`?")).unwrap_or_default();
        return Err(value.error(format!("is no built-in gate, so it needs a `command`{hint}")));
    }
    let mut gate = Gate::of_command(name, None);
    apply_settings(&mut gate, value)?;
    Ok(gate)
}

/// Whoever gives a gate a table wants it: it is on unless they say otherwise, and its program has to be there.
fn apply_settings(gate: &mut Gate, value: &Value) -> Result<(), ConfigError> {
    if gate.kind == GateKind::Tests && value.entries()?.iter().any(|(key, _)| *key == "command") {
        return Err(value.error("has no `command`; set `test`, above the first [table]"));
    }
    let table = value.table(match gate.kind {
        GateKind::Command => &COMMAND_KEYS,
        GateKind::Migrations => &["mode", "paths", "level", "allow"],
        GateKind::Secrets => &["mode", "allow"],
        GateKind::Proof => &["mode", "paths"],
        GateKind::Branch | GateKind::Tests | GateKind::Review | GateKind::Acceptance => &["mode"],
    })?;
    gate.optional = false;
    if gate.mode == GateMode::Off {
        gate.mode = GateMode::Block;
    }
    let modes = [("block", GateMode::Block), ("warn", GateMode::Warn), ("off", GateMode::Off)];
    let levels = [("error", Level::Failure), ("warning", Level::Warning), ("note", Level::Note)];
    let formats = [("exit_code", Format::ExitCode), ("sarif", Format::Sarif)];
    let checks = CheckName::ALL.map(|check| (check.name(), check));
    set_if_given(&mut gate.mode, &table, "mode", |value| value.choice(&modes))?;
    set_if_given(&mut gate.level, &table, "level", |value| value.choice(&levels))?;
    set_if_given(&mut gate.format, &table, "format", |value| value.choice(&formats))?;
    set_if_given(&mut gate.check, &table, "check", |value| value.choice(&checks))?;
    set_if_given(&mut gate.command, &table, "command", |value| Ok(Some(value.text()?.into())))?;
    set_if_given(&mut gate.about, &table, "about", |value| Ok(value.text()?.into()))?;
    set_if_given(&mut gate.paths, &table, "paths", patterns)?;
    gate.trusted.extend(table.optional("trusted", patterns)?.unwrap_or_default());
    set_if_given(&mut gate.allow, &table, "allow", |value| value.list(allowance))?;
    if gate.kind == GateKind::Command && gate.format == Format::ExitCode && !gate.allow.is_empty() {
        return Err(value.error("is judged by its exit code, so `allow` would do nothing; narrow its `paths` instead"));
    }
    Ok(())
}

fn set_if_given<T>(
    field: &mut T,
    table: &Table,
    key: &str,
    read: impl FnOnce(&Value) -> Result<T, ConfigError>,
) -> Result<(), ConfigError> {
    if let Some(value) = table.optional(key, read)? {
        *field = value;
    }
    Ok(())
}

pub(crate) fn patterns(value: &Value) -> Result<Vec<String>, ConfigError> {
    value.list(|value| {
        let pattern = value.text()?;
        Patterns::check(&pattern).map(|()| pattern).map_err(|reason| value.refused(reason))
    })
}

fn allowance(value: &Value) -> Result<Allowance, ConfigError> {
    if !value.is_table() {
        return Err(value.error("takes entries such as { finding = \"ID\", reason = \"WHY\" }"));
    }
    let table = value.table(&["finding", "rule", "paths", "reason"])?;
    let id = |value: &Value| match value.text()? {
        id if id.len() == 12 && id.bytes().all(|byte| byte.is_ascii_hexdigit()) => Ok(id),
        _ => Err(value.error("must be a finding's id of 12 digits and letters, and never the secret itself")),
    };
    let allowance = Allowance {
        finding: table.optional("finding", id)?,
        rule: table.optional("rule", Value::text)?,
        paths: table.optional("paths", patterns)?.unwrap_or_default(),
        reason: table.required("reason", Value::text)?.into(),
    };
    if allowance.finding.is_none() && allowance.rule.is_none() && allowance.paths.is_empty() {
        return Err(value.error("would allow everything; give a `finding`, a `rule` or `paths`"));
    }
    Ok(allowance)
}
