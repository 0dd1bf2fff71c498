//! Picks the sandbox for a run.

use super::docker::engine;
use super::{SandboxError, SandboxSpec, Sandboxes, blocking, build};
use forgecrew_config::{ConfigError, Devcontainer, Dockerfile, EnvironmentConfig, SandboxKind};
use forgecrew_domain::environment::{Confinement, Environment, Mode, Root, Segment, Source, check_named_image};
use forgecrew_domain::ids::{CommitId, TreeId};
use forgecrew_git::Mirror;
use forgecrew_plumbing::random;

/// What a repository says of its environment, or implies.
#[derive(Clone, Default)]
pub struct Wanted {
    pub image: Option<String>,
    pub devcontainer: Option<Devcontainer>,
    /// An image that suits its language: proposed, or approved already.
    pub fallback: Option<(String, Source)>,
    pub environment: EnvironmentConfig,
}

pub struct Chosen {
    pub environment: Environment,
    pub source: Source,
    pub confinement: Confinement,
}

impl From<ConfigError> for SandboxError {
    fn from(error: ConfigError) -> Self {
        Self::Refused(error.to_string())
    }
}

impl Sandboxes {
    /// `choose`, for a repository that may have a Dockerfile: its settings', or else that of the devcontainer's file.
    pub async fn choose_for(
        &self,
        (mode, kind): (Mode, SandboxKind),
        mut wanted: Wanted,
        mut confinement: Confinement,
        dockerfile: Option<(Option<String>, Dockerfile)>,
        (mirror, repo, tree): (&Mirror, Segment, &TreeId),
    ) -> Result<Chosen, SandboxError> {
        let mut built = None;
        match dockerfile {
            Some((None, _)) if !self.config.builds => {
                return Err(SandboxError::Unavailable {
                    problem: "`.crew/config.toml` names a `dockerfile`, and this installation builds no images".into(),
                    remedy: "Name an `image` instead, or have the operator set `builds = true` under `[sandbox]`.",
                });
            }
            Some((file, dockerfile)) if self.config.builds && wanted.image.is_none() => {
                let (mirror, how) = (mirror.clone(), dockerfile.of(tree));
                let (image, how) = blocking(move || Ok((build::name(&mirror, &repo, &how)?, how))).await?;
                built = Some((image.clone(), how));
                match file {
                    Some(file) => wanted.devcontainer = Some(Devcontainer { file, image: Ok(image) }),
                    None => wanted.image = Some(image),
                }
            }
            _ => {}
        }
        let (environment, source) = self.choose(mode, kind, &wanted).await?;
        confinement.build = built.filter(|(image, _)| environment.image() == Some(image)).map(|(_, how)| how);
        if confinement.build.is_none() {
            let named = environment.image().map_or(Ok(()), check_named_image);
            named.map_err(|problem| SandboxError::Refused(format!("The image {problem}.")))?;
        }
        if environment.image().is_none() && !confinement.services.is_empty() {
            return Err(SandboxError::Unavailable {
                problem: "The repository has `[services]`, and those run only in Docker".into(),
                remedy: "Use a sandbox of the kind `docker` or `auto`, or the broker.",
            });
        }
        Ok(Chosen { environment, source, confinement })
    }

    /// `kind` counts in the mode `Host`. No image is pulled or started here, since it may still need approval.
    pub async fn choose(
        &self,
        mode: Mode,
        kind: SandboxKind,
        wanted: &Wanted,
    ) -> Result<(Environment, Source), SandboxError> {
        // Whoever names a kind on the command line is at that machine.
        let is_named = mode == Mode::Host && self.config.mode_of(kind) == Mode::Host;
        if !is_named && self.config.lacks(mode).is_some() {
            return Err(self.not_offered(mode));
        }
        let through_the_broker = |root| {
            let (image, source) = self.needed_image(wanted)?;
            Ok((Environment::Broker { image, root }, source))
        };
        match (mode, kind) {
            (Mode::Container, _) => through_the_broker(Root::Managed),
            (Mode::Mounted, _) => through_the_broker(Root::Mounted),
            (Mode::Runner, _) => {
                let fallback = wanted.fallback.clone().filter(|_| !wanted.environment.services.is_empty());
                let (image, source) = self.named_image(wanted)?.or(fallback).unzip();
                let EnvironmentConfig { labels, job, .. } = wanted.environment.clone();
                Ok((Environment::Runner { image, labels, job }, source.unwrap_or_default()))
            }
            (Mode::Host, SandboxKind::None) => Ok((Environment::None, Source::Machine)),
            (Mode::Host, SandboxKind::Bubblewrap) => self.try_bubblewrap().await,
            (Mode::Host, SandboxKind::Docker) => self.try_docker(wanted).await,
            (Mode::Host, SandboxKind::Auto | SandboxKind::Broker | SandboxKind::Runner) => self.find(wanted).await,
        }
    }

