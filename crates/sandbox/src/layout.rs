//! The folders of one sandbox, on this machine and as its commands see them.

use std::path::PathBuf;

use forgecrew_domain::environment::WORKSPACE;

/// Bubblewrap and Docker show a sandbox's folders at these paths. They are the same in every sandbox, so what `setup`
/// wrote in one works in another.
pub(crate) const HOME: &str = "/sandbox/home";
pub(crate) const PROVIDED: &str = "/sandbox/etc";

/// One sandbox's folder on this machine. In a container, commands may write all of it, so once one has run,
/// nothing in it is reached by its path.
#[derive(Clone)]
pub(crate) struct SandboxLayout(pub PathBuf);

impl SandboxLayout {
    pub(crate) fn workspace(&self) -> PathBuf {
        self.0.join("workspace")
    }

    pub(crate) fn home(&self) -> PathBuf {
        self.0.join("home")
    }

    pub(crate) fn tmp(&self) -> PathBuf {
        self.0.join("tmp")
    }

    /// This folder holds the files that the bot provides. Commands see it as `PROVIDED`.
    pub(crate) fn etc(&self) -> PathBuf {
        self.0.join("etc")
    }

    /// Returns the writable folders, each with the path at which bubblewrap shows it.
    pub(crate) fn mounts(&self) -> [(PathBuf, &'static str); 3] {
        [(self.workspace(), WORKSPACE), (self.home(), HOME), (self.tmp(), "/tmp")]
    }
}
