//! The largest inputs accepted.

use crate::{Error, Result};

pub const MAX_ROWS: usize = 500_000_000;
pub const MAX_FEATURES: usize = 10_000_000;
pub const MAX_CLASSES: usize = 10_000;
pub const MAX_LEVELS: usize = 50_000_000;
pub const MAX_TREES: usize = 1_000_000;
/// Sums of squared targets and of weights stay finite below this magnitude.
pub const MAX_MAGNITUDE: f64 = 1e100;

/// Refuses a job before it starts if the system would not grant it `bytes` more memory, because
/// an allocation that fails midway aborts the process.
pub fn ensure_memory(bytes: usize, remedy: &'static str) -> Result<()> {
    const NOT_WORTH_ASKING: usize = 1 << 20;
    if bytes < NOT_WORTH_ASKING {
        return Ok(());
    }
    let mut probe = Vec::<u8>::new();
    let granted = probe.try_reserve_exact(bytes);
    std::hint::black_box(&probe);
    granted.map_err(|_| Error::OutOfMemory { bytes, remedy })
}
