//! The addresses of a forge that follow from its settings alone, with no credentials.

use crate::github::urls::GithubUrls;
use forgecrew_config::{ForgeConfig, ForgeKind};
use forgecrew_domain::ids::ThreadId;

pub(crate) struct ForgeUrls {
    /// The address of the front page.
    pub web: String,
    pub api: String,
}

impl ForgeUrls {
    /// The configured `url` may be that of the front page or that of the API.
    pub(crate) fn of(forge: &ForgeConfig) -> Self {
        let api_path = match forge.kind {
            ForgeKind::Gitea => "/api/v1",
            ForgeKind::Gitlab => "/api/v4",
            ForgeKind::Github => {
                let GithubUrls { web, api } = GithubUrls::new(&forge.url);
                return Self { web, api };
            }
        };
        let web = forge.url.trim_end_matches(api_path);
        Self { web: web.into(), api: format!("{web}{api_path}") }
    }
}

/// Gives the address of a thread's page in the repository with this name or, for `ThreadId::NONE`, of the repository's.
pub fn page_of(forge: &ForgeConfig, name: &str, thread: ThreadId) -> String {
    let web = ForgeUrls::of(forge).web;
    let section = match (forge.kind, thread) {
        (_, ThreadId::NONE) => return format!("{web}/{name}"),
        (ForgeKind::Gitlab, ThreadId::Issue(_)) => "-/issues",
        (ForgeKind::Gitlab, ThreadId::Pull(_)) => "-/merge_requests",
        (ForgeKind::Github | ForgeKind::Gitea, ThreadId::Issue(_)) => "issues",
        (ForgeKind::Github, ThreadId::Pull(_)) => "pull",
        (ForgeKind::Gitea, ThreadId::Pull(_)) => "pulls",
    };
    format!("{web}/{name}/{section}/{}", thread.number())
}

/// The address from which a browser gets a repository's files, once `COMMIT/PATH` is added.
pub fn files_of(forge: &ForgeConfig, name: &str) -> String {
    let section = match forge.kind {
        ForgeKind::Github => "raw",
        ForgeKind::Gitlab => "-/raw",
        ForgeKind::Gitea => "raw/commit",
    };
    format!("{}/{section}/", page_of(forge, name, ThreadId::NONE))
}
