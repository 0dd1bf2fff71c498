//! The addresses of github.com, of a data-residency cloud, or of an Enterprise Server.

use crate::rest;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct GithubUrls {
    /// The address of the front page, which also serves git.
    pub web: String,
    pub api: String,
}

impl GithubUrls {
    /// `url` may be the address of the front page or of the API.
    pub(crate) fn new(url: &str) -> Self {
        let host = rest::host(url);
        let cloud = host.trim_start_matches("api.").trim_start_matches("www.");
        if cloud == "github.com" || cloud.ends_with(".ghe.com") {
            return Self { web: format!("https://{cloud}"), api: format!("https://api.{cloud}") };
        }
        let web = url.trim_end_matches('/').trim_end_matches("/api/v3");
        Self { web: web.into(), api: format!("{web}/api/v3") }
    }

    pub(crate) fn job_issuer(&self) -> String {
        match rest::host(&self.web).as_str() {
            "github.com" => "https://token.actions.githubusercontent.com".into(),
            cloud if cloud.ends_with(".ghe.com") => format!("https://token.actions.{cloud}"),
            _ => format!("{}/_services/token", self.web),
        }
    }

    /// An Enterprise Server has GraphQL beside `v3`, and not under it.
    pub(crate) fn graphql_root(&self) -> &str {
        self.api.trim_end_matches("/v3")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_edition_has_its_issuer() {
        assert_eq!(
            ["https://github.com", "https://acme.ghe.com", "https://git.test"]
                .map(|url| GithubUrls::new(url).job_issuer()),
            [
                "https://token.actions.githubusercontent.com",
                "https://token.actions.acme.ghe.com",
                "https://git.test/_services/token"
            ]
        );
    }

    #[test]
    fn each_edition_has_its_api() {
        for (web, api) in [
            ("https://github.com", "https://api.github.com"),
            ("https://acme.ghe.com", "https://api.acme.ghe.com"),
            ("https://api.example.test:8443", "https://api.example.test:8443/api/v3"),
        ] {
            for given in [web, api, &format!("{web}/")] {
                assert_eq!(GithubUrls::new(given), GithubUrls { web: web.into(), api: api.into() });
            }
        }
    }
}
