//! Signing a commit's receipt, and storing it on the forge as a git note.

use super::tasks::needs;
use super::{Engine, StepError, blocking};
use crate::receipt::{self, Change, SigningKey, Statement};
use forgecrew_crew::Run;
use forgecrew_domain::event::Event;
use forgecrew_domain::ids::CommitId;
use forgecrew_domain::run::Base;
use forgecrew_domain::text::{Text, sentence};
use forgecrew_git::{Identity, Mirror, RepoError};
use forgecrew_plumbing::random;
use forgecrew_store::{Credential, LogId, SecretKey, Store};

impl Engine {
    /// For a commit that has passed the gates, and that the mirror has with the run's base. It can be
    /// repeated after a crash. If the forge refuses the note for good, the event has the reason.
    pub(super) async fn attest(&self, run: &Run, mirror: Mirror, commit: &CommitId) -> Result<Event, StepError> {
        let failure = self.store_receipt(run, mirror, &needs(run.prepared.as_ref())?.base, commit).await?;
        Ok(Event::Attested { commit: commit.clone(), failure })
    }

    pub(super) async fn store_receipt(
        &self,
        run: &Run,
        mirror: Mirror,
        base: &Base,
        commit: &CommitId,
    ) -> Result<Option<Text>, StepError> {
        let (repo, id) = (&run.start.repo, run.start.run.clone());
        let forge = self.forge(repo)?;
        let (remote, bot) = (forge.remote(&repo.id).await?, forge.bot(&repo.id).await?);
        let bot = Identity { email: forge.email(&bot), name: bot.login };
        let key = signing_key(&self.store, &self.secret_key).await?;

        let (source, base, commit) = (mirror.clone(), base.clone(), commit.clone());
        let (change, commit) = blocking(move || {
            let git = source.provenance()?;
            let commit = git.commit(&commit)?;
            Ok::<_, RepoError>((Change::read(&git, &base, &commit)?, commit))
        })
        .await?;
        let log = self.store.entries(&LogId::run(&id), i64::MAX).await?;
        // A local repository's address is a path, which is nobody else's business.
        let address = (!repo.is_local()).then(|| remote.url.clone());
        let line = receipt::sign(&needs(Statement::new(run, &log, &commit, change, address, &self.scrubber))?, &key);

        let keys = [key.public()];
        let added = blocking(move || {
            mirror.add_note(&remote, &commit.id, &line, &bot, |line| {
                receipt::open(line, &keys)
                    .is_ok_and(|it| it.statement.predicate.run == id && it.statement.is_about(&commit))
            })
        });
        match added.await {
            Ok(()) => Ok(None),
            Err(RepoError::BranchMoved { branch, .. }) => Err(StepError::Transient {
                message: format!("the receipt could not be added, because others keep changing `{branch}`"),
                retry_after: None,
            }),
            Err(error) if error.is_transient() || matches!(error, RepoError::Io { .. }) => Err(error.into()),
            Err(refusal) => Ok(Some(sentence(&refusal.to_string()).into())),
        }
    }
}

/// The key that signs the installation's receipts, if it has been made.
pub async fn stored_signing_key(store: &Store, secret: &SecretKey) -> forgecrew_store::Result<Option<SigningKey>> {
    Ok(store.unseal(Credential::ReceiptKey, secret).await?.as_ref().map(SigningKey::from_seed))
}

/// The same, made when it is first needed. Of two processes that make one, both use the first that is stored.
pub async fn signing_key(store: &Store, secret: &SecretKey) -> forgecrew_store::Result<SigningKey> {
    if let Some(key) = stored_signing_key(store, secret).await? {
        return Ok(key);
    }
    let seed = random::bytes();
    match store.seal(Credential::ReceiptKey, &seed.as_slice(), secret).await {
        Ok(()) => Ok(SigningKey::from_seed(&seed)),
        Err(error) => stored_signing_key(store, secret).await?.ok_or(error),
    }
}
