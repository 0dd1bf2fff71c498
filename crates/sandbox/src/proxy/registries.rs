//! Adds private registries' credentials to what `setup` asks of them. To read those requests, the proxy stands in for
//! the registries' hosts, with certificates from an authority that only this sandbox trusts.

use std::collections::HashMap;
use std::error::Error;
use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::http::header::{self, HeaderMap, HeaderName, HeaderValue};
use axum::http::{Method, Request, StatusCode};
use axum::response::Response;
use bytes::Bytes;
use futures_util::stream;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use secrecy::ExposeSecret;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::PrivateKeyDer;

use crate::SandboxError;
use forgecrew_config::{Env, SandboxConfig};
use forgecrew_domain::environment::HostPattern;
use forgecrew_domain::secrets::Scrubber;
use forgecrew_plumbing::http::{UNKNOWN_CERTIFICATE, cause, client_for};
use forgecrew_plumbing::lock;

/// These headers are not passed on, in either direction: they are about one connection, would hand the session over,
/// or could cut an answer up or compress it so that a secret in it went unseen.
const DROPPED_HEADERS: [HeaderName; 12] = [
    header::ACCEPT_ENCODING,
    header::ACCEPT_RANGES,
    header::CONNECTION,
    header::HOST,
    header::IF_RANGE,
    header::PROXY_AUTHORIZATION,
    header::RANGE,
    header::SET_COOKIE,
    header::TE,
    header::TRANSFER_ENCODING,
    header::UPGRADE,
    HeaderName::from_static("proxy-connection"),
];
/// Some servers let these headers turn a read into a write.
const METHOD_OVERRIDES: [&str; 3] = ["x-http-method-override", "x-http-method", "x-method-override"];
const CREDENTIAL_ECHOED: &str = "its answer held the credential, and was withheld";

type BoxError = Box<dyn Error + Send + Sync>;

#[derive(Default)]
pub(crate) struct Registries {
    all: Vec<Registry>,
    /// The certificate authority that signs for the registries' hosts, and its certificate as PEM.
    authority: Option<(CertifiedIssuer<'static, KeyPair>, String)>,
    /// Each origin has a client of its own.
    clients: Mutex<HashMap<String, reqwest::Client>>,
    problem: Mutex<Option<RegistryProblem>>,
}

pub(crate) struct Registry {
    name: String,
    hosts: Vec<HostPattern>,
    is_plain: bool,
    authorization: HeaderValue,
    secrets: Scrubber,
    longest_secret_bytes: usize,
}

/// Something that a registry did, and that no change to the repository would fix.
#[derive(Clone)]
pub(crate) struct RegistryProblem {
    pub message: String,
    /// A fatal problem fails `setup` even if its commands succeed, since they may then have taken a stranger's package
    /// of the same name from elsewhere.
    pub is_fatal: bool,
}

impl Registries {
    pub(crate) fn new(names: &[String], config: &SandboxConfig, env: Env) -> Result<Self, SandboxError> {
        let read = |name: &String| {
            let unfit = |problem: &dyn std::fmt::Display| {
                SandboxError::Refused(format!("`[registries.{name}]` of forgecrew.toml cannot be used: {problem}."))
            };
            let settings = config.registries.get(name).ok_or_else(|| unfit(&"this machine's file does not have it"))?;
            let secrets = settings.secrets(env).map_err(|error| unfit(&error))?;
            let header = HeaderValue::from_str(secrets[0].expose_secret());
            let mut authorization = header.map_err(|_| unfit(&"its secret holds a line break"))?;
            authorization.set_sensitive(true);
            Ok(Registry {
                name: name.clone(),
                hosts: settings.hosts.clone(),
                is_plain: settings.is_plain,
                longest_secret_bytes: authorization.len(),
                authorization,
                secrets: Scrubber::new(secrets),
            })
        };
        let all = names.iter().map(read).collect::<Result<Vec<_>, SandboxError>>()?;
        let mut authority = None;
        if all.iter().any(|registry| !registry.is_plain) {
            authority = Some(new_authority().map_err(|_| SandboxError::Misuse("No certificate could be made"))?);
        }
        Ok(Self { all, authority, ..Self::default() })
    }

    pub(crate) fn hosts(&self) -> impl Iterator<Item = &HostPattern> {
        self.all.iter().flat_map(|registry| &registry.hosts)
    }

    pub(crate) fn authority(&self) -> &str {
        self.authority.as_ref().map_or("", |(_, pem)| pem)
    }

    pub(crate) fn find(&self, host: &str, port: u16, is_plain: bool) -> Option<&Registry> {
        let name = host.trim_matches(['[', ']']);
        let serves = |it: &&Registry| it.hosts.iter().any(|listed| listed.matches(name, name.parse().ok(), port));
        self.all.iter().filter(|it| it.is_plain == is_plain).find(serves)
    }

    pub(crate) fn problem(&self) -> Option<RegistryProblem> {
        lock(&self.problem).clone()
    }

