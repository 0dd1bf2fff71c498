//! The real binary, with a folder, a configuration and an environment of its own.

use std::fs::{self, File};
use std::io::{Seek, Write};
use std::path::PathBuf;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use sqlx::{AssertSqlSafe, Connection, PgConnection, SqliteConnection};
use tempfile::TempDir;
use tokio::process::{Child, Command};
use toml::Table;

use super::model::Model;
use super::util::{PATIENCE, free_port, holds, http, required, unique, until};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Database {
    Sqlite,
    /// A new database on the server of `FORGECREW_TEST_POSTGRES`.
    Postgres,
}

pub(crate) struct Bot {
    server: Option<Child>,
    home: TempDir,
    config: Table,
    env: Vec<(String, String)>,
    port: u16,
}

impl Bot {
    /// Uses SQLite, and `model` at $3 for a million tokens in and $15 for a million out.
    pub(crate) fn new(model: &Model) -> Self {
        let port = free_port();
        let mut bot = Self { server: None, home: TempDir::new().unwrap(), config: Table::new(), env: Vec::new(), port };
        bot.env("MODEL_KEY", &format!("made-up-{}", unique()));
        bot.configure(&format!(
            r#"
            model = "scripted/coder"
            [providers.scripted]
            kind = "openai"
            base_url = "{}"
            api_key_env = "MODEL_KEY"
            [providers.scripted.models.coder]
            input_usd_per_mtok = 3.0
            output_usd_per_mtok = 15.0
            context_tokens = 128000
            max_output_tokens = 4096
            "#,
            model.base_url
        ));
        bot
    }

    /// Another with the same settings and secrets, and a data folder of its own.
    pub(crate) fn twin(&self) -> Self {
        let (home, config, env) = (TempDir::new().unwrap(), self.config.clone(), self.env.clone());
        let mut twin = Self { server: None, home, config, env, port: free_port() };
        twin.configure("");
        twin
    }

    /// A statement on its database.
    pub(crate) async fn sql(&self, statement: &'static str) {
        if let Some(url) = self.config.get("database") {
            let mut connection = PgConnection::connect(url.as_str().unwrap()).await.unwrap();
            sqlx::raw_sql(statement).execute(&mut connection).await.unwrap();
        } else {
            let url = format!("sqlite://{}", self.data_dir().join("forgecrew.db").display());
            sqlx::raw_sql(statement).execute(&mut SqliteConnection::connect(&url).await.unwrap()).await.unwrap();
        }
    }

    pub(crate) fn signal(&self, which: Signal) {
        signal(self.server.as_ref().expect("`serve` is not running"), which);
    }

    /// Merges these lines into `forgecrew.toml`.
    pub(crate) fn configure(&mut self, lines: &str) {
        merge(&mut self.config, lines.parse().unwrap());
        fs::write(self.config_file(), self.config.to_string()).unwrap();
    }

    /// One more model of the provider `scripted`, at $1 for a million tokens in and out.
    pub(crate) fn add_model(&mut self, name: &str) {
        self.configure(&format!(
            "providers.scripted.models.{name} = {{ input_usd_per_mtok = 1, output_usd_per_mtok = 1 }}"
        ));
    }

    pub(crate) fn env(&mut self, name: &str, value: &str) {
        self.env.push((name.into(), value.into()));
    }

    /// From now on it finds a shell, and neither bubblewrap nor a Docker engine.
    pub(crate) fn leave_without_sandboxes(&mut self) {
        let bin = self.home.path().join("bin");
        fs::create_dir(&bin).unwrap();
        std::os::unix::fs::symlink("/bin/sh", bin.join("sh")).unwrap();
        self.env("PATH", bin.to_str().unwrap());
        self.env("DOCKER_HOST", &format!("unix://{}/no-engine.sock", bin.display()));
    }

    pub(crate) async fn use_database(&mut self, database: Database) {
        let Database::Postgres = database else {
            self.config.remove("database");
            return self.configure("");
        };
        let (server, name) = (required("FORGECREW_TEST_POSTGRES"), format!("scenario_{}", unique()));
        let mut connection = PgConnection::connect(&server).await.unwrap();
        sqlx::raw_sql(AssertSqlSafe(format!("CREATE DATABASE {name}"))).execute(&mut connection).await.unwrap();
        let mut url = reqwest::Url::parse(&server).unwrap();
        url.set_path(&name);
        self.configure(&format!("database = \"{url}\""));
    }

    pub(crate) fn config_file(&self) -> PathBuf {
        self.home.path().join("forgecrew.toml")
    }

    pub(crate) fn data_dir(&self) -> PathBuf {
        self.home.path().join("data")
    }

    /// Where `serve` listens, whenever it runs.
    pub(crate) fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub(crate) fn webhook_url(&self) -> String {
        format!("{}/webhooks/work", self.url())
    }

