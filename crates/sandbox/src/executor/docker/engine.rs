//! The Docker engine: reaching it, getting images, and finding and clearing away our containers.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bollard::Docker;
use bollard::errors::Error;
use bollard::query_parameters::{
    CreateImageOptions, ListContainersOptions, RemoveContainerOptions, WaitContainerOptions,
};
use futures_util::TryStreamExt;
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use crate::error::is_refusal;
use crate::{SandboxError, belongs_to};
use forgecrew_domain::environment::check_image;

/// The folder of a container's site, by which it is found after a restart, and its repository.
pub const SITE_LABEL: &str = "forgecrew.site";
pub const REPO_LABEL: &str = "forgecrew.repository";

const PULL_LIMIT: Duration = Duration::from_secs(20 * 60);
const REMOVAL_LIMIT: Duration = Duration::from_secs(60);

/// A container, as the engine reports it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Observed {
    pub id: String,
    pub site: String,
    /// Such as `running` or `exited`.
    pub state: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Description {
    pub version: String,
    /// The limits that it cannot enforce.
    pub unenforced: Vec<String>,
}

pub fn failed(doing: &'static str) -> impl FnOnce(Error) -> SandboxError {
    move |cause| SandboxError::Docker { doing, cause }
}

pub async fn connect() -> Result<Docker, SandboxError> {
    let docker = Docker::connect_with_defaults().map_err(failed("be reached"))?;
    docker.negotiate_version().await.map_err(failed("be reached"))
}

pub async fn describe(docker: &Docker) -> Result<Description, SandboxError> {
    let info = docker.info().await.map_err(failed("describe itself"))?;
    let limits = [("CPU", info.cpu_cfs_quota), ("memory", info.memory_limit), ("processes", info.pids_limit)];
    let unenforced = limits.into_iter().filter(|(_, supported)| *supported == Some(false));
    Ok(Description {
        version: info.server_version.unwrap_or_default(),
        unenforced: unenforced.map(|(limit, _)| limit.into()).collect(),
    })
}

/// `None` if the engine does not have the image.
pub async fn image_id(docker: &Docker, image: &str) -> Result<Option<String>, SandboxError> {
    check_image(image).map_err(|problem| SandboxError::Refused(format!("The image {problem}.")))?;
    match docker.inspect_image(image).await {
        Err(Error::DockerResponseServerError { status_code: 404, .. }) => Ok(None),
        found => found.map(|image| image.id).map_err(failed("look up the image")),
    }
}

pub async fn pull_if_missing(docker: &Docker, image: &str) -> Result<(), SandboxError> {
    if image_id(docker, image).await?.is_some() {
        return Ok(());
    }
    let options = CreateImageOptions { from_image: Some(image.into()), ..Default::default() };
    let pull = docker.create_image(Some(options), None, None).try_for_each(|_| async { Ok(()) });
    let (cause, transient) = match timeout(PULL_LIMIT, pull).await {
        Ok(Ok(())) => return Ok(()),
        Ok(Err(error)) => (error.to_string(), !is_refusal(&error)),
        Err(_) => (format!("it took over {} minutes", PULL_LIMIT.as_secs() / 60), true),
    };
    Err(SandboxError::Pull { image: image.into(), cause, transient })
}

/// Kills and removes a container, and returns when it is gone.
pub async fn remove(docker: &Docker, id: &str) -> Result<(), SandboxError> {
    let options = RemoveContainerOptions { force: true, v: true, ..Default::default() };
    match docker.remove_container(id, Some(options)).await {
        Ok(()) | Err(Error::DockerResponseServerError { status_code: 404, .. }) => Ok(()),
        // Another removal is under way. If it has just failed, nothing ends the wait, and the container is collected later.
        Err(Error::DockerResponseServerError { status_code: 409, .. }) => {
            let removed = docker.wait_container(id, Some(WaitContainerOptions { condition: "removed".into() }));
            let _ = timeout(REMOVAL_LIMIT, removed.try_for_each(|_| async { Ok(()) })).await;
            Ok(())
        }
        Err(cause) => Err(failed("remove a container")(cause)),
    }
}

pub async fn kill(docker: &Docker, id: &str) -> Result<(), SandboxError> {
    match docker.kill_container(id, None).await {
        // 409: it does not run.
        Ok(()) | Err(Error::DockerResponseServerError { status_code: 404 | 409, .. }) => Ok(()),
        Err(cause) => Err(failed("stop a container")(cause)),
    }
}

pub async fn remove_all(docker: &Docker, roots: &[PathBuf], of: &str) -> Result<(), SandboxError> {
    for container in list(docker, roots, Some(of)).await? {
        remove(docker, &container.id).await?;
    }
    Ok(())
}

/// The containers whose sites lie in these folders: all, or those `of` one site, run or repository.
pub async fn list(docker: &Docker, roots: &[PathBuf], of: Option<&str>) -> Result<Vec<Observed>, SandboxError> {
    let filters = HashMap::from([("label".to_owned(), vec![SITE_LABEL.to_owned()])]);
    let options = ListContainersOptions { all: true, filters: Some(filters), ..Default::default() };
    let containers = docker.list_containers(Some(options)).await.map_err(failed("list containers"))?;
    let ours = containers.into_iter().filter_map(|container| {
        let labels = container.labels?;
        let folder = Path::new(labels.get(SITE_LABEL)?);
        let site = folder.file_name()?.to_str()?;
        let is_meant = of.is_none_or(|id| belongs_to(site, id) || labels.get(REPO_LABEL).is_some_and(|it| it == id));
        let observed = Observed { id: container.id?, site: site.into(), state: container.state?.to_string() };
        (is_meant && roots.iter().any(|root| folder.parent() == Some(root))).then_some(observed)
    });
    Ok(ours.collect())
}