    async fn find(&self, wanted: &Wanted) -> Result<(Environment, Source), SandboxError> {
        if wanted.image.is_some() || self.config.image.is_some() || !wanted.environment.services.is_empty() {
            return self.try_docker(wanted).await;
        }
        // That file was written for an editor, so it does not insist on Docker.
        if wanted.devcontainer.is_some()
            && let Ok(chosen) = self.try_docker(wanted).await
        {
            return Ok(chosen);
        }
        match self.try_bubblewrap().await {
            Err(bubblewrap @ SandboxError::Unavailable { .. }) => match self.try_docker(wanted).await {
                Err(docker) if !docker.is_transient() => {
                    Err(SandboxError::NoSandbox { bubblewrap: bubblewrap.into(), docker: docker.into() })
                }
                chosen => chosen,
            },
            chosen => chosen,
        }
    }

    fn named_image(&self, wanted: &Wanted) -> Result<Option<(String, Source)>, ConfigError> {
        Ok(match (&wanted.image, &wanted.devcontainer) {
            (Some(image), _) => Some((image.clone(), Source::Settings)),
            (None, Some(Devcontainer { file, image })) => {
                Some((image.clone()?, Source::Devcontainer { file: file.clone() }))
            }
            (None, None) => self.config.image.clone().map(|image| (image, Source::Operator)),
        })
    }

    fn needed_image(&self, wanted: &Wanted) -> Result<(String, Source), SandboxError> {
        self.named_image(wanted)?.or_else(|| wanted.fallback.clone()).ok_or_else(|| SandboxError::Unavailable {
            problem: "Docker needs an image, and none is set or known to suit this repository".into(),
            remedy: "Set `image` in `.crew/config.toml`, or under `[sandbox]` in `forgecrew.toml`.",
        })
    }

    async fn try_docker(&self, wanted: &Wanted) -> Result<(Environment, Source), SandboxError> {
        reach_docker().await?;
        self.needed_image(wanted).map(|(image, source)| (Environment::Docker { image }, source))
    }

    pub(crate) async fn try_bubblewrap(&self) -> Result<(Environment, Source), SandboxError> {
        self.try_out(&self.rehearsal(Environment::Bubblewrap), None)
            .await
            .map(|()| (Environment::Bubblewrap, Source::Machine))
    }

    /// For a trial that belongs to no run.
    pub(crate) fn rehearsal(&self, environment: Environment) -> SandboxSpec {
        let id = || format!("trial{}", random::id(8)).parse().expect("letters and digits make a segment");
        SandboxSpec {
            run: id(),
            repo: id(),
            environment: Some(environment),
            confinement: Confinement { resources: self.config.resources, ..Confinement::default() },
            stamp: String::new(),
            base: CommitId::new(""),
            command_seconds: 0,
            output_bytes: 0,
        }
    }
}

/// Before a run has used Docker, an engine that does not answer is taken to be absent, not down.
pub async fn reach_docker() -> Result<bollard::Docker, SandboxError> {
    engine::connect().await.map_err(|error| match error {
        SandboxError::Docker { cause, .. } => SandboxError::Unavailable {
            problem: format!("Docker cannot be reached ({cause})"),
            remedy: "Start the Docker engine, and let this user use its socket.",
        },
        other => other,
    })
}
