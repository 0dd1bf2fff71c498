//! A provider's short-lived key, as its `api_key_command` prints it.

use std::process::Stdio;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use secrecy::SecretString;
use tokio::process::Command;
use tokio::time::timeout;

use super::fault::Fault;
use forgecrew_domain::decoding::lossy_text_of;
use forgecrew_domain::secrets::Scrubber;
use forgecrew_domain::text::headline;

/// A key is used for this long, unless it is refused sooner.
const LIFETIME: Duration = Duration::from_secs(300);
const PATIENCE: Duration = Duration::from_secs(60);

pub struct KeyCommand {
    words: Vec<String>,
    last: Mutex<Option<(Instant, SecretString)>>,
    /// Calls that begin together wait for one run of it.
    running: tokio::sync::Mutex<()>,
    /// It is told each key.
    pub scrubber: Scrubber,
}

impl KeyCommand {
    pub fn new(words: Vec<String>) -> Self {
        Self { words, last: Mutex::default(), running: tokio::sync::Mutex::default(), scrubber: Scrubber::default() }
    }

    pub async fn key(&self) -> Result<SecretString, Fault> {
        let _turn = self.running.lock().await;
        if let Some((_, key)) = self.last().filter(|(printed, _)| printed.elapsed() < LIFETIME) {
            return Ok(key);
        }
        let key = self.run().await.map_err(Fault::KeyCommand)?;
        self.scrubber.learn(&key);
        *self.last.lock().unwrap_or_else(PoisonError::into_inner) = Some((Instant::now(), key.clone()));
        Ok(key)
    }

    fn last(&self) -> Option<(Instant, SecretString)> {
        self.last.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn forget(&self) {
        self.last.lock().unwrap_or_else(PoisonError::into_inner).take();
    }

    /// It has the server's environment, where a cloud's tools find their credentials.
    async fn run(&self) -> Result<SecretString, String> {
        let mut command = Command::new(&self.words[0]);
        // The current folder may be a checkout, from which an interpreter would import.
        command.args(&self.words[1..]).current_dir("/").stdin(Stdio::null()).kill_on_drop(true);
        let output = timeout(PATIENCE, command.output()).await;
        let output = output.map_err(|_| format!("it had not ended after {} s", PATIENCE.as_secs()))?;
        let output = output.map_err(|error| format!("`{}` cannot be started: {error}", self.words[0]))?;
        if !output.status.success() {
            let complaint = headline(&self.scrubber.all(&lossy_text_of(&output.stderr)), 300);
            return Err(format!("{}: {complaint}", output.status).trim_end_matches([':', ' ']).to_owned());
        }
        let printed = lossy_text_of(&output.stdout);
        match printed.trim() {
            "" => Err("it printed nothing".into()),
            key if key.bytes().all(|byte| byte.is_ascii_graphic()) => Ok(key.into()),
            _ => Err("it printed more than one word".into()),
        }
    }
}
