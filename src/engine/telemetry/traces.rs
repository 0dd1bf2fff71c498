//! A run's OpenTelemetry trace. It is made from the log when the run ends, so it is whole whichever replicas worked on
//! the run. It holds names, times and numbers, and nobody's text.

use std::time::Duration;

use serde_json::{Value, json};

use super::metrics::status_of;
use crate::engine::Engine;
use forgecrew_crew::event::{AgentEvent, ApprovalEvent, LifecycleEvent, SpendEvent, ThreadEvent};
use forgecrew_crew::{Event, Run};
use forgecrew_domain::chat::Usage;
use forgecrew_domain::ids::{RunId, short_hash};
use forgecrew_domain::money::Micros;
use forgecrew_domain::run::Ending;
use forgecrew_plumbing::http;
use forgecrew_store::{Entry, LogId};

const LONGEST_EXPORT: Duration = Duration::from_secs(5);

pub(crate) fn trace_id(run: &RunId) -> String {
    short_hash(format!("forgecrew run {run}"), 16)
}

/// Puts the id on every line that is logged within, if the log is JSON.
pub(crate) fn traced(trace_id: &str) -> tracing::Span {
    tracing::info_span!(target: "trace_ids", "trace", trace_id)
}

/// The export is tried only once, since the log holds all of it anyway.
pub(crate) async fn export_trace(engine: &Engine, run: &Run) {
    let Some(collector) = &engine.config.collector else { return };
    let export = async {
        let log =
            engine.store.entries(&LogId::run(&run.start.run), i64::MAX).await.map_err(|error| error.to_string())?;
        let resource = json!({ "attributes": attributes(&json!({ "service.name": collector.service })) });
        let scope = json!({ "scope": { "name": "forgecrew" }, "spans": spans(run, &log) });
        let body = json!({ "resourceSpans": [{ "resource": resource, "scopeSpans": [scope] }] });
        let client = http::client_for(&collector.url).map_err(http::cause)?;
        let mut request = client.post(&collector.url).timeout(LONGEST_EXPORT);
        for (name, value) in collector.headers() {
            request = request.header(name, value);
        }
        request.json(&body).send().await.and_then(|answer| answer.error_for_status()).map_err(http::cause)
    };
    if let Err(error) = export.await {
        tracing::warn!(run = %run.start.run, "its trace was not exported: {error}");
    }
}

struct Span<'a> {
    id: &'a str,
    name: String,
    start: &'a Entry<Event>,
    end: &'a Entry<Event>,
    attributes: Value,
    has_failed: bool,
}

impl Span<'_> {
    fn to_otlp(&self, trace_id: &str, parent_id: &str) -> Value {
        const KIND_INTERNAL: u8 = 1;
        const STATUS_UNSET: u8 = 0;
        const STATUS_ERROR: u8 = 2;
        json!({
            "traceId": trace_id,
            "spanId": self.id,
            "parentSpanId": parent_id,
            "name": self.name,
            "kind": KIND_INTERNAL,
            "startTimeUnixNano": self.start.at.as_nanosecond().to_string(),
            "endTimeUnixNano": self.end.at.as_nanosecond().to_string(),
            "attributes": attributes(&self.attributes),
            "status": { "code": if self.has_failed { STATUS_ERROR } else { STATUS_UNSET } },
        })
    }
}

