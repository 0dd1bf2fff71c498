//! Takes a registry's login from where `docker login` or `podman login` has put it.
//!
//! A repository chooses its image, and its agents can read all of that.
//! So a login is used only for images that the operator has listed.

use bollard::auth::DockerCredentials;
use docker_credential::DockerCredential;
use forgecrew_plumbing::blocking;

use crate::SandboxError;

const LISTED_IN: &str = "FORGECREW_IMAGE_LOGINS";
const DOCKER_HUB: &str = "docker.io";

pub(super) async fn for_image(image: &str) -> Result<Option<DockerCredentials>, SandboxError> {
    let Some(registry) = registry_if_listed(image, &std::env::var(LISTED_IN).unwrap_or_default()) else {
        return Ok(None);
    };
    let server = if registry == DOCKER_HUB { "https://index.docker.io/v1/".to_owned() } else { registry.clone() };
    let none = DockerCredentials { serveraddress: Some(server.clone()), ..DockerCredentials::default() };
    let found = blocking(move || {
        docker_credential::get_credential(&server).or_else(|_| docker_credential::get_podman_credential(&server)).ok()
    });
    match found.await {
        Some(DockerCredential::IdentityToken(token)) => {
            Ok(Some(DockerCredentials { identitytoken: Some(token), ..none }))
        }
        Some(DockerCredential::UsernamePassword(user, password)) => {
            Ok(Some(DockerCredentials { username: Some(user), password: Some(password), ..none }))
        }
        None => Err(SandboxError::Refused(format!(
            "{LISTED_IN} lists `{image}`, but the bot's user has no login there. The operator can run `docker login {registry}`."
        ))),
    }
}

/// `listed` has registries, or folders of them, with commas between.
fn registry_if_listed(image: &str, listed: &str) -> Option<String> {
    let full_name = match image.split_once('/') {
        Some((first, _)) if first.contains(['.', ':']) || first == "localhost" => image.to_owned(),
        Some(_) => format!("{DOCKER_HUB}/{image}"),
        None => format!("{DOCKER_HUB}/library/{image}"),
    };
    let mut entries = listed.split(',').map(|entry| entry.trim().trim_end_matches('/'));
    if !entries.any(|entry| full_name.starts_with(&format!("{entry}/"))) {
        return None;
    }
    full_name.split('/').next().map(Into::into)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_is_only_for_what_the_operator_has_listed() {
        for (image, registry) in [
            ("registry.test:5000/shop/build:1", Some("registry.test:5000")),
            ("registry.test:5000/shopping/build:1", None),
            ("python:3.12", Some("docker.io")),
            ("shop/secret:1", None),
        ] {
            assert_eq!(registry_if_listed(image, "registry.test:5000/shop/, docker.io/library").as_deref(), registry);
            assert_eq!(registry_if_listed(image, ""), None);
        }
    }
}
