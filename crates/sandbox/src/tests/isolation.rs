//! What commands cannot see or do.

use std::os::unix::fs::{PermissionsExt, symlink};

use super::*;
use forgecrew_domain::environment::Resources;

pub(crate) async fn the_bots_variables_are_hidden(mut fixture: Fixture) {
    fixture.set_variable("MODEL_KEY", "hidden-1");
    fixture.set_variable("HTTPS_PROXY", format!("http://me:{}@127.0.0.1:9", "hidden-2"));
    fixture.set_variable("PIP_INDEX_URL", "http://127.0.0.1:9/simple");

    let in_setup = fixture.set_up(&fixture.setup(&["env"])).await.output.to_string();
    let in_command = output(&fixture.start("work", None).await, "env").await;

    assert!(in_setup.contains("PIP_INDEX_URL=") && !in_setup.contains("hidden-"), "{in_setup}");
    let value_in_setup = |name: &str| in_setup.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('='));
    assert_eq!(value_in_setup("YARN_HTTPS_PROXY"), value_in_setup("HTTPS_PROXY"));
    assert!(!in_command.contains("PIP_INDEX_URL=") && !in_command.contains("hidden-"), "{in_command}");
    // What this process really inherited, as opposed to the variables above.
    let ours = fixture.sandboxes.host.variables("/".as_ref());
    let set_by_shells = ["_", "HOSTNAME", "OLDPWD", "PWD", "SHLVL", "TMPDIR"];
    for name in std::env::vars_os().filter_map(|(name, _)| name.into_string().ok()) {
        let inherited = in_command.lines().any(|line| line.starts_with(&format!("{name}=")));
        assert!(!inherited || ours.contains_key(&name) || set_by_shells.contains(&name.as_str()), "{name}");
    }
}

pub(crate) async fn other_files_are_hidden(fixture: Fixture) {
    let work = fixture.start("work", None).await;
    let gate = fixture.start("gate", None).await;
    output(&gate, "touch mine ~/mine /tmp/mine").await;
    let data = fixture.dir.path().join("data");
    let origin = fixture.dir.path().join("origin");

    let paths =
        format!("mine ~/mine /tmp/mine ../../*-gate '{}' '{}' /run/docker.sock", data.display(), origin.display());
    assert_eq!(output(&work, &format!("for it in {paths}; do [ ! -e \"$it\" ] || echo $it; done")).await, "");
    assert!(!exec(&work, "test -r /etc/shadow").await.succeeded());
}

