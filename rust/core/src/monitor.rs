use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use crate::{Error, Result};

/// Lets another thread watch a job's progress and stop it.
#[derive(Debug, Default)]
pub struct Monitor {
    cancelled: AtomicBool,
    done: AtomicU64,
}

/// Runs the parallel parts of a job that must also call back to its caller.
///
/// Such a job stays on the caller's thread, where its callbacks are safe to call, and hands each
/// batch of work to the runner.
pub trait Runner {
    /// What a batch or a callback fails with.
    type Error;

    /// The number of threads that a batch is run on.
    fn n_threads(&self) -> usize;

    fn run<T: Send>(
        &self,
        batch: impl FnOnce(&Monitor) -> Result<T> + Send,
    ) -> std::result::Result<T, Self::Error>;

    /// Tells the caller how many steps the whole job has finished.
    fn report(&self, n_done: usize) -> std::result::Result<(), Self::Error>;
}

impl Monitor {
    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    /// Fails once the job is cancelled. Workers call this between small pieces of work.
    #[inline]
    pub fn check(&self) -> Result<()> {
        if self.cancelled.load(Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// Counts finished steps; each job says what its step is.
    pub fn advance(&self, steps: usize) {
        self.done.fetch_add(steps as u64, Relaxed);
    }

    pub fn done(&self) -> u64 {
        self.done.load(Relaxed)
    }
}
