//! Proves what a model can do, with one small call that is reserved and metered like any other.

use super::Engine;
use super::budgets::today;
use forgecrew_crew::AgentTools;
use forgecrew_crew::templates::render;
use forgecrew_domain::budget::{Scope, reserve};
use forgecrew_domain::catalog::Capability;
use forgecrew_domain::chat::{Message, Model, ModelErrorKind, Reply, Request};
use forgecrew_domain::roles::Agent;
use forgecrew_domain::failure::Diagnosis;
use forgecrew_domain::ids::RunId;
use forgecrew_domain::ledger::{Charge, Payer};
use forgecrew_domain::money::Micros;
use forgecrew_domain::tool::Tool;
use forgecrew_llm::Metered;
use forgecrew_plumbing::random;
use forgecrew_store::Result;

const NAME: &str = "probe";
const TOOL: &str = "read_file";
/// More than the prompt and its tool take with any provider.
const INPUT_TOKENS: u64 = 2000;
/// Room for a model that thinks first.
const OUTPUT_TOKENS: u64 = 4096;

impl Engine {
    pub async fn probe(&self, model: &Model, capability: Capability, by: &str) -> Result<Diagnosis> {
        let model = &self.models.with_least_effort(model.clone()).with_a_reply_of_at_most(OUTPUT_TOKENS);
        let run = RunId::new(format!("{NAME}-{}", random::id(8)));
        let payer = Payer {
            root: run.clone(),
            run,
            repo: String::new(),
            name: String::new(),
            agent: NAME.into(),
            area: String::new(),
            model: model.to_string(),
            person: by.into(),
            day: today(),
        };
        let reservation = reserve(model, INPUT_TOKENS, Micros(0), self.config.max_budget.unwrap_or(Micros(u64::MAX)));
        let scopes = Scope::shared(None).into_iter().filter(|it| matches!(it, Scope::Installation { .. }));
        let reservation = match reservation {
            Ok(reservation)
                if let Some(tx) = self.hold(&payer, scopes.collect(), &[], reservation.amount()).await? =>
            {
                tx.commit().await?;
                reservation
            }
            _ => {
                let problem = format!("{model} was not probed, as the installation's budget does not cover that.");
                return Ok(Diagnosis::Warning {
                    problem,
                    remedy: "`forgecrew report spend` shows where it went.".into(),
                });
            }
        };

        let reserved = reservation.amount();
        let (passed, usage, cost) = match capability {
            Capability::Tools => {
                let tools: Vec<_> = Agent::Guide.tools().into_iter().filter(|it| it.name == TOOL).cloned().collect();
                let [system, task] = ["system", "task"].map(|part| render(&format!("prompts/probe#{part}"), ()));
                let messages = &[Message::User(task)];
                let request = Request {
                    model,
                    agent: NAME,
                    system: &system,
                    tools: &tools,
                    allowed_tools: None,
                    messages,
                    pictures: &[],
                };
                let Metered { result, usage, cost, .. } = self.models.call(reservation, request).await;
                let has_called = |reply: Reply| {
                    reply.calls.iter().any(|it| *it.name == *TOOL && Tool::parse(TOOL, &it.arguments).is_ok())
                };
                (result.map(has_called), usage, cost)
            }
            Capability::Embeddings => {
                let Metered { result, usage, cost, .. } =
                    self.models.embed(reservation, model, &["a tree", "a fast car"]).await;
                (result.map(|vectors| vectors[0] != vectors[1]), usage, cost)
            }
        };
        let mut tx = self.store.begin().await?;
        tx.record_probe(payer, Charge::new(reserved, cost, usage), capability, passed.as_ref().ok().copied()).await?;
        tx.commit().await?;

        let (does, fails, remedy) = match capability {
            Capability::Tools => (
                "calls tools",
                "did not call a tool as it was asked to",
                "Agents need that. Use another model, or turn on its server's tool calling.",
            ),
            Capability::Embeddings => {
                ("gives embeddings", "gave one vector for two texts", "Use a model that is made for embeddings.")
            }
        };
        Ok(match passed {
            Ok(true) => Diagnosis::Good(format!("{model} {does}. The probe cost {cost}.")),
            Ok(false) => Diagnosis::Warning { problem: format!("{model} {fails}."), remedy: remedy.into() },
            Err(error) if error.kind == ModelErrorKind::Unavailable => {
                Diagnosis::Warning { problem: error.message.to_string(), remedy: String::new() }
            }
            Err(error) => Diagnosis::Broken { problem: error.message.to_string(), remedy: String::new() },
        })
    }
}
