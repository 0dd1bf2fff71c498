//! A run's log as people read it: who did what, with the commands, their output, the diffs, the decisions and the cost.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use forgecrew_crew::templates::render;
use forgecrew_domain::action::{Action, CommandOutcome};
use forgecrew_domain::budget::{Scope, Shortfall};
use forgecrew_domain::event::{Event};
use forgecrew_domain::roles::Agent;
use forgecrew_domain::money::Micros;
use forgecrew_domain::outgoing::for_terminal;
use forgecrew_domain::run::Ending;
use forgecrew_domain::secrets::Scrubber;
use forgecrew_domain::text::{clip, plain, single_spaced};
use forgecrew_store::Entry;

/// `forgecrew log RUN --json` has the rest.
const DETAIL_BYTES: usize = 40_000;

#[derive(Serialize)]
pub struct Item {
    seq: i64,
    at: Timestamp,
    /// An agent, a person, `gates` or `crew`.
    actor: String,
    #[serde(rename = "type")]
    kind: Value,
    summary: String,
    /// `good`, `bad` or `waits`, where it is any of them.
    tone: Option<&'static str>,
    cost_micros: Option<Micros>,
    details: Vec<Detail>,
}

#[derive(Serialize)]
struct Detail {
    /// `words`, `command`, `output` or `diff`.
    form: &'static str,
    label: String,
    text: String,
}

/// Those after the event with that number. What looks like a secret is masked, as in a comment.
pub fn of(log: &[Entry<Event>], after: i64, scrubber: &Scrubber, is_the_operator: bool) -> Vec<Item> {
    let (mut items, mut at_work) = (Vec::new(), Agent::Developer);
    for Entry { seq, at, event, .. } in log {
        if let Event::ModelReplied { agent, .. } = event {
            at_work = *agent;
        }
        let is_routine = matches!(
            event,
            Event::ModelRequested { .. }
                | Event::CommentsRead { .. }
                | Event::Checkpointed { .. }
                | Event::Briefed
                | Event::Woken
        );
        if *seq <= after || is_routine {
            continue;
        }
        let mut facts = plain(event);
        let agent = facts
            .as_object_mut()
            .and_then(|it| it.remove("agent"))
            .and_then(|it| serde_json::from_value::<Agent>(it).ok());
        let actor = match event {
            Event::RunStarted(start) => &start.requester.login,
            Event::CommentReceived(remark) => &remark.from,
            Event::ActionAnswered { answer, .. } | Event::AnswerRefused { answer, .. } => &answer.by.login,
            Event::ActionAllowed { action: Action::Command { .. }, .. } | Event::Committed { .. } => at_work.title(),
            Event::ActionAllowed { action: Action::Test { .. } | Action::Gate { .. }, .. } => "gates",
            Event::Tested { .. }
            | Event::BaseTestsFinished(_)
            | Event::Probed(_)
            | Event::ProofTried(_)
            | Event::GateFinished(_)
            | Event::Rejected(_) => "gates",
            _ => agent.map_or("crew", Agent::title),
        };
        let mut summary = render("terminal/log", json!({ "event": plain_and_masked(&facts, scrubber) }));
        if let Event::BudgetWarned { usage, .. } | Event::BudgetReached(Shortfall { usage, .. }) = event
            && matches!(usage.scope, Scope::Installation { .. })
            && !is_the_operator
        {
            summary = "The installation's budget".into();
        }
        let details =
            details(event).into_iter().filter(|(_, _, text)| !text.trim().is_empty()).map(|(form, label, text)| {
                Detail {
                    form,
                    label: label.into(),
                    text: clip(&scrubber.all(&for_terminal(&text)), DETAIL_BYTES).into(),
                }
            });
        items.push(Item {
            seq: *seq,
            at: *at,
            actor: actor.into(),
            summary: single_spaced(&summary),
            tone: tone(event, &facts),
            cost_micros: facts["cost_micros"].as_u64().map(Micros),
            details: details.collect(),
            kind: facts["type"].take(),
        });
    }
    items
}

/// Before it is shortened, which could leave half of a secret that no pattern knows.
fn plain_and_masked(facts: &Value, scrubber: &Scrubber) -> Value {
    match facts {
        Value::String(text) => scrubber.all(&for_terminal(&text[..text.floor_char_boundary(4000)])).into(),
        Value::Array(all) => all.iter().map(|it| plain_and_masked(it, scrubber)).collect(),
        Value::Object(all) => all.iter().map(|(key, it)| (key, plain_and_masked(it, scrubber))).collect(),
        other => other.clone(),
    }
}

