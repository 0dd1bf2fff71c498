//! The port that each kind of sandbox implements, and the folders that it is given.

use std::path::PathBuf;
use std::time::Duration;

use async_trait::async_trait;

use super::SandboxError;
use super::clip::Clip;
use forgecrew_domain::action::Exit;
use forgecrew_domain::environment::WORKSPACE;

/// Where the kinds that isolate show a site's folders. They are the same in every site, so what
/// `setup` wrote in one works in another.
pub const HOME: &str = "/sandbox/home";
pub const PROVIDED: &str = "/sandbox/etc";

#[async_trait]
pub trait Sandbox: Send + Sync {
    /// The workspace's path as commands see it.
    fn path(&self) -> &str;

    /// Runs a shell command in the workspace's root. Its processes end when it exits, when `limit`
    /// passes, when the future is dropped and when the bot dies; only files last.
    async fn run(&self, command: &str, limit: Duration, output: &mut Clip) -> Result<Exit, SandboxError>;

    /// Frees whatever lies outside the site's folder.
    async fn stop(&self) -> Result<(), SandboxError> {
        Ok(())
    }
}

/// One site's folder on this machine. In a container, commands may write all of it, so once one has run,
/// nothing in it is reached by its path.
#[derive(Clone)]
pub struct Layout(pub PathBuf);

impl Layout {
    pub fn workspace(&self) -> PathBuf {
        self.0.join("workspace")
    }

    pub fn home(&self) -> PathBuf {
        self.0.join("home")
    }

    pub fn tmp(&self) -> PathBuf {
        self.0.join("tmp")
    }

    /// Files that the bot provides.
    pub fn etc(&self) -> PathBuf {
        self.0.join("etc")
    }

    /// The writable folders, each with its place under bubblewrap.
    pub fn mounts(&self) -> [(PathBuf, &'static str); 3] {
        [(self.workspace(), WORKSPACE), (self.home(), HOME), (self.tmp(), "/tmp")]
    }
}
