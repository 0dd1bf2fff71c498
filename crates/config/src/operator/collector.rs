//! The collector that traces are sent to, as OpenTelemetry's standard environment variables name it.

use percent_encoding::percent_decode_str;
use secrecy::{ExposeSecret, SecretString};

use crate::{ConfigError, Env, variable};

#[derive(Clone, Debug)]
pub struct Collector {
    pub url: String,
    pub service: String,
    headers: SecretString,
}

impl Collector {
    /// Returns `None` if no variable names a collector.
    pub fn from_env(env: Env) -> Result<Option<Self>, ConfigError> {
        let url = if let Some(url) = variable(env, "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") {
            url
        } else if let Some(base) = variable(env, "OTEL_EXPORTER_OTLP_ENDPOINT") {
            format!("{}/v1/traces", base.trim_end_matches('/'))
        } else {
            return Ok(None);
        };
        if !reqwest::Url::parse(&url).is_ok_and(|url| matches!(url.scheme(), "http" | "https")) {
            return Err(ConfigError::new(
                "OTEL_EXPORTER_OTLP_ENDPOINT must be the collector's address for OTLP over HTTP, such as \
                 http://collector:4318",
            ));
        }
        let service = variable(env, "OTEL_SERVICE_NAME").unwrap_or("forgecrew".into());
        Ok(Some(Self { url, service, headers: variable(env, "OTEL_EXPORTER_OTLP_HEADERS").unwrap_or_default().into() }))
    }

    pub fn headers(&self) -> impl Iterator<Item = (&str, String)> {
        let pairs = self.headers.expose_secret().split(',').filter_map(|pair| pair.split_once('='));
        pairs.map(|(name, value)| (name.trim(), percent_decode_str(value.trim()).decode_utf8_lossy().into()))
    }
}
