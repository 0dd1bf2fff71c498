//! What the tests of all forges share.

mod contract;
mod github;
mod gitlab;
mod readers;
mod samples;

/// Shared with the front-door scenarios, which use the rest of it.
#[allow(dead_code)]
#[path = "../../../tests/it/support"]
pub mod support {
    pub mod crew;
    pub mod fake;
    pub mod gitea;
    pub mod host;
    pub mod model;
    pub mod project;
    pub mod reply;
    pub mod repo;
    pub mod samples;
    pub mod thinking;
    pub mod util;
    pub mod wire;
}

use self::support::gitea::{Person, Repo, SCOPES};
use self::support::host::{Access, Host, Kind};
use self::support::project::SHELL;
use super::gitea::Gitea;
use super::*;
use crate::domain::ids::AccountId;
use crate::domain::outgoing::{Envelope, Form, prepare};
use crate::domain::secrets::Scrubber;

pub const SECRET: &str = "test-webhook-secret";
pub const BRANCH: &str = "fix/größe#2@(x)";

pub fn outgoing(text: &str) -> Outgoing {
    prepare(text, &Envelope::new(Form::Verbatim, usize::MAX / 2, &Scrubber::new([])))
}

pub fn account(person: &Person) -> Account {
    Account { id: AccountId::new(person.id), login: person.login.clone() }
}

/// The forge of a repository, as its bot sees it at that address.
pub async fn forge_of(repo: &support::repo::Repo, url: String, webhook_secret: Option<&str>) -> Arc<dyn Forge> {
    let credentials = match repo.access().await {
        Access::Token(token) => Credentials::Token(token.into()),
        Access::App { id, pem } => Credentials::App { id, key: pem.into() },
    };
    let dialect = match repo.kind {
        Kind::Gitea => ForgeKind::Gitea,
        Kind::Github | Kind::GithubToken => ForgeKind::Github,
        Kind::Gitlab => ForgeKind::Gitlab,
    };
    let webhook_secret = webhook_secret.map(Into::into);
    open(dialect, Connection { name: "work".into(), url, credentials, webhook_secret }).unwrap()
}

pub fn gitea(url: &str, token: &str) -> Gitea {
    Gitea::new("work", url, token.into(), Some(SECRET.into()))
}

/// A repository with an issue, and the forge as its bot sees it.
pub async fn on_gitea() -> (Repo, Gitea, RepoId, ThreadId) {
    let repo = Repo::new(SHELL).await;
    let forge = gitea(&repo.site.url, &repo.bot.token(SCOPES).await);
    let issue = repo.open_issue(&repo.people()[3], "add() subtracts", "2 + 3 gives -1.").await;
    let id = RepoId::new(repo.id);
    (repo, forge, id, ThreadId::Issue(issue))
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

pub fn describe(event: &ForgeEvent) -> String {
    let what = match &event.what {
        Happening::Opened { .. } => format!("opened {:?}", format!("{:.30}", event.text.as_ref().unwrap().body)),
        Happening::Commented(comment) => {
            format!("commented {:?} as {}", format!("{:.30}", comment.body), comment.author.login)
        }
        Happening::LabelsChanged { .. } => "changed labels".into(),
        Happening::Reviewed(Review { approved, commit, body, .. }) => {
            let commit = commit.as_ref().map_or("nothing", CommitId::as_str);
            format!("{} {commit:.7} {body:?}", if *approved { "approved" } else { "reviewed" })
        }
        Happening::Pushed { commit } => format!("pushed {commit:.7}"),
        Happening::RerunAsked { commit, .. } => format!("asked for the checks of {commit:.7} again"),
        Happening::Stirred { closed, .. } => (if *closed { "closed" } else { "stirred" }).into(),
        Happening::Checked { commit, .. } => format!("checked {commit:.7}"),
        Happening::BranchMoved { .. } => "moved a branch".into(),
        Happening::Queued(Head { commit, reference, base, .. }) => {
            format!("queued {commit:.7} at {reference:.45} for {base}")
        }
        Happening::Access { granted, .. } => format!("{} access", if *granted { "granted" } else { "took" }),
    };
    format!("{}: {} {what}", event.thread, event.sender.login)
}
