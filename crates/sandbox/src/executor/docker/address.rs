//! Finds the container engine as the `docker` and `podman` commands would.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::host::Host;

const USUAL_SOCKET: &str = "/var/run/docker.sock";

/// `DOCKER_HOST`, or else the current Docker context, or else the first of the usual sockets that is there.
pub(super) fn of_the_engine(host: &Host) -> String {
    let variable = |name: &str| host.0.get(name).filter(|value| !value.is_empty());
    if let Some(address) = variable("DOCKER_HOST").cloned().or_else(|| of_the_current_context(host)) {
        return address;
    }
    let of_the_user = variable("XDG_RUNTIME_DIR")
        .into_iter()
        .flat_map(|folder| ["docker.sock", "podman/podman.sock"].map(|socket| Path::new(folder).join(socket)));
    let mut sockets =
        [PathBuf::from(USUAL_SOCKET)].into_iter().chain(of_the_user).chain(["/run/podman/podman.sock".into()]);
    let may_be_used = |socket: &PathBuf| rustix::fs::access(socket, rustix::fs::Access::WRITE_OK).is_ok();
    format!("unix://{}", sockets.find(may_be_used).unwrap_or(USUAL_SOCKET.into()).display())
}

fn of_the_current_context(host: &Host) -> Option<String> {
    let folder = host.0.get("DOCKER_CONFIG").map(PathBuf::from).or_else(|| Some(host.home()?.join(".docker")))?;
    let json_in = |file: &str| serde_json::from_slice::<Value>(&fs::read(folder.join(file)).ok()?).ok();
    let name = match host.0.get("DOCKER_CONTEXT") {
        Some(name) => name.clone(),
        None => json_in("config.json")?["currentContext"].as_str()?.to_owned(),
    };
    let context = json_in(&format!("contexts/meta/{}/meta.json", hex::encode(Sha256::digest(name))))?;
    Some(context["Endpoints"]["docker"]["Host"].as_str()?.to_owned())
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    #[ignore = "needs the docker command"]
    fn the_context_that_docker_uses_counts_unless_a_variable_names_the_engine() {
        let home = tempfile::tempdir().unwrap();
        for arguments in [
            &["context", "create", "one", "--docker", "host=unix:///one.sock"][..],
            &["context", "create", "two", "--docker", "host=unix:///two.sock"],
            &["context", "use", "one"],
        ] {
            let mut docker = Command::new("docker");
            docker.env_clear().env("PATH", std::env::var("PATH").unwrap()).env("HOME", home.path());
            assert!(docker.args(arguments).output().unwrap().status.success());
        }
        for (name, value, address) in [
            ("DOCKER_HOST", "", "unix:///one.sock"),
            ("DOCKER_CONTEXT", "two", "unix:///two.sock"),
            ("DOCKER_HOST", "unix:///three.sock", "unix:///three.sock"),
        ] {
            let host = Host([("HOME".into(), home.path().display().to_string()), (name.into(), value.into())].into());
            assert_eq!(of_the_engine(&host), address);
        }
    }
}
