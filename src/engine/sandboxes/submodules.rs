//! Where a submodule may be fetched from, and with whose credentials.
//!
//! A `.gitmodules` may be a stranger's, and what tests print of a submodule is posted in the thread. So the bot's token
//! is used only for a repository on the same forge that the default branch names, and that everyone who can read the
//! thread can read. All else is fetched as anybody could fetch it.

use std::path::Path;

use forgecrew_crew::Run;
use forgecrew_domain::checkout::SuppliedSubmodule;
use forgecrew_domain::environment::Segment;
use forgecrew_domain::ids::{CommitId, RepoId, RepoKey, ThreadId, TreeId, short_hash};
use forgecrew_domain::run::Prepared;
use forgecrew_forge::Forge;
use forgecrew_git::gitmodules::{Declaration, http_address, name_on};
use forgecrew_git::{HostCheck, Mirror, Remote, RepoError, Source};
use forgecrew_plumbing::blocking;
use reqwest::Url;

use crate::engine::repositories::forges::readable_by_all_readers_of;
use crate::engine::{Engine, StepError};

const INITIALISE: &str = "run `git submodule update --init --recursive` in the checkout";

/// A repository at one tree, which may declare submodules: the project, or one of its submodules.
#[derive(Clone)]
pub(super) struct Declarer {
    pub mirror: Mirror,
    pub source: Source,
    pub tree: TreeId,
    /// Names the mirror.
    pub store: Segment,
    /// How many repositories it is nested in.
    pub depth: usize,
    /// What its relative URLs start from.
    address: Option<Url>,
    /// The same repository's tree, as the default branch has it.
    trusted: Option<TreeId>,
}

pub(super) struct Fetcher<'a> {
    forge: &'a dyn Forge,
    repo: &'a RepoKey,
    /// `None` on the local forge.
    front_page: Option<Url>,
    mirror: &'a Mirror,
    remote: Remote,
    host_check: HostCheck,
    /// What this run was supplied with for other workspaces.
    earlier: Vec<SuppliedSubmodule>,
}

/// Completes "The submodule is empty:".
type Reason = String;

impl<'a> Fetcher<'a> {
    pub(super) async fn new(
        engine: &'a Engine,
        run: &'a Run,
        prepared: &Prepared,
        mirror: &'a Mirror,
    ) -> Result<Self, StepError> {
        let repo = &run.start.repo;
        let forge = engine.forges.of(&run.start.repo)?;
        let front_page =
            engine.config.forges.get(&repo.forge).map(|it| forgecrew_forge::page_of(it, "", ThreadId::NONE));
        Ok(Self {
            forge,
            repo,
            front_page: front_page.and_then(|url| Url::parse(&url).ok()),
            mirror,
            remote: forge.remote(&repo.id).await?,
            host_check: engine.environments.sandboxes.host_check(&prepared.settings.confinement),
            earlier: mirror
                .earlier_supplies(&run.start.run.segment())
                .into_iter()
                .flat_map(|it| it.submodules)
                .collect(),
        })
    }

    pub(super) fn project(&self, prepared: &Prepared, tree: &TreeId) -> Declarer {
        Declarer {
            mirror: self.mirror.clone(),
            source: self.remote.clone().into(),
            tree: tree.clone(),
            store: self.repo.segment(),
            depth: 0,
            address: address_of(&self.remote),
            trusted: Some(prepared.trusted.tree.clone()),
        }
    }

    /// Brings the submodule that `parent` has at `path` into a mirror of its own.
    pub(super) async fn fetch(&self, parent: &Declarer, path: &Path, commit: &CommitId) -> Result<Declarer, Reason> {
        let declarations = parent.mirror.declared_submodules(&parent.tree).map_err(|error| error.to_string())?;
        let declaration = declarations.into_iter().rfind(|it| Path::new(&it.path) == path);
        let declaration = declaration.ok_or("`.gitmodules` does not list it; add it there, or remove it")?;
        let address = self.address(parent, &declaration);
        let trusted_commit = address.as_ref().and_then(|address| self.trusted_commit(parent, address));

        let own_copy = parent.source.remote.path().and_then(|it| forgecrew_git::submodule_in(it, &declaration, commit));
        let (source, store) = match (own_copy, &address) {
            (Some(folder), _) => {
                let remote = Remote { url: folder.to_string_lossy().into_owned(), login: None };
                self.fetch_from(remote.into(), None, commit).await.map_err(|error| error.to_string())?
            }
            _ if declaration.is_skipped => return Err("`.gitmodules` has `update = none` for it".into()),
            (None, Some(address)) => self.fetch_over_http(address, trusted_commit.is_some(), commit).await?,
            (None, None) if self.repo.is_local() => return Err(format!("the checkout lacks its commit; {INITIALISE}")),
            (None, None) => {
                return Err("its URL is no HTTP, SSH or relative one, and nothing is read from the server's disk; \
                            correct it in `.gitmodules`"
                    .into());
            }
        };
        let mirror = self.mirror.submodule(&store).map_err(|error| error.to_string())?;
        Ok(Declarer {
            tree: mirror.tree_of(commit).map_err(|error| error.to_string())?,
            trusted: trusted_commit.and_then(|commit| mirror.tree_of(&commit).ok()),
            address: address_of(&source.remote),
            depth: parent.depth + 1,
            mirror,
            source,
            store,
        })
    }

