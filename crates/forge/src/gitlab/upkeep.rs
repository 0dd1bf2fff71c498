//! Looking after a project on GitLab.

use async_trait::async_trait;
use gitlab::api::endpoint_prelude::Method;
use gitlab::api::projects::labels::{CreateLabel, Labels};
use gitlab::api::projects::repository::branches::Branch;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

use super::{Gitlab, readers, wire};
use crate::{Listing, Reading, Result, Upkeep};
use forgecrew_domain::checkout::Readers;
use forgecrew_domain::command::{LABEL_COLOUR, LABELS};
use forgecrew_domain::ids::RepoId;

#[async_trait]
impl Upkeep for Gitlab {
    async fn readers(&self, name: &str, reading: Reading) -> Result<Option<(RepoId, Readers)>> {
        readers::read(&self.api, name, reading).await
    }

    async fn is_protected(&self, repo: &RepoId, branch: &str) -> Result<bool> {
        #[derive(Deserialize)]
        struct Found {
            protected: bool,
        }
        let endpoint = Branch::builder().project(repo.as_str()).branch(branch).build();
        Ok(self.api.call(format!("read the branch `{branch}`"), endpoint)?.read::<Found>().await?.protected)
    }

    /// Nobody may push, and Maintainers may merge.
    async fn protect(&self, repo: &RepoId, branch: &str) -> Result<()> {
        let (purpose, path) = (format!("protect `{branch}`"), format!("projects/{repo}/protected_branches"));
        let call = self.api.form(&purpose, Method::POST, path)?.field("name", branch);
        match call
            .field("push_access_level", "0")
            .field("merge_access_level", "40")
            .expect(&[403])
            .send()
            .await?
            .status
            .as_u16()
        {
            403 => Err(self.api.attempt(&purpose).refused("the bot is no Maintainer there", "")),
            _ => Ok(()),
        }
    }

    async fn missing_labels(&self, repo: &RepoId) -> Result<Vec<(&'static str, &'static str)>> {
        let known: Vec<wire::Label> =
            self.api.call("list the labels", Labels::builder().project(repo.as_str()).build())?.list().await?;
        Ok(LABELS.into_iter().filter(|(name, _)| !known.iter().any(|label| label.name == *name)).collect())
    }

    async fn create_label(&self, repo: &RepoId, name: &str, description: &str) -> Result<()> {
        let label = CreateLabel::builder()
            .project(repo.as_str())
            .name(name)
            .description(description)
            .color(LABEL_COLOUR)
            .build();
        self.api.call(format!("add the label `{name}`"), label)?.done().await
    }

    async fn create_repository(&self, full_name: &str) -> Result<Listing> {
        #[derive(Deserialize)]
        struct Namespace {
            id: u64,
        }
        let (purpose, (group, name)) = (format!("create {full_name}"), full_name.rsplit_once('/').unwrap_or_default());
        let found = self.api.get(&purpose, format!("namespaces/{}", utf8_percent_encode(group, NON_ALPHANUMERIC)))?;
        let missing = || self.api.attempt(&purpose).missing("the bot is in no such group", "Add it there.");
        let Namespace { id } = found.read_if_there().await?.ok_or_else(missing)?;
        let call = self.api.form(&purpose, Method::POST, "projects".into())?.field("namespace_id", &id.to_string());
        Ok(call.field("path", name).field("visibility", "private").read::<wire::Project>().await?.listing())
    }
}
