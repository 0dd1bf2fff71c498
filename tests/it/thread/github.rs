//! What only GitHub has.

use serde_json::json;

use super::reviews::{MENDED, approving, leak};
use super::{mend, quick_fix};
use crate::support::fake::github::{app, hooks};
use crate::support::host::Kind;
use crate::support::reply::{Hold, report_done, write};
use crate::support::repo::Repo;
use crate::support::scenario::{Running, Scenario};
use crate::support::util::{holds, until};

fn grant(repo: &Repo, permission: &str, level: &str) {
    let fake = repo.fake();
    fake.world().projects[fake.project]
        .installation
        .as_mut()
        .unwrap()
        .permissions
        .insert(permission.into(), level.into());
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_supervised_fix_takes_at_most_40_requests_and_15_writes() {
    for kind in [Kind::Github, Kind::GithubToken] {
        let Running { repo, .. } = &Scenario::new(kind, super::story::script()).start().await;
        let issue = repo.start_fix().await;
        issue.card().await;
        issue.comment(&repo.developer, "/crew approve").await;
        issue.reply_containing("ready for your review").await;
        issue.reply_containing("**Done.**").await;

        let world = repo.fake().world();
        let requests: Vec<_> =
            world.requests.iter().map(|it| format!("{} {} {}", it.method, it.path, it.status)).collect();
        let writes = requests.iter().filter(|it| !it.starts_with("GET") && it.contains("/repos/")).count();
        println!("{kind:?}: {} requests, {writes} writes\n{}", requests.len(), requests.join("\n"));
        // Three edits follow from the story. Two more come with time, of which a slow machine has made some already.
        let edits = requests.iter().filter(|it| it.starts_with("PATCH")).count();
        let edits_to_come = 5usize.checked_sub(edits).expect("at most five edits");
        assert!(requests.len() + edits_to_come <= 40 && writes + edits_to_come <= 15);
        let mut minted = world.tokens.iter().filter(|token| token.installation.is_some());
        assert!(
            kind == Kind::GithubToken
                || matches!((minted.next(), minted.next()), (Some(only), None) if only.only_for.is_some())
        );
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_run_outlasts_its_token() {
    let Running { repo, bot, .. } = Scenario::new(Kind::Github, quick_fix()).start().await;
    let issue = repo.start_fix().await;
    issue.card().await;

    repo.fake().world().tokens.clear();
    issue.comment(&repo.developer, "/crew approve").await;

    issue.reply_containing("ready for your review").await;
    assert!(!bot.log().contains("WARN"), "{}", bot.log());
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_missing_workflows_permission_is_named_before_the_push_and_the_work_is_kept() {
    for (kind, permission) in [(Kind::Github, "`workflows=write`"), (Kind::GithubToken, "scope `workflow`")] {
        let workflow = "on: push\njobs:\n  a:\n    runs-on: ubuntu-latest\n    steps: [run: make]\n";
        let script = [mend(), write(".github/workflows/ci.yml", workflow), report_done()];
        let Running { repo, model, .. } = &Scenario::new(kind, script).start().await;
        let issue = repo.start_fix().await;
        issue.card().await;

        holds(
            &issue.say(&repo.maintainer, "/crew approve a1").await,
            &["The run failed", permission, "work so far is kept"],
        );
        assert_eq!(repo.branches().await, ["trunk"]);

        match kind {
            Kind::Github => grant(repo, "workflows", "write"),
            _ => repo.fake().world().tokens[0].scopes += ", workflow",
        }
        issue.comment(&repo.developer, "/crew retry").await;
        holds(&repo.tree(&repo.pull_request().await.branch).await, &[".github/workflows/ci.yml"]);
        assert_eq!(model.requests().len(), 4);
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn any_other_missing_permission_is_named_in_the_thread_and_by_doctor() {
    let Running { repo, bot, .. } = Scenario::new(Kind::Github, quick_fix()).start().await;
    grant(&repo, "checks", "read");
    let issue = repo.start_fix().await;
    issue.card().await;

    holds(&issue.say(&repo.developer, "/crew approve").await, &["The run failed", "`checks=write`"]);

    holds(&bot.log(), &["`checks=write`"]);
    bot.cli(&["doctor"]).await.says(1, &["lacks `checks=write`", "accept that on its installation"]);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_check_has_annotations_and_a_button_that_runs_the_gates_again() {
    let Running { repo, bot, .. } = Scenario::new(Kind::Github, approving()).start().await;
    let migration = ("migrations/1.sql", "UPDATE people SET is_active = 1;\n");
    let (pull, commit) = repo.propose("theirs", &[MENDED, ("settings.py", &leak()), migration]).await;
    let (fake, last_check) = (repo.fake(), |name| repo.fake().world().checks(0, &commit)[name].clone());
    fake.make_it_a_forks(pull.id);
    pull.say(&repo.developer, "/crew review").await;

    let place = |name| {
        last_check(name).sent["output"]["annotations"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| json!([it["path"], it["start_line"], it["annotation_level"]]))
            .collect::<Vec<_>>()
    };
    assert_eq!(place("crew/security"), [json!(["settings.py", 2, "failure"])]);
    assert_eq!(place("crew/qa"), [json!([migration.0, 1, "warning"])]);
    assert!(!format!("{}{:?}", last_check("crew/security").sent, fake.bots_texts()).contains("ghp_"));

    let first = last_check("crew/qa");
    hooks::press(&mut fake.world(), 0, repo.developer.id, &first);
    holds(&pull.next_reply().await, &["`crew/qa` passed"]);
    assert!(last_check("crew/qa").id > first.id && fake.world().projects[0].checks.len() == 4);

    let (at, newer, second) = (fake.at(pull.id), repo.push("later", &[("later.txt", "")]).await, last_check("crew/qa"));
    fake.world().topic_mut(at).pull.as_mut().unwrap().head = newer;
    hooks::press(&mut fake.world(), 0, repo.developer.id, &second);
    holds(&pull.next_reply().await, &["no longer the last commit"]);
    assert_eq!(bot.runs().await.len(), 2);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn the_button_works_on_the_bots_own_pull_request() {
    let Running { repo, .. } =
        &Scenario::new(Kind::Github, quick_fix()).file(".crew/config.toml", "autonomy = 'autopilot'").start().await;
    repo.start_fix().await.reply_containing("ready for your review").await;
    let pull = repo.pull_request().await;

    let check = repo.fake().world().checks(0, &pull.head)["crew/security"].clone();
    hooks::press(&mut repo.fake().world(), 0, repo.developer.id, &check);

    holds(&repo.thread(pull.number, true).next_reply().await, &["`crew/qa` passed", "`crew/security` passed"]);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_merge_queues_commit_is_tested_and_scanned_with_no_model() {
    for kind in [Kind::Github, Kind::GithubToken] {
        let Running { repo, model, .. } = &Scenario::new(kind, []).start().await;
        let (pull, _) = repo.propose("theirs", &[MENDED]).await;
        let enqueue = async |files| {
            let (commit, at) = (repo.push("queue", files).await, repo.fake().at(pull.id));
            hooks::enqueue(&mut repo.fake().world(), at, repo.developer.id, &commit);
            commit
        };

        repo.checks_become(&enqueue(&[("other.txt", "")]).await, ["crew/qa: success", "crew/security: success"]).await;
        repo.checks_become(&enqueue(&[("add.py", "")]).await, ["crew/qa: failure", "crew/security: success"]).await;

        holds(&pull.next_reply().await, &["on the merge queue's commit", "`crew/qa` failed"]);
        assert!(model.requests().is_empty());
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn assigning_the_bot_starts_a_fix_and_triage_cannot() {
    for kind in [Kind::GithubToken, Kind::Gitlab] {
        let Running { repo, .. } = &Scenario::new(kind, quick_fix()).start().await;
        let issue = repo.open_issue(&repo.viewer, "add() subtracts", "").await;

        issue.label(&repo.viewer, "crew").await;
        holds(&issue.next_reply().await, &["takes write access"]);
        repo.fake().assign_the_bot(&repo.developer, issue.id);

        issue.card().await;
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn removing_the_app_stops_its_runs_there() {
    let hold = Hold::default();
    let Running { repo, bot, model } = Scenario::new(Kind::Github, [mend().held(&hold), report_done()]).start().await;
    repo.start_fix().await;
    hold.reached().await;

    app::uninstall(&mut repo.fake().world(), 0, repo.owner.id);

    let ended = until("the run to end", async || bot.events("run_ended").await.pop().ok_or(String::new())).await;
    assert_eq!(ended["reason"], format!("{} stopped it.", repo.owner.login));
    assert_eq!(model.requests().len(), 1);

    app::install(&mut repo.fake().world(), 0, repo.owner.id);
    repo.open_issue(&repo.developer, "Back again", "").await.settle().await;
}

#[tokio::test]
async fn a_freed_name_does_not_lead_the_bot_into_another_repository() {
    let Running { repo, .. } = &Scenario::new(Kind::Github, []).start().await;
    let issue = repo.open_issue(&repo.developer, "Ours", "").await;
    issue.settle().await;
    let (name, usurper) = (repo.name().await, Repo::on(repo.fake().neighbour(), &[]).await);
    let theirs = usurper.open_issue(&usurper.developer, "Theirs", "").await;

    repo.rename("renamed").await;
    repo.fake().world().projects[1].name = name;

    issue.settle().await;
    assert!(theirs.replies().await.is_empty());
}
