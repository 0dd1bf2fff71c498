//! The broker and runners, as processes beside the bot.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use regex::Regex;
use rustix::process::Signal;
use tempfile::TempDir;
use tokio::net::{TcpStream, UnixListener};
use tokio::process::{Child, Command};

use super::bot::{Bot, signal};
use super::repo::{Repo, Thread};
use super::util::{PATIENCE, free_port, holds, required, until};

pub(crate) const PROGRAM: &str = env!("CARGO_BIN_EXE_forgecrew");

/// A folder of its own, and what was last started there. It is killed if it is dropped.
pub(crate) struct Machine {
    child: Option<Child>,
    /// Not in /tmp, which a sandbox would hide by accident.
    pub home: TempDir,
}

impl Machine {
    pub(crate) fn new() -> Self {
        Self { child: None, home: tempfile::tempdir_in("/var/tmp").unwrap() }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    pub(crate) fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", required("PATH") + ":/usr/sbin").env("HOME", self.home.path());
        command.current_dir(self.home.path()).stdin(Stdio::null()).kill_on_drop(true);
        command
    }

    pub(crate) fn start(&mut self, command: &mut Command) {
        let log = File::create(self.path("log")).unwrap();
        self.child = Some(command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap());
    }

    pub(crate) fn log(&self) -> String {
        fs::read_to_string(self.path("log")).unwrap_or_default()
    }

    /// Waits for the pattern, and gives what matched.
    pub(crate) async fn prints(&self, pattern: &str) -> String {
        let regex = Regex::new(pattern).unwrap();
        until(pattern, async || regex.find(&self.log()).map(|found| found.as_str().into()).ok_or_else(|| self.log()))
            .await
    }

    pub(crate) async fn kill(&mut self) {
        self.child.take().unwrap().kill().await.unwrap();
    }

    pub(crate) async fn terminate(&mut self) {
        signal(self.child.as_ref().unwrap(), Signal::TERM);
        self.ends(0, &[]).await;
    }

    pub(crate) async fn ends(&mut self, code: i32, words: &[&str]) {
        let status = tokio::time::timeout(PATIENCE, self.child.take().unwrap().wait()).await.expect("it did not end");
        assert_eq!(status.unwrap().code(), Some(code));
        holds(&self.log(), words);
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        // An orderly end leaves no container.
        if let Some(child) = self.child.as_mut().filter(|child| child.id().is_some()) {
            signal(child, Signal::TERM);
            let deadline = std::time::Instant::now() + std::time::Duration::from_secs(3);
            while child.try_wait().unwrap().is_none() && std::time::Instant::now() < deadline {
                std::thread::sleep(std::time::Duration::from_millis(20));
            }
        }
        if std::thread::panicking() {
            println!("$ another machine\n{}", self.log());
        }
    }
}

pub(crate) struct Broker {
    pub machine: Machine,
    port: u16,
}

impl Broker {
    pub(crate) fn new() -> Self {
        let broker = Self { machine: Machine::new(), port: free_port() };
        fs::create_dir(broker.mounted()).unwrap();
        broker
    }

    pub(crate) fn mounted(&self) -> PathBuf {
        self.machine.path("mounted")
    }

    /// For the bot's `forgecrew.toml`.
    pub(crate) fn settings(&self) -> String {
        format!(
            "sandbox.kind = 'broker'\nbroker = {{ url = 'http://127.0.0.1:{}', mounted_root = {:?} }}",
            self.port,
            self.mounted()
        )
    }

    pub(crate) async fn start(&mut self, bot: &Bot) {
        let mut command = self.machine.command(PROGRAM);
        command.env("FORGECREW_BROKER_TOKEN", bot.variable("FORGECREW_BROKER_TOKEN"));
        command.args(["broker", "--listen", &format!("127.0.0.1:{}", self.port), "--server", &bot.url()]);
        command.arg("--managed-root").arg(bot.data_dir().join("sites")).arg("--mounted-root").arg(self.mounted());
        self.machine.start(&mut command);
        self.machine.prints("listening").await;
    }
}

/// The states of the containers whose folders lie in `root`.
pub(crate) async fn containers_in(root: &Path) -> Vec<String> {
    let format = r#"--format={{.Label "forgecrew.site"}} {{.State}}"#;
    let listed = Command::new("docker").args(["ps", "--all", format]).output().await.unwrap().stdout;
    let listed = String::from_utf8(listed).unwrap();
    let ours =
        listed.lines().filter_map(|line| line.rsplit_once(' ')).filter(|(site, _)| Path::new(site).starts_with(root));
    ours.map(|(_, state)| state.into()).collect()
}

pub(crate) struct Runner {
    pub machine: Machine,
    options: Vec<String>,
}

impl Runner {
    pub(crate) fn new(repo: &str, options: &[&str]) -> Self {
        let options = options.iter().map(|&option| option.into()).chain([format!("--repo={repo}")]);
        Self { machine: Machine::new(), options: options.collect() }
    }

    pub(crate) fn base(&self) -> PathBuf {
        self.machine.path("base")
    }

    pub(crate) fn start(&mut self, bot: &Bot) {
        let mut command = self.machine.command(PROGRAM);
        self.launch(&mut command, &bot.url());
    }

    /// In a network namespace that nothing can connect into. Its one way out leads to the bot.
    pub(crate) fn start_apart(&mut self, bot: &Bot) {
        const INSIDE: &str =
            r#"ip link set lo up; socat TCP-LISTEN:80,bind=127.0.0.1,fork,nodelay UNIX:wire & exec "$@""#;
        let (wire, address) =
            (UnixListener::bind(self.machine.path("wire")).unwrap(), bot.url().replace("http://", ""));
        tokio::spawn(async move {
            while let Ok((mut inside, _)) = wire.accept().await {
                let mut outside = TcpStream::connect(&address).await.unwrap();
                tokio::spawn(async move { tokio::io::copy_bidirectional(&mut inside, &mut outside).await });
            }
        });
        let mut command = self.machine.command("unshare");
        command.args([
            "--map-root-user",
            "--net",
            "--pid",
            "--kill-child",
            "--mount-proc",
            "sh",
            "-c",
            INSIDE,
            "sh",
            PROGRAM,
        ]);
        self.launch(&mut command, "http://127.0.0.1");
    }

    fn launch(&mut self, command: &mut Command, server: &str) {
        command.args(["runner", "--server", server, "--base"]).arg(self.base()).args(&self.options);
        self.machine.start(command);
    }

    pub(crate) async fn words(&self) -> String {
        self.machine.prints(r"/crew runner pair \S{9}").await
    }

    /// By the maintainer. Gives the bot's reply.
    pub(crate) async fn pair(&self, repo: &Repo, issue: &Thread) -> String {
        let reply = issue.say(&repo.maintainer, &self.words().await).await;
        self.machine.prints("is connected").await;
        reply
    }
}
