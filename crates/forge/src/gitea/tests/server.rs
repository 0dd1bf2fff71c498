//! The API, against a real server.

use reqwest::Method;
use serde_json::{Value, json};

use crate::tests::{BRANCH, account, describe, gitea, new_pull, on_gitea, outgoing};
use crate::{
    Admin, Forge, ForgeError, LineNote, LineReview, People, PullRequests, Repositories, Repository, Reviews, Threads,
    Webhooks,
};
use forgecrew_domain::failure::Diagnosis;
use forgecrew_domain::ids::{AccountId, CommitId, RepoId, ThreadId};
use forgecrew_domain::people::{Account, Role};
use forgecrew_testkit::gitea::{EVENTS, Person, Repo, SCOPES};
use forgecrew_testkit::host::{Host, Number};
use forgecrew_testkit::util::{PATIENCE, http, serve, unique};
use forgecrew_testkit::wire::catcher;

const ISSUE: Number = Number { number: 1, is_pull: false };

async fn grant(repo: &Repo, person: &Person, permission: &str) {
    let path = format!("/collaborators/{}", person.login);
    repo.owner.call(Method::PUT, &path, json!({ "permission": permission })).await;
}

async fn rename(repo: &Repo, person: &Person, login: &str) {
    let path = format!("admin/users/{}/rename", person.login);
    repo.site.call(Method::POST, &path, json!({ "new_username": login })).await;
}

#[tokio::test]
#[ignore = "needs Gitea"]
async fn roles_follow_the_account_and_are_never_guessed() {
    let (repo, forge, id, thread) = on_gitea().await;
    let role = async |person| forge.role(&id, &account(person)).await.unwrap();
    assert_eq!(role(&repo.maintainer).await, Role::Maintainer);
    assert_eq!(role(&repo.developer).await, Role::Developer);
    assert_eq!(role(&repo.viewer).await, Role::Viewer);

    // The maintainer takes over the name that the developer gave up.
    rename(&repo, &repo.developer, &unique()).await;
    assert_eq!(role(&repo.developer).await, Role::Developer);
    rename(&repo, &repo.maintainer, &repo.developer.login).await;
    assert_eq!(role(&repo.developer).await, Role::Developer);

    grant(&repo, &repo.viewer, "write").await;
    assert_eq!(role(&repo.viewer).await, Role::Developer);
    repo.comment(&repo.people()[4], ISSUE, "/crew fix").await;
    repo.site.call(Method::DELETE, &format!("admin/users/{}", repo.viewer.login), Value::Null).await;
    assert_eq!(role(&repo.viewer).await, Role::Viewer);
    let ghost = forge.comments(&id, thread).await.unwrap().remove(0).author;
    assert_eq!(ghost, Account { id: AccountId::new(-1), login: "Ghost".into() });
    assert_eq!(forge.role(&id, &ghost).await.unwrap(), Role::Viewer);

    grant(&repo, &repo.bot, "write").await;
    let error = forge.role(&id, &account(&repo.owner)).await.unwrap_err();
    assert!(matches!(&error, ForgeError::Refused(message) if message.contains("Administrator")), "{error:?}");
}

#[tokio::test]
#[ignore = "needs Gitea"]
async fn a_team_that_can_push_makes_its_members_developers() {
    let (repo, forge, id, _) = on_gitea().await;
    let org = unique();
    let site = &repo.site;
    site.call(Method::POST, &format!("admin/users/{}/orgs", repo.owner.login), json!({ "username": org })).await;
    repo.owner.post("/transfer", json!({ "new_owner": org })).await;
    let join = async |team: &Value, person: &Person| {
        site.call(Method::PUT, &format!("teams/{}/members/{}", team["id"], person.login), Value::Null).await;
    };
    let found = async |name, code, person: &Person| {
        repo.owner.call(Method::DELETE, &format!("/collaborators/{}", person.login), Value::Null).await;
        let units = json!({ "repo.code": code, "repo.issues": "write" });
        let new = json!({ "name": name, "includes_all_repositories": true, "units_map": units });
        let team = site.call(Method::POST, &format!("orgs/{org}/teams"), new).await;
        join(&team, person).await;
        team
    };
    let coders = found("coders", "write", &repo.developer).await;
    found("triagers", "read", &repo.maintainer).await;
    let role = async |person| forge.role(&id, &account(person)).await;
    let diagnosed = async || format!("{:?}", forge.diagnose().await).contains("the team `coders`");

    assert_eq!(role(&repo.owner).await.unwrap(), Role::Owner);
    assert_eq!(role(&repo.viewer).await.unwrap(), Role::Viewer);
    let error = role(&repo.developer).await.unwrap_err();
    assert!(error.to_string().contains("add the bot's account to the team"), "{error}");
    assert!(diagnosed().await);

    join(&coders, &repo.bot).await;
    assert_eq!(role(&repo.developer).await.unwrap(), Role::Developer);
    assert_eq!(role(&repo.maintainer).await.unwrap(), Role::Viewer);
    assert!(!diagnosed().await);
}

