//! The addresses of github.com, of a data-residency cloud, or of an Enterprise Server.

use crate::forge::rest;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Site {
    /// The front page, which also serves git.
    pub web: String,
    pub api: String,
}

impl Site {
    /// `url` may be the address of either.
    pub fn new(url: &str) -> Self {
        let host = rest::host(url);
        let cloud = host.trim_start_matches("api.").trim_start_matches("www.");
        if cloud == "github.com" || cloud.ends_with(".ghe.com") {
            return Self { web: format!("https://{cloud}"), api: format!("https://api.{cloud}") };
        }
        let web = url.trim_end_matches('/').trim_end_matches("/api/v3");
        Self { web: web.into(), api: format!("{web}/api/v3") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_site_has_its_api() {
        for (web, api) in [
            ("https://github.com", "https://api.github.com"),
            ("https://acme.ghe.com", "https://api.acme.ghe.com"),
            ("https://api.example.test:8443", "https://api.example.test:8443/api/v3"),
        ] {
            for given in [web, api, &format!("{web}/")] {
                assert_eq!(Site::new(given), Site { web: web.into(), api: api.into() });
            }
        }
    }
}
