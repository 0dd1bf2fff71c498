//! Prometheus metrics. Gauges come from the database and are alike on all replicas. Counters are each process's own.

use std::collections::HashMap;

use prometheus::core::{Collector, MetricVec, MetricVecBuilder};
use prometheus::{GaugeVec, IntCounterVec, Opts, Registry, TextEncoder};

use super::bad_signatures::BadSignatures;
use crate::engine::Engine;
use crate::engine::runtime::budgets::today;
use forgecrew_crew::Event;
use forgecrew_crew::event::{AgentEvent, LifecycleEvent};
use forgecrew_domain::budget::{Period, Scope};
use forgecrew_domain::run::Ending;
use forgecrew_store::{StoreError, Visibility};

struct Family {
    name: &'static str,
    help: &'static str,
    label: Option<&'static str>,
    /// These values of the label are reported even at zero.
    values: &'static [&'static str],
}

const GAUGES: [Family; 8] = [
    Family {
        name: "runs",
        help: "Runs, by their status",
        label: Some("status"),
        values: &["running", "waiting", "done", "blocked", "failed"],
    },
    Family {
        name: "queue_depth",
        help: "Runs that wait for a worker, and jobs that are not done",
        label: Some("queue"),
        values: &["runs", "deliveries", "outbox"],
    },
    Family {
        name: "queue_age_seconds",
        help: "How long the oldest of them has waited",
        label: Some("queue"),
        values: &["runs", "deliveries", "outbox"],
    },
    Family {
        name: "jobs_given_up",
        help: "Jobs that were given up in the last 30 days",
        label: Some("queue"),
        values: &["deliveries", "outbox"],
    },
    Family { name: "runners", help: "Paired runners", label: Some("state"), values: &["online", "offline"] },
    Family {
        name: "spend_dollars",
        help: "What the installation has spent on models, in UTC",
        label: Some("period"),
        values: &["day", "month"],
    },
    Family {
        name: "budget_dollars",
        help: "The installation's limit, where it has one",
        label: Some("period"),
        values: &[],
    },
    Family {
        name: "last_backup_timestamp_seconds",
        help: "When the last backup was made, or 0",
        label: None,
        values: &[],
    },
];

const WEBHOOKS: Family = Family {
    name: "webhooks_total",
    help: "Webhooks",
    label: Some("result"),
    values: &["stored", "ignored", "bad_signature", "not_stored"],
};
const MODEL_CALLS: Family = Family {
    name: "model_calls_total",
    help: "Calls to models in runs",
    label: Some("result"),
    values: &["replied", "failed"],
};
const RUNS_ENDED: Family = Family {
    name: "runs_ended_total",
    help: "Runs that have ended",
    label: Some("status"),
    values: &["done", "blocked", "failed"],
};
const TAKEOVERS: Family = Family {
    name: "takeovers_total",
    help: "Runs taken over from a worker that died or stalled",
    label: None,
    values: &[],
};

const NO_LABEL: &[&str] = &[];

impl Family {
    fn build<T: MetricVecBuilder>(&self, new: fn(Opts, &[&str]) -> prometheus::Result<MetricVec<T>>) -> MetricVec<T> {
        let options = Opts::new(self.name, format!("{}.", self.help)).namespace("forgecrew");
        let metric = new(options, self.label.as_slice()).expect("our names are valid");
        // A series is reported from the moment when it is first asked for.
        if self.label.is_none() {
            metric.with_label_values(NO_LABEL);
        }
        for value in self.values {
            metric.with_label_values(&[value]);
        }
        metric
    }
}

#[derive(Clone, Copy)]
pub enum WebhookResult {
    Stored,
    Ignored,
    BadSignature,
    NotStored,
}

pub struct Metrics {
    pub bad_signatures: BadSignatures,
    webhooks: IntCounterVec,
    model_calls: IntCounterVec,
    runs_ended: IntCounterVec,
    takeovers: IntCounterVec,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            bad_signatures: BadSignatures::default(),
            webhooks: WEBHOOKS.build(IntCounterVec::new),
            model_calls: MODEL_CALLS.build(IntCounterVec::new),
            runs_ended: RUNS_ENDED.build(IntCounterVec::new),
            takeovers: TAKEOVERS.build(IntCounterVec::new),
        }
    }
}

