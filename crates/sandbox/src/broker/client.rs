//! The server's side of the broker.

use std::time::Duration;

use async_trait::async_trait;
use axum::http::StatusCode;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{ExecRequest, IdRequest, Inspection, Token};
use crate::SandboxError;
use crate::error::WireError;
use crate::executor::output::OutputBuffer;
use crate::executor::{CommandReply, Executor};
use forgecrew_config::{BrokerConfig, Env};
use forgecrew_domain::action::Exit;
use forgecrew_domain::environment::{CONTAINERS_WORKSPACE, Segment};
use forgecrew_plumbing::http::cause;

const USUAL_TIMEOUT: Duration = Duration::from_secs(90);
/// An image may have to be pulled or built, and services have to start.
const START_TIMEOUT: Duration = Duration::from_secs(32 * 60);

type Result<T> = std::result::Result<T, SandboxError>;

#[derive(Clone)]
pub(crate) struct Client {
    url: String,
    token: Token,
    http: reqwest::Client,
}

/// Runs commands in the container that the broker keeps for one sandbox.
pub(crate) struct BrokeredContainer {
    client: Client,
    id: Segment,
}

impl Client {
    pub(crate) fn new(config: &BrokerConfig, env: Env) -> Result<Self> {
        let token = Token::new(config.token(env)?).map_err(|problem| SandboxError::Refused(problem.into()))?;
        let http = super::http().map_err(|error| SandboxError::Refused(cause(error)))?;
        Ok(Self { url: config.url.clone(), token, http })
    }

    pub(crate) async fn start(&self, id: &str) -> Result<BrokeredContainer> {
        let request = id_request(id)?;
        self.call::<()>("start", &request, START_TIMEOUT).await?;
        Ok(BrokeredContainer { client: self.clone(), id: request.id })
    }

    pub(crate) async fn inspect(&self, id: &str) -> Result<Inspection> {
        self.call("inspect", &id_request(id)?, USUAL_TIMEOUT).await
    }

    pub(crate) async fn stop(&self, id: &str) -> Result<()> {
        self.call("stop", &id_request(id)?, USUAL_TIMEOUT).await
    }

    pub(crate) async fn remove(&self, id: &str) -> Result<()> {
        self.call("remove", &id_request(id)?, USUAL_TIMEOUT).await
    }

    async fn call<T: DeserializeOwned>(&self, operation: &str, body: &impl Serialize, limit: Duration) -> Result<T> {
        let down =
            |cause| SandboxError::Down(format!("The broker does not answer ({cause}). Start `forgecrew broker`."));
        let request = self.token.sign(self.http.post(format!("{}/{operation}", self.url))).json(body).timeout(limit);
        let response = request.send().await.map_err(cause).map_err(down)?;
        let status = response.status();
        let body = forgecrew_plumbing::http::read(reqwest::Body::from(response)).await.map_err(down)?;
        let unrecognised = |_| {
            let problem = format!(
                "The broker's address answers {status}, and not as a broker does. Check `url` under `[broker]`."
            );
            if status.is_server_error() { SandboxError::Down(problem) } else { SandboxError::Refused(problem) }
        };
        match status {
            StatusCode::OK => serde_json::from_slice(&body).map_err(unrecognised),
            StatusCode::UNAUTHORIZED => Err(SandboxError::Refused(
                "The broker does not accept the token. Give it and the server the same one.".into(),
            )),
            _ => Err(serde_json::from_slice::<WireError>(&body).map_err(unrecognised)?.into()),
        }
    }
}

fn id_request(id: &str) -> Result<IdRequest> {
    id.parse().map(|id| IdRequest { id }).map_err(SandboxError::Misuse)
}

#[async_trait]
impl Executor for BrokeredContainer {
    fn path(&self) -> &str {
        CONTAINERS_WORKSPACE
    }

    async fn run(&self, command: &str, limit: Duration, output: &mut OutputBuffer) -> Result<Exit> {
        let exec = ExecRequest {
            id: self.id.clone(),
            command: command.into(),
            seconds: limit.as_secs(),
            output_bytes: output.limit(),
        };
        let reply: CommandReply = self.client.call("exec", &exec, limit + USUAL_TIMEOUT).await?;
        output.push(reply.output.as_bytes());
        Ok(reply.exit)
    }

    async fn stop(&self) -> Result<()> {
        self.client.remove(self.id.as_str()).await
    }
}
