//! forgecrew and its peers as processes, each with a home of its own and nothing of our environment.

use std::fs;
use std::path::PathBuf;
use std::process::Stdio;

use sqlx::Connection;
use tempfile::TempDir;
use tokio::process::{Child, Command};

use crate::forge::{Forge, SECRET};
use crate::until;

/// On the disk of the build, since the usual temporary folder may be in memory.
pub(crate) struct Home(pub TempDir);

pub(crate) struct Server {
    pub port: u16,
    child: Child,
}

impl Home {
    pub(crate) fn new(model: &str, settings: &str) -> Self {
        let home = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let provider = format!("[providers.m]\nkind = 'openai'\nbase_url = '{model}'");
        let prices = "models.m = { input_usd_per_mtok = 0.001, output_usd_per_mtok = 0.001, context_tokens = 1000000 }";
        fs::write(home.path().join("settings.toml"), format!("{settings}\n{provider}\n{prices}")).unwrap();
        Self(home)
    }

    pub(crate) fn serving(model: &str, forge: &Forge, workers: usize) -> Self {
        let url = &forge.url;
        let forge = format!(
            "forges.work = {{ kind = 'gitea', url = '{url}', token_env = 'TOKEN', webhook_secret_env = 'SECRET' }}"
        );
        Self::new(model, &format!("workers = {workers}\nlimits.iterations = 500\nsandbox.kind = 'bubblewrap'\n{forge}"))
    }

    pub(crate) fn command(&self, program: impl Into<PathBuf>) -> Command {
        let (mut command, home) = (Command::new(program.into()), self.0.path());
        command.env_clear().env("PATH", "/usr/bin:/bin").env("HOME", home).current_dir(home).kill_on_drop(true);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(fs::File::create(home.join("log")).unwrap());
        command
    }

    pub(crate) fn forgecrew(&self) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_forgecrew"));
        command
            .args(["--config", "settings.toml", "--data-dir", "data"])
            .env("TOKEN", "made-up-token")
            .env("SECRET", SECRET);
        command
    }

    pub(crate) fn peer(&self, name: &str, program: &str) -> Command {
        let peers = PathBuf::from(std::env::var("FORGECREW_PEERS").expect("run .ci/peers"));
        let mut command = self.command(peers.join(name).join("bin").join(program));
        command.env("LITELLM_LOCAL_MODEL_COST_MAP", "True");
        command
    }

    pub(crate) fn log(&self) -> String {
        fs::read_to_string(self.0.path().join("log")).unwrap()
    }

    pub(crate) async fn serve(&self) -> Server {
        self.start(|port| {
            let mut command = self.forgecrew();
            command.args(["serve", "--listen", &format!("127.0.0.1:{port}")]);
            command
        })
        .await
    }

    /// Returns once it listens.
    pub(crate) async fn start(&self, command: impl FnOnce(u16) -> Command) -> Server {
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut child = command(port).spawn().unwrap();
        until(async || {
            assert!(child.try_wait().unwrap().is_none(), "{}", self.log());
            tokio::net::TcpStream::connect(("127.0.0.1", port)).await.is_ok()
        })
        .await;
        Server { port, child }
    }

    /// The number that the last statement gives.
    pub(crate) async fn sql(&self, statements: &'static str) -> i64 {
        let url = format!("sqlite://{}", self.0.path().join("data/forgecrew.db").display());
        let mut database = sqlx::SqliteConnection::connect(&url).await.unwrap();
        sqlx::query_scalar(statements).fetch_all(&mut database).await.unwrap().pop().unwrap()
    }
}

impl Server {
    /// `VmRSS` for now, or `VmHWM` for the peak.
    pub(crate) fn mib(&self, measure: &str) -> f64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id().unwrap())).unwrap();
        let line = status.lines().find(|line| line.starts_with(measure)).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() / 1024.0
    }

    /// Its own, so far.
    pub(crate) fn cpu_millis(&self) -> f64 {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.child.id().unwrap())).unwrap();
        10.0 * stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>()
    }

    pub(crate) async fn kill(mut self) {
        self.child.kill().await.unwrap();
    }
}
