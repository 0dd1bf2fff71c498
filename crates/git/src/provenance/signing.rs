//! Signs commits with an SSH key, as `git commit -S` does with `gpg.format = ssh`.

use secrecy::{ExposeSecret, SecretString};
use ssh_key::{Algorithm, HashAlg, LineEnding, PrivateKey};

use crate::mirror::oid;
use crate::{Mirror, RepoError, Result};
use forgecrew_domain::decoding::lossy_text_of;
use forgecrew_domain::ids::CommitId;

#[derive(Clone)]
pub struct CommitKey(PrivateKey);

impl CommitKey {
    /// Parses the text of a key file. An error completes the sentence "the file ...".
    pub fn read(text: &SecretString) -> std::result::Result<Self, &'static str> {
        let decoded = lossy_text_of(text.expose_secret().as_bytes());
        let lines = decoded.lines().map(str::trim).filter(|line| !line.is_empty());
        let text = SecretString::from(lines.flat_map(|line| [line, "\n"]).collect::<String>());
        match PrivateKey::from_openssh(text.expose_secret()) {
            Ok(key) if key.is_encrypted() => Err("has a passphrase; remove that with `ssh-keygen -p`"),
            Ok(key) if key.algorithm() == Algorithm::Ed25519 => Ok(Self(key)),
            Err(_) if text.expose_secret().starts_with("ssh-") => {
                Err("holds a public key; name the file without `.pub`")
            }
            _ => Err("holds no Ed25519 key of OpenSSH's; make one with `ssh-keygen -t ed25519`"),
        }
    }

    /// Returns the fingerprint in the form in which forges show it.
    pub fn fingerprint(&self) -> String {
        self.0.fingerprint(HashAlg::Sha256).to_string()
    }
}

impl Mirror {
    /// Makes a signed copy of a commit. The same arguments always give the same copy.
    pub fn sign(&self, commit: &CommitId, key: &CommitKey) -> Result<CommitId> {
        let repository = self.repository()?;
        let content = String::from_utf8_lossy(repository.odb()?.read(oid(commit.as_str())?)?.data()).into_owned();
        let signature = key.0.sign("git", HashAlg::Sha512, content.as_bytes()).and_then(|it| it.to_pem(LineEnding::LF));
        let signature =
            signature.map_err(|error| RepoError::Git(format!("the commit could not be signed: {error}")))?;
        Ok(CommitId::new(repository.commit_signed(&content, signature.trim_end(), None)?))
    }
}
