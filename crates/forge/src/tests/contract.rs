//! The contract that every forge keeps.

use secrecy::ExposeSecret;

use super::*;
use forgecrew_testkit::host::{self, Kind};
use forgecrew_testkit::project::Project;
use forgecrew_testkit::repo::Repo;

pub(super) fn check(name: &str, commit: &CommitId, state: CheckState) -> Check {
    let summary = outgoing("1 test ran");
    let details = outgoing("It ran.");
    Check {
        name: name.into(),
        commit: commit.clone(),
        thread: ThreadId::Issue(1),
        key: "r1:0".into(),
        state,
        summary,
        details,
        annotations: Vec::new(),
        link: None,
    }
}

pub(super) fn account(person: &host::Person) -> Account {
    Account { id: AccountId::new(person.id), login: person.login.clone() }
}

/// Checks what a run needs of a forge. `commit` is the head of `BRANCH`, and nothing has been posted on `thread`.
async fn serves_a_run(forge: &dyn Forge, repo: &RepoId, thread: ThreadId, owner: &Account, commit: &CommitId) {
    assert!(forge.receive(&HeaderMap::new(), b"{}").is_err(), "an unsigned delivery");

    let bot = forge.bot(repo).await.unwrap();
    let repository = forge.repository(repo).await.unwrap();
    assert!(!repository.empty);
    assert!(matches!(forge.repository(&RepoId::new(i32::MAX)).await, Err(ForgeError::NotFound(_))));
    assert_eq!(forge.role(repo, owner).await.unwrap(), Role::Owner);
    let found = forge.thread(repo, thread).await.unwrap();
    assert!(found.is_open() && found.head.is_none() && found.author != bot);
    assert!(!forge.is_confidential(repo, thread).await.unwrap());

    let remote = forge.remote(repo).await.unwrap();
    let with_login = |(user, password): (String, SecretString)| {
        remote.url.replacen("://", &format!("://{user}:{}@", password.expose_secret()), 1)
    };
    let url = remote.login.clone().map_or(remote.url.clone(), with_login);
    let clone = Project::new(&[]);
    let branch = repository.default_branch.clone();
    let pushed = format!("{commit}:refs/heads/crew/pushed");
    let git = move || [clone.git(&["fetch", &url, &branch, BRANCH]), clone.git(&["push", &url, &pushed])];
    tokio::task::spawn_blocking(git).await.unwrap();
    forge.check_push(repo, &["src/add.sh".into()]).await.unwrap();

    assert_eq!(forge.comments(repo, thread).await.unwrap(), []);
    let longest = "é€😀".repeat(forge.capabilities().text_limit / "é€😀".len());
    let first = forge.post(repo, thread, &outgoing("Größe <b> \"quoted\" a+b&c=d\n\n<!-- hidden -->")).await.unwrap();
    let second = forge.post(repo, thread, &outgoing(&longest)).await.unwrap();
    assert_eq!((first.body.as_str(), &first.author), ("Größe <b> \"quoted\" a+b&c=d\n\n<!-- hidden -->", &bot));
    assert!(second.body.as_str() == longest, "a long text came back changed");
    assert!(first.at < second.at && !first.edited);
    forge.edit(repo, thread, &first.id, &outgoing("Edited")).await.unwrap();
    let comments = forge.comments(repo, thread).await.unwrap();
    assert_eq!(
        comments,
        [
            Comment { body: "Edited".into(), edited: comments[0].edited, updated: comments[0].updated, ..first },
            second.clone()
        ]
    );
    let unknown = forge.edit(repo, thread, &CommentId::new(i32::MAX), &outgoing("Edited")).await;
    assert!(matches!(unknown, Err(ForgeError::NotFound(_))), "{unknown:?}");

    let text = outgoing("+ a line\n");
    let attach = async || forge.attach(repo, thread, "change.patch", &text).await.unwrap();
    assert_eq!(attach().await, attach().await);
    for (present, state) in [
        (false, CheckState::Running),
        (true, CheckState::Running),
        (true, CheckState::Passed),
        (false, CheckState::Passed),
    ] {
        forge.set_label(repo, thread, "crew:waiting", present).await.unwrap();
        forge.acknowledge(repo, thread, &second.id).await.unwrap();
        forge.set_check(repo, &check("crew/qa", commit, state)).await.unwrap();
    }
    forge.set_check(repo, &check("crew/security", commit, CheckState::Failed)).await.unwrap();
    assert_eq!(forge.labels_added(repo, thread, 0).await.unwrap(), []);

    assert_eq!(forge.find_pull(repo, BRANCH).await.unwrap(), None);
    let pull = forge.open_pull(repo, &new_pull(BRANCH, &repository.default_branch)).await.unwrap();
    assert_eq!(forge.find_pull(repo, BRANCH).await.unwrap(), Some(pull));
    assert_eq!(forge.find_pull(repo, "crew/pushed").await.unwrap(), None);

    if let Some(admin) = forge.admin() {
        let diagnoses = admin.diagnose().await;
        assert!(!diagnoses.iter().any(|found| matches!(found, Diagnosis::Broken { .. })), "{diagnoses:?}");
    }
}

