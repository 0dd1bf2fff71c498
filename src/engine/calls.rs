//! A run's calls to its models, and what is recorded of each.

use super::tasks::{Outcome, needs};
use super::{Engine, StepError};
use forgecrew_crew::{CallPurpose, ModelCall, Run, compaction, router};
use forgecrew_domain::chat::{Cause, Message, Model, ModelError, ModelErrorKind, Request};
use forgecrew_domain::event::Event;
use forgecrew_domain::failure::Origin;
use forgecrew_llm::Metered;

impl Engine {
    pub(super) async fn call_model(&self, run: &Run, call: ModelCall) -> Result<Outcome, StepError> {
        match call.purpose {
            CallPurpose::Turn => self.take_a_turn(run, call).await,
            CallPurpose::Routing => Ok(self.route(run, call).await.into()),
            CallPurpose::Summary => self.summarise(run, call).await,
        }
    }

    async fn take_a_turn(
        &self,
        run: &Run,
        ModelCall { agent, model, reservation, .. }: ModelCall,
    ) -> Result<Outcome, StepError> {
        let tools = run.tools(agent);
        let Metered { result, usage, billed: billed_micros, cost: cost_micros } =
            self.models.call(reservation, needs(run.request(agent, &model, &tools))?).await;
        Ok(match result {
            Ok(reply) => {
                let mut turn = forgecrew_crew::read_reply(agent, run.replies, reply);
                for made in &mut turn.calls {
                    made.holds_key = self.scrubber.known(&made.call.arguments) != made.call.arguments.as_str();
                }
                Event::ModelReplied { agent, turn, usage, cost_micros, billed_micros }.into()
            }
            Err(error) => {
                let consequence = consequence_of(&error, run, &model);
                let events = [Event::ModelFailed { agent, error, cost_micros }];
                Outcome { events: events.into_iter().chain(consequence).collect(), packs: Vec::new() }
            }
        })
    }

    /// If it fails, the compaction goes on with the list of calls and the summary before.
    async fn summarise(
        &self,
        run: &Run,
        ModelCall { agent, model, reservation, .. }: ModelCall,
    ) -> Result<Outcome, StepError> {
        let (tools, messages) = (run.tools(agent), needs(compaction::messages_for_a_summary(run, agent))?);
        let request =
            Request { agent: compaction::NAME, messages: &messages, ..needs(run.request(agent, &model, &tools))? };
        let Metered { result, usage, cost: cost_micros, .. } = self.models.call(reservation, request).await;
        let reply = result.inspect_err(|error| tracing::warn!(run = %run.start.run, "no summary: {}", error.message));
        Ok(Event::Summarised { agent, summary: reply.ok().and_then(compaction::summary_in), usage, cost_micros }.into())
    }

    async fn route(&self, run: &Run, ModelCall { agent, model, reservation, .. }: ModelCall) -> Event {
        let [system, task] = router::prompt(run, agent);
        let (model, messages) = (&model, &[Message::User(task)]);
        let request = Request {
            model,
            agent: router::NAME,
            system: &system,
            tools: &[],
            allowed_tools: None,
            messages,
            pictures: &[],
        };
        let Metered { result, usage, cost: cost_micros, .. } = self.models.call(reservation, request).await;
        let reply = result.inspect_err(|error| tracing::warn!(run = %run.start.run, "not routed: {}", error.message));
        let cause = reply.as_ref().err().map(|error| error.cause);
        let allowed_tools = reply.ok().and_then(|reply| router::allowed_tools(run, agent, &reply));
        Event::Routed { agent, allowed_tools, cause, usage, cost_micros }
    }
}

/// `None` for an error after which the call is made again.
fn consequence_of(error: &ModelError, run: &Run, model: &Model) -> Option<Event> {
    let fallback =
        run.prepared.as_ref().and_then(|it| it.settings.agent_models.fallback.as_ref()).map(Model::to_string);
    let from = model.to_string();
    match (error.cause, fallback.filter(|to| *to != from)) {
        (Cause::Refused, Some(to)) => Some(Event::FellBack { from, to, has_refused: true }),
        (Cause::Refused, None) => Some(StepError::fatal(Origin::Model, &error.message).into_event()),
        _ => (error.kind == ModelErrorKind::Rejected)
            .then(|| StepError::fatal(Origin::Infra, &error.message).into_event()),
    }
}
