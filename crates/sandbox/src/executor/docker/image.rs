//! Gets a sandbox's image: from a registry, or by building a repository's Dockerfile.

use std::collections::HashMap;
use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

use bollard::Docker;
use bollard::errors::Error;
use bollard::models::BuildInfoAux;
use bollard::query_parameters::{BuildImageOptions, BuilderVersion, ListImagesOptions, RemoveImageOptions};
use cap_std::fs::Dir;
use futures_util::TryStreamExt;
use tokio::time::timeout;

use super::Recipe;
use super::engine::{failed, image_id, kind_of, pull_if_missing};
use crate::SandboxError;
use crate::executor::output::OutputBuffer;
use crate::host::Host;
use forgecrew_domain::environment::{BUILT, Build};
use forgecrew_plumbing::{blocking, random};

/// The archive to build from has this path in a sandbox's folder.
pub(crate) const CONTEXT: &str = "etc/context.tar";
/// The Dockerfile has this name in the archive, wherever the repository has it.
pub(crate) const DOCKERFILE: &str = ".forgecrew.Dockerfile";
pub(crate) const MAX_CONTEXT_BYTES: usize = 200_000_000;
const BUILD_LIMIT: Duration = Duration::from_secs(20 * 60);
/// A repository keeps this many images, since runs that began on earlier commits go on in theirs.
const MAX_IMAGES_PER_REPO: usize = 3;

pub(crate) async fn provide(docker: &Docker, recipe: &Recipe) -> Result<(), SandboxError> {
    if !recipe.image.starts_with(BUILT) {
        return pull_if_missing(docker, &recipe.image).await;
    }
    if image_id(docker, &recipe.image).await?.is_some() {
        return Ok(());
    }
    let Some(build) = &recipe.build else {
        return Err(SandboxError::Interrupted("The repository's image is gone, and has to be built again.".into()));
    };
    build_image(docker, recipe, build).await
}

/// Reads the archive through cap-std, so that no link in the sandbox's folder can lead out of it. This blocks.
fn read_context(folder: &Path) -> io::Result<Vec<u8>> {
    let file = Dir::open_ambient_dir(folder, cap_std::ambient_authority())?.open(CONTEXT)?;
    let mut bytes = Vec::new();
    file.take(2 * MAX_CONTEXT_BYTES as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

async fn build_image(docker: &Docker, recipe: &Recipe, build: &Build) -> Result<(), SandboxError> {
    let folder = recipe.folder.clone();
    let context = blocking(move || read_context(&folder)).await;
    let context = context.map_err(SandboxError::files("read what to build in", &recipe.folder))?;
    let own = build.args.iter().map(|(name, value)| (name.clone(), value.to_string()));
    // This keeps one repository's `RUN --mount=type=cache` from another's.
    let cache_name = ("BUILDKIT_CACHE_MOUNT_NS".to_owned(), name_of(&recipe.image).to_owned());
    let mut options = BuildImageOptions {
        dockerfile: DOCKERFILE.into(),
        t: Some(recipe.image.clone()),
        target: build.target.clone().unwrap_or_default(),
        buildargs: Some(Host::current().proxies().chain(own).chain([cache_name]).collect()),
        rm: true,
        forcerm: true,
        ..Default::default()
    };
    // Podman has no BuildKit, and its own builder reads the same Dockerfiles.
    if !kind_of(docker).await?.is_podman {
        options.version = BuilderVersion::BuilderBuildKit;
        options.session = Some(random::id(24));
    }
    let mut output = OutputBuffer::new(3000);
    let steps = docker.build_image(options, None, Some(bollard::body_full(context.into())));
    let built = steps.try_for_each(|step| {
        output.push(step.stream.unwrap_or_default().as_bytes());
        if let Some(BuildInfoAux::BuildKit(status)) = step.aux {
            status.logs.iter().for_each(|log| output.push(&log.msg));
        }
        std::future::ready(Ok(()))
    });
    let problem = match timeout(BUILD_LIMIT, built).await {
        Ok(Ok(())) => {
            remove_old(docker, &recipe.image).await;
            return Ok(());
        }
        Ok(Err(Error::DockerStreamError { error } | Error::DockerResponseServerError { message: error, .. })) => error,
        Ok(Err(error)) => return Err(failed("build an image")(error)),
        Err(_) => format!("it took over {} minutes", BUILD_LIMIT.as_secs() / 60),
    };
    Err(SandboxError::Refused(format!(
        "`{}` could not be built: {problem}\n\n{}",
        build.dockerfile,
        output.finish().trim_end()
    )))
}

/// All images of a repository have one name, and differ in their tags.
fn name_of(image: &str) -> &str {
    image.rsplit_once(':').unwrap_or_default().0
}

/// Removes a repository's oldest images. One that is in use, or cannot be removed, stays until the next build.
async fn remove_old(docker: &Docker, new: &str) {
    let name = name_of(new);
    let filters = Some(HashMap::from([("reference".to_owned(), vec![name.to_owned()])]));
    let mut images =
        docker.list_images(Some(ListImagesOptions { filters, ..Default::default() })).await.unwrap_or_default();
    images.sort_by_key(|image| std::cmp::Reverse(image.created));
    let tags: Vec<_> = images.into_iter().flat_map(|image| image.repo_tags).collect();
    let old: Vec<_> =
        tags.into_iter().filter(|tag| tag != new && tag.starts_with(name)).skip(MAX_IMAGES_PER_REPO - 1).collect();
    for tag in old {
        let _ = docker.remove_image(&tag, None::<RemoveImageOptions>, None).await;
    }
}
