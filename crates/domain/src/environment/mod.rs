//! What a repository's commands run in: where, in which image, with what network and resources, and why.

mod environment_state;
mod extras;
mod hosts;

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

pub use self::environment_state::{EnvironmentPhase, EnvironmentRecord, EnvironmentState};
pub use self::extras::{BUILT, Build, Service, Variables, check_named_image, check_variable};
pub use self::hosts::{HostPattern, is_private};

/// Where the workspace appears under bubblewrap, and in a container.
pub const WORKSPACE: &str = "/workspace";
pub const CONTAINERS_WORKSPACE: &str = "/sandbox/workspace";

/// Makes a path that a model took from a command's output relative to the workspace's root.
pub fn in_workspace(path: &str) -> &str {
    for root in [WORKSPACE, CONTAINERS_WORKSPACE] {
        if let Some(rest) = path.strip_prefix(root)
            && (rest.is_empty() || rest.starts_with('/'))
        {
            return rest.trim_start_matches('/');
        }
    }
    path
}

/// The kind of sandbox that a repository's commands run in, with what is needed to start one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "sandbox", rename_all = "snake_case")]
pub enum Environment {
    Bubblewrap,
    Docker {
        image: String,
    },
    None,
    Broker {
        image: String,
        root: Root,
    },
    Runner {
        /// The container image. `None` asks for the runner's own toolchains.
        image: Option<String>,
        labels: Vec<String>,
        /// The workflow that starts a runner for each run.
        job: Option<String>,
    },
}

/// Which of the broker's two folders holds the workspaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Root {
    Managed,
    Mounted,
}

impl Root {
    /// The broker's command-line option that sets this folder.
    pub fn flag(self) -> &'static str {
        match self {
            Self::Managed => "--managed-root",
            Self::Mounted => "--mounted-root",
        }
    }
}

impl Environment {
    pub fn image(&self) -> Option<&str> {
        match self {
            Self::Docker { image } | Self::Broker { image, .. } => Some(image),
            Self::Runner { image, .. } => image.as_deref(),
            Self::Bubblewrap | Self::None => None,
        }
    }

    pub fn mode(&self) -> Mode {
        match self {
            Self::Bubblewrap | Self::Docker { .. } | Self::None => Mode::Host,
            Self::Broker { root: Root::Managed, .. } => Mode::Container,
            Self::Broker { root: Root::Mounted, .. } => Mode::Mounted,
            Self::Runner { .. } => Mode::Runner,
        }
    }

    /// The labels and capabilities that a runner must have.
    pub fn needs(&self) -> Vec<&str> {
        let Self::Runner { image, labels, .. } = self else { return Vec::new() };
        let sandbox = if image.is_some() { "docker" } else { "bubblewrap" };
        labels.iter().map(String::as_str).chain([sandbox]).collect()
    }
}

/// Whose machine a repository's commands run on, and through what.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// On the bot's own machine, with no broker.
    Host,
    /// In a container that the broker starts, with the workspace in the broker's managed folder.
    Container,
    /// In a container that the broker starts, with the workspace in the broker's mounted folder.
    Mounted,
    /// On a self-hosted runner, or in a CI job.
    Runner,
}

impl Mode {
    pub const ALL: [Self; 4] = [Self::Container, Self::Mounted, Self::Runner, Self::Host];

    pub fn name(self) -> &'static str {
        match self {
            Self::Host => "host",
            Self::Container => "container",
            Self::Mounted => "mounted",
            Self::Runner => "runner",
        }
    }
}

impl FromStr for Mode {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        Self::ALL.into_iter().find(|mode| mode.name().eq_ignore_ascii_case(text)).ok_or(())
    }
}

/// What commands may reach and use.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Confinement {
    pub network: Network,
    /// The hosts that `setup`, and commands under `Network::Egress`, may reach. `None` allows every public host.
    pub hosts: Option<Vec<HostPattern>>,
    /// The operator's list of reachable hosts, which applies in addition, and on a runner too.
    pub operators_hosts: Option<Vec<HostPattern>>,
    pub resources: Resources,
    // These are left out when empty. A runner that does not know them then works, and otherwise refuses.
    #[serde(default, skip_serializing_if = "Variables::is_empty")]
    pub variables: Variables,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub services: Vec<Service>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub build: Option<Build>,
}

/// The name of the workspace in which `setup` runs.
pub const SETUP_SANDBOX: &str = "setup";
/// The name of the workspace in which an environment is tried out before it is used.
pub const TRIAL_SANDBOX: &str = "trial";
/// The name of the workspace in which the developer or the guide works.
pub const WORK_SANDBOX: &str = "work";
/// The name of the workspace in which the gates run.
pub const GATE_SANDBOX: &str = "gate";
/// The name of the workspace in which the base commit is tested, while work goes on in the others.
pub const BASE_SANDBOX: &str = "base";

impl Confinement {
    /// The services to start beside the workspace of this name, which has the form `RUN-NAME`. The workspace of `setup`
    /// gets none, because they would share its network access.
    pub fn services_of(&self, workspace: &str) -> &[Service] {
        if workspace.ends_with(SETUP_SANDBOX) { &[] } else { &self.services }
    }

    /// The image to build for the workspace of this name. An image is built only from the trial workspace, in which no
    /// command has run.
    pub fn build_of(&self, workspace: &str) -> Option<&Build> {
        if workspace.ends_with(TRIAL_SANDBOX) { self.build.as_ref() } else { None }
    }
}

/// The network access that commands other than `setup` have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Network {
    #[default]
    None,
    /// Every command has the proxy that `setup` has.
    Egress,
}

