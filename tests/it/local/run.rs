//! `run`, `approve`, `deny` and `demo`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use insta::assert_snapshot;

use super::{mend, quick_fix};
use crate::support::bot::{Bot, Database};
use crate::support::desk::Desk;
use crate::support::model::Model;
use crate::support::project::{Project, SHELL};
use crate::support::reply::{Hold, ask_user, call, report_blocked, report_done, run};
use crate::support::terminal::Terminal;
use crate::support::util::{holds, steady};

async fn a_fix_waits_for_approval_and_touches_only_its_branch(database: Database) {
    let mut desk = Desk::new(quick_fix()).await;
    desk.bot.use_database(database).await;
    fs::write(desk.project.path().join("add.sh"), "work in progress").unwrap();
    let untouched = || desk.project.git(&["status", "--porcelain=v2", "--branch"]);
    let before = untouched();

    let waiting = desk.run(&[]).await;
    assert_eq!((waiting.code, &waiting.last_json()["status"]), (Some(3), &"waiting".into()));
    assert!(desk.branches().is_empty());
    let words = waiting.stderr.replace(desk.bot.config_file().parent().unwrap().to_str().unwrap(), "HOME");
    assert_snapshot!("waiting", steady(&words, &desk.bot.run_id().await));

    desk.answer("approve", &["a2"]).await.says(2, &["The action that waits is a1"]);
    desk.answer("approve", &[]).await.says(0, &["Approved a1", "run --resume"]);
    desk.answer("deny", &[]).await.says(2, &["no action that waits"]);
    let done = desk.resume(&[]).await;

    let result = done.last_json();
    assert_eq!((done.code, &result["status"]), (Some(0), &"done".into()));
    assert_eq!(result["cost_micros"], 3 * (1000 * 3 + 100 * 15));
    assert_eq!(desk.branches(), [result["branch"].as_str().unwrap()]);
    holds(&desk.project.file(&desk.branches()[0], "add.sh"), &["a + b"]);
    assert_eq!(untouched(), before);
    assert_eq!(desk.resume(&[]).await.last_json(), result);
    assert_eq!(desk.model.requests().len(), 3);
}

