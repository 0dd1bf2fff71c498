//! Runs a repository's `setup`, keeps its result, and copies that into new sites.

use std::ffi::OsStr;
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Instant;

use regex::Regex;

use super::clip::Clip;
use super::port::Layout;
use super::site::{Site, outcome};
use super::{Place, SandboxError, Sandboxes, blocking, files};
use crate::domain::action::{Action, CommandOutcome, Exit};
use crate::domain::ids::TreeId;
use crate::domain::policy::Permit;
use crate::domain::settings::Environment;
use crate::domain::text::Text;

/// The name of the throwaway site.
const THROWAWAY: &str = "setup";

/// `~/.local/bin` comes first on every command's PATH.
const PRIVATE_PYTHON: &str = r#"python3 -m venv "$HOME/.local""#;

static BARE_PIP: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)(^|[;&|])\s*(python3?\s+-m\s+)?pip3?\s").expect("the pattern is valid"));

/// A permitted `Action::Setup`.
pub struct Setup<'a> {
    environment: &'a Environment,
    commands: &'a [Text],
    tree: &'a TreeId,
}

impl<'a> Setup<'a> {
    pub fn new(place: &Place<'a>, permit: &'a Permit) -> Result<Self, SandboxError> {
        match (permit.action(), place.environment) {
            (Action::Setup { commands, tree, .. }, Some(environment)) => Ok(Self { environment, commands, tree }),
            _ => Err(SandboxError::Misuse("`setup` was started with another action's permit, or with no sandbox")),
        }
    }

    /// All that the result depends on.
    fn key(&self) -> String {
        format!("{:?}", (self.environment, self.commands, self.tree))
    }

    /// A bare `pip install` aims at the machine's own Python. Under bubblewrap that is read-only;
    /// with no sandbox it would be changed, and `-e` would point all sites at one site's code.
    fn needs_private_python(&self) -> bool {
        !matches!(self.environment, Environment::Docker { .. })
            && self.commands.iter().any(|command| BARE_PIP.is_match(command))
    }
}

impl Sandboxes {
    /// Runs the commands of a permitted `setup` in order, with network, until one fails. If none
    /// does, the result replaces the one that was kept for this run.
    pub async fn set_up(&self, place: &Place<'_>, permit: &Permit) -> Result<CommandOutcome, SandboxError> {
        self.set_up_at(place, THROWAWAY, &Setup::new(place, permit)?).await
    }

    /// The result of `setup` for the site `name`, made now if need be.
    pub(super) async fn kept_for(
        &self,
        place: &Place<'_>,
        name: &str,
        setup: &Setup<'_>,
    ) -> Result<Kept, SandboxError> {
        // Installers write absolute paths. With no sandbox those differ by site, so each site
        // needs a result that was made at its own path.
        let made_at = if *setup.environment == Environment::None { name } else { THROWAWAY };
        let kept = self.kept(place, made_at);
        if !tokio::fs::read_to_string(kept.key()).await.is_ok_and(|key| key == setup.key()) {
            let outcome = self.set_up_at(place, made_at, setup).await?;
            if !outcome.succeeded() {
                return Err(SandboxError::Setup(outcome));
            }
        }
        Ok(kept)
    }

    fn kept(&self, place: &Place<'_>, made_at: &str) -> Kept {
        Kept(Layout(self.folder(place.run).join("kept").join(made_at)))
    }

    async fn set_up_at(
        &self,
        place: &Place<'_>,
        name: &str,
        setup: &Setup<'_>,
    ) -> Result<CommandOutcome, SandboxError> {
        let (started, mut output) = (Instant::now(), Clip::new(place.limits.output_bytes));
        let site = self.open(place, name, setup.tree, None, true).await?;

        let first = setup.needs_private_python().then_some(PRIVATE_PYTHON);
        let commands: Vec<&str> = first.into_iter().chain(setup.commands.iter().map(Text::as_str)).collect();
        for command in commands {
            output.push_line(&format!("$ {command}"));
            let exit = site.run(command, &mut output).await?;
            if exit != Exit::Code(0) {
                site.stop().await;
                return Ok(outcome(exit, output, started));
            }
        }

        let (kept, key) = (self.kept(place, name), setup.key());
        blocking(move || kept.replace_with(&site, &key)).await?;
        Ok(outcome(Exit::Code(0), output, started))
    }
}

/// A site in which `setup` succeeded, moved aside. It counts only while it has a key.
pub struct Kept(Layout);

impl Kept {
    fn key(&self) -> PathBuf {
        self.0.0.join("key")
    }

    /// The paths that `setup` added to the workspace, each ended by NUL.
    fn created(&self) -> PathBuf {
        self.0.0.join("created")
    }

    /// The key is removed first and written last, so a crash leaves one whole result or none.
    fn replace_with(&self, site: &Site, key: &str) -> Result<(), SandboxError> {
        let created = site.folder.created()?;
        let created: Vec<u8> = created.iter().flat_map(|path| [path.as_os_str().as_bytes(), b"\0"].concat()).collect();
        let folder = &self.0.0;
        let replace = || {
            fs::create_dir_all(folder)?;
            fs::write(self.key(), "")?;
            files::remove(folder)?;
            fs::rename(&site.layout.0, folder)?;
            fs::write(self.created(), created)?;
            fs::write(self.key(), key)
        };
        replace().map_err(SandboxError::files("keep the result of `setup` in", folder))
    }

    /// Blocking. Returns the paths that it added to the site's workspace.
    pub fn copy_to(&self, site: &Layout) -> Result<Vec<PathBuf>, SandboxError> {
        let copy = || -> io::Result<_> {
            files::graft(&self.0.0, &site.0, vec!["home".into()])?;
            let list = fs::read(self.created())?;
            let created = list.split(|&byte| byte == 0).filter(|path| !path.is_empty());
            let created = created.map(|path| OsStr::from_bytes(path).into()).collect();
            files::graft(&self.0.workspace(), &site.workspace(), created)
        };
        copy().map_err(SandboxError::files("copy the result of `setup` to", &site.0))
    }
}
