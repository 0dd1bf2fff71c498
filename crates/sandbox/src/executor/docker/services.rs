//! A site's services. They share one loopback with its commands, and that is all the network that they have.

use std::time::Duration;

use bollard::Docker;
use bollard::models::ExecConfig;
use bollard::query_parameters::LogsOptions;
use futures_util::StreamExt;
use futures_util::future::try_join_all;
use tokio::time::{sleep, timeout};

use super::{Live, Recipe, engine};
use crate::SandboxError;
use crate::clip::Clip;
use forgecrew_domain::environment::Service;

const PAUSE: Duration = Duration::from_millis(200);
const LOG_BYTES: usize = 3000;
/// Succeeds if something listens on the port `$0`, in hexadecimal. It needs no program but the shell.
const LISTENS: &str = r#"for table in /proc/net/tcp /proc/net/tcp6; do
  [ ! -r $table ] || while read -r _ address _ state _; do case $address/$state in *:$0/0A) exit 0;; esac; done <$table
done
exit 1"#;

pub struct Services {
    all: Vec<(Service, Live)>,
    holder: Live,
}

impl Services {
    /// Returns when all are ready.
    pub async fn start(docker: &Docker, recipe: &Recipe) -> Result<Self, SandboxError> {
        for service in &recipe.services {
            engine::pull_if_missing(docker, &service.image).await?;
        }
        let holder = Live::start(docker, recipe.holder()).await?;
        let start = async |service: &Service| {
            let live = Live::start(docker, recipe.service(service, &holder.id)).await.map_err(|error| match error {
                error if error.is_transient() => error,
                error => SandboxError::Refused(format!("The service `{}` cannot start. {error}", service.name)),
            })?;
            await_ready(service, &live, &holder).await.map(|()| (service.clone(), live))
        };
        let mut starts = Vec::new();
        for service in &recipe.services {
            starts.push(start(service));
        }
        Ok(Self { all: try_join_all(starts).await?, holder })
    }

    pub fn holder(&self) -> &str {
        &self.holder.id
    }

    /// Names those that have stopped, since a command only sees that nobody answers.
    pub async fn report(&self, output: &mut Clip) {
        for (service, live) in &self.all {
            if !live.is_running().await {
                output.push_line(&format!("[forgecrew: the service `{}` has stopped]", service.name));
            }
        }
    }
}

async fn await_ready(service: &Service, live: &Live, holder: &Live) -> Result<(), SandboxError> {
    let mut lacking = "its check never ended".to_owned();
    let wait = async {
        while live.is_running().await {
            match check(service, live, holder).await {
                Ok(()) => return true,
                Err(why) => lacking = why,
            }
            sleep(PAUSE).await;
        }
        false
    };
    let problem = match timeout(Duration::from_secs(service.ready_seconds), wait).await {
        Ok(true) => return Ok(()),
        Ok(false) => "stopped before it was ready".into(),
        Err(_) => format!("was not ready after {} seconds: {lacking}", service.ready_seconds),
    };
    let (name, log) = (&service.name, log(live).await);
    let log =
        if log.trim().is_empty() { "It printed nothing.".into() } else { format!("It printed:\n\n{}", log.trim_end()) };
    Err(SandboxError::Refused(format!(
        "The service `{name}` {problem}. Check `[services.{name}]` in `.crew/config.toml`. {log}"
    )))
}

async fn check(service: &Service, live: &Live, holder: &Live) -> Result<(), String> {
    if let Some(port) = service.port {
        shell(holder, &[LISTENS, &format!("{port:04X}")])
            .await
            .map_err(|_| format!("nothing listens on port {port}"))?;
    }
    match &service.ready {
        Some(command) => shell(live, &[command]).await.map_err(|why| format!("its `ready` command {why}")),
        None => Ok(()),
    }
}

async fn shell(live: &Live, arguments: &[&str]) -> Result<(), String> {
    let cmd = Some(["/bin/sh", "-c"].iter().chain(arguments).map(ToString::to_string).collect());
    let exec = ExecConfig { cmd, attach_stdout: Some(true), attach_stderr: Some(true), ..Default::default() };
    let mut output = Clip::new(300);
    let (code, complaint) = live.exec(exec, &mut output).await.map_err(|error| format!("cannot be run ({error})"))?;
    output.push(complaint.as_bytes());
    match (code, output.last_line()) {
        (0, _) => Ok(()),
        (code, said) if said.is_empty() => Err(format!("fails with exit code {code}")),
        (code, said) => Err(format!("fails with exit code {code} ({said})")),
    }
}

async fn log(live: &Live) -> String {
    let options = LogsOptions { stdout: true, stderr: true, tail: "30".into(), ..Default::default() };
    let (mut lines, mut log) = (live.docker.logs(&live.id, Some(options)), Clip::new(LOG_BYTES));
    while let Some(Ok(line)) = lines.next().await {
        log.push(line.as_ref());
    }
    log.finish()
}
