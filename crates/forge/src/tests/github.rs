//! What GitHub does only now and then, or only in some editions.

use axum::http::StatusCode;

use super::contract::account;
use super::*;
use forgecrew_domain::chore::Merge;
use forgecrew_git::Mirror;
use forgecrew_testkit::fake::world;
use forgecrew_testkit::repo::Repo;
use forgecrew_testkit::util::{holds, serve, until};

async fn on_github(kind: Kind) -> (Repo, Arc<dyn Forge>, RepoId) {
    let repo = Repo::new(kind, SHELL).await;
    let forge = forge_of(&repo, repo.url(), Some(SECRET)).await;
    let id = RepoId::new(repo.id());
    (repo, forge, id)
}

#[tokio::test]
async fn a_new_token_is_waited_for_by_the_api_and_by_git() {
    let with_lag = async |status| {
        let (repo, forge, id) = on_github(Kind::Github).await;
        repo.fake().world().quirks.token_lag = Some(status);

        assert_eq!(forge.role(&id, &account(&repo.developer)).await.unwrap(), Role::Developer, "{status}");
        let remote = forge.remote(&id).await.unwrap();
        let folder = tempfile::tempdir().unwrap();
        let fetch = move || Mirror::open(&folder.path().join("mirror"))?.fetch(&remote, "refs/heads/trunk");
        tokio::task::spawn_blocking(fetch).await.unwrap().unwrap();
        assert_eq!(repo.fake().world().tokens.iter().filter(|token| token.only_for.is_some()).count(), 1);

        let before = repo.fake().world().requests.len();
        assert!(matches!(forge.thread(&id, ThreadId::Issue(99)).await, Err(ForgeError::NotFound(_))));
        assert_eq!(repo.fake().world().requests.len(), before + 1, "a token that has worked is believed");
    };
    tokio::join!(with_lag(401), with_lag(403), with_lag(404));
}

#[tokio::test]
async fn a_later_run_of_a_workflow_supersedes_only_that_workflows_jobs() {
    let (repo, forge, id) = on_github(Kind::Github).await;
    let commit = repo.push("work", &[("new.txt", "")]).await;
    for (suite, workflow, event, name, state) in [
        (1, 1, "pull_request", "title", "failure"),
        (2, 1, "pull_request", "title", "success"),
        (3, 2, "pull_request", "build (${{ matrix.os }})", "cancelled"),
        (4, 2, "pull_request", "build (linux)", "success"),
        (5, 3, "pull_request", "test", "failure"),
        (6, 4, "pull_request", "test", "success"),
        (7, 5, "push", "lint", "failure"),
        (8, 5, "pull_request", "lint", "success"),
    ] {
        let mut world = repo.fake().world();
        let id = world.id();
        let commit = commit.clone();
        let name = name.into();
        let state = state.into();
        let log = Some("".into());
        let workflow = Some((workflow, event));
        let job = world::Check { id, commit, name, state, is_run: true, log, suite, workflow, ..Default::default() };
        world.projects[0].checks.push(job);
    }

    let checks = forge.checks(&id, &CommitId::new(commit)).await.unwrap();

    assert_eq!(
        checks.iter().map(|check| format!("{} {:?}", check.name, check.state)).collect::<Vec<_>>(),
        ["build (linux) Passed", "lint Failed", "lint Passed", "test Failed", "test Passed", "title Passed"]
    );
}

#[tokio::test]
async fn an_unchanged_read_is_free_and_a_page_that_follows_a_full_one_is_not_missed() {
    let (repo, forge, id) = on_github(Kind::GithubToken).await;
    let issue = repo.open_issue(&repo.developer, "Busy", "").await;
    let count = async || forge.comments(&id, ThreadId::Issue(issue.id.number)).await.unwrap().len();
    issue.comment(&repo.developer, "First").await;
    assert_eq!([count().await, count().await], [1, 1]);
    assert_eq!(repo.fake().world().requests.last().unwrap().status, 304);

    for _ in 1..100 {
        issue.comment(&repo.developer, "More").await;
    }
    assert_eq!(count().await, 100);
    issue.comment(&repo.developer, "On the next page").await;
    assert_eq!([count().await, count().await], [101, 101]);
}

