//! A repository's house style: its formatter and linter, its names, and signed commits.

use std::fs;
use std::process::Command;

use super::{mend, quick_fix};
use crate::support::bot::Bot;
use crate::support::desk::Desk;
use crate::support::reply::{edit, read, report_done, write};
use crate::support::util::holds;

const FORMAT: &str = "sed -i 's/ *$//' *.sh; touch cache";

fn settings(desk: &Desk, lines: &str) {
    desk.project.commit(&[(".crew/config.toml", &format!("test = 'sh test.sh'\n{lines}"))]);
}

/// Gives the bot a new key to sign with, and returns its public half.
pub(crate) fn give_a_key(bot: &mut Bot) -> String {
    let file = bot.config_file().with_file_name("bot-key");
    assert!(
        Command::new("ssh-keygen")
            .args(["-q", "-t", "ed25519", "-N", "", "-C", "", "-f"])
            .arg(&file)
            .status()
            .unwrap()
            .success()
    );
    bot.configure("commits.ssh_key_file = 'bot-key'");
    fs::read_to_string(file.with_extension("pub")).unwrap().trim().into()
}

#[tokio::test]
async fn only_the_changed_files_are_formatted_and_the_linter_sends_work_back() {
    let sloppy = mend().and(write("new.sh", "TODO=1   \n"));
    let desk =
        Desk::new([sloppy, report_done(), read("new.sh"), edit("new.sh", "TODO=1", "done=1  "), report_done()]).await;
    desk.project.commit(&[("old.sh", "TODO=0   \n")]);
    settings(&desk, &format!("format = {FORMAT:?}\nlint = '! grep -Hn TODO \"$@\"'"));

    desk.run(&["--autopilot"]).await.says(0, &["✓ Formatted new.sh", "✓ lint: "]);

    let (branch, results) = (&desk.branches()[0], desk.results());
    assert_eq!(desk.project.git(&["diff", "--name-only", "trunk", branch]), "add.sh\nnew.sh\n");
    assert_eq!(desk.project.file(branch, "new.sh"), "done=1\n");
    holds(&results[1], &["by the gate `lint`", "./new.sh:1:TODO=1", "The formatter has rewritten new.sh"]);
    assert!(!results[2].contains("TODO=1 "), "the developer's copy was not formatted: {}", results[2]);
}

#[tokio::test]
async fn a_formatter_that_fails_is_named_and_stops_nothing() {
    let desk = Desk::new(quick_fix()).await;
    settings(&desk, "format = 'no-such-formatter \"$@\"'");
    desk.run(&["--autopilot"]).await.says(0, &["The formatter `no-such-formatter \"$@\"` failed", "not found"]);
}

#[tokio::test]
async fn what_a_killed_formatter_wrote_is_dropped() {
    let desk = Desk::new(quick_fix()).await;
    settings(&desk, "format = 'echo half > add.sh; kill -9 $$'");
    desk.run(&["--autopilot"]).await.says(0, &["failed, so the change may not be formatted"]);
    assert_ne!(desk.project.file(&desk.branches()[0], "add.sh"), "half\n");
}

#[tokio::test]
async fn hooks_that_nobody_asked_for_give_way_to_the_rules() {
    let desk = Desk::new(quick_fix()).await;
    desk.project.commit(&[(".pre-commit-config.yaml", "repos: []\n")]);
    settings(&desk, "[permissions]\ndeny = ['rm']");
    assert_eq!(desk.fix().await["status"], "done");
    assert!(desk.bot.events("formatted").await.is_empty());
}

#[tokio::test]
async fn package_scripts_are_found_and_a_linter_that_nobody_asked_for_only_warns() {
    use std::os::unix::fs::PermissionsExt;

    let mut desk = Desk::new([mend().and(write("new.sh", "x=1  \n")), report_done()]).await;
    let bin = tempfile::tempdir().unwrap();
    fs::write(bin.path().join("npm"), format!("#!/bin/sh\n[ $3 = format ] || exit 1\n{FORMAT}")).unwrap();
    fs::set_permissions(bin.path().join("npm"), fs::Permissions::from_mode(0o755)).unwrap();
    desk.bot.env("PATH", &format!("{}:/usr/bin:/bin", bin.path().display()));
    desk.project.commit(&[("package.json", r#"{ "scripts": { "format": "prettier -w .", "lint": "eslint ." } }"#)]);
    desk.run(&["--autopilot"]).await.says(0, &["✓ Formatted new.sh", "! lint: `npm run --silent lint` failed"]);

    settings(&desk, "format = false\nlint = false");
    let output = desk.run(&["--autopilot"]).await;
    assert!(output.code == Some(0) && !output.stderr.contains("Formatted") && !output.stderr.contains("lint"));
}

#[tokio::test]
#[ignore = "needs ssh-keygen"]
async fn git_verifies_the_signature_and_a_bad_key_costs_no_model_call() {
    let mut desk = Desk::new(quick_fix()).await;
    let (public, key) = (give_a_key(&mut desk.bot), desk.bot.config_file().with_file_name("bot-key"));
    desk.bot.configure("commits.email = 'bot@example.test'");
    fs::write(&key, format!("\u{feff}{}", fs::read_to_string(&key).unwrap().replace('\n', "\r\n"))).unwrap();
    fs::write(key.with_extension("signers"), format!("bot@example.test {public}\n")).unwrap();

    assert_eq!(desk.fix().await["status"], "done");

    let signers = format!("gpg.ssh.allowedSignersFile={}", key.with_extension("signers").display());
    let signed = desk.project.git(&["-c", &signers, "log", "-1", "--format=%G? %GS %ce", &desk.branches()[0]]);
    assert_eq!(signed.trim(), "G bot@example.test bot@example.test");

    let calls = desk.model.requests().len();
    desk.bot.configure("commits.ssh_key_file = 'bot-key.pub'");
    holds(&desk.run(&[]).await.stderr, &["`ssh_key_file` under `[commits]` holds a public key"]);
    assert_eq!(desk.model.requests().len(), calls);
}
