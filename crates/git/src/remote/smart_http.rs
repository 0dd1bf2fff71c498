//! Carries git's smart protocol over our own HTTP client, so that the product has one TLS stack.
//! libgit2 speaks the protocol and never sees a credential.

use std::cell::RefCell;
use std::error::Error;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::sync::{Arc, Mutex, MutexGuard};

use git2::transport::{Service, SmartSubtransport, SmartSubtransportStream, Transport};
use git2::{ErrorClass, ErrorCode, Oid};
use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::header::CONTENT_TYPE;
use reqwest::redirect::Policy;
use secrecy::ExposeSecret;

use crate::mirror::oid;
use crate::{Remote, RepoError, Result, Source};
use forgecrew_plumbing::lock;

const MAX_REDIRECTS: usize = 5;
/// Each packet starts with its length, in this many hexadecimal digits.
const PACKET_LENGTH: usize = 4;
/// A host other than the forge may send this much in one fetch.
const MAX_BYTES_FROM_OTHER_HOSTS: usize = 1 << 30;

thread_local! {
    /// libgit2 has one transport factory for the whole process and calls it on the caller's thread.
    static CURRENT: RefCell<Option<Arc<Exchange>>> = const { RefCell::new(None) };
}

/// Runs one fetch or push of libgit2's against `source`. Returns the references that a fetch was offered.
pub(crate) fn with_source(
    source: &Source,
    work: impl FnOnce() -> std::result::Result<(), git2::Error>,
) -> Result<Vec<(String, Oid)>> {
    let remote = &source.remote;
    let exchange = Arc::new(Exchange::new(source)?);
    CURRENT.set(Some(exchange.clone()));
    let outcome = work();
    CURRENT.set(None);
    if let Err(error) = outcome {
        if let Some(failure) = exchange.progress().failure.take() {
            return Err(failure);
        }
        if error.code() == ErrorCode::Eof || error.message().contains("early EOF") {
            return Err(RepoError::Unreachable { url: remote.url.clone(), reason: "its answer broke off".to_owned() });
        }
        return Err(error.into());
    }
    Ok(references_in(&exchange.progress().advertisement))
}

/// Parses a server's advertisement. git2's own list panics at a name that is not UTF-8. Such names are left out here.
fn references_in(mut packets: &[u8]) -> Vec<(String, Oid)> {
    let length_of =
        |packets: &[u8]| usize::from_str_radix(str::from_utf8(packets.get(..PACKET_LENGTH)?).ok()?, 16).ok();
    let parse = |packet: &[u8]| {
        let line = packet[PACKET_LENGTH..].split(|byte| matches!(byte, b'\0' | b'\n')).next()?;
        let (id, name) = str::from_utf8(line).ok()?.split_once(' ')?;
        Some((name.to_owned(), oid(id).ok()?))
    };
    let mut references = Vec::new();
    while let Some((packet, rest)) = length_of(packets).and_then(|it| packets.split_at_checked(it.max(PACKET_LENGTH))) {
        references.extend(parse(packet));
        packets = rest;
    }
    references
}

/// The factory that libgit2 calls for `http` and `https`.
pub(crate) fn transport(remote: &git2::Remote) -> std::result::Result<Transport, git2::Error> {
    let exchange = CURRENT.take().ok_or_else(|| {
        git2::Error::new(ErrorCode::GenericError, ErrorClass::Http, "a connection was opened outside a fetch or push")
    })?;
    Transport::smart(remote, true, Subtransport(exchange))
}

/// The requests of one fetch or push.
struct Exchange {
    client: Client,
    remote: Remote,
    progress: Mutex<Progress>,
}

struct Progress {
    /// The repository's URL, after any redirect.
    url: String,
    /// The error of a failed request waits here, since libgit2 passes on only an error's text.
    failure: Option<RepoError>,
    advertisement: Vec<u8>,
    bytes_left: usize,
}

impl Exchange {
    fn new(source: &Source) -> Result<Self> {
        let remote = &source.remote;
        let same_origin = Policy::custom(|attempt| {
            let stays = attempt.previous().iter().all(|earlier| earlier.origin() == attempt.url().origin());
            if stays && attempt.previous().len() <= MAX_REDIRECTS { attempt.follow() } else { attempt.stop() }
        });
        let client = source.client(&remote.url, same_origin)?;
        let progress = Progress {
            url: remote.url.trim_end_matches('/').to_owned(),
            failure: None,
            advertisement: Vec::new(),
            bytes_left: if source.host_check.is_some() { MAX_BYTES_FROM_OTHER_HOSTS } else { usize::MAX },
        };
        Ok(Self { client, remote: remote.clone(), progress: Mutex::new(progress) })
    }

