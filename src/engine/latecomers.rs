//! Puts right what a worker has sent after its lease had run out. That may arrive after the next holder has looked for it.

use std::time::Duration;

use super::planning::issue_marker;
use super::{Engine, StepError, load, load_known};
use forgecrew_crew::{Run, notices};
use forgecrew_domain::ids::{RunId, ThreadId};
use forgecrew_domain::outgoing::Marker;
use forgecrew_domain::write::{Post, Write};
use forgecrew_forge::Forge;
use forgecrew_store::{Address, Job, Queue};

/// How long a request that was given up may still be on its way.
const SETTLING: Duration = Duration::from_secs(3);

impl Engine {
    pub(super) async fn tidy_up_after(&self, job: &Job) -> forgecrew_store::Result<()> {
        let (Write::Comment(Post { key, .. }) | Write::Dedupe { key }) = job.payload()? else { return Ok(()) };
        self.once_settled(&job.address, Write::Dedupe { key }).await
    }

    /// In no thread's queue, as it may have to wait for the plan.
    pub(super) async fn tidy_up_after_an_issue(
        &self,
        Run { start, .. }: &Run,
        item: String,
    ) -> forgecrew_store::Result<()> {
        let address = Address { repo: start.repo.clone(), thread: ThreadId::NONE };
        self.once_settled(&address, Write::DedupeIssue { run: start.run.clone(), item }).await
    }

    async fn once_settled(&self, address: &Address, write: Write) -> forgecrew_store::Result<()> {
        let mut tx = self.store.begin().await?;
        tx.enqueue_after(SETTLING, Queue::Outbox, address, "", &write).await?;
        self.commit(tx).await
    }

    /// Deletes a comment's further copies. If it is one that changes, this gives what it should say: a late edit undoes newer ones.
    pub(super) async fn dedupe(
        &self,
        forge: &dyn Forge,
        Address { repo, thread }: &Address,
        key: &str,
    ) -> Result<Option<Post>, StepError> {
        let (bot, marker) = (forge.bot(&repo.id).await?, Marker::new(key));
        let mut copies = forge.comments(&repo.id, *thread).await?;
        copies.retain(|comment| comment.author.id == bot.id && marker.is_on(&comment.body));
        let recorded = self.store.posted(&repo.forge, key).await?.map(|it| it.comment);
        let kept = copies.iter().position(|copy| Some(&copy.id) == recorded.as_ref()).unwrap_or(0);
        for (_, copy) in copies.iter().enumerate().filter(|(place, _)| *place != kept) {
            forge.delete_comment(&repo.id, *thread, &copy.id).await?;
        }
        let run = RunId::new(key.split([':', '.']).nth(1).unwrap_or_default());
        Ok(load(&self.store, &run).await?.and_then(|run| notices::as_it_stands(&run, key)))
    }

    /// An issue cannot be deleted, so those that the plan does not know are closed.
    pub(super) async fn dedupe_issue(&self, forge: &dyn Forge, run: &RunId, item: &str) -> Result<(), StepError> {
        let run = load_known(&self.store, run).await?;
        let copies = self.find_issues(&run, &issue_marker(&run, item)).await?;
        let kept = match run.plan.issues.get(item) {
            Some(issue) => Some(issue.number),
            // The one that a retry would take.
            None if run.ending.is_some() => copies.iter().min().copied(),
            None => {
                let message = "The plan has not recorded its issue yet.".into();
                return Err(StepError::Transient { message, retry_after: None });
            }
        };
        for number in copies.into_iter().filter(|it| Some(*it) != kept) {
            forge.close_issue(&run.start.repo.id, number).await?;
        }
        Ok(())
    }
}