/// The CPU, memory and processes that a sandbox may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Resources {
    pub millicpus: u64,
    pub memory_mib: u64,
    pub processes: u64,
}

impl Default for Resources {
    fn default() -> Self {
        Self { millicpus: 2000, memory_mib: 4 * 1024, processes: 512 }
    }
}

impl Resources {
    /// Docker takes 0 for "no limit", and starts nothing with much less than this.
    pub const LEAST: Self = Self { millicpus: 10, memory_mib: 16, processes: 1 };
    pub const MOST: Self = Self { millicpus: 8000, memory_mib: 16 * 1024, processes: 4096 };

    /// Checks that each amount is from `LEAST` to `most`. An error names the first one that is not.
    pub fn check(&self, most: &Self) -> Result<(), String> {
        let check = |name: &str, amount_of: fn(&Self) -> f64| {
            let [value, least, most] = [self, &Self::LEAST, most].map(amount_of);
            if !(least..=most).contains(&value) {
                return Err(format!("`{name}` is {value}, and must be from {least} to {most}"));
            }
            Ok(())
        };
        check("cpus", |resources| resources.millicpus as f64 / 1000.0)?;
        check("memory_mib", |resources| resources.memory_mib as f64)?;
        check("processes", |resources| resources.processes as f64)
    }
}

/// Where the choice of a repository's container image comes from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "from", rename_all = "snake_case")]
pub enum Source {
    /// There is no image: commands use the machine's toolchains.
    #[default]
    Machine,
    Settings,
    Devcontainer {
        file: String,
    },
    Operator,
    /// forgecrew has proposed an image that suits the project's language, and nobody has agreed to it yet.
    Proposed,
    /// A proposed image was approved. `by` is `None` where autopilot approved it.
    Approved {
        by: Option<String>,
    },
}

/// Checks that an image's name says which image is meant, today and next month, and that it is safe within a URL.
pub fn check_image(image: &str) -> Result<(), &'static str> {
    let is_part = |part: &str| {
        part.starts_with(|first: char| first.is_ascii_alphanumeric())
            && part.ends_with(|last: char| last.is_ascii_alphanumeric())
            && part.chars().all(|it| it.is_ascii_alphanumeric() || "._-:@".contains(it))
    };
    if image.len() > 400 || !image.split('/').all(is_part) {
        return Err("must name a container image, such as python:3.12-slim");
    }
    let name = image.rsplit('/').next().unwrap_or_default();
    if let Some((_, digest)) = name.split_once("@sha256:")
        && digest.len() == 64
        && digest.bytes().all(|byte| byte.is_ascii_hexdigit())
    {
        return Ok(());
    }
    if name.contains('@') {
        return Err("has a digest that is not `sha256:` and 64 hexadecimal digits");
    }
    let Some((_, tag)) = name.split_once(':') else {
        return Err("has no tag, so it changes without notice; name a version, as in python:3.12-slim");
    };
    if tag.eq_ignore_ascii_case("latest") {
        return Err("has the tag `latest`, which changes without notice; name a version, as in python:3.12-slim");
    }
    Ok(())
}

/// A name that is safe as one folder of a path, in a URL and in a container's label.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Segment(String);

impl Segment {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Segment {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let is_valid = text.len() <= 64
            && text.starts_with(|first: char| first.is_ascii_alphanumeric())
            && text.chars().all(|it| it.is_ascii_alphanumeric() || "._-".contains(it));
        if !is_valid {
            return Err("a name has 1 to 64 letters, digits, `.`, `_` and `-`, and starts with a letter or a digit");
        }
        Ok(Self(text))
    }
}

impl FromStr for Segment {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.to_owned().try_into()
    }
}

impl fmt::Display for Segment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// Why a run cannot have its sandbox for now.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "on", rename_all = "snake_case")]
pub enum StallReason {
    Stopped { by: String },
    Broker { cause: String },
    Runner { needs: Vec<String>, paired: usize },
    Job { workflow: String },
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_is_pinned_and_plain() {
        let digest = format!("app@sha256:{}", "0a".repeat(32));
        for image in ["python:3.12-slim", "localhost:5000/team/app:1", &digest, &digest.replace("app", "app:latest")] {
            assert_eq!(check_image(image), Ok(()), "{image}");
        }
        let refused = [
            ("python", "no tag"),
            ("localhost:5000/app", "no tag"),
            ("python:latest", "`latest`"),
            ("python:LATEST", "`latest`"),
            ("app@sha256:0123", "digest"),
        ];
        let odd = ["", "-v:1", "--privileged", "two words:1", "../x:1", "app:1?all", "/app:1", "app:", "a:1\0"];
        for (image, words) in refused.into_iter().chain(odd.map(|image| (image, "must name"))) {
            assert!(check_image(image).is_err_and(|why| why.contains(words)), "{image}");
        }
    }

    #[test]
    fn resources_are_refused_and_never_trimmed() {
        let check = |resources: Resources| resources.check(&Resources::MOST);
        assert_eq!((check(Resources::LEAST), check(Resources::MOST)), (Ok(()), Ok(())));
        let cpus = check(Resources { millicpus: 8500, ..Resources::default() });
        assert_eq!(cpus.unwrap_err(), "`cpus` is 8.5, and must be from 0.01 to 8");
        assert!(check(Resources { processes: 0, ..Resources::default() }).is_err());
    }

    #[test]
    fn a_path_from_either_sandbox_is_found_in_the_workspace() {
        let paths = ["/workspace/a/b", "/sandbox/workspace/a/b", "/workspace", "/workspaces/a", "a"];
        assert_eq!(paths.map(in_workspace), ["a/b", "a/b", "", "/workspaces/a", "a"]);
    }
}