/// Checks what a run needs, and what only a forge with people on it has.
async fn keeps_the_contract(kind: Kind) {
    let repo = Repo::new(kind, SHELL).await;
    let forge = forge_of(&repo, repo.url(), None).await;
    let id = RepoId::new(repo.id());
    let issue = repo.open_issue(&repo.developer, "add() subtracts", "").await;
    let thread = ThreadId::Issue(issue.id.number);
    let commit = repo.push(BRANCH, &[("new.txt", "new")]).await;

    serves_a_run(&*forge, &id, thread, &account(&repo.owner), &CommitId::new(&commit)).await;
    assert_eq!(repo.statuses(&commit).await, ["crew/qa: success", "crew/security: failure"]);
    assert_eq!(repo.reactions(issue.id, issue.replies().await[1].id).await, ["eyes"]);
    assert_eq!(forge.bot(&id).await.unwrap(), account(&repo.bot));
    assert_eq!(forge.repositories().await.unwrap(), [Listing { id: id.clone(), name: repo.name().await }]);

    for (person, role) in
        [(&repo.maintainer, Role::Maintainer), (&repo.developer, Role::Developer), (&repo.viewer, Role::Viewer)]
    {
        assert_eq!(forge.role(&id, &account(person)).await.unwrap(), role);
    }
    let impostor = Account { id: AccountId::new(i32::MAX), ..account(&repo.owner) };
    assert_eq!(forge.role(&id, &impostor).await.unwrap(), Role::Viewer);

    issue.label(&repo.developer, "crew").await;
    let [added] = forge.labels_added(&id, thread, 0).await.unwrap().try_into().unwrap();
    assert_eq!((added.label.as_str(), &added.by), ("crew", &account(&repo.developer)));
    assert_eq!(forge.labels_added(&id, thread, added.at.second + 1).await.unwrap(), []);
    // More than a page lies between the addition and the removal.
    let people = [&repo.viewer, &repo.developer];
    for number in 0..if kind == Kind::Gitea { 55 } else { 105 } {
        issue.comment(people[number % 2], &number.to_string()).await;
        repo.label(&repo.developer, issue.id, "other", number % 2 == 0).await;
    }
    let comments = forge.comments(&id, thread).await.unwrap();
    assert!(
        comments.len() > 55
            && comments[2..].iter().zip(0..).all(|(comment, number)| *comment.body == number.to_string())
    );
    assert_eq!(forge.labels_added(&id, thread, 0).await.unwrap()[0], added);
    repo.label(&repo.developer, issue.id, "crew", false).await;
    assert!(forge.labels_added(&id, thread, 0).await.unwrap().iter().all(|added| added.label == "other"));

    let (theirs, head) = repo.propose("theirs", &[("theirs.txt", "new")]).await;
    let pull = ThreadId::Pull(theirs.id.number);
    assert_eq!(forge.find_pull(&id, "theirs").await.unwrap(), None);
    let found = forge.thread(&id, pull).await.unwrap().head.unwrap();
    assert_eq!((found.commit.as_str(), found.base.as_str()), (&*head, "trunk"));
    repo.review(&repo.maintainer, theirs.id, "").await;
    let [review] = forge.reviews(&id, theirs.id.number).await.unwrap().try_into().unwrap();
    assert_eq!((review.approved, review.commit, review.author), (true, Some(found.commit), account(&repo.maintainer)));

    let touched = async |since| forge.touched(&id, since).await.unwrap().iter().map(|it| it.thread).collect::<Vec<_>>();
    assert!(touched(added.at.second).await.contains(&thread) && touched(added.at.second).await.contains(&pull));
    assert_eq!(touched(review.at.second + 60).await, []);

    let number = theirs.id.number;
    let head = CommitId::new(repo.push_to(&repo.maintainer, number, &[("größe #1.txt", "one\ntwo\n")]).await);
    let ready = forge.touched(&id, 0).await.unwrap().into_iter().map(|it| (it.thread, it.ready)).collect::<Vec<_>>();
    assert!(ready.contains(&(thread, None)) && ready.contains(&(pull, Some(head.clone()))), "{ready:?}");

    assert_eq!(forge.capabilities().annotates, kind == Kind::Github);
    assert_eq!(forge.capabilities().checks_need_the_pull, kind == Kind::Gitlab);
    assert_eq!((forge.admin().is_some(), forge.ci_jobs().is_some()), (true, kind != Kind::Gitea));
    comments_on_lines(&*forge, &repo, number, head).await;

    repo.rename("renamed").await;
    forge.post(&id, thread, &outgoing("After the rename")).await.unwrap();
    assert!(forge.remote(&id).await.unwrap().url.ends_with("/renamed.git"));
}

