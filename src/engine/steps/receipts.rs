//! Signs a commit's receipt, and stores it on the forge as a git note.

use forgecrew_crew::Run;
use forgecrew_crew::event::ChangeEvent;
use forgecrew_domain::ids::CommitId;
use forgecrew_domain::run::Base;
use forgecrew_domain::text::{Text, sentence};
use forgecrew_git::{Identity, Mirror, RepoError};
use forgecrew_plumbing::{blocking, random};
use forgecrew_store::{Credential, LogId, SecretKey, Store, StoreError};

use super::{StepContext, expected};
use crate::engine::{Engine, StepError};
use crate::receipt::{self, Change, SigningKey, Statement};

/// For a commit that has passed the gates. It can be repeated after a crash.
/// If the forge refuses the note for good, the event has the reason.
pub(super) async fn attest(step: &mut StepContext<'_>, commit: &CommitId) -> Result<ChangeEvent, StepError> {
    let mirror = step.mirror().await?;
    let failure = store_receipt(step.engine, step.run, mirror, &step.prepared.base, commit).await?;
    Ok(ChangeEvent::Attested { commit: commit.clone(), failure })
}

/// Gives the forge's reason if it refuses the note.
pub(super) async fn store_receipt(
    engine: &Engine,
    run: &Run,
    mirror: Mirror,
    base: &Base,
    commit: &CommitId,
) -> Result<Option<Text>, StepError> {
    let repo = &run.start.repo;
    let forge = engine.forges.of(repo)?;
    let remote = forge.remote(&repo.id).await?;
    let bot = forge.bot(&repo.id).await?;
    let bot = Identity { email: forge.email(&bot), name: bot.login };
    let key = signing_key(&engine.store, &engine.secret_key).await?;
    let read_the_change = {
        let mirror = mirror.clone();
        let base = base.clone();
        let commit = commit.clone();
        move || {
            let git = mirror.provenance()?;
            let commit = git.commit(&commit)?;
            Ok::<_, RepoError>((Change::read(&git, &base, &commit)?, commit))
        }
    };
    let (change, commit) = blocking(read_the_change).await?;

    let log = engine.store.entries(&LogId::run(&run.start.run), i64::MAX).await?;
    // A local repository's address is a path, which is nobody else's business.
    let address = if repo.is_local() { None } else { Some(remote.url.clone()) };
    let line = receipt::sign(&expected(Statement::new(run, &log, &commit, change, address, &engine.scrubber))?, &key);
    let keys = [key.public()];
    let id = run.start.run.clone();
    let added = blocking(move || {
        let is_this_runs = |line: &[u8]| {
            receipt::open(line, &keys)
                .is_ok_and(|opened| opened.statement.predicate.run == id && opened.statement.is_about(&commit))
        };
        mirror.add_note(&remote, &commit.id, &line, &bot, is_this_runs)
    });
    match added.await {
        Ok(()) => Ok(None),
        Err(RepoError::BranchMoved { branch, .. }) => Err(StepError::transient(format!(
            "the receipt could not be added, because others keep changing `{branch}`"
        ))),
        Err(error) if error.is_transient() || matches!(error, RepoError::Io { .. }) => Err(error.into()),
        Err(refusal) => Ok(Some(sentence(&refusal.to_string()).into())),
    }
}

/// The key that signs the installation's receipts, if it has been made.
pub(crate) async fn stored_signing_key(store: &Store, secret: &SecretKey) -> Result<Option<SigningKey>, StoreError> {
    Ok(store.unseal(Credential::ReceiptKey, secret).await?.as_ref().map(SigningKey::from_seed))
}

/// The key is made when it is first needed. Of two processes that make one, both use the first that is stored.
pub(crate) async fn signing_key(store: &Store, secret: &SecretKey) -> Result<SigningKey, StoreError> {
    if let Some(key) = stored_signing_key(store, secret).await? {
        return Ok(key);
    }
    let seed = random::bytes();
    match store.seal(Credential::ReceiptKey, &seed.as_slice(), secret).await {
        Ok(()) => Ok(SigningKey::from_seed(&seed)),
        Err(error) => stored_signing_key(store, secret).await?.ok_or(error),
    }
}
