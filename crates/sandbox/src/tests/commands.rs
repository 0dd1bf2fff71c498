//! How commands run and end.

use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use super::*;
use crate::workspace::Content;

/// This script starts a plain child, an orphan, and a child in a process group of its own that ignores SIGTERM.
const FAMILY: &str =
    "exec 9>alive; sleep 300 & (sleep 300 &); set -m; (trap '' TERM; sleep 300) & echo >&9; echo begun; wait";

pub(crate) async fn outcomes_are_reported(fixture: Fixture) {
    let sandbox = fixture.start("work", None).await;
    let check = async |command: &str, code, expected: &str| {
        let outcome = exec(&sandbox, command).await;
        assert_eq!((outcome.exit, outcome.output.as_str()), (Exit::Code(code), expected), "{command}");
    };
    check("echo 1; echo 2 >&2; echo 3; exit 1", 1, "1\n2\n3\n").await;
    check("cat; [[ -f README ]] && pwd", 0, &format!("{}\n", sandbox.path())).await;
    check(r#"printf '%s\377' 'a "b" $c é'"#, 0, "a \"b\" $c é\u{fffd}").await;
    check("kill -9 $$", 137, "").await;
    check("sleep 0 & wait", 0, "").await;
    check("exit 137", 137, "").await;

    for command in [format!("echo {}", "x".repeat(200_000)), "echo \0".into()] {
        let mut output = crate::executor::output::OutputBuffer::new(200);
        assert_eq!(sandbox.run(&command, &mut output).await.unwrap(), Exit::Code(126));
        assert!(output.finish().starts_with("Not run"));
    }
}

pub(crate) async fn output_is_clipped(fixture: Fixture) {
    let sandbox = fixture.start("work", None).await;
    let text = output(&sandbox, "echo first; yes | head -c 20000000; echo last").await;
    assert!(text.len() <= 32 * 1024);
    assert!(text.starts_with("first\n") && text.contains("bytes of output cut"));
    let (shown, note) = text.rsplit_once('\n').unwrap();
    assert!(shown.ends_with("y\nlast") && note.starts_with("[Its start and its end"), "{note}");
}

pub(crate) async fn files_last_and_are_shared_with_the_workspace(fixture: Fixture) {
    let sandbox = fixture.start("work", None).await;
    sandbox.workspace().write("new/a", b"1\n".into()).await.unwrap();
    output(&sandbox, "echo 2 >> new/a; echo 3 > ~/b; echo 4 > ${TMPDIR:-/tmp}/c").await;

    assert_eq!(output(&sandbox, "cat ~/b ${TMPDIR:-/tmp}/c; git status --short").await, "3\n4\n?? new/\n");
    assert_eq!(sandbox.workspace().read("new/a").await.unwrap(), Content::File(b"1\n2\n".into()));
}

pub(crate) async fn a_time_out_kills_all_children(mut fixture: Fixture) {
    fixture.limits.command_seconds = 3;
    let sandbox = fixture.start("work", None).await;
    let pulse = Pulse::of(&fixture, &sandbox).await;

    let outcome = exec(&sandbox, FAMILY).await;

    assert_eq!((outcome.exit, outcome.output.as_str()), (Exit::TimedOut, "begun\n"));
    pulse.ended().await;
    assert_eq!(output(&sandbox, "cat README").await, "hello\n");
}

pub(crate) async fn a_dropped_call_kills_all_children(fixture: Fixture) {
    let sandbox = fixture.start("work", None).await;
    let mut pulse = Pulse::of(&fixture, &sandbox).await;
    tokio::select! {
        outcome = exec(&sandbox, FAMILY) => panic!("{outcome:?}"),
        () = pulse.started() => {}
    }
    pulse.ended().await;
    sandbox.stop().await;
}

pub(crate) async fn a_background_child_ends_with_its_command(fixture: Fixture) {
    ends_with_its_command(fixture, "exec 9>alive; sleep 300 & echo >&9").await;
}

pub(crate) async fn a_daemon_dies_too(fixture: Fixture) {
    let daemon = "mkfifo ready; (setsid sh -c 'echo; echo > ready; exec sleep 300' > alive &); cat ready";
    ends_with_its_command(fixture, daemon).await;
}

async fn ends_with_its_command(fixture: Fixture, command: &str) {
    let sandbox = fixture.start("work", None).await;
    let pulse = Pulse::of(&fixture, &sandbox).await;
    tokio::time::timeout(TEST_TIMEOUT, output(&sandbox, command)).await.expect("the call hangs");
    pulse.ended().await;
}

/// The bot is this same test, started again with the folder for its sandboxes in a variable.
pub(crate) async fn commands_die_with_the_bot(mut fixture: Fixture) {
    const SANDBOXES_VARIABLE: &str = "FORGECREW_TEST_DOOMED_SITES";
    if let Some(root) = std::env::var_os(SANDBOXES_VARIABLE) {
        fixture.sandboxes.root = root.into();
        let sandbox = fixture.start("work", None).await;
        fs::remove_dir_all(fixture.dir.path()).unwrap();
        output(&sandbox, "mkfifo alive").await;
        eprintln!("ready");
        exec(&sandbox, "exec 9>alive; (sleep 300 &); echo >&9; sleep 300").await;
        return;
    }
    let mut bot = Command::new(std::env::current_exe().unwrap())
        .args([std::thread::current().name().unwrap(), "--exact", "--include-ignored", "--nocapture"])
        .env(SANDBOXES_VARIABLE, &fixture.sandboxes.root)
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut ready = [0; 5];
    bot.stderr.as_mut().unwrap().read_exact(&mut ready).unwrap();
    assert_eq!(&ready, b"ready");
    let mut pulse = Pulse::at(fixture.workspace("work").join("alive"));
    pulse.started().await;

    bot.kill().unwrap();
    bot.wait().unwrap();

    pulse.ended().await;
    let containers = async || match fixture.environment.image() {
        Some(_) => Some(
            engine::list(&engine::connect().await.unwrap(), std::slice::from_ref(&fixture.sandboxes.root), None)
                .await
                .unwrap()
                .len(),
        ),
        None => None,
    };
    assert!(matches!(containers().await, None | Some(1)));
    fixture.remove().await;
    assert!(matches!(containers().await, None | Some(0)));
}

pub(crate) async fn sandboxes_are_replaced_and_removed(fixture: Fixture) {
    let read_only = "mkdir -p ~/cache/module && touch ~/cache/module/file stale && chmod -R a-w ~/cache";
    output(&fixture.start("work", None).await, read_only).await;
    let sandbox = fixture.start("work", None).await;
    assert_eq!(output(&sandbox, "ls; ls ~").await, "README\nsrc\n");
    assert_eq!(fixture.sandboxes.root.metadata().unwrap().permissions().mode() & 0o777, 0o700);

    sandbox.stop().await;
    assert_eq!(fs::read_dir(&fixture.sandboxes.root).unwrap().count(), 0);

    output(&fixture.start("gate", None).await, read_only).await;
    fixture.remove().await;
    fixture.remove().await;
    assert_eq!(fs::read_dir(&fixture.sandboxes.root).unwrap().count(), 0);
}

#[tokio::test]
async fn sh_serves_where_there_is_no_bash() {
    let mut fixture = Fixture::new(Environment::None);
    fixture.set_variable("PATH", fixture.dir.path().display().to_string());
    assert_eq!(output(&fixture.start("work", None).await, "echo $0").await, "/bin/sh\n");
}

#[tokio::test]
#[ignore = "needs bubblewrap and Chromium"]
async fn slow_a_browser_runs_a_pages_script_and_takes_its_picture() {
    let fixture = Fixture::new(Environment::Bubblewrap);
    let sandbox = fixture.start("work", None).await;
    let command = "echo '<script>document.write(6 * 7)</script>' > page.html; \
                   chromium --headless --no-sandbox --screenshot=page.png page.html >/dev/null 2>&1; head -c 4 page.png | tail -c 3; \
                   chromium --headless --no-sandbox --dump-dom page.html 2>/dev/null | grep -o 42";

    assert_eq!(output(&sandbox, command).await, "PNG42\n");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_command_outlives_the_thread_that_started_it() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let fixture = Fixture::new(Environment::Bubblewrap);
    let sandbox = runtime.block_on(fixture.start("work", None));
    let mut pulse = runtime.block_on(Pulse::of(&fixture, &sandbox));
    let mut call = Box::pin(output(&sandbox, "echo > alive; until [ -e go ]; do sleep 0.05; done; echo done"));

    std::thread::scope(|scope| {
        let start = async {
            tokio::select! {
                text = &mut call => panic!("{text}"),
                () = pulse.started() => {}
            }
        };
        scope.spawn(|| runtime.block_on(start)).join().unwrap();
    });
    fs::write(fixture.workspace("work").join("go"), "").unwrap();

    assert_eq!(runtime.block_on(call), "done\n");
}

pub(crate) async fn a_server_lasts_until_it_is_replaced_or_a_command_times_out(fixture: Fixture) {
    const COUNTER: &str = r#"exec 9>alive; echo >&9; exec python3 -c '
import itertools, socket
server = socket.create_server(("127.0.0.1", 0))
print(server.getsockname()[1], file=open("port", "w"), flush=True)
for count in itertools.count(1):
    with server.accept()[0] as connection:
        connection.send(b"%d" % count)'"#;
    const ASK: &str = "until [ -s port ]; do sleep 0.1; done; cat </dev/tcp/127.0.0.1/$(cat port)";
    let sandbox = fixture.start("work", None).await;
    let run = async |command: &str, seconds, keeps_running| {
        let action = Action::Command { command: command.into(), seconds, keeps_running };
        sandbox.exec(&permit(action), 4096).await.unwrap()
    };

    let first = Pulse::of(&fixture, &sandbox).await;
    assert!(run(COUNTER, None, true).await.output.contains("It keeps running"));
    assert_eq!([output(&sandbox, ASK).await, output(&sandbox, ASK).await], ["1", "2"]);
    let failed = exec(&sandbox, "echo \"it's\" >&2; cat; exit 3").await;
    assert_eq!((failed.exit, failed.output.as_str()), (Exit::Code(3), "it's\n"));

    let crashed = run("echo no; exit 4", None, true).await;
    assert_eq!((crashed.exit, crashed.output.as_str()), (Exit::Code(4), "no\n"));
    first.ended().await;

    let second = Pulse::of(&fixture, &sandbox).await;
    run(COUNTER, None, true).await;
    let late = run("echo begun; sleep 300", Some(3), false).await;
    assert!(late.exit == Exit::TimedOut && late.output.starts_with("begun\n[forgecrew: the server"), "{late:?}");
    second.ended().await;

    let third = Pulse::of(&fixture, &sandbox).await;
    run(COUNTER, None, true).await;
    sandbox.stop_the_server().await.unwrap();
    third.ended().await;
}
