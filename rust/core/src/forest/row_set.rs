//! Sets and lists of a table's rows.

use std::ops::Range;

use super::{Bag, Sample};
use crate::predict::RowSet;
use crate::{Monitor, Result, parallel};

/// The rows in a list, or every row of the table if there is no list.
pub(crate) fn listed(
    rows: Option<&[u32]>,
    n_rows: usize,
) -> impl ExactSizeIterator<Item = u32> + Clone {
    (0..rows.map_or(n_rows, <[u32]>::len))
        .map(move |index| rows.map_or(index as u32, |rows| rows[index]))
}

impl RowSet {
    /// The rows that each of `trees` left out of its bag. If `may_repeat`, a row may be in the
    /// sample more than once, and is left out only if all its copies are.
    pub fn left_out(
        sample: &Sample,
        n_rows: usize,
        trees: Range<usize>,
        may_repeat: bool,
        monitor: &Monitor,
    ) -> Result<Vec<Self>> {
        parallel::map_with(trees, <(Bag, Vec<u8>)>::default, |(bag, flags), tree| {
            monitor.check()?;
            sample.draw(tree, bag);
            if sample.rows().len() < n_rows / 8 && !may_repeat {
                let rows = sample
                    .rows()
                    .iter()
                    .enumerate()
                    .filter(|&(index, _)| sample.is_out_of_bag(bag, index));
                return Ok(Self::new(n_rows, rows.map(|(_, &row)| row)));
            }
            flags.resize(Self::n_flags(n_rows), 0);
            for (index, &row) in sample.rows().iter().enumerate() {
                flags[row as usize] = sample.is_out_of_bag(bag, index).into();
            }
            if may_repeat {
                for (index, &row) in sample.rows().iter().enumerate() {
                    flags[row as usize] &= u8::from(sample.is_out_of_bag(bag, index));
                }
            }
            Ok(Self::from_flags(flags))
        })
    }
}
