//! Which runs of a list are about threads that a repository's members can still read.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures_util::{StreamExt, TryStreamExt, stream};

use super::{Engine, StepError};
use forgecrew_domain::ids::{RepoKey, ThreadId};

/// A page that renews itself would otherwise ask the forge for each of its rows every few seconds.
const ANSWER_LASTS: Duration = Duration::from_secs(60);
const AT_ONCE: usize = 8;

type Thread = (RepoKey, ThreadId);
type Answers = HashMap<Thread, (Instant, bool)>;

#[derive(Default)]
pub struct ReadableThreads(Mutex<Answers>);

impl ReadableThreads {
    fn recent(&self) -> MutexGuard<'_, Answers> {
        let mut answers = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        answers.retain(|_, (asked, _)| asked.elapsed() < ANSWER_LASTS);
        answers
    }
}

impl Engine {
    /// Those that have been deleted or made confidential.
    pub(super) async fn unreadable_among(&self, threads: HashSet<Thread>) -> Result<HashSet<Thread>, StepError> {
        let answers = stream::iter(threads).map(|thread| self.if_unreadable(thread)).buffer_unordered(AT_ONCE);
        Ok(answers.try_collect::<Vec<_>>().await?.into_iter().flatten().collect())
    }

    async fn if_unreadable(&self, thread: Thread) -> Result<Option<Thread>, StepError> {
        let known = self.readable_threads.recent().get(&thread).map(|(_, is_readable)| *is_readable);
        let is_readable = match known {
            Some(is_readable) => is_readable,
            None => {
                let is_readable =
                    self.is_still_open(&thread.0, Some(thread.1).filter(|it| *it != ThreadId::NONE)).await?;
                self.readable_threads.recent().insert(thread.clone(), (Instant::now(), is_readable));
                is_readable
            }
        };
        Ok((!is_readable).then_some(thread))
    }
}
