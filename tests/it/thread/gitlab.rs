//! What only GitLab has.

use serde_json::{Value, json};

use super::{mend, quick_fix};
use crate::support::fake::world::Note;
use crate::support::host::Kind;
use crate::support::model::Script;
use crate::support::project::PYTHON;
use crate::support::reply::{Hold, ask_user, call, report_done, run, verdict, write};
use crate::support::repo::Repo;
use crate::support::scenario::{Running, Scenario};
use crate::support::util::holds;

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn nothing_that_the_bot_posts_runs_as_a_quick_action() {
    const WORDS: &str =
        "/merge\n\r/close\r\n```\n/APPROVE\n```\n/\rlabel ~x\n~~~\n```\n~~~\n/confidential\n/yet_to_be_invented";
    let script = Script::new([
        ask_user(WORDS),
        run("git log -1 <<'END'\n```\n/close\nEND"),
        mend().and(write("notes.md", WORDS)),
        call("report_done", json!({ "title": "/merge", "summary": WORDS })),
    ]);
    let scenario = Scenario::new(Kind::Gitlab, script.reviewer(|_| verdict("approved", WORDS)));
    let Running { repo, .. } = &scenario.file(".crew/config.toml", "permissions.ask = ['git log']").start().await;
    let issue = repo.start_fix().await;
    issue.reply_containing("has a question").await;
    issue.comment(&repo.developer, "Go on.").await;
    for _ in 0..2 {
        issue.card().await;
        issue.comment(&repo.developer, "/crew approve").await;
    }
    issue.reply_containing("ready for your review").await;

    let pull = repo.pull_request().await;
    assert!(!pull.merged && repo.is_open(issue.id.number).await);
    holds(&pull.body, &["/merge", "/close", "/APPROVE", "/confidential"]);
    for text in repo.fake().bots_texts() {
        assert!(!text.replace('\r', "").lines().any(|line| line.starts_with('/')), "{text}");
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_confidential_issue_is_not_published_without_a_warning() {
    let hold = Hold::default();
    let scenario = Scenario::new(Kind::Gitlab, [mend().held(&hold), report_done()]);
    let Running { repo, .. } = &scenario.file(".crew/config.toml", "autonomy = 'autopilot'").start().await;
    let hide = |issue| {
        let at = repo.fake().at(issue);
        repo.fake().world().topic_mut(at).confidential = true;
    };
    let midway = repo.start_fix().await;
    hold.reached().await;
    hide(midway.id);
    hold.release();
    let from_the_start = repo.open_issue(&repo.developer, "Overflow in login", "").await;
    hide(from_the_start.id);
    from_the_start.comment(&repo.developer, "/crew fix").await;

    for issue in [&midway, &from_the_start] {
        holds(
            &issue.card().await,
            &["This issue is confidential, and the merge request will not be", "autopilot does not"],
        );
    }
    assert_eq!(repo.branches().await, ["trunk"]);
    from_the_start.comment(&repo.developer, "/crew approve").await;
    assert!(!repo.pull_request().await.branch.contains("overflow"));
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn internal_notes_and_other_bots_are_not_heard() {
    let Running { repo, bot, model } = Scenario::new(Kind::Gitlab, quick_fix()).start().await;
    let issue = repo.open_issue(&repo.developer, "add() subtracts", "").await;
    let at = repo.fake().at(issue.id);
    {
        let mut world = repo.fake().world();
        let other_bot = world.sign_up("project_7_bot_4ffca233d8298ea1".into());
        world.projects[0].members.insert(other_bot, 40);
        for body in ["/crew ask", "The customer's name."] {
            let note = Note { internal: true, ..world.note(repo.developer.id, body) };
            world.add_note(at, note);
            world.comment(at, other_bot, body);
        }
    }

    issue.comment(&repo.developer, "/crew fix").await;

    issue.card().await;
    assert!(bot.runs().await.len() == 1 && !model.requests()[0].text().contains("customer"));
}

#[tokio::test]
async fn a_command_that_a_reporter_wrote_into_a_developers_issue_is_not_obeyed() {
    let Running { repo, mut bot, .. } = Scenario::new(Kind::Gitlab, []).polled().start().await;
    bot.terminate().await;
    let issue = repo.open_issue(&repo.developer, "Harmless", "").await;
    repo.edit_issue(&repo.viewer, issue.id, "/crew fix").await;

    bot.serve().await;

    issue.settle().await;
    assert!(bot.runs().await.is_empty());
}

#[tokio::test]
#[ignore = "needs Debian's python3-gitlab"]
async fn slow_a_client_that_we_did_not_write_can_work_the_fake() {
    let repo = Repo::new(Kind::Gitlab, PYTHON).await;
    let token = repo.fake().world().token_for(repo.maintainer.id, "api");
    let name = repo.name().await;
    repo.fake().world().largest_page = 1;
    let client = async |words: &str, more: &[&str]| -> Value {
        let mut command = tokio::process::Command::new("/usr/bin/python3");
        command.env_clear().env("HOME", "/nonexistent").args([
            "-m",
            "gitlab",
            "-o",
            "json",
            "--server-url",
            &repo.url(),
            "--private-token",
            &token,
        ]);
        let output = command.args(words.split(' ')).args(["--project-id", &name]).args(more).output().await.unwrap();
        assert!(output.status.success(), "{words}: {}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap()
    };

    client("project-label create --name bug --color #ff0000", &[]).await;
    assert_eq!(
        client("project-issue create --title Bug", &["--description", "Seen.\n/label ~bug"]).await["labels"],
        json!(["bug"])
    );
    let note = client("project-issue-note create --issue-iid 1", &["--body", "Größe & more\n/close"]).await;
    assert_eq!(note["body"], "Größe & more");
    client("project-issue-note-award-emoji create --issue-iid 1 --name eyes", &["--note-id", &note["id"].to_string()])
        .await;
    assert_eq!(client("project-issue get --iid 1", &[]).await["state"], "closed");
    assert_eq!(client("project-issue-discussion list --issue-iid 1", &[]).await[0]["notes"][0]["id"], note["id"]);
    assert_eq!(client("project-issue-resource-label-event list --issue-iid 1", &[]).await[0]["action"], "add");
    assert_eq!(client("project-member-all get", &["--id", &repo.developer.id.to_string()]).await["access_level"], 30);

    let commit = repo.push("fix/größe", &[("new.txt", "")]).await;
    let opened =
        client("project-merge-request create --title Fix --source-branch fix/größe --target-branch trunk", &[]).await;
    assert_eq!([&opened["iid"], &opened["sha"]], [&json!(1), &json!(commit)]);
    // The client's command line leaves this one's path unfilled, so its library is called.
    let script = "import sys, gitlab; url, token, name, commit = sys.argv[1:]
gitlab.Gitlab(url, token).projects.get(name).commits.get(commit, lazy=True).statuses.create({'state': 'failed', 'name': 'ci'})";
    let mut python = tokio::process::Command::new("/usr/bin/python3");
    assert!(
        python.env_clear().args(["-c", script, &repo.url(), &token, &name, &commit]).status().await.unwrap().success()
    );
    assert_eq!(repo.statuses(&commit).await, ["ci: failure"]);
    client("project-label create --name crew --color #8250df", &[]).await;
    assert_eq!(
        client("project-label list --get-all", &[]).await.as_array().unwrap().len(),
        2,
        "the second page is lost"
    );
    assert_eq!(
        client("project-hook create --url http://127.0.0.1:1 --note-events true", &[]).await["note_events"],
        true
    );
}
