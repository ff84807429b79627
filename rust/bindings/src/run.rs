//! The one place where work is run: off the GIL, on a private pool, watched for Ctrl-C.

use std::cell::RefCell;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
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

type Pools = Vec<(u32, Arc<ThreadPool>)>;

/// Each pool with the id of its process, because a forked child inherits a pool but not its
/// threads. The lock is taken only under the GIL, so no fork can find it held.
fn pools(_: Python<'_>) -> MutexGuard<'static, Pools> {
    static POOLS: Mutex<Pools> = Mutex::new(Vec::new());
    POOLS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn is_busy(pool: &Arc<ThreadPool>) -> bool {
    Arc::strong_count(pool) > 1
}

fn start_pool(n_threads: usize) -> PyResult<Arc<ThreadPool>> {
    ThreadPoolBuilder::new().num_threads(n_threads).build().map(Arc::new).map_err(|error| {
        PyMemoryError::new_err(format!(
            "could not start {n_threads} threads ({error}); lower n_jobs"
        ))
    })
}

/// A pool that concurrent calls share, so that together they use at most its number of threads.
#[pyclass(frozen, module = "rfcv._core")]
#[derive(Clone)]
pub struct SharedPool {
    process: u32,
    pool: Arc<ThreadPool>,
}

thread_local! {
    /// The pool whose `call` this thread is inside, if any.
    static SHARED: RefCell<Option<SharedPool>> = const { RefCell::new(None) };
    /// The `check` of the `call_interruptibly` that this thread is inside, if any.
    static CHECK: RefCell<Option<Py<PyAny>>> = const { RefCell::new(None) };
}

#[pymethods]
impl SharedPool {
    #[new]
    fn new(n_threads: usize) -> PyResult<Self> {
        Ok(Self { process: std::process::id(), pool: start_pool(n_threads)? })
    }

    fn call<'py>(&self, function: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let outer = SHARED.replace(Some(self.clone()));
        let result = function.call0();
        SHARED.set(outer);
        result
    }
}

fn shared_pool() -> Option<Arc<ThreadPool>> {
    let shared = SHARED.with_borrow(Clone::clone)?;
    (shared.process == std::process::id()).then_some(shared.pool)
}

/// Calls `function`. Until it returns, work that this thread starts stops if `check` raises.
/// Python reports Ctrl-C only to its main thread, so any other needs a way of its own to hear it.
#[pyfunction]
pub fn call_interruptibly<'py>(
    function: &Bound<'py, PyAny>,
    check: Py<PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    let outer = CHECK.replace(Some(check));
    let result = function.call0();
    drop(CHECK.replace(outer));
    result
}

/// A pool that no other call is using, so that neither waits for the other.
fn private_pool(py: Python<'_>, n_threads: usize) -> PyResult<Arc<ThreadPool>> {
    const MAX_IDLE: usize = 4;
    let (mut pools, process) = (pools(py), std::process::id());
    let mut own = pools.iter().filter(|(owner, _)| *owner == process).map(|(_, pool)| pool);
    if let Some(pool) = own.find(|pool| pool.current_num_threads() == n_threads && !is_busy(pool)) {
        return Ok(Arc::clone(pool));
    }
    let is_idle = |(owner, pool): &(u32, _)| *owner == process && !is_busy(pool);
    if pools.iter().filter(|entry| is_idle(entry)).count() >= MAX_IDLE {
        pools.retain(|entry| !is_idle(entry));
    }
    let pool = start_pool(n_threads)?;
    pools.push((process, Arc::clone(&pool)));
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
    let pool = shared_pool().map_or_else(|| private_pool(py, n_threads), Ok)?;
    let monitor = &Monitor::default();
    let check = CHECK.with_borrow(|check| check.as_ref().map(|check| check.clone_ref(py)));
    let poll = |py: Python<'_>| {
        py.check_signals()?;
        if let Some(check) = &check {
            check.call0(py)?;
        }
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
    const WAKING: usize = 100_000;
    // polars sends batches from all its threads at once. If each had a full pool of its own, there
    // would be far more threads than cores.
    let is_taken = |(owner, pool): &(u32, Arc<ThreadPool>)| {
        is_busy(pool) && pool.current_num_threads() == n_threads && *owner == std::process::id()
    };
    let is_crowded =
        nanoseconds >= WAKING && shared_pool().is_none() && pools(py).iter().any(is_taken);
    let n_threads = if is_crowded { 1 } else { n_threads };
    let worth_a_pool = if n_threads > 1 { WAKING } else { 5 * WAKING };
    if nanoseconds < worth_a_pool { run_inline(py, job) } else { run(py, n_threads, None, job) }
}

#[pyfunction]
pub fn ensure_memory(n_bytes: usize, remedy: &str) -> PyResult<()> {
    rfcv_core::limits::ensure_memory(n_bytes, remedy).map_err(to_py_err)
}

#[pyfunction]
pub fn instruction_levels() -> Vec<&'static str> {
    rfcv_core::simd::available().iter().map(|&(name, _)| name).collect()
}

#[pyfunction]
pub fn use_instruction_level(name: &str) -> PyResult<()> {
    rfcv_core::simd::choose(name).map_err(to_py_err)
}
