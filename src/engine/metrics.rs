//! Prometheus metrics. Gauges come from the database, and are the same on every replica; counters are this process's own.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use serde_json::json;

use super::{Engine, today};
use forgecrew_domain::budget::{Period, Scope};
use forgecrew_domain::event::Event;
use forgecrew_store::{Result, Visibility};

/// The name, what it says, the label, and the label's values that are there even at zero.
const FAMILIES: [(&str, &str, &str, &[&str]); 12] = [
    ("runs", "Runs, by their status", "status", &["running", "waiting", "done", "blocked", "failed"]),
    (
        "queue_depth",
        "Runs that wait for a worker, and jobs that are not done",
        "queue",
        &["runs", "deliveries", "outbox"],
    ),
    ("queue_age_seconds", "How long the oldest of them has waited", "queue", &["runs", "deliveries", "outbox"]),
    ("jobs_given_up", "Jobs that were given up in the last 30 days", "queue", &["deliveries", "outbox"]),
    ("runners", "Paired runners", "state", &["online", "offline"]),
    ("spend_dollars", "What the installation has spent on models, in UTC", "period", &["day", "month"]),
    ("budget_dollars", "The installation's limit, where it has one", "period", &[]),
    ("last_backup_timestamp_seconds", "When the last backup was made, or 0", "", &[""]),
    ("webhooks_total", "Webhooks", "result", &["stored", "ignored", "bad_signature", "not_stored"]),
    ("model_calls_total", "Calls to models in runs", "result", &["replied", "failed"]),
    ("runs_ended_total", "Runs that have ended", "status", &["done", "blocked", "failed"]),
    ("takeovers_total", "Runs taken over from a worker that died or stalled", "", &[""]),
];

type Samples = BTreeMap<(String, String), f64>;

#[derive(Default)]
pub struct Counters(Mutex<Samples>);

impl Counters {
    pub fn add(&self, name: &str, label: &str) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner).entry((name.into(), label.into())).or_default() += 1.0;
    }

    pub(super) fn observe(&self, event: &Event) {
        match event {
            Event::ModelReplied { .. } => self.add("model_calls_total", "replied"),
            Event::ModelFailed { .. } => self.add("model_calls_total", "failed"),
            Event::Interrupted { crashed: true } => self.add("takeovers_total", ""),
            Event::RunEnded(ending) => {
                self.add("runs_ended_total", json!(ending)["status"].as_str().unwrap_or_default())
            }
            _ => {}
        }
    }
}

impl Engine {
    /// In Prometheus's text format.
    pub async fn metrics(&self) -> Result<String> {
        let mut samples = self.counters.0.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let mut add =
            |name: &str, label: &str, value| *samples.entry((name.into(), label.into())).or_default() += value;
        FAMILIES.iter().for_each(|(name, _, _, labels)| labels.iter().for_each(|label| add(name, label, 0.0)));
        self.store.gauges().await?.iter().for_each(|(name, label, value)| add(name, label, *value as f64));
        for runner in self.store.runners().await?.iter().filter(|it| !it.revoked && it.run.is_none()) {
            add("runners", if runner.online { "online" } else { "offline" }, 1.0);
        }
        let today = today();
        let spent = self.store.spent(&Visibility::All, Period::Month.of(&today)).await?;
        for period in [Period::Day, Period::Month] {
            let micros: u64 = spent.iter().filter(|it| it.day.starts_with(period.of(&today))).map(|it| it.cost.0).sum();
            add("spend_dollars", period.name(), micros as f64 / 1e6);
            if let Some(limit) = self.config.maximum(&Scope::Installation { period }) {
                add("budget_dollars", period.name(), limit.0 as f64 / 1e6);
            }
        }
        add(
            "last_backup_timestamp_seconds",
            "",
            self.store.last_backup().await?.map_or(0.0, |at| at.as_second() as f64),
        );

        let mut text = String::new();
        for (name, help, label, _) in FAMILIES {
            let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
            text += &format!("# HELP forgecrew_{name} {help}.\n# TYPE forgecrew_{name} {kind}\n");
            for ((_, word), value) in samples.iter().filter(|((own, _), _)| own == name) {
                let labels = if label.is_empty() { String::new() } else { format!("{{{label}=\"{word}\"}}") };
                text += &format!("forgecrew_{name}{labels} {value}\n");
            }
        }
        Ok(text)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_reference_is_made_from_the_families() {
        let row =
            |(name, help, label, _): &(&str, &str, &str, _)| format!("| `forgecrew_{name}` | {label} | {help} |\n");
        let rows: String = super::FAMILIES.iter().map(row).collect();
        forgecrew_testkit::reference::holds(
            "running.md",
            "metrics",
            &format!("| Metric | Label | |\n| --- | --- | --- |\n{rows}"),
        );
    }
}
