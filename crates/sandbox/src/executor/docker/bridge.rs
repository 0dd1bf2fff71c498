//! Joins a container to its proxy where the engine runs in a virtual machine. No socket can be handed out of that, so
//! each connection is carried over the standard input and output of an `exec` of the relay.

use std::path::{Path, PathBuf};

use bollard::Docker;
use bollard::errors::Error;
use bollard::exec::StartExecResults;
use bollard::models::ExecConfig;
use futures_util::TryStreamExt;
use tokio::io::AsyncWriteExt;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use crate::proxy;

/// Lasts for one command, whose end kills the relays with all else in the container. Dropping it ends its connections.
pub(super) struct Bridge {
    _serving: AbortOnDropHandle<()>,
}

#[derive(Clone)]
struct Relays {
    docker: Docker,
    container: String,
    /// The sandbox's folder that has the proxy's socket.
    etc: PathBuf,
}

impl Bridge {
    /// Returns once the port is open in the container.
    pub(super) async fn open(docker: &Docker, container: &str, etc: &Path) -> Result<Self, Error> {
        let relays = Relays { docker: docker.clone(), container: container.into(), etc: etc.into() };
        let StartExecResults::Attached { mut output, .. } = relays.start("listen").await? else {
            unreachable!("it was not started detached")
        };
        output.try_next().await?;
        let serve = async move {
            let mut carriers = JoinSet::new();
            while let Ok(Some(frame)) = output.try_next().await {
                for _ in frame.as_ref() {
                    while carriers.len() >= proxy::MAX_CONNECTIONS {
                        carriers.join_next().await;
                    }
                    carriers.spawn(relays.clone().carry_one_connection());
                }
            }
        };
        Ok(Self { _serving: AbortOnDropHandle::new(tokio::spawn(serve)) })
    }
}

impl Relays {
    async fn start(&self, mode: &str) -> Result<StartExecResults, Error> {
        let exec = ExecConfig {
            cmd: Some(vec!["/sandbox/etc/relay".into(), mode.into()]),
            attach_stdin: Some(true),
            attach_stdout: Some(true),
            ..Default::default()
        };
        self.docker.start_exec(&self.docker.create_exec(&self.container, exec).await?.id, None).await
    }

    /// A connection that breaks is the concern of the program that made it.
    async fn carry_one_connection(self) -> Result<(), Error> {
        let StartExecResults::Attached { mut output, mut input } = self.start("carry").await? else {
            unreachable!("it was not started detached")
        };
        let (mut from_the_proxy, mut to_the_proxy) = proxy::connect(&self.etc).await?.into_split();
        let inwards = async {
            tokio::io::copy(&mut from_the_proxy, &mut input).await?;
            input.shutdown().await?;
            std::future::pending().await
        };
        let outwards = async {
            while let Some(frame) = output.try_next().await? {
                to_the_proxy.write_all(frame.as_ref()).await?;
            }
            Ok(())
        };
        tokio::select! {
            failed = inwards => failed,
            ended = outwards => ended,
        }
    }
}
