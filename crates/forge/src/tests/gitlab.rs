//! GitLab's pipelines, and what it does only in some set-ups.

use serde_json::{Value, json};

use super::contract::check;
use super::*;
use forgecrew_testkit::fake::gitlab::pipelines::{self, Pipeline};
use forgecrew_testkit::fake::world::{self, Note};
use forgecrew_testkit::repo::Repo;
use forgecrew_testkit::util::holds;
use forgecrew_testkit::wire::catcher;

/// A merge request, and the forge as the bot sees it.
struct MergeRequestFixture {
    repo: Repo,
    forge: Arc<dyn Forge>,
    id: RepoId,
    pull: forgecrew_testkit::repo::Thread,
    head: CommitId,
}

impl MergeRequestFixture {
    async fn new() -> Self {
        let repo = Repo::new(Kind::Gitlab, SHELL).await;
        let forge = forge_of(&repo, repo.url(), Some(SECRET)).await;
        let id = RepoId::new(repo.id());
        let (pull, head) = repo.propose("work", &[("new.txt", "a\n")]).await;
        Self { repo, forge, id, pull, head: CommitId::new(head) }
    }

    fn add_pipeline(&self, source: &'static str, more: Pipeline) -> u64 {
        pipelines::add(&mut self.repo.fake().world(), 0, Pipeline { commit: self.head.to_string(), source, ..more })
    }

    fn add_job(&self, pipeline: u64, name: &str, state: &str) {
        let mut world = self.repo.fake().world();
        let id = world.id();
        let commit = self.head.to_string();
        let log = Some("Its log".into());
        let name = name.into();
        let state = state.into();
        world.projects[0].checks.push(world::Check {
            id,
            commit,
            name,
            state,
            log,
            suite: pipeline,
            ..Default::default()
        });
    }

    async fn set(&self, state: CheckState) {
        self.forge.set_check(&self.id, &check("crew/qa", &self.head, state)).await.unwrap();
    }

    /// Lists the state of each status, with the source of its pipeline.
    fn statuses(&self) -> Vec<String> {
        let world = self.repo.fake().world();
        let source = |id| world.projects[0].pipelines.iter().find(|pipeline| pipeline.id == id).unwrap().source;
        let last = world.projects[0].last_checks(self.head.as_str(), false);
        last.iter().map(|check| format!("{} in {}", check.state, source(check.suite))).collect()
    }

    async fn checks(&self) -> Vec<String> {
        let checks = self.forge.checks(&self.id, &self.head).await.unwrap();
        checks.iter().map(|check| format!("{} {:?}", check.name, check.state)).collect()
    }
}

#[tokio::test]
async fn a_verdict_goes_to_the_merge_requests_pipeline_and_leaves_nothing_running_elsewhere() {
    let fixture = MergeRequestFixture::new().await;
    fixture.set(CheckState::Running).await;
    fixture.add_pipeline("merge_request_event", Pipeline::default());
    fixture.add_pipeline("push", Pipeline::default());

    fixture.set(CheckState::Passed).await;

    assert_eq!(fixture.statuses(), ["success in external", "success in merge_request_event"]);
}

#[tokio::test]
async fn a_pipeline_that_failed_with_no_job_is_seen_and_never_turned_green() {
    let fixture = MergeRequestFixture::new().await;
    fixture.add_pipeline("push", Pipeline { yaml_errors: Some("jobs:test has no script"), ..Pipeline::default() });

    fixture.set(CheckState::Passed).await;

    assert_eq!(fixture.statuses(), [""; 0]);
    assert_eq!(fixture.checks().await, ["pipeline Failed"]);
    assert_eq!(fixture.forge.checks(&fixture.id, &fixture.head).await.unwrap()[0].summary, "jobs:test has no script");
}

#[tokio::test]
async fn the_jobs_of_child_pipelines_are_seen() {
    let fixture = MergeRequestFixture::new().await;
    let child_of = |parent, job| Pipeline { parent: Some((parent, job)), ..Pipeline::default() };
    let parent = fixture.add_pipeline("push", Pipeline::default());
    let child = fixture.add_pipeline("parent_pipeline", child_of(parent, "backend"));
    let grandchild = fixture.add_pipeline("parent_pipeline", child_of(child, "api"));
    fixture.add_job(parent, "lint", "success");
    fixture.add_job(child, "build", "success");
    fixture.add_job(grandchild, "test", "failure");

    assert_eq!(fixture.checks().await, ["lint Passed", "backend/build Passed", "backend/api/test Failed"]);
}

