//! How commands run and end.

use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use super::*;
use crate::sandbox::workspace::Content;

/// A plain child, an orphan, and a child in a process group of its own that ignores SIGTERM.
const FAMILY: &str =
    "exec 9>alive; sleep 300 & (sleep 300 &); set -m; (trap '' TERM; sleep 300) & echo >&9; echo begun; wait";

pub async fn outcomes_are_reported(bench: Bench) {
    let site = bench.start("work", None).await;
    let check = async |command: &str, code, expected: &str| {
        let outcome = exec(&site, command).await;
        assert_eq!((outcome.exit, outcome.output.as_str()), (Exit::Code(code), expected), "{command}");
    };
    check("echo 1; echo 2 >&2; echo 3; exit 1", 1, "1\n2\n3\n").await;
    check("cat; [[ -f README ]] && pwd", 0, &format!("{}\n", site.path())).await;
    check(r#"printf '%s\377' 'a "b" $c é'"#, 0, "a \"b\" $c é\u{fffd}").await;
    check("kill -9 $$", 137, "").await;
    check("sleep 0 & wait", 0, "").await;
    check("exit 137", 137, "").await;

    for command in [format!("echo {}", "x".repeat(200_000)), "echo \0".into()] {
        let mut output = clip::Clip::new(200);
        assert_eq!(site.run(&command, &mut output).await.unwrap(), Exit::Code(126));
        assert!(output.finish().starts_with("Not run"));
    }
}

pub async fn output_is_clipped(bench: Bench) {
    let site = bench.start("work", None).await;
    let text = output(&site, "echo first; yes | head -c 20000000; echo last").await;
    assert!(text.len() <= 32 * 1024);
    assert!(text.starts_with("first\n") && text.contains("bytes of output cut"));
    let (shown, note) = text.rsplit_once('\n').unwrap();
    assert!(shown.ends_with("y\nlast") && note.starts_with("[Its start and its end"), "{note}");
}

pub async fn files_last_and_are_shared_with_the_workspace(bench: Bench) {
    let site = bench.start("work", None).await;
    site.workspace().write("new/a", b"1\n".into()).await.unwrap();
    output(&site, "echo 2 >> new/a; echo 3 > ~/b; echo 4 > ${TMPDIR:-/tmp}/c").await;

    assert_eq!(output(&site, "cat ~/b ${TMPDIR:-/tmp}/c; git status --short").await, "3\n4\n?? new/\n");
    assert_eq!(site.workspace().read("new/a").await.unwrap(), Content::File(b"1\n2\n".into()));
}

pub async fn a_time_out_kills_all_children(mut bench: Bench) {
    bench.limits.command_seconds = 3;
    let site = bench.start("work", None).await;
    let pulse = Pulse::of(&bench, &site).await;

    let outcome = exec(&site, FAMILY).await;

    assert_eq!((outcome.exit, outcome.output.as_str()), (Exit::TimedOut, "begun\n"));
    pulse.ended().await;
    assert_eq!(output(&site, "cat README").await, "hello\n");
}

pub async fn a_dropped_call_kills_all_children(bench: Bench) {
    let site = bench.start("work", None).await;
    let mut pulse = Pulse::of(&bench, &site).await;
    tokio::select! {
        outcome = exec(&site, FAMILY) => panic!("{outcome:?}"),
        () = pulse.started() => {}
    }
    pulse.ended().await;
    site.stop().await;
}

pub async fn a_background_child_ends_with_its_command(bench: Bench) {
    ends_with_its_command(bench, "exec 9>alive; sleep 300 & echo >&9").await;
}

pub async fn a_daemon_dies_too(bench: Bench) {
    let daemon = "mkfifo ready; (setsid sh -c 'echo; echo > ready; exec sleep 300' > alive &); cat ready";
    ends_with_its_command(bench, daemon).await;
}

async fn ends_with_its_command(bench: Bench, command: &str) {
    let site = bench.start("work", None).await;
    let pulse = Pulse::of(&bench, &site).await;
    tokio::time::timeout(PATIENCE, output(&site, command)).await.expect("the call hangs");
    pulse.ended().await;
}

/// The bot is this same test, started again with the folder for its sites in a variable.
pub async fn commands_die_with_the_bot(mut bench: Bench) {
    const SITES: &str = "FORGECREW_TEST_DOOMED_SITES";
    if let Some(root) = std::env::var_os(SITES) {
        bench.sandboxes.root = root.into();
        let site = bench.start("work", None).await;
        fs::remove_dir_all(bench.dir.path()).unwrap();
        output(&site, "mkfifo alive").await;
        eprintln!("ready");
        exec(&site, "exec 9>alive; (sleep 300 &); echo >&9; sleep 300").await;
        return;
    }
    let mut bot = Command::new(std::env::current_exe().unwrap())
        .args([std::thread::current().name().unwrap(), "--exact", "--include-ignored", "--nocapture"])
        .env(SITES, &bench.sandboxes.root)
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut ready = [0; 5];
    bot.stderr.as_mut().unwrap().read_exact(&mut ready).unwrap();
    assert_eq!(&ready, b"ready");
    let mut pulse = Pulse::at(bench.workspace("work").join("alive"));
    pulse.started().await;

    bot.kill().unwrap();
    bot.wait().unwrap();

    pulse.ended().await;
    let containers = async || match bench.environment.image() {
        Some(_) => Some(
            engine::list(&engine::connect().await.unwrap(), std::slice::from_ref(&bench.sandboxes.root), None)
                .await
                .unwrap()
                .len(),
        ),
        None => None,
    };
    assert!(matches!(containers().await, None | Some(1)));
    bench.remove().await;
    assert!(matches!(containers().await, None | Some(0)));
}

pub async fn sites_are_replaced_and_removed(bench: Bench) {
    let read_only = "mkdir -p ~/cache/module && touch ~/cache/module/file stale && chmod -R a-w ~/cache";
    output(&bench.start("work", None).await, read_only).await;
    let site = bench.start("work", None).await;
    assert_eq!(output(&site, "ls; ls ~").await, "README\nsrc\n");
    assert_eq!(bench.sandboxes.root.metadata().unwrap().permissions().mode() & 0o777, 0o700);

    site.stop().await;
    assert_eq!(fs::read_dir(&bench.sandboxes.root).unwrap().count(), 0);

    output(&bench.start("gate", None).await, read_only).await;
    bench.remove().await;
    bench.remove().await;
    assert_eq!(fs::read_dir(&bench.sandboxes.root).unwrap().count(), 0);
}

#[tokio::test]
async fn sh_serves_where_there_is_no_bash() {
    let mut bench = Bench::new(Environment::None);
    bench.set_variable("PATH", bench.dir.path().display().to_string());
    assert_eq!(output(&bench.start("work", None).await, "echo $0").await, "/bin/sh\n");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_command_outlives_the_thread_that_started_it() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let bench = Bench::new(Environment::Bubblewrap);
    let site = runtime.block_on(bench.start("work", None));
    let mut pulse = runtime.block_on(Pulse::of(&bench, &site));
    let mut call = Box::pin(output(&site, "echo > alive; until [ -e go ]; do sleep 0.05; done; echo done"));

    std::thread::scope(|scope| {
        let start = async {
            tokio::select! {
                text = &mut call => panic!("{text}"),
                () = pulse.started() => {}
            }
        };
        scope.spawn(|| runtime.block_on(start)).join().unwrap();
    });
    fs::write(bench.workspace("work").join("go"), "").unwrap();

    assert_eq!(runtime.block_on(call), "done\n");
}
