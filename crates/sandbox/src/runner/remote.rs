//! A site on a runner, behind the two ports.

use std::sync::OnceLock;
use std::time::Duration;

use async_trait::async_trait;
use serde::de::DeserializeOwned;
use tokio::sync::Mutex;

use super::{Link, Request, SiteTask};
use crate::broker::Ran;
use crate::clip::Clip;
use crate::port::Sandbox;
use crate::workspace::{Checkpoint, Content, Matches, Query, Workspace, WorkspaceError, Written};
use crate::{SandboxError, SandboxTarget, blocking};
use forgecrew_domain::action::Exit;
use forgecrew_domain::environment::Segment;
use forgecrew_domain::ids::TreeId;
use forgecrew_git::Mirror;

pub struct Remote {
    link: Link,
    run: Segment,
    name: Segment,
    path: String,
    mirror: Mirror,
    /// The last checkpoint.
    tree: Mutex<TreeId>,
    lost: OnceLock<String>,
}

impl Remote {
    pub fn new(link: Link, place: &SandboxTarget, name: Segment, path: String, tree: TreeId) -> Self {
        let (run, mirror) = (place.order.run.clone(), place.mirror.clone());
        Self { link, run, name, path, mirror, tree: Mutex::new(tree), lost: OnceLock::new() }
    }

    async fn call<T: DeserializeOwned>(&self, task: SiteTask, limit: Duration) -> Result<T, SandboxError> {
        self.link.call(&Request::InSite { run: self.run.clone(), name: self.name.clone(), task }, limit).await
    }

    async fn in_workspace<T: DeserializeOwned>(&self, task: SiteTask) -> Result<T, WorkspaceError> {
        self.call(task, Duration::ZERO).await.map_err(|error| match error {
            SandboxError::Workspace(error) => error,
            other => WorkspaceError::Lost(self.lost.get_or_init(|| other.to_string()).clone()),
        })
    }
}

#[async_trait]
impl Sandbox for Remote {
    fn path(&self) -> &str {
        &self.path
    }

    async fn run(&self, command: &str, limit: Duration, output: &mut Clip) -> Result<Exit, SandboxError> {
        let ran: Ran = self
            .call(
                SiteTask::Run { command: command.into(), output_bytes: output.limit(), seconds: Some(limit.as_secs()) },
                limit,
            )
            .await?;
        output.push(ran.output.as_bytes());
        Ok(ran.exit)
    }

    async fn stop(&self) -> Result<(), SandboxError> {
        self.call(SiteTask::Close, Duration::ZERO).await
    }
}

#[async_trait]
impl Workspace for Remote {
    async fn read(&self, path: &str) -> Result<Content, WorkspaceError> {
        self.in_workspace(SiteTask::Read { path: path.into() }).await
    }

    async fn write(&self, path: &str, content: Vec<u8>) -> Result<Written, WorkspaceError> {
        self.in_workspace(SiteTask::Write { path: path.into(), content }).await
    }

    async fn list(&self) -> Result<Vec<String>, WorkspaceError> {
        self.in_workspace(SiteTask::List).await
    }

    async fn search(&self, query: Query) -> Result<Matches, WorkspaceError> {
        self.in_workspace(SiteTask::Search(query)).await
    }

    async fn checkpoint(&self) -> Result<Option<Checkpoint>, WorkspaceError> {
        let mut tree = self.tree.lock().await;
        let Some(new) = self.in_workspace::<Option<Checkpoint>>(SiteTask::Checkpoint).await? else { return Ok(None) };
        let (mirror, before) = (self.mirror.clone(), tree.clone());
        let received = blocking(move || Ok(mirror.receive(&new.pack, &new.tree, &before).map(|()| new)?)).await;
        let name = &self.link.runner.name;
        let new = received
            .map_err(|error| WorkspaceError::Lost(format!("The runner `{name}` sent a faulty checkpoint: {error}")))?;
        *tree = new.tree.clone();
        Ok(Some(new))
    }

    async fn links_out(&self) -> Result<Vec<String>, WorkspaceError> {
        self.in_workspace(SiteTask::LinksOut).await
    }

    async fn ignored_files(&self) -> Result<Vec<String>, WorkspaceError> {
        self.in_workspace(SiteTask::IgnoredFiles).await
    }

    fn check(&self) -> Result<(), WorkspaceError> {
        self.lost.get().cloned().map(WorkspaceError::Lost).map_or(Ok(()), Err)
    }
}
