//! The batch API of Git LFS, with its basic transfers.
//!
//! The server is always the remote's own. `.lfsconfig` is not read, since a change could use it to send the token
//! elsewhere.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;
use std::path::Path;

use reqwest::blocking::{Body, Client, Response};
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, LOCATION};
use reqwest::redirect::Policy;
use reqwest::{Method, StatusCode, Url};
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Failures, Pointer};
use crate::{RepoError, Result, Source};
use forgecrew_domain::text::{clip, single_spaced};

const MEDIA_TYPE: &str = "application/vnd.git-lfs+json";
/// GitHub takes no more objects than this in one request.
const OBJECTS_PER_REQUEST: usize = 100;
const MAX_ANSWER_BYTES: u64 = 4 << 20;
const MAX_REDIRECTS: usize = 5;

#[derive(Deserialize)]
struct BatchResponse {
    objects: Vec<BatchObject>,
}

#[derive(Deserialize)]
struct BatchObject {
    oid: String,
    actions: Option<BTreeMap<String, TransferAction>>,
    error: Option<ObjectError>,
}

#[derive(Deserialize)]
struct TransferAction {
    href: String,
    header: Option<BTreeMap<String, String>>,
}

impl TransferAction {
    fn add_headers_to(&self, headers: &mut HeaderMap) {
        for (name, value) in self.header.iter().flatten() {
            // Gitea asks for a chunked body, but the length is known.
            if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value))
                && name != reqwest::header::TRANSFER_ENCODING
            {
                headers.insert(name, value);
            }
        }
    }
}

#[derive(Deserialize)]
struct ObjectError {
    message: String,
}

enum Payload<'a> {
    None,
    Json(Value),
    File(&'a Path),
}

pub(crate) fn download(source: &Source, wanted: &BTreeSet<Pointer>, git_dir: &Path) -> Failures {
    let mut server = LfsServer { source, clients: BTreeMap::new() };
    let mut failures: Failures = BTreeMap::new();
    let mut download_all = || {
        for pointers in Vec::from_iter(wanted).chunks(OBJECTS_PER_REQUEST) {
            let objects = server.request_batch("download", pointers)?;
            for pointer in pointers {
                match server.download(&objects, pointer, git_dir) {
                    Ok(()) => {}
                    // Each of the remaining objects would wait for the same time-out.
                    Err(error @ RepoError::Unreachable { .. }) => return Err(error),
                    Err(error) => {
                        failures.insert(**pointer, error.to_string());
                    }
                }
            }
        }
        Ok(())
    };
    if let Err(error) = download_all() {
        for pointer in wanted.iter().filter(|pointer| !pointer.is_in(git_dir)) {
            failures.entry(*pointer).or_insert_with(|| error.to_string());
        }
    }
    failures
}

pub(crate) fn upload(source: &Source, pointers: &BTreeSet<Pointer>, git_dir: &Path) -> Result<()> {
    let mut server = LfsServer { source, clients: BTreeMap::new() };
    for pointers in Vec::from_iter(pointers).chunks(OBJECTS_PER_REQUEST) {
        let objects = server.request_batch("upload", pointers)?;
        for pointer in pointers {
            // An object that the server has already comes with no action.
            if let Some(action) = server.action("upload", &objects, pointer)? {
                server.send(Method::PUT, action, &Payload::File(&pointer.path_in(git_dir)))?;
            }
            if let Some(action) = server.action("verify", &objects, pointer)? {
                server.send(Method::POST, action, &Payload::Json(as_json(pointer)))?;
            }
        }
    }
    Ok(())
}

fn as_json(pointer: &Pointer) -> Value {
    json!({ "oid": pointer.id(), "size": pointer.size })
}

struct LfsServer<'a> {
    source: &'a Source,
    /// Each origin has a client of its own, which is made only once its host has been checked.
    clients: BTreeMap<String, Client>,
}

