//! The runner's connection to its server.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use reqwest::{RequestBuilder, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

use super::{Hello, Holdings, MOST_REPLY_BYTES, Poll, Welcome, Work, Worker};
use crate::error::Failure;
use forgecrew_domain::environment::Segment;
use forgecrew_domain::text::headline;
use forgecrew_plumbing::http::cause;
use forgecrew_plumbing::random;

const USUAL_LIMIT: Duration = Duration::from_secs(30);
const TRANSFER_LIMIT: Duration = Duration::from_secs(20 * 60);
const LONGEST_PAUSE: Duration = Duration::from_secs(4);
/// By then the server has given its work to another, so commands are killed.
const ALONE_FOR: Duration = Duration::from_secs(60);
/// A CI job's minutes are paid for.
const JOBS_PATIENCE: Duration = Duration::from_secs(300);
const TIDY_EVERY: Duration = Duration::from_secs(60);

pub struct Connection {
    server: String,
    key: SecretString,
    http: reqwest::Client,
}

#[derive(Debug, thiserror::Error)]
pub enum Ended {
    #[error("The server cannot be reached ({0}).")]
    Unreachable(String),
    #[error("That is not the address of `forgecrew serve`: {0}.")]
    Strange(String),
    /// The key will never work again.
    #[error("{0}")]
    CutOff(String),
    #[error("{0}")]
    Refused(String),
    #[error("it is too large")]
    TooLarge,
}

impl Connection {
    pub fn new(server: String, key: SecretString) -> reqwest::Result<Self> {
        Ok(Self {
            server,
            key,
            http: forgecrew_plumbing::http::client().redirect(reqwest::redirect::Policy::none()).build()?,
        })
    }

    pub async fn hello(&self, hello: &Hello) -> Result<Welcome, Ended> {
        self.ask("hello", hello).await
    }

    /// Lets waiting runs move on at once. If it does not arrive, they do so when the silence is noticed.
    pub async fn goodbye(&self, session: &Segment) {
        let request = self.post("goodbye").json(&Poll { session: session.clone(), working: Vec::new() });
        let _ = self.send(request, LONGEST_PAUSE).await;
    }

    /// Works until it is cut off or, as a CI job, done. Dropping the future kills all commands.
    pub async fn serve(self: &Arc<Self>, worker: &Arc<Worker>, hello: &Hello) -> Result<(), Ended> {
        let (mut working, mut heard, mut is_alone) = (HashMap::new(), Instant::now(), false);
        loop {
            let poll = Poll { session: hello.session.clone(), working: working.keys().copied().collect() };
            let open = match self.ask("poll", &poll).await {
                Ok(Work::Open(open)) => open,
                Ok(Work::Done) => return Ok(()),
                Err(error @ (Ended::Unreachable(_) | Ended::Strange(_)))
                    if hello.job.is_none() || heard.elapsed() < JOBS_PATIENCE =>
                {
                    if !std::mem::replace(&mut is_alone, true) {
                        tracing::warn!("{error} Trying again.");
                    }
                    if heard.elapsed() > ALONE_FOR {
                        working.values().for_each(AbortOnDropHandle::abort);
                    }
                    sleep(random::jitter(heard.elapsed().clamp(Duration::from_millis(200), LONGEST_PAUSE))).await;
                    continue;
                }
                Err(error) => return Err(error),
            };
            if std::mem::take(&mut is_alone) {
                tracing::info!("connected again");
            }
            heard = Instant::now();
            working.retain(|id, _| open.contains(id));
            for id in open {
                let attend = || AbortOnDropHandle::new(tokio::spawn(self.clone().attend(worker.clone(), id)));
                working.entry(id).or_insert_with(attend);
            }
        }
    }

    /// Whatever goes wrong, the poll learns of it, and ends this.
    async fn attend(self: Arc<Self>, worker: Arc<Worker>, id: i64) {
        let url = format!("{}/runners/calls/{id}", self.server);
        let Ok(request) = self.require_action(|| self.http.get(&url)).await else { return };
        let reply = Bytes::from(worker.answer(&request).await);
        if let Err(error) = self.require_action(|| self.http.post(&url).body(reply.clone())).await {
            let problem = format!(
                "A reply of {} bytes was not accepted ({error}). Let the web server before `forgecrew serve` pass bodies of {} MiB.",
                reply.len(),
                MOST_REPLY_BYTES >> 20
            );
            let _ = self
                .require_action(|| self.http.post(&url).json(&Err::<(), _>(Failure::Refused(problem.clone()))))
                .await;
        }
    }

    /// Gives up only on a body that is too large.
    async fn require_action(&self, request: impl Fn() -> RequestBuilder) -> Result<Bytes, Ended> {
        loop {
            match self.send(request(), TRANSFER_LIMIT).await {
                ended @ (Ok(_) | Err(Ended::TooLarge | Ended::Refused(_))) => return ended,
                Err(error) => tracing::warn!("{error}"),
            }
            sleep(random::jitter(LONGEST_PAUSE)).await;
        }
    }

    /// Removes the code of repositories that it no longer serves, and the sites of runs that are over.
    pub async fn keep_tidy(&self, worker: &Worker) {
        loop {
            // What arrives after this look is newer than the server's answer.
            let mut spare = worker.holdings();
            if let Ok(needed) = self.ask::<Holdings>("holdings", &()).await {
                spare.repos.retain(|repo| !needed.repos.contains(repo));
                spare.runs.retain(|run| !needed.runs.contains(run));
                if let Err(error) = worker.give_up(spare).await {
                    tracing::warn!("cannot tidy up: {error}");
                }
            }
            sleep(TIDY_EVERY).await;
        }
    }

    fn post(&self, route: &str) -> RequestBuilder {
        self.http.post(format!("{}/runners/{route}", self.server))
    }

    async fn ask<T: DeserializeOwned>(&self, route: &str, body: &impl Serialize) -> Result<T, Ended> {
        let answer = self.send(self.post(route).json(body), USUAL_LIMIT).await?;
        serde_json::from_slice(&answer).map_err(|_| Ended::Strange("its answer cannot be read".into()))
    }

    async fn send(&self, request: RequestBuilder, limit: Duration) -> Result<Bytes, Ended> {
        let unreachable = |error| Ended::Unreachable(cause(error));
        let response =
            request.bearer_auth(self.key.expose_secret()).timeout(limit).send().await.map_err(unreachable)?;
        let (status, body) = (response.status(), response.bytes().await.map_err(unreachable)?);
        let said = || headline(&String::from_utf8_lossy(&body), 600);
        match status {
            StatusCode::OK => Ok(body),
            StatusCode::GONE => Err(Ended::CutOff(said())),
            StatusCode::PAYLOAD_TOO_LARGE => Err(Ended::TooLarge),
            StatusCode::CONFLICT => Err(Ended::Refused(said())),
            _ if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => {
                Err(Ended::Unreachable(format!("it answers {status}")))
            }
            _ => Err(Ended::Strange(format!("it answers {status}"))),
        }
    }
}
