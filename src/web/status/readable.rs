//! Which runs of a list are about threads that a repository's members can still read.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use futures_util::{StreamExt, TryStreamExt, stream};

use crate::engine::StepError;
use crate::engine::repositories::forges::{Forges, is_readable_by_members};
use forgecrew_domain::ids::{RepoKey, ThreadId};
use forgecrew_plumbing::lock;

/// A page that renews itself would otherwise ask the forge for each of its rows every few seconds.
const ANSWER_LASTS: Duration = Duration::from_secs(60);
const REQUESTS_AT_ONCE: usize = 8;

type Thread = (RepoKey, ThreadId);

struct CachedAnswer {
    asked_at: Instant,
    is_readable: bool,
}

#[derive(Default)]
pub(crate) struct ReadableThreads(Mutex<HashMap<Thread, CachedAnswer>>);

impl ReadableThreads {
    /// A thread is unreadable once it has been deleted or made confidential.
    pub(crate) async fn unreadable_among(
        &self,
        forges: &Forges,
        threads: HashSet<Thread>,
    ) -> Result<HashSet<Thread>, StepError> {
        let answers = stream::iter(threads).map(|thread| self.check(forges, thread)).buffer_unordered(REQUESTS_AT_ONCE);
        let answers: Vec<_> = answers.try_collect().await?;
        Ok(answers.into_iter().filter(|(_, is_readable)| !is_readable).map(|(thread, _)| thread).collect())
    }

    async fn check(&self, forges: &Forges, thread: Thread) -> Result<(Thread, bool), StepError> {
        let cached = self.recent_answers().get(&thread).map(|answer| answer.is_readable);
        if let Some(is_readable) = cached {
            return Ok((thread, is_readable));
        }
        let is_readable = ask_the_forge(forges, &thread.0, thread.1).await?;
        self.recent_answers().insert(thread.clone(), CachedAnswer { asked_at: Instant::now(), is_readable });
        Ok((thread, is_readable))
    }

    fn recent_answers(&self) -> MutexGuard<'_, HashMap<Thread, CachedAnswer>> {
        let mut answers = lock(&self.0);
        answers.retain(|_, answer| answer.asked_at.elapsed() < ANSWER_LASTS);
        answers
    }
}

/// Whether the repository's members can read the thread now.
pub(super) async fn ask_the_forge(forges: &Forges, repo: &RepoKey, thread: ThreadId) -> Result<bool, StepError> {
    let thread = if thread == ThreadId::NONE { None } else { Some(thread) };
    is_readable_by_members(forges, repo, thread).await
}