#[tokio::test]
async fn on_sqlite() {
    a_fix_waits_for_approval_and_touches_only_its_branch(Database::Sqlite).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn on_postgres() {
    a_fix_waits_for_approval_and_touches_only_its_branch(Database::Postgres).await;
}

#[tokio::test]
async fn with_no_sandbox_a_command_waits_and_always_is_remembered_until_revoked() {
    let script = [run("git log -1"), run("git log -2"), run("touch denied"), report_blocked("Enough.")];
    let desk = Desk::new(script).await;
    desk.run(&[]).await.says(3, &["git log -1", "on this machine", "--always"]);

    desk.answer("approve", &["--always", "--resume"]).await.says(3, &["touch denied"]);
    desk.answer("deny", &["--reason", "No new files.", "--resume"]).await.says(1, &["Blocked", "Enough."]);

    holds(&desk.results().concat(), &["Add files", "dev did not approve this", "No new files."]);
    assert!(desk.bot.events("checkpointed").await.is_empty());
    desk.bot.cli(&["policy", "rules", "--repo", desk.repo()]).await.says(0, &["git log  (by dev)"]);
    desk.bot.cli(&["policy", "revoke", "git", "log", "--repo", desk.repo()]).await.says(0, &["no longer"]);
    desk.run(&[]).await.says(3, &["git log -1"]);
}

#[tokio::test]
async fn a_question_is_answered_with_say() {
    let desk = Desk::new([ask_user("Add or multiply?"), mend(), report_done()]).await;
    let waiting = desk.run(&["--autopilot"]).await;
    waiting.says(3, &["--say"]);
    assert_eq!(waiting.last_json()["question"], "Add or multiply?");

    assert_eq!(desk.resume(&["--say", "Add.", "--budget", "9"]).await.last_json()["status"], "done");
    holds(&desk.model.requests()[1].text(), &["dev answers the question", "Add."]);
}

#[tokio::test]
async fn a_hint_after_a_denial_reaches_the_developer() {
    let desk = Desk::new([mend(), report_done(), report_done()]).await;
    desk.run(&[]).await;
    desk.resume(&["--say", "Mind zero."]).await.says(3, &["has not read what you said"]);
    desk.answer("deny", &["--resume"]).await.says(1, &["did not approve"]);

    desk.resume(&["--say", "Mind the sign."]).await.says(3, &["[a2]"]);

    holds(&desk.results()[1], &["Mind zero.", "Mind the sign."]);
}

#[tokio::test]
async fn a_terminal_is_asked_inline_and_keys_typed_ahead_answer_nothing() {
    let hold = Hold::default();
    let desk = Desk::new([mend(), report_done().held(&hold)]).await;
    let mut terminal = Terminal::start(desk.bot.command(&desk.arguments(&[])));
    hold.reached().await;
    terminal.type_line("y");
    hold.release();

    terminal.shows("Approve? [y]es").await;
    terminal.type_line("d");
    terminal.shows("+  echo $((a + b))").await;
    assert!(desk.bot.events("action_answered").await.is_empty());
    terminal.type_line("Y");

    terminal.shows("Done: ").await;
    assert_eq!(desk.branches().len(), 1);
}

#[tokio::test]
async fn setup_runs_again_only_with_approval_and_is_never_published() {
    let settings =
        "test = \"sh test.sh\"\nsetup = \"cp add.sh installed.txt\"\npermissions.allow = [\"cat\", \"echo\"]";
    let again = call("request_setup", serde_json::json!({ "reason": "I changed a manifest." }));
    let script = [mend(), again, run("cat installed.txt"), run("echo >> add.sh"), report_done()];
    let desk = Desk::with(&[SHELL, &[(".crew/config.toml", settings)]].concat(), script).await;

    desk.run(&[]).await.says(3, &["with network access", "I changed a manifest.", "add.sh  +1 −1"]);
    desk.answer("approve", &["--resume"]).await.says(3, &["Ready to create the branch"]);
    desk.answer("approve", &["--resume"]).await.says(0, &["Done"]);

    holds(&desk.results()[2], &["a + b"]);
    assert!(!desk.project.tree(&desk.branches()[0]).contains("installed.txt"));
}

#[tokio::test]
async fn the_branch_equals_the_workspace_whatever_is_in_it() {
    let pointer =
        "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a214614ab2935c943f9e0ff69d22e\nsize 912345678\n";
    let files = [SHELL, &[(".gitattributes", "*.bin filter=lfs -text\n"), ("big.bin", pointer)]].concat();
    let change = "echo soup > 'café menu.txt' && cp add.sh copy.sh && chmod +x copy.sh && ln -s copy.sh new-link";
    let desk = Desk::with(&files, [mend(), run(change), report_done()]).await;
    let expected = Project::new(&files);
    let add_oddities = |project: &Project, files| {
        symlink("add.sh", project.path().join("link")).unwrap();
        fs::create_dir(project.path().join("vendor")).unwrap();
        project.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{},vendor", "ab".repeat(20))]);
        project.commit(files);
    };
    add_oddities(&desk.project, &[]);
    let mended = SHELL[1].1.replace("a - b", "a + b");
    add_oddities(&expected, &[("add.sh", &mended), ("copy.sh", &mended), ("café menu.txt", "soup\n")]);
    fs::set_permissions(expected.path().join("copy.sh"), fs::Permissions::from_mode(0o755)).unwrap();
    symlink("copy.sh", expected.path().join("new-link")).unwrap();
    expected.commit(&[]);

    assert_eq!(desk.fix().await["status"], "done");

    holds(&expected.tree("HEAD"), &["160000 commit", "100755 blob", "120000 blob", "café menu.txt"]);
    assert_eq!(desk.project.tree(&desk.branches()[0]), expected.tree("HEAD"));
}

#[tokio::test]
async fn the_demo_replays_on_a_machine_with_no_model_and_no_sandbox() {
    let mut bot = Bot::new(&Model::start([]).await);
    bot.leave_without_sandboxes();
    fs::write(bot.config_file(), "").unwrap();

    let demo = bot.cli(&["demo", "--json"]).await;

    demo.says(0, &["calls no model", "sandbox none", "✗ Sent back by crew/qa", "✓ review", "✓ secrets", "✓ proof"]);
    assert_eq!(demo.last_json()["cost_micros"], 0);
}

#[tokio::test]
async fn the_demo_never_runs_a_live_model_unsandboxed() {
    let model = Model::start([]).await;
    let mut bot = Bot::new(&model);
    bot.leave_without_sandboxes();

    bot.cli(&["demo"]).await.says(2, &["bubblewrap", "--sandbox none"]);
    assert!(model.requests().is_empty());
}