#[tokio::test]
#[ignore = "needs Gitea"]
async fn a_repository_is_followed_through_a_rename_and_a_transfer() {
    let (repo, forge, id, thread) = on_gitea().await;
    let name = format!("{}/app", repo.owner.login);
    assert_eq!(
        forge.repository(&id).await.unwrap(),
        Repository { name, default_branch: "trunk".into(), empty: false, is_archived: false }
    );

    repo.owner.call(Method::PATCH, "", json!({ "name": "renamed" })).await;
    let owners = format!("admin/users/{}", repo.owner.login);
    let usurper = repo.site.call(Method::POST, &format!("{owners}/repos"), json!({ "name": "app" })).await;
    forge.post(&id, thread, &outgoing("After the rename")).await.unwrap();

    let team = unique();
    repo.site.call(Method::POST, &format!("{owners}/orgs"), json!({ "username": team })).await;
    repo.owner.post("/transfer", json!({ "new_owner": team })).await;
    forge.post(&id, thread, &outgoing("After the transfer")).await.unwrap();

    assert_eq!(repo.comments(ISSUE).await.len(), 2);
    assert_eq!(forge.remote(&id).await.unwrap().url, format!("{}/{team}/renamed.git", repo.site.url));
    let usurper = RepoId::new(&usurper["id"]);
    assert!(forge.repository(&usurper).await.unwrap().empty);
    assert_eq!(forge.find_pull(&usurper, BRANCH).await.unwrap(), None);

    // An organisation's label is used, not shadowed by a new one.
    let label = json!({ "name": "crew:waiting", "color": "#cccccc" });
    repo.site.call(Method::POST, &format!("orgs/{team}/labels"), label).await;
    forge.set_label(&id, thread, "crew:waiting", true).await.unwrap();
    assert_eq!(repo.labels(ISSUE).await, ["crew:waiting"]);
    assert_eq!(repo.owner.get("/labels").await, json!([]));
}

#[tokio::test]
#[ignore = "needs Gitea"]
async fn an_attachment_is_reused_only_if_it_holds_the_text() {
    let (repo, forge, id, thread) = on_gitea().await;
    let attach = async |forge: &dyn Forge, text| forge.attach(&id, thread, "a1.diff", &outgoing(text)).await.unwrap();
    let author = gitea(&repo.site.url, &repo.developer.token(SCOPES).await);
    let planted = attach(&author, "+ harmless").await.unwrap();

    let ours = attach(&forge, "+ größe\r\n").await.unwrap();
    assert_ne!(ours, planted);
    assert_eq!(attach(&forge, "+ größe\r\n").await, Some(ours));
    let assets = repo.owner.get(&format!("/issues/{}/assets", thread.number())).await;
    assert_eq!((assets.as_array().unwrap().len(), &assets[1]["name"]), (2, &json!("a1.diff.txt")));
}

#[tokio::test]
#[ignore = "needs Gitea"]
async fn only_the_bots_own_pull_request_is_found_even_when_closed() {
    let (repo, forge, id, issue) = on_gitea().await;
    repo.push("theirs", &[("theirs.txt", "new")]).await;
    repo.developer.post("/pulls", json!({ "head": "theirs", "base": "trunk", "title": "Theirs" })).await;
    assert_eq!(forge.find_pull(&id, "theirs").await.unwrap(), None);

    repo.push(BRANCH, &[("new.txt", "new")]).await;
    let pull = forge.open_pull(&id, &new_pull(BRANCH, "trunk")).await.unwrap();
    assert!(matches!(forge.open_pull(&id, &new_pull(BRANCH, "trunk")).await, Err(ForgeError::Refused(_))));
    assert!(matches!(forge.open_pull(&id, &new_pull("missing", "trunk")).await, Err(ForgeError::NotFound(_))));

    repo.owner.call(Method::PATCH, &format!("/pulls/{}", pull.number), json!({ "state": "closed" })).await;
    repo.owner.call(Method::DELETE, &format!("/branches/{}", BRANCH.replace('#', "%23")), Value::Null).await;
    let found = forge.thread(&id, ThreadId::Pull(pull.number)).await.unwrap();
    assert_eq!((found.is_open(), found.head.unwrap().reference.as_str()), (false, "refs/pull/3/head"));
    assert_eq!(forge.find_pull(&id, BRANCH).await.unwrap(), Some(pull));

    let found = forge.thread(&id, issue).await.unwrap();
    assert_eq!((&*found.title, &*found.body), ("add() subtracts", "2 + 3 gives -1."));
    assert_eq!(found.author, account(&repo.developer));
}

#[tokio::test]
#[ignore = "needs Gitea"]
async fn a_review_that_was_left_pending_neither_counts_nor_goes_out() {
    let (repo, forge, id, _) = on_gitea().await;
    let commit = CommitId::new(repo.push(BRANCH, &[("new.txt", "new")]).await);
    let pull = forge.open_pull(&id, &new_pull(BRANCH, "trunk")).await.unwrap().number;
    let comments = json!([{ "path": "new.txt", "new_position": 1, "body": "Once" }]);
    repo.bot.post(&format!("/pulls/{pull}/reviews"), json!({ "body": "Unsent", "comments": comments })).await;
    assert_eq!((&forge as &dyn Forge).own_line_comments(&id, pull).await.unwrap(), []);

    let notes = vec![LineNote { path: "new.txt".into(), from: None, line: 1, body: outgoing("Once") }];
    forge.comment_on_lines(&id, &LineReview { pull, commit, intro: outgoing("Found"), notes }).await.unwrap();

    assert_eq!(repo.line_comments(pull).await, [("new.txt".into(), 1, "Once".into())]);
}