    /// `forgecrew ARGUMENTS`, with no terminal. The process is killed if it is dropped.
    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_forgecrew"));
        command.current_dir(self.home.path()).stdin(Stdio::null()).kill_on_drop(true);
        command.env_clear().env("PATH", required("PATH")).env("HOME", self.home.path()).envs(self.env.clone());
        command.arg("--config").arg(self.config_file()).arg("--data-dir").arg(self.data_dir()).args(arguments);
        command
    }

    /// Runs `forgecrew ARGUMENTS` to its end.
    pub(crate) async fn cli(&self, arguments: &[&str]) -> Output {
        self.cli_with(arguments, "").await
    }

    /// The same, with this on its standard input.
    pub(crate) async fn cli_with(&self, arguments: &[&str], input: &str) -> Output {
        let mut command = self.command(arguments);
        if !input.is_empty() {
            let mut file = tempfile::tempfile().unwrap();
            file.write_all(input.as_bytes()).and_then(|()| file.rewind()).unwrap();
            command.stdin(file);
        }
        let is_slow = std::thread::current().name().is_some_and(|test| test.contains("slow_"));
        let output = tokio::time::timeout(if is_slow { 10 * PATIENCE } else { PATIENCE }, command.output()).await;
        let output = output.unwrap_or_else(|_| panic!("forgecrew {arguments:?} did not end")).unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        // The test runner shows this if the test fails.
        println!("$ forgecrew {}\n{stdout}{stderr}[{}]", arguments.join(" "), output.status);
        Output { code: output.status.code(), stdout, stderr }
    }

    pub(crate) async fn runs(&self) -> Vec<Value> {
        self.quietly(&["runs", "--json"]).await
    }

    /// The newest run's.
    pub(crate) async fn run_id(&self) -> String {
        self.runs().await.last().expect("there is no run")["run"].as_str().unwrap().into()
    }

    /// The newest run's events of one type, or of all for `""`.
    pub(crate) async fn events(&self, kind: &str) -> Vec<Value> {
        let Some(run) = self.runs().await.pop() else { return Vec::new() };
        let mut events = self.log_of(&run).await;
        events.retain(|event| kind.is_empty() || event["type"] == kind);
        events
    }

    /// For a line of `runs`.
    pub(crate) async fn log_of(&self, run: &Value) -> Vec<Value> {
        self.quietly(&["log", run["run"].as_str().unwrap(), "--json"]).await
    }

    async fn quietly(&self, arguments: &[&str]) -> Vec<Value> {
        let output = self.command(arguments).output().await.unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap).collect()
    }

    pub(crate) fn variable(&self, name: &str) -> &str {
        &self.env.iter().rfind(|(known, _)| known == name).unwrap().1
    }

    /// Whether any file of the data folder holds these bytes.
    pub(crate) fn has_stored(&self, text: &str) -> bool {
        let mut grep = std::process::Command::new("grep");
        grep.args(["-rqF", "--", text]).arg(self.data_dir()).status().unwrap().success()
    }

    /// Removes all that is said to be a cache.
    pub(crate) async fn lose_caches(&self) {
        for folder in ["mirrors", "sites"].map(|name| self.data_dir().join(name)) {
            // A dying sandbox may still be writing there.
            until("the caches to be gone", async || match fs::remove_dir_all(&folder) {
                Err(error) if folder.exists() => Err(error.to_string()),
                _ => Ok(()),
            })
            .await;
        }
    }

    /// Starts `serve`, and returns once it is ready.
    pub(crate) async fn serve(&mut self) {
        self.launch("readyz").await;
    }

    /// Starts `serve`, and returns once this route answers.
    pub(crate) async fn launch(&mut self, route: &str) {
        assert!(self.server.is_none(), "`serve` is running already");
        let log = File::options().create(true).append(true).open(self.log_file()).unwrap();
        let mut command = self.command(&["serve", "--listen", &format!("127.0.0.1:{}", self.port)]);
        let mut server = command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
        let (http, readyz) = (http(), format!("{}/{route}", self.url()));
        until("`serve` to be ready", async || {
            assert_eq!(server.try_wait().unwrap(), None, "`serve` ended");
            http.get(&readyz)
                .send()
                .await
                .and_then(|answer| answer.error_for_status())
                .map_err(|error| error.to_string())
        })
        .await;
        self.server = Some(server);
    }

    /// Ends `serve` with SIGKILL.
    pub(crate) async fn kill(&mut self) {
        self.server.take().expect("`serve` is not running").kill().await.unwrap();
    }

    /// Ends `serve` with SIGTERM, and gives its exit code.
    pub(crate) async fn terminate(&mut self) -> Option<i32> {
        let mut server = self.server.take().expect("`serve` is not running");
        signal(&server, Signal::TERM);
        tokio::time::timeout(PATIENCE, server.wait()).await.expect("`serve` did not end").unwrap().code()
    }

    pub(crate) async fn restart(&mut self) {
        self.kill().await;
        self.serve().await;
    }

    /// All that `serve` has printed, across restarts.
    pub(crate) fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log_file()).unwrap_or_default()).into_owned()
    }

    fn log_file(&self) -> PathBuf {
        self.home.path().join("serve.log")
    }
}

impl Drop for Bot {
    fn drop(&mut self) {
        if std::thread::panicking() && self.log_file().exists() {
            println!("$ forgecrew serve\n{}", self.log());
        }
    }
}

pub(crate) fn signal(child: &Child, signal: Signal) {
    kill_process(Pid::from_raw(child.id().unwrap() as i32).unwrap(), signal).unwrap();
}

fn merge(base: &mut Table, more: Table) {
    for (key, value) in more {
        match (base.get_mut(&key), value) {
            (Some(toml::Value::Table(base)), toml::Value::Table(more)) => merge(base, more),
            (_, value) => drop(base.insert(key, value)),
        }
    }
}

#[derive(Debug)]
pub(crate) struct Output {
    /// `None` if a signal ended the process.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    pub(crate) fn json_lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).expect(line)).collect()
    }

    /// Holds it to this exit code, and to a message with all these words.
    #[track_caller]
    pub(crate) fn says(&self, code: i32, words: &[&str]) {
        assert_eq!(self.code, Some(code));
        holds(&format!("{}{}", self.stdout, self.stderr), words);
    }

    /// The line that `run --json` ends with.
    pub(crate) fn last_json(&self) -> Value {
        let line = self.stdout.lines().last().expect("nothing was printed");
        serde_json::from_str(line).expect(line)
    }
}
