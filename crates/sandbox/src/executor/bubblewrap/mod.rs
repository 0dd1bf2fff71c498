//! The bubblewrap sandbox: each command gets new namespaces and a read-only view of this machine's
//! toolchains.

mod cgroup;
mod limits;
mod namespaces;
mod programs;
mod view;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use async_trait::async_trait;
use tempfile::NamedTempFile;
use tokio::process::Command;

use self::cgroup::Cgroup;
use self::limits::LimitWatch;
use self::view::Mount;
use super::disk::DiskWatch;
use super::output::OutputBuffer;
use super::{Executor, process};
use crate::SandboxError;
use crate::environment::provide::PRELUDE;
use crate::host::{Host, Variables};
use crate::layout::{HOME, PROVIDED, SandboxLayout};
use forgecrew_domain::action::Exit;
use forgecrew_domain::environment::{Resources, WORKSPACE};
use forgecrew_plumbing::blocking;

/// Inside, the user is never root, or `tar` and `npm` would try to give files away and fail.
const ISOLATION_OPTIONS: &str = "--unshare-all --unshare-user --uid 1000 --gid 1000 --hostname sandbox --cap-drop ALL \
                         --new-session --die-with-parent --json-status-fd 3 --proc /proc --dev /dev";

/// `--die-with-parent` follows the thread that spawned bwrap, and a pool's threads come and go, so
/// the parent is a shell. It also opens the status file, given as `$0`, and enters the cgroup, given as `$1`.
/// Should the machine run out of memory between two checks of a command, the kernel is to kill that, not the bot.
const PARENT_SCRIPT: &str =
    r#"{ echo 1000 >/proc/self/oom_score_adj; echo 0 >"$1"; } 2>/dev/null; shift; "$@" 3>"$0"; exit"#;

pub(crate) struct Bubblewrap {
    /// The command line from `bwrap` up to the shell's `-c`.
    arguments: Vec<OsString>,
    variables: Variables,
    folder: PathBuf,
    resources: Resources,
}

impl Bubblewrap {
    /// `data` is the bot's data folder, which stays hidden wherever it lies. This blocks.
    pub(crate) fn new(
        host: &Host,
        layout: &SandboxLayout,
        data: &Path,
        resources: Resources,
    ) -> Result<Self, SandboxError> {
        let bwrap = host.find("bwrap").ok_or_else(|| SandboxError::Unavailable {
            problem: "bubblewrap is not installed: there is no `bwrap` on PATH".into(),
            remedy: "On Linux, install the `bubblewrap` package.",
        })?;
        let provide = |name: &str, content: &str| {
            let file = layout.etc().join(name);
            fs::write(&file, content).map_err(SandboxError::files("write", &file))?;
            Ok::<_, SandboxError>(file)
        };

        let mut arguments = vec![bwrap.into_os_string()];
        arguments.extend(ISOLATION_OPTIONS.split(' ').map(OsString::from));
        let mut add = |option: &str, paths: &[&Path]| {
            arguments.push(option.into());
            arguments.extend(paths.iter().map(OsString::from));
        };

        let empty = provide("empty", "")?;
        let mut covers = Vec::new();
        for (path, mount) in view::plan(host, data) {
            match mount {
                Mount::Show => add("--ro-bind-try", &[&path, &path]),
                Mount::Link(target) => add("--symlink", &[&target, &path]),
                Mount::Hide if path.is_dir() => {
                    add("--tmpfs", &[&path]);
                    covers.push(path);
                }
                Mount::Hide => add("--ro-bind", &[&empty, &path]),
            }
        }
        // The covers are read-only, since what was written to them would take memory that nothing counts.
        for cover in &covers {
            add("--remount-ro", &[cover]);
        }
        let passwd = format!("crew:x:1000:1000::{HOME}:/bin/sh\n");
        let hosts = "127.0.0.1 localhost sandbox\n::1 localhost\n";
        for (name, content) in [("passwd", passwd.as_str()), ("group", "crew:x:1000:\n"), ("hosts", hosts)] {
            add("--ro-bind", &[&provide(name, content)?, &Path::new("/etc").join(name)]);
        }
        for (folder, inside) in layout.mounts() {
            add("--bind", &[&folder, inside.as_ref()]);
        }
        add("--ro-bind", &[&layout.etc(), PROVIDED.as_ref()]);
        add("--remount-ro", &["/".as_ref()]);
        add("--chdir", &[WORKSPACE.as_ref()]);
        add("--", &[]);
        if layout.etc().join("variables").exists() {
            arguments.extend(["/bin/sh", "-c", &format!("{PRELUDE}\nexec \"$@\""), "sh"].map(OsString::from));
        }
        arguments.extend([host.shell().into(), "-c".into()]);

        Ok(Self { arguments, variables: host.variables(HOME.as_ref()), folder: layout.0.clone(), resources })
    }
}

#[async_trait]
impl Executor for Bubblewrap {
    fn path(&self) -> &str {
        WORKSPACE
    }

    async fn run(&self, command: &str, limit: Duration, output: &mut OutputBuffer) -> Result<Exit, SandboxError> {
        let folder = self.folder.clone();
        let status =
            blocking(move || NamedTempFile::new_in(&folder).map_err(SandboxError::files("write in", &folder))).await?;
        let resources = self.resources;
        let cgroup = blocking(move || Cgroup::for_a_command(resources)).await;
        let mut parent = Command::new("/bin/sh");
        parent.args(["-c", PARENT_SCRIPT]).arg(status.path());
        parent.arg(cgroup.as_ref().map_or("/dev/null".into(), Cgroup::procs_file));
        parent.args(&self.arguments).args(["--", command]);
        // `--clearenv` would not do, since bwrap's own environment can be read from inside, as that of process 1.
        parent.current_dir("/").env_clear().envs(&self.variables);
        let watch = LimitWatch { resources, disk: DiskWatch::new(&self.folder), status_file: status.path().into() };
        let mut exit = tokio::select! {
            exit = process::run(parent, limit, output) => exit.map_err(SandboxError::Process)?,
            exit = watch.until_a_limit_is_passed() => exit,
        };
        if matches!(exit, Exit::Code(code) if code != 0) {
            exit = cgroup.as_ref().and_then(Cgroup::passed_limit).unwrap_or(exit);
        }
        let exit = watch.disk.conclude(exit, output).await;

        // bwrap exits with 1 when it fails itself, but then reports no exit code of the command's.
        if exit == Exit::Code(1) && !fs::read_to_string(&status).is_ok_and(|status| status.contains("exit-code")) {
            return Err(SandboxError::Unavailable {
                problem: format!("bubblewrap could not make a sandbox ({})", output.last_line()),
                remedy: namespaces::remedy(Path::new("/")),
            });
        }
        Ok(exit)
    }
}
