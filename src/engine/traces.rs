//! A run's OpenTelemetry trace. It is made from the log when the run ends, so it is whole whichever replicas worked on it.
//! It holds names, times and numbers, and nobody's text.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::Engine;
use forgecrew_crew::Run;
use forgecrew_domain::ids::{RunId, short_hash};
use forgecrew_plumbing::http;
use forgecrew_store::{Entry, LogId};

const LONGEST_EXPORT: Duration = Duration::from_secs(5);

pub fn trace_id(run: &RunId) -> String {
    short_hash(format!("forgecrew run {run}"), 16)
}

/// Puts the id on every line that is logged within, if the log is JSON.
pub fn traced(trace_id: &str) -> tracing::Span {
    tracing::info_span!(target: "trace_ids", "trace", trace_id)
}

impl Engine {
    /// One try. The log has all of it anyway.
    pub(super) async fn export_trace(&self, run: &Run) {
        let Some(collector) = &self.config.collector else { return };
        let export = async {
            let log =
                self.store.entries(&LogId::run(&run.start.run), i64::MAX).await.map_err(|error| error.to_string())?;
            let resource = json!({ "attributes": attributes(json!({ "service.name": collector.service })) });
            let scope = json!({ "scope": { "name": "forgecrew" }, "spans": spans(run, &log) });
            let request =
                http::client_for(&collector.url).map_err(http::cause)?.post(&collector.url).timeout(LONGEST_EXPORT);
            let request = collector.headers().fold(request, |request, (name, value)| request.header(name, value));
            let request = request.json(&json!({ "resourceSpans": [{ "resource": resource, "scopeSpans": [scope] }] }));
            request.send().await.and_then(|answer| answer.error_for_status()).map_err(http::cause)
        };
        if let Err(error) = export.await {
            tracing::warn!(run = %run.start.run, "its trace was not exported: {error}");
        }
    }
}

/// Those since the run last ended. One that is taken up again adds another root to its trace.
fn spans(run: &Run, log: &[Entry<Value>]) -> Vec<Value> {
    let ends: Vec<_> = (1..=log.len()).filter(|place| log[place - 1].event["type"] == "run_ended").collect();
    let log = &log[ends.iter().rev().nth(1).copied().unwrap_or(0)..ends.last().copied().unwrap_or(0)];
    let (Some(first), Some(last)) = (log.first(), log.last()) else { return Vec::new() };
    let (trace, nanos) = (trace_id(&run.start.run), |at: Timestamp| at.as_nanosecond().to_string());
    let span = |id: &str, parent: &str, name: String, [from, to]: [&Entry<Value>; 2], facts, has_failed: bool| {
        json!({
            "traceId": trace, "spanId": id, "parentSpanId": parent, "name": name, "kind": 1,
            "startTimeUnixNano": nanos(from.at), "endTimeUnixNano": nanos(to.at),
            "attributes": attributes(facts), "status": { "code": if has_failed { 2 } else { 0 } },
        })
    };
    let word = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let facts = json!({
        "forgecrew.run": run.start.run, "forgecrew.repository": run.start.repo.to_string(),
        "forgecrew.status": last.event["status"], "forgecrew.cost_micros": run.spent,
    });
    let (root, name) = (&last.hash[..16], format!("run {}", word(&json!(run.start.kind))));
    let mut spans = vec![span(root, "", name, [first, last], facts, last.event["status"] == "failed")];

    for (place, from) in log[..log.len() - 1].iter().enumerate() {
        let (event, later) = (&from.event, &log[place + 1..]);
        let until = |kind| later.iter().find(|it| it.event["type"] == kind).unwrap_or(last);
        let (name, to) = match event["type"].as_str() {
            Some("model_requested") => (format!("chat {}", word(&event["ticket"]["model"])), &later[0]),
            Some("action_allowed") => (word(&event["action"]["kind"]), &later[0]),
            Some("action_asked") => ("wait for an approval".into(), until("action_answered")),
            Some("question_asked") => ("wait for an answer".into(), until("remark_received")),
            _ => continue,
        };
        let facts = json!({
            "gen_ai.agent.name": event["agent"], "forgecrew.cost_micros": to.event["cost_micros"],
            "gen_ai.usage.input_tokens": to.event["usage"]["input"], "gen_ai.usage.output_tokens": to.event["usage"]["output"],
        });
        let has_failed = ["model_failed", "step_failed", "interrupted"].iter().any(|kind| to.event["type"] == *kind);
        spans.push(span(&from.hash[..16], root, name, [from, to], facts, has_failed));
    }
    spans
}

fn attributes(facts: Value) -> Vec<Value> {
    let attribute = |(key, value): (&String, &Value)| match value {
        Value::String(text) => Some(json!({ "key": key, "value": { "stringValue": text } })),
        Value::Number(number) => Some(json!({ "key": key, "value": { "intValue": number.to_string() } })),
        _ => None,
    };
    facts.as_object().into_iter().flatten().filter_map(attribute).collect()
}
