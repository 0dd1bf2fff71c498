//! `forgecrew credentials`: providers' keys in the database, and the master key above all that is stored.

use std::sync::Mutex;

use anyhow::{Result, ensure};
use indicatif::ProgressBar;
use secrecy::SecretString;

use super::table::Table;
use super::{Exit, Installation, doctor, env, print, prompt, say, tell};
use forgecrew_domain::secrets::Scrubber;
use forgecrew_llm::{Models, StoredKey};
use forgecrew_store::{Credential, SecretKey, Store, StoreError};

const LONGEST_KEY: usize = 8192;
const SHORTEST_MASTER_KEY: usize = 32;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Save a provider's key, read from standard input; nothing is sent to the provider
    Set {
        #[arg(value_parser = provider)]
        provider: String,
    },
    /// Ask a provider whether it takes its key; this costs nothing
    Test {
        #[arg(value_parser = provider)]
        provider: String,
    },
    /// List what is stored, and under which master key
    List,
    /// Delete a provider's key
    Remove {
        #[arg(value_parser = provider)]
        provider: String,
    },
    /// Put all that is stored under a new master key, or finish doing so
    Rotate,
}

/// A provider may be named with the prefix that `list` shows.
fn provider(typed: &str) -> Result<String> {
    Ok(typed.strip_prefix("provider/").unwrap_or(typed).into())
}

impl Installation {
    pub(super) fn secret_key(&self) -> SecretKey {
        let given = |name| env(name).filter(|key| !key.trim().is_empty()).map(Into::into);
        SecretKey::new(given(SecretKey::VARIABLE), &self.data_dir).with_old(given(SecretKey::OLD_VARIABLE))
    }

    pub(super) async fn with_stored_keys(mut self) -> Result<Self> {
        let store = self.store().await?;
        self.load_stored_keys(&store).await?;
        Ok(Self { spare_store: Mutex::new(Some(store)), ..self })
    }

    /// A key that cannot be opened matters only once its provider is used.
    pub(super) async fn load_stored_keys(&mut self, store: &Store) -> Result<()> {
        for stored in store.credentials().await? {
            let Credential::Provider(name) = stored.what() else { continue };
            let key = match store.unseal::<StoredKey>(stored.what(), &self.secret_key()).await {
                Err(locked @ StoreError::Open { .. }) => Some(Err(locked.to_string())),
                key => key?.map(Ok),
            };
            self.stored_keys.extend(key.map(|key| (name.to_owned(), key)));
        }
        self.rebuild_scrubber();
        Ok(())
    }

    /// Adds all that has been loaded to the secrets that are kept out of every text.
    pub(super) fn rebuild_scrubber(&mut self) {
        let of_apps = self.stored_apps.values().flat_map(|app| app.webhook_secret.iter().chain([&app.pem]));
        let stored = of_apps.chain(self.stored_keys.values().flatten().map(|it| &it.key)).cloned();
        let masters = [SecretKey::VARIABLE, SecretKey::OLD_VARIABLE].into_iter().filter_map(env);
        let all = self.config.secrets(&env).into_iter().chain(stored.chain(masters).map(SecretString::from));
        self.scrubber = Scrubber::new(all);
    }
}

pub(super) async fn main(installation: Installation, command: Command) -> Result<Exit> {
    let store = installation.store().await?;
    let models = installation.models();
    let keys = installation.secret_key();
    let program = format!("forgecrew{}", installation.options);
    if matches!(command, Command::Set { .. } | Command::Rotate) {
        let is_short =
            keys.is_given() && env(SecretKey::VARIABLE).is_some_and(|key| key.trim().len() < SHORTEST_MASTER_KEY);
        ensure!(
            !is_short,
            "{} is too easy to guess. Give it {SHORTEST_MASTER_KEY} or more random characters.",
            SecretKey::VARIABLE
        );
    }
    match command {
        Command::Set { provider } => {
            set_key(&store, &models, &keys, &provider, &program).await?;
        }
        Command::Test { provider } => {
            let name = models.service(&provider)?.0;
            let is_sound = doctor::show(name, &[models.diagnose(name, None).await])?;
            return Ok(if is_sound { Exit::Done } else { Exit::Failed });
        }
        Command::List => list(&store, &keys).await?,
        Command::Remove { provider } => {
            let name = installation.stored_keys.keys().find(|name| name.eq_ignore_ascii_case(provider.trim()));
            let Some(name) = name else {
                anyhow::bail!("No key is stored for that provider. `{program} credentials list` shows those that are.")
            };
            store.discard(Credential::Provider(name)).await?;
            say(&format!("Removed the key of `{name}`. A running server keeps it until its next start."))?;
        }
        Command::Rotate => {
            ensure!(
                keys.is_given() || installation.config.database.is_none(),
                "Other replicas would not see a new key in this data folder. Set a new {} for each, and rotate with it.",
                SecretKey::VARIABLE
            );
            return rotate(&store, &keys).await;
        }
    }
    Ok(Exit::Done)
}

