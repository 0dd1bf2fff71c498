//! Puts right what a worker has sent after its lease had run out.
//! That may arrive after the next holder has looked for it.

use std::time::Duration;

use forgecrew_crew::Run;
use forgecrew_crew::run::notices;
use forgecrew_domain::ids::{RunId, ThreadId};
use forgecrew_domain::write::{Post, Write};
use forgecrew_store::{Address, Job, Queue, StoreError};

use super::{Outbox, Sending, comments};
use crate::engine::StepError;
use crate::engine::runtime::logs::{load, load_known};
use crate::engine::steps::plan::issues::find_issues_of;

/// How long a request that was given up may still be on its way.
const LONGEST_IN_TRANSIT: Duration = Duration::from_secs(3);

impl Outbox {
    pub async fn dedupe_a_comment_later(&self, job: &Job) -> Result<(), StoreError> {
        let (Write::Comment(Post { key, .. }) | Write::Dedupe { key }) = job.payload()? else { return Ok(()) };
        self.write_later(&job.address, Write::Dedupe { key }).await
    }

    /// This goes into no thread's queue, as it may have to wait for the plan.
    pub async fn dedupe_an_issue_later(&self, plan: &Run, item: String) -> Result<(), StoreError> {
        let address = Address { repo: plan.start.repo.clone(), thread: ThreadId::NONE };
        self.write_later(&address, Write::DedupeIssue { run: plan.start.run.clone(), item }).await
    }

    async fn write_later(&self, address: &Address, write: Write) -> Result<(), StoreError> {
        let mut tx = self.store.begin().await?;
        tx.enqueue_after(LONGEST_IN_TRANSIT, Queue::Outbox, address, "", &write).await?;
        self.wakeups.commit(tx).await
    }
}

/// If the comment is one that changes, this gives what it should say now, as a late edit undoes newer ones.
pub(super) async fn delete_copies_of_a_comment(sending: &Sending<'_>, key: &str) -> Result<Option<Post>, StepError> {
    let Sending { store, forge, job, .. } = *sending;
    let Address { repo, thread } = &job.address;
    let copies = comments::own_with_marker(forge, &job.address, key).await?;
    let recorded = store.posted(&repo.forge, key).await?.map(|posted| posted.comment);
    let kept = copies.iter().find(|copy| Some(&copy.id) == recorded.as_ref()).or(copies.first()).map(|copy| &copy.id);
    for copy in copies.iter().filter(|copy| Some(&copy.id) != kept) {
        forge.delete_comment(&repo.id, *thread, &copy.id).await?;
    }
    let run = RunId::new(key.split([':', '.']).nth(1).unwrap_or_default());
    Ok(load(store, &run).await?.and_then(|run| notices::as_it_stands(&run, key)))
}

/// An issue cannot be deleted, so those that the plan does not know are closed.
pub(super) async fn close_copies_of_an_issue(sending: &Sending<'_>, plan: &RunId, item: &str) -> Result<(), StepError> {
    let run = load_known(sending.store, plan).await?;
    let copies = find_issues_of(sending.store, sending.forge, &run, item).await?;
    let kept = match run.plan().and_then(|plan| plan.issues.of(item)) {
        Some(issue) => Some(issue.number),
        // A retry would take the oldest.
        None if run.has_ended() => copies.iter().min().copied(),
        None => return Err(StepError::transient("The plan has not recorded its issue yet.")),
    };
    for number in copies.into_iter().filter(|number| Some(*number) != kept) {
        sending.forge.close_issue(&run.start.repo.id, number).await?;
    }
    Ok(())
}