pub(crate) async fn commands_have_no_privileges(fixture: Fixture) {
    let sandbox = fixture.start("work", None).await;
    let status = output(&sandbox, "grep -E '^(CapEff|CapPrm|NoNewPrivs)' /proc/self/status | cut -f2").await;
    assert_eq!(status, "0000000000000000\n0000000000000000\n1\n");
    assert_eq!(
        output(&sandbox, "[ $UID != 0 ] && for it in / /usr/bin /etc; do [ ! -w $it ] || echo $it; done").await,
        ""
    );
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn bubblewrap_shows_toolchains_and_nothing_else_of_home() {
    let mut fixture = Fixture::new(Environment::Bubblewrap);
    let home = fixture.dir.path().to_owned();
    let shown = [".cargo/bin/tool", ".nvm/v1/bin/node", ".nvm/v1/lib/node_modules/npm.js", ".rustup/settings.toml"];
    let hidden =
        [".cargo/credentials.toml", ".netrc", ".nvm/v1/.npmrc", ".nvm/v1/etc/npmrc", ".ssh/key", ".nvm/v1/data/db"];
    for file in shown.iter().chain(&hidden).chain(&[".cargo/bin/.git/config"]).map(|name| home.join(name)) {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, "echo ran\n").unwrap();
        fs::set_permissions(file, fs::Permissions::from_mode(0o755)).unwrap();
    }
    symlink("v1", home.join(".nvm/current")).unwrap();
    fixture.sandboxes.root = home.join(".nvm/v1/data/sites");
    let home = home.display();
    fixture.sandboxes.host.0.clear();
    fixture.set_variable("HOME", &home);
    fixture.set_variable("PATH", format!("{home}/.cargo/bin:{home}/.nvm/current/bin:{home}:/:.:{}", bwrap_path()));
    let sandbox = fixture.start("work", None).await;

    assert_eq!(output(&sandbox, "tool; node").await, "ran\nran\n");
    let seen = output(&sandbox, &format!("cd '{home}'; find . -type f -size +0 | cut -c3- | sort")).await;
    assert_eq!(seen.lines().collect::<Vec<_>>(), shown);
    assert!(!exec(&sandbox, &format!("touch '{home}/.cargo/bin/tool'")).await.succeeded());
    sandbox.stop().await;

    fixture.set_variable("HOME", "/nonexistent");
    assert_eq!(output(&fixture.start("work", None).await, "sh $RUSTUP_HOME/settings.toml").await, "ran\n");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn bubblewrap_shows_what_programs_need_and_not_the_project_above_them() {
    let mut fixture = Fixture::new(Environment::Bubblewrap);
    let home = fixture.dir.path().join("home");
    let shown = [
        "app/bin/python3",
        "app/lib/python3.12/site.py",
        "app/pyvenv.cfg",
        "client/bin/node",
        "pipx/venvs/poetry/bin/poetry",
        "pipx/venvs/poetry/bin/python3",
        "pipx/venvs/poetry/lib/python3.12/poetry.py",
        "pipx/venvs/poetry/pyvenv.cfg",
        "pnpm/node_modules/.bin/pnpm",
        "pnpm/node_modules/pnpm/pnpm.cjs",
        "toolchain/bin/rustc",
    ];
    let hidden = ["app/lib/secrets.py", "app/.env.local", "client/lib/app.rb", "client/dump.sql", "pnpm/.npmrc"];
    for file in shown.iter().chain(&hidden).map(|name| home.join(name)) {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, "echo ran\n").unwrap();
        fs::set_permissions(file, fs::Permissions::from_mode(0o755)).unwrap();
    }
    for (link, target) in [("links/poetry", "pipx/venvs/poetry/bin/poetry"), (".rustup/toolchains/own", "toolchain")] {
        fs::create_dir_all(home.join(link).parent().unwrap()).unwrap();
        symlink(home.join(target), home.join(link)).unwrap();
    }
    let home = home.display();
    let folders = ["app/bin", "client/bin", "links", "pnpm/node_modules/.bin"].map(|name| format!("{home}/{name}"));
    fixture.sandboxes.host.0.clear();
    fixture.set_variable("HOME", &home);
    fixture.set_variable("PATH", format!("{}:{}", folders.join(":"), bwrap_path()));
    let sandbox = fixture.start("work", None).await;

    assert_eq!(output(&sandbox, "poetry; $RUSTUP_HOME/toolchains/own/bin/rustc").await, "ran\nran\n");
    let seen = output(&sandbox, &format!("cd '{home}'; find . -type f -size +0 | cut -c3- | LC_ALL=C sort")).await;
    assert_eq!(seen.lines().collect::<Vec<_>>(), shown);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn bubblewrap_ends_a_command_that_is_over_a_limit() {
    let mut fixture = Fixture::new(Environment::Bubblewrap);
    fixture.confinement.resources = Resources { memory_mib: 64, processes: 32, ..Resources::default() };
    let sandbox = fixture.start("work", None).await;
    let cases = [
        ("python3 -c 'import time; held = b\"x\" * 200_000_000; time.sleep(20)'", Exit::OutOfMemory),
        ("head -c 200M /dev/zero > /dev/shm/file; sleep 20", Exit::OutOfMemory),
        ("for _ in $(seq 40); do (setsid sleep 20 &); done; sleep 20", Exit::TooManyProcesses),
        // Pages that processes share count once.
        (
            "python3 -c 'import os, time; held = b\"x\" * 30_000_000; os.fork(); os.fork(); time.sleep(1)'",
            Exit::Code(0),
        ),
    ];
    for (command, expected) in cases {
        assert_eq!(exec(&sandbox, command).await.exit, expected, "{command}");
    }
}

fn bwrap_path() -> String {
    let bwrap = Host::current().find("bwrap").expect("bwrap is on PATH");
    format!("{}:/usr/bin:/bin", bwrap.parent().unwrap().display())
}

pub(crate) async fn memory_and_processes_are_limited(mut fixture: Fixture) {
    fixture.confinement.resources = Resources { memory_mib: 64, processes: 32, ..Resources::default() };
    let sandbox = fixture.start("work", None).await;
    let greedy = "python3 -c 'b\"x\" * 200_000_000'";
    let many = "python3 -c 'import subprocess as s; [s.Popen([\"sleep\", \"20\"]) for _ in range(40)]'";
    let cases = [
        (greedy, Exit::OutOfMemory),
        ("kill -9 $$", Exit::Code(137)),
        (many, Exit::TooManyProcesses),
        ("false", Exit::Code(1)),
        (&format!("{greedy}; true"), Exit::Code(0)),
        ("false", Exit::Code(1)),
        ("kill -9 -1; kill -9 $PPID 1", Exit::Code(137)),
        ("[ $(ls -d /proc/[0-9]* | wc -l) -lt 9 ]", Exit::Code(0)),
    ];
    for (command, expected) in cases {
        assert_eq!(exec(&sandbox, command).await.exit, expected, "{command}");
    }
}
