//! Picks the sandbox for a run.

use super::build_context;
use crate::executor::docker::engine;
use crate::{SandboxError, SandboxSpec, Sandboxes};
use forgecrew_config::{ConfigError, Devcontainer, Dockerfile, EnvironmentConfig, SandboxKind};
use forgecrew_domain::environment::{Confinement, Environment, Mode, Root, Segment, Source, check_named_image};
use forgecrew_domain::ids::{CommitId, TreeId};
use forgecrew_git::Mirror;
use forgecrew_plumbing::{blocking, random};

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
    /// Works like `choose`, for a repository that may have a Dockerfile.
    ///
    /// `dockerfile` comes with the path of the devcontainer file that names it, or with `None` if the settings do.
    pub async fn choose_for(
        &self,
        (mode, kind): (Mode, SandboxKind),
        mut wanted: Wanted,
        mut confinement: Confinement,
        dockerfile: Option<(Option<String>, Dockerfile)>,
        (mirror, repo, tree): (&Mirror, Segment, &TreeId),
    ) -> Result<Chosen, SandboxError> {
        let mut built = None;
        if let Some((devcontainer_file, dockerfile)) = dockerfile {
            if devcontainer_file.is_none() && !self.config.builds {
                return Err(SandboxError::Unavailable {
                    problem: "`.crew/config.toml` names a `dockerfile`, and this installation builds no images".into(),
                    remedy: "Name an `image` instead, or have the operator set `builds = true` under `[sandbox]`.",
                });
            }
            if self.config.builds && wanted.image.is_none() {
                let mirror = mirror.clone();
                let build = dockerfile.of(tree);
                let to_name = build.clone();
                let image = blocking(move || build_context::image_name(&mirror, &repo, &to_name)).await?;
                built = Some((image.clone(), build));
                match devcontainer_file {
                    Some(file) => wanted.devcontainer = Some(Devcontainer { file, image: Ok(image) }),
                    None => wanted.image = Some(image),
                }
            }
        }
        let (environment, source) = self.choose(mode, kind, &wanted).await?;
        confinement.build = match built {
            Some((image, build)) if environment.image() == Some(image.as_str()) => Some(build),
            _ => None,
        };
        if confinement.build.is_none()
            && let Some(image) = environment.image()
        {
            check_named_image(image).map_err(|problem| SandboxError::Refused(format!("The image {problem}.")))?;
        }
        if environment.image().is_none() && !confinement.services.is_empty() {
            return Err(SandboxError::Unavailable {
                problem: "The repository has `[services]`, and those run only in Docker".into(),
                remedy: "Use a sandbox of the kind `docker` or `auto`, or the broker.",
            });
        }
        Ok(Chosen { environment, source, confinement })
    }

    /// Picks the environment for a mode. `kind` matters only in the mode `Host`.
    ///
    /// No image is pulled or started here, since it may still need approval.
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
                let mut named = self.named_image(wanted)?;
                // Services run only in Docker, so they need an image even where none is named.
                if named.is_none() && !wanted.environment.services.is_empty() {
                    named = wanted.fallback.clone();
                }
                let (image, source) = named.unzip();
                let EnvironmentConfig { labels, job, .. } = wanted.environment.clone();
                Ok((Environment::Runner { image, labels, job }, source.unwrap_or_default()))
            }
            (Mode::Host, SandboxKind::None) => Ok((Environment::None, Source::Machine)),
            (Mode::Host, SandboxKind::Bubblewrap) => self.try_bubblewrap().await,
            (Mode::Host, SandboxKind::Docker) => self.try_docker(wanted).await,
            (Mode::Host, SandboxKind::Auto | SandboxKind::Broker | SandboxKind::Runner) => {
                self.choose_automatically(wanted).await
            }
        }
    }

    async fn choose_automatically(&self, wanted: &Wanted) -> Result<(Environment, Source), SandboxError> {
        if wanted.image.is_some() || self.config.image.is_some() || !wanted.environment.services.is_empty() {
            return self.try_docker(wanted).await;
        }
        // A devcontainer file is written for an editor, so it makes Docker the first choice but not the only one.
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
        self.try_out(&self.trial_spec(Environment::Bubblewrap), None).await?;
        Ok((Environment::Bubblewrap, Source::Machine))
    }

    /// Makes the spec of a trial sandbox that belongs to no run.
    pub(crate) fn trial_spec(&self, environment: Environment) -> SandboxSpec {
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
pub(crate) async fn reach_docker() -> Result<bollard::Docker, SandboxError> {
    engine::connect().await.map_err(|error| match error {
        SandboxError::Docker { cause, .. } => SandboxError::Unavailable {
            problem: format!("Docker cannot be reached ({cause})"),
            remedy: "Start the Docker engine, and let this user use its socket.",
        },
        other => other,
    })
}
