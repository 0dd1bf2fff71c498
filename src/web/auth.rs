//! The ways to sign in that the operator has set up, and the cookies that a session is kept in.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use axum::http::{HeaderMap, header};
use axum_extra::extract::cookie::{Cookie, CookieJar, SameSite};
use sha2::{Digest, Sha256};

use forgecrew_config::{Config, Env, METRICS_TOKEN, OPERATOR_TOKEN};
use forgecrew_forge::sign_in::Application;
use forgecrew_sandbox::broker::Token;

pub(crate) struct Auth {
    pub(super) operator_token: Option<Token>,
    metrics_token: Option<Token>,
    /// The OAuth applications, by the name of their forge.
    pub(super) applications: BTreeMap<String, Application>,
    is_https: bool,
}

impl Auth {
    pub(crate) fn new(config: &Config, env: Env) -> Result<Self> {
        let mut applications = BTreeMap::new();
        for (name, forge) in &config.forges {
            let Some((id, secret)) = forge.oauth(env)? else { continue };
            let url = config.public_url.as_ref().with_context(|| {
                format!("Signing in through [forges.{name}] needs `public_url`, where people reach this server. Add it at the top of forgecrew.toml.")
            })?;
            let callback = format!("{url}/sign-in/{name}/callback");
            applications.insert(name.clone(), Application { forge: forge.clone(), id, secret, callback });
        }
        let is_https = config.public_url.as_ref().is_some_and(|url| url.starts_with("https:"));
        Ok(Self {
            operator_token: token_from(env, OPERATOR_TOKEN)?,
            metrics_token: token_from(env, METRICS_TOKEN)?,
            applications,
            is_https,
        })
    }

    /// Once the metrics have a token, loopback needs it too: a proxy on this machine may not say that it is one.
    pub(super) fn admits_to_metrics(&self, headers: &HeaderMap, is_loopback: bool) -> bool {
        (is_loopback && self.metrics_token.is_none())
            || self.metrics_token.iter().chain(&self.operator_token).any(|token| token.admits(headers))
    }

    /// No neighbouring host and no plain connection can set a cookie that has the prefix `__Host-`.
    fn cookie_name(&self, name: &str) -> String {
        format!("{}{name}", if self.is_https { "__Host-" } else { "" })
    }

    /// Each cookie gets a jar of its own, because a jar writes its cookies in no fixed order.
    pub(super) fn set_cookie(&self, name: &str, value: &str, lifetime: Duration) -> CookieJar {
        let cookie = Cookie::build((self.cookie_name(name), value.to_owned()))
            .path("/")
            .max_age(lifetime.try_into().unwrap_or_default())
            .http_only(true)
            .same_site(SameSite::Lax)
            .secure(self.is_https);
        CookieJar::new().add(cookie)
    }

    pub(super) fn clear_cookie(&self, name: &str) -> CookieJar {
        self.set_cookie(name, "", Duration::ZERO)
    }

    /// `CookieJar` would decode the names, and so take a neighbouring host's `%5F_Host-` for `__Host-`.
    pub(super) fn cookie(&self, headers: &HeaderMap, name: &str) -> Option<String> {
        let name = self.cookie_name(name);
        let lines = headers.get_all(header::COOKIE).into_iter().filter_map(|line| line.to_str().ok());
        let cookie = lines.flat_map(Cookie::split_parse).flatten().find(|cookie| cookie.name() == name)?;
        Some(cookie.value().to_owned())
    }

    /// The operator's token is hashed into the id, so a new token ends every session.
    pub(super) fn session_id(&self, cookie: &str) -> String {
        let token_digest = self.operator_token.as_ref().map(Token::digest).unwrap_or_default();
        hex::encode(Sha256::new().chain_update(token_digest).chain_update(cookie).finalize())
    }
}

fn token_from(env: Env, variable: &str) -> Result<Option<Token>> {
    let Some(text) = env(variable).filter(|text| !text.trim().is_empty()) else { return Ok(None) };
    let token = Token::new(text.trim().into()).map_err(|_| {
        anyhow!("{variable} needs at least 32 random letters and digits. Make it with `openssl rand -hex 32`.")
    })?;
    Ok(Some(token))
}
