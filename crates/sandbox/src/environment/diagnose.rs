//! Tells `doctor` what each kind of sandbox can do here, and which limits it cannot enforce.

use std::path::PathBuf;

use super::choose::reach_docker;
use crate::executor::docker::engine::{self, EngineDescription};
use crate::{SandboxError, Sandboxes};
use forgecrew_config::SandboxKind;
use forgecrew_domain::environment::{Environment, Mode, Root};
use forgecrew_domain::failure::Diagnosis;

impl Sandboxes {
    pub async fn diagnose(&self) -> Vec<Diagnosis> {
        let mut found = Vec::new();
        if self.config.default_mode() == Mode::Host {
            found = self.diagnose_host().await;
        }
        if self.config.broker.is_some() {
            found.extend(self.diagnose_broker().await.unwrap_or_else(|error| vec![broken(error)]));
        }
        if self.config.modes().len() > 1 {
            let modes: Vec<_> = self.config.modes().into_iter().map(Mode::name).collect();
            let default_mode = self.config.default_mode().name();
            let offer = format!("Modes offered: {}. Repositories start in `{default_mode}`", modes.join(", "));
            found.push(Diagnosis::Good(offer));
        }
        found
    }

    async fn diagnose_host(&self) -> Vec<Diagnosis> {
        let kind = self.config.kind;
        if kind == SandboxKind::None {
            return vec![warning(
                "There is no sandbox: commands can use the network and all of this user's files, with no limit on \
                 CPU, memory or processes",
                "Use bubblewrap or Docker for code or tasks that you do not trust.",
            )];
        }
        if kind == SandboxKind::Docker || (kind == SandboxKind::Auto && self.config.image.is_some()) {
            return self.diagnose_docker().await.unwrap_or_else(|error| vec![broken(error)]);
        }
        match self.try_bubblewrap().await {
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
        let engine = engine::describe(&reach_docker().await?).await?;
        let works = match &self.config.image {
            Some(image) => {
                self.try_out(&self.trial_spec(Environment::Docker { image: image.clone() }), None).await?;
                format!("Docker {} runs commands in {image}", engine.version)
            }
            None => {
                format!("Docker {} answers; each repository's image is tried when it is first needed", engine.version)
            }
        };
        Ok([Diagnosis::Good(works)].into_iter().chain(unenforced(&engine)).collect())
    }

    async fn diagnose_broker(&self) -> Result<Vec<Diagnosis>, SandboxError> {
        let inspection = self.broker()?.inspect("doctor").await?;
        let mut found =
            vec![Diagnosis::Good(format!("The broker answers, and has Docker {}", inspection.engine.version))];
        found.extend(unenforced(&inspection.engine));
        found.extend(
            inspection.server_problem.map(|problem| warning(&problem, "That is as it should be while `serve` is off.")),
        );
        found.extend(self.diagnose_root(Mode::Container, Root::Managed, inspection.managed_root)?);
        found.extend(self.diagnose_root(Mode::Mounted, Root::Mounted, inspection.mounted_root)?);
        if reach_docker().await.is_ok() {
            found.push(warning(
                "This user can reach the Docker engine too, which is what the broker is there to prevent",
                "Run `serve` as a user, or in a container, that has no access to Docker's socket.",
            ));
        }
        Ok(found)
    }

    /// Checks that the broker and this process mean the same folder for a mode, if that mode is offered.
    fn diagnose_root(&self, mode: Mode, root: Root, theirs: Option<PathBuf>) -> Result<Vec<Diagnosis>, SandboxError> {
        let mut found = Vec::new();
        if self.config.lacks(mode).is_some() {
            return Ok(found);
        }
        let ours = self.root_of(Some(&Environment::Broker { image: String::new(), root }))?;
        if root == Root::Mounted && rustix::fs::access(&ours, rustix::fs::Access::WRITE_OK).is_err() {
            found.push(Diagnosis::Broken {
                problem: format!("This user cannot write to `mounted_root`, {}", ours.display()),
                remedy: "Give the folder to the user who runs `serve`.".into(),
            });
        }
        let remedy =
            format!("Start it with `{} {}`, or that folder's path on its machine.", root.flag(), ours.display());
        match theirs {
            None => found.push(Diagnosis::Broken {
                problem: format!("The broker has no folder for the mode `{}`", mode.name()),
                remedy,
            }),
            Some(theirs) if theirs != ours => {
                found.push(warning(&format!("The broker's `{}` is {}", root.flag(), theirs.display()), &remedy));
            }
            Some(_) => {}
        }
        Ok(found)
    }
}

fn unenforced(engine: &EngineDescription) -> impl Iterator<Item = Diagnosis> {
    engine.unenforced.iter().map(|limit| {
        warning(&format!("This Docker engine cannot limit {limit}"), "Enable that cgroup controller on its machine.")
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
