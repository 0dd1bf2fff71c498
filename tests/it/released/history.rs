//! The current program reads all that the release logged, and makes the same of it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::Path;

use flate2::read::GzDecoder;
use futures_util::{StreamExt, stream};
use serde_json::Value;

use super::{event_types, recording};
use crate::support::bot::Bot;

const KINDS_OF_RUN: [&str; 8] = ["ask", "chore", "fix", "learn", "plan", "reflect", "review", "study"];

/// The bodies of each log's events by their number, under the log's name.
type Logs = BTreeMap<String, BTreeMap<u64, String>>;

pub(super) async fn lists_the_runs_as_the_release_did(bot: &Bot) {
    let (released, current) = (recording::runs(), bot.runs().await);
    assert_eq!(current.len(), released.len());
    for run in &released {
        assert_is_listed(run, &current);
    }
    let kinds: BTreeSet<_> = current.iter().map(|run| run["kind"].as_str().unwrap()).collect();
    assert_eq!(kinds, KINDS_OF_RUN.into());

    let ids: Vec<_> = released.iter().map(id_of).collect();
    bot.cli(&["runs"]).await.says(0, &ids);
}

pub(super) async fn shows_the_log_of_every_run(bot: &Bot) {
    let logs = logs_in(&recording::file("crew.backup"));
    let show = async |run: Value| {
        let id = id_of(&run);
        let shown = bot.command(&["log", id]).output().await.unwrap();
        assert!(shown.status.success(), "run {id}: {}", String::from_utf8_lossy(&shown.stderr));
        let lines = String::from_utf8(shown.stdout).unwrap().lines().count();
        assert_eq!(lines, logs[&format!("run/{id}")].len(), "run {id} should have a line for each event");
    };
    stream::iter(recording::runs()).for_each_concurrent(4, show).await;
}

/// No command prints the logs that are not a run's, so they are read from a new backup.
pub(super) async fn holds_every_released_event(bot: &Bot) {
    let current = logs_in(&recording::back_up(bot).await);

    for (log, events) in logs_in(&recording::file("crew.backup")) {
        for (number, body) in events {
            assert_eq!(current[&log][&number], body, "event {number} of {log}");
        }
    }
    assert_has_each(&current, "run/", "type", event_types::RUN);
    assert_has_each(&current, "run/", "step", event_types::PLAN);
    assert_has_each(&current, "repo/", "type", event_types::REPOSITORY);
    assert_has_each(&current, "searches/", "type", event_types::SEARCHES);
    assert_has_each(&current, "installation", "type", event_types::INSTALLATION);

    let key = bot.cli(&["key"]).await.stdout;
    assert_eq!(key, fs::read_to_string(recording::file("receipt-key.txt")).unwrap());
}

/// `log --rebuild` reads every event of every log as its Rust type, and folds each run anew.
pub(super) async fn folds_to_the_same_runs(bot: &Bot, finished_since: &[String]) {
    bot.cli(&["log", "--rebuild"]).await.says(0, &[]);
    let current = bot.runs().await;
    for run in recording::runs() {
        if finished_since.iter().any(|id| id == id_of(&run)) {
            assert_eq!(find(&run, &current)["status"], "done", "{run}");
        } else {
            assert_is_listed(&run, &current);
        }
    }
}

fn id_of(run: &Value) -> &str {
    run["run"].as_str().unwrap()
}

fn find<'a>(released: &Value, current: &'a [Value]) -> &'a Value {
    current.iter().find(|run| run["run"] == released["run"]).unwrap_or_else(|| panic!("{released} is not listed"))
}

/// A later version may list more fields.
fn assert_is_listed(released: &Value, current: &[Value]) {
    let listed = find(released, current);
    for (field, value) in released.as_object().unwrap() {
        assert_eq!(&listed[field], value, "`{field}` of {released}");
    }
}

/// `docs/backup.md` has the format.
fn logs_in(backup: &Path) -> Logs {
    let mut logs = Logs::new();
    let mut table = Value::Null;
    for line in BufReader::new(GzDecoder::new(File::open(backup).unwrap())).lines() {
        let mut line: Value = serde_json::from_str(&line.unwrap()).unwrap();
        if line["table"].is_object() {
            table = line["table"].take();
        } else if table["name"] == "events" && line["row"].is_array() {
            let columns = table["columns"].as_array().unwrap();
            let cell = |name: &str| &line["row"][columns.iter().position(|column| column == name).unwrap()];
            let events = logs.entry(cell("log").as_str().unwrap().to_owned()).or_default();
            events.insert(cell("seq").as_u64().unwrap(), cell("body").as_str().unwrap().to_owned());
        }
    }
    logs
}

/// Each of `names` is the field `tag` of some event, in the logs whose names begin with `prefix`.
fn assert_has_each(logs: &Logs, prefix: &str, tag: &str, names: &[&str]) {
    let mut missing: BTreeSet<&str> = names.iter().copied().collect();
    for (_, events) in logs.iter().filter(|(log, _)| log.starts_with(prefix)) {
        for body in events.values() {
            let body: Value = serde_json::from_str(body).unwrap();
            missing.remove(body["event"][tag].as_str().unwrap_or_default());
        }
    }
    assert!(missing.is_empty(), "no log of `{prefix}` has {missing:?}");
}
