//! What every subcommand starts from: the operator's settings, and the data folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::{env, shell_word};
use crate::engine::Engine;
use crate::engine::repositories::forges::Forges;
use forgecrew_config::{Config, DEFAULT_FILE};
use forgecrew_domain::secrets::Scrubber;
use forgecrew_forge::github::manifest::NewApp;
use forgecrew_llm::{Models, StoredKeys};
use forgecrew_plumbing::lock;
use forgecrew_store::{Store, StoreError};

pub(super) struct Installation {
    pub config: Config,
    /// The absolute path of the file from which the settings were read.
    pub config_file: Option<PathBuf>,
    pub data_dir: PathBuf,
    pub scrubber: Scrubber,
    /// The keys are the names of forges. It is empty until `load_stored_apps`.
    pub stored_apps: BTreeMap<String, NewApp>,
    /// It is empty until `load_stored_keys`.
    pub stored_keys: StoredKeys,
    /// The store from which the keys were read. The next call of `store` takes it, which saves opening another.
    pub spare_store: Mutex<Option<Store>>,
    /// The global options, as they have to be repeated in a command that we suggest.
    pub options: String,
}

impl Installation {
    pub(super) fn open(file: Option<&Path>, folder: Option<&Path>) -> Result<Self> {
        ensure!(
            file.is_some() || !forgecrew_git::is_committed(Path::new(DEFAULT_FILE)),
            "{DEFAULT_FILE} is part of this git repository, and such a file can turn the sandbox off or send your keys \
             elsewhere. If you trust it, give `--config {DEFAULT_FILE}`; if not, name your own."
        );
        let config = Config::load(file)?;
        if let Some(ca_file) = &config.ca_file {
            trust(ca_file)?;
        }
        let default = || {
            let shared = env("XDG_DATA_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
            Some(shared.or_else(|| Some(std::env::home_dir()?.join(".local/share")))?.join("forgecrew"))
        };
        let data_dir =
            folder.map(Path::to_owned).or_else(default).context("There is no home folder. Give --data-dir.")?;
        let given = [("config", file), ("data-dir", folder)].into_iter();
        let options = given.filter_map(|(flag, path)| Some(format!(" --{flag} {}", shell_word(path?)))).collect();
        Ok(Self {
            scrubber: Scrubber::new(config.secrets(&env)),
            data_dir: std::path::absolute(data_dir)?,
            stored_apps: BTreeMap::new(),
            stored_keys: StoredKeys::new(),
            spare_store: Mutex::default(),
            config_file: file.unwrap_or(Path::new(DEFAULT_FILE)).canonicalize().ok(),
            config,
            options,
        })
    }

    pub(super) async fn store(&self) -> Result<Store, StoreError> {
        if let Some(store) = lock(&self.spare_store).take() {
            return Ok(store.scrubbing(self.scrubber.clone()));
        }
        let lease = Duration::from_secs(self.config.lease_seconds);
        Store::open(&self.data_dir, self.config.database.as_ref(), self.scrubber.clone(), lease).await
    }

    pub(super) fn models(&self) -> Models {
        Models::new(&self.config, &env, &self.stored_keys)
    }

    pub(super) async fn engine(&self, models: Models, forges: Forges) -> Result<Engine, StoreError> {
        let store = self.store().await?;
        let config = self.config.clone();
        let scrubber = self.scrubber.clone();

        Ok(Engine::new(store, &self.data_dir, config, models, forges, scrubber, self.secret_key()))
    }
}

pub(super) fn trust(ca_file: &Path) -> Result<()> {
    let pem = forgecrew_config::read_text(ca_file, 4 << 20)?;
    forgecrew_plumbing::http::trust(&pem).map_err(|problem| anyhow::anyhow!("{} {problem}", ca_file.display()))
}
