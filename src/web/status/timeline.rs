//! A run's log as people read it: who did what, with commands, output, diffs, decisions and cost.

use serde_json::Value;

use super::messages::{Detail, DetailForm, EventHeading, EventSummary, TimelineItem, Tone};
use forgecrew_crew::event::{
    AgentEvent, ApprovalEvent, ChangeEvent, FixEvent, LifecycleEvent, PlanEvent, SandboxEvent, SpendEvent, ThreadEvent,
};
use forgecrew_crew::{Event, Render};
use forgecrew_domain::action::Action;
use forgecrew_domain::budget::Shortfall;
use forgecrew_domain::gate::GateOutcome;
use forgecrew_domain::money::Micros;
use forgecrew_domain::outgoing::for_terminal;
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::{Choice, Ending};
use forgecrew_domain::secrets::Scrubber;
use forgecrew_domain::text::{clip, plain, single_spaced};
use forgecrew_store::Entry;

/// `forgecrew log RUN --json` has the rest.
const DETAIL_BYTES: usize = 40_000;
/// A summary shows far less of each text, so the rest need not be searched for secrets.
const SUMMARISED_BYTES: usize = 4000;

/// Shows the events after the one numbered `after`. What looks like a secret is masked, as in a comment.
pub(super) fn of(log: &[Entry<Event>], after: i64, scrubber: &Scrubber, is_the_operator: bool) -> Vec<TimelineItem> {
    let mut items = Vec::new();
    let mut agent_at_work = Agent::Developer;
    for Entry { seq, at, event, .. } in log {
        if let Event::Agent(AgentEvent::ModelReplied { agent, .. }) = event {
            agent_at_work = *agent;
        }
        if *seq <= after || is_routine(event) {
            continue;
        }
        let mut fields = plain(event);
        // The agent is shown as the actor, so the summary leaves it out.
        let named_agent = fields.as_object_mut().and_then(|fields| fields.remove("agent"));
        let named_agent = named_agent.and_then(|agent| serde_json::from_value::<Agent>(agent).ok());
        // The heading says which step of a plan it is.
        let step = fields.as_object_mut().and_then(|fields| fields.insert("step".into(), "".into()));
        let name = step.as_ref().unwrap_or(&fields["type"]).as_str().unwrap_or_default();
        let heading = EventHeading { name }.render().to_string();
        let summary = if is_about_a_budget_of_the_operators(event) && !is_the_operator {
            "The installation's budget".into()
        } else {
            single_spaced(&EventSummary { event: masked(&fields, scrubber) }.render())
        };
        let mut details = details(event);
        details.retain(|detail| !detail.text.trim().is_empty());
        for detail in &mut details {
            detail.text = clip(&scrubber.all(&for_terminal(&detail.text)), DETAIL_BYTES).into();
        }
        items.push(TimelineItem {
            seq: *seq,
            at: *at,
            actor: actor(event, named_agent, agent_at_work).into(),
            event_type: fields["type"].as_str().unwrap_or_default().into(),
            heading,
            summary,
            tone: tone(event),
            cost_micros: fields["cost_micros"].as_u64().map(Micros),
            details,
        });
    }
    items
}

fn is_routine(event: &Event) -> bool {
    matches!(
        event,
        Event::Spend(SpendEvent::ModelRequested { .. })
            | Event::Agent(AgentEvent::CommentsRead { .. })
            | Event::Change(ChangeEvent::Checkpointed { .. })
            | Event::Fix(FixEvent::Briefed)
            | Event::Sandbox(SandboxEvent::Woken)
            | Event::Approval(ApprovalEvent::ActionAllowed { action: Action::Plan(_), .. })
            | Event::Plan(
                PlanEvent::Briefed { .. }
                    | PlanEvent::Rested { .. }
                    | PlanEvent::HandoffAccepted { .. }
                    | PlanEvent::HandoffSuperseded { .. }
                    | PlanEvent::MessagesChecked { .. }
                    | PlanEvent::StoriesRead
                    | PlanEvent::ComparedByMeaning { .. }
                    | PlanEvent::ChildChanged(_)
            )
    )
}