impl LfsServer<'_> {
    fn request_batch(&mut self, operation: &str, pointers: &[&Pointer]) -> Result<Vec<BatchObject>> {
        let repository = self.source.remote.url.trim_end_matches('/').trim_end_matches(".git");
        let batch = TransferAction { href: format!("{repository}.git/info/lfs/objects/batch"), header: None };
        let objects: Vec<_> = pointers.iter().map(|pointer| as_json(pointer)).collect();
        let body = json!({ "operation": operation, "transfers": ["basic"], "objects": objects });
        let response = self.send(Method::POST, &batch, &Payload::Json(body))?;
        let answer: serde_json::Result<BatchResponse> =
            serde_json::from_reader(std::io::BufReader::new(response.take(MAX_ANSWER_BYTES)));
        Ok(answer.map_err(|_| self.refusal("its answer is not that of an LFS server"))?.objects)
    }

    fn action<'a>(
        &self,
        name: &str,
        objects: &'a [BatchObject],
        pointer: &Pointer,
    ) -> Result<Option<&'a TransferAction>> {
        let id = pointer.id();
        let object = objects.iter().find(|it| it.oid == id).ok_or_else(|| self.refusal("it left the object out"))?;
        if let Some(error) = &object.error {
            return Err(self.refusal(&format!("it says \"{}\"", clip(&single_spaced(&error.message), 200))));
        }
        Ok(object.actions.as_ref().and_then(|actions| actions.get(name)))
    }

    fn download(&mut self, objects: &[BatchObject], pointer: &Pointer, git_dir: &Path) -> Result<()> {
        let action = self.action("download", objects, pointer)?.ok_or_else(|| self.refusal("it offers no download"))?;
        let response = self.send(Method::GET, action, &Payload::None)?;
        pointer.store_in(git_dir, response).map_err(|error| self.refusal(&error.to_string()))
    }

    /// Follows redirects itself, so that each origin is checked, and gets only the credentials that are meant for it.
    fn send(&mut self, method: Method, action: &TransferAction, payload: &Payload) -> Result<Response> {
        let source = self.source;
        let first = Url::parse(&action.href).map_err(|_| self.refusal("it gave an address that is none"))?;
        let mut url = first.clone();
        for _ in 0..=MAX_REDIRECTS {
            let mut headers = HeaderMap::new();
            let mut request = self.client(&url)?.request(method.clone(), url.clone());
            match payload {
                Payload::None => {}
                Payload::Json(body) => {
                    headers.extend([ACCEPT, CONTENT_TYPE].map(|name| (name, HeaderValue::from_static(MEDIA_TYPE))));
                    request = request.body(body.to_string());
                }
                Payload::File(path) => {
                    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/octet-stream"));
                    request = request.body(Body::from(File::open(path).map_err(RepoError::io(path))?));
                }
            }
            if url.origin() == first.origin() {
                action.add_headers_to(&mut headers);
            }
            let is_the_remote = Url::parse(&source.remote.url).is_ok_and(|remote| remote.origin() == url.origin());
            if let Some((user, password)) = &source.remote.login
                && is_the_remote
                && !headers.contains_key(AUTHORIZATION)
            {
                request = request.basic_auth(user, Some(password.expose_secret()));
            }
            let response = request.headers(headers).send().map_err(|error| source.unreachable(&error.without_url()))?;
            let status = response.status();
            let location = response.headers().get(LOCATION).and_then(|it| url.join(it.to_str().ok()?).ok());
            if status.is_success() {
                return Ok(response);
            }
            if let Some(location) = location
                && status.is_redirection()
            {
                url = location;
                continue;
            }
            if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS {
                return Err(RepoError::Status { url: source.remote.url.clone(), status: status.as_u16() });
            }
            return Err(self.refusal(&format!("it answered with HTTP status {}", status.as_u16())));
        }
        Err(self.refusal("it redirects without end"))
    }

    fn client(&mut self, url: &Url) -> Result<Client> {
        let origin = url.origin().ascii_serialization();
        if let Some(client) = self.clients.get(&origin) {
            return Ok(client.clone());
        }
        let client = self.source.client(url.as_str(), Policy::none())?;
        self.clients.insert(origin, client.clone());
        Ok(client)
    }

    fn refusal(&self, reason: &str) -> RepoError {
        RepoError::Lfs { url: self.source.remote.url.clone(), reason: reason.to_owned() }
    }
}
