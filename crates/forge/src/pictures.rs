//! What the forges share in fetching an issue's pictures.

use reqwest::{RequestBuilder, Response};

use super::{Attachment, rest};
use forgecrew_domain::chat::Picture;

/// Beyond this many, they are not even named.
const MOST_NAMED: usize = 20;

pub fn may_be_one(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    [".png", ".jpg", ".jpeg", ".gif", ".webp"].iter().any(|end| name.ends_with(end))
}

/// Each is a name and the request for it, of a client that follows no redirect.
pub async fn fetch(all: Vec<(String, RequestBuilder)>) -> Vec<Attachment> {
    fetch_each(all, Redirect::Refuse).await
}

/// The same from a forge that may redirect to a signed address in its object storage, which is not given the token.
pub async fn fetch_through_storage(all: Vec<(String, RequestBuilder)>) -> Vec<Attachment> {
    fetch_each(all, Redirect::FollowOne).await
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Redirect {
    Refuse,
    FollowOne,
}

async fn fetch_each(all: Vec<(String, RequestBuilder)>, redirect: Redirect) -> Vec<Attachment> {
    let mut fetched: Vec<Attachment> = Vec::new();
    for (name, request) in all.into_iter().take(MOST_NAMED) {
        let content = if fetched.len() < Picture::MOST { download(request, redirect).await } else { None };
        fetched.push(Attachment { name, content });
    }
    fetched
}

async fn download(request: RequestBuilder, redirect: Redirect) -> Option<Vec<u8>> {
    let mut response = request.send().await.ok()?;
    if redirect == Redirect::FollowOne && response.status().is_redirection() {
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
