//! The server's side of the broker.

use std::time::Duration;

use async_trait::async_trait;
use axum::http::StatusCode;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Exec, Inspection, Ran, Target, Token};
use crate::SandboxError;
use crate::clip::Clip;
use crate::error::Failure;
use crate::port::Sandbox;
use forgecrew_config::{BrokerConfig, Env};
use forgecrew_domain::action::Exit;
use forgecrew_domain::environment::{CONTAINERS_WORKSPACE, Segment};
use forgecrew_plumbing::http::cause;

const USUAL_LIMIT: Duration = Duration::from_secs(90);
/// An image may have to be pulled or built, and services have to start.
const START_LIMIT: Duration = Duration::from_secs(32 * 60);

type Result<T> = std::result::Result<T, SandboxError>;

#[derive(Clone)]
pub struct Client {
    url: String,
    token: Token,
    http: reqwest::Client,
}

/// One site's container.
pub struct Brokered {
    client: Client,
    id: Segment,
}

impl Client {
    pub fn new(config: &BrokerConfig, env: Env) -> Result<Self> {
        let token = Token::new(config.token(env)?).map_err(|problem| SandboxError::Refused(problem.into()))?;
        let http = super::http().map_err(|error| SandboxError::Refused(cause(error)))?;
        Ok(Self { url: config.url.clone(), token, http })
    }

    pub async fn start(&self, id: &str) -> Result<Brokered> {
        let target = target(id)?;
        self.call::<()>("start", &target, START_LIMIT).await?;
        Ok(Brokered { client: self.clone(), id: target.id })
    }

    pub async fn inspect(&self, id: &str) -> Result<Inspection> {
        self.call("inspect", &target(id)?, USUAL_LIMIT).await
    }

    pub async fn stop(&self, id: &str) -> Result<()> {
        self.call("stop", &target(id)?, USUAL_LIMIT).await
    }

    pub async fn remove(&self, id: &str) -> Result<()> {
        self.call("remove", &target(id)?, USUAL_LIMIT).await
    }

    async fn call<T: DeserializeOwned>(&self, operation: &str, body: &impl Serialize, limit: Duration) -> Result<T> {
        let down =
            |cause| SandboxError::Down(format!("The broker does not answer ({cause}). Start `forgecrew broker`."));
        let request = self.token.sign(self.http.post(format!("{}/{operation}", self.url))).json(body).timeout(limit);
        let response = request.send().await.map_err(cause).map_err(down)?;
        let (status, body) =
            (response.status(), forgecrew_plumbing::http::read(reqwest::Body::from(response)).await.map_err(down)?);
        let strange = |_| {
            let problem = format!(
                "The broker's address answers {status}, and not as a broker does. Check `url` under `[broker]`."
            );
            if status.is_server_error() { SandboxError::Down(problem) } else { SandboxError::Refused(problem) }
        };
        match status {
            StatusCode::OK => serde_json::from_slice(&body).map_err(strange),
            StatusCode::UNAUTHORIZED => Err(SandboxError::Refused(
                "The broker does not accept the token. Give it and the server the same one.".into(),
            )),
            _ => Err(serde_json::from_slice::<Failure>(&body).map_err(strange)?.into()),
        }
    }
}

fn target(id: &str) -> Result<Target> {
    id.parse().map(|id| Target { id }).map_err(SandboxError::Misuse)
}

#[async_trait]
impl Sandbox for Brokered {
    fn path(&self) -> &str {
        CONTAINERS_WORKSPACE
    }

    async fn run(&self, command: &str, limit: Duration, output: &mut Clip) -> Result<Exit> {
        let exec = Exec {
            id: self.id.clone(),
            command: command.into(),
            seconds: limit.as_secs(),
            output_bytes: output.limit(),
        };
        let ran: Ran = self.client.call("exec", &exec, limit + USUAL_LIMIT).await?;
        output.push(ran.output.as_bytes());
        Ok(ran.exit)
    }

    async fn stop(&self) -> Result<()> {
        self.client.remove(self.id.as_str()).await
    }
}