#[tokio::test]
#[ignore = "needs Gitea"]
async fn each_fault_of_the_set_up_is_diagnosed() {
    let (repo, forge, ..) = on_gitea().await;
    let check = async |forge: &dyn Admin, expected: &[&str]| {
        let found = forge.diagnose().await.into_iter().filter(|found| !matches!(found, Diagnosis::Good(_)));
        let faults = format!("{:?}", found.collect::<Vec<_>>());
        assert!(expected.iter().all(|words| faults.contains(words)), "{expected:?} in {faults}");
    };
    let route = "http://127.0.0.1:1/webhooks/work";

    check(&forge, &["[Warning", "has no webhook whose URL ends in /webhooks/work"]).await;
    let config = json!({ "url": route, "content_type": "form" });
    repo.owner
        .post("/hooks", json!({ "type": "gitea", "active": false, "events": EVENTS[2..], "config": config }))
        .await;
    check(&forge, &["[Broken", "make it active", "application/json", "tick the events Issues, Issue Labeled."]).await;
    repo.add_webhook(route, "secret").await;
    check(&forge, &["[]"]).await;

    for (scopes, expected) in [
        (&["read:repository", "write:issue", "read:user"][..], "lacks `write:repository`."),
        (&["write:repository", "read:issue", "read:user"], "lacks `write:issue`."),
        (&["write:repository", "write:issue"], "Make a new token with the scopes"),
    ] {
        check(&gitea(&repo.site.url, &repo.bot.token(scopes).await), &["[Broken", expected]).await;
    }
    check(&gitea(&repo.site.url, "revoked"), &["[Broken", "the token is not accepted"]).await;

    grant(&repo, &repo.bot, "write").await;
    check(&forge, &["[Broken", "is no admin of"]).await;
    grant(&repo, &repo.bot, "read").await;
    check(&forge, &["[Warning", "can write to no repository"]).await;
}

#[tokio::test]
#[ignore = "needs Gitea"]
async fn a_push_that_gitea_has_not_taken_in_yet_counts() {
    let (repo, _, id, _) = on_gitea().await;
    let site = repo.site.url.clone();
    // The moment after a first push is too short to meet, so the API's answer is put back to what it was.
    let lag = async move |uri: axum::http::Uri, headers: axum::http::HeaderMap| {
        let request = http().get(format!("{site}{uri}")).header("authorization", &headers["authorization"]);
        let answer = request.send().await.unwrap().text().await.unwrap();
        answer.replace(r#""empty":false"#, r#""empty":true"#).replace(r#"branch":"trunk""#, r#"branch":"main""#)
    };
    let forge = gitea(&serve(axum::Router::new().fallback(lag)).await, &repo.bot.token(SCOPES).await);

    let found = forge.repository(&id).await.unwrap();

    assert_eq!((found.empty, found.default_branch.as_str()), (false, "trunk"));
}

#[tokio::test]
#[ignore = "needs Gitea"]
async fn assigning_the_bot_counts_as_adding_its_label() {
    let (repo, forge, id, issue) = on_gitea().await;
    let (url, mut caught) = catcher().await;
    forge.connect(&repo.name().await, Some(&url)).await.unwrap();
    let assign = async |logins: &[&str]| {
        repo.developer.call(Method::PATCH, "/issues/1", json!({ "assignees": logins })).await;
        forge.labels_added(&id, issue, 0).await.unwrap()
    };
    assert_eq!(assign(&[&repo.maintainer.login]).await, []);

    let [added] = assign(&[&repo.bot.login]).await.try_into().unwrap();

    assert_eq!((added.label.as_str(), added.by), ("crew", account(&repo.developer)));
    assert_eq!(assign(&[]).await, []);
    loop {
        let delivery = tokio::time::timeout(PATIENCE, caught.recv()).await.unwrap().unwrap();
        let events = forge.receive(&delivery.headers, &delivery.body).unwrap();
        if events.iter().any(|event| describe(event) == format!("issue/1: {} changed labels", repo.developer.login)) {
            break;
        }
    }
}

#[tokio::test]
#[ignore = "needs Gitea"]
async fn asking_the_bot_for_a_review_is_no_assignment() {
    let (repo, forge, id, _) = on_gitea().await;
    repo.push("theirs", &[("theirs.txt", "new")]).await;
    repo.developer.post("/pulls", json!({ "head": "theirs", "base": "trunk", "title": "Theirs" })).await;

    repo.developer.post("/pulls/2/requested_reviewers", json!({ "reviewers": [repo.bot.login] })).await;

    assert_eq!(forge.labels_added(&id, ThreadId::Pull(2), 0).await.unwrap(), []);
}
