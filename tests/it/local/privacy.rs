//! What must not leak, or be misread: the data folder, pasted tokens, and files in other encodings.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use super::{mend, quick_fix};
use crate::support::desk::Desk;
use crate::support::reply::{read, report_done, write};
use crate::support::util::holds;

fn token() -> String {
    format!("ghp{}", "_Zr8kQ2vXn5TbL0cYw7HsJd3MfA9gUe1PiO6x")
}

#[tokio::test]
async fn a_pasted_token_reaches_no_model_branch_or_other_user() {
    let desk = Desk::new(quick_fix()).await;
    let data = desk.bot.data_dir();
    for folder in [&data, &data.join("mirrors")] {
        fs::create_dir_all(folder).unwrap();
        fs::set_permissions(folder, Permissions::from_mode(0o755)).unwrap();
    }

    let task = format!("{} is refused\n\nLog: Authorization: token {0}", token());
    desk.bot.cli(&["run", &task, "--repo", desk.repo(), "--autopilot"]).await.says(0, &["crew/redacted-is-refused"]);

    assert!(!desk.bot.has_stored(&token()) && !format!("{:?}", desk.model.requests()).contains(&token()));
    for entry in fs::read_dir(data).unwrap().map(Result::unwrap) {
        assert_eq!(entry.metadata().unwrap().permissions().mode() & 0o077, 0, "{:?}", entry.path());
    }
}

#[tokio::test]
async fn redact_reaches_a_waiting_change_and_the_run_goes_on_without_the_secret() {
    let secret = "correct horse battery";
    let desk = Desk::new([write("NOTES.md", &format!("Use {secret}.")), mend(), report_done()]).await;
    desk.run(&[]).await.says(3, &["Ready to create the branch"]);

    desk.bot.cli(&["redact", secret]).await.says(0, &["Erased from the files of 1 run"]);

    assert_eq!(desk.resume(&[]).await.code, Some(3));
    let mirror = fs::read_dir(desk.bot.data_dir().join("mirrors")).unwrap().next().unwrap().unwrap().path();
    let all = ["--git-dir", mirror.to_str().unwrap(), "cat-file", "--batch-all-objects", "--batch"];
    let objects = std::process::Command::new("git").args(all).output().unwrap().stdout;
    let objects = String::from_utf8_lossy(&objects);
    assert!(objects.contains("Use [redacted].") && !objects.contains(secret));
    desk.answer("approve", &["--resume"]).await.says(0, &["Done"]);
    assert_eq!(desk.project.file(&desk.branches()[0], "NOTES.md"), "Use [redacted].");
}

#[tokio::test]
async fn a_file_in_another_encoding_is_read_rightly_or_refused_by_name() {
    let script = [read("wide.txt"), write("menu.ini", "caf\u{fffd} = 4"), mend(), report_done()];
    let desk = Desk::new(script).await;
    let utf16 = |text: &str| Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes));
    let save = |path: &str, bytes: &[u8]| fs::write(desk.project.path().join(path), bytes).unwrap();
    save("AGENTS.md", b"Leave the fa\xe7ade alone.");
    save("menu.ini", b"caf\xe9 = 3");
    save("wide.txt", &utf16("crème"));
    desk.project.commit(&[]);
    desk.run(&["--autopilot"]).await.says(2, &["`AGENTS.md` is not UTF-8 text"]);

    save("AGENTS.md", &utf16("Leave the façade alone.\r\n"));
    desk.project.commit(&[]);
    assert_eq!(desk.fix().await["status"], "done");

    holds(&desk.model.requests()[0].text(), &["Leave the façade alone."]);
    holds(&desk.results().join("\n"), &["1\tcrème", "`menu.ini` was not changed"]);
    assert_eq!(desk.project.git(&["diff", "--name-only", "HEAD", &desk.branches()[0]]), "add.sh\n");
}

#[tokio::test]
async fn settings_that_could_match_nothing_are_named() {
    let cases = [
        (".crew/config.yml", "test: 'true'", "`.crew/config.yml` is read only under the name `.crew/config.toml`"),
        (".crew/config.toml", "gates.secrets.allow = [{ rule = 'privat-key', reason = 'Tests' }]", "private-key"),
    ];
    for (path, content, complaint) in cases {
        let desk = Desk::with(&[(path, content)], []).await;
        desk.run(&["--test", "true"]).await.says(2, &[complaint]);
    }
}
