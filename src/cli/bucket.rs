//! An object in S3, or in anything that speaks its protocol. It is set up by the usual `AWS_` variables.

use std::fs::File;
use std::io::Write;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use reqwest::{Client, RequestBuilder, Response, header};
use rusty_s3::{Bucket, Credentials, S3Action, UrlStyle};

use super::env;
use forgecrew_plumbing::http;

/// A signed address is checked when its request begins.
const SIGNED_FOR: Duration = Duration::from_secs(900);

pub(super) struct Object {
    bucket: Bucket,
    key: String,
    credentials: Credentials,
    client: Client,
}

impl Object {
    /// `None` unless the place starts with `s3://`.
    pub(super) fn at(place: &str) -> Result<Option<Self>> {
        let Some((_, path)) = place.split_once("://").filter(|(scheme, _)| scheme.eq_ignore_ascii_case("s3")) else {
            return Ok(None);
        };
        let is_whole = |(name, key): &(&str, &str)| !name.is_empty() && !key.is_empty() && !key.ends_with('/');
        let (name, key) = path
            .split_once('/')
            .filter(is_whole)
            .context("Give the object's name too, as in s3://BUCKET/crew.backup.")?;
        let credentials =
            Credentials::from_env().context("S3 needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Set both.")?;
        let region = env("AWS_REGION").or(env("AWS_DEFAULT_REGION")).unwrap_or("us-east-1".into());
        let (endpoint, style) = match env("AWS_ENDPOINT_URL_S3").or(env("AWS_ENDPOINT_URL")) {
            Some(endpoint) => (endpoint, UrlStyle::Path),
            None => (format!("https://s3.{region}.amazonaws.com"), UrlStyle::VirtualHost),
        };
        let bucket = endpoint.parse().ok().and_then(|url| Bucket::new(url, style, name.to_owned(), region).ok());
        let bucket =
            bucket.context("That is no address of S3. Check the bucket's name, AWS_REGION and AWS_ENDPOINT_URL.")?;
        Ok(Some(Self { bucket, key: key.into(), credentials, client: http::client_for(&endpoint)? }))
    }

    pub(super) async fn put(&self, file: File) -> Result<()> {
        let url = self.bucket.put_object(Some(&self.credentials), &self.key).sign(SIGNED_FOR);
        let request = self.client.put(url).header(header::CONTENT_LENGTH, file.metadata()?.len());
        self.send(request.body(tokio::fs::File::from_std(file))).await.map(drop)
    }

    pub(super) async fn get(&self, into: &mut File) -> Result<()> {
        let url = self.bucket.get_object(Some(&self.credentials), &self.key).sign(SIGNED_FOR);
        let mut answer = self.send(self.client.get(url)).await?;
        while let Some(chunk) = answer.chunk().await.map_err(unreachable)? {
            into.write_all(&chunk)?;
        }
        Ok(())
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response> {
        let answer = request.send().await.map_err(unreachable)?;
        if !answer.status().is_success() {
            let status = answer.status();
            let text = answer.text().await.unwrap_or_default();
            let code = text.split_once("<Code>").and_then(|(_, rest)| rest.split('<').next()).unwrap_or("no reason");
            bail!(
                "S3 answered {status} ({code:.60}) for `{}` in `{}`. Check the name, the region and the keys.",
                self.key,
                self.bucket.name()
            );
        }
        Ok(answer)
    }
}

fn unreachable(error: reqwest::Error) -> anyhow::Error {
    anyhow!("S3 cannot be reached: {}.", http::cause(error))
}
