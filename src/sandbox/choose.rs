//! Picks the sandbox for a run by trying it, and tells `doctor` what each kind can do here.

use std::time::Duration;

use super::clip::Clip;
use super::docker::engine;
use super::port::Layout;
use super::{SandboxError, Sandboxes, files};
use crate::config::SandboxKind;
use crate::domain::action::Exit;
use crate::domain::failure::Diagnosis;
use crate::domain::settings::Environment;

const TRIAL: &str = r#"test -w . -a -w "$HOME" || { echo "the workspace is not writable"; exit 2; }"#;
const TRIAL_LIMIT: Duration = Duration::from_secs(60);

impl Sandboxes {
    /// `image` is the repository's own, and `proposed` one that suits its language.
    pub async fn choose(
        &self,
        kind: SandboxKind,
        image: Option<&str>,
        proposed: Option<&str>,
    ) -> Result<Environment, SandboxError> {
        let image = image.or(self.config.image.as_deref());
        match kind {
            SandboxKind::None => Ok(Environment::None),
            SandboxKind::Bubblewrap => self.try_out(Environment::Bubblewrap).await,
            SandboxKind::Docker => self.try_docker(image.or(proposed)).await,
            SandboxKind::Auto if image.is_some() => self.try_docker(image).await,
            SandboxKind::Auto => match self.try_out(Environment::Bubblewrap).await {
                Err(bubblewrap @ SandboxError::Unavailable { .. }) => match self.try_docker(proposed).await {
                    Err(docker) if !docker.is_transient() => {
                        Err(SandboxError::NoSandbox { bubblewrap: bubblewrap.into(), docker: docker.into() })
                    }
                    chosen => chosen,
                },
                chosen => chosen,
            },
        }
    }

    pub async fn diagnose(&self, kind: SandboxKind) -> Vec<Diagnosis> {
        let docker = match kind {
            SandboxKind::Docker => true,
            SandboxKind::Auto => self.config.image.is_some(),
            SandboxKind::Bubblewrap => false,
            SandboxKind::None => {
                return vec![warning(
                    "There is no sandbox: commands can use the network and all of this user's files, with no limit \
                     on CPU, memory or processes",
                    "Use bubblewrap or Docker for code or tasks that you do not trust.",
                )];
            }
        };
        if docker {
            return self.diagnose_docker().await.unwrap_or_else(|error| vec![broken(error)]);
        }
        match self.try_out(Environment::Bubblewrap).await {
            Ok(_) => bubblewrap_findings(),
            Err(error) if kind == SandboxKind::Bubblewrap => vec![broken(error)],
            Err(error) => match self.diagnose_docker().await {
                Ok(docker) => {
                    let (problem, remedy) = explain(error);
                    [Diagnosis::Warning { problem, remedy }].into_iter().chain(docker).collect()
                }
                Err(docker) => vec![broken(error), broken(docker)],
            },
        }
    }

    async fn diagnose_docker(&self) -> Result<Vec<Diagnosis>, SandboxError> {
        let info = reach_docker().await?.info().await.map_err(engine::failed("describe itself"))?;
        let version = info.server_version.unwrap_or_default();
        let mut findings = vec![Diagnosis::Good(match &self.config.image {
            Some(image) => {
                self.try_docker(Some(image)).await?;
                format!("Docker {version} runs commands in {image}")
            }
            None => format!("Docker {version} answers; each repository's image is tried when a run starts"),
        })];
        let limits = [("CPU", info.cpu_cfs_quota), ("memory", info.memory_limit), ("processes", info.pids_limit)];
        findings.extend(limits.into_iter().filter(|(_, supported)| *supported == Some(false)).map(|(limit, _)| {
            warning(
                &format!("This Docker engine cannot limit {limit}"),
                "Enable that cgroup controller on its machine.",
            )
        }));
        Ok(findings)
    }

    async fn try_docker(&self, image: Option<&str>) -> Result<Environment, SandboxError> {
        reach_docker().await?;
        let image = image.ok_or_else(|| SandboxError::Unavailable {
            problem: "Docker needs an image, and none is set or known to suit this repository".into(),
            remedy: "Set `image` in `.crew/config.toml`, or under `[sandbox]` in `forgecrew.toml`.",
        })?;
        self.try_out(Environment::Docker { image: image.into() }).await
    }

    /// Runs a command in an empty site.
    async fn try_out(&self, environment: Environment) -> Result<Environment, SandboxError> {
        let folder = files::create_private(&self.root)
            .and_then(|()| tempfile::Builder::new().prefix(".trial").tempdir_in(&self.root))
            .map_err(SandboxError::files("write in", &self.root))?;
        let layout = Layout(folder.path().to_owned());
        self.lay_out(&layout).await?;
        files::create_private(&layout.workspace()).map_err(SandboxError::files("write in", &layout.0))?;

        let mut output = Clip::new(1024);
        let sandbox = self.sandbox(&environment, &layout, false).await?;
        if sandbox.run(TRIAL, TRIAL_LIMIT, &mut output).await? == Exit::Code(0) {
            return Ok(environment);
        }
        let (name, remedy) = match &environment {
            Environment::Docker { image } => (
                image.as_str(),
                "The image needs /bin/sh, and the engine must not remap users, as rootless Docker does.",
            ),
            Environment::Bubblewrap | Environment::None => ("the sandbox", "Check the `bash` on PATH, or use Docker."),
        };
        Err(SandboxError::Unavailable { problem: format!("A shell fails in {name} ({})", output.last_line()), remedy })
    }
}

/// Before a run has used Docker, an engine that does not answer is taken to be absent, not down.
async fn reach_docker() -> Result<bollard::Docker, SandboxError> {
    engine::connect().await.map_err(|error| match error {
        SandboxError::Docker { cause, .. } => SandboxError::Unavailable {
            problem: format!("Docker cannot be reached ({cause})"),
            remedy: "Start the Docker engine, and let this user use its socket.",
        },
        other => other,
    })
}

fn bubblewrap_findings() -> Vec<Diagnosis> {
    let mut findings = vec![
        Diagnosis::Good("bubblewrap runs commands with this machine's toolchains".into()),
        warning(
            "bubblewrap cannot limit CPU, memory or processes",
            "Use Docker, or limit the bot as a whole, for example with systemd's MemoryMax and TasksMax.",
        ),
    ];
    if rustix::process::geteuid().is_root() {
        findings.push(warning(
            "The bot runs as root, so under bubblewrap commands count as the owner of the system's files and devices",
            "Run it as an ordinary user.",
        ));
    }
    findings
}

fn warning(problem: &str, remedy: &str) -> Diagnosis {
    Diagnosis::Warning { problem: problem.into(), remedy: remedy.into() }
}

fn broken(error: SandboxError) -> Diagnosis {
    let (problem, remedy) = explain(error);
    Diagnosis::Broken { problem, remedy }
}

fn explain(error: SandboxError) -> (String, String) {
    match error {
        SandboxError::Unavailable { problem, remedy } => (problem, remedy.into()),
        other => (other.to_string(), "Then run `forgecrew doctor` again.".into()),
    }
}
