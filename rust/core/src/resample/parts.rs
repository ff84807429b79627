//! Lists the rows of one split, given the part that each row is in.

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

/// Writes the rows of the selected parts to `rows`, in ascending order. The length of `rows` must
/// equal their number.
pub fn select<T: From<u32>>(parts: &[u32], selection: Selection, rows: &mut [T]) -> Result<()> {
    // Parts often come in runs, and then most blocks are taken or skipped whole.
    const BLOCK: usize = 1024;
    let (range, inside) = match selection {
        Selection::Within(range) => (range, true),
        Selection::Outside(range) => (range, false),
    };
    let width = range.end.saturating_sub(range.start);
    let is_selected = |part: &u32| (part.wrapping_sub(range.start) < width) == inside;
    let mut filled = 0;
    for (start, block) in (0..).step_by(BLOCK).zip(parts.chunks(BLOCK)) {
        let count = block.iter().map(|part| u32::from(is_selected(part))).sum::<u32>() as usize;
        ensure!(filled + count <= rows.len(), "more than {} rows are selected", rows.len());
        let slots = &mut rows[filled..filled + count];
        filled += count;
        if count == block.len() {
            slots.iter_mut().zip(start..).for_each(|(slot, row)| *slot = T::from(row));
        } else if count > 0 {
            // Every row is written, and the next overwrites it unless it is selected. That avoids
            // an unpredictable branch.
            let mut next = 0;
            for (row, part) in (start..).zip(block) {
                let Some(slot) = slots.get_mut(next) else { break };
                *slot = T::from(row);
                next += usize::from(is_selected(part));
            }
        }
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

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::{Selection, select};

    proptest! {
        #[test]
        fn selecting_equals_a_plain_filter(
            runs in vec((0..4u32, prop_oneof![1..4usize, 1000..2100usize]), 0..12),
            range in (0..4u32, 0..5u32).prop_map(|(start, end)| start..end),
            inside: bool,
        ) {
            let parts: Vec<u32> = runs.iter().flat_map(|&(part, len)| vec![part; len]).collect();
            let is_selected = |&row: &u32| range.contains(&parts[row as usize]) == inside;
            let expected: Vec<u32> = (0..parts.len() as u32).filter(is_selected).collect();
            let selection = if inside { Selection::Within(range) } else { Selection::Outside(range) };

            let mut rows = vec![0; expected.len()];
            select(&parts, selection.clone(), &mut rows).unwrap();
            prop_assert_eq!(&rows, &expected);
            rows.push(0);
            prop_assert!(select(&parts, selection, &mut rows).is_err());
        }
    }
}