fn tone(event: &Event, facts: &Value) -> Option<&'static str> {
    let of = |is_good| Some(if is_good { "good" } else { "bad" });
    match event {
        Event::ActionAsked { .. } | Event::QuestionAsked { .. } | Event::Stalled { .. } | Event::Paused { .. } => {
            Some("waits")
        }
        Event::ActionAnswered { .. } => of(facts["answer"]["choice"]["choice"] == "approve"),
        Event::GateFinished(evidence) if evidence.blocks || facts["outcome"] == "passed" => of(!evidence.blocks),
        Event::Reviewed(opinion) => of(opinion.approved),
        Event::RunEnded(ending) => of(matches!(ending, Ending::Done { .. })),
        Event::Published { .. } => of(true),
        Event::ToolFinished { is_error: true, .. }
        | Event::ActionDenied { .. }
        | Event::AnswerRefused { .. }
        | Event::ModelFailed { .. }
        | Event::Rejected(_)
        | Event::StepFailed { .. }
        | Event::BudgetReached(_) => of(false),
        _ => None,
    }
}

/// The form, the label and the text of each.
fn details(event: &Event) -> Vec<(&'static str, &str, String)> {
    let words = |text: &str| vec![("words", "", text.to_owned())];
    let output = |outcome: &CommandOutcome| vec![("output", "Output", outcome.output.to_string())];
    match event {
        Event::RunStarted(start) => [words(&start.task.body), words(&start.task.request)].concat(),
        Event::CommentReceived(remark) => words(&remark.text),
        Event::QuestionAsked { question, .. } => words(question),
        Event::ModelReplied { turn, .. } => {
            let calls = turn.calls.iter().map(|it| ("output", it.call.name.as_str(), arguments(&it.call.arguments)));
            words(&turn.text).into_iter().chain(calls).collect()
        }
        Event::ActionAllowed { action, .. }
        | Event::ActionAsked { action, .. }
        | Event::ActionDenied { action, .. } => {
            action.commands().iter().map(|command| ("command", "", command.to_string())).collect()
        }
        Event::ToolFinished { output, .. } => vec![("output", "Output", output.to_string())],
        Event::SetupFinished { outcome } => output(outcome),
        Event::Tested { tests, .. } | Event::BaseTestsFinished(tests) => output(&tests.outcome),
        Event::Committed { summary, files, .. } => words(summary)
            .into_iter()
            .chain(files.iter().map(|it| ("diff", it.path.as_str(), it.patch.to_string())))
            .collect(),
        Event::GateFinished(evidence) if evidence.blocks => vec![("output", "Output", evidence.output.to_string())],
        Event::Reviewed(opinion) => words(&opinion.summary),
        Event::Rejected(rejection) => words(&rejection.summary),
        Event::RunEnded(
            Ending::Done { answer: Some(text) }
            | Ending::Blocked { reason: text, .. }
            | Ending::Failed { reason: text, .. },
        ) => words(text),
        _ => Vec::new(),
    }
}

/// One to a line, with no quotes or escapes.
fn arguments(text: &str) -> String {
    let Ok(Value::Object(all)) = text.parse() else { return text.into() };
    all.iter()
        .map(|(name, value)| format!("{name}: {}\n", value.as_str().map_or(value.to_string(), Into::into)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use forgecrew_domain::budget::{BudgetUsage, Period};

    fn shown(event: Event, is_the_operator: bool) -> String {
        let entry = Entry { seq: 1, at: Timestamp::UNIX_EPOCH, hash: String::new(), event };
        json!(of(&[entry], 0, &Scrubber::default(), is_the_operator)).to_string()
    }

    #[test]
    fn colour_hides_no_secret() {
        let output = format!("\x1b[32mglpat-\x1b[0m{}", "x7Kq2mZp9RtV4bNc8WdY").into();
        let shown = shown(Event::ToolFinished { agent: Agent::Developer, output, is_error: false }, true);
        assert!(shown.contains("[redacted]") && !shown.contains("x7Kq"), "{shown}");
    }

    #[test]
    fn only_the_operator_sees_the_installations_figures() {
        let scope = Scope::Installation { period: Period::Day };
        let usage = BudgetUsage { scope, limit: Micros(9_000_000), spent: Micros(8_000_000) };
        let warning = Event::BudgetWarned { usage, percent: 70 };
        assert!(shown(warning.clone(), true).contains("$8.00 of $9.00") && !shown(warning, false).contains('$'));
    }
}
