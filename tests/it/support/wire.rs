//! What can stand between the bot and the outside.

use axum::Router;
use axum::body::{Bytes, to_bytes};
use axum::extract::Request;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use tokio::sync::{mpsc, oneshot};

use super::util::{http, serve, until};

/// A request that may write, held up on its way. Dropping it breaks the request off with a 502.
pub struct Passing {
    /// Such as `POST /api/v1/repos/...`.
    pub line: String,
    /// The server has acted on it, and the bot does not know yet.
    pub served: bool,
    go_on: oneshot::Sender<()>,
}

impl Passing {
    pub fn let_through(self) {
        // The bot may have been killed meanwhile.
        let _ = self.go_on.send(());
    }
}

pub type Tap = mpsc::UnboundedSender<Passing>;

/// A proxy for the server at `url`. It shows `tap` every request but a GET, before and after the server.
pub async fn tapped(url: &str, tap: Tap) -> String {
    let mut target = reqwest::Url::parse(url).unwrap();
    let path = target.path().trim_end_matches('/').to_owned();
    target.set_path("");
    let forward = async move |request: Request| -> Response {
        let (mut parts, body) = request.into_parts();
        let passes = async |served| {
            let (go_on, verdict) = oneshot::channel();
            let line = format!("{} {}", parts.method, parts.uri.path());
            parts.method == "GET" || tap.send(Passing { line, served, go_on }).is_err() || verdict.await.is_ok()
        };
        let Ok(body) = to_bytes(body, usize::MAX).await else { return StatusCode::BAD_REQUEST.into_response() };
        if !passes(false).await {
            return StatusCode::BAD_GATEWAY.into_response();
        }
        let url = target.join(&parts.uri.to_string()).unwrap();
        let headers = end_to_end(std::mem::take(&mut parts.headers));
        let answer = http().request(parts.method.clone(), url).headers(headers).body(body).send().await.unwrap();
        let answer = (answer.status(), end_to_end(answer.headers().clone()), answer.bytes().await.unwrap());
        if passes(true).await { answer.into_response() } else { StatusCode::BAD_GATEWAY.into_response() }
    };
    serve(Router::new().fallback(forward)).await + &path
}

/// Has the server at `url` answer the request.
pub async fn pass_on(url: &str, request: Request) -> Response {
    let (parts, body) = request.into_parts();
    let url = reqwest::Url::parse(url).unwrap().join(&parts.uri.to_string()).unwrap();
    let request = http().request(parts.method, url).headers(end_to_end(parts.headers));
    let answer = request.body(to_bytes(body, usize::MAX).await.unwrap()).send().await.unwrap();
    (answer.status(), end_to_end(answer.headers().clone()), answer.bytes().await.unwrap()).into_response()
}

#[derive(Clone)]
pub struct Delivery {
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Delivery {
    pub async fn send(&self, url: &str) -> reqwest::Result<StatusCode> {
        Ok(http().post(url).headers(self.headers.clone()).body(self.body.clone()).send().await?.status())
    }
}

/// A webhook's target that only hands the deliveries to the test.
pub async fn catcher() -> (String, mpsc::UnboundedReceiver<Delivery>) {
    let (sender, caught) = mpsc::unbounded_channel();
    let catch = async move |headers: HeaderMap, body: Bytes| {
        sender.send(Delivery { headers: end_to_end(headers), body }).ok();
    };
    (serve(Router::new().fallback(catch)).await, caught)
}

/// Sends each delivery on, in order, until the bot has acknowledged it, and then never again.
pub async fn redeliver(mut caught: mpsc::UnboundedReceiver<Delivery>, url: String) {
    while let Some(delivery) = caught.recv().await {
        until("a delivery to be acknowledged", async || match delivery.send(&url).await {
            Ok(status) if status.is_success() => Ok(()),
            other => Err(format!("{other:?}")),
        })
        .await;
    }
}

fn end_to_end(mut headers: HeaderMap) -> HeaderMap {
    for name in [header::HOST, header::CONNECTION, header::TRANSFER_ENCODING, header::CONTENT_LENGTH, header::EXPECT] {
        headers.remove(name);
    }
    headers
}
