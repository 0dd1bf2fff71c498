//! Posts or edits a comment, however long its text is.

use forgecrew_crew::Render;
use forgecrew_crew::run::messages;
use forgecrew_domain::ids::short_hash;
use forgecrew_domain::outgoing;
use forgecrew_domain::outgoing::{Envelope, Form, Marker, Outgoing};
use forgecrew_domain::write::Post;
use forgecrew_forge::{Comment, Forge, ForgeError};
use forgecrew_store::{Address, Posted};

use super::{Sending, envelopes};
use crate::engine::StepError;

const ATTACHMENT_BYTES: usize = 2 << 20;
/// Kept free for the link to the rest, when finding where a text will be cut.
const LINK_BYTES: usize = 1000;
/// The most further comments for one long text.
const MOST_FOLDED_PARTS: usize = 4;

/// A text that is too long is cut. It is attached whole where the forge allows it. Elsewhere the rest goes into folded
/// comments, which come first so that the thread ends with the one that matters. Gives each comment with its key.
pub(super) async fn post(sending: &Sending<'_>, post: &Post) -> Result<Vec<(String, Posted)>, StepError> {
    let Sending { scrubber, forge, job, .. } = *sending;
    let marker = Marker::new(&post.key);
    let envelope =
        Envelope { marker: Some(&marker), notify: post.notify.as_deref(), ..envelopes::markdown(scrubber, forge) };
    let mut body = outgoing::prepare(&post.text, &envelope);
    let mut posted = Vec::new();
    if body.rest().is_some() {
        let whole = outgoing::prepare(&post.text, &Envelope::new(Form::Verbatim, ATTACHMENT_BYTES, scrubber));
        let name = format!("forgecrew-{}.txt", short_hash(whole.as_str(), 6));
        let link = match forge.attach(&job.address.repo.id, job.address.thread, &name, &whole).await? {
            Some(url) => messages::RestIsAttached { url: &url }.render(),
            None => {
                let start = outgoing::prepare(&post.text, &Envelope { limit: envelope.limit - LINK_BYTES, ..envelope });
                posted = post_in_folded_parts(sending, &post.key, start.rest().unwrap_or_default()).await?;
                messages::RestIsAbove { url: posted.first().map(|(_, part)| part.url.as_str()) }.render()
            }
        };
        body = outgoing::prepare(&post.text, &Envelope { rest: Some(&link), ..envelope });
    }
    posted.push((post.key.clone(), edit_or_post(sending, &post.key, &body).await?));
    Ok(posted)
}

async fn post_in_folded_parts(
    sending: &Sending<'_>,
    key: &str,
    text: &str,
) -> Result<Vec<(String, Posted)>, StepError> {
    let markdown = envelopes::markdown(sending.scrubber, sending.forge);
    let cutter =
        Envelope { rest: Some(""), ..Envelope::new(Form::Verbatim, markdown.limit - LINK_BYTES, sending.scrubber) };
    let rest_is_left_out = messages::RestIsLeftOut.render();
    let mut left = Some(text.to_owned());
    let mut posted = Vec::new();
    while let Some(text) = left.take() {
        let number = posted.len() + 1;
        let part = outgoing::prepare(&text, &cutter);
        if number < MOST_FOLDED_PARTS {
            left = part.rest().map(Into::into);
        }
        // The last part is given all that is left, so that it says if there is more than fits.
        let text = if left.is_some() { part.as_str() } else { &text };
        let key = format!("{key}:rest{number}");
        let marker = Marker::new(&key);
        let envelope = Envelope { marker: Some(&marker), rest: Some(&rest_is_left_out), ..markdown };
        let body = outgoing::prepare(&messages::FoldedRest { text, number }.render(), &envelope);
        let comment = edit_or_post(sending, &key, &body).await?;
        posted.push((key, comment));
    }
    Ok(posted)
}

async fn edit_or_post(sending: &Sending<'_>, key: &str, body: &Outgoing) -> Result<Posted, StepError> {
    let Sending { store, forge, job, .. } = *sending;
    let Address { repo, thread } = &job.address;
    // An earlier attempt may have got through without our knowing.
    let earlier = if job.attempts > 1 {
        find_by_marker(forge, &job.address, key).await?
    } else {
        store.posted(&repo.forge, key).await?
    };
    if let Some(earlier) = earlier {
        match forge.edit(&repo.id, *thread, &earlier.comment, body).await {
            Ok(()) => return Ok(earlier),
            Err(ForgeError::NotFound(_)) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(as_posted(forge.post(&repo.id, *thread, body).await?))
}

pub(super) async fn find_by_marker(
    forge: &dyn Forge,
    address: &Address,
    key: &str,
) -> Result<Option<Posted>, ForgeError> {
    Ok(own_with_marker(forge, address, key).await?.into_iter().next().map(as_posted))
}

/// Only the bot's own comments count, as anyone can copy a marker.
pub(super) async fn own_with_marker(
    forge: &dyn Forge,
    address: &Address,
    key: &str,
) -> Result<Vec<Comment>, ForgeError> {
    let bot = forge.bot(&address.repo.id).await?;
    let marker = Marker::new(key);
    let mut comments = forge.comments(&address.repo.id, address.thread).await?;
    comments.retain(|comment| comment.author.id == bot.id && marker.is_on(&comment.body));
    Ok(comments)
}

fn as_posted(Comment { id, at, url, .. }: Comment) -> Posted {
    Posted { comment: id, at, url }
}
