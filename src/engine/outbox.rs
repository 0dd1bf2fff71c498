//! Sends the outbox's writes to their forge, each at most once.

#[cfg(test)]
mod tests;

use std::collections::HashSet;

use serde_json::json;

use super::tasks::needs;
use super::{Engine, StepError};
use forgecrew_crew::templates::render;
use forgecrew_domain::check::CheckReport;
use forgecrew_domain::failure::Origin;
use forgecrew_domain::follow::Anchor;
use forgecrew_domain::ids::{RepoId, ThreadId, short_hash};
use forgecrew_domain::outgoing::{self, Envelope, Form, Marker, Outgoing};
use forgecrew_domain::write::{LineComment, Lines, Post, Write};
use forgecrew_forge::{Annotation, Check, Comment, Forge, ForgeError, LineNote, LineReview};
use forgecrew_store::{Address, Job, Posted};

const ATTACHMENT_BYTES: usize = 2 << 20;
/// A commit status's description on GitHub, which is the shortest.
const SUMMARY_BYTES: usize = 140;
const ANNOTATION_BYTES: usize = 1000;
/// Kept free for the link to the rest, when finding where a text will be cut.
const LINK_BYTES: usize = 1000;
/// Further comments for one long text.
const MOST_FOLDED: usize = 4;
/// About a minute. A forge can answer a line that it cannot place with a server error, each time anew, and the
/// thread's other writes wait meanwhile.
const MOST_ATTEMPTS_AT_LINES: i64 = 6;

impl Engine {
    pub(super) async fn send_write(&self, job: &Job) -> Result<(), StepError> {
        let Address { repo, thread } = &job.address;
        let forge = self.forge(repo)?;
        let (mut posted, mut passed_on) = (Vec::new(), None);
        match job.payload()? {
            Write::Acknowledge { comment } => forge.acknowledge(&repo.id, *thread, &comment).await?,
            Write::Label { label, present } => forge.set_label(&repo.id, *thread, &label, present).await?,
            Write::Close => forge.close_issue(&repo.id, thread.number()).await?,
            Write::Check(report) => self.set_check(&job.address, &report).await?,
            Write::Lines(_) if forge.capabilities().annotates => {}
            // In the pull request's own queue, no other write can come between looking for a marker and posting.
            Write::Lines(lines) if *thread != ThreadId::Pull(lines.pull) => passed_on = Some(lines),
            Write::Lines(lines) => on_lines(job, self.comment_on_lines(forge, &repo.id, &lines).await)?,
            Write::LineReply { key, anchor, text } => {
                on_lines(job, self.reply_on_line(forge, job, &key, &anchor, &text).await)?
            }
            Write::Dedupe { key } => {
                if let Some(post) = self.dedupe(forge, &job.address, &key).await? {
                    posted = self.comment(forge, job, &post).await?;
                }
            }
            Write::DedupeIssue { run, item } => self.dedupe_issue(forge, &run, &item).await?,
            Write::To { .. } => needs(None)?,
            Write::Comment(post) => posted = self.comment(forge, job, &post).await?,
        }
        let mut tx = self.store.begin().await?;
        for (key, posted) in posted {
            tx.record_post(&repo.forge, &key, &posted).await?;
        }
        if let Some(lines) = passed_on {
            let pull = Address { repo: repo.clone(), thread: ThreadId::Pull(lines.pull) };
            tx.write(&pull, &[Write::Lines(lines)]).await?;
        }
        tx.finish(job).await?;
        Ok(self.commit(tx).await?)
    }