fn is_about_a_budget_of_the_operators(event: &Event) -> bool {
    match event {
        Event::Spend(SpendEvent::BudgetWarned { usage, .. } | SpendEvent::BudgetReached(Shortfall { usage, .. })) => {
            usage.scope.is_the_operators()
        }
        _ => false,
    }
}

fn actor(event: &Event, named_agent: Option<Agent>, agent_at_work: Agent) -> &str {
    match event {
        Event::Lifecycle(LifecycleEvent::RunStarted(start)) => &start.requester.login,
        Event::Thread(ThreadEvent::CommentReceived(comment)) => &comment.from,
        Event::Plan(PlanEvent::MessageReceived(message)) => &message.user_comment.from,
        Event::Approval(ApprovalEvent::ActionAnswered { answer, .. } | ApprovalEvent::AnswerRefused { answer, .. }) => {
            &answer.by.login
        }
        Event::Approval(ApprovalEvent::ActionAllowed { action: Action::Command { .. }, .. })
        | Event::Change(ChangeEvent::Committed { .. }) => agent_at_work.title(),
        Event::Approval(ApprovalEvent::ActionAllowed { action: Action::Test { .. } | Action::Gate { .. }, .. })
        | Event::Change(
            ChangeEvent::Tested { .. }
            | ChangeEvent::BaseTestsFinished(_)
            | ChangeEvent::Probed(_)
            | ChangeEvent::ProofTried(_)
            | ChangeEvent::GateFinished(_),
        )
        | Event::Fix(FixEvent::Rejected(_)) => "gates",
        _ => named_agent.map_or("crew", Agent::title),
    }
}

/// Secrets are masked before the template shortens a text, which could leave half of one that no pattern knows.
pub(super) fn masked(value: &Value, scrubber: &Scrubber) -> Value {
    match value {
        Value::String(text) => scrubber.all(&for_terminal(&text[..text.floor_char_boundary(SUMMARISED_BYTES)])).into(),
        Value::Array(items) => items.iter().map(|item| masked(item, scrubber)).collect(),
        Value::Object(fields) => fields.iter().map(|(name, field)| (name, masked(field, scrubber))).collect(),
        other => other.clone(),
    }
}

fn tone(event: &Event) -> Option<Tone> {
    let good_if = |is_good| if is_good { Tone::Good } else { Tone::Bad };
    Some(match event {
        Event::Approval(ApprovalEvent::ActionAsked { .. })
        | Event::Thread(ThreadEvent::QuestionAsked { .. })
        | Event::Sandbox(SandboxEvent::Stalled { .. })
        | Event::Lifecycle(LifecycleEvent::Paused { .. }) => Tone::Waits,
        Event::Approval(ApprovalEvent::ActionAnswered { answer, .. }) => {
            good_if(matches!(answer.choice, Choice::Approve { .. }))
        }
        Event::Change(ChangeEvent::GateFinished(evidence)) if evidence.blocks => Tone::Bad,
        Event::Change(ChangeEvent::GateFinished(evidence)) if evidence.outcome == GateOutcome::Passed => Tone::Good,
        Event::Change(ChangeEvent::Reviewed(opinion)) => good_if(opinion.approved),
        Event::Lifecycle(LifecycleEvent::RunEnded(ending)) => good_if(matches!(ending, Ending::Done { .. })),
        Event::Fix(FixEvent::Published { .. }) => Tone::Good,
        Event::Agent(AgentEvent::ToolFinished { is_error: true, .. } | AgentEvent::ModelFailed { .. })
        | Event::Approval(ApprovalEvent::ActionDenied { .. } | ApprovalEvent::AnswerRefused { .. })
        | Event::Fix(FixEvent::Rejected(_))
        | Event::Lifecycle(LifecycleEvent::StepFailed { .. })
        | Event::Spend(SpendEvent::BudgetReached(_)) => Tone::Bad,
        _ => return None,
    })
}

