use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use crate::{Error, Result};

/// Lets another thread watch a job's progress and stop it.
#[derive(Debug, Default)]
pub struct Monitor {
    cancelled: Arc<AtomicBool>,
    done: AtomicU64,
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

    /// A monitor for a part of the job that is cancelled with it, but whose steps do not count.
    pub(crate) fn quiet(&self) -> Self {
        Self { cancelled: Arc::clone(&self.cancelled), done: AtomicU64::new(0) }
    }

    /// Sets aside `n_steps` for work whose length is not known beforehand.
    pub(crate) fn share(&self, n_steps: usize) -> Steps<'_> {
        Steps { monitor: self, remaining: n_steps }
    }
}

/// Steps of progress that count as finished when this is dropped, however early the work ends.
pub(crate) struct Steps<'a> {
    monitor: &'a Monitor,
    remaining: usize,
}

impl Steps<'_> {
    pub fn remaining(&self) -> usize {
        self.remaining
    }

    /// Splits off some of the steps, for a part of the work.
    pub fn take(&mut self, n_steps: usize) -> Self {
        let taken = n_steps.min(self.remaining);
        self.remaining -= taken;
        Self { monitor: self.monitor, remaining: taken }
    }
}

impl Drop for Steps<'_> {
    fn drop(&mut self) {
        self.monitor.advance(self.remaining);
    }
}
