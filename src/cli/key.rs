//! `forgecrew key`: the public key against which this installation's receipts verify.

use anyhow::Result;

use super::messages::NewReceiptKey;
use super::{Exit, Installation, print, tell};
use crate::engine::steps::receipts::{signing_key, stored_signing_key};
use forgecrew_crew::Render;
use forgecrew_store::{Credential, StoreError};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Discard the signing key for good, and make a new one
    #[arg(long)]
    rotate: bool,
}

pub(super) async fn main(installation: Installation, args: Args) -> Result<Exit> {
    let store = installation.store().await?;
    let secret = installation.secret_key();
    let old = match stored_signing_key(&store, &secret).await {
        // Rotating is the way out when the secret key has been lost.
        Err(StoreError::Open { .. }) if args.rotate => None,
        old => old?.map(|key| key.public().pem()),
    };
    if args.rotate {
        store.discard(Credential::ReceiptKey).await?;
    }
    let key = signing_key(&store, &secret).await?;
    if args.rotate || old.is_none() {
        let folder = installation.data_dir.display().to_string();
        tell(&NewReceiptKey { old: old.as_deref(), folder }.render());
    }
    print(key.public().pem())?;
    Ok(Exit::Done)
}