    /// Makes an acceptor that speaks TLS in the name of `host`.
    pub(crate) fn tls_acceptor_for(&self, host: &str) -> Result<TlsAcceptor, BoxError> {
        let (authority, _) = self.authority.as_ref().ok_or("there is no authority")?;
        let key = KeyPair::generate()?;
        let mut subject = CertificateParams::new([host.trim_matches(['[', ']']).to_owned()])?;
        subject.distinguished_name.push(DnType::CommonName, "a registry");
        subject.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        subject.use_authority_key_identifier_extension = true;
        let chain = vec![subject.signed_by(&key, authority)?.der().clone()];
        let server = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()?;
        let server =
            server.with_no_client_auth().with_single_cert(chain, PrivateKeyDer::Pkcs8(key.serialize_der().into()))?;
        Ok(Arc::new(server).into())
    }

    /// Passes a request on to `origin`, whatever host it names. Only a request that reads gets the credential.
    pub(crate) async fn forward(
        &self,
        registry: &Registry,
        origin: &str,
        request: Request<Body>,
    ) -> Result<Response, BoxError> {
        let (mut head, body) = request.into_parts();
        let path = head.uri.path_and_query().map(|it| it.as_str()).filter(|it| it.starts_with('/')).unwrap_or("/");
        let url = reqwest::Url::parse(&format!("{origin}{path}"))?;
        let has_body = !matches!(head.method, Method::GET | Method::HEAD);
        let reads = !has_body || (head.method == Method::POST && url.path().ends_with("/git-upload-pack"));
        remove_dropped_headers(&mut head.headers);
        if reads {
            for name in METHOD_OVERRIDES {
                head.headers.remove(name);
            }
            head.headers.insert(header::AUTHORIZATION, registry.authorization.clone());
        }
        let mut request = self.client(origin)?.request(head.method, url).headers(head.headers);
        if has_body {
            request = request.body(reqwest::Body::wrap_stream(body.into_data_stream()));
        }
        let name = &registry.name;
        let answer = request.send().await.map_err(cause).inspect_err(|cause| {
            if cause == UNKNOWN_CERTIFICATE {
                self.record_problem(format!("The registry `{name}` at {origin} was not trusted: {cause}."), true);
            }
        })?;
        let status = answer.status();
        let mut headers = answer.headers().clone();
        if reads && matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            let remedy = format!("Its operator should check `[registries.{name}]` in forgecrew.toml, and that secret.");
            let message =
                format!("The registry `{name}` at {origin} refused the bot's credential ({status}). {remedy}");
            self.record_problem(message, status == StatusCode::UNAUTHORIZED);
        }
        remove_dropped_headers(&mut headers);
        if headers.values().any(|value| registry.secrets.is_known_in(value.as_bytes())) {
            return Err(CREDENTIAL_ECHOED.into());
        }
        let mut response = Response::new(registry.screened_body(answer));
        *response.status_mut() = status;
        *response.headers_mut() = headers;
        Ok(response)
    }

    fn client(&self, origin: &str) -> reqwest::Result<reqwest::Client> {
        let mut clients = lock(&self.clients);
        match clients.get(origin) {
            Some(client) => Ok(client.clone()),
            None => Ok(clients.entry(origin.into()).or_insert(client_for(origin)?).clone()),
        }
    }

    /// Keeps the first fatal problem, or else the latest one.
    fn record_problem(&self, message: String, is_fatal: bool) {
        let mut problem = lock(&self.problem);
        if problem.as_ref().is_none_or(|known| !known.is_fatal) {
            *problem = Some(RegistryProblem { message, is_fatal });
        }
    }
}

fn remove_dropped_headers(headers: &mut HeaderMap) {
    for name in &DROPPED_HEADERS {
        headers.remove(name);
    }
}

impl Registry {
    /// Streams the answer's body, and breaks off before any of the credential. The newest bytes are held back until it
    /// is known what follows them.
    fn screened_body(&self, answer: reqwest::Response) -> Body {
        let secrets = self.secrets.clone();
        let bytes_to_hold = self.longest_secret_bytes;
        Body::from_stream(stream::try_unfold(Some((answer, Vec::new())), move |state| {
            let secrets = secrets.clone();
            async move {
                let Some((mut answer, mut held)) = state else { return Ok::<_, BoxError>(None) };
                let Some(chunk) = answer.chunk().await? else { return Ok(Some((Bytes::from(held), None))) };
                held.extend(chunk);
                if secrets.is_known_in(&held) {
                    return Err(CREDENTIAL_ECHOED.into());
                }
                let newest = held.split_off(held.len().saturating_sub(bytes_to_hold));
                Ok(Some((held.into(), Some((answer, newest)))))
            }
        }))
    }
}

fn new_authority() -> Result<(CertifiedIssuer<'static, KeyPair>, String), rcgen::Error> {
    let mut subject = CertificateParams::default();
    subject.distinguished_name.push(DnType::CommonName, "forgecrew's proxy for one setup");
    subject.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    subject.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let authority = CertifiedIssuer::self_signed(subject, KeyPair::generate()?)?;
    let pem = authority.pem();
    Ok((authority, pem))
}
