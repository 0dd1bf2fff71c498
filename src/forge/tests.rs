//! The contract that every forge keeps, and what is particular to the local one.

/// Shared with the front-door scenarios, which use the rest of it.
#[allow(dead_code)]
#[path = "../../tests/it/support"]
pub mod support {
    pub mod gitea;
    pub mod project;
    pub mod util;
}

use self::support::gitea::{Person, Repo, SCOPES};
use self::support::project::{Project, SHELL};
use super::gitea::Gitea;
use super::local::Local;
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

pub fn gitea(url: &str, token: &str) -> Gitea {
    Gitea::new("work", url, token.into(), SECRET.into())
}

/// A repository with an issue, and the forge as its bot sees it.
pub async fn on_gitea() -> (Repo, Gitea, RepoId, ThreadId) {
    let repo = Repo::new(SHELL).await;
    let forge = gitea(&repo.site.url, &repo.bot.token(SCOPES).await);
    let issue = repo.open_issue(&repo.developer, "add() subtracts", "2 + 3 gives -1.").await;
    let id = RepoId::new(repo.id);
    (repo, forge, id, ThreadId::Issue(issue.number))
}

pub fn new_pull(branch: &str, base: &str) -> NewPull {
    NewPull { branch: branch.into(), base: base.into(), title: outgoing("Make add() add"), body: outgoing("Tested.") }
}

pub fn check(name: &str, passed: bool) -> Check {
    Check { name: name.into(), passed, summary: outgoing("1 test ran"), url: None }
}

/// `commit` is the head of `BRANCH`, and nothing has been posted on `thread`.
async fn keeps_the_contract(forge: &dyn Forge, repo: &RepoId, thread: ThreadId, owner: &Account, commit: &CommitId) {
    assert!(forge.receive(&HeaderMap::new(), b"{}").is_err(), "an unsigned delivery");

    let (bot, repository) = (forge.bot().await.unwrap(), forge.repository(repo).await.unwrap());
    assert!(!repository.empty);
    assert!(matches!(forge.repository(&RepoId::new(i32::MAX)).await, Err(ForgeError::NotFound(_))));
    assert_eq!(forge.role(repo, owner).await.unwrap(), Role::Owner);
    let found = forge.thread(repo, thread).await.unwrap();
    assert!(found.open && found.head_ref.is_none() && found.author != bot);

    let remote = forge.remote(repo).await.unwrap();
    let url = remote.login.map_or(remote.url.clone(), |(user, password)| {
        remote.url.replacen("://", &format!("://{user}:{}@", secrecy::ExposeSecret::expose_secret(&password)), 1)
    });
    let clone = Project::new(&[]);
    clone.git(&["fetch", &url, &repository.default_branch, BRANCH]);
    clone.git(&["push", &url, &format!("{commit}:refs/heads/crew/pushed")]);

    assert_eq!(forge.comments(repo, thread).await.unwrap(), []);
    let longest = "é€😀".repeat(forge.text_limit() / "é€😀".len());
    let first = forge.post(repo, thread, &outgoing("Größe <b> \"quoted\"\n\n<!-- hidden -->")).await.unwrap();
    let second = forge.post(repo, thread, &outgoing(&longest)).await.unwrap();
    assert_eq!((first.body.as_str(), &first.author), ("Größe <b> \"quoted\"\n\n<!-- hidden -->", &bot));
    assert!(second.body.as_str() == longest, "a long text came back changed");
    assert!(first.at < second.at);
    forge.edit(repo, thread, &first.id, &outgoing("Edited")).await.unwrap();
    assert_eq!(
        forge.comments(repo, thread).await.unwrap(),
        [Comment { body: "Edited".into(), ..first }, second.clone()]
    );
    let unknown = forge.edit(repo, thread, &CommentId::new(i32::MAX), &outgoing("Edited")).await;
    assert!(matches!(unknown, Err(ForgeError::NotFound(_))), "{unknown:?}");

    let text = outgoing("+ a line\n");
    let attach = async || forge.attach(repo, thread, "change.patch", &text).await.unwrap();
    assert_eq!(attach().await, attach().await);
    for present in [false, true, true, false] {
        forge.set_label(repo, thread, "crew:waiting", present).await.unwrap();
        forge.acknowledge(repo, thread, &second.id).await.unwrap();
        forge.set_check(repo, commit, &check("crew/qa", true)).await.unwrap();
    }
    assert_eq!(forge.labels_added(repo, thread, owner, second.at.second).await.unwrap(), []);

    assert_eq!(forge.find_pull(repo, BRANCH).await.unwrap(), None);
    let pull = forge.open_pull(repo, &new_pull(BRANCH, &repository.default_branch)).await.unwrap();
    assert_eq!(forge.find_pull(repo, BRANCH).await.unwrap(), Some(pull));
    assert_eq!(forge.find_pull(repo, "crew/pushed").await.unwrap(), None);

    let diagnoses = forge.diagnose().await;
    assert!(!diagnoses.iter().any(|found| matches!(found, Diagnosis::Broken { .. })), "{diagnoses:?}");
}

#[tokio::test]
#[ignore = "needs Gitea"]
async fn gitea_keeps_the_contract() {
    let (repo, forge, id, thread) = on_gitea().await;
    let commit = CommitId::new(repo.push(BRANCH, &[("new.txt", "new")]).await);
    keeps_the_contract(&forge, &id, thread, &account(&repo.owner), &commit).await;
}

#[tokio::test]
async fn the_local_forge_keeps_the_contract() {
    let project = Project::new(SHELL);
    project.git(&["switch", "--create", BRANCH]);
    let commit = CommitId::new(project.commit(&[("new.txt", "new")]));
    project.git(&["switch", "trunk"]);
    let anyone = Account { id: AccountId::new(7), login: "anyone".into() };
    let id = RepoId::new(project.path().display());
    keeps_the_contract(&Local::new(), &id, ThreadId::Issue(1), &anyone, &commit).await;
}

#[tokio::test]
async fn a_local_repository_with_no_commit_is_empty() {
    let project = Project::new(&[]);
    assert!(Local::new().repository(&RepoId::new(project.path().display())).await.unwrap().empty);
}

#[tokio::test]
async fn a_resumed_local_run_cannot_edit_another_comment_by_an_old_id() {
    let (repo, thread) = (RepoId::new("/app"), ThreadId::Issue(1));
    let old = Local::new().post(&repo, thread, &outgoing("Before")).await.unwrap();
    while jiff::Timestamp::now().as_microsecond().unsigned_abs() <= old.at.order {}
    let resumed = Local::new();
    resumed.post(&repo, thread, &outgoing("After")).await.unwrap();
    assert!(matches!(resumed.edit(&repo, thread, &old.id, &outgoing("Edited")).await, Err(ForgeError::NotFound(_))));
}
