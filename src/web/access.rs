//! Who may use each route. A route that is not in the table serves nobody.

use std::net::{IpAddr, SocketAddr};

use axum::extract::{ConnectInfo, MatchedPath, Request, State};
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, Uri, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::sessions::Viewer;
use super::{AppState, sessions, status};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Rule {
    /// The route says nothing of anyone's work.
    Public,
    /// The handler checks a signature, a key or a secret of its own.
    CheckedByHandler,
    /// Anyone may try, but not often, and only from our own pages.
    SignIn,
    /// It takes the operator, or someone who has signed in. The handler is told who.
    Viewer,
    /// It takes a request from this machine, or a token.
    Metrics,
}

pub(super) const RULES: &[(&str, Rule)] = &[
    ("/healthz", Rule::Public),
    ("/readyz", Rule::Public),
    ("/setup/{*rest}", Rule::Public),
    ("/assets/status.css", Rule::Public),
    ("/assets/live.js", Rule::Public),
    ("/profile", Rule::Public),
    ("/profile/{secret}", Rule::CheckedByHandler),
    ("/webhooks/{name}", Rule::CheckedByHandler),
    ("/runners/hello", Rule::CheckedByHandler),
    ("/runners/poll", Rule::CheckedByHandler),
    ("/runners/holdings", Rule::CheckedByHandler),
    ("/runners/goodbye", Rule::CheckedByHandler),
    ("/runners/calls/{id}", Rule::CheckedByHandler),
    ("/broker/decisions/{site}", Rule::CheckedByHandler),
    ("/broker/started", Rule::CheckedByHandler),
    ("/sign-in", Rule::SignIn),
    ("/sign-in/{forge}", Rule::SignIn),
    ("/sign-in/{forge}/callback", Rule::SignIn),
    ("/sign-out", Rule::SignIn),
    ("/metrics", Rule::Metrics),
    ("/", Rule::Viewer),
    ("/runs", Rule::Viewer),
    ("/runs/{run}", Rule::Viewer),
    ("/spend", Rule::Viewer),
    ("/environments", Rule::Viewer),
    ("/queues", Rule::Viewer),
    ("/api/v1/openapi.json", Rule::Viewer),
    ("/api/v1/runs", Rule::Viewer),
    ("/api/v1/runs/{run}", Rule::Viewer),
    ("/api/v1/spend", Rule::Viewer),
    ("/api/v1/environments", Rule::Viewer),
    ("/api/v1/queues", Rule::Viewer),
];

/// A stranger is an address that has not signed in.
const STRANGERS_REQUESTS_PER_MINUTE: u32 = 60;
const VIEWERS_REQUESTS_PER_MINUTE: u32 = 600;

