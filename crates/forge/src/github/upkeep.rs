//! Looking after a repository on GitHub.

use async_trait::async_trait;
use axum::http::Method;
use serde::Deserialize;
use serde_json::json;

use super::api::Who;
use super::{Github, readers, wire};
use crate::{Listing, Reading, Result, Upkeep};
use forgecrew_domain::checkout::Readers;
use forgecrew_domain::command::{LABEL_COLOUR, LABELS};
use forgecrew_domain::ids::RepoId;

#[async_trait]
impl Upkeep for Github {
    async fn readers(&self, name: &str, _: Reading) -> Result<Option<(RepoId, Readers)>> {
        readers::read(&self.api, name).await
    }

    /// By a protection rule or by a ruleset.
    async fn is_protected(&self, repo: &RepoId, branch: &str) -> Result<bool> {
        #[derive(Deserialize)]
        struct Branch {
            protected: bool,
        }
        let call = self.api.get(repo, "branches", format!("read the branch `{branch}`")).part(branch);
        Ok(call.read::<Branch>().await?.protected)
    }

    async fn protect(&self, repo: &RepoId, branch: &str) -> Result<()> {
        let rule = json!({
            "required_status_checks": null,
            "enforce_admins": null,
            "required_pull_request_reviews": { "required_approving_review_count": 0 },
            "restrictions": null,
        });
        let call = self.api.write(repo, Method::PUT, "branches", format!("protect `{branch}`"));
        call.part(branch).part("protection").json(rule).done().await
    }

    async fn missing_labels(&self, repo: &RepoId) -> Result<Vec<(&'static str, &'static str)>> {
        let known: Vec<wire::Label> = self.api.get(repo, "labels", "list the labels").list().await?;
        Ok(LABELS.into_iter().filter(|(name, _)| !known.iter().any(|it| it.name.eq_ignore_ascii_case(name))).collect())
    }

    async fn create_label(&self, repo: &RepoId, name: &str, description: &str) -> Result<()> {
        let label = json!({ "name": name, "description": description, "color": LABEL_COLOUR.trim_start_matches('#') });
        self.api.write(repo, Method::POST, "labels", format!("add the label `{name}`")).json(label).done().await
    }

    async fn create_repository(&self, full_name: &str) -> Result<Listing> {
        let (purpose, (owner, name)) = (format!("create {full_name}"), full_name.split_once('/').unwrap_or_default());
        if self.api.app().is_some() {
            let remedy = "Create it on GitHub, install the App there, and run this again.";
            return Err(self.api.attempt(&purpose).refused("the App creates no repositories", remedy));
        }
        let user: wire::User = self.api.call(Who::Ourselves, Method::GET, "user", &purpose).read().await?;
        let call = match user.login.eq_ignore_ascii_case(owner) {
            true => self.api.call(Who::Ourselves, Method::POST, "user/repos", &purpose),
            false => self.api.call(Who::Ourselves, Method::POST, "orgs", &purpose).part(owner).part("repos"),
        };
        let created = call.json(json!({ "name": name, "private": true })).read::<wire::Repo>().await?.listing();
        self.api.directory.hear(&created, None);
        Ok(created)
    }
}