#[tokio::test]
async fn enterprise_server_merges_within_the_rules_and_through_the_queue() {
    let (repo, forge, id) = on_github(Kind::Github).await;
    repo.fake().world().quirks.lacks_merge_async = true;
    repo.protect("trunk", 1).await;
    let (pull, commit) = repo.propose("work", &[("new.txt", "")]).await;
    let merge = async |commit: &str| {
        let commit = CommitId::new(commit);
        let target = "trunk".into();
        forge
            .merge(
                &id,
                &Merge {
                    pull: pull.id.number,
                    commit,
                    target,
                    is_protected: true,
                    method: None,
                    blockers: Vec::new(),
                    when_green: false,
                    said_before: None,
                },
                None,
            )
            .await
    };

    holds(&merge(&commit).await.unwrap_err().to_string(), &["its state is `blocked`"]);
    repo.review(&repo.maintainer, pull.id, "").await;
    holds(&merge(&"ab".repeat(20)).await.unwrap_err().to_string(), &["Head branch was modified"]);
    repo.fake().set_merge_queue();
    assert_eq!(merge(&commit).await.unwrap(), Merging::Queued);
    assert!(!repo.pull_request().await.merged);

    repo.fake().world().projects[0].has_merge_queue = false;
    assert_eq!(merge(&commit).await.unwrap(), Merging::Done);
    assert!(repo.pull_request().await.merged);
}

#[tokio::test]
async fn a_write_that_came_too_quickly_is_put_off_and_not_refused() {
    let (repo, forge, id) = on_github(Kind::GithubToken).await;
    let issue = repo.open_issue(&repo.developer, "A bug", "").await;
    repo.fake().world().quirks.hasty_writes = 1;

    let outcome = forge.post(&id, ThreadId::Issue(issue.id.number), &outgoing("Hello")).await;

    assert!(matches!(outcome, Err(ForgeError::Unavailable { retry_after: Some(_), .. })), "{outcome:?}");
}

#[tokio::test]
async fn a_delivery_that_was_redirected_is_caught_up_and_diagnosed() {
    let (repo, forge, _) = on_github(Kind::Github).await;
    let proxy = serve(axum::Router::new().fallback(async || StatusCode::PERMANENT_REDIRECT)).await;
    repo.add_webhook(&proxy, SECRET).await;
    repo.open_issue(&repo.developer, "A bug", "/crew fix").await;
    let is_tried = || repo.fake().world().deliveries.iter().all(|delivery| delivery.status.is_some());
    until("the delivery", async || if is_tried() { Ok(()) } else { Err(String::new()) }).await;

    let missed = forge.missed(0).await.unwrap().unwrap();

    assert!(missed.iter().any(|event| matches!(event.what, ForgeEventKind::Opened { .. })), "{missed:?}");
    holds(
        &format!("{:?}", forge.admin().unwrap().diagnose().await),
        &["Its last delivery failed, with the status 308"],
    );
}

#[tokio::test]
async fn an_enterprises_app_is_not_limited_to_an_owner_of_repositories() {
    let (repo, forge, _) = on_github(Kind::Github).await;
    repo.fake().world().quirks.app_belongs_to_an_enterprise = true;

    assert_eq!(forge.owner().await.unwrap(), None);
    holds(&format!("{:?}", forge.admin().unwrap().diagnose().await), &["The App `crew` of acme"]);
}

#[tokio::test]
async fn a_resolved_thread_is_known_as_such() {
    let (repo, forge, id) = on_github(Kind::Github).await;
    let (pull, _) = repo.propose("work", &[("new.txt", "a\nb\n")]).await;
    let at = repo.fake().at(pull.id);
    {
        let mut world = repo.fake().world();
        world.comment_on_line(at, repo.developer.id, ("new.txt", 1), "Open");
        let settled = world.comment_on_line(at, repo.developer.id, ("new.txt", 2), "Settled");
        world.quirks.resolved_threads.insert(settled.id);
        world.largest_page = 1;
    }

    let threads = forge.line_threads(&id, pull.id.number).await.unwrap();

    assert_eq!(threads.iter().map(|thread| thread.is_resolved).collect::<Vec<_>>(), [false, true]);
}