const HEADERS: [(HeaderName, &str); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src data:; form-action 'self'; \
         frame-ancestors 'none'; base-uri 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

pub(super) async fn guard(
    State(app): State<AppState>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    route: MatchedPath,
    mut request: Request,
    next: Next,
) -> Response {
    let Some((_, rule)) = RULES.iter().find(|(path, _)| *path == route.as_str()) else {
        return (StatusCode::FORBIDDEN, "This route has no access rule.\n").into_response();
    };
    let refusal = match rule {
        Rule::Public | Rule::CheckedByHandler => return next.run(request).await,
        Rule::SignIn => refusal_to_sign_in(&app, peer.ip(), &request),
        Rule::Metrics => refusal_of_metrics(&app, peer.ip(), request.headers()),
        Rule::Viewer => match admit_viewer(&app, peer.ip(), request.headers(), request.uri()).await {
            Ok(viewer) => {
                request.extensions_mut().insert(viewer);
                None
            }
            Err(refusal) => Some(*refusal),
        },
    };
    let mut response = match refusal {
        Some(refusal) => refusal,
        None => next.run(request).await,
    };
    response.headers_mut().extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

fn refusal_to_sign_in(app: &AppState, peer: IpAddr, request: &Request) -> Option<Response> {
    let public_url = app.engine.config.public_url.as_deref();
    if request.method() == Method::POST && !is_from_our_page(request.headers(), public_url) {
        return Some((StatusCode::FORBIDDEN, "This form works only on the status page itself.\n").into_response());
    }
    limit_stranger(app, peer)
}

fn refusal_of_metrics(app: &AppState, peer: IpAddr, headers: &HeaderMap) -> Option<Response> {
    if app.auth.admits_to_metrics(headers, is_from_this_machine(peer, headers)) {
        return None;
    }
    let unauthorized = (StatusCode::UNAUTHORIZED, "Send FORGECREW_METRICS_TOKEN as a bearer token.\n");
    Some(limit_stranger(app, peer).unwrap_or_else(|| unauthorized.into_response()))
}

async fn admit_viewer(app: &AppState, peer: IpAddr, headers: &HeaderMap, uri: &Uri) -> Result<Viewer, Box<Response>> {
    let viewer = sessions::viewer(app, headers).await.map_err(|error| status::failure(uri, None, &error))?;
    let Some(viewer) = viewer else {
        return Err(limit_stranger(app, peer).unwrap_or_else(|| sessions::ask_to_sign_in(app, uri)).into());
    };
    if !app.rate_limiter.admit(viewer.name(), VIEWERS_REQUESTS_PER_MINUTE) {
        return Err(too_many_requests().into());
    }
    Ok(viewer)
}

/// Counts the request, and refuses it if that address has sent too many.
fn limit_stranger(app: &AppState, peer: IpAddr) -> Option<Response> {
    if app.rate_limiter.admit(peer.to_string(), STRANGERS_REQUESTS_PER_MINUTE) {
        None
    } else {
        Some(too_many_requests())
    }
}

fn too_many_requests() -> Response {
    (StatusCode::TOO_MANY_REQUESTS, [(header::RETRY_AFTER, "60")], "Too many requests. Try again in a minute.\n")
        .into_response()
}

fn header_text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// A browser says where each `POST` comes from, and no page can make it lie.
fn is_from_our_page(headers: &HeaderMap, public_url: Option<&str>) -> bool {
    header_text(headers, "origin").is_some_and(|origin| {
        Some(origin) == public_url
            || origin.split_once("://").is_some_and(|(_, host)| Some(host) == header_text(headers, "host"))
    })
}

/// A request does not count if a proxy on this machine passed it on, or if it names a host that was pointed here.
fn is_from_this_machine(peer: IpAddr, headers: &HeaderMap) -> bool {
    let host = header_text(headers, "host").and_then(|host| host.parse::<axum::http::uri::Authority>().ok());
    let is_ours = |host: &str| {
        host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|it: IpAddr| it.is_loopback())
    };
    let is_passed_on =
        ["forwarded", "x-forwarded-for", "x-real-ip", "via"].iter().any(|name| headers.contains_key(*name));
    peer.to_canonical().is_loopback() && host.is_some_and(|it| is_ours(it.host())) && !is_passed_on
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use forgecrew_plumbing::random;
    use forgecrew_sandbox::broker::Token;

    #[test]
    fn every_route_has_a_rule_and_every_rule_a_route() {
        let routes = format!("{:?}", crate::web::routes(Token::new((random::id(32) + &random::id(32)).into()).ok()));
        let path = regex::Regex::new(r#"RouteId\(\d+\): "(/[^"]*)""#).unwrap();
        let paths = path.captures_iter(&routes).map(|it| it.get(1).unwrap().as_str());
        let routed: BTreeSet<_> = paths.filter(|path| !path.contains("__private__axum")).collect();
        assert_eq!(routed, RULES.iter().map(|(path, _)| *path).collect());
    }

    #[test]
    fn the_reference_is_made_from_the_rules() {
        let row = |rules: &[(&str, Rule)]| {
            let who = match rules[0].1 {
                Rule::Public => "Anyone",
                Rule::CheckedByHandler => "Whoever has its signature, key or secret",
                Rule::SignIn => "Anyone, at a limited rate",
                Rule::Viewer => "The operator, and people who have signed in",
                Rule::Metrics => "See [Metrics](#metrics)",
            };
            format!("| {who} | {} |\n", Vec::from_iter(rules.iter().map(|it| format!("`{}`", it.0))).join(", "))
        };
        let rows: String = RULES.chunk_by(|one, other| one.1 == other.1).map(row).collect();
        forgecrew_testkit::reference::holds(
            "running.md",
            "routes",
            &format!("| Who | Routes |\n| --- | --- |\n{rows}"),
        );
    }

    #[test]
    fn the_api_is_all_described_and_all_guarded() {
        let described: serde_json::Value = status::OPENAPI.parse().unwrap();
        let described: BTreeSet<_> =
            described["paths"].as_object().unwrap().keys().map(|path| (path.as_str(), true)).collect();
        let api = RULES.iter().filter(|(path, _)| path.starts_with("/api/") && !path.ends_with(".json"));
        assert_eq!(described, api.map(|(path, rule)| (*path, *rule == Rule::Viewer)).collect());
    }

    #[test]
    fn another_machine_is_never_taken_for_this_one() {
        let is = |peer: &str, host| {
            is_from_this_machine(
                peer.parse().unwrap(),
                &[(header::HOST, HeaderValue::from_static(host))].into_iter().collect(),
            )
        };
        assert!(is("127.0.0.1", "localhost:8080") && is("::ffff:127.0.0.1", "127.0.0.1") && is("::1", "[::1]:80"));
        assert!(!is("192.0.2.1", "localhost") && !is("127.0.0.1", "localhost.example.test"));
    }
}
