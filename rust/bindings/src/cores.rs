use pyo3::prelude::*;

/// The cores that this process may use, given its affinity mask and its cgroup's quota.
#[pyfunction]
pub fn usable_cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