async fn set_key(store: &Store, models: &Models, keys: &SecretKey, provider: &str, program: &str) -> Result<()> {
    let (name, service) = models.service(provider)?;
    let key = prompt::secret(&format!("The key for {} (it is not shown):", service.base_url))?;
    ensure!(
        (1..=LONGEST_KEY).contains(&key.len()) && key.bytes().all(|byte| byte.is_ascii_graphic()),
        "That is no key: give one word of at most {LONGEST_KEY} ASCII characters on standard input."
    );
    let is_wrapped = key.starts_with(['"', '\''])
        || key.split_once('=').is_some_and(|(name, _)| name.ends_with("_KEY") || name.ends_with("_TOKEN"));
    ensure!(!is_wrapped, "Give the key alone, with no quotes and no variable's name.");
    store.seal(Credential::Provider(name), &StoredKey { key, base_url: service.base_url.clone() }, keys).await?;
    say(&format!("Saved, for {} alone. A running server takes it at its next start.", service.base_url))?;
    if let (Ok(Some(_)), Some(variable)) = (service.api_key(&env), &service.api_key_env) {
        say(&format!("{variable} is set here, and is used in its place for as long as it is."))?;
    }
    say(&format!("To try it: {program} credentials test {name}"))?;
    Ok(())
}

async fn list(store: &Store, keys: &SecretKey) -> Result<()> {
    let all = store.credentials().await?;
    if all.is_empty() {
        tell("Nothing is stored. `forgecrew credentials set PROVIDER` saves a key.");
        return Ok(());
    }
    let current = keys.fingerprint()?;
    let mut table = Table::new(&["NAME", "MASTER KEY", "STATE"]);
    for stored in all {
        let state = match store.unseal::<serde_json::Value>(stored.what(), keys).await {
            Err(StoreError::Open { .. }) => "locked: its master key is not here",
            Err(error) => return Err(error.into()),
            Ok(_) if stored.fingerprint.as_ref() == Some(&current) => "current",
            Ok(_) => "under an older key: run `credentials rotate`",
        };
        table.row([stored.name, stored.fingerprint.unwrap_or("-".into()), state.into()]);
    }
    Ok(table.print()?)
}

/// Each credential moves in a transaction of its own, and the old key goes on opening the others.
async fn rotate(store: &Store, keys: &SecretKey) -> Result<Exit> {
    let mut all = store.credentials().await?;
    let mut current = keys.fingerprint()?;
    let mut is_under_way = false;
    for stored in all.iter().filter(|it| it.fingerprint.as_ref().is_some_and(|it| *it != current)) {
        is_under_way |= store.unseal::<serde_json::Value>(stored.what(), keys).await.is_ok();
    }
    if !keys.is_given() && !is_under_way {
        let retired = keys.renew()?;
        current = keys.fingerprint()?;
        say(&format!(
            "Made a new master key. The old one is in {}: keep it as long as backups need it.",
            retired.display()
        ))?;
    }
    all.retain(|stored| stored.fingerprint.as_ref() != Some(&current));
    let bar = ProgressBar::new(all.len() as u64);
    let mut locked = 0;
    for (done, stored) in (1..).zip(&all) {
        let outcome = match store.reseal(stored.what(), keys).await {
            Err(error @ StoreError::Open { .. }) => {
                locked += 1;
                error.to_string()
            }
            moved => moved.map(|()| stored.name.clone())?,
        };
        bar.suspend(|| tell(&format!("{done}/{} {outcome}", all.len())));
        bar.inc(1);
    }
    bar.finish_and_clear();
    print(format!("Under the master key {current}: {} moved, {locked} left.", all.len() - locked))?;
    if keys.is_given() && all.is_empty() {
        print(format!(
            "To change that key, put a new one in {} and this one in {}.",
            SecretKey::VARIABLE,
            SecretKey::OLD_VARIABLE
        ))?;
    }
    Ok(if locked == 0 { Exit::Done } else { Exit::Failed })
}
