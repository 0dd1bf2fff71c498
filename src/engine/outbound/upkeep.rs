//! Keeps the description of the crew's pull request up to date, and asks for its review.

use forgecrew_domain::outgoing::Marker;
use forgecrew_domain::write::Description;
use forgecrew_forge::ForgeError;
use forgecrew_store::Address;

use super::{Sending, envelopes};

/// Once a person has edited the description, it is theirs.
pub(super) async fn describe(sending: &Sending<'_>, description: &Description) -> Result<(), ForgeError> {
    let Sending { scrubber, forge, job, .. } = *sending;
    let Address { repo, thread } = &job.address;
    if !Marker::seals(&description.key, &forge.thread(&repo.id, *thread).await?.body) {
        return Ok(());
    }
    forge.edit_description(&repo.id, thread.number(), &envelopes::sealed(scrubber, forge, description)).await
}

/// The person may have left the team, or the pull request may be over, and neither is a fault.
pub(super) async fn request_a_review(sending: &Sending<'_>, login: &str) -> Result<(), ForgeError> {
    let Address { repo, thread } = &sending.job.address;
    match sending.forge.request_review(&repo.id, thread.number(), login).await {
        Err(ForgeError::Refused(why) | ForgeError::NotFound(why)) => {
            tracing::warn!(%repo, %thread, "no review was asked for: {why}");
            Ok(())
        }
        requested => requested,
    }
}
