//! Puts back the keys that steer in manifests and settings, and leaves their versions, dependencies and other tables.
//! A file that does not parse is left alone: the runner refuses it too.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::value::{RawValue, to_raw_value};
use toml::{Table, Value};

use super::Restored;
use super::reach::TestCommandReach;
use super::recipes::Recipes;
use crate::probe::language::is_among;

/// The keys of Python's TOML files that steer, after the tools that read them.
const PYTHON_KEYS: [(&str, &str); 7] = [
    (super::PYTEST, "pytest tool.pytest project.entry-points.pytest11 tool.poetry.plugins.pytest11"),
    ("cov coverage", "tool.coverage.report.fail_under"),
    ("tox", "tool.tox.env_list tool.tox.legacy_tox_ini tool.tox.env_run_base.commands tool.tox.env_run_base.set_env"),
    ("tox", "tool.tox.env_run_base.ignore_outcome"),
    ("hatch", "tool.hatch.envs.default.scripts tool.hatch.envs.test.scripts tool.hatch.envs.hatch-test"),
    ("poe", "tool.poe.tasks"),
    ("pdm", "tool.pdm.scripts"),
];
/// Options of pytest that decide nothing. A new test may need the change's.
const HARMLESS_OPTIONS: &str = "markers minversion log_level log_cli log_cli_level log_format console_output_style";
const CARGO_KEYS: &str = "test package.autotests lib.test lib.doctest lib.harness features.default workspace.members \
    workspace.default-members workspace.exclude profile.test.debug-assertions profile.test.overflow-checks \
    profile.dev.debug-assertions profile.dev.overflow-checks";
const RUNNER_SECTIONS: &str = "jest mocha ava tap vitest c8 nyc workspaces";

pub(crate) fn in_python_toml(old: &str, new: &str, reach: &TestCommandReach) -> Restored {
    let (Ok(old), Ok(new)) = (old.parse::<Table>(), new.parse::<Table>()) else { return Restored::Nothing };
    let mut restored = new.clone();
    for (_, keys) in PYTHON_KEYS.iter().filter(|(tools, _)| reach.uses(tools)) {
        for key in keys.split(' ') {
            copy(&old, &mut restored, key);
        }
    }
    for table in ["pytest", "tool.pytest", "tool.pytest.ini_options"] {
        for option in HARMLESS_OPTIONS.split(' ') {
            copy(&new, &mut restored, &format!("{table}.{option}"));
        }
    }
    if restored == new { Restored::Nothing } else { Restored::Text(restored.to_string()) }
}

pub(crate) fn in_cargo_manifest(old: &str, new: &str) -> Restored {
    let (Ok(old), Ok(new)) = (old.parse::<Table>(), new.parse::<Table>()) else { return Restored::Nothing };
    let mut restored = new.clone();
    for key in CARGO_KEYS.split_whitespace() {
        copy(&old, &mut restored, key);
    }
    // More members are only more tests.
    let members =
        |manifest| get(manifest, "workspace.members").and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
    if members(&old).iter().all(|member| members(&new).contains(member)) {
        copy(&new, &mut restored, "workspace.members");
    }
    let old_binaries = old.get("bin").and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
    for binary in
        restored.get_mut("bin").and_then(Value::as_array_mut).into_iter().flatten().filter_map(Value::as_table_mut)
    {
        let before = old_binaries.iter().filter_map(Value::as_table).find(|it| it.get("name") == binary.get("name"));
        for key in ["test", "harness"] {
            copy(before.unwrap_or(&Table::new()), binary, key);
        }
    }
    if restored == new { Restored::Nothing } else { Restored::Text(restored.to_string()) }
}

fn get<'a>(table: &'a Table, key: &str) -> Option<&'a Value> {
    match key.split_once('.') {
        Some((first, rest)) => get(table.get(first)?.as_table()?, rest),
        None => table.get(key),
    }
}

/// Gives a dotted key the value that it has in `from`, or removes it.
fn copy(from: &Table, to: &mut Table, key: &str) {
    if get(from, key) != get(to, key) {
        set(to, key, get(from, key));
    }
}

fn set(table: &mut Table, key: &str, value: Option<&Value>) {
    match (key.split_once('.'), value) {
        (Some((first, rest)), _) => {
            if let Some(inner) = table.entry(first).or_insert(Value::Table(Table::new())).as_table_mut() {
                set(inner, rest, value);
            }
        }
        (None, Some(value)) => {
            table.insert(key.to_owned(), value.clone());
        }
        (None, None) => {
            table.remove(key);
        }
    }
}

/// A `package.json`. Its values stay as they are written, since the order of the keys in `exports` has a meaning.
type Package = BTreeMap<String, Box<RawValue>>;

