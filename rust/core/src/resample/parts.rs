//! From each row's part to the rows of one split.

use std::ops::Range;

use crate::limits::ensure_memory;
use crate::{Result, ensure};

/// How many rows have each code, up to the largest.
pub fn counts(codes: &[u32]) -> Result<Vec<u32>> {
    let n_codes = codes.iter().copied().max().map_or(0, |largest| largest as usize + 1);
    ensure_memory(n_codes * size_of::<u32>(), "number the codes from 0")?;
    let mut counts = vec![0; n_codes];
    for &code in codes {
        counts[code as usize] += 1;
    }
    Ok(counts)
}

/// The parts that one side of a split is made of.
#[derive(Clone, Debug)]
pub enum Selection {
    Within(Range<u32>),
    Outside(Range<u32>),
}

/// Fills `rows`, in ascending order, with those of the selected parts, which it must just hold.
pub fn select<T: From<u32>>(parts: &[u32], selection: Selection, rows: &mut [T]) -> Result<()> {
    let (range, inside) = match selection {
        Selection::Within(range) => (range, true),
        Selection::Outside(range) => (range, false),
    };
    let width = range.end.saturating_sub(range.start);
    let mut filled = 0;
    for (row, part) in (0..).zip(parts) {
        // Every row is written and only the selected are kept, which needs no guess at a branch.
        if let Some(slot) = rows.get_mut(filled) {
            *slot = T::from(row);
        }
        filled += usize::from((part.wrapping_sub(range.start) < width) == inside);
    }
    ensure!(filled == rows.len(), "{filled} rows are selected, not {}", rows.len());
    Ok(())
}

/// Whether any group has rows in more than one part.
pub fn has_shared_group(parts: &[u32], groups: &[u32]) -> Result<bool> {
    ensure!(parts.len() == groups.len(), "there must be one group for each row");
    let mut homes = vec![None; counts(groups)?.len()];
    let mut rows = parts.iter().zip(groups);
    Ok(rows.any(|(&part, &group)| *homes[group as usize].get_or_insert(part) != part))
}
