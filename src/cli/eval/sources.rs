//! Where the code of a task comes from.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use reqwest::Url;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::cases::{Package, Registry};
use forgecrew_plumbing::http;

const LARGEST_DOWNLOAD: usize = 128 << 20;

#[derive(clap::Args)]
#[command(next_help_heading = "Sources")]
pub(super) struct Sources {
    /// The index of Python packages
    #[arg(
        long,
        value_name = "URL",
        env = "PIP_INDEX_URL",
        hide_env_values = true,
        default_value = "https://pypi.org/simple"
    )]
    pypi_url: String,
    /// Where crates are downloaded
    #[arg(long, value_name = "URL", default_value = "https://static.crates.io/crates")]
    crates_url: String,
    /// Where SWE-bench's repositories are; a folder will do
    #[arg(long, value_name = "URL", default_value = "https://github.com")]
    git_url: String,
}

impl Sources {
    pub(super) fn git(&self, repo: &str) -> String {
        format!("{}/{repo}", self.git_url.trim_end_matches('/'))
    }

    /// Downloads a package's source as a `.tar.gz`, without running any of its code.
    pub(super) async fn archive(&self, Package { registry, package, version, .. }: &Package) -> Result<Vec<u8>> {
        let within = |base: &str, rest: String| Url::parse(&format!("{}/{rest}", base.trim_end_matches('/')));
        if let Registry::Crates = registry {
            return download(within(&self.crates_url, format!("{package}/{package}-{version}.crate"))?).await;
        }
        let page = within(&self.pypi_url, format!("{}/", package.to_lowercase().replace(['_', '.'], "-")))?;
        let listed: Value = serde_json::from_slice(&download(page.clone()).await?)
            .context("the package index does not answer in JSON")?;
        let is_the_source =
            |file: &&Value| file["filename"].as_str().is_some_and(|name| name.ends_with(&format!("-{version}.tar.gz")));
        let file = listed["files"].as_array().into_iter().flatten().find(is_the_source);
        let file = file.with_context(|| format!("{package} {version} has no source distribution"))?;
        let archive = download(page.join(file["url"].as_str().unwrap_or_default())?).await?;
        let digest = hex::encode(Sha256::digest(&archive));
        ensure!(
            file["hashes"]["sha256"].as_str().is_none_or(|it| it == digest),
            "the download of {package} is not the one that the index lists"
        );
        Ok(archive)
    }
}

async fn download(url: Url) -> Result<Vec<u8>> {
    let path = url.path().to_owned();
    let failed = |error| anyhow!("{path} could not be downloaded: {}", http::cause(error));
    let request = http::client().read_timeout(Duration::from_secs(120)).build()?.get(url);
    let answer = request.header("accept", "application/vnd.pypi.simple.v1+json, */*;q=0.1").send().await;
    let mut answer = answer.and_then(|it| it.error_for_status()).map_err(failed)?;
    let mut bytes = Vec::new();
    while let Some(chunk) = answer.chunk().await.map_err(failed)? {
        bytes.extend(chunk);
        ensure!(bytes.len() <= LARGEST_DOWNLOAD, "{path} is larger than {} MiB", LARGEST_DOWNLOAD >> 20);
    }
    Ok(bytes)
}
