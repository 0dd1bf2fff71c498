//! The batch API of Git LFS, with its basic transfers.
//!
//! The server is always the remote's own. `.lfsconfig` is not read, since a change could send the token elsewhere by it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;
use std::path::Path;

use reqwest::blocking::{Body, Client, Response};
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, LOCATION};
use reqwest::redirect::Policy;
use reqwest::{Method, Url};
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Failures, Pointer};
use crate::{RepoError, Result, Source};
use forgecrew_domain::text::{clip, single_spaced};

const MEDIA_TYPE: &str = "application/vnd.git-lfs+json";
/// GitHub takes no more.
const OBJECTS_PER_REQUEST: usize = 100;
const MOST_ANSWER_BYTES: u64 = 4 << 20;
const MOST_REDIRECTS: usize = 5;

#[derive(Deserialize)]
struct Answer {
    objects: Vec<Object>,
}

#[derive(Deserialize)]
struct Object {
    oid: String,
    actions: Option<BTreeMap<String, Action>>,
    error: Option<Complaint>,
}

#[derive(Deserialize)]
struct Action {
    href: String,
    header: Option<BTreeMap<String, String>>,
}

#[derive(Deserialize)]
struct Complaint {
    message: String,
}

enum Payload<'a> {
    None,
    Json(Value),
    File(&'a Path),
}

pub fn download(source: &Source, wanted: &BTreeSet<Pointer>, git_dir: &Path) -> Failures {
    let mut server = Server { source, clients: BTreeMap::new() };
    let mut failures: Failures = BTreeMap::new();
    let mut download_all = || {
        for pointers in Vec::from_iter(wanted).chunks(OBJECTS_PER_REQUEST) {
            let objects = server.ask("download", pointers)?;
            for pointer in pointers {
                match server.download(&objects, pointer, git_dir) {
                    Ok(()) => {}
                    // The others would wait as long for nothing.
                    Err(error @ RepoError::Unreachable { .. }) => return Err(error),
                    Err(error) => drop(failures.insert(**pointer, error.to_string())),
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

pub fn upload(source: &Source, pointers: &BTreeSet<Pointer>, git_dir: &Path) -> Result<()> {
    let mut server = Server { source, clients: BTreeMap::new() };
    for pointers in Vec::from_iter(pointers).chunks(OBJECTS_PER_REQUEST) {
        let objects = server.ask("upload", pointers)?;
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

struct Server<'a> {
    source: &'a Source,
    /// By site.
    clients: BTreeMap<String, Client>,
}

impl Server<'_> {
    fn ask(&mut self, operation: &str, pointers: &[&Pointer]) -> Result<Vec<Object>> {
        let repository = self.source.remote.url.trim_end_matches('/').trim_end_matches(".git");
        let batch = Action { href: format!("{repository}.git/info/lfs/objects/batch"), header: None };
        let objects: Vec<_> = pointers.iter().map(|pointer| as_json(pointer)).collect();
        let question = json!({ "operation": operation, "transfers": ["basic"], "objects": objects });
        let response = self.send(Method::POST, &batch, &Payload::Json(question))?;
        let answer: serde_json::Result<Answer> =
            serde_json::from_reader(std::io::BufReader::new(response.take(MOST_ANSWER_BYTES)));
        Ok(answer.map_err(|_| self.refusal("its answer is not that of an LFS server"))?.objects)
    }

    fn action<'a>(&self, name: &str, objects: &'a [Object], pointer: &Pointer) -> Result<Option<&'a Action>> {
        let id = pointer.id();
        let object = objects.iter().find(|it| it.oid == id).ok_or_else(|| self.refusal("it left the object out"))?;
        if let Some(complaint) = &object.error {
            return Err(self.refusal(&format!("it says \"{}\"", clip(&single_spaced(&complaint.message), 200))));
        }
        Ok(object.actions.as_ref().and_then(|actions| actions.get(name)))
    }

    fn download(&mut self, objects: &[Object], pointer: &Pointer, git_dir: &Path) -> Result<()> {
        let action = self.action("download", objects, pointer)?.ok_or_else(|| self.refusal("it offers no download"))?;
        let response = self.send(Method::GET, action, &Payload::None)?;
        pointer.store_in(git_dir, response).map_err(|error| self.refusal(&error.to_string()))
    }

    /// Follows redirects itself, so that each site is checked, and is sent only the credentials that are meant for it.
    fn send(&mut self, method: Method, action: &Action, payload: &Payload) -> Result<Response> {
        let source = self.source;
        let first = Url::parse(&action.href).map_err(|_| self.refusal("it gave an address that is none"))?;
        let mut url = first.clone();
        for _ in 0..=MOST_REDIRECTS {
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
            for (name, value) in action.header.iter().flatten().filter(|_| url.origin() == first.origin()) {
                // Gitea asks for a chunked body, and the length is known.
                if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value))
                    && name != reqwest::header::TRANSFER_ENCODING
                {
                    headers.insert(name, value);
                }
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
            match location {
                _ if status.is_success() => return Ok(response),
                Some(location) if status.is_redirection() => url = location,
                _ if status.is_server_error() || status.as_u16() == 429 => {
                    return Err(RepoError::Status { url: source.remote.url.clone(), status: status.as_u16() });
                }
                _ => return Err(self.refusal(&format!("it answered with HTTP status {}", status.as_u16()))),
            }
        }
        Err(self.refusal("it redirects without end"))
    }

    fn client(&mut self, url: &Url) -> Result<Client> {
        let site = url.origin().ascii_serialization();
        if let Some(client) = self.clients.get(&site) {
            return Ok(client.clone());
        }
        let client = self.source.client(url.as_str(), Policy::none())?;
        self.clients.insert(site, client.clone());
        Ok(client)
    }

    fn refusal(&self, reason: &str) -> RepoError {
        RepoError::Lfs { url: self.source.remote.url.clone(), reason: reason.to_owned() }
    }
}
