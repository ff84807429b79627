//! The one place where work is run: off the GIL, on a private pool, watched for Ctrl-C.

use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::Duration;

use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyValueError};
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use rfcv_core::{Error, Monitor, Result};

const POLL_INTERVAL: Duration = Duration::from_millis(50);

pub fn to_py_err(error: Error) -> PyErr {
    match error {
        Error::Invalid(message) => PyValueError::new_err(message),
        Error::OutOfMemory { .. } => PyMemoryError::new_err(error.to_string()),
        Error::Cancelled => PyKeyboardInterrupt::new_err(()),
    }
}

/// Pools are keyed by process id, because a forked child inherits a pool but not its threads.
/// The lock is taken only under the GIL, so no fork can find it held.
fn pool(_: Python<'_>, n_threads: usize) -> PyResult<Arc<ThreadPool>> {
    type Key = (u32, usize);
    static POOLS: Mutex<Vec<(Key, Arc<ThreadPool>)>> = Mutex::new(Vec::new());
    let key = (std::process::id(), n_threads);
    let mut pools = POOLS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, pool)) = pools.iter().find(|(known, _)| *known == key) {
        return Ok(Arc::clone(pool));
    }
    let pool = ThreadPoolBuilder::new().num_threads(n_threads).build().map_err(|error| {
        PyMemoryError::new_err(format!(
            "could not start {n_threads} threads ({error}); lower n_jobs"
        ))
    })?;
    let pool = Arc::new(pool);
    pools.push((key, Arc::clone(&pool)));
    Ok(pool)
}

/// Runs `job` on `n_threads` workers while this thread polls for signals and passes the count
/// of finished steps to `progress`.
pub fn run<T: Send>(
    py: Python<'_>,
    n_threads: usize,
    progress: Option<&Py<PyAny>>,
    job: impl FnOnce(&Monitor) -> Result<T> + Send,
) -> PyResult<T> {
    let pool = pool(py, n_threads)?;
    let monitor = &Monitor::default();
    let poll = |py: Python<'_>| {
        py.check_signals()?;
        progress.map_or(Ok(()), |progress| progress.call1(py, (monitor.done(),)).map(drop))
    };
    py.detach(|| {
        pool.in_place_scope(|scope| {
            let (sender, receiver) = mpsc::channel();
            scope.spawn(move |_| drop(sender.send(job(monitor))));
            loop {
                match receiver.recv_timeout(POLL_INTERVAL) {
                    Ok(result) => return result.map_err(to_py_err),
                    Err(mpsc::RecvTimeoutError::Timeout) => {
                        Python::attach(poll).inspect_err(|_| monitor.cancel())?;
                    }
                    // The job panicked; leaving the scope resumes the panic.
                    Err(mpsc::RecvTimeoutError::Disconnected) => {
                        return Err(to_py_err(Error::Cancelled));
                    }
                }
            }
        })
    })
}

/// Runs a job too short to be worth a thread, on this one.
pub fn run_inline<T: Send>(
    py: Python<'_>,
    job: impl FnOnce(&Monitor) -> Result<T> + Send,
) -> PyResult<T> {
    py.detach(|| job(&Monitor::default())).map_err(to_py_err)
}

/// Runs a job that takes roughly `nanoseconds` on one thread: inline if waking a pool would cost
/// more than it saves.
pub fn run_sized<T: Send>(
    py: Python<'_>,
    n_threads: usize,
    nanoseconds: usize,
    job: impl FnOnce(&Monitor) -> Result<T> + Send,
) -> PyResult<T> {
    let worth_a_pool = if n_threads > 1 { 100_000 } else { 10_000_000 };
    if nanoseconds < worth_a_pool { run_inline(py, job) } else { run(py, n_threads, None, job) }
}

#[pyfunction]
pub fn instruction_levels() -> Vec<&'static str> {
    rfcv_core::simd::available().iter().map(|&(name, _)| name).collect()
}

#[pyfunction]
pub fn use_instruction_level(name: &str) -> PyResult<()> {
    rfcv_core::simd::choose(name).map_err(to_py_err)
}