impl Metrics {
    pub fn count_webhook(&self, result: WebhookResult) {
        let result = match result {
            WebhookResult::Stored => "stored",
            WebhookResult::Ignored => "ignored",
            WebhookResult::BadSignature => "bad_signature",
            WebhookResult::NotStored => "not_stored",
        };
        self.webhooks.with_label_values(&[result]).inc();
    }

    pub fn observe(&self, event: &Event) {
        let counter = match event {
            Event::Agent(AgentEvent::ModelReplied { .. }) => self.model_calls.with_label_values(&["replied"]),
            Event::Agent(AgentEvent::ModelFailed { .. }) => self.model_calls.with_label_values(&["failed"]),
            Event::Lifecycle(LifecycleEvent::Interrupted { crashed: true }) => {
                self.takeovers.with_label_values(NO_LABEL)
            }
            Event::Lifecycle(LifecycleEvent::RunEnded(ending)) => {
                self.runs_ended.with_label_values(&[status_of(ending)])
            }
            _ => return,
        };
        counter.inc();
    }
}

pub(super) fn status_of(ending: &Ending) -> &'static str {
    match ending {
        Ending::Done { .. } => "done",
        Ending::Blocked { .. } => "blocked",
        Ending::Failed { .. } => "failed",
    }
}

/// Gives all metrics in Prometheus's text format.
pub(crate) async fn scrape(engine: &Engine) -> Result<String, StoreError> {
    let registry = Registry::new();
    let register = |metric: Box<dyn Collector>| registry.register(metric).expect("each name is used once");
    for gauge in read_gauges(engine).await?.into_values() {
        register(Box::new(gauge));
    }
    let Metrics { webhooks, model_calls, runs_ended, takeovers, .. } = &engine.metrics;
    for counter in [webhooks, model_calls, runs_ended, takeovers] {
        register(Box::new(counter.clone()));
    }
    let mut text =
        TextEncoder::new().encode_to_string(&registry.gather()).expect("each gathered family has a name and a series");
    // The library leaves out a family with no series, which would make its name look wrong to whoever writes an alert.
    for Family { name, help, .. } in &GAUGES {
        if !text.contains(&format!("# TYPE forgecrew_{name} ")) {
            text += &format!("# HELP forgecrew_{name} {help}.\n# TYPE forgecrew_{name} gauge\n");
        }
    }
    Ok(text)
}

async fn read_gauges(engine: &Engine) -> Result<HashMap<&'static str, GaugeVec>, StoreError> {
    let Engine { store, config, .. } = engine;
    let gauges: HashMap<_, _> = GAUGES.iter().map(|family| (family.name, family.build(GaugeVec::new))).collect();
    let add = |name: &str, label: &str, value: f64| gauges[name].with_label_values(&[label]).add(value);

    for (name, label, value) in store.gauges().await? {
        add(&name, &label, value as f64);
    }
    for runner in store.runners().await? {
        if !runner.revoked && runner.run.is_none() {
            add("runners", if runner.online { "online" } else { "offline" }, 1.0);
        }
    }
    let today = today();
    let spent = store.spent(&Visibility::All, Period::Month.of(&today)).await?;
    for period in [Period::Day, Period::Month] {
        let micros: u64 = spent.iter().filter(|it| it.day.starts_with(period.of(&today))).map(|it| it.cost.0).sum();
        add("spend_dollars", period.name(), micros as f64 / 1e6);
        if let Some(limit) = config.maximum(&Scope::Installation { period }) {
            add("budget_dollars", period.name(), limit.0 as f64 / 1e6);
        }
    }
    if let Some(at) = store.last_backup().await? {
        gauges["last_backup_timestamp_seconds"].with_label_values(NO_LABEL).set(at.as_second() as f64);
    }
    Ok(gauges)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reference_is_made_from_the_families() {
        let row = |Family { name, help, label, .. }| {
            format!("| `forgecrew_{name}` | {} | {help} |\n", label.unwrap_or_default())
        };
        let rows: String = GAUGES.into_iter().chain([WEBHOOKS, MODEL_CALLS, RUNS_ENDED, TAKEOVERS]).map(row).collect();
        forgecrew_testkit::reference::holds(
            "running.md",
            "metrics",
            &format!("| Metric | Label | |\n| --- | --- | --- |\n{rows}"),
        );
    }
}
