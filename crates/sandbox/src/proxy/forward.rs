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

use super::ProxyState;
use super::guard::Route;

const CONNECT_LIMIT: Duration = Duration::from_secs(30);
const MAX_HOST_BYTES: usize = 255;

/// One of the connections that a sandbox may have open. It is free again when its last holder ends.
type Slot = Arc<OwnedSemaphorePermit>;

pub(crate) async fn handle_connection(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    state: Arc<ProxyState>,
    slot: OwnedSemaphorePermit,
) {
    let slot = Arc::new(slot);
    let service = service_fn(|request: Request<_>| {
        let state = state.clone();
        let slot = slot.clone();
        async move { Ok::<_, Infallible>(answer(request.map(Body::new), &state, slot).await) }
    });
    let mut server = hyper::server::conn::http1::Builder::new();
    // A client that hangs up is its own concern.
    let _ = server.half_close(true).serve_connection(TokioIo::new(stream), service).with_upgrades().await;
}

async fn answer(request: Request<Body>, state: &Arc<ProxyState>, slot: Slot) -> Response {
    let uri = request.uri();
    let is_tunnel = request.method() == Method::CONNECT;
    let host = match uri.host() {
        Some(host) if host.len() <= MAX_HOST_BYTES && (is_tunnel || uri.scheme_str() == Some("http")) => host,
        _ => {
            let usage = "This is a proxy. It takes CONNECT, and http:// addresses.\n";
            return (StatusCode::BAD_REQUEST, usage).into_response();
        }
    };
    let port = uri.port_u16().unwrap_or(if is_tunnel { 443 } else { 80 });
    let target = format!("{host}:{port}");
    let host = host.to_owned();
    let route = match state.guard.route(&host, port, is_tunnel).await {
        Ok(route) => route,
        Err(why) => return refusal(StatusCode::FORBIDDEN, format!("{target} was refused, as {why}."), state),
    };
    let response = match state.registries.find(&host, port, !is_tunnel) {
        Some(_) if is_tunnel => intercept_tunnel(request, host, port, state, slot),
        Some(registry) => state.registries.forward(registry, &format!("http://{target}"), request).await,
        None => pass_on(request, &target, route, state, slot).await,
    };
    response.unwrap_or_else(|error| unreachable(&target, &*error, state))
}

fn refusal(status: StatusCode, problem: String, state: &ProxyState) -> Response {
    state.record_refusal(&problem);
    (status, problem + "\n").into_response()
}

fn unreachable(target: &str, error: &dyn Error, state: &ProxyState) -> Response {
    refusal(StatusCode::BAD_GATEWAY, format!("{target} could not be reached: {error}."), state)
}

/// Ends a tunnel to a private registry in the proxy, and forwards each request that comes through it to the registry.
fn intercept_tunnel(
    mut request: Request<Body>,
    host: String,
    port: u16,
    state: &Arc<ProxyState>,
    slot: Slot,
) -> Result<Response, Box<dyn Error + Send + Sync>> {
    let tls = state.registries.tls_acceptor_for(&host)?;
    let inside = upgrade::on(&mut request);
    let task_state = state.clone();
    state.spawn(async move {
        let _slot = slot;
        let state = &task_state;
        let origin = &format!("https://{host}:{port}");
        let (Some(registry), Ok(inside)) = (state.registries.find(&host, port, false), inside.await) else { return };
        let Ok(stream) = tls.accept(TokioIo::new(inside)).await else {
            let problem =
                format!("{origin} got no credential, as the program did not trust the file in SSL_CERT_FILE.");
            state.record_refusal(&problem);
            return;
        };
        let service = service_fn(|request: Request<_>| async move {
            let answer = state.registries.forward(registry, origin, request.map(Body::new)).await;
            Ok::<_, Infallible>(answer.unwrap_or_else(|error| unreachable(origin, &*error, state)))
        });
        let _ = hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(stream), service).await;
    });
    Ok(().into_response())
}

async fn pass_on(
    mut request: Request<Body>,
    target: &str,
    route: Route,
    state: &ProxyState,
    slot: Slot,
) -> Result<Response, Box<dyn Error + Send + Sync>> {
    let tunnel = if request.method() == Method::CONNECT { Some(upgrade::on(&mut request)) } else { None };
    // The server is asked for the host that was checked, whatever the header said.
    let named = if tunnel.is_some() { target } else { target.trim_end_matches(":80") };
    request.headers_mut().insert(HOST, named.parse()?);
    request.headers_mut().remove(PROXY_AUTHORIZATION);
    let stream = match route {
        Route::Direct(addresses) => {
            let stream = timeout(CONNECT_LIMIT, TcpStream::connect(addresses.as_slice())).await??;
            if let Some(inside) = tunnel {
                state.spawn(join(inside, stream, slot));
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
    // An error of the connection shows as an error of the request.
    state.spawn(async { drop(connection.with_upgrades().await) });
    let response = sender.send_request(request).await?;
    match tunnel {
        None => Ok(response.map(Body::new)),
        Some(inside) if response.status().is_success() => {
            state.spawn(join(inside, TokioIo::new(upgrade::on(response).await?), slot));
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