/// `head` adds two lines as `größe #1.txt`, to a pull request that adds `theirs.txt`.
async fn comments_on_lines(forge: &dyn Forge, repo: &Repo, number: u64, head: CommitId) {
    let id = RepoId::new(repo.id());
    repo.comment_on_line(&repo.developer, number, "theirs.txt", 1, "Someone else's").await;
    let path = "größe #1.txt";
    let text = "Größe & a+b=c";
    let notes = vec![LineNote { path: path.into(), from: None, line: 2, body: outgoing(text) }];
    let lines = LineReview { pull: number, commit: head, intro: outgoing("Found"), notes };
    assert_eq!(forge.comment_on_lines(&id, &lines).await.unwrap(), 1);
    assert_eq!(repo.line_comments(number).await, [(path.into(), 2, text.into())]);
    assert_eq!(forge.own_line_comments(&id, number).await.unwrap(), [text.into()]);
    let reviews = forge.reviews(&id, number).await.unwrap();
    assert!(!reviews.iter().any(|it| it.approved && it.author.login == repo.bot.login));
}

#[tokio::test]
#[ignore = "needs Gitea"]
async fn on_gitea() {
    keeps_the_contract(Kind::Gitea).await;
}

#[tokio::test]
async fn on_github_as_an_app() {
    keeps_the_contract(Kind::Github).await;
}

#[tokio::test]
async fn on_github_with_a_token() {
    keeps_the_contract(Kind::GithubToken).await;
}

#[tokio::test]
async fn on_gitlab() {
    keeps_the_contract(Kind::Gitlab).await;
}

#[tokio::test]
async fn on_the_local_forge() {
    let project = Project::new(SHELL);
    project.git(&["switch", "--create", BRANCH]);
    let commit = CommitId::new(project.commit(&[("new.txt", "new")]));
    project.git(&["switch", "trunk"]);
    let anyone = Account { id: AccountId::new(7), login: "anyone".into() };
    serves_a_run(&Local::new(), &RepoId::new(project.path().display()), ThreadId::NONE, &anyone, &commit).await;
}

#[test]
fn asking_for_an_ability_that_a_forge_lacks_says_why_it_is_refused() {
    let local: &dyn Forge = &Local::new();
    let refusal = |error: Option<ForgeError>| match error {
        Some(ForgeError::Refused(message)) => message,
        other => panic!("{other:?}"),
    };

    assert_eq!(refusal(local.require_admin().err()), "That takes a repository on a forge, and this one is on disk.");
    assert_eq!(
        refusal(local.require_ci_jobs().err()),
        "This forge gives CI jobs no token to prove themselves with. Remove `job` from `.crew/config.toml`, and pair \
         a runner."
    );
}

#[tokio::test]
async fn a_local_repository_with_no_commit_is_empty() {
    let project = Project::new(&[]);
    assert!(Local::new().repository(&RepoId::new(project.path().display())).await.unwrap().empty);
}

#[tokio::test]
async fn a_resumed_local_run_cannot_edit_another_comment_by_an_old_id() {
    let repo = RepoId::new("/app");
    let thread = ThreadId::NONE;
    let old = Local::new().post(&repo, thread, &outgoing("Before")).await.unwrap();
    while jiff::Timestamp::now().as_microsecond().unsigned_abs() <= old.at.order {}
    let resumed = Local::new();
    resumed.post(&repo, thread, &outgoing("After")).await.unwrap();
    assert!(matches!(resumed.edit(&repo, thread, &old.id, &outgoing("Edited")).await, Err(ForgeError::NotFound(_))));
}
