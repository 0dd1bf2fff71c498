//! An issue's pictures. The API has no route for them, but an issue as HTML has addresses that are signed for a few
//! minutes, and so need no token.

use std::sync::LazyLock;

use regex::Regex;
use reqwest::Url;
use serde::Deserialize;

use crate::github::api::GithubApi;
use crate::rest::pictures::{self, PictureRequest, Redirect};
use crate::{Attachment, Result, rest};
use forgecrew_domain::ids::RepoId;
use forgecrew_domain::text::regex;

static SOURCE: LazyLock<Regex> = LazyLock::new(|| regex(r#"<img\b[^>]*?\ssrc="([^"]+)""#));
/// An upload has the same UUID in the text and in its signed address.
static UUID: LazyLock<Regex> = LazyLock::new(|| regex("[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"));

/// Downloads only the pictures that `body` names, which is the text as it was when someone started the run.
pub(super) async fn read(api: &GithubApi, repo: &RepoId, issue: u64, body: &str) -> Result<Vec<Attachment>> {
    #[derive(Deserialize)]
    struct RenderedIssue {
        body_html: Option<String>,
    }

    if !UUID.is_match(body) {
        return Ok(Vec::new());
    }
    let purpose = "read an issue's pictures";
    let RenderedIssue { body_html } =
        api.in_repo(repo).get(purpose, &format!("issues/{issue}")).rendered().read().await?;
    let client = rest::client().map_err(|error| api.attempt(purpose).unanswered(error))?;
    let mut requests: Vec<PictureRequest> = Vec::new();
    for found in SOURCE.captures_iter(&body_html.unwrap_or_default()) {
        let Ok(url) = Url::parse(&found[1].replace("&amp;", "&")) else { continue };
        let Some(uuid) = UUID.find(url.path()).map(|uuid| uuid.as_str().to_owned()) else { continue };
        let is_new = requests.iter().all(|earlier| earlier.name != uuid);
        if is_new && is_an_upload(&api.urls.web, &url) && body.contains(&uuid) {
            requests.push(PictureRequest { name: uuid, request: client.get(url) });
        }
    }
    Ok(pictures::fetch(&api.name, requests, Redirect::Refuse).await)
}

/// Says whether an address is in GitHub's own store. Its proxy for other sites' pictures is not, since that would fetch
/// whatever the text names.
fn is_an_upload(web: &str, url: &Url) -> bool {
    let origin = url.origin().ascii_serialization();
    if web == "https://github.com" {
        let stores = ["private-user-images", "user-images"];
        return stores.iter().any(|store| origin == format!("https://{store}.githubusercontent.com"));
    }
    (origin == web && url.path().starts_with("/storage/user/")) || origin == web.replacen("://", "://media.", 1)
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_forges_own_store_is_asked() {
        let is = |web, url: &str| super::is_an_upload(web, &url.parse().unwrap());
        assert!(is("https://github.com", "https://private-user-images.githubusercontent.com/1/a.png?jwt=b"));
        assert!(is("https://git.test", "https://media.git.test/user/1/files/a"));
        for other in [
            "https://camo.githubusercontent.com/a",
            "https://user-images.githubusercontent.com.test/a",
            "http://user-images.githubusercontent.com/a",
        ] {
            assert!(!is("https://github.com", other), "{other}");
        }
        assert!(!is("https://git.test", "https://git.test/storage/user/../../api/v3/user"));
    }
}
