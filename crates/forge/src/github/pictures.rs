//! An issue's pictures. The API has no route for them, but an issue as HTML has addresses that are signed for a few
//! minutes, and so need no token.

use std::sync::LazyLock;

use regex::Regex;
use reqwest::Url;
use serde::Deserialize;

use super::api::Api;
use crate::{Attachment, Result, pictures, rest};
use forgecrew_domain::ids::RepoId;
use forgecrew_domain::text::regex;

static SOURCE: LazyLock<Regex> = LazyLock::new(|| regex(r#"<img\b[^>]*?\ssrc="([^"]+)""#));
/// An upload has the same one in the text and in its signed address.
static UUID: LazyLock<Regex> = LazyLock::new(|| regex("[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"));

/// Only those that `body` has, which is the text as it was when someone started the run.
pub async fn read(api: &Api, repo: &RepoId, issue: u64, body: &str) -> Result<Vec<Attachment>> {
    #[derive(Deserialize)]
    struct Rendered {
        body_html: Option<String>,
    }

    if !UUID.is_match(body) {
        return Ok(Vec::new());
    }
    let purpose = "read an issue's pictures";
    let Rendered { body_html } = api.get(repo, &format!("issues/{issue}"), purpose).rendered().read().await?;
    let (client, mut all) = (rest::client().map_err(|error| api.attempt(purpose).unanswered(error))?, Vec::new());
    for found in SOURCE.captures_iter(&body_html.unwrap_or_default()) {
        let Some(url) = Url::parse(&found[1].replace("&amp;", "&")).ok().filter(|url| is_an_upload(&api.site.web, url))
        else {
            continue;
        };
        let name = UUID.find(url.path()).map(|it| it.as_str().to_owned()).filter(|uuid| body.contains(uuid));
        if let Some(name) = name.filter(|name| all.iter().all(|(other, _)| other != name)) {
            all.push((name, client.get(url)));
        }
    }
    Ok(pictures::fetch(all).await)
}

/// Not GitHub's proxy for other sites' pictures, which would fetch whatever the text names.
fn is_an_upload(web: &str, url: &Url) -> bool {
    let (origin, stored) = (url.origin().ascii_serialization(), url.path().starts_with("/storage/user/"));
    match web {
        "https://github.com" => ["private-user-images", "user-images"]
            .iter()
            .any(|it| origin == format!("https://{it}.githubusercontent.com")),
        _ => (origin == web && stored) || origin == web.replacen("://", "://media.", 1),
    }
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
