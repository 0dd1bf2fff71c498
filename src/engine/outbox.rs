//! Sends the outbox's writes to their forge, each at most once.

use serde_json::json;
use sha2::{Digest, Sha256};

use super::{Engine, StepError};
use crate::crew::templates::render;
use crate::domain::outgoing::{self, Envelope, Form, Marker, Outgoing};
use crate::domain::write::{Post, Write};
use crate::forge::{Forge, ForgeError};
use crate::store::{Address, Job, Posted};

const ATTACHMENT_BYTES: usize = 2 << 20;

impl Engine {
    pub(super) async fn send_write(&self, job: &Job) -> Result<(), StepError> {
        let Address { repo, thread } = &job.address;
        let forge = self.forge(repo)?;
        let mut posted = None;
        match job.payload()? {
            Write::Acknowledge { comment } => forge.acknowledge(&repo.id, *thread, &comment).await?,
            Write::Label { label, present } => forge.set_label(&repo.id, *thread, &label, present).await?,
            Write::Comment(post) => posted = Some((self.comment(forge, job, &post).await?, post.key)),
        }
        let mut tx = self.store.begin().await?;
        if let Some((posted, key)) = posted {
            tx.record_post(&repo.forge, &key, &posted).await?;
        }
        tx.finish(job).await?;
        Ok(self.commit(tx).await?)
    }

    async fn comment(&self, forge: &dyn Forge, job: &Job, post: &Post) -> Result<Posted, StepError> {
        let Address { repo, thread } = &job.address;
        let body = self.body(forge, &job.address, post).await?;
        let earlier = match job.attempts {
            1 => self.store.posted(&repo.forge, &post.key).await?,
            _ => self.look_up(&job.address, &post.key).await?,
        };
        if let Some(earlier) = earlier {
            match forge.edit(&repo.id, *thread, &earlier.comment, &body).await {
                Err(ForgeError::NotFound(_)) => {}
                edited => return Ok(edited.map(|()| earlier)?),
            }
        }
        let comment = forge.post(&repo.id, *thread, &body).await?;
        Ok(Posted { comment: comment.id, at: comment.at })
    }

    /// Finds a comment on the forge by its marker. Only the bot's own comments count.
    pub(super) async fn look_up(
        &self,
        Address { repo, thread }: &Address,
        key: &str,
    ) -> Result<Option<Posted>, ForgeError> {
        let forge = self.forge(repo)?;
        let (bot, marker) = (forge.bot().await?, Marker::new(key));
        let mut comments = forge.comments(&repo.id, *thread).await?.into_iter();
        let ours = comments.find(|comment| comment.author.id == bot.id && marker.is_on(&comment.body));
        Ok(ours.map(|comment| Posted { comment: comment.id, at: comment.at }))
    }

    /// A text that is too long is cut, and attached whole where the forge allows it.
    async fn body(&self, forge: &dyn Forge, to: &Address, post: &Post) -> Result<Outgoing, ForgeError> {
        let marker = Marker::new(&post.key);
        let envelope = Envelope {
            marker: Some(&marker),
            notify: post.notify.as_deref(),
            ..Envelope::new(Form::Markdown, forge.text_limit(), &self.scrubber)
        };
        let body = outgoing::prepare(&post.text, &envelope);
        if !body.was_cut() {
            return Ok(body);
        }
        let whole = outgoing::prepare(&post.text, &Envelope::new(Form::Verbatim, ATTACHMENT_BYTES, &self.scrubber));
        let name = format!("forgecrew-{}.txt", hex::encode(&Sha256::digest(whole.as_str())[..6]));
        let url = forge.attach(&to.repo.id, to.thread, &name, &whole).await?;
        let rest = render("comments/replies#rest", json!({ "url": url }));
        Ok(outgoing::prepare(&post.text, &Envelope { rest: Some(&rest), ..envelope }))
    }
}
