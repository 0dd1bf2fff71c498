//! A provider's short-lived key, as its `api_key_command` prints it.

use std::process::Stdio;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use secrecy::SecretString;
use tokio::process::Command;
use tokio::time::timeout;

use crate::failure::ProviderFailure;
use forgecrew_domain::decoding::lossy_text_of;
use forgecrew_domain::secrets::Scrubber;
use forgecrew_domain::text::headline;

/// A key is used for this long, unless it is refused sooner.
const LIFETIME: Duration = Duration::from_secs(300);
const TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) struct KeyCommand {
    arguments: Vec<String>,
    last_key: Mutex<Option<(Instant, SecretString)>>,
    /// Calls that begin together wait for one run of the command.
    running: tokio::sync::Mutex<()>,
    /// The scrubber learns each key that the command prints.
    pub scrubber: Scrubber,
}

impl KeyCommand {
    pub(crate) fn new(arguments: Vec<String>) -> Self {
        Self {
            arguments,
            last_key: Mutex::default(),
            running: tokio::sync::Mutex::default(),
            scrubber: Scrubber::default(),
        }
    }

    pub(crate) async fn key(&self) -> Result<SecretString, ProviderFailure> {
        let _turn = self.running.lock().await;
        if let Some((_, key)) = self.last_key().filter(|(printed, _)| printed.elapsed() < LIFETIME) {
            return Ok(key);
        }
        let key = self.run().await.map_err(ProviderFailure::KeyCommand)?;
        self.scrubber.learn(&key);
        *self.last_key.lock().unwrap_or_else(PoisonError::into_inner) = Some((Instant::now(), key.clone()));
        Ok(key)
    }

    fn last_key(&self) -> Option<(Instant, SecretString)> {
        self.last_key.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(crate) fn forget(&self) {
        self.last_key.lock().unwrap_or_else(PoisonError::into_inner).take();
    }

    /// The command gets the server's environment, where a cloud's tools find their credentials.
    async fn run(&self) -> Result<SecretString, String> {
        let mut command = Command::new(&self.arguments[0]);
        // The current folder may be a checkout, from which an interpreter would import.
        command.args(&self.arguments[1..]).current_dir("/").stdin(Stdio::null()).kill_on_drop(true);
        let output = timeout(TIMEOUT, command.output()).await;
        let output = output.map_err(|_| format!("it had not ended after {} s", TIMEOUT.as_secs()))?;
        let output = output.map_err(|error| format!("`{}` cannot be started: {error}", self.arguments[0]))?;
        if !output.status.success() {
            let complaint = headline(&self.scrubber.all(&lossy_text_of(&output.stderr)), 300);
            return Err(format!("{}: {complaint}", output.status).trim_end_matches([':', ' ']).to_owned());
        }
        let printed = lossy_text_of(&output.stdout);
        let key = printed.trim();
        if key.is_empty() {
            return Err("it printed nothing".into());
        }
        if !key.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err("it printed more than one word".into());
        }
        Ok(key.into())
    }
}
