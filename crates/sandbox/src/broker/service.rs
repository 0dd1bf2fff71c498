//! The broker's own side: its five routes, and the collection of leftover containers.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use bollard::Docker;
use tokio::sync::OnceCell;

use super::{DECISION_ROUTE, Decision, ExecRequest, IdRequest, Inspection, Location, Roots, STARTED_ROUTE, Token};
use crate::SandboxError;
use crate::error::WireError;
use crate::executor::docker::engine::{self, EngineDescription};
use crate::executor::docker::{Container, Recipe};
use crate::executor::output::OutputBuffer;
use crate::executor::{CommandReply, Executor};
use forgecrew_domain::environment::Segment;
use forgecrew_domain::settings::Limits;
use forgecrew_plumbing::http::cause;
use forgecrew_plumbing::lock;

const BODY_LIMIT: usize = 1 << 20;
const MAX_COMMAND_SECONDS: u64 = 24 * 3600;
const SERVER_TIMEOUT: Duration = Duration::from_secs(20);
const GARBAGE_INTERVAL: Duration = Duration::from_secs(60);

type Result<T> = std::result::Result<T, SandboxError>;

pub struct Broker {
    token: Token,
    server: String,
    roots: Roots,
    builds: bool,
    http: reqwest::Client,
    docker: OnceCell<(Docker, EngineDescription)>,
    /// The containers that this process has started, by the ids of their sandboxes.
    containers: Mutex<HashMap<Segment, Arc<Container>>>,
}

impl IntoResponse for SandboxError {
    fn into_response(self) -> Response {
        tracing::warn!("{self}");
        let status =
            if self.is_transient() { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::UNPROCESSABLE_ENTITY };
        (status, Json(WireError::from(self))).into_response()
    }
}

async fn require_token(State(broker): State<Arc<Broker>>, request: Request, next: Next) -> Response {
    if !broker.token.admits(request.headers()) {
        return (StatusCode::UNAUTHORIZED, "The token is missing or wrong.\n").into_response();
    }
    next.run(request).await
}

impl Broker {
    pub fn new(token: Token, server: String, roots: Roots, builds: bool) -> reqwest::Result<Self> {
        Ok(Self {
            token,
            server,
            roots,
            builds,
            http: super::http()?,
            docker: OnceCell::new(),
            containers: Mutex::default(),
        })
    }

    pub fn router(self: Arc<Self>) -> Router {
        let start = async |State(broker): State<Arc<Self>>, Json(request): Json<IdRequest>| {
            broker.start(&request.id).await.map(|_| Json(()))
        };
        let exec = async |State(broker): State<Arc<Self>>, Json(request): Json<ExecRequest>| {
            broker.exec(request).await.map(Json)
        };
        let inspect = async |State(broker): State<Arc<Self>>, Json(request): Json<IdRequest>| {
            broker.inspect(&request.id).await.map(Json)
        };
        let stop = async |State(broker): State<Arc<Self>>, Json(request): Json<IdRequest>| {
            broker.stop(&request.id).await.map(Json)
        };
        let remove = async |State(broker): State<Arc<Self>>, Json(request): Json<IdRequest>| {
            broker.remove(&request.id).await.map(Json)
        };
        Router::new()
            .route("/start", post(start))
            .route("/exec", post(exec))
            .route("/inspect", post(inspect))
            .route("/stop", post(stop))
            .route("/remove", post(remove))
            .layer(DefaultBodyLimit::max(BODY_LIMIT))
            .layer(from_fn_with_state(self.clone(), require_token))
            .with_state(self)
    }

    async fn start(&self, id: &Segment) -> Result<Arc<Container>> {
        let Some(decision) = self.decision(id).await? else {
            return Err(SandboxError::Refused(format!("The server has no decision for `{id}`.")));
        };
        let folder = self.roots.locate(&decision.location).map_err(|problem| match decision.location {
            // The server has changed its mind since it asked, and will see that when it tries again.
            Location::Unavailable(_) => SandboxError::Interrupted(problem),
            Location::Managed(_) | Location::Mounted(_) => SandboxError::Refused(problem),
        })?;
        if !folder.ends_with(id.as_str()) {
            return Err(SandboxError::Refused(format!(
                "The server's decision for `{id}` names another site's folder."
            )));
        }
        if decision.build.is_some() && !self.builds {
            return Err(SandboxError::Refused(
                "The broker builds no images unless it is started with --builds.".into(),
            ));
        }
        let recipe = Recipe::new(&decision.image, folder, &decision.repo, decision.resources)?;
        let recipe = recipe.with(&decision.services, decision.build.as_ref());
        self.remove(id).await?;
        let container = Arc::new(Container::start(self.docker().await?.0.clone(), recipe).await?);
        tracing::info!("site" = %id, image = decision.image, "started");
        lock(&self.containers).insert(id.clone(), container.clone());
        Ok(container)
    }