    /// For text that the forge will render.
    pub(super) fn markdown(&self, forge: &dyn Forge) -> Envelope<'_> {
        let capabilities = forge.capabilities();
        Envelope {
            markup: capabilities.markup,
            ..Envelope::new(Form::Markdown, capabilities.text_limit, &self.scrubber)
        }
    }

    pub(super) fn line(&self, text: &str, limit: usize) -> Outgoing {
        outgoing::prepare(text, &Envelope::new(Form::Line, limit, &self.scrubber))
    }

    pub(super) async fn set_check(
        &self,
        Address { repo, thread }: &Address,
        report: &CheckReport,
    ) -> Result<(), ForgeError> {
        let forge = self.forge(repo)?;
        let annotations = report.line_findings.iter().map(|remark| Annotation {
            path: remark.path.clone(),
            line: remark.line,
            level: remark.level,
            message: self.line(&remark.text, ANNOTATION_BYTES),
        });
        let check = Check {
            name: report.check.name().into(),
            commit: report.commit.clone(),
            thread: *thread,
            key: report.key.clone(),
            state: report.state,
            summary: self.line(&report.summary, SUMMARY_BYTES),
            details: outgoing::prepare(&report.details, &self.markdown(forge)),
            annotations: annotations.collect(),
        };
        forge.set_check(&repo.id, &check).await
    }

    /// Posts those whose key is not on the pull request yet.
    async fn comment_on_lines(&self, forge: &dyn Forge, repo: &RepoId, lines: &Lines) -> Result<(), ForgeError> {
        let Lines { pull, commit, intro, comments } = lines;
        if comments.is_empty() {
            return Ok(());
        }
        let marked =
            |text, marker: &Marker| outgoing::prepare(text, &Envelope { marker: Some(marker), ..self.markdown(forge) });
        let (earlier, mut keys, mut notes) = (forge.own_line_comments(repo, *pull).await?, HashSet::new(), Vec::new());
        for LineComment { key, path, from, line, text } in comments {
            // A key may hold a path or a finding's words, which could end the marker.
            let marker = Marker::new(&format!("line:{}", short_hash(key, 8)));
            if keys.insert(key) && !earlier.iter().any(|body| marker.is_on(body)) {
                notes.push(LineNote {
                    path: path.clone(),
                    from: from.clone(),
                    line: *line,
                    body: marked(text, &marker),
                });
            }
        }
        if notes.is_empty() {
            return Ok(());
        }
        // The marker also keeps the body from being empty, which GitHub refuses.
        let intro = marked(intro, &Marker::new("lines"));
        let review = LineReview { pull: *pull, commit: commit.clone(), intro, notes };
        let dropped = review.notes.len() - forge.comment_on_lines(repo, &review).await?;
        if dropped > 0 {
            tracing::warn!(%repo, pull, %commit, dropped, "the diff has no place for some comments on lines");
        }
        Ok(())
    }

    async fn reply_on_line(
        &self,
        forge: &dyn Forge,
        job: &Job,
        key: &str,
        anchor: &Anchor,
        text: &str,
    ) -> Result<(), ForgeError> {
        let (repo, pull, marker) = (&job.address.repo.id, job.address.thread.number(), Marker::new(key));
        if job.attempts > 1 && forge.own_line_comments(repo, pull).await?.iter().any(|body| marker.is_on(body)) {
            return Ok(());
        }
        let body = outgoing::prepare(text, &Envelope { marker: Some(&marker), ..self.markdown(forge) });
        forge.reply_on_line(repo, pull, anchor, &body).await
    }

    /// A text that is too long is cut. It is attached whole where the forge allows it; elsewhere the
    /// rest goes into folded comments, which come first so that the thread ends with the one that matters.
    async fn comment(&self, forge: &dyn Forge, job: &Job, post: &Post) -> Result<Vec<(String, Posted)>, StepError> {
        let marker = Marker::new(&post.key);
        let envelope = Envelope { marker: Some(&marker), notify: post.notify.as_deref(), ..self.markdown(forge) };
        let (mut body, mut posted) = (outgoing::prepare(&post.text, &envelope), Vec::new());
        if body.rest().is_some() {
            let whole = outgoing::prepare(&post.text, &Envelope::new(Form::Verbatim, ATTACHMENT_BYTES, &self.scrubber));
            let name = format!("forgecrew-{}.txt", short_hash(whole.as_str(), 6));
            let link = match forge.attach(&job.address.repo.id, job.address.thread, &name, &whole).await? {
                Some(url) => render("comments/replies#attached", json!({ "url": url })),
                None => {
                    let start =
                        outgoing::prepare(&post.text, &Envelope { limit: envelope.limit - LINK_BYTES, ..envelope });
                    posted = self.fold_away(forge, job, &post.key, start.rest().unwrap_or_default()).await?;
                    render("comments/replies#continued", json!({ "url": posted.first().map(|(_, part)| &part.url) }))
                }
            };
            body = outgoing::prepare(&post.text, &Envelope { rest: Some(&link), ..envelope });
        }
        posted.push((post.key.clone(), self.put(forge, job, &post.key, &body).await?));
        Ok(posted)
    }

    async fn fold_away(
        &self,
        forge: &dyn Forge,
        job: &Job,
        key: &str,
        text: &str,
    ) -> Result<Vec<(String, Posted)>, StepError> {
        let (markdown, end) = (self.markdown(forge), render("comments/replies#too_long", ()));
        let cutter =
            Envelope { rest: Some(""), ..Envelope::new(Form::Verbatim, markdown.limit - LINK_BYTES, &self.scrubber) };
        let (mut left, mut posted) = (Some(text.to_owned()), Vec::new());
        while let Some(text) = left.take() {
            let (number, part) = (posted.len() + 1, outgoing::prepare(&text, &cutter));
            // The last part is given all that is left, so that it says if there is more than fits.
            left = part.rest().filter(|_| number < MOST_FOLDED).map(Into::into);
            let text = if left.is_some() { part.as_str() } else { &text };
            let (key, folded) = (
                format!("{key}:rest{number}"),
                render("comments/replies#rest", json!({ "text": text, "number": number })),
            );
            let marker = Marker::new(&key);
            let body = outgoing::prepare(&folded, &Envelope { marker: Some(&marker), rest: Some(&end), ..markdown });
            let comment = self.put(forge, job, &key, &body).await?;
            posted.push((key, comment));
        }
        Ok(posted)
    }

    /// Edits the comment with this key, or posts it.
    async fn put(&self, forge: &dyn Forge, job: &Job, key: &str, body: &Outgoing) -> Result<Posted, StepError> {
        let Address { repo, thread } = &job.address;
        let earlier = match job.attempts {
            1 => self.store.posted(&repo.forge, key).await?,
            _ => self.look_up(&job.address, key).await?,
        };
        if let Some(earlier) = earlier {
            match forge.edit(&repo.id, *thread, &earlier.comment, body).await {
                Err(ForgeError::NotFound(_)) => {}
                edited => return Ok(edited.map(|()| earlier)?),
            }
        }
        Ok(posted(forge.post(&repo.id, *thread, body).await?))
    }

    /// Finds a comment on the forge by its marker. Only the bot's own comments count.
    pub(super) async fn look_up(
        &self,
        Address { repo, thread }: &Address,
        key: &str,
    ) -> Result<Option<Posted>, ForgeError> {
        let forge = self.forge(repo)?;
        let (bot, marker) = (forge.bot(&repo.id).await?, Marker::new(key));
        let mut comments = forge.comments(&repo.id, *thread).await?.into_iter();
        Ok(comments.find(|comment| comment.author.id == bot.id && marker.is_on(&comment.body)).map(posted))
    }
}

fn on_lines(job: &Job, outcome: Result<(), ForgeError>) -> Result<(), StepError> {
    match outcome {
        Err(error @ ForgeError::Unavailable { retry_after: None, .. }) if job.attempts >= MOST_ATTEMPTS_AT_LINES => {
            Err(StepError::fatal(Origin::Infra, error))
        }
        outcome => Ok(outcome?),
    }
}

fn posted(Comment { id, at, url, .. }: Comment) -> Posted {
    Posted { comment: id, at, url }
}