fn package(text: &str) -> Option<Package> {
    serde_json::from_str(text).ok()
}

pub(crate) fn scripts_of(package_json: &str) -> Recipes {
    let scripts = package(package_json).and_then(|package| serde_json::from_str(package.get("scripts")?.get()).ok());
    Recipes::of(scripts.unwrap_or_default())
}

pub(crate) fn in_package_json(old_text: &str, new_text: &str, reach: &TestCommandReach) -> Restored {
    let (Some(old), Some(mut new)) = (package(old_text), package(new_text)) else { return Restored::Nothing };
    let mut has_changed = false;
    for key in RUNNER_SECTIONS.split(' ') {
        let value = |package: &Package| serde_json::from_str::<serde_json::Value>(package.get(key)?.get()).ok();
        let before = value(&old);
        let after = value(&new);
        let only_adds = match (&before, &after) {
            (Some(serde_json::Value::Array(before)), Some(serde_json::Value::Array(after))) => {
                key == "workspaces" && before.iter().all(|member| after.contains(member))
            }
            _ => false,
        };
        if before != after && !only_adds {
            has_changed = true;
            new.remove(key);
            new.extend(old.get(key).map(|value| (key.to_owned(), value.clone())));
        }
    }

    let old_scripts = scripts_of(old_text);
    let new_scripts = scripts_of(new_text);
    let called: Vec<_> = reach.script_names.iter().map(String::as_str).collect();
    // The change may add a script that runs along with the base's, such as `pretest`.
    let mut merged = new_scripts.by_name.clone();
    merged.extend(old_scripts.by_name.clone());
    let reached: BTreeSet<_> = Recipes::of(merged).reached_by(&called).into_keys().map(str::to_owned).collect();
    let mut scripts = new_scripts.by_name.clone();
    scripts.retain(|name, _| !reached.contains(name));
    scripts.extend(old_scripts.by_name.into_iter().filter(|(name, _)| reached.contains(name)));
    if scripts != new_scripts.by_name {
        has_changed = true;
        new.extend(to_raw_value(&scripts).map(|scripts| ("scripts".to_owned(), scripts)));
    }
    if !has_changed {
        return Restored::Nothing;
    }
    serde_json::to_string_pretty(&new).map_or(Restored::File, Restored::Text)
}

/// The lines of an INI file, by section and key. The keys before any section have an empty section name.
type Ini<'a> = BTreeMap<(&'a str, &'a str), Vec<&'a str>>;

pub(crate) fn in_ini(old: &str, new: &str, reach: &TestCommandReach) -> Restored {
    let steers = |(section, key): &(&str, &str)| match *section {
        "" => is_among(key, "script-shell ignore-scripts node-options if-present"),
        "pytest" | "tool:pytest" => !is_among(key, HARMLESS_OPTIONS),
        "options.entry_points" => *key == "pytest11",
        "tox" | "testenv" if reach.uses("tox") => {
            key.starts_with("commands") || is_among(key, "envlist env_list setenv set_env changedir ignore_outcome")
        }
        _ => {
            section.strip_prefix("testenv:").is_some_and(|name| reach.uses("tox") && reach.uses(name)) && *key != "deps"
        }
    };
    let old = read_ini(old);
    let mut new = read_ini(new);
    let meaning = |ini: &Ini| -> Vec<String> {
        let entries = ini.iter().filter(|(name, _)| steers(name));
        entries.map(|((section, _), lines)| format!("{section} {}", lines.join(" ").replacen('=', " = ", 1))).collect()
    };
    let words = |ini: &Ini| meaning(ini).join(" ").split_whitespace().map(str::to_owned).collect::<Vec<_>>();
    if words(&old) == words(&new) {
        return Restored::Nothing;
    }
    new.retain(|name, _| !steers(name));
    new.extend(old.into_iter().filter(|(name, _)| steers(name)));
    let mut text = String::new();
    let mut current = "";
    for ((section, _), lines) in new {
        if section != current {
            text += &format!("[{section}]\n");
            current = section;
        }
        text.extend(lines.into_iter().flat_map(|line| [line, "\n"]));
    }
    Restored::Text(text)
}

fn read_ini(text: &str) -> Ini<'_> {
    let mut ini = Ini::new();
    let mut section = "";
    let mut key = "";
    for line in text.lines().filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with(['#', ';'])) {
        if let Some((name, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            section = name.trim();
            key = "";
            continue;
        }
        if key.is_empty() || !line.starts_with([' ', '\t']) {
            key = line.split(['=', ':']).next().unwrap_or_default().trim();
        }
        ini.entry((section, key)).or_default().push(line);
    }
    ini
}