    fn progress(&self) -> MutexGuard<'_, Progress> {
        lock(&self.progress)
    }

    fn request(&self, service: Service, body: Vec<u8>) -> Result<Response> {
        let url = self.progress().url.clone();
        let name = match service {
            Service::UploadPackLs | Service::UploadPack => "git-upload-pack",
            Service::ReceivePackLs | Service::ReceivePack => "git-receive-pack",
        };
        if matches!(service, Service::UploadPack | Service::ReceivePack) {
            let request = self.client.post(format!("{url}/{name}")).body(body);
            return self.send(request.header(CONTENT_TYPE, format!("application/x-{name}-request")));
        }
        let query = format!("/info/refs?service={name}");
        let response = self.send(self.client.get(format!("{url}{query}")))?;
        // A renamed repository redirects, and a POST would not survive that.
        if let Some(moved) = response.url().as_str().strip_suffix(&query) {
            self.progress().url = moved.to_owned();
        }
        Ok(response)
    }

    fn send(&self, mut request: RequestBuilder) -> Result<Response> {
        if let Some((user, password)) = &self.remote.login {
            request = request.basic_auth(user, Some(password.expose_secret()));
        }
        let response = request.send().map_err(|error| unreachable(&self.remote, &error.without_url()))?;
        let url = self.remote.url.clone();
        if !response.status().is_success() {
            return Err(RepoError::Status { url, status: response.status().as_u16() });
        }
        match response.headers().get(CONTENT_TYPE) {
            Some(kind) if kind.as_bytes().starts_with(b"application/x-git-") => Ok(response),
            _ => Err(RepoError::NotGit { url }),
        }
    }
}

struct Subtransport(Arc<Exchange>);

impl SmartSubtransport for Subtransport {
    fn action(&self, _: &str, service: Service) -> std::result::Result<Box<dyn SmartSubtransportStream>, git2::Error> {
        Ok(Box::new(RequestStream { exchange: self.0.clone(), service, body: Vec::new(), response: None }))
    }

    fn close(&self) -> std::result::Result<(), git2::Error> {
        Ok(())
    }
}

/// One request, which libgit2 writes whole before it reads the answer.
struct RequestStream {
    exchange: Arc<Exchange>,
    service: Service,
    body: Vec<u8>,
    response: Option<BufReader<Response>>,
}

impl RequestStream {
    fn receive(&mut self, buffer: &mut [u8]) -> Result<usize> {
        let remote = &self.exchange.remote;
        let response = match &mut self.response {
            Some(response) => response,
            unsent => {
                let mut response = BufReader::new(self.exchange.request(self.service, std::mem::take(&mut self.body))?);
                // libgit2 reads past a refusal and then reports a lost connection, which would be retried.
                let start = response.fill_buf().map_err(|error| unreachable(remote, &error))?;
                if let Some(reason) = start.get(PACKET_LENGTH..).and_then(|packet| packet.strip_prefix(b"ERR ")) {
                    let reason = String::from_utf8_lossy(reason).trim().to_owned();
                    return Err(RepoError::Refused { url: remote.url.clone(), reason });
                }
                unsent.insert(response)
            }
        };
        let length = response.read(buffer).map_err(|error| unreachable(remote, &error))?;
        let mut progress = self.exchange.progress();
        progress.bytes_left = progress.bytes_left.checked_sub(length).ok_or_else(|| {
            RepoError::Git(format!("{} sends more than {} GiB", remote.url, MAX_BYTES_FROM_OTHER_HOSTS >> 30))
        })?;
        if matches!(self.service, Service::UploadPackLs) {
            progress.advertisement.extend(&buffer[..length]);
        }
        Ok(length)
    }
}

impl Read for RequestStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.receive(buffer).map_err(|failure| {
            self.exchange.progress().failure = Some(failure);
            io::Error::other("the request failed")
        })
    }
}

impl Write for RequestStream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.body.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn unreachable(remote: &Remote, error: &dyn Error) -> RepoError {
    RepoError::Unreachable { url: remote.url.clone(), reason: forgecrew_plumbing::http::root_cause(error) }
}

#[cfg(test)]
mod tests;
