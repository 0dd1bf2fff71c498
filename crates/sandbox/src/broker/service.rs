//! The broker's own side: its five routes, and the collection of leftover containers.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use bollard::Docker;
use tokio::sync::OnceCell;

use super::{DECISION_ROUTE, Decision, Exec, Inspection, Location, Ran, Roots, STARTED_ROUTE, Target, Token};
use crate::SandboxError;
use crate::clip::Clip;
use crate::docker::engine::{self, Description};
use crate::docker::{Container, Recipe};
use crate::error::Failure;
use crate::port::Sandbox;
use forgecrew_domain::environment::Segment;
use forgecrew_domain::settings::Limits;
use forgecrew_plumbing::http::cause;

const BODY_LIMIT: usize = 1 << 20;
const MOST_SECONDS: u64 = 24 * 3600;
const SERVER_LIMIT: Duration = Duration::from_secs(20);
const COLLECT_EVERY: Duration = Duration::from_secs(60);

type Result<T> = std::result::Result<T, SandboxError>;

pub struct Broker {
    token: Token,
    server: String,
    roots: Roots,
    builds: bool,
    http: reqwest::Client,
    docker: OnceCell<(Docker, Description)>,
    sites: Mutex<HashMap<Segment, Arc<Container>>>,
}

impl IntoResponse for SandboxError {
    fn into_response(self) -> Response {
        tracing::warn!("{self}");
        let status =
            if self.is_transient() { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::UNPROCESSABLE_ENTITY };
        (status, Json(Failure::from(self))).into_response()
    }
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
            sites: Mutex::default(),
        })
    }

    pub fn router(self: Arc<Self>) -> Router {
        type It = State<Arc<Broker>>;
        type Id = Json<Target>;
        let admit = async |State(broker): It, request: Request, next: Next| match broker.token.admits(request.headers())
        {
            true => next.run(request).await,
            false => (StatusCode::UNAUTHORIZED, "The token is missing or wrong.\n").into_response(),
        };
        Router::new()
            .route("/start", post(async |State(it): It, Json(to): Id| it.start(&to.id).await.map(|_| Json(()))))
            .route("/exec", post(async |State(it): It, Json(exec): Json<Exec>| it.exec(exec).await.map(Json)))
            .route("/inspect", post(async |State(it): It, Json(to): Id| it.inspect(&to.id).await.map(Json)))
            .route("/stop", post(async |State(it): It, Json(to): Id| it.stop(&to.id).await.map(Json)))
            .route("/remove", post(async |State(it): It, Json(to): Id| it.remove(&to.id).await.map(Json)))
            .layer(DefaultBodyLimit::max(BODY_LIMIT))
            .layer(from_fn_with_state(self.clone(), admit))
            .with_state(self)
    }

    async fn start(&self, id: &Segment) -> Result<Arc<Container>> {
        let decision = self.decision(id).await?;
        let decision =
            decision.ok_or_else(|| SandboxError::Refused(format!("The server has no decision for `{id}`.")))?;
        // The server has changed its mind since it asked, and will see that when it looks again.
        let is_late = matches!(decision.location, Location::Unavailable(_));
        let fault = if is_late { SandboxError::Interrupted } else { SandboxError::Refused };
        let folder = self.roots.locate(&decision.location).map_err(fault)?;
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
        tracing::info!(site = %id, image = decision.image, "started");
        self.sites().insert(id.clone(), container.clone());
        Ok(container)
    }

    /// If the caller hangs up, the command is killed.
    async fn exec(&self, Exec { id, command, seconds, output_bytes }: Exec) -> Result<Ran> {
        if seconds > MOST_SECONDS || output_bytes > Limits::MOST_OUTPUT_BYTES {
            return Err(SandboxError::Refused("A command may have at most a day, and 16 MiB of output.".into()));
        }
        // No container is made without a fresh look at the decision.
        let known = self.sites().get(&id).filter(|container| container.is_up()).cloned();
        let container = match known {
            Some(container) => container,
            None => self.start(&id).await?,
        };
        let mut output = Clip::new(output_bytes);
        let exit = container.run(&command, Duration::from_secs(seconds), &mut output).await?;
        Ok(Ran { exit, output: output.finish() })
    }

    async fn inspect(&self, id: &Segment) -> Result<Inspection> {
        let (decision, server_trouble) = match self.decision(id).await {
            Err(SandboxError::Down(trouble)) => (None, Some(trouble)),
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
            server_trouble,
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
            self.sites().retain(|site, _| site.as_str() != container.site);
        }
        self.sites().remove(id);
        Ok(())
    }

    /// Checked as if the server were a stranger. `None` if it has none.
    async fn decision(&self, id: &Segment) -> Result<Option<Decision>> {
        let down = |cause: String| {
            SandboxError::Down(format!(
                "The broker cannot ask the server at {} ({cause}). Check its --server.",
                self.server
            ))
        };
        let request = self.token.sign(self.http.get(format!("{}{DECISION_ROUTE}/{id}", self.server)));
        let response = request.timeout(SERVER_LIMIT).send().await.map_err(|error| down(cause(error)))?;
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

    async fn docker(&self) -> Result<&(Docker, Description)> {
        let connect = async || {
            let docker = engine::connect().await?;
            engine::describe(&docker).await.map(|description| (docker, description))
        };
        self.docker.get_or_try_init(connect).await
    }

    fn sites(&self) -> MutexGuard<'_, HashMap<Segment, Arc<Container>>> {
        self.sites.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Wakes the runs that wait for the broker, and then collects leftovers for good.
    pub async fn keep_house(&self) {
        let started = self.token.sign(self.http.post(format!("{}{STARTED_ROUTE}", self.server)));
        if let Err(error) = started.timeout(SERVER_LIMIT).send().await.and_then(|answer| answer.error_for_status()) {
            tracing::warn!("the server at {} was not told of this start: {}", self.server, cause(error));
        }
        loop {
            if let Err(error) = self.collect().await {
                tracing::warn!("cannot collect leftover containers: {error}");
            }
            tokio::time::sleep(COLLECT_EVERY).await;
        }
    }

    /// Removes the containers that have ended, and those whose run has.
    pub async fn collect(&self) -> Result<()> {
        let (docker, _) = self.docker().await?;
        for container in engine::list(docker, &self.roots.all(), None).await? {
            let Ok(site) = container.site.parse() else { continue };
            let is_void = |decision: Decision| matches!(decision.location, Location::Unavailable(_));
            if container.state == "exited" {
                engine::remove(docker, &container.id).await?;
            } else if self.decision(&site).await?.is_none_or(is_void) {
                self.remove(&site).await?;
            } else {
                continue;
            }
            tracing::info!(%site, "a leftover container was removed");
        }
        Ok(())
    }
}
