//! Helpers for work and data that cross threads.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Runs `work` on a thread that may block, and passes its result, or its panic, on to the caller.
///
/// Dropping the future does not stop work that has begun.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(result) => result,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // Only a runtime that is shutting down cancels the work, and it is about to drop the caller as well.
        Err(_) => std::future::pending().await,
    }
}

/// Locks a mutex even if it is poisoned, so that a panic in one run does not spread to all others.
pub fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
