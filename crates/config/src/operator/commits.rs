//! The operator's `[commits]`: the author's address on the bot's commits, and who signs them.

use std::path::{Path, PathBuf};

use secrecy::SecretString;

use crate::reader::Value;
use crate::{ConfigError, MAX_BYTES, read_text};

#[derive(Clone, Debug, Default)]
pub struct CommitsConfig {
    /// Replaces the address that the forge gives the bot's account.
    pub email: Option<String>,
    pub ssh_key_file: Option<PathBuf>,
    pub github_signs: bool,
}

impl CommitsConfig {
    pub(crate) fn read(value: &Value, folder: &Path) -> Result<Self, ConfigError> {
        let table = value.table(&["email", "ssh_key_file", "github_signs"])?;
        let address = |value: &Value| match value.text()? {
            text if text.contains('@') && !text.contains(|c: char| c.is_whitespace() || "<>".contains(c)) => Ok(text),
            _ => Err(value.error("must be an address alone, such as bot@example.com")),
        };
        Ok(Self {
            email: table.optional("email", address)?,
            ssh_key_file: table.optional("ssh_key_file", Value::text)?.map(|path| folder.join(path)),
            github_signs: table.optional("github_signs", Value::flag)?.unwrap_or(false),
        })
    }

    pub fn ssh_key(&self) -> Result<Option<SecretString>, ConfigError> {
        self.ssh_key_file.as_ref().map(|file| read_text(file, MAX_BYTES).map(Into::into)).transpose()
    }
}