    fn address(&self, parent: &Declarer, declaration: &Declaration) -> Option<Url> {
        http_address(&declaration.url, parent.address.as_ref(), self.front_page.as_ref())
    }

    /// The commit at which the default branch has the repository with this address as a submodule of `parent`.
    fn trusted_commit(&self, parent: &Declarer, address: &Url) -> Option<CommitId> {
        let trusted = parent.trusted.as_ref()?;
        let front_page = self.front_page.as_ref()?;
        let name = name_on(front_page, address)?;
        parent.mirror.declared_submodules(trusted).ok()?.into_iter().find_map(|declaration| {
            let other = name_on(front_page, &self.address(parent, &declaration)?)?;
            parent.mirror.submodule_commit(trusted, &declaration.path).filter(|_| other.eq_ignore_ascii_case(&name))
        })
    }

    async fn fetch_over_http(
        &self,
        address: &Url,
        is_trusted: bool,
        commit: &CommitId,
    ) -> Result<(Source, Segment), Reason> {
        let name = self.front_page.as_ref().and_then(|front_page| name_on(front_page, address));
        let (Some(name), Some(front_page)) = (name, &self.front_page) else {
            let remote = Remote { url: address.to_string(), login: None };
            let source = Source { remote, host_check: Some(self.host_check.clone()) };
            return self.fetch_from(source, None, commit).await.map_err(|error| match error {
                _ if self.repo.is_local() => format!("the checkout lacks its commit, and {error}. To mend that, {INITIALISE}"),
                _ if error.asks_for_a_login() => {
                    format!("{address} is not public, and the bot signs in to no other host; make it public, or move it to this forge")
                }
                _ => error.to_string(),
            });
        };

        let url = format!("{}/{name}.git", front_page.as_str().trim_end_matches('/'));
        let anonymous = Source::from(Remote { url, login: None });
        match self.fetch_from(anonymous, None, commit).await {
            Err(error) if error.asks_for_a_login() => {}
            fetched => return fetched.map_err(|error| error.to_string()),
        }
        if !is_trusted {
            return Err(format!(
                "`{name}` is not public, and the bot signs in only for what `.gitmodules` names on the default branch; \
                 merge the change that adds it first"
            ));
        }
        // One answer for all cases, so that the thread does not learn which private repositories exist.
        let id = readable_by_all_readers_of(self.forge, self.repo, &name).await.map_err(|error| error.to_string())?.ok_or(format!(
            "`{name}` is not known to be readable by the bot and by everyone who can read this repository, and tests \
             could show its files here; give all of them access to it"
        ))?;
        let remote = self.forge.remote(&id).await.map_err(|error| error.to_string())?;
        self.fetch_from(remote.into(), Some(&id), commit).await.map_err(|error| error.to_string())
    }

    /// What was fetched with the token, for the repository `signed_in_to`, is kept apart from what anybody can fetch.
    async fn fetch_from(
        &self,
        source: Source,
        signed_in_to: Option<&RepoId>,
        commit: &CommitId,
    ) -> Result<(Source, Segment), RepoError> {
        let key = signed_in_to.map_or_else(|| format!("url {}", source.remote.url), |id| format!("id {id}"));
        let store: Segment = short_hash(key, 16).try_into().expect("hexadecimal digits make a segment");
        let was_supplied = self.earlier.iter().any(|it| it.store == store && it.commit == *commit);
        let mirror = self.mirror.clone();
        let commit = commit.clone();
        blocking(move || {
            let mirror = mirror.submodule(&store)?;
            if !was_supplied || !mirror.has_commit(&commit) {
                mirror.fetch_as_submodule(&source, &commit)?;
            }
            Ok((source, store))
        })
        .await
    }
}

/// For a checkout on disk, that of its `origin`.
fn address_of(remote: &Remote) -> Option<Url> {
    match remote.path() {
        Some(folder) => http_address(&forgecrew_git::origin_of(folder)?, None, None),
        None => Url::parse(&remote.url).ok(),
    }
}
