//! The proxy's HTTP: a tunnel for `CONNECT`, and one request passed on for anything else.

use std::convert::Infallible;
use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::http::header::{HOST, PROXY_AUTHORIZATION};
use axum::http::{Method, Request, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use hyper::service::service_fn;
use hyper::upgrade::{self, OnUpgrade};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite, copy_bidirectional};
use tokio::net::TcpStream;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::timeout;

use super::Shared;
use super::guard::Route;

const CONNECT_LIMIT: Duration = Duration::from_secs(30);

type Slot = Arc<OwnedSemaphorePermit>;

pub async fn attend(stream: TcpStream, shared: Arc<Shared>, slot: OwnedSemaphorePermit) {
    let slot = Arc::new(slot);
    let service = service_fn(|request: Request<_>| {
        let (shared, slot) = (shared.clone(), slot.clone());
        async move { Ok::<_, Infallible>(answer(request.map(Body::new), &shared, slot).await) }
    });
    let mut server = hyper::server::conn::http1::Builder::new();
    // A client that hangs up is its own concern.
    let _ = server.half_close(true).serve_connection(TokioIo::new(stream), service).with_upgrades().await;
}

async fn answer(request: Request<Body>, shared: &Arc<Shared>, slot: Slot) -> Response {
    let (uri, is_tunnel) = (request.uri(), request.method() == Method::CONNECT);
    let Some(host) = uri.host().filter(|host| host.len() <= 255 && (is_tunnel || uri.scheme_str() == Some("http")))
    else {
        return (StatusCode::BAD_REQUEST, "This is a proxy. It takes CONNECT, and http:// addresses.\n")
            .into_response();
    };
    let port = uri.port_u16().unwrap_or(if is_tunnel { 443 } else { 80 });
    let (target, host) = (format!("{host}:{port}"), host.to_owned());
    match shared.guard.route(&host, port, is_tunnel).await {
        Err(why) => refusal(StatusCode::FORBIDDEN, format!("{target} was refused, as {why}."), shared),
        Ok(route) => {
            let passed = match shared.registries.find(&host, port, !is_tunnel) {
                Some(_) if is_tunnel => stand_in(request, host, port, shared, slot),
                Some(registry) => shared.registries.ask(registry, &format!("http://{target}"), request).await,
                None => pass_on(request, &target, route, shared, slot).await,
            };
            passed.unwrap_or_else(|error| unreachable(&target, &*error, shared))
        }
    }
}

fn refusal(status: StatusCode, problem: String, shared: &Shared) -> Response {
    shared.note(&problem);
    (status, problem + "\n").into_response()
}

fn unreachable(target: &str, error: &dyn Error, shared: &Shared) -> Response {
    refusal(StatusCode::BAD_GATEWAY, format!("{target} could not be reached: {error}."), shared)
}

/// Answers a tunnel to a private registry itself, and asks the registry each request that comes through it.
fn stand_in(
    mut request: Request<Body>,
    host: String,
    port: u16,
    shared: &Arc<Shared>,
    slot: Slot,
) -> Result<Response, Box<dyn Error + Send + Sync>> {
    let (tls, inside, own) = (shared.registries.stand_in_for(&host)?, upgrade::on(&mut request), shared.clone());
    shared.spawn(async move {
        let (_slot, origin) = (slot, format!("https://{host}:{port}"));
        let (Some(registry), Ok(inside)) = (own.registries.find(&host, port, false), inside.await) else { return };
        let Ok(stream) = tls.accept(TokioIo::new(inside)).await else {
            return own
                .note(&format!("{origin} got no credential, as the program did not trust the file in SSL_CERT_FILE."));
        };
        let (own, origin) = (&own, &origin);
        let service = service_fn(|request: Request<_>| async move {
            let answer = own.registries.ask(registry, origin, request.map(Body::new)).await;
            Ok::<_, Infallible>(answer.unwrap_or_else(|error| unreachable(origin, &*error, own)))
        });
        let _ = hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(stream), service).await;
    });
    Ok(().into_response())
}

async fn pass_on(
    mut request: Request<Body>,
    target: &str,
    route: Route,
    shared: &Shared,
    slot: Slot,
) -> Result<Response, Box<dyn Error + Send + Sync>> {
    let tunnel = (request.method() == Method::CONNECT).then(|| upgrade::on(&mut request));
    // The server is asked for the host that was judged, whatever the header said.
    let named = if tunnel.is_some() { target } else { target.trim_end_matches(":80") };
    request.headers_mut().insert(HOST, named.parse()?);
    request.headers_mut().remove(PROXY_AUTHORIZATION);
    let stream = match route {
        Route::Direct(addresses) => {
            let stream = timeout(CONNECT_LIMIT, TcpStream::connect(addresses.as_slice())).await??;
            if let Some(inside) = tunnel {
                shared.spawn(join(inside, stream, slot));
                return Ok(().into_response());
            }
            *request.uri_mut() = request.uri().path_and_query().cloned().map(Uri::from).unwrap_or_default();
            request.headers_mut().remove("proxy-connection");
            stream
        }
        Route::Upstream { address, login } => {
            request.headers_mut().extend(login.map(|login| (PROXY_AUTHORIZATION, login)));
            timeout(CONNECT_LIMIT, TcpStream::connect(address)).await??
        }
    };
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    // If it fails, so does the request.
    shared.spawn(async { drop(connection.with_upgrades().await) });
    let response = sender.send_request(request).await?;
    match tunnel {
        None => Ok(response.map(Body::new)),
        Some(inside) if response.status().is_success() => {
            shared.spawn(join(inside, TokioIo::new(upgrade::on(response).await?), slot));
            Ok(().into_response())
        }
        Some(_) => Err(format!("this machine's own proxy answered {}", response.status()).into()),
    }
}

async fn join(inside: OnUpgrade, mut outside: impl AsyncRead + AsyncWrite + Unpin, _slot: Slot) {
    if let Ok(inside) = inside.await {
        // Either end sees for itself that the other has gone.
        let _ = copy_bidirectional(&mut TokioIo::new(inside), &mut outside).await;
    }
}
