//! What the tests of all forges share.

mod contract;
mod github;
mod gitlab;
mod readers;
mod samples;

use std::sync::Arc;

use axum::http::HeaderMap;
use secrecy::SecretString;

use super::gitea::Gitea;
use super::*;
pub(crate) use crate::testing::{SECRET, forge_of, new_pull, outgoing};
use forgecrew_config::{Credentials, ForgeKind};
use forgecrew_domain::check::CheckState;
use forgecrew_domain::failure::Diagnosis;
use forgecrew_domain::ids::{AccountId, CommentId, CommitId, RepoId, RunId, ThreadId};
use forgecrew_domain::people::{Account, Role};
use forgecrew_domain::run::Head;
use forgecrew_testkit::gitea::{Person, Repo, SCOPES};
use forgecrew_testkit::host::{Host, Kind};
use forgecrew_testkit::project::SHELL;

pub(crate) const BRANCH: &str = "fix/größe#2@(x)";

pub(crate) fn account(person: &Person) -> Account {
    Account { id: AccountId::new(person.id), login: person.login.clone() }
}

pub(crate) fn gitea(url: &str, token: &str) -> Gitea {
    Gitea::new("work", url, token.into(), Some(SECRET.into()))
}

/// Makes a repository with an issue, and opens the forge as its bot sees it.
pub(crate) async fn on_gitea() -> (Repo, Gitea, RepoId, ThreadId) {
    let repo = Repo::new(SHELL).await;
    let forge = gitea(&repo.site.url, &repo.bot.token(SCOPES).await);
    let issue = repo.open_issue(&repo.people()[3], "add() subtracts", "2 + 3 gives -1.").await;
    let id = RepoId::new(repo.id);
    (repo, forge, id, ThreadId::Issue(issue))
}

pub(crate) fn describe(event: &ForgeEvent) -> String {
    let what = match &event.what {
        ForgeEventKind::Opened { .. } => format!("opened {:?}", format!("{:.30}", event.text.as_ref().unwrap().body)),
        ForgeEventKind::Commented(comment) => {
            format!("commented {:?} as {}", format!("{:.30}", comment.body), comment.author.login)
        }
        ForgeEventKind::CommentEdited(comment) => format!("edited a comment to {:?}", format!("{:.30}", comment.body)),
        ForgeEventKind::DescriptionEdited { added, .. } => format!("added {:?}", format!("{added:.30}")),
        ForgeEventKind::LabelsChanged { .. } => "changed labels".into(),
        ForgeEventKind::Reviewed(Review { approved, commit, body, .. }) => {
            let commit = commit.as_ref().map_or("nothing", CommitId::as_str);
            format!("{} {commit:.7} {body:?}", if *approved { "approved" } else { "reviewed" })
        }
        ForgeEventKind::LinesTouched { .. } => "touched lines".into(),
        ForgeEventKind::Understood { .. } => unreachable!("no forge reports that"),
        ForgeEventKind::Pushed { commit } => format!("pushed {commit:.7}"),
        ForgeEventKind::RerunAsked { commit, .. } => format!("asked for the checks of {commit:.7} again"),
        ForgeEventKind::ThreadStateChanged { closed, .. } => (if *closed { "closed" } else { "stirred" }).into(),
        ForgeEventKind::Checked { commit, .. } => format!("checked {commit:.7}"),
        ForgeEventKind::BranchMoved { .. } => "moved a branch".into(),
        ForgeEventKind::Queued(Head { commit, reference, base, .. }) => {
            format!("queued {commit:.7} at {reference:.45} for {base}")
        }
        ForgeEventKind::Access { granted, .. } => format!("{} access", if *granted { "granted" } else { "took" }),
    };
    format!("{}: {} {what}", event.thread, event.sender.login)
}