/// The texts are not masked yet.
fn details(event: &Event) -> Vec<Detail> {
    let detail = |form, label: &str, text: &str| Detail { form, label: label.into(), text: text.into() };
    let words = |text: &str| detail(DetailForm::Words, "", text);
    let output = |text: &str| detail(DetailForm::Output, "Output", text);
    match event {
        Event::Lifecycle(LifecycleEvent::RunStarted(start)) => {
            // A command in the issue's own text has its words from there.
            let request = if start.task.body.contains(start.task.request.as_str()) { "" } else { &start.task.request };
            vec![words(&start.task.body), words(request)]
        }
        Event::Lifecycle(LifecycleEvent::RunEnded(
            Ending::Done { answer: Some(text) }
            | Ending::Blocked { reason: text, .. }
            | Ending::Failed { reason: text, .. },
        )) => vec![words(text)],
        Event::Thread(ThreadEvent::CommentReceived(comment)) => vec![words(&comment.text)],
        Event::Thread(ThreadEvent::QuestionAsked { question, .. }) => vec![words(question)],
        Event::Agent(AgentEvent::ModelReplied { turn, .. }) => {
            let calls = turn.calls.iter().map(|it| &it.call);
            let calls = calls.map(|call| detail(DetailForm::Output, call.name.as_str(), &arguments(&call.arguments)));
            [words(&turn.text)].into_iter().chain(calls).collect()
        }
        Event::Agent(AgentEvent::ToolFinished { output: text, .. }) => vec![output(text)],
        Event::Approval(
            ApprovalEvent::ActionAllowed { action, .. }
            | ApprovalEvent::ActionAsked { action, .. }
            | ApprovalEvent::ActionDenied { action, .. },
        ) => action.commands().iter().map(|command| detail(DetailForm::Command, "", command)).collect(),
        Event::Sandbox(SandboxEvent::SetupFinished { outcome }) => vec![output(&outcome.output)],
        Event::Change(ChangeEvent::Tested { tests, .. } | ChangeEvent::BaseTestsFinished(tests)) => {
            vec![output(&tests.outcome.output)]
        }
        Event::Change(ChangeEvent::Committed { summary, files, .. }) => {
            let diffs = files.iter().map(|file| detail(DetailForm::Diff, &file.path, &file.patch));
            [words(summary)].into_iter().chain(diffs).collect()
        }
        Event::Change(ChangeEvent::GateFinished(evidence)) if evidence.blocks => vec![output(&evidence.output)],
        Event::Change(ChangeEvent::Reviewed(opinion)) => vec![words(&opinion.summary)],
        Event::Fix(FixEvent::Rejected(rejection)) => vec![words(&rejection.summary)],
        _ => Vec::new(),
    }
}

/// Lists a tool call's arguments one to a line, with no quotes or escapes.
fn arguments(text: &str) -> String {
    let Ok(Value::Object(all)) = text.parse() else { return text.into() };
    all.iter()
        .map(|(name, value)| format!("{name}: {}\n", value.as_str().map_or(value.to_string(), Into::into)))
        .collect()
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use serde_json::json;

    use super::*;
    use forgecrew_domain::budget::{BudgetUsage, Period};

    fn shown(event: Event, is_the_operator: bool) -> String {
        let entry = Entry { seq: 1, at: Timestamp::UNIX_EPOCH, hash: String::new(), event };
        json!(of(&[entry], 0, &Scrubber::default(), is_the_operator)).to_string()
    }

    #[test]
    fn colour_hides_no_secret() {
        let output = format!("\x1b[32mglpat-\x1b[0m{}", "x7Kq2mZp9RtV4bNc8WdY").into();
        let shown = shown(AgentEvent::ToolFinished { agent: Agent::Developer, output, is_error: false }.into(), true);
        assert!(shown.contains("[redacted]") && !shown.contains("x7Kq"), "{shown}");
    }

    #[test]
    fn only_the_operator_sees_the_installations_figures() {
        let scope = forgecrew_domain::budget::Scope::Installation { period: Period::Day };
        let usage = BudgetUsage { scope, limit: Micros(9_000_000), spent: Micros(8_000_000) };
        let warning = Event::from(SpendEvent::BudgetWarned { usage, percent: 70 });
        assert!(shown(warning.clone(), true).contains("$8.00 of $9.00") && !shown(warning, false).contains('$'));
    }
}