    /// If the caller hangs up, the command is killed.
    async fn exec(&self, ExecRequest { id, command, seconds, output_bytes }: ExecRequest) -> Result<CommandReply> {
        if seconds > MAX_COMMAND_SECONDS || output_bytes > Limits::MOST_OUTPUT_BYTES {
            return Err(SandboxError::Refused("A command may have at most a day, and 16 MiB of output.".into()));
        }
        // A container that is down would make itself anew. It goes through `start`, which asks for the decision again.
        let known = lock(&self.containers).get(&id).filter(|container| container.is_up()).cloned();
        let container = match known {
            Some(container) => container,
            None => self.start(&id).await?,
        };
        let mut output = OutputBuffer::new(output_bytes);
        let exit = container.run(&command, Duration::from_secs(seconds), &mut output).await?;
        Ok(CommandReply { exit, output: output.finish() })
    }

    async fn inspect(&self, id: &Segment) -> Result<Inspection> {
        let (decision, server_problem) = match self.decision(id).await {
            Err(SandboxError::Down(problem)) => (None, Some(problem)),
            decision => (decision?, None),
        };
        let (docker, description) = self.docker().await?;
        Ok(Inspection {
            containers: engine::list(docker, &self.roots.all(), Some(id.as_str())).await?,
            image: match decision {
                Some(decision) => engine::image_id(docker, &decision.image).await?,
                None => None,
            },
            engine: description.clone(),
            managed_root: self.roots.managed.clone(),
            mounted_root: self.roots.mounted.clone(),
            server_problem,
        })
    }

    async fn stop(&self, id: &Segment) -> Result<()> {
        let (docker, _) = self.docker().await?;
        for container in engine::list(docker, &self.roots.all(), Some(id.as_str())).await? {
            engine::kill(docker, &container.id).await?;
        }
        Ok(())
    }

    async fn remove(&self, id: &Segment) -> Result<()> {
        let (docker, _) = self.docker().await?;
        for container in engine::list(docker, &self.roots.all(), Some(id.as_str())).await? {
            engine::remove(docker, &container.id).await?;
            lock(&self.containers).retain(|sandbox_id, _| sandbox_id.as_str() != container.sandbox_id);
        }
        lock(&self.containers).remove(id);
        Ok(())
    }

    /// Asks the server for its decision, if it has one, and checks that as if it came from a stranger.
    async fn decision(&self, id: &Segment) -> Result<Option<Decision>> {
        let down = |cause: String| {
            SandboxError::Down(format!(
                "The broker cannot ask the server at {} ({cause}). Check its --server.",
                self.server
            ))
        };
        let request = self.token.sign(self.http.get(format!("{}{DECISION_ROUTE}/{id}", self.server)));
        let response = request.timeout(SERVER_TIMEOUT).send().await.map_err(|error| down(cause(error)))?;
        let body = match response.status() {
            StatusCode::OK => forgecrew_plumbing::http::read(reqwest::Body::from(response)).await.map_err(down)?,
            status => return Err(down(format!("it answered {status}"))),
        };
        let refused =
            |problem: String| SandboxError::Refused(format!("The broker refuses the decision for `{id}`: {problem}."));
        let decision: Option<Decision> = serde_json::from_slice(&body).map_err(|error| refused(error.to_string()))?;
        decision.iter().try_for_each(Decision::check).map_err(refused)?;
        Ok(decision)
    }

    async fn docker(&self) -> Result<&(Docker, EngineDescription)> {
        let connect = async || {
            let docker = engine::connect().await?;
            engine::describe(&docker).await.map(|description| (docker, description))
        };
        self.docker.get_or_try_init(connect).await
    }

    /// Tells the server of this start, which wakes the runs that wait for the broker. It then collects garbage for as
    /// long as the future is polled.
    pub async fn run_background_tasks(&self) {
        let started = self.token.sign(self.http.post(format!("{}{STARTED_ROUTE}", self.server)));
        if let Err(error) = started.timeout(SERVER_TIMEOUT).send().await.and_then(|answer| answer.error_for_status()) {
            tracing::warn!("the server at {} was not told of this start: {}", self.server, cause(error));
        }
        loop {
            if let Err(error) = self.collect_garbage().await {
                tracing::warn!("cannot collect leftover containers: {error}");
            }
            tokio::time::sleep(GARBAGE_INTERVAL).await;
        }
    }

    /// Removes the containers that have ended, and those whose run has.
    pub(crate) async fn collect_garbage(&self) -> Result<()> {
        let (docker, _) = self.docker().await?;
        for container in engine::list(docker, &self.roots.all(), None).await? {
            let Ok(sandbox_id) = container.sandbox_id.parse() else { continue };
            let is_unavailable = |decision: Decision| matches!(decision.location, Location::Unavailable(_));
            if container.state == "exited" {
                engine::remove(docker, &container.id).await?;
            } else if self.decision(&sandbox_id).await?.is_none_or(is_unavailable) {
                self.remove(&sandbox_id).await?;
            } else {
                continue;
            }
            tracing::info!("site" = %sandbox_id, "a leftover container was removed");
        }
        Ok(())
    }
}
