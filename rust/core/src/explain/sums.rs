//! Adds up figures over trees or rows, in parallel.

use std::ops::Range;

use super::table::MAX_CELLS;
use crate::Result;
use crate::parallel::{self, chunks};

/// Calls `add` with each group of `0..n_items` and `len` zeroed sums, and returns the totals of those sums.
///
/// The groups depend on `group_size` alone and are added in order, so the bits do not depend on
/// how many run at once.
pub(super) fn sum_in_groups(
    n_items: usize,
    group_size: usize,
    len: usize,
    add: impl Fn(Range<usize>, &mut [f64]) -> Result<()> + Sync,
) -> Result<Vec<f64>> {
    let groups: Vec<Range<usize>> = chunks(0..n_items, group_size).collect();
    let mut totals = vec![0.0; len];
    for wave in groups.chunks((MAX_CELLS / len.max(1)).max(1)) {
        let parts = parallel::map(wave, |group| {
            let mut sums = vec![0.0; len];
            add(group.clone(), &mut sums)?;
            Ok(sums)
        })?;
        for sums in parts {
            totals.iter_mut().zip(sums).for_each(|(total, sum)| *total += sum);
        }
    }
    Ok(totals)
}
