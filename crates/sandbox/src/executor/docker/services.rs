//! A sandbox's services. They share one loopback with its commands, and that is all the network that they have.

use std::time::Duration;

use bollard::Docker;
use bollard::models::ExecConfig;
use bollard::query_parameters::LogsOptions;
use futures_util::StreamExt;
use futures_util::future::try_join_all;
use tokio::time::{sleep, timeout};

use super::{Recipe, RunningContainer, engine};
use crate::SandboxError;
use crate::executor::output::OutputBuffer;
use forgecrew_domain::environment::Service;

const READY_CHECK_INTERVAL: Duration = Duration::from_millis(200);
const LOG_BYTES: usize = 3000;
/// This script succeeds if something listens on the port `$0`, in hexadecimal. It needs no program but the shell.
const LISTENS_SCRIPT: &str = r#"for table in /proc/net/tcp /proc/net/tcp6; do
  [ ! -r $table ] || while read -r _ address _ state _; do case $address/$state in *:$0/0A) exit 0;; esac; done <$table
done
exit 1"#;

pub(crate) struct Services {
    all: Vec<(Service, RunningContainer)>,
    holder: RunningContainer,
}

impl Services {
    /// Returns when all services are ready.
    pub(crate) async fn start(docker: &Docker, recipe: &Recipe) -> Result<Self, SandboxError> {
        for service in &recipe.services {
            engine::pull_if_missing(docker, &service.image).await?;
        }
        let holder = RunningContainer::start(docker, recipe.holder()).await?;
        let start = async |service: &Service| {
            let container = RunningContainer::start(docker, recipe.service(service, &holder.id)).await.map_err(
                |error| match error {
                    error if error.is_transient() => error,
                    error => SandboxError::Refused(format!("The service `{}` cannot start. {error}", service.name)),
                },
            )?;
            await_ready(service, &container, &holder).await.map(|()| (service.clone(), container))
        };
        let mut starts = Vec::new();
        for service in &recipe.services {
            starts.push(start(service));
        }
        Ok(Self { all: try_join_all(starts).await?, holder })
    }

    pub(crate) fn holder(&self) -> &str {
        &self.holder.id
    }

    /// Podman does not share the names of a holder that has no network.
    /// Root is here an unused id of an ordinary user's.
    pub(super) async fn make_known_to(&self, container: &RunningContainer) -> Result<(), SandboxError> {
        let mut command = ["/bin/sh", "-c", r#"echo 127.0.0.1 "$@" >>/etc/hosts"#, "sh"].map(String::from).to_vec();
        command.extend(self.all.iter().map(|(service, _)| service.name.to_string()));
        let exec =
            ExecConfig { cmd: Some(command), user: Some("0".into()), attach_stdout: Some(true), ..Default::default() };
        container.exec(exec, &mut OutputBuffer::new(LOG_BYTES)).await.map_err(engine::failed("name the services"))?;
        Ok(())
    }

    /// Names the services that have stopped, since a command only sees that nobody answers.
    pub(crate) async fn report(&self, output: &mut OutputBuffer) {
        for (service, container) in &self.all {
            if !container.is_running().await {
                output.push_line(&format!("[forgecrew: the service `{}` has stopped]", service.name));
            }
        }
    }
}

async fn await_ready(
    service: &Service,
    container: &RunningContainer,
    holder: &RunningContainer,
) -> Result<(), SandboxError> {
    let mut last_problem = "its check never ended".to_owned();
    let wait = async {
        while container.is_running().await {
            match check(service, container, holder).await {
                Ok(()) => return true,
                Err(problem) => last_problem = problem,
            }
            sleep(READY_CHECK_INTERVAL).await;
        }
        false
    };
    let problem = match timeout(Duration::from_secs(service.ready_seconds), wait).await {
        Ok(true) => return Ok(()),
        Ok(false) => "stopped before it was ready".into(),
        Err(_) => format!("was not ready after {} seconds: {last_problem}", service.ready_seconds),
    };
    let name = &service.name;
    let log = log(container).await;
    let log =
        if log.trim().is_empty() { "It printed nothing.".into() } else { format!("It printed:\n\n{}", log.trim_end()) };
    Err(SandboxError::Refused(format!(
        "The service `{name}` {problem}. Check `[services.{name}]` in `.crew/config.toml`. {log}"
    )))
}

async fn check(service: &Service, container: &RunningContainer, holder: &RunningContainer) -> Result<(), String> {
    if let Some(port) = service.port {
        shell(holder, &[LISTENS_SCRIPT, &format!("{port:04X}")])
            .await
            .map_err(|_| format!("nothing listens on port {port}"))?;
    }
    match &service.ready {
        Some(command) => shell(container, &[command]).await.map_err(|why| format!("its `ready` command {why}")),
        None => Ok(()),
    }
}

async fn shell(container: &RunningContainer, arguments: &[&str]) -> Result<(), String> {
    let cmd = Some(["/bin/sh", "-c"].iter().chain(arguments).map(ToString::to_string).collect());
    let exec = ExecConfig { cmd, attach_stdout: Some(true), attach_stderr: Some(true), ..Default::default() };
    let mut output = OutputBuffer::new(300);
    let (code, standard_error) =
        container.exec(exec, &mut output).await.map_err(|error| format!("cannot be run ({error})"))?;
    output.push(standard_error.as_bytes());
    if code == 0 {
        return Ok(());
    }
    let last_line = output.last_line();
    if last_line.is_empty() {
        return Err(format!("fails with exit code {code}"));
    }
    Err(format!("fails with exit code {code} ({last_line})"))
}

async fn log(container: &RunningContainer) -> String {
    let options = LogsOptions { stdout: true, stderr: true, tail: "30".into(), ..Default::default() };
    let mut lines = container.docker.logs(&container.id, Some(options));
    let mut log = OutputBuffer::new(LOG_BYTES);
    while let Some(Ok(line)) = lines.next().await {
        log.push(line.as_ref());
    }
    log.finish()
}
