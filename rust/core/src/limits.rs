//! The largest inputs accepted, and the check that a job fits in memory.

use sysinfo::{CGroupLimits, System};

use crate::{Error, Result, parallel};

pub const MAX_ROWS: usize = 500_000_000;
pub const MAX_FEATURES: usize = 10_000_000;
pub const MAX_TARGETS: usize = 1_000;
pub const MAX_CLASSES: usize = 10_000;
pub const MAX_LEVELS: usize = 50_000_000;
pub const MAX_TREES: usize = 1_000_000;
/// Sums of squared targets and of weights stay finite below this magnitude.
pub const MAX_MAGNITUDE: f64 = 1e100;

/// Refuses a job before it starts if it cannot have `bytes` more memory. Running out midway would
/// abort the process, or have the system kill it.
pub fn ensure_memory(bytes: usize, remedy: &str) -> Result<()> {
    ensure_room(bytes, bytes, remedy)
}

/// As [`ensure_memory`], for `bytes` in all that are allocated a tree at a time, on many threads.
pub fn ensure_memory_for_trees(n_trees: usize, bytes: usize, remedy: &str) -> Result<()> {
    /// The allocator's records of a tree's vectors, and the tree's place in lists of results.
    const PER_TREE: usize = 512;
    /// glibc reserves address space for each thread in heaps of this size. A thread that cannot
    /// get a heap takes a whole page for each vector.
    const HEAP: usize = 64 << 20;
    const PAGES_PER_TREE: usize = 32 << 10;
    let bytes = bytes.saturating_add(n_trees * PER_TREE);
    let slack = (n_trees * PAGES_PER_TREE).min(HEAP * (parallel::n_threads() + 1));
    ensure_room(bytes, bytes.saturating_add(slack), remedy)
}

fn ensure_room(bytes: usize, address_space: usize, remedy: &str) -> Result<()> {
    // Each check is skipped where it would cost a noticeable share of filling that much memory.
    const WORTH_RESERVING: usize = 1 << 20;
    const WORTH_ASKING_THE_SYSTEM: usize = 32 << 20;
    let fits = (address_space < WORTH_RESERVING || can_reserve(address_space))
        && (bytes < WORTH_ASKING_THE_SYSTEM || bytes as u64 <= available_memory());
    if fits { Ok(()) } else { Err(Error::OutOfMemory { bytes, remedy: remedy.to_owned() }) }
}

/// A reservation fails at a limit on address space, such as `ulimit -v`. It says nothing of
/// memory that is in use, since pages are only claimed when they are first written.
fn can_reserve(bytes: usize) -> bool {
    let mut probe = Vec::<u8>::new();
    let granted = probe.try_reserve_exact(bytes);
    std::hint::black_box(&probe);
    granted.is_ok()
}

fn available_memory() -> u64 {
    // A sandbox may hide the figures, and then nothing is known to be short.
    let Ok(mut system) = System::new() else { return u64::MAX };
    system.refresh_memory();
    if system.total_memory() == 0 {
        return u64::MAX;
    }
    let on_machine = system.available_memory() + system.free_swap();
    system.cgroup_limits().map_or(on_machine, |limits| on_machine.min(left_in_container(&limits)))
}

/// The container's own `free_memory` counts cached files as used, though the kernel drops them
/// to make room.
fn left_in_container(limits: &CGroupLimits) -> u64 {
    limits.total_memory.saturating_sub(limits.rss)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cached_files_leave_room_in_a_container() {
        let full = CGroupLimits { total_memory: 800, free_memory: 0, free_swap: 0, rss: 300 };
        assert_eq!(left_in_container(&full), 500);
    }

    #[test]
    fn memory_that_is_in_use_is_not_available() {
        let mut system = System::new().unwrap();
        system.refresh_memory();
        let everything = system.total_memory() + system.total_swap();
        assert!(ensure_memory(everything as usize - (1 << 20), "").is_err());
        assert_eq!(ensure_memory(64 << 20, ""), Ok(()));
    }
}
