//! The outbox: sends what runs and replies have written to their forge, each write at most once.

mod comments;
pub(crate) mod duplicates;
pub(crate) mod envelopes;
mod lines;
#[cfg(test)]
mod tests;
mod upkeep;

use std::sync::Arc;

use forgecrew_domain::check::CheckReport;
use forgecrew_domain::ids::ThreadId;
use forgecrew_domain::secrets::Scrubber;
use forgecrew_domain::write::Write;
use forgecrew_forge::{Annotation, Check, Forge};
use forgecrew_store::{Address, Job, Posted, Store};

use super::StepError;
use super::repositories::forges::Forges;
use super::runtime::wakeups::Wakeups;

/// A commit status's description on GitHub is the shortest.
const SUMMARY_BYTES: usize = 140;
const ANNOTATION_BYTES: usize = 1000;

pub struct Outbox {
    store: Arc<Store>,
    forges: Forges,
    scrubber: Scrubber,
    wakeups: Wakeups,
}

/// What it takes to send one job to its thread.
struct Sending<'a> {
    store: &'a Store,
    scrubber: &'a Scrubber,
    forge: &'a dyn Forge,
    job: &'a Job,
}

impl Outbox {
    pub fn new(store: &Arc<Store>, forges: &Forges, scrubber: &Scrubber, wakeups: &Wakeups) -> Self {
        Self { store: store.clone(), forges: forges.clone(), scrubber: scrubber.clone(), wakeups: wakeups.clone() }
    }

    pub async fn send(&self, job: &Job) -> Result<(), StepError> {
        let Address { repo, thread } = &job.address;
        let forge = self.forges.of(repo)?;
        let sending = Sending { store: &self.store, scrubber: &self.scrubber, forge, job };
        let mut posted = Vec::new();
        let mut passed_on = Vec::new();
        match job.payload()? {
            Write::Comment(post) => posted = comments::post(&sending, &post).await?,
            Write::Acknowledge { comment } => forge.acknowledge(&repo.id, *thread, &comment).await?,
            Write::Label { label, present } => forge.set_label(&repo.id, *thread, &label, present).await?,
            Write::Close => forge.close_issue(&repo.id, thread.number()).await?,
            Write::Check(report) => self.set_check(&job.address, &report).await?,
            Write::LinkCheck(_) if forge.capabilities().annotates => {}
            Write::LinkCheck(report) => self.set_check(&job.address, &report).await?,
            Write::Describe(description) => upkeep::describe(&sending, &description).await?,
            Write::RequestReview { login } => upkeep::request_a_review(&sending, &login).await?,
            // In the pull request's own queue, no other write can come between looking for a marker and posting.
            Write::Lines(lines) if *thread != ThreadId::Pull(lines.pull) => {
                let pull = ThreadId::Pull(lines.pull);
                passed_on.push(Write::Lines(lines).to(pull));
            }
            Write::Lines(lines) => lines::comment(&sending, &lines).await?,
            Write::LineReply { key, anchor, text } => lines::reply(&sending, &key, &anchor, &text).await?,
            Write::Dedupe { key } => {
                if let Some(post) = duplicates::delete_copies_of_a_comment(&sending, &key).await? {
                    posted = comments::post(&sending, &post).await?;
                }
            }
            Write::DedupeIssue { run, item } => duplicates::close_copies_of_an_issue(&sending, &run, &item).await?,
            addressed @ Write::To { .. } => passed_on.push(addressed),
        }

        let mut tx = self.store.begin().await?;
        for (key, posted) in posted {
            tx.record_post(&repo.forge, &key, &posted).await?;
        }
        tx.write(&job.address, &passed_on).await?;
        tx.finish(job).await?;
        Ok(self.wakeups.commit(tx).await?)
    }

    pub async fn set_check(&self, address: &Address, report: &CheckReport) -> Result<(), StepError> {
        let forge = self.forges.of(&address.repo)?;
        let annotations = report.line_findings.iter().map(|finding| Annotation {
            path: finding.path.clone(),
            line: finding.line,
            level: finding.level,
            message: envelopes::one_line(&self.scrubber, &finding.text, ANNOTATION_BYTES),
        });
        let evidence = match &report.evidence_comment {
            Some(key) => self.store.posted(&address.repo.forge, key).await?,
            None => None,
        };
        let check = Check {
            name: report.check.name().into(),
            commit: report.commit.clone(),
            thread: address.thread,
            key: report.key.clone(),
            state: report.state,
            summary: envelopes::one_line(&self.scrubber, &report.summary, SUMMARY_BYTES),
            details: envelopes::description(&self.scrubber, forge, &report.details),
            annotations: annotations.collect(),
            link: evidence.map(|comment| comment.url).filter(|url| !url.is_empty()),
        };
        Ok(forge.set_check(&address.repo.id, &check).await?)
    }

    /// When and where the comment with this key was posted, if it was.
    /// The forge may have it before the outbox has noted that.
    pub async fn posted(&self, address: &Address, key: &str) -> Result<Option<Posted>, StepError> {
        match self.store.posted(&address.repo.forge, key).await? {
            None => Ok(comments::find_by_marker(self.forges.of(&address.repo)?, address, key).await?),
            noted => Ok(noted),
        }
    }
}
