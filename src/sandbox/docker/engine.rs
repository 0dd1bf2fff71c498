//! The Docker engine: reaching it, getting images, and clearing away containers.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use bollard::Docker;
use bollard::errors::Error;
use bollard::query_parameters::{CreateImageOptions, ListContainersOptions, RemoveContainerOptions};
use futures_util::TryStreamExt;
use tokio::time::timeout;

use crate::sandbox::SandboxError;
use crate::sandbox::error::is_refusal;

/// The label that holds the folder of a container's site, by which it is found after a restart.
pub const SITE_LABEL: &str = "forgecrew.site";

const PULL_LIMIT: Duration = Duration::from_secs(20 * 60);

pub fn failed(doing: &'static str) -> impl FnOnce(Error) -> SandboxError {
    move |cause| SandboxError::Docker { doing, cause }
}

pub async fn connect() -> Result<Docker, SandboxError> {
    let docker = Docker::connect_with_defaults().map_err(failed("be reached"))?;
    docker.negotiate_version().await.map_err(failed("be reached"))
}

pub async fn pull_if_missing(docker: &Docker, image: &str) -> Result<(), SandboxError> {
    let reference = reference(image).ok_or_else(|| SandboxError::Unavailable {
        problem: format!("{image:?} is not the name of a Docker image"),
        remedy: "Set `image` to a name such as \"python:3.12-slim\".",
    })?;
    match docker.inspect_image(&reference).await {
        Err(Error::DockerResponseServerError { status_code: 404, .. }) => {}
        found => return found.map(drop).map_err(failed("look up the image")),
    }
    let options = CreateImageOptions { from_image: Some(reference), ..Default::default() };
    let pull = docker.create_image(Some(options), None, None).try_for_each(|_| async { Ok(()) });
    let (cause, transient) = match timeout(PULL_LIMIT, pull).await {
        Ok(Ok(())) => return Ok(()),
        Ok(Err(error)) => (error.to_string(), !is_refusal(&error)),
        Err(_) => (format!("it took over {} minutes", PULL_LIMIT.as_secs() / 60), true),
    };
    Err(SandboxError::Pull { image: image.into(), cause, transient })
}

/// The name with a tag, since a pull without one fetches every tag. The name comes from a
/// repository and becomes part of a URL, so anything unusual is refused.
fn reference(image: &str) -> Option<String> {
    let is_part = |part: &str| {
        part.starts_with(|first: char| first.is_ascii_alphanumeric())
            && part.chars().all(|it| it.is_ascii_alphanumeric() || "._-:@".contains(it))
    };
    let tag = if image.rsplit('/').next()?.contains(':') { "" } else { ":latest" };
    image.split('/').all(is_part).then(|| format!("{image}{tag}"))
}

/// Kills and removes a container, if it still exists.
pub async fn remove(docker: &Docker, id: &str) -> Result<(), SandboxError> {
    let options = RemoveContainerOptions { force: true, v: true, ..Default::default() };
    match docker.remove_container(id, Some(options)).await {
        // 409: another removal is under way.
        Ok(()) | Err(Error::DockerResponseServerError { status_code: 404 | 409, .. }) => Ok(()),
        Err(cause) => Err(failed("remove a container")(cause)),
    }
}

/// Removes the containers of every site at or under `folder`.
pub async fn remove_under(docker: &Docker, folder: &Path) -> Result<(), SandboxError> {
    for id in list_under(docker, folder).await? {
        remove(docker, &id).await?;
    }
    Ok(())
}

pub async fn list_under(docker: &Docker, folder: &Path) -> Result<Vec<String>, SandboxError> {
    let filters = HashMap::from([("label".to_owned(), vec![SITE_LABEL.to_owned()])]);
    let options = ListContainersOptions { all: true, filters: Some(filters), ..Default::default() };
    let containers = docker.list_containers(Some(options)).await.map_err(failed("list containers"))?;
    let ours = containers.into_iter().filter_map(|container| {
        container.id.filter(|_| {
            container.labels.iter().filter_map(|it| it.get(SITE_LABEL)).any(|site| Path::new(site).starts_with(folder))
        })
    });
    Ok(ours.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_gets_one_tag_or_is_refused() {
        let check = |image, expected: Option<&str>| assert_eq!(reference(image).as_deref(), expected, "{image}");
        check("python", Some("python:latest"));
        check("python:3.12-slim", Some("python:3.12-slim"));
        check("localhost:5000/team/app", Some("localhost:5000/team/app:latest"));
        check("app@sha256:0123", Some("app@sha256:0123"));
        for image in ["", "two words", "../containers/x", "app?all=1", "app#", "/app", "app/"] {
            check(image, None);
        }
    }
}
