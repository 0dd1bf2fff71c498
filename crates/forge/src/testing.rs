//! Connects to a forge of the test kit, for the tests of this crate and of others.

use std::sync::Arc;

use forgecrew_config::{Credentials, ForgeKind};
use forgecrew_domain::outgoing::{Envelope, Form, Outgoing, prepare};
use forgecrew_domain::secrets::Scrubber;
use forgecrew_testkit::host::{Access, Kind};

use crate::{Connection, Forge, NewPull, open};

pub const SECRET: &str = "test-webhook-secret";

pub fn outgoing(text: &str) -> Outgoing {
    prepare(text, &Envelope::new(Form::Verbatim, usize::MAX / 2, &Scrubber::new([])))
}

/// Opens the forge of a repository, as its bot sees it at that address.
pub async fn forge_of(
    repo: &forgecrew_testkit::repo::Repo,
    url: String,
    webhook_secret: Option<&str>,
) -> Arc<dyn Forge> {
    let credentials = match repo.access().await {
        Access::Token(token) => Credentials::Token(token.into()),
        Access::App { id, pem } => Credentials::App { id, key: pem.into() },
    };
    let kind = match repo.kind {
        Kind::Gitea => ForgeKind::Gitea,
        Kind::Github | Kind::GithubToken => ForgeKind::Github,
        Kind::Gitlab => ForgeKind::Gitlab,
    };
    let webhook_secret = webhook_secret.map(Into::into);
    open(kind, Connection { name: "work".into(), url, credentials, webhook_secret }).unwrap()
}

pub fn new_pull(branch: &str, base: &str) -> NewPull {
    NewPull {
        branch: branch.into(),
        base: base.into(),
        title: outgoing("Make add() add"),
        body: outgoing("Tested."),
        draft: false,
        keeps_branch: false,
    }
}
