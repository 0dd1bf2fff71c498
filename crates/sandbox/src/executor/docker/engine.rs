//! The Docker engine: reaching it, getting images, and finding and clearing away our containers.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bollard::Docker;
use bollard::errors::Error;
use bollard::models::ContainerCreateBody;
use bollard::query_parameters::{
    CreateImageOptions, ListContainersOptions, RemoveContainerOptions, WaitContainerOptions,
};
use futures_util::TryStreamExt;
use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, OnceCell};
use tokio::time::{Instant, sleep, timeout};

use crate::error::is_refusal;
use crate::host::Host;
use crate::{SandboxError, belongs_to};
use forgecrew_domain::environment::check_image;

/// This label holds the folder of a container's sandbox, by which the container is found after a restart.
pub(crate) const SANDBOX_LABEL: &str = "forgecrew.site";
pub(crate) const REPO_LABEL: &str = "forgecrew.repository";

const PULL_LIMIT: Duration = Duration::from_secs(20 * 60);
const REMOVAL_LIMIT: Duration = Duration::from_secs(60);
const MOST_TURNS_TO_REMOVE: u32 = 3;
const LONGEST_UNKNOWN_STATE: Duration = Duration::from_secs(10);

/// A container, as the engine reports it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ContainerStatus {
    pub id: String,
    #[serde(rename = "site")]
    pub sandbox_id: String,
    /// The engine's own word, such as `running` or `exited`.
    pub state: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct EngineDescription {
    pub version: String,
    /// The limits that the engine cannot enforce.
    pub unenforced: Vec<String>,
}

pub(crate) fn failed(doing: &'static str) -> impl FnOnce(Error) -> SandboxError {
    move |cause| SandboxError::Docker { doing, cause }
}

pub(crate) async fn connect() -> Result<Docker, SandboxError> {
    let docker =
        Docker::connect_with_host(&super::address::of_the_engine(&Host::current())).map_err(failed("be reached"))?;
    docker.negotiate_version().await.map_err(failed("be reached"))
}

/// What a container's configuration has to take into account.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct EngineKind {
    pub users: UserMapping,
    /// It has another kernel than ours, as in a virtual machine.
    pub is_elsewhere: bool,
    pub is_podman: bool,
}

/// How the users inside a container relate to those outside.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum UserMapping {
    #[default]
    Same,
    /// Rootless Podman can keep the id of the user who runs it.
    KeptOnRequest,
    /// Under rootless Docker, that user is root inside.
    RootIsTheUser,
}

/// A process talks to one engine, so this is asked once.
pub(crate) async fn kind_of(docker: &Docker) -> Result<EngineKind, SandboxError> {
    static KIND: OnceCell<EngineKind> = OnceCell::const_new();
    let ask = async || {
        let info = docker.info().await.map_err(failed("describe itself"))?;
        let parts = docker.version().await.map_err(failed("describe itself"))?.components.unwrap_or_default();
        let is_podman = parts.iter().any(|part| part.name.contains("Podman"));
        let says_it_is_rootless = info.security_options.iter().flatten().any(|option| option.contains("name=rootless"));
        // Podman 4.3, which Debian 12 has, does not say so. Its storage then belongs to the user.
        let storage = info.docker_root_dir.and_then(|folder| std::fs::metadata(folder).ok());
        let is_rootless = says_it_is_rootless || (is_podman && storage.is_some_and(|folder| folder.uid() != 0));
        let users = match (is_rootless, is_podman) {
            (false, _) => UserMapping::Same,
            (true, true) => UserMapping::KeptOnRequest,
            (true, false) => UserMapping::RootIsTheUser,
        };
        let our_kernel = rustix::system::uname().release().to_string_lossy().into_owned();
        Ok(EngineKind {
            users,
            is_podman,
            is_elsewhere: info.kernel_version.is_some_and(|kernel| kernel != our_kernel),
        })
    };
    KIND.get_or_try_init(ask).await.copied()
}

pub(crate) async fn describe(docker: &Docker) -> Result<EngineDescription, SandboxError> {
    let info = docker.info().await.map_err(failed("describe itself"))?;
    let limits = [("CPU", info.cpu_cfs_quota), ("memory", info.memory_limit), ("processes", info.pids_limit)];
    // Only the second version of cgroups serves an ordinary user, whatever Podman reports.
    let kind = kind_of(docker).await?;
    let has_the_second_version = kind.is_elsewhere || Path::new("/sys/fs/cgroup/cgroup.controllers").exists();
    let has_no_cgroups = kind.users != UserMapping::Same && !has_the_second_version;
    let unenforced = limits.into_iter().filter(|(_, supported)| has_no_cgroups || *supported == Some(false));
    Ok(EngineDescription {
        version: info.server_version.unwrap_or_default(),
        unenforced: unenforced.map(|(limit, _)| limit.into()).collect(),
    })
}

