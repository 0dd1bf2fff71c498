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
struct Setting {
    repo: Repo,
    forge: Arc<dyn Forge>,
    id: RepoId,
    pull: forgecrew_testkit::repo::Thread,
    head: CommitId,
}

impl Setting {
    async fn new() -> Self {
        let repo = Repo::new(Kind::Gitlab, SHELL).await;
        let (forge, id) = (forge_of(&repo, repo.url(), Some(SECRET)).await, RepoId::new(repo.id()));
        let (pull, head) = repo.propose("work", &[("new.txt", "a\n")]).await;
        Self { repo, forge, id, pull, head: CommitId::new(head) }
    }

    fn add_pipeline(&self, source: &'static str, more: Pipeline) -> u64 {
        pipelines::add(&mut self.repo.fake().world(), 0, Pipeline { commit: self.head.to_string(), source, ..more })
    }

    fn add_job(&self, pipeline: u64, name: &str, state: &str) {
        let mut world = self.repo.fake().world();
        let (id, commit, log) = (world.id(), self.head.to_string(), Some("Its log".into()));
        let (name, state) = (name.into(), state.into());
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

    /// Each with the source of its pipeline.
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
    let it = Setting::new().await;
    it.set(CheckState::Running).await;
    it.add_pipeline("merge_request_event", Pipeline::default());
    it.add_pipeline("push", Pipeline::default());

    it.set(CheckState::Passed).await;

    assert_eq!(it.statuses(), ["success in external", "success in merge_request_event"]);
}

#[tokio::test]
async fn a_pipeline_that_failed_with_no_job_is_seen_and_never_turned_green() {
    let it = Setting::new().await;
    it.add_pipeline("push", Pipeline { yaml_errors: Some("jobs:test has no script"), ..Pipeline::default() });

    it.set(CheckState::Passed).await;

    assert_eq!(it.statuses(), [""; 0]);
    assert_eq!(it.checks().await, ["pipeline Failed"]);
    assert_eq!(it.forge.checks(&it.id, &it.head).await.unwrap()[0].summary, "jobs:test has no script");
}

#[tokio::test]
async fn the_jobs_of_child_pipelines_are_seen() {
    let it = Setting::new().await;
    let child_of = |parent, job| Pipeline { parent: Some((parent, job)), ..Pipeline::default() };
    let parent = it.add_pipeline("push", Pipeline::default());
    let child = it.add_pipeline("parent_pipeline", child_of(parent, "backend"));
    let grandchild = it.add_pipeline("parent_pipeline", child_of(child, "api"));
    it.add_job(parent, "lint", "success");
    it.add_job(child, "build", "success");
    it.add_job(grandchild, "test", "failure");

    assert_eq!(it.checks().await, ["lint Passed", "backend/build Passed", "backend/api/test Failed"]);
}

#[tokio::test]
async fn jobs_behind_a_manual_one_are_not_waited_for() {
    let it = Setting::new().await;
    let pipeline = it.add_pipeline("push", Pipeline::default());
    for (name, state) in [("build", "pending"), ("deploy", "manual"), ("smoke", "created")] {
        it.add_job(pipeline, name, state);
    }
    assert_eq!(it.checks().await, ["build Running", "deploy Passed", "smoke Running"]);

    it.add_job(pipeline, "build", "success");
    assert_eq!(it.checks().await, ["build Passed", "deploy Passed", "smoke Passed"]);
}

#[tokio::test]
async fn findings_wait_for_the_diff_of_a_new_head() {
    let it = Setting::new().await;
    let pull = it.pull.id.number;
    let head = it.repo.push_to(&it.repo.developer, pull, &[("new.txt", "a\nb\n")]).await;
    it.repo.fake().world().quirks.heads_without_a_diff.insert(head.clone());
    let notes = vec![LineNote { path: "new.txt".into(), from: None, line: 2, body: outgoing("Here") }];
    let review = LineReview { pull, commit: CommitId::new(head), intro: outgoing("Found"), notes };

    assert!(matches!(it.forge.comment_on_lines(&it.id, &review).await, Err(ForgeError::Unavailable { .. })));

    it.repo.fake().world().quirks.heads_without_a_diff.clear();
    assert_eq!(it.forge.comment_on_lines(&it.id, &review).await.unwrap(), 1);
}

#[tokio::test]
async fn the_setting_that_forbids_pipeline_variables_is_named() {
    let it = Setting::new().await;
    it.repo.fake().world().quirks.forbids_pipeline_variables = true;

    let error = it.forge.start_job(&it.id, "trunk", "work", &RunId::new("a")).await.unwrap_err();

    holds(&error.to_string(), &["Settings > CI/CD > Variables"]);
}

#[tokio::test]
async fn a_picture_in_object_storage_is_fetched_without_the_token() {
    let it = Setting::new().await;
    let body = it.repo.upload(&it.repo.developer, it.pull.id, "screen.png", b"pixels").await;
    it.repo.fake().world().quirks.uploads_are_in_object_storage = true;

    let pictures = it.forge.pictures(&it.id, 1, &body).await.unwrap();

    assert_eq!(pictures[0].content.as_deref(), Some(&b"pixels"[..]));
}

#[tokio::test]
async fn an_older_servers_internal_note_is_known_by_its_event() {
    let (it, (url, mut caught)) = (Setting::new().await, catcher().await);
    it.repo.add_webhook(&url, SECRET).await;
    let at = it.repo.fake().at(it.pull.id);
    it.repo.fake().world().quirks.hooks_omit_internal = true;

    for (internal, events) in [(true, 0), (false, 1)] {
        let note = Note { internal, ..it.repo.fake().world().note(it.repo.developer.id, "/crew ask") };
        it.repo.fake().world().add_note(at, note);
        let delivery = caught.recv().await.unwrap();
        assert_eq!(it.forge.receive(&delivery.headers, &delivery.body).unwrap().len(), events);
    }
}

#[tokio::test]
async fn a_merge_requests_delivery_may_name_its_project_in_both_ways() {
    let (it, (url, mut caught)) = (Setting::new().await, catcher().await);
    it.repo.add_webhook(&url, SECRET).await;
    it.repo.set_open(&it.repo.developer, it.pull.id.number, false).await;
    let delivery = caught.recv().await.unwrap();
    let mut body: Value = serde_json::from_slice(&delivery.body).unwrap();
    body["object_attributes"]["project_id"] = json!(it.repo.id());

    assert_eq!(it.forge.receive(&delivery.headers, body.to_string().as_bytes()).unwrap().len(), 1);
}

#[tokio::test]
async fn where_the_rules_are_hidden_the_branch_says_whether_a_developer_may_merge() {
    let it = Setting::new().await;
    it.repo.fake().world().quirks.hides_branch_rules = true;
    let who = forgecrew_domain::run::Person { login: it.repo.developer.login.clone(), role: Role::Developer };
    assert!(it.forge.may_merge(&it.id, "trunk", &who).await.unwrap());

    it.repo.protect("trunk", 0).await;
    assert!(!it.forge.may_merge(&it.id, "trunk", &who).await.unwrap());
}
