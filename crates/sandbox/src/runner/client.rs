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
use crate::error::WireError;
use forgecrew_domain::environment::Segment;
use forgecrew_domain::text::headline;
use forgecrew_plumbing::http::cause;
use forgecrew_plumbing::random;

const USUAL_TIMEOUT: Duration = Duration::from_secs(30);
const TRANSFER_TIMEOUT: Duration = Duration::from_secs(20 * 60);
const MAX_RETRY_PAUSE: Duration = Duration::from_secs(4);
/// After this long without an answer, the server has given the runner's work to another, so commands are killed.
const KILL_COMMANDS_AFTER: Duration = Duration::from_secs(60);
/// A CI job gives up after this long without an answer, since its minutes are paid for.
const END_JOB_AFTER: Duration = Duration::from_secs(300);
const GARBAGE_INTERVAL: Duration = Duration::from_secs(60);

pub struct Connection {
    server: String,
    key: SecretString,
    http: reqwest::Client,
}

/// Why a request to the server failed.
#[derive(Debug, thiserror::Error)]
pub enum Ended {
    #[error("The server cannot be reached ({0}).")]
    Unreachable(String),
    #[error("That is not the address of `forgecrew serve`: {0}.")]
    NotAServer(String),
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
        self.call_server("hello", hello).await
    }

    /// Lets waiting runs move on at once. If the message is lost, they do so when the server notices the silence.
    pub async fn goodbye(&self, session: &Segment) {
        let request = self.post("goodbye").json(&Poll { session: session.clone(), working: Vec::new() });
        let _ = self.send(request, MAX_RETRY_PAUSE).await;
    }

    /// Works until the runner is cut off or, as a CI job, done. Dropping the future kills all commands.
    pub async fn serve(self: &Arc<Self>, worker: &Arc<Worker>, hello: &Hello) -> Result<(), Ended> {
        let mut working = HashMap::new();
        let mut last_answer = Instant::now();
        let mut is_disconnected = false;
        loop {
            let poll = Poll { session: hello.session.clone(), working: working.keys().copied().collect() };
            let open = match self.call_server("poll", &poll).await {
                Ok(Work::Open(open)) => open,
                Ok(Work::Done) => return Ok(()),
                Err(error @ (Ended::Unreachable(_) | Ended::NotAServer(_)))
                    if hello.job.is_none() || last_answer.elapsed() < END_JOB_AFTER =>
                {
                    if !is_disconnected {
                        is_disconnected = true;
                        tracing::warn!("{error} Trying again.");
                    }
                    if last_answer.elapsed() > KILL_COMMANDS_AFTER {
                        working.values().for_each(AbortOnDropHandle::abort);
                    }
                    sleep(random::jitter(last_answer.elapsed().clamp(Duration::from_millis(200), MAX_RETRY_PAUSE)))
                        .await;
                    continue;
                }
                Err(error) => return Err(error),
            };
            if is_disconnected {
                is_disconnected = false;
                tracing::info!("connected again");
            }
            last_answer = Instant::now();
            working.retain(|id, _| open.contains(id));
            for id in open {
                let handle_call = || AbortOnDropHandle::new(tokio::spawn(self.clone().handle_call(worker.clone(), id)));
                working.entry(id).or_insert_with(handle_call);
            }
        }
    }

    /// Fetches a call, carries it out and posts the reply. Errors need no report: the next poll learns of them, and
    /// then ends this task.
    async fn handle_call(self: Arc<Self>, worker: Arc<Worker>, id: i64) {
        let url = format!("{}/runners/calls/{id}", self.server);
        let Ok(request) = self.send_with_retries(|| self.http.get(&url)).await else { return };
        let reply = Bytes::from(worker.answer(&request).await);
        if let Err(error) = self.send_with_retries(|| self.http.post(&url).body(reply.clone())).await {
            let problem = format!(
                "A reply of {} bytes was not accepted ({error}). Let the web server before `forgecrew serve` \
                 pass bodies of {} MiB.",
                reply.len(),
                MOST_REPLY_BYTES >> 20
            );
            let refusal: Result<(), _> = Err(WireError::Refused(problem));
            let _ = self.send_with_retries(|| self.http.post(&url).json(&refusal)).await;
        }
    }

    /// Gives up only if the server refuses the request, or finds its body too large.
    async fn send_with_retries(&self, request: impl Fn() -> RequestBuilder) -> Result<Bytes, Ended> {
        loop {
            match self.send(request(), TRANSFER_TIMEOUT).await {
                ended @ (Ok(_) | Err(Ended::TooLarge | Ended::Refused(_))) => return ended,
                Err(error) => tracing::warn!("{error}"),
            }
            sleep(random::jitter(MAX_RETRY_PAUSE)).await;
        }
    }

    /// Keeps removing the code of repositories that the runner no longer serves, and the sandboxes of finished runs.
    pub async fn collect_garbage_forever(&self, worker: &Worker) {
        loop {
            // The disk is listed first, since what arrives on it later may be newer than the server's answer.
            let mut unneeded = worker.holdings();
            if let Ok(needed) = self.call_server::<Holdings>("holdings", &()).await {
                unneeded.repos.retain(|repo| !needed.repos.contains(repo));
                unneeded.runs.retain(|run| !needed.runs.contains(run));
                if let Err(error) = worker.remove_holdings(unneeded).await {
                    tracing::warn!("cannot tidy up: {error}");
                }
            }
            sleep(GARBAGE_INTERVAL).await;
        }
    }

    fn post(&self, route: &str) -> RequestBuilder {
        self.http.post(format!("{}/runners/{route}", self.server))
    }

    async fn call_server<T: DeserializeOwned>(&self, route: &str, body: &impl Serialize) -> Result<T, Ended> {
        let answer = self.send(self.post(route).json(body), USUAL_TIMEOUT).await?;
        serde_json::from_slice(&answer).map_err(|_| Ended::NotAServer("its answer cannot be read".into()))
    }

    async fn send(&self, request: RequestBuilder, limit: Duration) -> Result<Bytes, Ended> {
        let unreachable = |error| Ended::Unreachable(cause(error));
        let response =
            request.bearer_auth(self.key.expose_secret()).timeout(limit).send().await.map_err(unreachable)?;
        let status = response.status();
        let body = response.bytes().await.map_err(unreachable)?;
        let message = || headline(&String::from_utf8_lossy(&body), 600);
        match status {
            StatusCode::OK => Ok(body),
            StatusCode::GONE => Err(Ended::CutOff(message())),
            StatusCode::PAYLOAD_TOO_LARGE => Err(Ended::TooLarge),
            StatusCode::CONFLICT => Err(Ended::Refused(message())),
            status if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => {
                Err(Ended::Unreachable(format!("it answers {status}")))
            }
            _ => Err(Ended::NotAServer(format!("it answers {status}"))),
        }
    }
}
