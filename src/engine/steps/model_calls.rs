//! A run's calls to its models, and what is recorded of each.

use forgecrew_crew::Run;
use forgecrew_crew::agent::{CallPurpose, ModelCall, compaction, router};
use forgecrew_crew::event::AgentEvent;
use forgecrew_domain::chat::{Message, Model, Request};
use forgecrew_domain::roles::Agent;
use forgecrew_domain::secrets::Scrubber;
use forgecrew_llm::Metered;

use super::{Outcome, expected};
use crate::engine::{Engine, StepError};

pub(super) async fn call(engine: &Engine, run: &Run, call: ModelCall) -> Result<Outcome, StepError> {
    let ModelCall { agent, purpose, model, reservation } = call;
    let tools = run.tools(agent);
    let turn = expected(run.request(agent, &model, &tools))?;
    Ok(match purpose {
        CallPurpose::Turn => {
            outcome_of_a_turn(run, agent, &model, engine.models.call(reservation, turn).await, &engine.scrubber)
        }
        // If this fails, the compaction goes on with the list of calls and the summary before.
        CallPurpose::Summary => {
            let messages = expected(compaction::messages_for_a_summary(run, agent))?;
            let request = Request { agent: compaction::NAME, messages: &messages, ..turn };
            let Metered { result, usage, cost, .. } = engine.models.call(reservation, request).await;
            let reply =
                result.inspect_err(|error| tracing::warn!(run = %run.start.run, "no summary: {}", error.message));
            Outcome::of(AgentEvent::Summarised {
                agent,
                summary: reply.ok().and_then(compaction::summary_in),
                usage,
                cost_micros: cost,
            })
        }
        CallPurpose::Routing => {
            let [system, task] = router::prompt(run, agent);
            let messages = &[Message::User(task)];
            let request = Request {
                model: &model,
                agent: router::NAME,
                system: &system,
                tools: &[],
                allowed_tools: None,
                messages,
                pictures: &[],
            };
            let Metered { result, usage, cost, .. } = engine.models.call(reservation, request).await;
            let reply =
                result.inspect_err(|error| tracing::warn!(run = %run.start.run, "not routed: {}", error.message));
            let cause = reply.as_ref().err().map(|error| error.cause);
            let allowed_tools = reply.ok().and_then(|reply| router::allowed_tools(run, agent, &reply));
            Outcome::of(AgentEvent::Routed { agent, allowed_tools, cause, usage, cost_micros: cost })
        }
    })
}

fn outcome_of_a_turn(
    run: &Run,
    agent: Agent,
    model: &Model,
    metered: Metered<forgecrew_domain::chat::Reply>,
    scrubber: &Scrubber,
) -> Outcome {
    let Metered { result, usage, billed, cost } = metered;
    match result {
        Ok(reply) => {
            let mut turn = forgecrew_crew::agent::read_reply(agent, run.spend.replies, reply);
            for made in &mut turn.calls {
                made.holds_key = scrubber.known(&made.call.arguments) != made.call.arguments.as_str();
            }
            Outcome::of(AgentEvent::ModelReplied { agent, turn, usage, cost_micros: cost, billed_micros: billed })
        }
        Err(error) => {
            let consequence = run.after_a_model_error(model, &error);
            let mut outcome = Outcome::of(AgentEvent::ModelFailed { agent, error, cost_micros: cost });
            outcome.events.extend(consequence);
            outcome
        }
    }
}
