//! `forgecrew key`: the public key against which this installation's receipts verify.

use anyhow::Result;
use serde_json::json;

use super::{Exit, Installation, print, tell};
use crate::engine::{signing_key, stored_signing_key};
use forgecrew_crew::templates::render;
use forgecrew_store::{Credential, StoreError};

#[derive(clap::Args)]
pub struct Args {
    /// Discard the signing key for good, and make a new one
    #[arg(long)]
    rotate: bool,
}

pub async fn main(installation: Installation, args: Args) -> Result<Exit> {
    let (store, secret) = (installation.store().await?, installation.secret_key());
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
        tell(&render("terminal/verify#new_key", json!({ "old": old, "folder": folder })));
    }
    print(key.public().pem())?;
    Ok(Exit::Done)
}