/// Covers the events since the run's previous end. A run that is taken up again adds another root to its trace.
fn spans(run: &Run, log: &[Entry<Event>]) -> Vec<Value> {
    let mut endings = log.iter().enumerate().rev().filter_map(|(index, entry)| match &entry.event {
        Event::Lifecycle(LifecycleEvent::RunEnded(ending)) => Some((index, ending)),
        _ => None,
    });
    let Some((last, ending)) = endings.next() else { return Vec::new() };
    let first = endings.next().map_or(0, |(index, _)| index + 1);
    let root = Span {
        id: span_id(&log[last]),
        name: format!("run {}", json!(run.start.kind).as_str().unwrap_or_default()),
        start: &log[first],
        end: &log[last],
        attributes: json!({
            "forgecrew.run": run.start.run,
            "forgecrew.repository": run.start.repo.to_string(),
            "forgecrew.status": status_of(ending),
            "forgecrew.cost_micros": run.spend.spent,
        }),
        has_failed: matches!(ending, Ending::Failed { .. }),
    };

    let trace_id = trace_id(&run.start.run);
    let mut spans = vec![root.to_otlp(&trace_id, "")];
    for index in first..last {
        if let Some(span) = span_started_by(&log[index], &log[index + 1..=last]) {
            spans.push(span.to_otlp(&trace_id, root.id));
        }
    }
    spans
}

/// A wait that nobody answered lasts until the last of the `later` events.
fn span_started_by<'a>(start: &'a Entry<Event>, later: &'a [Entry<Event>]) -> Option<Span<'a>> {
    let until = |is_the_end: fn(&Event) -> bool| later.iter().find(|entry| is_the_end(&entry.event)).or(later.last());
    let (name, agent, end) = match &start.event {
        Event::Spend(SpendEvent::ModelRequested { agent, billing, .. }) => {
            (format!("chat {}", billing.model), Some(agent), later.first()?)
        }
        Event::Approval(ApprovalEvent::ActionAllowed { action, .. }) => {
            let stored_kind = json!(action)["kind"].as_str().unwrap_or_default().to_owned();
            (stored_kind, None, later.first()?)
        }
        Event::Approval(ApprovalEvent::ActionAsked { .. }) => {
            let end = until(|event| matches!(event, Event::Approval(ApprovalEvent::ActionAnswered { .. })))?;
            ("wait for an approval".into(), None, end)
        }
        Event::Thread(ThreadEvent::QuestionAsked { agent, .. }) => {
            let end = until(|event| matches!(event, Event::Thread(ThreadEvent::CommentReceived(_))))?;
            ("wait for an answer".into(), Some(agent), end)
        }
        _ => return None,
    };
    let (cost, usage) = cost_and_usage(&end.event);
    let attributes = json!({
        "gen_ai.agent.name": agent,
        "forgecrew.cost_micros": cost,
        "gen_ai.usage.input_tokens": usage.map(|usage| usage.input),
        "gen_ai.usage.output_tokens": usage.map(|usage| usage.output),
    });
    let has_failed = matches!(
        end.event,
        Event::Agent(AgentEvent::ModelFailed { .. })
            | Event::Lifecycle(LifecycleEvent::StepFailed { .. } | LifecycleEvent::Interrupted { .. })
    );
    Some(Span { id: span_id(start), name, start, end, attributes, has_failed })
}

fn span_id(entry: &Entry<Event>) -> &str {
    &entry.hash[..16]
}

fn cost_and_usage(event: &Event) -> (Option<Micros>, Option<Usage>) {
    match event {
        Event::Agent(
            AgentEvent::ModelReplied { cost_micros, usage, .. }
            | AgentEvent::Routed { cost_micros, usage, .. }
            | AgentEvent::Summarised { cost_micros, usage, .. },
        ) => (Some(*cost_micros), *usage),
        Event::Agent(AgentEvent::ModelFailed { cost_micros, .. }) => (Some(*cost_micros), None),
        _ => (None, None),
    }
}

/// Lists an object's fields as OTLP attributes, without those that are null.
fn attributes(fields: &Value) -> Vec<Value> {
    let attribute = |(key, value): (&String, &Value)| match value {
        Value::String(text) => Some(json!({ "key": key, "value": { "stringValue": text } })),
        Value::Number(number) => Some(json!({ "key": key, "value": { "intValue": number.to_string() } })),
        _ => None,
    };
    fields.as_object().into_iter().flatten().filter_map(attribute).collect()
}
