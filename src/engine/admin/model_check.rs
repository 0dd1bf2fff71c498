//! Proves what a model can do, with one small call that is reserved and metered like any other.

use super::messages::{ModelCheckSystemPrompt, ModelCheckTask};
use crate::engine::Engine;
use crate::engine::runtime::budgets::today;
use forgecrew_crew::Render;
use forgecrew_crew::agent::tools;
use forgecrew_domain::budget::{Reservation, Scope, reserve};
use forgecrew_domain::catalog::Capability;
use forgecrew_domain::chat::{Message, Model, ModelError, ModelErrorKind, Request};
use forgecrew_domain::failure::Diagnosis;
use forgecrew_domain::ids::RunId;
use forgecrew_domain::ledger::{Charge, Payer};
use forgecrew_domain::money::Micros;
use forgecrew_domain::roles::Agent;
use forgecrew_llm::Metered;
use forgecrew_plumbing::random;
use forgecrew_store::Result;

/// The ledger shows this in the place of an agent.
const NAME: &str = "probe";
const TOOL: &str = "read_file";
/// The prompt and its tool take less than this with any provider.
const INPUT_TOKENS: u64 = 2000;
/// This leaves room for a model that thinks first.
const OUTPUT_TOKENS: u64 = 4096;

/// `by` is the login of the person whom the ledger charges.
pub(crate) async fn check_model(engine: &Engine, model: &Model, capability: Capability, by: &str) -> Result<Diagnosis> {
    let model = &engine.models.with_least_effort(model.clone()).with_a_reply_of_at_most(OUTPUT_TOKENS);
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
    let Some(reservation) = reserve_the_call(engine, model, &payer).await? else {
        return Ok(Diagnosis::Warning {
            problem: format!("{model} was not probed, as the installation's budget does not cover that."),
            remedy: "`forgecrew report spend` shows where it went.".into(),
        });
    };

    let reserved = reservation.amount();
    let (passed, usage, cost) = match capability {
        Capability::Tools => {
            let tool = tools::of(Agent::Guide).find(|tool| tool.spec.name == TOOL).expect("the guide reads files");
            let request = Request {
                model,
                agent: NAME,
                system: &ModelCheckSystemPrompt.render(),
                tools: std::slice::from_ref(&tool.spec),
                allowed_tools: None,
                messages: &[Message::User(ModelCheckTask.render())],
                pictures: &[],
            };
            let Metered { result, usage, cost, .. } = engine.models.call(reservation, request).await;
            let has_called =
                result.map(|reply| reply.calls.iter().any(|call| *call.name == *TOOL && tool.accepts(&call.arguments)));
            (has_called, usage, cost)
        }
        Capability::Embeddings => {
            let Metered { result, usage, cost, .. } =
                engine.models.embed(reservation, model, &["a tree", "a fast car"]).await;
            (result.map(|vectors| vectors[0] != vectors[1]), usage, cost)
        }
    };
    let mut tx = engine.store.begin().await?;
    tx.record_probe(payer, Charge::new(reserved, cost, usage), capability, passed.as_ref().ok().copied()).await?;
    tx.commit().await?;
    Ok(diagnose(model, capability, passed, cost))
}

/// Gives `None` if the installation's budget does not cover the call.
async fn reserve_the_call(engine: &Engine, model: &Model, payer: &Payer) -> Result<Option<Reservation>> {
    let limit = engine.config.max_budget.unwrap_or(Micros(u64::MAX));
    let Ok(reservation) = reserve(model, INPUT_TOKENS, Micros(0), limit) else { return Ok(None) };
    let scopes = Scope::shared(None).into_iter().filter(|scope| matches!(scope, Scope::Installation { .. })).collect();
    let Some(tx) = engine.budgets.hold(payer, scopes, &[], reservation.amount()).await? else { return Ok(None) };
    tx.commit().await?;
    Ok(Some(reservation))
}

fn diagnose(
    model: &Model,
    capability: Capability,
    passed: std::result::Result<bool, ModelError>,
    cost: Micros,
) -> Diagnosis {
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
    match passed {
        Ok(true) => Diagnosis::Good(format!("{model} {does}. The probe cost {cost}.")),
        Ok(false) => Diagnosis::Warning { problem: format!("{model} {fails}."), remedy: remedy.into() },
        Err(error) if error.kind == ModelErrorKind::Unavailable => {
            Diagnosis::Warning { problem: error.message.to_string(), remedy: String::new() }
        }
        Err(error) => Diagnosis::Broken { problem: error.message.to_string(), remedy: String::new() },
    }
}
