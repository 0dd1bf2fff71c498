//! Downloading the pictures that are attached to an issue.

use axum::http::Method;
use reqwest::{RequestBuilder, Response};
use tracing::Instrument;

use crate::{Attachment, rest};
use forgecrew_domain::chat::Picture;

/// Pictures beyond this many are not even named.
const MOST_NAMED: usize = 20;

pub(crate) struct PictureRequest {
    pub name: String,
    /// The request has to be of a client that follows no redirect.
    pub request: RequestBuilder,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Redirect {
    Refuse,
    /// The forge may redirect once, to a signed address in its object storage. That is not given the token.
    FollowToStorage,
}

pub(crate) fn may_be_a_picture(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    [".png", ".jpg", ".jpeg", ".gif", ".webp"].iter().any(|end| name.ends_with(end))
}

pub(crate) async fn fetch(forge: &str, requests: Vec<PictureRequest>, redirect: Redirect) -> Vec<Attachment> {
    let mut fetched = Vec::new();
    for PictureRequest { name, request } in requests.into_iter().take(MOST_NAMED) {
        let mut content = None;
        if fetched.len() < Picture::MOST {
            // Knowing an attachment's path can be enough to download it.
            let span = rest::request_span(forge, &Method::GET, "(an attachment)");
            content = download(request, redirect).instrument(span).await;
        }
        fetched.push(Attachment { name, content });
    }
    fetched
}

async fn download(request: RequestBuilder, redirect: Redirect) -> Option<Vec<u8>> {
    let mut response = request.send().await.ok()?;
    if redirect == Redirect::FollowToStorage && response.status().is_redirection() {
        let location = rest::header(response.headers(), "location")?.to_owned();
        response = rest::client().ok()?.get(location).send().await.ok()?;
    }
    if !response.status().is_success() {
        return None;
    }
    read_unless_too_large(response).await
}

async fn read_unless_too_large(mut response: Response) -> Option<Vec<u8>> {
    let mut content = Vec::new();
    while let Some(chunk) = response.chunk().await.ok()? {
        content.extend(chunk);
        if content.len() > Picture::MOST_BYTES {
            return None;
        }
    }
    Some(content)
}