#[tokio::test]
async fn jobs_behind_a_manual_one_are_not_waited_for() {
    let fixture = MergeRequestFixture::new().await;
    let pipeline = fixture.add_pipeline("push", Pipeline::default());
    for (name, state) in [("build", "pending"), ("deploy", "manual"), ("smoke", "created")] {
        fixture.add_job(pipeline, name, state);
    }
    assert_eq!(fixture.checks().await, ["build Running", "deploy Passed", "smoke Running"]);

    fixture.add_job(pipeline, "build", "success");
    assert_eq!(fixture.checks().await, ["build Passed", "deploy Passed", "smoke Passed"]);
}

#[tokio::test]
async fn findings_wait_for_the_diff_of_a_new_head() {
    let fixture = MergeRequestFixture::new().await;
    let pull = fixture.pull.id.number;
    let head = fixture.repo.push_to(&fixture.repo.developer, pull, &[("new.txt", "a\nb\n")]).await;
    fixture.repo.fake().world().quirks.heads_without_a_diff.insert(head.clone());
    let notes = vec![LineNote { path: "new.txt".into(), from: None, line: 2, body: outgoing("Here") }];
    let review = LineReview { pull, commit: CommitId::new(head), intro: outgoing("Found"), notes };

    assert!(matches!(fixture.forge.comment_on_lines(&fixture.id, &review).await, Err(ForgeError::Unavailable { .. })));

    fixture.repo.fake().world().quirks.heads_without_a_diff.clear();
    assert_eq!(fixture.forge.comment_on_lines(&fixture.id, &review).await.unwrap(), 1);
}

#[tokio::test]
async fn the_setting_that_forbids_pipeline_variables_is_named() {
    let fixture = MergeRequestFixture::new().await;
    fixture.repo.fake().world().quirks.forbids_pipeline_variables = true;

    let error =
        fixture.forge.ci_jobs().unwrap().start_job(&fixture.id, "trunk", "work", &RunId::new("a")).await.unwrap_err();

    holds(&error.to_string(), &["Settings > CI/CD > Variables"]);
}

#[tokio::test]
async fn a_picture_in_object_storage_is_fetched_without_the_token() {
    let fixture = MergeRequestFixture::new().await;
    let body = fixture.repo.upload(&fixture.repo.developer, fixture.pull.id, "screen.png", b"pixels").await;
    fixture.repo.fake().world().quirks.uploads_are_in_object_storage = true;

    let pictures = fixture.forge.pictures(&fixture.id, 1, &body).await.unwrap();

    assert_eq!(pictures[0].content.as_deref(), Some(&b"pixels"[..]));
}

#[tokio::test]
async fn an_older_servers_internal_note_is_known_by_its_event() {
    let fixture = MergeRequestFixture::new().await;
    let (url, mut caught) = catcher().await;
    fixture.repo.add_webhook(&url, SECRET).await;
    let at = fixture.repo.fake().at(fixture.pull.id);
    fixture.repo.fake().world().quirks.hooks_omit_internal = true;

    for (internal, events) in [(true, 0), (false, 1)] {
        let note = Note { internal, ..fixture.repo.fake().world().note(fixture.repo.developer.id, "/crew ask") };
        fixture.repo.fake().world().add_note(at, note);
        let delivery = caught.recv().await.unwrap();
        assert_eq!(fixture.forge.receive(&delivery.headers, &delivery.body).unwrap().len(), events);
    }
}

#[tokio::test]
async fn a_merge_requests_delivery_may_name_its_project_in_both_ways() {
    let fixture = MergeRequestFixture::new().await;
    let (url, mut caught) = catcher().await;
    fixture.repo.add_webhook(&url, SECRET).await;
    fixture.repo.set_open(&fixture.repo.developer, fixture.pull.id.number, false).await;
    let delivery = caught.recv().await.unwrap();
    let mut body: Value = serde_json::from_slice(&delivery.body).unwrap();
    body["object_attributes"]["project_id"] = json!(fixture.repo.id());

    assert_eq!(fixture.forge.receive(&delivery.headers, body.to_string().as_bytes()).unwrap().len(), 1);
}

#[tokio::test]
async fn where_the_rules_are_hidden_the_branch_says_whether_a_developer_may_merge() {
    let fixture = MergeRequestFixture::new().await;
    fixture.repo.fake().world().quirks.hides_branch_rules = true;
    let who = forgecrew_domain::run::Person { login: fixture.repo.developer.login.clone(), role: Role::Developer };
    assert!(fixture.forge.may_merge(&fixture.id, "trunk", &who).await.unwrap());

    fixture.repo.protect("trunk", 0).await;
    assert!(!fixture.forge.may_merge(&fixture.id, "trunk", &who).await.unwrap());
}
