//! A sandbox on a runner, as the server sees it: both an `Executor` and a `Workspace`.

use std::sync::OnceLock;
use std::time::Duration;

use async_trait::async_trait;
use serde::de::DeserializeOwned;
use tokio::sync::Mutex;

use super::{Link, Request, SandboxTask};
use crate::executor::output::OutputBuffer;
use crate::executor::server::ServingExecutor;
use crate::executor::{CommandReply, Executor};
use crate::workspace::{Checkpoint, Content, Matches, Query, Workspace, WorkspaceError, Written};
use crate::{SandboxError, SandboxTarget};
use forgecrew_domain::action::Exit;
use forgecrew_domain::environment::Segment;
use forgecrew_domain::ids::TreeId;
use forgecrew_git::Mirror;
use forgecrew_plumbing::blocking;

pub(crate) struct RemoteSandbox {
    link: Link,
    run: Segment,
    name: Segment,
    path: String,
    mirror: Mirror,
    /// The tree of the last checkpoint.
    tree: Mutex<TreeId>,
    /// Why the runner could not be used, once that has happened.
    lost: OnceLock<String>,
}

impl RemoteSandbox {
    pub(crate) fn new(link: Link, target: &SandboxTarget, name: Segment, path: String, tree: TreeId) -> Self {
        let run = target.spec.run.clone();
        let mirror = target.mirror.clone();
        Self { link, run, name, path, mirror, tree: Mutex::new(tree), lost: OnceLock::new() }
    }

    async fn call<T: DeserializeOwned>(&self, task: SandboxTask, limit: Duration) -> Result<T, SandboxError> {
        self.link.call(&Request::InSandbox { run: self.run.clone(), name: self.name.clone(), task }, limit).await
    }

    async fn in_workspace<T: DeserializeOwned>(&self, task: SandboxTask) -> Result<T, WorkspaceError> {
        self.call(task, Duration::ZERO).await.map_err(|error| match error {
            SandboxError::Workspace(error) => error,
            other => WorkspaceError::Lost(self.lost.get_or_init(|| other.to_string()).clone()),
        })
    }
}

#[async_trait]
impl Executor for RemoteSandbox {
    fn path(&self) -> &str {
        &self.path
    }

    async fn run(&self, command: &str, limit: Duration, output: &mut OutputBuffer) -> Result<Exit, SandboxError> {
        let task =
            SandboxTask::Run { command: command.into(), output_bytes: output.limit(), seconds: Some(limit.as_secs()) };
        let reply: CommandReply = self.call(task, limit).await?;
        output.push(reply.output.as_bytes());
        Ok(reply.exit)
    }

    async fn stop(&self) -> Result<(), SandboxError> {
        self.call(SandboxTask::Close, Duration::ZERO).await
    }
}

#[async_trait]
impl ServingExecutor for RemoteSandbox {
    async fn replace_the_server(&self, command: Option<&str>, output: &mut OutputBuffer) -> Result<Exit, SandboxError> {
        let task = SandboxTask::ReplaceTheServer { command: command.map(String::from), output_bytes: output.limit() };
        let reply: CommandReply = self.call(task, Duration::ZERO).await?;
        output.push(reply.output.as_bytes());
        Ok(reply.exit)
    }
}

#[async_trait]
impl Workspace for RemoteSandbox {
    async fn read(&self, path: &str) -> Result<Content, WorkspaceError> {
        self.in_workspace(SandboxTask::Read { path: path.into() }).await
    }

    async fn write(&self, path: &str, content: Vec<u8>) -> Result<Written, WorkspaceError> {
        self.in_workspace(SandboxTask::Write { path: path.into(), content }).await
    }

    async fn list(&self) -> Result<Vec<String>, WorkspaceError> {
        self.in_workspace(SandboxTask::List).await
    }

    async fn search(&self, query: Query) -> Result<Matches, WorkspaceError> {
        self.in_workspace(SandboxTask::Search(query)).await
    }

    async fn checkpoint(&self) -> Result<Option<Checkpoint>, WorkspaceError> {
        let mut tree = self.tree.lock().await;
        let Some(new) = self.in_workspace::<Option<Checkpoint>>(SandboxTask::Checkpoint).await? else {
            return Ok(None);
        };
        let mirror = self.mirror.clone();
        let before = tree.clone();
        let received = blocking(move || mirror.receive(&new.pack, &new.tree, &before).map(|()| new)).await;
        let name = &self.link.runner.name;
        let new = received
            .map_err(|error| WorkspaceError::Lost(format!("The runner `{name}` sent a faulty checkpoint: {error}")))?;
        *tree = new.tree.clone();
        Ok(Some(new))
    }

    async fn links_out(&self) -> Result<Vec<String>, WorkspaceError> {
        self.in_workspace(SandboxTask::LinksOut).await
    }

    async fn ignored_files(&self) -> Result<Vec<String>, WorkspaceError> {
        self.in_workspace(SandboxTask::IgnoredFiles).await
    }

    fn check(&self) -> Result<(), WorkspaceError> {
        match self.lost.get() {
            Some(reason) => Err(WorkspaceError::Lost(reason.clone())),
            None => Ok(()),
        }
    }
}