/// Returns `None` if the engine does not have the image.
pub(crate) async fn image_id(docker: &Docker, image: &str) -> Result<Option<String>, SandboxError> {
    check_image(image).map_err(|problem| SandboxError::Refused(format!("The image {problem}.")))?;
    match docker.inspect_image(image).await {
        Err(Error::DockerResponseServerError { status_code: 404, .. }) => Ok(None),
        found => found.map(|image| image.id).map_err(failed("look up the image")),
    }
}

pub(crate) async fn pull_if_missing(docker: &Docker, image: &str) -> Result<(), SandboxError> {
    if image_id(docker, image).await?.is_some() {
        return Ok(());
    }
    let options = CreateImageOptions { from_image: Some(image.into()), ..Default::default() };
    let login = super::logins::for_image(image).await?;
    let pull = docker.create_image(Some(options), None, login).try_for_each(|_| async { Ok(()) });
    let (cause, transient) = match timeout(PULL_LIMIT, pull).await {
        Ok(Ok(())) => return Ok(()),
        Ok(Err(error)) => (error.to_string(), !is_refusal(&error)),
        Err(_) => (format!("it took over {} minutes", PULL_LIMIT.as_secs() / 60), true),
    };
    Err(SandboxError::Pull { image: image.into(), cause, transient })
}

/// Gives the new container's id.
pub(crate) async fn create(docker: &Docker, body: ContainerCreateBody) -> Result<String, SandboxError> {
    // The service of rootless Podman 4.3 can crash when two requests look up the user's ids at once.
    static TURN: Mutex<()> = Mutex::const_new(());
    let takes_turns = kind_of(docker).await?.users == UserMapping::KeptOnRequest;
    let _turn = if takes_turns { Some(TURN.lock().await) } else { None };
    Ok(docker.create_container(None, body).await.map_err(failed("create a container"))?.id)
}

/// Kills and removes a container, and returns when it is gone.
pub(crate) async fn remove(docker: &Docker, id: &str) -> Result<(), SandboxError> {
    let options = RemoveContainerOptions { force: true, v: true, ..Default::default() };
    match docker.remove_container(id, Some(options)).await {
        Ok(()) | Err(Error::DockerResponseServerError { status_code: 404, .. }) => Ok(()),
        // Another removal is under way. If that has just failed, the wait times out, and the container is collected
        // later.
        Err(Error::DockerResponseServerError { status_code: 409, .. }) => {
            let removed = docker.wait_container(id, Some(WaitContainerOptions { condition: "removed".into() }));
            let _ = timeout(REMOVAL_LIMIT, removed.try_for_each(|_| async { Ok(()) })).await;
            Ok(())
        }
        Err(cause) => Err(failed("remove a container")(cause)),
    }
}

pub(crate) async fn kill(docker: &Docker, id: &str) -> Result<(), SandboxError> {
    match docker.kill_container(id, None).await {
        // The engine answers 409 for a container that does not run.
        Ok(()) | Err(Error::DockerResponseServerError { status_code: 404 | 409, .. }) => Ok(()),
        Err(cause) => Err(failed("stop a container")(cause)),
    }
}

pub(crate) async fn remove_all(docker: &Docker, roots: &[PathBuf], of: &str) -> Result<(), SandboxError> {
    // Podman keeps a container while others share its network, and does not always say so.
    // Such a one has further turns.
    for turns_left in (0..MOST_TURNS_TO_REMOVE).rev() {
        let containers = list(docker, roots, Some(of)).await?;
        if containers.is_empty() {
            break;
        }
        for container in containers {
            let removed = remove(docker, &container.id).await;
            if turns_left == 0 {
                removed?;
            }
        }
    }
    Ok(())
}

/// Lists the containers whose sandboxes lie in these folders: all, or those `of` one sandbox, run or repository.
pub(crate) async fn list(
    docker: &Docker,
    roots: &[PathBuf],
    of: Option<&str>,
) -> Result<Vec<ContainerStatus>, SandboxError> {
    let filters = HashMap::from([("label".to_owned(), vec![SANDBOX_LABEL.to_owned()])]);
    let options = ListContainersOptions { all: true, filters: Some(filters), ..Default::default() };
    let deadline = Instant::now() + LONGEST_UNKNOWN_STATE;
    let containers = loop {
        match docker.list_containers(Some(options.clone())).await {
            // Between a container's end and its clean-up, Podman gives it a state that Docker's API does not have.
            Err(Error::JsonDataError { .. }) if Instant::now() < deadline => sleep(Duration::from_millis(100)).await,
            listed => break listed.map_err(failed("list containers"))?,
        }
    };
    let ours = containers.into_iter().filter_map(|container| {
        let labels = container.labels?;
        let folder = Path::new(labels.get(SANDBOX_LABEL)?);
        let sandbox_id = folder.file_name()?.to_str()?;
        let is_of = |id: &str| belongs_to(sandbox_id, id) || labels.get(REPO_LABEL).is_some_and(|repo| repo == id);
        let is_in_roots = roots.iter().any(|root| folder.parent() == Some(root));
        if !of.is_none_or(is_of) || !is_in_roots {
            return None;
        }
        Some(ContainerStatus { id: container.id?, sandbox_id: sandbox_id.into(), state: container.state?.to_string() })
    });
    Ok(ours.collect())
}
