//! Gets a site's image: from a registry, or by building a repository's Dockerfile.

use std::collections::HashMap;
use std::io::Read;
use std::time::Duration;

use bollard::Docker;
use bollard::errors::Error;
use bollard::query_parameters::{BuildImageOptions, ListImagesOptions, RemoveImageOptions};
use cap_std::fs::Dir;
use futures_util::TryStreamExt;
use tokio::time::timeout;

use super::Recipe;
use super::engine::{failed, image_id, pull_if_missing};
use crate::clip::Clip;
use crate::host::Host;
use crate::{SandboxError, blocking};
use forgecrew_domain::environment::{BUILT, Build};

/// Within a site: the archive to build from. Within that: the Dockerfile, wherever the repository has it.
pub const CONTEXT: &str = "etc/context.tar";
pub const DOCKERFILE: &str = ".forgecrew.Dockerfile";
pub const MOST_CONTEXT_BYTES: usize = 200_000_000;
const BUILD_LIMIT: Duration = Duration::from_secs(20 * 60);
/// For each repository, since runs that began on earlier commits go on in theirs.
const MOST_KEPT: usize = 3;

pub async fn provide(docker: &Docker, recipe: &Recipe) -> Result<(), SandboxError> {
    match (recipe.image.starts_with(BUILT), &recipe.build) {
        (false, _) => pull_if_missing(docker, &recipe.image).await,
        _ if image_id(docker, &recipe.image).await?.is_some() => Ok(()),
        (true, Some(how)) => build(docker, recipe, how).await,
        (true, None) => {
            Err(SandboxError::Interrupted("The repository's image is gone, and has to be built again.".into()))
        }
    }
}

async fn build(docker: &Docker, recipe: &Recipe, how: &Build) -> Result<(), SandboxError> {
    let folder = recipe.folder.clone();
    let context = blocking(move || {
        let (mut bytes, site) = (Vec::new(), Dir::open_ambient_dir(&folder, cap_std::ambient_authority()));
        let read =
            site.and_then(|site| site.open(CONTEXT)?.take(2 * MOST_CONTEXT_BYTES as u64).read_to_end(&mut bytes));
        read.map(|_| bytes).map_err(SandboxError::files("read what to build in", &folder))
    });
    let own = how.args.iter().map(|(name, value)| (name.clone(), value.to_string()));
    let options = BuildImageOptions {
        dockerfile: DOCKERFILE.into(),
        t: Some(recipe.image.clone()),
        target: how.target.clone().unwrap_or_default(),
        buildargs: Some(Host::current().proxies().chain(own).collect()),
        rm: true,
        forcerm: true,
        ..Default::default()
    };
    let mut output = Clip::new(3000);
    let steps = docker.build_image(options, None, Some(bollard::body_full(context.await?.into())));
    let built = steps.try_for_each(|step| {
        output.push(step.stream.unwrap_or_default().as_bytes());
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
        how.dockerfile,
        output.finish().trim_end()
    )))
}

/// What is in use, or cannot be removed, stays until the next build.
async fn remove_old(docker: &Docker, new: &str) {
    let name = new.rsplit_once(':').unwrap_or_default().0;
    let filters = Some(HashMap::from([("reference".to_owned(), vec![name.to_owned()])]));
    let mut images =
        docker.list_images(Some(ListImagesOptions { filters, ..Default::default() })).await.unwrap_or_default();
    images.sort_by_key(|image| std::cmp::Reverse(image.created));
    let tags: Vec<_> = images.into_iter().flat_map(|image| image.repo_tags).collect();
    let old: Vec<_> = tags.into_iter().filter(|tag| tag != new && tag.starts_with(name)).skip(MOST_KEPT - 1).collect();
    for tag in old {
        let _ = docker.remove_image(&tag, None::<RemoveImageOptions>, None).await;
    }
}
