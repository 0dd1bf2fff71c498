//! Adds private registries' credentials to what `setup` asks of them. To read those requests, the proxy stands in for
//! the registries' hosts, with certificates from an authority that only this site trusts.

use std::collections::HashMap;
use std::error::Error;
use std::sync::{Arc, Mutex, PoisonError};

use axum::body::Body;
use axum::http::header::{self, HeaderName, HeaderValue};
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

/// Not passed on, in either direction: they are about one connection, would hand the session over, or could cut
/// an answer up or compress it so that a secret in it went unseen.
const DROPPED: [HeaderName; 12] = [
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
const ECHOED: &str = "its answer held the credential, and was withheld";

type Failure = Box<dyn Error + Send + Sync>;

#[derive(Default)]
pub struct Registries {
    all: Vec<Registry>,
    /// With its certificate as PEM.
    authority: Option<(CertifiedIssuer<'static, KeyPair>, String)>,
    /// By origin.
    clients: Mutex<HashMap<String, reqwest::Client>>,
    trouble: Mutex<Option<Trouble>>,
}

pub struct Registry {
    name: String,
    hosts: Vec<HostPattern>,
    is_plain: bool,
    authorization: HeaderValue,
    secrets: Scrubber,
    longest_secret: usize,
}

/// What a registry did that no change to the repository would mend.
#[derive(Clone)]
pub struct Trouble {
    pub message: String,
    /// Even if `setup` succeeds, since it may then have taken a stranger's package of the same name from elsewhere.
    pub is_fatal: bool,
}

impl Registries {
    pub fn new(names: &[String], config: &SandboxConfig, env: Env) -> Result<Self, SandboxError> {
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
                longest_secret: authorization.len(),
                authorization,
                secrets: Scrubber::new(secrets),
            })
        };
        let all = names.iter().map(read).collect::<Result<Vec<_>, SandboxError>>()?;
        let authority = all.iter().any(|it| !it.is_plain).then(authority).transpose();
        let authority = authority.map_err(|_| SandboxError::Misuse("No certificate could be made"))?;
        Ok(Self { all, authority, ..Self::default() })
    }

    pub fn hosts(&self) -> impl Iterator<Item = &HostPattern> {
        self.all.iter().flat_map(|registry| &registry.hosts)
    }

    pub fn authority(&self) -> &str {
        self.authority.as_ref().map_or("", |(_, pem)| pem)
    }

    pub fn find(&self, host: &str, port: u16, is_plain: bool) -> Option<&Registry> {
        let name = host.trim_matches(['[', ']']);
        let serves = |it: &&Registry| it.hosts.iter().any(|listed| listed.matches(name, name.parse().ok(), port));
        self.all.iter().filter(|it| it.is_plain == is_plain).find(serves)
    }

    pub fn trouble(&self) -> Option<Trouble> {
        self.trouble.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Speaks TLS in that host's name.
    pub fn stand_in_for(&self, host: &str) -> Result<TlsAcceptor, Failure> {
        let ((authority, _), key) = (self.authority.as_ref().ok_or("there is no authority")?, KeyPair::generate()?);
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

    /// Passes a request on to `origin`, whatever host it names. Only one that reads gets the credential.
    pub async fn ask(&self, registry: &Registry, origin: &str, request: Request<Body>) -> Result<Response, Failure> {
        let (mut head, body) = request.into_parts();
        let path = head.uri.path_and_query().map(|it| it.as_str()).filter(|it| it.starts_with('/')).unwrap_or("/");
        let url = reqwest::Url::parse(&format!("{origin}{path}"))?;
        let has_body = !matches!(head.method, Method::GET | Method::HEAD);
        let reads = !has_body || (head.method == Method::POST && url.path().ends_with("/git-upload-pack"));
        DROPPED.iter().for_each(|name| drop(head.headers.remove(name)));
        if reads {
            // Some servers let these turn a read into a write.
            ["x-http-method-override", "x-http-method", "x-method-override"]
                .iter()
                .for_each(|name| drop(head.headers.remove(*name)));
            head.headers.insert(header::AUTHORIZATION, registry.authorization.clone());
        }
        let mut request = self.client(origin)?.request(head.method, url).headers(head.headers);
        if has_body {
            request = request.body(reqwest::Body::wrap_stream(body.into_data_stream()));
        }
        let name = &registry.name;
        let answer = request.send().await.map_err(cause).inspect_err(|cause| {
            if cause == UNKNOWN_CERTIFICATE {
                self.note(format!("The registry `{name}` at {origin} was not trusted: {cause}."), true);
            }
        })?;
        let (status, mut headers) = (answer.status(), answer.headers().clone());
        if reads && matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            let remedy = format!("Its operator should check `[registries.{name}]` in forgecrew.toml, and that secret.");
            let message =
                format!("The registry `{name}` at {origin} refused the bot's credential ({status}). {remedy}");
            self.note(message, status == StatusCode::UNAUTHORIZED);
        }
        DROPPED.iter().for_each(|name| drop(headers.remove(name)));
        if headers.values().any(|value| registry.secrets.is_known_in(value.as_bytes())) {
            return Err(ECHOED.into());
        }
        let mut response = Response::new(registry.screen(answer));
        (*response.status_mut(), *response.headers_mut()) = (status, headers);
        Ok(response)
    }

    fn client(&self, origin: &str) -> reqwest::Result<reqwest::Client> {
        let mut clients = self.clients.lock().unwrap_or_else(PoisonError::into_inner);
        match clients.get(origin) {
            Some(client) => Ok(client.clone()),
            None => Ok(clients.entry(origin.into()).or_insert(client_for(origin)?).clone()),
        }
    }

    fn note(&self, message: String, is_fatal: bool) {
        let mut trouble = self.trouble.lock().unwrap_or_else(PoisonError::into_inner);
        if trouble.as_ref().is_none_or(|known| !known.is_fatal) {
            *trouble = Some(Trouble { message, is_fatal });
        }
    }
}

impl Registry {
    /// The answer's body, which breaks off before any of the credential. Its newest bytes are held back until it is
    /// known what follows them.
    fn screen(&self, answer: reqwest::Response) -> Body {
        let (secrets, most_held) = (self.secrets.clone(), self.longest_secret);
        Body::from_stream(stream::try_unfold(Some((answer, Vec::new())), move |state| {
            let secrets = secrets.clone();
            async move {
                let Some((mut answer, mut held)) = state else { return Ok::<_, Failure>(None) };
                let Some(chunk) = answer.chunk().await? else { return Ok(Some((Bytes::from(held), None))) };
                held.extend(chunk);
                if secrets.is_known_in(&held) {
                    return Err(ECHOED.into());
                }
                let newest = held.split_off(held.len().saturating_sub(most_held));
                Ok(Some((held.into(), Some((answer, newest)))))
            }
        }))
    }
}

fn authority() -> Result<(CertifiedIssuer<'static, KeyPair>, String), rcgen::Error> {
    let mut subject = CertificateParams::default();
    subject.distinguished_name.push(DnType::CommonName, "forgecrew's proxy for one setup");
    subject.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    subject.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let authority = CertifiedIssuer::self_signed(subject, KeyPair::generate()?)?;
    let pem = authority.pem();
    Ok((authority, pem))
}
